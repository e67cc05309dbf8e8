//! Whole programs, with every file scheduled, must do what they did before.

mod cache;
mod compiled;
mod handwritten;
mod matrix;
mod trial;

use std::path::PathBuf;

pub use matrix::builds;
pub use trial::{Tally, try_build};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What holds for every build of a run.
pub struct Settings {
    pub binary: PathBuf,
    /// Compiler output is kept here, and so are the scheduled files of the latest run.
    pub cache: PathBuf,
    /// For `portwise schedule`.
    pub options: Vec<String>,
    /// Only files whose names contain one of these are scheduled; all, if there are none.
    pub files: Vec<String>,
}

/// A library as one build makes it.
struct Library {
    sources: Vec<Source>,
    checks: Vec<Check>,
}

/// One assembly file.
struct Source {
    name: String,
    recipe: Recipe,
}

enum Recipe {
    /// A command that takes `-o`.
    Compile(Vec<String>),
    /// A command that prints the assembly.
    Print(Vec<String>),
    /// Written by hand, and scheduled as it is, with these `-I` options.
    Given(String, Vec<String>),
}

/// A C program that calls the library, prints what it gets, and fails if it sees something wrong.
struct Check {
    name: String,
    /// Its source and flags.
    arguments: Vec<String>,
    /// Positions among the library's sources of those that it is linked with.
    sources: Vec<usize>,
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// The compiler's arguments for a file of `checks/`. The header is named so that the cache sees it.
fn own_check(name: &str) -> Vec<String> {
    let folder = crate::support::root().join("benches/programs/checks");
    let path = |name: &str| folder.join(name).display().to_string();
    vec![path(name), "-include".to_owned(), path("sample.h")]
}

/// A file's path below `folder`, with no extension.
fn name_in(folder: &str, file: &str) -> String {
    let path = file.strip_prefix(folder).unwrap_or(file);
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    stem.trim_start_matches('/').to_owned()
}
