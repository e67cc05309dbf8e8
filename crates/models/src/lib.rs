//! Port-level models of processor cores, as data files.
