//! Proves that a function over physical registers does what a program over virtual ones does.

mod explain;
pub(crate) mod frame;
mod head;
mod placement;
mod shape;
pub(crate) mod tables;

pub(crate) use explain::as_function;
pub use explain::diagnose_kernel;
use frame::Motion;
use placement::{Placement, first_heads, holders};
use portwise_isa::{Function, Instruction, Program, Register, RegisterId};
pub use tables::check_unwinding;

use crate::facts::Knowledge;
use crate::induction::Induction;
use crate::naming::{self, Run, first_difference};
use crate::rules::{self, Footprint};
use crate::symbolic::{Area, Location, State, World, has_widest_views};
use crate::term::Term;
use crate::uninterpreted::pieces;
use crate::{Cause, Moment, Objection, Refusal};

/// Proves that `function` leaves memory as `program` does and returns the same, for every trip
/// count, and keeps the ABI.
///
/// The function has the program's branches and no others, and ends in a return. It reaches the
/// program's constants by their names. Floating-point operands may be swapped.
pub fn prove_kernel(program: &Program, function: &Function) -> Result<(), Refusal> {
    let (ours, theirs) = (
        program.shape(),
        shape::of(program, function).map_err(Refusal::Undecided)?,
    );
    let check = || {
        if let Some(paths) = ours.without_loop().zip(theirs.without_loop()) {
            check_without_loop(program, paths.into())?;
        }
        if !ours.step.is_empty() {
            check_loop(program, [theirs.setup, theirs.step, theirs.finish])?;
        }
        // A core that lacks the mark at which calls land takes it for a `nop`.
        let is_mark = |it: &&Instruction| it.operands.is_empty() && it.effects().is_opaque;
        let known = [ours.setup, ours.step, ours.finish].into_iter().flatten();
        let used = function.instructions.iter().skip_while(is_mark);
        rules::no_new_extensions(program.architecture, known, used)
    };
    check().map_err(Refusal::Different)
}

/// A call that makes no pass. Each side has the code up to its guard, and the code from where that goes.
fn check_without_loop(program: &Program, paths: [[&[Instruction]; 2]; 2]) -> Result<(), Objection> {
    let (mut world, mut entry) = start(program);
    let world = &mut world;
    let [ours, theirs] = paths;
    if program.shape().guard.is_some() {
        let [one, other] = [ours[0], theirs[0]].map(|code| entry.clone().run(world, code));
        rules::same_branch(&one, &other, theirs[0])?;
    }
    let (ours, theirs) = (ours.concat(), theirs.concat());
    let (mut our_end, mut their_end) = (entry.clone(), entry.clone());
    let our_trace = our_end.run(world, &ours);
    let their_trace = their_end.run(world, &theirs);
    let run = |code, trace| Run { code, trace };
    let runs = [run(&ours, &our_trace), run(&theirs, &their_trace)];
    same_results(world, program, [&mut our_end, &mut their_end], runs)?;
    let mut footprint = Footprint::default();
    footprint.add(world, &our_trace);
    let red_zone = program.architecture.red_zone_bytes();
    frame::check_straight(world, &entry, &theirs, &footprint, red_zone)?;
    frame::check_abi(
        world,
        [&mut entry, &mut their_end],
        &theirs[theirs.len() - 1],
        &their_trace,
    )
}

/// Checks memory outside the frame, and what is returned.
fn same_results(
    world: &mut World,
    program: &Program,
    [ours, theirs]: [&mut State; 2],
    runs: [Run; 2],
) -> Result<(), Objection> {
    let mut differences = ours.differences(theirs, world);
    differences.retain(|&location| is_result(world, location));
    for [from, to] in result_words(program) {
        differences.extend((ours.get(world, from) != theirs.get(world, to)).then_some(to));
    }
    first_difference(world, &differences, runs, Moment::AtReturn)
}

/// Each word that the program returns, and where the function has to.
fn result_words(program: &Program) -> Vec<[Location; 2]> {
    let results = program.shape().results.into_iter();
    let words = results.flat_map(|[from, to]| pieces(from).zip(pieces(to)));
    words
        .map(|(from, to)| [from, to].map(Location::Register))
        .collect()
}

/// The state at the call.
fn start(program: &Program) -> (World, State) {
    let architecture = program.architecture;
    let length = 8 * program.step.len() + program.setup.len() + program.finish.len();
    let mut world = World::new(
        architecture,
        length,
        Knowledge::at_entry(architecture, true),
    );
    world.terms.floats_commute = true;
    world.constants = program.constants.iter().map(|it| it.name.clone()).collect();
    let state = frame::at_call(&mut world, program.arguments_are_disjoint);
    (world, state)
}

