//! Listings of disassemblers, debuggers and profilers. The bytes are read if the listing has them,
//! and else its text is assembled. A line that may be code is read or refused, never passed over.

mod bytes;
mod form;
mod row;
mod text;

use portwise_isa::Architecture;

pub(super) use self::form::Form;
use self::row::{Columns, Relocation, Row, hex, row};
use super::{Source, detect};
use crate::error::{Error, Failure, Result};
use crate::image::Image;
use crate::platform::{Platform, only_supported};
use crate::text::File;

const MISSING: &str =
    "this address does not follow the last; a line of the listing is missing or damaged";
const UNREAD: &str = "this looks like an instruction, but is not laid out like the others of the listing; paste whole lines, and nothing else";

/// A line of code.
struct Code<'a> {
    line: u32,
    columns: Columns<'a>,
    /// A line before it that looks like an instruction, and may be that or be source.
    doubt: Option<u32>,
    relocations: Vec<Relocation<'a>>,
}

/// Lines of code that follow one another.
#[derive(Default)]
struct Piece<'a> {
    /// The number and name of its section. Addresses start again in each.
    section: (usize, &'a str),
    symbol: Option<&'a str>,
    /// The address of the symbol.
    base: Option<u64>,
    /// Lines are left out before it.
    follows_elision: bool,
    code: Vec<Code<'a>>,
}

struct Listing<'a> {
    file: &'a File,
    form: Form,
    pieces: Vec<Piece<'a>>,
}

pub(super) fn load(file: File, form: Form) -> Result<(Image, Source), Failure> {
    let listing = Listing::read(&file, form)?;
    let platform = Platform::of(listing.architecture()?);
    listing.check_elisions(platform)?;
    if form.has_bytes() {
        let parsed = bytes::read(&listing, platform)?;
        return Ok(parsed.into_source(file));
    }
    text::transcribe(&listing, platform)?.assemble(file, platform)
}

impl<'a> Listing<'a> {
    fn read(file: &'a File, form: Form) -> Result<Self> {
        let mut listing = Self {
            file,
            form,
            pieces: Vec::new(),
        };
        let mut piece = Piece {
            section: (0, ".text"),
            ..Piece::default()
        };
        let mut doubt = None;
        for (line, text) in (1..).zip(file.lines()) {
            let mut next = Piece {
                section: piece.section,
                ..Piece::default()
            };
            match row(text) {
                Row::Section(name) => next.section = (piece.section.0 + 1, name),
                Row::Symbol(base, name) => (next.base, next.symbol) = (base, Some(name)),
                Row::Break if piece.code.is_empty() => continue,
                Row::Break => {}
                Row::Elision => next.follows_elision = true,
                Row::Relocation(relocation) => {
                    if let Some(code) = piece.code.last_mut() {
                        code.relocations.push(relocation);
                    }
                    continue;
                }
                Row::Columns(mut columns) => {
                    if !form.takes(&mut columns, text) {
                        doubt = doubt.or(form.doubts(&columns, text).then_some(line));
                        continue;
                    }
                    if piece.is_left_by(&columns) {
                        listing.add(std::mem::replace(&mut piece, next), None)?;
                    }
                    let doubt = doubt.take();
                    piece.push(Code {
                        line,
                        columns,
                        doubt,
                        relocations: Vec::new(),
                    });
                    continue;
                }
            }
            listing.add(std::mem::replace(&mut piece, next), doubt.take())?;
        }
        listing.add(piece, doubt)?;
        Ok(listing)
    }

    fn error(&self, line: u32, cause: impl Into<String>) -> Error {
        Error::at(&self.file.origin(line), cause)
    }

    /// Source comes before the code that it makes, so none follows the last line of a piece.
    fn add(&mut self, mut piece: Piece<'a>, trailing_doubt: Option<u32>) -> Result<()> {
        // gdb's `/m` goes by source lines, and its `x/i` may show a line again.
        if piece.code.iter().all(|it| it.columns.position.is_some()) {
            piece.code.sort_by_key(|it| it.columns.address);
            (piece.code).dedup_by_key(|it| (it.columns.address, it.columns.text));
        }
        let opens_function = piece.base.is_some() && piece.base == piece.start();
        let leading_doubt = piece.code.first().and_then(|it| it.doubt);
        if let Some(line) = leading_doubt.filter(|_| !opens_function).or(trailing_doubt) {
            return Err(self.error(line, UNREAD));
        }
        let is_far = |code: &&Code| code.columns.address > Some(u64::MAX - (1 << 32));
        if let Some(code) = piece.code.iter().find(is_far) {
            return Err(self.error(code.line, "the address is out of range"));
        }
        self.pieces
            .extend((!piece.code.is_empty()).then_some(piece));
        Ok(())
    }

