//! Directives for Mach-O and COFF, and names that no assembler reads, put as GNU's assembler for
//! ELF takes them. No instruction changes, so the code is that of the user's own build.

use std::borrow::Cow;
use std::fmt::Write;

use portwise_isa::Syntax;

use super::assemble::GNU_TAG;
use crate::text::lex::{self, is_word_part};
use crate::text::{Dialect, Kind, Statement};

/// The object format that a source is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Elf,
    MachO,
    Coff,
}

/// The format, and whether it promises System V's calling convention or the AAPCS.
pub(super) fn format(
    dialect: Dialect,
    statements: &[Statement],
    included: &[String],
) -> (Format, bool) {
    if dialect != Dialect::Nasm {
        let format = gnu_format(statements);
        return (format, format != Format::Coff);
    }
    // NASM is told the format on its command line, so a source may be for any.
    let has = |signs: &[&str]| {
        statements
            .iter()
            .any(|each| signs.iter().any(|sign| each.text.contains(sign)))
    };
    let elf = [
        ".note.GNU-stack",
        ":function",
        "..plt",
        "..gotpcrel",
        "elf64",
    ];
    let is_elf = has(&elf)
        || included
            .iter()
            .any(|text| elf.iter().any(|sign| text.contains(sign)));
    match has(&["win64", "..imagebase", ".pdata", ".xdata"]) {
        true if !is_elf => (Format::Coff, false),
        is_windows => (Format::Elf, is_elf && !is_windows),
    }
}

/// NASM is told the system on its command line, and any condition may ask for it.
pub(super) fn may_vary_by_system(
    dialect: Dialect,
    statements: &[Statement],
    included: &[String],
) -> bool {
    let mut texts = statements
        .iter()
        .map(|it| &it.text[..])
        .chain(included.iter().map(|it| &it[..]));
    dialect == Dialect::Nasm && texts.any(|it| it.to_ascii_lowercase().contains("%if"))
}

pub(super) fn local_prefix(dialect: Dialect, format: Format) -> &'static str {
    match format {
        _ if dialect == Dialect::Nasm => "..@",
        Format::MachO => "L",
        Format::Elf | Format::Coff => ".L",
    }
}

fn gnu_format(statements: &[Statement]) -> Format {
    let directives = statements
        .iter()
        .filter(|each| each.text.starts_with('.') && each.kind != Kind::Label);
    let mut formats = directives.filter_map(|statement| match lex::head(&statement.text) {
        (".section", name) if name.starts_with("__TEXT") || name.starts_with("__DATA") => {
            Some(Format::MachO)
        }
        (".subsections_via_symbols" | ".build_version" | ".private_extern", _) => {
            Some(Format::MachO)
        }
        (".def" | ".seh_proc" | ".rva" | ".linkonce", _) => Some(Format::Coff),
        _ => None,
    });
    formats.next().unwrap_or(Format::Elf)
}

/// What to assemble for a statement. It is empty for one that only informs a linker or debugger.
pub(super) fn translate(format: Format, statement: &Statement) -> Cow<'_, str> {
    let text = statement.text.as_str();
    if statement.kind == Kind::Label {
        return format!("{}:", escape(text)).into();
    }
    let (keyword, operands) = lex::head(text);
    let is_unneeded = matches!(keyword, ".loc" | ".file" | ".ident")
        || [".addrsig", ".cv_", ".seh_"]
            .iter()
            .any(|prefix| keyword.starts_with(prefix));
    let translated = match format {
        _ if is_unneeded => return "".into(),
        _ if matches!(
            keyword,
            ".ascii" | ".asciz" | ".string" | ".incbin" | ".include"
        ) =>
        {
            return text.into();
        }
        Format::Elf => None,
        Format::MachO => from_mach_o(keyword, operands),
        Format::Coff => from_coff(keyword, operands),
    };
    let names_symbols = matches!(
        statement.kind,
        Kind::Instruction | Kind::Data | Kind::Note | Kind::Assignment
    ) || keyword == ".cfi_personality";
    match translated {
        Some(text) if names_symbols => escape_quoted(&text).into(),
        Some(text) => text.into(),
        None if names_symbols && text.contains('"') => escape_quoted(text).into(),
        None if statement.syntax == Syntax::Intel
            && lex::words(operands).any(|word| suffixed_hex(word).is_some()) =>
        {
            lex::replace_words(text, lex::is_word_part, |word| {
                Some(format!("0x{}", suffixed_hex(word)?))
            })
            .into()
        }
        None if statement.kind == Kind::Instruction => {
            escape_demangled(text).map_or(text.into(), Cow::from)
        }
        None => text.into(),
    }
}

