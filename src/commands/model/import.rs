//! `portwise model import`

use std::path::PathBuf;

use portwise_models::Model;
use portwise_models::x86::table::{self, Table};

use super::table_error;
use crate::error::Result;
use crate::output::Outcome;
use crate::{files, input};

/// Make a model of another core from uops.info's instructions.xml, on a known core's pipeline
#[derive(Debug, clap::Args)]
pub struct Args {
    /// instructions.xml, or one core's measurements as JSON lines
    table: PathBuf,

    /// The architecture to import, as the table names it: BDW, ICL, ZEN2
    #[arg(long, alias = "architecture", value_name = "NAME")]
    arch: Option<String>,

    /// The core whose pipeline the new model has [default: the nearest built-in one]
    #[arg(long, aliases = ["base", "pipeline", "mcpu"], value_name = "CPU")]
    cpu: Option<String>,

    /// The new model's name [default: the architecture's]
    #[arg(long)]
    name: Option<String>,

    /// Where to write the model [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    args.output
        .as_deref()
        .map(files::check_writable)
        .transpose()?;
    let named_base = args.cpu.as_deref().map(base).transpose()?;
    let names = Vec::from_iter(args.arch.as_deref());
    let in_table = |error| table_error(&args.table, &error);
    let table = Table::read(&args.table, &names).map_err(in_table)?;
    let base = named_base.unwrap_or_else(|| nearest_base(table.architecture()).to_owned());
    let name = args
        .name
        .clone()
        .unwrap_or_else(|| table.architecture().to_lowercase());
    let text = table::import(&table, &name, &base).map_err(in_table)?;
    let Some(path) = &args.output else {
        return Ok(Outcome::verbatim(text));
    };
    files::write(path, text)?;
    Ok(Outcome::styled(format!(
        "Wrote {name}, on the pipeline of {base}. Use it with --cpu {}\n",
        path.display()
    )))
}

/// A name for the base that finds it wherever the new file is put.
fn base(cpu: &str) -> Result<String> {
    let model = input::model(cpu)?;
    let is_built_in =
        Model::load(model.name()).is_ok_and(|built_in| built_in.text() == model.text());
    Ok(if is_built_in {
        model.name().to_owned()
    } else {
        std::path::absolute(cpu)?.display().to_string()
    })
}

fn nearest_base(architecture: &str) -> &'static str {
    match architecture.to_uppercase().as_str() {
        "CON" | "WOL" | "NHM" | "WSM" | "SNB" => "sandybridge",
        "IVB" => "ivybridge",
        "HSW" | "BDW" => "haswell",
        amd if amd.starts_with("ZEN") => "znver3",
        _ => "skylake",
    }
}
