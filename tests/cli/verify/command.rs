//! The command's verdicts, messages and exit codes.

use std::fs;
use std::path::Path;

use crate::support::{Run, cases, portwise, ring_includes, sandy2x_ladder, third_party};

pub(super) fn verify(original: &str, rewritten: &str, options: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let files = [("a.s", original), ("b.s", rewritten)].map(|(name, text)| {
        let path = folder.path().join(name);
        fs::write(&path, text.replace("; ", "\n") + "\n").unwrap();
        path.display().to_string()
    });
    portwise([&["verify", &files[0], &files[1], "--json"], options].concat())
}

#[test]
fn every_reference_pair_gets_its_verdict() {
    let mut cases = cases("verify");
    cases.retain(|it| it.expect != "refused");
    assert_eq!(cases.len(), 28);
    for mut case in cases {
        case.arguments.push("--json".to_owned());
        let run = portwise(&case.arguments);
        assert_eq!(run.region()["verdict"], case.expect, "{:?}", case.files);
        run.exits(i32::from(case.expect == "different"));
    }
}

#[test]
fn a_difference_is_named_with_its_line() {
    let region = verify(
        "add %rbx,%rax; mov %rcx,%rdx",
        "add %rbx,%rax; mov %rsi,%rdx",
        &[],
    );
    let region = region.exits(1).region();
    assert!(
        region["reason"]
            .as_str()
            .unwrap()
            .starts_with("%rdx differs")
    );
    assert_eq!(region["locations"][0]["line"], 2);
}

#[test]
fn what_cannot_be_compared_is_undecided() {
    let run = verify("fld1; inc %rax", "fldz; inc %rax", &[]);
    assert_eq!(run.exits(3).region()["verdict"], "undecided");
}

#[test]
fn a_change_outside_every_loop_is_found_unless_another_function_is_selected() {
    let file = |value| format!(".globl f, g; f: dec %rdi; jnz f; ret; g: mov ${value},%eax; ret");
    let report = verify(&file(1), &file(2), &[]).exits(1).json();
    assert_eq!(report["regions"][0]["verdict"], "equivalent");
    assert_eq!(report["regions"][1]["name"], "g");
    verify(&file(1), &file(2), &["--symbol", "f"]).exits(0);
    verify(&file(1), ".globl f; f: dec %rdi; jnz f; ret", &[]).exits(1);
}

#[test]
fn constants_are_compared_by_their_contents_too() {
    for code in ["mov k(%rip),%rax", "lea k(%rip),%rax; mov (%rax,%rdi),%rax"] {
        for section in [".section .rodata", ".data", ".text"] {
            let file = |value| format!(".globl f; f: {code}; ret; {section}; k: .quad {value}");
            verify(&file(1), &file(1), &[]).exits(0);
            let region = verify(&file(1), &file(2), &[]).exits(1).region();
            assert_eq!(region["reason"], "the data at `k` differs");
        }
    }
}

#[test]
fn a_table_among_the_code_may_move() {
    let file = |padding| {
        let function = |name| format!(".globl {name}; {name}: {padding}lea k(%rip),%rax; ret");
        format!("{}; k: .quad 5, 6; {}", function("f"), function("g"))
    };
    verify(&file(""), &file("nop; "), &[]).exits(0);
}

#[test]
fn declarations_are_taken_on_trust() {
    let (original, rewritten) = (
        "mov %rax,(%rdi); mov (%rsi),%rbx",
        "mov (%rsi),%rbx; mov %rax,(%rdi)",
    );
    verify(original, rewritten, &[]).exits(1);
    verify(original, rewritten, &["--no-alias", "rdi"]).exits(0);
    verify("inc %rax; inc %rbx", "inc %rax", &["--live-out", "rax"]).exits(0);
    verify("inc %rax; inc %rbx", "inc %rax", &["--live-out", "rbx"]).exits(1);
}

/// Verifies a real file against a copy in which `from` has become `to`, once after `label`.
pub(super) fn verify_edited(
    file: &str,
    options: &[&str],
    label: &str,
    [from, to]: [&str; 2],
) -> Run {
    let text = fs::read_to_string(file).unwrap();
    let (before, after) = text.split_once(label).unwrap();
    assert!(after.contains(from), "{from}");
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("edited.S");
    fs::write(
        &copy,
        [before, label, &after.replacen(from, to, 1)].concat(),
    )
    .unwrap();
    let beside = format!("-I{}", Path::new(file).parent().unwrap().display());
    portwise([&["verify", file, copy.to_str().unwrap(), &beside], options].concat())
}

#[test]
fn sandy2x_keeps_the_scalars_bits_apart_from_its_other_slots() {
    let load = "vbroadcastss 0(%rsi),%xmm10";
    let store_first = |slot| {
        let edit = [load, &format!("vmovdqa %xmm0,{slot}(%rsp)\n{load}")];
        verify_edited(&sandy2x_ladder(), &["-DIN_SANDY2X"], "._ladder_loop:", edit)
    };
    // The step overwrites the first slot before it reads it; the bits lie just above.
    store_first(768).exits(0);
    store_first(800).exits(1);
    store_first(160).exits(1);
}

#[test]
fn rings_ladder_keeps_the_scalar_apart_from_its_other_slots() {
    let file = third_party("ring", "crypto/curve25519/asm/x25519-asm-arm.S");
    let [include, generated] = ring_includes();
    let load = "ldrb r2,[r1,r2]";
    let store_first = |slot| {
        let edit = [load, &format!("str r5,[sp,#{slot}]\n{load}")];
        verify_edited(
            &file,
            &[&include, &generated, "--cpu", "cortex-a8"],
            "._mainloop:",
            edit,
        )
    };
    store_first(672).exits(0);
    store_first(704).exits(1);
}

#[test]
fn a_kernel_is_held_against_its_allocated_form() {
    let folder = tempfile::tempdir().unwrap();
    let [kernel, output] =
        ["step.kernel", "step.S"].map(|name| folder.path().join(name).display().to_string());
    fs::write(
        &kernel,
        portwise(["kernel", "show", "kummer-avx2"]).exits(0).stdout,
    )
    .unwrap();
    portwise([
        "schedule", &kernel, "--cpu", "haswell", "--steps", "1", "-o", &output,
    ])
    .exits(0);
    portwise(["verify", &kernel, &output]).exits(0);
    let text = fs::read_to_string(&output).unwrap();
    let (setup, rest) = text.split_once("ladder_step:").unwrap();
    fs::write(
        &output,
        [setup, "ladder_step:", &rest.replacen("vpaddq", "vpaddd", 1)].concat(),
    )
    .unwrap();
    portwise(["verify", &kernel, &output]).exits(1);
}
