//! Schedulers and their ports, with calendars of the cycles that µops have taken.

use std::ops::Range;

use portwise_models::pipeline::{Binding, OutOfOrder, Steering};
use portwise_models::{MicroOp, Port, Ports};

use super::binding::{Alternation, Counts, Ranker};
use super::buses::Bus;

/// The cycles that the calendars span.
const SPAN: usize = 2048;
/// No µop starts further ahead than this, which leaves room for the longest latency and hold.
/// Issue waits instead, as it would soon do anyway for the reorder buffer.
const HORIZON: u32 = 1280;

/// A port has a calendar for itself, one for the unit behind it, and one for each [`Bus`].
const CALENDARS: usize = BUSES + Bus::COUNT;
const STARTS: usize = 0;
const UNIT: usize = 1;
const BUSES: usize = 2;

/// The longest that one µop waits for others' results. It is fitted to streams of products.
const MOST_OWED: u8 = 16;

/// Ports are counted eight at a time. Most cores have none beyond the first two words.
const WORDS: usize = Ports::CAPACITY / 8;
const USUAL_WORDS: usize = 2;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// A byte for each bit.
static SPREAD: [u64; 256] = {
    let mut table = [0; 256];
    let mut bits = 1;
    while bits < 256 {
        table[bits] = table[bits >> 1] << 8 | (bits & 1) as u64;
        bits += 1;
    }
    table
};

/// A µop that is about to be placed.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub uop: MicroOp,
    /// When its inputs arrive.
    pub ready: u32,
    /// The result bus that it needs, and how many cycles after its start.
    pub result: Option<(Bus, u8)>,
}

pub(super) struct Stations {
    /// The cycle in which µops now enter.
    pub clock: u32,
    /// For each port, the µops bound to it that are not yet seen to have started.
    bound: Counts,
    /// The same at the start of the cycle.
    seen: Counts,
    /// For each scheduler, a byte that is biased to have its high bit set when there is no room.
    occupancy: u64,
    empty: u64,
    /// What each set of a word's ports adds to `occupancy`.
    weights: Box<[[u64; 256]; WORDS]>,
    port_weights: [u64; Ports::CAPACITY],
    port_count: usize,
    /// The ports that start a µop in each cycle.
    started: Box<[Ports; SPAN]>,
    taken: Box<[[[u64; CALENDARS]; Ports::CAPACITY]; SPAN / 64]>,
    /// The cycles by which each port's results were put off after they had been placed. µops are placed
    /// in program order, so the port's next one waits in their stead.
    owed: [u8; Ports::CAPACITY],
    binding: Binding,
    lag: u32,
    hold: u32,
    /// For how many cycles a start is remembered.
    memory: u32,
    delay: u32,
    wake_up_gap: u32,
    pub alternation: Alternation,
    ranker: Option<Ranker>,
}

impl Stations {
    /// The schedulers that serve `ports`.
    pub fn new(core: &OutOfOrder, ports: Ports) -> Self {
        let back_end = &core.back_end;
        Self::with_rule(core, ports, back_end.binding_lag, back_end.scheduler_margin)
    }

    /// Those behind the waiting queue, where its steering chooses.
    pub fn steered(core: &OutOfOrder, steering: &Steering) -> Self {
        Self::with_rule(core, core.wiring.queued, steering.lag, steering.margin)
    }

    fn with_rule(core: &OutOfOrder, ports: Ports, lag: u8, margin: u8) -> Self {
        let (back_end, port_count) = (&core.back_end, core.wiring.port_count);
        let (mut port_weights, mut empty) = ([0; Ports::CAPACITY], 0);
        for (number, &(served, entries)) in core.wiring.schedulers.iter().enumerate() {
            empty |= u64::from(127 - entries + margin) << (8 * number);
            for port in (served & ports).iter() {
                port_weights[port.index()] += 1 << (8 * number);
            }
        }
        let mut weights = Box::new([[0; 256]; WORDS]);
        for (table, word) in weights.iter_mut().zip(port_weights[..port_count].chunks(8)) {
            for bits in 1usize..1 << word.len() {
                table[bits] = table[bits & (bits - 1)] + word[bits.trailing_zeros() as usize];
            }
        }
        Self {
            clock: 0,
            bound: Counts::ZERO,
            seen: Counts::ZERO,
            occupancy: empty,
            empty,
            port_weights,
            port_count,
            weights,
            started: Box::new([Ports::NONE; SPAN]),
            taken: Box::new([[[0; CALENDARS]; Ports::CAPACITY]; SPAN / 64]),
            owed: [0; Ports::CAPACITY],
            binding: back_end.binding,
            lag: lag.into(),
            hold: back_end.scheduler_hold.into(),
            memory: lag.max(back_end.scheduler_hold + 1).into(),
            delay: back_end.dispatch_delay.into(),
            wake_up_gap: back_end.wake_up_gap.into(),
            alternation: Alternation::new(core.wiring.alternating),
            ranker: back_end.ranking.map(Ranker::new),
        }
    }