/// The digits of a number such as `0FFh`, as Intel's manuals and Microsoft's tools write it.
fn suffixed_hex(word: &str) -> Option<&str> {
    let digits = word.strip_suffix(['h', 'H'])?;
    let is_number = digits.starts_with(|first: char| first.is_ascii_digit());
    (is_number && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(digits)
}

fn section(name: &str, flags: &str) -> String {
    let name = name.trim().trim_matches('"');
    format!(".section \"{name}\",\"{flags}\",@progbits")
}

fn from_mach_o(keyword: &str, operands: &str) -> Option<String> {
    let fields: Vec<&str> = operands.split(',').map(str::trim).collect();
    Some(match (keyword, &fields[..]) {
        (".section", [_, "__text", ..]) => ".text".to_owned(),
        (".section", [_, name, ..]) if operands.contains("pure_instructions") => {
            section(name, "ax")
        }
        (".section", ["__TEXT", name, ..]) => section(name, "a"),
        (".section", [_, name, ..]) => section(name, "aw"),
        (".const_data" | ".static_data", _) => section(keyword, "aw"),
        (".const" | ".cstring", _) => section(keyword, "a"),
        _ if keyword.starts_with(".literal") => section(keyword, "a"),
        (".align", _) => format!(".p2align {operands}"),
        (".zerofill", [_, _, name, size, ..])
        | (".comm" | ".lcomm" | ".tbss", [name, size, ..]) => {
            format!(".comm {},{size}", escape(name.trim_matches('"')))
        }
        (
            ".build_version"
            | ".macosx_version_min"
            | ".subsections_via_symbols"
            | ".private_extern"
            | ".weak_definition"
            | ".weak_def_can_be_hidden"
            | ".weak_reference"
            | ".no_dead_strip"
            | ".data_region"
            | ".end_data_region"
            | ".alt_entry"
            | ".linker_option"
            | ".loh"
            | ".zerofill",
            _,
        ) => String::new(),
        _ if operands.contains("PAGE") && operands.contains('@') => {
            format!("{keyword} {}", with_page_prefix(operands)?)
        }
        _ if operands.contains("@TLVP") => {
            format!("{keyword} {}", operands.replace("@TLVP", "@GOTPCREL"))
        }
        _ => return None,
    })
}

/// AArch64's `name@PAGEOFF` as `:lo12:name`, and its kin.
fn with_page_prefix(operands: &str) -> Option<String> {
    let (before, after) = operands.split_once('@')?;
    let (modifier, rest) = lex::head(after);
    let prefix = match modifier {
        "PAGE" => "",
        "PAGEOFF" => ":lo12:",
        "GOTPAGE" | "TLVPPAGE" => ":got:",
        "GOTPAGEOFF" | "TLVPPAGEOFF" => ":got_lo12:",
        _ => return None,
    };
    let (others, name) = before.rsplit_once(',')?;
    Some(format!("{others}, {prefix}{}{rest}", name.trim_start()))
}

fn from_coff(keyword: &str, operands: &str) -> Option<String> {
    let fields: Vec<&str> = operands.split(',').map(str::trim).collect();
    let modifier = ["@IMGREL", "@SECREL32", "@secrel32"]
        .into_iter()
        .find(|each| operands.contains(each));
    Some(match (keyword, &fields[..]) {
        (".def" | ".scl" | ".type" | ".endef" | ".linkonce" | ".safeseh" | ".weak_anti_dep", _) => {
            String::new()
        }
        _ if keyword == "@feat.00" || operands.starts_with("@feat.00") => String::new(),
        (".section", [name, ..]) if name.contains(".text") => section(name, "ax"),
        (".section", [name, ..]) => section(name, if name.contains(".rdata") { "a" } else { "aw" }),
        (".comm" | ".lcomm", [name, size, ..]) => {
            format!(".comm {},{size}", escape(name.trim_matches('"')))
        }
        (".rva" | ".secrel32" | ".secidx", _) => {
            return from_coff(".long", operands).or(Some(format!(".long {operands}")));
        }
        _ if modifier.is_some() => {
            let plain = operands.replace(modifier?, "");
            from_coff(keyword, &plain).unwrap_or(format!("{keyword} {plain}"))
        }
        // As in `?count@@3HA`, or `__xmm@0000000100000001` for a constant.
        _ if !operands.contains('"') && operands.contains('@') => {
            let is_part = |each| is_word_part(each) || matches!(each, '@' | '?');
            let escaped =
                lex::replace_words(operands, is_part, |name| Some(escape(name).into_owned()));
            format!("{keyword} {escaped}")
        }
        _ => return None,
    })
}

/// Starts a name whose odd bytes are written as `_` and two hexadecimal digits.
const ESCAPED: &str = "portwise.name.";

fn escape(name: &str) -> Cow<'_, str> {
    // A listing's labels may be named for their addresses.
    if name.chars().all(is_word_part) && !name.starts_with("0x") {
        return name.into();
    }
    let mut escaped = ESCAPED.to_owned();
    for byte in name.bytes() {
        match byte {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => escaped.push(byte.into()),
            _ => drop(write!(escaped, "_{byte:02x}")),
        }
    }
    escaped.into()
}

