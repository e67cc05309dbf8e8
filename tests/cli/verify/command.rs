//! The command's verdicts, messages and exit codes.

use std::fs;

use crate::support::{Run, cases, portwise};

fn verify(original: &str, rewritten: &str, options: &[&str]) -> Run {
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
    let cases = cases("verify");
    assert_eq!(cases.len(), 25);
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
