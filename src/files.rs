//! Writing files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// Fails now if [`write`] would fail later, so that a bad path does not cost a long run.
pub fn check_writable(path: &Path) -> Result<()> {
    if path == Path::new("-") {
        let error =
            Error::new("`-` cannot be written to, because standard output carries the report");
        return Err(error.help("name a file"));
    }
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Error::in_file(path, "cannot write: it is a folder"));
    }
    if !is_stream(path) {
        draft_beside(&followed(path)).map_err(|error| cannot_write(path, &error))?;
    }
    Ok(())
}

/// Replaces the file at `path` in one step, so that a killed run leaves the old one intact.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let written = if is_stream(path) {
        fs::write(path, contents)
    } else {
        replace(&followed(path), contents.as_ref())
    };
    written.map_err(|error| cannot_write(path, &error))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| cannot_write(path, &error))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(contents)?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    // Opened by hand to get a new file's usual permissions, not a temporary file's private ones.
    tempfile::Builder::new()
        .prefix(".portwise-")
        .make_in(folder_of(path), |draft| fs::File::create_new(draft))
}

/// A device or a pipe, such as `/dev/null`, which must be written to and never replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The file behind any symbolic links, so that a link survives being written to.
fn followed(path: &Path) -> PathBuf {
    let in_real_folder = || {
        Some(
            fs::canonicalize(folder_of(path))
                .ok()?
                .join(path.file_name()?),
        )
    };
    let real = fs::canonicalize(path).ok().or_else(in_real_folder);
    real.unwrap_or_else(|| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::in_file(path, format!("cannot write: {error}"))
}

/// Whether both paths lead to one file, which need not exist yet.
pub fn are_same(first: &Path, second: &Path) -> bool {
    !is_stream(first) && followed(first) == followed(second)
}
