//! Whole functions of field arithmetic: how much faster they get, and how well they are timed.

mod coverage;
#[path = "../support/mod.rs"]
mod support;
mod versions;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use portwise_hardware::{Build, Options, call};
use portwise_isa::Architecture;
use support::original::{Original, check_rfc_7748, random_inputs, ratio};
use support::{Result, Rows, Selection, aws_lc, line, number, region, run, target, text, words};
use versions::{cycles, race};

/// Each field's header, and the start of its operations' names.
const FIELDS: [(&str, &str); 4] = [
    ("curve25519", "fiat_25519_carry"),
    ("p256", "fiat_p256"),
    ("p384", "fiat_p384"),
    ("p521", "fiat_secp521r1_carry"),
];
const FREEDOMS: [&str; 3] = ["--private-memory", "--allow-new-extensions", "--no-hints"];

/// Rows: fiat-curve25519-mul and the like, ranking, cryptopt-mul, cryptopt-square, s2n-x25519, coverage
#[derive(Debug, Parser)]
struct Args {
    #[command(flatten)]
    selection: Selection,

    /// The search time for each row
    #[arg(long, default_value = "30s")]
    time: String,
}

fn main() -> ExitCode {
    let args = Args::parse();
    println!("{} of search for each row\n", args.time);
    let options = [&FREEDOMS[..], &["--measure", "--time", &args.time]].concat();
    let mut rows = Rows::new(&args.selection);
    let (mut ratios, mut errors) = (Vec::new(), Vec::new());
    for field in FIELDS {
        for operation in ["mul", "square"] {
            rows.run(&format!("fiat-{}-{operation}", field.0), |folder| {
                ratios.push(fiat(field, operation, &options, &mut errors, folder)?);
                Ok(())
            });
        }
    }
    if ratios.len() > 1 {
        let mean = (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let goal = target("0.84", mean <= 0.84);
        line(
            "their geometric mean",
            "measured",
            &format!("{mean:.3}"),
            &goal,
            "published: CryptOpt's 0.85 and 0.80",
        );
        let error = 100.0 * errors.iter().sum::<f64>() / errors.len() as f64;
        let (goal, count) = (
            target("5%", error <= 5.0),
            format!("{} functions", errors.len()),
        );
        line(
            "predicted against `measure`, mean error",
            "measured",
            &format!("{error:.1}%"),
            &goal,
            &count,
        );
    }
    rows.run("ranking", ranking);
    for operation in ["mul", "square"] {
        rows.run(&format!("cryptopt-{operation}"), |folder| {
            cryptopt(operation, &options, folder)
        });
    }
    rows.run("s2n-x25519", |folder| s2n_x25519(&options, folder));
    rows.run("coverage", coverage::row);
    rows.finish()
}

/// With the symbol `field`.
fn compiled(
    (field, prefix): (&str, &str),
    operation: &str,
    compiler: &str,
    folder: &Path,
) -> Result<String> {
    let assembly = text(&folder.join(format!("{field}_{operation}_{compiler}.s")));
    let header = format!(
        "-DHEADER=\"{}\"",
        aws_lc(&format!("third_party/fiat/{field}_64.h"))
    );
    let mut flags = vec![header, format!("-DOPERATION={prefix}_{operation}")];
    flags.extend((operation == "square").then(|| "-DSQUARES".to_owned()));
    // GNU as does not know that table.
    flags.extend((compiler == "clang").then(|| "-fno-addrsig".to_owned()));
    let program = match compiler {
        "clang" => text(&portwise_toolchain::find_llvm(compiler).ok_or("there is no clang")?),
        _ => compiler.to_owned(),
    };
    let command = [
        "-O3",
        "-march=native",
        "-S",
        "benches/callers/fields.c",
        "-o",
        &assembly,
    ];
    run(program, &[&command[..], &words(&flags)].concat())?;
    Ok(assembly)
}

fn predicted(file: &str) -> Result<f64> {
    number(&region(&["predict", file])?, "cycles")
}

/// Reschedules the faster compiler's output, and returns the ratio of their times.
fn fiat(
    field: (&str, &str),
    operation: &str,
    options: &[&str],
    errors: &mut Vec<f64>,
    folder: &Path,
) -> Result<f64> {
    let [gcc, clang] = ["gcc", "clang"].map(|it| compiled(field, operation, it, folder));
    let (gcc, clang) = (gcc?, clang?);
    let heat = race(&[&gcc, &clang], "field", &[], folder)?;
    let (name, faster) = if cycles(&heat[0])? <= cycles(&heat[1])? {
        ("gcc", &gcc)
    } else {
        ("clang", &clang)
    };
    let (ours, ..) = Original::alone(faster.clone()).rescheduled(folder, options)?;
    let found = race(&[&ours, faster], "field", &[], folder)?;
    let (ratio, times) = ratio(&found[0], &found[1])?;
    let mut misses = Vec::new();
    for file in [&ours, &gcc, &clang] {
        let miss = predicted(file)? / number(&region(&["measure", file])?, "cycles")? - 1.0;
        errors.push(miss.abs());
        misses.push(format!("{:+.0}%", 100.0 * miss));
    }
    let what = format!("{} {operation}, over {name}'s", field.0);
    let comparison = format!("{times}; predictions off by {}", misses.join(", "));
    line(
        &what,
        "measured",
        &format!("{ratio:.3}"),
        &target("1.00", ratio <= 1.0),
        &comparison,
    );
    Ok(ratio)
}

/// Whether the model puts schedules of one function in the order that hardware does.
fn ranking(folder: &Path) -> Result<()> {
    const SCHEDULES: u32 = 30;
    let source = compiled(FIELDS[1], "mul", "clang", folder)?;
    let mut files = Vec::new();
    for seed in 0..SCHEDULES {
        let output = text(&folder.join(format!("schedule{seed}.s")));
        let search = [
            format!("--seed={seed}"),
            format!("--steps={}", 500 * (seed + 1)),
        ];
        run(
            support::binary(),
            &[
                &["schedule", &source, "-o", &output],
                &FREEDOMS[..],
                &words(&search),
            ]
            .concat(),
        )?;
        files.push(output);
    }
    let found = race(&words(&files), "field", &[], folder)?;
    let pairs = files
        .iter()
        .zip(&found)
        .map(|(file, calls)| Ok((predicted(file)?, cycles(calls)?)));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    let tau = portwise_sim::kendall_tau(&pairs).unwrap_or(0.0);
    let [least, most] =
        [f64::min, f64::max].map(|pick| pairs.iter().map(|it| it.1).reduce(pick).unwrap_or(0.0));
    let range = format!("they take from {least:.1} to {most:.1} cycles");
    line(
        "tau over 30 schedules of p256 mul",
        "measured",
        &format!("{tau:.2}"),
        &target("0.6", tau >= 0.6),
        &range,
    );
    Ok(())
}

fn cryptopt(operation: &str, options: &[&str], folder: &Path) -> Result<()> {
    let symbol = format!("fiat_curve25519_adx_{operation}");
    let original = Original::of_ring(&format!("third_party/fiat/asm/{symbol}.S"));
    let (ours, ..) = original.rescheduled(folder, options)?;
    let flags = words(&original.flags);
    // ring gives its symbols a prefix.
    let expanded = run("cc", &[&["-E", &original.file], &flags[..]].concat())?.stdout;
    let name = expanded
        .lines()
        .find_map(|it| it.strip_prefix(".global "))
        .unwrap_or(&symbol);
    let found = race(&[&ours, &original.file], name, &flags, folder)?;
    let (ratio, times) = ratio(&found[0], &found[1])?;
    let what = format!("CryptOpt's {operation} in ring, over itself");
    line(
        &what,
        "measured",
        &format!("{ratio:.3}"),
        &target("1.00", ratio < 1.0),
        &times,
    );
    Ok(())
}

fn s2n_x25519(options: &[&str], folder: &Path) -> Result<()> {
    let original = Original {
        flags: support::aws_lc_includes().into(),
        ..Original::alone(support::s2n_bignum(
            "x86_att/curve25519/curve25519_x25519.S",
        ))
    };
    let options = [options, &["--loop=Lcurve25519_x25519_scalarloop"]].concat();
    let (ours, ..) = original.rescheduled(folder, &options)?;
    let object = |file, name| original.object(file, "s2n_x25519", name, folder, "");
    let build = Build {
        architecture: Architecture::X86,
        sources: vec![object(&ours, "after")?, object(&original.file, "before")?],
        flags: Vec::new(),
    };
    check_rfc_7748(&build, "after")?;
    let found = call(
        &build,
        &["after", "before"],
        32,
        &random_inputs(32),
        &Options::default(),
    )?;
    if found[0].outputs != found[1].outputs {
        return Err("WRONG results on random inputs".into());
    }
    let (ratio, times) = ratio(&found[0], &found[1])?;
    line(
        "s2n-bignum's X25519, whole",
        "measured",
        &format!("{ratio:.3}"),
        &target("0.95", ratio <= 0.95),
        &times,
    );
    Ok(())
}
