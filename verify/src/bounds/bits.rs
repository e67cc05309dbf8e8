//! Bit strings as runs of constants and slices of numbers. Moving bits about loses nothing: a slice
//! becomes a number of its own only when arithmetic needs one.

use portwise_isa::Binary;

use super::Loss;
use super::form::{Interval, two_to};
use super::quantity::{Quantities, Quantity};

/// Where a run of bits comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// The run's own bits.
    Constant(u64),
    /// The two's complement form of an integer, of any size.
    Integer(Quantity),
    /// The IEEE 754 form of a number that a double holds exactly.
    Double(Quantity),
    /// The exclusive or of the pair of runs with this number, as a conditional swap makes.
    Xor(usize),
    /// Bits about which nothing is known, by a number that tells them apart.
    Opaque(usize),
}

/// `bits` bits of a source, from bit `low` up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub source: Source,
    pub low: u32,
    pub bits: u32,
}

/// Runs from the lowest bit up, no two of which could be one.
pub(super) type Bits = Vec<Run>;

pub(super) fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

pub(super) fn whole(source: Source, bits: u32) -> Run {
    Run {
        source,
        low: 0,
        bits,
    }
}

pub(super) fn constant(bits: u32, value: u64) -> Run {
    whole(Source::Constant(value & ones(bits)), bits)
}

pub(super) fn width(runs: &[Run]) -> u32 {
    runs.iter().map(|run| run.bits).sum()
}

pub(super) fn join(runs: impl IntoIterator<Item = Run>) -> Bits {
    let mut joined = Bits::new();
    for run in runs {
        match (joined.last_mut(), run.source) {
            (
                Some(
                    last @ Run {
                        source: Source::Constant(_),
                        ..
                    },
                ),
                Source::Constant(high),
            ) => {
                let low = last.known().unwrap_or_default();
                *last = constant(last.bits + run.bits, low | high << last.bits);
            }
            (Some(last), _) if last.source == run.source && last.low + last.bits == run.low => {
                last.bits += run.bits;
            }
            _ => joined.push(run),
        }
    }
    joined
}

impl Run {
    pub(super) fn known(self) -> Option<u64> {
        match self.source {
            Source::Constant(value) => Some(value),
            _ => None,
        }
    }
}

/// The numbers behind the bits.
#[derive(Default)]
pub(super) struct Algebra {
    pub numbers: Quantities,
    xors: Vec<[Run; 2]>,
    opaque_count: usize,
}

impl Algebra {
    pub(super) fn opaque(&mut self, bits: u32) -> Run {
        self.opaque_count += 1;
        whole(Source::Opaque(self.opaque_count), bits)
    }

    pub(super) fn slice(&self, runs: &[Run], low: u32, bits: u32) -> Bits {
        let mut start = 0;
        join(runs.iter().filter_map(|&run| {
            let (from, to) = (low.max(start), (low + bits).min(start + run.bits));
            let part = (from < to).then(|| self.part(run, from - start, to - from));
            start += run.bits;
            part
        }))
    }

    fn part(&self, run: Run, skipped: u32, bits: u32) -> Run {
        let low = run.low + skipped;
        match run.source {
            _ if bits == run.bits => run,
            Source::Constant(value) => constant(bits, value >> skipped),
            Source::Integer(integer) => {
                let quotients = self.numbers.range(integer).quotient(low);
                if quotients.low == quotients.high {
                    constant(bits, quotients.low as i128 as u64)
                } else {
                    Run { low, bits, ..run }
                }
            }
            _ => Run { low, bits, ..run },
        }
    }

    /// An integer whose low bits these are. It may have any others above them.
    pub(super) fn congruent(&mut self, runs: &[Run]) -> Quantity {
        let mut sum = self.numbers.constant(0, 0);
        let mut offset = 0;
        for (index, &run) in runs.iter().enumerate() {
            let mut part = self.congruent_run(run);
            if index + 1 < runs.len() {
                (_, part) = self.numbers.split(part, run.bits);
            }
            let part = self.numbers.scaled(part, 1, offset);
            sum = self.numbers.sum(sum, part);
            offset += run.bits as i32;
        }
        sum
    }

