//! A program's setup, step and finish as stretches, and the frame that they share.

use portwise_isa::{
    Address, Architecture, Effects, Flow, Instruction, Program, Register, RegisterClass,
    RegisterId, RegisterSet, Shape, Slot,
};
use portwise_sim::Location;
use rustc_hash::FxHashMap;

use crate::facts::{Access, Addresses, Area, Live, Owner, Whole};
use crate::graph::MemorySlot;
use crate::lift::{Freedom, Setting, StraightCode};
use crate::target::{self, Extensions, Move, MoveStyle};
use crate::{Failure, Reason};

pub(super) struct Parts<'p> {
    pub program: &'p Program,
    /// The code before the guard, and the guard.
    pub entry: Option<(StraightCode, &'p Instruction)>,
    pub setup: StraightCode,
    /// Without its branch. With no loop, this is all of the code.
    pub step: StraightCode,
    pub branch: Option<&'p Instruction>,
    /// What follows the loop, if the guard skips it too.
    pub after_loop: StraightCode,
    pub finish: StraightCode,
    pinned: RegisterSet,
    floating: Vec<(Register, MemorySlot)>,
    spare_slots: Vec<MemorySlot>,
}

impl<'p> Parts<'p> {
    pub fn of(program: &'p Program) -> Result<Self, Failure> {
        let architecture = program.architecture;
        let abilities = target::idioms(architecture).abilities();
        let shape = program.shape();
        check(program, &shape)?;
        let (entry, setup) = shape.setup.split_at(shape.guard.map_or(0, |it| it.at + 1));
        let (after_loop, finish) = shape.finish.split_at(shape.guard.map_or(0, |it| it.lands));
        let (copies, returned) = handing_over(program, &shape);
        let finish = [finish, &copies].concat();
        let live_before = |instructions: &[Instruction], mut live: Live| {
            instructions
                .iter()
                .rev()
                .for_each(|each| live.step_back(architecture, &each.effects()));
            live
        };
        let owners = owners(program);
        let stretch = |instructions: &[Instruction], live_out| StraightCode {
            architecture,
            instructions: instructions.to_vec(),
            accesses: accesses(program, instructions, &owners),
            live_out,
        };
        // What comes before a branch, and the branch.
        let branching = |code: &'p [Instruction], after: Live| {
            let (branch, rest) = code.split_last()?;
            Some((
                stretch(rest, live_before(std::slice::from_ref(branch), after)),
                branch,
            ))
        };
        let before_finish = live_before(&finish, returned.clone());
        let mut after_step = live_before(after_loop, before_finish.clone());
        after_step.include(&live_before(shape.step, after_step.clone()));
        let before_step = live_before(shape.step, after_step.clone());
        let mut after_guard = live_before(setup, before_step.clone());
        after_guard.include(&before_finish);
        // These are in the same places wherever one stretch meets another.
        let mut crossing = after_step.clone();
        if shape.guard.is_some() {
            crossing.include(&after_guard);
        }
        let nothing = || stretch(&[], Live::default());
        let (setup, step, branch, finish) = match branching(shape.step, after_step) {
            Some((step, branch)) => (
                stretch(setup, before_step),
                step,
                Some(branch),
                stretch(&finish, returned),
            ),
            None => {
                crossing = Live::default();
                (
                    nothing(),
                    stretch(&[setup, &finish].concat(), returned),
                    None,
                    nothing(),
                )
            }
        };
        let mut pinned = RegisterSet::from_iter([abilities.frame_pointer]);
        pinned |= architecture
            .instruction_set()
            .reserved
            .iter()
            .copied()
            .collect();
        let branches = branch.into_iter().chain(entry.last());
        let tested = branches.flat_map(|it| it.effects().reads);
        pinned |= tested.map(|it| it.register).collect();
        let mut floating = Vec::new();
        let widths = widths(program);
        let slot_bytes = slot_pitch(program);
        let slot = |index, bytes| frame_slot(architecture, slot_bytes, index, bytes);
        for &(class, id) in crossing.registers.keys() {
            let register = Register::new(
                class,
                id,
                widths.get(&(class, id)).copied().unwrap_or(slot_bytes),
            );
            pinned.insert(register);
            if register.number().is_none() {
                floating.push((register, slot(floating.len(), register.bytes)));
            }
        }
        check_encodings(
            program,
            floating
                .iter()
                .any(|(it, _)| it.bytes > abilities.narrowest_vector_bytes),
        )?;
        let lengths = [
            program.setup.len(),
            step.instructions.len(),
            program.finish.len(),
        ];
        let capacity = abilities
            .slot_capacity
            .min(floating.len() + lengths.into_iter().fold(0, usize::max));
        Ok(Self {
            program,
            entry: branching(entry, after_guard),
            setup,
            step,
            branch,
            after_loop: stretch(after_loop, before_finish),
            finish,
            pinned,
            spare_slots: (floating.len()..capacity)
                .map(|index| slot(index, slot_bytes))
                .collect(),
            floating,
        })
    }

    pub fn setting(&self, freedom: Freedom) -> Setting<'static> {
        let is_virtual = freedom == Freedom::Respill;
        Setting {
            freedom,
            pinned: self.pinned,
            spare_slots: self.spare_slots.clone(),
            is_dead_after: &|_| false,
            floating: if is_virtual {
                self.floating.clone()
            } else {
                Vec::new()
            },
            hoisting: self.branch.map_or(RegisterSet::NONE, |_| RegisterSet::ALL),
            extensions: Extensions::used_by(&self.step.instructions),
            swaps_floats: true,
            scratch_pointer: self
                .step
                .idioms()
                .abilities()
                .scratch_pointer
                .filter(|_| is_virtual),
        }
    }
}

