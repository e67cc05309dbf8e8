//! Code and data with their symbols and relocations, whatever the format that held them.

pub(crate) mod traits;

use std::ops::Range;

use portwise_isa::object::{Linkage, Traits};
use portwise_isa::{Architecture, Relocation};
use rustc_hash::FxHashMap;

pub(crate) use traits::{Table, is_exception_table, is_informative, is_ordinary};

use crate::names::is_temporary;

/// The sections of an object all start at 0.
pub(crate) use portwise_isa::object::Place;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    Code,
    #[default]
    Data,
    /// Debug and unwind tables, whose pointers to code are no ways into it.
    Metadata,
}

/// What is known about bytes of a code section that are not plain instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Data,
    /// Written as bytes: code if control reaches them.
    Bytes,
    /// Made by an alignment directive.
    Padding,
}

#[derive(Debug, Default)]
pub(crate) struct Section {
    /// Unique in the unit.
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    /// More than the length of `bytes` for zero-filled data.
    pub size: u64,
    pub role: Role,
    pub is_read_only: bool,
    pub traits: Traits,
    /// The kind of unwind table, if it is one. Other metadata is not read.
    pub table: Option<Table>,
    /// In address order.
    pub fixups: Vec<Fixup>,
    pub spans: Vec<(Range<u64>, Content)>,
    /// The addresses from which on the code is Thumb, or is not, in order.
    pub thumb: Vec<(u64, bool)>,
}

impl Section {
    pub(crate) fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.len() as u64)
    }

    pub(crate) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let offset = usize::try_from(address.checked_sub(self.address)?).ok()?;
        self.bytes.get(offset..).filter(|rest| !rest.is_empty())
    }

    pub(crate) fn fixups_in(&self, range: Range<u64>) -> &[Fixup] {
        let position = |address| self.fixups.partition_point(|each| each.address < address);
        &self.fixups[position(range.start)..position(range.end)]
    }

    pub(crate) fn is_thumb(&self, address: u64) -> bool {
        let after = self.thumb.partition_point(|&(start, _)| start <= address);
        after > 0 && self.thumb[after - 1].1
    }
}

/// A field that the linker fills with `name + addend`, less its own address if it is relative.
#[derive(Clone, Debug)]
pub(crate) struct Fixup {
    pub address: u64,
    /// The field's length, where it is data.
    pub length: u8,
    /// Empty where the relocation names a section.
    pub name: String,
    pub is_global: bool,
    /// Another file's definition wins, and there need be none.
    pub is_weak: bool,
    /// Where this file defines the name.
    pub place: Option<Place>,
    pub addend: i64,
    pub is_relative: bool,
    pub relocation: Relocation,
    pub sequence: Option<Sequence>,
}

impl Fixup {
    /// The address of a symbol that another file defines.
    pub(crate) fn external(address: u64, name: &str, addend: i64) -> Self {
        Self {
            address,
            length: 4,
            name: name.to_owned(),
            is_global: true,
            is_weak: false,
            place: None,
            addend,
            is_relative: true,
            relocation: Relocation::Address,
            sequence: None,
        }
    }
}

/// The instructions that a relocation ties down, because the linker expects their very bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sequence {
    Alone,
    /// From the relocated instruction to the next call.
    UpToCall,
    /// That, and the instruction after the call.
    #[cfg_attr(not(feature = "aarch64"), allow(dead_code))]
    PastCall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DefinitionKind {
    Function,
    Data,
    Unknown,
}

/// A defined symbol.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: String,
    pub place: Place,
    pub size: u64,
    pub kind: DefinitionKind,
    pub is_global: bool,
    pub linkage: Linkage,
}

