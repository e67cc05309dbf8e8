//! The out-of-order back end.
//!
//! A µop is bound to its port at issue, and a port starts its oldest ready µop. So when a µop
//! issues, starts and retires depends only on older ones, and the pipeline can be replayed one
//! instruction at a time, in program order, against calendars of what older µops have taken. That
//! gives the cycles of stepping every stage every cycle, without ever scanning a scheduler. The one
//! liberty is that a unit or result bus held for a later cycle also goes to the older µop.

mod analysis;
mod binding;
mod builder;
mod buses;
mod dependencies;
mod execution;
mod issue;
mod layout;
mod memory;
mod moves;
mod pace;
mod pipeline;
mod probe;
mod recorder;
mod renamer;
mod shape;
mod stations;
mod steady_state;
mod steering;

use portwise_models::pipeline::OutOfOrder;
use portwise_models::timing::Timing;

pub(crate) use shape::Shape;

use crate::back_end::{BackEnd, Engine, Limits};
use crate::block::{Block, Code};
use crate::cells::Namer;
use crate::{Cause, Form, Options, Prediction, Run};
use pipeline::Pipeline;

impl BackEnd for OutOfOrder {
    fn form(&self, timing: &Timing, namer: &mut Namer) -> Result<Form, Cause> {
        builder::form(self, timing, namer)
    }

    fn compares_loads(&self) -> bool {
        self.memory.bank_bytes > 0 || self.memory.two_loads_per_address
    }

    fn engine(&self) -> Box<dyn Engine> {
        Box::new(Pipeline::new(self))
    }

    fn limits(&self, block: &Block) -> Limits {
        analysis::limits(&mut Pipeline::new(self), block)
    }

    fn predict(&self, ports: &[String], block: &Block, options: Options) -> Prediction {
        analysis::predict(self, ports, block, options)
    }
}

impl Engine for Pipeline {
    fn mean_cycles(&mut self, code: Code, run: Run) -> f64 {
        self.replay(code, run)
    }

    fn steady_cycles(&mut self, code: Code) -> f64 {
        steady_state::settle(self, code).cycles
    }
}
