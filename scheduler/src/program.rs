//! Allocating and scheduling a program over virtual registers.

mod enclose;
mod outside;
mod parts;
mod rotated;

use portwise_isa::{Function, Instruction, Program, Region};
use portwise_models::Model;

use crate::catalog::Catalog;
use crate::graph::Graph;
use crate::index::{IdVec, ProblemId};
use crate::lift::{self, Freedom, StraightCode};
use crate::plan::Plan;
use crate::search::{self, Part, Problem, Problems, Search, Solution, predict_region};
use crate::{Failure, Reason};
use parts::Parts;

/// Turns programs over virtual registers into functions for one core.
#[derive(Clone, Copy)]
pub struct Compiler<'m> {
    model: &'m Model,
}

/// A program as a function over physical registers. It has not been verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// Which of the programs that were offered it implements.
    pub program: usize,
    pub function: Function,
    /// The loop, or with none all that is not the frame.
    pub region: Region,
    /// Predicted for one pass.
    pub cycles: f64,
}

/// What stands around a loop once its floating values have their places.
#[derive(Clone)]
struct Outside {
    /// Up to and with the guard.
    entry: Vec<Instruction>,
    setup: Vec<Instruction>,
    after_loop: Vec<Instruction>,
    /// From where the guard goes.
    finish: Vec<Instruction>,
}

struct Lifting {
    program: usize,
    problem: Problem,
    /// Settled, if the problem was made from allocated code.
    outside: Option<Outside>,
}

struct Liftings<'p> {
    programs: Vec<Parts<'p>>,
    liftings: IdVec<ProblemId, Lifting>,
}

impl<'p> Liftings<'p> {
    /// Lifts each program, and allocates it in the order in which it is written.
    fn new(
        catalog: &mut Catalog,
        programs: &'p [Program],
    ) -> Result<(Self, Vec<(ProblemId, Solution)>), Failure> {
        let mut all = Self {
            programs: Vec::new(),
            liftings: IdVec::default(),
        };
        let mut starts = Vec::new();
        for (index, program) in programs.iter().enumerate() {
            let parts = Parts::of(program)?;
            let problem = step_problem(catalog, &parts, parts.step.clone(), Freedom::Respill)?;
            let mut plans = problem.as_written();
            give_homes(&problem.parts[0].graph, &mut plans[0]);
            starts.push((
                all.liftings.next_id(),
                problem
                    .solve(catalog, plans)
                    .map_err(|_| no_room(program))?,
            ));
            all.programs.push(parts);
            all.liftings.push(Lifting {
                program: index,
                problem,
                outside: None,
            });
        }
        Ok((all, starts))
    }

    fn outside(
        &self,
        catalog: &mut Catalog,
        id: ProblemId,
        solution: &Solution,
    ) -> Result<Outside, Failure> {
        let lifting = &self.liftings[id];
        if let Some(settled) = &lifting.outside {
            return Ok(settled.clone());
        }
        let (parts, plan) = (&self.programs[lifting.program], &solution.plans[0]);
        let mut allocate = |stretch| outside::allocate(catalog, parts, stretch, &plan.homes);
        let (mut entry, mut after_loop) = (Vec::new(), Vec::new());
        if let Some((stretch, guard)) = &parts.entry {
            entry = allocate(stretch)?;
            entry.push(Instruction::clone(guard));
            after_loop = allocate(&parts.after_loop)?;
        }
        let (mut setup, finish) = (allocate(&parts.setup)?, allocate(&parts.finish)?);
        setup.extend(lifting.problem.parts[0].hoisted_loads(catalog, plan));
        Ok(Outside {
            entry,
            setup,
            after_loop,
            finish,
        })
    }

