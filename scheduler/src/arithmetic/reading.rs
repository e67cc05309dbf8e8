//! Reads gates as products, columns and carries, whatever idioms a compiler has made of them.
//!
//! A word is `F - 2^64 * carry(F)`. So when it is added to, the carries of the partial sums cancel,
//! and only the carry of the whole column is left for the next one.

use portwise_isa::{Binary, Machine, RegisterClass, Relocation, x86};
use rustc_hash::{FxHashMap, FxHashSet};

use super::circuit::{Circuit, Gate, Pointer};
use super::form::{Atom, Form, Integer, RADIX, nearest};
use super::results::Outlet;
use super::words::{Base, Word, Words};
use crate::index::{GateId, WordId};

/// A column adds a word this many times at most.
const MOST_REPEATS: i128 = 4;
/// A sum that may be larger becomes a word, so that no range overflows.
const LARGEST_SUM: i128 = RADIX << 16;

/// What a function leaves behind, in terms of words.
#[derive(Clone)]
pub(super) struct Reading {
    pub words: Words,
    /// A pointer, an offset and a value, in order.
    pub stores: Vec<(WordId, i32, WordId)>,
    pub results: Vec<(Outlet, WordId)>,
}

/// A product by a large constant of at most `digits` signed binary digits is read as shifts.
pub(super) fn read(
    circuit: &Circuit,
    results: &[(Outlet, GateId)],
    digits: usize,
) -> Option<Reading> {
    // A sum that is needed as a word must not be done again inside a later one.
    let mut first = Reader::new(circuit, digits, FxHashSet::default());
    first.outputs(results)?;
    let is_needed = |it: &Integer| first.needed.contains(&it.form.reduced());
    let whole = first.values.iter().filter(|it| circuit.bits(*it.0) == 64);
    let cuts = whole.filter(|it| is_needed(it.1) && it.1.two_values().is_none());
    Reader::new(circuit, digits, cuts.map(|it| *it.0).collect()).outputs(results)
}

struct Reader<'c> {
    circuit: &'c Circuit,
    digits: usize,
    cuts: FxHashSet<GateId>,
    words: Words,
    /// Each is congruent to its gate, modulo 2 to the gate's width.
    values: FxHashMap<GateId, Integer>,
    needed: FxHashSet<Form>,
}

impl<'c> Reader<'c> {
    fn new(circuit: &'c Circuit, digits: usize, cuts: FxHashSet<GateId>) -> Self {
        Self {
            circuit,
            digits,
            cuts,
            words: Words::default(),
            values: FxHashMap::default(),
            needed: FxHashSet::default(),
        }
    }

    fn outputs(&mut self, results: &[(Outlet, GateId)]) -> Option<Reading> {
        let circuit = self.circuit;
        let stored = circuit.stores.iter().flat_map(|it| [it.0.0, it.1]);
        let mut wanted = FxHashSet::from_iter(stored.chain(results.iter().map(|it| it.1)));
        for gate in circuit.gates.ids().rev() {
            if wanted.contains(&gate) {
                wanted.extend(self.inputs(gate));
            }
        }
        for gate in circuit.gates.ids().filter(|it| wanted.contains(it)) {
            let mut value = self.evaluate(gate)?;
            let by_atoms = self.words.range(&value.form);
            value = value.within(by_atoms);
            if self.cuts.contains(&gate)
                || self.is_scaling(&value.form)
                || value.range.iter().any(|it| it.abs() > LARGEST_SUM)
            {
                let word = self.word(&value);
                value = self.words.integer(word);
            }
            self.values.insert(gate, value);
        }
        let stores = circuit.stores.iter().map(|&((root, offset), value)| {
            Some((
                self.word_of(root),
                offset.try_into().ok()?,
                self.word_of(value),
            ))
        });
        Some(Reading {
            stores: stores.collect::<Option<_>>()?,
            results: results
                .iter()
                .map(|it| (it.0, self.word_of(it.1)))
                .collect(),
            words: self.words.clone(),
        })
    }

    /// Whether a sum is one that `lea` makes on the way to a multiple of a word.
    fn is_scaling(&self, form: &Form) -> bool {
        match (form.constant, &form.terms[..]) {
            (0, &[(Atom::Word(a), 1), (Atom::Word(b), 1)]) => {
                self.words.as_multiple(a).0 == self.words.as_multiple(b).0
            }
            _ => false,
        }
    }

