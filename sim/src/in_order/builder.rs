//! From a timing to its [`Shape`], by the model's pairing rules.

use std::iter::repeat_n;

use portwise_isa::{FileId, RegisterClass};
use portwise_models::pipeline::{Classes, Forwarding, InOrder, IssueStage};
use portwise_models::timing::{Part, Role, Storage, Timing};
use portwise_models::{MicroOp, Ports};

use super::shape::{Demand, Forwarded, Shape, Use};
use crate::cells::Namer;
use crate::form::Detail;
use crate::port_bound::port_bound;
use crate::{Cause, Form};

pub(super) fn form(core: &InOrder, timing: &Timing, namer: &mut Namer) -> Result<Form, Cause> {
    let mut shape = without_uses(core, timing);
    let loaded = timing.load.as_ref().map_or(0, |load| load.latency.into());
    let start = (loaded - i32::from(timing.load_slack)).max(0);
    add_reads(&mut shape, timing, start, namer)?;
    add_writes(&mut shape, core, timing, start, namer)?;
    shape.cells = namer.cells();
    let (latency, load_latency) = match (shape.latency(), start as u32) {
        _ if shape.is_store => (0, 0),
        (total, 0) if shape.is_load => (0, total),
        (total, start) => (total.saturating_sub(start), start),
    };
    let mut uops: Vec<MicroOp> = shape.queued.iter().flat_map(held_ports).collect();
    uops.extend(held_ports(&shape.entry));
    uops.extend(held_slots(&core.issue, &shape.entry));
    Ok(Form {
        uops,
        narrowed: Default::default(),
        slots: 1,
        latency,
        load_latency,
        detail: Detail::InOrder(Box::new(shape)),
    })
}

/// An access happens at the first turn, and the operation at the last.
fn without_uses(core: &InOrder, timing: &Timing) -> Shape {
    let access = timing.store.as_ref().or(timing.load.as_ref());
    let is_prefetch = access.is_none() && timing.unit.is_some_and(|unit| unit.accesses_memory);
    let classes = [
        (true, timing.unit.map_or(Classes::NONE, |unit| unit.class)),
        (timing.load.is_some() || is_prefetch, Classes::LOAD),
        (timing.store.is_some(), Classes::STORE),
        (timing.decoding.is_branch, Classes::JUMP),
    ];
    let classes = classes.iter().filter(|(holds, _)| *holds);
    let classes = classes.fold(Classes::ANY, |all, &(_, class)| all | class);
    let mut uops: Vec<MicroOp> = timing.access_uops().copied().collect();
    uops.extend(core.load_uops().iter().filter(|_| is_prefetch));
    let result = timing.outputs.iter().find_map(|it| it.storage.register());
    let operation = |stage: &IssueStage, uops| {
        let plain = demand(stage, classes, uops, timing.cycles);
        Demand {
            forwarded: forwarded(stage.forwarding, timing),
            file: result
                .and_then(|it| FileId::of(it.class))
                .unwrap_or_default(),
            refuses: if timing.is_first {
                Classes::ANY
            } else {
                plain.refuses
            },
            ..plain
        }
    };
    let is_queued = timing.unit.is_some_and(|unit| unit.is_queued);
    let (entry, queued) = match core.queue.as_ref().filter(|_| is_queued) {
        Some(queue) => {
            let cycles = if access.is_some() || is_prefetch {
                timing.cycles
            } else {
                1
            };
            let queued = operation(&queue.issue, timing.uops.clone());
            (demand(&core.issue, classes, uops, cycles), Some(queued))
        }
        None => {
            uops.extend(&timing.uops);
            (operation(&core.issue, uops), None)
        }
    };
    Shape {
        entry,
        queued,
        always_leaves: timing.decoding.is_always_taken,
        is_load: timing.store.is_none() && (timing.load.is_some() || is_prefetch),
        is_store: timing.store.is_some(),
        bytes: access.map_or(0, |access| access.bytes),
        cells: 0,
    }
}

fn forwarded(rule: Forwarding, timing: &Timing) -> Forwarded {
    let is_arithmetic = timing.unit.is_some_and(|unit| unit.shares_accumulator);
    match rule {
        Forwarding::Never => Forwarded::Kept,
        _ if timing.forwards => Forwarded::Replaced,
        Forwarding::UntilNextArithmetic if is_arithmetic => Forwarded::Lost,
        _ => Forwarded::Kept,
    }
}

