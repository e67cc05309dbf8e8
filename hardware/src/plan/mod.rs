//! Works out a state from which a region runs a chosen number of passes over valid memory.
//!
//! The region's integer arithmetic is followed as sums of its first values (`trace`). From the
//! sums come the value that steers the loop's own exit test (`counter`) and the values that are
//! pointers (`buffers`). Everything else gets data that slows no instruction down.

mod buffers;
mod counter;
mod trace;

use std::collections::HashMap;

use portwise_isa::addresses::{Linear, Source, SourceId};
use portwise_isa::{FileId, RegisterId, RegisterSet, Relocation, Symbol};

use crate::Error;
use crate::error::Obstacle;
use crate::subject::Body;
use buffers::{Buffers, Layout};
use counter::Counter;
use trace::{TRIPS, Trace};

/// Where the harness keeps the region's memory: low enough for 32-bit addresses.
pub(crate) const ARENA_ADDRESS: u64 = 0x2000_0000;
const LARGEST_ARENA: i64 = 1 << 29;
/// Pointers that are loaded as data all point here, with this much room on both sides.
const HEAP_REACH: i64 = 1 << 20;
const HEAP: i64 = ARENA_ADDRESS as i64 + HEAP_REACH;
/// The value of a register by which a pointer or counter advances.
const STRIDE: i64 = 64;
/// About 1 as a double, and 1 and 1.875 as two floats.
const ORDINARY_NUMBER: u64 = 0x3ff0_0000_3f80_0000;
/// Walking pointers stay within this much memory: half of the smallest L1 cache modelled.
const FOOTPRINT: u64 = 16 << 10;
/// A long run executes about this many instructions: short enough to fit between interrupts.
const RUN_INSTRUCTIONS: u64 = 60_000;
/// A block is unrolled to about this length: past any reorder buffer, and inside any µop cache.
const UNROLLED_INSTRUCTIONS: u64 = 1000;

/// `base + per_trip · trips`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Affine {
    pub base: i64,
    pub per_trip: i64,
}

/// A register, or some bytes of the arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Register(u8),
    Memory { address: i64, bytes: u32 },
}

/// What ends a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Control {
    /// The loop's own test. Each further trip changes the last value of `witness` by `drift`.
    Own { witness: Place, drift: i64 },
    /// A counter of the harness's, in a register that the region leaves alone or else in memory.
    Added { register: Option<u8> },
}

/// The trip counts of the two runs whose difference is timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trips {
    pub short: u64,
    pub long: u64,
    /// Each run makes up to this many more, so that no predictor learns when either one ends.
    pub jitter: u64,
}

/// How to run a region.
#[derive(Debug, PartialEq)]
pub(crate) struct Plan {
    pub control: Control,
    /// Copies of the region in each trip.
    pub copies: usize,
    pub trips: Trips,
    pub settings: Vec<(Place, Affine)>,
    /// The stretches of memory that hold `fill`, as the vector registers do.
    pub used: Vec<(i64, i64)>,
    pub fill: u64,
    pub arena_bytes: u64,
    /// The address of each symbol's base.
    symbols: HashMap<(String, Relocation), i64>,
}

