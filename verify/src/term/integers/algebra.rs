//! Integers as forms, in which the carries of a sum add up to the same in any order.
//!
//! A word is `F - 2^64 * floor(F / 2^64)`, and multiples of the divisor come out of a quotient. So the
//! carry of `word(F) + G` is `floor((F + G) / 2^64) - floor(F / 2^64)`, and the partial sums cancel.

#[cfg(test)]
mod soundness;

use std::hash::BuildHasher;

use num_bigint::BigInt;
use portwise_isa::Binary;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::form::{Atom, Form, Span, nearest, power};
use crate::term::{Operator, Term};

/// A form, and bounds that hold of it for every input.
#[derive(Clone, Debug)]
pub(super) struct Integer {
    pub form: Form,
    pub span: Span,
}

impl Integer {
    pub fn constant(value: impl Into<BigInt>) -> Self {
        let value = value.into();
        Self {
            span: Span::at(&value),
            form: Form::constant(value),
        }
    }

    pub fn known(&self) -> Option<&BigInt> {
        self.form.terms.is_empty().then_some(&self.form.constant)
    }
}

/// A form that is `low` or one more.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pivot {
    core: Form,
    low: BigInt,
}

/// What an atom stands for. Equal meanings get one atom.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    Input(Term),
    /// The form over 2 to this power, rounded down.
    Quotient(Form, u32),
    Product([Form; 2]),
    /// The first form where the pivot is low, and else the second.
    Choice(Pivot, [Form; 2]),
    Bitwise(Binary, Vec<Form>),
    /// With the width of the result and of each operand.
    Other(Operator, u32, Vec<(u32, Form)>),
}

#[derive(Clone, Default)]
pub(super) struct Algebra {
    atoms: FxHashMap<Meaning, Atom>,
    /// By a form's core.
    spans: FxHashMap<Form, Span>,
    /// What one version's bounds show about a sum holds for the other version's too.
    quotients: FxHashMap<(Form, u32), Form>,
    /// What each atom that is a quotient is one of, and over which power of 2.
    pub dividends: FxHashMap<Atom, (Form, u32)>,
    /// Atoms that have turned out to equal a form of others.
    solutions: FxHashMap<Atom, Form>,
    has_news: bool,
    /// It spares no work to rule a borrow out.
    pub is_thorough: bool,
    /// If set, every atom is a number that this picks, and so is every form.
    sample: Option<u64>,
    choices: FxHashMap<Atom, (Pivot, [Integer; 2])>,
    /// The operands of each bitwise atom.
    pub chains: FxHashMap<Atom, (Binary, Vec<Integer>)>,
    /// The terms of all forms made so far.
    pub work: usize,
}

impl Algebra {
    pub fn of_sample(seed: u64) -> Self {
        let sample = Some(seed);
        Self {
            sample,
            ..Self::default()
        }
    }

    pub fn atom(&mut self, meaning: Meaning, span: Span) -> Integer {
        if let Some(seed) = self.sample {
            // The later samples are rich in extremes, which make carries run far.
            let [pick, number] = [0, 1].map(|it| FxBuildHasher.hash_one((it, seed, &meaning)));
            return Integer::constant(match (pick >> 32) % (1 + 2 * seed) {
                0 => &span.low + number % (span.width() + 1),
                2 => span.low,
                _ => span.high,
            });
        }
        let form = Form::of(self.name(meaning));
        self.bounded(form, span)
    }

    pub fn name(&mut self, meaning: Meaning) -> Atom {
        let next = Atom(self.atoms.len() as u32);
        *self.atoms.entry(meaning).or_insert(next)
    }

