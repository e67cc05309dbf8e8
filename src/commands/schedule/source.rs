//! Searching each region of a source file, and putting the winners back into it.

use portwise_asm::{Replacement, Stretch};
use portwise_isa::Register;
use portwise_reports::MeasuredChange;
use portwise_scheduler::{Budget, Constraints, Schedule};

use super::candidate::{Candidate, Located, measured_change};
use super::{DEFAULT_TIME, Job, Outcomes};
use crate::error::{Error, Result};
use crate::search::{self, race, scheduler_error};

/// The schedules on offer for one region, and what has become of them.
struct Contest {
    /// The input's predicted cycles.
    before: f64,
    /// Best first.
    finalists: Vec<Schedule>,
    /// The ranks of the finalists that were verified, and their assembled code.
    accepted: Vec<(usize, Located)>,
    refusal: Option<String>,
    measured: Option<MeasuredChange>,
}

/// A region's position in the input, and the rank of one of its finalists.
type Pick = (usize, usize);

struct Jury<'a> {
    job: &'a Job<'a>,
    contests: Vec<Contest>,
    /// The last file that was verified, which often is the one to write.
    latest: Option<(Vec<Pick>, Candidate)>,
}

pub fn schedule(job: &Job, reserved: Vec<Register>) -> Result<Outcomes> {
    let constraints = Constraints {
        declarations: job.declarations.clone(),
        reserved,
    };
    let mut jury = Jury {
        job,
        contests: search_all(job, &constraints)?,
        latest: None,
    };
    jury.verify_finalists()?;
    let winners = jury.winners()?;
    let mut outcomes = job.report(jury.file_with(&winners)?)?;
    for (index, (region, contest)) in outcomes.regions.iter_mut().zip(jury.contests).enumerate() {
        region.measured = contest.measured;
        let refusal = contest
            .refusal
            .map(|cause| format!("a schedule was set aside, because {cause}"));
        let is_kept = winners.iter().all(|pick| pick.0 != index);
        let kept =
            is_kept.then(|| "no faster schedule was found, so the region is as it was".to_owned());
        region.notes.extend(refusal.into_iter().chain(kept));
    }
    Ok(outcomes)
}

/// Regions share the budget by their size. Time that has already gone by comes out of it.
fn search_all(job: &Job, constraints: &Constraints) -> Result<Vec<Contest>> {
    let (regions, options) = (&job.input.regions, &job.args.search);
    let before: Vec<f64> = regions
        .iter()
        .map(|region| job.cycles(region))
        .collect::<Result<_>>()?;
    // Verifying and reporting go over the file about twice more.
    let for_verifying = 2 * job.began.elapsed();
    let total: usize = regions.iter().map(|(_, region)| region.range.len()).sum();
    let mut waiting = total;
    let mut contests = Vec::new();
    for ((function, region), before) in regions.iter().zip(before) {
        let (budget, among) = match options.budget(DEFAULT_TIME) {
            Budget::Time(time) => (
                Budget::Time(
                    time.saturating_sub(job.began.elapsed() + for_verifying.min(time / 2)),
                ),
                waiting,
            ),
            steps => (steps, total),
        };
        let budget = search::share(budget, region.range.len() as f64 / among.max(1) as f64);
        waiting -= region.range.len();
        let found = options.run(&region.name, budget, |search| {
            portwise_scheduler::reschedule(job.model, function, region, constraints, search)
        });
        let mut finalists = found.map_err(scheduler_error)?;
        finalists.retain(|schedule| is_gain(job, before, schedule.cycles));
        contests.push(Contest {
            before,
            finalists,
            accepted: Vec::new(),
            refusal: None,
            measured: None,
        });
    }
    Ok(contests)
}

/// A tie on the model is only worth having if hardware gets to break it.
fn is_gain(job: &Job, before: f64, after: f64) -> bool {
    after < before || job.args.search.measure && after <= before
}

impl Jury<'_> {
    /// Tries all regions' finalists of one rank in one file, and singly only if that is refused.
    fn verify_finalists(&mut self) -> Result<()> {
        let ranks = self
            .contests
            .iter()
            .map(|contest| contest.finalists.len())
            .max()
            .unwrap_or(0);
        for rank in 0..ranks {
            let is_open = |contest: &Contest| {
                rank < contest.finalists.len()
                    && (self.job.args.search.measure || contest.accepted.is_empty())
            };
            let open = (0..self.contests.len()).filter(|&index| is_open(&self.contests[index]));
            let picks: Vec<Pick> = open.map(|index| (index, rank)).collect();
            if picks.len() < 2 || self.try_picks(&picks)?.is_err() {
                for pick in picks {
                    if let Err(cause) = self.try_picks(&[pick])? {
                        self.contests[pick.0].refusal.get_or_insert(cause);
                    }
                }
            }
        }
        Ok(())
    }

    /// The inner error is the reason for refusing the file.
    fn try_picks(&mut self, picks: &[Pick]) -> Result<std::result::Result<(), String>> {
        let candidate = match self.admit(picks) {
            Ok(candidate) => candidate,
            Err(cause) => return Ok(Err(cause)),
        };
        for &(index, rank) in picks {
            let (contest, assembled) = (&mut self.contests[index], &candidate.regions[index]);
            if is_gain(self.job, contest.before, self.job.cycles(assembled)?) {
                contest.accepted.push((rank, assembled.clone()));
            }
        }
        self.latest = Some((picks.to_vec(), candidate));
        Ok(Ok(()))
    }

    fn admit(&self, picks: &[Pick]) -> std::result::Result<Candidate, String> {
        let replacement = |&(index, rank): &Pick| {
            let ((function, region), schedule) = (
                &self.job.input.regions[index],
                &self.contests[index].finalists[rank],
            );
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
        };
        let text = self
            .job
            .input
            .unit
            .rewrite(&picks.iter().map(replacement).collect::<Vec<_>>());
        self.job
            .admit(text.map_err(|error| format!("it cannot be written into the source: {error}"))?)
    }

    /// The best accepted finalist of each region; under `--measure` the fastest, if it beats the input.
    fn winners(&mut self) -> Result<Vec<Pick>> {
        let mut winners = Vec::new();
        for (index, (contest, input)) in self
            .contests
            .iter_mut()
            .zip(&self.job.input.regions)
            .enumerate()
        {
            let mut winner = contest.accepted.first();
            if self.job.args.search.measure {
                let contenders = [input]
                    .into_iter()
                    .chain(contest.accepted.iter().map(|each| &each.1));
                let fastest = race(
                    &contenders
                        .map(|(function, region)| (&**function, region))
                        .collect::<Vec<_>>(),
                )?;
                contest.measured = Some(measured_change(&fastest));
                winner = fastest
                    .index
                    .checked_sub(1)
                    .map(|position| &contest.accepted[position]);
            }
            winners.extend(winner.map(|&(rank, _)| (index, rank)));
        }
        Ok(winners)
    }

    /// The file with every winner in it, verified as a whole.
    fn file_with(&mut self, winners: &[Pick]) -> Result<Candidate> {
        match self.latest.take() {
            _ if winners.is_empty() => self.job.unchanged(),
            Some((picks, candidate)) if picks == winners => Ok(candidate),
            _ => self.admit(winners).map_err(|cause| {
                let cause =
                    format!("the file with all its regions rewritten was refused, because {cause}");
                Error::in_file(&self.job.input.path, cause)
                    .help("choose one region at a time with --loop")
            }),
        }
    }
}
