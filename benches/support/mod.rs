//! What the benchmarks share: choosing rows, driving the binary, and printing as results arrive.

// Each benchmark uses a part of this.
#![allow(dead_code, unused_imports)]

pub mod original;
#[path = "../../tests/support/mod.rs"]
mod tests;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use serde_json::Value;

pub use tests::{
    MEASURED_BY_UOPS_INFO, Run, aws_lc, aws_lc_includes, cases, files_under, gmp, lattice_routine,
    libsodium_archive, reference_data, ring_includes, root, s2n_bignum, sandy2x_ladder,
    third_party,
};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Which rows to run.
#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Only the rows whose names contain one of these [default: all]
    rows: Vec<String>,

    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Runs the chosen rows. One that cannot be run is reported, and the others go on.
pub struct Rows<'a> {
    selection: &'a Selection,
    ran: usize,
    failures: usize,
}

impl<'a> Rows<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        line("what", "basis", "result", "target", "for comparison");
        Self {
            selection,
            ran: 0,
            failures: 0,
        }
    }

    /// `row` gets an empty folder of its own.
    pub fn run(&mut self, name: &str, row: impl FnOnce(&Path) -> Result<()>) {
        let wanted = &self.selection.rows;
        if wanted.is_empty() || wanted.iter().any(|part| name.contains(part)) {
            self.ran += 1;
            let folder = tempfile::tempdir().expect("a temporary folder");
            if let Err(error) = row(folder.path()) {
                println!("{name}: FAILED: {error}");
                self.failures += 1;
            }
        }
    }

    pub fn finish(self) -> ExitCode {
        if self.ran == 0 {
            eprintln!("no row has such a name; --help lists them");
        }
        ExitCode::from(u8::from(self.failures > 0 || self.ran == 0))
    }
}

pub fn line(what: &str, basis: &str, result: &str, target: &str, comparison: &str) {
    println!("{what:<48} {basis:<9} {result:>9}  {target:<13} {comparison}");
}

/// A target, with a mark if it was missed.
pub fn target(text: impl std::fmt::Display, is_met: bool) -> String {
    format!("{text}{}", if is_met { "" } else { " MISSED" })
}

/// The binary under test. `PORTWISE_BINARY` names another, such as an older release.
pub fn binary() -> PathBuf {
    let named = std::env::var_os("PORTWISE_BINARY");
    named.map_or_else(|| env!("CARGO_BIN_EXE_portwise").into(), PathBuf::from)
}

/// Runs a program in the repository's root, whatever its exit code.
pub fn attempt(program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<Run> {
    let output = Command::new(&program)
        .args(arguments)
        .current_dir(root())
        .output();
    Ok(output
        .map_err(|error| format!("{}: {error}", program.as_ref().display()))?
        .into())
}

/// Runs a program that must succeed.
pub fn run(program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<Run> {
    let finished = attempt(&program, arguments)?;
    if finished.code != Some(0) {
        let program = program.as_ref().display();
        return Err(format!("{program} {}\n{}", arguments.join(" "), finished.stderr).into());
    }
    Ok(finished)
}

/// The regions that a command of portwise reports.
pub fn regions(arguments: &[&str]) -> Result<Vec<Value>> {
    regions_of(&run(binary(), &[arguments, &["--json"]].concat())?)
}

pub fn regions_of(finished: &Run) -> Result<Vec<Value>> {
    let mut report: Value = serde_json::from_str(&finished.stdout)?;
    Ok(serde_json::from_value(report["regions"].take())?)
}

pub fn region(arguments: &[&str]) -> Result<Value> {
    Ok(regions(arguments)?
        .into_iter()
        .next()
        .ok_or("there is no region")?)
}

pub fn number(region: &Value, field: &str) -> Result<f64> {
    Ok((region[field].as_f64()).ok_or_else(|| format!("there is no `{field}` in {region}"))?)
}

pub fn text(path: &Path) -> String {
    path.display().to_string()
}

pub fn words(strings: &[String]) -> Vec<&str> {
    strings.iter().map(String::as_str).collect()
}

/// Emits a kernel into `folder`, and returns the file that holds its `ladder_step`.
pub fn emit(kernel: &str, folder: &Path, options: &[&str]) -> Result<String> {
    run(
        binary(),
        &[&["kernel", "emit", kernel, "-o", &text(folder)], options].concat(),
    )?;
    Ok(text(&folder.join("ladder.S")))
}

/// Compiles one of the C files in `benches/callers` to assembly in `folder`.
pub fn compiled(name: &str, folder: &Path, flags: &[&str]) -> Result<String> {
    let assembly = text(&folder.join(name).with_extension("s"));
    let source = format!("benches/callers/{name}");
    run("cc", &[&["-S", &source, "-o", &assembly], flags].concat())?;
    Ok(assembly)
}
