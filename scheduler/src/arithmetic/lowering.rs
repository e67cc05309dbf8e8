//! Follows a recipe, and chooses the operations that compute each word.

use portwise_isa::Binary;
use portwise_isa::x86::Mnemonic;

use super::operation::{Kind, Operation, Value};
use super::recipe::{Recipe, Task};
use super::sweeps::Sweeps;
use super::words::{Base, Word};
use super::work::{Work, operands};
use crate::index::{ColumnId, IdVec, WordId};

pub(super) struct Lowered {
    pub operations: Vec<Operation>,
    /// The words, and the values after them.
    pub values: usize,
    /// The pointer through which each load goes.
    pub bases: IdVec<WordId, Option<Value>>,
}

struct Lowering<'w> {
    work: &'w Work,
    recipe: &'w Recipe,
    sweeps: Sweeps<'w>,
    values: IdVec<WordId, Option<Value>>,
    bases: IdVec<WordId, Option<Value>>,
    sums: IdVec<ColumnId, Option<Value>>,
    is_added: Vec<bool>,
    stores_made: usize,
    /// The bit that the flags tell of, while there are this many operations.
    tested: Option<(Value, usize)>,
}

pub(super) fn lower(work: &Work, recipe: &Recipe) -> Lowered {
    let mut lowering = Lowering {
        work,
        recipe,
        sweeps: Sweeps::new(work, recipe.means.two_flags, recipe.steps[0]),
        values: IdVec::filled(work.products.len(), None),
        bases: IdVec::filled(work.products.len(), None),
        sums: IdVec::filled(work.columns.len(), None),
        is_added: vec![false; work.terms.len()],
        stores_made: 0,
        tested: None,
    };
    for &step in &recipe.steps {
        lowering.sweeps.step = step;
        if step.flushes {
            lowering.sweeps.flush();
        }
        lowering.run(step.task);
    }
    let results = work.reading.results.iter();
    let results = Vec::from_iter(results.map(|it| (it.0, lowering.value(it.1))));
    lowering.sweeps.flush();
    for (outlet, value) in results {
        lowering.effect(Kind::Return(outlet), [Some(value), None]);
    }
    Lowered {
        values: lowering.sweeps.most.len(),
        operations: lowering.sweeps.operations,
        bases: lowering.bases,
    }
}

