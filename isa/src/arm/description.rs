//! What ARM has.

use super::{LR, Opcode, PC, SP, instruction, q, r};
use crate::{
    Architecture, Convention, Instruction, InstructionSet, MemoryModel, Operand, PerFile, Register,
    RegisterClass, RegisterFile,
};

pub(crate) const INSTRUCTION_SET: InstructionSet = InstructionSet {
    architecture: Architecture::Arm,
    name: "ARM",
    host: "arm",
    files: PerFile([
        RegisterFile {
            class: RegisterClass::General,
            count: 16,
            greatest_count: 16,
            bytes: 4,
            widest_bytes: 4,
        },
        RegisterFile {
            class: RegisterClass::Vector,
            count: 16,
            greatest_count: 16,
            bytes: 16,
            widest_bytes: 16,
        },
    ]),
    masks: &[],
    stack_pointer: SP,
    link_register: Some(LR),
    program_counter: Some(PC),
    frame_pointers: &[r(7), r(11)],
    reserved: &[],
    red_zone_bytes: 0,
    memory_model: MemoryModel::Weak,
    conventions: &[Convention::ArmBase, Convention::ArmHardFloat],
    arguments: &[r(0), r(1), r(2), r(3)],
    callee_saved: &[
        r(4),
        r(5),
        r(6),
        r(7),
        r(8),
        r(9),
        r(10),
        r(11),
        q(4),
        q(5),
        q(6),
        q(7),
    ],
    results: &[r(0), r(1), q(0), q(1), q(2), q(3)],
    stack_alignment: 8,
};

/// A core that lacks an instruction faults on it.
pub(crate) fn depends_on_core(_: Opcode) -> bool {
    false
}

/// No encoding has a prefix.
pub(crate) fn prefix_length(_: &[u8]) -> usize {
    0
}

pub(crate) fn copy(to: Register, from: Register) -> Option<Instruction> {
    Some(match to.class {
        RegisterClass::General => instruction("mov", vec![to.into(), from.into()]),
        _ => instruction("vorr", vec![to.into(), from.into(), from.into()]),
    })
}

pub(crate) fn constant(to: Register, value: i64) -> Option<Instruction> {
    Some(instruction("mov", vec![to.into(), value.into()]))
}

pub(crate) fn call(target: Operand) -> Option<Instruction> {
    Some(instruction("bl", vec![target]))
}
