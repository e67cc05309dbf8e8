//! Relocations of every format, brought to one form with explicit addends.

use object::{
    Architecture, BinaryFormat, File, Object, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationKind, RelocationTarget, SymbolKind, macho,
};
use portwise_isa::Relocation;

use super::damage::damaged;
use super::symbols::place_of;
use crate::error::Result;
use crate::image::{Fixup, Image, Place, Role, Sequence, signed};
use crate::platform::Objects;

pub(super) fn add(image: &mut Image, file: &File) -> Result<()> {
    for section in file.sections() {
        let index = section.index().0;
        if image.sections[index].role == Role::Metadata && image.sections[index].table.is_none() {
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
        let mach_o = image.platform().objects.mach_o.as_ref();
        if let Some(mach_o) = mach_o.filter(|_| file.format() == BinaryFormat::MachO) {
            fixups.dedup_by(|second, first| fold_subtractor(mach_o.subtractor, second, first));
        }
        image.sections[index].fixups = fixups;
    }
    Ok(())
}

/// Mach-O writes a difference as two relocations of one field. They become one, which is relative.
fn fold_subtractor(subtractor: u8, second: &mut Fixup, first: &mut Fixup) -> bool {
    let subtracts = first.relocation == Relocation::Other(subtractor.into());
    let Some(minus) = first
        .place
        .filter(|_| subtracts && first.address == second.address)
    else {
        return false;
    };
    let to_field = second.address.wrapping_sub(minus.address) as i64;
    *first = Fixup {
        addend: second.addend.wrapping_add(to_field),
        is_relative: true,
        ..second.clone()
    };
    true
}

fn fixup(
    image: &Image,
    file: &File,
    field: Place,
    relocation: &object::Relocation,
) -> Result<Option<Fixup>> {
    let objects = &image.platform().objects;
    let (number, is_scattered) = match (relocation.flags(), &objects.mach_o) {
        // It only makes the linker include a symbol.
        (RelocationFlags::Elf { r_type: 0 }, _) => return Ok(None),
        (RelocationFlags::Elf { r_type }, _) => (Some(r_type), false),
        (RelocationFlags::MachO { r_type, .. }, Some(mach_o)) => {
            let number = (mach_o.instruction_relocation)(r_type);
            (number, number.is_some())
        }
        _ => (None, false),
    };
    let (kind, is_relative) =
        number.map_or_else(|| classify(objects, relocation), objects.relocation);
    let length = match (number, relocation.size()) {
        (Some(number), 0) => (objects.field_bytes)(number),
        (None, 0) => 4,
        (_, bits) => bits.div_ceil(8).min(8),
    };
    let stored = if relocation.has_implicit_addend() && !is_scattered {
        let bytes = image.bytes_from(field).unwrap_or_default();
        (objects.stored_addend)(bytes.get(..length.into()).map_or(0, signed), number)
    } else {
        0
    };
    let addend = match relocation.flags() {
        // `SIGNED_1`, `_2` and `_4` only tell the linker what the stored addend already allows for.
        RelocationFlags::MachO { r_pcrel: true, .. } if objects.machine == Architecture::X86_64 => {
            -i64::from(length)
        }
        _ => relocation.addend(),
    };
    let mut fixup = Fixup {
        length,
        is_global: false,
        is_relative,
        relocation: kind,
        sequence: sequence(image, field, number, relocation),
        ..Fixup::external(field.address, "", addend.wrapping_add(stored))
    };
    match relocation.target() {
        RelocationTarget::Symbol(index) => {
            let symbol = file.symbol_by_index(index).map_err(damaged)?;
            if symbol.kind() != SymbolKind::Section {
                let name = symbol.name_bytes().map_err(damaged)?;
                fixup.name = String::from_utf8_lossy(name).into_owned();
            }
            fixup.place = place_of(image, &symbol);
            fixup.is_global = symbol.is_global() || fixup.place.is_none();
            fixup.is_weak = symbol.is_weak();
        }
        // Mach-O stores the whole address, or a displacement that is already right.
        RelocationTarget::Section(index) if !is_relative && index.0 < image.sections.len() => {
            fixup.place = Some(Place {
                section: index.0,
                address: 0,
            });
        }
        _ => return Ok(None),
    }
    Ok(Some(fixup))
}

/// What a relocation without a number of ELF's makes of its symbol, and whether it is relative to its own address.
fn classify(objects: &Objects, relocation: &object::Relocation) -> (Relocation, bool) {
    let number = match relocation.flags() {
        RelocationFlags::MachO {
            r_type, r_pcrel, ..
        } => {
            let subtractor = objects.mach_o.as_ref().map(|it| it.subtractor);
            let kind = match r_type {
                _ if Some(r_type) == subtractor => Relocation::Other(r_type.into()),
                macho::ARM64_RELOC_POINTER_TO_GOT if objects.machine == Architecture::Aarch64 => {
                    Relocation::GotEntry
                }
                macho::X86_64_RELOC_GOT | macho::X86_64_RELOC_GOT_LOAD => Relocation::GotEntry,
                macho::X86_64_RELOC_TLV => Relocation::Other(r_type.into()),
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

/// What the linker may rewrite besides the field, or what would mean something else elsewhere.
fn sequence(
    image: &Image,
    field: Place,
    number: Option<u32>,
    relocation: &object::Relocation,
) -> Option<Sequence> {
    match (number, relocation.flags()) {
        (Some(number), _) => (image.platform().objects.sequence)(image, field, number),
        (_, RelocationFlags::MachO { r_type, .. }) => {
            (r_type == macho::X86_64_RELOC_TLV).then_some(Sequence::Alone)
        }
        _ => None,
    }
}
