//! The search: chains that start from list schedules, anneal side by side, and are culled in rounds.

mod chain;
mod fluid;
mod list;
mod moves;
mod problem;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use chain::{Chain, Method, Turn};
use problem::Judge;
pub(crate) use problem::{Part, Problem, Solution, fixed};

use crate::catalog::Catalog;

/// How much searching to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Time(Duration),
    /// Schedules to try. With a given seed the result is the same on any number of threads.
    Steps(u64),
}

/// How a search is getting on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// From 0 to 1.
    pub done: f64,
    /// The predicted cycles of the best schedule so far.
    pub cycles: f64,
    pub steps: u64,
}

/// How to search.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub budget: Budget,
    pub seed: u64,
    /// The most results to return.
    pub finalists: usize,
    /// Once set, the search returns what it has.
    pub stop: &'a AtomicBool,
    pub on_progress: &'a (dyn Fn(Progress) + Sync),
}

/// A solution worth a closer look.
#[derive(Clone)]
pub(crate) struct Finalist {
    pub problem: usize,
    pub solution: Solution,
    pub cost: f64,
}

/// The problems of a search. The caller keeps what each of them stands for.
pub(crate) trait Problems {
    fn get(&self, index: usize) -> &Problem;

    /// Adds a problem whose source is this solution's own code, spills and all, so that those can
    /// move like any other instruction.
    fn refine(&mut self, catalog: &mut Catalog, index: usize, solution: &Solution)
    -> Option<usize>;
}

const ROUNDS: u32 = 40;
/// The chains that a reproducible search keeps, whatever the number of threads.
const REPRODUCIBLE_CHAINS: usize = 2;

fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name)
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or(default)
}

/// Searches from each start, and returns the best solutions first.
pub(crate) fn run(
    catalog: &mut Catalog,
    problems: &mut (impl Problems + Sync),
    starts: Vec<(usize, Solution)>,
    search: &Search,
) -> Vec<Finalist> {
    let began = Instant::now();
    let width = match search.budget {
        Budget::Time(_) => rayon::current_num_threads(),
        Budget::Steps(_) => REPRODUCIBLE_CHAINS,
    };
    let mut seeds = SmallRng::seed_from_u64(search.seed);
    let mut chains: Vec<Chain> = (0..starts.len().max(width))
        .filter_map(|index| starts.get(index % starts.len().max(1)).cloned())
        .map(|(problem, solution)| {
            let cost = Judge::new(catalog).assess(problems.get(problem), &solution.codes);
            Chain {
                problem,
                solution,
                cost,
                rng: SmallRng::seed_from_u64(seeds.random()),
                trials: 0,
                estimate: 0.0,
            }
        })
        .collect();
    let mut finalists = Vec::new();
    admit(&mut finalists, &chains, search.finalists);
    let (hot, cold) = (knob("HOT", 0.03), knob("COLD", 0.003));
    let restart_rounds = knob("RESTART", 2.0) as u32;
    let refine_round = knob("REFINE", 28.0) as u32;
    let mut steps = 0;
    for round in 0..ROUNDS {
        if chains.is_empty() || search.stop.load(Ordering::Relaxed) {
            break;
        }
        let done = f64::from(round + 1) / f64::from(ROUNDS);
        let scale = (finalists[0].cost / 100.0).min(1.0);

        let method = if round < restart_rounds {
            Method::Restart
        } else {
            Method::Anneal {
                temperature: scale * hot * (cold / hot).powf(done),
            }
        };
        let share = chains.len() as u64;
        let turn_length = |time: Duration| {
            time.mul_f64(done).saturating_sub(began.elapsed()) / chains.len().div_ceil(width) as u32
        };
        let turn_length = match search.budget {
            Budget::Time(time) => turn_length(time),
            Budget::Steps(_) => Duration::ZERO,
        };
        chains.par_iter_mut().with_max_len(1).for_each(|chain| {
            let turn = match search.budget {
                Budget::Time(_) => Turn::Until(Instant::now() + turn_length),
                Budget::Steps(total) => Turn::Trials(
                    ((total as f64 * done) as u64)
                        .saturating_sub(steps)
                        .div_ceil(share),
                ),
            };
            chain.run(
                catalog,
                problems.get(chain.problem),
                method,
                turn,
                search.stop,
            );
        });
        steps += chains
            .iter_mut()
            .map(|chain| std::mem::take(&mut chain.trials))
            .sum::<u64>();
        admit(&mut finalists, &chains, search.finalists);
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "{round} {steps} {:?}",
                chains
                    .iter()
                    .map(|chain| (
                        chain.problem,
                        chain.estimate.round(),
                        (chain.cost * 10.0).round() / 10.0,
                        chain.solution.codes[0].placed.len()
                    ))
                    .collect::<Vec<_>>()
            );
        }
        chains.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        if round > restart_rounds && round % 2 == 1 {
            cull(&mut chains, width, &mut seeds);
        }
        if round == refine_round {
            refine(catalog, problems, &mut chains, &mut seeds);
        }
        (search.on_progress)(Progress {
            done,
            cycles: finalists[0].cost,
            steps,
        });
    }
    finalists
}

/// Halves the field down to `width`; from then on, the worse half starts again from the better half.
fn cull(chains: &mut Vec<Chain>, width: usize, seeds: &mut SmallRng) {
    if chains.len() > width {
        chains.truncate(chains.len().div_ceil(2).max(width));
        return;
    }
    for index in chains.len().div_ceil(2)..chains.len() {
        chains[index] = Chain {
            rng: SmallRng::seed_from_u64(seeds.random()),
            ..chains[chains.len() - 1 - index].clone()
        };
    }
}

fn refine(
    catalog: &mut Catalog,
    problems: &mut impl Problems,
    chains: &mut [Chain],
    seeds: &mut SmallRng,
) {
    let Some(problem) = problems.refine(catalog, chains[0].problem, &chains[0].solution) else {
        return;
    };
    let Ok(solution) = problems
        .get(problem)
        .solve(catalog, problems.get(problem).as_written())
    else {
        return;
    };
    for chain in chains.iter_mut().rev().step_by(2) {
        *chain = Chain {
            problem,
            solution: solution.clone(),
            cost: chain.cost,
            rng: SmallRng::seed_from_u64(seeds.random()),
            trials: 0,
            estimate: 0.0,
        };
    }
}

/// Keeps the best `count` different solutions seen.
fn admit(finalists: &mut Vec<Finalist>, chains: &[Chain], count: usize) {
    for chain in chains {
        let is_same = |finalist: &Finalist| {
            finalist
                .solution
                .codes
                .iter()
                .map(|code| &code.placed)
                .eq(chain.solution.codes.iter().map(|code| &code.placed))
        };
        if !finalists.iter().any(is_same) {
            finalists.push(Finalist {
                problem: chain.problem,
                solution: chain.solution.clone(),
                cost: chain.cost,
            });
        }
    }
    finalists.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    // The full prediction has the last word, so it gets a few more to choose from.
    finalists.truncate(count + 4);
}
