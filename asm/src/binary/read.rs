//! ELF, Mach-O and COFF files and archives, read with `object`.

use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile32};
use object::{BinaryFormat, File, FileKind, Object, ObjectKind, ObjectSection, SectionKind};
use rustc_hash::FxHashSet;

use super::damage::damaged;
use super::fixups;
use super::symbols::add_symbols;
use crate::error::{Error, Result};
use crate::image::{Image, Role, Section, Table, traits};
use crate::limits::MAX_FILE_BYTES;
use crate::platform::Platform;

const ARCHIVE_MAGICS: [&[u8]; 2] = [b"!<arch>\n", b"!<thin>\n"];

/// Whether the bytes start as an object, an archive, a library or an executable does.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    let has_nul = bytes.iter().take(64).any(|&byte| byte == 0);
    is_archive(bytes) || bytes.starts_with(b"\x7fELF") || has_nul && FileKind::parse(bytes).is_ok()
}

fn is_archive(bytes: &[u8]) -> bool {
    ARCHIVE_MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

/// The one image of a file, or one for each object in an archive.
pub(crate) fn read_images(bytes: &[u8]) -> Result<Vec<Image>> {
    let mut images = if is_archive(bytes) {
        read_archive(bytes)?
    } else {
        vec![read_object(bytes)?]
    };
    images.iter_mut().for_each(Image::index);
    Ok(images)
}

fn read_archive(bytes: &[u8]) -> Result<Vec<Image>> {
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    if archive.is_thin() {
        return Err(Error::new(
            "a thin archive holds no code; give one of its objects",
        ));
    }
    let mut images = Vec::new();
    let mut members = FxHashSet::default();
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let name = unique(&mut members, &String::from_utf8_lossy(member.name()));
        let data = member.data(bytes).map_err(damaged)?;
        // Archives also carry metadata, such as that of a Rust library.
        if is_binary(data) {
            let mut image = read_object(data)
                .map_err(|error| Error::new(format!("member {name}: {}", error.cause)))?;
            for section in &mut image.sections {
                section.name = format!("{name}:{}", section.name);
            }
            images.push(image);
        }
    }
    Ok(images)
}

/// The image is not yet indexed.
pub(crate) fn read_object(bytes: &[u8]) -> Result<Image> {
    let file = File::parse(usual_slice(bytes).unwrap_or(bytes)).map_err(damaged)?;
    let is_its =
        |it: &&Platform| it.objects.machine == file.architecture() && file.is_little_endian();
    let platform = Platform::all().find(is_its).ok_or_else(|| {
        let (found, known) = (
            file.architecture(),
            Platform::listed(|it| it.objects.title, " and "),
        );
        Error::new(format!(
            "the code is for {found:?}; only {known} are supported"
        ))
    })?;
    if matches!(
        (file.architecture(), file.format()),
        (
            object::Architecture::Aarch64,
            BinaryFormat::Coff | BinaryFormat::Pe
        )
    ) {
        return Err(Error::new(format!(
            "Windows objects for {} are not supported; give the assembly source",
            platform.title
        )));
    }
    let mut image = Image::new(platform.architecture);
    let is_object = file.kind() == ObjectKind::Relocatable;
    image.has_addresses = !is_object || file.format() == BinaryFormat::MachO;
    image.has_standard_abi = matches!(file.format(), BinaryFormat::Elf | BinaryFormat::MachO);
    image.is_linked = !is_object;
    image.base = file.relative_address_base();
    add_sections(&mut image, &file)?;
    add_symbols(&mut image, &file);
    if is_object {
        fixups::add(&mut image, &file)?;
    }
    Ok(image)
}

/// The part of a universal Mach-O file that is for the usual platform.
fn usual_slice(bytes: &[u8]) -> Option<&[u8]> {
    let mut slices = MachOFatFile32::parse(bytes).ok()?.arches().iter();
    slices
        .find(|slice| slice.architecture() == Platform::USUAL.objects.machine)?
        .data(bytes)
        .ok()
}

fn unique(taken: &mut FxHashSet<String>, name: &str) -> String {
    if taken.insert(name.to_owned()) {
        return name.to_owned();
    }
    let numbered = format!("{name}#{}", taken.len());
    taken.insert(numbered.clone());
    numbered
}

/// Sections keep the file's own numbers, which count from 1.
fn add_sections(image: &mut Image, file: &File) -> Result<()> {
    let mut names = FxHashSet::default();
    let mut total = 0;
    for section in file.sections() {
        let name = String::from_utf8_lossy(section.name_bytes().map_err(damaged)?);
        let role = role(&name, &section);
        let (table, traits) = (Table::named(&name), traits::of_section(&name, &section));
        let bytes = match role {
            Role::Metadata if table.is_none() => &[],
            _ => section.data().map_err(damaged)?,
        };
        total += bytes.len() as u64;
        if total > MAX_FILE_BYTES || section.address() > u64::MAX - 2 * MAX_FILE_BYTES {
            return Err(Error::new(
                "the object file is damaged: its sections overlap",
            ));
        }
        image
            .sections
            .resize_with(section.index().0, Section::default);
        image.sections.push(Section {
            name: unique(&mut names, &name),
            address: section.address(),
            bytes: bytes.to_vec(),
            size: section.size(),
            role,
            is_read_only: !traits.is_writable
                && (role == Role::Code
                    || matches!(
                        section.kind(),
                        SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
                    )),
            traits,
            table,
            ..Section::default()
        });
    }
    Ok(())
}

fn role(name: &str, section: &object::Section) -> Role {
    let tables = [".debug", ".zdebug", ".sframe", ".stab"];
    let has_instructions = matches!(section.flags(), object::SectionFlags::MachO { flags }
        if flags & object::macho::S_ATTR_PURE_INSTRUCTIONS != 0);
    match section.kind() {
        // Stubs for calls into libraries are the linker's code and not the user's.
        _ if name.starts_with(".plt") || name.starts_with("__stub") => Role::Data,
        _ if Table::named(name).is_some() => Role::Metadata,
        SectionKind::Text => Role::Code,
        _ if has_instructions => Role::Code,
        SectionKind::Debug | SectionKind::DebugString | SectionKind::Metadata => Role::Metadata,
        _ if tables.iter().any(|table| name.starts_with(table)) => Role::Metadata,
        _ => Role::Data,
    }
}
