//! Versions of one field operation, linked side by side: their results and their times.

use std::path::Path;
use std::time::Duration;

use portwise_hardware::{Build, Calls, Input, Options, call};
use portwise_isa::Architecture;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::{Result, run, text};

/// The longest field element, as in `overlapping.c`.
const WORDS: usize = 9;
const INPUTS: usize = 1000;
const EDGES: [u64; 12] = [
    0,
    1,
    2,
    u64::MAX,
    u64::MAX - 1,
    1 << 63,
    (1 << 32) - 1,
    1 << 32,
    u64::MAX << 32,
    (u64::MAX << 32) + 1,
    (1 << 51) - 1,
    (1 << 58) - 1,
];

/// Words that make carries run far, and random ones.
fn inputs() -> Vec<Input> {
    let mut random = SmallRng::seed_from_u64(1);
    let mut element = |edges: &[u64], share: f64| {
        let mut word = || match edges.choose(&mut random) {
            Some(&edge) if random.random_bool(share) => edge,
            _ => random.random(),
        };
        Vec::from_iter((0..WORDS).flat_map(|_| word().to_le_bytes()))
    };
    let input = |number: usize| {
        let edges = [&EDGES[..], &EDGES[..4], &EDGES[3..4]][number % 3];
        let share = 1.0 - (number as f64 / INPUTS as f64).powi(2);
        Input {
            scalar: element(edges, share),
            point: element(edges, share),
        }
    };
    (0..INPUTS).map(input).collect()
}

/// Times `symbol` of each file in turn, and fails unless all give the same results.
pub fn race(files: &[&str], symbol: &str, flags: &[&str], folder: &Path) -> Result<Vec<Calls>> {
    let names = Vec::from_iter((0..files.len()).map(|it| format!("version{it}")));
    let mut sources = Vec::new();
    for (file, name) in files.iter().zip(&names) {
        let [object, caller] = ["o", "caller.o"].map(|it| folder.join(name).with_extension(it));
        run("cc", &[&["-c", file, "-o", &text(&object)], flags].concat())?;
        let renaming = format!("--redefine-sym={symbol}={name}");
        let aligning = "--set-section-alignment=.text=64";
        run("objcopy", &[&renaming, aligning, &text(&object)])?;
        let (naming, source) = (format!("-DNAME={name}"), "benches/callers/overlapping.c");
        run("cc", &["-O2", "-c", &naming, source, "-o", &text(&caller)])?;
        sources.extend([object, caller]);
    }
    let build = Build {
        architecture: Architecture::X86,
        sources,
        flags: Vec::new(),
    };
    let calls = |suffix: &str, words: usize, time: Duration| -> Result<_> {
        let names = Vec::from_iter(names.iter().map(|it| format!("{it}{suffix}")));
        let options = Options {
            time,
            ..Options::default()
        };
        let found = call(
            &build,
            &crate::support::words(&names),
            8 * words,
            &inputs(),
            &options,
        )?;
        let first = &found[0].outputs;
        match found.iter().all(|it| it.outputs == *first) && first[0] != first[INPUTS - 1] {
            true => Ok(found),
            false => Err(format!("WRONG results from version{suffix}").into()),
        }
    };
    calls("_overlapping", 4 * WORDS + 1, Duration::ZERO)?;
    calls(
        "",
        WORDS,
        Duration::from_millis(700 + 100 * files.len() as u64),
    )
}

pub fn cycles(calls: &Calls) -> Result<f64> {
    Ok(calls.timing.ok_or("there is no timing")?.cycles)
}
