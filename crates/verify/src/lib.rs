//! Proofs about code: equivalence, limb bounds and secret independence.

pub mod bounds;
