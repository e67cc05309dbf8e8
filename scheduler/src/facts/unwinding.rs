//! What an unwinder or a profiler reads while the function runs.

use std::ops::Range;

use portwise_isa::{Effects, Recovery, Register, UnwindRow};

use super::{Facts, assignments};

fn rules(row: &UnwindRow) -> impl Iterator<Item = &Recovery> {
    row.saved.values().chain([&row.frame])
}

impl Facts<'_> {
    /// The registers from which the rules at an instruction compute something.
    fn unwinding_inputs(&self, index: usize) -> impl Iterator<Item = Register> {
        let rows = self.surroundings.unwind_at(index).iter();
        rows.flat_map(rules).flat_map(Recovery::reads).copied()
    }

    /// Whether an instruction changes one of those, so that the table has to follow it at once.
    pub fn changes_frame(&self, index: usize) -> bool {
        self.moves_stack(index)
            || self
                .unwinding_inputs(index)
                .any(|it| self.is_written(it, index..index + 1))
    }

    /// The registers that must not be borrowed in a range over which the rules stay the same.
    pub fn kept_for_unwinding(&self, range: Range<usize>) -> Vec<Register> {
        let architecture = self.function.architecture;
        let rows = self.surroundings.unwind_at(range.start);
        let is_saved = |register: &Register| {
            rows.iter()
                .flat_map(|it| it.saved.keys())
                .any(|it| it.same_whole(*register))
        };
        let mut kept = architecture.instruction_set().conventions[0].kept();
        kept.extend(architecture.instruction_set().link_register);
        kept.retain(|it| !rows.is_empty() && !is_saved(it));
        kept.extend(self.unwinding_inputs(range.start));
        kept.extend(&self.frame_pointers);
        kept.extend(architecture.instruction_set().reserved);
        kept.retain(|&it| !self.is_written(it, range.clone()));
        kept
    }

    /// Whether the rules at an instruction find a register below the stack pointer.
    pub fn unwinds_from_red_zone(&self, index: usize) -> bool {
        let top = self.function.architecture.stack_pointer();
        self.surroundings
            .unwind_at(index)
            .iter()
            .any(|row| match row.frame {
                Recovery::Sum(base, height) if base.same_whole(top) => {
                    rules(row).any(|it| matches!(*it, Recovery::Slot(offset) if offset < -height))
                }
                _ => false,
            })
    }

    /// The registers that the function points at its frame, through which profilers walk the stack
    /// with no table.
    pub(super) fn find_frame_pointers(&self) -> Vec<Register> {
        let architecture = self.function.architecture;
        let usual = architecture.instruction_set().frame_pointers;
        let may_set_one = |(_, effects): &(_, &Effects)| {
            let mut written = effects.writes.iter();
            written.any(|write| usual.iter().any(|it| it.same_whole(write.register)))
        };
        let candidates = self
            .function
            .instructions
            .iter()
            .zip(&self.effects)
            .filter(may_set_one);
        let from_stack = candidates
            .flat_map(|(instruction, effects)| assignments(instruction, effects))
            .filter(|it| it.1.terms == [(architecture.stack_pointer(), 1)]);
        let mut found: Vec<_> = from_stack.map(|it| it.0).collect();
        found.retain(|it| usual.contains(it));
        found.sort_unstable();
        found.dedup();
        found
    }
}