fn all_instructions(program: &Program) -> impl Iterator<Item = &Instruction> {
    let Shape {
        setup,
        step,
        finish,
        ..
    } = program.shape();
    setup.iter().chain(step).chain(finish)
}

/// The copies that put a program's results where the ABI has them, and those places.
fn handing_over(program: &Program, shape: &Shape) -> (Vec<Instruction>, Live) {
    /// Of a vector register, in bytes.
    const NARROWEST_COPY: u8 = 8;
    let (architecture, idioms) = (program.architecture, target::idioms(program.architecture));
    let style = MoveStyle {
        is_legacy: all_instructions(program).any(|it| names_a_vector(&it) && idioms.is_legacy(it)),
        ..MoveStyle::default()
    };
    let (mut copies, mut live) = (Vec::new(), Live::default());
    for pair in &shape.results {
        let [from, to] = pair.map(|it| match it.class {
            RegisterClass::General => it.view(0, architecture.register_bytes(it.class)),
            _ => it.view(0, it.bytes.max(NARROWEST_COPY)),
        });
        copies.extend((from != to).then(|| idioms.build_move(style, Move::Copy { to, from })));
        live.add(architecture, to);
    }
    (copies, live)
}

fn check(program: &Program, shape: &Shape) -> Result<(), Failure> {
    let architecture = program.architecture;
    let idioms = target::idioms(architecture);
    let guard = shape.guard.map(|it| &shape.setup[it.at]);
    if guard.is_some() && (shape.step.is_empty() || shape.without_loop().is_none()) {
        return Err(Failure::new(guard, Reason::NotStraight));
    }
    let branches = Vec::from_iter(guard.into_iter().chain(shape.step.last()));
    for &branch in &branches {
        let effects = branch.effects();
        // A virtual register may be in the frame by the end of the step.
        let tests_virtual = effects
            .reads
            .iter()
            .any(|it| it.register.number().is_none());
        if effects.flow != Flow::Branch || tests_virtual {
            return Err(Failure::new(Some(branch), Reason::NoClosingBranch));
        }
    }
    let kept = [
        Some(architecture.stack_pointer()),
        Some(idioms.abilities().frame_pointer),
        idioms.abilities().scratch_pointer,
    ];
    let is_branch = |it: &Instruction| branches.iter().any(|&branch| std::ptr::eq(branch, it));
    for instruction in all_instructions(program).filter(|it| !is_branch(it)) {
        let effects = instruction.effects();
        if effects.flow != Flow::Next || effects.is_opaque {
            return Err(Failure::new(Some(instruction), Reason::NotStraight));
        }
        if effects.reads.iter().chain(&effects.writes).any(|each| {
            kept.iter()
                .flatten()
                .any(|register| register.same_whole(each.register))
        }) {
            return Err(Failure::new(Some(instruction), Reason::FrameRegister));
        }
        let split = idioms.split_displacement(instruction, architecture.stack_pointer());
        if split.is_some_and(|detour| !detour.reaches) {
            return Err(Failure::new(Some(instruction), Reason::OffsetTooFar));
        }
    }
    Ok(())
}

fn names_a_vector(instruction: &&Instruction) -> bool {
    let mut registers = instruction.operands.iter().filter_map(|it| it.register());
    registers.any(|register| register.class == RegisterClass::Vector)
}

/// SSE leaves the upper half of a register as it is and AVX does not, so no move suits both.
fn check_encodings(program: &Program, carries_upper_halves: bool) -> Result<(), Failure> {
    let shape = program.shape();
    for part in [shape.setup, shape.step, shape.finish] {
        let (legacy, others): (Vec<_>, Vec<_>) = part
            .iter()
            .filter(names_a_vector)
            .partition(|it| target::idioms(program.architecture).is_legacy(it));
        if !legacy.is_empty() && (carries_upper_halves || !others.is_empty()) {
            return Err(Failure::new(Some(legacy[0]), Reason::MixedEncodings));
        }
    }
    Ok(())
}

