//! One pass of a loop, made ready to be repeated: without its exit test, and with the counters that
//! only index memory moved once for many passes.

use portwise_isa::{Effects, Instruction, Operand, Register, RegisterSet, Slot};

use crate::facts::Live;
use crate::lift::{StraightCode, whole};
use crate::target::{Idioms, Step};

#[derive(Clone)]
pub(super) struct Pass {
    pub lines: Vec<Line>,
    /// The counters that no line changes any more, and what one pass adds to each.
    strides: Vec<(Register, i64)>,
    /// Before each line, and after the last.
    pub live: Vec<Live>,
}

#[derive(Clone)]
pub(super) struct Line {
    /// Its position in the source's loop.
    pub source: usize,
    instruction: Instruction,
    pub effects: Effects,
}

impl Pass {
    /// Another pass always follows, so `at_head` is all that is live afterwards. At most
    /// `under_way` passes count from one value of the counters.
    pub fn of(
        stretch: &StraightCode,
        at_head: &Live,
        reserved: RegisterSet,
        under_way: usize,
    ) -> Self {
        let mut pass = Self {
            lines: needed_lines(stretch, at_head),
            strides: Vec::new(),
            live: Vec::new(),
        };
        pass.find_liveness(stretch, at_head);
        let idioms = stretch.idioms();
        let steps = pass.lines.iter().filter_map(|it| {
            let parts = idioms.without_write_back(&it.instruction);
            idioms.as_step(parts.as_ref().map_or(&it.instruction, |[_, step]| step))
        });
        let mut counters: Vec<_> = steps.map(|it| it.to).collect();
        counters.sort_unstable();
        counters.dedup();
        for counter in counters.into_iter().filter(|&it| !reserved.contains(it)) {
            let mut trial = pass.clone();
            trial.split_write_backs(idioms, counter);
            trial.find_liveness(stretch, at_head);
            if trial.can_fold(idioms, counter) {
                trial.fold(idioms, counter);
                if trial.is_in_reach(idioms, under_way) {
                    pass = trial;
                }
            }
        }
        pass.hasten_steps(idioms);
        pass.find_liveness(stretch, at_head);
        pass
    }

    /// A line as it is in the pass that comes `later` than the one at which the counters stand.
    pub fn instruction(&self, line: usize, later: usize) -> Instruction {
        let mut instruction = self.lines[line].instruction.clone();
        for &(counter, stride) in &self.strides {
            anticipate(&mut instruction, counter, later as i64 * stride);
        }
        instruction
    }

    /// Moves the counters on by some passes.
    pub fn advance(&self, idioms: &dyn Idioms, passes: usize) -> Option<Vec<Instruction>> {
        let step = |&(to, stride): &(Register, i64)| {
            let by = passes as i64 * stride;
            idioms.build_step(Step { to, from: to, by })
        };
        self.strides.iter().map(step).collect()
    }

    fn find_liveness(&mut self, stretch: &StraightCode, at_head: &Live) {
        self.live = vec![at_head.clone(); self.lines.len() + 1];
        for (position, line) in self.lines.iter().enumerate().rev() {
            self.live[position] = self.live[position + 1].clone();
            self.live[position].step_back(stretch.architecture, &line.effects);
        }
    }

    fn split_write_backs(&mut self, idioms: &dyn Idioms, counter: Register) {
        let split = |line: Line| {
            let parts = idioms.without_write_back(&line.instruction);
            let moves_counter = |[_, step]: &[Instruction; 2]| {
                idioms.as_step(step).is_some_and(|it| it.to == counter)
            };
            let Some(parts) = parts.filter(moves_counter) else {
                return vec![line];
            };
            let part = |instruction: Instruction| Line {
                source: line.source,
                effects: instruction.effects_on_any_core(),
                instruction,
            };
            parts.map(part).into()
        };
        self.lines = std::mem::take(&mut self.lines)
            .into_iter()
            .flat_map(split)
            .collect();
    }

