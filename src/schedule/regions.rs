//! Shares a budget among the regions of a file, and searches each.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use portwise_isa::{Chain, Freeze, Function, Pin, Promises, Register, Surroundings};
use portwise_scheduler::{Budget, Proposal, Rescheduler, Unroll};
use rayon::prelude::*;

use super::heeded::Heeded;
use super::judge::{Judge, Ranking};
use crate::check::Original;
use crate::error::{Error, Result};
use crate::input::Located;
use crate::search::Effort;

/// A shorter search finds nothing, so a large file does better to give fewer regions this much.
const LEAST_TIME: Duration = Duration::from_millis(20);

/// What a search may do to a file.
pub struct Terms<'a> {
    pub original: &'a Original<'a>,
    pub reserved: Vec<Register>,
    pub unroll: Unroll,
    pub most_stack: u32,
    pub chains: &'a [Chain],
}

impl Terms<'_> {
    pub fn rescheduler<'f>(
        &'f self,
        function: &'f Function,
        surroundings: &'f Surroundings,
        promises: &'f Promises,
    ) -> Rescheduler<'f> {
        Rescheduler::new(function, surroundings, promises, &self.reserved)
            .unrolling(self.unroll)
            .with_stack(self.most_stack)
            .chained(self.chains)
    }
}

/// The schedules on offer for one region, and what has become of them.
#[derive(Clone, Default)]
pub struct Contest {
    /// The input's predicted cycles, and how many of them lie above its bounds.
    pub before: f64,
    slack: f64,
    /// The search has had its turn.
    pub is_searched: bool,
    /// Best first. The first is the one to use.
    pub finalists: VecDeque<Proposal>,
    /// Why the region stays as it is, if it does and there is more to say than that nothing won.
    pub obstacle: Option<String>,
    pub remarks: Vec<String>,
    pub ranking: Ranking,
    /// A note on why it cannot be timed, if a trial before the search has shown that.
    pub untimable: Option<String>,
    pub is_predicted: bool,
}

impl Contest {
    /// A tie on the model is only worth having if hardware gets to break it. So is any version that
    /// is written anew, since the model's error on it has little to do with that on the input.
    pub fn is_gain(&self, judge: Judge, proposal: &Proposal, cycles: f64) -> bool {
        let is_worth_timing = cycles <= self.before || proposal.rewrite.replaces_frame;
        cycles < self.before || judge.measures && is_worth_timing
    }

    /// How many of the input's passes a finalist makes at once.
    pub fn passes(&self, rank: usize) -> u32 {
        self.finalists[rank].shape.map_or(1, |it| it.passes as u32)
    }

    pub fn notes(&self) -> Vec<String> {
        let kept = match &self.obstacle {
            Some(cause) => format!("the region is as it was, because {cause}"),
            None => "no faster schedule was found, so the region is as it was".to_owned(),
        };
        let kept = self.finalists.is_empty().then_some(kept);
        let spilled = self
            .finalists
            .front()
            .map(|it| it.spilled_bytes)
            .filter(|&it| it > 0);
        let spilled = spilled.map(|bytes| format!("it leaves {bytes} bytes of its values on the stack, which the input may not have left there"));
        self.remarks
            .iter()
            .cloned()
            .chain(kept)
            .chain(spilled)
            .collect()
    }

    fn open(judge: Judge, (function, region): &Located) -> Self {
        match judge.predictor.predict(function, region) {
            Ok(found) => Self {
                before: found.cycles,
                slack: found.cycles - found.bounds.highest(),
                is_predicted: true,
                ..Self::default()
            },
            Err(error) => Self {
                obstacle: Some(format!("it cannot be predicted: {}", in_one_line(&error))),
                ..Self::default()
            },
        }
    }

    fn promise(&self) -> f64 {
        self.slack / self.before.max(1.0)
    }
}

fn in_one_line(error: &Error) -> String {
    let diagnostic = error.diagnostic();
    let line = diagnostic.location.as_ref().and_then(|it| it.line);
    line.map_or(String::new(), |line| format!("line {line}: ")) + &diagnostic.cause
}

