//! One field element in general registers, multiplied by `mul` and summed by `add` and `adc`.

use portwise_isa::x86::Mnemonic::{
    self, Adc, Add, And, Cmovne, Imul, Mov, Mul, Shld, Shr, Sub, Test,
};
use portwise_isa::x86::{RAX, RDX};
use portwise_isa::{Address, Operand, Register, RegisterClass};

use super::{Field, Value, factors};
use crate::builder::Builder;
use crate::limbs::{Multiple, Multiplier, Radix};

pub(crate) struct Words<'a> {
    code: &'a mut Builder,
    radix: Radix,
}

/// A 128-bit sum.
#[derive(Clone, Copy)]
pub(crate) struct Wide {
    pub low: Register,
    pub high: Register,
}

impl<'a> Words<'a> {
    pub(crate) fn new(code: &'a mut Builder, radix: Radix) -> Self {
        Self { code, radix }
    }

    pub(super) fn update(
        &mut self,
        mnemonic: Mnemonic,
        target: Register,
        source: impl Into<Operand>,
    ) {
        self.code.x86(mnemonic, vec![target.into(), source.into()]);
    }

    pub(super) fn copy(&mut self, source: impl Into<Operand>) -> Register {
        let copy = self.code.register(RegisterClass::General, 8);
        self.update(Mov, copy, source);
        copy
    }

    fn combined(&mut self, mnemonic: Mnemonic, left: &Operand, right: &Operand) -> Register {
        let result = self.copy(left.clone());
        self.update(mnemonic, result, right.clone());
        result
    }

    pub(super) fn constant(&mut self, name: &str, value: u64) -> Operand {
        self.code.constant(name, value.to_le_bytes().into()).into()
    }

    fn accumulate(&mut self, sum: Wide, low: impl Into<Operand>, high: impl Into<Operand>) {
        self.update(Add, sum.low, low);
        self.update(Adc, sum.high, high);
    }

    fn sum_of_terms(&mut self, values: [&Value; 2], terms: Vec<[Multiple; 2]>) -> Wide {
        let pairs = terms.into_iter().map(|term| factors(self, values, term));
        let pairs: Vec<_> = pairs.collect();
        self.sum_of_products(&pairs)
    }

    /// One column of a product, with no carries.
    pub(crate) fn column(&mut self, values: [&Value; 2], index: usize) -> Wide {
        self.sum_of_terms(values, self.radix.product_terms(index))
    }

    /// Carries columns in one chain, asking for each just before the chain reaches it.
    fn carry(&mut self, mut column: impl FnMut(&mut Self, usize) -> Wide) -> Value {
        let mut limbs: Vec<Register> = Vec::new();
        let mut carry = None;
        for index in 0..self.radix.limbs {
            let sum = column(self, index);
            if let Some(carry) = carry {
                self.accumulate(sum, carry, 0);
            }
            let kept = i64::from(64 - self.radix.size(index)).into();
            self.code
                .x86(Shld, vec![sum.high.into(), sum.low.into(), kept]);
            self.keep_limb(sum.low, index);
            limbs.push(sum.low);
            carry = Some(sum.high);
        }
        if let Some(Operand::Register(wrapped)) = carry.map(|carry| self.wrap(&carry.into())) {
            self.update(Add, wrapped, limbs[0]);
            limbs[0] = self.copy(wrapped);
            self.keep_limb(limbs[0], 0);
            self.update(Shr, wrapped, i64::from(self.radix.size(0)));
            self.update(Add, limbs[1], wrapped);
        }
        Value::new(limbs)
    }

    fn keep_limb(&mut self, word: Register, index: usize) {
        let size = self.radix.size(index);
        let mask = self.constant(&format!("mask{size}"), (1 << size) - 1);
        self.update(And, word, mask);
    }
}

impl Field for Words<'_> {
    fn code(&mut self) -> &mut Builder {
        self.code
    }

    fn add(&mut self, left: &Value, right: &Value) -> Value {
        let pairs = left.limbs.iter().zip(&right.limbs);
        Value::new(pairs.map(|(left, right)| self.combined(Add, left, right)))
    }

    fn subtract(&mut self, left: &Value, right: &Value) -> Value {
        Value::new((0..self.radix.limbs).map(|index| {
            let pad = self.constant("pad", 2 * self.radix.limb_of_prime(index));
            let difference = self.combined(Add, left.limb(index), &pad);
            self.update(Sub, difference, right.limb(index).clone());
            difference
        }))
    }

    fn multiply(&mut self, left: &Value, right: &Value) -> Value {
        self.carry(|field, index| field.column([left, right], index))
    }

    fn square(&mut self, value: &Value) -> Value {
        self.carry(|field, index| field.sum_of_terms([value; 2], field.radix.square_terms(index)))
    }

    fn scale_and_add(&mut self, value: &Value, factor: u32, addend: &Value) -> Value {
        self.carry(|field, index| {
            let pair = [i64::from(factor).into(), value.limb(index).clone()];
            let sum = field.sum_of_products(&[pair]);
            field.accumulate(sum, addend.limb(index).clone(), 0);
            sum
        })
    }

    fn select(&mut self, flags: &Address, clear: &Value, set: &Value) -> Value {
        let flag = self.code.register(RegisterClass::General, 4);
        self.update(Mov, flag, flags.clone());
        self.update(Test, flag, flag);
        let pairs = clear.limbs.iter().zip(&set.limbs);
        Value::new(pairs.map(|(clear, set)| self.combined(Cmovne, clear, set)))
    }

    fn store(&mut self, address: Address, limb: &Operand) {
        let limb = limb.register().unwrap_or_else(|| self.copy(limb.clone()));
        self.code.x86(Mov, vec![address.into(), limb.into()]);
    }
}

impl Multiplier for Words<'_> {
    type Limb = Operand;
    type Sum = Wide;

    fn double(&mut self, limb: &Operand) -> Operand {
        let doubled = self.copy(limb.clone());
        self.update(Add, doubled, doubled);
        doubled.into()
    }

    fn wrap(&mut self, limb: &Operand) -> Operand {
        let wrapped = self.code.register(RegisterClass::General, 8);
        let excess = i64::from(self.radix.prime.excess).into();
        self.code
            .x86(Imul, vec![wrapped.into(), limb.clone(), excess]);
        wrapped.into()
    }

    fn sum_of_products(&mut self, pairs: &[[Operand; 2]]) -> Wide {
        let multiply = |field: &mut Self, [left, right]: &[Operand; 2]| {
            field.update(Mov, RAX, left.clone());
            field.code.x86(Mul, vec![right.clone()]);
        };
        multiply(self, &pairs[0]);
        let sum = Wide {
            low: self.copy(RAX),
            high: self.copy(RDX),
        };
        for pair in &pairs[1..] {
            multiply(self, pair);
            self.accumulate(sum, RAX, RDX);
        }
        sum
    }
}
