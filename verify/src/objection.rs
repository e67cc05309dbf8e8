//! Why a check did not succeed, as data.

use std::fmt;

use portwise_isa::{Architecture, Flags, Freeze, Instruction, Origin, Register, RegisterClass};

use crate::sets::{self, Extension};

/// A rewrite that is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// A live value differs, or a rule for rewrites is broken.
    #[error(transparent)]
    Different(Objection),
    /// An instruction or a change of control flow is beyond the checker.
    #[error(transparent)]
    Undecided(Objection),
}

impl Refusal {
    pub fn objection(&self) -> &Objection {
        let (Self::Different(objection) | Self::Undecided(objection)) = self;
        objection
    }
}

/// A cause, and where in the source it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Objection {
    pub cause: Cause,
    /// The line that the cause speaks of, where there is one.
    pub origin: Option<Origin>,
}

impl Objection {
    pub(crate) fn new(cause: Cause) -> Self {
        Self::at(None, cause)
    }

    pub(crate) fn at(instruction: Option<&Instruction>, cause: Cause) -> Self {
        Self {
            cause,
            origin: instruction.and_then(|each| each.origin.clone()),
        }
    }

    pub(crate) fn about(instruction: &Instruction, complaint: Complaint) -> Self {
        let cause = Cause::Instruction(Box::new(instruction.clone()), complaint);
        Self::at(Some(instruction), cause)
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(formatter, "{}:{}: ", origin.file, origin.line)?;
        }
        self.cause.fmt(formatter)
    }
}

impl std::error::Error for Objection {}

/// What stands in the way of a proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error("`{0}` {1}")]
    Instruction(Box<Instruction>, Complaint),
    #[error("{holder} differs{}{}", .moment.clause(), .writer.clause())]
    Value {
        holder: Holder,
        moment: Moment,
        writer: Writer,
    },

    #[error("the two are for different architectures")]
    Architectures,
    #[error("the two functions are entered or left at different points")]
    Entries,
    #[error("the two functions are left at different points")]
    Exits,
    #[error("a branch goes to a different place")]
    BranchTarget,
    #[error("the rewrite has a branch, call or return that the original lacks")]
    NewBranch,
    #[error("the unwind table differs")]
    UnwindTable,
    #[error("an unwind directive has moved relative to a change of the stack pointer")]
    UnwindDirective,
    #[error("the function has a frame of its own, and its memory is not known to be private")]
    FrameOfItsOwn,
    #[error("the function has changed, and {}", why_frozen(.0))]
    Frozen(Freeze),

    #[error("the data at `{0}` differs")]
    Data(String),
    #[error("`{0}` is a different place")]
    Destination(String),
    #[error("instructions of `{0}` have moved, and the file depends on their offsets")]
    Offsets(String),
    #[error("the exception tables cover different code")]
    ExceptionCoverage,
    #[error("the exception table of `{0}` differs")]
    ExceptionTable(String),
    #[error("the rewrite has no global symbol `{0}`")]
    MissingSymbol(String),
    #[error("`{0}` has another binding, visibility, type or size")]
    SymbolTraits(String),
    #[error("`{0}` has another size or value")]
    SymbolValue(String),
    #[error("the rewrite defines `{0}`, which the original takes from another file")]
    DefinedImport(String),
    #[error("the section `{0}` differs")]
    Section(String),
    #[error("the two files have different sections or symbols")]
    Headers,

    #[error("the function is not laid out as a kernel's")]
    KernelLayout,
    #[error("the program has a branch that is neither its loop's nor a guard")]
    ProgramBranches,
    #[error("the program's step does not end in its branch")]
    ProgramStep,
    #[error("the function is not one loop and a return")]
    NotOneLoop,
    #[error("the function is not a guard, the loop that it skips, and a return")]
    NotGuardedLoop,
    #[error("the function is not straight-line code and a return")]
    NotStraight,
    #[error("the unwind table does not lead from here to the caller's frame and registers")]
    WrongUnwinding,
    #[error("the loop changes the stack pointer")]
    LoopMovesStack,
    /// Another cause, which a value that a kernel's function has lost probably explains.
    #[error("{cause} (after {}, no register or slot holds the program's `{value}`)", passed(*.passes))]
    Lost {
        cause: Box<Cause>,
        value: String,
        passes: usize,
    },
}

impl Cause {
    /// Whether this is a want of proof that two values are equal, and not a rule that is broken.
    pub fn is_about_values(&self) -> bool {
        match self {
            Self::Lost { cause, .. } => cause.is_about_values(),
            _ => matches!(
                self,
                Self::Value { .. } | Self::Instruction(_, Complaint::Condition)
            ),
        }
    }
}