    fn inputs(&self, gate: GateId) -> Vec<GateId> {
        match self.circuit.gates[gate].0 {
            Gate::Load((root, _), _) if matches!(self.circuit.gates[root].0, Gate::Symbol(_)) => {
                vec![]
            }
            Gate::Load((it, _), _) | Gate::Extract(it, _) | Gate::Extend(it, _) => vec![it],
            Gate::Binary(_, left, right) | Gate::Concat(left, right) => vec![left, right],
            Gate::Carry(operands, _) => operands.to_vec(),
            Gate::Select(condition, [clear, set]) => vec![condition, clear, set],
            Gate::Constant(_) | Gate::Argument(_) | Gate::Symbol(_) | Gate::Unknown => vec![],
        }
    }

    fn evaluate(&mut self, gate: GateId) -> Option<Integer> {
        let circuit = self.circuit;
        let word = match circuit.gates[gate] {
            (Gate::Constant(number), bits) => return Some(Integer::constant(small(number, bits))),
            (Gate::Argument(register), _) => {
                let kept = x86::RSP == register || register.class != RegisterClass::General;
                self.words.name(
                    Word::Argument(register.number().filter(|_| !kept)?),
                    u64::MAX,
                )
            }
            (Gate::Load(pointer, after), 64) => self.load(pointer, after)?,
            (Gate::Binary(operation, left, right), _) => {
                return self.binary(operation, [left, right]);
            }
            (Gate::Carry(operands, subtracts), _) => return self.carry(&operands, subtracts),
            (Gate::Extract(whole, 0), _) => return Some(self.values[&whole].clone()),
            (Gate::Extract(whole, low), _) => {
                let value = self.unsigned_of(whole);
                if let Some(quotient) = evident_quotient(&value, low) {
                    return Some(quotient);
                }
                let word = self.word(&value);
                self.words.shifted(Binary::ShiftRight, word, low.into())
            }
            (Gate::Concat(low, high), _) => {
                let (below, weight) = (self.unsigned_of(low), 1 << circuit.bits(low));
                if let Some(above) = self.values[&high].known() {
                    return Some(below.plus(
                        weight,
                        &Integer::constant(nearest(above, circuit.bits(high))),
                    ));
                }
                let [below, above] = [self.word(&below), self.word_of(high)];
                let above = self.words.multiple(above, weight as u64);
                self.words.bitwise(Binary::Or, [below, above])
            }
            (Gate::Extend(narrow, false), _) => return Some(self.unsigned_of(narrow)),
            (Gate::Extend(narrow, true), _) => {
                let half = Integer::constant(1 << (circuit.bits(narrow) - 1));
                let raised = self.values[&narrow].plus(1, &half);
                return Some(self.unsigned(&raised, circuit.bits(narrow)).plus(-1, &half));
            }
            (Gate::Select(condition, cases), _) => {
                let condition = self.unsigned_of(condition);
                if let Some(bit) = condition.known() {
                    return Some(self.values[&cases[bit as usize]].clone());
                }
                let (bit, values) = condition.two_values()?;
                let cases = values.map(|it| cases[usize::from(it != 0)]);
                if let [Some(clear), Some(set)] = cases.map(|it| self.values[&it].known()) {
                    return Some(bit.choosing([clear, set]));
                }
                let (bit, cases) = (self.word(&bit), cases.map(|it| self.word_of(it)));
                self.words.select(bit, cases)
            }
            _ => return None,
        };
        Some(self.words.integer(word))
    }

    fn load(&mut self, (root, offset): Pointer, after: usize) -> Option<WordId> {
        let (base, after) = match &self.circuit.gates[root].0 {
            Gate::Symbol(symbol) if symbol.relocation != Relocation::Address => return None,
            Gate::Symbol(symbol) => (
                Base::Symbol(symbol.clone()),
                (!symbol.is_read_only).then_some(after),
            ),
            _ => (Base::Word(self.word_of(root)), Some(after)),
        };
        let offset = offset.try_into().ok()?;
        Some(self.words.name(
            Word::Load {
                base,
                offset,
                after,
            },
            u64::MAX,
        ))
    }

