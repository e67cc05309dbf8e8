//! Field arithmetic and ladders as programs over virtual registers.
