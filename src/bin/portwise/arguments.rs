//! Groups of options that mean the same in every command. Use them with `#[command(flatten)]`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use portwise::{Source, Stopwatch};
use portwise_reports::Report;

use crate::output::Outcome;

#[derive(Clone, Debug, Args)]
pub struct CpuArgs {
    /// The core: a name from `portwise model list`, `native`, or the path of a model file
    /// [default: native]
    #[arg(long, aliases = ["mcpu", "arch"], value_name = "CPU")]
    pub cpu: Option<String>,
}

/// How to assemble a file, and which of its regions to work on.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Input")]
pub struct SourceArgs {
    /// Only look in this function
    #[arg(long, value_name = "NAME")]
    pub symbol: Option<String>,

    /// The loop that starts at this label [default: marked regions, or every innermost loop]
    #[arg(long = "loop", value_name = "LABEL")]
    pub label: Option<String>,

    /// Define a preprocessor macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,

    /// Look for included files in this folder
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,

    /// Compile a C, C++ or Rust file with this command [default: $CC, $CXX or $RUSTC, or else the
    /// usual one for the core]
    #[arg(long, alias = "cc", value_name = "CMD")]
    pub compiler: Option<String>,

    /// The compiler's flags [default: -O2, or for Rust -Copt-level=3]
    #[arg(last = true, value_name = "FLAGS")]
    pub flags: Vec<String>,
    /// How long the assembler may take [default: 12s, and 2s more for each kilobyte]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub tool_time: Option<Duration>,
}

impl SourceArgs {
    /// `-` is standard input.
    pub fn of(&self, path: &Path) -> Source {
        let mut source = match path == Path::new("-") {
            true => Source::stdin(),
            false => Source::file(path),
        };
        source.symbol.clone_from(&self.symbol);
        source.label.clone_from(&self.label);
        source.defines.clone_from(&self.defines);
        source.includes.clone_from(&self.includes);
        source.compiler.clone_from(&self.compiler);
        source.flags.clone_from(&self.flags);
        source.tool_time = self.tool_time;
        source
    }
}

#[derive(Clone, Copy, Debug, Args)]
pub struct FormatArgs {
    /// Print the result as one JSON object
    #[arg(long, help_heading = "Output")]
    pub json: bool,
}

impl FormatArgs {
    /// `report` in the format that the user chose.
    pub fn outcome(self, report: &impl Report) -> Outcome {
        if self.json {
            Outcome::verbatim(portwise_reports::json(report))
        } else {
            Outcome::styled(report.text())
        }
    }
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Measuring")]
pub struct TimingArgs {
    /// How long to measure. Up to ten times as long may go by in waiting for a quiet core
    #[arg(long, value_name = "DURATION", default_value = "500ms", value_parser = parse_duration)]
    time: Duration,

    /// Run the code through this command, such as `ssh board`, `sh` or `qemu-arm`
    #[arg(long, value_name = "CMD")]
    runner: Option<String>,
}

impl TimingArgs {
    pub fn stopwatch(&self) -> Stopwatch {
        let mut stopwatch = Stopwatch::default();
        stopwatch.time = self.time;
        stopwatch.runner.clone_from(&self.runner);
        stopwatch
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const UNITS: [(&str, f64); 6] = [
        ("ms", 0.001),
        ("s", 1.0),
        ("min", 60.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("", 1.0),
    ];
    const A_YEAR: f64 = 3e7;
    let seconds = UNITS.iter().find_map(|(unit, seconds)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * seconds)
    });
    let seconds = seconds.filter(|seconds| (0.0..A_YEAR).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "expected a time such as 500ms, 10s or 2m".to_owned())
}

#[derive(Debug, Args)]
pub struct ChainArgs {
    /// For a function without a loop: each call takes in IN what the one before gave in OUT, as in
    /// rdi:rsi for memory or rax:rdi for a value
    #[arg(long, value_name = "OUT:IN", value_delimiter = ',')]
    pub chain: Vec<String>,
}
