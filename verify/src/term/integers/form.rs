//! Sums of multiples of atoms over the integers, and their ranges.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;

/// An integer that depends on the inputs, and that no form stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Atom(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Form {
    pub constant: BigInt,
    /// Sorted, and no factor is zero.
    pub terms: Vec<(Atom, BigInt)>,
}

pub(super) fn power(bits: u32) -> BigInt {
    BigInt::from(1) << bits
}

/// The number nearest to zero that is congruent modulo 2^`bits`. Of two, the negative one.
pub(super) fn nearest(number: &BigInt, bits: u32) -> BigInt {
    number - (((number + power(bits - 1)) >> bits) << bits)
}

impl Form {
    pub fn constant(constant: BigInt) -> Self {
        let terms = Vec::new();
        Self { constant, terms }
    }

    pub fn of(atom: Atom) -> Self {
        Self {
            constant: BigInt::ZERO,
            terms: vec![(atom, 1.into())],
        }
    }

    pub fn as_atom(&self) -> Option<Atom> {
        let atom = self.terms.first()?.0;
        (*self == Self::of(atom)).then_some(atom)
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: &BigInt, other: &Self) -> Self {
        let mut terms = self.terms.clone();
        terms.extend(other.terms.iter().map(|(atom, by)| (*atom, by * factor)));
        terms.sort_by_key(|it| it.0);
        terms.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1 += &next.1;
            }
            is_same
        });
        terms.retain(|it| it.1 != BigInt::ZERO);
        let constant = &self.constant + factor * &other.constant;
        Self { constant, terms }
    }

    /// `(low, high)` with `self = low + 2^bits * high`. Congruent forms have the same `low`.
    pub fn split(&self, bits: u32) -> (Self, Self) {
        let mut high = Self::constant(&self.constant >> bits);
        let mut low = Self::constant(&self.constant - (&high.constant << bits));
        for (atom, factor) in &self.terms {
            // Of two, the positive one, so that halving a sum leaves its signs as they are.
            let kept = -nearest(&-factor, bits);
            if kept != *factor {
                high.terms.push((*atom, (factor - &kept) >> bits));
            }
            if kept != BigInt::ZERO {
                low.terms.push((*atom, kept));
            }
        }
        (low, high)
    }

    /// `(factor, core)` with `self = constant + factor * core`. All such forms have the same `core`.
    pub fn core(&self) -> Option<(BigInt, Self)> {
        let divisor = (self.terms.iter()).fold(BigInt::ZERO, |all, it| all.gcd(&it.1));
        let factor = match self.terms.first()?.1.sign() {
            Sign::Minus => -divisor,
            _ => divisor,
        };
        let terms = self.terms.iter().map(|(atom, by)| (*atom, by / &factor));
        let core = Self {
            constant: BigInt::ZERO,
            terms: terms.collect(),
        };
        Some((factor, core))
    }

    /// How many low bits are zero in every factor.
    pub fn spare_bits(&self) -> u64 {
        let zeros = self.terms.iter().filter_map(|it| it.1.trailing_zeros());
        zeros.min().unwrap_or(u64::MAX)
    }
}

/// Both ends belong to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub low: BigInt,
    pub high: BigInt,
}

impl Span {
    pub fn at(value: &BigInt) -> Self {
        Self::between(value.clone(), value.clone())
    }

    pub fn between(one: BigInt, other: BigInt) -> Self {
        let (low, high) = if one <= other {
            (one, other)
        } else {
            (other, one)
        };
        Self { low, high }
    }

    pub fn of_bits(bits: u32) -> Self {
        Self::between(BigInt::ZERO, power(bits) - 1)
    }

    pub fn width(&self) -> BigInt {
        &self.high - &self.low
    }

    /// Its image under a function that only rises or only falls.
    pub fn map(&self, function: impl Fn(&BigInt) -> BigInt) -> Self {
        Self::between(function(&self.low), function(&self.high))
    }

    pub fn plus(&self, factor: &BigInt, other: &Self) -> Self {
        let scaled = other.map(|it| it * factor);
        Self::between(&self.low + scaled.low, &self.high + scaled.high)
    }

    /// Both must hold of one value.
    pub fn meet(&self, other: &Self) -> Self {
        Self {
            low: (&self.low).max(&other.low).clone(),
            high: (&self.high).min(&other.high).clone(),
        }
    }

    pub fn join(&self, other: &Self) -> Self {
        Self {
            low: (&self.low).min(&other.low).clone(),
            high: (&self.high).max(&other.high).clone(),
        }
    }

    /// The integers whose multiples by `factor` lie in it.
    pub fn divided(&self, factor: &BigInt) -> Self {
        let (first, last) = match factor.sign() {
            Sign::Minus => (&self.high, &self.low),
            _ => (&self.low, &self.high),
        };
        Self {
            low: first.div_ceil(factor),
            high: last.div_floor(factor),
        }
    }
}
