//! Reads an instruction as a disassembler prints it.

use super::mnemonic::Shape;
use super::registers::bytes_of;
use super::{Extension, Mnemonic, Opcode, SP, instruction, is_zero_register, register_named};
use crate::arm::{Condition, ListLanes, Shift, ShiftKind, WriteBack};
use crate::{Address, Instruction, Operand, Register, RegisterClass, Symbol, Target};

/// An instruction about which only its text is known.
pub fn unknown(text: &str) -> Instruction {
    let operands = vec![Operand::Symbol(Symbol::named(text))];
    instruction(Mnemonic::Unknown, operands)
}

/// None if the instruction is not in the table, or if the manual leaves its result open. The text
/// has to be that of a real encoding: operands that fit no form are not refused.
///
/// A place that is given relative to the instruction becomes the name of a target or of a symbol.
pub fn parse(text: &str) -> Option<Instruction> {
    let text = text.trim();
    let (name, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    let mut parser = Parser {
        opcode: opcode_named(name)?,
        operands: Vec::new(),
    };
    let mut parts = split(rest);
    if parser.opcode.mnemonic.takes_condition() {
        let condition = Condition::from_suffix(parts.pop()?);
        parser.opcode.condition = condition.filter(|&it| it != Condition::Always)?;
    }
    let place = parser.takes_place(&parts).then(|| parts.pop()).flatten();
    parts.into_iter().try_for_each(|it| parser.add(it))?;
    let Parser {
        opcode,
        mut operands,
    } = parser;
    operands.extend(place.map(|name| match opcode.mnemonic.is_control() {
        true => Operand::Target(Target {
            index: None,
            name: name.into(),
        }),
        false => Address::of_symbol(Symbol::named(name), 0).into(),
    }));
    // Capstone leaves out a kind of prefetch that has no name.
    let is_whole = opcode.mnemonic != Mnemonic::Prfm || operands.len() == 2;
    (is_whole && is_predictable(opcode, &operands)).then(|| instruction(opcode, operands))
}

fn opcode_named(name: &str) -> Option<Opcode> {
    if let Some(("b" | "bc", suffix)) = name.split_once('.') {
        let condition = Condition::from_suffix(if suffix == "nv" { "al" } else { suffix })?;
        return Some(Opcode::from(Mnemonic::B).with_condition(condition));
    }
    let scaled = match (name, name.split_at_checked(4)) {
        (_, Some(("ldur", size))) => format!("ldr{size}"),
        (_, Some(("stur", size))) => format!("str{size}"),
        ("prfum", _) => "prfm".to_owned(),
        ("ins", _) => "mov".to_owned(),
        ("not", _) => "mvn".to_owned(),
        _ => name.to_owned(),
    };
    Mnemonic::from_name(&scaled).map(Into::into).or_else(|| {
        let stem = Mnemonic::from_name(name.strip_suffix('2')?)?;
        let has_halves = matches!(
            stem.shape(),
            Shape::Long | Shape::LongUpdate | Shape::Narrow
        );
        has_halves.then(|| Opcode::from(stem).upper())
    })
}

/// At the commas that no bracket encloses.
fn split(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|each| {
        depth += i32::from(matches!(each, '[' | '{')) - i32::from(matches!(each, ']' | '}'));
        each == ',' && depth == 0
    });
    parts.map(str::trim).filter(|it| !it.is_empty()).collect()
}

fn number(text: &str) -> Option<i64> {
    let text = text.strip_prefix('#').unwrap_or(text);
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    } as i64;
    Some(match text.starts_with('-') {
        true => magnitude.wrapping_neg(),
        false => magnitude,
    })
}

/// `v1.4s` or `v1.s`, with the width of a lane.
fn vector(text: &str) -> Option<(Register, u8)> {
    let (name, arrangement) = text.split_once('.')?;
    let whole = register_named(name).filter(|_| name.starts_with('v'))?;
    let lane = bytes_of(arrangement.chars().last()?)?;
    let bytes = match &arrangement[..arrangement.len() - 1] {
        "" => 16,
        count => count.parse::<u8>().ok()?.checked_mul(lane)?,
    };
    (1..=16)
        .contains(&bytes)
        .then_some((whole.view(0, bytes), 8 * lane))
}

/// The text before a final `[3]`, and that number.
fn indexed(text: &str) -> Option<(&str, u8)> {
    let (before, index) = text.strip_suffix(']')?.rsplit_once('[')?;
    Some((before, number(index)?.try_into().ok()?))
}

/// The number in the encoding for a name such as `pldl1keep`.
fn prefetch_kind(name: &str) -> Option<i64> {
    let position = |names: &[&str], part| names.iter().position(|it| Some(*it) == part);
    let kind = position(&["pld", "pli", "pst"], name.get(..3))?;
    let level = position(&["l1", "l2", "l3"], name.get(3..5))?;
    Some((kind << 3 | level << 1 | position(&["keep", "strm"], name.get(5..))?) as i64)
}

pub(super) const BRANCH_TARGETS: [&str; 4] = ["", "c", "j", "jc"];

struct Parser {
    opcode: Opcode,
    operands: Vec<Operand>,
}

impl Parser {
    fn takes_place(&self, parts: &[&str]) -> bool {
        use Mnemonic::*;
        match self.opcode.mnemonic {
            Adr | B | Bl | Cbnz | Cbz | Tbnz | Tbz => true,
            Ldr | Ldrsw | Prfm => matches!(parts, [_, last] if !last.starts_with('[')),
            _ => false,
        }
    }

