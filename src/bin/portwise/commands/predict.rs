//! `portwise predict`

use std::path::{Path, PathBuf};

use clap::ArgGroup;
use portwise::{Error, PredictOptions, Predicted, Result};
use portwise_reports::{ByLine, Rated};

use crate::arguments::{ChainArgs, FormatArgs, SourceArgs};
use crate::drawings::DrawingArgs;
use crate::output::{self, Outcome, Status};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  portwise predict loop.s                            every innermost loop, on this machine's core
  portwise predict ladder.S -DAVX --loop .Lstep      one loop of a file that needs a macro
  portwise predict libfoo.a --symbol foo --cpu haswell,skylake,znver3
  portwise predict foo.c --timeline -- -O3 -mavx2    compile it, and report by source line too
  perf annotate --stdio -s foo | portwise predict -
  portwise predict loop.s --html loop.html --plot loop.svg
  portwise predict --hex 480fafc0480fafc0 --cpu HSW
  portwise predict --batch blocks.csv --cpu skylake > cycles.csv";

const ERRORS_SHOWN: usize = 5;

/// Predict the cycles of a loop on a core, and say what limits it
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("code").required(true))]
pub struct Args {
    /// Assembly, C, C++, Rust, a listing, an object, a library or a program; `-` is standard input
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

    #[command(flatten)]
    calls: ChainArgs,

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

pub fn run(args: &Args) -> Result<Outcome> {
    if let Some(path) = &args.batch {
        return batch(path, &args.cpu);
    }
    args.drawings.check(&args.file)?;
    let mut options = PredictOptions::default();
    options.chain.clone_from(&args.calls.chain);
    options.cpus.clone_from(&args.cpu);
    options.extras = args.drawings.extras();
    options.extras.causes |= args.full || args.timeline || args.format.json;
    options.extras.timeline |= args.timeline;
    let (source, control) = (
        args.file.as_deref().map(|it| args.source.of(it)),
        terminal::plain(),
    );
    let Predicted {
        mut report,
        failures: mut errors,
        standings,
        source_lines,
        ..
    } = match &source {
        Some(source) => portwise::predict(source, &options, &control)?,
        None => portwise::predict_hex(args.hex.as_deref().unwrap_or_default(), &options, &control)?,
    };
    report.in_full = args.full;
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

    let title = source.map_or("--hex".to_owned(), |it| it.path().display().to_string());
    args.drawings.write(
        || report.plot(),
        || Rated::new(&report, &standings).html(&title),
    )?;
    if !args.timeline {
        report
            .regions
            .iter_mut()
            .flatten()
            .for_each(|each| each.timeline = None);
    }
    let report = ByLine::new(Rated::new(&report, &standings), source_lines);
    Ok(args.format.outcome(&report).with_status(status))
}

fn batch(path: &Path, cpus: &[String]) -> Result<Outcome> {
    let (table, failures) = portwise::model::predict_blocks(path, cpus, &terminal::plain())?;
    failures.iter().for_each(output::print_error);
    Ok(Outcome::verbatim(table))
}
