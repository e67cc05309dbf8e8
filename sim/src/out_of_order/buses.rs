//! The ways by which results leave a port, each of which takes one result a cycle.

use portwise_models::pipeline::BackEnd;

use super::shape::{Origin, Pool};

/// The least latency of a result that can win over an older µop's.
const LONG: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bus {
    General,
    Vector,
    Float,
    /// The general one, for a µop that does not wait for it. The result that it meets there waits.
    Seized,
}

impl Bus {
    pub const COUNT: usize = 4;

    /// None if such a result meets no conflict.
    pub fn of(core: &BackEnd, pool: Pool, origin: Origin, latency: u8) -> Option<Self> {
        let has_conflicts = (core.vector_conflicts.filter(|_| pool == Pool::Vector))
            .unwrap_or(core.write_back_conflicts);
        has_conflicts.then_some(match (pool, origin) {
            (Pool::Vector, Origin::Float) => Self::Float,
            (Pool::Vector, _) => Self::Vector,
            (Pool::General, _) if core.long_results_win && latency >= LONG => Self::Seized,
            _ => Self::General,
        })
    }

    /// With the cycles from a µop's start until it is needed. Each half of a product takes its own.
    pub fn after(self, latency: u8) -> (Self, u8) {
        match self {
            Self::Seized => (self, latency.max(LONG)),
            _ => (self, latency),
        }
    }
}