impl Plan {
    pub fn new(name: &str, body: &Body) -> Result<Self, Error> {
        let mut trace = Trace::of(body);
        let strides = strides(&trace);
        let counter = Counter::find(&trace, &strides).filter(|_| body.tactic.steers);
        let resolve = |sum: &Linear| match &counter {
            Some(counter) => with_strides(sum, &strides).substituted(counter.knob, &counter.value),
            None => with_strides(sum, &strides),
        };
        for access in &mut trace.accesses {
            access.addresses = access.addresses.each_ref().map(resolve);
        }
        let buffers = Buffers::find(&trace);
        let (copies, trips) = run_lengths(body, buffers.bytes_per_pass());
        let layout = buffers.place(((trips.long + trips.jitter) * copies as u64) as i64);
        if !(0..=LARGEST_ARENA).contains(&layout.arena_bytes()) {
            let (subject, limit) = (name, LARGEST_ARENA);
            return Err(Obstacle::TooMuchMemory { subject, limit }.into());
        }
        let mut values = Values::new(&trace, &buffers, &layout);
        values.fill = body.tactic.small_data.unwrap_or(values.fill);
        let affine = |id| values.of(&resolve(&Linear::of(id)));
        let place = |id| match trace.source(id) {
            Source::Register(RegisterId::Physical(number)) => Some(Place::Register(*number)),
            Source::Cell(address, bytes) => {
                let address = layout.evaluate(&resolve(address));
                let is_filled = |&(start, end): &(i64, i64)| (start..end).contains(&address);
                let bytes = *bytes;
                (layout.used.iter().any(is_filled)).then_some(Place::Memory { address, bytes })
            }
            _ => None,
        };
        let own = counter.as_ref().and_then(|counter| {
            let drift = affine(counter.witness).per_trip + counter.step;
            let witness = place(counter.witness)?;
            Some(Control::Own { witness, drift })
        });
        let settings = trace.ids().filter_map(|id| {
            let is_data = affine(id) == Affine::constant(values.fill as i64);
            let place = place(id).filter(|place| matches!(place, Place::Register(_)) || !is_data);
            let mut value = affine(id);
            let architecture = body.architecture();
            if body.is_call && trace.is_start_of(id, architecture.stack_pointer()) {
                value.base += i64::from(architecture.instruction_set().return_address_bytes());
            }
            Some((place?, value))
        });
        let symbols = trace.ids().filter_map(|id| match trace.source(id) {
            Source::Symbol {
                base, relocation, ..
            } => Some(((base.clone(), *relocation), affine(id).base)),
            _ => None,
        });
        Ok(Self {
            control: own.unwrap_or_else(|| Control::Added {
                register: spare_register(body),
            }),
            copies,
            trips,
            settings: settings.collect(),
            symbols: symbols.collect(),
            fill: values.fill,
            arena_bytes: layout.arena_bytes() as u64,
            used: layout.used.clone(),
        })
    }

    /// The address that stands for a symbol.
    pub fn symbol(&self, symbol: &Symbol) -> i64 {
        let base = self.symbols.get(&(symbol.base.clone(), symbol.relocation));
        base.map_or(HEAP, |base| base.wrapping_add(symbol.offset))
    }

    /// The first contents of a word of memory.
    pub fn word(&self, at: i64) -> u64 {
        let holds =
            |place: &Place| matches!(place, Place::Memory { address, .. } if *address == at);
        let setting = self.settings.iter().find(|(place, _)| holds(place));
        setting.map_or(self.fill, |(_, value)| value.base as u64)
    }
}

impl Affine {
    const fn constant(base: i64) -> Self {
        Self { base, per_trip: 0 }
    }
}

/// If the loop's exit tests a constant: whether that is zero.
pub(crate) fn constant_exit_is_zero(body: &Body) -> Option<bool> {
    let trace = Trace::of(body);
    let [first, second] = trace.exits.as_slice() else {
        return None;
    };
    let value = first.difference.as_constant()?;
    (second.difference == first.difference).then_some(value == 0)
}

/// The first value of every source.
struct Values<'a> {
    trace: &'a Trace,
    buffers: &'a Buffers,
    layout: &'a Layout,
    fill: u64,
}

impl<'a> Values<'a> {
    fn new(trace: &'a Trace, buffers: &'a Buffers, layout: &'a Layout) -> Self {
        let fill = match trace.word_bytes() {
            4 if buffers.needs_pointer_data => HEAP as u64 * 0x1_0000_0001,
            _ if buffers.needs_pointer_data => HEAP as u64,
            _ if buffers.by_pointer.values().any(|buffer| buffer.is_table) => 0,
            _ => ORDINARY_NUMBER,
        };
        Self {
            trace,
            buffers,
            layout,
            fill,
        }
    }

