//! Relocations of every format, brought to one form with explicit addends.

use object::{
    File, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationKind, RelocationTarget,
    SymbolKind, elf, macho,
};
use portwise_isa::{Architecture, Relocation};

use super::read::{damaged, place_of};
use super::{Fixup, Image, Place, Role};
use crate::Result;

pub(super) fn add(image: &mut Image, file: &File) -> Result<()> {
    for section in file.sections() {
        let index = section.index().0;
        if image.sections[index].role == Role::Metadata {
            continue;
        }
        let mut fixups = Vec::new();
        for (offset, relocation) in section.relocations() {
            let field = Place {
                section: index,
                address: section.address().wrapping_add(offset),
            };
            fixups.extend(fixup(image, file, field, &relocation)?);
        }
        fixups.sort_by_key(|each| each.address);
        image.sections[index].fixups = fixups;
    }
    Ok(())
}

fn fixup(
    image: &Image,
    file: &File,
    field: Place,
    relocation: &object::Relocation,
) -> Result<Option<Fixup>> {
    let (kind, is_relative) = classify(image.architecture, relocation);
    let stored = if relocation.has_implicit_addend() {
        stored_addend(image, field, relocation)
    } else {
        0
    };
    let (name, place) = match relocation.target() {
        RelocationTarget::Symbol(index) => {
            let symbol = file.symbol_by_index(index).map_err(damaged)?;
            let name = match symbol.kind() {
                SymbolKind::Section => &[],
                _ => symbol.name_bytes().map_err(damaged)?,
            };
            (
                String::from_utf8_lossy(name).into_owned(),
                place_of(image, &symbol),
            )
        }
        // Mach-O stores the whole address, or a displacement that is already right.
        RelocationTarget::Section(index) if !is_relative && index.0 < image.sections.len() => (
            String::new(),
            Some(Place {
                section: index.0,
                address: 0,
            }),
        ),
        _ => return Ok(None),
    };
    Ok(Some(Fixup {
        address: field.address,
        name,
        place,
        addend: relocation.addend().wrapping_add(stored),
        is_relative,
        relocation: kind,
    }))
}

/// What the relocation makes of its symbol, and whether it is relative to its own address.
fn classify(architecture: Architecture, relocation: &object::Relocation) -> (Relocation, bool) {
    let number = match relocation.flags() {
        RelocationFlags::Elf { r_type } => return of_elf(architecture, r_type),
        RelocationFlags::MachO {
            r_type, r_pcrel, ..
        } => {
            let kind = match r_type {
                macho::X86_64_RELOC_GOT | macho::X86_64_RELOC_GOT_LOAD => Relocation::GotEntry,
                macho::X86_64_RELOC_SUBTRACTOR | macho::X86_64_RELOC_TLV => {
                    Relocation::Other(r_type.into())
                }
                _ => Relocation::Address,
            };
            return (kind, r_pcrel);
        }
        RelocationFlags::Coff { typ } => typ.into(),
        _ => 0,
    };
    match relocation.kind() {
        RelocationKind::Absolute => (Relocation::Address, false),
        RelocationKind::Relative => (Relocation::Address, true),
        _ => (Relocation::Other(number), false),
    }
}

pub(super) fn of_elf(architecture: Architecture, number: u32) -> (Relocation, bool) {
    use elf::*;
    match (architecture, number) {
        (Architecture::X86, R_X86_64_64 | R_X86_64_32 | R_X86_64_32S)
        | (Architecture::Arm, R_ARM_ABS32) => (Relocation::Address, false),
        (Architecture::X86, R_X86_64_PC8 | R_X86_64_PC32 | R_X86_64_PC64 | R_X86_64_PLT32)
        | (Architecture::Arm, R_ARM_REL32) => (Relocation::Address, true),
        (Architecture::X86, R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX) => {
            (Relocation::GotEntry, true)
        }
        (Architecture::X86, R_X86_64_TLSGD | R_X86_64_TLSLD | R_X86_64_GOTTPOFF) => {
            (Relocation::Other(number), true)
        }
        _ => (Relocation::Other(number), false),
    }
}

/// The addend that lies in the field itself. Those of ARM's branches and `movw` lie scattered in
/// the instruction, and come from decoding it.
fn stored_addend(image: &Image, field: Place, relocation: &object::Relocation) -> i64 {
    let bytes = image.bytes_from(field).unwrap_or_default();
    let is_arm_data = image.architecture == Architecture::Arm
        && matches!(relocation.flags(), RelocationFlags::Elf { r_type }
            if matches!(r_type, elf::R_ARM_ABS32 | elf::R_ARM_REL32));
    match (image.architecture, relocation.size()) {
        (Architecture::X86, 64) => bytes
            .first_chunk()
            .map_or(0, |word| i64::from_le_bytes(*word)),
        (Architecture::Arm, _) if !is_arm_data => 0,
        _ => bytes
            .first_chunk()
            .map_or(0, |word| i32::from_le_bytes(*word).into()),
    }
}
