//! Kernels for AArch64.

use portwise_isa::RegisterClass::{General, Vector};
use portwise_isa::aarch64::{self, Mnemonic, mnemonic_of};
use portwise_isa::{Register, RegisterId};

use crate::platform::description::{Kernels, LooseField, RegisterView};
use crate::text::lex;

pub(super) const KERNELS: Kernels = Kernels {
    name: "aarch64",
    views: &VIEWS,
    names_lanes,
    declares_wholes: true,
    register_named: aarch64::register_named,
    register_name,
    register_sign: None,
    immediate_sign: Some('#'),
    // A lane of 16 bits has to lie in one of the first 16.
    stand_ins: |_| (0..16, 1),
    first_directive: None,
    switches_mode: |_, _| false,
    split_off_field,
    has_address_halves: false,
    is_known: |it| mnemonic_of(it) != Mnemonic::Unknown,
    normalize: |_| (),
    returns: &["ret"],
    unwind_brackets: ["\t.cfi_startproc\n", "\t.cfi_endproc\n"],
    saving: |_, _| None,
    anchoring: |_| None,
    landing: Some(("bti c", BRANCH_TARGETS_NOTE)),
};

/// `GNU_PROPERTY_AARCH64_FEATURE_1_AND`, with the bit for branch target identification.
const BRANCH_TARGETS_NOTE: &str = "
\t.section .note.gnu.property,\"a\"
\t.p2align 3
\t.long 4, 16, 5
\t.asciz \"GNU\"
\t.long 0xc0000000, 4, 1, 0
";

const VIEWS: [RegisterView; 8] = [
    ("q", Vector, 0, 16),
    ("v", Vector, 0, 16),
    ("d", Vector, 0, 8),
    ("s", Vector, 0, 4),
    ("h", Vector, 0, 2),
    ("b", Vector, 0, 1),
    ("x", General, 0, 8),
    ("w", General, 0, 4),
];

/// `.4s`, `.s[1]` and `{a.s}[1]`, but not the scalar `.s`.
fn names_lanes(suffix: &str) -> bool {
    suffix.starts_with(|first: char| first.is_ascii_digit()) || suffix.ends_with(['[', '}'])
}

fn register_name(register: Register, number: u8) -> String {
    let id = RegisterId::Physical(number);
    aarch64::register_name(Register { id, ..register }).unwrap_or_default()
}

/// The name of a constant, which may lie in another section.
fn split_off_field(text: &str) -> Option<(String, LooseField)> {
    let (mnemonic, operands) = lex::head(text);
    let (before, last) = text.rsplit_once(',')?;
    let takes_name = ["adr", "ldr", "ldrsw"]
        .iter()
        .any(|it| mnemonic.eq_ignore_ascii_case(it));
    let constant = || {
        (
            format!("{before}, ."),
            LooseField::Constant(last.to_owned()),
        )
    };
    (takes_name && !operands.contains(['=', '['])).then(constant)
}
