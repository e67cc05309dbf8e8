//! What each instruction computes, lane by lane.
//!
//! Sums, products, shifts and moves of bits are written in the machine's own operations, so that a
//! proof can regroup them. The rest are *functions*: computed where all their inputs are known, and
//! otherwise known only by their name and inputs. Some floating-point functions are never computed.

mod crypto;
mod float;
mod integer;
mod lanes;
mod memory;
mod permute;
mod saturating;

use super::effects::{NZCV, destinations, whole};
use super::{LR, Mnemonic, Opcode, SP, is_vector, is_zero_register};
use crate::arm::{Condition, condition_holds};
use crate::{
    Binary, Flags, Machine, Operand, Outcome, Register, RegisterClass, Transfer, Unsupported,
};

pub(crate) fn execute<M: Machine>(
    opcode: Opcode,
    operands: &[Operand],
    machine: &mut M,
) -> Outcome<M::Value> {
    let mnemonic = opcode.mnemonic;
    let mut step = Step {
        opcode,
        operands,
        machine,
    };
    match mnemonic {
        Mnemonic::Nop | Mnemonic::Prfm | Mnemonic::Bti => Ok(()),
        _ if mnemonic.is_control() => return step.control(),
        _ if mnemonic.is_load() || mnemonic.is_store() => step.transfer(),
        _ if mnemonic.is_float() => step.float(),
        _ if operands.iter().any(is_vector) => step.vector(),
        _ => step.integer(),
    }
    .map(|()| None)
}

type Computation<'a> = &'a dyn Fn(&[u128]) -> u128;

type Done = Result<(), Unsupported>;
type Computed<M> = Result<<M as Machine>::Value, Unsupported>;
type Lanes<M> = Result<Vec<<M as Machine>::Value>, Unsupported>;

/// One instruction on its way through a machine.
struct Step<'a, M> {
    opcode: Opcode,
    operands: &'a [Operand],
    machine: &'a mut M,
}

