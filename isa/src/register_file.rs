//! The register files, and sets and maps over them.
//!
//! The capacities here follow from the instruction sets' descriptions. A register that no file has
//! gets no [`RegisterKey`], so it cannot be taken for another.

use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub};

use crate::{InstructionSet, Register, RegisterClass, RegisterId};

/// The registers of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisterFile {
    pub class: RegisterClass,
    /// How many every core has.
    pub count: u8,
    /// How many there are on the cores that have most.
    pub greatest_count: u8,
    /// The width of a whole register.
    pub bytes: u8,
    /// Its width on the cores where it is widest. A write that reaches the last of its `bytes`
    /// clears all beyond.
    pub widest_bytes: u8,
}

impl RegisterFile {
    /// The most registers in any file of any instruction set.
    pub const MAX_COUNT: usize = Self::largest().0 as usize;
    /// The most general registers of any instruction set.
    pub const MAX_GENERAL: usize = 32;
    /// The most bytes in any register of any instruction set.
    pub const MAX_BYTES: usize = Self::largest().1 as usize;

    const fn largest() -> (u8, u8) {
        let (mut count, mut bytes, mut at) = (0, 0, 0);
        while at < InstructionSet::ALL.len() * FileId::COUNT {
            let file = &InstructionSet::ALL[at / FileId::COUNT].files.0[at % FileId::COUNT];
            if file.greatest_count > count {
                count = file.greatest_count;
            }
            if file.widest_bytes > bytes {
                bytes = file.widest_bytes;
            }
            assert!(
                at % FileId::COUNT != FileId::General as usize
                    || file.greatest_count as usize <= Self::MAX_GENERAL
            );
            at += 1;
        }
        (count, bytes)
    }

    /// The whole register with this number.
    pub const fn register(&self, number: u8) -> Register {
        Register::new(self.class, RegisterId::Physical(number), self.bytes)
    }

    pub fn registers(&self) -> impl Iterator<Item = Register> + use<> {
        let file = *self;
        (0..file.count).map(move |number| file.register(number))
    }

    /// The numbers of the registers that every core has.
    pub const fn numbers(&self) -> Numbers {
        Numbers::below(self.count)
    }

    /// The file as it is on the cores that have most.
    pub const fn at_its_largest(&self) -> Self {
        Self {
            count: self.greatest_count,
            bytes: self.widest_bytes,
            ..*self
        }
    }
}

/// Which register file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FileId {
    #[default]
    General,
    Vector,
}

impl FileId {
    pub const COUNT: usize = 2;
    const EACH: [Self; Self::COUNT] = [Self::General, Self::Vector];

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::EACH.into_iter()
    }

    /// None for registers that are never renamed.
    #[inline]
    pub const fn of(class: RegisterClass) -> Option<Self> {
        match class {
            RegisterClass::General => Some(Self::General),
            RegisterClass::Vector => Some(Self::Vector),
            RegisterClass::Other => None,
        }
    }

    #[inline]
    pub const fn class(self) -> RegisterClass {
        match self {
            Self::General => RegisterClass::General,
            Self::Vector => RegisterClass::Vector,
        }
    }
}

/// One value for each register file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PerFile<T>(pub(crate) [T; FileId::COUNT]);

impl<T> PerFile<T> {
    pub fn from_fn(value: impl FnMut(FileId) -> T) -> Self {
        Self(FileId::EACH.map(value))
    }

