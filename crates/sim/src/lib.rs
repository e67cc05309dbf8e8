//! Cycle-level out-of-order and in-order pipelines.
