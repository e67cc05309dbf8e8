//! The ways in which one region has been lifted, and the proposals that a search makes of them.

use std::sync::Arc;
use std::time::Instant;

use portwise_isa::{Function, Instruction, Region, Rewrite, Splice};

use super::Proposal;
use super::layout::Layout;
use super::recast::Recast;
use crate::Failure;
use crate::catalog::Catalog;
use crate::index::{IdVec, ProblemId};
use crate::lift::{Freedom, StraightCode};
use crate::search::{self, Finalist, Problem, Problems, Search, Solution, predict_region};

struct Lifting {
    problem: Problem,
    /// What its source already relies on.
    prologue: Vec<Instruction>,
    recast: Option<Arc<Recast>>,
}

/// All must make the same number of the source's passes at once, so that their costs compare.
pub(super) struct Liftings<'f> {
    layout: &'f Layout<'f>,
    liftings: IdVec<ProblemId, Lifting>,
    /// Where the next search starts.
    starts: Vec<(ProblemId, Solution)>,
}

impl<'f> Liftings<'f> {
    pub fn new(layout: &'f Layout<'f>) -> Self {
        Self {
            layout,
            liftings: IdVec::default(),
            starts: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Adds the problem, if its own order can be allocated.
    pub fn add(&mut self, catalog: &Catalog, problem: Problem, prologue: Vec<Instruction>) {
        self.start(
            catalog,
            Lifting {
                problem,
                prologue,
                recast: None,
            },
        );
    }

    pub fn add_recast(&mut self, catalog: &mut Catalog, (recast, body): (Recast, StraightCode)) {
        // A move that the model cannot time only rules this form out.
        if let Ok(problem) = recast.problem(self.layout, catalog, body, Freedom::Respill) {
            let (prologue, recast) = (Vec::new(), Some(Arc::new(recast)));
            self.start(
                catalog,
                Lifting {
                    problem,
                    prologue,
                    recast,
                },
            );
        }
    }

    fn start(&mut self, catalog: &Catalog, lifting: Lifting) {
        let problem = &lifting.problem;
        if let Ok(solution) = problem.solve(catalog, problem.as_written()) {
            self.starts.push((self.liftings.push(lifting), solution));
        }
    }

    /// The best first, each with its cost for one pass of the source. A later search goes on from
    /// the best that this one found.
    pub fn search(
        &mut self,
        catalog: &mut Catalog,
        search: &Search,
        began: Instant,
    ) -> Result<Vec<(f64, Proposal)>, Failure> {
        let starts = std::mem::take(&mut self.starts);
        let finalists = search::run(catalog, self, starts.clone(), search, began);
        let mut proposals = Vec::new();
        for finalist in &finalists {
            proposals.extend(self.proposal(catalog, finalist)?);
        }
        proposals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = finalists.into_iter().take(1);
        self.starts = best.map(|it| (it.problem, it.solution)).collect();
        self.starts.extend(starts);
        Ok(proposals)
    }

    fn proposal(
        &self,
        catalog: &Catalog,
        finalist: &Finalist,
    ) -> Result<Option<(f64, Proposal)>, Failure> {
        let (lifting, region) = (&self.liftings[finalist.problem], self.layout.region);
        let mut stretches = lifting.problem.expand(catalog, &finalist.solution);
        let prologue = self.prologue(catalog, finalist.problem, &finalist.solution);
        let (rewrite, instructions, frame_growth) = match &lifting.recast {
            Some(recast) => match recast.assemble(self.layout, prologue, stretches.remove(0)) {
                Some(it) => (it.rewrite, it.instructions, it.frame_growth),
                None => return Ok(None),
            },
            None => {
                let ranges = self.layout.ranges.iter().cloned().zip(stretches);
                let splices: Vec<_> = ranges
                    .map(|(range, stretch)| Splice::straight(range, stretch.instructions))
                    .collect();
                let instructions = spliced(self.layout.facts.function, region, &splices);
                (
                    Rewrite::straight(prologue, splices, Vec::new()),
                    instructions,
                    0,
                )
            }
        };
        let shape = lifting.recast.as_ref().and_then(|it| it.shape());
        let passes = shape.map_or(1.0, |it| it.passes as f64);
        let cycles = predict_region(
            catalog.model,
            &instructions,
            region.is_loop,
            self.layout.calls,
        )? / passes;
        let proposal = Proposal {
            rewrite,
            instructions,
            cycles,
            shape,
            frame_growth,
            spilled_bytes: 0,
        };
        Ok(Some((finalist.cost / passes + cycles, proposal)))
    }

    fn prologue(&self, catalog: &Catalog, id: ProblemId, solution: &Solution) -> Vec<Instruction> {
        let Lifting {
            problem, prologue, ..
        } = &self.liftings[id];
        let parts = problem.parts.iter().zip(&solution.plans);
        let hoisted = parts.flat_map(|(part, plan)| part.hoisted_loads(catalog, plan));
        prologue.iter().cloned().chain(hoisted).collect()
    }
}

impl Problems for Liftings<'_> {
    fn get(&self, id: ProblemId) -> &Problem {
        &self.liftings[id].problem
    }

    fn refine(
        &mut self,
        catalog: &mut Catalog,
        id: ProblemId,
        solution: &Solution,
    ) -> Option<ProblemId> {
        let prologue = self.prologue(catalog, id, solution);
        let mut stretches = self.get(id).expand(catalog, solution);
        let hoisted = &prologue[self.liftings[id].prologue.len()..];
        for write in hoisted.iter().flat_map(|each| each.effects().writes) {
            for stretch in &mut stretches {
                stretch.live_out.add(stretch.architecture, write.register);
            }
        }
        let recast = self.liftings[id].recast.clone();
        let problem = match &recast {
            Some(it) => it.problem(self.layout, catalog, stretches.pop()?, Freedom::Rename),
            None => self.layout.problem(catalog, stretches, Freedom::Rename),
        };
        let problem = problem.ok()?;
        Some(self.liftings.push(Lifting {
            problem,
            prologue,
            recast,
        }))
    }
}

/// The region with its splices made, and its branches' targets counted from the function's start.
fn spliced(function: &Function, region: &Region, splices: &[Splice]) -> Vec<Instruction> {
    let mut instructions = Vec::new();
    let mut next = region.range.start;
    // How much the region has grown before each splice, and after the last.
    let mut growth = vec![0];
    for splice in splices {
        instructions.extend_from_slice(&function.instructions[next..splice.range.start]);
        instructions.extend(splice.instructions().cloned());
        next = splice.range.end;
        growth.push((region.range.start + instructions.len()).wrapping_sub(next));
    }
    instructions.extend_from_slice(&function.instructions[next..region.range.end]);
    for instruction in &mut instructions {
        for operand in &mut instruction.operands {
            if let portwise_isa::Operand::Target(portwise_isa::Target {
                index: Some(index), ..
            }) = operand
            {
                let earlier = splices.partition_point(|splice| splice.range.end <= *index);
                *index = index.wrapping_add(growth[earlier]);
            }
        }
    }
    instructions
}
