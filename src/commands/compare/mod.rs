//! `portwise compare`

mod llvm_mca;

use std::path::PathBuf;

use portwise_hardware::{self as hardware, Subject};
use portwise_models::Model;
use portwise_reports::{Comparison, Regions};

use crate::arguments::{CpuArgs, FormatArgs, SourceArgs};
use crate::error::Result;
use crate::input;
use crate::output::Outcome;
use crate::prediction::{Extras, Predictor};
use crate::timing::{self, TimingArgs};
use llvm_mca::LlvmMca;

const EXAMPLES: &str = "\
Examples:
  portwise compare loop.s                            both predictions, and the measurement
  portwise compare ladder.S --loop .Lstep --cpu haswell
  portwise compare loop.s --cpu haswell --runner 'ssh xeon'";

/// Set our prediction beside llvm-mca's and, for this machine's core, beside a measurement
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

    /// Do not run the code
    #[arg(long, conflicts_with = "runner", help_heading = "Measuring")]
    no_measure: bool,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (input, model) = input::load(&args.file, &args.source, &args.cpu)?;
    let llvm_mca = LlvmMca::find()?;
    let predictor = Predictor {
        model: &model,
        file: &input.path,
        syntax: input.unit.syntax(),
        extras: Extras::default(),
    };
    let mut regions = Vec::new();
    for (function, region) in &input.regions {
        let ours = predictor.predict(function, region)?;
        let theirs = llvm_mca.cycles(input::instructions(function, region), model.name());
        regions.push(Comparison {
            region: ours.region,
            cycles: ours.cycles,
            llvm_mca: theirs.as_ref().ok().copied(),
            llvm_version: llvm_mca.version,
            notes: theirs.err().into_iter().collect(),
            ..Comparison::default()
        });
    }
    if !args.no_measure && (args.timing.runner.is_some() || is_host(&model)?) {
        let subjects =
            (input.regions.iter()).map(|(function, region)| Subject::of(function, region));
        add_measurements(
            &mut regions,
            &subjects.collect::<Vec<_>>(),
            &args.timing.options(),
        );
    }
    Ok(args.format.outcome(&Regions { regions }))
}

fn is_host(model: &Model) -> Result<bool> {
    let native = Model::load("native")?;
    Ok(native.name() == model.name() && (native.warning().is_none() || model.warning().is_some()))
}

/// A region that cannot be run still has its predictions, and does not hold the others back.
fn add_measurements(regions: &mut [Comparison], subjects: &[Subject], options: &hardware::Options) {
    match hardware::measure(subjects, options) {
        Ok(measurements) => {
            for (region, found) in regions.iter_mut().zip(&measurements) {
                region.measured = found.timing.map(|timing| timing.cycles);
                region.spread = found.timing.map(|timing| timing.spread);
                region
                    .notes
                    .extend(found.timing.is_none().then(|| timing::method(None)));
                region.notes.extend(timing::notes(found));
            }
        }
        Err(error) if subjects.len() == 1 => {
            regions[0].notes.push(format!("not measured: {error}"))
        }
        Err(_) => {
            let half = subjects.len() / 2;
            let options = hardware::Options {
                time: options.time / 2,
                ..options.clone()
            };
            add_measurements(&mut regions[..half], &subjects[..half], &options);
            add_measurements(&mut regions[half..], &subjects[half..], &options);
        }
    }
}