    pub const fn get(&self, file: FileId) -> &T {
        &self.0[file as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &T)> {
        FileId::all().zip(&self.0)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T: Copy> PerFile<T> {
    pub const fn filled(value: T) -> Self {
        Self([value; FileId::COUNT])
    }
}

impl<T> Index<FileId> for PerFile<T> {
    type Output = T;
    #[inline]
    fn index(&self, file: FileId) -> &T {
        self.get(file)
    }
}

impl<T> IndexMut<FileId> for PerFile<T> {
    #[inline]
    fn index_mut(&mut self, file: FileId) -> &mut T {
        &mut self.0[file as usize]
    }
}

/// A whole physical register of some file, as the key of sets and maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegisterKey {
    file: FileId,
    number: u8,
}

impl RegisterKey {
    /// How many there are.
    pub const COUNT: usize = FileId::COUNT * RegisterFile::MAX_COUNT;

    /// None if no file has so many registers.
    #[inline]
    pub const fn new(file: FileId, number: u8) -> Option<Self> {
        match (number as usize) < RegisterFile::MAX_COUNT {
            true => Some(Self { file, number }),
            false => None,
        }
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let numbers = 0..RegisterFile::MAX_COUNT as u8;
        FileId::all().flat_map(move |file| numbers.clone().map(move |number| Self { file, number }))
    }

    #[inline]
    pub const fn file(self) -> FileId {
        self.file
    }

    #[inline]
    pub const fn number(self) -> u8 {
        self.number
    }

    /// Its position among [`Self::all`].
    #[inline]
    pub const fn position(self) -> usize {
        self.file as usize * RegisterFile::MAX_COUNT + self.number as usize
    }

    pub const fn register(self, set: &InstructionSet) -> Register {
        set.files.get(self.file).register(self.number)
    }
}

impl Register {
    /// None if the register is virtual, or in no file.
    #[inline]
    pub const fn key(self) -> Option<RegisterKey> {
        match (FileId::of(self.class), self.number()) {
            (Some(file), Some(number)) => RegisterKey::new(file, number),
            _ => None,
        }
    }
}

type Bits = u32;
const _: () = assert!(RegisterFile::MAX_COUNT <= Bits::BITS as usize);

/// Some registers of one file, by number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Numbers(Bits);

impl Numbers {
    pub const NONE: Self = Self(0);
    /// As many as the largest file has.
    pub const ALL: Self = Self::below(RegisterFile::MAX_COUNT as u8);

    pub const fn below(end: u8) -> Self {
        Self(!Bits::MAX.unbounded_shl(end as u32))
    }

    /// Empty if no file has such a register.
    #[inline]
    pub const fn only(number: u8) -> Self {
        Self((1 as Bits).unbounded_shl(number as u32) & Self::ALL.0)
    }

    #[inline]
    pub const fn contains(self, number: u8) -> bool {
        self.0 & Self::only(number).0 != 0
    }

    #[inline]
    pub const fn insert(&mut self, number: u8) {
        self.0 |= Self::only(number).0;
    }

    #[inline]
    pub const fn remove(&mut self, number: u8) {
        self.0 &= !Self::only(number).0;
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn first(self) -> Option<u8> {
        (self.0 != 0).then(|| self.0.trailing_zeros() as u8)
    }

    #[inline]
    pub fn last(self) -> Option<u8> {
        Some(self.0.checked_ilog2()? as u8)
    }

    /// Lowest first.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = u8> + Clone {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

impl FromIterator<u8> for Numbers {
    fn from_iter<I: IntoIterator<Item = u8>>(numbers: I) -> Self {
        let each = numbers.into_iter().map(Self::only);
        each.fold(Self::NONE, BitOr::bitor)
    }
}

/// Some whole physical registers. Virtual ones, and those of no file, are never in it.
pub type RegisterSet = PerFile<Numbers>;

impl RegisterSet {
    pub const NONE: Self = Self::filled(Numbers::NONE);
    pub const ALL: Self = Self::filled(Numbers::ALL);

    #[inline]
    pub fn contains(&self, register: Register) -> bool {
        (register.key()).is_some_and(|key| self[key.file].contains(key.number))
    }

    #[inline]
    pub fn insert(&mut self, register: Register) {
        if let Some(key) = register.key() {
            self[key.file].insert(key.number);
        }
    }

    #[inline]
    pub fn remove(&mut self, register: Register) {
        if let Some(key) = register.key() {
            self[key.file].remove(key.number);
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub fn keys(self) -> impl Iterator<Item = RegisterKey> {
        FileId::all().flat_map(move |file| {
            self[file]
                .iter()
                .map(move |number| RegisterKey { file, number })
        })
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut set = Self::NONE;
        registers.into_iter().for_each(|it| set.insert(it));
        set
    }
}

macro_rules! set_operator {
    ($name:ident $method:ident |$one:ident, $other:ident| $bits:expr) => {
        impl $name for Numbers {
            type Output = Self;
            #[inline]
            fn $method(self, Self($other): Self) -> Self {
                let $one = self.0;
                Self($bits)
            }
        }

        impl $name for RegisterSet {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|file| self[file].$method(other[file]))
            }
        }
    };
}

set_operator!(BitOr bitor |one, other| one | other);
set_operator!(BitAnd bitand |one, other| one & other);
set_operator!(Sub sub |one, other| one & !other);

impl BitOrAssign for Numbers {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// One value for each register of one file, by number.
pub type PerRegister<T> = [T; RegisterFile::MAX_COUNT];

/// One value for each general register, by number.
pub type PerGeneral<T> = [T; RegisterFile::MAX_GENERAL];

/// One value for each whole physical register.
pub type RegisterMap<T> = PerFile<PerRegister<T>>;

impl<T> RegisterMap<T> {
    pub fn from_keys(mut value: impl FnMut(RegisterKey) -> T) -> Self {
        Self::from_fn(|file| {
            std::array::from_fn(|at| {
                value(RegisterKey {
                    file,
                    number: at as u8,
                })
            })
        })
    }
}

impl<T> Index<RegisterKey> for RegisterMap<T> {
    type Output = T;
    #[inline]
    fn index(&self, key: RegisterKey) -> &T {
        &self[key.file][usize::from(key.number)]
    }
}

impl<T> IndexMut<RegisterKey> for RegisterMap<T> {
    #[inline]
    fn index_mut(&mut self, key: RegisterKey) -> &mut T {
        &mut self[key.file][usize::from(key.number)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_register_of_every_instruction_set_has_a_key_of_its_own() {
        for set in InstructionSet::ALL {
            let mut seen = RegisterSet::NONE;
            for register in set.registers_of_any_core() {
                assert!(!seen.contains(register));
                seen.insert(register);
                assert_eq!(register.key().unwrap().register(set), register);
            }
            let registers = seen.keys().map(|it| it.register(set));
            assert!(registers.eq(set.registers_of_any_core()));
        }
        assert!(
            RegisterKey::all()
                .map(RegisterKey::position)
                .eq(0..RegisterKey::COUNT)
        );
    }

    #[test]
    fn a_register_beyond_the_files_is_not_taken_for_another() {
        for number in RegisterFile::MAX_COUNT as u8..=u8::MAX {
            let register = Register::vector(number, 16);
            assert_eq!(register.key(), None);
            assert!(RegisterSet::from_iter([register]).is_empty());
            assert!(!Numbers::ALL.contains(number));
        }
    }
}
