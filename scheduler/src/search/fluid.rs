//! A quick, smooth stand-in for an out-of-order pipeline, for comparing neighbouring schedules.
//!
//! A real core binds each µop to a port as it issues, so one small change reshuffles every later
//! binding, and the noise from that drowns what the change itself is worth. Here ports are a fluid:
//! each set of ports has a clock that the work confined to it advances. An instruction issues once
//! the one a window earlier has started. Four window sizes run side by side: the largest is like the
//! core's, and the smaller ones reward orders that would be fast with less help from the core.

use std::array::from_fn;

use portwise_isa::{FileId, Flags, RegisterFile, RegisterId, RegisterKey, RegisterUse};
use portwise_sim::{Form, Placed, Ports};

use crate::binding::MAX_BINDINGS;
use crate::catalog::{Catalog, Numbering, Template};

const LANES: usize = 4;
type Times = [f32; LANES];

/// In cycles' worth of issue slots.
const WINDOWS: [usize; LANES] = [3, 7, 14, 28];
/// The cycles that a ready µop typically waits because it was bound to a busy port. Counting them
/// makes the search leave slack on the critical path.
const PORT_WAIT: f32 = 1.0;

const HISTORY: usize = 256;
const MAX_SETS: usize = 32;
const STORES: usize = 512;

/// Indices into the table of ready times: the registers, two groups of flags, then one that is never
/// written and one that is never read.
const CARRY: u8 = RegisterKey::COUNT as u8;
const OTHER_FLAGS: u8 = CARRY + 1;
const ALWAYS_READY: u8 = CARRY + 2;
const NEVER_READ: u8 = CARRY + 3;
/// These two are powers of two, so that a mask does for a check of bounds.
const CELLS: usize = (NEVER_READ as usize + 1).next_power_of_two();
const NUMBERS: usize = RegisterFile::MAX_COUNT.next_power_of_two();

/// The registers of a placed instruction, a byte each, and then zeros.
fn packed(placed: &Placed) -> u64 {
    let mut bytes = [0; 8];
    bytes[..MAX_BINDINGS].copy_from_slice(&placed.registers);
    u64::from_le_bytes(bytes)
}

/// A place in the table of ready times: `base`, plus the register `shift` bits into those [`packed`].
#[derive(Clone, Copy)]
struct Cell {
    base: u8,
    shift: u8,
}

impl Cell {
    const fn fixed(base: u8) -> Self {
        Self {
            base,
            shift: 8 * MAX_BINDINGS as u8,
        }
    }

    fn of(each: &RegisterUse, numbering: Numbering) -> Option<Self> {
        let file = FileId::of(each.register.class)?;
        let position = |number| Some(RegisterKey::new(file, number)?.position() as u8);
        Some(match each.register.id {
            RegisterId::Virtual(binding) => Self {
                base: position(0)?,
                shift: 8 * binding as u8 + numbering.shift(binding as usize),
            },
            RegisterId::Physical(number) => Self::fixed(position(number)?),
        })
    }

    fn index(self, registers: u64) -> usize {
        let number = registers.wrapping_shr(self.shift.into()) as usize % NUMBERS;
        (usize::from(self.base) + number) % CELLS
    }
}

/// The time that an instruction takes from one set of ports.
#[derive(Clone, Copy)]
struct Work {
    set: usize,
    cycles: f32,
}

/// What the estimate needs of one template.
struct Sketch {
    reads: [Cell; 3],
    address: [Cell; 2],
    writes: [Cell; 4],
    latency: f32,
    load_latency: f32,
    issue_time: f32,
    stores: bool,
    work: Vec<Work>,
}

pub(crate) struct Fluid {
    sketches: Vec<Sketch>,
    windows: [usize; LANES],

    state: Box<State>,
}

struct State {
    issue: Times,
    ready: [Times; CELLS],
    clocks: [Times; MAX_SETS],
    /// When each recent instruction started, and how many there have been.
    started: [Times; HISTORY],
    count: usize,
    /// When the data of the last store to each hashed address is ready.
    stored: [Times; STORES],
}

impl State {
    const IDLE: Self = Self {
        issue: [0.0; LANES],
        ready: [[0.0; LANES]; CELLS],
        clocks: [[0.0; LANES]; MAX_SETS],
        started: [[0.0; LANES]; HISTORY],
        count: 0,
        stored: [[0.0; LANES]; STORES],
    };
}

fn later(a: Times, b: Times) -> Times {
    from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
}

fn plus(times: Times, cycles: f32) -> Times {
    times.map(|time| time + cycles)
}

fn mean(times: Times) -> f64 {
    f64::from(times.iter().sum::<f32>()) / LANES as f64
}

impl Fluid {
    pub fn new(catalog: &Catalog) -> Self {
        let sets = port_sets(&catalog.forms);
        let width = catalog.model.issue_width() as usize;
        let sketch = |(template, form)| Sketch::of(template, form, &sets, width);
        Self {
            sketches: catalog
                .templates
                .iter()
                .zip(catalog.forms.iter())
                .map(sketch)
                .collect(),
            windows: WINDOWS.map(|cycles| (cycles * width).min(HISTORY - 1)),
            state: Box::new(State::IDLE),
        }
    }

