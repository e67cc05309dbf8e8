//! `portwise measure`

use std::path::PathBuf;

use portwise_hardware::{self as hardware, Subject};
use portwise_isa::Architecture;
use portwise_models::Model;
use portwise_reports::{Measurement, Regions};

use crate::arguments::{CpuArgs, FormatArgs, SourceArgs};
use crate::error::Result;
use crate::input::{self, Input};
use crate::output::{self, Outcome};
use crate::timing::{self, TimingArgs};

const EXAMPLES: &str = "\
Examples:
  portwise measure loop.s                            every innermost loop, in turn, on this machine
  portwise measure ladder.S -DAVX --loop .Lstep --time 2s
  portwise measure neon.S --runner 'ssh board'       on an ARM board, which needs only a shell";

/// Time a loop on this machine, or on another
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Assembly, a disassembly listing, an object, a library or a program; `-` is standard input
    file: PathBuf,

    #[command(flatten)]
    cpu: CpuArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let named = args.cpu.cpu.as_deref().map(Model::load).transpose()?;
    let input = Input::load(
        &args.file,
        &args.source,
        named.as_ref().map(Model::architecture),
    )?;
    let subjects: Vec<Subject> = (input.regions.iter())
        .map(|(function, region)| Subject::of(function, region))
        .collect();
    let measurements = hardware::measure(&subjects, &args.timing.options()).map_err(|error| {
        let located = timing::error(&input.path, &error);
        match subjects.len() > 1 && error.instruction().is_some() {
            true => located.help("--loop or --symbol picks one of the other regions"),
            false => located,
        }
    })?;
    let machine = machine(args, named.as_ref(), input.unit.architecture())?;
    let regions = (input.regions.iter().zip(&measurements))
        .map(|((function, region), found)| Measurement {
            region: input::describe(function, region, &machine),
            cycles: found.timing.map(|timing| timing.cycles),
            spread: found.timing.map(|timing| timing.spread),
            method: timing::method(found.timing.as_ref()),
            notes: timing::notes(found),
        })
        .collect();
    Ok(args.format.outcome(&Regions { regions }))
}

/// What the code ran on. Only the user knows what lies behind a runner, and says so with `--cpu`.
fn machine(args: &Args, named: Option<&Model>, architecture: Architecture) -> Result<String> {
    if let Some(runner) = &args.timing.runner {
        return Ok(named.map_or(runner.as_str(), Model::name).to_owned());
    }
    if hardware::host() != Some(architecture) {
        return Ok("qemu".to_owned());
    }
    let native = Model::load("native")?;
    let host = if native.warning().is_none() {
        native.name()
    } else {
        "native"
    };
    if let Some(other) = named.filter(|named| named.name() != native.name()) {
        output::warn(format!(
            "the code ran on this machine, which is not {}; --runner reaches another",
            other.name()
        ));
    }
    Ok(host.to_owned())
}
