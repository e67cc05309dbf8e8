//! Loading and rewriting, through the system's real assemblers and compilers.

mod kernels;
mod rewriting;
mod support;
