//! Tells from a source's text which machine it is for, and whether it is assembly at all.

use portwise_isa::Architecture;
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::platform::{Platform, only_supported};
use crate::text::{Dialect, File, lex};

/// The architecture that most statements speak for, if any does.
pub(super) fn architecture(file: &File) -> Option<Architecture> {
    const DECISIVE_LEAD: usize = 20;
    let mut votes: Vec<_> = Platform::all().map(|platform| (platform, 0)).collect();
    // x86 sources call their registers `d0` or `x1` too.
    let macros: FxHashMap<_, _> = file
        .lines()
        .take(lex::LINES_SAMPLED)
        .filter_map(definition)
        .collect();
    for text in lex::sample(file, Platform::USUAL.sources.gnu_dialect) {
        let (keyword, operands) = lex::head(&text);
        let operands =
            &lex::replace_words(operands, lex::is_word_part, |it| macros.get(it).cloned());
        if let Some(platform) =
            Platform::all().find(|it| (it.sources.is_announced_by)(keyword, operands))
        {
            return Some(platform.architecture);
        }
        if !keyword.starts_with(['.', '@'])
            && let Some((_, count)) = votes
                .iter_mut()
                .find(|it| (it.0.sources.has_register)(operands))
        {
            *count += 1;
            if let Some(architecture) = leader(&votes, DECISIVE_LEAD) {
                return Some(architecture);
            }
        }
    }
    leader(&votes, 1)
}

/// A name that a preprocessor replaces, and the first word of what it stands for, in lower case.
fn definition(line: &str) -> Option<(String, String)> {
    let rest = line.trim_start().strip_prefix(['#', '%'])?;
    let mut words = rest.split_whitespace().map(str::to_ascii_lowercase);
    words.next().filter(|it| it.ends_with("define"))?;
    words.next().zip(words.next())
}

/// The one that is ahead of all others by `lead` votes.
fn leader(votes: &[(&Platform, usize)], lead: usize) -> Option<Architecture> {
    let (platform, most) = votes.iter().max_by_key(|(_, count)| count)?;
    let close = votes.iter().filter(|(_, count)| count + lead > *most);
    (close.count() == 1).then_some(platform.architecture)
}

fn foreign(machine: &str) -> String {
    format!("this is {machine} code; {}", only_supported())
}

/// Whether operands in lower case name `x1`, `w1` or `v1.4s`, and are not in AT&T's syntax.
pub(crate) fn names_aarch64_register(operands: &str) -> bool {
    let is_register = |word: &str| match word.split_once('.') {
        Some((name, _)) => lex::is_numbered(name, "v", 31),
        None => lex::is_numbered(word, "x", 30) || lex::is_numbered(word, "w", 30),
    };
    !operands.contains('%') && lex::words(operands).any(is_register)
}

const AARCH64: &str = "AArch64";

/// The platform of this name, or the cause of its refusal.
fn supported(machine: &str) -> Result<Architecture, String> {
    let found = Platform::all().find(|it| it.title == machine);
    found
        .map(|it| it.architecture)
        .ok_or_else(|| foreign(machine))
}

/// The machine that some statements are for, if it is one that the votes would mistake.
fn other_machine(statements: &File, may_be_aarch64: bool) -> Option<&'static str> {
    /// Other machines give themselves away at once.
    const STATEMENTS_SAMPLED: usize = 100;
    let is_aarch64_register = |word: &&str| {
        let name = word.split('.').next().unwrap_or(word);
        ["x", "w", "v"]
            .iter()
            .any(|prefix| lex::is_numbered(name, prefix, 31))
    };
    let mut sample = lex::sample(statements, Dialect::GnuArm).take(STATEMENTS_SAMPLED);
    sample.find_map(|text| {
        let (keyword, operands) = lex::head(&text);
        let is_of_go = keyword == "movd"
            && lex::words(operands).any(|it| it == "zr" || lex::is_numbered(it, "r", 30));
        let is_aarch64 = lex::words(operands).filter(is_aarch64_register).count() > 1
            || is_of_go && !operands.contains("mm");
        let pushed = operands.trim_start_matches('%');
        if may_be_aarch64 && !keyword.starts_with('.') && is_aarch64 {
            Some(AARCH64)
        } else {
            let is_narrow =
                keyword.starts_with("push") && pushed.starts_with('e') && pushed.len() == 3;
            is_narrow.then_some("32-bit x86")
        }
    })
}

