//! Where an input comes from, and how to assemble it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use portwise_isa::Architecture;

use crate::error::{Error, Result};
use crate::limits::MAX_FILE_BYTES;

/// Where to read from.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    Path(&'a Path),
    Stdin,
    /// The contents of a file. `name` serves as its path, in messages and for relative includes.
    Bytes {
        name: &'a str,
        bytes: &'a [u8],
    },
}

/// How to assemble a source.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Code for any other is an error. None accepts whichever the file is for.
    pub architecture: Option<Architecture>,
    /// `NAME` or `NAME=VALUE`, as for `cc -D`.
    pub defines: Vec<String>,
    pub includes: Vec<PathBuf>,
}

/// [`Options`], and what has come since they were closed to new fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    pub options: Options,
    /// How long the preprocessor and the assembler may take together. None goes by the file's size.
    pub tool_time: Option<Duration>,
    /// The caller allows for the convention of Windows x64, so a function that may have that one
    /// gets `follows_abi` too.
    pub knows_windows: bool,
}

impl From<&Options> for Settings {
    fn from(options: &Options) -> Self {
        Self {
            options: options.clone(),
            ..Self::default()
        }
    }
}

impl Deref for Settings {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.options
    }
}

impl<'a> Input<'a> {
    pub(crate) fn bytes(self) -> Result<Cow<'a, [u8]>> {
        let bytes = match self {
            Self::Path(path) => read_path(path).map(Cow::from),
            Self::Stdin => read_bounded(io::stdin().lock()).map(Cow::from),
            Self::Bytes { bytes, .. } => Ok(bytes.into()),
        };
        match bytes.map_err(|error| unreadable(&error))? {
            bytes if bytes.len() as u64 > MAX_FILE_BYTES => {
                Err(unreadable(&io::ErrorKind::FileTooLarge.into()))
            }
            bytes => Ok(bytes),
        }
    }

    pub(crate) fn name(self) -> String {
        match self {
            Self::Path(path) => path.to_string_lossy().into_owned(),
            Self::Stdin => "<stdin>".to_owned(),
            Self::Bytes { name, .. } => name.to_owned(),
        }
    }
}

pub(crate) fn read_path(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    read_bounded(file)
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn unreadable(error: &io::Error) -> Error {
    Error::new(match error.kind() {
        io::ErrorKind::FileTooLarge => {
            format!("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20)
        }
        io::ErrorKind::NotFound => "no such file".to_owned(),
        io::ErrorKind::IsADirectory => "this is a folder, not a file".to_owned(),
        _ => format!("cannot read the file: {error}"),
    })
}
