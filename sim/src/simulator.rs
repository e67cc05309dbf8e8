//! A pipeline that is built once and replays many blocks.

use portwise_isa::Instruction;
use portwise_models::Model;

use crate::back_end::{Engine, back_end};
use crate::block::{Block, Code};
use crate::{Error, Form, Placed};

/// How long to replay a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Iterations before those that are averaged. The first always pays for filling the pipeline.
    pub warm_up: u32,
    pub iterations: u32,
    /// Picks a state of the pipeline to start from. State 0 is the one that [`crate::predict`] uses.
    pub start_state: u32,
}

/// Allocates only when it meets a block longer than any before.
pub struct Simulator {
    engine: Box<dyn Engine>,
}

impl Simulator {
    pub fn new(model: &Model) -> Self {
        let engine = back_end(model).engine();
        Self { engine }
    }

    /// The mean cycles per iteration of a loop, whose last instruction is its taken branch.
    /// The forms must come from this simulator's model.
    pub fn loop_cycles(&mut self, forms: &[Form], placed: &[Placed], run: Run) -> f64 {
        self.engine.mean_cycles(
            Code {
                forms,
                placed,
                is_loop: true,
            },
            run,
        )
    }

    /// The mean cycles per copy of a block that is repeated in line.
    pub fn unrolled_cycles(&mut self, forms: &[Form], placed: &[Placed], run: Run) -> f64 {
        self.engine.mean_cycles(
            Code {
                forms,
                placed,
                is_loop: false,
            },
            run,
        )
    }

    /// How much the last run leant on the model's timings: the cycles by which instructions would be
    /// early in one iteration, if every result and every wide store took one cycle more, and no
    /// result were forwarded. It is zero on a core that can absorb such delays.
    #[doc(hidden)]
    pub fn haste(&self) -> f64 {
        self.engine.haste()
    }

    /// The `cycles` of [`crate::predict`] alone. `model` must be this simulator's.
    pub fn cycles(
        &mut self,
        model: &Model,
        instructions: &[Instruction],
        is_loop: bool,
    ) -> Result<f64, Error> {
        let block = Block::new(model, instructions, is_loop)?;
        Ok(self.engine.steady_cycles(block.code()))
    }
}