    fn code(&self) -> impl Iterator<Item = &Code<'a>> {
        self.pieces.iter().flat_map(|piece| &piece.code)
    }

    /// What `objdump` says of the file.
    fn file_format(&self) -> Option<&str> {
        let mut lines = self.file.lines().take(10);
        lines.find_map(|line| Some(line.split_once("file format ")?.1.trim()))
    }

    fn architecture(&self) -> Result<Architecture> {
        if let Some(format) = self.file_format() {
            let found = Platform::all().find(|it| (it.objects.is_listing_format)(format));
            return found.map(|it| it.architecture).ok_or_else(|| {
                let cause = format!("the listing is of {format} code; {}", only_supported());
                Error::new(cause)
            });
        }
        let sample = || self.code().take(form::LINES_SAMPLED).map(|it| &it.columns);
        let texts = self.file.with_lines(sample().map(|it| it.text));
        let architecture = detect::architecture(&texts);
        // Go calls x86's vector registers `X0` to `X15`, as AArch64 does its general ones.
        let is_in_words = sample().all(|it| it.length() == 4);
        let may_be_foreign = is_in_words || architecture.is_none() || !self.form.has_bytes();
        if let Some(found) = detect::of_listing(self.file, &texts, may_be_foreign) {
            return found.map_err(Error::new);
        }
        let by_bytes = || Platform::all().find(|it| it.objects.is_listed_in_words == is_in_words);
        Ok(architecture.unwrap_or(by_bytes().unwrap_or(Platform::USUAL).architecture))
    }

    /// `objdump` leaves out nothing but zeros. People leave out anything.
    fn check_elisions(&self, platform: &Platform) -> Result<()> {
        if self.file_format().is_some() {
            return Ok(());
        }
        let mut cut: Option<std::ops::Range<u64>>;
        let mut start = None;
        for piece in &self.pieces {
            match (piece.follows_elision, start) {
                (true, Some(_)) if piece.start().is_none() => {
                    let cause = "lines of the listing are left out before this one";
                    return Err(self.error(piece.code[0].line, cause));
                }
                (true, Some(start)) => cut = piece.start().map(|end| start..end),
                _ => (cut, start) = (None, Some(piece.start().unwrap_or(0))),
            }
            let crosses = |code: &&Code| {
                let target =
                    text::Branch::of(code.columns.text, platform).and_then(|it| it.address);
                target
                    .zip(cut.as_ref())
                    .is_some_and(|(to, cut)| cut.contains(&to))
            };
            if let Some(code) = piece.code.iter().find(crosses) {
                let cause = "lines of the loop that this branch closes are left out of the listing";
                return Err(self.error(code.line, cause));
            }
        }
        Ok(())
    }
}

/// The symbol and offset of `stir+16` or `stir+0x10`.
fn symbol_and_offset(position: &str) -> (&str, u64) {
    let split = position.rsplit_once('+').and_then(|(name, offset)| {
        let is_hex = offset.starts_with("0x");
        let offset = if is_hex {
            hex(offset)
        } else {
            offset.parse().ok()
        };
        Some((name, offset?))
    });
    split.unwrap_or((position, 0))
}

impl<'a> Piece<'a> {
    fn start(&self) -> Option<u64> {
        self.code.first()?.columns.address
    }

    /// Whether a line says that it lies in another function.
    fn is_left_by(&self, columns: &Columns) -> bool {
        let name = columns.position.map_or("", |it| symbol_and_offset(it).0);
        let last = self.code.last().and_then(|it| it.columns.position);
        !name.is_empty() && last.is_some_and(|last| symbol_and_offset(last).0 != name)
    }

    fn push(&mut self, code: Code<'a>) {
        if let Some((position, address)) = code.columns.position.zip(code.columns.address) {
            let (name, offset) = symbol_and_offset(position);
            self.base = self.base.or(address.checked_sub(offset));
            self.symbol = self.symbol.or((!name.is_empty()).then_some(name));
        }
        self.code.push(code);
    }

    /// What to call an address, as in a report on a binary.
    fn name_at(&self, address: u64) -> String {
        let base = self.base.or(self.start()).unwrap_or(0);
        // perf counts from the start of the function.
        match (self.symbol, address.checked_sub(base).unwrap_or(address)) {
            (Some(symbol), 0) => symbol.to_owned(),
            (Some(symbol), offset) => format!("{symbol}+{offset:#x}"),
            (None, _) => format!("{address:#x}"),
        }
    }
}

/// Whether a word is a branch's target as a disassembler gives it.
pub(super) fn is_address(word: &str) -> bool {
    hex(word).is_some()
}
