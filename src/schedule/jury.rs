//! Puts each region's best schedule back into the file, and gets the file proved.
//!
//! All regions go into one draft, so that the work does not grow with their number. A schedule that
//! fails there is struck off, and the next one takes its place.

use std::ops::Range;

use portwise_asm::{Revision, Rewritten};
use rayon::prelude::*;

use super::judge::{Judge, Ranking};
use super::regions::Contest;
use crate::check::{Original, Refusal, Scope, Verified};
use crate::error::Result;
use crate::input::Located;

/// After this many drafts, a region whose schedule fails is left alone and tries no other.
const PATIENCE: usize = 3;

/// A region's position in the input, and the rank of one of its finalists.
type Pick = (usize, usize);

struct Jury<'a> {
    judge: Judge<'a>,
    original: &'a Original<'a>,
    contests: &'a mut [Contest],
}

/// A file with some picks in it.
struct Draft {
    file: Rewritten,
    /// The picks that are in it and gain there, as they were assembled.
    gains: Vec<(Pick, Located)>,
    /// The regions of the others.
    failures: Vec<usize>,
}

/// Leaves the schedule that is in the result first in each contest, or none.
pub fn decide<'a>(
    judge: Judge<'a>,
    original: &'a Original<'a>,
    contests: &'a mut [Contest],
) -> Result<Verified> {
    let mut jury = Jury {
        judge,
        original,
        contests,
    };
    if judge.measures {
        jury.hold_races()?;
    }
    for attempt in 1.. {
        let picks = jury.picks(0);
        if picks.is_empty() {
            break;
        }
        let Draft {
            file, mut failures, ..
        } = jury.draft(&picks)?;
        if failures.is_empty() {
            match original.admit(file.text, Some(file.unit), Scope::Output) {
                Ok(verified) => return Ok(verified),
                Err(refusal) => failures = jury.set_aside(&picks, refusal, Scope::Output)?,
            }
        }
        for index in failures {
            let finalists = &mut jury.contests[index].finalists;
            finalists.drain(
                ..if attempt < PATIENCE {
                    1
                } else {
                    finalists.len()
                },
            );
            // Versions that are written anew tend to fail alike, and must leave the others a turn.
            finalists.retain(|it| attempt + 1 < PATIENCE || !it.rewrite.replaces_frame);
        }
    }
    original.unchanged()
}

/// As [`decide`], among the input and a file for each rank of finalists.
pub fn decide_by_bench(
    judge: Judge,
    original: &Original,
    contests: &mut Vec<Contest>,
) -> Result<Verified> {
    let ranks = contests
        .iter()
        .map(|it| it.finalists.len())
        .max()
        .unwrap_or(0);
    let mut unchanged = contests.clone();
    unchanged.iter_mut().for_each(|it| it.finalists.clear());
    let mut entries = vec![(unchanged, original.unchanged()?)];
    for rank in 0..ranks {
        let mut trial = contests.clone();
        for finalists in trial.iter_mut().map(|it| &mut it.finalists) {
            finalists.rotate_left(rank.min(finalists.len().saturating_sub(1)));
        }
        let verified = decide(judge, original, &mut trial)?;
        if entries.iter().all(|it| it.1.bytes() != verified.bytes()) {
            entries.push((trial, verified));
        }
    }
    let choice = judge.choose(entries)?;
    *contests = choice.label;
    if let Some(main) = contests.get_mut(choice.main_region) {
        main.ranking = choice.ranking;
    }
    Ok(choice.verified)
}

