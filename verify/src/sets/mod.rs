//! What the checks need of an instruction set, beyond its description and its semantics.

#[cfg(feature = "aarch64")]
mod aarch64;
mod arm;
mod x86;

use std::fmt;

use portwise_isa::x86::CpuidFeature;
use portwise_isa::{Architecture, Evaluator, Fault, Flags, Instruction, Opcode, Register};

/// A part of an instruction set that some processors lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extension {
    Cpuid(CpuidFeature),
    Neon,
    /// As `-march` spells it.
    Named(&'static str),
}

impl fmt::Display for Extension {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpuid(feature) => write!(formatter, "{feature:?}"),
            Self::Neon => formatter.write_str("NEON"),
            Self::Named(name) => formatter.write_str(name),
        }
    }
}

/// What decides which bytes of its memory operand an instruction touches.
pub(crate) struct Mask {
    /// Equal for two instructions that read their masks alike.
    pub kind: u64,
    pub register: Option<Register>,
    pub flags: Flags,
}

pub(crate) trait Set {
    /// What messages call the bytes of a general, vector or mask register.
    fn register_name(&self, register: Register) -> String;
    /// The assembler's name for exactly these bytes.
    fn view_name(&self, register: Register) -> String;

    fn extensions(&self, instruction: &Instruction) -> Vec<Extension>;
    /// What every processor has that has these.
    fn implied(&self, known: &[Extension]) -> Vec<Extension>;

    /// Whether programs test for it at run time so often that only the very stretch that uses it
    /// shows that it is there.
    fn is_local(&self, _extension: Extension) -> bool {
        false
    }

    /// One opcode for all the encodings that compute the same from the same inputs.
    fn operation(&self, instruction: &Instruction) -> Opcode {
        instruction.opcode
    }

    /// Whether one opcode takes a register or memory alike, and itself tells its operands' sizes.
    fn folds_memory(&self) -> bool;
    /// None unless the instruction may leave bytes of its memory operand untouched.
    fn mask(&self, instruction: &Instruction) -> Option<Mask>;
    /// For a division that can fault: a view of its result.
    fn quotient(&self, instruction: &Instruction) -> Option<Register>;
    /// Whether an instruction without semantics gives the same for its two sources swapped.
    fn commutes(&self, instruction: &Instruction) -> bool;

    /// What the instruction at an address reads from the program counter.
    fn program_counter(&self, address: u64) -> u64;
    /// Runs an instruction that fills or copies at most `limit` elements, if it is one.
    fn fill_or_copy(
        &self,
        machine: &mut Evaluator,
        instruction: &Instruction,
        limit: u64,
    ) -> Option<Result<(), Fault>>;
}

pub(crate) fn of(architecture: Architecture) -> &'static dyn Set {
    match architecture {
        Architecture::X86 => &x86::X86,
        Architecture::Arm => &arm::Arm,
        #[cfg(feature = "aarch64")]
        Architecture::Aarch64 => &aarch64::Aarch64,
    }
}
