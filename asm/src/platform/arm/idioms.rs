//! What ARM instructions mean for the code around them.

use portwise_isa::arm::{self, Mnemonic, Shift, ShiftKind};
use portwise_isa::{Architecture, Effects, FileId, Instruction, Operand};

use super::disassembler::counter_lead;
use crate::image::{Image, Place};
use crate::platform::decode::Seen;
use crate::platform::description::{Counter, Idioms, Operation};

pub(super) const IDIOMS: Idioms = Idioms {
    operation,
    is_conditional: |it| arm::opcode_of(it).is_some_and(|it| it.is_conditional()),
    has_implicit_inputs: false,
    is_guesswork,
    divides: |it| matches!(mnemonic(it), Mnemonic::Sdiv | Mnemonic::Udiv),
    undoes_frame: |_| false,
    needs_its_bytes: |_| false,
    exclusive: |_| None,
    counter: Some(Counter {
        is_read_by: reads_counter,
        lead,
        scales_by_word,
    }),
    frames: None,
};

pub(super) fn mnemonic(instruction: &Instruction) -> Mnemonic {
    arm::opcode_of(instruction).map_or(Mnemonic::Unknown, |opcode| opcode.mnemonic)
}

fn operation(seen: &Seen) -> Operation {
    match (mnemonic(&seen.instruction), &seen.instruction.operands[..]) {
        (Mnemonic::Add, _) => Operation::Add,
        // The bit that says Thumb.
        (Mnemonic::Orr, [_, _, Operand::Immediate(1)]) | (Mnemonic::Mov, [_, _]) => Operation::Copy,
        (Mnemonic::Adr | Mnemonic::Movw | Mnemonic::Movt, _) => Operation::Copy,
        (Mnemonic::Bx | Mnemonic::Blx, _) => Operation::Copy,
        (mnemonic, _) if mnemonic.is_load() || mnemonic.is_store() => Operation::Copy,
        _ => Operation::Other,
    }
}

/// An unknown instruction is taken to write every register.
fn is_guesswork(effects: &Effects) -> bool {
    effects.writes.len()
        > Architecture::Arm.instruction_set().files[FileId::General]
            .count
            .into()
}

pub(super) fn reads_counter(instruction: &Instruction) -> bool {
    let mut operands = instruction.operands.iter().enumerate();
    operands.any(|(position, operand)| match operand {
        Operand::Register(register) => position > 0 && *register == arm::PC,
        Operand::Memory(address) => address.base == Some(arm::PC),
        Operand::Symbol(text) => text.spelling.contains("[pc"),
        _ => false,
    })
}

fn lead(image: &Image, place: Place) -> i64 {
    counter_lead(image.sections[place.section].is_thumb(place.address)) as i64
}

fn scales_by_word(instruction: &Instruction) -> bool {
    matches!(
        instruction.operands.last(),
        Some(Operand::Shift(Shift::ByConstant(ShiftKind::Lsl, 2)))
    )
}
