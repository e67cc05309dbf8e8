//! `portwise kernel`

mod build;
mod check;
mod emit;
mod harness;
mod list;
mod show;

use clap::Subcommand;
use portwise_kernels::{Definition, KERNELS};

use crate::error::{Error, Result};
use crate::output::Outcome;

const EXAMPLES: &str = "\
Examples:
  portwise kernel list
  portwise kernel emit kummer-avx2 -o kummer --time 60s
  portwise kernel check kummer-avx --cpu sandybridge --option paper --fresh 10000";

/// List, show, emit and check the built-in cryptographic kernels
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    List(list::Args),
    Show(show::Args),
    Emit(emit::Args),
    Check(check::Args),
}

pub fn run(args: &Args) -> Result<Outcome> {
    match &args.action {
        Action::List(args) => list::run(args),
        Action::Show(args) => show::run(args),
        Action::Emit(args) => emit::run(args),
        Action::Check(args) => check::run(args),
    }
}

/// Which kernel, built how.
#[derive(Debug, clap::Args)]
struct KernelArgs {
    /// A name from `portwise kernel list`
    name: String,

    /// Fix a design choice or apply a preset; `portwise kernel list NAME` shows them
    #[arg(long = "option", value_name = "CHOICE=VALUE|PRESET")]
    options: Vec<String>,
}

impl KernelArgs {
    fn definition(&self) -> Result<&'static Definition> {
        find(&self.name)
    }

    fn settings(&self) -> String {
        self.options.join(",")
    }
}

fn find(name: &str) -> Result<&'static Definition> {
    portwise_kernels::find(name).ok_or_else(|| {
        let names: Vec<_> = KERNELS.iter().map(|kernel| kernel.name).collect();
        Error::new(format!("there is no kernel `{name}`"))
            .help(format!("the kernels are {}", names.join(", ")))
    })
}
