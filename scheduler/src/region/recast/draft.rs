//! Finds the registers and the room for a recast loop, and writes its first version.

use portwise_isa::{FileId, Instruction, Register, RegisterClass, RegisterSet};

use super::pass::Pass;
use super::writer::{Lines, Writer, with_parked, without_parked};
use super::{Countdown, Guards, Recast, Room, Shape, Spare, Widths};
use crate::Unrollable;
use crate::catalog::Catalog;
use crate::facts::{Growth, HIGH_HALF, Live};
use crate::lift::{self, StraightCode, whole};
use crate::region::layout::Layout;
use crate::target::Move;

/// A recast loop, and a body to start searching from.
pub(in crate::region) type Draft = (Recast, StraightCode);

pub(in crate::region) struct Drafter<'a> {
    pub(super) layout: &'a Layout<'a>,
    pub(super) source: &'a StraightCode,
    widths: Widths,
    pub(super) at_head: Live,
    /// By the whole loop, its branch included.
    touched: RegisterSet,
    written: RegisterSet,
    /// The registers that keep exactly their use.
    pub(super) kept: RegisterSet,
    most_stack: u32,
}

impl<'a> Drafter<'a> {
    pub fn new(layout: &'a Layout<'a>, most_stack: u32) -> Result<Self, Unrollable> {
        let ([source], true) = (&layout.stretches[..], layout.is_one_stretch()) else {
            return Err(Unrollable::NotOneStretch);
        };
        let effects = &layout.facts.effects[layout.region.range.clone()];
        let mut at_head = source.live_out.clone();
        for effects in effects.iter().rev().skip(1) {
            at_head.step_back(source.architecture, effects);
        }
        let set = source.architecture.instruction_set();
        let special = [Some(set.stack_pointer), set.program_counter];
        let bases = layout.spare_slots.iter().map(|it| it.address.base);
        let kept = special.into_iter().chain(bases).flatten();
        Ok(Self {
            layout,
            source,
            widths: Widths::of(source).ok_or(Unrollable::MixedEncodings)?,
            at_head,
            touched: lift::touched(effects),
            written: (effects
                .iter()
                .flat_map(|it| &it.writes)
                .map(|it| it.register))
            .collect(),
            kept: kept.chain(layout.kept_in(&layout.ranges[0])).collect(),
            most_stack,
        })
    }

    pub(super) fn registers(&self, file: FileId) -> impl Iterator<Item = Register> {
        let all = self.source.architecture.instruction_set().files[file].registers();
        let usable = self.layout.free_registers(&Live::default()) - self.kept;
        all.filter(move |&it| usable.contains(it))
            .map(|it| self.widths.whole(it))
    }

    /// The registers that neither the loop nor anything after it has a use for.
    fn idle(&self, file: FileId) -> impl Iterator<Item = Register> {
        let is_idle =
            |&it: &Register| !self.touched.contains(it) && !self.widths.is_live(&self.at_head, it);
        self.registers(file).filter(is_idle)
    }

    /// The file in which the loop does most of its work.
    fn main_file(&self) -> FileId {
        match self.widths.vector_bytes {
            Some(_) => FileId::Vector,
            None => FileId::General,
        }
    }

    pub fn lacks_registers(&self) -> bool {
        self.idle(self.main_file()).next().is_none()
    }

    pub fn can_spill(&self) -> bool {
        let drafts = self.in_place();
        drafts.iter().any(|it| !it.0.spare_slots.is_empty())
    }

    fn countdown(&self) -> Result<(Countdown, Spare), Unrollable> {
        let code = &self.layout.facts.function.instructions[self.layout.region.range.clone()];
        let countdown = Countdown::of(self.source.idioms(), code).ok_or(Unrollable::NotCounted)?;
        let dead = self
            .registers(FileId::General)
            .filter(|&it| !self.widths.is_live(&self.at_head, it));
        let spare = dead.map(|register| Spare {
            register,
            is_idle: !self.touched.contains(register),
        });
        let spare = spare.min_by_key(|it| !it.is_idle);
        match () {
            _ if !self.layout.is_entered_from_above() => Err(Unrollable::EnteredByJump),
            _ if !self.at_head.flags.is_empty() => Err(Unrollable::CarriesFlags),
            _ => Ok((countdown, spare.ok_or(Unrollable::NoCounter)?)),
        }
    }

    /// The most passes that the loop makes, if the function shows that.
    pub fn check_unrolling(&self) -> Result<Option<u64>, Unrollable> {
        let (Countdown { counter, step, .. }, _) = self.countdown()?;
        let span = (self.layout.facts).span_of(self.layout.region.range.start, counter);
        Ok(span.map(|it| it / step.unsigned_abs() + 1))
    }

    /// The loop in its place, with more room than the source gives it.
    pub fn in_place(&self) -> Vec<Draft> {
        let lines = self.source.instructions.iter().zip(&self.source.accesses);
        let draft = |recast: Recast| {
            let lines = lines.clone().flat_map(|(instruction, accesses)| {
                with_parked(&recast, instruction.clone(), accesses.clone())
            });
            let live = without_parked(&recast, &self.source.live_out);
            let body = self.code(lines.collect(), live);
            (recast, body)
        };
        let recasts = self.layout.takes_a_prologue().then(|| self.recasts(None));
        recasts.into_iter().flatten().map(draft).collect()
    }

