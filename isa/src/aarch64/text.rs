//! Instructions as text that the assemblers read back.

use super::parse::BRANCH_TARGETS;
use super::registers::letter_of;
use super::{Extension, Mnemonic, Opcode, register_name};
use crate::arm::{ListLanes, Shift, WriteBack};
use crate::{Address, Operand, Register, Relocation, Symbol};

pub(crate) fn text(
    opcode: Opcode,
    operands: &[Operand],
    _: crate::Syntax,
    name: &dyn Fn(Register) -> String,
) -> String {
    if let (Mnemonic::Unknown, [Operand::Symbol(text), ..]) = (opcode.mnemonic, operands) {
        return text.spelling.clone();
    }
    let writer = Writer {
        opcode,
        operands,
        name,
    };
    let mut parts: Vec<_> = (0..operands.len()).map(|at| writer.operand(at)).collect();
    if let (Some(extension), Some(Operand::Register(_))) = (opcode.extension, operands.last()) {
        parts.push(extension.name().to_owned());
    }
    if opcode.mnemonic.takes_condition() {
        parts.push(opcode.condition.suffix().to_owned());
    }
    match parts.is_empty() {
        true => opcode.to_string(),
        false => format!("{opcode} {}", parts.join(", ")),
    }
}

struct Writer<'a> {
    opcode: Opcode,
    operands: &'a [Operand],
    name: &'a dyn Fn(Register) -> String,
}

impl Writer<'_> {
    fn operand(&self, position: usize) -> String {
        let lane_bytes = self.opcode.lane_bits.get(position).map_or(0, |it| it / 8);
        let letter = letter_of(lane_bytes);
        let arranged = |register: Register| {
            let count = register.bytes / lane_bytes.max(1);
            format!("{}.{count}{letter}", self.vector(register))
        };
        match &self.operands[position] {
            Operand::Register(register) if lane_bytes == 0 => self.register(*register),
            Operand::Register(register) => arranged(*register),
            Operand::Lane(register, lane) => match self.opcode.mnemonic {
                Mnemonic::Sdot | Mnemonic::Udot => format!("{}.4b[{lane}]", self.vector(*register)),
                _ => format!("{}.{letter}[{lane}]", self.vector(*register)),
            },
            Operand::List(registers, ListLanes::One(lane)) => {
                let name = |it: &Register| format!("{}.{letter}", self.vector(*it));
                let names = Vec::from_iter(registers.iter().map(name));
                format!("{{{}}}[{lane}]", names.join(", "))
            }
            Operand::List(registers, _) => {
                let names = Vec::from_iter(registers.iter().copied().map(arranged));
                format!("{{{}}}", names.join(", "))
            }
            Operand::Immediate(value) => self.immediate(*value, position),
            Operand::Symbol(symbol) => self.part_of(symbol),
            Operand::Memory(address) => self.address(address),
            Operand::Target(target) => target.name.to_string(),
            Operand::Shift(Shift::ByConstant(kind, count)) => {
                let name = self.opcode.extension.map_or(kind.name(), Extension::name);
                format!("{name} #{count}")
            }
            Operand::Shift(Shift::ByRegister(_, count)) => self.register(*count),
        }
    }

    fn register(&self, register: Register) -> String {
        register_name(register).unwrap_or_else(|| (self.name)(register))
    }

    /// The name before the dot. A virtual register is asked for as a view of no bytes.
    fn vector(&self, register: Register) -> String {
        match register.number() {
            Some(number) => format!("v{number}"),
            None => (self.name)(register.view(0, 0)),
        }
    }

    fn immediate(&self, value: i64, position: usize) -> String {
        use Mnemonic::*;
        let is_word = self.opcode.element_bits(self.operands, 0) == 32;
        match self.opcode.mnemonic {
            Bti => BRANCH_TARGETS[value as usize & 3].to_owned(),
            Fmov => format!("#{:?}", f64::from_bits(value as u64)),
            Fcmeq | Fcmge | Fcmgt | Fcmle | Fcmlt | Fcmp | Fcmpe if position > 0 => "#0.0".into(),
            Mov if (-4096..0).contains(&value) => format!("#{value}"),
            _ if (0..=4096).contains(&value) => format!("#{value}"),
            _ if is_word && self.opcode.mnemonic != Adrp => format!("#{:#x}", value as u32),
            _ => format!("#{value:#x}"),
        }
    }

    /// The page of a symbol, or its place in the page.
    fn part_of(&self, symbol: &Symbol) -> String {
        let modifier = match (self.opcode.mnemonic, symbol.relocation) {
            (Mnemonic::Adrp, Relocation::GotEntry) => ":got:",
            (Mnemonic::Adrp, _) => "",
            (_, Relocation::GotEntry) => ":got_lo12:",
            _ => ":lo12:",
        };
        format!("{modifier}{}", symbol.spelling)
    }

    fn address(&self, address: &Address) -> String {
        let Some(base) = address.base.map(|it| self.register(it)) else {
            let spelling = address.symbol.as_ref().map_or(".", |it| &it.spelling);
            return match address.displacement {
                0 => spelling.to_owned(),
                more => format!("{spelling}{more:+}"),
            };
        };
        let offset = match (address.index, &address.symbol) {
            (Some(index), _) => self.register(index) + &self.scaling(address.scale),
            (None, Some(symbol)) => self.part_of(symbol),
            (None, None) => format!("#{}", address.displacement),
        };
        match address.mode.write_back {
            WriteBack::None if offset == "#0" => format!("[{base}]"),
            WriteBack::None => format!("[{base}, {offset}]"),
            WriteBack::PreIndex => format!("[{base}, {offset}]!"),
            WriteBack::PostIndex => format!("[{base}], {offset}"),
        }
    }

    fn scaling(&self, scale: i32) -> String {
        match (self.opcode.extension, scale.trailing_zeros()) {
            (None, 0) => String::new(),
            (None, count) => format!(", lsl #{count}"),
            (Some(extension), 0) => format!(", {}", extension.name()),
            (Some(extension), count) => format!(", {} #{count}", extension.name()),
        }
    }
}
