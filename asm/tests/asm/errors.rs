//! Bad input ends in an error with its line and cause, and never in a panic or a number.

use std::fs;

use portwise_asm::{Error, Input, MAX_FILE_BYTES, Options, Selection, decode_hex, load};
use portwise_isa::Architecture;

use crate::support::{cases, try_unit, unit};

#[track_caller]
fn failure(name: &str, text: impl AsRef<[u8]>) -> Error {
    try_unit(name, text)
        .and_then(|unit| unit.select(&Selection::default()))
        .map(drop)
        .unwrap_err()
}

#[test]
fn the_error_cases_point_at_their_lines() {
    let expected = [
        ("misspelt-mnemonic.s", Some(4), "imlu"),
        ("empty.s", None, "no instructions"),
        ("only-comments.s", None, "no instructions"),
        ("unclosed-marker.s", Some(3), "never closed"),
        ("arm-code-on-x86.s", Some(2), "--cpu cortex-a8"),
        ("truncated-bytes.s", Some(3), "middle of an instruction"),
        ("if-undefined-symbol.s", Some(4), "non-constant"),
    ];
    let options = Options {
        architecture: Some(Architecture::X86),
        ..Options::default()
    };
    for (name, line, cause) in expected {
        let unit = load(Input::Path(&cases().join("errors").join(name)), &options);
        let error = unit
            .and_then(|unit| unit.select(&Selection::default()))
            .unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error}");
        assert!(error.file.unwrap().ends_with(name));
        assert_eq!(error.source_line.is_some(), line.is_some());
    }
}

#[test]
fn each_kind_of_mistake_has_its_line_and_cause() {
    let mistakes = [
        ("a.S", "nop\n#include \"absent.h\"\n", "-I"),
        ("a.S", "#define A 1\n#error wrong\n", "wrong"),
        ("a.S", "/* header */\n#ifdef NEEDED\nnop\n#endif\n", "-D"),
        ("a.S", "#define TYPO imlu\nTYPO %rax\n", "imlu"),
        ("a.s", "nop\n.macro m\nnop\n", "never closed"),
        ("a.s", "nop\n.rept 2\nnop\n", "never closed"),
        ("a.s", "nop\n/* open\nnop\n", "never closed"),
        ("a.s", ".macro m\nimlu %rax\n.endm\nm\n", "imlu"),
        ("a.s", "nop\n# OSACA-END\n", "never opened"),
        (
            "a.s",
            "nop\n# OSACA-BEGIN\n# OSACA-END\n",
            "no instructions between",
        ),
        (
            "a.s",
            "nop\nmov $111, %ebx\n.byte 100, 103, 144\nnop\n",
            "never closed",
        ),
        ("a.s", "nop\n.byte 0x06\nnop\n", "not an x86-64 instruction"),
        ("a.s", "nop\n.code32\nnop\n", "64-bit"),
        ("a.s", "nop\njmp 1f\n", "not defined"),
        ("a.s", "f:\npushl %ebp\n", "32-bit"),
        ("a.s", "f:\nld1w {z0.s}, p0/z, [x0]\n", "SVE"),
        ("a.asm", "bits 64\nimlu rax, rbx\n", "instruction"),
        ("a.s", ".syntax unified\nvmlal.u33 q0, d0, d1\n", "bad size"),
        ("a.txt", "0:\t90 \tnop\n2:\t90 \tnop\n", "missing"),
    ];
    for (name, text, cause) in mistakes {
        let error = failure(name, text);
        assert!(
            error.line == Some(2) && error.cause.contains(cause),
            "{text:?}: {error}"
        );
    }
}

#[test]
fn files_of_other_kinds_are_named_as_such() {
    assert!(
        failure("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
            .cause
            .contains("neither assembly")
    );
    assert!(
        failure("a.o", b"\x7fELF\x02\x01\x01\0")
            .cause
            .contains("damaged")
    );
    assert!(failure("a.s", b"\xff\xfen\0o\0p").cause.contains("UTF-16"));
    let error = load(Input::Path(&cases()), &Options::default()).unwrap_err();
    assert!(error.cause.contains("folder"));
    for (hex, cause) in [
        ("", "no bytes"),
        ("48f", "pair up"),
        ("4g", "`g`"),
        ("90480faf", "at byte 1"),
    ] {
        assert!(
            decode_hex(hex, Architecture::X86)
                .unwrap_err()
                .cause
                .contains(cause)
        );
    }
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    let unit = unit(
        "a.s",
        ".globl two_links\ntwo_links: nop\nmain_loop: jnz main_loop\ntail: ret\n",
    );
    let cause = |symbol: Option<&str>, label: Option<&str>| {
        let selection = Selection {
            symbol: symbol.map(str::to_owned),
            label: label.map(str::to_owned),
        };
        unit.select(&selection).unwrap_err().cause
    };
    assert!(cause(Some("two_lnks"), None).contains("did you mean `two_links`?"));
    assert!(cause(None, Some("mainloop")).contains("did you mean `main_loop`?"));
    assert!(cause(None, Some("tail")).contains("no branch goes back"));
}

#[test]
fn inputs_past_the_limits_are_refused() {
    let large = tempfile::NamedTempFile::new().unwrap();
    large.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(
        load(Input::Path(large.path()), &Options::default())
            .unwrap_err()
            .cause
            .contains("256 MiB")
    );
    assert!(
        failure("a.s", "nop\n.fill 100000, 1, 0x90\n")
            .cause
            .contains("100001 instructions")
    );
    assert!(
        failure("a.s", ".macro m\nm\n.endm\nm\n")
            .cause
            .contains("too deep")
    );
    assert!(
        failure("a.s", ".rept 1000000000\nimul %rax, %rbx\n.endr\n")
            .cause
            .contains("runaway")
    );
    let looping = tempfile::Builder::new().suffix(".S").tempfile().unwrap();
    fs::write(
        &looping,
        format!("#include \"{}\"\n", looping.path().display()),
    )
    .unwrap();
    assert!(
        load(Input::Path(looping.path()), &Options::default())
            .unwrap_err()
            .cause
            .contains("nested")
    );
}
