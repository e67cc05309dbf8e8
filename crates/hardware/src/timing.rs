//! From raw samples to cycles.
//!
//! Noise only ever adds time, so a low quantile stands for the undisturbed run. It is not the
//! minimum, which one misread clock frequency would spoil.

use crate::transcript::{Record, Transcript};

const LOW_QUANTILE: f64 = 0.05;
/// The clock frequency at a sample is judged from this many neighbours on each side.
const NEIGHBOURS: usize = 6;

/// What counted the cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The processor's own cycle counter.
    CycleCounter,
    /// A clock of fixed frequency, calibrated throughout against a chain of known latency.
    Calibrated,
}

/// Measured cycles for one pass or call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// The 5th percentile of the samples.
    pub cycles: f64,
    /// How far the median sample lies above `cycles`, as a fraction of it.
    pub spread: f64,
    pub samples: usize,
    pub clock: Clock,
}

/// One timing for each item, whose long run makes `passes[item]` more passes than its short one.
/// None if the harness took no samples.
pub(crate) fn timings(transcript: &Transcript, passes: &[f64]) -> Option<Vec<Timing>> {
    let (mut clock, mut repeats, mut samples) = (None, Vec::new(), Vec::new());
    for record in &transcript.records {
        match *record {
            Record::Clock {
                counts_cycles,
                chain_cycles,
            } => clock = Some((counts_cycles, chain_cycles)),
            Record::Repeats(count) => repeats.push(count),
            Record::Sample(sample) => samples.push(sample),
            _ => {}
        }
    }
    let (counts_cycles, chain_cycles) = clock?;
    let (clock, rates) = match counts_cycles {
        true => (Clock::CycleCounter, vec![1.0; samples.len()]),
        false => (Clock::Calibrated, cycles_per_tick(&samples, chain_cycles)),
    };
    let timing = |item: usize| {
        let sorted = |column: usize| {
            let own = (item..samples.len()).step_by(passes.len());
            let mut cycles: Vec<f64> = own.map(|at| samples[at][column] * rates[at]).collect();
            cycles.sort_by(f64::total_cmp);
            cycles
        };
        let (short, long) = (sorted(2), sorted(3));
        let at = |sorted: &[f64], quantile: f64| {
            sorted
                .get((sorted.len() as f64 * quantile) as usize)
                .copied()
        };
        let least = at(&long, LOW_QUANTILE)?;
        Some(Timing {
            cycles: (least - at(&short, LOW_QUANTILE)?).max(0.0)
                / (passes[item] * repeats.get(item)?),
            spread: at(&long, 0.5)? / least - 1.0,
            samples: long.len(),
            clock,
        })
    };
    (0..passes.len()).map(timing).collect()
}

/// The core's frequency drifts, so each sample is scaled by the chains that ran around it.
fn cycles_per_tick(samples: &[[f64; 4]], chain_cycles: f64) -> Vec<f64> {
    let rate = |at: usize| {
        let near = &samples[at.saturating_sub(NEIGHBOURS)..samples.len().min(at + NEIGHBOURS + 1)];
        let least = |column: usize| {
            near.iter()
                .map(|sample| sample[column])
                .fold(f64::MAX, f64::min)
        };
        chain_cycles / (least(1) - least(0)).max(1.0)
    };
    (0..samples.len()).map(rate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two items of 10 and 25 cycles, on a core whose frequency halves midway, with two samples
    /// in three disturbed.
    #[test]
    fn frequency_changes_overhead_and_noise_cancel() {
        let mut output = String::from("Welcome\n@begin\n@clock 0 3000\n@repeats 2\n@repeats 4\n");
        for round in 0..400 {
            let ticks = |cycles: u64| cycles * if round < 200 { 1 } else { 2 } + 40;
            let noise = if round % 3 == 0 { 0 } else { 900 };
            for (repeats, cycles) in [(2, 10), (4, 25)] {
                let run = |passes: u64| ticks(repeats * (passes * cycles + 150) + noise);
                let (short, long) = (run(100), run(400));
                output += &format!("@sample {} {} {short} {long}\n", ticks(1000), ticks(4000));
            }
        }
        let transcript = Transcript::read(&(output + "@end\n")).unwrap();
        let found = timings(&transcript, &[300.0, 300.0]).unwrap();
        assert_eq!([found[0].cycles, found[1].cycles], [10.0, 25.0]);
        assert!((0.10..0.12).contains(&found[0].spread), "{found:?}");
    }
}
