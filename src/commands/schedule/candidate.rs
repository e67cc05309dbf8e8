//! A rewrite of the input that has been assembled again and proved equivalent.

use std::sync::Arc;

use portwise_isa::{Function, Region};
use portwise_reports::{MeasuredChange, Schedule, Verdict};

use super::{Job, Outcomes};
use crate::equivalence::check_files;
use crate::error::Result;
use crate::prediction::Extras;
use crate::search::Fastest;

/// A region, and the function that it lies in.
pub type Located = (Arc<Function>, Region);

pub struct Candidate {
    pub text: Vec<u8>,
    /// What became of each of the input's regions.
    pub regions: Vec<Located>,
}

impl Job<'_> {
    /// The input itself.
    pub fn unchanged(&self) -> Result<Candidate> {
        Ok(Candidate {
            text: self.input.unit.rewrite(&[])?,
            regions: self.input.regions.clone(),
        })
    }

    /// Fails with the reason why `text` cannot stand in for the input.
    pub fn admit(&self, text: Vec<u8>) -> std::result::Result<Candidate, String> {
        let original = &self.input.unit;
        let unit = original
            .reload(&text)
            .map_err(|error| format!("it does not assemble: {error}"))?;
        let found = self
            .input
            .regions
            .iter()
            .map(|(function, region)| unit.find_again(original, function, region));
        let regions: Vec<_> = found
            .collect::<portwise_asm::Result<_>>()
            .map_err(|error| error.to_string())?;
        // A file from elsewhere may differ anywhere; our own only in its regions.
        let whole_file = !self.args.pick.is_empty();
        let cpu = self.model.name();
        let verdicts = check_files(self.input, &unit, &self.declarations, cpu, whole_file)
            .map_err(|error| error.diagnostic().cause.clone())?;
        if let Some(refused) = verdicts.iter().find(|it| it.verdict != Verdict::Equivalent) {
            let judgement = match refused.verdict {
                Verdict::Undecided => "it cannot be verified",
                _ => "it is different",
            };
            let places = refused.locations.iter().map(|it| format!("{it}: "));
            let (place, reason): (String, _) = (places.collect(), refused.reason.as_deref());
            return Err(format!(
                "{judgement}: {place}{}",
                reason.unwrap_or_default()
            ));
        }
        Ok(Candidate { text, regions })
    }

    /// The predicted cycles of one of a candidate's regions.
    pub fn cycles(&self, (function, region): &Located) -> Result<f64> {
        Ok(self
            .predictor(Extras::default())
            .predict(function, region)?
            .cycles)
    }

    pub fn report(&self, chosen: Candidate) -> Result<Outcomes> {
        let predictor = self.predictor(self.args.extras());
        let compare = |(before, after): (&Located, &Located)| {
            Ok(Schedule::between(
                predictor.predict(&before.0, &before.1)?,
                predictor.predict(&after.0, &after.1)?,
            ))
        };
        let regions = self
            .input
            .regions
            .iter()
            .zip(&chosen.regions)
            .map(compare)
            .collect::<Result<_>>()?;
        Ok(Outcomes {
            text: Some(chosen.text),
            regions,
        })
    }
}

/// The outcome of a race whose first contender was the input.
pub fn measured_change(fastest: &Fastest) -> MeasuredChange {
    MeasuredChange {
        cycles_before: fastest.first_cycles,
        cycles_after: fastest.cycles,
        ratio: fastest.cycles / fastest.first_cycles,
    }
}
