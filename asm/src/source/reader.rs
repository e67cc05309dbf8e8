//! Turns lines into statements, following macros' definitions, sections, syntax and `.include`.

use std::path::{Path, PathBuf};

use portwise_isa::Syntax;
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::input::read_path;
use crate::limits::MAX_STATEMENTS;
use crate::text::{Dialect, File, FileIndex, Files, Kind, Lexer, Piece, Statement, classify, lex};

/// Deeper includes are left to the assembler, which knows whether a condition ends them.
const DEEPEST_INCLUDE: usize = 4;

/// A macro's definition or a repetition that is not yet closed.
struct Open {
    /// The position of its first statement.
    head: usize,
    macro_name: Option<String>,
    depth: usize,
    is_plain: bool,
}

pub(super) struct Reader<'a> {
    pub files: Files,
    pub statements: Vec<Statement>,
    /// Each macro by its name in lower case, and whether it is plain.
    pub macros: FxHashMap<String, bool>,

    dialect: Dialect,
    pub folders: &'a [PathBuf],
    lexer: Lexer,
    syntax: Syntax,
    open: Option<Open>,
    is_in_debug_section: bool,
    include_depth: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(main: File, dialect: Dialect, folders: &'a [PathBuf]) -> Self {
        Self {
            files: Files::new(main),
            statements: Vec::new(),
            macros: FxHashMap::default(),

            dialect,
            folders,
            lexer: Lexer::new(dialect),
            syntax: if dialect == Dialect::Nasm {
                Syntax::Nasm
            } else {
                Syntax::Att
            },
            open: None,
            is_in_debug_section: false,
            include_depth: 0,
        }
    }

    /// Reads a file that needs no preprocessor.
    pub(super) fn read_file(&mut self, file: FileIndex) -> Result<()> {
        let count = self.files[file].line_count();
        let (mut number, mut comment_start) = (1, 0);
        while number <= count {
            let first = number;
            let mut text = self.files[file].line(number).to_owned();
            while self.dialect == Dialect::Nasm && text.ends_with('\\') && number < count {
                text.pop();
                number += 1;
                text.push_str(self.files[file].line(number));
            }
            if !self.lexer.is_in_comment {
                comment_start = first;
            }
            self.read_line(file, first, &text)?;
            number += 1;
        }
        if self.lexer.is_in_comment {
            let origin = self.files[file].origin(comment_start);
            return Err(Error::at(&origin, "this comment is never closed"));
        }
        Ok(())
    }

    /// Reads `text`, which is what a line became.
    pub(super) fn read_line(&mut self, file: FileIndex, line: u32, text: &str) -> Result<()> {
        for piece in self.lexer.split(text).pieces {
            match piece {
                Piece::Label(name) => self.push(Statement::new(file, line, Kind::Label, name)),
                Piece::Statement(text) => self.read_statement(file, line, text)?,
            }
        }
        self.read_marker(file, line);
        if self.statements.len() > MAX_STATEMENTS {
            return Err(Error::new(format!(
                "the source has over {MAX_STATEMENTS} statements"
            )));
        }
        Ok(())
    }

    /// Markers are comments, so only the line as written has them.
    pub(super) fn read_marker(&mut self, file: FileIndex, line: u32) {
        if let Some((kind, name)) = marker_in_comment(self.files[file].line(line)) {
            let marker = Statement::new(file, line, kind, name.to_owned());
            self.push(Statement {
                is_withheld: true,
                ..marker
            });
        }
    }

    pub(super) fn push(&mut self, mut statement: Statement) {
        if let Some(open) = &mut self.open {
            open.is_plain &= matches!(
                statement.kind,
                Kind::Instruction
                    | Kind::Data
                    | Kind::Label
                    | Kind::Conditional
                    | Kind::Body
                    | Kind::Expansion { is_plain: true }
            );
            if statement.kind == Kind::Label {
                statement.text.push(':');
            }
            statement.kind = Kind::Body;
        }
        statement.syntax = self.syntax;
        // Debug information is of no use here, and assemblers disagree on it.
        let is_table = matches!(
            statement.kind,
            Kind::Data | Kind::Label | Kind::Align | Kind::Assignment | Kind::Note
        );
        self.is_in_debug_section &= is_table || statement.kind == Kind::Section;
        statement.is_withheld |= self.is_in_debug_section && is_table;
        self.statements.push(statement);
    }

    fn read_statement(&mut self, file: FileIndex, line: u32, text: String) -> Result<()> {
        let (keyword, operands) = lex::head(&text);
        let keyword = keyword.to_ascii_lowercase();
        let kind = match self.macros.get(&keyword) {
            Some(&is_plain) => Kind::Expansion { is_plain },
            None => classify(self.dialect, &keyword, operands),
        };
        let defines = matches!(&*keyword, ".macro" | "%macro" | "%imacro");
        let macro_name = defines.then(|| lex::head(operands).0.to_ascii_lowercase());
        let opens = defines || is_repetition(&keyword);
        let closes = matches!(&*keyword, ".endm" | ".endr" | "%endmacro" | "%endrep");
        let mut statement = Statement::new(file, line, kind, text);
        match &mut self.open {
            Some(open) => {
                open.depth = open.depth + usize::from(opens) - usize::from(closes);
                let is_done = open.depth == 0;
                if closes {
                    statement.kind = Kind::Body;
                }
                self.push(statement);
                if is_done {
                    self.close();
                }
            }
            None if opens => {
                self.push(statement);
                let head = self.statements.len() - 1;
                self.open = Some(Open {
                    head,
                    macro_name,
                    depth: 1,
                    is_plain: true,
                });
            }
            None => self.apply(&keyword, statement)?,
        }
        Ok(())
    }

    fn close(&mut self) {
        let Some(Open {
            head,
            macro_name,
            is_plain,
            ..
        }) = self.open.take()
        else {
            return;
        };
        match macro_name {
            Some(name) => drop(self.macros.insert(name, is_plain)),
            None => self.statements[head].kind = Kind::Expansion { is_plain },
        }
    }

    /// An error if the source ends inside a macro or a repetition.
    pub(super) fn check_closed(&self) -> Result<()> {
        let Some(open) = &self.open else {
            return Ok(());
        };
        let head = &self.statements[open.head];
        let origin = self.files[head.file].origin(head.line);
        Err(Error::at(
            &origin,
            format!("this `{}` is never closed", head.keyword()),
        ))
    }

    fn apply(&mut self, keyword: &str, mut statement: Statement) -> Result<()> {
        let operands = lex::head(&statement.text).1;
        match keyword {
            ".intel_syntax" => self.syntax = Syntax::Intel,
            ".att_syntax" => self.syntax = Syntax::Att,
            ".include" if self.include_depth < DEEPEST_INCLUDE => {
                if let Some(file) = self.open_include(operands.trim_matches('"'))? {
                    statement.is_withheld = true;
                    self.push(statement);
                    self.include_depth += 1;
                    self.read_file(file)?;
                    self.include_depth -= 1;
                    return Ok(());
                }
            }
            _ if statement.kind == Kind::Section => {
                let name = operands.trim_start_matches('"');
                let is_debug = name.starts_with(".debug") || name.starts_with("__DWARF");
                self.is_in_debug_section = keyword == ".section" && is_debug;
            }
            _ => {}
        }
        self.push(statement);
        Ok(())
    }

    fn open_include(&mut self, name: &str) -> Result<Option<FileIndex>> {
        // The assembler looks in the working folder first.
        let folders = self.folders.iter().map(PathBuf::as_path);
        let mut paths = [Path::new("")]
            .into_iter()
            .chain(folders)
            .map(|folder| folder.join(name));
        match paths.find(|path| path.is_file()) {
            Some(path) => self.file_at(&path.to_string_lossy()),
            None => Ok(None),
        }
    }

    /// The position of the file at `path`, which is read on first use.
    pub(super) fn file_at(&mut self, path: &str) -> Result<Option<FileIndex>> {
        if let Some(known) = self.files.named(path) {
            return Ok(Some(known));
        }
        let path_of_file = Some(Path::new(path)).filter(|path| path.is_file());
        let Some(bytes) = path_of_file.and_then(|path| read_path(path).ok()) else {
            return Ok(None);
        };
        let file = File::decode(path, &bytes).map_err(|error| error.in_file(path))?;
        Ok(Some(self.files.add(file)))
    }
}

pub(super) fn is_repetition(keyword: &str) -> bool {
    matches!(
        keyword,
        ".rept" | ".rep" | ".irp" | ".irep" | ".irpc" | ".irepc" | "%rep"
    )
}

/// Whether a line's comment opens or closes a region, and the name that it gives.
fn marker_in_comment(line: &str) -> Option<(Kind, &str)> {
    let words = [
        ("LLVM-MCA-BEGIN", Kind::Begin),
        ("LLVM-MCA-END", Kind::End),
        ("OSACA-BEGIN", Kind::Begin),
        ("OSACA-END", Kind::End),
    ];
    if !line.contains("CA-") {
        return None;
    }
    words.into_iter().find_map(|(word, kind)| {
        let (before, name) = line.split_once(word)?;
        let is_comment = before.trim_end().ends_with(['#', ';', '@', '/', '*']);
        let is_quoted = before.matches('"').count() % 2 == 1;
        let name = name.split("*/").next().unwrap_or(name).trim();
        (is_comment && !is_quoted).then_some((kind, name))
    })
}
