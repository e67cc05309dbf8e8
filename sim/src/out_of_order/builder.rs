//! From a timing to its [`Shape`].

use portwise_isa::{Register, RegisterClass, RegisterFile};
use portwise_models::MicroOp;
use portwise_models::pipeline::OutOfOrder;
use portwise_models::timing::{
    Access, Domain, MOST_UOPS, Output, Part, Piece, Role, Storage, Timing, Width,
};

use super::buses::Bus;
use super::shape::{Origin, Pool, Read, Shape, Stage, Transfer, Update, Write};
use crate::cells::{Name, Namer};
use crate::form::Detail;
use crate::{Cause, Form};

pub(super) fn form(core: &OutOfOrder, timing: &Timing, namer: &mut Namer) -> Result<Form, Cause> {
    let mut shape = Builder {
        core,
        timing,
        namer,
    }
    .shape()?;
    shape.refresh();
    // Only a whole register can be shared.
    let is_free = timing.is_move && timing.outputs.iter().all(is_in_one_piece);
    let operation = shape
        .stages
        .iter()
        .map(|stage| stage.uop)
        .filter(|_| !is_free);
    let update = shape.update.map(|_| MicroOp::on(core.wiring.alu));
    Ok(Form {
        uops: operation
            .chain(timing.access_uops().copied())
            .chain(update)
            .collect(),
        narrowed: Default::default(),
        slots: timing.slots.into(),
        latency: if is_free { 0 } else { timing.latency.into() },
        load_latency: shape.load.map_or(0, |load| load.latency.into()),
        detail: Detail::OutOfOrder(shape),
    })
}

fn is_in_one_piece(output: &Output) -> bool {
    !matches!(output.storage, Storage::Register(piece) if piece.count > 1)
}

struct Builder<'a> {
    core: &'a OutOfOrder,
    timing: &'a Timing<'a>,
    namer: &'a mut Namer,
}

impl<'a> Builder<'a> {
    fn shape(mut self) -> Result<Shape, Cause> {
        let (core, timing) = (self.core, self.timing);
        let (reads, stages, update) = (self.reads()?, stages(timing), self.update()?);
        let writes = self.results().map(|output| self.write(output));
        let writes: Vec<Write> = writes.collect::<Result<_, _>>()?;
        let result = self.results().find_map(|output| output.storage.register());
        let pool = match result.map(|register| register.class) {
            Some(RegisterClass::General) => Pool::General,
            Some(_) => Pool::Vector,
            None => Pool::Unlimited,
        };
        let (origin, bypass) = self.domain();
        // Behind a waiting queue, conflicts are the steering's business.
        // Of a longer sequence it is not known when each µop ends.
        let is_direct = matches!(&*stages, [first] | [first, _]
            if !first.uop.ports.is_within(core.wiring.queued));
        let bus = Bus::of(&core.back_end, pool, origin, timing.latency);
        let bus = bus.filter(|_| is_direct && !writes.is_empty());
        let mut names =
            (reads.iter().map(|read| read.name)).chain(writes.iter().map(|write| write.name));
        let has_part = names.any(|name| name.part != Part::Whole);
        let reads_both_flag_groups = reads.iter().filter(|read| read.name.is_flags()).count() == 2;
        let is_load_apart = timing.slots > stages.len() as u8 + u8::from(timing.store.is_some());
        let store_data = timing.store.iter().flat_map(|store| &store.uops[1..]);
        Ok(Shape {
            plain: None,
            latency: timing.latency,
            bypass,
            origin,
            bus,
            load: timing
                .load
                .as_ref()
                .map(|load| self.transfer(load))
                .transpose()?,
            load_slack: timing.load_slack,
            store: timing
                .store
                .as_ref()
                .map(|store| self.transfer(store))
                .transpose()?,
            store_data: store_data.copied().collect(),
            update,
            slots: timing.slots,
            together: 1 + u8::from(timing.slots > timing.decoding.slots),
            is_load_apart: timing.load.is_some() && !stages.is_empty() && is_load_apart,
            pool,
            closes: timing.closes,
            fence: timing.fence,
            is_move: timing.is_move
                && reads.len() == 1
                && writes.len() == 1
                && self.results().all(is_in_one_piece),
            passes_flags: timing.passes_flags,
            stack_change: timing.stack_change,
            is_irregular: has_part
                || update.is_some()
                || timing.fence.is_some()
                || timing.stack_change != 0
                || (reads_both_flag_groups && core.renamer.merges_flags),
            cells: self.namer.cells(),
            decoding: timing.decoding,
            stages,
            reads: reads.into(),
            writes: writes.into(),
        })
    }

