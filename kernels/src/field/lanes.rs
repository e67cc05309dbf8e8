//! One field element in each 64-bit lane, multiplied by `vpmuludq` or `vpmuldq`.
//!
//! Only the low half of an uncarried limb counts. Where factors are wrapped, differences stay
//! signed, which keeps them as small as their operands; a product that may be negative gets a
//! multiple of the prime added. Elsewhere that multiple pads each difference, and nothing is signed.

use portwise_isa::x86::Mnemonic::{self, *};
use portwise_isa::{Address, Operand, Register};

use super::{Field, Value, factors};
use crate::builder::Builder;
use crate::limbs::{Multiple, Multiplier, Radix};

/// The bits of a factor that the multiplier reads.
const FACTOR_BITS: u32 = 32;

pub(crate) struct Lanes<'a> {
    pub code: &'a mut Builder,
    pub radix: Radix,
    /// How many chains of carries run side by side, each over its share of the limbs.
    pub chains: usize,
    /// The product in hand has a signed factor.
    is_signed: bool,
}

/// A product whose columns are summed when they are asked for.
pub(crate) struct Product<'a> {
    values: [&'a Value; 2],
    terms: fn(Radix, usize) -> Vec<[Multiple; 2]>,
    /// For each column, the sum of the terms that have yet to be multiplied by the excess.
    upper: Vec<Option<Register>>,
    /// For each column of the double-length product, what [`Lanes::surplus`] found.
    surplus: Vec<Option<Vec<[Register; 2]>>>,
}

impl Product<'_> {
    /// The terms of a column of the double-length product, in groups whose sums fit a lane.
    fn groups(&self, radix: Radix, column: usize) -> Vec<Vec<[Multiple; 2]>> {
        let span = self.values[0].span * self.values[1].span;
        let room = (1 << (u64::BITS - 2 * radix.size(0))) - 1;
        let (mut groups, mut used) = (vec![Vec::new()], 0);
        for [left, mut right] in (self.terms)(radix, column % radix.limbs) {
            if std::mem::take(&mut right.is_wrapped) != (column >= radix.limbs) {
                continue;
            }
            let size = span << (u32::from(left.is_doubled) + u32::from(right.is_doubled));
            if used + size > room {
                groups.push(Vec::new());
                used = 0;
            }
            used += size;
            let last = groups.len() - 1;
            groups[last].push([left, right]);
        }
        groups
    }
}

impl<'a> Lanes<'a> {
    pub(crate) fn new(code: &'a mut Builder, radix: Radix) -> Self {
        Self {
            code,
            radix,
            chains: 1,
            is_signed: false,
        }
    }

    pub(crate) fn in_register(&mut self, limb: &Operand) -> Register {
        let load = || self.code.vex(Vmovdqa, std::slice::from_ref(limb));
        limb.register().unwrap_or_else(load)
    }

    /// An instruction with two sources, either of which may be in memory.
    pub(crate) fn op(&mut self, mnemonic: Mnemonic, left: &Operand, right: &Operand) -> Register {
        let left = self.in_register(left);
        self.code.op(mnemonic, left, right.clone())
    }

    /// A constant with `value` in every 64-bit lane.
    pub(crate) fn splat(&mut self, name: &str, value: u64) -> Operand {
        self.code.quadwords(name, [value; 4]).into()
    }

    fn limbwise(&mut self, mnemonic: Mnemonic, left: &Value, right: &Value) -> Value {
        let pairs = left.limbs.iter().zip(&right.limbs);
        Value::new(pairs.map(|(left, right)| self.early(|field| field.op(mnemonic, left, right))))
    }

