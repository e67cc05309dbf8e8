//! Searching each region of a source file, and putting the winners back into it.

use portwise_asm::{Replacement, Stretch};
use portwise_isa::Register;
use portwise_reports::MeasuredChange;
use portwise_scheduler::{Budget, Constraints, Schedule};

use super::candidate::{Candidate, measured_change};
use super::{DEFAULT_TIME, Job, Outcomes};
use crate::error::{Error, Result};
use crate::search::{self, race, scheduler_error};

/// What to do with one region.
#[derive(Default)]
struct Choice {
    /// None keeps it as it is.
    winner: Option<(Schedule, Candidate)>,
    measured: Option<MeasuredChange>,
    notes: Vec<String>,
}

pub fn schedule(job: &Job, reserved: Vec<Register>) -> Result<Outcomes> {
    let regions = &job.input.regions;
    let before: Vec<f64> = regions
        .iter()
        .map(|region| job.cycles(region))
        .collect::<Result<_>>()?;
    let constraints = Constraints {
        declarations: job.declarations.clone(),
        reserved,
    };
    let total: usize = regions.iter().map(|(_, region)| region.range.len()).sum();
    let budget = job.args.search.budget(DEFAULT_TIME);
    let mut choices = Vec::new();
    for (index, (_, region)) in regions.iter().enumerate() {
        let budget = search::share(budget, region.range.len() as f64 / total as f64);
        choices.push(choose(job, index, before[index], &constraints, budget)?);
    }
    let chosen = combine(job, &mut choices)?;
    let mut outcomes = job.report(chosen)?;
    for (region, choice) in outcomes.regions.iter_mut().zip(choices) {
        region.measured = choice.measured;
        region.notes.extend(choice.notes);
    }
    Ok(outcomes)
}

fn choose(
    job: &Job,
    index: usize,
    before: f64,
    constraints: &Constraints,
    budget: Budget,
) -> Result<Choice> {
    let (function, region) = &job.input.regions[index];
    let options = &job.args.search;
    let finalists = options.run(&region.name, budget, |search| {
        portwise_scheduler::reschedule(job.model, function, region, constraints, search)
    });
    // A tie on the model is only worth having if hardware gets to break it.
    let is_gain = |cycles: f64| cycles < before || options.measure && cycles <= before;
    let (mut choice, mut accepted, mut refusal) = (Choice::default(), Vec::new(), None);
    for schedule in finalists
        .map_err(scheduler_error)?
        .into_iter()
        .filter(|schedule| is_gain(schedule.cycles))
    {
        let text = job
            .input
            .unit
            .rewrite(&[replacement(job, index, &schedule)])?;
        match job.admit(text) {
            Ok(candidate) if is_gain(job.cycles(&candidate.regions[index])?) => {
                accepted.push((schedule, candidate))
            }
            Ok(_) => {}
            Err(cause) => refusal = refusal.or(Some(cause)),
        }
        if !options.measure && !accepted.is_empty() {
            break;
        }
    }
    choice
        .notes
        .extend(refusal.map(|cause| format!("a schedule was set aside, because {cause}")));
    let mut winner = (!accepted.is_empty()).then_some(0);
    if options.measure {
        let rewritten = accepted
            .iter()
            .map(|(_, candidate)| &candidate.regions[index]);
        let contenders: Vec<_> = [&job.input.regions[index]]
            .into_iter()
            .chain(rewritten)
            .map(|(function, region)| (&**function, region))
            .collect();
        let fastest = race(&contenders)?;
        choice.measured = Some(measured_change(&fastest));
        winner = fastest.index.checked_sub(1);
    }
    choice.winner = winner.map(|winner| accepted.swap_remove(winner));
    choice.notes.extend(
        choice
            .winner
            .is_none()
            .then(|| "no faster schedule was found, so the region is as it was".to_owned()),
    );
    Ok(choice)
}

fn replacement<'a>(job: &'a Job, index: usize, schedule: &Schedule) -> Replacement<'a> {
    let (function, region) = &job.input.regions[index];
    let stretches = schedule.rewrites.iter().map(|each| Stretch {
        range: each.range.clone(),
        instructions: each.instructions.clone(),
    });
    Replacement {
        function,
        region,
        prologue: schedule.prologue.clone(),
        stretches: stretches.collect(),
        epilogue: Vec::new(),
    }
}

/// The file with every winner in it. It is verified as a whole.
fn combine(job: &Job, choices: &mut [Choice]) -> Result<Candidate> {
    let winners = || {
        choices
            .iter()
            .enumerate()
            .filter_map(|(index, choice)| Some((index, &choice.winner.as_ref()?.0)))
    };
    if winners().count() < 2 {
        let only = choices.iter_mut().find_map(|choice| choice.winner.take());
        return only.map_or_else(|| job.unchanged(), |(_, candidate)| Ok(candidate));
    }
    let replacements: Vec<_> = winners()
        .map(|(index, schedule)| replacement(job, index, schedule))
        .collect();
    job.admit(job.input.unit.rewrite(&replacements)?)
        .map_err(|cause| {
            Error::in_file(
                &job.input.path,
                format!("the file with all its regions rewritten was refused, because {cause}"),
            )
            .help("choose one region at a time with --loop")
        })
}
