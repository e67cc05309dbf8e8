//! Where an instruction set plugs in: the one dispatch, and what every look-up shares.

use std::any::Any;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use portwise_isa::{Architecture, Flags, Instruction, InstructionSet, Register, RegisterClass};
use toml::Table;

use crate::error::{Fault, Flaw};
use crate::pipeline::{Accesses, Decoders, Units};
use crate::port_names::PortNames;
use crate::timing::{Part, Piece, Storage, Timing};
use crate::{Unsupported, arm, x86};

/// One core's timings for the instructions of one instruction set.
pub(crate) trait LookUp: Any + Debug + Send + Sync + RefUnwindSafe {
    fn timing(&self, setting: Setting, instruction: &Instruction) -> Result<Timing<'_>, Miss>;

    /// The bytes that an instruction would take if it were assembled.
    fn length(&self, instruction: &Instruction) -> Option<usize>;
}

/// Reads the keys of a model file that belong to an instruction set.
pub(crate) struct Reader {
    pub keys: &'static [&'static str],
    pub read: Read,
}

type Read = fn(Table, &Context) -> Result<Arc<dyn LookUp>, Fault>;

const ARCHITECTURES: [Architecture; InstructionSet::ALL.len()] = [
    Architecture::X86,
    Architecture::Arm,
    #[cfg(feature = "aarch64")]
    Architecture::Aarch64,
];

pub(crate) fn reader(architecture: Architecture) -> Reader {
    match architecture {
        Architecture::X86 => x86::READER,
        Architecture::Arm => arm::READER,
        #[cfg(feature = "aarch64")]
        Architecture::Aarch64 => crate::aarch64::READER,
    }
}

pub(crate) fn architecture_named(name: &str) -> Result<Architecture, Flaw> {
    let is_it = |each: &Architecture| each.instruction_set().name.eq_ignore_ascii_case(name);
    let found = ARCHITECTURES.into_iter().find(is_it);
    found.ok_or_else(|| Flaw::unknown("architecture", name))
}

/// What the parts of a model file may refer to.
pub(crate) struct Context<'a> {
    pub set: &'static InstructionSet,
    pub ports: &'a PortNames<'a>,
    pub units: &'a Units,
    /// Only users' files are checked for misspelt mnemonics, because listing all takes a while.
    pub checks_spelling: bool,
}

/// What a timing depends on in the pipeline.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub accesses: &'a Accesses,
    pub decoders: Option<&'a Decoders>,
    pub eliminates_moves: bool,
}

/// Why there is no timing.
pub(crate) enum Miss {
    Architecture,
    Extension(String),
    Instruction,
}

impl Miss {
    pub fn of(self, instruction: &Instruction, cpu: &str) -> Unsupported {
        let (instruction, cpu) = (instruction.to_string(), cpu.to_owned());
        match self {
            Self::Architecture => Unsupported::Architecture { instruction, cpu },
            Self::Instruction => Unsupported::Instruction { instruction, cpu },
            Self::Extension(extension) => Unsupported::Extension {
                instruction,
                extension,
                cpu,
            },
        }
    }
}

/// How finely the cores of an instruction set track its registers and flags.
#[derive(Clone, Copy)]
pub(crate) struct Tracking {
    pub set: &'static InstructionSet,
    /// At most [`Piece::MOST`].
    pub vector_pieces: u8,
    /// A write to fewer bytes of a general register keeps the rest.
    pub least_whole_bytes: u8,
    pub splits_carry: bool,
}

impl Tracking {
    /// The pieces that a register lies in.
    pub fn pieces(self, register: Register) -> impl Iterator<Item = Storage> {
        let (count, indices) = match self.set.file(register.class) {
            Some(file) if file.class == RegisterClass::Vector && self.vector_pieces > 1 => {
                let bytes = file.bytes / self.vector_pieces;
                let end = (register.offset + register.bytes).div_ceil(bytes);
                (self.vector_pieces, register.offset / bytes..end)
            }
            _ => (1, 0..1),
        };
        let is_partial =
            register.class == RegisterClass::General && register.bytes < self.least_whole_bytes;
        let part = match (is_partial, register.offset) {
            (false, _) => Part::Whole,
            (true, 0) => Part::Low,
            (true, _) => Part::High,
        };
        indices.map(move |index| {
            Storage::Register(Piece {
                register,
                index,
                count,
                part,
            })
        })
    }

    pub fn flag_groups(self, flags: Flags) -> impl Iterator<Item = Storage> {
        let apart = match self.splits_carry {
            true => Flags::CARRY,
            false => Flags::NONE,
        };
        let carry = flags.intersects(apart).then_some(Storage::Carry);
        let others = flags.intersects(!apart).then_some(Storage::Flags);
        carry.into_iter().chain(others)
    }
}
