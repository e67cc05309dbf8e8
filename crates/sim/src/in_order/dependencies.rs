//! The slowest chain of register dependencies that runs from one iteration into later ones.

use portwise_models::in_order::Forwarding;
use rustc_hash::FxHashMap;

use super::shape::Numbers;
use crate::Link;
use crate::block::Code;
use crate::critical_cycle::{Cycle, Edge, critical_cycle};

/// An instruction is two nodes: its turn in the integer pipelines, and then its turn in NEON's.
const SIDES: u32 = 2;

/// The latest write to a cell.
#[derive(Clone, Copy)]
struct Writer {
    node: u32,
    ready: i32,
    /// How soon a multiply-accumulate can follow it, if it is a multiply.
    forwards_after: Option<i32>,
    pass: u32,
}

/// A bound holds for every order, so an accumulator is forwarded wherever some order would do so.
pub(super) fn slowest_cycle(code: Code, forwarding: Forwarding) -> Cycle {
    let mut writers: FxHashMap<usize, Writer> = FxHashMap::default();
    let mut edges = Vec::new();
    for pass in 0..2 {
        edges.clear();
        for (index, placed) in (0..).zip(code.placed) {
            let (shape, numbers) = (
                code.forms[placed.form as usize].in_order(),
                Numbers::of(placed),
            );
            let entry = SIDES * index;
            for (node, uses) in [(entry, &shape.core), (entry + 1, &shape.vector)] {
                let plain = uses.reads.iter().map(|read| (read, false));
                for (read, accumulates) in
                    plain.chain(uses.accumulator.iter().map(|read| (read, true)))
                {
                    edges.extend(writers.get(&read.cell(numbers)).map(|writer| {
                        Edge {
                            from: writer.node,
                            to: node,
                            latency: (writer.forwards_after.filter(|_| accumulates))
                                .unwrap_or(writer.ready + i32::from(read.delay)),
                            distance: pass - writer.pass,
                        }
                    }));
                }
                let forwards =
                    shape.is_multiply && (node == entry || forwarding != Forwarding::Never);
                for write in &uses.writes {
                    let writer = Writer {
                        node,
                        ready: write.delay.into(),
                        forwards_after: forwards.then_some(shape.cycles),
                        pass,
                    };
                    writers.insert(write.cell(numbers), writer);
                }
            }
            edges.push(Edge {
                from: entry,
                to: entry + 1,
                latency: 0,
                distance: 0,
            });
        }
    }
    critical_cycle(SIDES as usize * code.placed.len(), &edges)
}

/// The chain's instructions, without the steps from one side of an instruction to the other.
pub(super) fn links(cycle: &Cycle) -> Vec<Link> {
    let is_between = |edge: &&Edge| edge.from / SIDES != edge.to / SIDES || edge.distance > 0;
    let link = |edge: &Edge| Link {
        index: (edge.from / SIDES) as usize,
        cycles: edge.latency.max(0) as u32,
    };
    cycle.0.iter().filter(is_between).map(link).collect()
}
