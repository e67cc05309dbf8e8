//! `portwise kernel list`

use portwise_kernels::{Choice, Definition, KERNELS, Preset};
use portwise_reports::{KernelList, KernelOption, KernelPreset, KernelSummary};

use crate::arguments::FormatArgs;
use crate::error::Result;
use crate::output::Outcome;

/// List the kernels, or the options of one
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this kernel's options and presets
    name: Option<String>,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let definitions = match &args.name {
        Some(name) => vec![super::find(name)?],
        None => KERNELS.to_vec(),
    };
    let kernels = definitions.into_iter().map(summary).collect();
    Ok(args.format.outcome(&KernelList { kernels }))
}

fn summary(definition: &Definition) -> KernelSummary {
    let option = |choice: &Choice| KernelOption {
        name: choice.name.to_owned(),
        values: choice.values.iter().map(ToString::to_string).collect(),
        help: choice.help.to_owned(),
    };
    let preset = |preset: &Preset| KernelPreset {
        name: preset.name.to_owned(),
        settings: preset.settings.to_owned(),
    };
    KernelSummary {
        name: definition.name.to_owned(),
        summary: definition.summary.to_owned(),
        cpu: definition.cpu.to_owned(),
        entry_point: definition.entry_point(),
        options: definition.choices.iter().map(option).collect(),
        presets: definition.presets.iter().map(preset).collect(),
    }
}
