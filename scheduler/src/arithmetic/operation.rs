//! Instructions on values that have no register yet.

use portwise_isa::x86::Mnemonic;

use super::results::Outlet;
use crate::index::WordId;

/// A word, or a partial result that is numbered after the words.
pub(super) type Value = WordId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The result takes the place of the first source.
    Update {
        mnemonic: Mnemonic,
        commutes: bool,
    },
    /// The same, with this last operand. Only a double shift has two sources.
    Shift(Mnemonic, u8),
    /// The result is the low half, and this is the high one.
    Multiply(Value),
    /// The first source times a number.
    Scale(i32),
    /// The first source plus the second times a number. It leaves the flags alone.
    Lea(u8),
    Test,
    /// Clears the flags. The result is zero.
    Clear,
    /// The second source goes this far past the first. So many stores came before.
    Store(i32, usize),
    Return(Outlet),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    pub kind: Kind,
    pub result: Option<Value>,
    pub sources: [Option<Value>; 2],
}

impl Operation {
    pub fn sources(&self) -> impl Iterator<Item = Value> + use<> {
        self.sources.into_iter().flatten()
    }
}
