//! What the whole function says about a region: what is live, and which accesses may alias.
//! The verifier derives the same facts for itself.

mod access;
mod counted;
mod frame;
mod linear;
mod liveness;
mod pointers;

use portwise_isa::{Effects, Function};

pub(crate) use access::{Access, Area, Owner};
pub(crate) use linear::{Addresses, Sum};
pub(crate) use liveness::{Live, Whole, covered_halves, halves};

pub(crate) struct Facts<'f> {
    pub function: &'f Function,
    pub effects: Vec<Effects>,
    /// Before each instruction.
    live: Vec<liveness::LiveBits>,
    pointers: pointers::Pointers,
}

impl<'f> Facts<'f> {
    pub fn derive(function: &'f Function) -> Self {
        let effects: Vec<Effects> = function
            .instructions
            .iter()
            .map(|each| each.effects())
            .collect();
        let live = liveness::analyse(function, &effects);
        let pointers = pointers::Pointers::analyse(function, &effects);
        Self {
            function,
            effects,
            live,
            pointers,
        }
    }

    /// Where control goes from an instruction; `None` is out of the function.
    fn successors(&self, index: usize) -> Vec<Option<usize>> {
        self.function.successors(index, self.effects[index].flow)
    }
}