fn why_frozen(freeze: &Freeze) -> String {
    match freeze {
        Freeze::ComputedEntry(label) => {
            format!("control can enter at an address computed from `{label}`")
        }
        _ => "its unwind tables could not be read".to_owned(),
    }
}

fn passed(passes: usize) -> String {
    let named = ["the setup", "one pass", "two passes"].get(passes);
    named.map_or_else(|| format!("{passes} passes"), |&it| it.to_owned())
}

/// What is wrong with one instruction. Each completes a sentence whose subject is the instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Complaint {
    #[error("has effects that are not known")]
    UnknownEffects,
    #[error("has effects that are not known, and code has moved across it")]
    Crossed,
    #[error("stands in place of `{0}`, and the two cannot be compared")]
    Replaces(Box<Instruction>),
    #[error("has no counterpart, and what it does cannot be compared")]
    NoCounterpart,
    #[error("goes to a different place")]
    Target,
    #[error("branches on a different condition")]
    Condition,
    #[error("closes an unrolled loop, which is not shown to stop before the original's last pass")]
    TripCount,
    #[error("needs {0}, and the original does not")]
    Extension(Extension),
    #[error("may fault where the original does not")]
    MayFault,

    #[error("is encoded differently, and its bytes matter")]
    Encoding,
    #[error("is not referred to as it is in the original")]
    References,
    #[error("stands inside a sequence that the linker rewrites")]
    SplitsLinkerSequence,
    #[error("changes a register while the unwind table relies on it")]
    BreaksUnwinding,

    #[error("writes memory that the original does not write here")]
    NewWrite,
    #[error("touches memory that the original does not touch here")]
    NewAccess,
    #[error("needs an address aligned to {0} bytes, and the original does not")]
    Alignment(u32),
    #[error("{0}, and another thread could tell")]
    Visible(SharedChange),

    #[error("has moved across a change of the stack pointer")]
    CrossedStackChange,
    #[error("changes the stack pointer as the original does not")]
    NewStackChange,
    #[error("changes the stack pointer as the rewrite does not")]
    LostStackChange,
    #[error("may move the stack pointer past values that are still needed")]
    AbandonsFrame,
    #[error("may reach outside the frame")]
    OutsideFrame,
    #[error("does not return to the caller")]
    WrongReturn,
    #[error("does not restore the stack pointer")]
    StackNotRestored,
    #[error("leaves {0} changed, which the ABI forbids")]
    Clobbers(Holder),
}

/// What has become of an access that other threads can see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SharedChange {
    #[error("is an access that the original does not make")]
    Added,
    #[error("is not in the rewrite")]
    Dropped,
    #[error("stores another value than the original does")]
    OtherValue,
    #[error("has moved before `{0}`")]
    Passed(Box<Instruction>),
    #[error("has left its loop")]
    LeftLoop,
}

/// What holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holder {
    Register(Architecture, Register),
    Memory,
    Flag(Flags),
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(architecture, register)
                if register.class == RegisterClass::Other
                    && (architecture.instruction_set().mask_number(register)).is_none() =>
            {
                formatter.write_str("a status register")
            }
            Self::Register(architecture, register) => {
                formatter.write_str(&sets::of(architecture).register_name(register))
            }
            Self::Memory => formatter.write_str("a value in memory"),
            Self::Flag(flags) => {
                let names = ["carry", "zero", "sign", "overflow", "parity", "adjust"];
                let names: Vec<_> = flags.positions().map(|at| names[at]).collect();
                write!(formatter, "the {} flag", names.join(" or "))
            }
        }
    }
}

/// When a value differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    AfterStretch,
    AfterPass,
    AfterLoop,
    AtHead,
    AtReturn,
}

impl Moment {
    /// What follows "differs".
    pub fn clause(self) -> &'static str {
        match self {
            Self::AfterStretch => "",
            Self::AfterPass => " after a pass",
            Self::AfterLoop => " after the loop",
            Self::AtHead => " at the loop's head",
            Self::AtReturn => " at the return",
        }
    }
}

/// The last instruction that sets a value that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Writer {
    Neither,
    Rewrite(Box<Instruction>),
    Original(Box<Instruction>),
}

impl Writer {
    fn clause(&self) -> String {
        match self {
            Self::Neither => String::new(),
            Self::Rewrite(it) => format!("; the rewrite sets it with `{it}`"),
            Self::Original(it) => format!("; only the original sets it, with `{it}`"),
        }
    }
}
