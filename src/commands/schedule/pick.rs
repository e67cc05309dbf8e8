//! `--pick`: the best of several rewrites that were made elsewhere.

use std::fs;
use std::path::Path;

use super::candidate::{Candidate, measured_change};
use super::{Job, Outcomes};
use crate::error::{Error, Result};
use crate::output;
use crate::search::race;

struct Entry<'a> {
    /// None for the input itself.
    path: Option<&'a Path>,
    candidate: Candidate,
    /// Predicted, for each region.
    cycles: Vec<f64>,
}

/// Candidates that are not equivalent are left out with a warning.
pub fn best(job: &Job) -> Result<Outcomes> {
    let enter = |path, candidate: Candidate| -> Result<Entry> {
        let cycles = candidate
            .regions
            .iter()
            .map(|region| job.cycles(region))
            .collect::<Result<_>>()?;
        Ok(Entry {
            path,
            candidate,
            cycles,
        })
    };
    let mut entries = vec![enter(None, job.unchanged()?)?];
    let mut refused = 0;
    for path in &job.args.pick {
        let text = fs::read(path)
            .map_err(|error| Error::in_file(path, format!("cannot read: {error}")))?;
        match job.admit(text) {
            Ok(candidate) => entries.push(enter(Some(path), candidate)?),
            Err(cause) => {
                output::warn(format!("{} is left out, because {cause}", path.display()));
                refused += 1;
            }
        }
    }
    if refused == job.args.pick.len() {
        return Ok(Outcomes {
            text: None,
            ..job.report(entries.remove(0).candidate)?
        });
    }
    let limits = entries[0].cycles.clone();
    entries.retain(|entry| {
        entry
            .cycles
            .iter()
            .zip(&limits)
            .all(|(cycles, limit)| cycles <= limit)
    });
    let total = |entry: &Entry| entry.cycles.iter().sum::<f64>();
    let mut winner = (0..entries.len())
        .min_by(|&a, &b| total(&entries[a]).total_cmp(&total(&entries[b])))
        .unwrap_or(0);
    // Hardware ranks the files by the region that takes longest.
    let main = (0..limits.len())
        .max_by(|&a, &b| limits[a].total_cmp(&limits[b]))
        .unwrap_or(0);
    let mut measured = None;
    if job.args.search.measure {
        let contenders: Vec<_> = entries
            .iter()
            .map(|entry| {
                (
                    &*entry.candidate.regions[main].0,
                    &entry.candidate.regions[main].1,
                )
            })
            .collect();
        let fastest = race(&contenders)?;
        (winner, measured) = (fastest.index, Some(measured_change(&fastest)));
    }
    let Entry {
        path, candidate, ..
    } = entries.swap_remove(winner);
    let mut outcomes = job.report(candidate)?;
    outcomes.regions[main].measured = measured;
    outcomes.regions[main].notes.push(match path {
        Some(path) => format!("picked {}", path.display()),
        None => "no candidate is faster than the input, so it is as it was".to_owned(),
    });
    Ok(outcomes)
}
