//! The AArch64 models against published timings, and our schedules against SLOTHY's.

mod accuracy;
mod lattices;
mod routine;
mod schedules;
mod slothy;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use clap::Parser;

use support::{Rows, Selection};

/// Rows: accuracy; each routine of ML-KEM, ML-DSA and s2n_x25519 with its core, as in
/// mldsa_intt-cortex-a55; slothy
#[derive(Debug, Parser)]
struct Args {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    accuracy: accuracy::Options,

    /// The search time for each schedule. SLOTHY gets ten times as long
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    time: u32,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let time = format!("{}s", args.time);
    let mut rows = Rows::new(&args.selection);
    rows.run("accuracy", |_| accuracy::rows(&args.accuracy));
    for subject in &schedules::SUBJECTS {
        for &(core, published) in subject.cores {
            rows.run(&format!("{}-{core}", subject.name), |folder| {
                subject.row(core, published, folder, &time)
            });
        }
    }
    for name in slothy::LOOPS {
        rows.run(&format!("slothy-{name}"), |folder| {
            slothy::row(name, folder, args.time)
        });
    }
    rows.finish()
}
