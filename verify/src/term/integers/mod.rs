//! A second and stronger normal form, for terms that the first one tells apart: each as an integer.
//!
//! It sees through the order of the additions in a sum of many words, through carries that are
//! parked in registers, and through shifts and masks that stand for products and selections.

mod algebra;
mod bitwise;
mod columns;
mod form;
mod remainders;

use std::collections::BTreeSet;

use algebra::{Algebra, Integer, Meaning, Pivot};
use columns::Columns;
use form::{Span, nearest, power};
use num_bigint::BigInt;
use portwise_isa::Binary;
use rustc_hash::FxHashMap;

use super::{Node, Operator, Term, Terms};

/// Hashes and ciphers make ever longer forms. This many terms in all take a few seconds.
const MOST_WORK: usize = 6_000_000;

const SAMPLES: u64 = 3;

/// A term of the original, and one of the rewrite.
type Pair = (Term, Term);

/// Reads the terms of one proof.
#[derive(Clone, Default)]
pub(crate) struct Integers {
    algebra: Algebra,
    /// Each is congruent to its term, modulo 2 to the term's width.
    values: FxHashMap<Term, Integer>,
    columns: Columns,
}

impl Integers {
    /// Whether the terms of each pair, of one width, are equal for all inputs, as far as this can tell.
    pub fn are_equal(&mut self, terms: &Terms, pairs: &[Pair]) -> bool {
        !(0..SAMPLES).any(|seed| differ_in_sample(terms, pairs, seed))
            && self.are_equal_by_rules(terms, pairs)
    }

    fn are_equal_by_rules(&mut self, terms: &Terms, pairs: &[Pair]) -> bool {
        let mut open = pairs.to_vec();
        while self.strike_off(terms, &mut open) && !open.is_empty() && self.columns.look_further() {
            self.forget();
        }
        let mut pivots = self.algebra.pivots().into_iter();
        open.is_empty() || pivots.any(|it| self.are_equal_by_cases(terms, &open, &it))
    }

    /// The same at the least effort, for terms that are likely to differ.
    pub fn are_plainly_equal(&mut self, terms: &Terms, (left, right): Pair) -> bool {
        left == right
            || self.read(terms, left) && self.read(terms, right) && {
                let [left, right] = [left, right].map(|it| self.unsigned(terms, it));
                self.algebra.plus(&left, -1, &right).known() == Some(&BigInt::ZERO)
            }
    }

    fn are_equal_by_cases(&mut self, terms: &Terms, pairs: &[Pair], pivot: &Pivot) -> bool {
        (0..2).all(|case| {
            self.algebra.work < MOST_WORK && {
                let (mut supposing, mut open) = (self.clone(), pairs.to_vec());
                supposing.algebra.assume(pivot, case);
                supposing.forget();
                supposing.strike_off(terms, &mut open);
                self.algebra.work = supposing.algebra.work;
                open.is_empty()
            }
        })
    }

    /// Takes out the pairs that are equal. False if that is too much work.
    fn strike_off(&mut self, terms: &Terms, open: &mut Vec<Pair>) -> bool {
        open.retain(|it| it.0 != it.1);
        // What one version shows about a sum may simplify what was read before it, in either.
        while !open.is_empty() {
            // An addition whose carry nothing uses is still a link in a run.
            let links = terms.carries.keys().filter(|_| self.columns.is_thorough());
            let links = BTreeSet::from_iter(links.copied());
            let mut roots = links.into_iter().chain(open.iter().map(|it| it.0));
            if !roots.all(|it| self.read(terms, it)) {
                return false;
            }
            open.retain(|&it| !self.are_plainly_equal(terms, it));
            if open.is_empty() || !self.algebra.start_again() {
                break;
            }
            self.forget();
        }
        true
    }

    /// Keeps only what is known of the atoms.
    fn forget(&mut self) {
        self.values.clear();
        self.columns.clear();
        self.algebra.is_thorough = self.columns.is_thorough();
    }

