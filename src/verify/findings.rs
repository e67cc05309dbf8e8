//! Lists a function's outcome by region: each fault once, where it lies.

use portwise_isa::{Function, Instruction, Region};
use portwise_reports::{Assuming, Diagnosed, Location, Verdict as Reported, Verification};
use portwise_verify::counterexample::Search;
use portwise_verify::{Cause, Departure, Diagnosis, Divergence, Fault, Refusal, Verdict};

use super::evidence;
use crate::check::{self, Checked, meets};
use crate::{error, input};

type Entry = Assuming<Diagnosed>;

/// What has been found out about one function.
pub(super) struct Findings<'a> {
    pub checked: &'a Checked,
    pub diagnosis: Diagnosis,
    pub search: Option<Search>,
    /// How messages name the two files.
    pub files: [&'a str; 2],
    pub cpu: &'a str,
}

impl Findings<'_> {
    /// An entry for each region. A fault that lies in none comes first, under the function's name,
    /// unless the user has asked for one region, which then answers for its function.
    pub fn by_region(&self, regions: &[&Region], is_asked_for: bool) -> Vec<Entry> {
        let Checked {
            function, proof, ..
        } = self.checked;
        let whole = whole(function);
        if proof.holds() {
            let is_listed_whole = regions.is_empty() && !proof.assumes.is_empty();
            let listed = regions
                .iter()
                .copied()
                .chain(is_listed_whole.then_some(&whole));
            let assumes = check::names(&proof.assumes);
            return listed
                .map(|it| Assuming::new(self.plain(it, Reported::Equivalent), assumes.clone()))
                .collect();
        }
        let faults = &self.diagnosis.faults;
        let fault_in = |region: &Region| faults.iter().find(|it| meets(&it.stretch, &region.range));
        let is_outside =
            |fault: &&Fault| !regions.iter().any(|it| meets(&fault.stretch, &it.range));
        let mut entries = match (regions, faults.iter().find(is_outside)) {
            ([only], _) if is_asked_for || faults.is_empty() => {
                vec![self.refused(only, faults.first())]
            }
            // Nothing is known of the regions on their own.
            _ if faults.is_empty() => vec![self.refused(&whole, None)],
            (_, outside) => {
                let own = regions.iter().map(|region| match fault_in(region) {
                    Some(fault) => self.refused(region, Some(fault)),
                    None => self.proved(region),
                });
                outside
                    .map(|it| self.refused(&whole, Some(it)))
                    .into_iter()
                    .chain(own)
                    .collect()
            }
        };
        let is_different = |it: &Entry| it.verdict == Reported::Different;
        if matches!(proof.verdict, Verdict::Different(_)) && !entries.iter().any(is_different) {
            // The exit code goes by the entries, so none may hide the function's verdict.
            entries.insert(0, self.refused(&whole, None));
        }
        // The input is for a call of the whole function, so it is given once.
        let first = entries
            .iter_mut()
            .find(|it| it.verdict != Reported::Equivalent);
        if let (Some(first), Some(Search::Found(found))) = (first, &self.search) {
            first.result.counterexample = Some(evidence::counterexample(found, self.files[1]));
        }
        entries
    }

    fn plain(&self, region: &Region, verdict: Reported) -> Diagnosed {
        Diagnosed::from(Verification {
            region: input::describe(&self.checked.function, region, self.cpu),
            verdict,
            reason: None,
            locations: Vec::new(),
        })
    }

    fn proved(&self, region: &Region) -> Entry {
        let needed = self
            .diagnosis
            .assumes
            .iter()
            .filter(|it| meets(&it.0, &region.range));
        let mut kinds = Vec::from_iter(needed.map(|it| it.1));
        kinds.dedup();
        Assuming::new(
            self.plain(region, Reported::Equivalent),
            check::names(&kinds),
        )
    }

    /// With no `fault`, the function's own verdict says what is wrong.
    fn refused(&self, region: &Region, fault: Option<&Fault>) -> Entry {
        let proof = &self.checked.proof;
        let refusal = fault.map(|it| &it.refusal).or(proof.refusal.as_ref());
        let verdict = refusal
            .cloned()
            .map_or_else(|| proof.verdict.clone(), Verdict::from);
        // The first fault gives the function's verdict, and so the exit code.
        let mut entry = self.plain(
            region,
            match (&proof.verdict, &verdict) {
                (Verdict::Undecided(_), _) | (_, Verdict::Undecided(_)) => Reported::Undecided,
                _ => Reported::Different,
            },
        );
        let finding = verdict.finding().expect("it is refused");
        let mut reason = finding.cause.clone() + &self.checked.remedy();
        entry
            .verification
            .locations
            .extend(finding.origin.as_ref().map(error::line_of));
        let divergence = fault
            .and_then(|it| it.divergence.as_ref())
            .filter(|_| proof.lacks.is_empty());
        if let Some(divergence) = divergence {
            reason = format!(
                "{}\n{}",
                consequence(refusal).unwrap_or(reason),
                departure(divergence)
            );
            let sides = [(&divergence.rewritten, 1), (&divergence.original, 0)];
            let located = sides
                .into_iter()
                .filter_map(|(it, side)| Some(self.location(it.as_ref()?, side)));
            entry.verification.locations = located.collect();
        }
        let is_about_values = refusal.is_some_and(|it| it.objection().cause.is_about_values());
        if let Some(why) = self
            .search
            .as_ref()
            .and_then(why_none)
            .filter(|_| is_about_values)
        {
            let identity = divergence.map(|it| it.identity.to_string());
            reason += &format!("\nnot shown equal, and not shown to differ: {why}");
            reason.extend(
                identity
                    .iter()
                    .map(|it| format!("\nif the two are equal, the checker may not know {it}")),
            );
            entry.is_unproved = true;
            entry.missing_identity = identity;
        }
        entry.verification.reason = Some(reason);
        Assuming::new(entry, Vec::new())
    }

    fn location(&self, instruction: &Instruction, side: usize) -> Location {
        error::locate(self.files[side].as_ref(), instruction)
    }
}

