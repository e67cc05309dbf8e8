//! One instruction as an operation: its inputs, its results and its arrangements.

use portwise_isa::{Effects, Instruction, Operand};

use super::super::bindings::{self, Usage};
use super::super::order::Touch;
use super::super::{Freedom, whole};
use super::{Afterwards, Builder};
use crate::binding::{Binding, Draft, MAX_BINDINGS};
use crate::facts::{Access, BOTH_HALVES, HIGH_HALF, LOW_HALF, assignments, covered_halves, halves};
use crate::graph::{Arrangement, Op, PointerUse};
use crate::index::{OpId, ValueId};
use crate::target::Liberties;
use crate::{Failure, Reason};

/// A pointer that moves in place is touched as two halves: which pointer it is, and how far it has
/// moved. A use as a base needs only the first, since its displacement can make up for the second.
const IDENTITY: u8 = LOW_HALF;
const DISTANCE: u8 = HIGH_HALF;

/// Pointers that move further than this stay in order with their uses, so that displacements fit.
const MAX_STEP: i64 = 1 << 16;

impl Builder<'_, '_> {
    pub(super) fn operation(
        &mut self,
        instruction: &Instruction,
        accesses: &[Access],
        afterwards: &Afterwards,
    ) -> Result<(), Failure> {
        let freed = self
            .idioms
            .with_free_registers(instruction)
            .filter(|_| self.setting.freedom != Freedom::Reorder);
        let instruction = freed.as_ref().unwrap_or(instruction);
        let far = self.with_far_reach(instruction);
        let instruction = far.as_ref().unwrap_or(instruction);
        let effects = instruction.effects_on_any_core();
        let id = self.graph.ops.next_id();
        let mut usages =
            bindings::usages(instruction, &effects, &|register| self.is_pinned(register));
        if usages.len() > MAX_BINDINGS
            || !usages.is_empty() && self.idioms.register_limits(instruction).is_none()
        {
            return Err(self.failure(Reason::EntangledRegisters));
        }
        let template = bindings::template(instruction, &effects, &mut usages);
        let mut op = Op {
            source: self.source,
            flags_written: effects.flags_written,
            location: accesses
                .first()
                .map(|access| access.location)
                .unwrap_or_default(),
            ..Op::default()
        };
        let mut bindings = Vec::new();
        let mut results = Vec::new();
        for usage in &usages {
            let (input, output) =
                self.bound_values(id, &mut op, instruction, &effects, usage, afterwards)?;
            let position = |values: &mut Vec<ValueId>, value| {
                values.push(value);
                values.len() as u8 - 1
            };
            bindings.push(Binding {
                input: input.map(|value| position(&mut op.inputs, value)),
                output: output.map(|value| position(&mut op.outputs, value)),
                allowed: usage.allowed,
            });
            results.extend(output.map(|value| (whole(usage.register), value)));
        }
        self.registers.extend(results);
        let flags_are_dead = !effects.flags_written.intersects(afterwards.flags);
        let is_in_place = op.outputs.iter().any(|output| op.inputs.contains(output));
        let is_plain = !is_in_place
            && usages
                .iter()
                .all(|usage| usage.written == 0 || usage.replaced != 0);
        op.choices = self.choices(
            Draft {
                instruction: template,
                bindings,
                folded: None,
            },
            is_plain,
            flags_are_dead,
        )?;
        self.note_pinned(id, &effects);
        self.memory
            .extend(accesses.iter().map(|&access| (id, access)));
        self.flag_uses.push((effects.flags_read, afterwards.flags));
        let is_sum =
            is_plain && flags_are_dead && accesses.is_empty() && self.idioms.is_sum(instruction);
        self.sum_kinds.push(is_sum.then_some(instruction.opcode));
        self.graph.ops.push(op);
        Ok(())
    }

