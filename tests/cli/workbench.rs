//! A folder in which to compile, schedule and run things.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, command, root};

pub struct Workbench(TempDir);

impl Workbench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Runs a shell command that must succeed. `$TESTS` is the folder of the tests.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line])
            .current_dir(&self.0)
            .env("TESTS", root().join("tests"));
        Run::from(shell.output().unwrap()).exits(0).stdout
    }

    pub fn portwise(&self, arguments: &str) -> Run {
        Run::of(
            command()
                .current_dir(&self.0)
                .args(arguments.split_whitespace()),
        )
    }

    /// The regions of the report. A schedule that does not pass fails the test.
    #[track_caller]
    pub fn schedule(&self, arguments: &str) -> Vec<Value> {
        let run = self
            .portwise(&format!("schedule --json {arguments}"))
            .exits(0);
        assert!(
            !run.stdout.contains("set aside") && !run.stdout.contains("cannot be written"),
            "{run:?}"
        );
        serde_json::from_value(run.json()["regions"].take()).unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Statements are separated by `; `.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text.replace("; ", "\n") + "\n").unwrap();
    }
}

/// A region's predicted cycles after, over those before.
pub fn ratio(region: &Value) -> f64 {
    region["cycles_after"].as_f64().unwrap() / region["cycles_before"].as_f64().unwrap()
}
