//! What x86-64 has.

use super::{MASKS, Mnemonic, Opcode, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, instruction};
use crate::{
    Architecture, Convention, FileId, Instruction, InstructionSet, MemoryModel, Operand, PerFile,
    Register, RegisterClass, RegisterFile,
};

pub(super) const VECTORS: RegisterFile = *INSTRUCTION_SET.files.get(FileId::Vector);

const fn r(number: u8) -> Register {
    Register::general(number, 8)
}

pub(crate) const INSTRUCTION_SET: InstructionSet = InstructionSet {
    architecture: Architecture::X86,
    name: "x86-64",
    host: "x86_64",
    files: PerFile([
        RegisterFile {
            class: RegisterClass::General,
            count: 16,
            greatest_count: 16,
            bytes: 8,
            widest_bytes: 8,
        },
        RegisterFile {
            class: RegisterClass::Vector,
            count: 16,
            greatest_count: 32,
            bytes: 32,
            widest_bytes: 64,
        },
    ]),
    masks: &MASKS,
    stack_pointer: RSP,
    link_register: None,
    program_counter: None,
    frame_pointers: &[RBP],
    reserved: &[],
    red_zone_bytes: 128,
    memory_model: MemoryModel::TotalStoreOrder,
    conventions: &[Convention::SystemV, Convention::Windows],
    arguments: &[RDI, RSI, RDX, RCX, r(8), r(9)],
    callee_saved: &[RBX, RBP, r(12), r(13), r(14), r(15)],
    results: &[RAX, RDX, Register::vector(0, 32), Register::vector(1, 16)],
    stack_alignment: 16,
};

pub(crate) fn depends_on_core(opcode: Opcode) -> bool {
    use super::Mnemonic::{Lzcnt, Rdsspd, Rdsspq, Tzcnt};
    matches!(opcode.code.mnemonic(), Tzcnt | Lzcnt | Rdsspd | Rdsspq)
}

pub(crate) fn prefix_length(bytes: &[u8]) -> usize {
    let is_prefix = |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    bytes.iter().take_while(is_prefix).count()
}

pub(crate) fn copy(to: Register, from: Register) -> Option<Instruction> {
    let (mnemonic, bytes) = match to.class {
        RegisterClass::General => (Mnemonic::Mov, 8),
        _ => (Mnemonic::Movaps, 16),
    };
    instruction(
        mnemonic,
        [to, from].map(|it| it.view(0, bytes).into()).to_vec(),
    )
}

pub(crate) fn constant(to: Register, value: i64) -> Option<Instruction> {
    instruction(Mnemonic::Mov, vec![to.view(0, 4).into(), value.into()])
}

pub(crate) fn call(target: Operand) -> Option<Instruction> {
    instruction(Mnemonic::Call, vec![target])
}
