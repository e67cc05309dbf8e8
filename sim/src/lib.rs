//! Replays a region on a model of a core, cycle by cycle, and works out what bounds it.
//!
//! [`predict`] explains one region. A search that tries many orders of the same instructions looks
//! each up once as a [`Form`], and hands [`Placed`] copies to a [`Simulator`].

mod addresses;
mod back_end;
mod block;
mod cells;
mod compat;
mod critical_cycle;
mod form;
mod front_end;
mod in_order;
mod out_of_order;
mod path;
mod port_bound;
mod prediction;
mod ranking;
mod simulator;
mod window;

use portwise_isa::{Caller, Chain, Instruction};
use portwise_models::Model;

pub use addresses::locations;
pub use form::{Form, Location, Placed};
pub use path::{Visit, path};
pub use portwise_models::{MicroOp, Port, PortSet, Ports, Uop};
pub use prediction::{
    Bottleneck, Bounds, Cause, Cost, Error, Event, Limit, Link, Options, Prediction, Stall, Start,
    WhatIf,
};
pub use ranking::kendall_tau;
pub use simulator::{Run, Simulator};

use back_end::back_end;
use block::Block;

/// The steady-state cycles of one pass over `instructions`, and why.
///
/// A loop ends in a taken branch to its start, which lies on a 64-byte boundary; any other block is
/// repeated in line without end. A loop's other branches go as [`path`] says. Registers may be virtual.
pub fn predict(
    model: &Model,
    instructions: &[Instruction],
    is_loop: bool,
    options: Options,
) -> Result<Prediction, Error> {
    let path = path(instructions, None, is_loop);
    predict_path(model, instructions, &path, is_loop, options)
}

/// As [`predict`], along a [`path`] through the instructions.
pub fn predict_path(
    model: &Model,
    instructions: &[Instruction],
    path: &[Visit],
    is_loop: bool,
    options: Options,
) -> Result<Prediction, Error> {
    let block = Block::along(model, instructions, path, is_loop)?;
    let mut prediction = back_end(model).predict(model.ports(), &block, options);
    path::spread(&mut prediction, path, instructions.len());
    Ok(prediction)
}

/// As [`predict_path`], for one call of a function among many in a row. The cycles include the call,
/// and setting again each argument that the function overwrites.
pub fn predict_calls(
    model: &Model,
    function: &[Instruction],
    path: &[Visit],
    chains: &[Chain],
    options: Options,
) -> Result<Prediction, Error> {
    let Some(last) = function.len().checked_sub(1) else {
        return predict_path(model, function, path, false, options);
    };
    // They make a loop, whose last branch is the call.
    let code = [function, &Caller::between_calls(function, chains)].concat();
    let between = (function.len()..code.len()).map(|index| Visit {
        index,
        is_taken: false,
    });
    let path = Vec::from_iter(path.iter().copied().chain(between));
    let mut found = predict_path(model, &code, &path, true, options).map_err(|error| Error {
        index: error.index.min(last),
        ..error
    })?;
    found.instructions.truncate(function.len());
    found.timeline.retain(|it| it.index <= last);
    found.critical_chain.retain(|it| it.index <= last);
    let starts = found.occupancy.iter_mut().flatten().flatten();
    starts.for_each(|index| *index = last.min(*index));
    Ok(found)
}

/// The bounds of [`predict`] alone.
pub fn bounds(model: &Model, instructions: &[Instruction], is_loop: bool) -> Result<Bounds, Error> {
    let block = Block::new(model, instructions, is_loop)?;
    Ok(back_end(model).limits(&block).bounds())
}

/// The ports that set [`Bounds::ports`]. [`Limit::Ports`] has only those among the first 16.
pub fn tightest_ports(
    model: &Model,
    instructions: &[Instruction],
    is_loop: bool,
) -> Result<Ports, Error> {
    let block = Block::new(model, instructions, is_loop)?;
    Ok(back_end(model).limits(&block).ports.ports)
}
