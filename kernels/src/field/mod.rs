//! Field operations on x86, for any [`Radix`], so that a formula is written once for every kind of
//! register. No operation checks its bounds: the prover does, on the whole program.

mod halves;
mod karatsuba;
mod lanes;
mod pairs;
mod saturated;
mod words;

use std::cell::RefCell;
use std::ops::RangeInclusive;

use portwise_isa::contract::{Cell, Element, Input, Number};
use portwise_isa::x86::Mnemonic::Vmovdqa;
use portwise_isa::{Address, Operand, Register};

pub(crate) use self::halves::PairedProduct;
pub(crate) use self::karatsuba::{KaratsubaProduct, Thirds};
pub(crate) use self::lanes::Lanes;
pub(crate) use self::saturated::Saturated;
pub(crate) use self::words::Words;
use crate::builder::Builder;
use crate::limbs::{Factor, Multiple, Multiplier, Radix};
use crate::x86::ARGUMENTS;

/// A field element, or one in each lane.
pub(crate) struct Value {
    limbs: Vec<Operand>,
    /// Products that share a factor share its doubled and wrapped limbs too.
    multiples: RefCell<Factor<Operand>>,
    /// Some limb may be negative.
    is_signed: bool,
    /// No limb is much over this many times a carried one. Only [`Lanes`] keeps count.
    span: u32,
}

impl Value {
    /// Limbs that are not negative, in registers or in memory.
    pub(crate) fn new(limbs: impl IntoIterator<Item = impl Into<Operand>>) -> Self {
        let limbs: Vec<Operand> = limbs.into_iter().map(Into::into).collect();
        Self {
            multiples: RefCell::new(Factor::new(limbs.clone())),
            limbs,
            is_signed: false,
            span: 1,
        }
    }

    /// The same limbs, which may be negative if `is_signed`.
    pub(crate) fn signed_if(self, is_signed: bool) -> Self {
        Self { is_signed, ..self }
    }

    /// The same limbs, which may be `span` times as large as carried ones.
    pub(crate) fn spanning(self, span: u32) -> Self {
        Self { span, ..self }
    }

    pub(crate) fn limb(&self, index: usize) -> &Operand {
        &self.limbs[index]
    }
}

/// The two factors of one product of limbs.
fn factors(
    unit: &mut impl Multiplier<Limb = Operand>,
    values: [&Value; 2],
    term: [Multiple; 2],
) -> [Operand; 2] {
    [0, 1].map(|side| values[side].multiples.borrow_mut().get(unit, term[side]))
}

/// Sums and differences are left uncarried; everything that multiplies is carried.
pub(crate) trait Field {
    fn code(&mut self) -> &mut Builder;
    fn add(&mut self, left: &Value, right: &Value) -> Value;
    /// `right` must be carried, unless limbs may be negative.
    fn subtract(&mut self, left: &Value, right: &Value) -> Value;
    /// Where limbs are wrapped before they are multiplied, those of `right` are: pass the smaller.
    fn multiply(&mut self, left: &Value, right: &Value) -> Value;
    fn square(&mut self, value: &Value) -> Value;
    /// `value * factor + addend`, where `addend` is carried.
    fn scale_and_add(&mut self, value: &Value, factor: u32, addend: &Value) -> Value;
    /// `set` in each lane whose byte at `flags` is 255, and `clear` where it is 0.
    fn select(&mut self, flags: &Address, clear: &Value, set: &Value) -> Value;
    fn store(&mut self, address: Address, limb: &Operand);

    /// Names the registers of the operations that follow.
    fn named(&mut self, name: &str) -> &mut Self {
        self.code().topic(name);
        self
    }
}

/// The C array `uint64_t a[][limbs][lanes]` that a pointer argument leads to.
#[derive(Clone, Copy)]
pub(crate) struct Array {
    pub argument: usize,
    pub radix: Radix,
    pub lanes: usize,
}

impl Array {
    fn offset(self, entry: usize, limb: usize) -> usize {
        8 * self.lanes * (entry * self.radix.limbs + limb)
    }

    pub(crate) fn entry_bytes(self) -> usize {
        self.offset(1, 0)
    }

    pub(crate) fn address(self, entry: usize, limb: usize) -> Address {
        Address::based(ARGUMENTS[self.argument], self.offset(entry, limb) as i64)
    }

    /// An entry, left in memory: finish with it before storing another there.
    pub(crate) fn value(self, entry: usize) -> Value {
        Value::new((0..self.radix.limbs).map(|limb| self.address(entry, limb)))
    }

    pub(crate) fn store(self, field: &mut impl Field, entry: usize, value: &Value) {
        for (index, limb) in value.limbs.iter().enumerate() {
            field.store(self.address(entry, index), limb);
        }
    }

    pub(crate) fn cell(self, entry: usize, limb: usize, lane: usize) -> Cell {
        Cell {
            argument: self.argument,
            offset: (self.offset(entry, limb) + 8 * lane) as u32,
            number: Number::Unsigned64,
        }
    }

    /// The promise that the limbs of the first `entries` lie in the `range` of their index.
    pub(crate) fn inputs(
        self,
        entries: usize,
        range: impl Fn(usize) -> RangeInclusive<i128>,
    ) -> Vec<Input> {
        let limbs = self.radix.limbs;
        let input = |index: usize| {
            let (vector, lane) = (index / self.lanes, index % self.lanes);
            Input {
                cell: self.cell(vector / limbs, vector % limbs, lane),
                range: range(vector % limbs),
            }
        };
        (0..entries * limbs * self.lanes).map(input).collect()
    }

    /// The promise that the first `entries` are fully carried.
    pub(crate) fn carried_inputs(self, entries: usize) -> Vec<Input> {
        self.inputs(entries, |limb| 0..=(1 << self.radix.size(limb)) - 1)
    }

    /// The field elements in the first entries, which have these names.
    pub(crate) fn elements(self, names: &[&str]) -> Vec<Element> {
        let element = |index: usize| {
            let (entry, lane) = (index / self.lanes, index % self.lanes);
            let limb = |limb| (self.cell(entry, limb, lane), self.radix.position(limb));
            Element {
                name: format!("{}[{lane}]", names[entry]),
                limbs: (0..self.radix.limbs).map(limb).collect(),
            }
        };
        (0..names.len() * self.lanes).map(element).collect()
    }
}

/// State that stays in vector registers while a loop runs.
impl Builder {
    /// Loads the first entry of `array`.
    pub(crate) fn load_state(&mut self, array: Array) -> Vec<Register> {
        self.topic("state");
        let homes = (0..array.radix.limbs).map(|limb| array.address(0, limb));
        homes
            .map(|home| self.vex(Vmovdqa, &[home.into()]))
            .collect()
    }

    /// [`Self::carry_over`] for each limb of a value that the step has computed.
    pub(crate) fn carry_all_over(&mut self, state: &[Register], next: &Value) {
        for (&state, limb) in state.iter().zip(&next.limbs) {
            self.carry_over(state, limb.register().expect("the step computes it"));
        }
    }

    /// Undoes [`Self::load_state`].
    pub(crate) fn store_state(&mut self, array: Array, state: &[Register]) {
        for (limb, &register) in state.iter().enumerate() {
            self.x86(
                Vmovdqa,
                vec![array.address(0, limb).into(), register.into()],
            );
        }
    }
}
