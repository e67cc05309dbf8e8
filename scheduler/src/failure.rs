//! Why some code cannot be scheduled.

use std::fmt;

use portwise_isa::{Instruction, Origin};
use portwise_sim::Cause;

/// Why some code cannot be scheduled, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Failure {
    /// The instruction at fault, if there is one.
    pub instruction: Option<Box<Instruction>>,
    pub reason: Reason,
}

/// What is wrong with the code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The model cannot time the instruction.
    #[error(transparent)]
    Untimed(#[from] Cause),
    #[error("reads a register that nothing has written")]
    UndefinedRegister,
    #[error("its registers constrain each other, so they have to be physical ones")]
    EntangledRegisters,
    #[error(
        "the step has to end in a branch on the flags or on a physical register, and a guard has to be one"
    )]
    NoClosingBranch,
    #[error("a kernel has only straight-line code that can be reordered")]
    NotStraight,
    #[error("names a register that the kernel's frame needs")]
    FrameRegister,
    #[error("its offset does not fit in one `add`; move the pointer first")]
    OffsetTooFar,
    #[error("this is SSE in a kernel that uses AVX; write its form that starts with `v`")]
    MixedEncodings,
    #[error("`{program}` keeps more values at once than its frame can hold")]
    FrameTooSmall { program: String },
}

impl Failure {
    pub(crate) fn new(instruction: Option<&Instruction>, reason: impl Into<Reason>) -> Self {
        Self {
            instruction: instruction.cloned().map(Box::new),
            reason: reason.into(),
        }
    }

    /// The source line at fault, if there is one.
    pub fn origin(&self) -> Option<&Origin> {
        self.instruction.as_ref()?.origin.as_ref()
    }
}

/// Quotes the instruction only if it has no source line to show.
impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.instruction {
            Some(it) if it.origin.is_none() => write!(formatter, "`{it}`: {}", self.reason),
            _ => self.reason.fmt(formatter),
        }
    }
}
