//! `portwise model list`

use portwise_isa::Architecture;
use portwise_models::Model;
use portwise_reports::{Align, Report, Table};
use serde::Serialize;

use crate::arguments::FormatArgs;
use crate::error::Result;
use crate::output::Outcome;

/// List the built-in models
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct Models {
    models: Vec<Summary>,
    /// The model that `native` stands for, and whether it is only the nearest.
    native: String,
    native_is_nearest: bool,
}

/// What every model has.
#[derive(Serialize)]
pub(super) struct Summary {
    pub name: String,
    pub description: String,
    pub architecture: &'static str,
    pub aliases: &'static [&'static str],
    pub ports: Vec<String>,
    pub issue_width: u32,
}

impl Summary {
    pub fn of(model: &Model) -> Self {
        Self {
            name: model.name().to_owned(),
            description: model.description().to_owned(),
            architecture: match model.architecture() {
                Architecture::X86 => "x86-64",
                Architecture::Arm => "armv7",
            },
            aliases: model.aliases(),
            ports: model.ports().to_vec(),
            issue_width: model.issue_width(),
        }
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    let summary = |name| Ok(Summary::of(&Model::load(name)?));
    let native = Model::load("native")?;
    Ok(args.format.outcome(&Models {
        models: Model::built_in_names()
            .map(summary)
            .collect::<Result<_>>()?,
        native: native.name().to_owned(),
        native_is_nearest: native.warning().is_some(),
    }))
}

impl Report for Models {
    fn text(&self) -> String {
        let mut table =
            Table::new(["name", "core", "also called"].map(|title| (title, Align::Left)));
        for model in &self.models {
            table.row([&model.name, &model.description, &model.aliases.join(" ")]);
        }
        let caveat = if self.native_is_nearest {
            ", the nearest to this machine's core"
        } else {
            ""
        };
        format!("{table}\n`native` is {}{caveat}.\n", self.native)
    }
}
