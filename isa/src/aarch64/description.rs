//! What AArch64 has.

use super::{FP, LR, Mnemonic, Opcode, PLATFORM, SP, d, instruction, q, x};
use crate::{
    Architecture, Convention, Instruction, InstructionSet, MemoryModel, Operand, PerFile, Register,
    RegisterClass, RegisterFile,
};

const fn file(class: RegisterClass, bytes: u8) -> RegisterFile {
    RegisterFile {
        class,
        count: 32,
        greatest_count: 32,
        bytes,
        widest_bytes: bytes,
    }
}

#[rustfmt::skip]
pub(crate) const INSTRUCTION_SET: InstructionSet = InstructionSet {
    architecture: Architecture::Aarch64,
    name: "AArch64",
    host: "aarch64",
    files: PerFile([file(RegisterClass::General, 8), file(RegisterClass::Vector, 16)]),
    masks: &[],
    stack_pointer: SP,
    link_register: Some(LR),
    program_counter: None,
    frame_pointers: &[FP],
    // Apple wants a valid frame record at every instruction, even in a function that makes none.
    reserved: &[PLATFORM, FP],
    red_zone_bytes: 0,
    memory_model: MemoryModel::Weak,
    conventions: &[Convention::Aapcs64, Convention::Aapcs64Vector],
    arguments: &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)],
    callee_saved: &[
        x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28), FP,
        d(8), d(9), d(10), d(11), d(12), d(13), d(14), d(15),
    ],
    results: &[x(0), x(1), q(0), q(1), q(2), q(3)],
    stack_alignment: 16,
};

/// A core that lacks an instruction faults on it. The hints that older cores skip are opaque.
pub(crate) fn depends_on_core(_: Opcode) -> bool {
    false
}

/// No encoding has a prefix.
pub(crate) fn prefix_length(_: &[u8]) -> usize {
    0
}

pub(crate) fn copy(to: Register, from: Register) -> Option<Instruction> {
    let (opcode, bytes) = match to.class {
        RegisterClass::General => (Mnemonic::Mov.into(), 8),
        _ => (Opcode::from(Mnemonic::Mov).with_lanes(&[8, 8]), 16),
    };
    Some(instruction(
        opcode,
        [to, from].map(|it| it.view(0, bytes).into()).to_vec(),
    ))
}

pub(crate) fn constant(to: Register, value: i64) -> Option<Instruction> {
    Some(instruction(Mnemonic::Mov, vec![to.into(), value.into()]))
}

pub(crate) fn call(target: Operand) -> Option<Instruction> {
    Some(instruction(Mnemonic::Bl, vec![target]))
}
