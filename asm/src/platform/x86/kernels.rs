//! Kernels for x86-64.

use std::sync::LazyLock;

use iced_x86::{Formatter, NasmFormatter};
use portwise_isa::RegisterClass::{General, Vector};
use portwise_isa::{Register, x86};
use rustc_hash::FxHashMap;

use crate::platform::description::{Kernels, RegisterView};

pub(super) const KERNELS: Kernels = Kernels {
    name: "x86-64",
    views: &VIEWS,
    names_lanes: |_| false,
    declares_wholes: false,
    register_named,
    register_name: |register, number| {
        NAMES[x86::register_to_iced(register, number) as usize].clone()
    },
    register_sign: Some('%'),
    immediate_sign: None,
    // No instruction uses these implicitly, or has a shorter form for one of them.
    stand_ins: |_| (8..16, 1),
    first_directive: None,
    switches_mode: |_, _| false,
    split_off_field: |_| None,
    has_address_halves: false,
    is_known: |_| true,
    normalize: |_| (),
    returns: &["ret"],
    unwind_brackets: ["\t.cfi_startproc\n", "\t.cfi_endproc\n"],
    saving: |_, _| None,
    anchoring: |_| None,
    landing: Some(("endbr64", PROPERTY_NOTE)),
};

/// The linker keeps a feature only if every object has it. As the x86-64 psABI lays it out: the
/// note `NT_GNU_PROPERTY_TYPE_0`, with `GNU_PROPERTY_X86_FEATURE_1_AND` set to `IBT | SHSTK`.
const PROPERTY_NOTE: &str = "
\t.section .note.gnu.property,\"a\",%note
\t.p2align 3
\t.long 4, 16, 5
\t.asciz \"GNU\"
\t.long 0xc0000002, 4, 3, 0
";

const VIEWS: [RegisterView; 7] = [
    ("zmm", Vector, 0, 64),
    ("ymm", Vector, 0, 32),
    ("xmm", Vector, 0, 16),
    ("gp64", General, 0, 8),
    ("gp32", General, 0, 4),
    ("gp16", General, 0, 2),
    ("gp8", General, 0, 1),
];

/// The assemblers' name for each of iced's registers.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut formatter = NasmFormatter::new();
    iced_x86::Register::values()
        .map(|each| formatter.format_register(each).to_owned())
        .collect()
});

fn register_named(name: &str) -> Option<Register> {
    static BY_NAME: LazyLock<FxHashMap<&str, Register>> = LazyLock::new(|| {
        let named = NAMES.iter().zip(iced_x86::Register::values());
        let real = named.filter(|(_, each)| *each != iced_x86::Register::None);
        real.map(|(name, each)| (&**name, x86::register_from_iced(each)))
            .collect()
    });
    BY_NAME.get(&*name.to_ascii_lowercase()).copied()
}