    /// Emits a limb's instructions as soon as their operands are made, and so still in registers.
    /// Where the decoders set the pace, a spill costs as much as a product and its addition.
    fn early<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.code.position();
        let result = emit(self);
        if self.is_unsigned() {
            self.code.hoist(start);
        }
        result
    }

    /// The columns of a product, with no carries.
    pub(crate) fn columns(&mut self, left: &Value, right: &Value) -> Value {
        let mut product = self.begin_product(left, right);
        Value::new((0..self.radix.limbs).map(|index| self.column(&mut product, index)))
    }

    /// For [`Self::column`].
    pub(crate) fn begin_product<'v>(&mut self, left: &'v Value, right: &'v Value) -> Product<'v> {
        self.begin([left, right], Radix::product_terms)
    }

    /// For [`Self::column`].
    pub(crate) fn begin_square<'v>(&mut self, value: &'v Value) -> Product<'v> {
        self.begin([value, value], Radix::square_terms)
    }

    fn begin<'v>(
        &mut self,
        values: [&'v Value; 2],
        terms: fn(Radix, usize) -> Vec<[Multiple; 2]>,
    ) -> Product<'v> {
        self.is_signed = values.iter().any(|value| value.is_signed);
        Product {
            values,
            terms,
            upper: vec![None; self.radix.limbs],
            surplus: vec![None; 2 * self.radix.limbs],
        }
    }

    /// Whether a limb, and the sum of two, still fit the multiplier once multiplied by the excess.
    /// If not, the terms that wrap are summed first and multiplied by it afterwards.
    fn wraps_factors(&self) -> bool {
        u64::from(self.radix.prime.excess) << (self.radix.size(0) + 1) < 1 << FACTOR_BITS
    }

    /// Whether differences are padded rather than signed. Loops with such wide limbs outgrow the
    /// µop cache, and before Skylake `vpmuldq` has to be decoded alone.
    pub(crate) fn is_unsigned(&self) -> bool {
        !self.wraps_factors()
    }

    /// One limb of `times` the prime, plus `addend`.
    pub(crate) fn pad(&mut self, index: usize, times: u32, addend: i32) -> Operand {
        let pad = self.radix.limb_of_prime(index) * u64::from(times);
        self.splat("pad", pad.wrapping_add_signed(addend.into()))
    }

    fn sum_of_terms(&mut self, product: &Product, terms: &[[Multiple; 2]]) -> Register {
        let pairs = terms
            .iter()
            .map(|&term| factors(self, product.values, term));
        let pairs: Vec<_> = pairs.collect();
        self.sum_of_products(&pairs)
    }

    /// One column of a product, with no carry.
    pub(crate) fn column(&mut self, product: &mut Product, index: usize) -> Register {
        if self.wraps_factors() {
            let terms = (product.terms)(self.radix, index);
            let sum = self.sum_of_terms(product, &terms);
            return self.biased(sum, index);
        }
        let mut sum = self.long_column(product, index);
        // Each half of an upper column is a factor of its own, so no chain of carries is needed.
        if index > 0 {
            let upper = self.upper_column(product, index - 1);
            let high = self.high_half_times_excess(upper, index - 1);
            sum = self.code.op(Vpaddq, sum, high);
        }
        if index + 1 < self.radix.limbs {
            let upper = self.upper_column(product, index);
            let low = self.times_excess(upper, 0, Vpmuludq);
            sum = self.code.op(Vpaddq, sum, low);
        }
        sum
    }

    fn upper_column(&mut self, product: &mut Product, index: usize) -> Register {
        if let Some(known) = product.upper[index] {
            return known;
        }
        let sum = self.long_column(product, self.radix.limbs + index);
        *product.upper[index].insert(sum)
    }

    /// A column of the double-length product.
    fn long_column(&mut self, product: &mut Product, column: usize) -> Register {
        let sum = self.sum_of_terms(product, &product.groups(self.radix, column)[0]);
        let own = self.surplus(product, column).into_iter();
        let below = column.checked_sub(1);
        let below = below.map_or_else(Vec::new, |below| self.surplus(product, below));
        let parts = own.map(|[low, _]| low);
        let parts = parts.chain(below.into_iter().map(|[_, high]| high));
        parts.fold(sum, |sum, part| self.code.op(Vpaddq, sum, part))
    }

    /// The terms for which a column has no room, as low bits and a carry. Only the middle columns
    /// of a product of two differences have any, so this is cheaper than carrying a difference.
    fn surplus(&mut self, product: &mut Product, column: usize) -> Vec<[Register; 2]> {
        if let Some(known) = &product.surplus[column] {
            return known.clone();
        }
        let size = self.radix.size(column % self.radix.limbs);
        let groups = product.groups(self.radix, column);
        let parts = groups[1..].iter().map(|terms| {
            let sum = self.sum_of_terms(product, terms);
            let low = self.low_bits(sum, size);
            [low, self.code.op(Vpsrlq, sum, i64::from(size))]
        });
        let parts = parts.collect();
        product.surplus[column].insert(parts).clone()
    }

    /// Only the second factor can be read straight from memory.
    fn product_of_limbs(&mut self, [left, right]: &[Operand; 2]) -> Register {
        match left {
            Operand::Register(_) => self.op(self.multiplier(), left, right),
            _ => self.op(self.multiplier(), right, left),
        }
    }

    fn multiplier(&self) -> Mnemonic {
        if self.is_signed { Vpmuldq } else { Vpmuludq }
    }

    /// The low half of `limb`, times the prime's excess, times `2^shift`.
    fn times_excess(&mut self, limb: Register, shift: u32, multiplier: Mnemonic) -> Register {
        let factor = u64::from(self.radix.prime.excess) << shift;
        let factor = self.splat(&format!("times{factor}"), factor);
        self.code.op(multiplier, limb, factor)
    }

    /// What the high half of column `index` is worth in the next, times the excess.
    /// A shuffle brings it down, because older cores shift on the multiplier's port.
    fn high_half_times_excess(&mut self, column: Register, index: usize) -> Register {
        let high = self.code.op(Vpshufd, column, 0b11_11_01_01);
        self.times_excess(high, FACTOR_BITS - self.radix.size(index), Vpmuludq)
    }

    /// Lifts a signed column by about `2^63`, since there is no arithmetic shift to carry it with.
    fn biased(&mut self, column: Register, index: usize) -> Register {
        if !self.is_signed {
            return column;
        }
        let bias = self.splat(&format!("bias{index}"), self.bias(index));
        self.code.op(Vpaddq, column, bias)
    }

    /// One column of a multiple of the prime that outweighs any column of a product.
    pub(crate) fn bias(&self, index: usize) -> u64 {
        self.radix.limb_of_prime(index) << (63 - self.radix.size(0))
    }

    /// Carries unsigned columns, asking for each just before the chain reaches it.
    ///
    /// A chain's top column goes first and sheds its high half. Then both carries that wrap are small
    /// enough for the multiplier, and the last leaves the first limb within a hair of its size.
    pub(crate) fn carry(&mut self, mut column: impl FnMut(&mut Self, usize) -> Register) -> Value {
        let (radix, chains) = (self.radix, self.chains);
        let starts = (0..=chains).map(|chain| (chain * radix.limbs).div_ceil(chains));
        let starts: Vec<_> = starts.collect();
        let (mut carries, mut rests) = (Vec::new(), Vec::new());
        for &start in &starts[..chains] {
            let top = radix.previous(start);
            let whole = column(self, top);
            carries.push(if start == 0 {
                self.high_half_times_excess(whole, top)
            } else {
                let high = self.code.op(Vpsrlq, whole, i64::from(FACTOR_BITS));
                let shift = FACTOR_BITS - radix.size(top);
                self.code.op(Vpsllq, high, i64::from(shift))
            });
            rests.push(self.low_bits(whole, FACTOR_BITS));
        }
        let mut limbs = vec![Vec::new(); chains];
        for offset in 0..starts[1] {
            for chain in (0..chains).filter(|&chain| starts[chain] + offset < starts[chain + 1]) {
                let index = starts[chain] + offset;
                let own = if index + 1 == starts[chain + 1] {
                    rests[(chain + 1) % chains]
                } else {
                    column(self, index)
                };
                let sum = self.code.op(Vpaddq, own, carries[chain]);
                carries[chain] = self.code.op(Vpsrlq, sum, i64::from(radix.size(index)));
                limbs[chain].push(self.low_bits(sum, radix.size(index)));
            }
        }
        carries.rotate_right(1);
        carries[0] = self.times_excess(carries[0], 0, Vpmuludq);
        for (limbs, carry) in limbs.iter_mut().zip(carries) {
            limbs[0] = self.code.op(Vpaddq, limbs[0], carry);
        }
        Value::new(limbs.concat())
    }

    fn low_bits(&mut self, lanes: Register, bits: u32) -> Register {
        let mask = self.splat(&format!("mask{bits}"), (1 << bits) - 1);
        self.code.op(Vpand, lanes, mask)
    }
}