    /// Keeps an access in order with its pointer's steps, unless it has an encoding for every place among them.
    pub(super) fn hold_short_accesses(&mut self) {
        let (ops, code) = (&self.graph.ops, &self.stretch.instructions);
        for (_, history) in self.histories.entries_mut() {
            let mut places = vec![0];
            for touch in &history.touches {
                if let (PointerUse::Moves(_, step), DISTANCE) =
                    (&ops[touch.op].pointer, touch.written)
                {
                    places.push(places[places.len() - 1] + step);
                }
            }
            for touch in history
                .touches
                .iter_mut()
                .filter(|it| it.read == IDENTITY && places.len() > 1)
            {
                let op = &ops[touch.op];
                let (&PointerUse::Follows(_, expected), Some(source)) = (&op.pointer, op.source)
                else {
                    continue;
                };
                let reaches_from = |place: &i32| {
                    let mut access = code[source].clone();
                    for operand in &mut access.operands {
                        if let Operand::Memory(address) = operand {
                            address.displacement += i64::from(expected - place);
                        }
                    }
                    self.idioms.reaches(&access)
                };
                if !places.iter().all(reaches_from) {
                    touch.read = BOTH_HALVES;
                }
            }
        }
    }

    /// The instruction in an encoding that can be given any register, if it may have that.
    fn with_far_reach(&self, instruction: &Instruction) -> Option<Instruction> {
        (self.vectors.has_far_registers && self.setting.freedom != Freedom::Reorder)
            .then_some(())?;
        let far = self.idioms.with_far_reach(instruction)?;
        (self.setting.extensions.allow(&far) && self.catalog.model.supports(&far).is_ok())
            .then_some(far)
    }

    /// The value that a binding reads and the one that it writes, which are the same for a change in place.
    fn bound_values(
        &mut self,
        id: OpId,
        op: &mut Op,
        instruction: &Instruction,
        effects: &Effects,
        usage: &Usage,
        afterwards: &Afterwards,
    ) -> Result<(Option<ValueId>, Option<ValueId>), Failure> {
        let register = usage.register;
        let abilities = self.idioms.abilities();
        let whole_bytes = self.stretch.architecture.register_bytes(register.class);
        let is_by_halves = abilities.writes_by_halves(register.class);
        let is_partial = if is_by_halves {
            usage.replaced != BOTH_HALVES
        } else {
            usage.replaced == 0
        };
        let live = afterwards
            .written
            .iter()
            .find(|each| each.0 == whole(register))
            .map_or(0, |each| each.1);
        let is_defined = register.number().is_some()
            || self.registers.contains_key(&whole(register))
            || self
                .setting
                .floating
                .iter()
                .any(|(each, _)| each.same_whole(register));
        let keeps_rest =
            usage.written != 0 && is_partial && live & !usage.replaced != 0 && is_defined;
        let input = if usage.read != 0 || keeps_rest {
            Some(self.read(register)?)
        } else {
            None
        };
        let mut touch = Touch {
            op: id,
            read: if is_by_halves {
                usage.read
            } else {
                BOTH_HALVES
            },
            written: 0,
        };
        if let Some(value) = input {
            let history = &mut self.histories[value];
            let is_correctable = |limit: i64| {
                let mut addresses = instruction
                    .operands
                    .iter()
                    .filter_map(|each| each.address());
                addresses.all(|address| address.displacement.abs() < limit)
            };
            if usage.is_base_only()
                && usage.bytes == whole_bytes
                && matches!(op.pointer, PointerUse::None)
                && abilities
                    .correctable_displacement
                    .is_some_and(is_correctable)
            {
                (op.pointer, touch.read) = (PointerUse::Follows(value, history.moved), IDENTITY);
            }
            let step = (abilities.correctable_displacement.is_some() && usage.written != 0)
                .then(|| pointer_step(instruction, effects))
                .flatten();
            if !history.is_shared
                && usage.written != 0
                && (is_by_halves && is_partial || step.is_some())
            {
                touch.written = if is_by_halves {
                    usage.written
                } else {
                    DISTANCE
                };
                if let Some(step) = step {
                    history.moved += step;
                    op.pointer = PointerUse::Moves(value, step);
                }
                history.touches.push(touch);
                let changed = &mut self.graph.values[value];
                (changed.is_mutable, changed.bytes) = (true, whole_bytes);
                return Ok((input, input));
            }
            touch.read |= if keeps_rest { BOTH_HALVES } else { 0 };
            history.touches.push(touch);
        }
        if usage.written == 0 {
            return Ok((input, None));
        }
        let bytes = if abilities.has_narrow_values && !is_partial {
            usage.bytes
        } else {
            whole_bytes
        };
        let output = self.new_value(register, bytes, Some(id));
        let starts_in_place = is_by_halves && is_partial && input.is_none();
        let written = if starts_in_place {
            usage.written
        } else {
            BOTH_HALVES
        };
        self.histories[output].touches.push(Touch {
            op: id,
            read: 0,
            written,
        });
        self.graph.values[output].is_mutable = starts_in_place;
        Ok((
            if starts_in_place { Some(output) } else { input },
            Some(output),
        ))
    }

