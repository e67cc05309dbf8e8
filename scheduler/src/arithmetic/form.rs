//! Integers as sums of multiples of words and carries, with their ranges.

use crate::index::{ColumnId, WordId};

pub(super) const RADIX: i128 = 1 << 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Atom {
    Word(WordId),
    /// A column over the radix, rounded down.
    Carry(ColumnId),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub constant: i128,
    /// Sorted, and no factor is zero.
    pub terms: Vec<(Atom, i128)>,
}

/// The number nearest to zero that is congruent modulo 2^`bits`.
pub(super) fn nearest(number: i128, bits: u32) -> i128 {
    number << (128 - bits) >> (128 - bits)
}

impl Form {
    pub fn plus(&self, factor: i128, other: &Self) -> Self {
        let mut terms = self.terms.clone();
        terms.extend(other.terms.iter().map(|&(atom, by)| (atom, by * factor)));
        terms.sort_by_key(|it| it.0);
        let alike = terms.chunk_by(|a, b| a.0 == b.0);
        let sums = alike.map(|all| (all[0].0, all.iter().map(|it| it.1).sum()));
        Self {
            constant: self.constant + factor * other.constant,
            terms: sums.filter(|it| it.1 != 0).collect(),
        }
    }

    /// What is left when multiples of the radix are taken out. Congruent forms leave the same.
    pub fn reduced(&self) -> Self {
        let terms = self.terms.iter().map(|&(atom, by)| (atom, nearest(by, 64)));
        Self {
            constant: self.constant.rem_euclid(RADIX),
            terms: terms.filter(|it| it.1 != 0).collect(),
        }
    }

    /// By a number that divides every factor. The constant is rounded toward zero.
    pub fn over(&self, divisor: i128) -> Self {
        Self {
            constant: self.constant / divisor,
            terms: self.terms.iter().map(|it| (it.0, it.1 / divisor)).collect(),
        }
    }
}

/// A form, and the least and the most that it can be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Integer {
    pub form: Form,
    pub range: [i128; 2],
}

impl Integer {
    pub fn constant(constant: i128) -> Self {
        let terms = Vec::new();
        Self {
            form: Form { constant, terms },
            range: [constant; 2],
        }
    }

    pub fn atom(atom: Atom, range: [i128; 2]) -> Self {
        let (constant, terms) = (0, vec![(atom, 1)]);
        let form = Form { constant, terms };
        Self { form, range }
    }

    pub fn known(&self) -> Option<i128> {
        self.form.terms.is_empty().then_some(self.form.constant)
    }

    pub fn plus(&self, factor: i128, other: &Self) -> Self {
        let [a, b] = other.range.map(|it| it * factor);
        let form = self.form.plus(factor, &other.form);
        let range = match form.terms.is_empty() {
            true => [form.constant; 2],
            false => [self.range[0] + a.min(b), self.range[1] + a.max(b)],
        };
        Self { form, range }
    }

    pub fn within(mut self, [least, most]: [i128; 2]) -> Self {
        self.range = [self.range[0].max(least), self.range[1].min(most)];
        self
    }

    /// If it has only two values: the bit that decides, and the two.
    pub fn two_values(&self) -> Option<(Self, [i128; 2])> {
        let Form { constant, terms } = &self.form;
        let least = terms.iter().map(|it| it.1.abs()).min()?;
        (terms.iter().all(|it| it.1 % least == 0)).then_some(())?;
        let [from, to] = self.range.map(|it| it - constant);
        let [low, high] = [-(-from).div_euclid(least), to.div_euclid(least)];
        (high - low <= 1).then_some(())?;
        // A bit and its opposite get one name.
        let (first, step) = match terms[0].1 > 0 {
            true => (constant + low * least, least),
            false => (constant + (low + 1) * least, -least),
        };
        let bit = Self {
            form: self.plus(-1, &Self::constant(first)).form.over(step),
            range: [0, 1],
        };
        Some((bit, [first, first + step]))
    }

    /// For a bit: the first number where it is clear, and else the second.
    pub fn choosing(&self, [clear, set]: [i128; 2]) -> Self {
        Self::constant(clear).plus(set - clear, self)
    }
}
