//! Where `verify` says that two files diverge, and the inputs that it finds to show it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::command::{verify, verify_edited};
use crate::support::{Run, cases, portwise, sandy2x_ladder};

fn refused(original: &str, rewritten: &str, options: &[&str]) -> Value {
    verify(original, rewritten, options).exits(1).json()["regions"][0].take()
}

fn lines(region: &Value) -> Vec<u64> {
    let locations = region["locations"].as_array().unwrap().iter();
    locations.map(|it| it["line"].as_u64().unwrap()).collect()
}

fn places(results: &Value) -> Vec<&str> {
    let values = results["values"].as_array().unwrap().iter();
    values.map(|it| it["place"].as_str().unwrap()).collect()
}

fn function(code: &str) -> String {
    format!(".globl f; f: {code}; ret")
}

#[test]
fn one_changed_line_of_sandy2x_is_named_once() {
    let (file, edit) = (sandy2x_ladder(), ["vpaddq", "vpsubq"]);
    let run = verify_edited(&file, &["-DIN_SANDY2X", "--json"], "vpmuludq 0(%rsp)", edit);
    let regions = run.exits(1).json()["regions"].take();
    let verdicts = [0, 1].map(|it| (&regions[it]["name"], &regions[it]["verdict"]));
    assert_eq!(format!("{verdicts:?}").matches("equivalent").count(), 1);
    assert!(regions[0]["reason"].is_null() && regions[2].is_null());
    let [rewritten, original] = [0, 1].map(|it| &regions[1]["locations"][it]);
    assert!(
        rewritten["text"].as_str().unwrap().contains("vpsubq"),
        "{rewritten}"
    );
    assert_eq!(
        (&original["file"], &original["line"]),
        (&file.into(), &rewritten["line"])
    );
    assert!(places(&regions[1]["counterexample"]["original"])[0].starts_with("[rdi"));
}

#[test]
fn a_fault_outside_every_loop_comes_first_under_its_function() {
    let file = |value| {
        function(&format!(
            "mov ${value},%eax; top: add %rax,%rax; dec %rdi; jnz top"
        ))
    };
    let regions = verify(&file(1), &file(3), &[]).exits(1).json()["regions"].take();
    let summary = [0, 1].map(|it| [&regions[it]["name"], &regions[it]["verdict"]]);
    assert_eq!(summary, [["f", "different"], ["top", "equivalent"]]);
    let asked_for = verify(&file(1), &file(3), &["--loop", "top"])
        .exits(1)
        .region();
    assert_eq!(
        (&asked_for["name"], lines(&asked_for)),
        (&"top".into(), vec![2, 2])
    );
}

#[test]
fn each_of_two_loops_has_its_own_fault_or_its_own_assumptions() {
    let file = |first: &str, second| {
        function(&format!(
            "a: {first}; dec %rdx; jnz a; b: {second}; dec %rcx; jnz b"
        ))
    };
    let original = file("add (%rsi),%rax; add (%rsi),%rax", "add %r8,%rax");
    let regions = verify(
        &original,
        &file("add (%rsi),%rax; sub (%rsi),%rax", "add %r9,%rax"),
        &[],
    );
    let regions = regions.exits(1).json()["regions"].take();
    assert_eq!([lines(&regions[0]), lines(&regions[1])], [[3, 3], [6, 6]]);
    let regions = verify(
        &original,
        &file("imul $2,(%rsi),%r10; add %r10,%rax", "add %r9,%rax"),
        &[],
    );
    let regions = regions.exits(1).json()["regions"].take();
    assert_eq!(regions[0]["verdict"], "equivalent");
    assert_eq!(regions[0]["assumes"][0], "private-memory");
}

#[test]
fn the_line_is_found_among_harmless_changes() {
    let original = "mov (%rsi),%r8; mov 8(%rsi),%r9; imul %r8,%r8; shr $3,%r9; xor %r8,%r9; ror $5,%r9; mov %r9,(%rdi)";
    for (rewritten, expected) in [
        (
            "mov 8(%rsi),%r10; shr $4,%r10; mov (%rsi),%r11; imul %r11,%r11; xor %r10,%r11; ror $5,%r11; mov %r11,(%rdi)",
            [3, 5],
        ),
        (
            "mov 8(%rsi),%r10; shr $3,%r10; mov 8(%rsi),%r11; imul %r11,%r11; xor %r10,%r11; ror $5,%r11; mov %r11,(%rdi)",
            [4, 2],
        ),
        (
            "mov 8(%rsi),%r9; mov (%rsi),%r8; imul %r8,%r8; shr $3,%r9; or %r8,%r9; ror $5,%r9; mov %r9,(%rdi)",
            [6, 6],
        ),
    ] {
        let region = refused(&function(original), &function(rewritten), &[]);
        assert_eq!(lines(&region), expected, "{region}");
    }
    let region = refused(
        &function(original),
        &function(&original.replace("shr $3,%r9; ", "")),
        &[],
    );
    assert!(
        region["reason"]
            .as_str()
            .unwrap()
            .contains("lacks the original's `shr $3, %r9`"),
        "{region}"
    );
}

