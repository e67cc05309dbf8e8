//! What debuggers, profilers and compilers print. In `tests/cases/pastes`, the files of gdb, lldb,
//! perf, Go, both objdumps and `hotspot-bytes.txt` are real output, and the others imitate their tools.

use std::fs;

use portwise_asm::{Error, Selection};

use crate::support::{cases, only_region, texts, try_unit, unit};

fn paste(name: &str) -> String {
    fs::read_to_string(cases().join("pastes").join(name)).unwrap()
}

/// The instructions of the one region.
fn body(text: &str) -> Result<Vec<String>, Error> {
    let mut found = try_unit("paste.txt", text)?.select(&Selection::default())?;
    assert_eq!(found.len(), 1, "{text}");
    let (function, region) = found.remove(0);
    Ok(texts(&function.instructions[region.range]))
}

fn mnemonics(body: &[String]) -> String {
    let words = body.iter().map(|text| text.split(' ').next().unwrap());
    Vec::from_iter(words).join(" ")
}

/// The loop of each file, by how its name starts.
const LOOPS: [(&str, &str); 11] = [
    ("arm-", "ldr eor cmp mul mul bne"),
    ("thumb-", "ldr eors cmp mul mul bne"),
    ("go-", "mov xor imul imul inc cmp jg"),
    ("dotnet-bytes", "cmp jae xor imul imul inc cmp jl"),
    ("dotnet-sharplab", "xor imul imul inc cmp jg"),
    ("dotnet-", "xor imul imul inc cmp jl"),
    ("hotspot-", "xor imul imul inc cmp jl"),
    ("julia-", "xor imul imul inc cmp jne"),
    ("cargo-", "xor imul imul inc cmp jne"),
    ("msvc-", "xor lea imul imul sub jne"),
    ("", "mov add xor imul imul mov cmp jne"),
];

#[test]
fn every_paste_holds_its_whole_loop_however_it_was_copied() {
    let mut count = 0;
    for entry in fs::read_dir(cases().join("pastes")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let (_, expected) = LOOPS.iter().find(|it| name.starts_with(it.0)).unwrap();
        let text = paste(&name);
        let as_on_a_page = text
            .replace('\t', "    ")
            .replace("  ", " \u{a0}")
            .replace('\n', "\r\n");
        for copy in [format!("```asm\n{text}\n```\n"), as_on_a_page, text] {
            let unit = try_unit(&name, &copy).unwrap_or_else(|error| panic!("{error}\n{copy}"));
            let (function, region) = only_region(&unit);
            let found = texts(&function.instructions[region.range]);
            assert_eq!(mnemonics(&found), *expected, "{name}");
            assert!(region.is_loop && !unit.is_source(), "{name}");
            let all = format!(
                "{} {} {:?}",
                function.name,
                region.name,
                texts(&function.instructions)
            );
            assert!(!all.contains("portwise"), "{all}");
        }
        count += 1;
    }
    assert!(count >= 30);
}

#[test]
fn functions_and_loops_go_by_the_names_in_the_paste() {
    let names = [
        ("gdb-by-source-line.txt", "stir", "stir+0x10", 19),
        ("perf-stdio2.txt", "stir", "stir+0x10", 24),
        ("lldb.txt", "stir", "stir+0x10", 11),
        ("go-source.txt", "stir", "main.stir+0x1c", 13),
        ("hotspot-method.txt", "stir", "demo.Hasher::stir+0x20", 23),
        ("dotnet-bytes.txt", "Stir", "G_M000_IG03#2", 20),
        ("msvc-bytes.asm", "stir", "$LL4@stir", 36),
    ];
    for (file, symbol, name, line) in names {
        let selection = Selection {
            symbol: Some(symbol.to_owned()),
            label: None,
        };
        let (function, region) = unit(file, paste(file))
            .select(&selection)
            .unwrap()
            .remove(0);
        let origin = function.instructions[region.range.start].origin.clone();
        assert_eq!((&*region.name, origin.unwrap().line), (name, line));
    }
}

