//! Gives a decoded instruction its origin, and names for what it refers to.

use std::ops::Range;
use std::sync::Arc;

use portwise_isa::{Instruction, Operand, Relocation, Symbol, Syntax, Target};

use super::Module;
use crate::image::{Definition, Fixup, Place, Role};
use crate::names::is_temporary;
use crate::platform::{Reference, Step};
use crate::source::Source;
use crate::text::{Kind, Statement, lex};

/// Starts the base of a symbol that stands for a constant in one of ARM's literal pools.
pub(crate) const LITERAL: char = '=';

pub(super) struct Namer<'a> {
    module: &'a Module,
    here: Place,
    statement: Option<(&'a Source, &'a Statement)>,
}

impl<'a> Namer<'a> {
    /// Prefixes may stand on lines of their own, so the last byte tells the statement. A listing
    /// instead wraps long instructions, and there the first does.
    pub(super) fn new(module: &'a Module, extent: Range<Place>) -> Self {
        let statement = module.source.as_ref().and_then(|source| {
            source.statement_at(if source.is_listing() {
                extent.start
            } else {
                extent.end.plus(-1)
            })
        });
        Self {
            module,
            here: extent.start,
            statement,
        }
    }

    pub(super) fn fill(&self, instruction: &mut Instruction, step: &Step, index: Option<usize>) {
        instruction.origin = self
            .statement
            .map(|(source, statement)| source.origin(statement));
        let mut immediate = step.immediate;
        let loaded = instruction
            .operands
            .first()
            .and_then(Operand::register)
            .map_or(0, |it| it.bytes.into());
        for operand in &mut instruction.operands {
            match (&mut *operand, step.target, step.address) {
                (Operand::Target(target), Some(reference), _) => {
                    *target = Target {
                        index,
                        name: self.target_name(reference).into(),
                    };
                }
                (Operand::Memory(address), _, Some(reference)) => {
                    let literal = match reference {
                        Reference::Direct(place) => self.literal(place, loaded),
                        Reference::Linked(..) => None,
                    };
                    let mut symbol = literal.map_or_else(|| self.symbol(reference), Arc::new);
                    if matches!(reference, Reference::Linked(it, _) if it.is_relative)
                        && !address.pc_relative
                    {
                        let symbol = Arc::make_mut(&mut symbol);
                        symbol.relocation = less_section_start(symbol.relocation);
                        symbol.is_read_only = false;
                        symbol.spelling = self.spelt_less_section_start(&symbol.spelling);
                    }
                    address.symbol = Some(symbol);
                    address.displacement = 0;
                }
                (Operand::Immediate(_), ..) => {
                    if let Some(reference) = immediate.take() {
                        *operand = Operand::Symbol(self.symbol(reference));
                    }
                }
                _ => {}
            }
        }
    }

