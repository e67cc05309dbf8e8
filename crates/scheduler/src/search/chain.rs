//! One line of search: a solution, and the trials that improve it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rand::Rng;
use rand::rngs::SmallRng;

use super::list::{self, Taste};
use super::moves::{self, Kind, Mover};
use super::problem::{Judge, Problem, Solution};
use crate::allocate::{Allocator, Code};
use crate::catalog::Catalog;
use crate::plan::Plan;

/// How long a chain runs before the chains are compared.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    Trials(u64),
    Until(Instant),
}

#[derive(Clone, Copy)]
pub(super) enum Method {
    /// List-schedule whole parts, and keep only improvements.
    Restart,
    /// A trial that costs this many more cycles is kept one time in e.
    Anneal { temperature: f64 },
}

#[derive(Clone)]
pub(super) struct Chain {
    pub problem: usize,
    pub solution: Solution,
    /// The judge's considered cost of `solution`.
    pub cost: f64,
    pub rng: SmallRng,
    pub trials: u64,
    pub estimate: f64,
}

struct Workshop<'c> {
    catalog: &'c Catalog<'c>,
    problem: &'c Problem,
    allocator: Allocator,
    mover: Mover,
    plan: Plan,
    code: Code,
}

impl Chain {
    pub fn run(
        &mut self,
        catalog: &Catalog,
        problem: &Problem,
        method: Method,
        is_exact: bool,
        turn: Turn,
        stop: &AtomicBool,
    ) {
        let mut judge = Judge::new(catalog);
        if !is_exact {
            judge.use_fluid();
        }
        let mut workshop = Workshop {
            catalog,
            problem,
            allocator: Allocator::default(),
            mover: Mover::default(),
            plan: Plan::default(),
            code: Code::default(),
        };
        // Each turn starts the pipeline in a state of its own, so no one state's quirks are learnt.
        let start_state = self.rng.random();
        let mut current = judge.estimate(problem, &self.solution.codes, start_state);
        let as_it_began = self.solution.plans.clone();
        let mut trials = 0;
        while !stop.load(Ordering::Relaxed) && problem.size() > 0 {
            match turn {
                Turn::Trials(limit) if trials >= limit => break,
                Turn::Until(deadline) if Instant::now() >= deadline => break,
                _ => trials += 1,
            }
            let Some(part) = workshop.propose(&self.solution, &as_it_began, method, &mut self.rng)
            else {
                continue;
            };
            let is_same_code = workshop.code.placed == self.solution.codes[part].placed;
            std::mem::swap(&mut workshop.code, &mut self.solution.codes[part]);
            let cost = if is_same_code {
                current
            } else {
                judge.estimate(problem, &self.solution.codes, start_state)
            };
            let tolerance = match method {
                Method::Restart => 0.0,
                Method::Anneal { temperature } => {
                    -temperature * (1.0 - self.rng.random::<f64>()).ln()
                }
            };
            if cost <= current + tolerance {
                current = cost;
                std::mem::swap(&mut workshop.plan, &mut self.solution.plans[part]);
            } else {
                std::mem::swap(&mut workshop.code, &mut self.solution.codes[part]);
            }
        }
        self.trials += trials;
        self.estimate = current;
        self.cost = judge.assess(problem, &self.solution.codes);
    }
}

impl Workshop<'_> {
    /// Leaves a changed plan and its code for one part, and says which.
    fn propose(
        &mut self,
        solution: &Solution,
        as_it_began: &[Plan],
        method: Method,
        rng: &mut SmallRng,
    ) -> Option<usize> {
        let mut remaining = rng.random_range(0..self.problem.size());
        let part = self.problem.parts.iter().position(|part| {
            let is_here = remaining < part.graph.ops.len();
            remaining = remaining.saturating_sub(part.graph.ops.len());
            is_here
        })?;
        let graph = &self.problem.parts[part].graph;
        match method {
            Method::Restart => {
                self.plan.clone_from(if rng.random() {
                    &as_it_began[part]
                } else {
                    &solution.plans[part]
                });
                list::reorder(
                    self.catalog,
                    graph,
                    &mut self.plan,
                    0..graph.ops.len(),
                    Taste::random(rng),
                    rng,
                );
                moves::retune(&mut self.plan, rng);
            }
            Method::Anneal { .. } => {
                /// Most kinds of move apply to only some operations.
                const ATTEMPTS: usize = 20;
                (0..ATTEMPTS).find_map(|_| {
                    self.plan.clone_from(&solution.plans[part]);
                    self.mover
                        .apply(random_kind(rng), self.catalog, graph, &mut self.plan, rng)
                })?;
            }
        }
        self.allocator
            .run(self.catalog, graph, &self.plan, &mut self.code)
            .ok()?;
        Some(part)
    }
}

fn random_kind(rng: &mut SmallRng) -> Kind {
    let mut ticket = rng.random_range(0..Kind::ALL.iter().map(|kind| kind.weight()).sum::<u32>());
    let wins = |kind: &Kind| {
        let wins = ticket < kind.weight();
        ticket = ticket.saturating_sub(kind.weight());
        wins
    };
    Kind::ALL.into_iter().find(wins).unwrap_or(Kind::Slide)
}
