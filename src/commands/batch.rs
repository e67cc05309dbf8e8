//! `portwise predict --batch`, and the files of blocks that it shares with `model score`.

use std::io::Read;
use std::path::Path;

use portwise_isa::Architecture;
use portwise_models::Model;
use portwise_reports::Location;
use portwise_sim::Simulator;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::input;
use crate::output::{self, Outcome};

const MOST_BYTES: u64 = 256 << 20;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub fn run(path: &Path, mut models: Vec<Model>) -> Result<Outcome> {
    if models.is_empty() {
        models.push(input::default_model(Architecture::X86)?);
    }
    let file = BlockFile::read(path)?;
    let rows = file.rows();
    let columns: Vec<_> = models.iter().map(|model| predict(model, &rows)).collect();
    let mut text = String::new();
    for (position, row) in rows.iter().enumerate() {
        text += &as_csv_text(row.hex);
        for column in &columns {
            match &column[position] {
                Ok(cycles) => text += &format!(",{cycles:.3}"),
                Err(cause) => {
                    text.push(',');
                    output::print_error(&file.error(row, cause));
                }
            }
        }
        text.push('\n');
    }
    Ok(Outcome::verbatim(text))
}

/// The cycles of each row's block, or why there are none.
pub fn predict(model: &Model, rows: &[Row]) -> Vec<std::result::Result<f64, String>> {
    const ROWS_PER_TASK: usize = 128;
    let one = |simulator: &mut Simulator, row: &Row| {
        let decoded = portwise_asm::decode_hex(row.hex, model.architecture());
        let (function, region) = decoded.map_err(|error| error.to_string())?;
        let cycles = simulator.cycles(
            model,
            input::instructions(&function, &region),
            region.is_loop,
        );
        cycles.map_err(|error| error.to_string())
    };
    let tasks = rows.par_iter().with_min_len(ROWS_PER_TASK);
    tasks.map_init(|| Simulator::new(model), one).collect()
}

/// A table with a block's machine code at the start of each line.
pub struct BlockFile {
    name: String,
    text: String,
}

pub struct Row<'a> {
    pub line: u32,
    pub hex: &'a str,
    /// The second field, if there is one.
    pub value: Option<&'a str>,
}

impl BlockFile {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::in_file(path, format!("cannot read: {error}"));
        let (source, name): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(std::io::stdin()), "<stdin>".to_owned())
        } else {
            (
                Box::new(std::fs::File::open(path).map_err(unreadable)?),
                path.display().to_string(),
            )
        };
        let mut bytes = Vec::new();
        source
            .take(MOST_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(Error::in_file(path, "the file is larger than 256 MiB"));
        }
        let text = portwise_models::decode_text(&bytes);
        if text.contains('\0') {
            return Err(
                Error::in_file(path, "this is not a text file").help("save a spreadsheet as CSV")
            );
        }
        Ok(Self { name, text })
    }

    /// Without the empty lines, and without the first of the others if it is a heading.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let is_filler = |each: char| each.is_whitespace() || SEPARATORS.contains(&each);
        let lines = (1..)
            .zip(self.text.lines())
            .filter(|(_, text)| !text.chars().all(is_filler));
        let mut rows: Vec<Row> = lines.map(|(line, text)| Row::parse(line, text)).collect();
        let may_be_in_hex = |each: char| each.is_ascii_hexdigit() || " xX\\".contains(each);
        if rows
            .first()
            .is_some_and(|row| !row.hex.chars().all(may_be_in_hex))
        {
            rows.remove(0);
        }
        rows
    }

    pub fn error(&self, row: &Row, cause: &str) -> Error {
        let location = Location {
            file: self.name.clone(),
            line: Some(row.line),
            text: None,
        };
        Error::located(Some(location), cause)
    }
}

impl<'a> Row<'a> {
    /// Whatever ends the first field separates the rest, so that `;` may go with a decimal comma.
    fn parse(line: u32, text: &'a str) -> Self {
        let separator = text
            .chars()
            .find(|each| SEPARATORS.contains(each))
            .unwrap_or(',');
        let (hex, rest) = first_field(text, separator);
        Self {
            line,
            hex,
            value: rest.map(|rest| first_field(rest, separator).0),
        }
    }
}

/// A field without its quotes and padding, and what follows its separator.
fn first_field(text: &str, separator: char) -> (&str, Option<&str>) {
    let quoted = text
        .trim_start_matches(' ')
        .strip_prefix('"')
        .and_then(|rest| rest.split_once('"'));
    let unquoted = quoted.map_or(text, |(_, after)| after);
    let (field, rest) = match unquoted.split_once(separator) {
        Some((field, rest)) => (field, Some(rest)),
        None => (unquoted, None),
    };
    (quoted.map_or(field, |(inside, _)| inside).trim(), rest)
}

/// A field that stays one field, and that no spreadsheet takes for a formula.
fn as_csv_text(field: &str) -> String {
    if field
        .chars()
        .all(|each| each.is_ascii_alphanumeric() || " \\".contains(each))
    {
        return field.to_owned();
    }
    let guard = if field.starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    let printable = portwise_reports::style::printable(field);
    format!("\"{guard}{}\"", printable.replace('"', "\"\""))
}
