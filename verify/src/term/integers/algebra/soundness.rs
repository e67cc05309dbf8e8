//! Whatever the algebra concludes about a random program has to hold for each of many inputs.
//!
//! A sample tells most wrong pairs apart before any rule runs, so pairs alone would not test the rules.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::facts::Fact;
use crate::term::integers::Integers;
use crate::term::{Terms, mask};

/// How many inputs a program runs on.
const TRIALS: usize = 64;
const STEPS: usize = 14;

struct Program {
    random: SmallRng,
    bits: u32,
    terms: Terms,
    /// Of each term, in each trial.
    numbers: FxHashMap<Term, [u64; TRIALS]>,
    words: Vec<Term>,
    flags: Vec<Term>,
}

impl Program {
    fn new(seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut program = Self {
            bits: *[3, 4, 16, 64].choose(&mut random).unwrap(),
            random,
            terms: Terms::new(STEPS),
            numbers: FxHashMap::default(),
            words: Vec::new(),
            flags: Vec::new(),
        };
        for _ in 0..3 {
            let input = program.terms.fresh(Fact::opaque(program.bits, false));
            let numbers = std::array::from_fn(|_| program.edge());
            program.numbers.insert(input, numbers);
            program.words.push(input);
        }
        program.flags = vec![program.constant(1, 0), program.constant(1, 1)];
        (0..STEPS).for_each(|_| program.step());
        program
    }

    fn edge(&mut self) -> u64 {
        let (ones, any) = (mask(self.bits), self.random.random());
        let edges = [0, 1, ones, ones, ones - 1, ones / 2, ones / 2 + 1, any, any];
        edges.choose(&mut self.random).unwrap() & ones
    }

    fn define(&mut self, term: Term, number: impl Fn(&Self, usize) -> u64) -> Term {
        let numbers = std::array::from_fn(|at| number(self, at) & mask(self.terms.bits(term)));
        assert_eq!(*self.numbers.entry(term).or_insert(numbers), numbers);
        term
    }

    fn constant(&mut self, bits: u32, value: u64) -> Term {
        let term = self.terms.constant(bits, value);
        self.define(term, |_, _| value)
    }

    fn binary(&mut self, operation: Binary, left: Term, right: Term) -> Term {
        let (term, bits) = (
            self.terms.binary(operation, left, right),
            self.terms.bits(left),
        );
        self.define(term, |it, at| {
            operation.apply(bits, it.numbers[&left][at], it.numbers[&right][at])
        })
    }

    fn with(&mut self, operation: Binary, left: Term, right: u64) -> Term {
        let right = self.constant(self.bits, right);
        self.binary(operation, left, right)
    }

    fn extract(&mut self, whole: Term, low: u32, bits: u32) -> Term {
        let term = self.terms.extract(whole, low, bits);
        self.define(term, |it, at| it.numbers[&whole][at] >> low)
    }

    fn extend(&mut self, part: Term, is_signed: bool) -> Term {
        let term = self.terms.extend(part, self.bits, is_signed);
        let spare = u32::from(is_signed) * (64 - self.terms.bits(part));
        self.define(term, |it, at| {
            ((it.numbers[&part][at] << spare) as i64 >> spare) as u64
        })
    }

    fn select(&mut self, condition: Term, set: Term, clear: Term) -> Term {
        let term = self.terms.select(condition, set, clear);
        self.define(term, |it, at| {
            it.numbers[&[clear, set][it.numbers[&condition][at] as usize]][at]
        })
    }

    /// `adc` or `sbb`. Its flag is made of sign bits, as the instruction sets make it.
    fn add(&mut self, operands @ [left, right, flag]: [Term; 3], subtracts: bool) -> Term {
        let operation = if subtracts { Binary::Sub } else { Binary::Add };
        let (partial, flag) = (
            self.binary(operation, left, right),
            self.extend(flag, false),
        );
        let sum = self.binary(operation, partial, flag);
        let [left, right, top] = [left, right, sum].map(|it| self.extract(it, self.bits - 1, 1));
        let differ = self.binary(Binary::Xor, left, right);
        let into_top = self.binary(Binary::Xor, differ, top);
        let [set, clear] = match subtracts {
            true => [right, into_top],
            false => [into_top, self.binary(Binary::And, left, right)],
        };
        let bit = self.select(differ, set, clear);
        let carry = self.terms.carry_of(bit, operands, subtracts);
        let carry = self.define(carry, |it, at| it.numbers[&bit][at]);
        self.flags.push(carry);
        sum
    }

    /// Mostly a recent one, so that chains are long.
    fn pick(random: &mut SmallRng, terms: &[Term]) -> Term {
        let reach = *[1, 3, terms.len()].choose(random).unwrap();
        *terms[terms.len().saturating_sub(reach)..]
            .choose(random)
            .unwrap()
    }

