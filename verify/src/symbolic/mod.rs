//! Runs straight-line code on terms.

mod location;
mod memory;
mod shared;
mod world;

use std::collections::BTreeMap;

pub(crate) use location::Location;
use memory::Memory;
use portwise_isa::{
    Binary, Flags, Float, Instruction, Machine, Register, RegisterClass, RegisterId, Symbol,
    Transfer, Unary,
};
pub(crate) use world::{Area, World, has_widest_views};

use crate::facts::{Fact, Residue};
use crate::liveness::with_cleared_bytes;
use crate::term::{Input, Operator, Term};
use crate::threads::Events;
use crate::{sets, uninterpreted};

/// Eight aligned bytes of a register, or the whole of a smaller one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cell {
    class: RegisterClass,
    id: RegisterId,
    offset: u8,
}

impl Cell {
    fn holding(register: Register) -> Self {
        Self {
            class: register.class,
            id: register.id,
            offset: register.offset & !7,
        }
    }

    fn register(self, world: &World) -> Register {
        let bytes = world.architecture.register_bytes(self.class).min(8);
        Register::new(self.class, self.id, bytes).view(self.offset, bytes)
    }
}

/// Registers, flags and memory. What has not been written holds the world's inputs.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    cells: BTreeMap<Cell, Term>,
    flags: [Option<Term>; Flags::COUNT],
    pub memory: Memory,
}

/// One access to memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch<'a> {
    pub instruction: &'a Instruction,
    pub address: Term,
    pub bytes: u32,
    pub alignment: u32,
    pub writes: bool,
    /// What decides which of its bytes it leaves alone.
    pub mask: Option<Term>,
    /// How many changes of the stack pointer came before it.
    pub epoch: usize,
}

/// What a run did besides changing the state.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trace<'a> {
    pub touches: Vec<Touch<'a>>,
    /// Each new value of the stack pointer.
    pub stack_changes: Vec<(Term, &'a Instruction)>,
    /// The quotient of each division, which faults on some operands.
    pub divisions: Vec<(Term, &'a Instruction)>,
    /// Empty unless the world watches shared memory.
    pub events: Events<'a>,
    /// That of the last instruction.
    pub transfer: Option<Transfer<Term>>,
}

impl State {
    pub fn run<'a>(&mut self, world: &mut World, code: &'a [Instruction]) -> Trace<'a> {
        let mut trace = Trace::default();
        for instruction in code {
            self.step(world, instruction, &mut trace);
        }
        trace
    }

    pub fn step<'a>(
        &mut self,
        world: &mut World,
        instruction: &'a Instruction,
        trace: &mut Trace<'a>,
    ) {
        let stack_pointer = world.architecture.stack_pointer();
        let top = self.read(world, stack_pointer);
        let first_touch = trace.touches.len();
        let dependencies = self.dependencies(world, instruction);
        let mut machine = Symbolic {
            world,
            state: self,
            instruction,
            trace,
            mask: None,
            has_loaded: false,
        };
        machine.mask = uninterpreted::mask(instruction, &mut machine);
        let outcome = uninterpreted::execute_if_known(instruction, &mut machine);
        if outcome.is_err() {
            uninterpreted::execute(
                instruction,
                &instruction.effects_on_any_core(),
                &mut machine,
            );
        }
        machine.record_events(first_touch);
        self.keep_dependencies(world, instruction, &dependencies);
        if let Some(quotient) = sets::of(world.architecture).quotient(instruction) {
            let quotient = self.read(world, quotient);
            trace.divisions.push((quotient, instruction));
        }
        trace.transfer = outcome.ok().flatten();
        let new_top = self.read(world, stack_pointer);
        if new_top != top {
            trace.stack_changes.push((new_top, instruction));
        }
    }

    fn cell(&self, world: &mut World, cell: Cell) -> Term {
        self.cells.get(&cell).copied().unwrap_or_else(|| {
            let bits = 8 * u32::from(cell.register(world).bytes);
            let is_vector = cell.class == RegisterClass::Vector;
            let fact = Fact::opaque(bits, !is_vector || world.knowledge.is_in_vectors);
            world.terms.input(Input::Register(cell), fact)
        })
    }

    /// A view of at most eight bytes.
    pub fn read(&self, world: &mut World, register: Register) -> Term {
        if let Some((low, high)) = straddle(register) {
            let parts = [self.read(world, low), self.read(world, high)];
            return world.terms.join(&parts);
        }
        let whole = self.cell(world, Cell::holding(register));
        let [low, bits] = [register.offset % 8, register.bytes].map(|it| 8 * u32::from(it));
        world.terms.extract(whole, low, bits)
    }

    pub fn write(&mut self, world: &mut World, register: Register, value: Term) {
        let bits = world.terms.bits(value);
        if let Some((low, high)) = straddle(register) {
            let cut = 8 * u32::from(low.bytes);
            for (part, from, bits) in [(low, 0, cut), (high, cut, bits - cut)] {
                let value = world.terms.extract(value, from, bits);
                self.write(world, part, value);
            }
            return;
        }
        let cell = Cell::holding(register);
        let width = 8 * u32::from(cell.register(world).bytes);
        let mut whole = value;
        if bits < width {
            let (old, low) = (self.cell(world, cell), 8 * u32::from(register.offset % 8));
            let terms = &mut world.terms;
            let mut parts = vec![value];
            if low > 0 {
                parts.insert(0, terms.extract(old, 0, low));
            }
            if low + bits < width {
                parts.push(terms.extract(old, low + bits, width - low - bits));
            }
            whole = terms.join(&parts);
        }
        self.cells.insert(cell, whole);
    }

    fn flag(&self, world: &mut World, flag: Flags) -> Term {
        self.flags[flag.0.ilog2() as usize]
            .unwrap_or_else(|| world.terms.input(Input::Flag(flag), Fact::opaque(1, false)))
    }
}

