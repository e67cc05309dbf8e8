//! Instructions whose very bytes matter: to the linker, or for a prefix that their text lacks.

use portwise_isa::{Flow, Pin};

use super::survey::Survey;
use super::territory::Territory;
use crate::error::Result;
use crate::image::Sequence;
use crate::platform::{Reference, Seen};

/// The large code model's call for a thread-local address is the longest.
const LONGEST_SEQUENCE: usize = 4;

/// Relocations of other formats, which a source loses on its way to ELF.
const FOREIGN_MODIFIERS: [&str; 4] = ["@TLVP", "@SECREL32", "@secrel32", "@IMGREL"];

pub(super) fn pin(survey: &mut Survey, territory: &Territory, seen: &Seen) -> Result<()> {
    let bytes = territory.image.bytes_from(seen.place).unwrap_or_default();
    if (territory.platform.idioms.needs_its_bytes)(bytes) {
        survey.pin(seen.place, Pin::Bytes);
    }
    let section = &territory.image.sections[seen.place.section];
    for fixup in section.fixups_in(seen.place.address..seen.end().address) {
        let source = territory.module.text();
        let statement = source.and_then(|source| source.statement_at(seen.place.at(fixup.address)));
        let is_foreign = statement.is_some_and(|(_, statement)| {
            FOREIGN_MODIFIERS
                .iter()
                .any(|it| statement.text.contains(it))
        });
        // An immediate that counts from its own place would change with a move.
        let is_relative =
            matches!(seen.step.immediate, Some(Reference::Linked(it, _)) if it.is_relative);
        if fixup.sequence.is_some() || is_foreign || is_relative {
            survey.pin(seen.place, Pin::Linker);
        }
        if matches!(
            fixup.sequence,
            Some(Sequence::UpToCall | Sequence::PastCall)
        ) {
            for next in territory.code_from(seen.place).take(LONGEST_SEQUENCE) {
                let next = next?;
                survey.pin(next.place, Pin::Linker);
                if next.step.flow != Flow::Next {
                    if fixup.sequence == Some(Sequence::PastCall) {
                        survey.pin(next.end(), Pin::Linker);
                    }
                    break;
                }
            }
        }
    }
    Ok(())
}
