//! The carries of additions in a row add up to that of the whole sum, which has tighter bounds.

use rustc_hash::FxHashMap;

use super::algebra::{Algebra, Integer};
use super::form::Form;

/// How many runs of additions are kept for a word: few at first, and more as readings fail.
const REACHES: [usize; 4] = [1, 4, 24, 24];

/// In the last readings, a word this small is taken for carries that were parked in a register.
const PARKED_BITS: u64 = 8;

/// Some additions and subtractions in a row, before their results were cut to words.
#[derive(Clone)]
struct Run {
    words: Integer,
    /// They are summed apart, since their sum is the carry of a run in the column below.
    carries: Integer,
}

#[derive(Clone, Default)]
pub(super) struct Columns {
    /// The runs that end in each word, the shortest first.
    runs: FxHashMap<Form, Vec<Run>>,
    effort: usize,
}

impl Columns {
    /// False if it already looks as far back as it can.
    pub fn look_further(&mut self) -> bool {
        let can = self.can_look_further();
        self.effort += usize::from(can);
        can
    }

    fn can_look_further(&self) -> bool {
        self.effort + 1 < REACHES.len()
    }

    /// Whether it keeps as many runs as it ever does.
    pub fn is_thorough(&self) -> bool {
        REACHES[self.effort] == REACHES[REACHES.len() - 1]
    }

    pub fn clear(&mut self) {
        self.runs.clear();
    }

    /// Bounds the carries of the runs that end in one more addition, of two words and perhaps a carry.
    pub fn add(
        &mut self,
        algebra: &mut Algebra,
        operands: &[Integer],
        sign: i32,
        (result, bits): (Form, u32),
    ) {
        let [lefts, rights] = [0, 1].map(|at| {
            let (mut words, mut carries) = (operands[at].clone(), Integer::constant(0));
            if !self.can_look_further() && words.span.high.bits() <= PARKED_BITS {
                std::mem::swap(&mut words, &mut carries);
            }
            let alone = Run { words, carries };
            let earlier = self.runs.get(&operands[at].form).into_iter().flatten();
            Vec::from_iter([alone].into_iter().chain(earlier.cloned()))
        });
        let mut pairs = Vec::from_iter(
            (0..lefts.len()).flat_map(|left| (0..rights.len()).map(move |right| (left, right))),
        );
        pairs.sort_by_key(|&(left, right)| left + right);
        pairs.truncate(REACHES[self.effort] + 2);
        let join = |(left, right): (usize, usize)| {
            let (left, right) = (&lefts[left], &rights[right]);
            let carries = algebra.plus(&left.carries, sign, &right.carries);
            let run = Run {
                words: algebra.plus(&left.words, sign, &right.words),
                carries: algebra.total(&carries, sign, &operands[2..]),
            };
            let whole = algebra.plus(&run.words, 1, &run.carries);
            algebra.quotient(&whole, bits);
            run
        };
        let mut runs = Vec::from_iter(pairs.into_iter().map(join));
        runs.truncate(REACHES[self.effort]);
        self.runs.insert(result, runs);
    }
}
