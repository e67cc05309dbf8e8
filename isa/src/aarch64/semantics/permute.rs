//! Vector instructions that move bits or combine them, whatever the lanes mean.

use super::{Computed, Lanes, Step};
use crate::aarch64::effects::destinations;
use crate::aarch64::{Extension, Mnemonic};
use crate::arm::Shift;
use crate::{Binary, Machine, Operand, Unsupported};

impl<M: Machine> Step<'_, M> {
    /// Works on 64 bits at a time.
    pub(super) fn bitwise(&mut self) -> Lanes<M> {
        let first = usize::from(!destinations(self.opcode, self.operands).1);
        let registers = self.operands[first..].iter().filter_map(Operand::register);
        let mut sources: Vec<_> = registers.map(|it| self.words(it)).collect();
        let count = usize::from(self.register(0)?.bytes / 8);
        if let Some(word) = self.repeated_immediate() {
            sources.push(vec![self.machine.constant(64, word); count]);
        }
        let word = |at: usize| {
            let inputs: Option<Vec<_>> = sources.iter().map(|it| it.get(at).copied()).collect();
            self.word(&inputs.ok_or(Unsupported)?)
        };
        (0..count).map(word).collect()
    }

    fn repeated_immediate(&self) -> Option<u64> {
        let lane = match self.operands[1..] {
            [Operand::Immediate(value)] => value as u64,
            [
                Operand::Immediate(value),
                Operand::Shift(Shift::ByConstant(_, count)),
            ] => {
                let has_ones = self.opcode.extension == Some(Extension::Ones);
                ((value as u64) << count) | (u64::from(has_ones) * ((1 << count) - 1))
            }
            _ => return None,
        };
        let places = (0..64).step_by(self.element_bits(0).max(8) as usize);
        Some(places.fold(0, |all, low| all | lane << low))
    }

    fn word(&mut self, inputs: &[M::Value]) -> Computed<M> {
        use Mnemonic::*;
        let (mnemonic, machine) = (self.opcode.mnemonic, &mut *self.machine);
        let and_not = |machine: &mut M, kept, cleared| {
            let mask = machine.not(cleared);
            machine.binary(Binary::And, kept, mask)
        };
        let blend = |machine: &mut M, mask, set, clear| {
            let differing = machine.binary(Binary::Xor, set, clear);
            let flipped = machine.binary(Binary::And, differing, mask);
            (Binary::Xor, clear, flipped)
        };
        let (operation, left, right) = match (mnemonic, inputs) {
            (Movi, &[a]) => return Ok(a),
            (Mvn | Mvni, &[a]) => return Ok(machine.not(a)),
            (Bic, &[a, b]) => return Ok(and_not(machine, a, b)),
            (And, &[a, b]) => (Binary::And, a, b),
            (Orr, &[a, b]) => (Binary::Or, a, b),
            (Orn, &[a, b]) => (Binary::Or, a, machine.not(b)),
            (Eor | Xar, &[a, b]) => (Binary::Xor, a, b),
            (Rax1, &[a, b]) => (Binary::Xor, a, machine.rotate_right(b, 63)),
            (Eor3, &[a, b, c]) => (Binary::Xor, a, machine.binary(Binary::Xor, b, c)),
            (Bcax, &[a, b, c]) => (Binary::Xor, a, and_not(machine, b, c)),
            (Bsl, &[old, a, b]) => blend(machine, old, a, b),
            (Bit, &[old, a, b]) => blend(machine, b, a, old),
            (Bif, &[old, a, b]) => blend(machine, b, old, a),
            _ => return Err(Unsupported),
        };
        let result = machine.binary(operation, left, right);
        Ok(match mnemonic {
            Xar => self.machine.rotate_right(result, self.immediate(3)?),
            _ => result,
        })
    }

    /// A whole register, or one value into one lane or into every lane.
    pub(super) fn copied(&mut self) -> Lanes<M> {
        if let (Ok(from), 1..) = (self.register(1), self.opcode.lane_bits[1]) {
            return Ok(self.words(from));
        }
        let value = self.value(1)?;
        let is_signed = self.opcode.mnemonic == Mnemonic::Smov;
        let value = self.resized(value, self.element_bits(0), is_signed);
        Ok(vec![value; self.lane_count().unwrap_or(1)])
    }

    pub(super) fn permuted(&mut self) -> Lanes<M> {
        use Mnemonic::*;
        let (mnemonic, count) = (self.opcode.mnemonic, self.lane_count()?);
        let mut sources = self.lanes(1)?;
        sources.extend(self.lanes(2).unwrap_or_default());
        let start = self.immediate(3).unwrap_or(0) as usize;
        let in_group = |bits: u32| (bits / self.element_bits(0)).saturating_sub(1) as usize;
        let second = usize::from(matches!(mnemonic, Trn2 | Uzp2 | Zip2));
        let origin = |lane: usize| match mnemonic {
            Ext => start + lane,
            Rev16 => lane ^ in_group(16),
            Rev32 => lane ^ in_group(32),
            Rev64 => lane ^ in_group(64),
            Trn1 | Trn2 => lane % 2 * count + lane / 2 * 2 + second,
            Uzp1 | Uzp2 => 2 * lane + second,
            _ => lane % 2 * count + lane / 2 + second * count / 2,
        };
        let lanes = (0..count).map(|lane| sources.get(origin(lane)).copied());
        lanes.collect::<Option<_>>().ok_or(Unsupported)
    }
}
