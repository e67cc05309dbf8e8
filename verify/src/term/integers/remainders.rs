//! Bounds that no sum of the code shows, from writing each quotient as its dividend less a remainder.

use num_bigint::BigInt;

use super::algebra::{Algebra, Integer};
use super::form::{Form, Span, power};

const MOST_QUOTIENTS: usize = 12;

impl Algebra {
    /// The newest quotient goes first, since its dividend cancels against the older ones.
    pub(super) fn span_by_remainders(&mut self, value: &Integer) -> Span {
        // `2^scale * value` is `form` and a number in `rest`.
        let (mut form, mut rest, mut scale) = (value.form.clone(), Span::at(&BigInt::ZERO), 0);
        let mut best = value.span.clone();
        for _ in 0..MOST_QUOTIENTS {
            let mut newest_first = form.terms.iter().rev();
            let Some((atom, factor, (dividend, bits))) =
                newest_first.find_map(|(atom, by)| Some((atom, by, self.dividends.get(atom)?)))
            else {
                break;
            };
            let remainder = self.resolved(dividend.plus(&-power(*bits), &Form::of(*atom)));
            let range = Span::of_bits(*bits);
            let range = (self.known_span(&remainder)).map_or(range.clone(), |it| it.meet(&range));
            let raise = bits.saturating_sub(factor.trailing_zeros().unwrap_or(0) as u32);
            let times = (factor << raise) >> bits;
            form = (Form::default().plus(&power(raise), &form)).plus(&times, &remainder);
            rest = rest.map(|it| it << raise).plus(&-times, &range);
            scale += raise;
            self.work += form.terms.len();
            for span in [self.span_by_atoms(&form), self.known_span(&form)]
                .iter()
                .flatten()
            {
                best = best.meet(&rest.plus(&1.into(), span).divided(&power(scale)));
            }
        }
        best
    }
}
