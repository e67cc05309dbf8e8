//! What running code needs of each instruction set.

#[cfg(feature = "aarch64")]
mod aarch64;
mod arm;
mod x86;

use portwise_isa::{Architecture, Flags, Instruction, Operand, Register};

use crate::Error;
use crate::emit::{Assembly, Purpose, Symbols};

/// The tools for one instruction set, and the assembly that surrounds the code under test.
pub(crate) struct Target {
    pub cross_compiler: &'static str,
    /// The Debian package that has it.
    pub compiler_package: &'static str,
    pub compiler_flags: &'static [&'static str],
    pub emulator: &'static str,
    /// Each flag's bit in the status register.
    pub flag_bits: &'static [(Flags, u32)],
    /// The functions by which the harness calibrates its clock.
    pub chain: &'static str,
    pub jump: &'static str,
    pub call: &'static str,
    /// A region starts at a multiple of this.
    pub code_alignment: u64,

    /// Opens the named function, which loads the registers from `portwise_state`.
    pub enter: fn(&mut Assembly, &str, &[Instruction], Purpose),
    /// Stores the registers to `portwise_state` and returns.
    pub leave: fn(&mut Assembly, &[Instruction], Purpose),
    /// Loads a general register from a symbol of the harness.
    pub load_word: fn(&mut Assembly, u8, &str),
    /// Counts down a register, or else `portwise_counter`, and goes to a label until it is zero.
    pub count: fn(&mut Assembly, Option<u8>, &str),
    /// Writes any instruction but a direct branch.
    pub instruction: fn(&mut Assembly, &Instruction, &Symbols) -> Result<(), Error>,
    /// Writes a branch's padding, and returns what asks the assembler for its old form.
    pub keep_branch_length: fn(&mut Assembly, &Instruction) -> &'static str,

    /// Whether the harness can reverse a branch by flipping a bit.
    pub is_reversible: fn(&Instruction) -> bool,
    /// For a branch that tests the zero flag alone: whether it is taken when that is set.
    pub is_taken_on_zero: fn(&Instruction) -> Option<bool>,
    pub faulting_division: fn(&Instruction) -> Option<Division<'_>>,
}

/// A division that faults if its divisor is zero or its quotient does not fit.
pub(crate) struct Division<'a> {
    pub divisor: &'a Operand,
    pub dividend_top: Register,
}

pub(crate) fn of(architecture: Architecture) -> &'static Target {
    match architecture {
        Architecture::X86 => &x86::TARGET,
        Architecture::Arm => &arm::TARGET,
        #[cfg(feature = "aarch64")]
        Architecture::Aarch64 => &aarch64::TARGET,
    }
}
