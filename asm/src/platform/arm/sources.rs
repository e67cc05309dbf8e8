//! ARM in GNU's syntax.

use crate::platform::description::Sources;
use crate::source::names_aarch64_register;
use crate::text::{Dialect, lex};
use crate::tool::Tool;

pub(super) const SOURCES: Sources = Sources {
    is_announced_by,
    has_register: |operands| {
        lex::words(operands).any(is_register) && !names_aarch64_register(operands)
    },
    gnu_dialect: Dialect::GnuArm,
    dialect_of: |_| Dialect::GnuArm,
    settle_syntax: |_, _| (),
    refusal: |_| None,
    preprocessor,
    no_preprocessor: "the file needs a C preprocessor for ARM; install the package `gcc-arm-linux-gnueabihf` or `clang`",
    gnu_assembler,
    llvm_arguments: &["-triple=armv7a-linux-gnueabihf", "-mattr=+neon"],
    no_assembler: "no ARM assembler is on PATH; install the package `gcc-arm-linux-gnueabihf` or `llvm` (for `llvm-mc`)",
    word_bytes: 4,
    aligns_by_powers: true,
    relocation_suffix: |_, _| String::new(),
    as_number: |_, _| None,
    preamble: "\t.syntax unified\n\t.arch armv7-a\n\t.fpu neon\n\t.arm\n",
    // A pair of fetched instructions.
    loop_alignment: 3,
};

fn is_announced_by(keyword: &str, operands: &str) -> bool {
    matches!(
        keyword,
        ".syntax" | ".fpu" | ".thumb" | ".arm" | ".eabi_attribute"
    ) || operands.starts_with(".req") && !lex::words(operands).any(is_of_aarch64)
        || keyword == ".arch" && operands.starts_with("armv7")
}

/// ARM's `v1` to `v8` are general registers, but seldom get another name.
fn is_of_aarch64(word: &str) -> bool {
    let prefixes: &[&str] = if cfg!(feature = "aarch64") {
        &["x", "w", "v"]
    } else {
        &[]
    };
    prefixes.iter().any(|it| lex::is_numbered(word, it, 31))
}

/// Whether a word in lower case is a register of no other instruction set.
fn is_register(word: &str) -> bool {
    let numbered = [("r", 7), ("d", 31), ("q", 15)];
    word == "lr"
        || numbered
            .into_iter()
            .any(|(prefix, most)| lex::is_numbered(word, prefix, most))
}

fn preprocessor() -> Option<Tool> {
    let for_clang = ["--target=armv7a-linux-gnueabihf", "-marm", "-mfpu=neon"];
    Tool::find(
        "arm-linux-gnueabihf-gcc",
        &["-marm", "-march=armv7-a", "-mfpu=neon"],
    )
    .or_else(|| Tool::find_llvm("clang", &for_clang))
}

fn gnu_assembler() -> Option<Tool> {
    [
        "arm-linux-gnueabihf-as",
        "arm-linux-gnueabi-as",
        "arm-none-eabi-as",
    ]
    .into_iter()
    .find_map(|name| Tool::find(name, &["-march=armv7-a", "-mfpu=neon", "-L"]))
}
