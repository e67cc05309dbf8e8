//! Schedules every file of real libraries, and checks that they still work. See docs/testing.md.

mod suite;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use suite::{Settings, Tally};

/// Compile real libraries, schedule every file, and compare what their checks print
#[derive(Debug, Parser)]
struct Args {
    /// Any of: zlib bzip2 lz4 zstd lua libsodium gmp ring; gcc clang; x86-64 arm thumb aarch64;
    /// plain g pic fp g+pic g+fp pic+fp g+pic+fp [default: all of each kind]
    filters: Vec<String>,

    /// Schedule only the files whose names contain this
    #[arg(long = "file", value_name = "PART")]
    files: Vec<String>,

    /// Schedules to try for each file
    #[arg(long, value_name = "N", default_value_t = 500)]
    steps: u64,

    /// One more argument for `portwise schedule`, as in --with=--private-memory
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    with: Vec<String>,

    /// Where compiler output is kept between runs
    #[arg(long, value_name = "FOLDER", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/programs"))]
    cache: PathBuf,

    /// Files to work on at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,

    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(is_passed) => ExitCode::from(u8::from(!is_passed)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(args: Args) -> suite::Result<bool> {
    let builds = suite::builds(&args.filters)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(args.jobs.unwrap_or(0));
    pool.build_global()?;
    let settings = Settings {
        binary: support::binary(),
        cache: args.cache,
        options: [vec![format!("--steps={}", args.steps)], args.with].concat(),
        files: args.files,
    };
    let headings = [
        "files",
        "regions",
        "rewritten",
        "compared",
        "not run",
        "failures",
    ];
    line("build", headings);
    let mut total = Tally::default();
    for build in &builds {
        let tally = suite::try_build(build, &settings);
        row(&build.to_string(), &tally);
        for failure in &tally.failures {
            eprintln!("FAILED {failure}");
        }
        total.add(tally);
    }
    row("all", &total);
    if total.rewritten == 0 {
        eprintln!("FAILED: no region was rewritten, so this run shows nothing");
    }
    Ok(total.failures.is_empty() && total.rewritten > 0)
}

fn row(name: &str, tally: &Tally) {
    let counts = [
        tally.files,
        tally.regions,
        tally.rewritten,
        tally.compared,
        tally.not_run,
        tally.failures.len(),
    ];
    line(name, counts);
}

fn line(name: &str, cells: [impl std::fmt::Display; 6]) {
    println!("{name:<32}{}", cells.map(|it| format!("{it:>10}")).concat());
}
