//! Products and carries of two field elements at once.

use portwise_isa::Register;
use portwise_isa::arm::{high, low};

use super::glue::Constants;
use super::{RADIX, TABLE, TABLE_ROWS, argument};
use crate::Options;
use crate::builder::Builder;
use crate::limbs::{Factor, Multiplier, multiple};

/// The limbs to carry from, in order. Both chains end in limb 4, which then needs no mask, and
/// return only to limbs of 25 bits, which share one.
pub(super) const PRODUCT_CHAIN: &[usize] = &[3, 4, 0, 1, 2, 3];
pub(super) const SCALING_CHAIN: &[usize] = &[4, 0, 1, 2, 3];

/// Two field elements: limbs 0 and 2 and limbs 1 and 3 in Q registers, and limb 4 in a D register.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub even: Register,
    pub odd: Register,
    pub top: Register,
}

impl Pair {
    pub(super) fn registers(self) -> [Register; 3] {
        [self.even, self.odd, self.top]
    }

    fn limbs(self) -> [Register; 5] {
        [
            low(self.even),
            low(self.odd),
            high(self.even),
            high(self.odd),
            self.top,
        ]
    }
}

/// The factors whose products add up to one limb.
type Column = Vec<[Register; 2]>;

/// Gathers each column's factors, so that columns can be computed in the order of the carries.
struct Columns;

impl Multiplier for Columns {
    type Limb = Register;
    type Sum = Column;

    fn double(&mut self, _: &Register) -> Register {
        unreachable!("doubled limbs are supplied, two to a register")
    }

    fn wrap(&mut self, limb: &Register) -> Register {
        *limb
    }

    fn sum_of_products(&mut self, pairs: &[[Register; 2]]) -> Column {
        pairs.to_vec()
    }
}

pub(super) struct Field<'a> {
    pub code: &'a mut Builder,
    pub constants: Constants,
    accumulates: bool,
    aligns: bool,
}

impl<'a> Field<'a> {
    pub(super) fn new(code: &'a mut Builder, options: &Options) -> Self {
        Self {
            code,
            constants: Constants::default(),
            accumulates: options.is("carry", "accumulate"),
            aligns: options.is("scale", "aligned"),
        }
    }

    pub(super) fn product(&mut self, name: &str, left: Pair, right: Pair) -> Pair {
        self.code.topic(name);
        let mut left = self.with_doubles(left);
        let columns = RADIX.product(&mut Columns, &mut left, &mut Factor::new(right.limbs()));
        let top = low(self.code.quad());
        self.sum_and_carry(&columns, PRODUCT_CHAIN, top)
    }

    pub(super) fn square(&mut self, name: &str, factor: Pair) -> Pair {
        self.code.topic(name);
        let columns = RADIX.square(&mut Columns, &mut self.with_doubles(factor));
        let top = low(self.code.quad());
        self.sum_and_carry(&columns, PRODUCT_CHAIN, top)
    }

    /// The product by one half of the difference, whose doubled limbs are in the table too.
    pub(super) fn times_difference(&mut self, factor: Pair, half: usize, top: Register) -> Pair {
        let mut difference = Factor::new(Vec::<Register>::new());
        for (index, rows) in TABLE_ROWS.chunks(2).enumerate() {
            let both = self
                .code
                .load_quad(argument(TABLE), half * TABLE_ROWS.len() / 2 + index);
            difference.supply(rows[0], low(both));
            difference.supply(rows[1], high(both));
        }
        let columns = RADIX.product(
            &mut Columns,
            &mut difference,
            &mut Factor::new(factor.limbs()),
        );
        self.sum_and_carry(&columns, PRODUCT_CHAIN, top)
    }

    /// Replaces `kept` by `other` where `mask` is set.
    pub(super) fn select(&mut self, kept: Pair, other: Pair, mask: Register) {
        for (kept, other) in kept.registers().into_iter().zip(other.registers()) {
            self.code
                .neon("vbit", &[kept, other, mask.view(0, kept.bytes)]);
        }
    }

    /// The product by one half of four small constants.
    pub(super) fn scale(
        &mut self,
        factor: Pair,
        constants: [i64; 4],
        half: usize,
        top: Register,
    ) -> Pair {
        let shifts = [0, 1].map(|limb| u32::from(self.aligns) * alignment(limb));
        let lanes =
            std::array::from_fn(|lane| (constants[2 * half + lane % 2] << shifts[lane / 2]) as i32);
        let shifted = self.constant(lanes);
        let by_size = |index| {
            if RADIX.size(index) == RADIX.size(0) {
                low(shifted)
            } else {
                high(shifted)
            }
        };
        let limbs = factor.limbs().into_iter().enumerate();
        let columns: Vec<_> = limbs
            .map(|(index, limb)| vec![[limb, by_size(index)]])
            .collect();
        if self.aligns {
            self.sum_and_split(&columns, top)
        } else {
            self.sum_and_carry(&columns, SCALING_CHAIN, top)
        }
    }

