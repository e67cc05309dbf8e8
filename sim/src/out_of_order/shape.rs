//! An instruction's timing, laid out for the pipeline's inner loop.

use portwise_models::timing::Decoding;
use portwise_models::{MicroOp, Ports};

use super::buses::Bus;
use crate::Form;
use crate::cells::{self, Name};
use crate::form::Detail;

/// The physical registers of which an instruction takes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pool {
    General,
    Vector,
    /// For instructions without a result. It outlasts the reorder buffer.
    Unlimited,
}

/// Where a value comes from, as far as its readers' timing cares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    Neutral,
    Vector,
    Float,
    Load,
    /// The renamer, which has added a constant.
    Folded,
    Remote,
}

impl Origin {
    pub const COUNT: usize = Self::Remote as usize + 1;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub name: Name,
    pub slack: i16,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Write {
    pub name: Name,
    pub latency: u8,
}

/// A µop of the operation, and how long after the operation's start it is due.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    pub uop: MicroOp,
    pub due: u8,
    /// From its own start to its own result.
    pub latency: u8,
}

/// A load or a store.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub base: Name,
    pub index: Name,
    /// The load, or the store's address.
    pub uop: MicroOp,
    pub bytes: u8,
    pub latency: u8,
    pub forwarding: u8,
    /// The load is a cycle faster if its base came from a load.
    pub may_chase: bool,
    /// Memory renaming applies.
    pub may_rename: bool,
    /// At a constant distance from the stack pointer.
    pub is_on_stack: bool,
    pub is_indexed: bool,
    /// The instruction's location is this access's.
    pub is_located: bool,
}

/// The new base of an access, which an integer µop of its own computes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Update {
    pub reads: [Name; 2],
    pub write: Write,
}

/// The operands of an instruction with at most three whole inputs, one result and flags, padded so
/// that the inner loop takes no branch on how many there are.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plain {
    pub reads: [Read; 3],
    pub result: Name,
    /// Where the two flag groups go.
    pub flags: [u16; 2],
}

impl Plain {
    fn of(shape: &Shape) -> Option<Self> {
        let (flags, results): (Vec<&Write>, Vec<&Write>) =
            shape.writes.iter().partition(|write| write.name.is_flags());
        let is_plain = !shape.is_irregular
            && (shape.origin != Origin::Folded || shape.decoding.fusion.is_none())
            && shape.reads.len() <= 3
            && results.len() <= 1
            && shape.stages.len() <= 1
            && shape.stages.iter().all(|stage| stage.uop.busy == 0)
            && shape
                .writes
                .iter()
                .all(|write| write.latency == shape.latency);
        let unused = Read {
            name: Name::UNWRITTEN,
            slack: 0,
        };
        let group = |cell: usize| {
            if flags.iter().any(|write| write.name == Name::fixed(cell)) {
                cell
            } else {
                cells::SINK
            }
        };
        is_plain.then(|| Self {
            reads: std::array::from_fn(|each| shape.reads.get(each).copied().unwrap_or(unused)),
            result: results
                .first()
                .map_or(Name::fixed(cells::SINK), |write| write.name),
            flags: [cells::CARRY, cells::FLAGS].map(|cell| group(cell) as u16),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(super) plain: Option<Plain>,
    pub(super) reads: Box<[Read]>,
    pub(super) writes: Box<[Write]>,
    pub(super) stages: Box<[Stage]>,
    pub(super) latency: u8,
    /// The delay of an input, by its [`Origin`].
    pub(super) bypass: [u8; Origin::COUNT],
    pub(super) origin: Origin,
    /// Which of its port's result buses each µop uses.
    pub(super) bus: Option<Bus>,
    pub(super) load: Option<Transfer>,
    pub(super) load_slack: i16,
    pub(super) store: Option<Transfer>,
    pub(super) store_data: Box<[MicroOp]>,
    pub(super) update: Option<Update>,
    pub(super) slots: u8,
    /// Slots that must issue in one cycle.
    pub(super) together: u8,
    /// Whether the load has a slot to itself.
    pub(super) is_load_apart: bool,
    pub(super) pool: Pool,
    /// The ports that take no vector µop beside it.
    pub(super) closes: Ports,
    pub(super) fence: Option<u8>,
    pub(super) is_move: bool,
    pub(super) passes_flags: bool,
    pub(super) stack_change: i32,
    /// It names a part of a register, moves the stack or a base, or touches flag groups one at a time.
    pub(super) is_irregular: bool,
    /// One more than the highest cell that it names.
    pub(super) cells: usize,
    pub(super) decoding: Decoding,
}

impl Shape {
    /// The ports that are left to one of its µops while some are `closed` to vectors.
    #[inline]
    pub(super) fn open_ports(&self, ports: Ports, closed: Ports) -> Ports {
        match self.pool == Pool::Vector && !ports.is_within(closed) {
            true => ports - closed,
            false => ports,
        }
    }

    /// Derives the plain operands again, after a change to the others.
    pub(super) fn refresh(&mut self) {
        self.plain = Plain::of(self);
    }
}

impl Form {
    #[inline]
    pub(super) fn shape(&self) -> &Shape {
        match &self.detail {
            Detail::OutOfOrder(shape) => shape,
            Detail::InOrder(_) => panic!("the form is from another model"),
        }
    }

    pub(super) fn shape_mut(&mut self) -> &mut Shape {
        match &mut self.detail {
            Detail::OutOfOrder(shape) => shape,
            Detail::InOrder(_) => panic!("the form is from another model"),
        }
    }
}