    /// Where its results come from, and the delay of inputs from each [`Origin`].
    fn domain(&self) -> (Origin, [u8; Origin::COUNT]) {
        let (bypass, timing) = (self.core.bypass, self.timing);
        let origin = match timing.domain {
            _ if timing.folds => Origin::Folded,
            _ if timing.is_remote => Origin::Remote,
            _ if timing.uops.is_empty() && timing.load.is_some() => Origin::Load,
            _ if timing.uops.is_empty() => Origin::Neutral,
            Domain::Neutral => Origin::Neutral,
            Domain::Vector => Origin::Vector,
            Domain::Float => Origin::Float,
        };
        let mut delays = [0; Origin::COUNT];
        delays[Origin::Folded as usize] = timing.delays.folded;
        if origin != Origin::Remote && !timing.is_move {
            delays[Origin::Remote as usize] = self.core.remote_bypass;
        }
        let crossing = |to, cycles: u8| cycles * u8::from(origin == to);
        let from_float = crossing(Origin::Vector, bypass.float_to_vector);
        let from_vector = crossing(Origin::Float, bypass.vector_to_float);
        delays[Origin::Float as usize] = timing.delays.float.saturating_add(from_float);
        delays[Origin::Vector as usize] = timing.delays.vector.saturating_add(from_vector);
        (origin, delays)
    }

    /// What the operation writes.
    fn results(&self) -> impl Iterator<Item = &'a Output> + use<'a> {
        self.timing
            .outputs
            .iter()
            .filter(|output| output.role != Role::Address)
    }

    fn write(&mut self, output: &Output) -> Result<Write, Cause> {
        Ok(Write {
            name: self.namer.name(output.storage)?,
            latency: output.latency,
        })
    }

    fn reads(&mut self) -> Result<Vec<Read>, Cause> {
        let (timing, renamer) = (self.timing, &self.core.renamer);
        let mut reads = Vec::with_capacity(timing.inputs.len() + 1);
        for input in timing.operands() {
            reads.push(Read {
                name: self.namer.name(input.storage)?,
                slack: input.slack,
            });
        }
        // A part that is not renamed apart is merged into the old value of its register.
        for output in self.results() {
            let name = self.namer.name(output.storage)?;
            let merges = match name.part {
                Part::Low => !renamer.renames_low_parts,
                Part::High => !renamer.renames_high_bytes,
                Part::Whole => output.storage.part() != Part::Whole,
            };
            if merges && !reads.iter().any(|read| read.name == name) {
                reads.push(Read {
                    name,
                    slack: i16::from(output.latency.max(1)) - 1,
                });
            }
        }
        Ok(reads)
    }

    fn update(&mut self) -> Result<Option<Update>, Cause> {
        let timing = self.timing;
        let Some(base) = timing
            .outputs
            .iter()
            .find(|each| each.role == Role::Address)
        else {
            return Ok(None);
        };
        let mut reads = [Name::UNWRITTEN; 2];
        let inputs = timing
            .inputs
            .iter()
            .filter(|each| each.role == Role::Address);
        for (read, input) in reads.iter_mut().zip(inputs) {
            *read = self.namer.name(input.storage)?;
        }
        let write = self.write(base)?;
        Ok(Some(Update { reads, write }))
    }

    fn transfer(&mut self, access: &Access) -> Result<Transfer, Cause> {
        let (memory, timing, address) = (&self.core.memory, self.timing, &access.address);
        let mut name = |register: Option<Register>| match register {
            Some(register) => self.namer.name(Storage::Register(Piece::whole(register))),
            None => Ok(Name::UNWRITTEN),
        };
        let is_simple =
            access.width == Width::General && address.index.is_none() && address.segment.is_none();
        let is_plain = timing.uops.is_empty() || timing.store.is_some() || memory.renames_operands;
        let is_renamed_anyway = memory.renames_any_address
            && access.width == Width::General
            && address.segment.is_none();
        let is_near = address.symbol.is_none()
            && (0..memory.pointer_chase_below.into()).contains(&address.displacement);
        Ok(Transfer {
            base: name(address.base)?,
            index: name(address.index)?,
            uop: access.uops[0],
            bytes: access.bytes.min(RegisterFile::MAX_BYTES as u32) as u8,
            latency: access.latency,
            forwarding: memory.forwarding[access.width as usize],
            may_chase: is_simple && is_near,
            may_rename: memory.renaming.is_some()
                && memory.renamed_sizes.contains(&access.bytes)
                && !timing.is_unrenamed
                && (is_simple && address.base.is_some() || is_renamed_anyway)
                && is_plain,
            is_on_stack: access.is_on_stack && address.index.is_none(),
            is_indexed: address.index.is_some(),
            is_located: timing
                .store
                .as_ref()
                .is_none_or(|store| store.address == *address),
        })
    }
}

/// Spreads the µops evenly, the last one cycle before the last result.
fn stages(timing: &Timing) -> Box<[Stage]> {
    let latencies = timing.outputs.iter().map(|output| output.latency);
    let slowest = latencies.fold(timing.latency, u8::max);
    let count = (timing.uops.len() * usize::from(timing.cycles)).min(MOST_UOPS);
    let (span, gaps) = (usize::from(slowest.max(1)) - 1, count.max(2) - 1);
    let due = |position: usize| (position * span / gaps) as u8;
    let stage = |(position, &uop): (usize, &MicroOp)| Stage {
        uop,
        due: due(position),
        latency: match count - position {
            1 if position == 0 => timing.latency,
            1 => 1,
            _ => (due(position + 1) - due(position)).max(1),
        },
    };
    timing
        .uops
        .iter()
        .cycle()
        .take(count)
        .enumerate()
        .map(stage)
        .collect()
}
