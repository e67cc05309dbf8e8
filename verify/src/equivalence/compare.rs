//! Proves one stretch, or one loop with its prologue and epilogue.

use std::ops::Range;

use portwise_isa::{Flags, Flow, Promises};

use crate::facts::Facts;
use crate::graph::Graph;
use crate::induction::Induction;
use crate::liveness::{Live, Liveness};
use crate::matching::{Matching, Stretch};
use crate::naming::{Run, first_difference};
use crate::rules::{self, Footprint};
use crate::symbolic::{Location, State, World};
use crate::term::{Input, Term};
use crate::{Complaint, Moment, Objection, Proof, Refusal, Verdict, threads, unwinding};

/// Two matched functions, and all that is known of the original.
pub(super) struct Checker<'a> {
    pub matching: &'a Matching<'a>,
    pub graph: &'a Graph<'a>,
    pub facts: &'a Facts,
    pub liveness: Liveness<'a>,
    /// What the declarations speak of.
    pub regions: &'a [Range<usize>],
    pub promises: &'a Promises,
    /// The bytes below the stack pointer are free for spills.
    pub has_red_zone: bool,
    /// Each refusal is worth a search for where the two diverge.
    pub locates: bool,
    /// As in [`World`], of both functions.
    pub has_widest_views: bool,
}

