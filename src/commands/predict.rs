//! `portwise predict`

use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;
use portwise_isa::{Architecture, Function, Region, Syntax};
use portwise_models::Model;
use portwise_reports::Predictions;
use rayon::prelude::*;

use super::batch;
use crate::arguments::{FormatArgs, SourceArgs};
use crate::drawings::DrawingArgs;
use crate::error::{Error, Result};
use crate::input::{self, Input};
use crate::output::{self, Outcome, Status};
use crate::prediction::{Extras, Predictor};

const EXAMPLES: &str = "\
Examples:
  portwise predict loop.s                            every innermost loop, on this machine's core
  portwise predict ladder.S -DAVX --loop .Lstep      one loop of a file that needs a macro
  portwise predict libfoo.a --symbol foo --cpu haswell,skylake,znver3
  cc -O2 -S -o - foo.c | portwise predict - --timeline
  portwise predict loop.s --html loop.html --plot loop.svg
  portwise predict --hex 480fafc0480fafc0 --cpu HSW
  portwise predict --batch blocks.csv --cpu skylake > cycles.csv";

const ERRORS_SHOWN: usize = 5;

/// Predict the cycles of a loop on a core, and say what limits it
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("code").required(true))]
pub struct Args {
    /// Assembly, a disassembly listing, an object, a library or a program; `-` is standard input
    #[arg(group = "code")]
    file: Option<PathBuf>,

    /// Predict this machine code instead of a file
    #[arg(
        long,
        group = "code",
        value_name = "BYTES",
        conflicts_with = "SourceArgs"
    )]
    hex: Option<String>,

    /// Predict the machine code in the first field of each line, and print `hex,cycles`
    #[arg(
        long,
        group = "code",
        value_name = "FILE.csv",
        conflicts_with_all = ["SourceArgs", "DrawingArgs", "timeline", "full", "json"]
    )]
    batch: Option<PathBuf>,

    /// The core: a name from `portwise model list`, `native`, or the path of a model file.
    /// Several stand side by side [default: native]
    #[arg(long, aliases = ["mcpu", "arch"], value_name = "CPU", value_delimiter = ',')]
    cpu: Vec<String>,

    #[command(flatten)]
    source: SourceArgs,

    /// Show when each instruction issues, executes and retires
    #[arg(long, help_heading = "Output")]
    timeline: bool,

    /// List every region and instruction instead of summarising
    #[arg(long, help_heading = "Output")]
    full: bool,

    #[command(flatten)]
    drawings: DrawingArgs,

    #[command(flatten)]
    format: FormatArgs,
}

/// The regions to predict, from a file or from `--hex`.
struct Code {
    path: PathBuf,
    syntax: Syntax,
    architecture: Architecture,
    regions: Vec<(Arc<Function>, Region)>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut models = named_models(&args.cpu)?;
    if let Some(path) = &args.batch {
        return batch::run(path, models);
    }
    args.drawings.check(&args.file)?;
    let code = load(args, models.first().map(Model::architecture))?;
    if models.is_empty() {
        models.push(input::default_model(code.architecture)?);
    }

    let (mut report, mut errors) = predict_all(args, &code, &models);
    // What could be predicted is still shown, but the run counts as failed.
    let status = if errors.is_empty() {
        Status::Done
    } else {
        Status::BadInput
    };
    if !args.full && errors.len() > ERRORS_SHOWN + 1 {
        let more = errors.len() - ERRORS_SHOWN;
        errors.truncate(ERRORS_SHOWN);
        errors.push(Error::new(format!(
            "{more} more regions cannot be predicted; --full lists them"
        )));
    }
    let fatal = errors.pop_if(|_| report.regions.is_empty());
    errors.iter().for_each(output::print_error);
    if let Some(error) = fatal {
        return Err(error);
    }

    let title = code.path.display().to_string();
    args.drawings
        .write(|| report.plot(), || report.html(&title))?;
    if !args.timeline {
        report
            .regions
            .iter_mut()
            .flatten()
            .for_each(|each| each.timeline = None);
    }
    Ok(args.format.outcome(&report).with_status(status))
}

fn named_models(names: &[String]) -> Result<Vec<Model>> {
    let models: Vec<_> = names
        .iter()
        .map(|name| input::model(name.trim()))
        .collect::<Result<_>>()?;
    match models
        .iter()
        .find(|model| model.architecture() != models[0].architecture())
    {
        Some(other) => Err(Error::new(format!(
            "{} and {} do not run the same code",
            models[0].name(),
            other.name()
        ))),
        None => Ok(models),
    }
}

fn load(args: &Args, architecture: Option<Architecture>) -> Result<Code> {
    if let Some(path) = &args.file {
        let Input {
            path,
            unit,
            regions,
        } = Input::load(path, &args.source, architecture)?;
        return Ok(Code {
            path,
            syntax: unit.syntax(),
            architecture: unit.architecture(),
            regions,
        });
    }
    let architecture = architecture.unwrap_or(Architecture::X86);
    let hex = args.hex.as_deref().unwrap_or_default();
    let (function, region) = portwise_asm::decode_hex(hex, architecture)?;
    Ok(Code {
        path: "--hex".into(),
        syntax: Syntax::Att,
        architecture,
        regions: vec![(function.into(), region)],
    })
}

fn predict_all(args: &Args, code: &Code, models: &[Model]) -> (Predictions, Vec<Error>) {
    let is_page = args.drawings.html.is_some();
    let is_overview = code.regions.len() * models.len() > 1;
    let extras = Extras {
        causes: !is_overview || is_page || args.full || args.timeline || args.format.json,
        occupancy: is_page || args.drawings.plot.is_some(),
        timeline: is_page || args.timeline,
    };
    let on_each_core = |(function, region): &(Arc<Function>, Region)| -> Vec<_> {
        let predictor = |model| Predictor {
            model,
            file: &code.path,
            syntax: code.syntax,
            extras,
        };
        models
            .iter()
            .map(|model| predictor(model).predict(function, region))
            .collect()
    };
    let results: Vec<_> = code.regions.par_iter().map(on_each_core).collect();

    let mut errors = Vec::new();
    let successes = |results: Vec<Result<_>>| -> Vec<_> {
        let kept = results
            .into_iter()
            .map(|result| result.map_err(|error| errors.push(error)));
        kept.flatten().collect()
    };
    let regions = results
        .into_iter()
        .map(successes)
        .filter(|cores| !cores.is_empty())
        .collect();
    (
        Predictions {
            regions,
            in_full: args.full,
        },
        errors,
    )
}
