//! What other threads, signal handlers and devices can see of a stretch.
//!
//! Any small access to memory that they can reach may be atomic. If the original has one, all its
//! accesses to such memory are events: the rewrite has the same ones, stores the same values, and
//! keeps them in an order that the architecture's memory model allows the original to show.

use std::collections::{BTreeMap, VecDeque};

use portwise_isa::{Instruction, MemoryModel};
use rustc_hash::FxHashMap;

use crate::symbolic::{Area, Touch, Trace, World};
use crate::term::Term;
use crate::{Complaint, Objection, SharedChange};

/// Whether, and how closely, a world follows the memory that others can reach.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sharing {
    /// No address in the frame has left it.
    pub frame_is_private: bool,
    /// Shared accesses are events, and each load of one may see a new value.
    pub is_watched: bool,
    /// An operation on a register stays one even where its result is constant.
    pub keeps_dependencies: bool,
}

/// One instruction's access to shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    pub instruction: &'a Instruction,
    pub address: Term,
    pub bytes: u32,
    pub reads: bool,
    /// Stands for all the bytes that it leaves there.
    pub stored: Option<Term>,
}

impl Event<'_> {
    fn may_be_atomic(&self) -> bool {
        self.instruction.may_be_atomic(self.bytes)
    }

    fn kind(&self) -> (Term, u32, bool, bool) {
        (self.address, self.bytes, self.reads, self.stored.is_some())
    }
}

/// The events of one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Events<'a> {
    list: Vec<Event<'a>>,
    loads_by_address: FxHashMap<Term, u64>,
    atomic_loads: u64,
}

impl<'a> Events<'a> {
    pub fn push(&mut self, event: Event<'a>) {
        if event.reads && event.may_be_atomic() {
            *self.loads_by_address.entry(event.address).or_default() += 1;
            self.atomic_loads += 1;
        }
        self.list.push(event);
    }

    /// Two loads of one address are sure to see the same only if this is the same for both.
    pub fn moment(&self, model: MemoryModel, touch: &Touch) -> u64 {
        match model {
            MemoryModel::Weak => *self.loads_by_address.get(&touch.address).unwrap_or(&0),
            _ => self.atomic_loads,
        }
    }
}

pub(crate) fn is_shared(world: &mut World, address: Term) -> bool {
    let (base, offset) = world.terms.split(address);
    let site = world.site(base, offset);
    let is_ours = |place| world.follows_abi || world.anchors.is_in_own_frame(place);
    let is_in_frame = world.sharing.frame_is_private && site.place.is_some_and(is_ours);
    !is_in_frame && !matches!(site.zone.area, Area::ReadOnly | Area::Private)
}

pub(crate) fn may_have_atomics(world: &mut World, trace: &Trace) -> bool {
    let mut touches = trace.touches.iter();
    touches.any(|it| it.instruction.may_be_atomic(it.bytes) && is_shared(world, it.address))
}

/// Checks that the rewrite's events are the original's.
pub(crate) fn same_events(
    world: &mut World,
    original: &Events,
    rewritten: &Events,
) -> Result<(), Objection> {
    let mut waiting: FxHashMap<_, VecDeque<usize>> = FxHashMap::default();
    for (position, event) in original.list.iter().enumerate() {
        waiting.entry(event.kind()).or_default().push_back(position);
    }
    let mut done: BTreeMap<usize, &Event> = BTreeMap::new();
    for event in &rewritten.list {
        let position = waiting.get_mut(&event.kind()).and_then(VecDeque::pop_front);
        let Some(position) = position else {
            return Err(seen(event, SharedChange::Added));
        };
        if original.list[position].stored != event.stored {
            return Err(seen(event, SharedChange::OtherValue));
        }
        let mut overtakers = done.range(position..).map(|(_, it)| *it);
        if let Some(later) = overtakers.find(|later| !may_pass(world, event, later)) {
            let passed = Box::new(event.instruction.clone());
            return Err(seen(later, SharedChange::Passed(passed)));
        }
        done.insert(position, event);
    }
    match waiting.values().flatten().min() {
        Some(&lost) => Err(seen(&original.list[lost], SharedChange::Dropped)),
        None => Ok(()),
    }
}

/// Checks that code outside a loop has taken over none of the loop's events.
pub(crate) fn no_events(events: &Events) -> Result<(), Objection> {
    let first = events.list.first();
    first.map_or(Ok(()), |it| Err(seen(it, SharedChange::LeftLoop)))
}

fn may_pass(world: &mut World, earlier: &Event, later: &Event) -> bool {
    if !earlier.may_be_atomic() && !later.may_be_atomic() {
        return true;
    }
    match world.architecture.instruction_set().memory_model {
        MemoryModel::Weak => !may_overlap(world, earlier, later),
        _ => !earlier.reads && later.stored.is_none(),
    }
}

fn may_overlap(world: &mut World, one: &Event, other: &Event) -> bool {
    let [first, second] = [one, other].map(|event| {
        let (base, offset) = world.terms.split(event.address);
        world.site(base, offset)
    });
    if first.base == second.base || first.place.is_some() && second.place.is_some() {
        let distance = world.distance(one.address, other.address);
        return first.zone.pointers.meets(second.zone.pointers)
            && distance.low < one.bytes.into()
            && distance.high > -i64::from(other.bytes);
    }
    first.zone.may_alias(second.zone)
}

fn seen(event: &Event, change: SharedChange) -> Objection {
    Objection::about(event.instruction, Complaint::Visible(change))
}
