//! Child processes with a time limit.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// What a child left behind.
pub(crate) struct Finished {
    /// None if it was stopped at the limit.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command`, with its output kept in files under `folder` so that no pipe can fill up.
pub(crate) fn run(
    command: &mut Command,
    stdin: Option<&Path>,
    folder: &Path,
    limit: Duration,
) -> io::Result<Finished> {
    let (stdout, stderr) = (folder.join("stdout"), folder.join("stderr"));
    let stdin = stdin.map(File::open).transpose()?;
    let mut child = command
        .stdin(stdin.map_or_else(Stdio::null, Stdio::from))
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?)
        .spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break Some(status);
        }
        if start.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            break None;
        }
        // Waking seldom keeps this process out of the measurement.
        std::thread::sleep(
            (start.elapsed() / 16).clamp(Duration::from_millis(2), Duration::from_millis(50)),
        );
    };
    let read = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished {
        status,
        stdout: read(stdout)?,
        stderr: read(stderr)?,
    })
}

impl Finished {
    /// How the child ended, with the last things that it said.
    pub fn complaint(&self) -> String {
        const LINES: usize = 12;
        let ending =
            (self.status).map_or_else(|| "timed out".to_owned(), |status| status.to_string());
        let lines: Vec<&str> = self.stderr.lines().collect();
        let last = &lines[lines.len().saturating_sub(LINES)..];
        [&[ending.as_str()], last].concat().join("\n")
    }
}
