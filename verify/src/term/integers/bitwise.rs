//! The bitwise operations that stand for arithmetic: masks, complements, joins and selections.

use num_bigint::BigInt;
use portwise_isa::Binary;

use super::MOST_WORK;
use super::algebra::{Algebra, Integer, Meaning};
use super::form::{Span, power};

/// What a split into cases counts for, since cases within cases multiply.
const CASES_WORK: usize = 100;

impl Algebra {
    /// One operation over unsigned operands of `bits` bits.
    pub(super) fn bitwise(&mut self, operation: Binary, bits: u32, parts: &[Integer]) -> Integer {
        let parts = self.reduced(operation, bits, parts);
        let simpler = (self.as_arithmetic(operation, bits, &parts))
            .or_else(|| self.by_cases(operation, bits, &parts));
        if let Some(simpler) = simpler {
            return simpler;
        }
        let highs = parts.iter().map(|it| &it.span.high);
        let span = match operation {
            Binary::And => highs.min().map(|it| Span::between(0.into(), it.clone())),
            _ => highs.max().map(|it| Span::of_bits(it.bits() as u32)),
        };
        let forms = parts.iter().map(|it| it.form.clone()).collect();
        let meaning = Meaning::Bitwise(operation, forms);
        let atom = self.name(meaning.clone());
        self.chains.insert(atom, (operation, parts));
        self.atom(meaning, span.unwrap_or(Span::of_bits(bits)))
    }

    /// The operands flat and sorted, with at most one constant, which comes last. There is at least one.
    fn reduced(&self, operation: Binary, bits: u32, parts: &[Integer]) -> Vec<Integer> {
        let ones: BigInt = power(bits) - 1;
        let neutral = match operation {
            Binary::And => ones.clone(),
            _ => BigInt::ZERO,
        };
        let flat = parts.iter().flat_map(|part| {
            match part.form.as_atom().and_then(|it| self.chains.get(&it)) {
                Some((same, inner)) if *same == operation && fit(inner, bits) => inner,
                _ => std::slice::from_ref(part),
            }
        });
        let (mut constant, mut rest) = (neutral.clone(), Vec::<Integer>::new());
        for part in flat {
            match (part.known(), operation) {
                (Some(value), Binary::And) => constant &= value,
                (Some(value), Binary::Or) => constant |= value,
                (Some(value), _) => constant ^= value,
                (None, _) => match rest.binary_search_by(|it| it.form.cmp(&part.form)) {
                    Ok(at) if operation == Binary::Xor => drop(rest.remove(at)),
                    Ok(_) => {}
                    Err(at) => rest.insert(at, part.clone()),
                },
            }
        }
        if operation != Binary::Xor && constant == ones - &neutral {
            rest.clear();
        }
        if constant != neutral || rest.is_empty() {
            rest.push(Integer::constant(constant));
        }
        rest
    }

    fn as_arithmetic(
        &mut self,
        operation: Binary,
        bits: u32,
        parts: &[Integer],
    ) -> Option<Integer> {
        let [left, right] = match parts {
            [only] => return Some(only.clone()),
            [left, right] => [left, right],
            _ => return None,
        };
        match (operation, right.known()) {
            (Binary::And, Some(mask)) => {
                let (low, end) = (mask.trailing_zeros()? as u32, mask.bits() as u32);
                (*mask == power(end) - power(low)).then_some(())?;
                let above = self.quotient(left, low);
                let field = self.unsigned(&above, end - low);
                Some(self.plus(&Integer::constant(0), power(low), &field))
            }
            (Binary::And, None) => None,
            (Binary::Xor, Some(mask)) if *mask == power(bits) - 1 => {
                Some(self.plus(right, -1, left))
            }
            _ => {
                let lies_below = |low: &Integer, high: &Integer| {
                    let of_constant = high.form.constant.trailing_zeros().unwrap_or(u64::MAX);
                    low.span.high.bits() <= high.form.spare_bits().min(of_constant)
                };
                (lies_below(left, right) || lies_below(right, left))
                    .then(|| self.plus(left, 1, right))
            }
        }
    }

    /// As a choice, if in each case of some pivot an operand is all zeros or all ones.
    fn by_cases(&mut self, operation: Binary, bits: u32, parts: &[Integer]) -> Option<Integer> {
        let all = Vec::from_iter(parts.iter().map(|it| self.cases(it)));
        let is_mask = |it: &Integer| {
            it.known()
                .is_some_and(|it| *it == BigInt::ZERO || *it == power(bits) - 1)
        };
        // A bit is half a mask. One that is a mask in both cases decides first.
        let mut pivots = Vec::from_iter(all.iter().flatten());
        pivots.sort_by_key(|(_, cases)| !cases.iter().all(is_mask));
        let (pivot, cases) = pivots.into_iter().find_map(|(pivot, _)| {
            let [first, second] = [0, 1].map(|case| {
                let parts = parts.iter().zip(&all).map(|(part, cases)| match cases {
                    Some((same, cases)) if same == pivot => cases[case].clone(),
                    _ => part.clone(),
                });
                let parts = Vec::from_iter(parts);
                let is_simpler =
                    parts.iter().any(is_mask) || parts.iter().all(|it| it.known().is_some());
                // A case that never happens may lie outside the operand's range.
                (is_simpler && fit(&parts, bits)).then_some(parts)
            });
            Some((pivot, [first?, second?]))
        })?;
        self.work += CASES_WORK;
        (self.work < MOST_WORK).then_some(())?;
        let cases = cases.map(|it| self.bitwise(operation, bits, &it));
        Some(self.choose(pivot, cases))
    }
}

fn fit(parts: &[Integer], bits: u32) -> bool {
    (parts.iter()).all(|it| it.span.low >= BigInt::ZERO && it.span.high < power(bits))
}
