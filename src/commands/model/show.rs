//! `portwise model show`

use portwise_reports::Report;
use serde::Serialize;

use super::list::Summary;
use crate::arguments::FormatArgs;
use crate::error::Result;
use crate::input;
use crate::output::Outcome;

/// Print a model as one file, which can be saved, edited and passed to --cpu
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name from `portwise model list`, `native`, or the path of a model file
    cpu: String,

    /// Print the model's own file, with its comments and without what it takes from its base
    #[arg(long)]
    source: bool,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    summary: Summary,
    file: String,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let model = input::model(&args.cpu)?;
    let file = if args.source {
        model.text().to_owned()
    } else {
        model.complete_text()
    };
    Ok(args.format.outcome(&Shown {
        summary: Summary::of(&model),
        file,
    }))
}

impl Report for Shown {
    fn text(&self) -> String {
        self.file.clone()
    }
}
