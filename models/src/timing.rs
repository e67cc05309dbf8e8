//! What an instruction costs on a core, in terms that name no instruction set.

use portwise_isa::{Address, Register};
use serde::Deserialize;

use crate::pipeline::Unit;
use crate::{MicroOp, Ports};

/// More µops than this would not fit a reorder buffer at once.
pub const MOST_UOPS: usize = 100;

/// An instruction is a load, then an operation, then a store; any of them may be missing.
/// Its times count from the start of the operation.
#[derive(Clone, Debug, Default)]
pub struct Timing<'a> {
    pub family: &'a str,
    /// Why the family departs from uops.info, if it does.
    pub differs: Option<&'a str>,
    pub domain: Domain,
    /// Its unit lies apart, so that its results are late for any other.
    pub is_remote: bool,
    /// The renamer adds its constant, which then travels with the register.
    pub folds: bool,
    pub delays: Delays,
    /// Only its last µop and the flags that it writes wait for the old flags.
    pub passes_flags: bool,
    /// Memory renaming does not apply to its accesses.
    pub is_unrenamed: bool,
    pub unit: Option<&'a Unit>,
    /// The operation's µops, without the load and the store.
    pub uops: Vec<MicroOp>,
    /// For how many cycles in a row it issues them.
    pub cycles: u8,
    /// To the main result.
    pub latency: u8,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub load: Option<Access>,
    /// How late the loaded value is needed.
    pub load_slack: i16,
    pub store: Option<Access>,
    /// What a stack engine adds to the stack pointer, which is then no output.
    pub stack_change: i32,
    /// How much of an out-of-order core's issue width it takes.
    pub slots: u8,
    pub decoding: Decoding,
    /// The renamer may eliminate it.
    pub is_move: bool,
    /// Its result can reach the next [`Role::Accumulator`] without a wait.
    pub forwards: bool,
    /// In order, it joins no cycle in which an older instruction issues.
    pub is_first: bool,
    /// Its part in a pair that runs as one instruction.
    pub pairing: Option<Pairing>,
    /// These ports take no vector µop in code that has this instruction.
    pub closes: Ports,
    /// Nothing after it issues until this many cycles after all before it has retired.
    pub fence: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    Leads,
    Follows,
}

impl Timing<'_> {
    /// Makes it cost only its slot, if it follows `before` and works in place on that one's result.
    pub fn pair_with(&mut self, before: &Self) {
        let inputs = self.inputs.iter().map(|it| it.storage);
        let mut used = inputs.chain(self.outputs.iter().map(|it| it.storage));
        if (before.pairing, self.pairing) == (Some(Pairing::Leads), Some(Pairing::Follows))
            && used.all(|it| before.outputs.iter().any(|result| result.storage == it))
        {
            (self.uops, self.inputs, self.outputs, self.latency) = Default::default();
        }
    }

    /// What the operation reads, without the registers that only form an address.
    pub fn operands(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|each| each.role != Role::Address)
    }

    /// The µops of the load, and then of the store.
    pub fn access_uops(&self) -> impl Iterator<Item = &MicroOp> {
        let accesses = self.load.iter().chain(&self.store);
        accesses.flat_map(|access| &access.uops)
    }
}

/// Something whose readiness is tracked on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Register(Piece),
    /// The carry flag, where it is tracked apart.
    Carry,
    /// All other flags.
    Flags,
}

impl Storage {
    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(piece) => Some(piece.register),
            Self::Carry | Self::Flags => None,
        }
    }

    pub fn part(self) -> Part {
        match self {
            Self::Register(piece) => piece.part,
            Self::Carry | Self::Flags => Part::Whole,
        }
    }
}

/// One of the `count` equal pieces in which a whole register is tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub register: Register,
    pub index: u8,
    pub count: u8,
    pub part: Part,
}

impl Piece {
    /// The greatest `count`.
    pub const MOST: usize = 2;

    /// A register that is tracked in one piece.
    pub fn whole(register: Register) -> Self {
        Self {
            register,
            index: 0,
            count: 1,
            part: Part::Whole,
        }
    }
}

/// How much of a piece is meant. A write to less than the whole keeps the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

/// What a value is to its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Operand,
    /// As an input it forms an address, and its slack counts from the start of the access. As an
    /// output it is the new base, which follows from those inputs alone and counts likewise.
    Address,
    /// An operand that may come straight from the last instruction that [`Timing::forwards`].
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub storage: Storage,
    pub role: Role,
    /// How late the value is needed. Negative if it is needed early.
    pub slack: i16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub storage: Storage,
    pub role: Role,
    pub latency: u8,
}

/// A load or a store.
#[derive(Clone, Debug)]
pub struct Access {
    pub address: Address,
    pub bytes: u32,
    /// The load, or the store's address µop, if it has one, followed by its data µops.
    pub uops: Vec<MicroOp>,
    pub width: Width,
    /// From the address to the loaded value.
    pub latency: u8,
    pub is_on_stack: bool,
}

/// The kinds of access that have figures of their own, in the order of a model file's triples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    General,
    Vector,
    /// At least 32 bytes.
    Wide,
}

/// What a front end needs to know.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decoding {
    /// Fused µops, before any are split for issue.
    pub slots: u8,
    /// If it needs the first decoder: how many others work in that cycle.
    pub followers: Option<u8>,
    /// The bytes that follow the main opcode byte.
    pub tail: u8,
    /// A prefix changes the length of its immediate.
    pub changes_length: bool,
    /// It takes two slots in the µop cache.
    pub is_bulky: bool,
    pub fusion: Option<Fusion>,
    /// For a conditional jump, what the instruction before must offer to fuse with it.
    pub needs_fusion: Option<Fusion>,
    pub is_branch: bool,
    pub is_always_taken: bool,
    /// A loop that holds it is not replayed from the loop buffer.
    pub bars_loop_buffer: bool,
}

/// The bypass network on which an instruction takes and leaves its values.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Domain {
    /// General registers, and whatever reaches both other domains without delay.
    #[default]
    Neutral,
    Vector,
    Float,
}

/// The cycles that an instruction loses on an input from each source, beyond the core's bypass delays.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delays {
    /// An instruction that [`Timing::folds`].
    pub folded: u8,
    pub vector: u8,
    pub float: u8,
}

/// Which conditional jumps an instruction fuses with. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fusion {
    /// Equality and signed comparisons.
    Signed,
    /// Unsigned comparisons too.
    Comparisons,
    /// The sign, parity and overflow jumps too.
    All,
}
