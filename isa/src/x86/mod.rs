//! x86-64, on top of `iced-x86`'s tables.

mod comparison;
mod convert;
mod description;
mod effects;
mod encodings;
mod forms;
mod registers;
mod semantics;
mod text;

pub(crate) use comparison::comparison;
pub use convert::{constant_fields, encoded, encoded_length, from_iced, to_iced};
pub(crate) use description::{
    INSTRUCTION_SET, call, constant, copy, depends_on_core, prefix_length,
};
pub(crate) use effects::effects;
pub use encodings::{has_operands_beyond_vex, vex_name, vex_twin, with_evex, with_vex};
pub use forms::{evex_instruction, instruction};
pub use iced_x86::{Code, CpuidFeature, EncodingKind, Mnemonic};
pub use registers::*;
pub(crate) use semantics::execute;
pub use semantics::segment_base;
pub(crate) use text::text;

/// An encoding form, with the prefixes that change its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    pub code: Code,
    pub lock: bool,
    pub repeat: bool,
    pub repeat_not_equal: bool,
    pub decorations: Decorations,
}

/// What AVX-512 writes in braces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decorations {
    mask: iced_x86::Register,
    rounding: iced_x86::RoundingControl,
    zeroes: bool,
    broadcasts: bool,
    suppresses_exceptions: bool,
}

impl Decorations {
    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The register that says which lanes are written, and which are accessed in memory.
    pub fn mask(self) -> Option<crate::Register> {
        convert::present(self.mask)
    }

    /// Whether the lanes outside the mask are cleared, and not kept.
    pub fn zeroes(self) -> bool {
        self.zeroes
    }

    /// Whether the memory operand is one element, for every lane.
    pub fn broadcasts(self) -> bool {
        self.broadcasts
    }

    /// The same under one of the [`MASKS`]. `k0` stands for none.
    #[must_use]
    pub fn masked(self, number: u8, zeroes: bool) -> Self {
        let mask = match number % 8 {
            0 => iced_x86::Register::None,
            number => iced_x86::Register::K0 + u32::from(number),
        };
        Self {
            mask,
            zeroes,
            ..self
        }
    }

    /// The same with a broadcast.
    #[must_use]
    pub fn broadcasting(self) -> Self {
        Self {
            broadcasts: true,
            ..self
        }
    }
}

impl Opcode {
    /// Whether it has AVX-512's encoding, which reaches 32 vector registers.
    pub fn is_evex(self) -> bool {
        self.code.encoding() == EncodingKind::EVEX
    }

    /// The bytes that its memory operand stands for.
    pub fn memory_bytes(self) -> usize {
        match self.decorations.broadcasts {
            true => self.code.op_code().broadcast_memory_size().size(),
            false => self.code.op_code().memory_size().size(),
        }
    }
}

/// Whether an extension is a part of AVX-512.
pub fn is_avx512(feature: CpuidFeature) -> bool {
    use CpuidFeature::*;
    matches!(
        feature,
        AVX512F
            | AVX512VL
            | AVX512BW
            | AVX512DQ
            | AVX512CD
            | AVX512ER
            | AVX512PF
            | AVX512_4FMAPS
            | AVX512_4VNNIW
            | AVX512_BF16
            | AVX512_BITALG
            | AVX512_FP16
            | AVX512_IFMA
            | AVX512_VBMI
            | AVX512_VBMI2
            | AVX512_VNNI
            | AVX512_VP2INTERSECT
            | AVX512_VPOPCNTDQ
    )
}

/// Whether an instruction runs only on cores with AVX-512.
pub fn needs_avx512(instruction: &crate::Instruction) -> bool {
    let features = opcode_of(instruction).map_or(&[][..], |it| it.code.cpuid_features());
    features.iter().copied().any(is_avx512)
}

impl From<Code> for Opcode {
    fn from(code: Code) -> Self {
        Self {
            code,
            lock: false,
            repeat: false,
            repeat_not_equal: false,
            decorations: Decorations::default(),
        }
    }
}

/// The opcode of an x86 instruction.
pub fn opcode_of(instruction: &crate::Instruction) -> Option<Opcode> {
    let crate::Opcode::X86(opcode) = instruction.opcode else {
        return None;
    };
    Some(opcode)
}
