//! A source between reading and assembling.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::assemble::Job;
use super::foreign::{self, Format};
use super::reader::Reader;
use super::{Source, expand, includes, preprocess};
use crate::error::{Error, Failure, Result};
use crate::image::Image;
use crate::input::Settings;
use crate::limits::tool_time;
use crate::platform::Platform;
use crate::text::{Dialect, File, FileIndex, Files, Kind, Statement, classify, lex};
use crate::tool::Workshop;

pub(crate) struct Unassembled {
    pub files: Files,
    pub statements: Vec<Statement>,
    platform: &'static Platform,
    dialect: Dialect,
    is_preprocessed: bool,
    macros: FxHashMap<String, bool>,
    /// Those that no preprocessor has taken.
    defines: Vec<String>,
    /// The file's own folder, and then those of `-I`.
    folders: Vec<PathBuf>,
    workshop: Workshop,
}

impl Unassembled {
    pub(crate) fn read(
        file: File,
        platform: &'static Platform,
        dialect: Dialect,
        options: &Settings,
    ) -> Result<Self, Failure> {
        Self::read_as(file, None, platform, dialect, options)
    }

    /// Assembles what the numbered lines of a listing stand for. The result cannot be rewritten.
    pub(super) fn assemble_lines(
        file: File,
        platform: &'static Platform,
        lines: &[(u32, String)],
    ) -> Result<(Image, Source), Failure> {
        let (dialect, options) = (platform.sources.gnu_dialect, Settings::default());
        let read = Self::read_as(file, Some(lines), platform, dialect, &options)?;
        let (image, mut source) = read.assemble()?;
        source.dialect = None;
        source.written_names.clear();
        Ok((image, source))
    }

    fn read_as(
        file: File,
        lines: Option<&[(u32, String)]>,
        platform: &'static Platform,
        dialect: Dialect,
        options: &Settings,
    ) -> Result<Self, Failure> {
        let folder = Path::new(&*file.name)
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let mut folders = vec![folder.unwrap_or(Path::new(".")).to_owned()];
        folders.extend_from_slice(&options.includes);
        let mut defines = options.defines.clone();
        let workshop = Workshop::new(
            options
                .tool_time
                .unwrap_or_else(|| tool_time(file.lines().map(str::len).sum())),
        )?;
        let mut reader = Reader::new(file, dialect, &folders);
        let main = reader.files.main();
        let is_preprocessed =
            lines.is_none() && dialect != Dialect::Nasm && preprocess::is_needed(main, &defines);
        if let Some(lines) = lines {
            for (line, text) in lines {
                reader.read_line(FileIndex::MAIN, *line, text)?;
            }
        } else if is_preprocessed {
            preprocess::read(
                &mut reader,
                &workshop,
                &platform.sources,
                &std::mem::take(&mut defines),
            )?;
        } else {
            reader.read_file(FileIndex::MAIN)?;
        }
        reader.check_closed()?;
        let Reader {
            files,
            mut statements,
            macros,
            ..
        } = reader;
        (platform.sources.settle_syntax)(dialect, &mut statements);
        Ok(Self {
            files,
            statements,
            platform,
            dialect,
            is_preprocessed,
            macros,
            defines,
            folders,
            workshop,
        })
    }

    fn job(&self, format: Format) -> Job<'_> {
        Job {
            workshop: &self.workshop,
            files: &self.files,
            platform: self.platform,
            dialect: self.dialect,
            format,
            defines: &self.defines,
            folders: &self.folders,
        }
    }

    pub(crate) fn error(&self, statement: &Statement, cause: impl Into<String>) -> Error {
        Error::at(&self.files[statement.file].origin(statement.line), cause)
    }

    pub(crate) fn assemble(mut self) -> Result<(Image, Source), Failure> {
        let included = includes::texts(&self.statements, &self.folders);
        let (format, has_standard_abi) = foreign::format(self.dialect, &self.statements, &included);
        let job = self.job(format);
        let (mut image, assembler, gnu_refusal) = job.assemble_in_turn(&self.statements)?;
        let mut shadowed_names = Default::default();
        if let Some(flat) = expand::expand(&job, assembler, &self.macros, &self.statements, &image)?
        {
            (self.statements, image, shadowed_names) =
                (flat.statements, flat.image, flat.shadowed_names);
        }
        if self.is_preprocessed {
            shadowed_names = preprocess::defined_names(&self.files);
        }
        image.has_standard_abi = has_standard_abi;
        let mut source = Source {
            dialect: Some(self.dialect),
            is_preprocessed: self.is_preprocessed,
            local_prefix: foreign::local_prefix(self.dialect, format),
            gnu_refusal,
            shadowed_names,
            may_vary_by_system: foreign::may_vary_by_system(
                self.dialect,
                &self.statements,
                &included,
            ),
            depends_on_format: format == Format::Elf
                && included.iter().any(|it| it.contains("win64")),
            ..Source::new(self.files, self.statements)
        };
        source.lay_out(&mut image)?;
        Ok((image, source))
    }

    /// The text that other statements put in a section, when they are assembled in this one's place.
    pub(crate) fn output_of(&self, statements: &[Statement], section: &str) -> Result<String> {
        let (image, _) = self.job(Format::Elf).assemble(statements)?;
        let section = image.sections.iter().find(|each| each.name == section);
        Ok(self
            .files
            .main()
            .encoding
            .decode_from_tools(section.map_or(&[], |section| &section.bytes)))
    }

    /// The kind of a statement that is no label and uses no macro.
    pub(crate) fn kind_of(&self, statement: &str) -> Kind {
        let (keyword, operands) = lex::head(statement);
        classify(self.dialect, &keyword.to_ascii_lowercase(), operands)
    }
}
