//! One instruction's µops: its load, its operation and its store.

use portwise_models::timing::MOST_UOPS;
use portwise_models::{MicroOp, Ports};

use super::memory::{Extent, Route};
use super::pipeline::Pipeline;
use super::probe::Probe;
use super::renamer::{Renamer, Value};
use super::shape::{Origin, Plain, Read, Shape, Transfer, Update};
use super::stations::Request;
use crate::Placed;
use crate::cells::Assignment;

/// A µop completes no sooner than this after it starts.
const SHORTEST_FLIGHT: u32 = 2;

/// When a store's parts happen.
#[derive(Clone, Copy, Default)]
pub(super) struct StoreTimes {
    /// When the stored register was ready.
    pub value: u32,
    pub data: u32,
    pub address: u32,
    pub committed: u32,
}

/// An instruction on its way from issue to retirement.
pub(super) struct Flight<'a> {
    pub shape: &'a Shape,
    pub placed: &'a Placed,
    /// Its position in the block.
    pub index: usize,
    pub assignment: Assignment,
    /// The ports of its first µop.
    ports: Ports,
    /// The slots that it has yet to open.
    pub slots_left: u8,
    pub finished: u32,
}

impl<'a> Flight<'a> {
    #[inline(always)]
    pub fn new(shape: &'a Shape, placed: &'a Placed, index: usize, ports: Ports) -> Self {
        Self {
            shape,
            placed,
            index,
            assignment: Assignment::of(placed),
            ports,
            slots_left: shape.slots - 1,
            finished: 0,
        }
    }

    /// One of its results, which it cannot retire before.
    #[inline(always)]
    fn result(&mut self, ready: u32) -> Value {
        self.finished = self.finished.max(ready);
        Value {
            ready,
            origin: self.shape.origin,
            writer: self.index as u16,
        }
    }
}

/// The earliest start of an operation that one input allows.
#[inline(always)]
fn allowed_by(shape: &Shape, read: &Read, value: Value) -> i32 {
    (value.ready + u32::from(shape.bypass[value.origin as usize])) as i32 - i32::from(read.slack)
}

