//! At every instruction of the rewrite, an unwinder finds what it finds in the original.
//!
//! The two have the same rows, and each change of row is a cut. So one row holds throughout a
//! stretch, and it is enough that the rewrite leaves alone what the row reads.

use std::ops::Range;

use portwise_isa::{Recovery, Register, UnwindRow};

use crate::matching::{Matching, Side, Stretch};
use crate::returns::writes;
use crate::{Cause, Complaint, Objection};

/// The registers that the rules name.
pub(crate) fn named(rows: &[UnwindRow]) -> impl Iterator<Item = Register> {
    let rules = rows
        .iter()
        .flat_map(|it| it.saved.values().chain([&it.frame]));
    rules.flat_map(Recovery::reads).copied()
}

/// The registers that an unwinder hands to the caller as it finds them, and the system's own.
pub(crate) fn unsaved(side: Side, rows: &[UnwindRow]) -> Vec<Register> {
    let architecture = side.function.architecture;
    let mut registers = architecture.instruction_set().conventions[0].kept();
    registers.extend(architecture.instruction_set().link_register);
    let is_saved =
        |row: &UnwindRow, register: Register| row.saved.keys().any(|it| it.same_whole(register));
    registers.retain(|&it| !rows.is_empty() && !rows.iter().any(|row| is_saved(row, it)));
    registers.extend(architecture.instruction_set().reserved);
    registers
}

/// Checks one stretch that has changed.
pub(crate) fn same_frames(matching: &Matching, stretch: &Stretch) -> Result<(), Objection> {
    let (original, rewritten) = (matching.original, matching.rewritten);
    let rows = rewritten.surroundings.unwind_at(stretch.rewritten.start);
    let writers = |side: Side, range: &Range<usize>, register| -> Vec<usize> {
        let indices = range.clone();
        indices
            .filter(|&at| writes(&side.effects[at], register))
            .collect()
    };
    let named = named(rows).map(|it| (it, true));
    let unsaved = unsaved(original, rows).into_iter().map(|it| (it, false));
    for (register, is_named) in named.chain(unsaved) {
        let ours = writers(original, &stretch.original, register);
        let theirs = writers(rewritten, &stretch.rewritten, register);
        // A write that the original makes too is the tables' own business: they follow it at once
        // or not at all.
        let tail =
            |writers: &[usize], end: usize| (writers.len(), writers.last() == Some(&(end - 1)));
        let is_right = match (&ours[..], &theirs[..]) {
            (_, []) => true,
            ([], _) => false,
            _ if !is_named => true,
            _ => {
                let (count, is_last) = tail(&ours, stretch.original.end);
                let is_followed = is_last
                    && original
                        .surroundings
                        .unwind
                        .contains_key(&stretch.original.end);
                let (other_count, is_also_last) = tail(&theirs, stretch.rewritten.end);
                count == other_count && (is_also_last || !is_followed)
            }
        };
        if !is_right {
            let complaint = Complaint::BreaksUnwinding;
            return Err(Objection::about(
                &rewritten.function.instructions[theirs[0]],
                complaint,
            ));
        }
    }
    Ok(())
}

/// Whether the rules look for a register below the stack pointer, as they do after its `pop`.
pub(crate) fn reads_below_stack(side: Side, index: usize) -> bool {
    let top = side.function.architecture.stack_pointer();
    side.surroundings.unwind_at(index).iter().any(|row| {
        let mut rules = row.saved.values();
        matches!(row.frame, Recovery::Sum(base, frame) if base.same_whole(top)
            && rules.any(|it| matches!(it, Recovery::Slot(slot) if frame + slot < 0)))
    })
}

/// Checks that no unwind directive has moved across a change of the stack pointer.
pub(crate) fn same_directives(matching: &Matching) -> Result<(), Objection> {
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
    Err(Objection::new(Cause::UnwindDirective))
}
