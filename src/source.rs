//! Where code comes from, how to assemble it, and which of its regions to work on.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use portwise_asm::{Input, Loaded, Options, Selection, Settings, Unit};
use portwise_isa::{Architecture, x86};

use crate::compile::{self, Language};
use crate::error::{Error, Result};

/// Assembly, a listing, an object, a library, a program, a kernel over virtual registers, or a C,
/// C++ or Rust file. Unless `symbol` or `label` says otherwise, the work is on its marked regions, or
/// else on every innermost loop.
///
/// ```
/// use portwise::{Control, PredictOptions, Source};
///
/// let text = "long power(long x, long n) {\n  do\n    x *= x;\n  while (--n);\n  return x;\n}\n";
/// let mut source = Source::text("power.c", text);
/// source.flags = vec!["-O1".into()];
/// let mut options = PredictOptions::default();
/// options.cpus = vec!["haswell".into()];
/// let predicted = portwise::predict(&source, &options, &Control::new())?;
/// let multiplication = &predicted.source_lines[0][0];
/// assert_eq!((multiplication.line, multiplication.latency), (3, Some(3.0)));
/// # Ok::<(), portwise::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    path: PathBuf,
    contents: Contents,
    /// Only look in this function.
    pub symbol: Option<String>,
    /// Only the loop that starts at this label.
    pub label: Option<String>,
    /// Preprocessor macros, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Folders in which to look for included files.
    pub includes: Vec<PathBuf>,
    /// The command that compiles a C, C++ or Rust file. By default, that in `CC`, `CXX` or `RUSTC`,
    /// or else the usual one for the core.
    pub compiler: Option<String>,
    /// That compiler's flags.
    pub flags: Vec<String>,
    /// How long the preprocessor and the assembler may take. None goes by the size of the file.
    pub tool_time: Option<Duration>,
}

#[derive(Clone, Debug)]
enum Contents {
    OnDisk,
    StandardInput,
    InMemory(Vec<u8>),
}

impl Source {
    /// The file at `path`.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(path.into(), Contents::OnDisk)
    }

    /// The contents of a file. `name` serves as its path, in messages and for relative includes.
    pub fn text(name: &str, contents: impl Into<Vec<u8>>) -> Self {
        Self::new(name.into(), Contents::InMemory(contents.into()))
    }

    /// All of this process's standard input.
    pub fn stdin() -> Self {
        Self::new("<stdin>".into(), Contents::StandardInput)
    }

    fn new(path: PathBuf, contents: Contents) -> Self {
        Self {
            path,
            contents,
            symbol: None,
            label: None,
            defines: Vec::new(),
            includes: Vec::new(),
            compiler: None,
            flags: Vec::new(),
            tool_time: None,
        }
    }

    /// How messages name it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is C, C++ or Rust, by its extension or by `-x` among the flags.
    pub fn is_compiled(&self) -> bool {
        Language::of(&self.path, &self.flags).is_some()
    }

    pub(crate) fn selection(&self) -> Selection {
        Selection {
            symbol: self.symbol.clone(),
            label: self.label.clone(),
        }
    }

    /// With no `architecture`, the contents decide.
    pub(crate) fn load(&self, architecture: Option<Architecture>) -> Result<Unit> {
        prepare_tables();
        match self.compile(architecture)? {
            Some(unit) => Ok(unit),
            None => self.read(architecture, Settings::load),
        }
    }

    /// As [`Self::load`], but it may be a kernel over virtual registers.
    pub(crate) fn load_any(&self, architecture: Option<Architecture>) -> Result<Loaded> {
        prepare_tables();
        match self.compile(architecture)? {
            Some(unit) => Ok(Loaded::Unit(unit)),
            None => self.read(architecture, Settings::load_any),
        }
    }

    /// None if it needs no compiler.
    fn compile(&self, architecture: Option<Architecture>) -> Result<Option<Unit>> {
        let Some(language) = Language::of(&self.path, &self.flags) else {
            if self.flags.is_empty() && self.compiler.is_none() {
                return Ok(None);
            }
            let error = Error::in_file(
                &self.path,
                "a compiler and its flags are only for a C, C++ or Rust file",
            );
            return Err(error.help("give -D and -I for assembly before any `--`; `-x c` or `-x c++` after it names the language"));
        };
        let mut piped = Vec::new();
        let contents = match &self.contents {
            Contents::OnDisk => None,
            Contents::StandardInput => {
                io::stdin().read_to_end(&mut piped)?;
                Some(&piped[..])
            }
            Contents::InMemory(bytes) => Some(&bytes[..]),
        };
        let compiled = compile::compile(self, contents, language, architecture)?;
        let options = Options {
            architecture,
            ..Options::default()
        };
        // Its lines are not those of the user's file.
        let (name, bytes) = (
            &format!("{} (compiled)", self.path.display()),
            &compiled.text,
        );
        Ok(Some(match compiled.has_extra_lines {
            true => portwise_asm::load_stripped(name, bytes, &options)?,
            false => portwise_asm::load(Input::Bytes { name, bytes }, &options)?,
        }))
    }

    fn read<T>(
        &self,
        architecture: Option<Architecture>,
        load: fn(&Settings, Input) -> portwise_asm::Result<T>,
    ) -> Result<T> {
        let options = Options {
            architecture,
            defines: self.defines.clone(),
            includes: self.includes.clone(),
        };
        let mut settings = Settings::from(&options);
        (settings.tool_time, settings.knows_windows) = (self.tool_time, true);
        let name = &self.path.to_string_lossy();
        let input = match &self.contents {
            Contents::OnDisk => Input::Path(&self.path),
            Contents::StandardInput => Input::Stdin,
            Contents::InMemory(bytes) => Input::Bytes { name, bytes },
        };
        Ok(load(&settings, input)?)
    }
}

/// The x86 tables are built on first use. Another core can do that while the assembler runs.
fn prepare_tables() {
    let first_use = || x86::instruction(x86::Mnemonic::Nop, Vec::new()).map(|nop| nop.to_string());
    // Without the thread they are simply built later.
    let _ = std::thread::Builder::new().spawn(first_use);
}