#[test]
fn operands_keep_their_meaning() {
    let operands = [
        ("dotnet-benchmark.txt", "xor 28(%rcx,%r8,8), %rax"),
        ("dotnet-benchmark.txt", "cmp $1000, %r8d"),
        ("dotnet-bytes.txt", "xor 16(%rdi,%r8,8), %rax"),
        ("msvc-bytes.asm", "imul ?salt@@3_KA+8(%rip), %rax"),
    ];
    for (file, text) in operands {
        let found = body(&paste(file)).unwrap();
        assert!(found.iter().any(|each| each == text), "{found:?}");
    }
}

#[test]
fn a_damaged_line_is_read_or_refused_and_never_passed_over() {
    let files = [
        "gdb-intel.txt",
        "gdb-bytes-source.txt",
        "perf-stdio.txt",
        "perf-stdio2.txt",
        "perf-screen.txt",
        "hotspot-perfasm.txt",
        "go-source.txt",
        "objdump-jumps.txt",
        "objdump-no-addresses.txt",
        "dotnet-sharplab.txt",
    ];
    for file in files {
        let text = paste(file);
        let whole = body(&text).unwrap();
        let is_wanted = |line: &&str| line.to_lowercase().contains("imul");
        let line = text.lines().find(is_wanted).unwrap();
        let start = line.to_lowercase().find("imul").unwrap();
        for damaged in [
            line[start..].to_owned(),
            format!("?? {line}"),
            line.replace("imul", "imlu"),
        ] {
            if let Ok(found) = body(&text.replacen(line, &damaged, 1)) {
                assert_eq!(found, whole, "{file}: {damaged}");
            }
        }
    }
}

#[test]
fn what_cannot_be_read_whole_is_refused_with_its_line() {
    let refusals = [
        (
            "0x10 <+0>: xor %rbx,%rax\n0x17 <+7>: jne 0x10\n",
            2,
            "missing",
        ),
        (
            "0x10: xor %rbx,%rax\n0x13: inc %rax\n0x90: jne 0x10\n",
            3,
            "missing",
        ),
        ("0x10: xor %rbx,%rax\n...\n0x90: jne 0x10\n", 3, "left out"),
        (
            "+0>: xor %rbx,%rax\n0x13 <+3>: inc %rax\n0x16 <+6>: jne 0x10\n",
            1,
            "whole lines",
        ),
        (
            "0x10: 48 31 d8  xor %rbx,%rax\n0x13: 90  nop\n0x14: 90  nop\njne 0x10\n",
            4,
            "whole lines",
        ),
        ("0x10: 41  inc %ecx\n0x11: 75 fd  jne 0x10\n", 1, "32-bit"),
        ("loop:\n XORQ (SI), AX\n JNZ loop\n", 2, "go tool objdump"),
        ("f:\n %3 = load i64, ptr %2, align 8\n", 2, "llc"),
        ("define(`n', `%rdx')\nadd n, %rax\n", 1, "m4 FILE"),
        ("#! /usr/bin/env perl\nmy $code;\n", 1, "perl FILE"),
        ("f PROC\n add rax, STRIDE\n ret 0\nf ENDP\n", 2, "MASM"),
    ];
    for (text, line, cause) in refusals {
        let error = body(text).unwrap_err();
        assert!(
            error.line == Some(line) && error.cause.contains(cause),
            "{error}\n{text}"
        );
    }
    let aarch64 = "0x10 <+0>: 8b020020  add x0, x1, x2\n0x14 <+4>: d65f03c0  ret\n";
    assert!(format!("{:?}", body(aarch64).unwrap()).contains("add x0, x1, x2"));
}

#[test]
fn a_source_that_quotes_a_listing_stays_a_source() {
    let sources = [
        "/*\nDisassembly of section .text:\n  0: 90  nop\n*/\ninc %rax\n",
        "1: inc %rax\n2: inc %rbx\n3: jnz 1b\n",
        "inc %rax\n.data\n.ascii \"\u{1b}[0m\"\n",
    ];
    for text in sources {
        assert!(unit("a.s", text).is_source(), "{text}");
    }
}

#[test]
fn messages_have_the_names_of_the_source() {
    for text in [
        "\"a|b\": nop\n\"a|b\": nop\n",
        "nop\nimlu \"a|b\"\n",
        ".macro m\nimlu \"a|b\"\n.endm\nm\n",
    ] {
        let cause = body(text).unwrap_err().cause;
        assert!(
            cause.contains("a|b") && !cause.contains("portwise"),
            "{cause}"
        );
    }
}
