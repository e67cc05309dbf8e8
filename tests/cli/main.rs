//! The program as a user meets it. One binary, because linking is slow; one module for each topic.

#[path = "../support/mod.rs"]
mod support;

mod aarch64;
mod avx512;
mod builds;
mod compiled;
mod cortex_a8;
mod curves;
mod debugging;
mod declarations;
mod destinations;
mod example;
mod functions;
mod hazards;
mod hints;
mod kernel;
mod kernel_forms;
mod macros;
mod measure;
mod model;
mod output;
mod predict;
mod programs;
mod real_sources;
mod reproduce;
mod schedule;
mod signals;
mod unrolling;
mod unwinding;
mod usage;
mod verify;
mod workbench;
mod x86_loops;
