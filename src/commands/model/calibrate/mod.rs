//! `portwise model calibrate`

mod samples;

use portwise_hardware::{self as hardware, Subject};
use portwise_isa::Instruction;
use portwise_models::Core;
use portwise_reports::{Calibrated, Calibration, CalibrationRow};
use portwise_sim as sim;

use crate::arguments::{CpuArgs, FormatArgs};
use crate::error::{Error, Result};
use crate::input;
use crate::output::{self, Outcome};
use crate::timing::{self, TimingArgs};
use samples::{COPIES, Sample};

const EXAMPLES: &str = "\
Examples:
  portwise model calibrate                           one form of each family, on this machine
  portwise model calibrate --all --only multiply     every mnemonic of some families
  portwise model calibrate --cpu haswell --runner 'ssh xeon'";

/// Measure the latency and throughput of each instruction family, beside the model's
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    cpu: CpuArgs,

    /// Time every mnemonic instead of one for each family
    #[arg(long)]
    all: bool,

    /// Only families or instructions whose names contain this
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    only: String,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let model = input::model(args.cpu.cpu.as_deref().unwrap_or("native"))?;
    let Core::OutOfOrder(core) = model.core() else {
        return Err(Error::new("only x86 models can be calibrated")
            .help("`portwise measure --runner` times any ARM loop on a board"));
    };
    let mut samples = samples::samples(core, args.all);
    samples.retain(|each| each.family.contains(&args.only) || text(each).contains(&args.only));
    if samples.is_empty() {
        return Err(Error::new(format!(
            "no family or instruction is named like `{}`",
            args.only
        )));
    }
    let loops: Vec<&Vec<Instruction>> = (samples.iter())
        .flat_map(|sample| sample.latency.iter().chain([&sample.throughput]))
        .collect();
    let names: Vec<String> = loops.iter().map(|code| code[0].to_string()).collect();
    let subjects: Vec<Subject> = (loops.iter().zip(&names))
        .map(|(code, name)| Subject::new(name, code, true))
        .collect();
    let measurements = hardware::measure(&subjects, &args.timing.options())?;
    let timings: Option<Vec<_>> = measurements.iter().map(|found| found.timing).collect();
    let timings = timings.ok_or_else(|| Error::new("QEMU has no timing to calibrate against"))?;
    if timings.iter().any(|timing| timing.is_disturbed) {
        output::warn(timing::DISTURBED);
    }
    let mut figures = Vec::new();
    for (code, timing) in loops.iter().zip(&timings) {
        let predicted = sim::predict(&model, code, true, sim::Options::default())
            .map_err(|error| Error::new(error.cause))?;
        figures.push(Calibrated {
            measured: timing.cycles / COPIES as f64,
            modelled: predicted.cycles / COPIES as f64,
        });
    }
    let mut figures = figures.into_iter();
    let row = |sample: &Sample| CalibrationRow {
        family: sample.family.clone(),
        instruction: text(sample),
        latency: sample.latency.as_ref().and_then(|_| figures.next()),
        throughput: figures.next().unwrap_or_default(),
    };
    Ok(args.format.outcome(&Calibration {
        cpu: model.name().to_owned(),
        families: samples.iter().map(row).collect(),
    }))
}

fn text(sample: &Sample) -> String {
    sample.throughput[0].to_string()
}
