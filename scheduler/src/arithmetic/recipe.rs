//! The choices that make one version of a function, and the ways to start and to change them.

use rand::Rng;
use rand::rngs::SmallRng;

use super::words::{Base, Word};
use super::work::{Work, operands};
use crate::index::{Id, IdVec, WordId};

/// Whatever a task needs is done first, so any order will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    /// Computes a word.
    Word(WordId),
    /// Multiplies, and adds both halves wherever they go. Named by the high half.
    Product(WordId),
    /// Adds the term at this position to its column.
    Term(usize),
    /// Makes the store at this position.
    Store(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub task: Task,
    /// No carry stays in a flag before it.
    pub flushes: bool,
    /// A carry that it flushes goes to a register, and not up the chain.
    pub parks: bool,
    /// It starts no chain of carries.
    pub waits: bool,
}

/// What the core has, and the user allows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Means {
    pub mulx: bool,
    /// `adcx` and `adox`.
    pub two_flags: bool,
}

#[derive(Clone)]
pub(super) struct Recipe {
    pub steps: Vec<Step>,
    /// Which of its equivalents computes each word.
    pub ways: IdVec<WordId, u8>,
    pub means: Means,
    /// How many callee-saved registers it may take.
    pub saved: u8,
}

pub(super) const MOST_SAVED: u8 = 6;

/// How the first order goes through the products.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scan {
    Columns,
    /// By the first or by the second factor.
    Rows(usize),
}

impl Recipe {
    pub fn new(work: &Work, scan: Scan, means: Means) -> Self {
        let is_single = |&it: &usize| work.products[work.terms[it].word].is_none();
        let highs = (work.needed.iter()).filter(|&&it| matches!(work.word(it), Word::High(_)));
        let mut tasks = Vec::new();
        for &high in highs {
            let halves = work.products[high].into_iter().flatten();
            let ranks = halves
                .flat_map(|it| &work.uses[it])
                .map(|&it| rank(work, it));
            tasks.push((
                Task::Product(high),
                row(work, high, scan),
                ranks.min().unwrap_or(0),
            ));
        }
        for term in (0..work.terms.len()).filter(is_single) {
            tasks.push((
                Task::Term(term),
                row(work, work.terms[term].word, scan),
                rank(work, term),
            ));
        }
        // A row starts at its lowest column, and one that waits for a sum comes after those that do not.
        let mut starts = IdVec::filled(work.products.len(), usize::MAX);
        for &(_, row, rank) in &tasks {
            row.into_iter()
                .for_each(|it| starts[it] = starts[it].min(rank));
        }
        let key = |row: Option<WordId>, rank| match row {
            Some(row) => (
                starts[row],
                matches!(work.word(row), Word::Load { .. }),
                Some(row),
            ),
            None => (rank, false, None),
        };
        tasks.sort_by_key(|&(_, row, rank)| {
            let (start, is_ready, row) = key(row, rank);
            (start, !is_ready, row, rank)
        });
        let step = |task, flushes| Step {
            task,
            flushes,
            parks: false,
            waits: false,
        };
        let rows = tasks.chunk_by(|a, b| a.1 == b.1);
        let mut steps =
            Vec::from_iter(rows.flat_map(|row| (0..).zip(row).map(|(at, it)| step(it.0, at == 0))));
        let is_simple = |it: &&WordId| {
            matches!(
                work.word(**it),
                Word::Binary(..) | Word::Funnel(..) | Word::Select(..) | Word::Low(_)
            )
        };
        let words = work
            .needed
            .iter()
            .filter(is_simple)
            .filter(|&&it| work.products[it].is_none());
        steps.extend(words.map(|&it| step(Task::Word(it), false)));
        steps.extend((0..work.reading.stores.len()).map(|it| step(Task::Store(it), false)));
        let ways = IdVec::filled(work.products.len(), 0);
        Self {
            steps,
            ways,
            means,
            saved: MOST_SAVED,
        }
    }

    pub fn change(&mut self, work: &Work, random: &mut SmallRng) {
        let count = self.steps.len();
        let at = random.random_range(0..count);
        let step = &mut self.steps[at];
        match random.random_range(0..100) {
            0..8 => step.flushes ^= true,
            8..10 => step.parks ^= true,
            10..16 => step.waits ^= true,
            16..18 => self.saved = random.random_range(0..=MOST_SAVED),
            18..30 => {
                let word = work.needed[random.random_range(0..work.needed.len())];
                self.ways[word] = random.random();
            }
            kind => {
                let length = if kind < 80 {
                    1
                } else {
                    random.random_range(2..10)
                };
                let moved = Vec::from_iter(self.steps.drain(at..count.min(at + length)));
                let reach = [2, 6, 20, count][random.random_range(0..4)];
                let to = random
                    .random_range(at.saturating_sub(reach)..=self.steps.len().min(at + reach));
                self.steps.splice(to..to, moved);
            }
        }
    }
}

fn rank(work: &Work, term: usize) -> usize {
    work.columns[work.terms[term].column].rank
}

/// The factor that a word shares with the others of its row.
fn row(work: &Work, word: WordId, scan: Scan) -> Option<WordId> {
    let Scan::Rows(side) = scan else { return None };
    let words = &work.reading.words;
    let mut variable = operands(work.word(word));
    variable.retain(|&it| words.known(it).is_none());
    let place = |&factor: &WordId| match *work.word(words.as_multiple(factor).0) {
        Word::Load {
            base: Base::Word(base),
            offset,
            ..
        } => (base.position(), offset),
        _ => (usize::MAX, 0),
    };
    if !words.has_mirror(word) {
        variable.sort_by_key(place);
    }
    match (work.word(word), &variable[..]) {
        (Word::High(_), [_, _]) => Some(variable[side]),
        (Word::High(_) | Word::Low(_) | Word::Binary(..), &[only]) => Some(only),
        // The factor of a reduction is itself a term, where its multiplier has a digit of one.
        _ => (work.uses[word].len() > 1 && words.known(word).is_none()).then_some(word),
    }
}
