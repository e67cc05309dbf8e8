//! What reproducing any paper needs: building, bounding and scheduling kernels, and noting figures.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use indicatif::ProgressBar;
use portwise_isa::{Instruction, Program, Syntax};
use portwise_kernels::{Definition, Routine};
use portwise_models::Model;
use portwise_reports::{Basis, Figure, Prediction, Reproduction};
use portwise_scheduler::{Budget, Compiled, Progress, Search};

use crate::error::{Error, Result};
use crate::prediction::{Extras, Predictor};
use crate::progress;

/// The progress bar's units for one search.
const TICKS: u64 = 100;
/// This many calls of [`Study::glance`] count as one search.
pub const GLANCES: u32 = 10;

pub struct Study {
    pub reproduction: Reproduction,
    paper: &'static str,
    group: String,
    time_for_each: Duration,
    bar: ProgressBar,
}

impl Study {
    /// Shares `time` among this many calls of [`Self::scheduled`].
    pub fn new(time: Duration, searches: u32) -> Self {
        Self {
            reproduction: Reproduction::default(),
            paper: "",
            group: String::new(),
            time_for_each: time / searches,
            bar: progress::bar("scheduling", u64::from(searches) * TICKS),
        }
    }

    pub fn finish(self) -> Reproduction {
        self.reproduction
    }

    /// Starts a heading for the figures that follow.
    pub fn group(&mut self, paper: &'static str, group: impl Into<String>) {
        (self.paper, self.group) = (paper, group.into());
    }

    pub fn figure(
        &mut self,
        basis: Basis,
        section: &str,
        name: &str,
        published: impl Into<Option<u32>>,
        ours: impl Into<f64>,
    ) {
        self.reproduction.figures.push(Figure {
            paper: self.paper.to_owned(),
            section: section.to_owned(),
            name: name.to_owned(),
            published: published.into().map(f64::from),
            ours: ours.into(),
            basis,
            group: self.group.clone(),
            note: None,
        });
    }

    /// Says why the last figure differs from the paper's.
    pub fn note(&mut self, note: &str) {
        if let Some(figure) = self.reproduction.figures.last_mut() {
            figure.note = Some(note.to_owned());
        }
    }

    /// The fastest schedule that a search finds for any of the programs.
    pub fn scheduled(&self, model: &Model, programs: &[Program]) -> Result<Prediction> {
        self.search(model, programs, 1)
    }

    /// The cycles after a short search, for a figure that is one of many.
    pub fn glance(&self, model: &Model, program: &Program) -> Result<f64> {
        let programs = std::slice::from_ref(program);
        Ok(self.search(model, programs, GLANCES)?.cycles)
    }

    /// Spends one of so many `parts` of a search's time.
    fn search(&self, model: &Model, programs: &[Program], parts: u32) -> Result<Prediction> {
        let (start, ticks) = (self.bar.position(), TICKS / u64::from(parts));
        let on_progress = |progress: Progress| {
            self.bar
                .set_position(start + (progress.done * ticks as f64) as u64);
            self.bar
                .set_message(format!("{}: {:.1} cycles", self.group, progress.cycles));
        };
        let search = Search {
            budget: Budget::Time(self.time_for_each / parts),
            seed: 0,
            finalists: 1,
            stop: &AtomicBool::new(false),
            on_progress: &on_progress,
        };
        let best = portwise_scheduler::compile(model, programs, &search)?.remove(0);
        self.bar.set_position(start + ticks);
        predict(model, programs, &best)
    }
}

/// The program with its registers allocated and nothing moved.
pub fn in_source_order(model: &Model, program: &Program) -> Result<Prediction> {
    let compiled = portwise_scheduler::allocate_in_order(model, program)?;
    predict(model, std::slice::from_ref(program), &compiled)
}

fn predict(model: &Model, programs: &[Program], compiled: &Compiled) -> Result<Prediction> {
    let program = &programs[compiled.program];
    if let Some(finding) = portwise_verify::implements(program, &compiled.function).finding() {
        return Err(Error::new(format!(
            "the schedule of {} could not be verified: {finding}",
            program.name
        )));
    }
    let predictor = Predictor {
        model,
        file: Path::new(&program.name),
        syntax: Syntax::Att,
        extras: Extras {
            occupancy: true,
            ..Extras::default()
        },
    };
    predictor.predict(&compiled.function, &compiled.region)
}

pub fn definition(name: &str) -> &'static Definition {
    portwise_kernels::find(name).expect("the kernel is built in")
}

/// A kernel's hottest loop under these settings.
pub fn routine(name: &str, settings: &str) -> Result<Routine> {
    let definition = definition(name);
    Ok(definition
        .build(&definition.options(settings)?)?
        .routines
        .remove(0))
}

/// That loop under each set of options that `kernel emit` searches.
pub fn candidates(name: &str) -> Result<Vec<Program>> {
    let candidates = definition(name).candidates("")?.into_iter();
    candidates
        .map(|options| Ok(routine(name, &options.to_string())?.program))
        .collect()
}

/// The cycles that a step's own operations need on the busiest ports, before any spill.
pub fn port_bound(model: &Model, program: &Program) -> Result<f64> {
    let bounds = portwise_sim::bounds(model, &program.step, true);
    Ok(bounds.map_err(|error| Error::new(error.cause))?.ports)
}

/// The longest chain of register dependences in straight-line code.
pub fn latency(model: &Model, instructions: &[Instruction]) -> Result<u32> {
    let prediction = portwise_sim::predict(model, instructions, false, Default::default());
    let costs = prediction
        .map_err(|error| Error::new(error.cause))?
        .instructions;
    let mut ready = HashMap::new();
    for (instruction, cost) in instructions.iter().zip(costs) {
        let effects = instruction.effects();
        let inputs = effects
            .reads
            .iter()
            .filter_map(|read| ready.get(&read.register).copied());
        let done = inputs.max().unwrap_or(0) + cost.latency;
        ready.extend(effects.writes.iter().map(|write| (write.register, done)));
    }
    Ok(ready.into_values().max().unwrap_or(0))
}
