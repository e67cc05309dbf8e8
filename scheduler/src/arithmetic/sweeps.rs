//! Adds the terms of columns as they come, and keeps the carries in the flags.
//!
//! A *sweep* is a chain of additions through one flag, from a column to the ones above it.

use portwise_isa::x86::Mnemonic;

use super::operation::{Kind, Operation, Value};
use super::recipe::Step;
use super::work::Work;
use crate::index::{ColumnId, IdVec};

const CARRY: usize = 0;
const OVERFLOW: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    Free,
    /// A sweep has ended with a carry that nobody wants, which spoils the next one's start.
    Spoilt,
    Carries {
        into: ColumnId,
        subtracts: bool,
    },
}

/// What a column holds so far.
#[derive(Clone, Default)]
struct Pool {
    plus: Vec<Value>,
    minus: Vec<Value>,
}

pub(super) struct Sweeps<'w> {
    work: &'w Work,
    pub operations: Vec<Operation>,
    /// The most that each value can be.
    pub most: IdVec<Value, u64>,
    pub step: Step,
    pools: IdVec<ColumnId, Pool>,
    flags: Vec<Flag>,
    /// The additions since no flag was last in use: a position, and a flag.
    episode: Vec<(usize, usize)>,
}

impl<'w> Sweeps<'w> {
    pub fn new(work: &'w Work, has_two_flags: bool, step: Step) -> Self {
        Self {
            work,
            operations: Vec::with_capacity(4 * work.terms.len()),
            most: work.reading.words.all.iter().map(|it| it.1).collect(),
            step,
            pools: IdVec::filled(work.columns.len(), Pool::default()),
            flags: vec![Flag::Free; 1 + usize::from(has_two_flags)],
            episode: Vec::new(),
        }
    }

    pub fn emit(&mut self, kind: Kind, sources: [Option<Value>; 2], most: u64) -> Value {
        let result = self.most.push(most);
        self.operations.push(Operation {
            kind,
            result: Some(result),
            sources,
        });
        result
    }

    pub fn is_idle(&self) -> bool {
        self.episode.is_empty()
    }

    /// Puts a value in a column, and adds what can be added.
    pub fn deposit(&mut self, column: ColumnId, value: Value, is_negative: bool) {
        let pool = &mut self.pools[column];
        if is_negative {
            &mut pool.minus
        } else {
            &mut pool.plus
        }
        .push(value);
        self.advance();
        if self.step.waits {
            return;
        }
        // The top of a sum waits for a carry that may come, with which one addition does for two.
        let Pool { plus, minus } = &self.pools[column];
        let sum = &self.work.columns[column];
        let is_patient = sum.next.is_none() && !sum.feeders.is_empty();
        if plus.len() + minus.len() > 1 + usize::from(is_patient) && !plus.is_empty() {
            self.start(column);
        }
    }

    /// A column's value, once all its terms are in it and its feeders are done.
    pub fn finish(&mut self, column: ColumnId) -> Value {
        loop {
            let Pool { plus, minus } = &self.pools[column];
            if let Some(flag) = self.carrying_into(column) {
                self.add(flag);
            } else if plus.len() > 1 || !minus.is_empty() {
                self.start(column);
            } else {
                return plus.first().copied().unwrap_or(self.work.zero);
            }
        }
    }

    /// Ends every sweep, so that the flags may be overwritten.
    pub fn flush(&mut self) {
        while !self.is_idle() {
            let behind = (0..self.flags.len()).filter_map(|flag| match self.flags[flag] {
                Flag::Carries { into, .. } => Some((self.work.columns[into].rank, flag)),
                _ => None,
            });
            match behind.min() {
                Some((_, flag)) if self.step.parks => self.park(flag),
                Some((_, flag)) => self.add(flag),
                None => self.close(),
            }
        }
    }

    fn carrying_into(&self, column: ColumnId) -> Option<usize> {
        let mut flags = self.flags.iter();
        flags.position(|it| matches!(it, Flag::Carries { into, .. } if *into == column))
    }

    /// Takes each sweep as far as it has two values to add.
    fn advance(&mut self) {
        let is_ready = |sweeps: &Self, flag: &Flag| match *flag {
            Flag::Carries { into, subtracts } => {
                let Pool { plus, minus } = &sweeps.pools[into];
                plus.len() > usize::from(!subtracts) && (!subtracts || !minus.is_empty())
            }
            _ => false,
        };
        while let Some(flag) = self.flags.iter().position(|it| is_ready(self, it)) {
            self.add(flag);
        }
    }

