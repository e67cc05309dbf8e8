//! Takes each instruction from delivery to retirement.

use portwise_models::x86::OutOfOrder;
use portwise_models::{PortSet, Uop};

use super::front_end::FrontEnd;
use super::issue::BackEnd;
use super::layout::{Layout, Step};
use super::memory::{Banks, Extent, Route, StoreBuffer};
use super::probe::{Passage, Probe};
use super::renamer::{Renamer, Value};
use super::shape::{Assignment, Origin, Shape, Transfer};
use super::stations::Request;
use super::window::Window;
use crate::block::Code;
use crate::{Placed, Run, Stall};

/// A µop completes no sooner than this after it starts.
const SHORTEST_FLIGHT: u32 = 2;

/// When a store's parts happen.
#[derive(Clone, Copy, Default)]
struct StoreTimes {
    /// When the stored register was ready.
    value: u32,
    data: u32,
    address: u32,
    committed: u32,
}

/// An instruction on its way from issue to retirement.
struct Flight<'a> {
    shape: &'a Shape,
    placed: &'a Placed,
    assignment: Assignment,
    is_irregular: bool,
    /// The slots that it has yet to open.
    slots_left: u8,
    finished: u32,
}

pub(crate) struct Pipeline {
    pub(super) core: OutOfOrder,
    pub(super) layout: Layout,
    pub(super) back_end: BackEnd,
    front_end: FrontEnd,
    renamer: Renamer,
    physical_registers: [Window; 2],
    load_buffer: Window,
    store_entries: Window,
    stores: StoreBuffer<StoreTimes>,
    banks: Option<Banks>,
    /// When the last load that could not be forwarded to got its data.
    last_blocked_load: u32,
    iteration: u32,
}

impl Pipeline {
    pub fn new(core: &OutOfOrder) -> Self {
        let registers = [
            core.back_end.general_registers,
            core.back_end.vector_registers,
        ];
        Self {
            core: core.without_families(),
            layout: Layout::default(),
            back_end: BackEnd::new(core),
            front_end: FrontEnd::new(&core.front_end),
            renamer: Renamer::new(core),
            physical_registers: registers.map(|count| Window::new(count.into())),
            load_buffer: Window::new(core.memory.load_buffer.into()),
            store_entries: Window::new(core.memory.store_buffer.into()),
            stores: StoreBuffer::new(&core.memory),
            banks: Banks::new(&core.memory),
            last_blocked_load: 0,
            iteration: 0,
        }
    }

    /// Empties the pipeline, and lays `code` out in its front end.
    pub(super) fn start(&mut self, code: Code) {
        self.layout.plan(&self.core, code);
        self.back_end.reset();
        self.front_end.reset();
        self.renamer.reset(self.layout.registers);
        let windows = [&mut self.load_buffer, &mut self.store_entries];
        windows
            .into_iter()
            .chain(&mut self.physical_registers)
            .for_each(Window::clear);
        self.stores.clear();
        self.banks.iter_mut().for_each(Banks::clear);
        (self.last_blocked_load, self.iteration) = (0, 0);
    }

    pub fn mean_cycles(&mut self, code: Code, run: Run) -> f64 {
        self.start(code);
        self.disturb(run.start_state);
        (0..run.warm_up).for_each(|_| self.iterate(code, &mut ()));
        let before = self.back_end.last_retirement();
        (0..run.iterations).for_each(|_| self.iterate(code, &mut ()));
        f64::from(self.back_end.last_retirement() - before) / f64::from(run.iterations.max(1))
    }

    /// Leaves some µops of imaginary earlier code waiting, which shifts every later binding.
    fn disturb(&mut self, state: u32) {
        if state == 0 {
            return;
        }
        let mut random = u64::from(state);
        let mut below = |limit: u32| {
            random = (random ^ random >> 29)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .wrapping_add(1);
            (random >> 33) as u32 % limit
        };
        let wiring = &self.core.wiring;
        for _ in 0..8 + below(16) {
            let (served, _) = wiring.schedulers[below(wiring.schedulers.len() as u32) as usize];
            let port = served
                .iter()
                .nth(below(served.len() as u32) as usize)
                .unwrap_or(0);
            let ports = if wiring.alternating.contains(port) {
                wiring.alternating
            } else {
                PortSet(1 << port)
            };
            self.back_end.open_slot(1, &mut ());
            let request = Request {
                uop: Uop { ports, busy: 0 },
                ready: below(24),
                result: None,
            };
            self.back_end.dispatch(request, &mut ());
        }
    }

