//! The exact numbers that a program's bits stand for: a range for each, and how it was computed.

use rustc_hash::FxHashMap;

use super::Loss;
use super::form::{Form, Interval, leading_bit, two_to};

/// Stands for the grain of zero, which is a multiple of everything.
const COARSEST_GRAIN: i32 = 1000;

/// An exact number: an integer times a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Quantity(pub u32);

/// How a quantity comes from earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Expression {
    /// The first number times two to the second.
    Constant(i128, i32),
    Input,
    /// An input that is promised to equal this quantity modulo the prime.
    Congruent(Quantity),
    /// Bits that the instruction with this number cut off or rounded away, and what they would be
    /// had it lost nothing.
    Lost(usize, Loss, Quantity),
    Sum(Quantity, Quantity),
    Product(Quantity, Quantity),
}

struct Facts {
    expression: Expression,
    range: Interval,
    /// The quantity is a multiple of two to this power.
    grain: i32,
    /// It has at most this many bits from its highest one to its lowest.
    digits: u32,
    form: Form,
    /// It is the quotient of this quantity by two to this power.
    quotient_of: Option<(Quantity, u32)>,
}

/// Every quantity of one run, each after those that it comes from.
#[derive(Default)]
pub(super) struct Quantities {
    facts: Vec<Facts>,
    known: FxHashMap<Expression, Quantity>,
    splits: FxHashMap<(Quantity, u32), (Quantity, Quantity)>,
    /// The number of the instruction that is running.
    pub site: usize,
}

impl Quantities {
    fn facts(&self, quantity: Quantity) -> &Facts {
        &self.facts[quantity.0 as usize]
    }

    pub(super) fn expressions(&self) -> Vec<Expression> {
        self.facts.iter().map(|facts| facts.expression).collect()
    }

    pub(super) fn range(&self, quantity: Quantity) -> Interval {
        self.facts(quantity).range
    }

    pub(super) fn grain(&self, quantity: Quantity) -> i32 {
        self.facts(quantity).grain
    }

    pub(super) fn digits(&self, quantity: Quantity) -> u32 {
        self.facts(quantity).digits
    }

    /// Records what an operation guarantees beyond what its operands show.
    pub(super) fn refine(&mut self, quantity: Quantity, range: Interval, grain: i32, digits: u32) {
        let facts = &mut self.facts[quantity.0 as usize];
        facts.grain = facts.grain.max(grain).min(COARSEST_GRAIN);
        facts.range = facts.range.intersection(range).on_grid(facts.grain);
        // The one magnitude that needs another bit is a power of two, which has a single digit.
        let below_largest = facts.range.largest_magnitude().next_down().max(0.0);
        let span = (leading_bit(below_largest) + 1 - facts.grain).max(1);
        facts.digits = facts.digits.min(digits).min(span as u32);
    }

    /// A quantity with no form is an unknown of its own.
    fn add(
        &mut self,
        expression: Expression,
        form: Option<Form>,
        range: Interval,
        grain: i32,
    ) -> Quantity {
        let quantity = Quantity(self.facts.len() as u32);
        let by_form = form
            .as_ref()
            .map(|form| form.range(|unknown| self.range(Quantity(unknown))));
        self.facts.push(Facts {
            expression,
            range,
            grain,
            digits: u32::MAX,
            form: form.unwrap_or_else(|| Form::of_unknown(quantity.0)),
            quotient_of: None,
        });
        self.refine(quantity, by_form.unwrap_or(range), grain, u32::MAX);
        if !matches!(expression, Expression::Input | Expression::Lost(..)) {
            self.known.insert(expression, quantity);
        }
        quantity
    }

    /// `integer * 2^exponent`
    pub(super) fn constant(&mut self, integer: i128, exponent: i32) -> Quantity {
        let zeros = integer.trailing_zeros();
        let (odd, grain) = match integer {
            0 => (0, COARSEST_GRAIN),
            _ => (integer >> zeros, exponent + zeros as i32),
        };
        let expression = Expression::Constant(odd, if odd == 0 { 0 } else { grain });
        if let Some(&known) = self.known.get(&expression) {
            return known;
        }
        let range = Interval::of_integers(odd, odd).scaled(grain);
        let form = (range.low == range.high).then(|| Form::of_constant(range.low));
        self.add(expression, form, range, grain)
    }

    /// Any multiple of `2^grain` in a range.
    pub(super) fn input(
        &mut self,
        range: Interval,
        grain: i32,
        residue: Option<Quantity>,
    ) -> Quantity {
        self.add(
            residue.map_or(Expression::Input, Expression::Congruent),
            None,
            range,
            grain,
        )
    }

    /// Something in a range that the current instruction loses track of.
    pub(super) fn lost(
        &mut self,
        loss: Loss,
        ideal: Quantity,
        range: Interval,
        grain: i32,
    ) -> Quantity {
        self.add(Expression::Lost(self.site, loss, ideal), None, range, grain)
    }

