//! Runs and times code on the host, under QEMU or on a remote board.
//!
//! Every job becomes a small executable: a fixed C harness, plus generated assembly that holds the
//! code under test and its tables. It runs as a child process under a time limit and prints plain
//! lines, so that the same executable serves the host, an emulator and the far end of `ssh`.

mod call;
mod compat;
mod emit;
mod error;
mod execute;
mod link;
mod measure;
mod plan;
mod runner;
mod subject;
mod tactic;
mod target;
mod timing;
mod toolchain;
mod transcript;

use std::time::Duration;

pub use call::{Build, Calls, Input, call};
pub use error::{Error, Fault};
pub use execute::{MEMORY_ADDRESS, State, Trial, WideState, execute, execute_wide};
pub use link::link;
pub use measure::{Measurement, Note, measure};
pub use runner::host;
pub use subject::Subject;
pub use timing::{Clock, Timing};

/// Where code runs and for how long it is timed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The time spent on all subjects together. With zero, code is run but not timed.
    /// Up to ten times as long may go by in waiting for another thread to leave the core.
    pub time: Duration,
    /// A shell command that runs the harness, such as `ssh board`. Without one, code runs on the
    /// host, or under QEMU if the host has another architecture.
    pub runner: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time: Duration::from_millis(500),
            runner: None,
        }
    }
}
