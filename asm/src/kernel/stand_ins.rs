//! Makes an instruction over virtual registers fit for the assembler, and recovers it afterwards.
//!
//! It is assembled twice, with other physical registers standing in each time. What follows the
//! stand-ins is virtual; what stays is the machine's own, by whatever alias the text named it.

use portwise_isa::{Instruction, Register, RegisterId, Syntax};

use super::flaw::Flaw;
use super::registers::{self, Declared, is_identifier};
use crate::error::Result;
use crate::names::nearest_names;
use crate::platform::Kernels;
use crate::text::lex;

enum Fragment<'a> {
    Text(&'a str),
    Virtual(Register),
}

/// A virtual register, and the number of its stand-in in each version.
struct StandIn {
    register: Register,
    numbers: [u8; 2],
}

pub(super) struct Disguise {
    /// Two, or one if the instruction names no virtual register.
    pub versions: Vec<String>,
    stand_ins: Vec<StandIn>,
}

impl Disguise {
    pub(super) fn of(declared: &Declared, text: &str, syntax: Syntax) -> Result<Self, Flaw> {
        let kernels = declared.kernels;
        let operands = lex::head(text).1;
        let mnemonic = &text[..text.len() - operands.len()];
        let fragments = fragments(declared, operands, syntax)?;
        let stems = lex::words(operands).filter_map(|it| it.split('.').next());
        let named = stems.filter_map(kernels.register_named);
        let stand_ins = choose(kernels, &fragments, &named.collect::<Vec<_>>())?;
        let version = |version: usize| {
            let spelled = fragments.iter().map(|fragment| match *fragment {
                Fragment::Text(text) => text.to_owned(),
                Fragment::Virtual(register) => {
                    let own = stand_ins.iter().find(|it| it.register.same_whole(register));
                    let number = own.expect("each has a stand-in").numbers[version];
                    (kernels.register_name)(register, number)
                }
            });
            mnemonic.to_owned() + &spelled.collect::<String>()
        };
        let count = if stand_ins.is_empty() { 1 } else { 2 };
        Ok(Self {
            versions: (0..count).map(version).collect(),
            stand_ins,
        })
    }

    /// The instruction that was meant, from what each version was decoded as. None if the choice of
    /// stand-ins changed anything but themselves.
    pub(super) fn recover(&self, mut decoded: Vec<Instruction>) -> Option<Instruction> {
        let [first, second] = &mut decoded[..] else {
            return decoded.pop();
        };
        let (firsts, seconds) = (registers::named(first), registers::named(second));
        let meant = firsts.iter().zip(&seconds).map(|(one, other)| {
            let stands_in = |it: &&StandIn| {
                it.register.class == one.class
                    && it.numbers.map(Some) == [one.number(), other.number()]
            };
            let found = self.stand_ins.iter().find(stands_in);
            found.map(|it| it.register.id)
        });
        let meant: Vec<Option<RegisterId>> = meant.collect();
        for instruction in [&mut *first, &mut *second] {
            let mut meant = meant.iter();
            instruction.map_registers(|_, register| Register {
                id: meant.next().copied().flatten().unwrap_or(register.id),
                ..register
            });
        }
        let agree = first.opcode == second.opcode && first.operands == second.operands;
        agree.then(|| decoded.swap_remove(0))
    }
}

fn fragments<'a>(
    declared: &Declared,
    operands: &'a str,
    syntax: Syntax,
) -> Result<Vec<Fragment<'a>>, Flaw> {
    let Kernels {
        register_sign,
        immediate_sign,
        register_named,
        ..
    } = *declared.kernels;
    let needs_sign = register_sign.is_some() && syntax == Syntax::Att;
    let mut fragments = Vec::new();
    let (mut before, mut is_immediate) = ("", false);
    for part in operands.split_inclusive(|each| !lex::is_word_part(each)) {
        let word = part.trim_end_matches(|each| !lex::is_word_part(each));
        let sign = register_sign.filter(|&sign| before.ends_with(sign));
        let is_bare = !needs_sign && !is_immediate && !before.ends_with('\'');
        let lanes = part
            .split_once('.')
            .filter(|it| (declared.kernels.names_lanes)(it.1));
        let word = lanes.map_or(word, |it| it.0);
        let register = match sign.is_some() || is_bare {
            true => declared.lookup(word)?,
            false => None,
        };
        if let Some(register) = register {
            fragments.extend([
                Fragment::Virtual(lanes.map_or(register, |_| register.view(0, 0))),
                Fragment::Text(&part[word.len()..]),
            ]);
        } else if let Some(sign) = sign
            && is_identifier(word)
            && register_named(word).is_none()
        {
            let (name, nearest) = (word.to_owned(), nearest_names(word, &declared.names));
            return Err(Flaw::Undeclared {
                sign,
                name,
                nearest,
            });
        } else {
            fragments.push(Fragment::Text(part));
        }
        is_immediate = immediate_sign.is_some_and(|sign| part.ends_with(sign))
            || is_immediate && !part.ends_with(',');
        before = part;
    }
    Ok(fragments)
}

/// In order of appearance, so that a list or a pair of virtual registers is one of neighbours.
fn choose(
    kernels: &Kernels,
    fragments: &[Fragment],
    named: &[Register],
) -> Result<Vec<StandIn>, Flaw> {
    let mut stand_ins: Vec<StandIn> = Vec::new();
    for fragment in fragments {
        let &Fragment::Virtual(register) = fragment else {
            continue;
        };
        if stand_ins.iter().any(|it| it.register.same_whole(register)) {
            continue;
        }
        let (candidates, apart) = (kernels.stand_ins)(register.class);
        let is_named = |number: &u8| {
            let mut of_class = named.iter().filter(|it| it.class == register.class);
            of_class.any(|it| it.number() == Some(*number))
        };
        let free: Vec<u8> = candidates.filter(|number| !is_named(number)).collect();
        let earlier = stand_ins
            .iter()
            .filter(|it| it.register.class == register.class);
        let position = earlier.count();
        let second = free.get(position + apart);
        let second = *second.ok_or(Flaw::TooManyOperands)?;
        stand_ins.push(StandIn {
            register,
            numbers: [free[position], second],
        });
    }
    Ok(stand_ins)
}