impl<M: Machine> Step<'_, M> {
    fn control(&mut self) -> Outcome<M::Value> {
        use Mnemonic::*;
        let mnemonic = self.opcode.mnemonic;
        let address = match mnemonic {
            B | Bl | Cbnz | Cbz | Tbnz | Tbz => None,
            Ret if self.operands.is_empty() => Some(self.machine.read(LR)),
            Blr | Br | Ret => Some(self.value(0)?),
            Autiasp | Autibsp | Paciasp | Pacibsp => {
                let inputs = [LR, SP].map(|it| self.machine.read(it));
                let signed = self.machine.uninterpreted(mnemonic.name(), 64, &inputs);
                self.machine.write(LR, signed);
                return Ok(None);
            }
            _ => return Err(Unsupported),
        };
        let condition = match mnemonic {
            Cbnz | Cbz | Tbnz | Tbz => {
                let mut tested = self.value(0)?;
                if matches!(mnemonic, Tbnz | Tbz) {
                    tested = self.machine.extract(tested, self.immediate(1)?, 1);
                }
                let is_zero = self.machine.binary_with(Binary::Equal, tested, 0);
                self.not_if(matches!(mnemonic, Cbnz | Tbnz), is_zero)
            }
            _ => self.holds(),
        };
        if matches!(mnemonic, Bl | Blr) {
            let link = self.machine.return_address(64);
            self.machine.write(LR, link);
        }
        Ok(Some(Transfer { condition, address }))
    }

    /// Whether the instruction's condition holds.
    fn holds(&mut self) -> M::Value {
        match self.opcode.condition {
            Condition::Always => self.machine.constant(1, 1),
            condition => condition_holds(condition, self.machine),
        }
    }

    fn not_if(&mut self, inverts: bool, value: M::Value) -> M::Value {
        match inverts {
            true => self.machine.not(value),
            false => value,
        }
    }

    fn negated(&mut self, value: M::Value) -> M::Value {
        let zero = self.machine.constant(self.machine.bits(value), 0);
        self.machine.binary(Binary::Sub, zero, value)
    }

    /// The low bits of a value, or the value widened.
    fn resized(&mut self, value: M::Value, bits: u32, is_signed: bool) -> M::Value {
        match self.machine.bits(value) > bits {
            true => self.machine.extract(value, 0, bits),
            false => self.machine.extend(value, bits, is_signed),
        }
    }

    /// The parts side by side, the first lowest.
    fn joined(&mut self, parts: &[M::Value]) -> Computed<M> {
        let parts = parts.iter().copied();
        (parts.reduce(|low, high| self.machine.concat(low, high))).ok_or(Unsupported)
    }

    /// Sets N, Z, C and V. A conditional comparison that fails takes them from its last operand.
    fn set_flags(&mut self, mut values: [M::Value; 4]) -> Done {
        if self.opcode.mnemonic.takes_condition() {
            let (otherwise, holds) = (self.immediate(2)?, self.holds());
            for (bit, value) in (0..4).rev().zip(&mut values) {
                let given = self.machine.constant(1, (otherwise >> bit & 1).into());
                *value = self.machine.select(holds, *value, given);
            }
        }
        let flags = [Flags::SIGN, Flags::ZERO, Flags::CARRY, Flags::OVERFLOW];
        for (flag, value) in flags.into_iter().zip(values) {
            self.machine.set_flag(flag, value);
        }
        Ok(())
    }

    fn register(&self, position: usize) -> Result<Register, Unsupported> {
        let operand = self.operands.get(position);
        operand.and_then(Operand::register).ok_or(Unsupported)
    }

    fn immediate(&self, position: usize) -> Result<u32, Unsupported> {
        match self.operands.get(position) {
            Some(Operand::Immediate(value)) => u32::try_from(*value).map_err(|_| Unsupported),
            _ => Err(Unsupported),
        }
    }

    fn element_bits(&self, position: usize) -> u32 {
        self.opcode.element_bits(self.operands, position)
    }

    fn read(&mut self, register: Register) -> M::Value {
        match is_zero_register(register) {
            true => self.machine.constant(8 * u32::from(register.bytes), 0),
            false => self.machine.read(register),
        }
    }

    /// A register of at most eight bytes, or one lane.
    fn value(&mut self, position: usize) -> Computed<M> {
        let bytes = (self.element_bits(position) / 8) as u8;
        match self.operands.get(position) {
            Some(&Operand::Register(register)) if register.bytes <= 8 => Ok(self.read(register)),
            Some(&Operand::Lane(register, lane)) if (1..=8).contains(&bytes) => {
                Ok(self.read(register.view(lane * bytes, bytes)))
            }
            _ => Err(Unsupported),
        }
    }

    /// A register in pieces of at most eight bytes.
    fn words(&mut self, register: Register) -> Vec<M::Value> {
        match register.bytes {
            16 => self.machine.read_lanes(register, 8),
            _ => vec![self.read(register)],
        }
    }

    /// Writes `lanes` from the start of a register, and clears the rest of it.
    fn fill(&mut self, register: Register, lanes: &[M::Value]) -> Done {
        let bits: u32 = lanes.iter().map(|&it| self.machine.bits(it)).sum();
        (bits == 8 * u32::from(register.bytes))
            .then_some(())
            .ok_or(Unsupported)?;
        let mut lanes = lanes.to_vec();
        if bits < 64 {
            let narrow = self.joined(&lanes)?;
            lanes = vec![self.machine.extend(narrow, 64, false)];
        }
        if register.class == RegisterClass::Vector && bits <= 64 {
            lanes.push(self.machine.constant(64, 0));
        }
        if !is_zero_register(register) {
            self.machine.write_lanes(whole(register), &lanes);
        }
        Ok(())
    }

    /// Writes the first operand.
    fn assign(&mut self, lanes: &[M::Value]) -> Done {
        let (register, offset) = match *self.operands.first().ok_or(Unsupported)? {
            Operand::Lane(register, lane) => (register, lane * (self.element_bits(0) / 8) as u8),
            Operand::Register(register) if self.keeps_lower_half() => (register, 8),
            _ => return self.fill(self.register(0)?, lanes),
        };
        let rest = register.view(offset, 16 - offset);
        self.machine.write_lanes(rest, lanes);
        Ok(())
    }

    fn keeps_lower_half(&self) -> bool {
        self.opcode.is_upper && self.element_bits(0) < self.element_bits(1)
    }

    /// A function of some values, which `compute` gives if they are all known.
    fn function(
        &mut self,
        bits: u32,
        inputs: &[M::Value],
        compute: impl FnOnce(&[u64]) -> u64,
    ) -> M::Value {
        let known: Option<Vec<_>> = inputs.iter().map(|&it| self.machine.known(it)).collect();
        match known {
            Some(known) => self.machine.constant(bits, compute(&known)),
            None => (self.machine).uninterpreted(self.opcode.mnemonic.name(), bits, inputs),
        }
    }

    /// Makes the result a function of whole registers. `compute` gets those that are read, in order.
    fn function_of_registers(&mut self, compute: Option<Computation>) -> Done {
        let (written, is_update) = destinations(self.opcode, self.operands);
        let read = &self.operands[if is_update { 0 } else { written }..];
        let registers = read.iter().flat_map(|operand| match operand {
            Operand::Register(register) | Operand::Lane(register, _) => vec![*register],
            Operand::List(registers, _) => registers.clone(),
            _ => Vec::new(),
        });
        let values: Vec<_> = registers.map(|it| self.words(it)).collect();
        let number = |words: &Vec<M::Value>| {
            let mut words = words.iter().rev().map(|&it| self.machine.known(it));
            words.try_fold(0, |all: u128, word| Some(all << 64 | u128::from(word?)))
        };
        let known: Option<Vec<_>> = values.iter().map(number).collect();
        let result = compute.zip(known).map(|(compute, known)| compute(&known));

        let mut inputs = values.concat();
        let facts = self.facts().into_iter();
        inputs.extend(facts.map(|it| self.machine.constant(64, it)));
        let flags = self.opcode.condition.flags().positions();
        inputs.extend(flags.map(|bit| self.machine.flag(Flags(1 << bit))));
        let name = self.opcode.mnemonic.name();
        let mut part = |machine: &mut M, number: u32, bits| match result {
            Some(result) => machine.constant(bits, (result >> (64 * number)) as u64),
            None => {
                // Each part is a different function, because its list of inputs is longer.
                inputs.push(machine.constant(1, 0));
                machine.uninterpreted(name, bits, &inputs)
            }
        };
        if written == 0 {
            for bit in NZCV.positions() {
                let value = part(self.machine, 0, 1);
                self.machine.set_flag(Flags(1 << bit), value);
            }
            return Ok(());
        }
        let register = self.register(0)?;
        let bits = 8 * u32::from(register.bytes);
        let parts = (0..bits.div_ceil(64)).map(|it| part(self.machine, it, bits.min(64)));
        let parts: Vec<_> = parts.collect();
        self.fill(register, &parts)
    }

    /// Numbers that tell this form of the mnemonic from every other.
    fn facts(&self) -> Vec<u64> {
        let Opcode { condition, .. } = self.opcode;
        let lanes = u64::from(u32::from_le_bytes(self.opcode.lane_bits));
        let mut facts =
            vec![lanes << 16 | (condition as u64) << 8 | u64::from(self.opcode.is_upper)];
        facts.extend(self.operands.iter().map(|operand| match operand {
            Operand::Register(it) => u64::from(it.bytes) << 8 | u64::from(is_vector(operand)),
            Operand::Immediate(value) => (*value as u64) << 8 | 2,
            Operand::Lane(_, lane) => u64::from(*lane) << 8 | 3,
            Operand::List(registers, _) => (registers.len() as u64) << 8 | 4,
            _ => 5,
        }));
        facts
    }
}
