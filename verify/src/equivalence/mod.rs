//! Compares a function with a rewrite of it, stretch by stretch.
//!
//! Everything that the proof assumes, it derives from the original: what is live where, and what
//! each register points to. By induction along any path, the two agree on every live value at each
//! cut, and take the same branches.

mod compare;
mod locate;
mod proof;
mod recast;
mod room;
mod start;
mod whole;

use std::ops::Range;

use compare::Checker;
use portwise_isa::{Effects, Function, Promises, Region, Surroundings};
pub use proof::{Proof, Rigour};

use crate::facts::Facts;
use crate::graph::Graph;
use crate::liveness::Liveness;
use crate::matching::{Matching, Side, Stretch};
use crate::recast::{self as witness, Recast};
use crate::returns::Returns;
use crate::symbolic::has_widest_views;
use crate::{Cause, Objection, Refusal, Verdict, rules, unwinding};

/// A function, and what its file shows about it.
pub type Version<'a> = (&'a Function, &'a Surroundings);

/// Whether `rewritten` can stand in for `original`, and what that rests on.
///
/// The promises about regions speak of these regions of `original`. With none given, they speak of
/// the innermost loop around each change, or else of the code from the first change to the last.
pub fn prove(
    original: Version,
    rewritten: Version,
    regions: &[Region],
    promises: &Promises,
    rigour: Rigour,
) -> Proof {
    let mut by_stretches = compare(original, rewritten, regions, false, |attempt| {
        proof::with_fewest_assumptions(attempt, promises, rigour)
    });
    let pair = (!by_stretches.holds()).then(|| whole::Pair::of([original, rewritten]));
    let Some(pair) = pair.flatten() else {
        return by_stretches;
    };
    let attempt = |promises: &Promises| match pair.check(promises) {
        Ok(()) => Proof::from(Verdict::Equivalent),
        Err(objection) => Refusal::Different(objection).into(),
    };
    let as_a_whole = proof::with_fewest_assumptions(&attempt, promises, rigour);
    if as_a_whole.holds() || promises.private_memory && pair.unwind_differently() {
        return as_a_whole;
    }
    if by_stretches.lacks.is_empty() {
        by_stretches.lacks = as_a_whole.lacks;
    }
    by_stretches
}

/// Calls `decide` with a way to attempt the proof under any promises. If `locates`, each
/// attempt also finds where the two diverge.
pub(crate) fn compare(
    original: Version,
    rewritten: Version,
    regions: &[Region],
    locates: bool,
    decide: impl FnOnce(&dyn Fn(&Promises) -> Proof) -> Proof,
) -> Proof {
    if original.0.architecture != rewritten.0.architecture {
        let objection = Objection::new(Cause::Architectures);
        return Refusal::Undecided(objection).into();
    }
    let effects = [original, rewritten].map(effects_of);
    let side = |(function, surroundings), effects| Side {
        function,
        surroundings,
        effects,
    };
    let (ours, whole) = (side(original, &effects[0]), side(rewritten, &effects[1]));
    let recasts = witness::find(ours, whole);
    let rest = (!recasts.is_empty()).then(|| witness::without(ours, whole, &recasts));
    let rest = rest.flatten();
    let rest = rest
        .as_ref()
        .map(|it| ((&it.0, &it.1), effects_of((&it.0, &it.1))));
    let (theirs, recasts) = match &rest {
        Some((version, effects)) => (side(*version, effects), &recasts[..]),
        None => (whole, &[][..]),
    };
    Matching::new(ours, theirs)
        .and_then(|matching| check(matching, (whole, recasts), regions, locates, decide))
        .unwrap_or_else(Proof::from)
}

/// Nothing may cross a pinned instruction, just as if its effects were unknown.
pub(crate) fn effects_of((function, surroundings): Version) -> Vec<Effects> {
    let code = function.instructions.iter().enumerate();
    code.map(|(index, instruction)| {
        let mut effects = instruction.effects_on_any_core();
        effects.is_opaque |= surroundings.pinned.contains_key(&index);
        effects
    })
    .collect()
}

