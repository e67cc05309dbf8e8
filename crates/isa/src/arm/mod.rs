//! ARMv7 with NEON.

mod semantics;

pub(crate) use semantics::execute;

use crate::{Effects, Operand, Register};

/// An operation with its condition and data type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    pub mnemonic: &'static str,
}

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

pub(crate) fn effects(_: Opcode, _: &[Operand]) -> Effects {
    Effects {
        is_opaque: true,
        ..Effects::default()
    }
}

pub(crate) fn text(opcode: Opcode, _: &[Operand], _: &dyn Fn(Register) -> String) -> String {
    opcode.mnemonic.to_owned()
}