/// A call that goes through the loop. The guard then falls through, and so does nothing.
fn check_loop(program: &Program, parts: [&[Instruction]; 3]) -> Result<(), Objection> {
    let (mut world, entry) = start(program);
    let code = program
        .setup
        .iter()
        .chain(&program.step)
        .chain(&program.finish);
    world.has_widest_views = has_widest_views(code.chain(parts.into_iter().flatten()));
    let world = &mut world;
    let carried = head::carried(program, world.word_bytes());
    let (mut ours, mut theirs) = (entry.clone(), entry.clone());
    ours.run(world, &program.setup);
    theirs.run(world, parts[0]);
    let mut ours = first_heads(world, ours, &program.step);
    let mut theirs = first_heads(world, theirs, parts[1]);
    let placement = Placement::guess(world, parts[1], &carried, [&mut ours, &mut theirs]);
    let proof = Proof {
        program,
        parts,
        carried: &carried,
        placement: &placement,
    };
    proof.run(world, entry).map_err(|mut objection| {
        if let Some((passes, value)) =
            missing_value(world, program, &carried, [&mut ours, &mut theirs])
        {
            let cause = Box::new(objection.cause);
            objection.cause = Cause::Lost {
                cause,
                value,
                passes,
            };
        }
        objection
    })
}

struct Proof<'a> {
    program: &'a Program,
    parts: [&'a [Instruction]; 3],
    carried: &'a [Location],
    placement: &'a Placement<'a>,
}

impl Proof<'_> {
    fn run(&self, world: &mut World, mut entry: State) -> Result<(), Objection> {
        let (program, [before, body, after]) = (self.program, self.parts);
        let stack_pointer = program.architecture.stack_pointer();
        let red_zone = program.architecture.red_zone_bytes();
        let (mut ours, mut theirs) = (entry.clone(), entry.clone());
        let (our_setup, their_setup) = (ours.run(world, &program.setup), theirs.run(world, before));
        let mut footprint = Footprint::default();
        let first_pass = ours.clone().run(world, &program.step);
        footprint.add(world, &our_setup);
        footprint.add(world, &first_pass);
        let top = entry.read(world, stack_pointer);
        frame::check_accesses(
            world,
            &their_setup,
            (top, red_zone),
            Motion::Down,
            &footprint,
        )?;
        let top = theirs.read(world, stack_pointer);

        let head = head::generalise(world, program, &ours, self.carried);
        let on_entry = self
            .placement
            .relate(world, &ours)
            .differences(&mut theirs, world);
        let induction = Induction {
            original: &program.step,
            rewritten: body,
            relate: &|world, state| self.placement.relate(world, state),
            is_fixed: &|_, _, base| self.placement.is_frame(base),
        };
        let pass = induction.prove(world, &head, on_entry);
        let ((mut ours, our_pass), (mut theirs, their_pass)) = (pass.original, pass.rewritten);
        let run = |code, trace| Run { code, trace };
        let runs = [run(&program.step, &our_pass), run(body, &their_pass)];
        first_difference(world, &pass.adrift, runs, Moment::AtHead)?;
        rules::same_branch(&our_pass, &their_pass, body)?;
        footprint.add(world, &our_pass);
        frame::check_accesses(
            world,
            &their_pass,
            (top, red_zone),
            Motion::None,
            &footprint,
        )?;
        if theirs.read(world, stack_pointer) != top {
            return Err(Objection::new(Cause::LoopMovesStack));
        }

        let finish = program.shape().finish;
        let (our_finish, their_finish) = (ours.run(world, finish), theirs.run(world, after));
        let runs = [run(finish, &our_finish), run(after, &their_finish)];
        same_results(world, program, [&mut ours, &mut theirs], runs)?;
        footprint.add(world, &our_finish);
        frame::check_accesses(
            world,
            &their_finish,
            (top, red_zone),
            Motion::Up,
            &footprint,
        )?;
        let last = &after[after.len() - 1];
        frame::check_abi(world, [&mut entry, &mut theirs], last, &their_finish)
    }
}

fn is_result(world: &mut World, location: Location) -> bool {
    match location {
        Location::Memory { base, offset, .. } => {
            world.site(base, offset).zone.area != Area::OwnFrame
        }
        _ => false,
    }
}

/// The first carried value that no register or slot holds at one of the first loop heads,
/// after the number of passes that lead there.
fn missing_value(
    world: &mut World,
    program: &Program,
    carried: &[Location],
    [ours, theirs]: [&mut [State]; 2],
) -> Option<(usize, String)> {
    let mut heads = ours.iter_mut().zip(theirs).enumerate();
    heads.find_map(|(passes, (ours, theirs))| {
        let holders = holders(world, theirs).into_iter();
        let held: Vec<Term> = holders.map(|it| theirs.get(world, it)).collect();
        let mut missing = carried.iter().copied().filter(|&location| {
            let value = ours.get(world, location);
            !held.contains(&value) && world.terms.known(value).is_none()
        });
        let name = match missing.next()? {
            Location::Register(Register {
                id: RegisterId::Virtual(number),
                ..
            }) => program.register_names.get(number as usize)?.clone(),
            other => naming::holder(program.architecture, other).to_string(),
        };
        Some((passes, name))
    })
}
