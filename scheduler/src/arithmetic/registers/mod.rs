//! Gives values their registers in one pass. The value that is needed last makes way.

mod emitting;
mod holding;

use super::frame::Room;
use super::line::Line;
use super::lowering::Lowered;
use super::operation::{Kind, Value};
use super::recipe::Recipe;
use super::words::Word;
use super::work::Work;
use crate::index::{Id, IdVec};

const RAX: u8 = 0;
const RDX: u8 = 2;

/// A function without its frame. Its slots count up from the stack pointer.
pub(super) struct Body {
    pub lines: Vec<Line>,
    pub slots: usize,
    /// A bit for each register that it writes.
    pub written: u16,
}

/// Where a value is, besides in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    None,
    Number(u64),
    Slot(usize),
    /// It is a load, and nothing has been stored that may change it.
    Source,
}

#[derive(Clone)]
struct State {
    register: Option<u8>,
    home: Home,
    /// The operations that have yet to read it, the last one first.
    uses: Vec<usize>,
}

struct Allocation<'w> {
    work: &'w Work,
    lowered: &'w Lowered,
    /// The registers that it may use, the cheapest first.
    usable: Vec<u8>,
    values: IdVec<Value, State>,
    holders: [Option<Value>; 16],
    /// What `rdx` has a copy of.
    factor: Option<Value>,
    /// A bit for each register that the current operation needs.
    locked: u16,
    /// And for each that holds a result.
    returned: u16,
    /// The positions of the multiplications to come, the last one first.
    multiplications: Vec<usize>,
    /// Each with the operation that last read it.
    free_slots: Vec<(usize, usize)>,
    now: usize,
    body: Body,
}

/// None if there are too few registers.
pub(super) fn allocate(
    work: &Work,
    recipe: &Recipe,
    lowered: &Lowered,
    room: &Room,
) -> Option<Body> {
    let mut allocation = Allocation::new(work, lowered, room.usable(recipe.saved));
    for (position, operation) in lowered.operations.iter().enumerate() {
        allocation.now = position;
        allocation.locked = allocation.returned;
        allocation.run(operation, recipe.means.mulx)?;
    }
    Some(allocation.body)
}

impl<'w> Allocation<'w> {
    fn new(work: &'w Work, lowered: &'w Lowered, usable: Vec<u8>) -> Self {
        let unborn = State {
            register: None,
            home: Home::None,
            uses: Vec::new(),
        };
        let mut it = Self {
            work,
            lowered,
            usable,
            values: IdVec::filled(lowered.values, unborn),
            holders: [None; 16],
            factor: None,
            locked: 0,
            returned: 0,
            multiplications: Vec::new(),
            free_slots: Vec::new(),
            now: 0,
            body: Body {
                lines: Vec::with_capacity(2 * lowered.operations.len()),
                slots: 0,
                written: 0,
            },
        };
        for (position, operation) in lowered.operations.iter().enumerate().rev() {
            for source in operation.sources() {
                for value in std::iter::successors(Some(source), |&it| base_of(lowered, it)) {
                    it.values[value].uses.push(position);
                }
            }
            it.multiplications
                .extend(matches!(operation.kind, Kind::Multiply(_)).then_some(position));
        }
        for (value, (word, _)) in work.reading.words.all.entries() {
            match *word {
                Word::Argument(register) => it.place(value, register),
                Word::Constant(number) => it.values[value].home = Home::Number(number),
                Word::Load { .. } => it.values[value].home = Home::Source,
                _ => {}
            }
        }
        it
    }
}

fn base_of(lowered: &Lowered, value: Value) -> Option<Value> {
    *lowered.bases.get(value.position())?
}
