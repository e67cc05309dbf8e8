//! What a whole function owes its caller: a frame of its own, and the ABI.

use portwise_isa::{Flow, Instruction};

use super::head::words;
use crate::facts::{Fact, Pointers};
use crate::naming::holder;
use crate::rules::Footprint;
use crate::symbolic::{Area, Location, State, Trace, World};
use crate::term::Term;
use crate::{Complaint, Objection};

/// Which way the stack pointer may move in a part of the function. As it only falls and then only
/// rises, a byte that is within the frame when stored and when loaded is so in between.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Motion {
    Down,
    None,
    Up,
}

/// The state in which a caller leaves things. If `are_disjoint`, no argument's memory meets another's.
pub(crate) fn at_call(world: &mut World, are_disjoint: bool) -> State {
    let architecture = world.architecture;
    world.follows_abi = true;
    world.undeclared_reach = Pointers::ALL;
    let mut state = State::default();
    for (number, register) in (0u8..).zip(world.general_registers()) {
        let is_argument = architecture.argument_registers().any(|it| it == register);
        let value = world.terms.fresh(Fact {
            pointers: match is_argument && are_disjoint {
                true => Pointers::declared(number),
                false => Pointers::NONE,
            },
            ..world.knowledge.general[usize::from(number)]
        });
        state.write(world, register, value);
    }
    let pushed = architecture.instruction_set().return_address_bytes();
    if pushed > 0 {
        // No argument points to the return address.
        let top = state.read(world, architecture.stack_pointer());
        world.private.push((top, 0..pushed.into()));
    }
    state
}

/// As [`check_accesses`], for code that runs straight from the call to the return.
pub(crate) fn check_straight(
    world: &mut World,
    entry: &State,
    code: &[Instruction],
    footprint: &Footprint,
    red_zone: i64,
) -> Result<(), Objection> {
    let (falling, rising) = code.split_at(deepest(world, entry, code));
    let mut state = entry.clone();
    for (code, motion) in [(falling, Motion::Down), (rising, Motion::Up)] {
        let top = state.read(world, world.architecture.stack_pointer());
        let trace = state.run(world, code);
        check_accesses(world, &trace, (top, red_zone), motion, footprint)?;
    }
    Ok(())
}

/// The position of the first instruction that may raise the stack pointer.
fn deepest(world: &mut World, entry: &State, code: &[Instruction]) -> usize {
    let mut top = entry.read(world, world.architecture.stack_pointer());
    let changes = entry.clone().run(world, code).stack_changes;
    let rise = changes
        .into_iter()
        .find(|&(next, _)| world.distance(std::mem::replace(&mut top, next), next).high > 0);
    let position = rise.and_then(|(_, rise)| code.iter().position(|it| std::ptr::eq(it, rise)));
    position.unwrap_or(code.len())
}

/// Checks each access of a run that starts with the stack pointer at `top`: it lies in the frame,
/// which takes in `red_zone` bytes below that, or the original makes it too.
pub(super) fn check_accesses(
    world: &mut World,
    trace: &Trace,
    (top, red_zone): (Term, i64),
    motion: Motion,
    footprint: &Footprint,
) -> Result<(), Objection> {
    let mut tops = vec![top];
    for &(next, instruction) in &trace.stack_changes {
        let rise = world.distance(tops[tops.len() - 1], next);
        if !(motion == Motion::Down && rise.high <= 0 || motion == Motion::Up && rise.low >= 0) {
            let complaint = Complaint::AbandonsFrame;
            return Err(Objection::about(instruction, complaint));
        }
        tops.push(next);
    }
    for touch in &trace.touches {
        let (base, offset) = world.terms.split(touch.address);
        let last = world.site(base, world.advance(offset, touch.bytes.max(1) - 1));
        if last.place.is_none() {
            footprint.covers(world, touch)?;
            continue;
        }
        let change = trace.stack_changes.get(touch.epoch);
        let pushes = motion == Motion::Down
            && change.is_some_and(|it| std::ptr::eq(it.1, touch.instruction));
        let height = world.distance(tops[touch.epoch + usize::from(pushes)], touch.address);
        let pops_return_address = touch.instruction.effects().flow == Flow::Return
            && world.architecture.instruction_set().link_register.is_none();
        let is_inside = height.low >= -red_zone;
        if !pops_return_address && (last.zone.area != Area::OwnFrame || !is_inside) {
            return Err(Objection::about(touch.instruction, Complaint::OutsideFrame));
        }
        footprint.aligns(world, touch)?;
    }
    footprint.covers_divisions(trace)
}

/// Checks that a function returns to its caller, with what the caller may rely on as it was.
pub(crate) fn check_abi(
    world: &mut World,
    [entry, exit]: [&mut State; 2],
    last: &Instruction,
    trace: &Trace,
) -> Result<(), Objection> {
    let (architecture, bytes) = (world.architecture, world.word_bytes());
    let stack_pointer = architecture.stack_pointer();
    let top = entry.read(world, stack_pointer);
    let set = architecture.instruction_set();
    let popped = set.return_address_bytes();
    let caller = match set.link_register {
        Some(link) => entry.read(world, link),
        None => entry.memory.load(world, top, 0, popped.into()),
    };
    if trace.transfer.and_then(|transfer| transfer.address) != Some(caller) {
        return Err(Objection::about(last, Complaint::WrongReturn));
    }
    let final_top = exit.read(world, stack_pointer);
    if world.distance(top, final_top).exact() != Some(popped.into()) {
        return Err(Objection::about(last, Complaint::StackNotRestored));
    }
    let saved = architecture.callee_saved_registers();
    let mut saved = saved.flat_map(|register| words(register, bytes));
    let differs = |&word: &Location| entry.get(world, word) != exit.get(world, word);
    saved.find(differs).map_or(Ok(()), |word| {
        Err(Objection::about(
            last,
            Complaint::Clobbers(holder(architecture, word)),
        ))
    })
}
