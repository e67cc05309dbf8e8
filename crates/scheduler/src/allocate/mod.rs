//! Register allocation in one pass over a given order: furthest-use spilling, folded loads, and
//! copies where a tie or a fixed register calls for one. It fails only when there is no room to spill.

mod code;
mod edges;
mod storage;
mod uses;

use portwise_isa::Flags;

pub(crate) use code::{Code, hoisted_loads};
use storage::Storage;

use crate::catalog::Catalog;
use crate::graph::{Graph, MAX_PORTS, NONE, NOWHERE, Op, OpId, Place, PointerUse, Shape, ValueId};
use crate::plan::{Decision, Folding, Plan};

/// The plan needs more registers and slots than there are, or lets a flag be overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Infeasible;

/// Buffers that last from one allocation to the next.
#[derive(Default)]
pub(crate) struct Allocator {
    state: storage::State,
    exits: Vec<(ValueId, Place)>,
}

impl Allocator {
    /// Replaces `code` with the instructions for `plan`.
    pub fn run(
        &mut self,
        catalog: &Catalog,
        graph: &Graph,
        plan: &Plan,
        code: &mut Code,
    ) -> Result<(), Infeasible> {
        code.clear();
        self.exits.clear();
        self.exits.extend(edges::exits(graph, plan));
        let mut storage = Storage::new(&mut self.state, catalog, graph, plan, &self.exits, code);
        storage.enter(&self.exits)?;
        let mut flag_writers = [NONE; Flags::COUNT];
        for (position, &id) in plan.order.iter().enumerate() {
            let op = &graph.ops[id as usize];
            check_flags(&op.flag_sources, &flag_writers)?;
            op.flags_written
                .positions()
                .for_each(|flag| flag_writers[flag] = id);
            storage.now = position as u32;
            storage.run(id, op, &plan.decisions[id as usize])?;
        }
        check_flags(&graph.flags_out, &flag_writers)?;
        storage.leave(&self.exits)
    }
}

fn check_flags(sources: &[(usize, OpId)], writers: &[OpId]) -> Result<(), Infeasible> {
    if sources
        .iter()
        .all(|&(flag, writer)| writers[flag] == writer)
    {
        Ok(())
    } else {
        Err(Infeasible)
    }
}

impl Storage<'_> {
    fn run(&mut self, id: OpId, op: &Op, decision: &Decision) -> Result<(), Infeasible> {
        let following = self.state.uses.following[self.now as usize];
        let shape = self.cheapest_shape(op, decision, &following);
        let mut registers = [NOWHERE; MAX_PORTS];
        self.begin_instruction();
        // Fixed registers go first, so that nothing else has settled in them.
        for fixed in [true, false] {
            for (port, register) in shape.ports.iter().zip(&mut registers) {
                let Some(input) = port.input.map(usize::from) else {
                    continue;
                };
                if port.allowed.is_power_of_two() == fixed {
                    let value = decision.inputs[input];
                    *register = match port.output.map(|output| op.outputs[usize::from(output)]) {
                        Some(result) if result != value => {
                            let is_needed_later = self.is_needed(value, following[input]);
                            self.fetch_to_overwrite(value, result, port.allowed, is_needed_later)?
                        }
                        _ => self.fetch(value, port.allowed)?,
                    };
                }
            }
        }
        for (value, next_use) in decision.inputs().zip(following) {
            self.advance(value, next_use);
        }
        for pass in [ResultPort::Tied, ResultPort::Fixed, ResultPort::Free] {
            for (port, register) in shape.ports.iter().zip(&mut registers) {
                let Some(output) = port.output else { continue };
                let result = op.outputs[usize::from(output)];
                match (pass, port.input, port.allowed.is_power_of_two()) {
                    (ResultPort::Tied, Some(_), _) => self.define(result, *register),
                    (ResultPort::Fixed, None, true) | (ResultPort::Free, None, false) => {
                        *register = self.take_for_result(result, port.allowed)?;
                        self.define(result, *register);
                    }
                    _ => {}
                }
            }
        }
        self.emit_op(id, op, decision, shape, registers);
        for value in decision.inputs().chain(op.outputs.iter().copied()) {
            self.tidy(value, decision.yields_registers);
        }
        Ok(())
    }

    fn emit_op(
        &mut self,
        id: OpId,
        op: &Op,
        decision: &Decision,
        shape: &Shape,
        registers: [u8; MAX_PORTS],
    ) {
        let mut correction = 0;
        match op.pointer {
            PointerUse::None => {}
            PointerUse::Moves(pointer, step) => self.state.values[pointer as usize].moved += step,
            PointerUse::Follows(pointer, expected) => {
                correction = expected - self.state.values[pointer as usize].moved;
            }
        }
        let slot = shape.folded.map_or(NONE, |fold| {
            self.slot_of(decision.inputs[usize::from(fold.input)])
        });
        let note = code::Note {
            op: id,
            slot,
            correction,
        };
        self.code
            .push(self.catalog, self.graph, shape.template, registers, note);
    }

    /// The shape that needs the fewest copies and loads.
    fn cheapest_shape<'g>(&self, op: &'g Op, decision: &Decision, following: &[u32]) -> &'g Shape {
        let shapes = &op.choices[usize::from(decision.choice)];
        let mut best = (u32::MAX, &shapes[0]);
        for shape in shapes.iter().filter(|_| shapes.len() > 1) {
            let Some(cost) = self.shape_cost(shape, op, decision, following) else {
                continue;
            };
            if cost < best.0 {
                best = (cost, shape);
                if cost == 0 {
                    break;
                }
            }
        }
        best.1
    }

    fn shape_cost(
        &self,
        shape: &Shape,
        op: &Op,
        decision: &Decision,
        following: &[u32],
    ) -> Option<u32> {
        const INSTRUCTION: u32 = 4;
        let mut cost = 0;
        if let Some(fold) = shape.folded {
            let value = decision.inputs[usize::from(fold.input)];
            let next_use = following[usize::from(fold.input)];
            let should_fold = match decision.folding {
                Folding::Always => true,
                Folding::Never => false,
                Folding::ByNextUse => next_use - self.now > self.plan.soon || !self.has_room(value),
            };
            (should_fold && self.can_fold(value, fold)).then_some(())?;
            // Of two values in memory, load the one that is used again.
            cost += u32::from(next_use != NONE);
        }
        for port in &shape.ports {
            let Some(input) = port.input.map(usize::from) else {
                continue;
            };
            let value = decision.inputs[input];
            let register = self.register_of(value);
            let result = port
                .output
                .map(|output| op.outputs[usize::from(output)])
                .filter(|&result| result != value);
            if register == NOWHERE || port.allowed >> register & 1 == 0 {
                cost += INSTRUCTION;
            } else if let Some(result) = result {
                let wanted = self.state.uses.outlooks[result as usize].wanted;
                if self.is_needed(value, following[input]) {
                    cost += INSTRUCTION;
                } else if wanted != NOWHERE && wanted != register {
                    cost += INSTRUCTION / 2;
                }
            }
        }
        Some(cost)
    }
}

#[derive(Clone, Copy)]
enum ResultPort {
    Tied,
    Fixed,
    Free,
}