    fn choices(
        &mut self,
        draft: Draft,
        is_plain: bool,
        flags_are_dead: bool,
    ) -> Result<Vec<Vec<Arrangement>>, Failure> {
        let first = Arrangement {
            template: self.look_up(&draft.instruction)?,
            bindings: draft.bindings.clone(),
            folded: None,
        };
        if !is_plain || draft.bindings.is_empty() {
            return Ok(vec![vec![first]]);
        }
        let liberties = Liberties {
            folds: self.setting.freedom == Freedom::Respill,
            swaps_floats: self.setting.swaps_floats,
            flags_are_dead,
        };
        let has_inputs = draft.bindings.iter().any(|binding| binding.input.is_some());
        let others = self
            .idioms
            .equivalents(&draft.instruction)
            .into_iter()
            .filter(|each| has_inputs && self.setting.extensions.allow(each));
        let drafts: Vec<Draft> = others
            .map(|instruction| Draft {
                instruction,
                ..draft.clone()
            })
            .collect();
        let mut choices = Vec::new();
        for draft in std::iter::once(draft).chain(drafts) {
            // A form that this core lacks is simply not a choice.
            let mut arrangements = self
                .idioms
                .rearrangements(draft, liberties)
                .into_iter()
                .map(
                    |Draft {
                         instruction,
                         bindings,
                         folded,
                     }| {
                        Some(Arrangement {
                            template: self.catalog.add(&instruction).ok()?,
                            bindings,
                            folded,
                        })
                    },
                );
            if let Some(Some(first)) = arrangements.next() {
                choices.push(
                    std::iter::once(first)
                        .chain(arrangements.flatten())
                        .collect(),
                );
            }
        }
        Ok(choices)
    }

    fn note_pinned(&mut self, id: OpId, effects: &Effects) {
        let architecture = self.stretch.architecture;
        let reads = effects
            .reads
            .iter()
            .map(|each| (each.register, halves(architecture, each.register), 0));
        let writes = effects.writes.iter().map(|each| {
            let written = halves(architecture, each.register);
            (
                each.register,
                written & !covered_halves(architecture, each.register),
                written,
            )
        });
        for (register, read, written) in reads.chain(writes) {
            if self.is_pinned(register) {
                self.pinned_touches
                    .entry(whole(register))
                    .or_default()
                    .push(Touch {
                        op: id,
                        read,
                        written,
                    });
            }
        }
    }
}

/// The constant that an instruction adds to a register, if that is all that it does.
fn pointer_step(instruction: &Instruction, effects: &Effects) -> Option<i32> {
    let ([_], [_], []) = (&effects.reads[..], &effects.writes[..], &effects.memory[..]) else {
        return None;
    };
    let (register, sum) = assignments(instruction, effects).pop()?;
    let is_step = sum.symbol.is_none()
        && sum.terms == [(register, 1)]
        && (1..MAX_STEP).contains(&sum.constant.saturating_abs());
    is_step.then_some(sum.constant as i32)
}