#[derive(Debug)]
pub(crate) struct Image {
    pub architecture: Architecture,
    /// Sections have distinct addresses, so that an address alone tells its section.
    pub has_addresses: bool,
    /// Global functions follow System V's convention or the AAPCS, and not that of Windows.
    pub has_standard_abi: bool,
    /// They are taken to follow one of those two, whichever it is.
    pub has_either_convention: bool,
    /// No relocations are left to tell addresses from numbers.
    pub is_linked: bool,
    /// What the addresses in Windows' tables count from.
    pub base: u64,
    pub sections: Vec<Section>,
    /// Global symbols in no section: a common one with its size, an absolute one with its value.
    pub unplaced: Vec<(String, u64)>,
    /// In order of place once indexed; the best name for a place comes first.
    pub symbols: Vec<Definition>,
    by_name: FxHashMap<String, usize>,
    sections_by_name: FxHashMap<String, usize>,
}

impl Image {
    pub(crate) fn new(architecture: Architecture) -> Self {
        Self {
            architecture,
            has_addresses: false,
            has_standard_abi: true,
            has_either_convention: false,
            is_linked: false,
            base: 0,
            sections: Vec::new(),
            unplaced: Vec::new(),
            sections_by_name: FxHashMap::default(),
            symbols: Vec::new(),
            by_name: FxHashMap::default(),
        }
    }

    /// Sorts the symbols and prepares their look-ups.
    pub(crate) fn index(&mut self) {
        self.symbols.sort_by(|a, b| {
            let rank = |each: &Definition| {
                let name = &each.name;
                (
                    each.place,
                    !each.is_global,
                    is_temporary(name),
                    name.starts_with('_'),
                )
            };
            rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name))
        });
        self.symbols
            .dedup_by(|a, b| a.place == b.place && a.name == b.name);
        let names = self.symbols.iter().map(|each| each.name.clone());
        self.by_name = names.zip(0..).collect();
        let names = self.sections.iter().map(|each| each.name.clone());
        self.sections_by_name = names.zip(0..).collect();
    }

    /// Where the section of this name starts.
    pub(crate) fn section(&self, name: &str) -> Option<Place> {
        Some(self.start(*self.sections_by_name.get(name)?))
    }

    pub(crate) fn start(&self, section: usize) -> Place {
        let address = self.sections[section].address;
        Place { section, address }
    }

    pub(crate) fn is_code(&self, place: Place) -> bool {
        self.sections[place.section].role == Role::Code
    }

    pub(crate) fn fixup_at(&self, place: Place) -> Option<&Fixup> {
        let field = place.address..place.address.saturating_add(1);
        self.sections[place.section].fixups_in(field).first()
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<&Definition> {
        self.by_name.get(name).map(|&index| &self.symbols[index])
    }

    pub(crate) fn symbols_in(&self, range: Range<Place>) -> &[Definition] {
        let position = |place| self.symbols.partition_point(|each| each.place < place);
        let start = position(range.start);
        &self.symbols[start..position(range.end).max(start)]
    }

    pub(crate) fn symbols_at(&self, place: Place) -> &[Definition] {
        self.symbols_in(place..place.plus(1))
    }

    /// The best name at or before `place` in its section.
    pub(crate) fn symbol_before(&self, place: Place) -> Option<&Definition> {
        let last = self.symbols_in(place.at(0)..place.plus(1)).last()?;
        self.symbols_at(last.place).first()
    }

    /// The place of an address that code at `from` names with no relocation.
    pub(crate) fn locate(&self, from: Place, address: u64) -> Place {
        let holds = |section: &Section| {
            section.role != Role::Metadata && address.wrapping_sub(section.address) < section.size
        };
        let is_elsewhere = self.has_addresses && !holds(&self.sections[from.section]);
        let section = is_elsewhere.then(|| self.sections.iter().position(holds));
        Place {
            section: section.flatten().unwrap_or(from.section),
            address,
        }
    }

    pub(crate) fn bytes_from(&self, place: Place) -> Option<&[u8]> {
        self.sections[place.section].bytes_from(place.address)
    }
}

/// The number in up to eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    let bytes = bytes.iter().rev();
    bytes.fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// As [`little_endian`], with the top bit as the sign.
pub(crate) fn signed(bytes: &[u8]) -> i64 {
    let spare = 64u32.saturating_sub(8 * bytes.len() as u32) % 64;
    (little_endian(bytes) << spare) as i64 >> spare
}
