//! What a search works on, and the cost of one answer to it.

use portwise_isa::{Chain, Instruction};
use portwise_models::Model;
use portwise_sim::{Options, Placed, Run, Simulator};

use super::fluid::Fluid;
use crate::Failure;
use crate::allocate::{Allocator, Code, Infeasible};
use crate::catalog::Catalog;
use crate::graph::Graph;
use crate::lift::StraightCode;
use crate::plan::Plan;

/// A stretch that may change, and the instructions before it that may not.
#[derive(Clone)]
pub(crate) struct Part {
    pub before: Vec<Placed>,
    pub stretch: StraightCode,
    pub graph: Graph,
}

/// A region, lifted in one way.
#[derive(Clone)]
pub(crate) struct Problem {
    pub parts: Vec<Part>,
    /// The instructions after the last part.
    pub end: Vec<Placed>,
    pub is_loop: bool,
    /// The cycles that each pass is charged for code outside the loop.
    pub overhead: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Solution {
    /// One of each for each part.
    pub plans: Vec<Plan>,
    pub codes: Vec<Code>,
}

impl Solution {
    pub fn has_same_code(&self, other: &Self) -> bool {
        self.codes
            .iter()
            .map(|code| &code.placed)
            .eq(other.codes.iter().map(|code| &code.placed))
    }
}

impl Part {
    pub fn expand(&self, catalog: &Catalog, code: &Code) -> StraightCode {
        code.expand(catalog, &self.graph, &self.stretch)
    }

    /// The loads that put a plan's hoisted constants in their registers, before the loop.
    pub fn hoisted_loads(&self, catalog: &Catalog, plan: &Plan) -> Vec<Instruction> {
        let code = Code::hoisted_loads(catalog, &self.graph, plan);
        self.expand(catalog, &code).instructions
    }
}

impl Problem {
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.graph.ops.len()).sum()
    }

    pub fn solve(&self, catalog: &Catalog, plans: Vec<Plan>) -> Result<Solution, Infeasible> {
        let mut allocator = Allocator::default();
        let mut codes = vec![Code::default(); plans.len()];
        for ((part, plan), code) in self.parts.iter().zip(&plans).zip(&mut codes) {
            allocator.run(catalog, &part.graph, plan, code)?;
        }
        Ok(Solution { plans, codes })
    }

    pub fn as_written(&self) -> Vec<Plan> {
        self.parts
            .iter()
            .map(|part| Plan::as_written(&part.graph))
            .collect()
    }

    pub fn expand(&self, catalog: &Catalog, solution: &Solution) -> Vec<StraightCode> {
        self.parts
            .iter()
            .zip(&solution.codes)
            .map(|(part, code)| part.expand(catalog, code))
            .collect()
    }
}

/// What one more instruction is taken to cost, in cycles. It breaks ties towards less code, which
/// is the safer bet on hardware that the model only approximates.
pub(super) const INSTRUCTION_COST: f64 = 0.02;

/// What a cycle of [`Simulator::haste`] is taken to cost. It breaks ties towards the schedule that
/// still runs without a stall if the model has a timing too short.
const HASTE_COST: f64 = 0.01;

/// What an instruction is taken to cost before its place is known.
const OWED_COST: f64 = 0.3;

/// Simulates solutions.
pub(crate) struct Judge<'c> {
    catalog: &'c Catalog<'c>,
    simulator: Simulator,
    /// An in-order core's simulator is smooth enough itself.
    fluid: Option<Fluid>,
    placed: Vec<Placed>,
}

impl<'c> Judge<'c> {
    pub fn new(catalog: &'c Catalog<'c>) -> Self {
        let fluid = catalog.model.is_out_of_order().then(|| Fluid::new(catalog));
        Self {
            catalog,
            simulator: Simulator::new(catalog.model),
            fluid,
            placed: Vec::new(),
        }
    }

    /// Quick and smooth: good for comparing neighbours.
    pub fn estimate(&mut self, problem: &Problem, codes: &[Code]) -> f64 {
        self.gather(problem, codes);
        match &mut self.fluid {
            Some(fluid) => fluid.cycles(&self.placed) + INSTRUCTION_COST * self.placed.len() as f64,
            None => self.cost(problem, 1, 0),
        }
    }

    /// Of some consecutive instructions, run once, with `owed` more to come because of them.
    pub fn estimate_slice(&mut self, pieces: [&[Placed]; 3], owed: usize) -> f64 {
        self.placed.clear();
        pieces.iter().for_each(|piece| self.placed.extend(*piece));
        let once = Run {
            warm_up: 0,
            iterations: 1,
            start_state: 0,
        };
        let cycles = match &mut self.fluid {
            Some(fluid) => fluid.cycles_once(&self.placed),
            None => {
                (self.simulator).unrolled_cycles(&self.catalog.forms, &self.placed, once)
                    + HASTE_COST * self.simulator.haste()
            }
        };
        cycles + INSTRUCTION_COST * self.placed.len() as f64 + OWED_COST * owed as f64
    }

    /// From longer runs that start in different states, so that luck in one of them counts for little.
    pub fn assess(&mut self, problem: &Problem, codes: &[Code]) -> f64 {
        const STARTS: u32 = 3;
        self.gather(problem, codes);
        (0..STARTS)
            .map(|start_state| self.cost(problem, 4, start_state))
            .sum::<f64>()
            / f64::from(STARTS)
    }

    fn gather(&mut self, problem: &Problem, codes: &[Code]) {
        self.placed.clear();
        for (part, code) in problem.parts.iter().zip(codes) {
            self.placed.extend(&part.before);
            self.placed.extend(&code.placed);
        }
        self.placed.extend(&problem.end);
    }

    fn cost(&mut self, problem: &Problem, effort: u32, start_state: u32) -> f64 {
        /// Enough instructions to fill any core's reorder buffer, and to average over.
        const WARM_UP: usize = 300;
        const TIMED: usize = 400;
        let length = self.placed.len().max(1);
        let run = Run {
            warm_up: WARM_UP.div_ceil(length) as u32,
            iterations: TIMED.div_ceil(length) as u32 * effort,
            start_state,
        };
        let forms = &self.catalog.forms;
        let cycles = if problem.is_loop {
            self.simulator.loop_cycles(forms, &self.placed, run)
        } else {
            self.simulator.unrolled_cycles(forms, &self.placed, run)
        };
        let doubt = INSTRUCTION_COST * length as f64 + HASTE_COST * self.simulator.haste();
        cycles + doubt + problem.overhead
    }
}

/// The cycles of finished code, as a user would be told them. A whole function has `calls`.
pub(crate) fn predict_region(
    model: &Model,
    instructions: &[Instruction],
    is_loop: bool,
    calls: Option<&[Chain]>,
) -> Result<f64, Failure> {
    if instructions.is_empty() {
        return Ok(0.0);
    }
    let found = match calls {
        Some(chains) => {
            let path = portwise_sim::path(instructions, Some(0), false);
            portwise_sim::predict_calls(model, instructions, &path, chains, Options::default())
        }
        None => portwise_sim::predict(model, instructions, is_loop, Options::default()),
    };
    found
        .map(|prediction| prediction.cycles)
        .map_err(|error| Failure::new(instructions.get(error.index), error.cause))
}
