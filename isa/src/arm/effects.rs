//! What each ARM instruction reads and writes.
//!
//! A lane stands for its whole D register, so a write to one lane is also a read. The program
//! counter is never listed: a write to it is control flow, and a read makes the instruction
//! opaque. So is a Thumb `it` with every instruction in its block, which must stay together.

use super::mnemonic::Shape;
use super::{
    AddressMode, FPSCR, LR, ListLanes, Mnemonic, Opcode, PC, SP, Shift, ShiftKind, WriteBack,
    transfer_bytes,
};
use crate::{Address, Effects, Flags, Flow, MemoryUse, Operand, Register, RegisterUse, Slot};

const ALL_FLAGS: Flags = Flags(Flags::SIGN.0 | Flags::ZERO.0 | Flags::CARRY.0 | Flags::OVERFLOW.0);

pub(crate) fn effects(opcode: Opcode, operands: &[Operand]) -> Effects {
    let mut effects = Effects::default();
    add_named_registers(&mut effects, opcode, operands);
    add_memory(&mut effects, opcode, operands);
    add_flags(&mut effects, opcode, operands);
    add_control(&mut effects, opcode, operands);
    replace_program_counter(&mut effects, opcode, operands);
    if opcode.is_conditional() {
        make_conditional(&mut effects, opcode);
    }
    effects
}

/// How many leading operands are written, and whether they are read first.
pub(super) fn destinations(opcode: Opcode, operands: &[Operand]) -> (usize, bool) {
    use Mnemonic::{Vbic, Vmov, Vorr};
    match (opcode.mnemonic, operands) {
        (Vorr | Vbic, [_, Operand::Immediate(_)]) | (Vmov, [Operand::Lane(..), _]) => (1, true),
        // Two registers of one file take their values from the other file.
        (Vmov, [Operand::Register(first), Operand::Register(second), _, ..])
            if first.class == second.class =>
        {
            (2, false)
        }
        (mnemonic, _) => match mnemonic.shape() {
            Shape::Compute => (1, false),
            Shape::Update => (1, true),
            Shape::ComputeTwo => (2, false),
            Shape::UpdateTwo => (2, true),
            Shape::Load => {
                let is_one_lane = matches!(operands, [Operand::List(_, ListLanes::One(_)), ..]);
                (operands.len(), is_one_lane)
            }
            Shape::Inspect | Shape::Store | Shape::Control => (0, false),
        },
    }
}

fn add_named_registers(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    let add = |register, slot, reads, writes| {
        if reads {
            effects.reads.push(RegisterUse { register, slot });
        }
        if writes {
            effects.writes.push(RegisterUse { register, slot });
        }
    };
    visit_named_registers(operands, destinations(opcode, operands), add);
}

/// Shows each register with whether it is read and written, given the [`destinations`].
pub(crate) fn visit_named_registers(
    operands: &[Operand],
    (written, is_update): (usize, bool),
    mut add: impl FnMut(Register, Slot, bool, bool),
) {
    for (position, operand) in (0..).zip(operands) {
        let writes = usize::from(position) < written;
        let reads = !writes || is_update;
        match operand {
            Operand::Register(register) | Operand::Lane(register, _) => {
                add(*register, Slot::Operand(position), reads, writes);
            }
            Operand::Shift(Shift::ByRegister(_, count)) => {
                add(*count, Slot::Operand(position), true, false);
            }
            Operand::List(registers, _) => {
                for (element, register) in (0..).zip(registers) {
                    add(*register, Slot::Element(position, element), reads, writes);
                }
            }
            Operand::Memory(address) => {
                if let Some(base) = address.base {
                    let writes_back = address.mode.write_back != WriteBack::None;
                    add(base, Slot::Base(position), true, writes_back);
                }
                if let Some(index) = address.index {
                    add(index, Slot::Index(position), true, false);
                }
            }
            _ => {}
        }
    }
}

fn implicit(register: Register) -> RegisterUse {
    RegisterUse {
        register,
        slot: Slot::Implicit,
    }
}

/// How far from its base a transfer of many registers starts.
pub(super) fn first_offset(mnemonic: Mnemonic, bytes: u32) -> i64 {
    match mnemonic {
        Mnemonic::Ldmib | Mnemonic::Stmib => 4,
        Mnemonic::Ldmda | Mnemonic::Stmda => 4 - i64::from(bytes),
        _ if mnemonic.descends() => -i64::from(bytes),
        _ => 0,
    }
}

/// Where an access starts, in terms of the registers before the instruction.
pub(super) fn accessed_address(mnemonic: Mnemonic, written: &Address, bytes: u32) -> Address {
    match (written.mode.write_back, written.base) {
        (WriteBack::PostIndex, Some(base)) => Address::based(base, first_offset(mnemonic, bytes)),
        _ => Address {
            displacement: written.displacement + first_offset(mnemonic, bytes),
            mode: AddressMode::default(),
            ..written.clone()
        },
    }
}

pub(super) fn required_alignment(mnemonic: Mnemonic, address: &Address) -> u32 {
    use Mnemonic::{Ldr, Ldrb, Ldrh, Ldrsb, Ldrsh, Str, Strb, Strh};
    match mnemonic {
        Ldr | Ldrb | Ldrh | Ldrsb | Ldrsh | Str | Strb | Strh => 1,
        _ if mnemonic.structure_size().is_some() => address.mode.alignment.max(1).into(),
        _ => 4,
    }
}

