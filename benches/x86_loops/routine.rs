//! Published timings of GMP's and OpenSSL's loops, and the code that each stands for.
//!
//! `rows.tsv` has a line for each routine, with the figures of its library's comments:
//!
//! | column | holds |
//! | --- | --- |
//! | `file`, `variant` | the source, and the operation or the output name that it is built for |
//! | `loops` | the outer loop, which passes once through each inner one; then each inner loop with its further turns |
//! | `turns` | for a label, how many branches to it are passed before one is taken |
//! | `units` | the limbs or bytes of one pass |
//! | `published` | the cycles for one of those on each core |

#[path = "../cortex_a8/trace.rs"]
#[allow(clippy::duplicate_mod, reason = "the tests include both benchmarks")]
mod trace;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use portwise_asm::{Input, Options, load};
use portwise_isa::{Architecture, Function, Instruction};
use portwise_models::Model;
use portwise_sim::Simulator;

use crate::support::{Run, gmp, third_party};

pub struct Routine {
    pub name: &'static str,
    pub library: &'static str,
    /// Every third routine is, with its figures for all cores.
    pub is_kept_out: bool,
    /// Each core's name with its figure.
    pub published: Vec<(&'static str, f64)>,
    /// Each loop's instructions with its turns for one unit.
    loops: Vec<(Vec<Instruction>, f64)>,
}

impl Routine {
    /// Those whose names `is_wanted`.
    pub fn all(is_wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut loaded = HashMap::new();
        let rows = include_str!("rows.tsv").lines().skip(1);
        let rows = rows.map(|row| Vec::from_iter(row.split('\t')));
        let routine = |(position, row): (usize, Vec<&'static str>)| {
            let [name, library, file, variant, loops, turns, units, published] = row[..] else {
                panic!("a row has eight fields: {row:?}");
            };
            let functions = loaded
                .entry((file, variant))
                .or_insert_with(|| functions(library, file, variant, folder.path()));
            let turns = pairs(turns).leak();
            let traced = |term: &'static str| {
                let (count, start) = term.split_once('*').unwrap_or(("1", term));
                let trace = trace::trace(functions, trace::Path { start, turns });
                (trace, number::<f64>(count) / number::<f64>(units))
            };
            Self {
                name,
                library,
                is_kept_out: position % 3 == 2,
                published: pairs(published),
                loops: loops.split(' ').map(traced).collect(),
            }
        };
        let rows = rows.enumerate().filter(|(_, row)| is_wanted(row[0]));
        rows.map(routine).collect()
    }

    /// In the unit of the published figure.
    pub fn predict(&self, model: &Model) -> Result<f64, portwise_sim::Error> {
        let mut simulator = Simulator::new(model);
        let loops = self.loops.iter();
        loops
            .map(|(trace, turns)| Ok(turns * simulator.cycles(model, trace, true)?))
            .sum()
    }
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    (text.parse()).unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

/// The `NAME=NUMBER` among some words.
fn pairs<T: std::str::FromStr>(words: &'static str) -> Vec<(&'static str, T)> {
    let pairs = words.split(' ').filter_map(|word| word.split_once('='));
    pairs.map(|(name, text)| (name, number(text))).collect()
}

fn functions(library: &str, file: &str, variant: &str, folder: &Path) -> Vec<Arc<Function>> {
    let assembly = folder.join(variant).with_extension("s");
    let run = |command: &mut Command| Run::from(command.output().expect("it starts")).exits(0);
    if library == "gmp" {
        let printed = gmp::assembly(Architecture::X86, file, variant, folder);
        fs::write(&assembly, printed).expect("a file");
    } else {
        let script = third_party("openssl-src", &format!("openssl/crypto/{file}"));
        // The scripts ask the compiler which extensions its assembler knows.
        run((Command::new("perl").env("CC", "cc"))
            .args([&script, "elf"])
            .arg(&assembly));
    }
    let unit = load(Input::Path(&assembly), &Options::default());
    unit.and_then(|unit| unit.functions())
        .unwrap_or_else(|error| panic!("{file}: {error}"))
}
