//! Instructions on the general registers.

use super::{Computed, Done, Step, crypto};
use crate::aarch64::{Extension, Mnemonic};
use crate::arm::{Shift, ShiftKind};
use crate::{Binary, Flags, Machine, Operand, Relocation, Symbol, Unary, Unsupported};

const PAGE_MASK: u64 = 0xfff;

impl<M: Machine> Step<'_, M> {
    pub(super) fn integer(&mut self) -> Done {
        use Mnemonic::*;
        let (mnemonic, bits) = (self.opcode.mnemonic, self.element_bits(0));
        let result = match mnemonic {
            Adc | Adcs | Add | Adds | Sbc | Sbcs | Sub | Subs | Neg | Negs | Ngc | Ngcs => {
                self.sum()?
            }
            Ccmn | Ccmp | Cmn | Cmp => return self.sum().map(drop),
            And | Ands | Bic | Bics | Eon | Eor | Orn | Orr => self.logic(1)?,
            Tst => return self.logic(0).map(drop),
            Mov | Movz | Adrp => self.shifted(1)?,
            Movn | Mvn => {
                let value = self.shifted(1)?;
                self.machine.not(value)
            }
            Adr => {
                let address = self.operands.get(1).and_then(Operand::address);
                self.machine.address(address.ok_or(Unsupported)?, bits)
            }
            Asr | Lsl | Lsr | Ror => self.shift()?,
            Bfc | Bfi | Bfxil | Extr | Movk | Sbfiz | Sbfx | Ubfiz | Ubfx => self.field()?,
            Sxtb | Uxtb => self.extended(1, 8)?,
            Sxth | Uxth => self.extended(1, 16)?,
            Sxtw => self.extended(1, 32)?,
            Cinc | Cinv | Cneg | Csel | Cset | Csetm | Csinc | Csinv | Csneg => self.choice()?,
            Madd | Mneg | Msub | Mul | Smaddl | Smnegl | Smsubl | Smull | Smulh | Umaddl
            | Umnegl | Umsubl | Umull | Umulh => self.product()?,
            Sdiv | Udiv => self.quotient()?,
            Cls | Clz | Rbit => {
                let value = self.value(1)?;
                self.of_bits(value)
            }
            Rev => self.reversed_bytes(bits)?,
            Rev16 => self.reversed_bytes(16)?,
            Rev32 => self.reversed_bytes(32)?,
            Crc32b | Crc32h | Crc32w | Crc32x | Crc32cb | Crc32ch | Crc32cw | Crc32cx => {
                return self.function_of_registers(Some(&|it| crypto::crc(mnemonic, it)));
            }
            _ => return Err(Unsupported),
        };
        self.assign(&[result])
    }

    /// What the linker puts in an immediate or a displacement.
    pub(super) fn linked(&mut self, symbol: &Symbol, bits: u32) -> M::Value {
        let value = self.machine.symbol(bits, symbol);
        match (symbol.relocation, self.opcode.mnemonic) {
            (Relocation::Address, Mnemonic::Adrp) => {
                self.machine.binary_with(Binary::And, value, !PAGE_MASK)
            }
            (Relocation::Address, _) => self.machine.binary_with(Binary::And, value, PAGE_MASK),
            _ => self.machine.uninterpreted("linked", bits, &[value]),
        }
    }

    pub(super) fn widened(&mut self, value: M::Value, bits: u32) -> M::Value {
        let (from, is_signed) = match self.opcode.extension {
            Some(Extension::Signed(from)) => (from, true),
            Some(Extension::Unsigned(from)) => (from, false),
            _ => (64, false),
        };
        let part = self.resized(value, self.machine.bits(value).min(from.into()), false);
        self.resized(part, bits, is_signed)
    }

    /// The last source, after its extension and its shift.
    fn shifted(&mut self, position: usize) -> Computed<M> {
        let bits = self.element_bits(0);
        let value = match self.operands.get(position) {
            Some(Operand::Immediate(value)) => self.machine.constant(bits, *value as u64),
            Some(Operand::Symbol(symbol)) => self.linked(symbol, bits),
            _ => {
                let value = self.value(position)?;
                self.widened(value, bits)
            }
        };
        Ok(match self.operands.get(position + 1) {
            Some(&Operand::Shift(Shift::ByConstant(kind, count))) => {
                self.shifted_by(kind, value, count.into())
            }
            _ => value,
        })
    }

    fn shifted_by(&mut self, kind: ShiftKind, value: M::Value, count: u32) -> M::Value {
        match operation_of(kind) {
            Some(operation) => self.machine.binary_with(operation, value, count.into()),
            None => self.machine.rotate_right(value, count),
        }
    }

    fn sum(&mut self) -> Computed<M> {
        use Mnemonic::*;
        let (mnemonic, bits) = (self.opcode.mnemonic, self.element_bits(0));
        let (left, right) = match mnemonic {
            Neg | Negs | Ngc | Ngcs => (self.machine.constant(bits, 0), self.shifted(1)?),
            Ccmn | Ccmp | Cmn | Cmp => (self.value(0)?, self.shifted(1)?),
            _ => (self.value(1)?, self.shifted(2)?),
        };
        let adds = matches!(mnemonic, Adc | Adcs | Add | Adds | Ccmn | Cmn);
        let operation = if adds { Binary::Add } else { Binary::Sub };
        let plain = (!mnemonic.reads_carry()).then(|| self.machine.binary(operation, left, right));
        if let (Some(plain), false) = (plain, mnemonic.sets_flags()) {
            return Ok(plain);
        }
        let carry = match mnemonic.reads_carry() {
            true => self.machine.flag(Flags::CARRY),
            false => self.machine.constant(1, (!adds).into()),
        };
        let addend = self.not_if(!adds, right);
        let [sum, carry, overflow] = self.machine.add_with_carry(left, addend, carry);
        self.with_flags(plain.unwrap_or(sum), carry, overflow)
    }

    fn with_flags(&mut self, result: M::Value, carry: M::Value, overflow: M::Value) -> Computed<M> {
        if self.opcode.mnemonic.sets_flags() {
            let sign = self.machine.sign(result);
            let zero = self.machine.binary_with(Binary::Equal, result, 0);
            self.set_flags([sign, zero, carry, overflow])?;
        }
        Ok(result)
    }

    fn logic(&mut self, first: usize) -> Computed<M> {
        use Mnemonic::*;
        let mnemonic = self.opcode.mnemonic;
        let (left, right) = (self.value(first)?, self.shifted(first + 1)?);
        let right = self.not_if(matches!(mnemonic, Bic | Bics | Eon | Orn), right);
        let operation = match mnemonic {
            Eon | Eor => Binary::Xor,
            Orn | Orr => Binary::Or,
            _ => Binary::And,
        };
        let result = self.machine.binary(operation, left, right);
        let clear = self.machine.constant(1, 0);
        self.with_flags(result, clear, clear)
    }

    fn shift(&mut self) -> Computed<M> {
        let kind = ShiftKind::from_name(self.opcode.mnemonic.name()).ok_or(Unsupported)?;
        let (value, bits) = (self.value(1)?, self.element_bits(0));
        if let Ok(count) = self.immediate(2) {
            return Ok(self.shifted_by(kind, value, count));
        }
        let count = self.value(2)?;
        let count = (self.machine).binary_with(Binary::And, count, (bits - 1).into());
        if let Some(operation) = operation_of(kind) {
            return Ok(self.machine.binary(operation, value, count));
        }
        let width = self.machine.constant(bits, bits.into());
        let rest = self.machine.binary(Binary::Sub, width, count);
        let low = self.machine.binary(Binary::ShiftRight, value, count);
        let high = self.machine.binary(Binary::ShiftLeft, value, rest);
        Ok(self.machine.binary(Binary::Or, low, high))
    }

    fn extended(&mut self, position: usize, from: u32) -> Computed<M> {
        let value = self.value(position)?;
        let part = self.resized(value, from, false);
        Ok(self.resized(part, self.element_bits(0), self.opcode.mnemonic.is_signed()))
    }

    /// `old` with `part` in place of its bits from `low` up.
    pub(super) fn inserted(&mut self, old: M::Value, part: M::Value, low: u32) -> Computed<M> {
        let (bits, end) = (self.machine.bits(old), low + self.machine.bits(part));
        (end <= bits).then_some(()).ok_or(Unsupported)?;
        let below = (low > 0).then(|| self.machine.extract(old, 0, low));
        let above = (end < bits).then(|| self.machine.extract(old, end, bits - end));
        self.joined(&Vec::from_iter(
            below.into_iter().chain([part]).chain(above),
        ))
    }

    fn field(&mut self) -> Computed<M> {
        use Mnemonic::*;
        let (mnemonic, bits) = (self.opcode.mnemonic, self.element_bits(0));
        let (part, low) = match (mnemonic, self.operands) {
            (Movk, [_, _, Operand::Shift(Shift::ByConstant(_, low))]) => {
                let part = self.machine.constant(16, self.immediate(1)?.into());
                (part, u32::from(*low))
            }
            (Movk, _) => (self.machine.constant(16, self.immediate(1)?.into()), 0),
            (Bfc, _) => (
                self.machine.constant(self.immediate(2)?, 0),
                self.immediate(1)?,
            ),
            (Extr, _) => {
                let (high, low, start) = (self.value(1)?, self.value(2)?, self.immediate(3)?);
                if start == 0 {
                    return Ok(low);
                }
                let rest = bits.checked_sub(start).ok_or(Unsupported)?;
                let parts = [(low, start, rest), (high, 0, start)];
                let parts = parts.map(|(value, low, bits)| self.machine.extract(value, low, bits));
                return self.joined(&parts);
            }
            _ => {
                let (value, at, width) = (self.value(1)?, self.immediate(2)?, self.immediate(3)?);
                (width > 0 && at + width <= bits)
                    .then_some(())
                    .ok_or(Unsupported)?;
                match mnemonic {
                    Bfxil | Sbfx | Ubfx => (self.machine.extract(value, at, width), 0),
                    _ => (self.machine.extract(value, 0, width), at),
                }
            }
        };
        if matches!(mnemonic, Bfc | Bfi | Bfxil | Movk) {
            let old = self.value(0)?;
            return self.inserted(old, part, low);
        }
        let wide = self.machine.extend(part, bits, mnemonic.is_signed());
        Ok(self.shifted_by(ShiftKind::Lsl, wide, low))
    }

    /// The aliases go the way of the instructions that they stand for, so that the terms agree.
    fn choice(&mut self) -> Computed<M> {
        use Mnemonic::*;
        let mnemonic = self.opcode.mnemonic;
        let (kept, other) = match mnemonic {
            Cset | Csetm => [self.machine.constant(self.element_bits(0), 0); 2].into(),
            Cinc | Cinv | Cneg => [self.value(1)?; 2].into(),
            _ => (self.value(1)?, self.value(2)?),
        };
        let changed = match mnemonic {
            Cinc | Cset | Csinc => self.machine.binary_with(Binary::Add, other, 1),
            Cinv | Csetm | Csinv => self.machine.not(other),
            Cneg | Csneg => self.negated(other),
            _ => other,
        };
        let holds = self.holds();
        let keeps = self.not_if(self.operands.len() < 3, holds);
        Ok(self.machine.select(keeps, kept, changed))
    }

    fn product(&mut self) -> Computed<M> {
        use Mnemonic::*;
        let (mnemonic, from) = (self.opcode.mnemonic, self.element_bits(1));
        let (left, right) = (self.extended(1, from)?, self.extended(2, from)?);
        let operation = match mnemonic {
            Smulh => Binary::MulHighSigned,
            Umulh => Binary::MulHighUnsigned,
            _ => Binary::Mul,
        };
        let product = self.machine.binary(operation, left, right);
        Ok(match (mnemonic, self.value(3)) {
            (Mneg | Smnegl | Umnegl, _) => self.negated(product),
            (Msub | Smsubl | Umsubl, from) => self.machine.binary(Binary::Sub, from?, product),
            (Madd | Smaddl | Umaddl, to) => self.machine.binary(Binary::Add, to?, product),
            _ => product,
        })
    }

    /// No division faults: one by zero gives zero.
    fn quotient(&mut self) -> Computed<M> {
        let (inputs, bits) = ([self.value(1)?, self.value(2)?], self.element_bits(0));
        let is_signed = self.opcode.mnemonic.is_signed();
        Ok(self.function(bits, &inputs, |it| {
            let [left, right] =
                [it[0], it[1]].map(|it| super::saturating::number(it, bits, is_signed));
            left.checked_div(right).unwrap_or(0) as u64
        }))
    }

    /// `cls`, `clz`, `cnt` or `rbit` of a register or a lane.
    pub(super) fn of_bits(&mut self, value: M::Value) -> M::Value {
        let bits = self.machine.bits(value);
        match self.opcode.mnemonic {
            Mnemonic::Cnt => self.machine.unary(Unary::CountOnes, value),
            Mnemonic::Clz => self.machine.unary(Unary::LeadingZeros, value),
            Mnemonic::Cls => {
                let signs = self.shifted_by(ShiftKind::Asr, value, bits - 1);
                let differing = self.machine.binary(Binary::Xor, value, signs);
                let alike = self.machine.unary(Unary::LeadingZeros, differing);
                self.machine.binary_with(Binary::Sub, alike, 1)
            }
            _ => self.function(bits, &[value], |it| it[0].reverse_bits() >> (64 - bits)),
        }
    }

    fn reversed_bytes(&mut self, group_bits: u32) -> Computed<M> {
        let value = self.value(1)?;
        let places = (0..self.element_bits(0)).step_by(8);
        let bytes = places.map(|low| self.machine.extract(value, low ^ (group_bits - 8), 8));
        let bytes: Vec<_> = bytes.collect();
        self.joined(&bytes)
    }
}

/// None for a rotation.
fn operation_of(kind: ShiftKind) -> Option<Binary> {
    match kind {
        ShiftKind::Lsl => Some(Binary::ShiftLeft),
        ShiftKind::Lsr => Some(Binary::ShiftRight),
        ShiftKind::Asr => Some(Binary::ShiftRightSigned),
        ShiftKind::Ror | ShiftKind::Rrx => None,
    }
}