impl Field for Lanes<'_> {
    fn code(&mut self) -> &mut Builder {
        self.code
    }

    fn add(&mut self, left: &Value, right: &Value) -> Value {
        let sum = self.limbwise(Vpaddd, left, right);
        sum.signed_if(left.is_signed || right.is_signed)
            .spanning(left.span + right.span)
    }

    fn subtract(&mut self, left: &Value, right: &Value) -> Value {
        if !self.is_unsigned() {
            return self.limbwise(Vpsubd, left, right).signed_if(true);
        }
        // The prime's first limb falls short of a carried one, so it takes one multiple more.
        let times = right.span + 1;
        let limbs = (0..self.radix.limbs).map(|index| {
            let pad = self.pad(index, times, 0);
            self.early(|field| {
                let difference = field.op(Vpsubd, left.limb(index), right.limb(index));
                field.code.op(Vpaddd, difference, pad)
            })
        });
        Value::new(limbs).spanning(left.span + times)
    }

    fn multiply(&mut self, left: &Value, right: &Value) -> Value {
        let mut product = self.begin_product(left, right);
        self.carry(|field, index| field.column(&mut product, index))
    }

    fn square(&mut self, value: &Value) -> Value {
        let mut product = self.begin_square(value);
        self.carry(|field, index| field.column(&mut product, index))
    }

    fn scale_and_add(&mut self, value: &Value, factor: u32, addend: &Value) -> Value {
        self.is_signed = value.is_signed;
        let factor = self.splat(&format!("times{factor}"), factor.into());
        self.carry(|field, index| {
            let scaled = field.op(field.multiplier(), value.limb(index), &factor);
            let sum = field.code.op(Vpaddq, scaled, addend.limb(index).clone());
            field.biased(sum, index)
        })
    }

    fn select(&mut self, flags: &Address, clear: &Value, set: &Value) -> Value {
        let mask = self.early(|field| field.code.vex(Vpmovsxbq, &[flags.clone().into()]));
        let pairs = clear.limbs.iter().zip(&set.limbs);
        let limbs = pairs.map(|(clear, set)| {
            self.early(|field| {
                let sources = [field.in_register(clear).into(), set.clone(), mask.into()];
                field.code.vex(Vblendvpd, &sources)
            })
        });
        Value::new(limbs)
            .signed_if(clear.is_signed || set.is_signed)
            .spanning(clear.span.max(set.span))
    }

    fn store(&mut self, address: Address, limb: &Operand) {
        self.early(|field| {
            let limb = field.in_register(limb);
            field.code.x86(Vmovdqa, vec![address.into(), limb.into()]);
        });
    }
}

impl Multiplier for Lanes<'_> {
    type Limb = Operand;
    type Sum = Register;

    fn double(&mut self, limb: &Operand) -> Operand {
        let limb = self.in_register(limb);
        self.code.op(Vpaddd, limb, limb).into()
    }

    fn wrap(&mut self, limb: &Operand) -> Operand {
        let limb = self.in_register(limb);
        self.times_excess(limb, 0, self.multiplier()).into()
    }

    fn sum_of_products(&mut self, pairs: &[[Operand; 2]]) -> Register {
        let first = self.product_of_limbs(&pairs[0]);
        pairs[1..].iter().fold(first, |sum, pair| {
            let product = self.product_of_limbs(pair);
            self.code.op(Vpaddq, sum, product)
        })
    }
}
