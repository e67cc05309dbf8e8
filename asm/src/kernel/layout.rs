//! Refuses what would tie a kernel to the bytes of its code, which scheduling replaces.

use rustc_hash::FxHashSet;

use crate::error::{Error, Result};
use crate::image::{Image, Place, Role};
use crate::source::Source;
use crate::text::{Kind, Statement, lex};

/// Checks that the code is one run of instructions, in the order of the text, and that nothing but a
/// branch refers to it. `is_ours` tells the statements that the reader has added, by their positions.
pub(super) fn check(image: &Image, source: &Source, is_ours: &dyn Fn(usize) -> bool) -> Result<()> {
    let in_code = |place: &Place| image.sections[place.section].role == Role::Code;
    let labels = source.statements.iter().filter(|each| {
        each.kind == Kind::Label
            && each.place.is_some_and(|place| in_code(&place))
            && (image.platform().kernels.register_named)(&each.text).is_none()
    });
    let labels: FxHashSet<&str> = labels.map(|each| &*each.text).collect();
    let last_instruction = (source.statements.iter()).rposition(|it| it.kind == Kind::Instruction);
    let mut end: Option<Place> = None;
    for (position, statement) in source.statements.iter().enumerate() {
        let Some(place) = statement.place else {
            continue;
        };
        let is_between = end.is_some() && Some(position) < last_instruction;
        let is_part = matches!(statement.kind, Kind::Instruction | Kind::Label);
        let cause = match statement.kind {
            Kind::Instruction if !in_code(&place) => "a kernel's instructions go after `.text`",
            _ if is_part && in_code(&place) && end.is_some_and(|end| end != place) => {
                "this does not follow the code before it: a kernel's code is one run in one section"
            }
            _ if is_ours(position) => "",
            _ if statement.keyword() == ".reloc" => "a kernel cannot have relocations of its own",
            _ if measures_code(image, statement, &labels, in_code(&place)) => {
                "only the loop's branch and its guard may refer to the kernel's code, which scheduling moves"
            }
            _ if !in_code(&place) || is_part || statement.length == 0 => "",
            Kind::Align if is_between && has_filling(statement) => {
                "this pads the code with bytes that would be run"
            }
            Kind::Align => "",
            _ => "a kernel's constants go after `.section .rodata`",
        };
        if !cause.is_empty() {
            return Err(Error::at(&source.origin(statement), cause));
        }
        if is_part && in_code(&place) || end == Some(place) {
            end = Some(place.plus(statement.length as i64));
        }
    }
    Ok(())
}

/// Whether an alignment names a filling other than x86's `nop`.
fn has_filling(statement: &Statement) -> bool {
    let filling = statement.text.split(',').nth(1).unwrap_or_default();
    !matches!(filling.trim(), "" | "0x90" | "144")
}

fn measures_code(
    image: &Image,
    statement: &Statement,
    labels: &FxHashSet<&str>,
    is_in_code: bool,
) -> bool {
    let (keyword, operands) = lex::head(&statement.text);
    let computes = match statement.kind {
        // A branch names its label, after the register that it may test, and nothing else.
        Kind::Instruction => {
            let is_branch = (image.platform().listings.is_branch)(&statement.keyword());
            let tested = operands.rsplit_once(',').filter(|_| is_branch);
            let mut label = tested.map_or(operands, |it| it.1).chars();
            !label.all(|it| lex::is_word_part(it) || it == ' ')
        }
        Kind::Data => !operands.starts_with('"'),
        Kind::Assignment | Kind::State => {
            operands.starts_with('=') || matches!(keyword, ".set" | ".equ" | ".equiv" | ".eqv")
        }
        _ => false,
    };
    let is_code = |word: &str| match word {
        "." => is_in_code,
        _ if lex::is_numeric_reference(word) => labels.contains(&word[..word.len() - 1]),
        _ => !lex::is_number(word) && labels.contains(word),
    };
    // What follows a quote is a character, and no name.
    let mut pieces = operands.split('\'').enumerate();
    computes
        && pieces.any(|(index, piece)| {
            let skipped = usize::from(index > 0 && piece.starts_with(lex::is_word_part));
            lex::words(piece).skip(skipped).any(is_code)
        })
}
