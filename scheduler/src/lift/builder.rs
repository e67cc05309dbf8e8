//! Walks a stretch, giving each result a value and each instruction an operation.

mod boundary;
mod operation;

use portwise_isa::{
    Effects, Flags, Instruction, Opcode, Register, RegisterClass, RegisterId, RegisterSet,
};
use rustc_hash::FxHashMap;

use super::order::{self, Touch};
use super::slots::{Promoted, Promotion};
use super::{Freedom, Setting, StraightCode, VectorUse, file_of, sums, touched, whole};
use crate::catalog::Catalog;
use crate::facts::{Access, HIGH_HALF, Whole};
use crate::graph::{Graph, Residence, Value};
use crate::index::{IdVec, OpId, SlotId, TemplateId, ValueId};
use crate::target::{Detour, Idioms, Move};
use crate::{Failure, Reason};

/// What the builder knows of a value while it walks.
#[derive(Clone, Debug, Default)]
struct History {
    touches: Vec<Touch>,
    /// More than one register or slot has held it, so it must not change in place.
    is_shared: bool,
    moved: i32,
}

/// What is live just after one instruction.
#[derive(Clone, Debug, Default)]
struct Afterwards {
    /// The live halves of each register that it writes.
    written: Vec<(Whole, u8)>,
    flags: Flags,
}

pub(super) struct Builder<'a, 'm> {
    catalog: &'a mut Catalog<'m>,
    stretch: &'a StraightCode,
    idioms: &'static dyn Idioms,
    setting: &'a Setting<'a>,
    vectors: VectorUse,
    pinned: RegisterSet,
    promotion: Promotion,
    graph: Graph,
    histories: IdVec<ValueId, History>,
    /// The value that each register and each promoted slot holds now.
    registers: FxHashMap<Whole, ValueId>,
    slots: FxHashMap<SlotId, ValueId>,
    /// The values that floating registers come in with.
    floating_entries: FxHashMap<Whole, ValueId>,
    pinned_touches: FxHashMap<Whole, Vec<Touch>>,
    memory: Vec<(OpId, Access)>,
    /// For each operation: the flags that it reads, and those live after it.
    flag_uses: Vec<(Flags, Flags)>,
    sum_kinds: IdVec<OpId, Option<Opcode>>,
    /// The position of the instruction in hand.
    source: Option<usize>,
}

impl<'a, 'm> Builder<'a, 'm> {
    pub fn new(
        catalog: &'a mut Catalog<'m>,
        stretch: &'a StraightCode,
        setting: &'a Setting<'a>,
        vectors: VectorUse,
        pinned: RegisterSet,
        mut promotion: Promotion,
    ) -> Self {
        let idioms = stretch.idioms();
        Self {
            catalog,
            stretch,
            idioms,
            setting,
            vectors,
            pinned,
            graph: Graph {
                preferences: idioms.preferences(),
                slots: std::mem::take(&mut promotion.slots),
                ..Graph::default()
            },
            promotion,
            histories: IdVec::default(),
            registers: FxHashMap::default(),
            slots: FxHashMap::default(),
            floating_entries: FxHashMap::default(),
            pinned_touches: FxHashMap::default(),
            memory: Vec::new(),
            flag_uses: Vec::new(),
            sum_kinds: IdVec::default(),
            source: None,
        }
    }

    pub fn build(mut self, effects: &[Effects]) -> Result<Graph, Failure> {
        let stretch = self.stretch;
        for (index, afterwards) in liveness(stretch, effects).iter().enumerate() {
            self.source = Some(index);
            self.instruction(index, afterwards)?;
        }
        self.source = None;
        self.finish_boundary(touched(effects))?;
        self.hold_short_accesses();
        let Self {
            mut graph,
            histories,
            pinned_touches,
            memory,
            flag_uses,
            sum_kinds,
            ..
        } = self;
        for (value, history) in histories.entries() {
            if graph.values[value].is_mutable {
                graph.values[value].producer = None;
                order::order_touches(&mut graph, &history.touches);
            }
        }
        pinned_touches
            .values()
            .for_each(|touches| order::order_touches(&mut graph, touches));
        order::order_memory(&mut graph, &memory);
        order::order_flags(&mut graph, &flag_uses, stretch.live_out.flags);
        order::tidy_edges(&mut graph);
        sums::find(&mut graph, &sum_kinds);
        Ok(graph)
    }

    fn instruction(&mut self, index: usize, afterwards: &Afterwards) -> Result<(), Failure> {
        let instruction = &self.stretch.instructions[index];
        let accesses = &self.stretch.accesses[index][..];
        let pointer_bytes = self
            .stretch
            .architecture
            .register_bytes(RegisterClass::General);
        let pointer = Self::temporary(RegisterClass::General, pointer_bytes);
        let forgets_copies = self.setting.freedom == Freedom::Respill;
        match (
            self.promotion.accesses.remove(&index),
            self.idioms.as_move(instruction),
        ) {
            (Some((slot, Promoted::Load(register))), _)
                if self.is_replaced_by_load(register, afterwards) =>
            {
                let value = self.slot_contents(slot, register);
                self.registers.insert(whole(register), value);
            }
            (Some((slot, Promoted::Store(register))), _) => {
                let value = self.narrowed(register)?;
                self.slots.insert(slot, value);
            }
            (Some((slot, Promoted::Operand(unfolded, contents))), _) => {
                let value = self.slot_contents(slot, contents);
                self.registers.insert(whole(contents), value);
                self.operation(&unfolded, &[], afterwards)?;
            }
            (_, Some(Move::Copy { to, from }))
                if forgets_copies && !self.is_pinned(to) && !self.is_pinned(from) =>
            {
                let value = self.narrowed(from)?;
                self.registers.insert(whole(to), value);
            }
            _ if self.idioms.is_no_op(instruction) && self.setting.freedom != Freedom::Reorder => {}
            _ => match self.idioms.split_displacement(instruction, pointer) {
                Some(Detour { point, access, .. }) => {
                    self.operation(
                        &point,
                        &[],
                        &Afterwards {
                            written: Vec::new(),
                            flags: afterwards.flags,
                        },
                    )?;
                    self.operation(&access, accesses, afterwards)?;
                }
                None => self.operation(instruction, accesses, afterwards)?,
            },
        }
        Ok(())
    }

