//! `portwise measure`

use std::path::PathBuf;

use portwise::{MeasureOptions, Result};

use crate::arguments::{ChainArgs, CpuArgs, FormatArgs, SourceArgs, TimingArgs};
use crate::output::Outcome;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  portwise measure loop.s                            every innermost loop, in turn, on this machine
  portwise measure ladder.S -DAVX --loop .Lstep --time 2s
  portwise measure foo.rs --symbol foo -- -Ctarget-cpu=native
  portwise measure neon.S --runner 'ssh board'       on an ARM board, which needs only a shell";

/// Time a loop on this machine, or on another
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Assembly, C, C++, Rust, a listing, an object, a library or a program; `-` is standard input
    file: PathBuf,

    #[command(flatten)]
    cpu: CpuArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    calls: ChainArgs,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut options = MeasureOptions::default();
    options.cpu.clone_from(&args.cpu.cpu);
    options.chain.clone_from(&args.calls.chain);
    options.stopwatch = args.timing.stopwatch();
    let report = portwise::measure(&args.source.of(&args.file), &options, &terminal::plain())?;
    Ok(args.format.outcome(&report))
}