impl Checker<'_> {
    pub fn check_all(&self, stretches: &[Stretch]) -> Proof {
        let mut proof = Proof::from(Verdict::Equivalent);
        let mut rest = stretches;
        while let Some(first) = rest.first() {
            let (result, count) = match self.leading_loop(rest) {
                Some((parts, count)) => (self.check_loop(parts), count),
                None => (self.check_stretch(first), 1),
            };
            let mut changed = rest[..count]
                .iter()
                .filter(|it| self.matching.is_changed(it));
            let frames = changed.try_for_each(|it| unwinding::same_frames(self.matching, it));
            if let Err(objection) = result.and(frames) {
                let extent = first.original.start..rest[count - 1].original.end;
                let refusal = self.judge(objection, first, rest.get(count));
                let divergence = self.locate(&rest[..count], &refusal);
                proof.refuse(extent, refusal, divergence);
            }
            rest = &rest[count..];
        }
        proof
    }

    /// Code that has crossed an instruction of unknown effects may or may not be right.
    fn judge(&self, objection: Objection, failed: &Stretch, next: Option<&Stretch>) -> Refusal {
        let effects = self.graph.effects.get(failed.original.end);
        let is_opaque = effects.is_some_and(|it| it.is_opaque && it.flow == Flow::Next);
        if is_opaque && next.is_some_and(|it| self.matching.is_changed(it)) {
            let instruction = &self.graph.function.instructions[failed.original.end];
            let complaint = Complaint::Crossed;
            return Refusal::Undecided(Objection::about(instruction, complaint));
        }
        Refusal::Different(objection)
    }

    /// The prologue, body and epilogue of a loop that starts the list, and how many stretches they are.
    fn leading_loop(&self, stretches: &[Stretch]) -> Option<([Stretch; 3], usize)> {
        let matching = self.matching;
        let adjoins = |one: &Stretch, next: &Stretch| {
            (one.original.end, one.rewritten.end) == (next.original.start, next.rewritten.start)
        };
        let is_closed = |at: usize| at == 0 || !self.graph.function.open_ends.contains(&(at - 1));
        let prologue = match stretches {
            [first, body, ..] if first.original.is_empty() && adjoins(first, body) => {
                // Nothing but the loop's own branch may bypass the prologue.
                let is_only_way =
                    matching.entries_into(body) == 1 && is_closed(body.original.start);
                Some(is_only_way.then_some(first)?)
            }
            _ => None,
        };
        let skipped = usize::from(prologue.is_some());
        let body = stretches.get(skipped).filter(|it| matching.is_loop(it))?;
        let epilogue = stretches.get(skipped + 1).filter(|next| {
            next.original.is_empty() && adjoins(body, next) && matching.entries_into(next) == 0
        });
        let empty_at = |left, right| Stretch {
            original: left..left,
            rewritten: right..right,
        };
        let parts = [
            prologue
                .cloned()
                .unwrap_or(empty_at(body.original.start, body.rewritten.start)),
            body.clone(),
            epilogue
                .cloned()
                .unwrap_or(empty_at(body.original.end, body.rewritten.end)),
        ];
        Some((parts, skipped + 1 + usize::from(epilogue.is_some())))
    }

    fn check_loop(&self, parts: [Stretch; 3]) -> Result<(), Objection> {
        let is_bare = parts[0].rewritten.is_empty() && parts[2].rewritten.is_empty();
        let Err(plain) = parts.iter().try_for_each(|it| self.check_stretch(it)) else {
            return Ok(());
        };
        if !self.keeps_stack_pointer(&parts[1]) {
            return Err(plain);
        }
        let inductive = self.check_by_induction(&parts);
        inductive.map_err(|objection| if is_bare { plain } else { objection })
    }

    fn check_stretch(&self, stretch: &Stretch) -> Result<(), Objection> {
        let Err(objection) = self.check_whole(stretch) else {
            return Ok(());
        };
        // The red zone is another one after each change of the stack pointer.
        let parts = self.matching.split_at_stack_changes(stretch);
        match parts.is_some_and(|parts| parts.iter().all(|it| self.check_whole(it).is_ok())) {
            true => Ok(()),
            false => Err(objection),
        }
    }

    fn check_whole(&self, stretch: &Stretch) -> Result<(), Objection> {
        if !self.matching.is_changed(stretch) {
            return Ok(());
        }
        let original = self.matching.original.code(&stretch.original);
        let rewritten = self.matching.rewritten.code(&stretch.rewritten);
        let (mut world, mut ours) = self.start(stretch);
        let (world, mut theirs) = (&mut world, ours.clone());
        let traces = [ours.run(world, original), theirs.run(world, rewritten)];
        let live = match stretch.original.end {
            end if original.is_empty() => self.liveness.falling_to(end),
            end => self.liveness.after(end - 1),
        };
        // Values that differ for this reason would only confuse.
        threads::same_events(world, &traces[0].events, &traces[1].events)?;
        let mut differences = ours.differences(&mut theirs, world);
        differences.retain(|&location| is_live(world, &live, location));
        ours.settle(&mut theirs, world, &mut differences);
        let runs = [(original, &traces[0]), (rewritten, &traces[1])];
        first_difference(
            world,
            &differences,
            runs.map(|(code, trace)| Run { code, trace }),
            Moment::AfterStretch,
        )?;
        rules::same_branch(&traces[0], &traces[1], rewritten)?;
        rules::same_stack_changes(&traces[0], &traces[1])?;
        let mut footprint = Footprint::default();
        footprint.add(world, &traces[0]);
        footprint.covers_all(world, &traces[1])
    }

    /// The invariant: the rewrite's state is what its prologue makes of the original's.
    fn check_by_induction(&self, parts: &[Stretch; 3]) -> Result<(), Objection> {
        let [prologue, rewritten, epilogue] =
            [0, 1, 2].map(|part| self.matching.rewritten.code(&parts[part].rewritten));
        let body = &parts[1];
        let original = self.matching.original.code(&body.original);
        let (mut world, head) = self.start(body);
        let world = &mut world;
        let induction = Induction {
            original,
            rewritten,
            relate: &|world, state| {
                let mut state = state.clone();
                state.run(world, prologue);
                state
            },
            is_fixed: &|world, after, base| is_fixed(world, &head, after, base),
        };
        let pass = induction.prove(world, &head, Vec::new());
        let ((mut ours, our_trace), (mut theirs, their_trace)) = (pass.original, pass.rewritten);
        let before = head.clone().run(world, prologue);
        let after = theirs.run(world, epilogue);

        threads::no_events(&before.events)?;
        threads::no_events(&after.events)?;
        threads::same_events(world, &our_trace.events, &their_trace.events)?;
        let run = |code, trace| Run { code, trace };
        let runs = [run(original, &our_trace), run(rewritten, &their_trace)];
        first_difference(world, &pass.adrift, runs, Moment::AfterPass)?;
        let live = self.liveness.falling_to(body.original.end);
        let mut differences = ours.differences(&mut theirs, world);
        differences.retain(|&location| is_live(world, &live, location));
        let mut footprint = Footprint::default();
        footprint.add(world, &our_trace);
        let result = first_difference(world, &differences, runs, Moment::AfterLoop)
            .and_then(|()| rules::same_branch(&our_trace, &their_trace, rewritten))
            .and_then(|()| {
                [&before, &their_trace, &after]
                    .into_iter()
                    .try_for_each(|trace| {
                        rules::same_stack_changes(&our_trace, trace)?;
                        footprint.covers_all(world, trace)
                    })
            });
        // One lost value spoils many; name it rather than them.
        result.or_else(|objection| {
            let live = self.liveness.before(body.original.start);
            let mut lost = pass.first_lost;
            lost.retain(|&location| is_live(world, &live, location));
            first_difference(world, &lost, runs, Moment::AfterPass)?;
            Err(objection)
        })
    }
}

pub(super) fn is_live(world: &mut World, live: &Live, location: Location) -> bool {
    match location {
        Location::Register(register) => live.has(register),
        Location::Flag(flag) => live.flags.intersects(Flags(flag)),
        Location::Memory { base, offset, .. } if world.is_private(base, offset) => false,
        Location::Memory { base, offset, .. } => match world.terms.as_input(base) {
            Some(Input::Anchor(anchor)) => live.has_slot(*anchor, offset),
            _ => true,
        },
    }
}

/// Whether a base is an anchor, a symbol, or the value of a register that a pass does not change.
pub(super) fn is_fixed(world: &mut World, head: &State, after: &State, base: Term) -> bool {
    let input = world.terms.as_input(base);
    let is_constant = matches!(input, Some(Input::Anchor(_) | Input::Symbol(..)));
    let mut registers = world.general_registers();
    is_constant || registers.any(|it| [head, after].map(|state| state.read(world, it)) == [base; 2])
}
