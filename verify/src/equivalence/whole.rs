//! Compares two functions that have no branch, from the call to the return. Each has its own frame.

use portwise_isa::{Flow, Instruction, MemoryUse, Promises, Recovery, Register};

use super::{Version, effects_of};
use crate::facts::{Facts, Knowledge};
use crate::graph::Graph;
use crate::kernel::{frame, tables};
use crate::matching::Side;
use crate::naming::{Run, first_difference};
use crate::returns::Returns;
use crate::rules::{self, Footprint};
use crate::symbolic::{Area, Location, State, Trace, World, has_widest_views};
use crate::term::{Integers, Term, Terms};
use crate::{Cause, Complaint, Moment, Objection};

/// A larger frame could step over the page that guards the stack.
const LARGEST_FRAME: i64 = 3584;

pub(super) struct Pair<'a> {
    versions: [Version<'a>; 2],
    /// Each version's instructions, after the mark at which calls land.
    code: [&'a [Instruction]; 2],
    returns: Returns,
}

/// The code of a function that only its callers enter, and that runs straight to its return.
fn body((function, surroundings): Version<'_>) -> Option<&[Instruction]> {
    let effects = effects_of((function, surroundings));
    let (last, rest) = effects.split_last()?;
    let is_mark = function.instructions[0].operands.is_empty() && effects[0].is_opaque;
    let skipped = usize::from(is_mark);
    let is_plain = function.follows_abi
        && !function.lacks_red_zone
        && function.entry == 0
        && function.side_entries.is_empty()
        && function.open_ends.range(..rest.len()).next().is_none()
        && function.barriers.range(1..effects.len()).next().is_none()
        && surroundings.frozen.is_none()
        && surroundings.pinned.range(skipped..).next().is_none()
        && last.flow == Flow::Return
        && rest.iter().all(|it| it.flow == Flow::Next)
        && effects[skipped..].iter().all(|it| !it.is_opaque);
    is_plain.then(|| &function.instructions[skipped..])
}

impl<'a> Pair<'a> {
    pub fn of(versions: [Version<'a>; 2]) -> Option<Self> {
        let code = [body(versions[0])?, body(versions[1])?];
        let [ours, theirs] = [0, 1].map(|side| {
            let all = &versions[side].0.instructions;
            Vec::from_iter(
                all[..all.len() - code[side].len()]
                    .iter()
                    .map(|it| it.opcode),
            )
        });
        let (function, surroundings) = versions[0];
        (ours == theirs && function.architecture == versions[1].0.architecture).then_some(())?;
        let side = Side {
            function,
            surroundings,
            effects: &effects_of(versions[0]),
        };
        let graph = Graph::new(side, []);
        let returns = Returns::of(&graph, &Facts::of(&graph));
        let pair = Self {
            versions,
            code,
            returns,
        };
        (pair.returns.is_ordinary(function.instructions.len() - 1)).then_some(pair)
    }

    /// If so, a comparison stretch by stretch has nothing more telling to say.
    pub fn unwind_differently(&self) -> bool {
        let [ours, theirs] = self.versions.map(|it| it.1.unwind.values());
        ours.ne(theirs)
    }

    pub fn check(&self, promises: &Promises) -> Result<(), Objection> {
        if !promises.private_memory {
            return Err(Objection::new(Cause::FrameOfItsOwn));
        }
        let (mut world, mut entry) = self.start();
        let world = &mut world;
        let mut ends = [entry.clone(), entry.clone()];
        let mut stored = Stored::default();
        let traces = [0, 1].map(|side| stored.run(world, &mut ends[side], self.code[side]));
        for ((end, trace), code) in ends.iter_mut().zip(&traces).zip(self.code) {
            frame::check_abi(world, [&mut entry, end], &code[code.len() - 1], trace)?;
        }
        let mut footprint = Footprint::default();
        footprint.add(world, &traces[0]);
        let red_zone = match promises.red_zone || self.versions[0].1.file_uses_red_zone {
            true => world.architecture.red_zone_bytes(),
            false => 0,
        };
        frame::check_straight(world, &entry, self.code[1], &footprint, red_zone)?;
        check_depth(world, &entry, &traces)?;
        self.check_frame_pointers(world, &entry)?;
        self.check_unwinding()?;
        self.check_extensions(promises)?;

        let [ours, theirs] = &mut ends;
        let live = self.returns.live(promises);
        let mut differences = ours.differences(theirs, world);
        differences.retain(|&location| match location {
            Location::Register(byte) => live.iter().any(|it| it.overlaps(byte)),
            Location::Memory { base, offset, .. } => {
                world.site(base, offset).zone.area != Area::OwnFrame
            }
            Location::Flag(_) => false,
        });
        ours.settle(theirs, world, &mut differences);
        let runs = [0, 1].map(|side| Run {
            code: self.code[side],
            trace: &traces[side],
        });
        first_difference(world, &differences, runs, Moment::AtReturn)
    }

    fn start(&self) -> (World, State) {
        let architecture = self.versions[0].0.architecture;
        let length = self.code[0].len() + self.code[1].len();
        let knowledge = Knowledge::at_entry(architecture, true);
        let mut world = World::new(architecture, length, knowledge);
        world.has_widest_views = has_widest_views(self.code.into_iter().flatten());
        let state = frame::at_call(&mut world, false);
        (world, state)
    }

    /// Where the original keeps a frame pointer for profilers to follow, so does the rewrite.
    fn check_frame_pointers(&self, world: &mut World, entry: &State) -> Result<(), Objection> {
        for &pointer in world.architecture.instruction_set().frame_pointers {
            let [ours, theirs] = self.code.map(|code| values(world, entry, code, pointer));
            let top = entry
                .clone()
                .read(world, world.architecture.stack_pointer());
            let is_in_stack = |it: Term| world.terms.split(it).0 == world.terms.split(top).0;
            let is_kept = ours.len() == 2 && ours.first().map(|it| it.0).is_some_and(is_in_stack);
            if is_kept && !ours.iter().map(|it| it.0).eq(theirs.iter().map(|it| it.0)) {
                let culprit = theirs.first().map_or(&self.code[1][0], |it| it.1);
                return Err(Objection::about(culprit, Complaint::BreaksUnwinding));
            }
        }
        Ok(())
    }

    /// The rewrite has DWARF rules if the original has any, and they are right.
    fn check_unwinding(&self) -> Result<(), Objection> {
        let [ours, theirs] = self.versions.map(|(function, surroundings)| {
            let rows = Vec::from_iter(surroundings.unwind.values().flatten());
            let is_foreign = rows.is_empty() && !function.unwind_points.is_empty()
                || rows
                    .iter()
                    .any(|it| matches!(it.frame, Recovery::Program { .. }));
            (!is_foreign).then_some(!rows.is_empty())
        });
        if ours.is_none() || ours != theirs {
            return Err(Objection::new(Cause::UnwindTable));
        }
        tables::check(self.start(), self.versions[1])
    }

    fn check_extensions(&self, promises: &Promises) -> Result<(), Objection> {
        let (architecture, [known, used]) = (self.versions[0].0.architecture, self.code);
        if !promises.regions.allows_new_extensions {
            rules::no_new_extensions(architecture, known, used)?;
        }
        Ok(())
    }
}

/// The words that have been stored outside the frame. A later load may depend on the very term that
/// was stored, so equal words get one term.
#[derive(Default)]
struct Stored {
    integers: Integers,
    words: Vec<Term>,
}

impl Stored {
    fn run<'c>(
        &mut self,
        world: &mut World,
        state: &mut State,
        code: &'c [Instruction],
    ) -> Trace<'c> {
        let (top, mut trace) = (world.architecture.stack_pointer(), Trace::default());
        let effects = Vec::from_iter(code.iter().map(Instruction::effects));
        let is_outside = |it: &&MemoryUse| it.address.base != Some(top);
        let last_load = effects
            .iter()
            .rposition(|it| it.memory.iter().filter(is_outside).any(|it| it.reads));
        let mut count = 0;
        for (position, (instruction, effects)) in code.iter().zip(&effects).enumerate() {
            let matters = Some(position) < last_load
                && effects.memory.iter().filter(is_outside).any(|it| it.writes);
            let registers = instruction.operands.iter().filter_map(|it| it.register());
            for register in registers.filter(|it| matters && it.bytes == top.bytes) {
                let word = state.read(world, register);
                let word = self.name(&world.terms, word, count);
                state.write(world, register, word);
                count += 1;
            }
            state.step(world, instruction, &mut trace);
        }
        trace
    }

    /// The term for a word that a version stores after `count` others. Only the original's word of
    /// the same count is likely to be equal, and worth every effort.
    fn name(&mut self, terms: &Terms, word: Term, count: usize) -> Term {
        let (integers, mut earlier) = (&mut self.integers, self.words.iter());
        let same = earlier.find(|&&it| integers.are_plainly_equal(terms, (it, word)));
        let likely =
            || (self.words.get(count)).filter(|&&it| integers.are_equal(terms, &[(it, word)]));
        let name = same.or_else(likely).copied().unwrap_or(word);
        self.words.push(name);
        name
    }
}

/// Each new value of a register, and what gives it.
fn values<'c>(
    world: &mut World,
    entry: &State,
    code: &'c [Instruction],
    register: Register,
) -> Vec<(Term, &'c Instruction)> {
    let (mut state, mut trace) = (entry.clone(), Trace::default());
    let changes = code.iter().filter_map(|instruction| {
        let before = state.read(world, register);
        state.step(world, instruction, &mut trace);
        Some((state.read(world, register), instruction)).filter(|it| it.0 != before)
    });
    changes.collect()
}

fn check_depth(world: &mut World, entry: &State, traces: &[Trace; 2]) -> Result<(), Objection> {
    let top = entry.read(world, world.architecture.stack_pointer());
    let mut changes = traces[1].stack_changes.iter();
    match changes.find(|it| world.distance(top, it.0).low < -LARGEST_FRAME) {
        Some((_, it)) => Err(Objection::about(it, Complaint::NewStackChange)),
        None => Ok(()),
    }
}