impl Lowering<'_> {
    fn run(&mut self, task: Task) {
        match task {
            Task::Word(word) => _ = self.value(word),
            Task::Term(term) => self.add(term),
            Task::Store(position) => self.store_up_to(position + 1),
            Task::Product(high) => {
                self.value(high);
                let work = self.work;
                let halves = work.products[high].into_iter().flatten();
                halves
                    .flat_map(|it| &work.uses[it])
                    .for_each(|&term| self.add(term));
            }
        }
    }

    fn add(&mut self, position: usize) {
        let term = self.work.terms[position];
        let value = self.value(term.word);
        if !std::mem::replace(&mut self.is_added[position], true) {
            self.sweeps.deposit(term.column, value, term.is_negative);
        }
    }

    fn sum(&mut self, column: ColumnId) -> Value {
        if let Some(sum) = self.sums[column] {
            return sum;
        }
        let work = self.work;
        for &feeder in &work.columns[column].feeders {
            self.sum(feeder);
        }
        work.columns[column]
            .terms
            .iter()
            .for_each(|&term| self.add(term));
        *self.sums[column].insert(self.sweeps.finish(column))
    }

    /// A store may overwrite what the loads before it read, so those have their pointers by then.
    fn store_up_to(&mut self, count: usize) {
        let work = self.work;
        while self.stores_made < count {
            let position = self.stores_made;
            for &word in &work.needed {
                if matches!(work.word(word), Word::Load { after: Some(after), .. } if *after == position)
                {
                    self.value(word);
                }
            }
            let (pointer, offset, word) = work.reading.stores[position];
            let sources = [pointer, word].map(|it| Some(self.value(it)));
            self.effect(Kind::Store(offset, position), sources);
            self.stores_made += 1;
        }
    }

    fn effect(&mut self, kind: Kind, sources: [Option<Value>; 2]) {
        let keeps_test = self
            .tested
            .filter(|it| it.1 == self.sweeps.operations.len());
        self.sweeps.operations.push(Operation {
            kind,
            result: None,
            sources,
        });
        self.tested = keeps_test.map(|it| (it.0, it.1 + 1));
    }

    fn value(&mut self, word: WordId) -> Value {
        if let Some(value) = self.values[word] {
            return value;
        }
        let (work, way) = (self.work, self.recipe.ways[word]);
        let sources = Vec::from_iter(
            operands(work.word(word))
                .into_iter()
                .map(|it| self.value(it)),
        );
        let most = work.reading.words.all[word].1;
        let value = match *work.word(word) {
            Word::Argument(_) | Word::Constant(_) => word,
            Word::Load {
                ref base, after, ..
            } => {
                self.store_up_to(after.unwrap_or(0));
                self.bases[word] = matches!(base, Base::Word(_)).then(|| sources[0]);
                word
            }
            Word::Sum(column) => {
                let sum = self.sum(column);
                self.sweeps.most[sum] = self.sweeps.most[sum].min(most);
                sum
            }
            _ if work.products[word].is_some() => self.multiply(word, [sources[0], sources[1]]),
            Word::Low([_, by]) | Word::High([_, by]) => match work.reading.words.known(by) {
                Some(number) => self.scale(sources[0], (by, number), way, most),
                None => self.update(Mnemonic::Imul, [sources[0], sources[1]], most),
            },
            Word::Binary(operation, [_, right]) => {
                let count = work.reading.words.known(right).unwrap_or(0) as u32;
                match operation {
                    Binary::ShiftRight => self.shift(Mnemonic::Shr, sources[0], None, count, most),
                    Binary::ShiftRightSigned => {
                        self.shift(Mnemonic::Sar, sources[0], None, count, most)
                    }
                    Binary::And => self.update(Mnemonic::And, [sources[0], sources[1]], most),
                    Binary::Or => self.update(Mnemonic::Or, [sources[0], sources[1]], most),
                    _ => self.update(Mnemonic::Xor, [sources[0], sources[1]], most),
                }
            }
            Word::Funnel(_, count) => self.funnel([sources[0], sources[1]], count, way, most),
            Word::Select(..) => self.select(sources[0], [sources[1], sources[2]], way, most),
        };
        *self.values[word].insert(value)
    }

    /// Computes both halves, and returns the one asked for.
    fn multiply(&mut self, half: WordId, mut factors: [Value; 2]) -> Value {
        let [low, high] = self.work.products[half].unwrap_or([half; 2]);
        if !self.recipe.means.mulx {
            self.sweeps.flush();
        }
        factors.rotate_left(usize::from(self.recipe.ways[high] % 2));
        let (kind, sources) = (Kind::Multiply(high), factors.map(Some));
        self.sweeps.operations.push(Operation {
            kind,
            result: Some(low),
            sources,
        });
        (self.values[low], self.values[high]) = (Some(low), Some(high));
        half
    }

    fn update(&mut self, mnemonic: Mnemonic, sources: [Value; 2], most: u64) -> Value {
        self.sweeps.flush();
        let kind = Kind::Update {
            mnemonic,
            commutes: true,
        };
        self.sweeps.emit(kind, sources.map(Some), most)
    }

    fn shift(
        &mut self,
        mnemonic: Mnemonic,
        value: Value,
        fill: Option<Value>,
        count: u32,
        most: u64,
    ) -> Value {
        self.sweeps.flush();
        self.sweeps.emit(
            Kind::Shift(mnemonic, count as u8),
            [Some(value), fill],
            most,
        )
    }

    fn scale(&mut self, value: Value, (constant, by): (Value, u64), way: u8, most: u64) -> Value {
        let mut lea = |index, scale: u64, most| {
            self.sweeps
                .emit(Kind::Lea(scale as u8), [Some(value), Some(index)], most)
        };
        let is_one_lea = |it: u64| matches!(it, 2 | 3 | 5 | 9);
        if is_one_lea(by) {
            return lea(value, by - 1, most);
        }
        let outer = [2, 4, 8]
            .into_iter()
            .find(|it| (by - 1) % it == 0 && is_one_lea((by - 1) / it));
        if let Some(outer) = outer.filter(|_| way % 2 == 1) {
            let inner = lea(value, (by - 1) / outer - 1, u64::MAX);
            return lea(inner, outer, most);
        }
        match i32::try_from(by as i64) {
            _ if by.is_power_of_two() => self.shift(Mnemonic::Shl, value, None, by.ilog2(), most),
            Ok(small) => {
                self.sweeps.flush();
                self.sweeps
                    .emit(Kind::Scale(small), [Some(value), None], most)
            }
            Err(_) => self.update(Mnemonic::Imul, [value, constant], most),
        }
    }

    fn funnel(&mut self, [low, high]: [Value; 2], count: u32, way: u8, most: u64) -> Value {
        match way % 3 {
            0 => self.shift(Mnemonic::Shld, high, Some(low), 64 - count, most),
            1 => self.shift(Mnemonic::Shrd, low, Some(high), count, most),
            _ => {
                let low = self.shift(Mnemonic::Shr, low, None, count, u64::MAX);
                let high = self.shift(Mnemonic::Shl, high, None, 64 - count, u64::MAX);
                self.update(Mnemonic::Or, [low, high], most)
            }
        }
    }

    fn select(&mut self, bit: Value, [clear, set]: [Value; 2], way: u8, most: u64) -> Value {
        self.sweeps.flush();
        if self.tested != Some((bit, self.sweeps.operations.len())) {
            self.effect(Kind::Test, [Some(bit), None]);
        }
        let (mnemonic, sources) = match way % 2 {
            0 => (Mnemonic::Cmovne, [clear, set]),
            _ => (Mnemonic::Cmove, [set, clear]),
        };
        let value = self.sweeps.emit(
            Kind::Update {
                mnemonic,
                commutes: false,
            },
            sources.map(Some),
            most,
        );
        self.tested = Some((bit, self.sweeps.operations.len()));
        value
    }
}
