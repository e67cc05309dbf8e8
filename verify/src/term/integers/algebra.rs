//! Integers as forms, in which the carries of a sum add up to the same in any order.
//!
//! A word is `F - 2^64 * floor(F / 2^64)`, and multiples of the divisor come out of a quotient. So the
//! carry of `word(F) + G` is `floor((F + G) / 2^64) - floor(F / 2^64)`, and the partial sums cancel.

use num_bigint::BigInt;
use portwise_isa::Binary;
use rustc_hash::FxHashMap;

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

#[derive(Default)]
pub(super) struct Algebra {
    atoms: FxHashMap<Meaning, Atom>,
    /// By a form's core.
    spans: FxHashMap<Form, Span>,
    /// The first answer for each quotient stands, so that what one version's bounds show about a
    /// sum holds for the other version's too.
    quotients: FxHashMap<(Form, u32), Form>,
    choices: FxHashMap<Atom, (Pivot, [Integer; 2])>,
    /// The operands of each bitwise atom.
    pub chains: FxHashMap<Atom, (Binary, Vec<Integer>)>,
    /// The terms of all forms made so far.
    pub work: usize,
}

impl Algebra {
    pub fn atom(&mut self, meaning: Meaning, span: Span) -> Integer {
        let form = Form::of(self.name(meaning));
        self.bounded(form, span)
    }

    pub fn name(&mut self, meaning: Meaning) -> Atom {
        let next = Atom(self.atoms.len() as u32);
        *self.atoms.entry(meaning).or_insert(next)
    }

    /// Keeps the bounds for later, and narrows them by earlier ones.
    fn bounded(&mut self, form: Form, span: Span) -> Integer {
        self.work += form.terms.len();
        let Some((factor, core)) = form.core() else {
            return Integer::constant(form.constant);
        };
        let of_core = span.map(|it| it - &form.constant).divided(&factor);
        let known = self.spans.entry(core).or_insert_with(|| of_core.clone());
        *known = known.meet(&of_core);
        let span = known.map(|it| it * &factor + &form.constant);
        Integer { form, span }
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

    /// A congruent value with fewer terms, if that is known to have a smaller span.
    pub fn narrowest(&mut self, value: Integer, bits: u32) -> Integer {
        let mut form = value.form.split(bits).0;
        form.constant = nearest(&form.constant, bits);
        let known = form.core().and_then(|(factor, core)| {
            Some(
                self.spans
                    .get(&core)?
                    .map(|it| it * &factor + &form.constant),
            )
        });
        match known.filter(|it| it.width() < value.span.width()) {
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
        let span = value.span.map(|it| it >> bits);
        if low.terms.is_empty() {
            return self.bounded(high, span);
        }
        let spare = low.spare_bits() as u32;
        low.constant >>= spare;
        low.terms.iter_mut().for_each(|it| it.1 >>= spare);
        let key = (low, bits - spare);
        if !self.quotients.contains_key(&key) {
            let form = match self.evident_quotient(value, bits, &span) {
                Some(whole) => whole.plus(&(-1).into(), &high),
                None => {
                    let meaning = Meaning::Quotient(key.0.clone(), key.1);
                    match self.span_by_atoms(&key.0) {
                        Some(span) => self.atom(meaning, span.map(|it| it >> key.1)).form,
                        None => Form::of(self.name(meaning)),
                    }
                }
            };
            self.quotients.insert(key.clone(), form);
        }
        self.bounded(high.plus(&1.into(), &self.quotients[&key]), span)
    }

    fn span_by_atoms(&self, form: &Form) -> Option<Span> {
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
