//! Published timings of ML-DSA's, OpenSSL's and GMP's routines, and the code that each stands for.
//!
//! `rows.tsv` has a line for each. OpenSSL's and GMP's figures are from their sources' comments, with
//! the middle of a range; ML-DSA's are from mldsa-native's pull requests 748, 761, 776 and 1180.
//!
//! | column | holds |
//! | --- | --- |
//! | `file`, `variant` | the source; GMP's operation, or OpenSSL's output name and capability bits |
//! | `call` | the function and its arguments |
//! | `size` | the figure is for each further byte or limb from this size to twice it; `-` for a whole call |
//! | `published` | the cycles on each core |

#[path = "call.rs"]
pub mod call;

use std::fs;
use std::path::Path;
use std::process::Command;

use portwise_isa::Architecture;

use self::call::{Call, link};
use crate::support::{Run, aws_lc_includes, gmp, lattice_routine, root, third_party};

pub struct Routine {
    pub name: &'static str,
    /// Every third routine is, with its figures for all cores.
    pub is_kept_out: bool,
    /// Each core's name with its figure.
    pub published: Vec<(&'static str, f64)>,
    /// Each call, with its weight in the figure.
    calls: Vec<(Call, f64)>,
}

impl Routine {
    /// Those that `is_wanted`, by their names and their published figures.
    pub fn all(is_wanted: impl Fn(&str, &str) -> bool) -> Vec<Self> {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let rows = include_str!("rows.tsv").lines().skip(1);
        let rows = rows.map(|row| Vec::from_iter(row.split('\t'))).enumerate();
        let routine = |(position, row): (usize, Vec<&'static str>)| {
            let [name, library, file, variant, call, size, published] = row[..] else {
                panic!("a row has seven fields: {row:?}");
            };
            let (source, flags) = source(library, file, variant, folder.path());
            let symbols = root()
                .join("benches/aarch64/symbols.c")
                .display()
                .to_string();
            let entry = call.split(' ').next().unwrap_or_default();
            let mut program = link(&[source, symbols], &flags, entry);
            let sizes = match size.parse::<u64>() {
                Ok(size) => vec![(2 * size, 1.0 / size as f64), (size, -1.0 / size as f64)],
                Err(_) => vec![(0, 1.0)],
            };
            let calls = sizes
                .into_iter()
                .map(|(size, weight)| (Call::of(&mut program, call, size), weight));
            let figures = published.split(' ').filter_map(|it| it.split_once('='));
            Self {
                name,
                is_kept_out: position % 3 == 2,
                published: figures
                    .map(|(core, it)| (core, it.parse().expect("a number")))
                    .collect(),
                calls: calls.collect(),
            }
        };
        rows.filter(|(_, row)| is_wanted(row[0], row[6]))
            .map(routine)
            .collect()
    }

    /// In the unit of the published figure.
    pub fn predict(&self, cycles: impl Fn(&Call) -> f64) -> f64 {
        self.calls
            .iter()
            .map(|(call, weight)| weight * cycles(call))
            .sum()
    }
}

/// The assembly, and the flags that build it.
fn source(library: &str, file: &str, variant: &str, folder: &Path) -> (String, Vec<String>) {
    let (name, capabilities) = variant.split_once(' ').unwrap_or((variant, "0"));
    let written = |extension| {
        folder
            .join(name)
            .with_extension(extension)
            .display()
            .to_string()
    };
    let mut flags = vec![format!("-DCAPABILITIES={capabilities}")];
    let source = match library {
        "gmp" => {
            let printed = gmp::assembly(Architecture::Aarch64, file, name, folder);
            fs::write(written("s"), printed).expect("a file");
            written("s")
        }
        "openssl" => {
            let crypto = third_party("openssl-src", "openssl/crypto");
            let perl = Command::new("perl")
                .args([&format!("{crypto}/{file}"), "linux64", &written("S")])
                .output();
            Run::from(perl.expect("perl is installed")).exits(0);
            flags.push(format!("-I{crypto}"));
            written("S")
        }
        _ => {
            flags.extend(aws_lc_includes());
            lattice_routine(&format!("mldsa_{file}"))
        }
    };
    (source, flags)
}
