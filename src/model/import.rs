//! A model of another core, from the measurements of uops.info and a known core's pipeline.

use std::path::Path;

use portwise_models::Model;
use portwise_models::x86::table::{self, Table};

use super::table_error;
use crate::control::Control;
use crate::cpu;
use crate::error::Result;

pub struct Import<'a> {
    pub table: &'a Path,
    /// As the table names it.
    pub architecture: Option<&'a str>,
    /// The core whose pipeline the new model has. By default, the nearest built-in one.
    pub base: Option<&'a str>,
    pub name: Option<&'a str>,
}

pub struct Imported {
    pub name: String,
    pub base: String,
    /// The model's file.
    pub text: String,
}

impl Import<'_> {
    pub fn run(&self, control: &Control) -> Result<Imported> {
        let named_base = self.base.map(|cpu| base(cpu, control)).transpose()?;
        let in_table = |error| table_error(self.table, &error);
        let table = Table::read(self.table, self.architecture.as_slice()).map_err(in_table)?;
        let base = named_base.unwrap_or_else(|| nearest_base(table.architecture()).to_owned());
        let name = self
            .name
            .map_or_else(|| table.architecture().to_lowercase(), str::to_owned);
        let table::Imported { text, gaps, .. } =
            table::import_with_gaps(&table, &name, &base).map_err(in_table)?;
        gaps.iter().for_each(|gap| control.warn(gap));
        Ok(Imported { name, base, text })
    }
}

/// A name for the base that finds it wherever the new file is put.
fn base(cpu: &str, control: &Control) -> Result<String> {
    let model = cpu::model(cpu, control)?;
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
        "HSW" => "haswell",
        "BDW" | "BROADWELL" => "broadwell",
        "SKX" | "CLX" | "CNL" | "CASCADELAKE" => "cascadelake",
        "ICL" | "TGL" | "ICELAKE" => "icelake",
        "RKL" | "ROCKETLAKE" => "rocketlake",
        "ADL-P" | "MTL-P" | "REDWOODCOVE" => "alderlake",
        "SPR" | "EMR" => "sapphirerapids",
        "ZEN+" | "ZEN2" | "ZNVER2" => "znver2",
        "ZEN3" | "ZNVER3" => "znver3",
        "ZEN4" | "ZNVER4" => "znver4",
        amd if amd.starts_with("ZEN") => "znver5",
        _ => "skylake",
    }
}
