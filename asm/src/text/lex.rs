//! Splits lines into labels and statements. It knows comments and quotes, and nothing of operands.

use super::file::File;

/// Whose rules for comments and separators apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    GnuX86,
    /// Intel syntax with no directive, whose comments start with a semicolon.
    IntelSnippet,
    GnuArm,
    #[cfg_attr(not(feature = "aarch64"), allow(dead_code))]
    GnuAarch64,
    /// Comments start with a semicolon.
    #[cfg_attr(not(feature = "aarch64"), allow(dead_code))]
    AppleAarch64,
    Nasm,
}

impl Dialect {
    pub(crate) fn comment_sign(self) -> &'static str {
        match self {
            Self::GnuX86 => "#",
            Self::GnuArm => "@",
            Self::GnuAarch64 => "//",
            Self::IntelSnippet | Self::Nasm | Self::AppleAarch64 => ";",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// Without its colon and quotes.
    Label(String),
    Statement(String),
}

/// A line taken apart.
#[derive(Debug, Default)]
pub(crate) struct Split<'a> {
    pub pieces: Vec<Piece>,
    /// The comment that runs to the end of the line, with its sign.
    pub comment: &'a str,
}

pub(crate) struct Lexer {
    dialect: Dialect,
    pub is_in_comment: bool,
}

impl Lexer {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            is_in_comment: false,
        }
    }

    pub(crate) fn split<'a>(&mut self, line: &'a str) -> Split<'a> {
        let mut split = Split::default();
        if let Some(name) =
            demangled_label(line).filter(|_| !self.is_in_comment && self.dialect != Dialect::Nasm)
        {
            split.pieces.push(Piece::Label(name.to_owned()));
            return split;
        }
        let mut text = String::with_capacity(line.len());
        let mut rest = line;
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            if self.is_in_comment {
                let end = rest.find("*/");
                self.is_in_comment = end.is_none();
                length = end.map_or(rest.len(), |end| end + 2);
                text.push(' ');
            } else if is_plain(rest.as_bytes()[0]) {
                length = rest.bytes().take_while(|&byte| is_plain(byte)).count();
                text.push_str(&rest[..length]);
            } else if self.dialect != Dialect::Nasm && rest.starts_with("/*") {
                (self.is_in_comment, length) = (true, 2);
            } else if self.starts_comment(rest, &text) {
                split.comment = rest;
                break;
            } else if first == ';' {
                self.add_pieces(&mut split.pieces, &text);
                text.clear();
            } else if first.is_whitespace() || matches!(first, '\u{feff}' | '\u{200b}' | '\u{1a}') {
                // Web pages and old editors leave odd spaces and end-of-file marks.
                text.push(if first == '\t' { first } else { ' ' });
            } else {
                length = self.quoted_length(rest).unwrap_or(length);
                text.push_str(&rest[..length]);
            }
            rest = &rest[length..];
        }
        self.add_pieces(&mut split.pieces, &text);
        split
    }

    fn starts_comment(&self, rest: &str, before: &str) -> bool {
        let is_first = || before.trim_start().is_empty();
        match (self.dialect, rest.as_bytes()) {
            (Dialect::Nasm | Dialect::IntelSnippet | Dialect::AppleAarch64, [b';', ..]) => true,
            (Dialect::Nasm, _) => false,
            (_, [b'/', b'/', ..]) => true,
            (Dialect::GnuArm, [b'@', ..]) => !before.ends_with('\\'),
            (Dialect::GnuArm | Dialect::GnuAarch64 | Dialect::AppleAarch64, [b'#', ..]) => {
                is_first() || before.trim_end().ends_with(':') && !before.contains('[')
            }
            // Rust's demangled closures are numbered.
            (_, [b'#', ..]) => !before.ends_with("{closure"),
            (_, [b'/', ..]) => is_first(),
            _ => false,
        }
    }

    /// The length of the string or character constant that `text` starts with.
    fn quoted_length(&self, text: &str) -> Option<usize> {
        let mut characters = text.char_indices();
        let (_, quote) = characters.next()?;
        let is_nasm = self.dialect == Dialect::Nasm;
        if quote == '\'' && !is_nasm {
            let (_, first) = characters.next()?;
            if first == '\\' {
                characters.next();
            }
            let end = characters.offset();
            return Some(end + usize::from(text[end..].starts_with('\'')));
        }
        if !(quote == '"' || is_nasm && matches!(quote, '\'' | '`')) {
            return None;
        }
        while let Some((at, each)) = characters.next() {
            if each == quote {
                return Some(at + 1);
            }
            if each == '\\' && (quote == '`' || !is_nasm) {
                characters.next();
            }
        }
        Some(text.len())
    }

    fn add_pieces(&self, pieces: &mut Vec<Piece>, text: &str) {
        let mut rest = text.trim();
        while let Some((name, after)) = self.leading_label(rest) {
            pieces.push(Piece::Label(name.to_owned()));
            rest = after.trim_start();
        }
        if !rest.is_empty() {
            pieces.push(Piece::Statement(rest.to_owned()));
        }
    }

    fn leading_label<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        text.find(':')?;
        let extra = if self.dialect == Dialect::Nasm {
            "@?%~#"
        } else {
            "\\@()?"
        };
        let (name, after) = match text.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => text.split_at(text.find(|each| !is_word_part(each) && !extra.contains(each))?),
        };
        let after = after.trim_start().strip_prefix(':')?;
        (!name.is_empty()).then_some((name, after))
    }
}

