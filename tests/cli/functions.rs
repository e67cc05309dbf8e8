//! Functions without loops: calls in a row, arithmetic that is written anew, and `--bench`.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fs;
use std::process::Command;

use crate::support::{Run, aws_lc, cases, command, portwise};

const LEAF: &str = "tests/cases/measure/leaf.s";
/// Three dependent multiplications of what comes in `rdi`.
const CUBING: &str =
    ".globl f\nf: mov %rdi, %rax\nimul %rax, %rax\nimul %rax, %rax\nimul %rax, %rax\nret\n";

fn cycles(arguments: &[&str], source: &str) -> f64 {
    let run = Run::of(
        command()
            .args(arguments)
            .args(["-", "--json"])
            .write_stdin(source),
    );
    run.exits(0).region()["cycles"].as_f64().unwrap()
}

#[test]
fn every_reference_case_is_timed() {
    let cases = cases("measure");
    assert_eq!(cases.len(), 2);
    for case in cases {
        let run = portwise(
            [
                &case.arguments[..],
                &["--json".into(), "--time=10ms".into()],
            ]
            .concat(),
        );
        assert!(run.exits(0).region()["cycles"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn calls_wait_for_each_other_only_in_a_chain() {
    let predict = ["predict", "--cpu=skylake"];
    assert!(cycles(&predict, CUBING) < 5.0);
    assert!((9.0..=10.0).contains(&cycles(
        &[&predict[..], &["--chain=rax:rdi"]].concat(),
        CUBING
    )));
    let leaf = fs::read_to_string(LEAF).unwrap();
    assert!(cycles(&[&predict[..], &["--chain=rdi:rsi"]].concat(), &leaf) >= 13.0);
    // No core does the chain faster, however quiet it is.
    for (chain, source) in [("--chain=rax:rdi", CUBING), ("--chain=rdi:rsi", &leaf)] {
        assert!(cycles(&["measure", "--time=10ms", chain], source) > 7.0);
    }
    for bad in ["rdi", "rdi:xmm0", "rdi:nothing"] {
        assert!(
            portwise(["predict", LEAF, "--chain", bad])
                .exits(2)
                .stderr
                .contains("--chain")
        );
    }
}

#[test]
fn other_machines_functions_are_calls_too() {
    for (core, source, chain) in [
        (
            "cortex-a8",
            ".syntax unified\n.globl f\nf: ldr r1, [r0]\nmul r0, r1, r1\nbx lr\n",
            "--chain=r1:r1",
        ),
        (
            "neoverse-n1",
            ".globl f\nf: ldr x1, [x0]\nmul x0, x1, x1\nmul x0, x0, x0\nret\n",
            "--chain=x0:x0",
        ),
    ] {
        let predict = ["predict", "--cpu", core];
        assert!(cycles(&predict, source) <= cycles(&[&predict[..], &[chain]].concat(), source));
        Run::of(
            command()
                .args(["measure", "--cpu", core, "-"])
                .write_stdin(source),
        )
        .exits(0);
    }
}

#[test]
fn a_field_product_is_written_anew_and_computes_the_same() {
    const CHECK: &str = "#include <string.h>
        typedef unsigned long u64; void field(u64 *, u64 *, u64 *), before(u64 *, u64 *, u64 *);
        int main(void) {
            u64 a[4] = {-1, -1, -1, -1}, b[4] = {-1, -1, -1, -1}, ours[4];
            for (int n = 0; n < 10000; n++) {
                field(memcpy(ours, a, 32), ours, b), before(a, a, b);
                if (memcmp(ours, a, 32)) return 1;
                b[n % 4] = n % 3 ? a[0] + n : -1;
            }
        }";
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let cc = |arguments: &[&str]| {
        Run::from(Command::new("cc").args(arguments).output().unwrap()).exits(0)
    };
    let header = format!("-DHEADER=\"{}\"", aws_lc("third_party/fiat/p256_64.h"));
    let compile = [
        "-O2",
        &header,
        "-DOPERATION=fiat_p256_mul",
        "benches/callers/fields.c",
    ];
    cc(&[
        &compile[..],
        &["-c", "-Dfield=before", "-o", &path("before.o")],
    ]
    .concat());
    fs::write(path("check.c"), CHECK).unwrap();
    for flag in ["-fno-omit-frame-pointer", "-g"] {
        cc(&[&compile[..], &[flag, "-S", "-o", &path("in.s")]].concat());
        let options = [
            "--private-memory",
            "--cpu=haswell",
            "--steps=600",
            "--no-hints",
            "--json",
        ];
        let region = portwise(
            [
                &["schedule", &path("in.s"), "-o", &path("out.s")],
                &options[..],
            ]
            .concat(),
        )
        .exits(0)
        .region();
        let [before, after] =
            ["cycles_before", "cycles_after"].map(|it| region[it].as_f64().unwrap());
        assert!(after < 0.7 * before, "{region}");
        assert!(
            !fs::read_to_string(path("out.s"))
                .unwrap()
                .contains("\tmulx")
        );
        portwise(["verify", &path("in.s"), &path("out.s"), "--private-memory"]).exits(0);
        cc(&[
            &path("check.c"),
            &path("before.o"),
            &path("out.s"),
            "-o",
            &path("check"),
        ]);
        assert!(Command::new(path("check")).status().unwrap().success());
    }
}

#[test]
fn the_users_benchmark_has_the_last_word() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.s"), folder.path().join("out.s"));
    let source = ".globl f\nf:\ntop: imul %rax, %rax\nadd %rsi, %rax\nadd %rdx, %rax\nadd %rcx, %rax\ndec %rdi\njnz top\nret\n";
    fs::write(&input, source).unwrap();
    let schedule = |bench: &str| {
        let mut command = command();
        command
            .arg("schedule")
            .arg(&input)
            .arg("-o")
            .arg(&output)
            .env("ORIGINAL", &input);
        Run::of(command.args(["--cpu=haswell", "--steps=300", "--bench", bench]))
    };
    let timing = |same: u32| {
        format!(
            "cmp -s \"$ORIGINAL\" \"$PORTWISE_CANDIDATE\" && echo took {same} ns || echo took 10 ns"
        )
    };
    assert!(schedule(&timing(20)).exits(0).stdout.contains("0.500"));
    assert_ne!(fs::read_to_string(&output).unwrap(), source);
    assert!(
        schedule(&timing(5))
            .exits(0)
            .stdout
            .contains("no schedule beat")
    );
    assert_eq!(fs::read_to_string(&output).unwrap(), source);
    assert!(
        schedule("echo broken >&2; false")
            .exits(2)
            .stderr
            .contains("broken")
    );
    assert!(schedule("echo done").exits(2).stderr.contains("no number"));
}