    /// What decides the future besides the µops in flight, with no absolute time in it.
    pub(super) fn state(&self) -> impl Iterator<Item = u32> {
        let phase = self.iteration % self.layout.buffered_copies.max(1);
        let front_end = self.front_end.state(self.back_end.cycle());
        front_end
            .into_iter()
            .chain(self.renamer.state())
            .chain([self.back_end.state(), phase])
    }

    /// Runs one iteration.
    pub(super) fn iterate(&mut self, code: Code, probe: &mut impl Probe) {
        let mut offset = 0;
        for (index, placed) in code.placed.iter().enumerate() {
            let step = self.layout.steps[index];
            if !step.is_absorbed {
                let delivered = self.front_end.deliver(&self.layout, index, offset);
                self.back_end.wait(delivered, Stall::FrontEnd, probe);
                self.run(
                    index,
                    &step,
                    code.forms[placed.form as usize].shape(),
                    placed,
                    probe,
                );
            }
            offset += u32::from(placed.length);
        }
        self.iteration += 1;
        let copies = self.layout.buffered_copies;
        if copies != 0 && self.iteration.is_multiple_of(copies) {
            self.back_end.close_group();
        }
    }

    #[inline(always)]
    fn run(
        &mut self,
        index: usize,
        step: &Step,
        shape: &Shape,
        placed: &Placed,
        probe: &mut impl Probe,
    ) {
        let mut flight = Flight {
            shape,
            placed,
            assignment: Assignment::of(placed),
            is_irregular: self.renamer.is_irregular(shape),
            slots_left: shape.slots - 1,
            finished: 0,
        };
        self.renamer.next_instruction();
        if flight.is_irregular {
            self.renamer
                .prepare(shape, flight.assignment, &mut self.back_end, probe);
        }
        self.wait_for_buffers(shape, probe);
        self.back_end.open_slot(shape.together.into(), probe);
        let issued = self.back_end.cycle();
        flight.finished = issued + 1;
        let mut store = StoreTimes::default();
        let is_eliminated =
            shape.is_move && self.renamer.eliminate(shape, flight.assignment, issued);
        if !is_eliminated {
            store = self.execute(&mut flight, step.ports, probe);
        }
        while flight.slots_left > 0 {
            self.next_slot(&mut flight, probe);
        }
        self.front_end
            .issued(step.decoding.slots, self.back_end.cycle());
        let retired = self.retire(&flight, store, is_eliminated);
        let (iteration, finished) = (self.iteration, flight.finished);
        probe.instruction(Passage {
            index,
            iteration,
            issued,
            finished,
            retired,
        });
    }

    #[inline]
    fn wait_for_buffers(&mut self, shape: &Shape, probe: &mut impl Probe) {
        if let Some(file) = shape.register_file {
            let room_at = self.physical_registers[usize::from(file) % 2].room_at();
            self.back_end.wait(room_at, Stall::Registers, probe);
        }
        if shape.load.is_some() {
            self.back_end
                .wait(self.load_buffer.room_at(), Stall::LoadBuffer, probe);
        }
        if shape.store.is_some() {
            self.back_end
                .wait(self.store_entries.room_at(), Stall::StoreBuffer, probe);
        }
    }

    /// Moves on to the instruction's next slot, if it has one.
    #[inline]
    fn next_slot(&mut self, flight: &mut Flight, probe: &mut impl Probe) {
        if flight.slots_left > 0 {
            flight.slots_left -= 1;
            self.back_end.open_slot(1, probe);
        }
    }

    #[inline(always)]
    fn execute(
        &mut self,
        flight: &mut Flight,
        first_ports: PortSet,
        probe: &mut impl Probe,
    ) -> StoreTimes {
        let shape = flight.shape;
        let mut ready = self.inputs_ready(flight);
        if let Some(load) = &shape.load {
            let loaded = self.load(load, flight, probe);
            ready = ready.max(loaded.saturating_add_signed(-i32::from(shape.load_slack)));
            if shape.is_load_apart {
                self.next_slot(flight, probe);
            }
        }
        // The store's address is made from the registers as they were before the instruction.
        let store_address = shape
            .store
            .as_ref()
            .map_or(0, |store| self.address_ready(store, flight));
        let start = match *shape.stages {
            [] => {
                self.write_results(flight, |_| ready);
                ready
            }
            [stage] => {
                let uop = Uop {
                    ports: first_ports,
                    ..stage.uop
                };
                let result = shape.bus.map(|bus| (bus, shape.latency));
                let start = self
                    .back_end
                    .dispatch(Request { uop, ready, result }, probe);
                flight.finished = flight.finished.max(start + SHORTEST_FLIGHT);
                self.write_results(flight, |_| start);
                start
            }
            _ => self.execute_stages(flight, ready, probe),
        };
        match &shape.store {
            Some(store) => self.store(
                store,
                flight,
                store_address,
                start + u32::from(shape.latency),
                probe,
            ),
            None => StoreTimes::default(),
        }
    }