    fn binary(&mut self, operation: Binary, gates: [GateId; 2]) -> Option<Integer> {
        let bits = self.circuit.bits(gates[0]);
        let [left, right] = gates.map(|it| self.values[&it].clone());
        match operation {
            Binary::Add => return Some(left.plus(1, &right)),
            Binary::Sub => return Some(left.plus(-1, &right)),
            Binary::LessUnsigned => return self.carry(&gates, true),
            _ => {}
        }
        if let Some(value) = by_cases(operation, bits, [&left, &right]) {
            return Some(value);
        }
        if matches!(operation, Binary::Or | Binary::Xor) && bits == 64 {
            let joined = self
                .joined(&left, &right)
                .or_else(|| self.joined(&right, &left));
            if joined.is_some() {
                return joined;
            }
        }
        let count = right.known().map(|it| it as u64);
        let word = match operation {
            Binary::And | Binary::Or | Binary::Xor => self.bitwise(operation, [&left, &right]),
            Binary::ShiftLeft => {
                let word = self.word(&left);
                self.words
                    .multiple(word, Binary::ShiftLeft.apply(64, 1, count?))
            }
            Binary::ShiftRight | Binary::ShiftRightSigned if bits == 64 => {
                let word = self.word(&left);
                self.words.shifted(operation, word, count?)
            }
            Binary::ShiftRight => {
                let value = self.unsigned(&left, bits);
                let word = self.word(&value);
                self.words.shifted(operation, word, count?)
            }
            Binary::Mul | Binary::MulHighUnsigned if bits == 64 || operation == Binary::Mul => {
                let factors = [self.word(&left), self.word(&right)];
                let is_high = operation != Binary::Mul;
                if let Some(halves) = self.shifts_for(factors) {
                    return Some(halves[usize::from(is_high)].clone());
                }
                if is_high {
                    self.words.high(factors)
                } else {
                    self.words.low(factors)
                }
            }
            Binary::Equal => {
                let difference = self.unsigned(&left.plus(-1, &right), bits);
                let negated = Integer::constant(0).plus(-1, &self.tamed(difference));
                return Some(Integer::constant(1).plus(1, &self.quotient(&negated)));
            }
            _ => return None,
        };
        Some(self.words.integer(word))
    }

    /// The sum of two numbers, if one's bits end where the other's begin and no double shift does that.
    fn joined(&mut self, below: &Integer, above: &Integer) -> Option<Integer> {
        let zeros = |atom| match atom {
            Atom::Word(word) => self.words.trailing_zeros(word),
            Atom::Carry(_) => 0,
        };
        let Form { constant, terms } = &above.form;
        let all = terms.iter().map(|it| it.1.trailing_zeros() + zeros(it.0));
        let gap = 1 << all.fold(constant.trailing_zeros().min(63), u32::min);
        (gap > 1 && below.range[0] >= 0 && below.range[1] < gap).then_some(())?;
        if let ([(Atom::Word(low), 1)], [(Atom::Word(high), 1)]) =
            (&below.form.terms[..], &terms[..])
        {
            self.words.funnel(*low, *high).is_none().then_some(())?;
        }
        Some(
            self.unsigned(above, 64)
                .within([0, RADIX - gap])
                .plus(1, below),
        )
    }

    /// The halves of a product by a sparse constant. They may cancel against other terms.
    fn shifts_for(&mut self, factors: [WordId; 2]) -> Option<[Integer; 2]> {
        const SMALLEST: u64 = 1 << 16;
        let [word, by] = if self.words.known(factors[0]).is_some() {
            [factors[1], factors[0]]
        } else {
            factors
        };
        let by = self.words.known(by).filter(|&it| it >= SMALLEST)?;
        let thrice = 3 * u128::from(by);
        let places = (0..=64).filter(|place| (thrice ^ u128::from(by)) >> (place + 1) & 1 == 1);
        // Words that need no shift come free.
        (places.clone().filter(|it| it % 64 != 0).count() < self.digits).then_some(())?;
        let [mut low, mut high] = [0, 0].map(Integer::constant);
        for place in places {
            let sign = if thrice >> (place + 1) & 1 == 1 {
                1
            } else {
                -1
            };
            let below = self
                .words
                .multiple(word, Binary::ShiftLeft.apply(64, 1, place));
            let above = self.words.shifted(Binary::ShiftRight, word, 64 - place);
            low = low.plus(sign, &self.words.integer(below));
            high = high.plus(sign, &self.words.integer(above));
        }
        let most = Binary::MulHighUnsigned.apply(64, self.words.all[word].1, by);
        let high = high.plus(1, &self.quotient(&low)).within([0, most.into()]);
        Some([low, high])
    }

