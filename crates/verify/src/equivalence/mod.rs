//! Compares a function with a rewrite of it, stretch by stretch.
//!
//! Everything that the proof assumes, it derives from the original: what is live where, and what
//! each register points to. By induction along any path, the two agree on every live value at each
//! cut, and take the same branches.

mod compare;
mod start;

use std::ops::Range;

use compare::Checker;
use portwise_isa::{Declarations, Effects, Function, Instruction, Region};

use crate::facts::Facts;
use crate::graph::Graph;
use crate::liveness::Liveness;
use crate::matching::{Matching, Side, Stretch};
use crate::{Finding, Verdict, rules};

/// Whether `rewritten` can stand in for `original`.
///
/// Declarations are taken to speak of the innermost loop around each change, or else of the code
/// from the first change's stretch to the last's. To say what they speak of, use [`equivalent_in`].
pub fn equivalent(
    original: &Function,
    rewritten: &Function,
    declarations: &Declarations,
) -> Verdict {
    equivalent_in(original, rewritten, &[], declarations)
}

/// As [`equivalent`], where the declarations speak of these regions of `original`.
pub fn equivalent_in(
    original: &Function,
    rewritten: &Function,
    regions: &[Region],
    declarations: &Declarations,
) -> Verdict {
    if original.architecture != rewritten.architecture {
        return Verdict::Undecided(Finding::new("the two are for different architectures"));
    }
    let effects = [original, rewritten].map(|function| -> Vec<Effects> {
        function
            .instructions
            .iter()
            .map(Instruction::effects)
            .collect()
    });
    let side = |function, effects| Side { function, effects };
    let checked = Matching::new(side(original, &effects[0]), side(rewritten, &effects[1]))
        .and_then(|matching| check(matching, regions, declarations));
    checked.err().unwrap_or(Verdict::Equivalent)
}

fn check(
    mut matching: Matching,
    regions: &[Region],
    declarations: &Declarations,
) -> Result<(), Verdict> {
    same_unwind_points(&matching).map_err(Verdict::Different)?;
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
    if changed.is_empty() {
        return Ok(());
    }
    let surroundings = surroundings(matching.original.function, &changed);
    if regions.is_empty() {
        regions.clone_from(&surroundings);
    }

    let Side { function, effects } = matching.original;
    let stack_changes = matching.stack_changes(matching.original, &(0..effects.len()));
    let cuts = stretches
        .iter()
        .flat_map(|it| [it.original.start, it.original.end]);
    let cuts = cuts.chain(stack_changes.iter().flat_map(|&at| [at, at + 1]));
    let graph = Graph::new(function, effects, cuts);
    let facts = Facts::of(&graph);
    let checker = Checker {
        matching: &matching,
        graph: &graph,
        facts: &facts,
        liveness: Liveness::of(&graph, &facts, declarations, &regions),
        regions: &regions,
        declarations,
        has_red_zone: facts.leaves_red_zone_alone
            && graph.is_leaf()
            && !graph.function.lacks_red_zone,
    };
    checker.check_all(&stretches)?;

    if declarations.allows_new_extensions {
        return Ok(());
    }
    let known = surroundings.iter().chain(&regions);
    let known = known.flat_map(|range| matching.original.code(range));
    let used = changed
        .iter()
        .flat_map(|it| matching.rewritten.code(&it.rewritten));
    rules::no_new_extensions(known, used).map_err(Verdict::Different)
}

/// The innermost loop around each change, and one range for all the changes that are in no loop.
/// A prologue or an epilogue belongs to the loop that it adjoins.
fn surroundings(function: &Function, changed: &[&Stretch]) -> Vec<Range<usize>> {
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

/// Checks that no unwind directive has moved across a change of the stack pointer.
fn same_unwind_points(matching: &Matching) -> Result<(), Finding> {
    let [ours, theirs] = [matching.original, matching.rewritten].map(|side| {
        let changes = matching.stack_changes(side, &(0..side.effects.len()));
        let points = side.function.unwind_points.iter();
        // What counts is which changes have a directive right after them, and which stretches any.
        let places = points.map(|&point| {
            let passed = changes.partition_point(|&change| change < point);
            (passed, passed > 0 && changes[passed - 1] + 1 == point)
        });
        let mut places: Vec<_> = places.collect();
        places.dedup_by_key(|place| place.0);
        places
    });
    if ours == theirs || ours.is_empty() || theirs.is_empty() {
        return Ok(());
    }
    Err(Finding::new(
        "an unwind directive has moved relative to a change of the stack pointer",
    ))
}