    /// False if that is too much work.
    fn read(&mut self, terms: &Terms, root: Term) -> bool {
        // In the order of the code, in which each bound is known before it is needed.
        let (mut reached, mut unseen) = (BTreeSet::new(), vec![root]);
        while let Some(term) = unseen.pop() {
            if !self.values.contains_key(&term) && reached.insert(term) {
                unseen.extend(operands(terms, term));
            }
        }
        let mut pending = Vec::from_iter(reached.into_iter().rev());
        while let Some(&term) = pending.last() {
            if self.algebra.work > MOST_WORK {
                return false;
            }
            let count = pending.len();
            let operands = operands(terms, term).into_iter();
            pending.extend(operands.filter(|it| !self.values.contains_key(it)));
            if pending.len() == count {
                pending.pop();
                if !self.values.contains_key(&term) {
                    let value = self.evaluate(terms, term);
                    self.values.insert(term, value);
                }
            }
        }
        true
    }

    fn unsigned(&mut self, terms: &Terms, term: Term) -> Integer {
        self.algebra.unsigned(&self.values[&term], terms.bits(term))
    }

    fn signed(&mut self, terms: &Terms, term: Term) -> Integer {
        self.algebra.signed(&self.values[&term], terms.bits(term))
    }

    fn evaluate(&mut self, terms: &Terms, term: Term) -> Integer {
        let bits = terms.bits(term);
        let small = |value: &u64| nearest(&BigInt::from(*value), bits);
        if let Some(&(operands, subtracts)) = terms.carries.get(&term) {
            return self.carry(terms, &operands, subtracts);
        }
        match terms.node(term) {
            Node::Constant(value) => Integer::constant(small(value)),
            Node::Input(_) => (self.algebra).atom(Meaning::Input(term), Span::of_bits(bits)),
            Node::Sum(start, parts) => {
                let start = Integer::constant(small(start));
                let sum = parts.iter().fold(start, |sum, (part, factor)| {
                    self.algebra.plus(&sum, small(factor), &self.values[part])
                });
                self.algebra.narrowest(sum, bits)
            }
            Node::Bitwise(operation, start, parts) => {
                let mut parts = Vec::from_iter(parts.iter().map(|&it| self.unsigned(terms, it)));
                parts.push(Integer::constant(*start));
                self.algebra.bitwise(*operation, bits, &parts)
            }
            Node::Slice(whole, low) => self.algebra.quotient(&self.values[whole], *low),
            Node::Concat(parts) => {
                let (mut sum, mut position) = (Integer::constant(0), 0);
                for &part in parts {
                    let value = self.unsigned(terms, part);
                    sum = self.algebra.plus(&sum, power(position), &value);
                    position += terms.bits(part);
                }
                sum
            }
            Node::Apply(operator, operands) => (self.interpret(terms, *operator, operands))
                .unwrap_or_else(|| {
                    let sized = |&it: &Term| (terms.bits(it), self.unsigned(terms, it).form);
                    let mut operands = Vec::from_iter(operands.iter().map(sized));
                    if matches!(
                        operator,
                        Operator::Binary(Binary::Equal | Binary::MulHighSigned)
                    ) {
                        operands.sort();
                    }
                    let meaning = Meaning::Other(*operator, bits, operands);
                    self.algebra.atom(meaning, Span::of_bits(bits))
                }),
        }
    }

    /// What a sum carries out, or what the first operand less the others borrows.
    fn carry(&mut self, terms: &Terms, operands: &[Term], subtracts: bool) -> Integer {
        let sign = if subtracts { -1 } else { 1 };
        let bits = terms.bits(operands[0]);
        let words = Vec::from_iter(operands.iter().map(|&it| self.unsigned(terms, it)));
        let sum = self.algebra.total(&words[0], sign, &words[1..]);
        let quotient = self.algebra.quotient(&sum, bits);
        if !subtracts && operands[0] == operands[1] {
            let sign_bit = self.algebra.quotient(&words[0], bits - 1);
            self.algebra.equate(&quotient.form, &sign_bit.form);
        }
        let word = self.algebra.unsigned(&sum, bits);
        (self.columns).add(&mut self.algebra, &words, sign, (word.form, bits));
        self.algebra.plus(&Integer::constant(0), sign, &quotient)
    }

