//! AArch64 as disassemblers print it.

use crate::platform::description::Listings;

pub(super) const LISTINGS: Listings = Listings {
    is_branch: |word| {
        matches!(word, "b" | "bl" | "cbz" | "cbnz" | "tbz" | "tbnz") || word.starts_with("b.")
    },
    longest_instruction: 4,
    preamble: |_, _| "",
    for_assembler: |text, _, _| text.to_owned(),
    literal_bytes: |_| None,
    spare_bytes: |_| 0,
    refusal: |_, _| None,
};