    /// Adds two of a column's values, or subtracts one, with no carry in.
    fn start(&mut self, column: ColumnId) {
        let Pool { plus, .. } = &self.pools[column];
        let subtracts = plus.len() < 2;
        if let [.., left, right] = plus[..] {
            let most = self.most[left].checked_add(self.most[right]);
            if most.is_some() || self.work.columns[column].next.is_none() {
                let update = Kind::Update {
                    mnemonic: Mnemonic::Add,
                    commutes: true,
                };
                let kind = if self.is_idle() { update } else { Kind::Lea(1) };
                let sum = self.emit(kind, [Some(left), Some(right)], most.unwrap_or(u64::MAX));
                let plus = &mut self.pools[column].plus;
                plus.splice(plus.len() - 2.., [sum]);
                return;
            }
        }
        // Subtraction writes both flags.
        let is_shared = |it: &Flag| {
            !subtracts
                && !matches!(
                    it,
                    Flag::Carries {
                        subtracts: true,
                        ..
                    }
                )
        };
        let free = self.flags.iter().position(|it| *it == Flag::Free);
        let Some(flag) = free.filter(|_| self.is_idle() || self.flags.iter().all(is_shared)) else {
            self.flush();
            let Pool { plus, minus } = &self.pools[column];
            if plus.len() > 1 || !minus.is_empty() {
                self.start(column);
            }
            return;
        };
        self.combine(column, flag, subtracts, false);
        self.advance();
    }

    /// Adds the carry in a flag to its column, with as many values as are there.
    fn add(&mut self, flag: usize) {
        if let Flag::Carries { into, subtracts } = self.flags[flag] {
            self.combine(into, flag, subtracts, true);
        }
    }

    /// Makes a value of the carry in a flag, unless it can be added at no further cost.
    fn park(&mut self, flag: usize) {
        let Flag::Carries {
            into,
            subtracts: false,
        } = self.flags[flag]
        else {
            return self.add(flag);
        };
        let held = std::mem::take(&mut self.pools[into].plus);
        self.add(flag);
        self.pools[into].plus.splice(..0, held);
    }

    fn combine(&mut self, column: ColumnId, flag: usize, subtracts: bool, carries_in: bool) {
        let pool = &mut self.pools[column];
        let right = if subtracts {
            pool.minus.pop()
        } else {
            pool.plus.pop()
        };
        let [left, right] = [pool.plus.pop(), right].map(|it| it.unwrap_or(self.work.zero));
        let most = (self.most[left].checked_add(self.most[right]))
            .and_then(|it| it.checked_add(carries_in.into()))
            .filter(|_| !subtracts);
        let mnemonic = match (subtracts, carries_in) {
            (false, false) => Mnemonic::Add,
            (false, true) => Mnemonic::Adc,
            (true, false) => Mnemonic::Sub,
            (true, true) => Mnemonic::Sbb,
        };
        self.episode.push((self.operations.len(), flag));
        let kind = Kind::Update {
            mnemonic,
            commutes: !subtracts,
        };
        let sum = self.emit(kind, [Some(left), Some(right)], most.unwrap_or(u64::MAX));
        self.pools[column].plus.push(sum);
        self.flags[flag] = match (most, self.work.columns[column].next) {
            (Some(_), _) => Flag::Free,
            (None, None) => Flag::Spoilt,
            (None, Some(into)) => Flag::Carries { into, subtracts },
        };
        if !self
            .flags
            .iter()
            .any(|it| matches!(it, Flag::Carries { .. }))
        {
            self.close();
        }
    }

    /// Sweeps that overlap need the additions that write one flag only, and both flags clear.
    fn close(&mut self) {
        if self.episode.iter().any(|it| it.1 == OVERFLOW) {
            for &(position, flag) in &self.episode {
                let mnemonic = if flag == CARRY {
                    Mnemonic::Adcx
                } else {
                    Mnemonic::Adox
                };
                self.operations[position].kind = Kind::Update {
                    mnemonic,
                    commutes: true,
                };
            }
            let clear = Operation {
                kind: Kind::Clear,
                result: Some(self.work.zero),
                sources: [None; 2],
            };
            self.operations.insert(self.episode[0].0, clear);
        }
        self.episode.clear();
        self.flags.fill(Flag::Free);
    }
}
