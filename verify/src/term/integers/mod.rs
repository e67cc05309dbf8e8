//! A second and stronger normal form, for terms that the first one tells apart: each as an integer.
//!
//! It sees through the order of the additions in a sum of many words, through carries that are
//! parked in registers, and through shifts and masks that stand for products and selections.

mod algebra;
mod bitwise;
mod form;

use std::collections::BTreeSet;

use algebra::{Algebra, Integer, Meaning};
use form::{Form, Span, nearest, power};
use num_bigint::BigInt;
use portwise_isa::Binary;
use rustc_hash::FxHashMap;

use super::{Node, Operator, Term, Terms};

/// Hashes and ciphers make ever longer forms. This many terms in all take about a second.
const MOST_WORK: usize = 2_000_000;

/// Reads the terms of one proof. Give it the original's before the rewrite's.
pub(crate) struct Integers([Reader; 2]);

/// Tighter bounds settle more carries, but may settle one differently in the two versions. So the
/// terms are read with and without those that come from joining additions.
impl Default for Integers {
    fn default() -> Self {
        Self([false, true].map(|joins_sums| Reader {
            joins_sums,
            ..Reader::default()
        }))
    }
}

impl Integers {
    /// Whether two terms of one width are equal for all inputs, as far as this can tell.
    pub fn are_equal(&mut self, terms: &Terms, left: Term, right: Term) -> bool {
        self.0.iter_mut().any(|it| it.are_equal(terms, left, right))
    }

    /// False if that is too much work.
    pub fn read(&mut self, terms: &Terms, root: Term) -> bool {
        self.0.iter_mut().all(|it| it.read(terms, root))
    }
}

#[derive(Default)]
struct Reader {
    joins_sums: bool,
    algebra: Algebra,
    /// Each is congruent to its term, modulo 2 to the term's width.
    values: FxHashMap<Term, Integer>,
    /// For the result of an addition whose carry is used, the sum before it was cut to a word.
    sums: FxHashMap<Form, Integer>,
}

impl Reader {
    fn are_equal(&mut self, terms: &Terms, left: Term, right: Term) -> bool {
        left == right
            || self.read(terms, left) && self.read(terms, right) && {
                let [left, right] = [left, right].map(|it| self.unsigned(terms, it).form);
                left == right
            }
    }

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
        // The carries of two additions in a row are known to add up to that of the whole sum.
        for position in 0..if subtracts { 1 } else { 2 } {
            let Some(earlier) = self.sums.get(&words[position].form) else {
                continue;
            };
            let mut parts = words.clone();
            parts[position] = earlier.clone();
            let whole = self.algebra.total(&parts[0], sign, &parts[1..]);
            self.algebra.quotient(&whole, bits);
        }
        let sum = self.algebra.total(&words[0], sign, &words[1..]);
        let quotient = self.algebra.quotient(&sum, bits);
        if self.joins_sums {
            let word = self.algebra.unsigned(&sum, bits);
            self.sums.entry(word.form).or_insert(sum);
        }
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
