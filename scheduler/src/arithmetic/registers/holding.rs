//! Which register or slot holds each value, and the moves that change that.

use portwise_isa::x86::Mnemonic;

use super::{Allocation, Home, RDX, State, base_of};
use crate::arithmetic::frame;
use crate::arithmetic::line::{Line, Place};
use crate::arithmetic::operation::{Operation, Value};
use crate::arithmetic::words::Word;
use crate::index::Id;

/// A value that is in memory too costs no store, so it makes way this many times sooner.
const CLEAN_BIAS: usize = 4;

impl<'w> Allocation<'w> {
    fn next_multiplication(&self) -> Option<&'w Operation> {
        Some(&self.lowered.operations[*self.multiplications.last()?])
    }

    pub(super) fn is_next_factor(&self, value: Value) -> bool {
        self.next_multiplication()
            .is_some_and(|it| it.sources.contains(&Some(value)))
    }

    pub(super) fn write(&mut self, mnemonic: Mnemonic, places: &[Place], to: u8) {
        self.body.lines.push(Line::new(mnemonic, places));
        self.wrote(to);
    }

    pub(super) fn wrote(&mut self, register: u8) {
        self.body.written |= 1 << register;
        self.factor = self.factor.filter(|_| register != RDX);
    }

    /// A value that nothing reads gets no place.
    pub(super) fn place(&mut self, value: Value, register: u8) {
        if !self.values[value].uses.is_empty() {
            self.values[value].register = Some(register);
            self.holders[usize::from(register)] = Some(value);
        }
    }

    pub(super) fn unplace(&mut self, value: Value) {
        if let Some(register) = self.values[value].register.take() {
            self.holders[usize::from(register)] = None;
        }
    }

    /// Frees what the current operation is the last to read.
    pub(super) fn release(&mut self, operation: &Operation) {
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

    pub(super) fn dies(&self, value: Value) -> bool {
        self.values[value]
            .uses
            .first()
            .is_none_or(|last| *last <= self.now)
    }

    pub(super) fn lock(&mut self, value: Value) {
        self.locked |= self.values[value].register.map_or(0, |it| 1 << it);
    }

    pub(super) fn copying_cost(&self, value: Value) -> u8 {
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
    pub(super) fn destructible(&mut self, value: Value) -> Option<u8> {
        if let Some(register) = self.values[value].register.filter(|_| self.dies(value)) {
            return Some(register);
        }
        let from = self.place_of(value)?;
        let to = self.take_any()?;
        self.fill(to, from);
        Some(to)
    }

    /// For a result that may share a register with a source that dies.
    pub(super) fn destination(&mut self, operation: &Operation, result: Value) -> Option<u8> {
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

    pub(super) fn memory(&mut self, pointer: Value, offset: i32) -> Option<Place> {
        let root = match self.work.reading.words.all.get(pointer.position()) {
            Some(&(Word::Argument(register), _)) => Some(register),
            _ => None,
        };
        let base = self.in_register(pointer)?;
        Some(Place::Memory { base, offset, root })
    }

    pub(super) fn operand(&mut self, value: Value, takes_numbers: bool) -> Option<Place> {
        match self.values[value].home {
            Home::Number(number) if takes_numbers && is_immediate(number) => {
                Some(Place::Number(number as i64))
            }
            Home::Number(_) => self.in_register(value).map(Place::Register),
            _ => self.place_of(value),
        }
    }

    pub(super) fn in_register(&mut self, value: Value) -> Option<u8> {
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
    pub(super) fn copy_to(&mut self, value: Value, register: u8) -> Option<()> {
        self.locked |= 1 << register;
        if self.values[value].register != Some(register) {
            self.vacate(register);
            let from = self.place_of(value)?;
            self.fill(register, from);
        }
        Some(())
    }

    /// Moves what a register holds to another, or to memory.
    pub(super) fn vacate(&mut self, register: u8) {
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
    pub(super) fn take(&mut self, value: Value) -> Option<u8> {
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

fn is_immediate(number: u64) -> bool {
    i32::try_from(number as i64).is_ok()
}
