//! Mach-O's compact unwind table.

use super::memory::Memory;
use super::{Tables, call_sites, opaque_row};
use crate::image::Place;

/// An entry is an address, a length, an encoding, a personality and an exception table.
pub(super) fn read(tables: &mut Tables, memory: &Memory, table: Place) -> Option<()> {
    const ENTRY_BYTES: usize = 32;
    let frame_of = memory
        .image
        .platform()
        .objects
        .mach_o
        .as_ref()?
        .compact_frame;
    for offset in (0..memory.bytes(table).len()).step_by(ENTRY_BYTES) {
        let entry = table.plus(offset as i64);
        let start = memory.place(memory.number(entry, 8)?)?;
        let range = start..start.plus(memory.number(entry.plus(8), 4)? as i64);
        let encoding = memory.number(entry.plus(12), 4)?;
        let Some(register) = frame_of(encoding >> 24 & 0xf) else {
            continue;
        };
        let row = opaque_row(encoding.to_le_bytes().to_vec(), vec![register]);
        tables.compact.add(range.clone(), row);
        let sites = memory.number(entry.plus(24), 8)?;
        // Where there is a DWARF entry too, it names the same table.
        if sites != 0 && tables.runtime.at(start).is_none() {
            let personality = memory.image.fixup_at(entry.plus(16));
            call_sites::add(tables, memory, memory.place(sites), &range, personality);
        }
    }
    Some(())
}
