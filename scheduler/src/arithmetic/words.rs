//! The 64-bit words that a function computes, each named once.

use std::sync::Arc;

use portwise_isa::{Binary, Symbol};
use rustc_hash::FxHashMap;

use super::form::{Atom, Form, Integer};
use crate::index::{ColumnId, IdVec, WordId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Word(WordId),
    Symbol(Arc<Symbol>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    /// The number of a general register.
    Argument(u8),
    Constant(u64),
    Load {
        base: Base,
        offset: i32,
        /// How many stores come first. None if nothing writes there.
        after: Option<usize>,
    },
    /// The halves of a product. A constant is the second factor.
    Low([WordId; 2]),
    High([WordId; 2]),
    /// A column, modulo the radix.
    Sum(ColumnId),
    /// A bitwise operation, or a shift to the right by a constant.
    Binary(Binary, [WordId; 2]),
    /// A low and a high word, shifted right together.
    Funnel([WordId; 2], u32),
    /// A bit, and the values where it is clear and set.
    Select(WordId, [WordId; 2]),
}

/// Multiples up to this are taken for address arithmetic, and are merged.
const SMALL_MULTIPLE: u64 = 1 << 10;

#[derive(Clone, Default)]
pub(super) struct Words {
    /// Each with the most that it can be.
    pub all: IdVec<WordId, (Word, u64)>,
    /// Sums whose additions may come in any order.
    pub columns: IdVec<ColumnId, Form>,
    /// The range of each column's carry.
    carries: IdVec<ColumnId, [i128; 2]>,
    names: FxHashMap<Word, WordId>,
    column_names: FxHashMap<Form, ColumnId>,
}

impl Words {
    pub fn name(&mut self, word: Word, most: u64) -> WordId {
        let id = *(self.names.entry(word.clone())).or_insert_with(|| self.all.push((word, most)));
        self.all[id].1 = self.all[id].1.min(most);
        id
    }

    pub fn column(&mut self, form: Form) -> ColumnId {
        if let Some(&known) = self.column_names.get(&form) {
            return known;
        }
        let id = self.carries.push(self.range(&form).map(|it| it >> 64));
        self.column_names.insert(form.clone(), id);
        self.columns.push(form)
    }

    /// By the ranges of its atoms alone.
    pub fn range(&self, form: &Form) -> [i128; 2] {
        form.terms
            .iter()
            .fold([form.constant; 2], |[least, most], &(atom, factor)| {
                let [a, b] = match atom {
                    Atom::Word(word) => [0, self.all[word].1.into()],
                    Atom::Carry(below) => self.carries[below],
                }
                .map(|it| it.saturating_mul(factor));
                [
                    least.saturating_add(a.min(b)),
                    most.saturating_add(a.max(b)),
                ]
            })
    }

    pub fn constant(&mut self, number: u64) -> WordId {
        self.name(Word::Constant(number), number)
    }

    pub fn known(&self, word: WordId) -> Option<u64> {
        match self.all[word].0 {
            Word::Constant(number) => Some(number),
            _ => None,
        }
    }

    pub fn integer(&self, word: WordId) -> Integer {
        match self.known(word) {
            Some(number) => Integer::constant(number.into()),
            None => Integer::atom(Atom::Word(word), [0, self.all[word].1.into()]),
        }
    }

    pub fn carry(&self, column: ColumnId) -> Integer {
        Integer::atom(Atom::Carry(column), self.carries[column])
    }

    /// Half of a product of two different words, with the factors the other way round.
    fn mirror(&self, word: WordId) -> Option<Word> {
        let (Word::Low([left, right]) | Word::High([left, right])) = self.all[word].0 else {
            return None;
        };
        (left != right && self.known(right).is_none()).then_some(match self.all[word].0 {
            Word::Low(_) => Word::Low([right, left]),
            _ => Word::High([right, left]),
        })
    }

    pub fn has_mirror(&self, word: WordId) -> bool {
        self.mirror(word)
            .is_some_and(|it| self.names.contains_key(&it))
    }

    /// Has each product that a column adds twice computed twice, so that a square has a product's rows.
    pub fn repeat_products(&mut self) {
        for column in self.columns.ids() {
            for position in 0..self.columns[column].terms.len() {
                if let (Atom::Word(word), 2) = self.columns[column].terms[position]
                    && let Some(mirror) = self.mirror(word)
                {
                    let mirror = Atom::Word(self.name(mirror, self.all[word].1));
                    self.columns[column].terms[position].1 = 1;
                    self.columns[column].terms.push((mirror, 1));
                }
            }
            self.columns[column].terms.sort();
        }
    }

    fn ordered(&self, [left, right]: [WordId; 2]) -> [WordId; 2] {
        let key = |it| (self.known(it).is_some(), it);
        if key(left) <= key(right) {
            [left, right]
        } else {
            [right, left]
        }
    }

    /// A word as a small multiple of another.
    pub fn as_multiple(&self, word: WordId) -> (WordId, u64) {
        match self.all[word].0 {
            Word::Low([root, by]) => match self.known(by) {
                Some(by) if by < SMALL_MULTIPLE => (root, by),
                _ => (word, 1),
            },
            _ => (word, 1),
        }
    }

    /// How many of its low bits are known to be clear.
    pub fn trailing_zeros(&self, word: WordId) -> u32 {
        match self.all[word].0 {
            Word::Low([_, by]) => self.known(by).map_or(0, u64::trailing_zeros),
            _ => 0,
        }
    }

    pub fn multiple(&mut self, word: WordId, by: u64) -> WordId {
        let by = self.constant(by);
        self.low([word, by])
    }

    pub fn low(&mut self, factors: [WordId; 2]) -> WordId {
        let [left, right] = self.ordered(factors);
        match (self.known(left), self.known(right), self.as_multiple(left)) {
            (Some(a), Some(b), _) => self.constant(a.wrapping_mul(b)),
            (_, Some(0), _) => right,
            (_, Some(1), _) => left,
            (_, Some(by), (root, first @ 2..)) if by < SMALL_MULTIPLE => {
                self.multiple(root, first * by)
            }
            _ => self.name(
                Word::Low([left, right]),
                self.all[left].1.saturating_mul(self.all[right].1),
            ),
        }
    }

    pub fn high(&mut self, factors: [WordId; 2]) -> WordId {
        let [left, right] = self.ordered(factors);
        match Binary::MulHighUnsigned.apply(64, self.all[left].1, self.all[right].1) {
            most if most == 0 || self.known(left).is_some() => self.constant(most),
            most => self.name(Word::High([left, right]), most),
        }
    }

    pub fn shifted(&mut self, operation: Binary, word: WordId, count: u64) -> WordId {
        let by = self.constant(count.min(63));
        match (operation, operation.apply(64, self.all[word].1, count)) {
            _ if count == 0 => word,
            (_, most) if most == 0 || self.known(word).is_some() => self.constant(most),
            (Binary::ShiftRight, most) => self.name(Word::Binary(operation, [word, by]), most),
            _ => self.name(Word::Binary(operation, [word, by]), u64::MAX),
        }
    }

    pub fn bitwise(&mut self, operation: Binary, operands: [WordId; 2]) -> WordId {
        let [left, right] = self.ordered(operands);
        let [a, b] = [left, right].map(|it| self.all[it].1);
        let ones = |most: u64| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        match (operation, self.known(left), self.known(right)) {
            (_, Some(a), Some(b)) => self.constant(operation.apply(64, a, b)),
            (Binary::Xor, ..) if left == right => self.constant(0),
            _ if left == right => left,
            (Binary::And, _, Some(0)) | (Binary::Or, _, Some(u64::MAX)) => right,
            (Binary::And, _, Some(mask)) if mask & ones(a) == ones(a) => left,
            (Binary::And, ..) => self.name(Word::Binary(operation, [left, right]), a.min(b)),
            (_, _, Some(0)) => left,
            _ => {
                let funnel = self
                    .funnel(left, right)
                    .or_else(|| self.funnel(right, left));
                let word = funnel.unwrap_or(Word::Binary(operation, [left, right]));
                self.name(word, ones(a | b))
            }
        }
    }

    /// What two shifted words make, if one's bits end where the other's begin.
    pub fn funnel(&self, below: WordId, above: WordId) -> Option<Word> {
        let (&Word::Binary(Binary::ShiftRight, [low, count]), &Word::Low([high, by])) =
            (&self.all[below].0, &self.all[above].0)
        else {
            return None;
        };
        let count = self.known(count)? as u32;
        (self.known(by)? == 1 << (64 - count)).then_some(Word::Funnel([low, high], count))
    }

    pub fn select(&mut self, bit: WordId, cases: [WordId; 2]) -> WordId {
        let most = self.all[cases[0]].1.max(self.all[cases[1]].1);
        match cases[0] == cases[1] {
            true => cases[0],
            false => self.name(Word::Select(bit, cases), most),
        }
    }
}