    fn add(&mut self, text: &str) -> Option<()> {
        if let Some(Operand::Memory(address)) = self.operands.last_mut() {
            address.mode.write_back = WriteBack::PostIndex;
            match number(text) {
                Some(step) => address.displacement = step,
                None => (address.index, address.scale) = (Some(general(text)?), 1),
            }
            return Some(());
        }
        let (word, amount) = text.split_once(' ').unwrap_or((text, "0"));
        if let Some(extension) = Extension::from_name(word) {
            self.opcode.extension = Some(extension);
            return self.shift(ShiftKind::Lsl, amount);
        }
        if let Some(kind) = ShiftKind::from_name(word) {
            return self.shift(kind, amount);
        }
        let operand = match text.chars().next()? {
            '[' => self.address(text)?.into(),
            '{' => self.list(text)?,
            '#' | '-' | '0'..='9' => self.immediate(text)?.into(),
            _ if self.opcode.mnemonic == Mnemonic::Prfm => prefetch_kind(text)?.into(),
            _ if self.opcode.mnemonic == Mnemonic::Bti => {
                (BRANCH_TARGETS.iter().position(|it| *it == text)? as i64).into()
            }
            _ if text.contains('.') => self.vector(text)?,
            _ => register_named(text)?.into(),
        };
        self.operands.push(operand);
        Some(())
    }

    fn shift(&mut self, kind: ShiftKind, amount: &str) -> Option<()> {
        use Mnemonic::*;
        let amount = u8::try_from(number(amount)?).ok().filter(|&it| it < 64)?;
        match (self.opcode.mnemonic, self.operands.last_mut()?) {
            (Add | Adds | Cmn | Cmp | Sub | Subs, Operand::Immediate(value)) => *value <<= amount,
            _ if amount == 0 => {}
            _ => (self.operands).push(Operand::Shift(Shift::ByConstant(kind, amount))),
        }
        Some(())
    }

    /// That of `fmov` is held as the bits of a double.
    fn immediate(&self, text: &str) -> Option<i64> {
        match text.contains('.') {
            true => Some(text.trim_start_matches('#').parse::<f64>().ok()?.to_bits() as i64),
            false => number(text),
        }
    }

    fn set_lanes(&mut self, bits: u8) -> Option<()> {
        *self.opcode.lane_bits.get_mut(self.operands.len())? = bits;
        Some(())
    }

    fn vector(&mut self, text: &str) -> Option<Operand> {
        let Some((name, index)) = indexed(text) else {
            let (register, bits) = vector(text)?;
            self.set_lanes(bits)?;
            return Some(register.into());
        };
        // A dot product's `v1.4b[2]` is one lane of 32 bits.
        let (view, bits) = vector(name)?;
        let bits = if view.bytes == 4 { 32 } else { bits };
        self.set_lanes(bits)?;
        (index < 128 / bits).then_some(Operand::Lane(view.view(0, 16), index))
    }

    fn list(&mut self, text: &str) -> Option<Operand> {
        use Mnemonic::{Ld1r, Ld2r, Ld3r, Ld4r};
        let (names, lanes) = match (indexed(text), self.opcode.mnemonic) {
            (Some((names, lane)), _) => (names, ListLanes::One(lane)),
            (None, Ld1r | Ld2r | Ld3r | Ld4r) => (text, ListLanes::All),
            (None, _) => (text, ListLanes::Whole),
        };
        let names = names.strip_prefix('{')?.strip_suffix('}')?.split(',');
        let members: Vec<_> = names.map(|it| vector(it.trim())).collect::<Option<_>>()?;
        self.set_lanes(members[0].1)?;
        let registers = members.into_iter().map(|it| it.0).collect();
        Some(Operand::List(registers, lanes))
    }

    fn address(&mut self, text: &str) -> Option<Address> {
        let (inner, after) = text[1..].split_once(']')?;
        let mut parts = inner.split(',').map(str::trim);
        let mut address = Address::based(general(parts.next()?)?, 0);
        address.mode.write_back = match after {
            "" => WriteBack::None,
            "!" => WriteBack::PreIndex,
            _ => return None,
        };
        match parts.next().map(|it| (number(it), it)) {
            Some((Some(displacement), _)) => address.displacement = displacement,
            Some((None, name)) => (address.index, address.scale) = (Some(general(name)?), 1),
            None => {}
        }
        if let Some(modifier) = parts.next() {
            let (word, amount) = modifier.split_once(' ').unwrap_or((modifier, "0"));
            address.scale = 1 << number(amount).filter(|it| (0..=4).contains(it))?;
            if !matches!(word, "lsl" | "sxtx") {
                self.opcode.extension = Some(Extension::from_name(word)?);
            }
        }
        parts.next().is_none().then_some(address)
    }
}

fn general(name: &str) -> Option<Register> {
    register_named(name).filter(|it| it.class == RegisterClass::General)
}

/// A transfer may neither move its base through a register that it writes back, nor load twice into one.
fn is_predictable(opcode: Opcode, operands: &[Operand]) -> bool {
    let data = Vec::from_iter(operands.iter().filter_map(Operand::register));
    let Some(address) = operands.iter().find_map(Operand::address) else {
        return true;
    };
    let moved = (address.base).filter(|&it| address.mode.write_back != WriteBack::None && it != SP);
    let is_lost =
        |it: &Register| !is_zero_register(*it) && moved.is_some_and(|base| base.overlaps(*it));
    let loads_twice = opcode.mnemonic.is_load() && matches!(data[..], [one, two] if one == two);
    !data.iter().any(is_lost) && !loads_twice
}