impl Jury<'_> {
    fn picks(&self, rank: usize) -> Vec<Pick> {
        let regions =
            (0..self.contests.len()).filter(|&it| rank < self.contests[it].finalists.len());
        regions.map(|index| (index, rank)).collect()
    }

    fn draft(&mut self, picks: &[Pick]) -> Result<Draft> {
        let input = self.original.input;
        let revision = |&(index, rank): &Pick| {
            let (function, region) = &input.regions[index];
            Revision::new(
                function,
                region,
                &self.contests[index].finalists[rank].rewrite,
            )
        };
        let file = input
            .unit
            .revise_what_fits(&picks.iter().map(revision).collect::<Vec<_>>())?;
        let mut obstacles = vec![None; picks.len()];
        for (position, error) in &file.left_out {
            obstacles[*position] = Some(format!(
                "its schedule cannot be written into the source: {}",
                error.cause
            ));
        }
        let assess = |(&(index, rank), obstacle): (&Pick, Option<String>)| {
            obstacle.map_or(Ok(()), |it| Err(Some(it)))?;
            let (function, region) = &input.regions[index];
            let mut found = file
                .unit
                .find_again(&input.unit, function, region)
                .map_err(|it| Some(it.cause))?;
            let contest = &self.contests[index];
            if contest.finalists[rank].shape.is_some() {
                found.1.range = loop_before(&found).ok_or(None)?;
            }
            // The model can have another opinion of the code once it has its real bytes.
            let cycles =
                self.judge.cycles(&found).map_err(|_| None)? / f64::from(contest.passes(rank));
            (contest.is_gain(self.judge, &contest.finalists[rank], cycles)
                || contest.ranking.measured.is_some())
            .then_some(found)
            .ok_or(None)
        };
        let outcomes: Vec<_> = picks.par_iter().zip(obstacles).map(assess).collect();
        let (mut gains, mut failures) = (Vec::new(), Vec::new());
        for (&pick, outcome) in picks.iter().zip(outcomes) {
            match outcome {
                Ok(found) => gains.push((pick, found)),
                Err(obstacle) => {
                    self.contests[pick.0].obstacle = obstacle;
                    failures.push(pick.0);
                }
            }
        }
        Ok(Draft {
            file,
            gains,
            failures,
        })
    }

    /// The regions whose picks caused a refusal, of which there is at least one.
    fn set_aside(&mut self, picks: &[Pick], refusal: Refusal, scope: Scope) -> Result<Vec<usize>> {
        let mut culprits = refusal.regions;
        culprits.retain(|it| picks.binary_search_by_key(&it.0, |pick| pick.0).is_ok());
        if culprits.is_empty() && picks.len() > 1 {
            let mut found = Vec::new();
            for half in picks.chunks(picks.len().div_ceil(2)) {
                let draft = self.draft(half)?;
                if let Err(refusal) = self.original.vet(&draft.file.unit, scope) {
                    found.extend(self.set_aside(half, refusal, scope)?);
                }
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        if culprits.is_empty() {
            culprits.push((picks[picks.len() - 1].0, refusal.cause));
        }
        for (index, cause) in &culprits {
            const SET_ASIDE: &str = "a schedule was set aside, because";
            let remarks = &mut self.contests[*index].remarks;
            if !remarks.iter().any(|it| it.starts_with(SET_ASIDE)) {
                remarks.push(format!("{SET_ASIDE} {cause}"));
            }
        }
        Ok(culprits.into_iter().map(|it| it.0).collect())
    }

    /// Leaves in each contest only the finalist that is fastest on hardware, if it beats the input.
    /// Code is proved before it is run, but only the functions that a draft changes.
    fn hold_races(&mut self) -> Result<()> {
        let mut fields: Vec<Vec<(usize, Located)>> = vec![Vec::new(); self.contests.len()];
        for rank in 0.. {
            let mut picks = self.picks(rank);
            if picks.is_empty() || rank > 0 && self.judge.control.is_cancelled() {
                break;
            }
            while !picks.is_empty() {
                let (draft, regions) = (
                    self.draft(&picks)?,
                    Vec::from_iter(picks.iter().map(|it| it.0)),
                );
                let scope = Scope::Regions(&regions);
                let Err(refusal) = self.original.vet(&draft.file.unit, scope) else {
                    draft
                        .gains
                        .into_iter()
                        .for_each(|(pick, found)| fields[pick.0].push((rank, found)));
                    break;
                };
                let culprits = self.set_aside(&picks, refusal, scope)?;
                picks.retain(|it| !culprits.contains(&it.0));
            }
        }
        let inputs = &self.original.input.regions;
        for ((contest, input), field) in self.contests.iter_mut().zip(inputs).zip(fields) {
            if !contest.is_predicted {
                continue;
            }
            let others = field.iter().map(|it| (&it.1, contest.passes(it.0)));
            let contenders: Vec<_> = [(input, 1)].into_iter().chain(others).collect();
            let cycles = |position: usize| {
                let (located, passes) = contenders[position];
                self.judge.cycles(located).unwrap_or(f64::MAX) / f64::from(passes)
            };
            let favourite = (0..contenders.len()).min_by(|&a, &b| cycles(a).total_cmp(&cycles(b)));
            let favourite = favourite.unwrap_or(0);
            let (winner, ranking) = match contest.untimable.clone() {
                Some(note) => (favourite, Ranking::noting(note)),
                None => self.judge.rank(&contenders, favourite)?,
            };
            let winner = winner
                .checked_sub(1)
                .and_then(|it| contest.finalists.remove(field[it].0));
            (contest.finalists, contest.ranking) = (winner.into_iter().collect(), ranking);
        }
        Ok(())
    }
}

/// The unrolled loop that stands in front of the one that makes the last passes.
fn loop_before((function, region): &Located) -> Option<Range<usize>> {
    let before = function.instructions[..region.range.start]
        .iter()
        .enumerate();
    let mut branches = before.filter_map(|(at, it)| Some(it.target()?.index?..at + 1));
    branches.next_back().filter(|it| !it.is_empty())
}
