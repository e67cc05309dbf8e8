//! AArch64 in GNU's syntax and in Apple's.

use portwise_isa::{Instruction, InstructionSet, Syntax};

use crate::platform::description::Sources;
use crate::source::names_aarch64_register;
use crate::text::{Dialect, File, lex};
use crate::tool::Tool;

pub(super) const SOURCES: Sources = Sources {
    is_announced_by,
    has_register: names_aarch64_register,
    gnu_dialect: Dialect::GnuAarch64,
    dialect_of,
    settle_syntax: |_, _| (),
    refusal: |_| None,
    preprocessor,
    no_preprocessor: "the file needs a C preprocessor for AArch64; install the package `gcc-aarch64-linux-gnu` or `clang`",
    gnu_assembler,
    // SVE is assembled too, so that it can be refused by name.
    llvm_arguments: &["-triple=aarch64-linux-gnu", "-mattr=+all"],
    no_assembler: "no AArch64 assembler is on PATH; install the package `gcc-aarch64-linux-gnu` or `llvm` (for `llvm-mc`)",
    word_bytes: 4,
    aligns_by_powers: true,
    relocation_suffix: |_, _| String::new(),
    as_number,
    preamble: "\t.arch armv8.2-a+crc+crypto+dotprod+fp16+sha3\n",
    loop_alignment: 4,
};

/// `.arch armv8-a` tells nothing, since 32-bit code has it too.
fn is_announced_by(keyword: &str, operands: &str) -> bool {
    let first = lex::words(operands).next().unwrap_or_default();
    let is_scalar = ["h", "s", "d"]
        .iter()
        .any(|it| lex::is_numbered(first, it, 31));
    matches!(
        keyword,
        "adrp" | "ldp" | "stp" | "paciasp" | "b.eq" | "b.ne"
    ) || is_scalar
        && matches!(
            keyword,
            "fadd" | "fsub" | "fmul" | "fdiv" | "fmadd" | "fmov"
        )
        || operands.strip_prefix(".req").is_some_and(|name| {
            names_aarch64_register(name) || lex::is_numbered(name.trim(), "v", 31)
        })
}

/// Apple's comments start with the sign that separates statements elsewhere.
fn dialect_of(file: &File) -> Dialect {
    let mut lines = file.lines().take(lex::LINES_SAMPLED).map(str::trim_start);
    let is_apples = |line: &str| {
        line.starts_with(".build_version")
            || line.starts_with(".section") && line.contains("__TEXT,__text")
    };
    // A source with conditions is for several systems, and is read as on Linux.
    match lines.find(|it| is_apples(it) || it.starts_with("#if")) {
        Some(line) if is_apples(line) => Dialect::AppleAarch64,
        _ => Dialect::GnuAarch64,
    }
}

fn as_number(instruction: &Instruction, like: &Instruction) -> Option<String> {
    let word = super::code::encode(instruction, like)?;
    let text = instruction.text_in(Syntax::Att);
    Some(format!(".inst {word:#010x} /* {text} */"))
}

/// The cross tool, or the host's own.
fn gnu_tool(name: &str, arguments: &[&str]) -> Option<Tool> {
    let set: &InstructionSet = super::PLATFORM.set();
    let is_own = set.is_host() && cfg!(target_os = "linux");
    Tool::find(&format!("aarch64-linux-gnu-{name}"), arguments)
        .or_else(|| is_own.then(|| Tool::find(name, arguments))?)
}

fn preprocessor() -> Option<Tool> {
    gnu_tool("gcc", &[]).or_else(|| Tool::find_llvm("clang", &["--target=aarch64-linux-gnu"]))
}

fn gnu_assembler() -> Option<Tool> {
    gnu_tool("as", &["-march=all", "-L"])
}