    fn compiled(
        &self,
        catalog: &mut Catalog,
        id: ProblemId,
        solution: &Solution,
    ) -> Result<Compiled, Failure> {
        let outside = self.outside(catalog, id, solution)?;
        let lifting = &self.liftings[id];
        let parts = &self.programs[lifting.program];
        let mut step = lifting
            .problem
            .expand(catalog, solution)
            .remove(0)
            .instructions;
        step.extend(parts.branch.cloned());
        let (function, region) = enclose::enclose(parts.program, outside, step);
        let cycles = predict_region(
            catalog.model,
            &function.instructions[region.range.clone()],
            region.is_loop,
            None,
        )?;
        Ok(Compiled {
            program: lifting.program,
            function,
            region,
            cycles,
        })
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
        let outside = self.outside(catalog, id, solution).ok()?;
        let Lifting {
            program, problem, ..
        } = &self.liftings[id];
        let mut step = problem.expand(catalog, solution).remove(0);
        step.live_out
            .registers
            .retain(|(_, id), _| matches!(id, portwise_isa::RegisterId::Physical(_)));
        let graph = &problem.parts[0].graph;
        for (floating, &home) in graph.floating.iter().zip(&solution.plans[0].homes) {
            let Some(home) = home else { continue };
            let bytes = graph.slots[floating.slot].access.bytes as u8;
            step.live_out.add(
                step.architecture,
                lift::physical(floating.file, home, bytes),
            );
        }
        let problem =
            step_problem(catalog, &self.programs[*program], step, Freedom::Rename).ok()?;
        let program = *program;
        Some(self.liftings.push(Lifting {
            program,
            problem,
            outside: Some(outside),
        }))
    }
}

fn no_room(program: &Program) -> Failure {
    let program = program.name.clone();
    Failure::new(None, Reason::FrameTooSmall { program })
}

fn step_problem(
    catalog: &mut Catalog,
    parts: &Parts,
    stretch: StraightCode,
    freedom: Freedom,
) -> Result<Problem, Failure> {
    let graph = lift::lift(catalog, &stretch, &parts.setting(freedom))?;
    let end = parts
        .branch
        .map(|it| catalog.place_fixed(it, portwise_sim::Location::default()));
    let end = Vec::from_iter(end.transpose()?);
    Ok(Problem {
        overhead: 0.0,
        parts: vec![Part {
            before: Vec::new(),
            stretch,
            graph,
        }],
        end,
        is_loop: parts.branch.is_some(),
    })
}

/// Starts with the values that the loop changes in registers, as far as those go.
fn give_homes(graph: &Graph, plan: &mut Plan) {
    /// Left for the first and last few operations to work in.
    const WORKING_REGISTERS: usize = 4;
    let mut free = graph.available;
    for (floating, home) in graph
        .floating
        .iter()
        .zip(&mut plan.homes)
        .filter(|(floating, _)| floating.entry != floating.exit)
    {
        let free = &mut free[floating.file];
        if let Some(register) = free.first().filter(|_| free.len() > WORKING_REGISTERS) {
            *home = Some(register);
            free.remove(register);
        }
    }
}

impl<'m> Compiler<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model }
    }

    /// Allocates a program's registers without reordering it.
    pub fn in_order(self, program: &Program) -> Result<Compiled, Failure> {
        let mut catalog = Catalog::new(self.model);
        let (liftings, starts) = Liftings::new(&mut catalog, std::slice::from_ref(program))?;
        let (id, solution) = &starts[0];
        liftings.compiled(&mut catalog, *id, solution)
    }

    /// Searches for the fastest form of any of `programs`, which are ways to do one job, and returns
    /// the best first.
    pub fn search(self, programs: &[Program], search: &Search) -> Result<Vec<Compiled>, Failure> {
        let mut catalog = Catalog::new(self.model);
        let began = std::time::Instant::now();
        // Each with the position of the program that it stands for.
        let (mut sources, mut forms) = (Vec::from_iter(0..programs.len()), programs.to_vec());
        for (index, program) in programs.iter().enumerate() {
            let form = rotated::of(&mut catalog, program);
            let fits = |it: &Program| Liftings::new(&mut catalog, std::slice::from_ref(it)).is_ok();
            if let Some(form) = form.filter(fits) {
                sources.push(index);
                forms.push(form);
            }
        }
        let (mut liftings, starts) = Liftings::new(&mut catalog, &forms)?;
        let mut results = Vec::new();
        for finalist in search::run(&mut catalog, &mut liftings, starts, search, began) {
            let mut compiled =
                liftings.compiled(&mut catalog, finalist.problem, &finalist.solution)?;
            compiled.program = sources[compiled.program];
            results.push((finalist.cost + compiled.cycles, compiled));
        }
        results.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = results.into_iter().map(|(_, compiled)| compiled);
        Ok(best.take(search.finalists).collect())
    }
}