    /// The µops that `ports` held at the start of the cycle.
    #[inline]
    pub fn waiting(&self, ports: Ports) -> i32 {
        ports.iter().map(|port| i32::from(self.seen.of(port))).sum()
    }

    /// No µop starts after `last`.
    pub fn reset(&mut self, last: u32) {
        let first = self.clock.saturating_sub(self.memory) as usize / 64;
        let end = (last.max(self.clock) as usize + usize::from(u8::MAX)) / 64;
        for word in first..=end.min(first + SPAN / 64) {
            self.clear_calendars(word);
            self.started[word * 64 % SPAN..][..64].fill(Ports::NONE);
        }
        (self.clock, self.owed) = (0, [0; Ports::CAPACITY]);
        self.alternation.reset();
        if let Some(ranker) = &mut self.ranker {
            ranker.next_cycle(Counts::ZERO);
        }
        (self.bound, self.occupancy) = (Counts::ZERO, self.empty);
        self.seen = Counts::ZERO;
    }

    /// Whether any scheduler lacks room.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.occupancy & HIGH_BITS != 0
    }

    /// Whether the scheduler of `port` lacks room.
    #[inline]
    pub fn is_full_at(&self, port: Port) -> bool {
        self.occupancy & self.port_weights[port.index()] << 7 != 0
    }

    #[inline]
    pub fn tick(&mut self) {
        let left = self.started[self.clock.wrapping_sub(self.hold) as usize % SPAN];
        self.clock += 1;
        if let Some(ranker) = &mut self.ranker {
            ranker.next_cycle(self.seen);
        }
        let noticed = self.started[self.clock.wrapping_sub(self.lag) as usize % SPAN];
        self.started[self.clock.wrapping_sub(self.memory) as usize % SPAN] = Ports::NONE;
        self.release(0..USUAL_WORDS, left, noticed);
        if self.port_count > 8 * USUAL_WORDS {
            self.release(USUAL_WORDS..WORDS, left, noticed);
        }
        if self.clock.is_multiple_of(64) {
            self.clear_calendars(self.clock as usize / 64 - 1);
        }
    }

    /// µops have `left` their schedulers, and binding has `noticed` that earlier ones did.
    #[inline(always)]
    fn release(&mut self, words: Range<usize>, left: Ports, noticed: Ports) {
        for word in words {
            let byte = |ports: Ports| usize::from(ports.bits().to_le_bytes()[word]);
            self.occupancy = self.occupancy.wrapping_sub(self.weights[word][byte(left)]);
            let bound = self.bound.word(word).wrapping_sub(SPREAD[byte(noticed)]);
            self.bound.set_word(word, bound);
            self.seen.set_word(word, bound);
        }
    }

    /// Frees the 64 cycles from `64 * stretch` on.
    fn clear_calendars(&mut self, stretch: usize) {
        self.taken[stretch % (SPAN / 64)][..self.port_count].fill([0; CALENDARS]);
    }

    #[inline]
    pub fn advance_to(&mut self, cycle: u32) {
        while self.clock < cycle {
            self.tick();
        }
    }

    /// Chooses the port of a µop that issues in position `slot` of its group.
    #[inline(always)]
    pub fn bind(&mut self, request: Request, slot: u32) -> Port {
        let ports = request.uop.ports;
        if let Some(port) = self.alternation.take(ports) {
            return port;
        }
        if let Some(ranker) = &mut self.ranker {
            return ranker.bind(ports, slot);
        }
        match self.binding {
            Binding::TwoLeastLoaded => self.seen.two_least_loaded(ports, slot),
            Binding::SpreadFromLowest => self.seen.spread_from_lowest(ports, slot),
            Binding::LeastLoaded => self.bound.least_loaded(ports),
            Binding::FirstFree => self.soonest_port(request),
        }
    }

    #[inline(never)]
    fn soonest_port(&mut self, request: Request) -> Port {
        let earliest = self.earliest(request.ready);
        let ports = request.uop.ports.iter();
        ports
            .min_by_key(|&port| self.first_free(port, earliest, request))
            .unwrap_or_default()
    }

    /// The first cycle in which a µop that enters now could start on an idle port.
    #[inline]
    pub fn earliest(&mut self, ready: u32) -> u32 {
        if ready > self.clock + HORIZON {
            self.keep_in_sight(ready);
        }
        let soonest = self.clock + self.delay;
        let is_in_gap = ready.wrapping_sub(soonest) < self.wake_up_gap;
        soonest.max(ready + u32::from(is_in_gap))
    }

    /// The first cycle from `cycle` on in which the port, its unit and its result bus are free.
    #[inline(always)]
    pub fn first_free(&self, port: Port, mut cycle: u32, request: Request) -> u32 {
        if let Some((Bus::General, _)) = request.result {
            cycle += u32::from(self.owed[port.index()]);
        }
        loop {
            let mut blocked = self.bits(port, STARTS, cycle);
            if let Some((bus, latency)) = request.result {
                blocked |= self.bits(port, bus_calendar(bus), cycle + u32::from(latency));
            }
            for held in 0..u32::from(request.uop.busy) {
                blocked |= self.bits(port, UNIT, cycle + held);
            }
            cycle += blocked.trailing_ones();
            if blocked != u64::MAX {
                return cycle;
            }
        }
    }

    /// A calendar's 64 cycles from `cycle` on.
    #[inline(always)]
    fn bits(&self, port: Port, calendar: usize, cycle: u32) -> u64 {
        let word = |word: usize| u128::from(self.taken[word % (SPAN / 64)][port.index()][calendar]);
        let first = cycle as usize / 64;
        ((word(first) | word(first + 1) << 64) >> (cycle % 64)) as u64
    }

    #[inline(always)]
    fn mark(&mut self, port: Port, calendar: usize, cycle: u32) {
        self.taken[cycle as usize / 64 % (SPAN / 64)][port.index()][calendar] |= 1 << (cycle % 64);
    }

    fn put_off_start(&mut self, port: Port, from: u32, earliest: u32) {
        let to = earliest + self.bits(port, STARTS, earliest).trailing_ones();
        let [old, new] = [from, to].map(|it| it as usize % SPAN);
        if self.started[old].contains(port) && !self.started[new].contains(port) {
            self.taken[old / 64][port.index()][STARTS] &= !(1 << (old % 64));
            self.started[old] = self.started[old] - Ports::only(port);
            self.mark(port, STARTS, to);
            self.started[new] |= Ports::only(port);
        }
    }

    /// Books a cycle that [`Self::first_free`] found.
    #[inline(always)]
    pub fn take(&mut self, port: Port, cycle: u32, request: Request) {
        if cycle > self.clock + HORIZON {
            self.keep_in_sight(cycle);
        }
        self.mark(port, STARTS, cycle);
        self.started[cycle as usize % SPAN] |= Ports::only(port);
        let (word, byte) = (port.index() / 8, port.index() % 8);
        self.bound
            .set_word(word, self.bound.word(word).wrapping_add(1 << (8 * byte)));
        self.occupancy = self.occupancy.wrapping_add(self.port_weights[port.index()]);
        if let Some((bus, latency)) = request.result {
            let due = cycle + u32::from(latency);
            self.mark(port, bus_calendar(bus), due);
            match bus {
                Bus::General => self.owed[port.index()] = 0,
                Bus::Seized => self.displace(port, due),
                Bus::Vector | Bus::Float => {}
            }
        }
        for held in 0..u32::from(request.uop.busy) {
            self.mark(port, UNIT, cycle + held);
        }
    }

    /// Makes room on the general bus in cycle `due`, by putting off the results that were to use it.
    fn displace(&mut self, port: Port, due: u32) {
        let general = bus_calendar(Bus::General);
        let waiting = self.bits(port, general, due).trailing_ones();
        self.mark(port, general, due + waiting);
        if waiting > 0 {
            // That leaves the port free for one more long µop, so a stream of them starves the rest.
            self.put_off_start(port, due - 1, due + waiting - 1);
            let owed = &mut self.owed[port.index()];
            *owed = (*owed + 1).min(MOST_OWED);
        }
    }

    #[cold]
    fn keep_in_sight(&mut self, cycle: u32) {
        self.advance_to(cycle - HORIZON);
    }
}

#[inline(always)]
fn bus_calendar(bus: Bus) -> usize {
    BUSES + bus as usize
}
