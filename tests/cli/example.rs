//! The guide's path: the example, rescheduled, drops into its build.

use std::path::Path;
use std::process::Command;

use crate::support::{self, Run, portwise};

const EXAMPLE: &str = "examples/sum_exp.s";

/// What the example's own check prints when built with `assembly`.
fn result_with(assembly: &str, program: &Path) -> String {
    let mut build = Command::new("cc");
    build
        .args(["-O2", "examples/check_sum_exp.c", assembly, "-lm", "-o"])
        .arg(program);
    Run::from(build.current_dir(support::root()).output().unwrap()).exits(0);
    Run::from(Command::new(program).output().unwrap())
        .exits(0)
        .stdout
}

#[test]
fn the_example_gets_faster_and_computes_the_same_bits() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    let (faster, page) = (path("faster.s"), path("page.html"));
    let options = [
        "--cpu=skylake",
        "--steps=100",
        "--json",
        "-o",
        &faster,
        "--html",
        &page,
    ];
    let region = portwise([&["schedule", EXAMPLE], &options[..]].concat())
        .exits(0)
        .region();
    let [before, after] =
        ["cycles_before", "cycles_after"].map(|name| region[name].as_f64().unwrap());
    assert!(after < 0.9 * before, "{before} -> {after}");
    portwise(["verify", EXAMPLE, &faster]).exits(0);

    let program = folder.path().join("check");
    assert_eq!(
        result_with(EXAMPLE, &program),
        result_with(&faster, &program)
    );
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("<summary>Before") && page.contains("<summary>After"));
}
