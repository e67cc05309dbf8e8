//! The bytes by which a recast loop grows the frame, and the unwind rules while it runs.

use portwise_isa::{Binary, Recovery, UnwindRow};

use super::compare::Checker;
use crate::facts::Source;
use crate::matching::Side;
use crate::recast::Recast;
use crate::returns::writes;
use crate::symbolic::{State, World};
use crate::term::Term;
use crate::{Cause, Complaint, Objection, unwinding};

/// Any more could step over the guard page at the end of a thread's stack.
const MOST_BYTES: i64 = 4096 - 256;
/// A loop that reaches its room through another register points that at the first multiple of this.
const ALIGNMENT: i64 = 64;

pub(super) struct Room {
    pub bytes: i64,
    /// What the addresses in it count from.
    pub base: Option<Term>,
}

impl Room {
    /// Checks how the frame is opened and closed, and makes the new bytes private in `world`.
    pub fn of(
        checker: &Checker,
        rewritten: Side,
        recast: &Recast,
        world: &mut World,
        head: &State,
    ) -> Result<Self, Objection> {
        let top = world.architecture.stack_pointer();
        let opens = !recast.fill.is_empty() && writes(&rewritten.effects[recast.fill.start], top);
        let room = match opens {
            true => Self::open(checker, rewritten, recast, world, head)?,
            false => Self {
                bytes: 0,
                base: None,
            },
        };
        room.check_unwinding(checker.matching.original, rewritten, recast)?;
        Ok(room)
    }

    fn open(
        checker: &Checker,
        rewritten: Side,
        recast: &Recast,
        world: &mut World,
        head: &State,
    ) -> Result<Self, Objection> {
        let (architecture, fill) = (world.architecture, rewritten.code(&recast.fill));
        let refusal = || Objection::about(&fill[0], Complaint::NewStackChange);
        let top = architecture.stack_pointer();
        let close = recast.drain.clone().next_back().ok_or_else(refusal)?;
        let is_bare = |at: usize| {
            let effects = &rewritten.effects[at];
            let mut used = effects.reads.iter().chain(&effects.writes);
            effects.memory.is_empty() && used.all(|it| it.register == top)
        };
        let mut state = head.clone();
        let before = state.read(world, top);
        state.run(world, &fill[..1]);
        let lowered = state.read(world, top);
        let bytes = world
            .distance(lowered, before)
            .exact()
            .ok_or_else(refusal)?;
        let unit = i64::from(architecture.instruction_set().stack_alignment);
        let is_allowed = (1..=MOST_BYTES).contains(&bytes)
            && bytes % unit == 0
            && is_bare(recast.fill.start)
            && is_bare(close)
            && is_free_below(checker, recast.original.start);
        is_allowed.then_some(()).ok_or_else(refusal)?;

        // Only one of the two bases is private, or a store through one could hide from the other.
        let bits = world.terms.bits(lowered);
        let [slack, mask] =
            [ALIGNMENT - 1, -ALIGNMENT].map(|it| world.terms.constant(bits, it as u64));
        let raised = world.terms.binary(Binary::Add, lowered, slack);
        let aligned = world.terms.binary(Binary::And, raised, mask);
        state.run(world, &fill[1..]);
        let mut registers = world.general_registers();
        let is_aligned = registers.any(|it| state.read(world, it) == aligned);
        let free = bytes - architecture.red_zone_bytes();
        let ((base, start), length) = match is_aligned {
            true => ((aligned, 0), free - (ALIGNMENT - 1)),
            false => (world.terms.split(lowered), free),
        };
        world.private.push((base, start..start + length));
        Ok(Self {
            bytes,
            base: Some(base),
        })
    }

    /// The rules stay those of the original's loop, but for the stack pointer's distance.
    fn check_unwinding(
        &self,
        original: Side,
        rewritten: Side,
        recast: &Recast,
    ) -> Result<(), Objection> {
        let top = original.function.architecture.stack_pointer();
        let rows = original.surroundings.unwind_at(recast.original.start);
        let lowered = |row: &UnwindRow| {
            let mut row = row.clone();
            let mut others: Vec<_> = row.saved.values().collect();
            match &mut row.frame {
                Recovery::Sum(base, height) if base.same_whole(top) => *height += self.bytes,
                frame => others.push(frame),
            }
            let mut read = others.iter().flat_map(|it| it.reads());
            (!read.any(|it| it.same_whole(top))).then_some(row)
        };
        let inside: Option<Vec<_>> = match self.bytes {
            0 => Some(rows.to_vec()),
            _ => rows.iter().map(lowered).collect(),
        };
        let mut kept = unwinding::unsaved(original, rows);
        let old = &original.effects[recast.original.clone()];
        kept.retain(|&register| !old.iter().any(|it| writes(it, register)));
        kept.extend(unwinding::named(rows).filter(|it| !it.same_whole(top)));
        recast.extent().try_for_each(|at| {
            let instruction = &rewritten.function.instructions[at];
            let expected = match at > recast.fill.start {
                true => inside.as_deref(),
                false => Some(rows),
            };
            if expected != Some(rewritten.surroundings.unwind_at(at)) {
                return Err(Objection::at(Some(instruction), Cause::UnwindTable));
            }
            match kept.iter().any(|&it| writes(&rewritten.effects[at], it)) {
                true => Err(Objection::about(instruction, Complaint::BreaksUnwinding)),
                false => Ok(()),
            }
        })
    }
}

/// Whether the stack pointer points into the stack, and the function has no claim below the red
/// zone. Windows unwinds a function that has no table as if its stack pointer never moved.
fn is_free_below(checker: &Checker, head: usize) -> bool {
    let (graph, function) = (checker.graph, checker.graph.function);
    let top = function.architecture.stack_pointer();
    let knowledge = checker.facts.before(graph, head);
    let source = top
        .number()
        .map(|it| knowledge.general[usize::from(it)].source);
    // Such an access is a push.
    let writes_back = |effects: &portwise_isa::Effects| {
        effects
            .writes
            .iter()
            .any(|it| it.register == top && matches!(it.slot, portwise_isa::Slot::Base(_)))
    };
    let others = graph.effects.iter().filter(|it| !writes_back(it));
    let mut accesses = others.flat_map(|it| &it.memory);
    let reaches_below = accesses.any(|it| {
        it.operand.is_some()
            && it.address.base == Some(top)
            && it.address.displacement < -function.architecture.red_zone_bytes()
    });
    matches!(source, Some(Source::Stack(_))) && !function.lacks_red_zone && !reaches_below
}
