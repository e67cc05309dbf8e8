//! From the simulator's answer to the plain result that reports show.

use std::path::Path;

use portwise_asm::MAX_REGION_INSTRUCTIONS;
use portwise_isa::{Chain, Function, Instruction, Region, Syntax};
use portwise_models::Model;
use portwise_reports as reports;
use portwise_sim as sim;

use crate::error::{Error, Result};
use crate::{input, notes};

/// A timeline shows whole iterations, as many as make about this many rows.
const TIMELINE_ROWS: usize = 24;
const MOST_TIMELINE_ITERATIONS: usize = 4;

/// What to work out beyond cycles, bounds and port pressure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extras {
    /// The critical chain and the what-if lines.
    pub causes: bool,
    /// Which ports are busy in each cycle. Plots need this.
    pub occupancy: bool,
    /// When each instruction issues, executes and retires.
    pub timeline: bool,
}

impl Extras {
    /// What an HTML page shows.
    pub const ALL: Self = Self {
        causes: true,
        occupancy: true,
        timeline: true,
    };
}

/// Predicts regions of one file on one core.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub model: &'a Model,
    /// Named in errors about instructions that have no source line.
    pub file: &'a Path,
    pub syntax: Syntax,
    pub extras: Extras,
    /// What each call of a function without a loop takes from the call before.
    pub chains: &'a [Chain],
}

impl<'a> Predictor<'a> {
    /// With no extras, and x86 instructions in AT&T syntax.
    pub fn new(model: &'a Model, file: &'a Path) -> Self {
        Self {
            model,
            file,
            syntax: Syntax::Att,
            extras: Extras::default(),
            chains: &[],
        }
    }

    pub fn predict(&self, function: &Function, region: &Region) -> Result<reports::Prediction> {
        let instructions = input::instructions(function, region);
        if instructions.len() > MAX_REGION_INSTRUCTIONS {
            let cause = format!(
                "`{}` has over {MAX_REGION_INSTRUCTIONS} instructions",
                region.name
            );
            return Err(Error::in_file(self.file, cause));
        }
        let path = sim::path(instructions, Some(region.range.start), region.is_loop);
        let (model, options) = (self.model, self.options(region));
        let calls = region.is_call(function).then_some(self.chains);
        let found = match calls {
            Some(chains) => sim::predict_calls(model, instructions, &path, chains, options),
            None => sim::predict_path(model, instructions, &path, region.is_loop, options),
        }
        .map_err(|error| self.refusal(region, instructions.get(error.index), &error))?;
        let ports = || self.model.ports().iter().cloned();
        let link = |link: &sim::Link| reports::ChainLink {
            instruction: link.index,
            latency: link.cycles.into(),
        };
        let what_if = |case: &sim::WhatIf| reports::WhatIf {
            change: format!("{} were no limit", case.lifted),
            cycles: case.cycles,
        };
        // The simulator records several iterations where they differ.
        let one_iteration = || {
            found
                .occupancy
                .iter()
                .take(found.cycles.ceil().max(1.0) as usize)
        };
        let strip = |(port, name): (usize, String)| {
            (
                name,
                one_iteration().map(|cycle| cycle[port].is_some()).collect(),
            )
        };
        Ok(reports::Prediction {
            region: input::describe(function, region, self.model.name()),
            cycles: found.cycles,
            bounds: reports::Bounds {
                ports: found.bounds.ports,
                front_end: found.bounds.front_end,
                latency: found.bounds.latency,
            },
            ports: reports::Ports(ports().zip(found.pressure.iter().copied()).collect()),
            bottleneck: found.bottleneck.text.clone(),
            is_loop: region.is_loop,
            pressure: (instructions.iter().zip(&found.instructions))
                .map(|(instruction, cost)| self.pressure(instruction, cost))
                .collect(),
            critical_chain: found.critical_chain.iter().map(link).collect(),
            what_if: found.what_ifs.iter().map(what_if).collect(),
            notes: notes::of(instructions, &path, region.is_loop, calls),
            timeline: self.extras.timeline.then(|| reports::Timeline {
                rows: found.timeline.iter().map(timeline_row).collect(),
            }),
            occupancy: self.extras.occupancy.then(|| reports::Occupancy {
                ports: ports().enumerate().map(strip).collect(),
            }),
        })
    }

    fn refusal(&self, region: &Region, at: Option<&Instruction>, cause: &sim::Error) -> Error {
        match at {
            Some(instruction) if instruction.origin.is_some() => {
                Error::at(self.file, instruction, cause)
            }
            _ => Error::in_file(self.file, format!("{}: {cause}", region.name)),
        }
    }

    fn options(&self, region: &Region) -> sim::Options {
        let iterations = TIMELINE_ROWS.div_ceil(region.range.len().max(1));
        let iterations = iterations.min(MOST_TIMELINE_ITERATIONS) as u32;
        sim::Options {
            timeline: if self.extras.timeline { iterations } else { 0 },
            occupancy: self.extras.occupancy,
            critical_chain: self.extras.causes,
            what_ifs: self.extras.causes,
        }
    }

    /// The text is the decoded instruction's, since one source line may stand for many.
    fn pressure(
        &self,
        instruction: &Instruction,
        cost: &sim::Cost,
    ) -> reports::InstructionPressure {
        let text = instruction.text_in(self.syntax);
        reports::InstructionPressure {
            line: instruction.origin.as_ref().map(|origin| origin.line),
            mnemonic: text
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .to_owned(),
            text,
            ports: cost.pressure.clone(),
        }
    }
}

fn timeline_row(event: &sim::Event) -> reports::TimelineRow {
    reports::TimelineRow {
        iteration: event.iteration as usize,
        instruction: event.index,
        issued: event.issued.into(),
        started: event.started.into(),
        finished: event.finished.into(),
        retired: event.retired.into(),
        stall: event.stall.as_ref().map(ToString::to_string),
    }
}