    /// Masks made of a bit come out as a selection by that bit.
    fn bitwise(&mut self, operation: Binary, operands: [&Integer; 2]) -> WordId {
        let cases = operands.map(|it| self.cases(it));
        // A bit is half a mask: the operand that is one in more of its cases decides.
        let masks = cases.map(|cases| {
            let values =
                cases.and_then(|(_, [a, b])| Some([self.words.known(a)?, self.words.known(b)?]));
            values
                .iter()
                .flatten()
                .filter(|&&it| it == 0 || it == u64::MAX)
                .count()
        });
        let side = usize::from(masks[1] > masks[0]);
        let (bit, left, right) = match (cases, cases[side]) {
            ([Some((bit, left)), Some((other, right))], _) if bit == other => (bit, left, right),
            (_, Some((bit, mask))) if masks[side] > 0 => {
                (bit, mask, [self.word(operands[1 - side]); 2])
            }
            _ => {
                let words = operands.map(|it| self.word(it));
                return self.words.bitwise(operation, words);
            }
        };
        let cases = [0, 1].map(|it| self.words.bitwise(operation, [left[it], right[it]]));
        self.words.select(bit, cases)
    }

    fn cases(&mut self, value: &Integer) -> Option<(WordId, [WordId; 2])> {
        if let (0, &[(Atom::Word(word), 1)]) = (value.form.constant, &value.form.terms[..])
            && let Word::Select(bit, cases) = self.words.all[word].0
        {
            return Some((bit, cases));
        }
        let (bit, values) = value.two_values()?;
        let bit = self.word(&bit);
        Some((bit, values.map(|it| self.words.constant(it as u64))))
    }

    fn carry(&mut self, operands: &[GateId], subtracts: bool) -> Option<Integer> {
        let (sign, bits) = (
            if subtracts { -1 } else { 1 },
            self.circuit.bits(operands[0]),
        );
        let mut sum = Integer::constant(0);
        for (position, &operand) in operands.iter().enumerate() {
            let mut value = self.unsigned_of(operand);
            if bits == 64 {
                value = self.tamed(value);
            }
            sum = sum.plus(if position == 0 { 1 } else { sign }, &value);
        }
        let quotient = match bits {
            64 => self.quotient(&sum),
            _ => evident_quotient(&sum, bits)?,
        };
        Some(Integer::constant(0).plus(sign, &quotient))
    }

    /// A number below the radix, with only such factors as a column may have.
    fn tamed(&mut self, value: Integer) -> Integer {
        if is_column(&value.form.reduced()) {
            return value;
        }
        let word = self.word(&value);
        self.words.integer(word)
    }

    /// Over the radix, rounded down.
    fn quotient(&mut self, value: &Integer) -> Integer {
        evident_quotient(value, 64).unwrap_or_else(|| {
            let low = value.form.reduced();
            let high = value.form.plus(-1, &low).over(RADIX);
            let range = value.range.map(|it| it >> 64);
            if low.terms.is_empty() {
                return Integer { form: high, range };
            }
            let column = self.words.column(low);
            let carry = self.words.carry(column);
            let form = match carry.range {
                [least, most] if least == most => high.plus(1, &Integer::constant(least).form),
                _ => high.plus(1, &carry.form),
            };
            Integer { form, range }
        })
    }

    fn unsigned_of(&mut self, gate: GateId) -> Integer {
        self.unsigned(&self.values[&gate].clone(), self.circuit.bits(gate))
    }

