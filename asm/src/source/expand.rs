//! Writes macros and repetitions out, from the assembler's own listing, so that the labels and
//! directives inside them are seen like any others and a rewrite can replace a use by its lines.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assemble::{Assembler, Job};
use super::definitions::{defined_name, lasting};
use super::reader::is_repetition;
use crate::error::{Failure, Result};
use crate::image::Image;
use crate::text::{Dialect, Kind, Lexer, Piece, Statement, classify, lex};

/// Listings of more code than this are slow to make.
const MOST_BYTES: usize = 1 << 20;

pub(super) struct Flat {
    pub statements: Vec<Statement>,
    pub image: Image,
    pub shadowed_names: FxHashSet<String>,
}

/// Replaces each expansion by its statements, unless that would change a single byte.
pub(super) fn expand(
    job: &Job,
    assembler: Assembler,
    macros: &FxHashMap<String, bool>,
    statements: &[Statement],
    image: &Image,
) -> Result<Option<Flat>, Failure> {
    let size: usize = image
        .sections
        .iter()
        .map(|section| section.bytes.len())
        .sum();
    // The macros of a file that NASM includes are not known here, and pass for instructions.
    let may_expand = |each: &Statement| {
        matches!(each.kind, Kind::Expansion { .. }) || each.text.starts_with("%include")
    };
    if size > MOST_BYTES || !statements.iter().any(may_expand) {
        return Ok(None);
    }
    let Some((listing, feed)) = job.list(assembler, statements)? else {
        return Ok(None);
    };
    let mut lines: FxHashMap<usize, Vec<&str>> = FxHashMap::default();
    let listed = if assembler == Assembler::Nasm {
        nasm_lines(&listing)
    } else {
        gnu_lines(&listing)
    };
    let listed = listed
        .into_iter()
        .filter_map(|(line, text)| Some((feed.statement_on(line)?, text)));
    for run in listed
        .collect::<Vec<_>>()
        .chunk_by(|one, next| one.0 == next.0)
    {
        let position = run[0].0;
        // A repetition is listed at its end.
        let head = statements[..=position]
            .iter()
            .rposition(|each| each.kind != Kind::Body);
        let texts = run.iter().map(|&(_, text)| text);
        lines
            .entry(head.unwrap_or(position))
            .or_default()
            .extend(texts);
    }
    let flat = flatten(job.dialect, macros, statements, &lines);
    let Ok((again, _)) = job.assemble(&flat) else {
        return Ok(None);
    };
    let is_same = image
        .sections
        .iter()
        .map(|each| &each.bytes)
        .eq(again.sections.iter().map(|each| &each.bytes));
    let names = lines.values().flatten().filter_map(|it| defined_name(it));
    let own = statements.iter().filter_map(|it| {
        lex::words(lex::head(&it.text).1)
            .next()
            .filter(|_| it.kind == Kind::Assignment)
    });
    let shadowed = names
        .chain(own)
        .filter(|it| portwise_isa::x86::register_named(it).is_some());
    Ok(is_same.then(|| Flat {
        statements: flat,
        image: again,
        shadowed_names: shadowed
            .filter(|_| assembler == Assembler::Nasm)
            .map(str::to_owned)
            .collect(),
    }))
}

/// Lines such as `  11 0000 4883C003 \t>> add $3,%rax`, by their numbers.
fn gnu_lines(listing: &str) -> Vec<(u32, &str)> {
    let expanded = listing.lines().filter_map(|line| {
        let (columns, text) = line.split_once('\t')?;
        let number = columns.split_whitespace().next()?.parse().ok()?;
        Some((number, text.strip_prefix('>')?.trim_start_matches('>')))
    });
    expanded.collect()
}

