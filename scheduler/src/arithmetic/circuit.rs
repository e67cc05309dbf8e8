//! What a function without branches computes, as gates. Its frame and its registers are gone.

use std::sync::Arc;

use portwise_isa::{
    Binary, Flags, Float, Instruction, Machine, Register, RegisterClass, RegisterId, Symbol, Unary,
    x86,
};
use rustc_hash::FxHashMap;

use super::frame::{Stack, is_callee_saved};
use crate::index::{GateId, IdVec};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Gate {
    Constant(u64),
    /// Eight bytes of a register, as the function starts.
    Argument(Register),
    Symbol(Arc<Symbol>),
    /// With the number of stores before it.
    Load(Pointer, usize),
    Binary(Binary, GateId, GateId),
    /// What a sum carries out, or what the first less the others borrows.
    Carry([GateId; 3], bool),
    /// From this bit up.
    Extract(GateId, u32),
    Concat(GateId, GateId),
    Extend(GateId, bool),
    /// The condition, and the values where it is clear and set.
    Select(GateId, [GateId; 2]),
    Unknown,
}

/// A root, and bytes past it.
pub(super) type Pointer = (GateId, i64);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Byte {
    Register(RegisterClass, RegisterId, u8),
    Frame(Pointer),
}

#[derive(Default)]
pub(super) struct Circuit {
    /// Each with its width.
    pub gates: IdVec<GateId, (Gate, u32)>,
    /// Of whole words outside the frame, in order.
    pub stores: Vec<(Pointer, GateId)>,
    /// A gate, and which of its bytes.
    bytes: FxHashMap<Byte, (GateId, u32)>,
    flags: FxHashMap<Flags, GateId>,
    is_spoilt: bool,
}

impl Circuit {
    /// None if the code does more than compute words and store them.
    pub fn of(code: &[Instruction]) -> Option<Self> {
        let mut circuit = Self::default();
        for instruction in code {
            instruction.execute(&mut circuit).ok()?;
        }
        (!circuit.is_spoilt).then_some(circuit)
    }

    /// Whether eight bytes of a register end as they began.
    pub fn keeps(&mut self, word: Register) -> bool {
        let value = self.read(word);
        let (root, offset) = self.pointer(value, 0);
        offset == 0 && self.gates[root].0 == Gate::Argument(word)
    }

    pub fn stack(&self) -> Stack {
        let written = self
            .bytes
            .iter()
            .filter(|it| matches!(it.0, Byte::Frame(_)));
        let is_saved = |gate: GateId| matches!(self.gates[gate].0, Gate::Argument(it) if it.number().is_some_and(is_callee_saved));
        Stack {
            bytes: written.clone().count(),
            spilled: written.filter(|it| !is_saved(it.1.0)).count(),
        }
    }

    fn add(&mut self, gate: Gate, bits: u32) -> GateId {
        self.gates.push((gate, bits))
    }

    fn pointer(&self, address: GateId, offset: i64) -> Pointer {
        let constant = |it| self.known(it).map(|it| it as i64);
        let step = match self.gates[address] {
            (Gate::Binary(Binary::Add, left, right), 64) => {
                (constant(right).map(|it| (left, it))).or_else(|| Some((right, constant(left)?)))
            }
            (Gate::Binary(Binary::Sub, left, right), 64) => {
                constant(right).map(|it| (left, it.wrapping_neg()))
            }
            _ => None,
        };
        step.map_or((address, offset), |(rest, by)| {
            self.pointer(rest, offset.wrapping_add(by))
        })
    }

    /// Below the return address, or in a part of the frame that has been aligned.
    fn is_in_frame(&self, (root, offset): Pointer) -> bool {
        match self.gates[root].0 {
            Gate::Argument(register) => register == x86::RSP && offset < 0,
            Gate::Binary(Binary::And, unaligned, _) => self.is_in_frame(self.pointer(unaligned, 0)),
            _ => false,
        }
    }

    fn put(&mut self, value: GateId, byte: impl Fn(u32) -> Byte) {
        for position in 0..self.bits(value) / 8 {
            self.bytes.insert(byte(position), (value, position));
        }
    }

    fn gather(&mut self, count: u32, byte: impl Fn(u32) -> Byte) -> GateId {
        let pieces: Option<Vec<_>> = (0..count)
            .map(|it| self.bytes.get(&byte(it)).copied())
            .collect();
        let mut whole = None;
        for run in pieces
            .iter()
            .flat_map(|it| it.chunk_by(|a, b| (a.0, a.1 + 1) == *b))
        {
            let part = self.extract(run[0].0, 8 * run[0].1, 8 * run.len() as u32);
            whole = Some(whole.map_or(part, |low| self.concat(low, part)));
        }
        whole.unwrap_or_else(|| self.add(Gate::Unknown, 8 * count))
    }

    /// Gives the word around a view its first value.
    fn touch(&mut self, view: Register) {
        let word = view.view(view.offset / 8 * 8, 8);
        if !self.bytes.contains_key(&in_register(word)(0)) {
            let value = self.add(Gate::Argument(word), 64);
            self.put(value, in_register(word));
        }
    }
}