    /// Modulo 2^`bits`, from zero up.
    fn unsigned(&mut self, value: &Integer, bits: u32) -> Integer {
        let quotient = match evident_quotient(value, bits) {
            Some(quotient) => quotient,
            None if bits == 64 && is_column(&value.form.reduced()) => self.quotient(value),
            None => {
                let operands = [
                    self.word(value),
                    self.words.constant(u64::MAX >> (64 - bits)),
                ];
                let word = self.words.bitwise(Binary::And, operands);
                return self.words.integer(word);
            }
        };
        match value.two_values() {
            Some((bit, values)) => bit.choosing(values.map(|it| it.rem_euclid(1 << bits))),
            None => value
                .plus(-1 << bits, &quotient)
                .within([0, (1 << bits) - 1]),
        }
    }

    fn word_of(&mut self, gate: GateId) -> WordId {
        self.word(&self.values[&gate].clone())
    }

    /// Modulo the radix.
    fn word(&mut self, value: &Integer) -> WordId {
        let mut form = value.form.reduced();
        self.needed.insert(form.clone());
        if let Some(word) = self.single_word(&form) {
            return word;
        }
        if let Some((bit, [clear, set])) = value.two_values().filter(|_| !is_column(&form)) {
            form = Integer::atom(Atom::Word(self.word(&bit)), [0, 1])
                .choosing([clear, set])
                .form
                .reduced();
        }
        let mut sum = Integer::constant(form.constant).form;
        for (atom, factor) in form.terms {
            let term = Integer::atom(atom, [0, RADIX]);
            sum = match factor.abs() <= MOST_REPEATS {
                true => sum.plus(factor, &term.form),
                false => {
                    let word = self.word(&term);
                    let word = self.words.multiple(word, factor as u64);
                    sum.plus(1, &self.words.integer(word).form)
                }
            };
        }
        let most = match value.range.map(|it| it >> 64) {
            [low, high] if low == high => value.range[1] as u64,
            _ => u64::MAX,
        };
        self.single_word(&sum).unwrap_or_else(|| {
            let column = self.words.column(sum.reduced());
            self.words.name(Word::Sum(column), most)
        })
    }

    /// A constant, a multiple of one word, or the two parts of a double shift.
    fn single_word(&mut self, form: &Form) -> Option<WordId> {
        if form.terms.is_empty() || form.constant != 0 {
            return form
                .terms
                .is_empty()
                .then(|| self.words.constant(form.constant as u64));
        }
        if let [(Atom::Word(a), 1), (Atom::Word(b), 1)] = form.terms[..]
            && self
                .words
                .funnel(a, b)
                .or_else(|| self.words.funnel(b, a))
                .is_some()
        {
            return Some(self.words.bitwise(Binary::Or, [a, b]));
        }
        let (mut only, mut total) = (None, 0);
        for &(atom, factor) in &form.terms {
            let Atom::Word(word) = atom else { return None };
            let (root, by) = self.words.as_multiple(word);
            (*only.get_or_insert(root) == root).then_some(())?;
            total += factor * i128::from(by);
        }
        (total > 0).then(|| Some(self.words.multiple(only?, total as u64)))?
    }
}

/// A bit stays a bit, and a mask becomes -1.
fn small(number: u64, bits: u32) -> i128 {
    nearest(number.into(), bits.max(2))
}

fn is_column(form: &Form) -> bool {
    form.terms.iter().all(|it| it.1.abs() <= MOST_REPEATS)
}

/// Over 2^`bits`, if that has one value or the dividend has two.
fn evident_quotient(value: &Integer, bits: u32) -> Option<Integer> {
    match value.range.map(|it| it >> bits) {
        [least, most] if least == most => Some(Integer::constant(least)),
        _ => value
            .two_values()
            .map(|(bit, values)| bit.choosing(values.map(|it| it >> bits))),
    }
}

/// Any operation on numbers that depend on one bit at most.
fn by_cases(operation: Binary, bits: u32, operands: [&Integer; 2]) -> Option<Integer> {
    let mut only = None;
    let mut cases = |value: &Integer| {
        value.known().map(|it| [it; 2]).or_else(|| {
            let (bit, values) = value.two_values()?;
            (*only.get_or_insert_with(|| bit.clone()) == bit).then_some(values)
        })
    };
    let [left, right] = [cases(operands[0])?, cases(operands[1])?];
    let cut = |it: i128| it.rem_euclid(1 << bits) as u64;
    let results =
        [0, 1].map(|it| small(operation.apply(bits, cut(left[it]), cut(right[it])), bits));
    Some(only.unwrap_or(Integer::constant(0)).choosing(results))
}