/// `matching` is without the `recasts`, which are in the `whole` rewrite.
fn check(
    mut matching: Matching,
    (whole, recasts): (Side, &[Recast]),
    regions: &[Region],
    locates: bool,
    decide: impl FnOnce(&dyn Fn(&Promises) -> Proof) -> Proof,
) -> Result<Proof, Refusal> {
    unwinding::same_directives(&matching).map_err(Refusal::Different)?;
    let mut regions: Vec<_> = regions.iter().map(|it| it.range.clone()).collect();
    let mut edges = regions.clone();
    let loops = matching.stretches().into_iter();
    edges.extend(
        loops
            .filter(|it| matching.is_loop(it))
            .map(|it| it.original),
    );
    for range in &edges {
        matching.cut_at_start(range.start);
        matching.cut_at_end(range.end);
    }
    let stretches = matching.stretches();
    let changed: Vec<_> = stretches
        .iter()
        .filter(|it| matching.is_changed(it))
        .collect();
    crate::pins::same_layout(&matching, &changed)?;
    if changed.is_empty() && recasts.is_empty() {
        return Ok(Verdict::Equivalent.into());
    }
    let mut extents = extents(matching.original.function, &changed);
    extents.extend(recasts.iter().map(|it| it.original.clone()));
    if regions.is_empty() {
        regions.clone_from(&extents);
    }
    let known = extents.iter().chain(&regions);
    let known = known.flat_map(|range| matching.original.code(range));
    let used = changed
        .iter()
        .flat_map(|it| matching.rewritten.code(&it.rewritten))
        .chain(recasts.iter().flat_map(|it| whole.code(&it.extent())));
    let extensions = rules::no_new_extensions(matching.original.function.architecture, known, used)
        .and_then(|()| keeps_extensions_local(&matching, &stretches))
        .and_then(|()| {
            recasts.iter().try_for_each(|it| {
                let (known, used) = (
                    matching.original.code(&it.original),
                    whole.code(&it.extent()),
                );
                rules::no_new_local_extensions(whole.function.architecture, known, used)
            })
        });

    let original = matching.original;
    let stack_changes = matching.stack_changes(original, &(0..original.effects.len()));
    let cuts = stretches
        .iter()
        .flat_map(|it| [it.original.start, it.original.end]);
    let cuts = cuts.chain(stack_changes.iter().flat_map(|&at| [at, at + 1]));
    let graph = Graph::new(original, cuts);
    let facts = Facts::of(&graph);
    let returns = Returns::of(&graph, &facts);
    let has_free_red_zone =
        facts.leaves_red_zone_alone && graph.is_leaf() && !graph.function.lacks_red_zone;
    let both = [original, whole].map(|side| &side.function.instructions);
    let has_widest_views = has_widest_views(both.into_iter().flatten());
    Ok(decide(&|promises| {
        let checker = Checker {
            matching: &matching,
            graph: &graph,
            facts: &facts,
            liveness: Liveness::of(&graph, &facts, &returns, promises, &regions),
            regions: &regions,
            promises,
            locates,
            has_widest_views,
            has_red_zone: has_free_red_zone
                && (promises.red_zone || original.surroundings.file_uses_red_zone),
        };
        let mut proof = checker.check_all(&stretches);
        for recast in recasts {
            match checker.check_recast(whole, recast) {
                Ok(proved) => proof.recast.push(proved),
                Err(objection) => {
                    proof.refuse(recast.original.clone(), Refusal::Different(objection), None)
                }
            }
        }
        match (proof, &extensions) {
            (proof, Err(objection)) if proof.holds() && !promises.regions.allows_new_extensions => {
                Refusal::Different(objection.clone()).into()
            }
            (proof, _) => proof,
        }
    }))
}

/// The innermost loop around each change, and one range for all the changes that are in no loop.
/// A prologue or an epilogue belongs to the loop that it adjoins.
fn extents(function: &Function, changed: &[&Stretch]) -> Vec<Range<usize>> {
    let branches = function.instructions.iter().enumerate();
    let loops = branches.filter_map(|(at, it)| Some(it.target()?.index?..at + 1));
    let loops: Vec<_> = loops.filter(|range| !range.is_empty()).collect();
    let (mut found, mut straight) = (Vec::new(), None);
    for Stretch { original, .. } in changed {
        let around = loops.iter();
        let around = around.filter(|it| it.start <= original.start && original.end <= it.end);
        match around.min_by_key(|range| range.len()) {
            Some(range) if found.last() == Some(range) => {}
            Some(range) => found.push(range.clone()),
            None => straight.get_or_insert(original.clone()).end = original.end,
        }
    }
    found.extend(straight);
    found
}

/// Holds each changed stretch to its own original. A new one, such as a prologue, goes by the
/// loop that it adjoins.
fn keeps_extensions_local(matching: &Matching, stretches: &[Stretch]) -> Result<(), Objection> {
    let (original, rewritten) = (matching.original, matching.rewritten);
    let mut changed = stretches.iter().filter(|it| matching.is_changed(it));
    changed.try_for_each(|stretch| {
        let at = stretch.original.start;
        let loops = stretches.iter().filter(|it| {
            stretch.original.is_empty()
                && (it.original.start == at || it.original.end == at)
                && matching.is_loop(it)
        });
        let known = loops.chain([stretch]);
        rules::no_new_local_extensions(
            original.function.architecture,
            known.flat_map(|it| original.code(&it.original)),
            rewritten.code(&stretch.rewritten),
        )
    })
}