    /// Whether every displacement that has changed has an encoding.
    fn is_in_reach(&self, idioms: &dyn Idioms, passes: usize) -> bool {
        let mut all = (0..self.lines.len())
            .flat_map(|line| (0..passes).map(move |later| self.instruction(line, later)));
        all.all(|it| it.encoding.is_some() || idioms.reaches(&it))
    }

    fn can_fold(&self, idioms: &dyn Idioms, counter: Register) -> bool {
        const LONGEST_STEP: i64 = 1 << 16;
        let is_correctable = |line: &Line| {
            let limit = idioms.abilities().correctable_displacement;
            let mut addresses = line
                .instruction
                .operands
                .iter()
                .filter_map(Operand::address);
            let is_whole = counter.bytes == line.instruction.architecture().stack_pointer().bytes;
            is_whole && limit.is_some_and(|limit| addresses.all(|it| it.displacement.abs() < limit))
        };
        self.lines.iter().zip(&self.live[1..]).all(|(line, after)| {
            let Effects { reads, writes, .. } = &line.effects;
            if writes.iter().any(|it| it.register.same_whole(counter)) {
                let step = idioms.as_step(&line.instruction);
                let is_short = |it: Step| it.by.abs() < LONGEST_STEP;
                return step.is_some_and(|it| [it.to, it.from] == [counter; 2] && is_short(it))
                    && !line.effects.flags_written.intersects(after.flags);
            }
            let mut uses = reads.iter().filter(|it| it.register.same_whole(counter));
            uses.all(|it| {
                matches!(it.slot, Slot::Base(_) | Slot::Index(_))
                    && it.register == counter
                    && is_correctable(line)
            })
        })
    }

    fn fold(&mut self, idioms: &dyn Idioms, counter: Register) {
        let mut moved = 0;
        self.lines.retain_mut(|line| {
            let step = idioms
                .as_step(&line.instruction)
                .filter(|it| it.to == counter);
            match step {
                Some(step) => moved += step.by,
                None => anticipate(&mut line.instruction, counter, moved),
            }
            step.is_none()
        });
        self.strides.push((counter, moved));
    }

    /// Moves each other pointer's step up to its last use, so that the next pass can start early.
    fn hasten_steps(&mut self, idioms: &dyn Idioms) {
        for position in 0..self.lines.len() {
            let line = &self.lines[position];
            let step = idioms.as_step(&line.instruction);
            let Some(step) =
                step.filter(|it| it.to == it.from && line.effects.flags_written.is_empty())
            else {
                continue;
            };
            let uses = |line: &Line| crate::lift::touched([&line.effects]).contains(step.to);
            let first = self.lines[..position].iter().rposition(uses);
            self.lines[first.map_or(0, |it| it + 1)..=position].rotate_right(1);
        }
    }
}

/// Makes an address what it would be had `counter` moved by `by`.
fn anticipate(instruction: &mut Instruction, counter: Register, by: i64) {
    for operand in &mut instruction.operands {
        if let Operand::Memory(address) = operand {
            let factor = i64::from(address.base == Some(counter))
                + i64::from(address.index == Some(counter)) * i64::from(address.scale);
            if factor * by != 0 {
                address.displacement += factor * by;
                instruction.encoding = None;
            }
        }
    }
}

fn needed_lines(stretch: &StraightCode, at_head: &Live) -> Vec<Line> {
    let (mut live, mut lines) = (at_head.clone(), Vec::new());
    for (source, instruction) in stretch.instructions.iter().enumerate().rev() {
        let effects = instruction.effects_on_any_core();
        let computes = !effects.writes.is_empty() || !effects.flags_written.is_empty();
        let is_unread = !effects.flags_written.intersects(live.flags)
            && (effects.writes.iter()).all(|it| live.halves(whole(it.register)) == 0);
        if computes && is_unread && effects.memory.is_empty() {
            continue;
        }
        live.step_back(stretch.architecture, &effects);
        lines.push(Line {
            source,
            instruction: instruction.clone(),
            effects,
        });
    }
    lines.reverse();
    lines
}