/// Gives a symbol of the object the name that the source has for it.
pub(super) fn unescape(name: &mut String) {
    let Some(escaped) = name.strip_prefix(ESCAPED) else {
        return;
    };
    let mut parts = escaped.split('_');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    *name = String::from_utf8_lossy(&bytes).into_owned();
}

/// Any name, as a source may write it.
pub(super) fn quoted(name: &str) -> String {
    format!(
        "\"{}\"",
        name.replace(['"', '\\'], "_").trim_end_matches('\'')
    )
}

/// A text of the assembler's, with the source's names in place of those that stood in for them.
pub(crate) fn with_own_names(text: &str) -> Cow<'_, str> {
    if !text.contains("portwise.") {
        return text.into();
    }
    let is_part = |each| is_word_part(each) && each != '$';
    let own = |word: &str| {
        if word.contains(GNU_TAG) {
            return Some(".".to_owned());
        }
        let (front, name) = word.split_at(word.find(ESCAPED)?);
        let mut name = name.to_owned();
        unescape(&mut name);
        Some(format!("{front}\"{name}\""))
    };
    lex::replace_words(text, is_part, own).into()
}

fn escape_quoted(text: &str) -> String {
    if text.contains("'\"") || text.matches('"').count() % 2 == 1 {
        return text.to_owned();
    }
    let parts = text.split('"').enumerate();
    parts
        .map(|(position, part)| {
            if position % 2 == 1 {
                escape(part)
            } else {
                part.into()
            }
        })
        .collect()
}

/// An instruction that names something like `ns::f(int, long)` without quotes.
fn escape_demangled(text: &str) -> Option<String> {
    let (keyword, operands) = lex::head(text);
    let is_transfer =
        (keyword.starts_with("call") || keyword.starts_with('j') || matches!(keyword, "b" | "bl"))
            && !operands.contains(['%', '*', '['])
            || keyword.starts_with("call") && operands.ends_with("*)");
    let has_parameters =
        is_transfer && operands.find('(').is_some_and(|at| at > 0) && !operands.ends_with("(PLT)");
    let sign = ["::", " for "]
        .iter()
        .filter_map(|sign| operands.find(sign))
        .min();
    let inside = sign.or_else(|| operands.find('(').filter(|_| has_parameters))?;
    let openers = ["rip + ", "rip+", "PTR ", "ptr ", "FLAT:", "offset "];
    let opened = openers
        .iter()
        .filter_map(|each| Some(operands[..inside].rfind(each)? + each.len()))
        .max();
    let start = opened.unwrap_or(usize::from(operands.starts_with(['*', '$'])));
    let rest = &operands[start..];
    let closers = ["@GOTPCREL", "@PLT", "[rip", "(%rip)", ", %"];
    let closed = closers.iter().filter_map(|each| rest.rfind(each)).min();
    let bracket = rest.rfind(']').filter(|_| operands[..start].contains('['));
    let name = &rest[..closed.or(bracket).unwrap_or(rest.len())];
    let name = name
        .rsplit_once('+')
        .filter(|(_, offset)| lex::is_number(offset))
        .map_or(name, |(name, _)| name);
    Some(format!(
        "{keyword} {}{}{}",
        &operands[..start],
        escape(name),
        &rest[name.len()..]
    ))
}
