//! An instruction as the in-order pipeline sees it.

use portwise_models::pipeline::Classes;
use portwise_models::{MicroOp, Ports};

use crate::Form;
use crate::cells::Name;
use crate::form::Detail;

/// A read or a write of one cell.
#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub name: Name,
    /// A write makes the cell ready this long after issue, and a read may issue this long after
    /// the cell is ready.
    pub delay: i32,
}

/// What an instruction does to the result that its stage keeps for the next accumulator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Forwarded {
    #[default]
    Kept,
    Replaced,
    Lost,
}

/// What an instruction needs in one stage.
#[derive(Clone, Debug, Default)]
pub(super) struct Demand {
    pub reads: Vec<Use>,
    /// The reads that can be forwarded.
    pub accumulator: Vec<Use>,
    pub writes: Vec<Use>,
    /// How many of the first writes cannot share a cycle with another to the same cell.
    pub exclusive_writes: usize,
    pub forwarded: Forwarded,
    /// That of its result.
    pub file: portwise_isa::FileId,
    /// It holds its ports for all of them, and shares only the first and the last.
    pub cycles: i32,
    pub classes: Classes,
    /// The classes whose cycle it cannot join.
    pub refuses: Classes,
    /// The ports about which it has no choice.
    pub ports: Ports,
    /// Its other µops, which have a choice or hold a unit.
    pub choices: Vec<MicroOp>,
}

impl Demand {
    /// Whether it cannot join a cycle with instructions of these classes on these ports.
    #[inline(always)]
    pub fn clashes(&self, classes: Classes, ports: Ports) -> bool {
        self.refuses.intersects(classes) | self.ports.intersects(ports)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(super) entry: Demand,
    /// Its second turn, behind the queue.
    pub(super) queued: Option<Demand>,
    pub(super) always_leaves: bool,
    /// An instruction that does both counts as a store.
    pub(super) is_load: bool,
    pub(super) is_store: bool,
    pub(super) bytes: u32,
    /// One more than the highest cell that it can name.
    pub(super) cells: usize,
}

impl Shape {
    /// The turn in which it does its work.
    pub(super) fn last(&self) -> &Demand {
        self.queued.as_ref().unwrap_or(&self.entry)
    }

    /// Until its last result can feed a plain addition.
    pub(super) fn latency(&self) -> u32 {
        let writes = self.entry.writes.iter().chain(&self.last().writes);
        let last = writes.map(|write| write.delay).max();
        last.map_or(0, |delay| delay.max(1) as u32)
    }
}

impl Form {
    #[inline]
    pub(super) fn in_order(&self) -> &Shape {
        match &self.detail {
            Detail::InOrder(shape) => shape,
            Detail::OutOfOrder(_) => panic!("the form is from another model"),
        }
    }
}
