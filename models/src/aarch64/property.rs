//! The conditions by which a family picks forms of an AArch64 instruction.

use portwise_isa::aarch64::{self, Mnemonic, Opcode, is_vector};
use portwise_isa::arm::{ListLanes, Shift, ShiftKind, WriteBack};
use portwise_isa::{Operand, Register};
use serde::Deserialize;
use toml::Value;

use crate::error::Flaw;
use crate::family::Vocabulary;

/// Something about an instruction that its timing depends on.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Property {
    Any,
    /// No operand is in a vector register.
    General,
    Vector,
    /// The first operand is a vector of 128 bits, or a list of them.
    Quad,
    /// The same, of the second.
    FromQuad,
    /// The width of the first operand's lanes, or its own if it has none.
    #[serde(rename = "8-bit")]
    Bits8,
    #[serde(rename = "16-bit")]
    Bits16,
    #[serde(rename = "32-bit")]
    Bits32,
    #[serde(rename = "64-bit")]
    Bits64,
    #[serde(rename = "128-bit")]
    Bits128,
    /// The last register is shifted or extended.
    Shifted,
    /// That is only `lsl`, by at most 4.
    ShortShift,
    Immediate,
    /// A source is one lane.
    Lane,
    ToLane,
    ToGeneral,
    FromGeneral,
    WriteBack,
    /// The length of the list.
    Two,
    Three,
    Four,
    /// The list names one lane of each register.
    OneLane,
}

impl Property {
    pub(super) fn holds(self, opcode: Opcode, operands: &[Operand]) -> bool {
        let any = |test: &dyn Fn(&Operand) -> bool| operands.iter().any(test);
        let is_quad = |position: usize| match operands.get(position) {
            Some(Operand::Register(register)) => register.bytes == 16,
            Some(Operand::List(list, lanes)) => list[0].bytes == 16 && *lanes == ListLanes::Whole,
            _ => false,
        };
        let is_general = |position: usize| {
            (operands.get(position)).is_some_and(|it| it.register().is_some() && !is_vector(it))
        };
        let has_length =
            |length| any(&|it| matches!(it, Operand::List(list, _) if list.len() == length));
        let bits = opcode.element_bits(operands, 0);
        match self {
            Self::Any => true,
            Self::General => !any(&is_vector),
            Self::Vector => any(&is_vector),
            Self::Quad => is_quad(0),
            Self::FromQuad => is_quad(1),
            Self::Bits8 => bits == 8,
            Self::Bits16 => bits == 16,
            Self::Bits32 => bits == 32,
            Self::Bits64 => bits == 64,
            Self::Bits128 => bits == 128,
            Self::Shifted => {
                opcode.extension.is_some() || any(&|it| matches!(it, Operand::Shift(_)))
            }
            Self::ShortShift => {
                let is_short = |it: &Operand| {
                    matches!(it, Operand::Shift(Shift::ByConstant(ShiftKind::Lsl, ..=4)))
                };
                opcode.extension.is_none() && any(&is_short)
            }
            Self::Immediate => any(&|it| matches!(it, Operand::Immediate(_))),
            Self::Lane => operands
                .iter()
                .skip(1)
                .any(|it| matches!(it, Operand::Lane(..))),
            Self::ToLane => matches!(operands, [Operand::Lane(..), ..]),
            Self::ToGeneral => is_general(0) && any(&is_vector),
            Self::FromGeneral => is_general(1) && any(&is_vector),
            Self::WriteBack => any(&|it| {
                it.address()
                    .is_some_and(|it| it.mode.write_back != WriteBack::None)
            }),
            Self::Two => has_length(2),
            Self::Three => has_length(3),
            Self::Four => has_length(4),
            Self::OneLane => any(&|it| matches!(it, Operand::List(_, ListLanes::One(_)))),
        }
    }
}

impl Vocabulary for Property {
    fn condition(word: &str) -> Result<Self, Flaw> {
        (Value::from(word).try_into()).map_err(|_| Flaw::unknown("condition", word))
    }

    fn is_mnemonic(name: &str) -> bool {
        Mnemonic::from_name(name).is_some()
    }

    fn implicit_register(name: &str) -> Option<Register> {
        aarch64::register_named(name)
    }
}
