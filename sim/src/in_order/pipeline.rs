//! Takes each instruction through its turns.

use portwise_models::pipeline::InOrder;

use super::LONG_AGO;
use super::queue::Queue;
use super::stage::{Cell, Stage, Turn};
use crate::back_end::Engine;
use crate::block::Code;
use crate::cells::Assignment;
use crate::{Run, Stall};

/// Sources differ on whether an in-order core takes such stores in consecutive cycles.
const WIDE_STORE_BYTES: u32 = 16;

/// One instruction's turn in the issue stage, and behind the queue if it has one there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Issue {
    pub entry: Turn,
    pub queued: Option<Turn>,
}

pub(super) struct Pipeline {
    cells: Vec<Cell>,
    stage: Stage,
    queue: Option<Queue>,
    follows_taken_branch: bool,
    iteration: u32,
    /// The sum of [`Engine::haste`] over the iterations.
    haste: u64,
    last_wide_store: i32,
}

impl Pipeline {
    pub fn new(core: &InOrder) -> Self {
        Self {
            cells: Vec::new(),
            stage: Stage::new(core.issue.width),
            queue: core.queue.as_ref().map(Queue::new),
            follows_taken_branch: false,
            iteration: 0,
            haste: 0,
            last_wide_store: LONG_AGO,
        }
    }

    /// Empties the pipeline.
    pub fn start(&mut self, code: Code) {
        let cells = code.forms.iter().map(|form| form.in_order().cells).max();
        self.cells.clear();
        self.cells.resize(cells.unwrap_or(0), Cell::UNTOUCHED);
        self.stage.clear();
        self.last_wide_store = LONG_AGO;
        self.queue.iter_mut().for_each(Queue::clear);
        (self.follows_taken_branch, self.iteration, self.haste) = (false, 0, 0);
    }

    /// The cycle after the last in which anything issued.
    pub fn clock(&self) -> i32 {
        let behind = self.queue.iter().map(|queue| queue.stage.last_cycle);
        behind.fold(self.stage.last_cycle, i32::max) + 1
    }

    /// Issues one pass, and tells `observe` of each instruction's position and turns.
    #[inline]
    pub fn iterate(&mut self, code: Code, mut observe: impl FnMut(usize, Issue)) {
        let (stage, cells) = (&mut self.stage, &mut self.cells[..]);
        for (index, placed) in code.placed.iter().enumerate() {
            let shape = code.forms[placed.form as usize].in_order();
            let (demand, assignment) = (&shape.entry, Assignment::of(placed));
            let mut turn = Turn::at(stage.earliest());
            if self.follows_taken_branch {
                turn.wait(stage.last_cycle + 1, Stall::TakenBranch);
            } else if stage.clashes(demand) || stage.overwrites(demand, cells, assignment) {
                turn.wait(stage.last_cycle + 1, Stall::Pairing);
            }
            let ready = stage.operands_ready(demand, cells, assignment);
            turn.wait(ready, Stall::Operand);
            let written = match demand.accumulator.is_empty() {
                true => ready,
                false => Stage::operands_written(demand, cells, assignment),
            };
            let mut blocks = None;
            if let Some(queue) = &self.queue {
                blocks = queue.blocks(shape, placed.location, self.iteration);
                queue.hold_back(&mut turn, shape, blocks.clone());
            }
            let entry = stage.issue(turn, demand, cells, assignment);
            self.haste += (written + 1 - entry.cycle).max(0) as u64;
            if shape.is_store && shape.bytes >= WIDE_STORE_BYTES {
                self.haste += u64::from(entry.cycle == self.last_wide_store + 1);
                self.last_wide_store = stage.last_cycle;
            }
            let queued = match (&shape.queued, &mut self.queue) {
                (Some(demand), Some(queue)) => {
                    Some(queue.issue((shape, demand), blocks, entry.cycle, cells, assignment))
                }
                _ => None,
            };
            self.follows_taken_branch = shape.always_leaves;
            observe(index, Issue { entry, queued });
        }
        self.follows_taken_branch |= code.is_loop;
        self.iteration += 1;
    }
}

impl Engine for Pipeline {
    /// The pipeline forgets where it started within a queue's length, so any start state will do.
    fn mean_cycles(&mut self, code: Code, run: Run) -> f64 {
        self.start(code);
        let mut advance = |iterations: u32| {
            (0..iterations).for_each(|_| self.iterate(code, |_, _| {}));
            self.clock()
        };
        let iterations = run.iterations.max(1);
        let start = advance(run.warm_up);
        f64::from(advance(iterations) - start) / f64::from(iterations)
    }

    /// A queue takes up small delays by itself.
    fn haste(&self) -> f64 {
        match self.queue {
            Some(_) => 0.0,
            None => self.haste as f64 / f64::from(self.iteration.max(1)),
        }
    }

    /// The mean cycles once the queues have filled. The pipeline is left in that state.
    fn steady_cycles(&mut self, code: Code) -> f64 {
        // Short blocks settle slowly, and into longer periods. These counts are multiples of many.
        let iterations = if code.placed.len() < 128 { 840 } else { 24 };
        let run = Run {
            warm_up: iterations / 2,
            iterations,
            start_state: 0,
        };
        self.mean_cycles(code, run)
    }
}