    fn step(&mut self) {
        use Binary::*;
        let left = Self::pick(&mut self.random, &self.words);
        let (edge, count) = (self.edge(), self.random.random_range(1..self.bits));
        let right = match self.random.random_ratio(1, 4) {
            true => self.constant(self.bits, edge),
            false => Self::pick(&mut self.random, &self.words),
        };
        let (flag, clear) = (Self::pick(&mut self.random, &self.flags), self.flags[0]);
        let mut any = |operations: &[Binary]| *operations.choose(&mut self.random).unwrap();
        let (logic, shift, test) = (
            any(&[And, Or, Xor]),
            any(&[ShiftLeft, ShiftRight, ShiftRightSigned]),
            any(&[Equal, LessUnsigned]),
        );
        let word = match self.random.random_range(0..18) {
            kind @ 0..4 => self.add([left, right, flag], kind == 0),
            kind @ 4..7 => self.add([left, right, clear], kind == 4),
            kind @ 7..10 => self.extend(flag, kind == 7),
            10 => {
                let low = self.binary(Mul, left, right);
                self.words.push(low);
                self.binary(MulHighUnsigned, left, right)
            }
            11 => self.with(shift, left, count.into()),
            12 => self.with(And, left, mask(count) << (edge % 2)),
            13 => self.binary(logic, left, right),
            14 => self.select(flag, left, right),
            15 => {
                let bit = self.binary(test, left, right);
                self.flags.push(bit);
                self.add([left, left, bit], true)
            }
            16 => {
                let ones = self.extend(flag, true);
                let zeros = self.with(Xor, ones, u64::MAX);
                let parts = [(left, ones), (right, zeros)].map(|it| self.binary(And, it.0, it.1));
                self.binary(logic, parts[0], parts[1])
            }
            _ => {
                let low = self.with(ShiftRight, left, count.into());
                let high = self.with(ShiftLeft, right, (self.bits - count).into());
                self.binary(Or, low, high)
            }
        };
        self.words.push(word);
    }
}

/// The atoms' values in one trial.
struct Atoms(Vec<BigInt>);

impl Atoms {
    fn new(algebra: &Algebra, program: &Program, trial: usize) -> Self {
        let mut meanings = Vec::from_iter(&algebra.atoms);
        meanings.sort_by_key(|it| it.1);
        let mut atoms = Self(Vec::new());
        for (meaning, _) in meanings {
            let word = |form: &Form| u64::try_from(atoms.of(form)).unwrap();
            let value = match meaning {
                Meaning::Input(term) => program.numbers[term][trial].into(),
                Meaning::Quotient(form, bits) => atoms.of(form) >> bits,
                Meaning::Product([left, right]) => atoms.of(left) * atoms.of(right),
                Meaning::Choice(pivot, forms) => atoms.of(&forms[atoms.case(pivot)]),
                Meaning::Bitwise(operation, forms) => {
                    let all = forms
                        .iter()
                        .map(word)
                        .reduce(|a, b| operation.apply(64, a, b));
                    all.unwrap().into()
                }
                Meaning::Other(Operator::Select, _, parts) => {
                    atoms.of(&parts[2 - word(&parts[0].1) as usize].1)
                }
                Meaning::Other(operator, ..) => panic!("{operator:?} is not interpreted"),
            };
            atoms.0.push(value);
        }
        atoms
    }

    fn of(&self, form: &Form) -> BigInt {
        let terms = form
            .terms
            .iter()
            .map(|(atom, by)| &self.0[atom.0 as usize] * by);
        terms.sum::<BigInt>() + &form.constant
    }

    fn case(&self, pivot: &Pivot) -> usize {
        usize::from(self.of(&pivot.core) != pivot.low)
    }

    fn assert_within(&self, form: &Form, span: &Span) {
        let value = self.of(form);
        assert!(
            span.low <= value && value <= span.high,
            "{form:?} is {value}, not in {span:?}"
        );
    }
}

/// Reads every term, and holds each form, bound and equation against these trials.
fn check(integers: &mut Integers, program: &Program, trials: &[usize]) {
    let (terms, mut read) = (&program.terms, Vec::new());
    for &term in program.words.iter().chain(&program.flags) {
        assert!(integers.read(terms, term));
        read.push((term, integers.unsigned(terms, term)));
    }
    let algebra = &integers.algebra;
    for &trial in trials {
        let atoms = Atoms::new(algebra, program, trial);
        for (term, word) in &read {
            assert_eq!(atoms.of(&word.form), program.numbers[term][trial].into());
            atoms.assert_within(&word.form, &word.span);
        }
        for (form, span) in &algebra.spans {
            atoms.assert_within(form, span);
        }
        for (atom, form) in &algebra.solutions {
            assert_eq!(atoms.of(&Form::of(*atom)), atoms.of(form));
        }
        for ((dividend, bits), form) in &algebra.quotients {
            assert_eq!(atoms.of(dividend) >> bits, atoms.of(form));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_conclusion_holds_at_each_effort_and_in_each_case(seed in any::<u64>().no_shrink()) {
        let (program, mut integers) = (Program::new(seed), Integers::default());
        let trials = Vec::from_iter(0..TRIALS);
        check(&mut integers, &program, &trials);
        while integers.columns.look_further() {
            integers.forget();
            check(&mut integers, &program, &trials);
        }
        for pivot in integers.algebra.pivots().iter().take(2) {
            let case = |&it: &usize| Atoms::new(&integers.algebra, &program, it).case(pivot);
            let (first, second): (Vec<_>, Vec<_>) = trials.iter().partition(|it| case(it) == 0);
            for (case, trials) in [(0, first), (1, second)] {
                let mut supposing = integers.clone();
                supposing.algebra.assume(pivot, case);
                supposing.forget();
                check(&mut supposing, &program, &trials);
            }
        }
    }

    #[test]
    fn the_rules_alone_never_equate_words_that_seldom_differ(seed in any::<u64>().no_shrink()) {
        let program = Program::new(seed);
        let differences = |(left, right): &(Term, Term)| {
            let pairs = program.numbers[left].iter().zip(&program.numbers[right]);
            pairs.filter(|it| it.0 != it.1).count()
        };
        let words = program.words.iter();
        let pairs = words.flat_map(|&left| program.words.iter().map(move |&right| (left, right)));
        let closest = pairs.filter(|it| differences(it) > 0).min_by_key(differences).unwrap();
        prop_assert!(!Integers::default().are_equal_by_rules(&program.terms, &[closest]));
    }
}
