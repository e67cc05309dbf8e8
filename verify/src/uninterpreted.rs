//! Instructions without lane-level semantics, as unknown functions of exactly what they read.

use std::hash::{DefaultHasher, Hash, Hasher};

use portwise_isa::{
    Binary, Effects, Flags, Instruction, Machine, MemoryUse, Operand, Outcome, Register,
    RegisterClass, RegisterFile, RegisterUse, Slot, Unsupported, arm, x86,
};

use crate::sets::{self, Set};

fn set_of(instruction: &Instruction) -> &'static dyn Set {
    sets::of(instruction.architecture())
}

/// Runs the instruction's own semantics, unless it has none or they depend on the core.
pub(crate) fn execute_if_known<M: Machine>(
    instruction: &Instruction,
    machine: &mut M,
) -> Outcome<M::Value> {
    match instruction.depends_on_core() {
        true => Err(Unsupported),
        false => instruction.execute(machine),
    }
}

/// Does the instruction's effects on `machine`. Its register and memory forms give equal results.
pub(crate) fn execute<M: Machine>(instruction: &Instruction, effects: &Effects, machine: &mut M) {
    let mut groups: Vec<(u8, Vec<M::Value>)> = Vec::new();
    let mut addressing = Vec::new();
    for read in &effects.reads {
        let values = pieces(read.register).map(|piece| machine.read(piece));
        match only_forms_an_address(instruction, effects, read) {
            true => addressing.extend(values),
            false => groups.push((position(read.slot), values.collect())),
        }
    }
    let flags = effects.flags_read.positions();
    let flags = flags.map(|bit| machine.flag(Flags(1 << bit)));
    groups.push((u8::MAX, flags.collect()));

    let mut addresses = Vec::new();
    for access in &effects.memory {
        let address = address(instruction, effects, access, machine);
        machine.access(address, extent(access), access.alignment, access.writes);
        if access.reads {
            let values = lanes(access).map(|(at, bytes)| machine.load(address, at, bytes));
            groups.push((access.operand.unwrap_or(u8::MAX), values.collect()));
        }
        addresses.push(address);
    }

    let inputs = arrange(instruction, groups, machine);
    let mut count = 0;
    let mut result = |machine: &mut M, bits: u32| {
        count += 1;
        let which = machine.constant(32, count);
        machine.uninterpreted("result", bits, &[inputs, which])
    };
    for write in &effects.writes {
        let computed = computed_part(instruction, effects, write);
        for piece in pieces(write.register) {
            let bits = 8 * u32::from(piece.bytes);
            let value = match piece.overlaps(computed) {
                true => result(machine, bits.min(8 * u32::from(computed.bytes))),
                false => machine.constant(bits, 0),
            };
            let mut value = machine.extend(value, bits, false);
            if matches!(write.slot, Slot::Base(_)) {
                value = machine.uninterpreted("moved", bits, &[&addressing[..], &[value]].concat());
            }
            machine.write(piece, value);
        }
    }
    for bit in effects.flags_written.positions() {
        let value = result(machine, 1);
        machine.set_flag(Flags(1 << bit), value);
    }
    for (access, address) in effects.memory.iter().zip(addresses) {
        for (offset, bytes) in lanes(access).filter(|_| access.writes) {
            let value = result(machine, 8 * bytes);
            machine.store(address, offset, value);
        }
    }
}

/// What decides which bytes of its memory operand an instruction touches, if it may skip any.
pub(crate) fn mask<M: Machine>(instruction: &Instruction, machine: &mut M) -> Option<M::Value> {
    let mask = set_of(instruction).mask(instruction)?;
    let bytes = mask.register.into_iter().flat_map(pieces);
    let mut inputs: Vec<_> = bytes.map(|it| machine.read(it)).collect();
    inputs.extend((mask.flags.positions()).map(|bit| machine.flag(Flags(1 << bit))));
    inputs.push(machine.constant(32, mask.kind));
    Some(machine.uninterpreted("mask", 64, &inputs))
}

/// A register as views of at most eight bytes.
pub(crate) fn pieces(register: Register) -> impl Iterator<Item = Register> {
    let end = register
        .offset
        .saturating_add(register.bytes)
        .min(RegisterFile::MAX_BYTES as u8);
    (register.offset..end)
        .step_by(8)
        .map(move |offset| register.view(offset, (end - offset).min(8)))
}

fn position(slot: Slot) -> u8 {
    match slot {
        Slot::Operand(at) | Slot::Element(at, _) | Slot::Base(at) | Slot::Index(at) => at,
        Slot::Implicit => u8::MAX,
    }
}

