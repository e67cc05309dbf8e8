//! Runs preprocessors and assemblers with bounded time, memory and output.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tempfile::TempDir;

use crate::limits::{MAX_FILE_BYTES, TOOL_MEMORY_BYTES, TOOL_TIME};
use crate::{Error, Result};

/// Only the start of a tool's messages is read: a runaway macro can repeat one without end.
const MESSAGE_BYTES: u64 = 1 << 16;

/// A private folder and a deadline, shared by the tools that work on one source.
pub(crate) struct Workshop {
    folder: TempDir,
    deadline: Instant,
}

/// A program, and the arguments that make it do the job.
pub(crate) struct Tool {
    path: PathBuf,
    arguments: Vec<OsString>,
}

impl Tool {
    /// The program of this name on `PATH`.
    pub(crate) fn find(name: &str, arguments: &[&str]) -> Option<Self> {
        let folders = env::var_os("PATH")?;
        let path = env::split_paths(&folders)
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())?;
        let arguments = arguments.iter().map(OsString::from).collect();
        Some(Self { path, arguments })
    }

    /// The newest of LLVM's programs of this name, which Debian suffixes with a version.
    pub(crate) fn find_llvm(name: &str, arguments: &[&str]) -> Option<Self> {
        (14..=30)
            .rev()
            .find_map(|version| Self::find(&format!("{name}-{version}"), arguments))
            .or_else(|| Self::find(name, arguments))
    }

    pub(crate) fn argument(&mut self, argument: impl Into<OsString>) -> &mut Self {
        self.arguments.push(argument.into());
        self
    }

    fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }
}

impl Workshop {
    pub(crate) fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("portwise").tempdir();
        Ok(Self {
            folder: folder.map_err(scratch_error)?,
            deadline: Instant::now() + TOOL_TIME,
        })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, contents).map_err(scratch_error)?;
        Ok(path)
    }

    pub(crate) fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.path(name)).map_err(scratch_error)
    }

    /// Runs a tool. The inner error holds its messages if it refused the input.
    pub(crate) fn run(&self, tool: &Tool) -> Result<Result<(), String>> {
        let log = self.path("messages");
        let status = File::create(&log)
            .and_then(|messages| spawn(tool, messages))
            .and_then(|child| self.wait(child))
            .map_err(|error| Error::new(format!("cannot run `{}`: {error}", tool.name())))?;
        let runaway = |what: String| {
            Err(Error::new(format!(
                "`{}` {what}; look for a runaway `.rept`, macro or include",
                tool.name()
            )))
        };
        let Some(status) = status else {
            return runaway(format!("ran for over {} seconds", TOOL_TIME.as_secs()));
        };
        if status.success() {
            return Ok(Ok(()));
        }
        let messages = read_start(&log).map_err(scratch_error)?;
        let signs = [
            "out of memory",
            "memory exhausted",
            "File size limit",
            "File too large",
        ];
        if status.code().is_none() || signs.iter().any(|sign| messages.contains(sign)) {
            return runaway(format!(
                "was stopped at the limit of {} GiB of memory or {} MiB of output",
                TOOL_MEMORY_BYTES >> 30,
                MAX_FILE_BYTES >> 20
            ));
        }
        Ok(Err(messages))
    }

    /// The child's status, or none if it had to be killed at the deadline.
    fn wait(&self, mut child: Child) -> io::Result<Option<ExitStatus>> {
        let start = Instant::now();
        while Instant::now() < self.deadline {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep(Duration::from_micros(200) + start.elapsed() / 32);
        }
        child.kill()?;
        child.wait().map(|_| None)
    }
}

/// The shell sets the limits, so that they also bind the tool's own children.
fn spawn(tool: &Tool, messages: File) -> io::Result<Child> {
    let script = format!(
        "{{ ulimit -c 0; ulimit -v {}; ulimit -f {}; ulimit -t {}; }} 2>/dev/null; exec \"$@\"",
        TOOL_MEMORY_BYTES / 1024,
        MAX_FILE_BYTES / 512,
        TOOL_TIME.as_secs() + 1
    );
    Command::new("/bin/sh")
        .args(["-c", &script, "sh"])
        .arg(&tool.path)
        .args(&tool.arguments)
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(messages)
        .spawn()
}

fn read_start(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MESSAGE_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn scratch_error(error: io::Error) -> Error {
    let folder = env::temp_dir();
    Error::new(format!(
        "cannot use a temporary file in {}: {error}",
        folder.display()
    ))
}

/// The first error among a tool's messages.
pub(crate) struct Complaint<'a> {
    /// The file and line that it names.
    pub(crate) position: Option<(&'a str, u32)>,
    pub(crate) cause: &'a str,
}

impl<'a> Complaint<'a> {
    /// Reads `FILE:LINE[:COLUMN]: error: cause`, in the spellings of gcc, gas, LLVM and NASM.
    pub(crate) fn first(messages: &'a str) -> Self {
        let tags = [
            ": Error: ",
            ": error: ",
            ": fatal error: ",
            ": Fatal error: ",
            ": fatal: ",
        ];
        let found = messages
            .lines()
            .find_map(|line| tags.iter().find_map(|tag| line.split_once(tag)));
        let Some((place, cause)) = found else {
            let cause = messages
                .lines()
                .last()
                .unwrap_or("it failed with no message");
            return Self {
                position: None,
                cause,
            };
        };
        let numbered = |text: &'a str| {
            let (front, number) = text.rsplit_once(':')?;
            Some((front, number.parse().ok()?))
        };
        let position = numbered(place).map(|last| numbered(last.0).unwrap_or(last));
        Self { position, cause }
    }
}