fn whole(function: &Function) -> Region {
    Region {
        name: function.name.clone(),
        range: 0..function.instructions.len(),
        is_loop: false,
    }
}

/// A value that comes out wrong, without its last write, which tells little once the cause is known.
fn consequence(refusal: Option<&Refusal>) -> Option<String> {
    match &refusal?.objection().cause {
        Cause::Value { holder, moment, .. } => Some(format!("{holder} differs{}", moment.clause())),
        _ => None,
    }
}

fn departure(divergence: &Divergence) -> String {
    let what = match (divergence.kind, &divergence.original, &divergence.rewritten) {
        (Departure::Precedes, _, Some(theirs)) => {
            format!("has `{theirs}` one instruction too soon")
        }
        (Departure::Lacks, Some(ours), _) | (_, Some(ours), None) => {
            format!("lacks the original's `{ours}`")
        }
        (Departure::Adds, _, Some(theirs)) | (_, None, Some(theirs)) => format!("adds `{theirs}`"),
        (_, Some(ours), Some(theirs)) if ours.to_string() == theirs.to_string() => {
            format!("has `{theirs}` in another place, or on other values")
        }
        (_, Some(ours), Some(theirs)) => format!("has `{theirs}` for `{ours}`"),
        (_, None, None) => "starts".to_owned(),
    };
    format!("they diverge where the rewrite {what}")
}

fn why_none(search: &Search) -> Option<String> {
    match search {
        Search::Agreed(count) => Some(format!(
            "no difference showed on {}",
            portwise_reports::style::count(*count, "input")
        )),
        Search::Stuck(instruction, why) => {
            Some(format!("no input could be tried, as `{instruction}` {why}"))
        }
        _ => None,
    }
}