    /// A load of one half of a register may leave the other, which may be live.
    fn is_replaced_by_load(&self, register: Register, afterwards: &Afterwards) -> bool {
        !self.idioms.abilities().writes_by_halves(register.class)
            || register.bytes == self.stretch.architecture.register_bytes(register.class)
            || afterwards
                .written
                .iter()
                .all(|&(_, live)| live & HIGH_HALF == 0)
    }

    /// A register for an instruction of the builder's own.
    fn temporary(class: RegisterClass, bytes: u8) -> Register {
        Register::new(class, RegisterId::Virtual(u32::MAX - 1), bytes)
    }

    fn is_pinned(&self, register: Register) -> bool {
        self.pinned.contains(register) || register.class == RegisterClass::Other
    }

    /// How many bytes a copy keeps of a value that has this many.
    fn width(&self, class: RegisterClass, bytes: u8) -> u8 {
        match class {
            RegisterClass::Vector => bytes.max(self.vectors.least_bytes),
            _ => bytes,
        }
    }

    fn new_value(&mut self, register: Register, bytes: u8, producer: Option<OpId>) -> ValueId {
        self.histories.push(History::default());
        self.graph.values.push(Value {
            file: file_of(register.class),
            bytes: self.width(register.class, bytes),
            producer,
            is_mutable: false,
            constant: None,
            original: register.number(),
        })
    }

    /// The value in a register, which may be the one that it came in with.
    fn read(&mut self, register: Register) -> Result<ValueId, Failure> {
        if let Some(&value) = self.registers.get(&whole(register)) {
            return Ok(value);
        }
        let value = if let Some(number) = register.number() {
            let bytes = match register.class {
                RegisterClass::Vector => self.vectors.entry_bytes,
                class => self.stretch.architecture.register_bytes(class),
            };
            let value = self.new_value(register, bytes, None);
            self.graph
                .entries
                .push((value, Residence::Register(number)));
            value
        } else {
            let floating = self
                .setting
                .floating
                .iter()
                .find(|(each, _)| each.same_whole(register));
            let (floating, _) = floating.ok_or_else(|| self.failure(Reason::UndefinedRegister))?;
            let value = self.new_value(register, floating.bytes, None);
            self.floating_entries.insert(whole(register), value);
            value
        };
        self.registers.insert(whole(register), value);
        Ok(value)
    }

    fn slot_contents(&mut self, slot: SlotId, register: Register) -> ValueId {
        let value = self.slots.get(&slot).copied().unwrap_or_else(|| {
            let value = self.new_value(register, register.bytes, None);
            if self.graph.slots[slot].is_writable {
                self.graph.entries.push((value, Residence::Slot(slot)));
            } else {
                self.graph.values[value].constant = Some(slot);
            }
            self.slots.insert(slot, value);
            value
        });
        self.histories[value].is_shared = true;
        value
    }

    /// The value of a view, zero-extended, to be kept in a second place.
    fn narrowed(&mut self, view: Register) -> Result<ValueId, Failure> {
        let mut value = self.read(view)?;
        if self.graph.values[value].bytes > view.bytes {
            value = self.resized(value, view.class, view.bytes)?;
        }
        self.histories[value].is_shared = true;
        Ok(value)
    }

    /// A copy of `value`, cut or zero-extended to `bytes`.
    fn resized(
        &mut self,
        value: ValueId,
        class: RegisterClass,
        bytes: u8,
    ) -> Result<ValueId, Failure> {
        let copied = bytes.min(self.graph.values[value].bytes);
        let (to, from) = (
            Self::temporary(class, copied),
            Register::new(class, super::slots::CONTENTS, copied),
        );
        self.registers.insert(whole(from), value);
        let copy = self
            .idioms
            .build_move(self.vectors.style, Move::Copy { to, from });
        self.operation(&copy, &[], &Afterwards::default())?;
        let result = self.registers[&whole(to)];
        self.graph.values[result].bytes = self.width(class, bytes);
        Ok(result)
    }

    fn failure(&self, reason: Reason) -> Failure {
        Failure::new(
            self.source.map(|index| &self.stretch.instructions[index]),
            reason,
        )
    }

    fn look_up(&mut self, template: &Instruction) -> Result<TemplateId, Failure> {
        self.catalog
            .add(template)
            .map_err(|cause| self.failure(cause.into()))
    }
}

fn liveness(stretch: &StraightCode, effects: &[Effects]) -> Vec<Afterwards> {
    let mut live = stretch.live_out.clone();
    let mut found = vec![Afterwards::default(); effects.len()];
    for (afterwards, effects) in found.iter_mut().zip(effects).rev() {
        let written = effects.writes.iter().map(|write| whole(write.register));
        *afterwards = Afterwards {
            written: written.map(|each| (each, live.halves(each))).collect(),
            flags: live.flags,
        };
        live.step_back(stretch.architecture, effects);
    }
    found
}
