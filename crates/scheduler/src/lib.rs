//! Instruction scheduling, register allocation and the search over both.
