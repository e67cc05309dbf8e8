//! A product in radix `2^25.5` from three of half the length: of the even limbs, of the odd limbs,
//! and of their sums. Each of those has limbs 51 bits apart, so that no term needs doubling.

use portwise_isa::Register;
use portwise_isa::x86::Mnemonic::{Vpaddq, Vpsllq, Vpsubq};

use super::{Field, Lanes, Value, factors};
use crate::limbs::{Multiplier, Radix};

const EVEN: usize = 0;
const ODD: usize = 1;
const BOTH: usize = 2;

/// A factor's even limbs, its odd limbs, and their sums. No limb may be negative.
pub(crate) struct Thirds([Value; 3]);

impl Thirds {
    pub(crate) fn of(field: &mut Lanes, value: &Value) -> Self {
        let every_other = |first: usize| value.limbs[first..].iter().step_by(2).cloned();
        let [even, odd] = [EVEN, ODD].map(|first| Value::new(every_other(first)));
        let both = field.add(&even, &odd);
        Self([even, odd, both])
    }
}

/// A product whose columns are summed when they are asked for.
pub(crate) struct KaratsubaProduct<'a> {
    radix: Radix,
    factors: [&'a Thirds; 2],
    columns: [Vec<Option<Register>>; 3],
}

impl<'a> KaratsubaProduct<'a> {
    /// The limbs of `right` are wrapped, so they may be at most twice as large as carried ones.
    pub(crate) fn new(radix: Radix, left: &'a Thirds, right: &'a Thirds) -> Self {
        let limbs = radix.limbs / 2;
        Self {
            radix: Radix { limbs, ..radix },
            factors: [left, right],
            columns: std::array::from_fn(|_| vec![None; limbs]),
        }
    }

    /// The product itself.
    pub(crate) fn carried(mut self, field: &mut Lanes) -> Value {
        field.carry(|field, index| {
            let column = self.column(field, index);
            if index % 2 == 0 {
                return column;
            }
            // The odd columns alone can hold a multiple of the prime.
            let bias = self.radix.limb_of_prime(index / 2) << (62 - self.radix.size(0));
            let bias = field.splat("odd_bias", bias);
            field.code.op(Vpaddq, column, bias)
        })
    }

    /// The ranges of its three parts do not show that an odd column is positive: add a bias to it.
    pub(crate) fn column(&mut self, field: &mut Lanes, index: usize) -> Register {
        let half = index / 2;
        let even = self.part(field, EVEN, half);
        if index % 2 == 1 {
            let odd = self.part(field, ODD, half);
            let apart = field.code.op(Vpaddq, even, odd);
            let both = self.part(field, BOTH, half);
            return field.code.op(Vpsubq, both, apart);
        }
        // Two odd limbs meet one bit above an even column.
        let odd = self.part(field, ODD, self.radix.previous(half));
        let wrap = if half == 0 {
            self.radix.prime.excess
        } else {
            1
        };
        let shifts = (0..u32::BITS).filter(|bit| wrap >> bit & 1 == 1);
        shifts.fold(even, |sum, bit| {
            let term = match bit {
                0 => field.code.op(Vpaddq, odd, odd),
                _ => field.code.op(Vpsllq, odd, i64::from(bit + 1)),
            };
            field.code.op(Vpaddq, sum, term)
        })
    }

    fn part(&mut self, field: &mut Lanes, third: usize, column: usize) -> Register {
        *self.columns[third][column].get_or_insert_with(|| {
            let values = self.factors.map(|factor| &factor.0[third]);
            let terms = self.radix.product_terms(column).into_iter();
            let pairs: Vec<_> = terms.map(|term| factors(field, values, term)).collect();
            field.sum_of_products(&pairs)
        })
    }
}

impl Lanes<'_> {
    /// `(a + b, a - b)` in each half, where `(a, b)` is the product.
    pub(crate) fn mixed_product(&mut self, left: &Value, right: &Value) -> Value {
        let [left, right] = [left, right].map(|value| Thirds::of(self, value));
        let mut product = KaratsubaProduct::new(self.radix, &left, &right);
        self.carry(|field, index| {
            let column = product.column(field, index);
            field.butterfly(index, column)
        })
    }
}
