//! `portwise schedule`

use std::path::PathBuf;

use portwise::{Error, Result, ScheduleOptions, Scheduled, Source, Unroll};
use portwise_reports::{ByLine, Rated};

use crate::arguments::{ChainArgs, CpuArgs, FormatArgs, SourceArgs};
use crate::declarations::DeclarationArgs;
use crate::drawings::DrawingArgs;
use crate::output::{self, Outcome, Status};
use crate::search_options::SearchArgs;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  portwise schedule loop.s -o faster.s                      ten seconds, for this machine's core
  portwise schedule ladder.S -DAVX --loop .Lstep --cpu haswell --time 1m -o ladder.S
  portwise schedule foo.c -o foo.s -- -O3 -mavx2            compile it, and write faster assembly
  portwise schedule loop.s --unroll auto --no-alias rdi -o faster.s
  portwise schedule loop.s --measure -o faster.s            let this machine rank the best few
  portwise schedule loop.s --steps 100000 --seed 7 -o 7.s   the same result on every run
  portwise schedule loop.s --pick 1.s 2.s 3.s -o best.s     verify several results, keep the best

Ctrl-C ends the search and writes the best verified schedule so far.";

/// Rewrite a loop to take fewer cycles, and prove that it computes the same
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An assembly source, a C, C++ or Rust file, or a kernel over virtual registers; `-` is standard input
    file: PathBuf,

    /// Where to write the assembly, which may be the input itself if that is assembly
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// Instead of searching, verify these rewrites of FILE and keep the best
    #[arg(long, value_name = "CANDIDATE", num_args = 1.., conflicts_with_all = ["time", "steps"])]
    pick: Vec<PathBuf>,

    /// Registers that keep exactly the use that the source gives them
    #[arg(long, value_name = "REG,...", value_delimiter = ',')]
    reserve: Vec<String>,

    /// Let loops make N iterations at once and start later ones early, with new branches on the
    /// trip count; `auto` tries several N
    #[arg(long, value_name = "N|auto", value_parser = unroll, conflicts_with = "pick")]
    unroll: Option<Unroll>,

    /// How far a loop, or a function that is written anew, may grow the stack frame; 0 forbids it
    #[arg(long, value_name = "BYTES", default_value_t = ScheduleOptions::default().max_stack)]
    max_stack: u32,

    /// Rank the input and the best schedules by this shell command. It builds the file that
    /// $PORTWISE_CANDIDATE names, runs it, and prints its time last
    #[arg(long, value_name = "CMD", conflicts_with = "measure")]
    bench: Option<String>,

    /// Spend no time on finding options that would help
    #[arg(long)]
    no_hints: bool,

    #[command(flatten)]
    cpu: CpuArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    calls: ChainArgs,

    #[command(flatten)]
    search: SearchArgs,

    #[command(flatten)]
    declarations: DeclarationArgs,

    #[command(flatten)]
    drawings: DrawingArgs,

    #[command(flatten)]
    format: FormatArgs,
}

fn unroll(text: &str) -> std::result::Result<Unroll, &'static str> {
    match text.parse() {
        Ok(passes @ 1..=32) => Ok(Unroll::By(passes)),
        _ if text == "auto" => Ok(Unroll::Auto),
        _ => Err("give `auto`, or a number from 1 to 32"),
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    output::prepare(&args.output)?;
    args.drawings
        .check([&args.file, &args.output].into_iter().chain(&args.pick))?;
    let mut options = ScheduleOptions::default();
    options.cpu.clone_from(&args.cpu.cpu);
    options.declared = args.declarations.declared();
    options.reserve.clone_from(&args.reserve);
    options.unroll = args.unroll.unwrap_or_default();
    options.chain.clone_from(&args.calls.chain);
    options.bench.clone_from(&args.bench);
    options.max_stack = args.max_stack;
    options.hints = !args.no_hints;
    options.effort = args.search.effort();
    options.extras = args.drawings.extras();
    let (source, control) = (args.source.of(&args.file), terminal::interruptible());
    if source.is_compiled() && Source::file(&args.output).is_compiled() {
        let cause =
            "the result is assembly, so it cannot take the place of a source; name a .s file";
        return Err(Error::in_file(&args.output, cause));
    }
    let scheduled = match args.pick.as_slice() {
        [] => Some(portwise::schedule(&source, &options, &control)?),
        candidates => portwise::pick(&source, candidates, &options, &control)?,
    };
    let Some(Scheduled {
        verified,
        mut report,
        source_lines,
        ..
    }) = scheduled
    else {
        output::print_error(&Error::in_file(
            &args.output,
            "not written: no candidate is equivalent to the input",
        ));
        return Ok(Outcome::verbatim(String::new()).with_status(Status::Failed));
    };
    verified.write(&args.output)?;
    for region in &mut report.regions {
        region.result.output = Some(args.output.display().to_string());
    }
    args.drawings.write(
        || report.plot(),
        || report.html(&args.file.display().to_string()),
    )?;
    let region = report.regions.first().map(|first| &first.result.region);
    let standings = portwise::model::standing(options.cpu.as_deref(), region)?;
    let report = ByLine::new(Rated::new(&report, &standings), source_lines);
    Ok(args.format.outcome(&report))
}
