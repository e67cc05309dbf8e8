//! `portwise kernel show`

use super::KernelArgs;
use crate::error::{Error, Result};
use crate::output::Outcome;

/// Print a kernel's loop over virtual registers, in the form that `portwise schedule` reads
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    kernel: KernelArgs,

    /// Which loop, where a kernel has several [default: the hottest]
    #[arg(long = "loop", value_name = "LABEL")]
    label: Option<String>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let definition = args.kernel.definition()?;
    let kernel = definition.build(&definition.options(&args.kernel.settings())?)?;
    let programs = || kernel.routines.iter().map(|routine| &routine.program);
    let program = programs().find(|program| {
        args.label
            .as_ref()
            .is_none_or(|label| *label == program.loop_name)
    });
    let program = program.ok_or_else(|| {
        let labels: Vec<_> = programs()
            .map(|program| program.loop_name.as_str())
            .collect();
        Error::new(format!(
            "{} has no loop `{}`",
            definition.name,
            args.label.as_deref().unwrap_or_default()
        ))
        .help(format!("it has {}", labels.join(", ")))
    })?;
    Ok(Outcome::verbatim(portwise_asm::kernel_text(program)))
}
