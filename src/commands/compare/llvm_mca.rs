//! llvm-mca's opinion of a region.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, io};

use portwise_isa::{Architecture, Instruction, Operand, Symbol};

use crate::error::{Error, Result};

/// Older versions lack the corrections to Zen 3's model.
const OLDEST: u32 = 19;
/// Enough passes to simulate that filling the pipeline is lost in them.
const SIMULATED_INSTRUCTIONS: usize = 50_000;
const FEWEST_ITERATIONS: usize = 100;

pub struct LlvmMca {
    program: PathBuf,
    pub version: u32,
}

impl LlvmMca {
    /// The newest `llvm-mca` or `llvm-mca-N` on the path.
    pub fn find() -> Result<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let entries = env::split_paths(&path)
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let found = entries.filter_map(|entry| {
            let program = entry.path();
            let version = match entry.file_name().to_str()?.strip_prefix("llvm-mca")? {
                "" => reported_version(&program)?,
                suffix => suffix.strip_prefix('-')?.parse().ok()?,
            };
            Some(Self { program, version })
        });
        let newest = found.min_by_key(|each| std::cmp::Reverse(each.version));
        newest.filter(|each| each.version >= OLDEST).ok_or_else(|| {
            Error::new(format!(
                "there is no llvm-mca of version {OLDEST} or newer on PATH"
            ))
            .help(format!("on Debian it is in the package llvm-{OLDEST}"))
        })
    }

    /// Cycles per iteration, or why llvm-mca gives none.
    pub fn cycles(&self, code: &[Instruction], cpu: &str) -> std::result::Result<f64, String> {
        let iterations = (SIMULATED_INSTRUCTIONS / code.len().max(1)).max(FEWEST_ITERATIONS);
        let output = (self.run(code, cpu, iterations))
            .map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        // It skips a line that it cannot read, or ignores an unknown core, and may still answer.
        let is_fatal = |line: &&str| line.contains("error") || line.contains("not a recognized");
        if let Some(line) = complaint.lines().find(is_fatal) {
            return Err(format!("llvm-mca refused: {}", line.trim()));
        }
        let summary = String::from_utf8_lossy(&output.stdout);
        let total = summary
            .lines()
            .find_map(|line| line.strip_prefix("Total Cycles:"));
        let total = total.and_then(|total| total.trim().parse::<f64>().ok());
        (total.map(|total| total / iterations as f64))
            .ok_or_else(|| format!("llvm-mca gave no answer ({})", output.status))
    }

    fn run(
        &self,
        code: &[Instruction],
        cpu: &str,
        iterations: usize,
    ) -> io::Result<std::process::Output> {
        let triple = match code.first().map(Instruction::architecture) {
            Some(Architecture::Arm) => "armv7a-linux-gnueabihf",
            _ => "x86_64-linux-gnu",
        };
        let mut source = tempfile::tempfile()?;
        let lines: String = code
            .iter()
            .map(|each| format!("{}\n", anonymous(each)))
            .collect();
        source.write_all(lines.as_bytes())?;
        source.rewind()?;
        Command::new(&self.program)
            .arg(format!("-mtriple={triple}"))
            .arg(format!("-mcpu={cpu}"))
            .arg(format!("-iterations={iterations}"))
            .args(["-all-views=false", "-summary-view"])
            .stdin(source)
            .output()
    }
}

fn reported_version(program: &Path) -> Option<u32> {
    let output = Command::new(program).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let (_, rest) = text.split_once("LLVM version ")?;
    rest.split('.').next()?.parse().ok()
}

/// The instruction with a plain name for every symbol, whatever syntax its source had.
fn anonymous(instruction: &Instruction) -> Instruction {
    let plain = || -> Arc<Symbol> { Symbol::named("symbol") };
    let mut renamed = instruction.clone();
    for operand in &mut renamed.operands {
        match operand {
            Operand::Symbol(symbol) => *symbol = plain(),
            Operand::Memory(address) if address.symbol.is_some() => address.symbol = Some(plain()),
            Operand::Target(target) => target.name = "label".into(),
            _ => {}
        }
    }
    renamed
}
