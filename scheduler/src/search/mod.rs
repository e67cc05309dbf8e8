//! The search: chains that start from list schedules, anneal side by side, and are culled in rounds.

mod chain;
mod fluid;
mod list;
mod moves;
mod problem;
mod rounds;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub(crate) use fluid::Fluid;
pub(crate) use problem::{Part, Problem, Solution, predict_region};
pub(crate) use rounds::run;

use crate::catalog::Catalog;
use crate::index::ProblemId;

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
    pub problem: ProblemId,
    pub solution: Solution,
    pub cost: f64,
}

impl Finalist {
    fn cycles(&self) -> f64 {
        let instructions: usize = self
            .solution
            .codes
            .iter()
            .map(|code| code.placed.len())
            .sum();
        self.cost - problem::INSTRUCTION_COST * instructions as f64
    }
}

/// The problems of a search. The caller keeps what each of them stands for.
pub(crate) trait Problems {
    fn get(&self, id: ProblemId) -> &Problem;

    /// Adds a problem whose source is this solution's own code, spills and all, so that those can
    /// move like any other instruction.
    fn refine(
        &mut self,
        catalog: &mut Catalog,
        id: ProblemId,
        solution: &Solution,
    ) -> Option<ProblemId>;
}
