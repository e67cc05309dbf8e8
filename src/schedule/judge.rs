//! Chooses among verified versions of some code: by the model, and then on hardware if asked.

use std::time::Duration;

use portwise_hardware::Subject;
use portwise_reports::MeasuredChange;
use rayon::prelude::*;

use super::bench;
use crate::check::Verified;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::Located;
use crate::predictor::Predictor;

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub predictor: Predictor<'a>,
    pub measures: bool,
    /// The user's command, which has the last word on whole files.
    pub bench: Option<&'a str>,
    pub control: &'a Control,
}

/// A version of a region, and how many of the original's passes one of its own makes.
pub type Contender<'a> = (&'a Located, u32);

/// What hardware had to say.
#[derive(Clone, Debug, Default)]
pub struct Ranking {
    /// The winner against the first contender, in one interleaved run.
    pub measured: Option<MeasuredChange>,
    /// Why the model had the last word after all.
    pub note: Option<String>,
}

impl Ranking {
    pub fn noting(note: String) -> Self {
        let (measured, note) = (None, Some(note));
        Self { measured, note }
    }
}

/// The best of some whole files.
pub struct Choice<Label> {
    pub label: Label,
    pub verified: Verified,
    /// The region by which hardware ranked them, which is the one that takes longest.
    pub main_region: usize,
    pub ranking: Ranking,
}

