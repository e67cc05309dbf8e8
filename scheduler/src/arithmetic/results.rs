//! The registers that a caller may read, and how they come to hold what they did.

use portwise_isa::x86::{self, Mnemonic};
use portwise_isa::{Instruction, Machine, Register, RegisterClass};

use super::circuit::Circuit;
use super::frame::is_callee_saved;
use crate::facts::{BOTH_HALVES, Facts};
use crate::index::GateId;

/// Where a word is returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlet {
    /// A vector register, and one of its two low words. Setting the first clears all the others.
    Lane(u8, u8),
    Register(u8),
}

pub(super) struct Results {
    /// The lanes come first, since they need a register on their way.
    pub words: Vec<(Outlet, GateId)>,
    /// These clear the upper halves of vector registers that keep their lower ones.
    pub clearing: Vec<Instruction>,
}

impl Results {
    /// None if the function changes what it has to keep, or returns what cannot be rebuilt.
    pub fn of(facts: &Facts, circuit: &mut Circuit) -> Option<Self> {
        let set = facts.function.architecture.instruction_set();
        let mut kept = set.callee_saved.iter().chain([&set.stack_pointer]);
        kept.all(|&it| circuit.keeps(it)).then_some(())?;
        let mut results = Self {
            words: Vec::new(),
            clearing: Vec::new(),
        };
        let live = facts
            .live_after(facts.effects.len().checked_sub(2)?)
            .registers;
        for (&(class, id), &halves) in live.iter().rev() {
            let register = Register::new(class, id, 8);
            match (class, register.number()?) {
                (RegisterClass::Vector, _) => {
                    results.add_vector(circuit, register, halves == BOTH_HALVES)?
                }
                (RegisterClass::General, number)
                    if !is_callee_saved(number) && register != set.stack_pointer =>
                {
                    results
                        .words
                        .push((Outlet::Register(number), circuit.read(register)));
                }
                _ => {}
            }
        }
        results
            .words
            .sort_by_key(|it| matches!(it.0, Outlet::Register(_)));
        Some(results)
    }

    /// Compilers leave scraps in vector registers, and nothing says that they are no result.
    fn add_vector(
        &mut self,
        circuit: &mut Circuit,
        register: Register,
        is_wide: bool,
    ) -> Option<()> {
        let lanes = [0, 8, 16, 24].map(|offset| register.view(offset, 8));
        let kept = lanes.map(|it| circuit.keeps(it));
        if kept[..if is_wide { 4 } else { 2 }].iter().all(|&it| it) {
            return Some(());
        }
        let [first, second, above @ ..] = lanes.map(|it| circuit.read(it));
        (!is_wide || above.iter().all(|&it| circuit.known(it) == Some(0))).then_some(())?;
        if kept[0] && kept[1] {
            let low_half = register.view(0, 16).into();
            self.clearing
                .push(x86::instruction(Mnemonic::Vmovaps, vec![low_half; 2])?);
            return Some(());
        }
        let number = register.number()?;
        self.words.push((Outlet::Lane(number, 0), first));
        if circuit.known(second) != Some(0) {
            self.words.push((Outlet::Lane(number, 1), second));
        }
        Some(())
    }
}
