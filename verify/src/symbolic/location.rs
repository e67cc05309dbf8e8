//! Registers, flags and memory under one name, and where two states differ.

use std::collections::BTreeSet;

use portwise_isa::{Flags, Register};

use super::{State, World};
use crate::facts::Fact;
use crate::term::{Integers, Term};

/// A holder of at most eight bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Location {
    Register(Register),
    Memory {
        base: Term,
        offset: i64,
        bytes: u8,
    },
    /// The bits of a [`Flags`] with one member.
    Flag(u8),
}

impl Location {
    pub fn flags(flags: Flags) -> impl Iterator<Item = Self> {
        flags.positions().map(|position| Self::Flag(1 << position))
    }

    /// The aligned word that a byte lies in.
    fn word(self, bytes: u8) -> Self {
        match self {
            Self::Register(byte) => Self::Register(byte.view(byte.offset / bytes * bytes, bytes)),
            Self::Memory { base, offset, .. } => Self::Memory {
                base,
                offset: offset & -i64::from(bytes),
                bytes,
            },
            Self::Flag(_) => self,
        }
    }

    fn bits(self) -> u32 {
        match self {
            Self::Register(Register { bytes, .. }) | Self::Memory { bytes, .. } => {
                8 * u32::from(bytes)
            }
            Self::Flag(_) => 1,
        }
    }
}

impl State {
    pub fn get(&mut self, world: &mut World, location: Location) -> Term {
        match location {
            Location::Register(register) => self.read(world, register),
            Location::Flag(flag) => self.flag(world, Flags(flag)),
            Location::Memory {
                base,
                offset,
                bytes,
            } => self.memory.load(world, base, offset, bytes.into()),
        }
    }

    pub fn set(&mut self, world: &mut World, location: Location, value: Term) {
        match location {
            Location::Register(register) => self.write(world, register, value),
            Location::Flag(flag) => self.flags[flag.ilog2() as usize] = Some(value),
            Location::Memory { base, offset, .. } => self.memory.store(world, base, offset, value),
        }
    }

    /// Puts there a value of which nothing is known.
    pub fn forget(&mut self, world: &mut World, location: Location) {
        let value = world.terms.fresh(Fact::opaque(location.bits(), true));
        self.set(world, location, value);
    }

    /// Clears the [`Self::differences`] if they are all equal as integers. `self` is the original's.
    pub fn settle(&mut self, other: &mut Self, world: &mut World, differences: &mut Vec<Location>) {
        let bytes = world.word_bytes();
        let mut pair = |location| (self.get(world, location), other.get(world, location));
        let mut pairs = Vec::new();
        for group in differences.chunk_by(|a, b| a.word(bytes) == b.word(bytes)) {
            match group.len() == usize::from(bytes) {
                true => pairs.push(pair(group[0].word(bytes))),
                false => pairs.extend(group.iter().map(|&it| pair(it))),
            }
        }
        if Integers::default().are_equal(&world.terms, &pairs) {
            differences.clear();
        }
    }

    /// Each byte and flag that is not proven to hold the same in both states.
    pub fn differences(&mut self, other: &mut Self, world: &mut World) -> Vec<Location> {
        let mut candidates = Vec::new();
        let cells: BTreeSet<_> = self.cells.keys().chain(other.cells.keys()).collect();
        for &cell in cells {
            if self.cell(world, cell) != other.cell(world, cell) {
                let whole = cell.register(world);
                let bytes = whole.offset..whole.offset + whole.bytes;
                candidates.extend(bytes.map(|at| Location::Register(whole.view(at, 1))));
            }
        }
        let written: BTreeSet<_> = self
            .memory
            .written()
            .chain(other.memory.written())
            .collect();
        candidates.extend(written.into_iter().map(|(base, offset)| Location::Memory {
            base,
            offset,
            bytes: 1,
        }));
        candidates.extend(Location::flags(Flags::ALL));
        candidates.retain(|&location| self.get(world, location) != other.get(world, location));
        candidates
    }
}
