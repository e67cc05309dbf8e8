//! `portwise verify`, and the checkers behind it on real assembler output.

mod command;
mod secrets;
