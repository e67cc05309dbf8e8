//! What reproducing any paper needs: building, bounding and scheduling kernels, and noting figures.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use portwise_isa::{Instruction, Program, Syntax};
use portwise_kernels::{Definition, Routine};
use portwise_models::Model;
use portwise_reports::{Basis, Figure, Prediction, Reproduction};
use portwise_scheduler::{Budget, Compiled, Progress, Search};

use crate::control::{Control, Event};
use crate::error::{Error, Result};
use crate::predictor::{Extras, Predictor};

/// This many calls of [`Study::glance`] count as one search.
pub const GLANCES: u32 = 10;

pub struct Study {
    pub reproduction: Reproduction,
    paper: &'static str,
    group: String,
    time_for_each: Duration,
    searches: u32,
    /// The share of the time that is spent.
    done: Cell<f64>,
    control: Control,
}

impl Study {
    /// Shares `time` among this many calls of [`Self::scheduled`].
    pub fn new(time: Duration, searches: u32, control: &Control) -> Self {
        Self {
            reproduction: Reproduction::default(),
            paper: "",
            group: String::new(),
            time_for_each: time / searches,
            searches,
            done: Cell::default(),
            control: control.clone(),
        }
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

    /// The fastest schedule that a search finds for any of the programs, and which one that is.
    pub fn scheduled<'a>(
        &self,
        model: &Model,
        programs: &'a [Program],
    ) -> Result<(Prediction, &'a Program)> {
        self.search(model, programs, 1)
    }

    /// The cycles after a short search, for a figure that is one of many.
    pub fn glance(&self, model: &Model, program: &Program) -> Result<f64> {
        let programs = std::slice::from_ref(program);
        Ok(self.search(model, programs, GLANCES)?.0.cycles)
    }

    /// Spends one of so many `parts` of a search's time.
    fn search<'a>(
        &self,
        model: &Model,
        programs: &'a [Program],
        parts: u32,
    ) -> Result<(Prediction, &'a Program)> {
        let share = f64::from(self.searches * parts).recip();
        let (start, control) = (self.done.replace(self.done.get() + share), &self.control);
        let on_progress = |now: Progress| {
            control.tell(Event::Progress((start + now.done * share).min(1.0)));
            control.tell(Event::Best {
                cycles: now.cycles,
                steps: now.steps,
            });
        };
        let search = Search {
            budget: Budget::Time(self.time_for_each / parts),
            seed: 0,
            finalists: 1,
            stop: control.stop_flag(),
            on_progress: &on_progress,
        };
        let best = portwise_scheduler::compile(model, programs, &search)?.remove(0);
        Ok((predict(model, programs, &best)?, &programs[best.program]))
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
        chains: &[],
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