fn add_memory(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    let mnemonic = opcode.mnemonic;
    if !mnemonic.is_load() && !mnemonic.is_store() {
        return;
    }
    let bytes = transfer_bytes(opcode, operands);
    let mut access = MemoryUse {
        address: Address::based(SP, first_offset(mnemonic, bytes)),
        bytes,
        reads: mnemonic.is_load(),
        writes: mnemonic.is_store(),
        alignment: 4,
        operand: None,
    };
    let named = (0..)
        .zip(operands)
        .find_map(|(position, operand)| Some((position, operand.address()?)));
    if let Some((position, address)) = named {
        access.address = accessed_address(mnemonic, address, bytes);
        access.alignment = required_alignment(mnemonic, address);
        access.operand = Some(position);
        // An address cannot express an index that is shifted right or rotated.
        if access.address.index.is_some() && matches!(operands, [.., Operand::Shift(_)]) {
            access.bytes = 0;
        }
    } else {
        effects.reads.push(implicit(SP));
        effects.writes.push(implicit(SP));
    }
    effects.memory.push(access);
}

/// Whether a logical operation's immediate is encoded by rotation, which sets the carry flag.
pub(super) fn immediate_sets_carry(value: u32, is_thumb: bool) -> bool {
    value > 0xff && !(is_thumb && super::encodable::is_repeated_byte(value))
}

fn add_flags(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    let mnemonic = opcode.mnemonic;
    let last = operands.last();
    if matches!(mnemonic, Mnemonic::Adc | Mnemonic::Sbc | Mnemonic::Rsc)
        || matches!(
            last,
            Some(Operand::Shift(Shift::ByConstant(ShiftKind::Rrx, _)))
        )
    {
        effects.flags_read = Flags::CARRY;
    }
    if !opcode.sets_flags && !mnemonic.is_comparison() {
        return;
    }
    effects.flags_written = Flags::SIGN | Flags::ZERO;
    if mnemonic.is_arithmetic() {
        effects.flags_written = ALL_FLAGS;
    } else if mnemonic.is_logical() {
        let sets_carry = match last {
            Some(Operand::Shift(Shift::ByRegister(..))) => {
                // A count of zero keeps the old carry.
                effects.flags_read = Flags::CARRY;
                true
            }
            Some(Operand::Shift(Shift::ByConstant(_, count))) => *count != 0,
            Some(Operand::Immediate(value)) => immediate_sets_carry(*value as u32, opcode.is_thumb),
            _ => false,
        };
        if sets_carry {
            effects.flags_written = effects.flags_written | Flags::CARRY;
        }
    }
}

fn add_control(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    use Mnemonic::*;
    match opcode.mnemonic {
        B => effects.flow = Flow::Jump,
        Cbz | Cbnz => effects.flow = Flow::Branch,
        Bl | Blx => {
            effects.writes.push(implicit(LR));
            effects.flow = Flow::Call;
        }
        Bx if operands == [Operand::Register(LR)] => effects.flow = Flow::Return,
        Bx | Tbb | Tbh => effects.flow = Flow::IndirectJump,
        Svc => (effects.flow, effects.is_opaque) = (Flow::System, true),
        Udf => effects.flow = Flow::Trap,
        It => effects.is_opaque = true,
        Vcmp | Vcmpe => effects.writes.push(implicit(FPSCR)),
        Vmrs => {
            effects.reads.push(implicit(FPSCR));
            effects.flags_written = ALL_FLAGS;
        }
        Unknown => add_everything(effects, operands),
        _ => {}
    }
}

/// An instruction that the table lacks may touch any register, and the stack pointer if it says so.
fn add_everything(effects: &mut Effects, operands: &[Operand]) {
    let names_stack = matches!(operands, [Operand::Symbol(text)] if text.spelling.contains("sp"));
    let registers = super::INSTRUCTION_SET.registers();
    let touched = registers.filter(|each| *each != PC && (*each != SP || names_stack));
    effects.reads = touched.map(implicit).collect();
    effects.writes = effects.reads.clone();
    (effects.flags_read, effects.flags_written) = (ALL_FLAGS, ALL_FLAGS);
    effects.is_opaque = true;
}

fn replace_program_counter(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    let names = |uses: &[RegisterUse], register| uses.iter().any(|each| each.register == register);
    if names(&effects.writes, PC) {
        let pops = opcode.mnemonic.is_load() && names(&effects.writes, SP);
        let moves_link = opcode.mnemonic == Mnemonic::Mov && operands[1..] == [LR.into()];
        effects.flow = if pops || moves_link {
            Flow::Return
        } else {
            Flow::IndirectJump
        };
    }
    effects.is_opaque |= names(&effects.reads, PC);
    effects.reads.retain(|each| each.register != PC);
    effects.writes.retain(|each| each.register != PC);
}

fn make_conditional(effects: &mut Effects, opcode: Opcode) {
    effects.flags_read = effects.flags_read | effects.flags_written | opcode.condition.flags();
    for write in &effects.writes {
        if !effects.reads.contains(write) {
            effects.reads.push(*write);
        }
    }
    for access in &mut effects.memory {
        access.reads = true;
    }
    if matches!(
        effects.flow,
        Flow::Jump | Flow::Return | Flow::IndirectJump | Flow::Trap
    ) {
        effects.flow = Flow::Branch;
    }
    effects.is_opaque |= opcode.is_thumb && opcode.mnemonic != Mnemonic::B;
}
