//! SLOTHY and portwise on the same loops, both counted by SLOTHY's model of the Cortex-A55.
//!
//! It needs `slothy-cli` on the path, from PyPI's `slothy`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use portwise_asm::{Input, Options, load};
use portwise_isa::aarch64::{Mnemonic, mnemonic_of};
use portwise_isa::{Function, Instruction};

use crate::support::{
    Result, attempt, aws_lc, aws_lc_includes, lattice_routine, line, region, s2n_bignum, target,
    text, words,
};

pub const LOOPS: [&str; 3] = [
    "mldsa_pointwise_montgomery",
    "mldsa_poly_decompose_88",
    "mldsa_polyvecl_pointwise_acc_montgomery_l4",
];

/// `seconds` is portwise's time, and a tenth of SLOTHY's.
pub fn row(name: &str, folder: &Path, seconds: u32) -> Result<()> {
    let (file, output) = (lattice_routine(name), text(&folder.join("ours.S")));
    let started = Instant::now();
    let timeout = format!("timeout={}", 10 * seconds);
    let search = [
        "sw_pipelining.minimize_overlapping=false",
        "reserved_regs=[x0,x1,x2,x3,x18,x30,sp]",
        &timeout,
    ];
    let theirs = slothy(&first_loop(&file)?, folder, &search);
    let their_time = started.elapsed().as_secs_f64();

    // SLOTHY takes it that no two pointers meet, and does not unroll unless it is told to.
    let time = format!(
        "--time={}ms",
        (100.0 * their_time).min(1e3 * f64::from(seconds)) as u64
    );
    let theirs = theirs?;
    for (cpu, whose) in [
        ("cortex-a55", "our"),
        ("benches/aarch64/as-slothy.toml", "its"),
    ] {
        let options = [
            "schedule",
            &file,
            "-o",
            &output,
            "--cpu",
            cpu,
            "--no-alias=x0",
            "--unroll=1",
            "--no-hints",
            &time,
        ];
        let started = Instant::now();
        region(&[&options[..], &words(&aws_lc_includes())].concat())?;
        let our_time = started.elapsed().as_secs_f64();
        let count = [
            "sw_pipelining.allow_pre=false",
            "constraints.allow_reordering=false",
            "constraints.allow_renaming=false",
        ];
        let ours =
            slothy(&first_loop(&output)?, folder, &count)?.ok_or("SLOTHY cannot count our loop")?;
        let name = name.rsplit("wise_").next().unwrap_or(name);
        line(
            &format!("{name}, for {whose} A55, by SLOTHY's"),
            "predicted",
            &ours.to_string(),
            &target(
                theirs.map_or("any".to_owned(), |it| it.to_string()),
                theirs.is_none_or(|it| ours <= it),
            ),
            &format!("measured: in {our_time:.1} s, and SLOTHY in {their_time:.1} s"),
        );
    }
    Ok(())
}

/// The first loop of a file, less its branch and the counting of its passes.
fn first_loop(file: &str) -> Result<Vec<Instruction>> {
    let options = Options {
        includes: vec![s2n_bignum("include").into(), aws_lc("include").into()],
        ..Options::default()
    };
    let functions = load(Input::Path(Path::new(file)), &options)?.functions()?;
    let Function { instructions, .. } = &*functions[0];
    let back = |(end, it): (usize, &Instruction)| {
        Some(it.target()?.index.filter(|&start| start < end)?..end)
    };
    let body = instructions
        .iter()
        .enumerate()
        .find_map(back)
        .ok_or("there is no loop")?;
    let is_counter = |it: &Instruction| {
        matches!(mnemonic_of(it), Mnemonic::Subs | Mnemonic::Cmp)
            || it.to_string().starts_with("sub x3,")
    };
    Ok(instructions[body]
        .iter()
        .filter(|it| !is_counter(it))
        .cloned()
        .collect())
}

/// The cycles of one pass, as SLOTHY pipelines the loop. None if it finds no schedule in time.
fn slothy(body: &[Instruction], folder: &Path, settings: &[&str]) -> Result<Option<u32>> {
    let [input, output] = ["in.s", "slothy.s"].map(|name| text(&folder.join(name)));
    let lines = String::from_iter(body.iter().map(|it| format!("{it}\n")));
    fs::write(
        &input,
        format!("loop:\n{lines}subs x3, x3, #1\ncbnz x3, loop\n"),
    )?;
    let usual = [
        "sw_pipelining.enabled=true",
        "sw_pipelining.optimize_preamble=false",
        "sw_pipelining.optimize_postamble=false",
        "inputs_are_outputs",
        "variable_size",
        "constraints.stalls_first_attempt=256",
        "constraints.stalls_maximum_attempt=256",
        "selftest=false",
    ];
    let mut arguments = vec![
        "Arm_AArch64",
        "Arm_Cortex_A55",
        &input,
        "-l",
        "loop",
        "-o",
        &output,
    ];
    arguments.extend(usual.iter().chain(settings).flat_map(|it| ["-c", it]));
    let run = attempt("slothy-cli", &arguments)?;
    if run.code != Some(0) {
        let is_late =
            run.stderr.contains("No solution") || run.stderr.contains("Exceeded stall limit");
        return if is_late {
            Ok(None)
        } else {
            Err(run.stderr.into())
        };
    }
    let written = fs::read_to_string(output)?;
    let cycles = written
        .lines()
        .find_map(|it| it.split_once("Expected cycles:"));
    Ok(Some(
        cycles.ok_or("SLOTHY gave no count")?.1.trim().parse()?,
    ))
}
