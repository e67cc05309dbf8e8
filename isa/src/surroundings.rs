//! What the rest of a file shows about one function, and its instructions alone do not.

use std::collections::BTreeMap;

use crate::Register;

/// Positions are indices into the function's instructions. The default shows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Surroundings {
    /// Instructions that keep their encoding, and that nothing crosses.
    pub pinned: BTreeMap<usize, Pin>,
    /// If set, every instruction keeps its offset, so nothing may change.
    pub frozen: Option<Freeze>,
    /// The unwind rules from each of these instructions on: a row from each table that covers it.
    /// Neighbours differ.
    pub unwind: BTreeMap<usize, Vec<UnwindRow>>,
    /// Some code in the file reads back data from below the stack pointer.
    pub file_uses_red_zone: bool,
}

impl Surroundings {
    /// The rows in force while the instruction at `index` is about to run.
    pub fn unwind_at(&self, index: usize) -> &[UnwindRow] {
        let rows = self.unwind.range(..=index).next_back();
        rows.map_or(&[], |(_, rows)| rows)
    }
}

/// Why an instruction stays as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pin {
    /// The linker may rewrite it, alone or together with its pinned neighbours.
    Linker,
    /// The section of this name refers to it, as a table of fault handlers does.
    NamedBy(String),
    /// It can fault, and a landing pad then takes over.
    LandingPad,
    /// Its bytes hold a prefix that its text would lose, or something reads or patches them.
    Bytes,
    /// It lies between an exclusive load and its store.
    Exclusive,
}

impl Pin {
    /// Whether control may leave from here for code that reads any register.
    pub fn may_leave(&self) -> bool {
        matches!(self, Self::NamedBy(_) | Self::LandingPad)
    }
}

/// Why the offsets of a function's instructions matter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Freeze {
    /// The address of this label or symbol is taken and then computed with.
    ComputedEntry(String),
    /// Unwind or exception tables cover the function, and could not be read.
    UnreadTables,
}

/// How an unwinder gets from a function's state to its caller's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnwindRow {
    /// The frame's address: the stack pointer before the call.
    pub frame: Recovery,
    /// By whole register. A register that is not listed still holds the caller's value.
    pub saved: BTreeMap<Register, Recovery>,
}

impl UnwindRow {
    pub fn new(frame: Recovery, saved: BTreeMap<Register, Recovery>) -> Self {
        Self { frame, saved }
    }
}

/// Where an unwinder finds one value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// A register plus an offset.
    Sum(Register, i64),
    /// In memory, at this offset from the frame's address.
    Slot(i64),
    /// Nowhere.
    Lost,
    /// By a program in the table's own format, which reads these registers.
    Program {
        bytes: Vec<u8>,
        reads: Vec<Register>,
    },
}

impl Recovery {
    /// The registers that the unwinder reads for it.
    pub fn reads(&self) -> &[Register] {
        match self {
            Self::Sum(register, _) => std::slice::from_ref(register),
            Self::Program { reads, .. } => reads,
            Self::Slot(_) | Self::Lost => &[],
        }
    }
}
