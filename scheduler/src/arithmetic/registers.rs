//! Gives values their registers in one pass. The value that is needed last makes way.

use portwise_isa::x86::Mnemonic;

use super::frame::{self, Room};
use super::line::{Line, Place};
use super::lowering::Lowered;
use super::operation::{Kind, Operation, Value};
use super::recipe::Recipe;
use super::results::Outlet;
use super::words::Word;
use super::work::Work;
use crate::index::{Id, IdVec};

const RAX: u8 = 0;
const RDX: u8 = 2;
/// A value that is in memory too costs no store, so it makes way this many times sooner.
const CLEAN_BIAS: usize = 4;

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

    fn run(&mut self, operation: &Operation, has_mulx: bool) -> Option<()> {
        let [first, second] = operation.sources;
        match (operation.kind, operation.result) {
            (Kind::Update { mnemonic, commutes }, Some(result)) => {
                let (mut first, mut second) = (first?, second?);
                if commutes && self.copying_cost(second) < self.copying_cost(first) {
                    (first, second) = (second, first);
                }
                self.lock(first);
                let takes_numbers = !matches!(
                    mnemonic,
                    Mnemonic::Adcx
                        | Mnemonic::Adox
                        | Mnemonic::Imul
                        | Mnemonic::Cmove
                        | Mnemonic::Cmovne
                );
                let source = self.operand(second, takes_numbers)?;
                let to = self.destructible(first)?;
                self.finish(
                    operation,
                    mnemonic,
                    &[Place::Register(to), source],
                    (result, to),
                );
            }
            (Kind::Shift(mnemonic, count), Some(result)) => {
                self.lock(first?);
                let fill = second.map(|it| self.in_register(it));
                let fill = fill.map_or(Some(None), |it| it.map(Some))?;
                let to = self.destructible(first?)?;
                let places = [Some(to), fill].into_iter().flatten().map(Place::Register);
                let places = Vec::from_iter(places.chain([Place::Number(count.into())]));
                self.finish(operation, mnemonic, &places, (result, to));
            }
            (Kind::Multiply(high), Some(low)) => {
                self.multiplications.pop();
                match has_mulx {
                    true => self.mulx(operation, [low, high], [first?, second?])?,
                    false => self.mul(operation, [low, high], [first?, second?])?,
                }
            }
            (Kind::Scale(by), Some(result)) => {
                let source = self.operand(first?, false)?;
                let to = self.destination(operation, result)?;
                self.finish(
                    operation,
                    Mnemonic::Imul,
                    &[Place::Register(to), source, Place::Number(by.into())],
                    (result, to),
                );
            }
            (Kind::Lea(scale), Some(result)) => {
                self.lock(second?);
                let sum = Place::Sum(self.in_register(first?)?, self.in_register(second?)?, scale);
                let to = self.destination(operation, result)?;
                self.finish(
                    operation,
                    Mnemonic::Lea,
                    &[Place::Register(to), sum],
                    (result, to),
                );
            }
            (Kind::Clear, Some(zero)) => {
                let to = self.values[zero].register.or_else(|| self.take(zero))?;
                self.finish(operation, Mnemonic::Xor, &[Place::Half(to); 2], (zero, to));
            }
            (Kind::Test, _) => {
                let tested = Place::Register(self.in_register(first?)?);
                self.body
                    .lines
                    .push(Line::new(Mnemonic::Test, &[tested; 2]));
            }
            (Kind::Store(offset, position), _) => {
                self.capture_loads(position)?;
                let value = Place::Register(self.in_register(second?)?);
                let to = self.memory(first?, offset)?;
                self.body.lines.push(Line::new(Mnemonic::Mov, &[to, value]));
            }
            (Kind::Return(Outlet::Lane(vector, lane)), _) => {
                let places = [
                    Place::Vector(vector),
                    Place::Register(self.in_register(first?)?),
                    Place::Number(1),
                ];
                self.body.lines.push(match lane {
                    0 => Line::new(Mnemonic::Vmovq, &places[..2]),
                    _ => Line::new(Mnemonic::Pinsrq, &places),
                });
            }
            (Kind::Return(Outlet::Register(register)), _) => {
                self.copy_to(first?, register)?;
                self.returned |= 1 << register;
            }
            _ => return None,
        }
        self.release(operation);
        Some(())
    }

    fn mulx(
        &mut self,
        operation: &Operation,
        [low, high]: [Value; 2],
        mut factors: [Value; 2],
    ) -> Option<()> {
        let is_there = |it| self.factor == Some(it) || self.holders[usize::from(RDX)] == Some(it);
        factors.sort_by_key(|&it| {
            (
                !is_there(it),
                !self.is_next_factor(it),
                self.values[it].register.is_some(),
            )
        });
        let [factor, other] = factors;
        if self.factor != Some(factor) {
            self.copy_to(factor, RDX)?;
            self.factor = Some(factor);
        }
        self.locked = 1 << RDX;
        if self.values[factor].register != Some(RDX) && self.ends_with_its_row(factor) {
            self.unplace(factor);
            self.place(factor, RDX);
        }
        let source = if other == factor {
            Place::Register(RDX)
        } else {
            self.operand(other, false)?
        };
        self.release(operation);
        self.locked = 0;
        // With one register for both halves, it gets the high one.
        let first = self.take(if self.values[low].uses.is_empty() {
            high
        } else {
            low
        })?;
        let second = if self.values[low].uses.is_empty() {
            first
        } else {
            self.take(high)?
        };
        self.write(
            Mnemonic::Mulx,
            &[Place::Register(second), Place::Register(first), source],
            second,
        );
        self.wrote(first);
        self.place(low, first);
        self.place(high, second);
        Some(())
    }

    fn mul(
        &mut self,
        operation: &Operation,
        [low, high]: [Value; 2],
        mut factors: [Value; 2],
    ) -> Option<()> {
        factors.sort_by_key(|&it| {
            (
                self.values[it].register != Some(RAX),
                self.values[it].register.is_some(),
            )
        });
        self.locked = 1 << RDX;
        self.copy_to(factors[0], RAX)?;
        let source = if factors[0] == factors[1] {
            Place::Register(RAX)
        } else {
            self.operand(factors[1], false)?
        };
        for register in [RAX, RDX] {
            if self.holders[usize::from(register)].is_some_and(|it| !self.dies(it)) {
                self.vacate(register);
            }
        }
        self.release(operation);
        self.write(Mnemonic::Mul, &[source], RAX);
        self.wrote(RDX);
        self.place(low, RAX);
        self.place(high, RDX);
        Some(())
    }

    fn next_multiplication(&self) -> Option<&'w Operation> {
        Some(&self.lowered.operations[*self.multiplications.last()?])
    }

    fn is_next_factor(&self, value: Value) -> bool {
        self.next_multiplication()
            .is_some_and(|it| it.sources.contains(&Some(value)))
    }

    /// Whether a factor is dead by the time that another needs `rdx`.
    fn ends_with_its_row(&self, factor: Value) -> bool {
        let mut coming = self.multiplications.iter().rev();
        let other =
            coming.find(|&&it| !self.lowered.operations[it].sources.contains(&Some(factor)));
        other.is_none_or(|other| self.values[factor].uses[0] < *other)
    }

    /// Takes out of memory what is still to be read and this store may overwrite.
    fn capture_loads(&mut self, store: usize) -> Option<()> {
        for &load in self.work.needed.iter().rev() {
            let is_earlier = matches!(self.work.word(load), Word::Load { after: Some(after), .. } if *after <= store);
            if is_earlier
                && self.values[load].home == Home::Source
                && !self.values[load].uses.is_empty()
            {
                self.in_register(load)?;
                (self.values[load].home, self.locked) = (Home::None, 0);
            }
        }
        Some(())
    }

    fn write(&mut self, mnemonic: Mnemonic, places: &[Place], to: u8) {
        self.body.lines.push(Line::new(mnemonic, places));
        self.wrote(to);
    }

    fn wrote(&mut self, register: u8) {
        self.body.written |= 1 << register;
        self.factor = self.factor.filter(|_| register != RDX);
    }

    fn finish(
        &mut self,
        operation: &Operation,
        mnemonic: Mnemonic,
        places: &[Place],
        (result, to): (Value, u8),
    ) {
        self.release(operation);
        self.write(mnemonic, places, to);
        self.place(result, to);
    }

    /// A value that nothing reads gets no place.
    fn place(&mut self, value: Value, register: u8) {
        if !self.values[value].uses.is_empty() {
            self.values[value].register = Some(register);
            self.holders[usize::from(register)] = Some(value);
        }
    }

    fn unplace(&mut self, value: Value) {
        if let Some(register) = self.values[value].register.take() {
            self.holders[usize::from(register)] = None;
        }
    }

    /// Frees what the current operation is the last to read.
    fn release(&mut self, operation: &Operation) {
        let lowered = self.lowered;
        let chain = |source| std::iter::successors(Some(source), |&it| base_of(lowered, it));
        for value in operation.sources().flat_map(chain) {
            let state = &mut self.values[value];
            while state.uses.pop_if(|it| *it == self.now).is_some() {}
            if state.uses.is_empty() {
                if let Home::Slot(slot) = state.home {
                    state.home = Home::None;
                    self.free_slots.push((slot, self.now));
                }
                self.unplace(value);
            }
        }
    }

    fn dies(&self, value: Value) -> bool {
        self.values[value]
            .uses
            .first()
            .is_none_or(|last| *last <= self.now)
    }

    fn lock(&mut self, value: Value) {
        self.locked |= self.values[value].register.map_or(0, |it| 1 << it);
    }

    fn copying_cost(&self, value: Value) -> u8 {
        match &self.values[value] {
            State {
                register: Some(RDX),
                ..
            } if self.is_next_factor(value) => 4,
            State {
                register: Some(RDX),
                ..
            } if self.dies(value) => 1,
            State {
                register: Some(_), ..
            } if self.dies(value) => 0,
            State {
                home: Home::Number(number),
                ..
            } if is_immediate(*number) => 5,
            State { register: None, .. } => 2,
            _ => 3,
        }
    }

    /// A register with a value in it, which the current operation may overwrite.
    fn destructible(&mut self, value: Value) -> Option<u8> {
        if let Some(register) = self.values[value].register.filter(|_| self.dies(value)) {
            return Some(register);
        }
        let from = self.place_of(value)?;
        let to = self.take_any()?;
        self.fill(to, from);
        Some(to)
    }

    /// For a result that may share a register with a source that dies.
    fn destination(&mut self, operation: &Operation, result: Value) -> Option<u8> {
        self.release(operation);
        self.locked = 0;
        self.take(result)
    }

    /// Where a value can be read as it is.
    fn place_of(&mut self, value: Value) -> Option<Place> {
        self.lock(value);
        Some(
            match (self.values[value].register, self.values[value].home) {
                (Some(register), _) => Place::Register(register),
                _ if self.factor == Some(value) => {
                    self.locked |= 1 << RDX;
                    Place::Register(RDX)
                }
                (_, Home::Number(number)) => Place::Number(number as i64),
                (_, Home::Slot(slot)) => frame::slot(slot),
                (_, Home::Source) => match (base_of(self.lowered, value), self.work.word(value)) {
                    (Some(base), &Word::Load { offset, .. }) => self.memory(base, offset)?,
                    _ => Place::Static(value),
                },
                (_, Home::None) => return None,
            },
        )
    }

    fn memory(&mut self, pointer: Value, offset: i32) -> Option<Place> {
        let root = match self.work.reading.words.all.get(pointer.position()) {
            Some(&(Word::Argument(register), _)) => Some(register),
            _ => None,
        };
        let base = self.in_register(pointer)?;
        Some(Place::Memory { base, offset, root })
    }

    fn operand(&mut self, value: Value, takes_numbers: bool) -> Option<Place> {
        match self.values[value].home {
            Home::Number(number) if takes_numbers && is_immediate(number) => {
                Some(Place::Number(number as i64))
            }
            Home::Number(_) => self.in_register(value).map(Place::Register),
            _ => self.place_of(value),
        }
    }

    fn in_register(&mut self, value: Value) -> Option<u8> {
        self.lock(value);
        self.values[value].register.or_else(|| {
            let from = self.place_of(value)?;
            let to = self.take(value)?;
            self.fill(to, from);
            self.place(value, to);
            Some(to)
        })
    }

    /// Never by `xor`, since a carry may be in the flags.
    fn fill(&mut self, to: u8, from: Place) {
        match from {
            Place::Register(from) if from == to => {}
            Place::Number(number @ 0..=0xffff_ffff) => {
                self.write(
                    Mnemonic::Mov,
                    &[Place::Half(to), Place::Number((number as i32).into())],
                    to,
                );
            }
            _ => self.write(Mnemonic::Mov, &[Place::Register(to), from], to),
        }
    }

    /// Leaves a value in a certain register too, which is then locked.
    fn copy_to(&mut self, value: Value, register: u8) -> Option<()> {
        self.locked |= 1 << register;
        if self.values[value].register != Some(register) {
            self.vacate(register);
            let from = self.place_of(value)?;
            self.fill(register, from);
        }
        Some(())
    }

    /// Moves what a register holds to another, or to memory.
    fn vacate(&mut self, register: u8) {
        let Some(value) = self.holders[usize::from(register)] else {
            return;
        };
        let is_free =
            |it: &u8| self.holders[usize::from(*it)].is_none() && self.locked >> it & 1 == 0;
        match self.usable.iter().copied().find(is_free) {
            Some(to) if self.values[value].home == Home::None => {
                self.fill(to, Place::Register(register));
                self.unplace(value);
                self.place(value, to);
            }
            _ => self.evict(value),
        }
    }

    fn evict(&mut self, value: Value) {
        if let State {
            register: Some(register),
            home: Home::None,
            ..
        } = self.values[value]
        {
            // A slot that the current operation has freed may still be its operand.
            let free = self.free_slots.iter().position(|it| it.1 < self.now);
            let slot = free.map_or(self.body.slots, |it| self.free_slots.remove(it).0);
            self.body.slots = self.body.slots.max(slot + 1);
            self.values[value].home = Home::Slot(slot);
            let places = [frame::slot(slot), Place::Register(register)];
            self.body.lines.push(Line::new(Mnemonic::Mov, &places));
        }
        self.unplace(value);
    }

    /// A register for a value, which is then locked. `rdx` goes to one that will not be in the way.
    fn take(&mut self, value: Value) -> Option<u8> {
        let is_empty = self.holders[usize::from(RDX)].is_none() && self.locked >> RDX & 1 == 0;
        let is_wanted = self.factor.is_some_and(|it| self.is_next_factor(it));
        let is_brief = |next: &usize| {
            self.values[value]
                .uses
                .first()
                .is_none_or(|last| last < next)
        };
        if is_empty && !is_wanted && self.usable.contains(&RDX) {
            let has_choice = self.free().is_some();
            let stays = self.is_next_factor(value);
            if stays || !has_choice && self.multiplications.last().is_none_or(is_brief) {
                self.locked |= 1 << RDX;
                return Some(RDX);
            }
        }
        self.take_any()
    }

    fn free(&self) -> Option<u8> {
        let mut open = self.open();
        open.find(|&it| self.holders[usize::from(it)].is_none())
    }

    fn open(&self) -> impl Iterator<Item = u8> {
        let usable = self.usable.iter().copied();
        usable.filter(|&it| self.locked >> it & 1 == 0 && it != RDX)
    }

    fn take_any(&mut self) -> Option<u8> {
        let distance = |&register: &u8| {
            let state = &self.values[self.holders[usize::from(register)]?];
            let bias = if state.home == Home::None {
                1
            } else {
                CLEAN_BIAS
            };
            Some((state.uses.last()? - self.now) * bias)
        };
        let register = self.free().or_else(|| self.open().max_by_key(distance))?;
        if let Some(value) = self.holders[usize::from(register)] {
            self.evict(value);
        }
        self.locked |= 1 << register;
        Some(register)
    }
}

fn base_of(lowered: &Lowered, value: Value) -> Option<Value> {
    *lowered.bases.get(value.position())?
}

fn is_immediate(number: u64) -> bool {
    i32::try_from(number as i64).is_ok()
}
