//! What each AArch64 instruction reads and writes.
//!
//! A write clears the rest of its register, and so covers all of it. A lane stands for its whole
//! register, so a write to one is also a read. The zero register is never listed.

use super::mnemonic::Shape;
use super::{INSTRUCTION_SET, LR, Mnemonic, Opcode, SP, is_zero_register, transfer_bytes};
use crate::arm::{Condition, ListLanes, WriteBack, visit_named_registers};
use crate::{Address, Effects, Flags, Flow, MemoryUse, Operand, Register, RegisterUse, Slot};

pub(super) const NZCV: Flags =
    Flags(Flags::SIGN.0 | Flags::ZERO.0 | Flags::CARRY.0 | Flags::OVERFLOW.0);

pub(crate) fn effects(opcode: Opcode, operands: &[Operand]) -> Effects {
    let mut effects = Effects {
        flags_read: opcode.condition.flags(),
        ..Effects::default()
    };
    if opcode.mnemonic.reads_carry() {
        effects.flags_read = Flags::CARRY;
    }
    if opcode.mnemonic.sets_flags() {
        effects.flags_written = NZCV;
    }
    add_named_registers(&mut effects, opcode, operands);
    effects.memory.extend(access(opcode, operands));
    if opcode.mnemonic.is_control() {
        add_control(&mut effects, opcode, operands);
    }
    effects
}

/// How many leading operands are written, and whether they are read first.
pub(super) fn destinations(opcode: Opcode, operands: &[Operand]) -> (usize, bool) {
    let keeps_some = match operands {
        [Operand::Lane(..) | Operand::List(_, ListLanes::One(_)), ..] => true,
        [_, Operand::Immediate(_), ..] => matches!(opcode.mnemonic, Mnemonic::Bic | Mnemonic::Orr),
        _ => false,
    };
    match opcode.mnemonic.shape() {
        Shape::Compute | Shape::Long => (1, keeps_some),
        Shape::Update | Shape::LongUpdate => (1, true),
        Shape::Narrow => (1, opcode.is_upper),
        Shape::Load => (operands.len(), keeps_some),
        Shape::Inspect | Shape::Store | Shape::Control => (0, false),
    }
}

pub(super) fn whole(register: Register) -> Register {
    register.view(0, INSTRUCTION_SET.widest_register_bytes(register.class))
}

fn add_named_registers(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    let add = |register, slot, reads: bool, writes: bool| {
        if reads && !is_zero_register(register) {
            effects.reads.push(RegisterUse { register, slot });
        }
        if writes && !is_zero_register(register) {
            let register = whole(register);
            effects.writes.push(RegisterUse { register, slot });
        }
    };
    visit_named_registers(operands, destinations(opcode, operands), add);
}

/// Where an access starts, in terms of the registers before the instruction.
pub(super) fn accessed_address(written: &Address) -> Address {
    match (written.mode.write_back, written.base) {
        (WriteBack::PostIndex, Some(base)) => Address::based(base, 0),
        _ => Address {
            mode: Default::default(),
            ..written.clone()
        },
    }
}

fn access(opcode: Opcode, operands: &[Operand]) -> Option<MemoryUse> {
    let (reads, writes) = (opcode.mnemonic.is_load(), opcode.mnemonic.is_store());
    let address = operands.last()?.address().filter(|_| reads || writes)?;
    // An address can express neither an index that is widened nor the low bits of a symbol.
    let is_exact = opcode.extension.is_none() && (address.pc_relative || address.symbol.is_none());
    Some(MemoryUse {
        address: accessed_address(address),
        bytes: transfer_bytes(opcode, operands) * u32::from(is_exact),
        reads,
        writes,
        alignment: 1,
        operand: Some(operands.len() as u8 - 1),
    })
}

fn implicit(register: Register) -> RegisterUse {
    let slot = Slot::Implicit;
    RegisterUse { register, slot }
}

fn add_control(effects: &mut Effects, opcode: Opcode, operands: &[Operand]) {
    use Mnemonic::*;
    effects.flow = match opcode.mnemonic {
        B if opcode.condition == Condition::Always => Flow::Jump,
        B | Cbnz | Cbz | Tbnz | Tbz => Flow::Branch,
        Bl | Blr | Blraa | Blraaz | Blrab | Blrabz => Flow::Call,
        Ret | Retaa | Retab if operands.is_empty() => Flow::Return,
        Ret | Br | Braa | Braaz | Brab | Brabz => Flow::IndirectJump,
        Brk | Hlt | Udf => Flow::Trap,
        Svc => Flow::System,
        _ => Flow::Next,
    };
    match (opcode.mnemonic, effects.flow) {
        (Ret, Flow::Return) => effects.reads.push(implicit(LR)),
        (_, Flow::Return) => effects.reads.extend([LR, SP].map(implicit)),
        (_, Flow::Call) => effects.writes.push(implicit(LR)),
        // The unwind table follows the signature, and an indirect branch must land on a `bti`.
        (Autiasp | Autibsp | Paciasp | Pacibsp, _) => {
            effects.reads.extend([LR, SP].map(implicit));
            effects.writes.push(implicit(LR));
            effects.is_opaque = true;
        }
        (Bti, _) => effects.is_opaque = true,
        (Svc | Unknown, _) => add_everything(effects, operands),
        _ => {}
    }
}

/// An instruction that the table lacks may touch any register, and the stack pointer if it says so.
fn add_everything(effects: &mut Effects, operands: &[Operand]) {
    let names_stack =
        matches!(operands, [Operand::Symbol(text), ..] if text.spelling.contains("sp"));
    let touched = (INSTRUCTION_SET.registers()).filter(|&it| it != SP || names_stack);
    effects.reads = touched.map(implicit).collect();
    effects.writes = effects.reads.clone();
    (effects.flags_read, effects.flags_written) = (NZCV, NZCV);
    effects.is_opaque = true;
}
