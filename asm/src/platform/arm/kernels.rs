//! Kernels for ARMv7.

use std::ops::Range;

use portwise_isa::RegisterClass::{self, General, Vector};
use portwise_isa::{Architecture, FileId, Instruction, Opcode, Operand, Register, RegisterId, arm};

use super::idioms;
use crate::platform::description::{Kernels, LooseField, RegisterView};
use crate::text::lex;

pub(super) const KERNELS: Kernels = Kernels {
    name: "armv7",
    views: &VIEWS,
    names_lanes: |_| false,
    // Halves of a Q register read best as parts of the whole.
    declares_wholes: true,
    register_named: arm::register_named,
    register_name,
    register_sign: None,
    immediate_sign: Some('#'),
    stand_ins,
    first_directive: Some(".syntax unified"),
    switches_mode,
    split_off_field,
    has_address_halves: true,
    is_known: |it| idioms::mnemonic(it) != arm::Mnemonic::Unknown,
    normalize: count_in_bytes,
    returns: &["bx lr", "mov pc, lr"],
    // Exceptions go by the EHABI's tables, and debuggers by DWARF's.
    unwind_brackets: [
        "\t.fnstart\n\t.cfi_sections .debug_frame\n\t.cfi_startproc\n",
        "\t.cfi_endproc\n\t.fnend\n",
    ],
    saving: |class, names| match class {
        General => Some(format!(".save {{{names}}}")),
        _ => Some(format!(".vsave {{{names}}}")),
    },
    anchoring: |pointer| Some(format!(".setfp {pointer}, sp")),
    landing: None,
};

const VIEWS: [RegisterView; 9] = [
    ("q", Vector, 0, 16),
    ("lo", Vector, 0, 8),
    ("hi", Vector, 8, 8),
    ("d", Vector, 0, 8),
    ("s0", Vector, 0, 4),
    ("s1", Vector, 4, 4),
    ("s2", Vector, 8, 4),
    ("s3", Vector, 12, 4),
    ("r", General, 0, 4),
];

fn register_name(register: Register, number: u8) -> String {
    let id = RegisterId::Physical(number);
    arm::register_name(Register { id, ..register }).unwrap_or_default()
}

fn stand_ins(class: RegisterClass) -> (Range<u8>, usize) {
    match class {
        // A pair starts at an even register.
        General => (4..13, 2),
        // A scalar may have to lie in one of the first four.
        _ => (
            0..Architecture::Arm.instruction_set().files[FileId::Vector].count,
            1,
        ),
    }
}

fn switches_mode(keyword: &str, operands: &str) -> bool {
    matches!(
        (keyword, operands),
        (".thumb" | ".thumb_func" | ".force_thumb", _) | (".code", "16")
    )
}

fn split_off_field(text: &str) -> Option<(String, LooseField)> {
    let (mnemonic, operands) = lex::head(text);
    let mnemonic = mnemonic.to_ascii_lowercase();
    let starts = |stems: &[&str]| stems.iter().any(|stem| mnemonic.starts_with(stem));
    let opens_address = |&at: &usize| {
        let before = text[..at].trim_end();
        before.ends_with(',') || before.len() == mnemonic.len()
    };
    let Some(open) = text.match_indices('[').map(|it| it.0).find(opens_address) else {
        let (before, last) = text.rsplit_once(',')?;
        let is_named = starts(&["adr", "ldr", "vldr"]) && !operands.contains('=');
        return is_named.then(|| {
            (
                format!("{before}, ."),
                LooseField::Constant(last.to_owned()),
            )
        });
    };
    let (address, after) = text.split_at(open + text[open..].rfind(']')?);
    if after == "]" {
        let (base, offset) = address.split_once('#')?;
        let base = base.trim_end().strip_suffix(',')?;
        return Some((format!("{base}]"), LooseField::Offset(offset.to_owned())));
    }
    let step = after[1..].trim_start().strip_prefix(',')?;
    let step = step.trim_start().strip_prefix('#')?;
    starts(&["vld", "vst"]).then(|| (format!("{address}]!"), LooseField::Offset(step.to_owned())))
}

/// Gives a `vext` the form that the manual does. The decoder picks wider lanes where it can.
fn count_in_bytes(instruction: &mut Instruction) {
    if let (Opcode::Arm(opcode), [.., Operand::Immediate(start)]) =
        (&mut instruction.opcode, &mut instruction.operands[..])
        && let (arm::Mnemonic::Vext, Some(lanes)) = (opcode.mnemonic, &mut opcode.data_type)
    {
        *start *= i64::from(std::mem::replace(&mut lanes.bits, 8) / 8);
    }
}
