//! The relocations and DWARF registers of x86-64.

use object::elf::*;
use portwise_isa::{Register, Relocation, x86};

use crate::image::{Image, Place, Sequence};
use crate::platform::description::{MachO, Objects};

pub(super) const OBJECTS: Objects = Objects {
    machine: object::Architecture::X86_64,
    title: "x86-64",
    is_listing_format: |format| format.contains("x86-64"),
    is_listed_in_words: false,
    has_mapping_symbols: false,
    relocation,
    relocation_named,
    field_bytes,
    field_mask: |_| u64::MAX,
    stored_addend: |stored, _| stored,
    sequence,
    unlinked_branch,
    dwarf_register,
    mach_o: Some(MachO {
        subtractor: object::macho::X86_64_RELOC_SUBTRACTOR,
        instruction_relocation: |_| None,
        compact_frame: |mode| match mode {
            0 | 4 => None,
            1 => Some(portwise_isa::x86::RBP),
            _ => Some(portwise_isa::x86::RSP),
        },
    }),
    pushed_return: Some((gimli::X86_64::RA.0, -8)),
};

/// The forms of relocations for an instruction with a `REX2` prefix.
const CODE_4_GOTPCRELX: u32 = 43;
const CODE_4_GOTTPOFF: u32 = 44;
const CODE_4_GOTPC32_TLSDESC: u32 = 45;

fn relocation(number: u32) -> (Relocation, bool) {
    match number {
        R_X86_64_64 | R_X86_64_32 | R_X86_64_32S => (Relocation::Address, false),
        R_X86_64_PC8 | R_X86_64_PC16 | R_X86_64_PC32 | R_X86_64_PC64 | R_X86_64_PLT32 => {
            (Relocation::Address, true)
        }
        R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX | CODE_4_GOTPCRELX => {
            (Relocation::GotEntry, true)
        }
        R_X86_64_TLSGD
        | R_X86_64_TLSLD
        | R_X86_64_GOTTPOFF
        | R_X86_64_GOTPC32
        | R_X86_64_GOTPC64
        | R_X86_64_GOTPCREL64
        | R_X86_64_GOTPC32_TLSDESC
        | CODE_4_GOTTPOFF
        | CODE_4_GOTPC32_TLSDESC => (Relocation::Other(number), true),
        _ => (Relocation::Other(number), false),
    }
}

fn relocation_named(name: &str) -> Option<u32> {
    match name {
        "R_X86_64_64" | "R_X86_64_32" | "R_X86_64_32S" => Some(R_X86_64_64),
        "R_X86_64_PC32" | "R_X86_64_PLT32" => Some(R_X86_64_PC32),
        _ => name.contains("GOTPCREL").then_some(R_X86_64_GOTPCREL),
    }
}

fn field_bytes(number: u32) -> u8 {
    match number {
        R_X86_64_PC64 | R_X86_64_GOTOFF64 | R_X86_64_SIZE64 => 8,
        R_X86_64_DTPOFF64 | R_X86_64_TPOFF64 | R_X86_64_GOT64..=R_X86_64_PLTOFF64 => 8,
        _ => 4,
    }
}

fn sequence(image: &Image, field: Place, number: u32) -> Option<Sequence> {
    match number {
        R_X86_64_TLSGD | R_X86_64_TLSLD => Some(Sequence::UpToCall),
        R_X86_64_GOTTPOFF
        | R_X86_64_GOTPC32_TLSDESC
        | R_X86_64_TLSDESC_CALL
        | CODE_4_GOTTPOFF
        | CODE_4_GOTPC32_TLSDESC => Some(Sequence::Alone),
        // As the address of an operand it passes for a plain one, whose text would lose the `@PLT`.
        R_X86_64_PLT32 => {
            let before = image.bytes_from(field.plus(-1))?;
            (before[0] & 0xc7 == 5).then_some(Sequence::Alone)
        }
        _ => None,
    }
}

fn unlinked_branch(bytes: &[u8]) -> Option<(u64, i64)> {
    match bytes {
        [0xe8 | 0xe9, 0, 0, 0, 0] => Some((1, -4)),
        [0x0f, 0x80..=0x8f, 0, 0, 0, 0] => Some((2, -4)),
        _ => None,
    }
}

fn dwarf_register(number: u16) -> Option<Register> {
    const FIRST_EIGHT: [u8; 8] = [0, 2, 1, 3, 6, 7, 5, 4];
    let low = number as u8;
    Some(match number {
        ..8 => Register::general(FIRST_EIGHT[usize::from(low)], 8),
        8..16 => Register::general(low, 8),
        16 => x86::register_from_iced(iced_x86::Register::RIP),
        17..33 => Register::vector(low - 17, 16),
        _ => return None,
    })
}