/// Regions share the budget by their size, and the most promising go first in case time runs out.
pub fn search_all(
    judge: Judge,
    terms: &Terms,
    effort: Effort,
    began: Instant,
) -> Result<Vec<Contest>> {
    let input = terms.original.input;
    let mut contests: Vec<_> = input
        .regions
        .par_iter()
        .map(|it| Contest::open(judge, it))
        .collect();
    if judge.measures {
        judge.control.task("trying the code", || {
            let all = contests.iter_mut().zip(&input.regions);
            let (contests, regions): (Vec<_>, Vec<_>) = all.filter(|it| it.0.is_predicted).unzip();
            for (contest, note) in contests
                .into_iter()
                .zip(judge.obstacles_to_timing(&regions))
            {
                contest.untimable = note;
            }
        });
    }
    let by_promise = |contests: &[Contest], a: usize, b: usize| {
        contests[b].promise().total_cmp(&contests[a].promise())
    };
    let mut queue: Vec<Vec<usize>> = Vec::new();
    for (_, positions) in input.by_function() {
        let mut group: Vec<_> = positions.filter(|&it| contests[it].is_predicted).collect();
        group.sort_by(|&a, &b| by_promise(&contests, a, b));
        queue.extend((!group.is_empty()).then_some(group));
    }
    queue.sort_by(|a, b| by_promise(&contests, a[0], b[0]));
    let size = |index: usize| input.regions[index].1.range.len();
    let mut purse = Purse::new(
        effort,
        began,
        queue.iter().flatten().map(|&it| size(it)).sum(),
    );
    let mut heeded = Heeded::new(terms.original);
    for group in queue {
        let function = &input.regions[group[0]].0;
        let surroundings = input.unit.surroundings(function)?;
        let mut rescheduler = None;
        for index in group {
            let (region, contest) = (&input.regions[index].1, &mut contests[index]);
            let effort = purse
                .take(size(index))
                .filter(|_| !judge.control.is_cancelled());
            contest.obstacle = surroundings.frozen.as_ref().map(why_frozen);
            let Some(effort) = effort.filter(|_| contest.obstacle.is_none()) else {
                contest
                    .obstacle
                    .get_or_insert_with(|| "the search ended before it came to it".to_owned());
                continue;
            };
            let promises = &terms.original.promises;
            let rescheduler = rescheduler
                .get_or_insert_with(|| terms.rescheduler(function, &surroundings, promises));
            contest.is_searched = true;
            heeded.note(rescheduler, region);
            if terms.unroll != Unroll::Never && region.is_loop {
                let cause = rescheduler.check_unrolling(region).err();
                contest
                    .remarks
                    .extend(cause.map(|it| format!("it cannot be unrolled, because {it}")));
            }
            match effort.spend(&region.name, judge.control, |search| {
                rescheduler.search(judge.predictor.model, region, search)
            }) {
                Ok(found) => {
                    contest.finalists = found
                        .into_iter()
                        .filter(|it| contest.is_gain(judge, it, it.cycles))
                        .collect()
                }
                Err(error) => contest.obstacle = Some(in_one_line(&error.into())),
            }
            contest
                .remarks
                .extend(pins(&input.regions[index], &surroundings));
            contest.remarks.extend(rescheduler.shares_memory(region).then(|| {
                "another thread may use its memory, so its loads and stores are kept and stay in order; --private-memory says that none does".to_owned()
            }));
        }
    }
    if contests.iter().all(|it| it.is_searched) {
        heeded.warn_of_the_rest(judge.control);
    }
    Ok(contests)
}

/// What is left of a budget, and the instructions that still want some.
struct Purse {
    effort: Effort,
    deadline: Option<Instant>,
    total: usize,
    waiting: usize,
}

impl Purse {
    fn new(effort: Effort, began: Instant, total: usize) -> Self {
        // Verifying and reporting go over the file about twice more, but may not take all the time.
        let deadline = match effort.budget {
            Budget::Time(time) => {
                Some(Instant::now() + time.saturating_sub(3 * began.elapsed()).max(time / 2))
            }
            Budget::Steps(_) => None,
        };
        Self {
            effort,
            deadline,
            total,
            waiting: total,
        }
    }

    /// None once the time is up; but the first region always gets its turn.
    fn take(&mut self, size: usize) -> Option<Effort> {
        let (waiting, mut effort) = (self.waiting, self.effort);
        self.waiting -= size;
        let Some(deadline) = self.deadline else {
            return Some(effort.share(size as f64 / self.total as f64));
        };
        let left = deadline.saturating_duration_since(Instant::now());
        effort.budget = Budget::Time(left.mul_f64(size as f64 / waiting as f64).max(LEAST_TIME));
        (!left.is_zero() || waiting == self.total).then_some(effort)
    }
}

fn why_frozen(freeze: &Freeze) -> String {
    match freeze {
        Freeze::ComputedEntry(label) => format!(
            "an address is computed from `{label}`, so no instruction of its function may move"
        ),
        _ => "its function's unwind tables cannot be read".to_owned(),
    }
}

/// A remark for each reason why instructions of a region are pinned.
fn pins((function, region): &Located, surroundings: &Surroundings) -> Vec<String> {
    let Range { start, end } = region.range;
    let mut seen = Vec::new();
    let mut remarks = Vec::new();
    for (&index, pin) in surroundings.pinned.range(start..end) {
        let cause = match pin {
            _ if seen.contains(&pin) => continue,
            Pin::Linker => "the linker may rewrite it".to_owned(),
            Pin::NamedBy(section) => format!("section {section} refers to it"),
            Pin::LandingPad => "an exception handler takes over if it faults".to_owned(),
            Pin::Exclusive => "it lies between an exclusive load and its store".to_owned(),
            _ => "its exact bytes matter".to_owned(),
        };
        seen.push(pin);
        let instruction = &function.instructions[index];
        let line = instruction
            .origin
            .as_ref()
            .map_or(String::new(), |it| format!(" at line {}", it.line));
        remarks.push(format!(
            "nothing crosses `{instruction}`{line}, because {cause}"
        ));
    }
    remarks
}