/// Whether a byte means nothing to the lexer in any dialect.
fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t')
        && !matches!(byte, b'/' | b';' | b'#' | b'@' | b'"' | b'\'' | b'`')
}

/// A whole line such as `chain(unsigned long, long):`, which Compiler Explorer shows.
fn demangled_label(line: &str) -> Option<&str> {
    if !line.contains(':')
        || !line
            .starts_with(|first: char| first.is_alphabetic() || matches!(first, '_' | '<' | '('))
    {
        return None;
    }
    let ends = [" #", "\t", " @", " //", " /*", "  ;"]
        .iter()
        .filter_map(|sign| line.find(sign));
    let name = line[..ends.min().unwrap_or(line.len())]
        .trim_end()
        .strip_suffix(':')?;
    let is_demangled = ["(", "::", " for ", " to "]
        .iter()
        .any(|sign| name.contains(sign));
    let has_statement = name.contains(['\\', '%', '"'])
        || name.contains(": ")
        || name.contains(';') && !name.contains('<');
    (is_demangled && !has_statement).then_some(name)
}

pub(crate) fn is_word_part(each: char) -> bool {
    each.is_alphanumeric() || matches!(each, '_' | '.' | '$')
}

/// The names and numbers in a text. AT&T's `$` before an immediate is no part of one.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|each| !is_word_part(each));
    words
        .map(|word| word.strip_prefix('$').unwrap_or(word))
        .filter(|word| !word.is_empty())
}

/// The text with each run of `is_part` characters replaced, where `new` has something for it.
pub(crate) fn replace_words(
    text: &str,
    is_part: impl Fn(char) -> bool,
    new: impl Fn(&str) -> Option<String>,
) -> String {
    let parts = text.split_inclusive(|each| !is_part(each)).map(|part| {
        let word = part.trim_end_matches(|each| !is_part(each));
        new(word).map_or_else(|| part.to_owned(), |new| new + &part[word.len()..])
    });
    parts.collect()
}

/// Whatever in a text may name a symbol: its words, and what stands in quotes.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split('"').skip(1).step_by(2).chain(words(text))
}

/// A statement's mnemonic or directive, and its operands.
pub(crate) fn head(text: &str) -> (&str, &str) {
    let end = text
        .char_indices()
        .skip(1)
        .find(|&(_, each)| !is_word_part(each));
    let (first, rest) = text.split_at(end.map_or(text.len(), |(at, _)| at));
    (first, rest.trim_start())
}

/// `1b` or `2f`.
pub(crate) fn is_numeric_reference(word: &str) -> bool {
    word.strip_suffix(['b', 'f']).is_some_and(is_number)
}

pub(crate) fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a word is `prefix` and then a number up to `most`.
pub(crate) fn is_numbered(word: &str, prefix: &str, most: u32) -> bool {
    word.strip_prefix(prefix)
        .is_some_and(|number| number.parse().is_ok_and(|number: u32| number <= most))
}

/// The statements at the start of a file, in lower case.
pub(crate) fn sample(file: &File, dialect: Dialect) -> impl Iterator<Item = String> {
    let mut lexer = Lexer::new(dialect);
    let pieces = file
        .lines()
        .take(LINES_SAMPLED)
        .flat_map(move |line| lexer.split(line).pieces);
    pieces.filter_map(|piece| match piece {
        Piece::Statement(text) => Some(text.to_ascii_lowercase()),
        Piece::Label(_) => None,
    })
}

/// Enough lines to get past any header, few enough to cost nothing.
pub(crate) const LINES_SAMPLED: usize = 5000;
