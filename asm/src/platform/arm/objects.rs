//! The relocations and DWARF registers of ARM.

use object::elf::*;
use portwise_isa::{Register, Relocation, arm};

use crate::image::{Image, Place, Sequence};
use crate::platform::description::Objects;

pub(super) const OBJECTS: Objects = Objects {
    machine: object::Architecture::Arm,
    title: "little-endian ARMv7",
    is_listing_format: |format| format == "elf32-littlearm",
    is_listed_in_words: true,
    has_mapping_symbols: true,
    relocation,
    relocation_named: |_| None,
    field_bytes: |_| 4,
    field_mask,
    stored_addend,
    sequence,
    unlinked_branch,
    dwarf_register,
    pushed_return: None,
    mach_o: None,
};

fn relocation(number: u32) -> (Relocation, bool) {
    match number {
        R_ARM_ABS32 | R_ARM_TARGET1 => (Relocation::Address, false),
        R_ARM_REL32 => (Relocation::Address, true),
        R_ARM_PREL31 | R_ARM_TARGET2 | R_ARM_GOTPC | R_ARM_GOT_PREL | R_ARM_TLS_GOTDESC
        | R_ARM_TLS_GD32 | R_ARM_TLS_LDM32 | R_ARM_TLS_IE32 => (Relocation::Other(number), true),
        _ => (Relocation::Other(number), false),
    }
}

fn field_mask(relocation: Relocation) -> u64 {
    match relocation {
        Relocation::Other(R_ARM_PREL31) => 0x7fff_ffff,
        _ => u64::MAX,
    }
}

/// Those of branches and `movw` lie scattered in the instruction, and come from decoding it.
fn stored_addend(stored: i64, number: Option<u32>) -> i64 {
    match number {
        Some(R_ARM_PREL31) => stored << 33 >> 33,
        Some(
            R_ARM_ABS32
            | R_ARM_REL32
            | R_ARM_SBREL32
            | R_ARM_GOTOFF..=R_ARM_GOT32
            | R_ARM_TARGET1
            | R_ARM_TARGET2
            | R_ARM_TLS_GOTDESC
            | R_ARM_GOT_PREL
            | R_ARM_TLS_GD32..=R_ARM_TLS_LE32,
        ) => stored,
        _ => 0,
    }
}

fn sequence(_: &Image, _: Place, number: u32) -> Option<Sequence> {
    match number {
        R_ARM_PC24
        | R_ARM_PLT32
        | R_ARM_CALL
        | R_ARM_JUMP24
        | R_ARM_V4BX
        | R_ARM_THM_PC22
        | R_ARM_THM_JUMP24
        | R_ARM_THM_JUMP19
        | R_ARM_THM_PC11
        | R_ARM_THM_PC9
        | R_ARM_MOVW_ABS_NC
        | R_ARM_MOVT_ABS
        | R_ARM_THM_MOVW_ABS_NC
        | R_ARM_THM_MOVT_ABS => None,
        // The marks on a thread-local descriptor's sequence, and parts of a relative address.
        _ => Some(Sequence::Alone),
    }
}

fn unlinked_branch(bytes: &[u8]) -> Option<(u64, i64)> {
    matches!(
        bytes,
        [0xfe, 0xff, 0xff, 0xea | 0xeb] | [0xff, 0xf7, 0xfe, 0xff | 0xbf]
    )
    .then_some((0, 0))
}

fn dwarf_register(number: u16) -> Option<Register> {
    let low = number as u8;
    match number {
        ..16 => Some(arm::r(low)),
        64..96 => Some(arm::s(low - 64)),
        256..288 => Some(arm::d(low)),
        _ => None,
    }
}
