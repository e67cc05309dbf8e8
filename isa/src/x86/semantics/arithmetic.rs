//! General-purpose addition, subtraction, logic and multiplication, with each flag.

use iced_x86::Mnemonic::*;

use super::Step;
use crate::x86::{RAX, RDX};
use crate::{Binary, Flags, Machine};

impl<M: Machine> Step<'_, M> {
    pub(super) fn arithmetic(&mut self) -> Option<()> {
        match self.mnemonic {
            Add | Adc | Sub | Sbb | Cmp | Inc | Dec | Neg => self.add_or_subtract(),
            Adcx => self.add_through(Flags::CARRY),
            Adox => self.add_through(Flags::OVERFLOW),
            And | Test => self.logic(Binary::And),
            Or => self.logic(Binary::Or),
            Xor => self.logic(Binary::Xor),
            Not => {
                let value = self.get(0);
                let value = self.machine.not(value);
                self.set(0, value);
            }
            Mul | Imul => self.multiply(),
            Mulx => {
                let right = self.get(2);
                let left = self.machine.read(RDX.view(0, self.bytes(0) as u8));
                let low = self.machine.binary(Binary::Mul, left, right);
                let high = self.machine.binary(Binary::MulHighUnsigned, left, right);
                self.set(1, low);
                self.set(0, high);
            }
            Clc => self.clear_flags(Flags::CARRY),
            Stc | Cmc => {
                let old = match self.mnemonic {
                    Cmc => self.machine.flag(Flags::CARRY),
                    _ => self.machine.constant(1, 0),
                };
                let new = self.machine.not(old);
                self.machine.set_flag(Flags::CARRY, new);
            }
            _ => return Option::None,
        }
        Some(())
    }

    /// Both operands, or zeros where they are one register and so cancel.
    fn cancelling_operands(&mut self, cancels: bool) -> (M::Value, M::Value) {
        if cancels && self.operands[0] == self.operands[1] {
            let zero = self.machine.constant(8 * self.bytes(0), 0);
            return (zero, zero);
        }
        (self.get(0), self.get(1))
    }

    fn add_or_subtract(&mut self) {
        let bits = 8 * self.bytes(0);
        let (left, right) = match self.mnemonic {
            Inc | Dec => (self.get(0), self.machine.constant(bits, 1)),
            Neg => (self.machine.constant(bits, 0), self.get(0)),
            mnemonic => self.cancelling_operands(matches!(mnemonic, Sub | Sbb)),
        };
        let carry = match self.mnemonic {
            Adc | Sbb => self.machine.flag(Flags::CARRY),
            _ => self.machine.constant(1, 0),
        };
        let [result, carry, overflow] = match self.mnemonic {
            Add | Adc | Inc => self.machine.add_with_carry(left, right, carry),
            _ => self.subtract_with_borrow(left, right, carry),
        };
        let nibbles = [left, right, result].map(|each| self.machine.extract(each, 4, 1));
        let adjust = self.machine.binary(Binary::Xor, nibbles[0], nibbles[1]);
        let adjust = self.machine.binary(Binary::Xor, adjust, nibbles[2]);
        if self.mnemonic != Cmp {
            self.set(0, result);
        }
        if !matches!(self.mnemonic, Inc | Dec) {
            self.machine.set_flag(Flags::CARRY, carry);
        }
        self.machine.set_flag(Flags::OVERFLOW, overflow);
        self.machine.set_flag(Flags::ADJUST, adjust);
        self.describe(result, Flags::ALL);
    }

    fn subtract_with_borrow(
        &mut self,
        left: M::Value,
        right: M::Value,
        borrow: M::Value,
    ) -> [M::Value; 3] {
        let (machine, operands) = (&mut *self.machine, [left, right, borrow]);
        let partial = machine.binary(Binary::Sub, left, right);
        let borrow = machine.extend(borrow, machine.bits(left), false);
        let difference = machine.binary(Binary::Sub, partial, borrow);
        let [left, right, top] = [left, right, difference].map(|each| machine.sign(each));
        let differ = machine.binary(Binary::Xor, left, right);
        let borrow_from_top = machine.binary(Binary::Xor, differ, top);
        let borrow = machine.select(differ, right, borrow_from_top);
        let overflow = machine.binary(Binary::Xor, borrow, borrow_from_top);
        [
            difference,
            machine.carry_of(borrow, operands, true),
            overflow,
        ]
    }

    /// `adcx` and `adox`, which carry through one flag and keep the others.
    fn add_through(&mut self, flag: Flags) {
        let (left, right, carry) = (self.get(0), self.get(1), self.machine.flag(flag));
        let [sum, carry, _] = self.machine.add_with_carry(left, right, carry);
        self.set(0, sum);
        self.machine.set_flag(flag, carry);
    }

    fn logic(&mut self, operation: Binary) {
        let (left, right) = self.cancelling_operands(operation == Binary::Xor);
        let result = self.machine.binary(operation, left, right);
        if self.mnemonic != Test {
            self.set(0, result);
        }
        self.clear_flags(Flags::CARRY | Flags::OVERFLOW);
        self.undefine_flags(Flags::ADJUST, result);
        self.describe(result, Flags::ALL);
    }

    fn multiply(&mut self) {
        let bytes = self.bytes(0) as u8;
        let (left, right) = match self.operands.len() {
            1 => (self.machine.read(RAX.view(0, bytes)), self.get(0)),
            count => (self.get(count - 2), self.get(count - 1)),
        };
        let low = self.machine.binary(Binary::Mul, left, right);
        let (operation, high_if_it_fits) = match self.mnemonic {
            Mul => (
                Binary::MulHighUnsigned,
                self.machine.constant(8 * self.bytes(0), 0),
            ),
            _ => (
                Binary::MulHighSigned,
                self.machine.binary_with(Binary::ShiftRightSigned, low, 64),
            ),
        };
        let high = self.machine.binary(operation, left, right);
        if self.operands.len() > 1 {
            self.set(0, low);
        } else {
            let upper = if bytes == 1 {
                RAX.view(1, 1)
            } else {
                RDX.view(0, bytes)
            };
            self.set_register(RAX.view(0, bytes), low);
            self.set_register(upper, high);
        }
        let fits = self.machine.binary(Binary::Equal, high, high_if_it_fits);
        let overflows = self.machine.not(fits);
        self.machine.set_flag(Flags::CARRY, overflows);
        self.machine.set_flag(Flags::OVERFLOW, overflows);
        self.undefine_flags(!(Flags::CARRY | Flags::OVERFLOW), low);
    }
}