    fn is_zero(&self, quantity: Quantity) -> bool {
        self.facts(quantity).expression == Expression::Constant(0, 0)
    }

    pub(super) fn sum(&mut self, left: Quantity, right: Quantity) -> Quantity {
        if self.is_zero(left) || self.is_zero(right) {
            return if self.is_zero(left) { right } else { left };
        }
        let expression = Expression::Sum(left, right);
        if let Some(&known) = self.known.get(&expression) {
            return known;
        }
        let (left, right) = (self.facts(left), self.facts(right));
        let (form, range) = (left.form.plus(&right.form), left.range.plus(right.range));
        self.add(expression, form, range, left.grain.min(right.grain))
    }

    pub(super) fn product(&mut self, left: Quantity, right: Quantity) -> Quantity {
        if self.is_zero(left) || self.is_zero(right) {
            return self.constant(0, 0);
        }
        let expression = Expression::Product(left, right);
        if let Some(&known) = self.known.get(&expression) {
            return known;
        }
        let (a, b) = (self.facts(left), self.facts(right));
        let form = match (a.form.as_constant(), b.form.as_constant()) {
            (_, Some(factor)) => a.form.times(factor),
            (Some(factor), _) => b.form.times(factor),
            _ => None,
        };
        // A power of two adds no digit.
        let digits = a.digits + b.digits - u32::from(a.digits.min(b.digits) == 1);
        let (range, grain) = (
            a.range.times(b.range),
            (a.grain + b.grain).min(COARSEST_GRAIN),
        );
        let product = self.add(expression, form, range, grain);
        self.refine(product, range, grain, digits);
        product
    }

    /// `quantity * integer * 2^exponent`
    pub(super) fn scaled(&mut self, quantity: Quantity, integer: i128, exponent: i32) -> Quantity {
        if (integer, exponent) == (1, 0) {
            return quantity;
        }
        let factor = self.constant(integer, exponent);
        self.product(quantity, factor)
    }

    /// `left - right * 2^exponent`
    pub(super) fn minus(&mut self, left: Quantity, right: Quantity, exponent: i32) -> Quantity {
        let negated = self.scaled(right, -1, exponent);
        self.sum(left, negated)
    }

    /// The quotient and the remainder of an integer by `2^bits`. Unless the range or the grain
    /// settles it, the remainder is lost: a result may depend on the two only through their sum.
    pub(super) fn split(&mut self, whole: Quantity, bits: u32) -> (Quantity, Quantity) {
        if let Some(&known) = self.splits.get(&(whole, bits)) {
            return known;
        }
        let (shift, grain) = (bits as i32, self.grain(whole));
        let quotients = self.range(whole).quotient(bits);
        let remainders = Interval::new(0.0, two_to(shift) - 1.0);
        let (quotient, remainder) = if grain >= shift {
            (self.scaled(whole, 1, -shift), self.constant(0, 0))
        } else if quotients.low == quotients.high {
            let quotient = self.constant(quotients.low as i128, 0);
            (quotient, self.minus(whole, quotient, shift))
        } else if let Some((base, earlier)) = self.facts(whole).quotient_of {
            let (quotient, _) = self.split(base, earlier + bits);
            (quotient, self.minus(whole, quotient, shift))
        } else {
            let remainder = self.lost(Loss::Overflow(bits), whole, remainders, grain);
            let multiple = self.minus(whole, remainder, 0);
            (self.scaled(multiple, 1, -shift), remainder)
        };
        self.refine(quotient, quotients, 0, u32::MAX);
        self.refine(remainder, remainders, 0, u32::MAX);
        // Quotients of quotients must agree with those taken in one go.
        if quotients.low != quotients.high && quotient.0 > whole.0 {
            self.facts[quotient.0 as usize]
                .quotient_of
                .get_or_insert((whole, bits));
        }
        self.splits.insert((whole, bits), (quotient, remainder));
        self.fits(remainder, bits);
        (quotient, remainder)
    }

    /// Records that an integer lies from zero to below `2^bits`, which a range of doubles cannot
    /// say of a whole word.
    pub(super) fn fits(&mut self, integer: Quantity, bits: u32) {
        let zero = self.constant(0, 0);
        self.splits
            .entry((integer, bits))
            .or_insert((zero, integer));
    }

    /// The low word of an integer if its carry has been taken, and else the integer.
    pub(super) fn as_carried(&self, integer: Quantity) -> Quantity {
        self.splits.get(&(integer, 64)).map_or(integer, |it| it.1)
    }

    /// What the low `bits` of an integer are worth as a signed number.
    pub(super) fn signed(&mut self, whole: Quantity, bits: u32) -> Quantity {
        let half = two_to(bits as i32 - 1);
        let range = self.range(whole);
        if -half <= range.low && range.high < half {
            return whole;
        }
        let half = self.constant(1, bits as i32 - 1);
        let biased = self.sum(whole, half);
        let (_, remainder) = self.split(biased, bits);
        self.minus(remainder, half, 0)
    }
}