    fn interpret(&mut self, terms: &Terms, operator: Operator, parts: &[Term]) -> Option<Integer> {
        let bits = terms.bits(*parts.first()?);
        let operation = match operator {
            Operator::SignExtend => return Some(self.signed(terms, parts[0])),
            Operator::Select => return self.select(terms, parts),
            Operator::Binary(operation) => operation,
            _ => return None,
        };
        match operation {
            Binary::Mul | Binary::MulHighUnsigned => {
                let [left, right] = [0, 1].map(|at| self.unsigned(terms, parts[at]));
                let product = self.algebra.times(&left, &right);
                let dropped = if operation == Binary::Mul { 0 } else { bits };
                Some(self.algebra.quotient(&product, dropped))
            }
            Binary::ShiftRightSigned => {
                let count = terms.known(parts[1])?.min(bits.into()) as u32;
                let value = self.signed(terms, parts[0]);
                Some(self.algebra.quotient(&value, count))
            }
            Binary::LessUnsigned => Some(self.carry(terms, parts, true)),
            Binary::Equal => {
                let [left, right] = [0, 1].map(|at| self.unsigned(terms, parts[at]));
                let difference = self.algebra.plus(&left, -1, &right);
                let is_zero = |it: &BigInt| Integer::constant(u8::from(*it == BigInt::ZERO));
                if let Some(known) = difference.known() {
                    return Some(is_zero(known));
                }
                let Some((pivot, cases)) = self.algebra.two_values(&difference) else {
                    // Only zero can be negated without a borrow.
                    let difference = self.algebra.unsigned(&difference, bits);
                    let negated = self.algebra.plus(&Integer::constant(0), -1, &difference);
                    let borrow = self.algebra.quotient(&negated, bits);
                    return Some(self.algebra.plus(&Integer::constant(1), 1, &borrow));
                };
                Some(self.algebra.choose(&pivot, cases.each_ref().map(is_zero)))
            }
            _ => None,
        }
    }

    fn select(&mut self, terms: &Terms, parts: &[Term]) -> Option<Integer> {
        let [condition, set, clear] = [0, 1, 2].map(|at| self.unsigned(terms, parts[at]));
        let arm = |bit: &BigInt| if *bit == BigInt::ZERO { &clear } else { &set }.clone();
        if let Some(bit) = condition.known() {
            return Some(arm(bit));
        }
        let (pivot, bits) = self.algebra.two_values(&condition)?;
        Some(self.algebra.choose(&pivot, bits.each_ref().map(arm)))
    }
}

/// It takes far less work to find an input that tells terms apart than to give up on proving them equal.
fn differ_in_sample(terms: &Terms, pairs: &[Pair], seed: u64) -> bool {
    let mut sample = Integers {
        algebra: Algebra::of_sample(seed),
        ..Integers::default()
    };
    !pairs.iter().all(|&it| sample.are_plainly_equal(terms, it))
}

fn operands(terms: &Terms, term: Term) -> Vec<Term> {
    if let Some((operands, _)) = terms.carries.get(&term) {
        return operands.to_vec();
    }
    match terms.node(term) {
        Node::Constant(_) | Node::Input(_) => Vec::new(),
        Node::Sum(_, parts) => parts.iter().map(|it| it.0).collect(),
        Node::Slice(whole, _) => vec![*whole],
        Node::Bitwise(_, _, parts) | Node::Concat(parts) | Node::Apply(_, parts) => parts.clone(),
    }
}