/// Lines such as `    7 00000000 4801D8    <1>  ;;; add rax, rbx`. Inside an expansion the number
/// is that of the definition, so each goes with the last line outside one.
fn nasm_lines(listing: &str) -> Vec<(u32, &str)> {
    const SOURCE_COLUMN: usize = 40;
    let mut outer = 0;
    let mut lines = Vec::new();
    for (columns, text) in listing
        .lines()
        .filter_map(|line| line.split_at_checked(SOURCE_COLUMN))
    {
        let is_inside =
            columns.trim_end().ends_with('>') && columns[SOURCE_COLUMN - 6..].contains('<');
        match text.trim_start().strip_prefix(";;;") {
            Some(text) if is_inside => lines.push((outer, text)),
            _ if is_inside => {}
            _ => {
                outer = columns
                    .split_whitespace()
                    .next()
                    .and_then(|number| number.parse().ok())
                    .unwrap_or(outer)
            }
        }
    }
    lines
}

fn flatten(
    dialect: Dialect,
    macros: &FxHashMap<String, bool>,
    statements: &[Statement],
    lines: &FxHashMap<usize, Vec<&str>>,
) -> Vec<Statement> {
    let mut flat: Vec<Statement> = Vec::new();
    let mut is_replaced = false;
    for (position, statement) in statements.iter().enumerate() {
        let inner = lines
            .get(&position)
            .filter(|_| matches!(statement.kind, Kind::Expansion { .. } | Kind::Instruction));
        let only_defines = inner
            .is_some_and(|lines| lines.iter().all(|it| defined_name(it).is_some()))
            && !is_repetition(&statement.keyword());
        let inner = inner.filter(|_| !only_defines);
        let inner = inner.and_then(|lines| written_out(dialect, macros, statement, lines));
        is_replaced = inner.is_some() || is_replaced && statement.kind == Kind::Body;
        let kind = if inner.is_some() {
            Kind::Expanded
        } else if only_defines {
            Kind::Assignment
        } else {
            statement.kind
        };
        flat.push(Statement {
            kind,
            is_withheld: statement.is_withheld || is_replaced,
            ..statement.clone()
        });
        flat.extend(inner.into_iter().flatten());
    }
    flat
}

/// None if the expansion leaves a macro defined, whose body the listing lacks, or sets up a function
/// in NASM.
fn written_out(
    dialect: Dialect,
    macros: &FxHashMap<String, bool>,
    usage: &Statement,
    lines: &[&str],
) -> Option<Vec<Statement>> {
    let mut lexer = Lexer::new(dialect);
    let (mut statements, definitions) = (Vec::new(), lasting(lines));
    if !definitions.is_empty() && lines.iter().any(|it| it.trim_start().starts_with('[')) {
        return None;
    }
    let made = |kind, text| Statement {
        kind,
        text,
        is_written_out: true,
        ..usage.clone()
    };
    let mut own_macros = FxHashSet::default();
    let code = lines.iter().filter(|it| defined_name(it).is_none());
    for piece in code.flat_map(|line| lexer.split(&super::with_own_names(line)).pieces) {
        let (kind, text) = match piece {
            Piece::Label(name) => (Kind::Label, name),
            Piece::Statement(text) => {
                let (keyword, operands) = lex::head(&text);
                let keyword = keyword.to_ascii_lowercase();
                let kind = classify(dialect, &keyword, operands);
                let name = || lex::words(operands).next().map(str::to_ascii_lowercase);
                if keyword == ".macro" {
                    own_macros.insert(name()?);
                    continue;
                }
                if keyword == ".purgem" && own_macros.remove(&name()?) {
                    continue;
                }
                // What these make is listed after them.
                let is_macro = own_macros.contains(&keyword)
                    || dialect != Dialect::Nasm && macros.contains_key(&keyword);
                if kind == Kind::Conditional
                    || is_repetition(&keyword)
                    || is_macro
                    || keyword == ".exitm"
                {
                    continue;
                }
                (kind, text)
            }
        };
        statements.push(made(kind, text));
    }
    statements.extend(
        definitions
            .into_iter()
            .map(|it| made(Kind::Assignment, it.to_owned())),
    );
    own_macros.is_empty().then_some(statements)
}
