//! Instruction scheduling, register allocation and the search over both.
//!
//! A stretch of code is lifted to a graph of operations on values (`lift`). A plan gives them an
//! order and a few other choices (`plan`); the allocator turns any plan into instructions
//! (`allocate`); and the search anneals plans, with the simulator as judge (`search`). Nothing here
//! proves a result right: callers hand it to the verifier.
//!
//! [`Rescheduler`] works on a region of a function, and [`Compiler`] on a program over virtual
//! registers. Only `target` knows one instruction set from another.

mod allocate;
mod arithmetic;
mod binding;
mod catalog;
mod compat;
mod facts;
mod failure;
mod graph;
mod index;
mod lift;
mod plan;
mod program;
mod region;
mod rotate;
mod search;
mod target;

pub use compat::{Constraints, Error, Rewrite, Schedule, allocate_in_order, compile, reschedule};
pub use failure::{Failure, Reason};
pub use program::{Compiled, Compiler};
pub use region::{Barrier, Hindrance, Proposal, Rescheduler, Shape, Unroll, Unrollable};
pub use search::{Budget, Progress, Search};