    fn constant(&mut self, lanes: [i32; 4]) -> Register {
        let index = self.constants.entry(lanes);
        self.code.load_quad(argument(TABLE), index)
    }

    fn with_doubles(&mut self, pair: Pair) -> Factor<Register> {
        let odd = self.code.neon_op("vadd.i32", pair.odd, pair.odd);
        let even = self.code.quad();
        let limbs = pair.limbs();
        let mut factor = Factor::new(limbs);
        for (index, doubled) in [
            (1, low(odd)),
            (2, low(even)),
            (3, high(odd)),
            (4, high(even)),
        ] {
            if doubled.same_whole(even) {
                self.code
                    .neon("vadd.i32", &[doubled, limbs[index], limbs[index]]);
            }
            factor.supply(multiple(index, true, false), doubled);
        }
        factor
    }

    fn sum(&mut self, column: &Column) -> Register {
        let sum = self.code.neon_op("vmull.s32", column[0][0], column[0][1]);
        for &[left, right] in &column[1..] {
            self.code.neon("vmlal.s32", &[sum, left, right]);
        }
        sum
    }

    /// Computes the columns in the order of the chain, which follows two columns behind.
    fn sum_and_carry(&mut self, columns: &[Column], chain: &[usize], top: Register) -> Pair {
        let mut sums = [top; 5];
        for turn in 0..chain.len() + 2 {
            if let Some(&index) = chain[..RADIX.limbs].get(turn) {
                sums[index] = self.sum(&columns[index]);
            }
            if let Some(link) = turn.checked_sub(2) {
                let from = chain[link];
                let grows_again = chain[link..].contains(&RADIX.previous(from));
                self.carry(from, sums[from], sums[RADIX.next(from)], grows_again);
            }
        }
        let pair = Pair {
            even: self.code.quad(),
            odd: self.code.quad(),
            top,
        };
        for (limb, sum) in pair.limbs().into_iter().zip(sums) {
            self.code.neon("vmovn.i64", &[limb, sum]);
        }
        if self.accumulates {
            for (index, both) in [pair.even, pair.odd].into_iter().enumerate() {
                let excess = i64::from(u32::MAX << RADIX.size(index));
                self.code.arm("vbic.i32", &[both.into(), excess.into()]);
            }
        }
        pair
    }

    /// When accumulating, a limb that takes no further carry is masked later, in 32 bits.
    fn carry(&mut self, index: usize, from: Register, to: Register, grows_again: bool) {
        let size = RADIX.size(index);
        let count = i64::from(size).into();
        if self.accumulates {
            self.code.arm("vsra.s64", &[to.into(), from.into(), count]);
        } else {
            let carry = self.code.quad();
            self.code
                .arm("vshr.s64", &[carry.into(), from.into(), count]);
            self.code.neon("vadd.i64", &[to, to, carry]);
        }
        if grows_again || !self.accumulates {
            let bits = (1 << size) - 1;
            let mask = self.constant([bits, 0, bits, 0]);
            self.code.neon("vand", &[from, from, mask]);
        }
    }

    /// For products that are shifted by their [`alignment`]: the high word of each is its carry,
    /// so the load-store unit's permutes do the splitting, and all limbs carry at once.
    fn sum_and_split(&mut self, columns: &[Column], top: Register) -> Pair {
        let [even, odd_carries, odd, other_carries, last] = [0, 2, 1, 3, 4].map(|index| {
            let sum = self.sum(&columns[index]);
            self.code.neon("vtrn.32", &[low(sum), high(sum)]);
            sum
        });
        let code = &mut *self.code;
        code.neon("vswp", &[high(even), low(odd_carries)]);
        code.neon("vswp", &[high(odd), low(other_carries)]);
        let (even_carries, into_top) = (code.quad(), high(other_carries));
        code.arm(
            "vext.8",
            &[
                even_carries.into(),
                last.into(),
                other_carries.into(),
                8.into(),
            ],
        );
        // A move that leaves the arithmetic unit free.
        code.arm(
            "vext.8",
            &[top.into(), into_top.into(), into_top.into(), 0.into()],
        );
        let pair = Pair {
            even: even_carries,
            odd: odd_carries,
            top,
        };
        for (carries, (rest, index)) in
            pair.registers()
                .into_iter()
                .zip([(even, 0), (odd, 1), (low(last), 4)])
        {
            let count = i64::from(alignment(index));
            code.arm("vsra.u32", &[carries.into(), rest.into(), count.into()]);
        }
        pair
    }
}

/// The shift that puts the top of limb `index` at the middle of a 64-bit lane.
pub(super) fn alignment(index: usize) -> u32 {
    32 - RADIX.size(index)
}