    fn source(&self, id: SourceId) -> i64 {
        const DIVISOR: i64 = 7;
        let divisors = &self.trace.divisors;
        let is_dividend_top =
            (self.trace.dividend_tops.iter()).any(|&top| self.trace.is_start_of(id, top));
        match self.layout.addresses.get(&id) {
            Some(&address) => address,
            None if id == TRIPS || self.buffers.offsets.contains(&id) => 0,
            None if divisors.iter().any(|each| each.coefficient(id) != 0) => DIVISOR,
            None if is_dividend_top => 0,
            None => self.fill as i64,
        }
    }

    fn of(&self, sum: &Linear) -> Affine {
        // A limit that the loop counts up to must not start near the top of its range.
        let counts = sum.coefficient(TRIPS) != 0;
        Affine {
            base: sum.evaluate(|id| match counts {
                true => self.layout.evaluate(&Linear::of(id)),
                false => self.counted(id),
            }),
            per_trip: sum.coefficient(TRIPS),
        }
    }

    /// Like `source`, but a value that the exit test reads is a pointer or zero, as in `of`.
    fn counted(&self, id: SourceId) -> i64 {
        let mut exits = self.trace.exits.iter();
        let is_counter =
            !self.trace.steps.is_empty() && exits.any(|exit| exit.difference.coefficient(id) != 0);
        match is_counter {
            true => self.layout.evaluate(&Linear::of(id)),
            false => self.source(id),
        }
    }
}

/// The fixed values by which pointers and counters advance.
fn strides(trace: &Trace) -> Vec<SourceId> {
    let addresses = trace.accesses.iter().map(|access| {
        let [first, second] = access.addresses.clone();
        second - first
    });
    let tests = (trace.exits.windows(2))
        .map(|pair| pair[1].difference.clone() - pair[0].difference.clone());
    let is_fixed = |id: &SourceId| {
        matches!(trace.source(*id), Source::Register(_) | Source::Cell(..))
            && !trace.steps.contains_key(id)
    };
    let is_a_step = |id: &SourceId| trace.steps.values().any(|step| step.coefficient(*id) != 0);
    let mut strides: Vec<SourceId> = addresses
        .chain(tests)
        .filter(|change| change.sources().all(|id| is_fixed(&id) && is_a_step(&id)))
        .flat_map(|change| change.terms)
        .map(|(id, _)| id)
        .collect();
    strides.sort();
    strides.dedup();
    strides
}

fn with_strides(sum: &Linear, strides: &[SourceId]) -> Linear {
    let present = sum.sources().filter(|id| strides.binary_search(id).is_ok());
    present.fold(sum.clone(), |sum, id| {
        sum.substituted(id, &Linear::constant(STRIDE))
    })
}

/// The copies of the region in one trip, and the trips in a run.
fn run_lengths(body: &Body, bytes_per_pass: u64) -> (usize, Trips) {
    const FEWEST_TRIPS: u64 = 6;
    let length = body.instructions.len() as u64;
    let passes = (RUN_INSTRUCTIONS / length).min(FOOTPRINT / bytes_per_pass.max(1));
    let copies = match body.is_loop || body.caller.is_some() {
        true => 1,
        false => (UNROLLED_INSTRUCTIONS / length)
            .min(passes / FEWEST_TRIPS)
            .max(1),
    };
    let most = (passes / copies).max(FEWEST_TRIPS);
    let jitter = (most / 8).clamp(1, 15);
    let trips = Trips {
        short: (most / 4).max(2),
        long: most - jitter,
        jitter,
    };
    (copies as usize, trips)
}

/// A general register that the region neither reads nor writes.
fn spare_register(body: &Body) -> Option<u8> {
    let set = body.architecture().instruction_set();
    let used = (body.effects.iter()).flat_map(|each| each.reads.iter().chain(&each.writes));
    let special = [set.stack_pointer].into_iter().chain(set.program_counter);
    let copies = body
        .caller
        .iter()
        .flat_map(|it| it.before.iter().chain(&it.after));
    let copied = copies
        .flat_map(|it| &it.operands)
        .filter_map(|it| it.register());
    let special = special
        .chain(copied)
        .chain(set.link_register.filter(|_| body.is_call));
    let taken: RegisterSet = used.map(|each| each.register).chain(special).collect();
    (set.files[FileId::General].numbers() - taken[FileId::General]).last()
}
