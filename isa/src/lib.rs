//! What code means: instructions over physical or virtual registers, what they read, write and
//! compute, and the functions and programs made of them. Nothing here knows about timing.

#[cfg(feature = "aarch64")]
pub mod aarch64;
mod abi;
#[doc(hidden)]
pub mod addresses;
pub mod arm;
mod calls;
#[doc(hidden)]
pub mod comparison;
pub mod contract;
mod convention;
mod declarations;
mod effects;
mod evaluator;
mod executable;
mod function;
mod instruction;
mod instruction_set;
mod machine;
#[doc(hidden)]
pub mod object;
mod operand;
mod portability;
mod program;
mod promises;
mod register;
mod register_file;
mod rewrite;
mod surroundings;
pub mod x86;

pub use calls::{Caller, Chain};
pub use convention::Convention;
pub use declarations::{Declarations, Scratch};
pub use effects::{Effects, Flags, Flow, MemoryUse, RegisterUse, Slot};
pub use evaluator::{Evaluator, Fault, Number, RunError};
pub use executable::{Executable, Fetched};
pub use function::{Function, Label, Region};
pub use instruction::{Architecture, Encoding, Instruction, Opcode, Origin, Syntax};
pub use instruction_set::InstructionSet;
pub use machine::{Binary, Float, Machine, Outcome, Rounding, Transfer, Unary, Unsupported};
pub use operand::{Address, Operand, Relocation, Symbol, Target};
pub use portability::{MemoryModel, WIDEST_ATOMIC_BYTES};
pub use program::{Constant, Guard, Program, Shape};
pub use promises::{Assumption, Promises};
pub use register::{Register, RegisterClass, RegisterId};
pub use register_file::{
    FileId, Numbers, PerFile, PerGeneral, PerRegister, RegisterFile, RegisterKey, RegisterMap,
    RegisterSet,
};
pub use rewrite::{Block, LabelId, Rewrite, RewriteError, Splice};
pub use surroundings::{Freeze, Pin, Recovery, Surroundings, UnwindRow};
