//! What each instruction computes, lane by lane.

use super::Opcode;
use crate::{Machine, Operand, Outcome, Unsupported};

pub(crate) fn execute<M: Machine>(_: Opcode, _: &[Operand], _: &mut M) -> Outcome<M::Value> {
    Err(Unsupported)
}
