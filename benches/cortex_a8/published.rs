//! Predicts published timings from ring's and OpenSSL's unedited sources.

#[path = "rows.rs"]
pub mod rows;
#[path = "trace.rs"]
mod trace;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use portwise_asm::{Input, Options, load};
use portwise_isa::{Architecture, Function, Instruction};
use portwise_models::Model;
use portwise_sim::Simulator;

use self::rows::{ROWS, Row, Source};
use crate::support::{Run, third_party};

/// A row with the instructions of each of its paths.
pub struct Routine {
    pub row: &'static Row,
    traces: Vec<Vec<Instruction>>,
}

impl Routine {
    pub fn all() -> Vec<Self> {
        let mut loaded = HashMap::new();
        let routine = |row: &'static Row| {
            let functions = loaded
                .entry(row.source)
                .or_insert_with(|| functions(row.source));
            let traces = row
                .paths
                .iter()
                .map(|(path, _)| trace::trace(functions, *path));
            Self {
                row,
                traces: traces.collect(),
            }
        };
        ROWS.iter().map(routine).collect()
    }

    /// In the unit of the published figure.
    pub fn predict(&self, model: &Model) -> f64 {
        let mut simulator = Simulator::new(model);
        let cycles = self
            .traces
            .iter()
            .zip(self.row.paths)
            .map(|(trace, (_, count))| {
                let cycles = simulator.cycles(model, trace, true);
                count * cycles.unwrap_or_else(|error| panic!("{}: {error}", self.row.name))
            });
        (cycles.sum::<f64>() + self.row.rest) / self.row.bytes
    }

    /// In per cent, positive where the prediction is too slow.
    pub fn error(&self, model: &Model) -> f64 {
        100.0 * (self.predict(model) / self.row.published - 1.0)
    }
}

pub fn mean_error(routines: &[Routine], model: &Model) -> f64 {
    let errors = routines.iter().map(|routine| routine.error(model).abs());
    errors.sum::<f64>() / routines.len() as f64
}

fn functions(source: Source) -> Vec<Arc<Function>> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut options = Options {
        architecture: Some(Architecture::Arm),
        ..Options::default()
    };
    let file = match source {
        Source::Ring(file) => {
            options.includes = ["include", "pregenerated"]
                .map(|each| third_party("ring", each).into())
                .into();
            PathBuf::from(third_party("ring", "crypto")).join(file)
        }
        Source::OpenSsl(script, version) => {
            let crypto = PathBuf::from(third_party("openssl-src", "openssl/crypto"));
            let file = folder.path().join("generated.S");
            let perl = Command::new("perl")
                .arg(crypto.join(script))
                .arg("linux32")
                .arg(&file)
                .output();
            Run::from(perl.expect("perl is installed")).exits(0);
            options.includes = vec![crypto];
            options.defines = vec![format!("__ARM_ARCH__={version}")];
            file
        }
    };
    let unit = load(Input::Path(&file), &options);
    unit.and_then(|unit| unit.functions())
        .unwrap_or_else(|error| panic!("{error}"))
}
