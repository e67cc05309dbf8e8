//! x86-64 in AT&T's, Intel's and NASM's syntax.

use object::elf;
use portwise_isa::{Relocation, Syntax};

use crate::platform::description::Sources;
use crate::text::{Dialect, File, Kind, Statement, lex};
use crate::tool::Tool;

pub(super) const SOURCES: Sources = Sources {
    // NASM's macros may give registers any names, and x86inc.asm's are ARM's.
    is_announced_by: |keyword, _| matches!(keyword, "%include" | "%define" | "%macro"),
    has_register: |operands| operands.contains('%') || lex::words(operands).any(is_register),
    gnu_dialect: Dialect::GnuX86,
    dialect_of,
    settle_syntax,
    refusal,
    preprocessor,
    no_preprocessor: "the file needs a C preprocessor, and `cc` is not on PATH; install the package `gcc`",
    gnu_assembler,
    llvm_arguments: &["-triple=x86_64-linux-gnu"],
    no_assembler: "no assembler is on PATH; install the package `binutils` (for `as`) or `llvm`",
    word_bytes: 2,
    aligns_by_powers: false,
    relocation_suffix,
    as_number: |_, _| None,
    preamble: "",
    // A cache line.
    loop_alignment: 6,
};

fn preprocessor() -> Option<Tool> {
    let native = |name| Tool::find(name, &[]).filter(|_| cfg!(target_arch = "x86_64"));
    ["cc", "gcc"]
        .into_iter()
        .find_map(native)
        .or_else(|| Tool::find("x86_64-linux-gnu-gcc", &[]))
        .or_else(|| Tool::find_llvm("clang", &["--target=x86_64-linux-gnu"]))
}

fn gnu_assembler() -> Option<Tool> {
    Tool::find("as", &["--64", "-L"])
        .filter(|_| cfg!(all(target_arch = "x86_64", not(target_os = "macos"))))
        .or_else(|| Tool::find("x86_64-linux-gnu-as", &["--64", "-L"]))
}

/// Whether a word in lower case is a register of no other instruction set.
fn is_register(word: &str) -> bool {
    let classic = ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip"];
    word.strip_prefix(['r', 'e'])
        .is_some_and(|rest| classic.contains(&rest))
        || matches!(word, "al" | "cl" | "dl" | "ax" | "bx" | "cx" | "dx")
        || ["xmm", "ymm", "zmm", "mm"]
            .iter()
            .any(|prefix| lex::is_numbered(word, prefix, 31))
        || word
            .strip_suffix(['d', 'w', 'b'])
            .is_some_and(|rest| lex::is_numbered(rest, "r", 15))
}

fn dialect_of(file: &File) -> Dialect {
    let is_for_cpp = |line: &str| line.starts_with("#define") || line.starts_with("#include");
    if file.lines().take(lex::LINES_SAMPLED).any(is_for_cpp) {
        return Dialect::GnuX86;
    }
    let (mut is_nasm, mut has_ptr, mut is_intel) = (false, false, false);
    let has_extension = [".asm", ".nasm"]
        .iter()
        .any(|each| file.name.to_ascii_lowercase().ends_with(each));
    let is_comment = |line: &str| {
        line.find(';').is_some_and(|at| {
            at == 0 || line[..at].ends_with([' ', '\t']) && !line[..at].contains('#')
        })
    };
    let has_semicolon_comments = file.lines().take(lex::LINES_SAMPLED).any(is_comment);
    for text in lex::sample(file, Dialect::IntelSnippet) {
        let (keyword, operands) = lex::head(&text);
        let has_sigil = operands.split('%').skip(1).any(|rest| {
            lex::words(rest).next().is_some_and(|word| {
                rest.starts_with(word) && (is_register(word) || lex::is_numbered(word, "r", 15))
            })
        });
        if matches!(
            keyword,
            ".intel_syntax" | ".att_syntax" | ".globl" | ".macro"
        ) || has_sigil && !is_nasm
        {
            return Dialect::GnuX86;
        }
        is_nasm |= is_nasm_only(keyword, operands);
        has_ptr |= lex::words(operands).any(|word| word == "ptr");
        is_intel |= !keyword.starts_with('.');
    }
    match () {
        () if is_nasm || has_extension && !has_ptr => Dialect::Nasm,
        () if is_intel && has_semicolon_comments => Dialect::IntelSnippet,
        () => Dialect::GnuX86,
    }
}

fn is_nasm_only(keyword: &str, operands: &str) -> bool {
    // GNU's assembler would read `qword [rdi]` as `[rdi + 8]`.
    let is_sized = operands.split('[').rev().skip(1).any(|before| {
        matches!(
            lex::words(before).last(),
            Some("byte" | "word" | "dword" | "qword" | "oword" | "yword" | "zword")
        )
    });
    let directives = [
        "section", "segment", "global", "extern", "bits", "default", "times",
    ];
    is_sized
        || operands.contains("[rel ")
        || keyword.starts_with('%') && keyword.len() > 1
        || directives.contains(&keyword.trim_start_matches('[')) && !operands.starts_with('=')
}

/// Whether instructions that no directive covers name their registers without `%`.
fn is_unannounced_intel(statements: &[Statement]) -> bool {
    let unannounced = statements
        .iter()
        .take_while(|each| !matches!(lex::head(&each.text).0, ".intel_syntax" | ".att_syntax"));
    let mut is_bare = false;
    for statement in unannounced.filter(|each| matches!(each.kind, Kind::Instruction | Kind::Body))
    {
        let operands = lex::head(&statement.text).1.to_ascii_lowercase();
        if operands.contains('%') {
            return false;
        }
        is_bare |= operands.contains('[')
            || lex::words(&operands)
                .any(|word| is_register(word) || lex::is_numbered(word, "r", 15));
    }
    is_bare
}

fn settle_syntax(dialect: Dialect, statements: &mut [Statement]) {
    if dialect != Dialect::Nasm && is_unannounced_intel(statements) {
        let unannounced = statements
            .iter_mut()
            .take_while(|each| each.keyword() != ".att_syntax");
        unannounced.for_each(|statement| statement.syntax = Syntax::Intel);
    }
}

fn refusal(statement: &Statement) -> Option<&'static str> {
    let text = (statement.kind == Kind::State).then(|| statement.text.to_ascii_lowercase())?;
    let mut words = lex::words(&text);
    let is_narrow = matches!(
        (words.next(), words.next()),
        (Some(".code16" | ".code32"), _) | (Some("bits"), Some("16" | "32"))
    );
    is_narrow.then_some("only 64-bit x86 code is supported")
}

fn relocation_suffix(relocation: Relocation, text: &str) -> String {
    if relocation == Relocation::Address {
        return String::new();
    }
    let after = |mark: &str| lex::words(text.split_once(mark)?.1).next();
    let known = match relocation {
        Relocation::Other(elf::R_X86_64_TPOFF32) => "tpoff",
        Relocation::Other(elf::R_X86_64_DTPOFF32) => "dtpoff",
        Relocation::Other(elf::R_X86_64_GOTTPOFF) => "gottpoff",
        Relocation::Other(elf::R_X86_64_TLSGD) => "tlsgd",
        Relocation::Other(elf::R_X86_64_TLSLD) => "tlsld",
        Relocation::GotEntry => "GOTPCREL",
        _ => "",
    };
    match (after(" wrt "), after("@").unwrap_or(known)) {
        (Some(special), _) => format!(" wrt {special}"),
        (None, "") => String::new(),
        (None, modifier) => format!("@{modifier}"),
    }
}