    pub fn unrolled(&self, catalog: &mut Catalog, shape: Shape) -> Vec<Draft> {
        let Ok((countdown, spare)) = self.countdown() else {
            return Vec::new();
        };
        let sure = shape.passes + shape.stages - 1;
        let Some(guards) = countdown.guards(self.source.idioms(), spare, shape.passes, sure) else {
            return Vec::new();
        };
        let pass = Pass::of(self.source, &self.at_head, self.kept, sure);
        let accesses = self.layout.accesses_in_passes(sure, shape.passes);
        let recasts = self.recasts(Some((shape, guards))).into_iter();
        recasts
            .filter_map(|recast| {
                let writer = Writer {
                    drafter: self,
                    pass: &pass,
                    accesses: &accesses,
                };
                match shape.stages {
                    1 => writer.repeated(recast, shape.passes),
                    _ => writer.staged(catalog, recast, shape),
                }
            })
            .collect()
    }

    /// One that parks no register, and one that parks all it can.
    fn recasts(&self, unrolled: Option<(Shape, Guards)>) -> Vec<Recast> {
        let (architecture, idioms) = (self.source.architecture, self.source.idioms());
        let spare = unrolled.as_ref().map(|it| it.1.spare);
        let counter = spare.filter(|it| it.is_idle).map(|it| it.register);
        let mut idle = self.idle(FileId::General).filter(|&it| Some(it) != counter);
        let mut widths = self.widths;
        let needs_scratch = idioms.abilities().scratch_pointer.is_some();
        widths.style.scratch_pointer = needs_scratch.then(|| idle.next()).flatten();
        let can_reach_slots = !needs_scratch || widths.style.scratch_pointer.is_some();
        let wants_alignment = widths.vector_bytes.is_some() && self.at_head.flags.is_empty();
        let slot_bytes = widths
            .vector_bytes
            .unwrap_or(architecture.stack_pointer().bytes);
        let growth = self
            .layout
            .facts
            .frame_can_grow(self.layout.region.range.start);
        let pointer = idle.next().filter(|_| wants_alignment);
        let is_unwound = growth == Some(Growth::Unwound);
        let mut room = Room::new(
            architecture,
            pointer,
            slot_bytes,
            self.most_stack,
            is_unwound,
        );
        let mut trial = self.source.instructions.clone();
        if growth.is_none() || !can_reach_slots || !room.lower(&mut trial, self.most_stack.into()) {
            (room.capacity, room.pointer) = (0, None);
        }
        let taken = [counter, widths.style.scratch_pointer, room.pointer];
        let pinned = self.kept | taken.into_iter().flatten().collect();
        let mut parkable = self.parkable();
        let closing = unrolled
            .iter()
            .flat_map(|it| &it.1.again)
            .map(Instruction::effects);
        let asked = lift::touched(&Vec::from_iter(closing));
        parkable.retain(|&it| !asked.contains(it));
        // Some of the room is for the loop's own values.
        parkable.truncate(room.capacity - room.capacity / 4);
        let choices = [Some(Vec::new()), (!parkable.is_empty()).then_some(parkable)];
        let recast = |parked: Vec<Register>| {
            let spare = (parked.len()..room.capacity).map(|it| room.slot(it, slot_bytes, true));
            let slots = parked.iter().enumerate();
            Recast {
                unrolled: unrolled.clone(),
                widths,
                restored: match unrolled {
                    Some(_) => RegisterSet::ALL,
                    None => self.layout.live_at_exit(),
                },
                pinned,
                spare_slots: self
                    .layout
                    .spare_slots
                    .iter()
                    .cloned()
                    .chain(spare)
                    .collect(),
                parked: slots
                    .map(|(number, &it)| (it, room.slot(number, it.bytes, false)))
                    .collect(),
                room: room.clone(),
                fill: None,
                drain: None,
            }
        };
        choices.into_iter().flatten().map(recast).collect()
    }

    /// The registers whose values could wait in memory, those that the loop never reads first.
    fn parkable(&self) -> Vec<Register> {
        let (facts, range) = (self.layout.facts, &self.layout.region.range);
        let set = self.source.architecture.instruction_set();
        let tops = facts.live_tops_after(range.end - 2);
        let addressing = facts.effects[range.clone()]
            .iter()
            .flat_map(|it| &it.memory);
        let addressing = addressing
            .flat_map(|it| [it.address.base, it.address.index])
            .flatten();
        let walked = set.frame_pointers.iter().copied().chain(set.link_register);
        let staying = self.written
            | addressing.chain(walked).collect()
            | lift::touched([&facts.effects[range.end - 1]]);
        let has_more = |it: Register| {
            let is_wider = self.at_head.halves(whole(it)) & HIGH_HALF != 0
                && it.bytes < self.source.architecture.register_bytes(it.class);
            let has_top = it.number().is_some_and(|number| tops.contains(number));
            it.class == RegisterClass::Vector
                && !self.widths.style.is_legacy
                && (is_wider || has_top)
        };
        let is_folded = |it: Register| {
            let load = self.widths.build(Move::Load(it));
            self.source.idioms().as_move(&load).is_some()
        };
        let mut found: Vec<_> = (self.registers(self.main_file()))
            .filter(|&it| self.widths.is_live(&self.at_head, it) && !staying.contains(it))
            .filter(|&it| !has_more(it) && (!self.touched.contains(it) || is_folded(it)))
            .collect();
        found.sort_by_key(|&it| self.touched.contains(it));
        found
    }

    pub(super) fn code(&self, lines: Lines, live_out: Live) -> StraightCode {
        let (instructions, accesses) = lines.into_iter().unzip();
        StraightCode {
            architecture: self.source.architecture,
            instructions,
            accesses,
            live_out,
        }
    }
}
