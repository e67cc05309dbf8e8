//! `portwise kernel emit`

use std::path::PathBuf;

use super::build::{BuildArgs, prepare_folder};
use crate::arguments::FormatArgs;
use crate::error::Result;
use crate::output::Outcome;

/// Write a complete kernel, scheduled for one core
///
/// The files build with `cc -O2 -c DIR/*.c DIR/*.S`. The search covers the design choices that
/// --option leaves open. Nothing is written until the limb bounds are proved and the assembly is
/// verified.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    #[command(flatten)]
    build: BuildArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let plan = args.build.plan()?;
    prepare_folder(&args.output)?;
    let mut built = plan.schedule()?;
    built.report.files = built.write(&args.output)?;
    Ok(args.format.outcome(&built.report))
}
