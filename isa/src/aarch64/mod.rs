//! AArch64 with floating point, NEON and the cryptographic extensions, but without SVE.
//!
//! Operands follow the manual's preferred spelling, so `cmp` and `lsl` are mnemonics of their own.
//! A register is a view of as many bytes as its name says; the width of its lanes is in the
//! [`Opcode`]. An unscaled `ldur` is held as `ldr`, and `#1, lsl #12` as `#4096`.

mod comparison;
mod description;
mod effects;
mod encodable;
mod mnemonic;
mod opcode;
mod parse;
mod registers;
mod semantics;
mod text;

pub(crate) use comparison::comparison;
pub(crate) use description::{
    INSTRUCTION_SET, call, constant, copy, depends_on_core, prefix_length,
};
pub(crate) use effects::effects;
pub use encodable::{is_encodable, lane_register_limit};
pub use mnemonic::Mnemonic;
pub use opcode::{Extension, Feature, Opcode};
pub use parse::{parse, unknown};
pub use registers::*;
pub(crate) use semantics::execute;
pub(crate) use text::text;

use crate::arm::ListLanes;
use crate::{Instruction, Operand, RegisterClass};

/// An instruction from a mnemonic, or from an opcode with its lanes.
pub fn instruction(opcode: impl Into<Opcode>, operands: Vec<Operand>) -> Instruction {
    Instruction::new(crate::Opcode::Aarch64(opcode.into()), operands)
}

/// The opcode of an AArch64 instruction.
pub fn opcode_of(instruction: &Instruction) -> Option<Opcode> {
    match instruction.opcode {
        crate::Opcode::Aarch64(opcode) => Some(opcode),
        _ => None,
    }
}

/// [`Mnemonic::Unknown`] for an instruction of another set.
pub fn mnemonic_of(instruction: &Instruction) -> Mnemonic {
    opcode_of(instruction).map_or(Mnemonic::Unknown, |it| it.mnemonic)
}

/// The number of bytes that a load or store moves, or 0 for any other instruction.
pub fn transfer_bytes(opcode: Opcode, operands: &[Operand]) -> u32 {
    use Mnemonic::*;
    let bytes = |operand: &Operand| match operand {
        Operand::Register(register) => u32::from(register.bytes),
        Operand::List(list, ListLanes::Whole) => list.iter().map(|it| u32::from(it.bytes)).sum(),
        Operand::List(list, _) => list.len() as u32 * u32::from(opcode.lane_bits[0] / 8),
        _ => 0,
    };
    match opcode.mnemonic {
        Ldrb | Ldrsb | Strb => 1,
        Ldrh | Ldrsh | Strh => 2,
        Ldrsw => 4,
        Ldpsw => 8,
        mnemonic if mnemonic.is_load() || mnemonic.is_store() => operands.iter().map(bytes).sum(),
        _ => 0,
    }
}

/// Whether an operand is, or lies in, a vector register.
pub fn is_vector(operand: &Operand) -> bool {
    match operand {
        Operand::Register(register) => register.class == RegisterClass::Vector,
        Operand::Lane(..) | Operand::List(..) => true,
        _ => false,
    }
}
