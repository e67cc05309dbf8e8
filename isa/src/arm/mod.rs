//! ARMv7 with VFP and NEON, in ARM and Thumb-2 state.
//!
//! Operands follow unified syntax with nothing left out: `adds r0, r1` is held as
//! `adds r0, r0, r1`, and `lsl r0, r1, #2` as a `mov` with a shift. Lists hold core, S or D
//! registers. A base that `!` advances is post-indexed by the signed number of bytes moved.

mod comparison;
mod constraints;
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
#[cfg(feature = "aarch64")]
pub(crate) use comparison::question;
pub use constraints::{Constraint, constraints};
pub(crate) use description::{
    INSTRUCTION_SET, call, constant, copy, depends_on_core, prefix_length,
};
pub(crate) use effects::effects;
#[cfg(feature = "aarch64")]
pub(crate) use effects::visit_named_registers;
pub use encodable::{is_encodable, is_modified_immediate};
pub use mnemonic::Mnemonic;
pub use opcode::{Condition, DataType, ElementKind, Opcode};
pub use parse::{ParseError, parse, parse_with};
pub use registers::*;
#[cfg(feature = "aarch64")]
pub(crate) use semantics::condition_holds;
pub(crate) use semantics::execute;
pub(crate) use text::text;

use crate::{Address, Instruction, Operand, Register};

/// How an access updates its base register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum WriteBack {
    #[default]
    None,
    /// The base becomes the address accessed.
    PreIndex,
    /// The base alone is accessed, and then the index or displacement is added to it.
    PostIndex,
}

/// What ARM adds to an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AddressMode {
    pub write_back: WriteBack,
    /// The alignment hint in bytes, or 0.
    pub alignment: u8,
}

/// Which elements of its registers a list means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ListLanes {
    Whole,
    One(u8),
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShiftKind {
    Lsl,
    Lsr,
    Asr,
    Ror,
    Rrx,
}

/// The barrel shifter's work on an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    ByConstant(ShiftKind, u8),
    ByRegister(ShiftKind, Register),
}

impl ShiftKind {
    const ALL: [Self; 5] = [Self::Lsl, Self::Lsr, Self::Asr, Self::Ror, Self::Rrx];

    pub fn name(self) -> &'static str {
        ["lsl", "lsr", "asr", "ror", "rrx"][self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

/// An ARM-state instruction, from a mnemonic with its suffixes such as `vmlal.s32` or `bne`.
///
/// # Panics
/// If there is no such mnemonic. Text from outside the program goes through [`parse`].
pub fn instruction(mnemonic: &str, operands: Vec<Operand>) -> Instruction {
    let opcode = Opcode::from_name(mnemonic)
        .unwrap_or_else(|| panic!("`{mnemonic}` is not an ARM mnemonic"));
    Instruction::new(crate::Opcode::Arm(opcode), operands)
}

/// The opcode of an ARM instruction.
pub fn opcode_of(instruction: &Instruction) -> Option<Opcode> {
    let crate::Opcode::Arm(opcode) = instruction.opcode else {
        return None;
    };
    Some(opcode)
}

/// The list that names all of one D or Q register, as `vld1` and `vst1` want it.
pub fn list(register: Register) -> Operand {
    Operand::List(doublewords(register).collect(), ListLanes::Whole)
}

/// `base + displacement` with an alignment hint in bytes.
pub fn aligned(base: Register, displacement: i64, alignment: u8) -> Address {
    let mut address = Address::based(base, displacement);
    address.mode.alignment = alignment;
    address
}

/// An access at `base`, which then advances by `bytes`.
pub fn post_indexed(base: Register, bytes: i64, alignment: u8) -> Address {
    let mut address = aligned(base, bytes, alignment);
    address.mode.write_back = WriteBack::PostIndex;
    address
}

/// The number of bytes that a load or store moves, or 0 for any other instruction.
pub fn transfer_bytes(opcode: Opcode, operands: &[Operand]) -> u32 {
    use Mnemonic::*;
    let registers = || {
        operands.iter().map(|operand| match operand {
            Operand::Register(register) => u32::from(register.bytes),
            Operand::List(list, ListLanes::Whole) => {
                list.iter().map(|each| u32::from(each.bytes)).sum()
            }
            Operand::List(..) if opcode.mnemonic == Vld1 => u32::from(opcode.bits() / 8),
            Operand::List(list, _) => list.len() as u32 * u32::from(opcode.bits() / 8),
            _ => 0,
        })
    };
    match opcode.mnemonic {
        Ldrb | Ldrsb | Strb => 1,
        Ldrh | Ldrsh | Strh => 2,
        mnemonic if mnemonic.is_load() || mnemonic.is_store() => registers().sum(),
        _ => 0,
    }
}
