//! Runs a block until the pipeline's state repeats.
//!
//! The state is a few counters and what happened to the µops still in flight. So it has repeated
//! when a hash of the counters and of the last windowful of instructions, all in relative times, has.

use rustc_hash::FxHashMap;

use super::layout::Source;
use super::pipeline::Pipeline;
use super::probe::{Passage, Probe};
use crate::block::Code;

const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The steady state, in which the pipeline is left.
pub(crate) struct Steady {
    pub cycles: f64,
    /// The iterations that `cycles` is the mean of: the period, if one was found.
    pub(super) iterations: u32,
}

/// Hashes one iteration.
#[derive(Default)]
struct Fingerprint {
    hash: u64,
    last_issue: u32,
}

impl Fingerprint {
    #[inline]
    fn add(&mut self, word: u64) {
        self.hash = (self.hash.rotate_left(23) ^ word).wrapping_mul(MULTIPLIER);
    }
}

impl Probe for Fingerprint {
    #[inline]
    fn uop(&mut self, port: usize, _: u32, started: u32) {
        self.add(u64::from(started - self.last_issue) << 8 | port as u64);
    }

    #[inline]
    fn instruction(&mut self, passage: Passage) {
        let (gap, age) = (
            passage.issued - self.last_issue,
            passage.retired - passage.issued,
        );
        self.add(u64::from(gap) << 32 | u64::from(age));
        self.last_issue = passage.issued;
    }
}

pub(crate) fn settle(pipeline: &mut Pipeline, code: Code) -> Steady {
    pipeline.start(code);
    run(pipeline, code)
}

/// As [`settle`], behind a front end without limits.
pub(super) fn settle_without_front_end(pipeline: &mut Pipeline, code: Code) -> Steady {
    pipeline.start(code);
    pipeline.layout.set_source(Source::Ideal);
    run(pipeline, code)
}

/// How many iterations can be in the pipeline at once.
pub(super) fn iterations_in_flight(pipeline: &Pipeline) -> usize {
    let issued = pipeline
        .layout
        .steps
        .iter()
        .filter(|step| !step.is_absorbed);
    let slots: usize = issued.map(|step| usize::from(step.decoding.slots)).sum();
    let core = &pipeline.core;
    let capacity =
        usize::from(core.back_end.reorder_buffer) + usize::from(core.front_end.uop_queue);
    capacity.div_ceil(slots.max(1))
}

/// Some states take very long to repeat. This many iterations give their mean well enough.
fn most_iterations(instructions: usize) -> usize {
    const SHORT_BLOCK_INSTRUCTIONS: usize = 4_000;
    const LONG_BLOCK_INSTRUCTIONS: usize = 400_000;
    let instructions = instructions.max(1);
    let even = (SHORT_BLOCK_INSTRUCTIONS / instructions).next_multiple_of(32);
    even.max((LONG_BLOCK_INSTRUCTIONS / instructions).clamp(4, 64))
}

fn run(pipeline: &mut Pipeline, code: Code) -> Steady {
    let window = iterations_in_flight(pipeline);
    let limit = most_iterations(code.placed.len()).max(4 * window);
    let oldest_weight = MULTIPLIER.wrapping_pow(window as u32);
    // For each iteration, the hash of all up to it, and when it retired.
    let mut history: Vec<(u64, u32)> = Vec::with_capacity(limit + 1);
    history.push((0, 0));
    let mut seen = FxHashMap::default();
    let mut fingerprint = Fingerprint::default();
    let mut since = limit / 2;
    for now in 1..=limit {
        fingerprint.hash = 0;
        pipeline.iterate(code, &mut fingerprint);
        pipeline
            .state()
            .for_each(|word| fingerprint.add(word.into()));
        let total = history[now - 1]
            .0
            .wrapping_mul(MULTIPLIER)
            .wrapping_add(fingerprint.hash);
        history.push((total, pipeline.back_end.last_retirement()));
        if let Some(first) = now.checked_sub(window) {
            let recent = total.wrapping_sub(history[first].0.wrapping_mul(oldest_weight));
            if let Some(then) = seen.insert(recent, now) {
                since = then;
                break;
            }
        }
    }
    let now = history.len() - 1;
    Steady {
        cycles: f64::from(history[now].1 - history[since].1) / (now - since) as f64,
        iterations: (now - since) as u32,
    }
}
