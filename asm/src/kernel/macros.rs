//! Has the assembler carry out macros, repetitions and conditionals in a text whose instructions it
//! cannot yet read.
//!
//! Each statement that it reaches is recorded as a string, in a section of its own. Labels, data and
//! assignments take effect as well, so that a condition sees what it would in any other source.

use std::collections::BTreeSet;

use portwise_isa::Syntax;

use crate::error::Result;
use crate::source::Unassembled;
use crate::text::{Dialect, Kind, Lexer, Piece, Statement, lex};

const RECORD: &str = ".portwise.record";
/// With a macro's name, a symbol that says whether the macro is defined. At other times its name
/// may be an instruction's.
const IS_DEFINED: &str = ".Lportwise.defined.";

/// The format's own directives, which no assembler knows.
const DIRECTIVES: [&str; 3] = [".kernel", ".virtual", ".disjoint"];

fn opens_body(keyword: &str) -> bool {
    matches!(
        keyword,
        ".macro" | ".rept" | ".rep" | ".irp" | ".irep" | ".irpc" | ".irepc"
    )
}

/// Whether a directive only decides which statements are assembled.
fn steers(text: &Unassembled, keyword: &str) -> bool {
    opens_body(keyword)
        || matches!(keyword, ".endm" | ".endr" | ".exitm" | ".purgem")
        || text.kind_of(keyword) == Kind::Conditional
}

/// The name in a `.macro` or `.purgem`.
fn macro_name(text: &str) -> String {
    lex::head(lex::head(text).1).0.to_ascii_lowercase()
}

/// Replaces the text's statements with those that the assembler comes to, written out.
pub(super) fn write_out(text: &mut Unassembled, dialect: Dialect) -> Result<()> {
    text.statements.retain(|each| !each.is_withheld);
    let is_plain = |each: &Statement| each.kind == Kind::Label || !steers(text, &each.keyword());
    if text.statements.iter().all(is_plain) {
        return Ok(());
    }
    let record = text.output_of(&recording(text), RECORD)?;
    text.statements = replay(&record, text, dialect);
    Ok(())
}

fn recording(text: &Unassembled) -> Vec<Statement> {
    let statements = &text.statements;
    let definitions = statements.iter().filter(|each| each.keyword() == ".macro");
    let macros: BTreeSet<String> = definitions.map(|each| macro_name(&each.text)).collect();
    let for_line = |statement: &Statement, text: String| Statement {
        text,
        kind: Kind::Body,
        ..statement.clone()
    };
    let flag = |name: &str, value: u8| format!(".set {IS_DEFINED}{name}, {value}");
    let named = macros
        .iter()
        .filter(|name| name.chars().all(lex::is_word_part));
    let mut fed = Vec::from_iter(named.map(|name| for_line(&statements[0], flag(name, 0))));
    // The first lines of the bodies that are open, which name their parameters.
    let mut headings: Vec<&str> = Vec::new();
    for (position, statement) in statements.iter().enumerate() {
        let colon = if statement.kind == Kind::Label {
            ":"
        } else {
            ""
        };
        let line = format!("{}{colon}", statement.text);
        let is_label = line.ends_with(':');
        let keyword = if is_label {
            String::new()
        } else {
            statement.keyword()
        };
        let mut record = vec![
            format!(".pushsection {RECORD}"),
            format!(".asciz \"{position} {}\"", quoted(&line, &headings)),
            ".popsection".to_owned(),
        ];
        let takes_effect = is_label
            || text.kind_of(&line) != Kind::Instruction
                && !DIRECTIVES.contains(&&*keyword)
                && !lex::head(&line).1.starts_with(".req");
        let lines = match &*keyword {
            ".macro" => vec![flag(&macro_name(&line), 1), line],
            ".purgem" => vec![flag(&macro_name(&line), 0), line],
            _ if steers(text, &keyword) => vec![line],
            _ if macros.contains(&keyword) => {
                let used = vec![
                    format!(".if {IS_DEFINED}{keyword}"),
                    line,
                    ".else".to_owned(),
                ];
                [used, record, vec![".endif".to_owned()]].concat()
            }
            _ => {
                record.extend(takes_effect.then_some(line));
                record
            }
        };
        fed.extend(lines.into_iter().map(|line| for_line(statement, line)));
        if opens_body(&keyword) {
            headings.push(&statement.text);
        } else if matches!(&*keyword, ".endm" | ".endr") {
            headings.pop();
        }
    }
    fed
}

/// The inside of a string that spells `text`, once the assembler has put in the parameters.
fn quoted(text: &str, headings: &[&str]) -> String {
    let is_substituted = |rest: &str| {
        let name = rest.split(|each| !lex::is_word_part(each)).next();
        headings.iter().any(|heading| {
            rest.starts_with(['(', '@', '+']) || lex::words(heading).any(|word| Some(word) == name)
        })
    };
    let spelled = text.char_indices().map(|(at, each)| match each {
        '"' => "\\042".to_owned(),
        '\\' if !is_substituted(&text[at + 1..]) => "\\134".to_owned(),
        _ => each.to_string(),
    });
    spelled.collect()
}

fn replay(record: &str, text: &Unassembled, dialect: Dialect) -> Vec<Statement> {
    let statements = &text.statements;
    let mut syntax = statements.first().map_or(Syntax::Att, |first| first.syntax);
    let mut written = Vec::new();
    let entries = record.split('\0').filter_map(|entry| {
        let (position, line) = entry.split_once(' ')?;
        Some((statements.get(position.parse::<usize>().ok()?)?, line))
    });
    for (original, line) in entries {
        match &*lex::head(line).0.to_ascii_lowercase() {
            ".intel_syntax" => syntax = Syntax::Intel,
            ".att_syntax" => syntax = Syntax::Att,
            _ => {}
        }
        for piece in Lexer::new(dialect).split(line).pieces {
            let (kind, text) = match piece {
                Piece::Label(name) => (Kind::Label, name),
                Piece::Statement(piece) => (text.kind_of(&piece), piece),
            };
            written.push(Statement {
                kind,
                text,
                syntax,
                ..original.clone()
            });
        }
    }
    written
}