#[test]
fn every_reference_pair_that_differs_has_a_counterexample() {
    for case in cases("verify")
        .into_iter()
        .filter(|it| it.expect == "different")
    {
        let region = portwise([&case.arguments[..], &["--json".to_owned()]].concat()).region();
        assert!(
            region["counterexample"].is_object(),
            "{:?}: {region}",
            case.files
        );
    }
}

#[test]
fn pointers_counts_and_ends_are_found_out() {
    for (code, from, to) in [
        (
            "top: mov (%rsi),%rax; add %rax,(%rdi); add $8,%rsi; sub $4,%rdx; jnz top",
            "add %",
            "xor %",
        ),
        (
            "xor %eax,%eax; top: add (%rdi),%rax; add $32,%rdi; cmp %rsi,%rdi; jne top",
            "add (",
            "sub (",
        ),
        (
            "mov 8(%rdi),%rsi; mov (%rdi),%rcx; top: incl -4(%rsi,%rcx,4); dec %rcx; jnz top",
            "incl",
            "decl",
        ),
        (
            "lea (%rsi,%rdi,8),%rax; mov (%rax),%rax; mov %rax,(%rsi); not %rax",
            "not",
            "neg",
        ),
        (
            "mov (%rdi),%eax; mov %esi,(%rdx); add (%rdi),%eax",
            "add (%rdi),",
            "add %eax,",
        ),
        (
            "mov k@GOTPCREL(%rip),%rax; mov (%rax),%rax; xor %fs:40,%rax",
            "xor",
            "or",
        ),
    ] {
        let region = refused(&function(code), &function(&code.replace(from, to)), &[]);
        assert!(
            region["counterexample"]["rewritten"]["values"][0].is_object(),
            "{code}: {region}"
        );
    }
}

#[test]
fn equal_code_is_only_not_shown_equal() {
    for (original, rewritten, identity) in [
        (
            "lea (%rdi,%rsi),%rax; imul %rcx,%rax",
            "imul %rcx,%rdi; imul %rcx,%rsi; lea (%rdi,%rsi),%rax",
            "distributivity or",
        ),
        (
            "mov %rdi,%rax; and %rsi,%rax; not %rax",
            "mov %rdi,%rax; not %rax; not %rsi; or %rsi,%rax",
            "De Morgan",
        ),
        (
            "vaddsd %xmm1,%xmm0,%xmm2; vmovq %xmm2,%rax",
            "vaddsd %xmm0,%xmm1,%xmm2; vmovq %xmm2,%rax",
            "floating-point",
        ),
        (
            "mov %rdi,%rax; and $5,%eax; add %rax,%rax",
            "lea (%rdi,%rdi),%rax; and $10,%eax",
            "masks",
        ),
    ] {
        let region = refused(
            &function(original),
            &function(rewritten),
            &["--abi", "sysv"],
        );
        assert!(region["counterexample"].is_null(), "{region}");
        assert_eq!(
            (&region["verdict"], &region["not_shown_equal"]),
            (&"different".into(), &true.into())
        );
        assert!(
            region["reason"]
                .as_str()
                .unwrap()
                .contains("not shown equal")
        );
        assert!(
            region["missing_identity"]
                .as_str()
                .unwrap()
                .contains(identity),
            "{region}"
        );
    }
}

#[test]
fn no_difference_is_claimed_that_a_caller_could_not_see() {
    // The checker refuses each pair for this, which is equal, whatever else it holds.
    let [first, second] = [
        "mov %r8,%r10; and %r9,%r10; not %r10; mov %r10,(%rdi)",
        "mov %r8,%r10; not %r10; mov %r9,%r11; not %r11; or %r11,%r10; mov %r10,(%rdi)",
    ];
    for (original, rewritten, hiding) in [
        ("mov $1,%eax", "mov $2,%eax", "--returns none"),
        (
            "mov $1,%eax; mov $1,%edx",
            "mov $1,%eax; mov $2,%edx",
            "--returns rax",
        ),
        (
            "mov (%rsi),%rax; mov %r8,(%rcx)",
            "mov %r8,(%rcx); mov (%rsi),%rax",
            "--no-alias rsi",
        ),
        (
            "mov $1,%eax",
            "mov %r8,64(%rdi); mov $1,%eax",
            "--scratch rdi:64..128",
        ),
        (
            "mov $1,%eax",
            "mov $2,%eax",
            "--live-out rdi,rbx,rbp,r12,r13,r14,r15",
        ),
    ] {
        let looping =
            |start: &str, code: &str| function(&format!("top: {start}; {code}; dec %r15; jnz top"));
        let pair = [looping(first, original), looping(second, rewritten)];
        assert!(
            refused(&pair[0], &pair[1], &[])["counterexample"].is_object(),
            "{original}"
        );
        let region = refused(&pair[0], &pair[1], &Vec::from_iter(hiding.split(' ')));
        assert!(region["counterexample"].is_null(), "{hiding}: {region}");
    }
    for (original, rewritten) in [
        ("mov $1,%ecx", "mov $2,%ecx"),
        ("mov %rax,-8(%rsp)", "mov %rcx,-8(%rsp)"),
        ("nop", "prefetcht0 (%rcx)"),
        ("cmp %rax,%rcx", "cmp %rcx,%rax"),
        (
            "mov %rcx,(%rsi); call g; movq $0,(%rsi)",
            "mov %rdx,(%rsi); call g; movq $0,(%rsi)",
        ),
    ] {
        let region = refused(
            &function(&format!("{first}; {original}")),
            &function(&format!("{second}; {rewritten}")),
            &[],
        );
        assert!(region["counterexample"].is_null(), "{original}: {region}");
    }
    let table = |padding| {
        format!(
            ".globl f; f: {padding}; lea k(%rip),%rax; ret; .data; {}k: .quad 1",
            if padding == first { "" } else { ".quad 0; " }
        )
    };
    assert!(refused(&table(first), &table(second), &[])["counterexample"].is_null());
}

