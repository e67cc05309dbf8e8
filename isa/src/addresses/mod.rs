//! Follows the general registers through straight-line code, as sums of the values it starts from.
//!
//! The analysis is a [`Machine`], so it knows no mnemonic: whatever an instruction computes by
//! adding, subtracting, and multiplying or shifting left by a constant is followed. Any other result,
//! and all that an instruction without semantics writes, is a new [`Source::Unknown`].

mod linear;
mod memory;
mod pool;
mod step;

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

pub use linear::Linear;
use memory::Memory;
use pool::{Pool, Sum};
pub use pool::{Source, SourceId};
use step::{Form, Results, Step, Value};

use crate::{
    Address, Binary, Effects, Flow, Instruction, Machine, Register, RegisterClass, RegisterId,
    RegisterUse, x86,
};

/// A register that sums more values than this holds data, and would make long code slow to follow.
const MOST_TERMS: usize = 6;

/// How far the answers can be relied on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Certainty {
    /// Every sum is exact, modulo the width of a pointer. Memory is not followed.
    #[default]
    Proven,
    /// Guesses that 32-bit values do not wrap, and that accesses meet only if their sums say so. A
    /// value keeps its identity through memory, and an operation repeated gives the same unknown.
    Likely,
    /// Makes the same guesses, to learn what a value derives from: a pointer that is aligned,
    /// conditionally changed or moved by an unknown stays that pointer, plus an unknown.
    Rough,
}

/// What the zero flag says: whether `difference` is zero in its low `bytes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub difference: Linear,
    pub bytes: u8,
}

/// What is known of the registers and memory, between two instructions.
#[derive(Debug, Default)]
pub struct Analysis {
    certainty: Certainty,
    pool: Pool,
    /// The general registers that have been read or written.
    registers: FxHashMap<RegisterId, Sum>,
    memory: Memory,
    comparison: Option<Comparison>,
    results: Results,
}

impl Analysis {
    pub fn new(certainty: Certainty) -> Self {
        Self {
            certainty,
            ..Self::default()
        }
    }

    /// Moves past an instruction with these effects. What a callee does is no part of a call.
    pub fn step(&mut self, instruction: &Instruction, effects: &Effects) {
        let is_scalar = effects.reads.iter().chain(&effects.writes).all(is_general);
        let follows_memory = self.certainty != Certainty::Proven && is_scalar;
        let matters = effects.writes.iter().any(is_general)
            || follows_memory && effects.memory.iter().any(|used| used.writes)
            || self.certainty == Certainty::Rough && !effects.flags_written.is_empty();
        let mut step = Step::new(self, word_bytes(instruction), follows_memory);
        if matters && instruction.execute(&mut step).is_err() {
            self.results.clear();
            self.guess_stack_move(instruction, effects);
        }
        self.commit(instruction, effects);
    }

    /// Moves past an instruction, and knows nothing of what it writes.
    pub fn skip(&mut self, instruction: &Instruction, effects: &Effects) {
        self.commit(instruction, effects);
    }

    /// Starts again: from here on, a [`Source::Register`] is what the register holds now.
    pub fn restart(&mut self) {
        self.registers.clear();
        self.memory = Memory::default();
        self.comparison = None;
    }

    /// What a whole general register holds.
    pub fn register(&mut self, register: RegisterId) -> Linear {
        let sum = self.whole(register);
        self.pool.linear(sum)
    }

    /// The register at the start that this one exceeds by a constant, and that constant.
    pub fn offset_from_start(&self, register: RegisterId) -> Option<(RegisterId, i64)> {
        let Some(&sum) = self.registers.get(&register) else {
            return Some((register, 0));
        };
        let &[(id, 1)] = self.pool.terms(sum) else {
            return None;
        };
        match self.source(id) {
            Source::Register(start) => Some((*start, sum.constant)),
            _ => None,
        }
    }

    /// Where an access of the next instruction goes.
    pub fn address(&mut self, address: &Address, pointer_bytes: u8) -> Linear {
        let sum = self.locate(address, pointer_bytes);
        self.pool.linear(sum)
    }

    /// What some bytes of memory hold.
    pub fn contents(&mut self, address: &Linear, bytes: u32) -> Linear {
        let address = self.pool.sum(address);
        let sum = match self.certainty {
            Certainty::Proven => self.pool.unknown(),
            _ => self.memory.load(&mut self.pool, address, bytes),
        };
        self.pool.linear(sum)
    }

    /// What last set the flags, where that is known. Only [`Certainty::Rough`] follows them.
    pub fn comparison(&self) -> Option<&Comparison> {
        self.comparison.as_ref()
    }

    /// A value that no other is known to equal.
    pub fn unknown(&mut self) -> Linear {
        let sum = self.pool.unknown();
        self.pool.linear(sum)
    }

    pub fn source(&self, id: SourceId) -> &Source {
        self.pool.source(id)
    }

    /// Every source so far, in the order in which they were met.
    pub fn sources(&self) -> impl Iterator<Item = SourceId> + use<> {
        self.pool.sources()
    }

    fn whole(&mut self, register: RegisterId) -> Sum {
        let at_start = || self.pool.named(Source::Register(register));
        *self.registers.entry(register).or_insert_with(at_start)
    }