/// The size and alignment of a frame's slots. Code that may be given far registers may have no
/// narrower move for them than the widest.
pub(super) fn slot_pitch(program: &Program) -> u8 {
    let (architecture, idioms) = (program.architecture, target::idioms(program.architecture));
    let mut extensions = all_instructions(program).flat_map(|it| idioms.extensions(it));
    match extensions.any(|it| idioms.is_local(it)) {
        true => (architecture.instruction_set()).widest_register_bytes(RegisterClass::Vector),
        false => architecture.register_bytes(RegisterClass::Vector),
    }
}

/// The widest view of each register.
fn widths(program: &Program) -> FxHashMap<Whole, u8> {
    let narrowest = target::idioms(program.architecture)
        .abilities()
        .narrowest_vector_bytes;
    let mut widths: FxHashMap<Whole, u8> = FxHashMap::default();
    for instruction in all_instructions(program) {
        instruction.clone().map_registers(|_, register| {
            let whole = (program.architecture.register_bytes(register.class)).max(register.bytes);
            let is_narrow = register.class == RegisterClass::Vector && register.bytes <= narrowest;
            let width = widths.entry((register.class, register.id)).or_default();
            *width = (*width).max(if is_narrow { narrowest } else { whole });
            register
        });
    }
    widths
}

fn frame_slot(architecture: Architecture, pitch: u8, index: usize, bytes: u8) -> MemorySlot {
    /// No address of the program's own has this root.
    const FRAME: u32 = u32::MAX - 1;
    let offset = index as i64 * i64::from(pitch);
    let access = Access {
        root: FRAME,
        offset,
        bytes: bytes.into(),
        writes: true,
        alignment: pitch.into(),
        area: Area::Unknown,
        owner: Owner::Spare,
        sharing: crate::facts::Sharing::Private,
        location: Location {
            group: FRAME,
            offset: offset as i32,
            stride: 0,
        },
    };
    MemorySlot::new(
        architecture,
        Address::based(architecture.stack_pointer(), offset),
        access,
    )
}

/// Which argument each general register derives from, wherever it is used.
fn owners(program: &Program) -> FxHashMap<RegisterId, Owner> {
    let effects: Vec<Effects> = all_instructions(program)
        .map(Instruction::effects)
        .collect();
    let mut live = Live::default();
    effects
        .iter()
        .rev()
        .for_each(|each| live.step_back(program.architecture, each));
    let arguments = live
        .registers
        .keys()
        .filter_map(|&(class, id)| match (class, id) {
            (RegisterClass::General, RegisterId::Physical(number)) => {
                Some((id, Owner::Pointer(number)))
            }
            _ => None,
        });
    let mut owners: FxHashMap<RegisterId, Owner> = arguments.collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for effects in &effects {
            for write in effects.writes.iter().filter(|write| {
                write.register.class == RegisterClass::General
                    && !matches!(write.slot, Slot::Base(_))
            }) {
                let sources = effects.reads.iter().filter(|read| {
                    read.register.class == RegisterClass::General
                        && !matches!(read.slot, Slot::Index(_))
                });
                let inherited: Vec<Owner> = if effects.memory.is_empty() {
                    sources
                        .filter_map(|read| owners.get(&read.register.id).copied())
                        .collect()
                } else {
                    vec![Owner::Unknown]
                };
                for owner in inherited {
                    let joined = owners.get(&write.register.id).map_or(owner, |&known| {
                        if known == owner {
                            owner
                        } else {
                            Owner::Unknown
                        }
                    });
                    has_changed |= owners.insert(write.register.id, joined) != Some(joined);
                }
            }
        }
    }
    owners
}

fn accesses(
    program: &Program,
    instructions: &[Instruction],
    owners: &FxHashMap<RegisterId, Owner>,
) -> Vec<Vec<Access>> {
    let pointer_bytes = program.architecture.register_bytes(RegisterClass::General);
    let mut addresses = Addresses::default();
    let mut found: Vec<Vec<Access>> = Vec::new();
    for instruction in instructions {
        let effects = instruction.effects();
        let name = |memory: &portwise_isa::MemoryUse| {
            let owner = match (&memory.address.symbol, memory.address.base) {
                (Some(_), _) => Owner::Nobody,
                _ if !program.arguments_are_disjoint => Owner::Pointer(0),
                (None, base) => base
                    .and_then(|base| owners.get(&base.id))
                    .copied()
                    .unwrap_or(Owner::Unknown),
            };
            Access {
                owner,
                ..addresses.access(memory, pointer_bytes, Area::Unknown, &[])
            }
        };
        found.push(effects.memory.iter().map(name).collect());
        addresses.step(instruction, &effects);
    }
    found
        .iter_mut()
        .flatten()
        .for_each(|access| access.location = addresses.location(access));
    found
}