    /// Cycles for each pass, averaged over the windows.
    pub fn cycles(&mut self, code: &[Placed]) -> f64 {
        /// Instructions to settle in, and to average over.
        const WARM_UP: usize = 200;
        const TIMED: usize = 300;
        *self.state = State::IDLE;
        let length = code.len().max(1);
        self.run(&code[code.len() - WARM_UP % length..]);
        (0..WARM_UP / length).for_each(|_| self.run(code));
        let (start, passes) = (self.state.issue, TIMED.div_ceil(length));
        (0..passes).for_each(|_| self.run(code));
        (mean(self.state.issue) - mean(start)) / passes as f64
    }

    /// Cycles until the last of some instructions has issued on an idle core.
    pub fn cycles_once(&mut self, code: &[Placed]) -> f64 {
        *self.state = State::IDLE;
        self.run(code);
        mean(self.state.issue)
    }

    fn run(&mut self, code: &[Placed]) {
        /// From a store's data to its load's result, beyond the latency of the load.
        const FORWARDING: f32 = 2.0;
        let state = &mut *self.state;
        for placed in code {
            let sketch = &self.sketches[placed.form as usize];
            let registers = packed(placed);
            let ready = |cell: Cell| state.ready[cell.index(registers)];
            let unblocked = from_fn(|lane| {
                state.started[state.count.wrapping_sub(self.windows[lane]) % HISTORY][lane]
            });
            let issue = later(plus(state.issue, sketch.issue_time), unblocked);
            let mut start = sketch
                .reads
                .iter()
                .fold(issue, |start, &cell| later(start, ready(cell)));
            let cell = placed
                .location
                .group
                .wrapping_mul(37)
                .wrapping_add_signed(placed.location.offset >> 3) as usize
                % STORES;
            let is_fixed_address = placed.location.group != 0 && placed.location.stride == 0;
            if sketch.load_latency > 0.0 {
                let mut address = later(ready(sketch.address[0]), ready(sketch.address[1]));
                if is_fixed_address {
                    address = later(address, state.stored[cell]);
                }
                start = later(start, plus(later(address, issue), sketch.load_latency));
            }
            for work in &sketch.work {
                let clock = &mut state.clocks[work.set % MAX_SETS];
                *clock = later(*clock, issue);
                start = later(start, *clock);
                *clock = plus(*clock, work.cycles);
            }
            let finish = plus(start, sketch.latency);
            for cell in sketch.writes {
                state.ready[cell.index(registers)] = finish;
            }
            if sketch.stores && is_fixed_address {
                state.stored[cell] = plus(finish, FORWARDING);
            }
            state.issue = issue;
            state.started[state.count % HISTORY] = start;
            state.count += 1;
        }
    }
}

/// The sets that µops are confined to, and the unions of those that overlap.
fn port_sets(forms: &[Form]) -> Vec<Ports> {
    let mut sets: Vec<Ports> = forms
        .iter()
        .flat_map(Form::micro_ops)
        .map(|uop| uop.ports)
        .filter(|set| !set.is_empty())
        .collect();
    sets.sort_unstable();
    sets.dedup();
    for (first, second) in
        (0..sets.len()).flat_map(|first| (0..first).map(move |second| (first, second)))
    {
        let union = sets[first] | sets[second];
        if sets[first].intersects(sets[second]) && !sets.contains(&union) {
            sets.push(union);
        }
    }
    sets.truncate(MAX_SETS);
    sets
}

impl Sketch {
    fn of(template: &Template, form: &Form, sets: &[Ports], width: usize) -> Self {
        let effects = &template.effects;
        let cell = |each| Cell::of(each, template.numbering);
        let is_address = |each: &&RegisterUse| {
            !effects.memory.is_empty()
                && matches!(
                    each.slot,
                    portwise_isa::Slot::Base(_) | portwise_isa::Slot::Index(_)
                )
        };
        let flags = |flags: Flags| {
            let groups = [(Flags::CARRY, CARRY), (!Flags::CARRY, OTHER_FLAGS)];
            groups
                .into_iter()
                .filter(move |group| flags.intersects(group.0))
                .map(|group| Cell::fixed(group.1))
        };
        fn padded<const N: usize>(mut cells: impl Iterator<Item = Cell>, filler: u8) -> [Cell; N] {
            from_fn(|_| cells.next().unwrap_or(Cell::fixed(filler)))
        }
        let work = |(set, &ports): (usize, &Ports)| {
            let confined = form
                .micro_ops()
                .iter()
                .filter(|uop| !uop.ports.is_empty() && uop.ports.is_within(ports));
            let busy: f32 = confined.map(|uop| f32::from(uop.busy.max(1))).sum();
            (busy > 0.0).then_some(Work {
                set,
                cycles: busy / ports.len() as f32,
            })
        };
        let data = effects
            .reads
            .iter()
            .filter(|each| !is_address(each))
            .filter_map(cell);
        Self {
            reads: padded(data.chain(flags(effects.flags_read)), ALWAYS_READY),
            address: padded(
                effects.reads.iter().filter(is_address).filter_map(cell),
                ALWAYS_READY,
            ),
            writes: padded(
                effects
                    .writes
                    .iter()
                    .filter_map(cell)
                    .chain(flags(effects.flags_written)),
                NEVER_READ,
            ),
            latency: form.latency() as f32
                + if form.micro_ops().is_empty() {
                    0.0
                } else {
                    PORT_WAIT
                },
            load_latency: form.load_latency() as f32,
            issue_time: form.slots() as f32 / width as f32,
            stores: effects.memory.iter().any(|memory| memory.writes),
            work: sets.iter().enumerate().filter_map(work).collect(),
        }
    }
}
