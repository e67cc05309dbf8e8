use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{portwise, root};

/// Checks a kernel with hardly any search, and gives the details of what was checked.
fn check(name: &str, more: &[&str]) -> Value {
    let arguments = ["kernel", "check", name, "--steps", "20", "--json"];
    let report = portwise(arguments.iter().chain(more)).exits(0).json();
    let checks = report["checks"].to_string();
    assert!(
        checks.contains("64 of 64 built-in") && checks.contains("depends on the scalar"),
        "{checks}"
    );
    report
}

fn emit(folder: &Path, more: &[&str]) -> Value {
    let arguments = [
        "kernel",
        "emit",
        "kummer-avx2",
        "--steps",
        "20",
        "--json",
        "-o",
    ];
    portwise(
        arguments
            .iter()
            .chain([&folder.to_str().unwrap()])
            .chain(more),
    )
    .exits(0)
    .json()
}

#[test]
fn the_list_names_the_kernels_and_their_options() {
    let list = portwise(["kernel", "list"]).exits(0).stdout;
    for name in ["kummer-avx ", "kummer-fma", "kummer-avx2", "kummer-neon"] {
        assert!(list.contains(name), "{list}");
    }
    let details = portwise(["kernel", "list", "kummer-avx"]).exits(0).stdout;
    assert!(details.contains("hadamard=36|72|144"), "{details}");
}

#[test]
fn the_integer_kernel_passes_in_both_designs() {
    let report = check("kummer-avx2", &["--option", "chain=serial"]);
    assert!(report["measured_cycles"].as_f64().unwrap() > 0.0);
    assert_eq!(report["regions"][0]["name"], "ladder_step");
    let report = check("kummer-avx2", &["--option", "paper"]);
    assert_eq!(report["options"], "design=paper,chain=serial,high=shift");
}

#[test]
fn the_floating_point_kernels_pass_in_each_format_of_their_state() {
    check(
        "kummer-avx",
        &[
            "--cpu",
            "sandybridge",
            "--option",
            "carry=round,last-carry=alpha",
        ],
    );
    check("kummer-avx", &["--option", "paper,hadamard=144"]);
    check(
        "kummer-fma",
        &["--option", "paper", "--option", "hadamard=72"],
    );
}

#[test]
fn the_neon_kernel_passes_under_an_emulator_with_no_timing() {
    let report = check("kummer-neon", &["--option", "paper", "--fresh", "4"]);
    assert_eq!(report["regions"][0]["cpu"], "cortex-a8");
    assert_eq!(report["measured_cycles"], Value::Null);
}

#[test]
fn a_wrong_vector_fails_the_check_and_a_malformed_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("vectors.tsv");
    let known = fs::read_to_string(root().join("tests/vectors/kummer.tsv")).unwrap();
    let rows: Vec<_> = known.lines().collect();
    let run = |second_row: String| {
        fs::write(&path, format!("{}\n{second_row}\n", rows[0])).unwrap();
        let arguments = [
            "kernel",
            "check",
            "kummer-avx2",
            "--option",
            "paper",
            "--steps",
            "20",
            "--vectors",
        ];
        portwise(arguments.iter().chain([&path.to_str().unwrap()]))
    };
    let wrong = run(rows[5].replacen(&rows[5][..8], "00000000", 1))
        .exits(1)
        .stdout;
    assert!(wrong.contains("FAILED: 1 of 2 given vectors"), "{wrong}");
    let malformed = run(rows[5][2..].to_owned()).exits(2).stderr;
    assert!(malformed.contains("vectors.tsv:2"), "{malformed}");
}

/// Each result is `x/y`, `x/z` and `x/t`, and a zero divisor must spoil only its own quotient.
#[test]
fn zero_coordinates_give_zero_quotients() {
    let zeros = "tests/vectors/kummer-zeros.tsv";
    let report = check(
        "kummer-avx2",
        &["--option", "chain=double", "--vectors", zeros],
    );
    assert!(
        report["checks"][0]["detail"]
            .as_str()
            .unwrap()
            .starts_with("4 of 4")
    );
}

#[test]
fn emitted_files_build_with_cc_alone_and_hold_a_plain_loop() {
    let folder = tempfile::tempdir().unwrap();
    let report = emit(folder.path(), &["--cpu", "haswell"]);
    let build = Command::new("sh")
        .args(["-c", "cc -O2 -Wall -Wextra -Werror -c ./*.c ./*.S"])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(
        build.status.success(),
        "{}",
        String::from_utf8_lossy(&build.stderr)
    );

    let ladder = folder.path().join("ladder.S");
    let predicted = portwise([
        "predict",
        ladder.to_str().unwrap(),
        "--loop",
        "ladder_step",
        "--cpu",
        "haswell",
        "--json",
    ]);
    let predicted = predicted.exits(0).region();
    assert_eq!(
        predicted["instructions"],
        report["regions"][0]["instructions"]
    );
    let cycles = [&predicted["cycles"], &report["regions"][0]["cycles_after"]]
        .map(|each| each.as_f64().unwrap());
    assert!((cycles[0] / cycles[1] - 1.0).abs() < 0.02, "{cycles:?}");
}

#[test]
fn a_shown_kernel_can_be_scheduled_as_a_users_own() {
    let folder = tempfile::tempdir().unwrap();
    let [source, output] =
        ["kernel.s", "kernel.S"].map(|name| folder.path().join(name).display().to_string());
    fs::write(
        &source,
        portwise(["kernel", "show", "kummer-avx2"]).exits(0).stdout,
    )
    .unwrap();
    let run = portwise([
        "schedule", &source, "-o", &output, "--cpu", "haswell", "--steps", "20", "--json",
    ]);
    assert_eq!(run.exits(0).region()["verified"], true);
}

#[test]
fn bad_requests_are_refused_before_anything_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out");
    for (arguments, cause) in [
        (&["kummer"][..], "there is no kernel `kummer`"),
        (
            &["kummer-avx2", "--cpu", "sandybridge"],
            "does not run on sandybridge",
        ),
        (
            &["kummer-neon", "--cpu", "haswell"],
            "does not run on haswell",
        ),
        (
            &["kummer-avx", "--option", "hadamard=12"],
            "takes 36, 72, 144",
        ),
        (
            &["kummer-avx", "--option", "hadamard=72"],
            "need reduction=carries",
        ),
    ] {
        let run = portwise(
            ["kernel", "emit", "-o", output.to_str().unwrap()]
                .iter()
                .chain(arguments),
        )
        .exits(2);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
        assert!(!output.exists());
    }
}
