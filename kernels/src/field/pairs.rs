//! Moves between the two lanes of an `xmm` register, for formulas that pair their products.
//!
//! A register then holds a sum beside a difference, so differences are padded to stay unsigned.

use portwise_isa::x86::Mnemonic::*;
use portwise_isa::{Operand, Register};

use super::{Lanes, Value};

/// The immediate that picks these four 32-bit lanes.
fn control(quarters: [i64; 4]) -> Operand {
    let fields = quarters.iter().rev();
    fields.fold(0, |bits, quarter| bits << 2 | quarter).into()
}

impl Lanes<'_> {
    /// A value made limb by limb.
    pub(crate) fn each_limb(
        &mut self,
        mut limb: impl FnMut(&mut Self, usize) -> Register,
    ) -> Value {
        Value::new((0..self.radix.limbs).map(|index| limb(self, index)))
    }

    /// Two of the four 32-bit lanes of `limb`, placed where the multiplier reads them.
    pub(crate) fn spread(&mut self, limb: &Operand, [first, second]: [i64; 2]) -> Register {
        let sources = [limb.clone(), control([first, first, second, second])];
        self.code.vex(Vpshufd, &sources)
    }

    /// A 32-bit lane of one limb twice, then one of another limb twice.
    pub(crate) fn gather(&mut self, [low, high]: [(&Operand, i64); 2]) -> Register {
        let quarters = control([low.1, low.1, high.1, high.1]);
        let sources = [self.in_register(low.0).into(), high.0.clone(), quarters];
        self.code.vex(Vshufps, &sources)
    }

    /// A 64-bit lane of one limb beside one of another.
    pub(crate) fn pair_limbs(&mut self, [low, high]: [(&Operand, i64); 2]) -> Register {
        let lanes = (low.1 | high.1 << 1).into();
        let sources = [self.in_register(low.0).into(), high.0.clone(), lanes];
        self.code.vex(Vshufpd, &sources)
    }

    /// A lane of one value beside a lane of another.
    pub(crate) fn pair(&mut self, halves: [(&Value, i64); 2]) -> Value {
        self.each_limb(|field, index| {
            field.pair_limbs(halves.map(|(value, lane)| (value.limb(index), lane)))
        })
    }

    /// `left + sign * right` in each 32-bit lane of limb `index`.
    /// A difference gets `padding` times the prime added.
    pub(crate) fn combine(
        &mut self,
        index: usize,
        [left, right]: [&Operand; 2],
        signs: [i32; 4],
        padding: u32,
    ) -> Register {
        let mut constant = |name: &str, lanes: [u32; 4]| -> Operand {
            let bytes = lanes.map(u32::to_le_bytes).concat();
            self.code.constant(name, bytes).into()
        };
        let pad = padding * self.radix.limb_of_prime(index) as u32;
        let pads = constant("pad", signs.map(|sign| if sign < 0 { pad } else { 0 }));
        let signs = constant("signs", signs.map(i32::cast_unsigned));
        let padded = self.op(Vpaddd, left, &pads);
        let signed = self.op(Vpsignd, right, &signs);
        self.code.op(Vpaddd, padded, signed)
    }

    /// `(a + b, a - b)` from the carried `(a, b)`.
    pub(crate) fn padded_sum_and_difference(&mut self, value: &Value) -> Value {
        self.each_limb(|field, index| {
            let limb = field.in_register(value.limb(index)).into();
            let swapped = field.spread(&limb, [2, 0]).into();
            field.combine(index, [&swapped, &limb], [1, 0, -1, 0], 2)
        })
    }
}