    fn locate(&mut self, address: &Address, pointer_bytes: u8) -> Sum {
        let (bits, certainty) = (8 * u32::from(pointer_bytes), self.certainty);
        // The address is in terms of the registers before the instruction.
        let results = std::mem::take(&mut self.results);
        let mut step = Step::new(self, pointer_bytes, false);
        let mut value = step.address(address, bits);
        if let Some(segment) = address.segment {
            let base = match certainty {
                Certainty::Proven => Value::unknown(bits),
                _ => step.symbol(bits, &x86::segment_base(segment)),
            };
            value = step.binary(Binary::Add, value, base);
        }
        self.results = results;
        (self.sum_of(value)).unwrap_or_else(|| self.pool.unknown())
    }

    /// None for a value that has to become an unknown of its own.
    fn sum_of(&mut self, value: Value) -> Option<Sum> {
        match value.form {
            Form::Equal => Some(value.sum),
            Form::Near if self.certainty == Certainty::Rough => {
                let rest = self.pool.unknown();
                Some(self.pool.add(value.sum, rest, 1, value.bits))
            }
            _ => None,
        }
    }

    /// [`Self::sum_of`] for a value that is kept for later instructions.
    fn short_sum_of(&mut self, value: Value) -> Option<Sum> {
        let sum = self.sum_of(value)?;
        (self.pool.terms(sum).len() <= MOST_TERMS).then_some(sum)
    }

    /// A push or pop of state that has no semantics, such as the flags, still moves the stack.
    fn guess_stack_move(&mut self, instruction: &Instruction, effects: &Effects) {
        let stack = instruction.architecture().stack_pointer();
        if let [used] = &effects.memory[..]
            && self.certainty != Certainty::Proven
            && (effects.is_opaque, effects.flow) == (true, Flow::Next)
            && (used.operand, used.address.base) == (None, Some(stack))
        {
            let mut step = Step::new(self, stack.bytes, false);
            let slot = step.address(&used.address, 8 * u32::from(stack.bytes));
            let popped = if used.writes { 0 } else { used.bytes };
            let top = step.binary_with(Binary::Add, slot, popped.into());
            step.write(stack, top);
        }
    }

    /// Changes all that the effects list: to the instruction's results, or else to unknowns.
    fn commit(&mut self, instruction: &Instruction, effects: &Effects) {
        let mut results = std::mem::take(&mut self.results);
        let mut operation = None;
        for (position, write) in effects
            .writes
            .iter()
            .filter(|it| is_general(it))
            .enumerate()
        {
            let known = results.register(write.register.id);
            let sum = known.and_then(|value| self.short_sum_of(value));
            let sum = sum.unwrap_or_else(|| {
                let is_whole = write.register.bytes == word_bytes(instruction);
                match *operation.get_or_insert_with(|| self.identify(instruction, effects)) {
                    Some(operation) if is_whole => self.pool.unknown_for((operation, position)),
                    _ => self.pool.unknown(),
                }
            });
            results.settled.push((write.register.id, sum));
        }
        if self.certainty != Certainty::Proven {
            self.commit_stores(&results, instruction, effects);
        }
        if self.certainty == Certainty::Rough && !effects.flags_written.is_empty() {
            self.comparison = results.tested.and_then(|tested| {
                let difference = self.sum_of(tested)?;
                Some(Comparison {
                    difference: self.pool.linear(difference),
                    bytes: (tested.bits / 8) as u8,
                })
            });
        }
        self.registers.extend(results.settled.drain(..));
        if let Some(counter) = instruction.architecture().instruction_set().program_counter {
            self.registers.insert(counter.id, self.pool.unknown());
        }
        results.clear();
        self.results = results;
    }

    fn commit_stores(&mut self, results: &Results, instruction: &Instruction, effects: &Effects) {
        for &(address, value) in &results.stores {
            let sum = (self.short_sum_of(value)).unwrap_or_else(|| self.pool.unknown());
            self.memory.store(&self.pool, address, value.bits / 8, sum);
        }
        if results.stores.is_empty() {
            for used in effects.memory.iter().filter(|used| used.writes) {
                let address = self.locate(&used.address, word_bytes(instruction));
                let sum = self.pool.unknown();
                self.memory.store(&self.pool, address, used.bytes, sum);
            }
        }
    }

    /// A hash that is the same whenever the operation and its inputs are, if those are all followed.
    fn identify(&mut self, instruction: &Instruction, effects: &Effects) -> Option<u64> {
        if self.certainty != Certainty::Likely
            || effects.is_opaque
            || !effects.flags_read.is_empty()
            || !effects.reads.iter().all(is_general)
        {
            return None;
        }
        let mut hash = FxBuildHasher.hash_one(instruction.opcode);
        for operand in &instruction.operands {
            if operand.register().is_none() {
                hash = FxBuildHasher.hash_one((hash, operand));
            }
        }
        for read in &effects.reads {
            let Register { id, offset, .. } = read.register;
            let sum = self.whole(id);
            hash = FxBuildHasher.hash_one((hash, offset, self.pool.terms(sum), sum.constant));
        }
        for used in effects.memory.iter().filter(|used| used.reads) {
            let address = self.locate(&used.address, word_bytes(instruction));
            let sum = self.memory.load(&mut self.pool, address, used.bytes);
            hash = FxBuildHasher.hash_one((hash, self.pool.terms(sum), sum.constant));
        }
        Some(hash)
    }
}

fn is_general(used: &RegisterUse) -> bool {
    used.register.class == RegisterClass::General
}

fn word_bytes(instruction: &Instruction) -> u8 {
    (instruction.architecture()).register_bytes(RegisterClass::General)
}