impl Judge<'_> {
    pub fn cycles(&self, (function, region): &Located) -> Result<f64> {
        Ok(self.predictor.predict(function, region)?.cycles)
    }

    /// A region that cannot be predicted counts for nothing.
    fn all_cycles(&self, verified: &Verified) -> Vec<f64> {
        verified
            .regions()
            .iter()
            .enumerate()
            .map(|(index, it)| self.cycles(it).unwrap_or(0.0) / f64::from(verified.passes(index)))
            .collect()
    }

    /// The best entry of those in which no region is predicted slower than in the first.
    pub fn improve<Label>(&self, mut entries: Vec<(Label, Verified)>) -> Result<Choice<Label>> {
        let limits = self.all_cycles(&entries[0].1);
        entries.retain(|it| {
            self.bench.is_some()
                || self
                    .all_cycles(&it.1)
                    .iter()
                    .zip(&limits)
                    .all(|(cycles, limit)| cycles <= limit)
        });
        self.choose(entries)
    }

    /// The best entry. The first wins a tie.
    pub fn choose<Label>(&self, mut entries: Vec<(Label, Verified)>) -> Result<Choice<Label>> {
        let cycles: Vec<_> = entries.iter().map(|it| self.all_cycles(&it.1)).collect();
        let total = |entry: usize| cycles[entry].iter().sum::<f64>();
        let favourite = (0..entries.len()).min_by(|&a, &b| total(a).total_cmp(&total(b)));
        let main_region = (0..cycles[0].len())
            .max_by(|&a, &b| cycles[0][a].total_cmp(&cycles[0][b]))
            .unwrap_or(0);
        let contenders: Vec<_> = entries
            .iter()
            .map(|it| (&it.1.regions()[main_region], it.1.passes(main_region)))
            .collect();
        let (winner, ranking) = match self.ask_the_bench(&entries)? {
            Some((winner, note)) => (winner, Ranking::noting(note)),
            None => self.rank(&contenders, favourite.unwrap_or(0))?,
        };
        let (label, verified) = entries.swap_remove(winner);
        Ok(Choice {
            label,
            verified,
            main_region,
            ranking,
        })
    }

    fn ask_the_bench<Label>(
        &self,
        entries: &[(Label, Verified)],
    ) -> Result<Option<(usize, String)>> {
        let Some(command) = self.bench.filter(|_| entries.len() > 1) else {
            return Ok(None);
        };
        let texts = Vec::from_iter(entries.iter().map(|it| it.1.bytes()));
        let file = self.predictor.file;
        let is_assembly = file
            .extension()
            .is_some_and(|it| ["s", "S", "sx", "asm"].iter().any(|kind| it == *kind));
        let name = if is_assembly {
            file.to_owned()
        } else {
            file.with_extension("s")
        };
        self.control.task("running the benchmark", || {
            bench::race(command, &name, &texts, self.control)
        })
    }

    /// Why each region cannot be timed. The user hears of it at once.
    pub fn obstacles_to_timing(&self, regions: &[&Located]) -> Vec<Option<String>> {
        match (self.fault_of(regions), regions) {
            (None, _) => vec![None; regions.len()],
            (Some(cause), [only]) => vec![Some(self.give_up_timing(&only.1.name, &cause))],
            _ => (regions.par_iter())
                .flat_map_iter(|it| self.obstacles_to_timing(&[it]))
                .collect(),
        }
    }

    /// Runs the regions in one program, untimed.
    fn fault_of(&self, regions: &[&Located]) -> Option<String> {
        (!self.control.is_cancelled() && !regions.is_empty()).then_some(())?;
        let untimed = portwise_hardware::Options {
            time: Duration::ZERO,
            ..Default::default()
        };
        let subjects = Vec::from_iter(regions.iter().map(|it| self.subject(it)));
        match portwise_hardware::measure(&subjects, &untimed).err()? {
            portwise_hardware::Error::MissingTool { .. } => None,
            error => Some(error.to_string()),
        }
    }

    fn subject<'s>(&'s self, (function, region): &'s Located) -> Subject<'s> {
        Subject::of(function, region).chained(self.predictor.chains)
    }

    fn give_up_timing(&self, region: &str, cause: &str) -> String {
        self.control
            .warn(format!("`{region}` cannot be timed: {cause}"));
        format!("the model alone chose this schedule, because it could not be timed ({cause})")
    }

    /// The position of the fastest contender. The model's `favourite` wins unless they can be timed.
    pub fn rank(&self, contenders: &[Contender], favourite: usize) -> Result<(usize, Ranking)> {
        if !self.measures {
            return Ok((favourite, Ranking::default()));
        }
        let task = format!("timing {}", contenders[0].0.1.name);
        let note = match self.control.task(&task, || self.race(contenders)) {
            Ok((winner, measured)) => {
                return Ok((
                    winner,
                    Ranking {
                        measured: Some(measured),
                        note: None,
                    },
                ));
            }
            Err(Halt::Unable(error)) => return Err(error),
            Err(Halt::Cancelled) => {
                "the model alone chose this schedule, because measuring was interrupted".to_owned()
            }
            Err(Halt::Failed(cause)) => self.give_up_timing(&contenders[0].0.1.name, &cause),
        };
        Ok((favourite, Ranking::noting(note)))
    }

    /// Times the contenders together, and then the best few again beside the first, since the best
    /// of many noisy timings is partly luck. The first wins unless another clearly beats it.
    fn race(&self, contenders: &[Contender]) -> std::result::Result<(usize, MeasuredChange), Halt> {
        const FINAL: usize = 4;
        const CLEAR_WIN: f64 = 0.998;
        let by_cycles = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1);
        let mut field: Vec<usize> = (0..contenders.len()).collect();
        if field.len() > FINAL + 1 {
            let mut heat = self.time(contenders, &field[1..], 1.5)?;
            heat.sort_by(by_cycles);
            field = [0]
                .into_iter()
                .chain(heat[..FINAL].iter().map(|it| it.0))
                .collect();
        }
        let results = self.time(contenders, &field, 1.0)?;
        let first = results[0];
        let best = results.into_iter().min_by(by_cycles);
        let (winner, cycles) = best
            .filter(|best| best.1 < CLEAR_WIN * first.1)
            .unwrap_or(first);
        Ok((
            winner,
            MeasuredChange {
                cycles_before: first.1,
                cycles_after: cycles,
                ratio: cycles / first.1,
            },
        ))
    }

    fn time(
        &self,
        contenders: &[Contender],
        field: &[usize],
        seconds: f64,
    ) -> std::result::Result<Vec<(usize, f64)>, Halt> {
        if self.control.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        let subjects = Vec::from_iter(field.iter().map(|&it| self.subject(contenders[it].0)));
        let options = portwise_hardware::Options {
            time: Duration::from_secs_f64(seconds),
            ..Default::default()
        };
        let measurements = crate::timing::measure(&subjects, &options, self.control).map_err(
            |error| match error {
                _ if self.control.is_cancelled() => Halt::Cancelled,
                portwise_hardware::Error::MissingTool { .. } => Halt::Unable(error.into()),
                _ => Halt::Failed(error.to_string()),
            },
        )?;
        let timings: Option<Vec<f64>> = measurements
            .iter()
            .map(|it| Some(it.timing.as_ref()?.cycles))
            .collect();
        let cause = "--measure needs a machine that runs this code itself: QEMU has no timing";
        let timings = timings.ok_or_else(|| Halt::Unable(Error::new(cause)))?;
        let each = |(&it, cycles): (&usize, f64)| (it, cycles / f64::from(contenders[it].1));
        Ok(field.iter().zip(timings).map(each).collect())
    }
}

/// Why a race has no winner.
enum Halt {
    Cancelled,
    /// This code cannot be timed.
    Failed(String),
    /// This machine can time no such code.
    Unable(Error),
}
