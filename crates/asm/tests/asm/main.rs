//! Loading and rewriting, through the system's real assemblers and compilers.

mod rewriting;
mod support;