impl Pipeline {
    /// Moves on to the instruction's next slot, if it has one.
    #[inline(always)]
    pub(super) fn next_slot(&mut self, flight: &mut Flight, probe: &mut impl Probe) {
        if flight.slots_left > 0 {
            flight.slots_left -= 1;
            self.back_end.open_slot(1, probe);
        }
    }

    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        flight: &mut Flight,
        plain: Option<&Plain>,
        probe: &mut impl Probe,
    ) -> StoreTimes {
        let shape = flight.shape;
        let mut loaded = 0;
        if let Some(load) = &shape.load {
            loaded = self
                .load(load, flight, probe)
                .saturating_add_signed(-i32::from(shape.load_slack));
            if shape.is_load_apart {
                self.next_slot(flight, probe);
            }
        }
        // The store's address is made from the registers as they were before the instruction.
        let store = shape
            .store
            .as_ref()
            .map(|store| (store, self.address_ready(store, flight)));
        let start = match (plain, &shape.update) {
            (Some(plain), _) => self.operate_plainly(flight, plain, loaded, probe),
            (None, None) => self.operate(flight, loaded, probe),
            (None, Some(update)) => self.operate_and_update(flight, update, loaded, probe),
        };
        match store {
            Some((store, address)) => self.store(
                store,
                flight,
                address,
                start + u32::from(shape.latency),
                probe,
            ),
            None => StoreTimes::default(),
        }
    }

    #[inline(always)]
    fn address_ready(&self, transfer: &Transfer, flight: &Flight) -> u32 {
        let ready = |name| self.renamer.whole(name, flight.assignment).ready;
        ready(transfer.base).max(ready(transfer.index))
    }

    /// What [`Self::operate`] does, for the instructions that make up most of a long loop.
    #[inline(always)]
    fn operate_plainly(
        &mut self,
        flight: &mut Flight,
        plain: &Plain,
        loaded: u32,
        probe: &mut impl Probe,
    ) -> u32 {
        let shape = flight.shape;
        let mut ready = loaded as i32;
        for read in &plain.reads {
            ready = ready.max(allowed_by(
                shape,
                read,
                self.renamer.whole(read.name, flight.assignment),
            ));
        }
        let mut start = ready as u32;
        if !flight.ports.is_empty() {
            let uop = MicroOp::on(flight.ports);
            let result = shape.bus.map(|bus| bus.after(shape.latency));
            start = self.back_end.dispatch_whole(
                Request {
                    uop,
                    ready: start,
                    result,
                },
                flight.index,
                shape.latency,
                probe,
            );
            flight.finished = flight.finished.max(start + SHORTEST_FLIGHT);
        }
        let value = flight.result(start + u32::from(shape.latency));
        self.renamer.write_whole(
            plain.result.cell(flight.assignment),
            value,
            self.back_end.cycle(),
        );
        self.renamer.write_flags(plain.flags, value);
        start
    }

    /// [`Self::operate`] beside a µop that moves the base, which does not wait for the access.
    #[inline(never)]
    fn operate_and_update(
        &mut self,
        flight: &mut Flight,
        update: &Update,
        loaded: u32,
        probe: &mut impl Probe,
    ) -> u32 {
        let assignment = flight.assignment;
        let [base, index] = update
            .reads
            .map(|name| self.renamer.whole(name, assignment).ready);
        let start = self.operate(flight, loaded, probe);
        let request = Request {
            uop: MicroOp::on(self.core.wiring.alu),
            ready: base.max(index),
            result: None,
        };
        let started = self.back_end.dispatch(request, probe);
        flight.finished = flight.finished.max(started + SHORTEST_FLIGHT);
        let value = Value {
            origin: Origin::Neutral,
            ..flight.result(started + u32::from(update.write.latency))
        };
        self.renamer
            .write(update.write.name, assignment, value, self.back_end.cycle());
        start
    }

    /// Runs the operation's µops and returns its start. Each waits for the inputs that are needed by
    /// the time it is due, and one that starts late delays the results that are due after it.
    fn operate(&mut self, flight: &mut Flight, loaded: u32, probe: &mut impl Probe) -> u32 {
        let (shape, assignment) = (flight.shape, flight.assignment);
        let inputs = |renamer: &Renamer, most_slack: i16, with_flags: bool| {
            let is_awaited =
                |read: &&Read| read.slack <= most_slack && (with_flags || !read.name.is_flags());
            let reads = shape.reads.iter().filter(is_awaited);
            let times =
                reads.map(|read| allowed_by(shape, read, renamer.read(read.name, assignment)));
            times.fold(loaded as i32, i32::max) as u32
        };
        let all_inputs = inputs(&self.renamer, i16::MAX, true);
        let data_inputs = match shape.passes_flags {
            true => inputs(&self.renamer, i16::MAX, false),
            false => all_inputs,
        };
        if shape.stages.is_empty() && !flight.ports.is_empty() {
            // The renamer does the operation, which leaves the jump that it is fused with.
            let request = Request {
                uop: MicroOp::on(flight.ports),
                ready: all_inputs,
                result: None,
            };
            let started = self.back_end.dispatch(request, probe);
            flight.finished = flight.finished.max(started + SHORTEST_FLIGHT);
        }
        let mut starts = [0; MOST_UOPS];
        let (mut start, mut settled, mut due) = (0, 0, 0);
        for (position, stage) in shape.stages.iter().enumerate() {
            if position > 0 {
                self.next_slot(flight, probe);
            }
            if stage.due > due {
                (settled, due) = (start, stage.due);
            }
            let is_last = position + 1 == shape.stages.len();
            let awaited = if is_last {
                all_inputs
            } else {
                inputs(&self.renamer, due.into(), !shape.passes_flags)
            };
            let ports = if position == 0 {
                flight.ports
            } else {
                shape.open_ports(stage.uop.ports, self.layout.closed)
            };
            let request = Request {
                uop: MicroOp::new(ports, stage.uop.busy),
                ready: settled.max(awaited) + u32::from(due),
                result: shape.bus.map(|bus| bus.after(stage.latency)),
            };
            let started = self.back_end.dispatch(request, probe);
            flight.finished = flight.finished.max(started + SHORTEST_FLIGHT);
            start = start.max(started - u32::from(due));
            starts[position] = start;
        }
        for write in &shape.writes {
            let before = shape
                .stages
                .iter()
                .take_while(|stage| stage.due < write.latency)
                .count();
            let awaited = match write.name.is_flags() {
                true => all_inputs,
                false => data_inputs,
            };
            let value =
                flight.result(starts[before.max(1) - 1].max(awaited) + u32::from(write.latency));
            self.renamer
                .write(write.name, assignment, value, self.back_end.cycle());
        }
        start.max(all_inputs)
    }

    /// Returns when the loaded value arrives.
    #[inline(always)]
    fn load(&mut self, load: &Transfer, flight: &mut Flight, probe: &mut impl Probe) -> u32 {
        let request = Request {
            uop: load.uop,
            ready: self.address_ready(load, flight),
            result: None,
        };
        let extent = Extent::of(load, flight.placed.location, self.iteration);
        let mut banks = self.banks.as_mut().zip(extent);
        let claim = |cycle| {
            banks
                .as_mut()
                .is_none_or(|(banks, extent)| banks.claim(*extent, cycle))
        };
        let started = self.back_end.dispatch_if(request, claim, probe);
        let chases = load.may_chase
            && self.renamer.whole(load.base, flight.assignment).origin == Origin::Load;
        let from_cache = started + u32::from(load.latency) - u32::from(chases);
        flight.finished = flight.finished.max(from_cache);
        let may_rename = self.layout.renames(load, flight.placed.location);
        let Some((route, store)) = extent.and_then(|extent| self.stores.find(extent, may_rename))
        else {
            return from_cache;
        };
        let memory = &self.core.memory;
        let forwarded = from_cache
            .max(store.data + u32::from(load.forwarding))
            .max(store.address + u32::from(memory.forwarding_from_address));
        match route {
            Route::Renamed if memory.renames_without_port => store.value,
            Route::Renamed => {
                let uop = self.core.wiring.renamed_load;
                let checked = self.back_end.dispatch(Request { uop, ..request }, probe);
                flight.finished = flight.finished.max(checked);
                store.value
            }
            _ if store.committed <= started => from_cache,
            Route::Forwarded => forwarded,
            Route::Blocked => {
                // Blocked loads are replayed one at a time, until the store has reached the cache.
                self.last_blocked_load = forwarded.max(self.last_blocked_load.min(store.committed))
                    + u32::from(memory.failed_forwarding_penalty);
                self.last_blocked_load
            }
        }
    }

    #[inline(always)]
    fn store(
        &mut self,
        store: &Transfer,
        flight: &mut Flight,
        address: u32,
        value: u32,
        probe: &mut impl Probe,
    ) -> StoreTimes {
        if flight.shape.load.is_some() || !flight.shape.stages.is_empty() {
            self.next_slot(flight, probe);
        }
        let request = Request {
            uop: store.uop,
            ready: address,
            result: None,
        };
        let address = self.back_end.dispatch(request, probe);
        self.next_slot(flight, probe);
        let mut data = value;
        for &uop in &flight.shape.store_data {
            data = self.back_end.dispatch(
                Request {
                    uop,
                    ready: data,
                    result: None,
                },
                probe,
            );
        }
        flight.finished = flight.finished.max(address.max(data) + SHORTEST_FLIGHT);
        StoreTimes {
            value,
            data,
            address,
            committed: 0,
        }
    }
}