    fn congruent_run(&mut self, run: Run) -> Quantity {
        match run.source {
            Source::Constant(value) => {
                let unused = 64 - run.bits;
                self.numbers
                    .constant(((value << unused) as i64 >> unused).into(), 0)
            }
            Source::Integer(integer) if (run.low, run.bits) == (0, 64) => {
                self.numbers.as_carried(integer)
            }
            Source::Integer(integer) if run.low == 0 => integer,
            Source::Integer(integer) => self.numbers.split(integer, run.low).0,
            _ => {
                let anything = Interval::new(0.0, two_to(run.bits as i32) - 1.0);
                let zero = self.numbers.constant(0, 0);
                self.numbers.lost(Loss::Opaque, zero, anything, 0)
            }
        }
    }

    pub(super) fn unsigned(&mut self, runs: &[Run]) -> Quantity {
        let integer = self.congruent(runs);
        self.numbers.split(integer, width(runs)).1
    }

    pub(super) fn signed(&mut self, runs: &[Run]) -> Quantity {
        let integer = self.congruent(runs);
        self.numbers.signed(integer, width(runs))
    }

    /// And, or or exclusive or, one stretch at a time. A stretch ends where a run of either side
    /// does, or where the bits of a constant change.
    pub(super) fn bitwise(&mut self, operation: Binary, left: &[Run], right: &[Run]) -> Bits {
        let (mut runs, mut done) = (Bits::new(), 0);
        while done < width(left) {
            let [a, b] = [left, right].map(|side| self.slice(side, done, 64)[0]);
            let shorter = a.bits.min(b.bits);
            let bits = match (a.known(), b.known()) {
                (Some(mask), None) | (None, Some(mask)) => {
                    shorter.min(mask.trailing_ones().max(mask.trailing_zeros()))
                }
                _ => shorter,
            };
            runs.push(self.bitwise_runs(operation, self.part(a, 0, bits), self.part(b, 0, bits)));
            done += bits;
        }
        join(runs)
    }

    fn bitwise_runs(&mut self, operation: Binary, left: Run, right: Run) -> Run {
        let bits = left.bits;
        match (left.known(), right.known(), operation) {
            (Some(a), Some(b), _) => constant(bits, operation.apply(bits, a, b)),
            (Some(_), None, _) => self.bitwise_runs(operation, right, left),
            (None, Some(0), Binary::And) => right,
            (None, Some(0), _) | (None, Some(_), Binary::And) => left,
            (None, Some(_), Binary::Or) => right,
            (None, Some(_), _) => self.complement(left),
            (None, None, Binary::Xor) => self.exclusive_or(left, right),
            (None, None, _) if left == right => left,
            (None, None, _) => self.opaque(bits),
        }
    }

    fn complement(&mut self, run: Run) -> Run {
        let Source::Integer(integer) = run.source else {
            return self.opaque(run.bits);
        };
        let minus_one = self.numbers.constant(-1, 0);
        let source = Source::Integer(self.numbers.minus(minus_one, integer, 0));
        Run { source, ..run }
    }

    fn exclusive_or(&mut self, left: Run, right: Run) -> Run {
        if left == right {
            return constant(left.bits, 0);
        }
        for (mixed, plain) in [(left, right), (right, left)] {
            if let Source::Xor(index) = mixed.source {
                let parts = self.xors[index].map(|run| self.part(run, mixed.low, mixed.bits));
                if let Some(cancelled) = parts.iter().position(|&part| part == plain) {
                    return parts[1 - cancelled];
                }
            }
        }
        self.xors.push([left, right]);
        whole(Source::Xor(self.xors.len() - 1), left.bits)
    }
}
