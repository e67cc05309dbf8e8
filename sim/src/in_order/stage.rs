//! One place where instructions issue in order: which share a cycle, and what each waits for.

use portwise_isa::PerFile;
use portwise_models::pipeline::Classes;
use portwise_models::{MicroOp, Port, Ports};

use super::LONG_AGO;
use super::shape::{Demand, Forwarded, Use};
use crate::Stall;
use crate::cells::Assignment;

/// An issue cycle, with what put it later than the earliest free slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    pub cycle: i32,
    pub stall: Option<Stall>,
    /// The cycles that the stall added.
    pub lost: i32,
    /// How many instructions issue before it in that cycle.
    pub slot: u8,
    pub ports: Ports,
}

impl Turn {
    #[inline]
    pub fn at(cycle: i32) -> Self {
        Self {
            cycle,
            stall: None,
            lost: 0,
            slot: 0,
            ports: Ports::NONE,
        }
    }

    #[inline]
    pub fn wait(&mut self, until: i32, stall: Stall) {
        if until > self.cycle {
            self.lost += until - self.cycle;
            (self.cycle, self.stall) = (until, Some(stall));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    ready: i32,
    /// The last issue cycle of the latest exclusive write.
    claimed: i32,
}

impl Cell {
    pub const UNTOUCHED: Self = Self {
        ready: LONG_AGO,
        claimed: LONG_AGO,
    };
}

/// A result, while the next accumulator can still take it at once.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Product {
    cell: usize,
    cells: usize,
    /// Tells whether the cell has been written since.
    ready: i32,
}

pub(super) struct Stage {
    width: u8,
    /// The last cycle in which anything issued, and the instructions that share it.
    pub last_cycle: i32,
    used: u8,
    classes: Classes,
    ports: Ports,
    /// Each register file has a multiplier of its own.
    products: PerFile<Option<Product>>,
    /// When the unit behind each port is free.
    units: [i32; Ports::CAPACITY],
}

impl Stage {
    pub fn new(width: u8) -> Self {
        Self {
            width,
            last_cycle: -1,
            used: width,
            classes: Classes::NONE,
            ports: Ports::NONE,
            products: PerFile::default(),
            units: [0; Ports::CAPACITY],
        }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.width);
    }

    /// The cycle of the first free slot.
    #[inline(always)]
    pub fn earliest(&self) -> i32 {
        self.last_cycle + i32::from(self.used == self.width)
    }

    /// Whether a rule or a port keeps an instruction out of the last cycle.
    #[inline(always)]
    pub fn clashes(&self, demand: &Demand) -> bool {
        demand.clashes(self.classes, self.ports)
    }

    /// Whether an instruction of the last cycle has one of its destinations.
    #[inline(always)]
    pub fn overwrites(&self, demand: &Demand, cells: &[Cell], assignment: Assignment) -> bool {
        let is_claimed =
            |write: &Use| cells[write.name.cell(assignment)].claimed == self.last_cycle;
        demand.writes[..demand.exclusive_writes]
            .iter()
            .any(is_claimed)
    }

    /// As [`Self::operands_ready`], if no accumulator were forwarded.
    #[inline(always)]
    pub fn operands_written(demand: &Demand, cells: &[Cell], assignment: Assignment) -> i32 {
        let reads = demand.reads.iter().chain(&demand.accumulator);
        let cycles = reads.map(|read| cells[read.name.cell(assignment)].ready + read.delay);
        cycles.fold(LONG_AGO, i32::max)
    }

    /// The first cycle at which an instruction's reads all find their values.
    #[inline(always)]
    pub fn operands_ready(&self, demand: &Demand, cells: &[Cell], assignment: Assignment) -> i32 {
        let latest = |latest: i32, read: &Use| {
            latest.max(cells[read.name.cell(assignment)].ready + read.delay)
        };
        let ready = demand.reads.iter().fold(LONG_AGO, latest);
        let Some(first) = demand.accumulator.first() else {
            return ready;
        };
        let cell = first.name.cell(assignment);
        let wanted = Product {
            cell,
            cells: demand.accumulator.len(),
            ready: cells[cell].ready,
        };
        match self.products[demand.file] == Some(wanted) {
            true => ready,
            false => demand.accumulator.iter().fold(ready, latest),
        }
    }

    /// Issues an instruction at `turn`, or as soon after as its µops find ports.
    #[inline(always)]
    pub fn issue(
        &mut self,
        mut turn: Turn,
        demand: &Demand,
        cells: &mut [Cell],
        assignment: Assignment,
    ) -> Turn {
        turn.ports = demand.ports;
        if !demand.choices.is_empty() {
            turn = self.take_ports(turn, &demand.choices);
        }
        let joins = turn.cycle == self.last_cycle;
        turn.slot = if joins { self.used } else { 0 };
        if joins && demand.cycles == 1 {
            self.used += 1;
            (self.classes, self.ports) = (self.classes | demand.classes, self.ports | turn.ports);
        } else {
            (self.used, self.classes, self.ports) = (1, demand.classes, turn.ports);
        }
        self.last_cycle = turn.cycle + demand.cycles - 1;
        for (position, write) in demand.writes.iter().enumerate() {
            let cell = &mut cells[write.name.cell(assignment)];
            cell.ready = turn.cycle + write.delay;
            if position < demand.exclusive_writes {
                cell.claimed = self.last_cycle;
            }
        }
        match demand.forwarded {
            Forwarded::Kept => {}
            Forwarded::Lost => self.products = PerFile::default(),
            Forwarded::Replaced => {
                self.products[demand.file] = demand.writes.first().map(|first| Product {
                    cell: first.name.cell(assignment),
                    cells: demand.writes.len(),
                    ready: turn.cycle + first.delay,
                });
            }
        }
        turn
    }

    #[inline(never)]
    fn take_ports(&mut self, mut turn: Turn, uops: &[MicroOp]) -> Turn {
        while self.choose(turn, uops, turn.cycle).count() < uops.len() {
            let lacks_port = self.choose(turn, uops, i32::MAX).count() < uops.len();
            let stall = if lacks_port {
                Stall::Pairing
            } else {
                Stall::BusyUnit
            };
            turn.wait(turn.cycle + 1, stall);
        }
        let mut units = self.units;
        for (uop, port) in uops.iter().zip(self.choose(turn, uops, turn.cycle)) {
            turn.ports |= Ports::only(port);
            if uop.busy > 0 {
                units[port.index()] = turn.cycle + i32::from(uop.busy);
            }
        }
        self.units = units;
        turn
    }

    /// The last free port of each µop, until one has none. A unit counts if it is free at `cycle`.
    fn choose(&self, turn: Turn, uops: &[MicroOp], cycle: i32) -> impl Iterator<Item = Port> {
        let mut taken = turn.ports;
        if turn.cycle == self.last_cycle {
            taken |= self.ports;
        }
        uops.iter().map_while(move |uop| {
            let is_free = |port: &Port| uop.busy == 0 || self.units[port.index()] <= cycle;
            let port = (uop.ports - taken).iter().filter(is_free).last()?;
            taken |= Ports::only(port);
            Some(port)
        })
    }
}