/// The two parts of a view that lies in two cells.
fn straddle(register: Register) -> Option<(Register, Register)> {
    let room = 8 - register.offset % 8;
    (register.bytes > room).then(|| {
        let high = register.view(register.offset + room, register.bytes - room);
        (register.view(register.offset, room), high)
    })
}

struct Symbolic<'a, 'b> {
    world: &'b mut World,
    state: &'b mut State,
    instruction: &'a Instruction,
    trace: &'b mut Trace<'a>,
    mask: Option<Term>,
    has_loaded: bool,
}

impl Symbolic<'_, '_> {
    fn lane(&mut self, address: Term, offset: u32) -> (Term, i64) {
        let (base, start) = self.world.terms.split(address);
        (base, self.world.advance(start, offset))
    }

    /// What memory holds if nobody else writes it.
    fn contents(&mut self, address: Term, offset: u32, bytes: u32) -> Term {
        let (base, offset) = self.lane(address, offset);
        self.state.memory.load(self.world, base, offset, bytes)
    }
}

impl Machine for Symbolic<'_, '_> {
    type Value = Term;

    fn bits(&self, value: Term) -> u32 {
        self.world.terms.bits(value)
    }

    fn known(&self, value: Term) -> Option<u64> {
        self.world.terms.known(value)
    }

    fn constant(&mut self, bits: u32, value: u64) -> Term {
        self.world.terms.constant(bits, value)
    }

    fn symbol(&mut self, bits: u32, symbol: &Symbol) -> Term {
        let is_constant = self.world.constants.contains(&symbol.base);
        let alignment = is_constant.then(|| Residue::new(5, 0));
        self.world.terms.symbol(bits, symbol, alignment)
    }

    fn unary(&mut self, operation: Unary, value: Term) -> Term {
        let bits = self.bits(value);
        match self.known(value) {
            Some(known) => self.constant(bits, operation.apply(bits, known)),
            None => (self.world.terms).apply(Operator::Unary(operation), bits, &[value]),
        }
    }

    fn binary(&mut self, operation: Binary, left: Term, right: Term) -> Term {
        self.world.terms.binary(operation, left, right)
    }

    fn float(&mut self, operation: Float, bits: u32, operands: &[Term]) -> Term {
        self.world.terms.float(operation, bits, operands)
    }

    fn extract(&mut self, value: Term, low: u32, bits: u32) -> Term {
        self.world.terms.extract(value, low, bits)
    }

    fn concat(&mut self, low: Term, high: Term) -> Term {
        self.world.terms.join(&[low, high])
    }

    fn extend(&mut self, value: Term, bits: u32, is_signed: bool) -> Term {
        self.world.terms.extend(value, bits, is_signed)
    }

    fn select(&mut self, condition: Term, set: Term, clear: Term) -> Term {
        self.world.terms.select(condition, set, clear)
    }

    fn uninterpreted(&mut self, name: &'static str, bits: u32, operands: &[Term]) -> Term {
        (self.world.terms).apply(Operator::Uninterpreted(name), bits, operands)
    }

    fn carry_of(&mut self, bit: Term, operands: [Term; 3], subtracts: bool) -> Term {
        self.world.terms.carry_of(bit, operands, subtracts)
    }

    fn read(&mut self, register: Register) -> Term {
        self.state.read(self.world, register)
    }

    fn write(&mut self, register: Register, value: Term) {
        self.state.write(self.world, register, value);
        let (whole, end) = (
            with_cleared_bytes(self.world.architecture, register),
            register.offset + register.bytes,
        );
        if whole != register {
            // Unless the code names them, those bytes change together, and one cell stands for all.
            let last = match self.world.has_widest_views {
                true => whole.offset + whole.bytes,
                false => end + 8,
            };
            let zero = self.constant(64, 0);
            for offset in (end..last).step_by(8) {
                self.state.write(self.world, register.view(offset, 8), zero);
            }
        }
    }

    fn flag(&mut self, flag: Flags) -> Term {
        self.state.flag(self.world, flag)
    }

    fn set_flag(&mut self, flag: Flags, value: Term) {
        self.state.set(self.world, Location::Flag(flag.0), value);
    }

    fn access(&mut self, address: Term, bytes: u32, alignment: u32, writes: bool) {
        self.trace.touches.push(Touch {
            instruction: self.instruction,
            address,
            bytes,
            alignment,
            writes,
            mask: self.mask,
            epoch: self.trace.stack_changes.len(),
        });
    }

    fn load(&mut self, address: Term, offset: u32, bytes: u32) -> Term {
        self.has_loaded = true;
        self.observe(address, offset, bytes)
            .unwrap_or_else(|| self.contents(address, offset, bytes))
    }

    fn store(&mut self, address: Term, offset: u32, value: Term) {
        let (base, offset) = self.lane(address, offset);
        self.state.memory.store(self.world, base, offset, value);
    }
}
