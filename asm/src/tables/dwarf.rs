//! DWARF's call frame information, in `.eh_frame` and `.debug_frame`.

use std::collections::BTreeMap;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EndianSlice, FrameDescriptionEntry, LittleEndian, Operation,
    Pointer, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, UnwindTableRow,
};
use portwise_isa::{Recovery, Register, RegisterClass, UnwindRow};

use super::memory::Memory;
use super::{Rows, Tables, call_sites};
use crate::image::Place;
use crate::platform::Objects;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub(super) fn read_eh_frame(tables: &mut Tables, memory: &Memory, start: Place) -> Option<()> {
    let mut section = gimli::EhFrame::new(memory.bytes(start), LittleEndian);
    section.set_vendor(vendor(memory));
    section.set_address_size(memory.pointer_bytes());
    read(tables, |it| &mut it.runtime, memory, start, &section)
}

pub(super) fn read_debug_frame(tables: &mut Tables, memory: &Memory, start: Place) -> Option<()> {
    let mut section = gimli::DebugFrame::new(memory.bytes(start), LittleEndian);
    section.set_vendor(vendor(memory));
    section.set_address_size(memory.pointer_bytes());
    read(tables, |it| &mut it.debug, memory, start, &section)
}

/// AArch64 has a rule of its own, for signed return addresses.
fn vendor(memory: &Memory) -> gimli::Vendor {
    match memory.image.platform().objects.machine {
        object::Architecture::Aarch64 => gimli::Vendor::AArch64,
        _ => gimli::Vendor::Default,
    }
}

fn read<'a, S: UnwindSection<Bytes<'a>>>(
    tables: &mut Tables,
    rows_in: fn(&mut Tables) -> &mut Rows,
    memory: &Memory,
    start: Place,
    section: &S,
) -> Option<()> {
    let bases = BaseAddresses::default().set_eh_frame(memory.address(start));
    let mut context = UnwindContext::new();
    let mut entries = section.entries(&bases);
    while let Some(entry) = entries.next().ok()? {
        let CieOrFde::Fde(entry) = entry else {
            continue;
        };
        let entry = entry.parse(S::cie_from_offset).ok()?;
        // The linker leaves entries behind for code that it has dropped.
        let Some(first) = memory.place(entry.initial_address()) else {
            continue;
        };
        let place = |address: u64| first.plus(address.wrapping_sub(entry.initial_address()) as i64);
        let range = first..place(entry.end_address());
        let reader = RowReader {
            objects: &memory.image.platform().objects,
            section,
            entry: &entry,
        };
        let mut read_rows = || {
            let mut rows = entry.rows(section, &bases, &mut context).ok()?;
            while let Some(row) = rows.next_row().ok()? {
                let covered = place(row.start_address())..place(row.end_address());
                rows_in(tables).add(covered, reader.row(row)?);
            }
            Some(())
        };
        if read_rows().is_none() {
            tables.unread.push(range.clone());
        }
        let sites = match entry.lsda() {
            Some(Pointer::Direct(0)) | None => continue,
            Some(Pointer::Direct(address)) => memory.place(address),
            Some(Pointer::Indirect(_)) => None,
        };
        let shared = start.address + entry.cie().offset() as u64;
        let shared = shared..shared + 4 + entry.cie().entry_len() as u64;
        let personality = memory.image.sections[start.section]
            .fixups_in(shared)
            .first();
        call_sites::add(tables, memory, sites, &range, personality);
    }
    Some(())
}

struct RowReader<'r, 'a, S> {
    objects: &'static Objects,
    section: &'r S,
    entry: &'r FrameDescriptionEntry<Bytes<'a>>,
}

impl<'a, S: UnwindSection<Bytes<'a>>> RowReader<'_, 'a, S> {
    fn row(&self, row: &UnwindTableRow<usize>) -> Option<UnwindRow> {
        let frame = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Recovery::Sum(self.register(*register)?, *offset)
            }
            CfaRule::Expression(expression) => {
                self.program(gimli::DW_CFA_def_cfa_expression, expression)?
            }
        };
        let mut saved = BTreeMap::new();
        for (register, rule) in row.registers() {
            let recovery = match rule {
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset)
                    if self.objects.pushed_return == Some((register.0, *offset)) =>
                {
                    continue;
                }
                RegisterRule::Undefined => Recovery::Lost,
                RegisterRule::Offset(offset) => Recovery::Slot(*offset),
                RegisterRule::Register(other) => Recovery::Sum(self.register(*other)?, 0),
                RegisterRule::ValOffset(offset) => Recovery::Program {
                    bytes: [&[gimli::DW_CFA_val_offset.0][..], &offset.to_le_bytes()].concat(),
                    reads: Vec::new(),
                },
                RegisterRule::Constant(value) => Recovery::Program {
                    bytes: value.to_le_bytes().to_vec(),
                    reads: Vec::new(),
                },
                RegisterRule::Expression(it) => self.program(gimli::DW_CFA_expression, it)?,
                RegisterRule::ValExpression(it) => {
                    self.program(gimli::DW_CFA_val_expression, it)?
                }
                _ => return None,
            };
            saved.insert(self.register(*register)?, recovery);
        }
        Some(UnwindRow::new(frame, saved))
    }

    fn program(
        &self,
        rule: gimli::DwCfa,
        expression: &UnwindExpression<usize>,
    ) -> Option<Recovery> {
        let expression = expression.get(self.section).ok()?;
        let bytes = [&[rule.0], expression.0.slice()].concat();
        let mut operations = expression.operations(self.entry.cie().encoding());
        let mut reads = Vec::new();
        while let Some(operation) = operations.next().ok()? {
            if let Operation::Register { register } | Operation::RegisterOffset { register, .. } =
                operation
            {
                // A rule that depends on the instruction's address would not survive a move.
                reads.push(
                    self.register(register)
                        .filter(|it| it.class != RegisterClass::Other)?,
                );
            }
        }
        Some(Recovery::Program { bytes, reads })
    }

    fn register(&self, register: gimli::Register) -> Option<Register> {
        (self.objects.dwarf_register)(register.0)
    }
}