/// Such a register has no part in what is loaded or stored, so a frame's address does not get out by it.
fn only_forms_an_address(instruction: &Instruction, effects: &Effects, read: &RegisterUse) -> bool {
    (set_of(instruction).folds_memory() || !effects.is_opaque)
        && matches!(read.slot, Slot::Base(_) | Slot::Index(_))
        && !effects.memory.is_empty()
}

/// An access of unknown extent stands for itself as eight bytes at an unknown address.
fn extent(access: &MemoryUse) -> u32 {
    if access.bytes == 0 { 8 } else { access.bytes }
}

fn lanes(access: &MemoryUse) -> impl Iterator<Item = (u32, u32)> {
    let bytes = extent(access);
    (0..bytes)
        .step_by(8)
        .map(move |at| (at, (bytes - at).min(8)))
}

pub(crate) fn address<M: Machine>(
    instruction: &Instruction,
    effects: &Effects,
    access: &MemoryUse,
    machine: &mut M,
) -> M::Value {
    let architecture = instruction.architecture();
    let bits = 8 * u32::from(architecture.register_bytes(RegisterClass::General));
    let mut plain = access.address.clone();
    plain.index = plain.index.filter(|_| access.bytes != 0);
    let mut address = machine.address(&plain, bits);
    if let Some(segment) = plain.segment {
        let base = machine.symbol(bits, &x86::segment_base(segment));
        address = machine.binary(Binary::Add, address, base);
    }
    if access.bytes != 0 {
        return address;
    }
    let mut inputs = vec![address, machine.constant(64, identity(instruction))];
    inputs.push(machine.constant(32, plain.scale as u64));
    let read = effects.reads.iter().flat_map(|read| pieces(read.register));
    inputs.extend(read.map(|piece| machine.read(piece)));
    machine.uninterpreted("somewhere", bits, &inputs)
}

/// One value that stands for the operation and all of its inputs, in the order of the operands.
fn arrange<M: Machine>(
    instruction: &Instruction,
    mut groups: Vec<(u8, Vec<M::Value>)>,
    machine: &mut M,
) -> M::Value {
    groups.sort_by_key(|(position, _)| *position);
    let mut inputs: Vec<_> = (groups.iter())
        .map(|(_, values)| machine.uninterpreted("operand", 64, values))
        .collect();
    if let (true, [left, right, _flags]) = (set_of(instruction).commutes(instruction), &inputs[..])
    {
        // Together these two tell the operands apart but for their order.
        let pair = [Binary::Add, Binary::Mul].map(|each| machine.binary(each, *left, *right));
        inputs = pair.into();
    }
    for operand in &instruction.operands {
        match operand {
            Operand::Symbol(symbol) => inputs.push(machine.symbol(64, symbol)),
            Operand::Memory(address) if !set_of(instruction).folds_memory() => {
                inputs.push(machine.constant(64, address.displacement as u64));
                inputs.push(machine.constant(32, address.scale as u64));
            }
            _ => {}
        }
    }
    inputs.push(machine.constant(64, identity(instruction)));
    machine.uninterpreted("instruction", 64, &inputs)
}

/// A digest of everything about the instruction but which registers and addresses it names.
fn identity(instruction: &Instruction) -> u64 {
    let mut hasher = DefaultHasher::new();
    set_of(instruction).operation(instruction).hash(&mut hasher);
    let operands_tell = !set_of(instruction).folds_memory();
    for (position, operand) in instruction.operands.iter().enumerate() {
        position.hash(&mut hasher);
        match operand {
            Operand::Register(register) if operands_tell => {
                (register.class, register.bytes).hash(&mut hasher);
            }
            Operand::Memory(address) if operands_tell => address.mode.write_back.hash(&mut hasher),
            Operand::Lane(_, lane) => lane.hash(&mut hasher),
            Operand::List(list, lanes) => (list.len(), lanes).hash(&mut hasher),
            Operand::Shift(arm::Shift::ByRegister(kind, _)) => kind.hash(&mut hasher),
            Operand::Immediate(_) | Operand::Shift(_) => operand.hash(&mut hasher),
            _ => {}
        }
    }
    hasher.finish()
}

/// The part of a written register that is not merely cleared, as x86 clears above `eax` and `xmm0`.
fn computed_part(instruction: &Instruction, effects: &Effects, write: &RegisterUse) -> Register {
    let named = match write.slot {
        Slot::Operand(position) if !effects.reads.contains(write) => {
            instruction.operands[usize::from(position)].register()
        }
        _ => None,
    };
    named.unwrap_or(write.register)
}
