//! Times regions.

use std::fmt;

use portwise_isa::Flow;

use crate::error::Obstacle;
use crate::plan::{self, Control, Plan};
use crate::subject::{Body, Role};
use crate::tactic::TACTICS;
use crate::toolchain::Job;
use crate::transcript::Record;
use crate::{Error, Fault, Options, Subject, Timing, emit, runner, target, timing};

/// The result for one subject.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    /// Cycles for one pass. None under an emulator, where the code ran but time means nothing.
    pub timing: Option<Timing>,
    pub notes: Vec<Note>,
}

/// A way in which the timed code differs from the code given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    Unrolled { copies: usize },
    Calls { are_chained: bool },
    CounterAdded { is_in_memory: bool },
    BranchesNotTaken { count: usize },
    RegistersSetAgain,
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unrolled { copies } => {
                write!(
                    formatter,
                    "the block was timed unrolled {copies} times inside a loop"
                )
            }
            Self::Calls { are_chained: true } => formatter.write_str("the figure is for one of many calls, each of which waits for the one before"),
            Self::Calls { .. } => formatter.write_str("the figure is for one of many calls that do not wait for each other; --chain makes them wait"),
            Self::CounterAdded { is_in_memory } => write!(
                formatter,
                "the loop's exit test could not be steered, so a counter in {} took its place",
                if is_in_memory {
                    "memory"
                } else {
                    "a spare register"
                }
            ),
            Self::RegistersSetAgain => formatter.write_str("its addresses ran out of memory, so each pass started from the same general registers, and no chain through them was timed"),
            Self::BranchesNotTaken { count: 1 } => {
                formatter.write_str("one branch inside the region was made to fall through")
            }
            Self::BranchesNotTaken { count } => {
                write!(
                    formatter,
                    "{count} branches inside the region were made to fall through"
                )
            }
        }
    }
}

/// Times all subjects in one process, taking turns, so that their ratios hold on a noisy machine.
pub fn measure(subjects: &[Subject], options: &Options) -> Result<Vec<Measurement>, Error> {
    let mut tactics = vec![0; subjects.len()];
    let body = |subject, tactic: usize| Body::new(subject, TACTICS[tactic]);
    let mut bodies: Vec<Body> = subjects
        .iter()
        .map(|it| body(it, 0))
        .collect::<Result<_, _>>()?;
    let mut architectures = bodies.iter().map(Body::architecture);
    let Some(architecture) = architectures.next() else {
        return Ok(Vec::new());
    };
    if architectures.any(|other| other != architecture) {
        return Err(Obstacle::MixedArchitectures.into());
    }
    let mut plans = Vec::new();
    for (subject, body) in subjects.iter().zip(&bodies) {
        if is_endless(body) {
            return Err(faulted(
                subject,
                body,
                Fault::Endless,
                Some(body.instructions.len() - 1),
            ));
        }
        plans.push(Plan::new(subject.name, body)?);
    }
    let mut first_faults = Vec::from_iter(subjects.iter().map(|_| None));
    loop {
        let job = Job {
            main: include_str!("harness/measure.c"),
            assembly: emit::regions(&bodies, &plans, options.time)?,
            data: Vec::new(),
            arguments: Vec::new(),
        };
        let transcript = runner::run(&job, options)?;
        let failures: Vec<_> = transcript.records.iter().filter_map(failure).collect();
        if failures.is_empty() {
            let passes: Vec<f64> = plans.iter().map(extra_passes).collect();
            let timings = timing::timings(&transcript, &passes);
            let result = |item: usize| Measurement {
                timing: timings.as_ref().map(|timings| timings[item]),
                notes: notes(
                    &bodies[item],
                    &plans[item],
                    subjects[item].calls.is_some_and(|it| !it.is_empty()),
                ),
            };
            return Ok((0..subjects.len()).map(result).collect());
        }
        for (item, fault, position) in failures {
            let subject = &subjects[item];
            // A wrong guess at a loop's counter looks like a fault. One that stays is the code's.
            if matches!(plans[item].control, Control::Added { .. }) {
                first_faults[item]
                    .get_or_insert_with(|| faulted(subject, &bodies[item], fault, position));
            }
            let is_hopeless = fault == Fault::IllegalInstruction;
            let mut rest = (tactics[item] + 1..TACTICS.len()).filter(|_| !is_hopeless);
            let next = rest.find_map(|tactic| {
                let body = body(subject, tactic).ok()?;
                let plan = Plan::new(subject.name, &body).ok()?;
                let is_new = body.roles != bodies[item].roles
                    || body.restarts() != bodies[item].restarts()
                    || plan != plans[item];
                is_new.then_some((tactic, body, plan))
            });
            let Some(next) = next else {
                let last = || faulted(subject, &bodies[item], fault, position);
                return Err(first_faults[item].take().unwrap_or_else(last));
            };
            (tactics[item], bodies[item], plans[item]) = next;
        }
    }
}

fn failure(record: &Record) -> Option<(usize, Fault, Option<usize>)> {
    match *record {
        Record::Fault {
            item,
            fault,
            position,
        } => Some((item, fault, position)),
        Record::Miscounted(item) => Some((item, Fault::Endless, None)),
        _ => None,
    }
}

fn faulted(subject: &Subject, body: &Body, fault: Fault, position: Option<usize>) -> Error {
    let instruction =
        |position: usize| body.instructions[position % body.instructions.len()].clone();
    Error::Faulted {
        name: subject.name.to_owned(),
        fault,
        instruction: position.map(instruction).map(Box::new),
    }
}

/// A loop with no way out, or one whose back edge tests a constant and is always taken.
fn is_endless(body: &Body) -> bool {
    let Some(exit) = body.exit else {
        return body.is_loop && body.effects.iter().all(|each| each.flow != Flow::Trap);
    };
    let is_taken_on_zero = target::of(body.architecture()).is_taken_on_zero;
    let Some(repeats_on_zero) = is_taken_on_zero(&body.instructions[exit]) else {
        return false;
    };
    body.roles[exit] == Role::BackEdge
        && !body.roles.contains(&Role::Side)
        && plan::constant_exit_is_zero(body) == Some(repeats_on_zero)
}

fn extra_passes(plan: &Plan) -> f64 {
    (plan.trips.long - plan.trips.short) as f64 * plan.copies as f64
}

fn notes(body: &Body, plan: &Plan, are_chained: bool) -> Vec<Note> {
    let mut count = body
        .roles
        .iter()
        .filter(|&&role| role == Role::Side)
        .count();
    let mut notes = Vec::new();
    match plan.control {
        _ if body.is_call => notes.push(Note::Calls { are_chained }),
        _ if !body.is_loop => notes.push(Note::Unrolled {
            copies: plan.copies,
        }),
        Control::Added { register } => notes.push(Note::CounterAdded {
            is_in_memory: register.is_none(),
        }),
        Control::Own { .. } => {
            count -= usize::from(body.exit.is_some_and(|exit| body.roles[exit] == Role::Side));
        }
    }
    notes.extend(body.restarts().then_some(Note::RegistersSetAgain));
    notes.extend((count > 0).then_some(Note::BranchesNotTaken { count }));
    notes
}
