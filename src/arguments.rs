//! Groups of options that mean the same in every command. Use them with `#[command(flatten)]`.

use std::path::PathBuf;

use clap::Args;
use portwise_reports::Report;

use crate::output::Outcome;

#[derive(Clone, Debug, Args)]
pub struct CpuArgs {
    /// The core: a name from `portwise model list`, `native`, or the path of a model file
    /// [default: native]
    #[arg(long, aliases = ["mcpu", "arch"], value_name = "CPU")]
    pub cpu: Option<String>,
}

/// How to assemble a file, and which of its regions to work on.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Input")]
pub struct SourceArgs {
    /// Only look in this function
    #[arg(long, value_name = "NAME")]
    pub symbol: Option<String>,

    /// The loop that starts at this label [default: marked regions, or every innermost loop]
    #[arg(long = "loop", value_name = "LABEL")]
    pub label: Option<String>,

    /// Define a preprocessor macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,

    /// Look for included files in this folder
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Args)]
pub struct FormatArgs {
    /// Print the result as one JSON object
    #[arg(long, help_heading = "Output")]
    pub json: bool,
}

impl FormatArgs {
    /// `report` in the format that the user chose.
    pub fn outcome(self, report: &impl Report) -> Outcome {
        if self.json {
            Outcome::verbatim(portwise_reports::json(report))
        } else {
            Outcome::styled(report.text())
        }
    }
}
