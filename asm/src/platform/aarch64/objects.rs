//! The relocations, DWARF registers and compact unwind entries of AArch64.

use object::elf::*;
use object::macho;
use portwise_isa::{Register, RegisterClass, RegisterId, Relocation, aarch64};

use super::code::word_of;
use crate::image::{Image, Place, Sequence};
use crate::platform::description::{MachO, Objects};

pub(super) const OBJECTS: Objects = Objects {
    machine: object::Architecture::Aarch64,
    title: "little-endian AArch64",
    is_listing_format: |it| matches!(it, "elf64-littleaarch64" | "mach-o arm64" | "mach-o-arm64"),
    is_listed_in_words: true,
    has_mapping_symbols: true,
    relocation,
    relocation_named,
    field_bytes: |_| 4,
    field_mask: |_| u64::MAX,
    stored_addend: |stored, _| stored,
    sequence,
    // A branch to itself.
    unlinked_branch: |bytes| (word_of(bytes)? & !(1 << 31) == 0x1400_0000).then_some((0, 0)),
    dwarf_register,
    pushed_return: None,
    mach_o: Some(MachO {
        subtractor: macho::ARM64_RELOC_SUBTRACTOR,
        instruction_relocation,
        compact_frame: |mode| match mode {
            2 => Some(aarch64::SP),
            4 => Some(aarch64::FP),
            _ => None,
        },
    }),
};

/// The page of a symbol counts as its address, since the place in the page is never far behind.
fn relocation(number: u32) -> (Relocation, bool) {
    match number {
        R_AARCH64_ABS64
        | R_AARCH64_ABS32
        | R_AARCH64_ABS16
        | R_AARCH64_ADR_PREL_PG_HI21
        | R_AARCH64_ADR_PREL_PG_HI21_NC
        | R_AARCH64_ADD_ABS_LO12_NC
        | R_AARCH64_LDST8_ABS_LO12_NC
        | R_AARCH64_LDST16_ABS_LO12_NC
        | R_AARCH64_LDST32_ABS_LO12_NC
        | R_AARCH64_LDST64_ABS_LO12_NC
        | R_AARCH64_LDST128_ABS_LO12_NC => (Relocation::Address, false),
        R_AARCH64_PREL64 | R_AARCH64_PREL32 | R_AARCH64_PREL16 => (Relocation::Address, true),
        _ if is_whole_distance(number) => (Relocation::Address, true),
        R_AARCH64_ADR_GOT_PAGE | R_AARCH64_LD64_GOT_LO12_NC | R_AARCH64_GOT_LD_PREL19 => {
            (Relocation::GotEntry, false)
        }
        _ => (Relocation::Other(number), false),
    }
}

/// One instruction holds all of the distance, and so means the same wherever it stands.
fn is_whole_distance(number: u32) -> bool {
    matches!(
        number,
        R_AARCH64_CALL26
            | R_AARCH64_JUMP26
            | R_AARCH64_CONDBR19
            | R_AARCH64_TSTBR14
            | R_AARCH64_ADR_PREL_LO21
            | R_AARCH64_LD_PREL_LO19
    )
}

fn relocation_named(name: &str) -> Option<u32> {
    let kind = name
        .strip_prefix("R_AARCH64_")
        .or(name.strip_prefix("ARM64_RELOC_"))?;
    Some(match kind {
        "CALL26" | "JUMP26" | "CONDBR19" | "TSTBR14" | "BRANCH26" => R_AARCH64_CALL26,
        "ADR_PREL_LO21" | "LD_PREL_LO19" => R_AARCH64_ADR_PREL_LO21,
        "ADR_PREL_PG_HI21" | "PAGE21" => R_AARCH64_ADR_PREL_PG_HI21,
        _ if kind.ends_with("_ABS_LO12_NC") || kind == "PAGEOFF12" => R_AARCH64_ADD_ABS_LO12_NC,
        _ if kind.contains("GOT") && !kind.contains("TLS") => R_AARCH64_ADR_GOT_PAGE,
        _ => return None,
    })
}

/// Linkers relax `adrp` with its partner, and every thread-local access, trusting their registers.
fn sequence(_: &Image, _: Place, number: u32) -> Option<Sequence> {
    match number {
        _ if is_whole_distance(number) => None,
        R_AARCH64_TLSGD_ADR_PREL21..=R_AARCH64_TLSLD_LD_PREL19 => Some(Sequence::PastCall),
        _ => Some(Sequence::Alone),
    }
}

fn instruction_relocation(kind: u8) -> Option<u32> {
    Some(match kind {
        macho::ARM64_RELOC_BRANCH26 => R_AARCH64_CALL26,
        macho::ARM64_RELOC_PAGE21 => R_AARCH64_ADR_PREL_PG_HI21,
        macho::ARM64_RELOC_PAGEOFF12 => R_AARCH64_ADD_ABS_LO12_NC,
        macho::ARM64_RELOC_GOT_LOAD_PAGE21 => R_AARCH64_ADR_GOT_PAGE,
        macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12 => R_AARCH64_LD64_GOT_LO12_NC,
        macho::ARM64_RELOC_TLVP_LOAD_PAGE21 => R_AARCH64_TLSDESC_ADR_PAGE21,
        macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12 => R_AARCH64_TLSDESC_LD64_LO12,
        _ => return None,
    })
}

fn dwarf_register(number: u16) -> Option<Register> {
    let low = number as u8;
    match number {
        ..32 => Some(aarch64::x(low)),
        // Whether the return address is signed.
        34 => Some(Register::new(
            RegisterClass::Other,
            RegisterId::Physical(low),
            8,
        )),
        64..96 => Some(aarch64::d(low - 64)),
        _ => None,
    }
}