#[test]
fn a_result_that_may_be_none_and_a_crash_are_told_apart() {
    let region = refused(&function("mov $1,%eax"), &function("mov $2,%eax"), &[]);
    assert_eq!(region["counterexample"]["needs_a_result"], true);
    assert_eq!(
        region["counterexample"]["rewritten"]["values"][0]["value"],
        "0x0000000000000002"
    );
    let region = refused(
        &function("movups 8(%rdi),%xmm0"),
        &function("movaps 8(%rdi),%xmm0"),
        &[],
    );
    assert_eq!(
        region["counterexample"]["rewritten"]["crash"]["location"]["line"],
        2
    );
}

/// Assembly for a `main` that calls `name` on the input, and writes out the places that differ.
fn replay(name: &str, counterexample: &Value) -> String {
    let bytes = |datum: &Value| {
        datum["value"]
            .as_str()
            .unwrap()
            .as_bytes()
            .chunks(2)
            .map(|it| format!("0x{}", String::from_utf8_lossy(it)))
            .collect::<Vec<_>>()
    };
    // Maps 64 MiB at 0x10000000, where the pointers are.
    let mut text =
        ".globl main; main: push %rax; mov $9,%eax; mov $0x10000000,%edi; mov $0x4000000,%esi; \
        mov $3,%edx; mov $0x100022,%r10d; mov $-1,%r8; xor %r9d,%r9d; syscall; "
            .to_owned();
    for datum in counterexample["input"].as_array().unwrap() {
        match (datum["address"].as_u64(), datum["place"].as_str().unwrap()) {
            (Some(start), _) => text.extend(
                (start..)
                    .zip(bytes(datum))
                    .map(|(at, it)| format!("movb ${it},{at}; ")),
            ),
            (None, "rsp") => {}
            (None, register) => {
                text += &format!("movabs ${},%{register}; ", datum["value"].as_str().unwrap())
            }
        }
    }
    text += &format!("call {name}; ");
    for datum in counterexample["original"]["values"].as_array().unwrap() {
        if let Some(address) = datum["address"].as_u64() {
            text += &format!(
                "mov $1,%eax; mov $1,%edi; mov ${address},%esi; mov ${},%edx; syscall; ",
                bytes(datum).len()
            );
        }
    }
    (text + "mov $60,%eax; xor %edi,%edi; syscall\n").replace("; ", "\n")
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "it runs x86-64 code")]
fn a_counterexample_gives_its_two_results_on_hardware() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let sources = Path::new(&sandy2x_ladder()).with_file_name("");
    let (include, read) = (format!("-I{}", sources.display()), |name| {
        fs::read_to_string(sources.join(name)).unwrap()
    });
    for (file, name, from, to) in [
        ("fe51_mul.S", "fe51_mul", "adc %rdx,%r9", "add %rdx,%r9"),
        ("fe51_nsquare.S", "fe51_nsquare", "$19,", "$18,"),
    ] {
        let original = read("consts.S") + ".text\n" + &read(file);
        fs::write(path("original.S"), &original).unwrap();
        fs::write(path("rewritten.S"), original.replacen(from, to, 1)).unwrap();
        let run = portwise([
            "verify",
            &path("original.S"),
            &path("rewritten.S"),
            "-DIN_SANDY2X",
            &include,
            "--json",
        ]);
        let counterexample = run.exits(1).region()["counterexample"].take();
        fs::write(
            path("main.s"),
            replay(
                &format!("crypto_scalarmult_curve25519_sandy2x_{name}"),
                &counterexample,
            ),
        )
        .unwrap();
        for side in ["original", "rewritten"] {
            let sources = [path("main.s"), path(&format!("{side}.S"))];
            let built = Command::new("cc")
                .args(sources)
                .args(["-DIN_SANDY2X", &include, "-o", &path(side)])
                .output();
            Run::from(built.unwrap()).exits(0);
            let printed = Command::new(path(side)).output().unwrap().stdout;
            let values = counterexample[side]["values"].as_array().unwrap().iter();
            let expected: String = values
                .filter(|it| it["address"].is_u64())
                .map(|it| it["value"].as_str().unwrap())
                .collect();
            assert!(!expected.is_empty());
            assert_eq!(
                String::from_iter(printed.iter().map(|it| format!("{it:02x}"))),
                expected
            );
        }
    }
}