    /// Whether anything has been learnt since the last call that earlier forms did not profit by.
    pub fn start_again(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Keeps the bounds for later, and narrows them by earlier ones.
    fn bounded(&mut self, form: Form, span: Span) -> Integer {
        let form = self.resolved(form);
        self.work += form.terms.len();
        let Some((factor, core)) = form.core() else {
            return Integer::constant(form.constant);
        };
        let mut known = span.map(|it| it - &form.constant).divided(&factor);
        if let Some(earlier) = self.spans.get(&core) {
            known = known.meet(earlier);
            self.has_news |= known != *earlier;
        }
        let span = known.map(|it| it * &factor + &form.constant);
        if known.low == known.high {
            self.solve(&core, &known.low);
            self.spans.insert(core, known);
            return Integer::constant(span.low);
        }
        self.spans.insert(core, known);
        Integer { form, span }
    }

    /// Takes note that two forms are equal for every input.
    pub fn equate(&mut self, left: &Form, right: &Form) {
        self.bounded(left.plus(&(-1).into(), right), Span::at(&BigInt::ZERO));
    }

    /// Those of the choices so far that are still open, the oldest first.
    pub fn pivots(&self) -> Vec<Pivot> {
        let mut choices = Vec::from_iter(&self.choices);
        choices.sort_by_key(|it| it.0);
        let mut pivots: Vec<Pivot> = Vec::new();
        for (_, (pivot, _)) in choices {
            let is_open = self.resolved(pivot.core.clone()) == pivot.core;
            pivots.extend((is_open && !pivots.contains(pivot)).then(|| pivot.clone()));
        }
        pivots
    }

    /// From now on, all holds only for the inputs that put a pivot in its first or second case.
    pub fn assume(&mut self, pivot: &Pivot, case: u8) {
        self.equate(&pivot.core, &Form::constant(&pivot.low + case));
    }

    /// Does away with one atom of a form that has only one value.
    fn solve(&mut self, core: &Form, value: &BigInt) {
        let mut newest_first = core.terms.iter().rev();
        if let Some((atom, sign)) = newest_first.find(|it| it.1.magnitude().bits() == 1) {
            let zero = Form::constant(-value).plus(&1.into(), core);
            (self.solutions).insert(*atom, Form::of(*atom).plus(&-sign, &zero));
            self.has_news = true;
        }
    }

    /// A solution holds only atoms that had none at the time, so this ends.
    pub fn resolved(&self, mut form: Form) -> Form {
        while let Some(at) = (form.terms.iter()).position(|it| self.solutions.contains_key(&it.0)) {
            let (atom, factor) = form.terms.remove(at);
            form = form.plus(&factor, &self.solutions[&atom]);
        }
        form
    }

    /// `left + factor * right`.
    pub fn plus(&mut self, left: &Integer, factor: impl Into<BigInt>, right: &Integer) -> Integer {
        let factor = factor.into();
        let form = left.form.plus(&factor, &right.form);
        self.bounded(form, left.span.plus(&factor, &right.span))
    }

    /// `first`, and `sign` times each of the others.
    pub fn total(&mut self, first: &Integer, sign: i32, others: &[Integer]) -> Integer {
        others
            .iter()
            .fold(first.clone(), |sum, it| self.plus(&sum, sign, it))
    }

    pub fn known_span(&self, form: &Form) -> Option<Span> {
        let (factor, core) = form.core()?;
        Some(
            self.spans
                .get(&core)?
                .map(|it| it * &factor + &form.constant),
        )
    }

    /// A congruent value with fewer terms, if that is known to have a smaller span.
    pub fn narrowest(&mut self, value: Integer, bits: u32) -> Integer {
        let mut form = value.form.split(bits).0;
        form.constant = nearest(&form.constant, bits);
        match self
            .known_span(&form)
            .filter(|it| it.width() < value.span.width())
        {
            Some(span) => Integer { form, span },
            None => value,
        }
    }

    /// Of two that are not negative.
    pub fn times(&mut self, left: &Integer, right: &Integer) -> Integer {
        for (constant, other) in [(left, right), (right, left)] {
            if let Some(factor) = constant.known() {
                return self.plus(&Integer::constant(0), factor.clone(), other);
            }
        }
        let mut factors = [left.form.clone(), right.form.clone()];
        factors.sort();
        let span = Span::between(BigInt::ZERO, &left.span.high * &right.span.high);
        self.atom(Meaning::Product(factors), span)
    }

    /// `floor(value / 2^bits)`.
    pub fn quotient(&mut self, value: &Integer, bits: u32) -> Integer {
        if bits == 0 {
            return value.clone();
        }
        let (mut low, high) = value.form.split(bits);
        let mut span = value.span.map(|it| it >> bits);
        if self.is_thorough && span.width() == 1.into() {
            span = self.span_by_remainders(value).map(|it| it >> bits);
        }
        if low.terms.is_empty() {
            return self.bounded(high, span);
        }
        let spare = low.spare_bits() as u32;
        low.constant >>= spare;
        low.terms.iter_mut().for_each(|it| it.1 >>= spare);
        let key = (low, bits - spare);
        let evident = self.evident_quotient(value, bits, &span);
        let evident = evident.map(|whole| whole.plus(&(-1).into(), &high));
        let form = match (self.quotients.get(&key).cloned(), evident) {
            (Some(earlier), Some(evident)) => {
                self.equate(&earlier, &evident);
                evident
            }
            (Some(form), None) | (None, Some(form)) => form,
            (None, None) => self.new_quotient(&key),
        };
        if let Some(span) = self.span_by_atoms(&key.0) {
            self.bounded(form.clone(), span.map(|it| it >> key.1));
        }
        let quotient = high.plus(&1.into(), &form);
        self.quotients.insert(key, form);
        self.bounded(quotient, span)
    }

    fn new_quotient(&mut self, key: &(Form, u32)) -> Form {
        if let Some((dividend, bits)) = self.unnested(key) {
            return self.quotient(&dividend, bits).form;
        }
        let atom = self.name(Meaning::Quotient(key.0.clone(), key.1));
        self.dividends.insert(atom, key.clone());
        Form::of(atom)
    }

    /// Two shifts in a row are one. With a sum between them they are joined only within a word, so
    /// that each column of a longer number keeps a carry of its own.
    fn unnested(&self, (form, bits): &(Form, u32)) -> Option<(Integer, u32)> {
        form.terms.iter().find_map(|(atom, sign)| {
            let (inner, earlier) = self.dividends.get(atom)?;
            (form.terms.len() == 1 || bits + earlier <= u64::BITS).then_some(())?;
            // Going to older atoms only is what makes this end.
            let inner = self.resolved(inner.clone());
            (inner.terms.iter().all(|it| it.0 < *atom)).then_some(())?;
            let rounding = match i8::try_from(sign).ok()? {
                1 => BigInt::ZERO,
                -1 => power(*earlier) - 1,
                _ => return None,
            };
            let rest = form.plus(&-sign, &Form::of(*atom));
            let shifted = Form::constant(rounding).plus(&power(*earlier), &rest);
            let form = self.resolved(shifted.plus(sign, &inner));
            let span = self.span_by_atoms(&form)?;
            Some((Integer { form, span }, bits + earlier))
        })
    }

    pub fn span_by_atoms(&self, form: &Form) -> Option<Span> {
        let mut terms = form.terms.iter();
        terms.try_fold(Span::at(&form.constant), |sum, (atom, factor)| {
            Some(sum.plus(factor, self.spans.get(&Form::of(*atom))?))
        })
    }

    /// A quotient that has only one value, or whose dividend has only two.
    fn evident_quotient(&mut self, value: &Integer, bits: u32, span: &Span) -> Option<Form> {
        if span.low == span.high {
            return Some(Form::constant(span.low.clone()));
        }
        let (pivot, cases) = self.two_values(value)?;
        let cases = cases.map(|it| Integer::constant(it >> bits));
        Some(self.choose(&pivot, cases).form)
    }

    /// `value` modulo 2^`bits`, from zero up.
    pub fn unsigned(&mut self, value: &Integer, bits: u32) -> Integer {
        let quotient = self.quotient(value, bits);
        let form = value.form.plus(&-power(bits), &quotient.form);
        let span = value.span.plus(&-power(bits), &quotient.span);
        self.bounded(form, span.meet(&Span::of_bits(bits)))
    }

    /// The same, around zero.
    pub fn signed(&mut self, value: &Integer, bits: u32) -> Integer {
        let half = Integer::constant(power(bits - 1));
        let raised = self.plus(value, 1, &half);
        let wrapped = self.unsigned(&raised, bits);
        self.plus(&wrapped, -1, &half)
    }

    /// If a value has only two: what decides between them, and the two.
    pub fn two_values(&self, value: &Integer) -> Option<(Pivot, [BigInt; 2])> {
        let (factor, core) = value.form.core()?;
        let span = self.spans.get(&core).filter(|it| it.width() <= 1.into())?;
        let first = &span.low * &factor + &value.form.constant;
        let low = span.low.clone();
        Some((Pivot { core, low }, [first.clone(), first + factor]))
    }

    /// What a value is in each case of some pivot.
    pub fn cases(&self, value: &Integer) -> Option<(Pivot, [Integer; 2])> {
        let choice = || self.choices.get(&value.form.as_atom()?).cloned();
        let two = || (self.two_values(value)).map(|it| (it.0, it.1.map(Integer::constant)));
        choice().or_else(two)
    }

    pub fn choose(&mut self, pivot: &Pivot, cases: [Integer; 2]) -> Integer {
        let [first, second] = &cases;
        let span = first.span.join(&second.span);
        let step = second.form.plus(&(-1).into(), &first.form);
        if step.terms.is_empty() {
            let bit = Form::constant(-&pivot.low).plus(&1.into(), &pivot.core);
            return self.bounded(first.form.plus(&step.constant, &bit), span);
        }
        let forms = [first.form.clone(), second.form.clone()];
        let atom = self.name(Meaning::Choice(pivot.clone(), forms));
        self.choices.insert(atom, (pivot.clone(), cases));
        self.bounded(Form::of(atom), span)
    }
}
