//! The built-in kernels, against their papers' hand schedules and against libsodium.

use std::path::Path;
use std::time::Duration;

use portwise_hardware::{Build, Calls, Input, Options, call};
use portwise_isa::Architecture;

use crate::support::original::{bytes, ratio};
use crate::support::{Result, emit, libsodium_archive, line, number, region, root, target};

pub struct Kernel {
    pub name: &'static str,
    pub cpu: &'static str,
    /// The paper's measurement of its own schedule, and our target on the model.
    by_hand: f64,
    target: f64,
    /// llvm-mca's figure for the paper's schedule, and our target for it.
    second_opinion: Option<(&'static str, f64)>,
}

#[rustfmt::skip]
pub const KERNELS: [Kernel; 4] = [
    Kernel { name: "kummer-avx", cpu: "sandybridge", by_hand: 338.0, target: 270.0, second_opinion: Some(("353", 300.0)) },
    Kernel { name: "kummer-fma", cpu: "haswell", by_hand: 272.0, target: 195.0, second_opinion: Some(("257", 230.0)) },
    Kernel { name: "kummer-avx2", cpu: "haswell", by_hand: 197.0, target: 160.0, second_opinion: Some(("not known", 190.0)) },
    Kernel { name: "kummer-neon", cpu: "cortex-a8", by_hand: 986.0, target: 880.0, second_opinion: None },
];

impl Kernel {
    pub fn row(&self, folder: &Path, time: &str) -> Result<()> {
        let ladder = emit(self.name, folder, &["--cpu", self.cpu, "--time", time])?;
        let is_x86 = self.second_opinion.is_some();
        let definition = portwise_kernels::find(self.name).ok_or("there is no such kernel")?;
        let build = Build::folder(folder, definition.architecture)?;
        run_vectors(
            &build,
            &[&format!("portwise_{}", self.name.replace('-', "_"))],
            Duration::ZERO,
        )?;
        let command: &[&str] = if is_x86 {
            &["compare", "--no-measure"]
        } else {
            &["predict"]
        };
        let found =
            region(&[command, &[&ladder, "--loop=ladder_step", "--cpu", self.cpu]].concat())?;
        let show = |what: &str, cycles: f64, most: f64, by_hand: &str| {
            let (result, by_hand) = (format!("{cycles:.1}"), format!("by hand {by_hand}"));
            line(
                what,
                "predicted",
                &result,
                &target(most, cycles <= most),
                &by_hand,
            );
        };
        let what = format!("{} step, {} model", self.name, self.cpu);
        show(
            &what,
            number(&found, "cycles")?,
            self.target,
            &format!("{} (published)", self.by_hand),
        );
        if let Some((by_hand, most)) = self.second_opinion {
            show(
                "  the same loop by llvm-mca",
                number(&found, "llvm_mca")?,
                most,
                by_hand,
            );
        }
        Ok(())
    }
}

pub fn against_libsodium(folder: &Path, time: &str) -> Result<()> {
    const TARGET: f64 = 0.295;
    emit("kummer-avx2", folder, &["--time", time, "--measure"])?;
    let mut build = Build::folder(folder, Architecture::X86)?;
    build.sources.extend([
        root().join("benches/callers/x25519.c"),
        libsodium_archive().into(),
    ]);
    let symbols = ["portwise_kummer_avx2", "crypto_scalarmult_curve25519"];
    let calls = run_vectors(&build, &symbols, Duration::from_secs(2))?;
    let (ratio, cycles) = ratio(&calls[0], &calls[1])?;
    let (what, result) = (
        "kummer-avx2, whole, over libsodium's X25519",
        format!("{ratio:.3}"),
    );
    let comparison = format!("{cycles}; the paper's code 0.44");
    line(
        what,
        "measured",
        &result,
        &target(TARGET, ratio <= TARGET),
        &comparison,
    );
    Ok(())
}

/// Calls each function on the Kummer vectors, and checks the first one's results.
fn run_vectors(build: &Build, symbols: &[&str], time: Duration) -> Result<Vec<Calls>> {
    let rows = include_str!("../../tests/vectors/kummer.tsv").lines();
    let rows: Vec<Vec<Vec<u8>>> = rows
        .map(|row| row.split('\t').map(bytes).collect())
        .collect();
    let input = |row: &Vec<Vec<u8>>| Input {
        scalar: row[0].clone(),
        point: row[1].clone(),
    };
    let inputs: Vec<Input> = rows.iter().map(input).collect();
    let calls = call(
        build,
        symbols,
        rows[0][2].len(),
        &inputs,
        &Options { time, runner: None },
    )?;
    if !calls[0].outputs.iter().eq(rows.iter().map(|row| &row[2])) {
        return Err("WRONG results on the test vectors".into());
    }
    Ok(calls)
}
