//! What either kind of pipeline can do, and the one place that picks between them.

use std::panic::{RefUnwindSafe, UnwindSafe};

use portwise_models::Model;
use portwise_models::pipeline::Pipeline;
use portwise_models::timing::Timing;

use crate::block::{Block, Code};
use crate::cells::Namer;
use crate::critical_cycle::Cycle;
use crate::port_bound::PortBound;
use crate::{Bounds, Cause, Form, Options, Prediction, Run};

/// A bound that explains this share of the cycles is the bottleneck.
pub(crate) const EXPLAINS: f64 = 0.9;

pub(crate) fn back_end(model: &Model) -> &dyn BackEnd {
    match model.pipeline() {
        Pipeline::OutOfOrder(core) => &**core,
        Pipeline::InOrder(core) => &**core,
    }
}

/// Implemented by a pipeline's parameters.
pub(crate) trait BackEnd {
    /// Lays a timing out for the inner loop.
    fn form(&self, timing: &Timing, namer: &mut Namer) -> Result<Form, Cause>;
    /// Whether the addresses of loads matter even where there is no store.
    fn compares_loads(&self) -> bool {
        true
    }
    fn engine(&self) -> Box<dyn Engine>;
    fn limits(&self, block: &Block) -> Limits;
    fn predict(&self, ports: &[String], block: &Block, options: Options) -> Prediction;
}

/// A pipeline's state, which can replay one block after another.
pub(crate) trait Engine: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn mean_cycles(&mut self, code: Code, run: Run) -> f64;
    fn steady_cycles(&mut self, code: Code) -> f64;
    /// See [`crate::Simulator::haste`].
    fn haste(&self) -> f64 {
        0.0
    }
}

/// The bounds, with what sets each.
pub(crate) struct Limits {
    pub ports: PortBound,
    pub front_end: f64,
    pub chain: Cycle,
}

impl Limits {
    pub fn bounds(&self) -> Bounds {
        Bounds {
            ports: self.ports.cycles,
            front_end: self.front_end,
            latency: self.chain.cycles_per_iteration(),
        }
    }
}
