//! The work that a function needs done: which words, and which column carries into which.

use portwise_isa::Binary;

use super::form::{Atom, Form};
use super::reading::Reading;
use super::words::{Base, Word, Words};
use crate::index::{ColumnId, Id, IdVec, WordId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub column: ColumnId,
    pub word: WordId,
    pub is_negative: bool,
}

#[derive(Clone, Default)]
pub(super) struct Column {
    /// Positions in [`Work::terms`].
    pub terms: Vec<usize>,
    /// The columns whose carries it takes, and the one that takes its own.
    pub feeders: Vec<ColumnId>,
    pub next: Option<ColumnId>,
    /// Greater than that of any column that it depends on.
    pub rank: usize,
}

pub(super) struct Work {
    pub reading: Reading,
    pub zero: WordId,
    pub columns: IdVec<ColumnId, Column>,
    pub terms: Vec<Term>,
    /// Each after those that it depends on.
    pub needed: Vec<WordId>,
    /// For a half of a product that is needed whole, both halves.
    pub products: IdVec<WordId, Option<[WordId; 2]>>,
    /// The positions of the terms that are each word.
    pub uses: IdVec<WordId, Vec<usize>>,
}

/// Depth first, from the outputs.
#[derive(Default)]
struct Walk {
    words: Vec<WordId>,
    columns: Vec<ColumnId>,
    is_seen: rustc_hash::FxHashSet<Atom>,
}

impl Walk {
    fn of(reading: &Reading) -> Self {
        let mut walk = Self::default();
        let stored = reading.stores.iter().flat_map(|it| [it.2, it.0]);
        for word in stored.chain(reading.results.iter().map(|it| it.1)) {
            walk.visit(&reading.words, Atom::Word(word));
        }
        walk
    }

    fn visit(&mut self, words: &Words, atom: Atom) {
        if !self.is_seen.insert(atom) {
            return;
        }
        match atom {
            Atom::Word(word) => {
                if let Word::Sum(column) = words.all[word].0 {
                    self.visit(words, Atom::Carry(column));
                }
                for operand in operands(&words.all[word].0) {
                    self.visit(words, Atom::Word(operand));
                }
                self.words.push(word);
            }
            Atom::Carry(column) => {
                // Carries sort last, and the columns below come first.
                for term in words.columns[column].terms.iter().rev() {
                    self.visit(words, term.0);
                }
                self.columns.push(column);
            }
        }
    }
}

/// The words that one is made of, unless it is a sum.
pub(super) fn operands(word: &Word) -> Vec<WordId> {
    match *word {
        Word::Load {
            base: Base::Word(base),
            ..
        } => vec![base],
        Word::Argument(_) | Word::Constant(_) | Word::Load { .. } | Word::Sum(_) => Vec::new(),
        Word::Binary(Binary::ShiftRight | Binary::ShiftRightSigned, [word, _]) => vec![word],
        Word::Low(both) | Word::High(both) | Word::Binary(_, both) | Word::Funnel(both, _) => {
            both.to_vec()
        }
        Word::Select(bit, [clear, set]) => vec![bit, clear, set],
    }
}

impl Work {
    pub fn of(mut reading: Reading) -> Self {
        let offsets = park_shared_carries(&mut reading);
        let walk = Walk::of(&reading);
        let words = &mut reading.words;
        let mut columns = IdVec::filled(words.columns.len(), Column::default());
        let mut terms = Vec::new();
        for (rank, &column) in walk.columns.iter().enumerate() {
            let form = words.columns[column].clone();
            let constant = form.constant + offsets.get(column.position()).unwrap_or(&0);
            // A number of more than a word is added in pieces.
            let pieces = std::iter::successors(Some(constant), |it| Some(it - piece(*it)));
            let pieces = pieces.take_while(|&it| it != 0).map(piece);
            let constants = pieces.map(|it| {
                (
                    Atom::Word(words.constant(it.unsigned_abs() as u64)),
                    it.signum(),
                )
            });
            for (atom, factor) in Vec::from_iter(constants).into_iter().chain(form.terms) {
                let word = match atom {
                    Atom::Word(word) => word,
                    Atom::Carry(below) => {
                        columns[below].next = Some(column);
                        columns[column].feeders.push(below);
                        continue;
                    }
                };
                for _ in 0..factor.abs() {
                    columns[column].terms.push(terms.len());
                    let is_negative = factor < 0;
                    terms.push(Term {
                        column,
                        word,
                        is_negative,
                    });
                }
            }
            columns[column].rank = rank;
        }
        let (zero, mut halves) = (words.constant(0), Vec::new());
        for &high in &walk.words {
            if let Word::High(factors) = words.all[high].0 {
                halves.push([words.name(Word::Low(factors), u64::MAX), high]);
            }
        }
        let mut products = IdVec::filled(words.all.len(), None);
        for both in halves {
            both.iter().for_each(|&half| products[half] = Some(both));
        }
        let mut uses = IdVec::filled(words.all.len(), Vec::new());
        for (position, term) in terms.iter().enumerate() {
            uses[term.word].push(position);
        }
        Self {
            reading,
            zero,
            columns,
            terms,
            needed: walk.words,
            products,
            uses,
        }
    }

    pub fn word(&self, word: WordId) -> &Word {
        &self.reading.words.all[word].0
    }

    /// Whether there is more to gain than by moving instructions about.
    pub fn has_wide_arithmetic(&self) -> bool {
        self.columns.iter().any(|it| it.next.is_some())
    }
}

fn piece(number: i128) -> i128 {
    number.clamp(-i128::from(u64::MAX), u64::MAX.into())
}

/// A flag can take a carry to one place only. Any other carry becomes a word that is not negative.
/// Returns what each column has to add to make up for that.
fn park_shared_carries(reading: &mut Reading) -> Vec<i128> {
    let walk = Walk::of(reading);
    let words = &mut reading.words;
    let mut takers: IdVec<ColumnId, Vec<(ColumnId, usize)>> =
        IdVec::filled(words.columns.len(), Vec::new());
    for &column in &walk.columns {
        for (position, term) in words.columns[column].terms.iter().enumerate() {
            if let Atom::Carry(below) = term.0 {
                takers[below].push((column, position));
            }
        }
    }
    let mut offsets = vec![0; words.columns.len()];
    for (below, takers) in takers.entries() {
        if takers.is_empty()
            || matches!(takers[..], [(column, at)] if words.columns[column].terms[at].1 == 1)
        {
            continue;
        }
        let [least, most] = words.carry(below).range;
        let (constant, terms) = (-least, vec![(Atom::Carry(below), 1)]);
        let parking = words.column(Form { constant, terms });
        let parked = words.name(Word::Sum(parking), (most - least) as u64);
        for &(column, position) in takers.iter().filter(|it| it.0 != parking) {
            let term = &mut words.columns[column].terms[position];
            offsets[column.position()] += term.1 * least;
            term.0 = Atom::Word(parked);
        }
    }
    offsets
}