/// The machine of a listing with these instructions, if the votes would mistake it.
pub(super) fn of_listing(
    listing: &File,
    instructions: &File,
    may_be_aarch64: bool,
) -> Option<Result<Architecture, String>> {
    // HotSpot may show nothing but bytes, and the registers of the parameters.
    let mut lines = listing.lines().take(lex::LINES_SAMPLED);
    let is_hotspot_aarch64 = lines.any(|line| line.contains("# parm") && line.contains("c_rarg"));
    let machine = other_machine(instructions, may_be_aarch64);
    machine
        .or(is_hotspot_aarch64.then_some(AARCH64))
        .map(supported)
}

/// Why a source may fail to assemble, if it looks like code for another machine or assembler.
pub(super) fn unsupported(file: &File) -> Option<String> {
    const MASM: &str = "of MASM, only the listings of Microsoft's compiler are read; give the object that this assembles to";
    let is_masm = |text: String| {
        matches!(lex::head(lex::head(&text).1).0, "proc" | "segment") || text == ".code"
    };
    let masm = || lex::sample(file, Dialect::IntelSnippet).any(is_masm);
    other_machine(file, true)
        .and_then(|it| supported(it).err())
        .or_else(|| masm().then(|| MASM.to_owned()))
}

/// An error at the first line that has a sign.
fn refusal(file: &File, has_sign: fn(&str) -> bool, cause: &str) -> Option<Error> {
    let mut lines = (1..).zip(file.lines().take(lex::LINES_SAMPLED));
    let (number, _) = lines.find(|(_, line)| has_sign(line.trim()))?;
    Some(Error::at(&file.origin(number), cause))
}

/// The refusal of Go's own syntax, some of which another assembler would take to mean something else.
pub(super) fn go_assembly(file: &File) -> Option<Error> {
    let has_sign = |line: &str| {
        let (keyword, operands) = lex::head(line);
        let is_wide =
            keyword.ends_with(['Q', 'L']) && keyword.bytes().all(|it| it.is_ascii_uppercase());
        let last = operands
            .split("//")
            .next()
            .unwrap_or(operands)
            .rsplit_once(", ");
        let is_register =
            |name: &str| matches!(name.trim(), "AX" | "BX" | "CX" | "DX" | "SI" | "DI");
        keyword == "TEXT" && operands.contains("(SB),")
            || line.contains(" STEXT ") && line.contains(" size=")
            || keyword.starts_with("0x") && operands.contains(".go:") && operands.contains(")\t")
            || is_wide
                && !matches!(keyword, "SHL" | "SAL" | "ROL" | "RCL" | "IMUL" | "LSL")
                && last.is_some_and(|it| is_register(it.1))
    };
    let cause = "this is Go's assembly syntax, which portwise does not read; build the program, and give the output of `go tool objdump -s FUNCTION PROGRAM`";
    refusal(file, has_sign, cause)
}

/// What to say instead of the assembler's complaint, if another tool has to run first.
pub(super) fn other_language(file: &File) -> Option<Error> {
    fn starts(line: &str, signs: &[&str]) -> bool {
        signs.iter().any(|sign| line.starts_with(sign))
    }
    let is_ir = |line: &str| {
        starts(
            line,
            &["; ModuleID = ", "target triple = ", "target datalayout = "],
        ) || line.starts_with("define ") && line.contains('@') && line.ends_with('{')
            || line.starts_with('%')
                && line.contains(" = ")
                && [" = phi ", " = load ", " = icmp ", " = getelementptr "]
                    .iter()
                    .any(|it| line.contains(it))
    };
    let is_m4 = |line: &str| {
        line == "dnl"
            || starts(
                line,
                &[
                    "dnl ",
                    "dnl\t",
                    "include(",
                    "define(",
                    "divert(",
                    "changequote(",
                    "ifelse(",
                    "ifdef(`",
                ],
            )
    };
    let is_perl = |line: &str| line.starts_with("#!") && line.contains("perl");
    let ir = "this is LLVM IR, not machine code; run `llc -O2 FILE -o OUT.s` first, and give that";
    let m4 =
        "this source needs m4 first; run `m4 FILE > OUT.s` as its own build does, and give that";
    let perl = "this is a Perl script that writes assembly; run it first, as in `perl FILE elf OUT.s`, and give that";
    refusal(file, is_perl, perl)
        .or_else(|| refusal(file, is_ir, ir))
        .or_else(|| refusal(file, is_m4, m4))
}
