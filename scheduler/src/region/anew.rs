//! A whole function of arithmetic, written anew, against the same function rescheduled.

use portwise_isa::{Region, Rewrite, Splice};
use portwise_models::Model;

use super::{Proposal, Rescheduler, tournament};
use crate::Failure;
use crate::arithmetic::{Arithmetic, INSTRUCTION_COST};
use crate::search::{Search, predict_region};

/// The share of a search that goes to the function as it is written.
const SHARE_AS_WRITTEN: f64 = 0.15;

impl Rescheduler<'_> {
    pub(super) fn search_both_ways(
        &self,
        model: &Model,
        (region, arithmetic): (&Region, &Arithmetic),
        search: &Search,
    ) -> Result<Vec<Proposal>, Failure> {
        let mut kept = tournament::in_part(search, 0.0..SHARE_AS_WRITTEN, 1, |search| {
            self.search_as_written(model, region, search)
        })?;
        let found = tournament::in_part(search, SHARE_AS_WRITTEN..1.0, 1, |search| {
            arithmetic.search(model, self.chains, search)
        });
        let (first, mut proposals) = (arithmetic.first, Vec::new());
        for (code, stack) in found.into_iter().take(2 * search.finalists) {
            let instructions = [&self.facts.function.instructions[..first], &code].concat();
            let splice = Splice::straight(first..region.range.end, code);
            let mut rewrite = Rewrite::straight(Vec::new(), vec![splice], Vec::new());
            rewrite.replaces_frame = true;
            proposals.push(Proposal {
                cycles: predict_region(model, &instructions, false, Some(self.chains))?,
                rewrite,
                instructions,
                shape: None,
                frame_growth: stack.bytes.saturating_sub(arithmetic.stack_bytes) as u32,
                spilled_bytes: stack.spilled as u32,
            });
        }
        let cost = |it: &Proposal| it.cycles + INSTRUCTION_COST * it.instructions.len() as f64;
        proposals.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        // Each kind keeps a place, in case the checker refuses the other.
        kept.truncate(search.finalists.div_ceil(4));
        proposals.truncate(search.finalists - kept.len());
        proposals.extend(kept);
        proposals.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        Ok(proposals)
    }
}
