//! The text of an altered instruction, such that its source's macros and assembler leave it alone.

use portwise_isa::{Instruction, Operand, Syntax};

use crate::source::Source;
use crate::text::lex;

/// A macro's name has a case, and a register, a mnemonic or a condition has none. So one of those
/// that a macro shadows goes in capitals. Symbols stay as the source spells them.
pub(super) fn past_macros(instruction: &Instruction, syntax: Syntax, source: &Source) -> String {
    let symbols = instruction.operands.iter().filter_map(|it| match it {
        Operand::Target(target) => Some(&*target.name),
        Operand::Symbol(symbol) => Some(&*symbol.spelling),
        _ => Some(&*it.address()?.symbol.as_ref()?.spelling),
    });
    // The C preprocessor sees `b` in `b.lo`, and NASM one name in `f.rax`.
    let is_part = |each| lex::is_word_part(each) && !(source.is_preprocessed && each == '.');
    let of_symbols = Vec::from_iter(symbols.flat_map(|it| it.split(|each| !is_part(each))));
    lex::replace_words(&instruction.text_in(syntax), is_part, |word| {
        let is_shadowed = source.shadowed_names.contains(word) && !of_symbols.contains(&word);
        is_shadowed.then(|| word.to_ascii_uppercase())
    })
}