fn in_register(view: Register) -> impl Fn(u32) -> Byte {
    move |position| Byte::Register(view.class, view.id, view.offset + position as u8)
}

fn in_frame((root, offset): Pointer) -> impl Fn(u32) -> Byte {
    move |position| Byte::Frame((root, offset.wrapping_add(position.into())))
}

impl Machine for Circuit {
    type Value = GateId;

    fn bits(&self, value: GateId) -> u32 {
        self.gates[value].1
    }

    fn known(&self, value: GateId) -> Option<u64> {
        match self.gates[value].0 {
            Gate::Constant(number) => Some(number),
            _ => None,
        }
    }

    fn constant(&mut self, bits: u32, value: u64) -> GateId {
        self.add(Gate::Constant(value & u64::MAX >> (64 - bits)), bits)
    }

    fn symbol(&mut self, bits: u32, symbol: &Symbol) -> GateId {
        self.add(Gate::Symbol(Arc::new(symbol.clone())), bits)
    }

    fn unary(&mut self, _: Unary, value: GateId) -> GateId {
        self.add(Gate::Unknown, self.bits(value))
    }

    fn binary(&mut self, operation: Binary, left: GateId, right: GateId) -> GateId {
        let compares = matches!(
            operation,
            Binary::Equal | Binary::LessUnsigned | Binary::LessSigned
        );
        let bits = if compares { 1 } else { self.bits(left) };
        match (self.known(left), self.known(right)) {
            (Some(a), Some(b)) => self.constant(bits, operation.apply(self.bits(left), a, b)),
            _ => self.add(Gate::Binary(operation, left, right), bits),
        }
    }

    fn float(&mut self, _: Float, bits: u32, _: &[GateId]) -> GateId {
        // It may raise an exception, even if nothing reads it.
        self.is_spoilt = true;
        self.add(Gate::Unknown, bits)
    }

    fn extract(&mut self, value: GateId, low: u32, bits: u32) -> GateId {
        match self.gates[value].0 {
            _ if bits == self.bits(value) => value,
            Gate::Constant(number) => self.constant(bits, number >> low),
            Gate::Extract(whole, from) => self.extract(whole, from + low, bits),
            Gate::Concat(part, _) | Gate::Extend(part, _) if low + bits <= self.bits(part) => {
                self.extract(part, low, bits)
            }
            Gate::Concat(below, part) if low >= self.bits(below) => {
                self.extract(part, low - self.bits(below), bits)
            }
            _ => self.add(Gate::Extract(value, low), bits),
        }
    }

    fn concat(&mut self, low: GateId, high: GateId) -> GateId {
        let bits = self.bits(low) + self.bits(high);
        match (self.known(low), self.known(high)) {
            (Some(below), Some(above)) => self.constant(bits, below | above << self.bits(low)),
            _ => self.add(Gate::Concat(low, high), bits),
        }
    }

    fn extend(&mut self, value: GateId, bits: u32, is_signed: bool) -> GateId {
        let spare = 64 - self.bits(value);
        match self.known(value) {
            _ if bits == self.bits(value) => value,
            Some(number) if is_signed => {
                self.constant(bits, ((number << spare) as i64 >> spare) as u64)
            }
            Some(number) => self.constant(bits, number),
            None => self.add(Gate::Extend(value, is_signed), bits),
        }
    }

    fn select(&mut self, condition: GateId, set: GateId, clear: GateId) -> GateId {
        self.add(Gate::Select(condition, [clear, set]), self.bits(set))
    }

    fn uninterpreted(&mut self, _: &'static str, bits: u32, _: &[GateId]) -> GateId {
        self.add(Gate::Unknown, bits)
    }

    fn read(&mut self, register: Register) -> GateId {
        self.touch(register);
        self.gather(register.bytes.into(), in_register(register))
    }

    fn write(&mut self, register: Register, value: GateId) {
        self.is_spoilt |= register.class == RegisterClass::Other;
        self.touch(register);
        self.put(value, in_register(register));
    }

    fn flag(&mut self, flag: Flags) -> GateId {
        let known = self.flags.get(&flag).copied();
        known.unwrap_or_else(|| self.add(Gate::Unknown, 1))
    }

    fn set_flag(&mut self, flag: Flags, value: GateId) {
        self.flags.insert(flag, value);
    }

    fn access(&mut self, _: GateId, _: u32, _: u32, _: bool) {}

    fn load(&mut self, address: GateId, offset: u32, bytes: u32) -> GateId {
        let pointer = self.pointer(address, offset.into());
        match self.is_in_frame(pointer) {
            true => self.gather(bytes, in_frame(pointer)),
            false => self.add(Gate::Load(pointer, self.stores.len()), 8 * bytes),
        }
    }

    fn store(&mut self, address: GateId, offset: u32, value: GateId) {
        let pointer = self.pointer(address, offset.into());
        if self.is_in_frame(pointer) {
            return self.put(value, in_frame(pointer));
        }
        self.is_spoilt |= self.bits(value) != 64;
        self.stores.push((pointer, value));
    }

    fn carry_of(&mut self, _: GateId, operands: [GateId; 3], subtracts: bool) -> GateId {
        self.add(Gate::Carry(operands, subtracts), 1)
    }
}
