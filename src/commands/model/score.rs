//! `portwise model score`

use std::path::PathBuf;

use portwise_isa::Syntax;
use portwise_models::Model;
use portwise_reports::{Align, Report, Table, style};
use portwise_sim::kendall_tau;
use serde::Serialize;

use crate::arguments::FormatArgs;
use crate::commands::batch::{self, BlockFile, Row};
use crate::error::{Error, Result};
use crate::input;
use crate::output::{self, Outcome};

/// Score a model's predictions against measured blocks
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name from `portwise model list`, `native`, or the path of a model file
    cpu: String,

    /// A block's machine code and its measured cycles per copy, on each line
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,

    /// Use only the first N blocks
    #[arg(long, aliases = ["rows", "first"], value_name = "N")]
    limit: Option<usize>,

    /// How many of the worst blocks to show
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = "Output")]
    worst: usize,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct Score {
    cpu: String,
    blocks: usize,
    /// Blocks without a prediction, which the figures leave out.
    refused: usize,
    mean_error_percent: f64,
    median_error_percent: f64,
    /// Absent if all predictions or all measurements are equal.
    kendall_tau: Option<f64>,
    worst: Vec<Block>,
}

#[derive(Serialize)]
struct Block {
    line: u32,
    hex: String,
    measured: f64,
    predicted: f64,
    error_percent: f64,
    code: String,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let model = input::model(&args.cpu)?;
    let file = BlockFile::read(&args.file)?;
    let mut rows = file.rows();
    rows.truncate(args.limit.unwrap_or(usize::MAX));
    let measured: Vec<f64> = rows
        .iter()
        .map(|row| measurement(&file, row))
        .collect::<Result<_>>()?;
    let mut scored = Vec::new();
    for ((row, measured), predicted) in rows.iter().zip(measured).zip(batch::predict(&model, &rows))
    {
        match predicted {
            Ok(predicted) => scored.push((row, measured, predicted)),
            Err(cause) => output::print_error(&file.error(row, &cause)),
        }
    }
    if scored.is_empty() {
        return Err(Error::in_file(&args.file, "there is no block to score"));
    }
    let error =
        |&(_, measured, predicted): &(&Row, f64, f64)| 100.0 * (predicted - measured) / measured;
    scored.sort_by(|a, b| error(b).abs().total_cmp(&error(a).abs()));
    let pairs: Vec<(f64, f64)> = scored
        .iter()
        .map(|&(_, measured, predicted)| (measured, predicted))
        .collect();
    let block = |scored @ &(row, measured, predicted): &(&Row, f64, f64)| Block {
        line: row.line,
        hex: row.hex.to_owned(),
        measured,
        predicted,
        error_percent: error(scored),
        code: disassembly(&model, row.hex),
    };
    Ok(args.format.outcome(&Score {
        cpu: model.name().to_owned(),
        blocks: rows.len(),
        refused: rows.len() - scored.len(),
        mean_error_percent: scored.iter().map(|each| error(each).abs()).sum::<f64>()
            / scored.len() as f64,
        median_error_percent: error(&scored[scored.len() / 2]).abs(),
        kendall_tau: kendall_tau(&pairs),
        worst: scored.iter().take(args.worst).map(block).collect(),
    }))
}

fn measurement(file: &BlockFile, row: &Row) -> Result<f64> {
    let text = row.value.unwrap_or_default();
    match text.replace(',', ".").parse::<f64>() {
        Ok(cycles) if cycles > 0.0 && cycles.is_finite() => Ok(cycles),
        _ => Err(file.error(
            row,
            &format!("the second field must be the measured cycles, above 0, and is `{text}`"),
        )),
    }
}

fn disassembly(model: &Model, hex: &str) -> String {
    let Ok((function, region)) = portwise_asm::decode_hex(hex, model.architecture()) else {
        return String::new();
    };
    let instructions = input::instructions(&function, &region).iter();
    instructions
        .map(|each| each.text_in(Syntax::Att))
        .collect::<Vec<_>>()
        .join("; ")
}

impl Report for Score {
    fn text(&self) -> String {
        let mean = style::paint(style::STRONG, format!("{:.2}%", self.mean_error_percent));
        let tau = self
            .kendall_tau
            .map_or("undefined".to_owned(), |tau| format!("{tau:.3}"));
        let mut text = format!(
            "{}: mean error {mean}, median {:.2}%, Kendall's tau {tau}, on {} ({} refused)\n",
            style::printable(&self.cpu),
            self.median_error_percent,
            style::count(self.blocks, "block"),
            self.refused,
        );
        let numbers = ["line", "measured", "predicted", "error"].map(|title| (title, Align::Right));
        let mut table = Table::new(numbers.into_iter().chain([("worst blocks", Align::Left)]));
        for block in &self.worst {
            table.row([
                block.line.to_string(),
                format!("{:.2}", block.measured),
                format!("{:.2}", block.predicted),
                format!("{:+.0}%", block.error_percent),
                block.code.clone(),
            ]);
        }
        if !self.worst.is_empty() {
            text += &format!("\n{table}");
        }
        text
    }
}