    /// The operands as the assembler saw them, if the statement is this one instruction.
    fn operand_text(&self) -> &'a str {
        match self.statement {
            Some((_, statement)) if statement.kind == Kind::Instruction => {
                lex::head(&statement.text).1
            }
            _ => "",
        }
    }

    fn written(&self, name: &str) -> String {
        match self.statement {
            Some((source, statement)) => source.as_written(statement, name).to_owned(),
            None => name.to_owned(),
        }
    }

    /// The symbol in `place`'s section that the statement names.
    fn named_symbol(&self, place: Place) -> Option<&'a Definition> {
        let image = &self.module.image;
        lex::names(self.operand_text())
            .filter_map(|name| image.symbol(name))
            .find(|symbol| symbol.place.section == place.section)
    }

    /// In terms of the label that the statement subtracts, which a rewrite may move.
    fn spelt_less_section_start(&self, value: &str) -> String {
        let section = &self.module.image.sections[self.here.section];
        let is_nasm = self.statement.is_some_and(|it| it.1.syntax == Syntax::Nasm);
        match self.named_symbol(self.here) {
            Some(label) => {
                let past = label.place.address.wrapping_sub(section.address) as i64;
                format!("{}-{}", offset_from(value, past), self.written(&label.name))
            }
            None if is_nasm => format!("{value}-$$"),
            None => format!("{value}-{}", section.name),
        }
    }

    fn target_name(&self, reference: Reference) -> String {
        let last_word = self
            .operand_text()
            .rsplit([',', ' ', '\t'])
            .next()
            .unwrap_or_default();
        if last_word != "." && last_word != "$" && lex::words(last_word).next() == Some(last_word) {
            return self.written(last_word);
        }
        match (reference, reference.place()) {
            (Reference::Linked(fixup, offset), _) if !fixup.name.is_empty() => {
                offset_from(&self.written(&fixup.name), offset)
            }
            (_, Some(place)) => self.module.name_at(place),
            (_, None) => String::new(),
        }
    }

    fn symbol(&self, reference: Reference) -> Arc<Symbol> {
        Arc::new(match (reference, reference.place()) {
            (Reference::Linked(fixup, offset), None) => self.by_name(fixup, offset),
            (Reference::Linked(fixup, offset), Some(place))
                if fixup.relocation != Relocation::Address || fixup.is_weak =>
            {
                match fixup.name.is_empty() {
                    true => Symbol {
                        relocation: fixup.relocation,
                        ..self.by_place(place)
                    },
                    false => self.by_name(fixup, offset),
                }
            }
            (Reference::Linked(..), Some(place)) => self.by_place(place),
            (Reference::Direct(place), _) => self.by_place(place),
        })
    }

    fn by_name(&self, fixup: &Fixup, offset: i64) -> Symbol {
        let suffix = self.module.image.platform().sources.relocation_suffix;
        let name = self.written(&fixup.name) + &suffix(fixup.relocation, self.operand_text());
        Symbol {
            base: fixup.name.clone(),
            is_read_only: false,
            offset,
            relocation: fixup.relocation,
            spelling: offset_from(&name, offset),
        }
    }

    /// A rewrite shifts whatever follows it in a code section, so there a label is the base. So it is
    /// for other constants, if objects keep the label. Writable data goes by its section, so that
    /// accesses through two labels are seen to overlap.
    fn by_place(&self, place: Place) -> Symbol {
        let image = &self.module.image;
        let section = &image.sections[place.section];
        let label = self
            .named_symbol(place)
            .or_else(|| image.symbol_before(place));
        let past = |start: u64| place.address.wrapping_sub(start) as i64;
        let numeric = lex::words(self.operand_text()).find(|word| lex::is_numeric_reference(word));
        let spelling = match (numeric, label) {
            (Some(reference), _) => reference.to_owned(),
            (_, Some(label)) => offset_from(&self.written(&label.name), past(label.place.address)),
            (_, None) => offset_from(&section.name, past(section.address)),
        };
        let anchor = match section.role {
            Role::Code => label,
            _ => image
                .symbol_before(place)
                .filter(|each| section.is_read_only && !is_temporary(&each.name)),
        };
        let (base, start) = match anchor {
            Some(label) => (&label.name, label.place.address),
            None => (&section.name, section.address),
        };
        Symbol {
            base: base.clone(),
            offset: past(start),
            is_read_only: section.is_read_only,
            relocation: Relocation::Address,
            spelling,
        }
    }

    /// A constant of `ldr r0, =value`. Its place in the pool changes with the order of the code,
    /// so its value is its identity.
    fn literal(&self, place: Place, width: usize) -> Option<Symbol> {
        let (_, expression) = self.operand_text().split_once(LITERAL)?;
        let image = &self.module.image;
        image.platform().code.has_literal_pools.then_some(())?;
        let base = match image.fixup_at(place) {
            Some(fixup) => {
                let value = self.symbol(Reference::Linked(fixup, fixup.addend));
                format!("{LITERAL}{}", offset_from(&value.base, value.offset))
            }
            None => {
                let bytes = image.bytes_from(place)?.get(..width)?.iter().rev();
                let value = bytes.fold(0, |all: u128, &byte| all << 8 | u128::from(byte));
                format!("{LITERAL}{value:#x}")
            }
        };
        let spelling = format!("{LITERAL}{}", expression.trim());
        Some(Symbol {
            base,
            offset: 0,
            is_read_only: true,
            relocation: Relocation::Address,
            spelling,
        })
    }
}

/// The kind of a displacement that is some value less the start of the instruction's section. It is
/// no address, and has a number that no object format gives out.
fn less_section_start(relocation: Relocation) -> Relocation {
    Relocation::Other(match relocation {
        Relocation::Address => u32::MAX,
        Relocation::GotEntry => u32::MAX - 1,
        Relocation::Other(number) => u32::MAX - 2 - number % (1 << 30),
    })
}

fn offset_from(name: &str, offset: i64) -> String {
    match offset {
        0 => name.to_owned(),
        _ => format!("{name}{offset:+}"),
    }
}