/// µops that do not fit one cycle are spread over as many rounds as their ports need.
fn demand(stage: &IssueStage, classes: Classes, mut uops: Vec<MicroOp>, cycles: u8) -> Demand {
    let starts = uops.iter().map(|uop| MicroOp::on(uop.ports));
    let rounds = match uops.len() {
        0 | 1 => 1,
        _ => port_bound(starts).cycles.ceil() as u8,
    };
    let cycles = cycles.saturating_mul(rounds);
    let classes = classes
        | if cycles > 1 {
            Classes::MULTI_CYCLE
        } else {
            Classes::NONE
        };
    let mut demand = Demand {
        cycles: cycles.into(),
        classes,
        refuses: stage.refused_by(classes),
        ..Demand::default()
    };
    uops.sort_by_key(|uop| (uop.ports.len(), uop.ports));
    // Only what finds a port in an empty cycle is kept, so that the instruction can always issue.
    let mut taken = Ports::NONE;
    for alike in uops.chunk_by(|a, b| a.ports == b.ports) {
        let (ports, count) = (alike[0].ports, alike.len().div_ceil(rounds.into()));
        let busy: usize = alike.iter().map(|uop| usize::from(uop.busy)).sum();
        let uop = MicroOp::new(ports, u8::try_from(busy / count).unwrap_or(u8::MAX));
        for _ in 0..count {
            let Some(port) = (ports - taken).last() else {
                break;
            };
            taken |= Ports::only(port);
            match ports.len() == 1 && uop.busy == 0 {
                true => demand.ports |= ports,
                false => demand.choices.push(uop),
            }
        }
    }
    demand
}

fn is_general(storage: Storage) -> bool {
    (storage.register()).is_some_and(|register| register.class == RegisterClass::General)
}

/// General registers and flags stay before the queue.
fn side(shape: &mut Shape, storage: Storage) -> &mut Demand {
    match &mut shape.queued {
        Some(queued) if storage.register().is_some() && !is_general(storage) => queued,
        _ => &mut shape.entry,
    }
}

/// The operation comes `start` cycles after issue, which is when its load has arrived.
fn add_reads(
    shape: &mut Shape,
    timing: &Timing,
    start: i32,
    namer: &mut Namer,
) -> Result<(), Cause> {
    for input in &timing.inputs {
        let start = if input.role == Role::Address {
            0
        } else {
            start
        };
        let read = Use {
            name: namer.name(input.storage)?,
            delay: -start - i32::from(input.slack),
        };
        let demand = side(shape, input.storage);
        match input.role {
            Role::Accumulator => demand.accumulator.push(read),
            Role::Operand | Role::Address => demand.reads.push(read),
        }
    }
    // Nothing is renamed, so a part is merged into the old value of its register.
    for output in timing
        .outputs
        .iter()
        .filter(|each| each.storage.part() != Part::Whole)
    {
        side(shape, output.storage).reads.push(Use {
            name: namer.name(output.storage)?,
            delay: 1 - start - i32::from(output.latency.max(1)),
        });
    }
    Ok(())
}

fn add_writes(
    shape: &mut Shape,
    core: &InOrder,
    timing: &Timing,
    start: i32,
    namer: &mut Namer,
) -> Result<(), Cause> {
    let way_back = core
        .queue
        .as_ref()
        .filter(|_| !shape.is_load && !shape.is_store);
    for output in &timing.outputs {
        let start = if output.role == Role::Address {
            0
        } else {
            start
        };
        let (name, delay) = (
            namer.name(output.storage)?,
            start + i32::from(output.latency),
        );
        match shape.queued.as_mut().zip(way_back) {
            Some((queued, queue)) if is_general(output.storage) => {
                let delay = delay + i32::from(queue.to_general_latency) - 1;
                queued.writes.push(Use { name, delay });
            }
            _ => side(shape, output.storage).writes.push(Use { name, delay }),
        }
    }
    if !core.issue.pairs_same_destination {
        let writes = shape.entry.writes.iter();
        shape.entry.exclusive_writes = writes.take_while(|write| !write.name.is_flags()).count();
    }
    Ok(())
}

/// A µop for each cycle of each port that it holds.
fn held_ports(demand: &Demand) -> impl Iterator<Item = MicroOp> {
    let fixed = demand.ports.iter().map(Ports::only).map(MicroOp::on);
    let later = |uop: MicroOp| repeat_n(MicroOp::on(uop.ports), demand.cycles as usize - 1);
    let uops = fixed.chain(demand.choices.iter().copied());
    uops.flat_map(move |uop| [uop].into_iter().chain(later(uop)))
}

/// One that must come first takes the oldest slot, and all of each cycle but its last.
fn held_slots(stage: &IssueStage, demand: &Demand) -> Vec<MicroOp> {
    let (slots, cycles) = (stage.slots.iter().copied(), demand.cycles as usize);
    if demand.refuses.intersects(Classes::ANY) {
        let counts = [cycles].into_iter().chain(std::iter::repeat(cycles - 1));
        let hold = |(slot, count)| repeat_n(MicroOp::on(Ports::only(slot)), count);
        slots.zip(counts).flat_map(hold).collect()
    } else {
        let any = MicroOp::on(slots.collect());
        vec![any; if any.ports.is_empty() { 0 } else { cycles }]
    }
}