    #[inline(always)]
    fn inputs_ready(&self, flight: &Flight) -> u32 {
        let mut ready = 0;
        for read in &flight.shape.reads {
            let value = if flight.is_irregular {
                self.renamer.read(read.name, flight.assignment)
            } else {
                self.renamer.whole(read.name, flight.assignment)
            };
            let arrival = value.ready + u32::from(flight.shape.bypass[value.origin as usize]);
            ready = ready.max(arrival as i32 - i32::from(read.slack));
        }
        ready as u32
    }

    #[inline]
    fn address_ready(&self, transfer: &Transfer, flight: &Flight) -> u32 {
        let ready = |name| self.renamer.whole(name, flight.assignment).ready;
        ready(transfer.base).max(ready(transfer.index))
    }

    /// `start` gives the operation's start as a result of some latency sees it.
    #[inline(always)]
    fn write_results(&mut self, flight: &mut Flight, start: impl Fn(u8) -> u32) {
        let cycle = self.back_end.cycle();
        for write in &flight.shape.writes {
            let ready = start(write.latency) + u32::from(write.latency);
            let value = Value {
                ready,
                origin: flight.shape.origin,
            };
            flight.finished = flight.finished.max(ready);
            if flight.is_irregular {
                self.renamer
                    .write(write.name, flight.assignment, value, cycle);
            } else {
                self.renamer
                    .write_whole(write.name.position(flight.assignment), value, cycle);
            }
        }
    }

    /// Runs an operation of several µops. One that starts late delays the results due after it.
    fn execute_stages(&mut self, flight: &mut Flight, ready: u32, probe: &mut impl Probe) -> u32 {
        const MOST_STAGES: usize = 128;
        let stages = &flight.shape.stages;
        let mut starts = [0; MOST_STAGES];
        let (mut start, mut settled, mut due) = (ready, ready, 0);
        for (position, stage) in stages.iter().enumerate() {
            if position > 0 {
                self.next_slot(flight, probe);
            }
            if stage.due > due {
                (settled, due) = (start, stage.due);
            }
            let request = Request {
                uop: stage.uop,
                ready: settled + u32::from(due),
                result: None,
            };
            let started = self.back_end.dispatch(request, probe);
            flight.finished = flight.finished.max(started + SHORTEST_FLIGHT);
            start = start.max(started - u32::from(due));
            starts[position] = start;
        }
        let before = |latency: u8| {
            stages
                .iter()
                .take_while(|stage| stage.due < latency)
                .count()
        };
        self.write_results(flight, |latency| starts[before(latency).max(1) - 1]);
        start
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
        let may_rename = load.may_rename && (load.is_on_stack || self.layout.learns_renaming);
        let Some((route, store)) = extent.and_then(|extent| self.stores.find(extent, may_rename))
        else {
            return from_cache;
        };
        let memory = &self.core.memory;
        let forwarded = from_cache
            .max(store.data + u32::from(load.forwarding))
            .max(store.address + u32::from(memory.forwarding_from_address));
        match route {
            Route::Renamed => store.value,
            _ if store.committed <= started => from_cache,
            Route::Forwarded => forwarded,
            Route::Blocked => {
                // Blocked loads are replayed one at a time.
                self.last_blocked_load = forwarded.max(self.last_blocked_load)
                    + u32::from(memory.failed_forwarding_penalty);
                self.last_blocked_load
            }
        }
    }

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

    /// Retires the instruction's slots and schedules the release of its buffers.
    #[inline(always)]
    fn retire(&mut self, flight: &Flight, times: StoreTimes, is_eliminated: bool) -> u32 {
        let shape = flight.shape;
        let mut retired = self.back_end.retire(flight.finished + 1);
        for _ in 1..shape.slots {
            retired = self.back_end.retire(retired);
        }
        if let Some(file) = shape.register_file.filter(|_| !is_eliminated) {
            self.physical_registers[usize::from(file) % 2].push(retired);
        }
        if shape.load.is_some() {
            self.load_buffer.push(retired);
        }
        if let Some(store) = &shape.store {
            let committed = retired + u32::from(self.core.memory.commit_delay);
            self.store_entries.push(committed);
            let extent = Extent::of(store, flight.placed.location, self.iteration);
            self.stores
                .push(extent, store.may_rename, StoreTimes { committed, ..times });
        }
        retired
    }
}
