//! Work within each 128-bit half of a register, on columns that are not yet carried.
//!
//! Adding and subtracting before the carries leaves every factor fully carried.

use std::collections::HashMap;

use portwise_isa::x86::Mnemonic::{
    Vpaddq, Vpalignr, Vpmuludq, Vpshufd, Vpsrldq, Vpunpckhqdq, Vpunpcklqdq, Vpxor,
};
use portwise_isa::{Operand, Register};

use super::{Lanes, Value};
use crate::limbs::Multiplier;

impl Lanes<'_> {
    /// A constant with these two 64-bit lanes in each half.
    pub(crate) fn in_each_half(&mut self, name: &str, [low, high]: [u64; 2]) -> Operand {
        self.code.quadwords(name, [low, high, low, high]).into()
    }

    /// One 64-bit lane of each half, in both.
    pub(crate) fn repeat(&mut self, lanes: impl Into<Operand>, lane: usize) -> Register {
        let control = [0b01_00_01_00, 0b11_10_11_10][lane];
        self.code.vex(Vpshufd, &[lanes.into(), control.into()])
    }

    /// One 64-bit lane of each half of `first`, beside the same of `second`.
    pub(crate) fn interleave(&mut self, [first, second]: [&Operand; 2], lane: usize) -> Register {
        self.op([Vpunpcklqdq, Vpunpckhqdq][lane], first, second)
    }

    /// `(b, 0)` from `(a, b)`.
    pub(crate) fn high_lane_alone(&mut self, lanes: &Operand) -> Register {
        self.op(Vpsrldq, lanes, &8.into())
    }

    /// `(a + b, a - b)` from column `index` of `(a, b)`.
    pub(crate) fn butterfly(&mut self, index: usize, column: Register) -> Register {
        self.butterfly_with_bias(column, self.bias(index))
    }

    /// [`Self::butterfly`], kept positive by this column of a multiple of the prime.
    pub(crate) fn butterfly_with_bias(&mut self, column: Register, bias: u64) -> Register {
        let swapped = self.code.op(Vpshufd, column, 0b01_00_11_10);
        self.sum_and_difference(swapped, column, bias)
    }

    /// `bias + left + right` in the low lane of each half, and `bias + left - right` in the high.
    pub(crate) fn sum_and_difference(
        &mut self,
        left: Register,
        right: Register,
        bias: u64,
    ) -> Register {
        let high_lanes = self.in_each_half("high_lanes", [0, u64::MAX]);
        let complemented = self.code.op(Vpxor, right, high_lanes);
        // A complement is one short of a negation.
        let bias = self.in_each_half("bias", [bias, bias + 1]);
        let biased = self.code.op(Vpaddq, left, bias);
        self.code.op(Vpaddq, biased, complemented)
    }
}

/// One product in radix `2^25.5` for each half, whose two lanes sum an even column and the next.
pub(crate) struct PairedProduct {
    /// Limbs `2 k` and `2 k + 1` of the second factor, side by side.
    pairs: Vec<Operand>,
    /// By `j`, limbs `j` and `j + 1` as a row multiplies them. Those below 0 are wrapped.
    multiples: HashMap<isize, Operand>,
    /// By `k`, limbs `2 k + 1` and the next.
    straddling: HashMap<usize, Register>,
}

impl PairedProduct {
    pub(crate) fn new(pairs: Vec<Operand>) -> Self {
        Self {
            pairs,
            multiples: HashMap::new(),
            straddling: HashMap::new(),
        }
    }

    /// Columns `first` and `first + 1`. Each limb of `rows` is in both lanes of its half.
    pub(crate) fn columns(&mut self, field: &mut Lanes, rows: &Value, first: usize) -> Register {
        let terms = rows.limbs.iter().enumerate().map(|(row, limb)| {
            let multiple = self.multiple(field, first as isize - row as isize);
            [limb.clone(), multiple]
        });
        let terms: Vec<_> = terms.collect();
        field.sum_of_products(&terms)
    }

    fn multiple(&mut self, field: &mut Lanes, from: isize) -> Operand {
        if let Some(known) = self.multiples.get(&from) {
            return known.clone();
        }
        let index = from.rem_euclid(field.radix.limbs as isize) as usize;
        let is_odd = index % 2 == 1;
        let pair = match is_odd {
            true => self.straddle(field, index / 2).into(),
            false => self.pairs[index / 2].clone(),
        };
        let excess = u64::from(field.radix.prime.excess);
        let wrap = |limb: isize| if limb < 0 { excess } else { 1 };
        // Only odd rows meet an odd limb in the even column, and they meet one bit above it.
        let multiple = match [wrap(from) << u32::from(is_odd), wrap(from + 1)] {
            [1, 1] => pair,
            factors => {
                let factors = field.in_each_half("factors", factors);
                field.op(Vpmuludq, &pair, &factors).into()
            }
        };
        self.multiples.insert(from, multiple.clone());
        multiple
    }

    fn straddle(&mut self, field: &mut Lanes, pair: usize) -> Register {
        *self.straddling.entry(pair).or_insert_with(|| {
            let above = field.in_register(&self.pairs[(pair + 1) % self.pairs.len()]);
            let sources = [above.into(), self.pairs[pair].clone(), 8.into()];
            field.code.vex(Vpalignr, &sources)
        })
    }
}
