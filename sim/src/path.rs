//! The instructions that one pass over a region runs.

use portwise_isa::{Flow, Instruction};

use crate::{Cost, Prediction};

/// One instruction on the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Visit {
    /// Its position in the region.
    pub index: usize,
    /// It is a direct branch within the region, and not the last of the pass, and it is taken.
    pub is_taken: bool,
}

/// A pass takes every jump, and a conditional branch only where the loop would end otherwise.
/// `first` is the position that branch targets give for the first instruction, if it is known.
pub fn path(instructions: &[Instruction], first: Option<usize>, is_loop: bool) -> Vec<Visit> {
    let count = instructions.len();
    let back_edge = instructions.last().filter(|_| is_loop);
    let first = first.or_else(|| back_edge?.target()?.index);
    let body = &instructions[..count.saturating_sub(is_loop.into())];
    let plain = |index| Visit {
        index,
        is_taken: false,
    };
    let Some(first) = first.filter(|_| body.iter().any(|it| it.target().is_some())) else {
        return (0..count).map(plain).collect();
    };
    // For each position: the next one, if a whole pass can follow. `count` is the end of the pass.
    let mut next = vec![Some(count); count + 1];
    for (index, instruction) in body.iter().enumerate().rev() {
        let target = instruction
            .target()
            .and_then(|it| it.index?.checked_sub(first));
        let goes_on = |to: &usize| (index + 1..=body.len()).contains(to) && next[*to].is_some();
        let falls = Some(index + 1).filter(goes_on);
        let jumps = match target {
            Some(0) if is_loop => Some(count),
            _ => target.filter(goes_on),
        };
        next[index] = match instruction.effects().flow {
            Flow::Jump if is_loop => jumps,
            Flow::Jump => jumps.or(falls),
            Flow::Return | Flow::Trap if is_loop => None,
            Flow::Return => Some(count),
            Flow::Branch => falls.or(jumps),
            _ => falls,
        };
    }
    if next[0].is_none() {
        return (0..count).map(plain).collect();
    }
    let indices = std::iter::successors(Some(0), |&at| next[at].filter(|&to| to < count));
    let visit = |index: usize| Visit {
        index,
        is_taken: instructions[index].target().is_some()
            && next[index].is_some_and(|to| to > index + 1 && (to < count || !is_loop)),
    };
    indices.map(visit).collect()
}

/// Makes a prediction for a path speak of the `count` instructions of its region.
pub(crate) fn spread(prediction: &mut Prediction, path: &[Visit], count: usize) {
    if path.len() == count {
        return;
    }
    let idle = Cost {
        pressure: vec![0.0; prediction.pressure.len()],
        ..Cost::default()
    };
    let costs = std::mem::replace(&mut prediction.instructions, vec![idle; count]);
    for (visit, cost) in path.iter().zip(costs) {
        prediction.instructions[visit.index] = cost;
    }
    let events = prediction.timeline.iter_mut().map(|it| &mut it.index);
    let links = prediction.critical_chain.iter_mut().map(|it| &mut it.index);
    let starts = prediction.occupancy.iter_mut().flatten().flatten();
    for index in events.chain(links).chain(starts) {
        *index = path[*index].index;
    }
}
