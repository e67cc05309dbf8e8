//! Predict, reschedule, verify and measure hot loops in x86-64, AArch64 and ARMv7 assembly.
//!
//! Each command of the `portwise` program is a function here. It takes a [`Source`], plain options
//! and a [`Control`], and returns a result from [`reports`]. The system's assembler must be installed.
//!
//! | to | call |
//! | --- | --- |
//! | predict a loop's cycles on a core | [`predict`] |
//! | rewrite it to take fewer | [`schedule`], or [`pick`] among rewrites made elsewhere |
//! | prove a rewrite equivalent | [`verify`] |
//! | time it | [`measure`], or [`compare`] with llvm-mca beside it |
//! | build a cryptographic kernel | [`kernel::plan`] |
//! | recompute the papers' figures | [`reproduce`] |
//!
//! Rewritten code comes only as a [`Verified`], which nothing but the checker can make.
//!
//! # In a build script
//!
//! ```
//! use portwise::{Budget, Control, ScheduleOptions, Source};
//!
//! # let folder = tempfile::tempdir()?;
//! # let out_dir = folder.path();
//! let mut options = ScheduleOptions::default();
//! options.cpu = Some("haswell".into());
//! // A number of steps, unlike a time, gives the same bytes on every machine.
//! options.effort.budget = Budget::Steps(500);
//!
//! let source = Source::file("examples/sum_exp.s");
//! let scheduled = portwise::schedule(&source, &options, &Control::new())?;
//! scheduled.verified.write(out_dir.join("sum_exp.s"))?;
//!
//! let region = &scheduled.report.regions[0].result;
//! assert!(region.cycles_after < region.cycles_before);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! Both are on by default. With `default-features = false`, a build script compiles neither.
//!
//! | feature | adds |
//! | --- | --- |
//! | `plots` | the SVG, PNG and HTML views of results |
//! | `cli` | the `portwise` program |

#![warn(missing_docs)]

mod check;
mod compare;
mod compile;
mod control;
mod cpu;
mod declared;
mod error;
#[doc(hidden)]
pub mod files;
mod input;
pub mod kernel;
mod measure;
#[doc(hidden)]
pub mod model;
mod notes;
mod particulars;
mod predict;
mod predictor;
mod reproduction;
mod schedule;
mod search;
mod source;
mod source_lines;
mod timing;
mod verify;

pub use check::Verified;
pub use compare::{CompareOptions, compare};
pub use control::{Cancel, Control, Event};
pub use declared::Declared;
pub use error::{Error, Result};
pub use measure::{MeasureOptions, measure};
pub use portwise_reports as reports;
pub use portwise_scheduler::{Budget, Unroll};
pub use predict::{PredictOptions, Predicted, predict, predict_hex};
pub use predictor::Extras;
pub use reproduction::reproduce;
pub use schedule::{ScheduleOptions, Scheduled, pick, schedule};
pub use search::Effort;
pub use source::Source;
pub use timing::Stopwatch;
pub use verify::{VerifyOptions, verify};
