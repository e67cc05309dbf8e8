//! At every instruction of a function, its unwind tables lead back to the caller.

use portwise_isa::{Function, Program, Recovery, Register, Surroundings, UnwindRow};

use super::head::words;
use crate::returns::writes;
use crate::symbolic::{Location, State, Trace, World};
use crate::{Cause, Objection, Version};

/// Checks the DWARF rules that a function has. A table in another format is not read.
///
/// One run through the code is enough for a function that [`super::prove_kernel`] accepts: its loop
/// keeps the stack pointer, and nothing that it has saved is lost.
pub fn check_unwinding(
    program: &Program,
    function: &Function,
    surroundings: &Surroundings,
) -> Result<(), Objection> {
    check(super::start(program), (function, surroundings))
}

/// The same from any state at the call, for a function that keeps its frame in that way.
pub(crate) fn check(
    (mut world, mut entry): (World, State),
    (function, surroundings): Version,
) -> Result<(), Objection> {
    let (mut state, mut trace) = (entry.clone(), Trace::default());
    let set = function.architecture.instruction_set();
    let kept = Vec::from_iter(set.callee_saved.iter().chain(&set.link_register).copied());
    let is_read = |row: &&UnwindRow| !matches!(row.frame, Recovery::Program { .. });
    let is_covered = surroundings
        .unwind
        .values()
        .flatten()
        .any(|it| is_read(&it));
    let mut may_have_changed = true;
    for (index, instruction) in function
        .instructions
        .iter()
        .enumerate()
        .filter(|_| is_covered)
    {
        let rows = Vec::from_iter(surroundings.unwind_at(index).iter().filter(is_read));
        if may_have_changed || surroundings.unwind.contains_key(&index) {
            let is_right =
                |row: &&UnwindRow| recovers(&mut world, [&mut entry, &mut state], row, &kept);
            if rows.is_empty() || !rows.iter().all(is_right) {
                return Err(Objection::at(Some(instruction), Cause::WrongUnwinding));
            }
        }
        let effects = instruction.effects();
        let is_unsaved =
            |register: &&Register| rows.iter().any(|row| !row.saved.contains_key(register));
        let named = rows
            .iter()
            .flat_map(|row| row.saved.values().chain([&row.frame]));
        let mut relied_on = named
            .flat_map(Recovery::reads)
            .chain(kept.iter().filter(is_unsaved));
        may_have_changed = relied_on.any(|&it| writes(&effects, it));
        state.step(&mut world, instruction, &mut trace);
    }
    Ok(())
}

fn recovers(
    world: &mut World,
    [entry, now]: [&mut State; 2],
    row: &UnwindRow,
    kept: &[Register],
) -> bool {
    let Recovery::Sum(register, offset) = row.frame else {
        return false;
    };
    let (set, bytes) = (world.architecture.instruction_set(), world.word_bytes());
    let (anchor, top) = (
        now.read(world, register),
        entry.read(world, set.stack_pointer),
    );
    let ((base, start), (own_base, own_start)) =
        (world.terms.split(anchor), world.terms.split(top));
    let frame = own_start + i64::from(set.return_address_bytes());
    // A rule for the return address is listed only if it is not the usual one.
    let is_expected =
        |named: &Register| kept.iter().any(|it| it.overlaps(*named)) || named.key().is_some();
    let mut words = kept.iter().flat_map(|&it| words(it, bytes));
    base == own_base
        && start.wrapping_add(offset) == frame
        && row.saved.keys().all(is_expected)
        && words.all(|word| {
            let Location::Register(view) = word else {
                return false;
            };
            let place = match row.saved.iter().find(|it| it.0.overlaps(view)) {
                None => word,
                Some((whole, Recovery::Slot(slot))) => Location::Memory {
                    base,
                    offset: frame
                        .wrapping_add(*slot)
                        .wrapping_add((view.offset - whole.offset).into()),
                    bytes,
                },
                Some((_, Recovery::Sum(other, 0))) if other.bytes == bytes => {
                    Location::Register(*other)
                }
                Some(_) => return false,
            };
            now.get(world, place) == entry.get(world, word)
        })
}
