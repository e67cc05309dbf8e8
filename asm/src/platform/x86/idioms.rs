//! What x86-64 instructions mean for the code around them.

use iced_x86::{Mnemonic, OpKind, Register};
use portwise_isa::x86::{RBP, RSP};
use portwise_isa::{Address, Flow, Instruction, Opcode, Operand};

use super::code;
use crate::platform::decode::Seen;
use crate::platform::description::{FrameChange, Frames, Idioms, Operation};

pub(super) const IDIOMS: Idioms = Idioms {
    operation,
    is_conditional: |_| false,
    has_implicit_inputs: true,
    is_guesswork: |_| false,
    divides: |it| matches!(mnemonic(it), Mnemonic::Div | Mnemonic::Idiv),
    undoes_frame,
    needs_its_bytes: has_telling_prefix,
    exclusive: |_| None,
    counter: None,
    frames: Some(Frames {
        pointer: RBP,
        change: frame_change,
        is_probe: |it| mnemonic(it) == Mnemonic::Test,
    }),
};

fn mnemonic(instruction: &Instruction) -> Mnemonic {
    let Opcode::X86(opcode) = instruction.opcode else {
        return Mnemonic::INVALID;
    };
    opcode.code.mnemonic()
}

fn operation(seen: &Seen) -> Operation {
    let (mnemonic, operands) = (mnemonic(&seen.instruction), &seen.instruction.operands);
    match mnemonic {
        Mnemonic::Lea => {
            let is_plain = |it: &Address| match seen.step.address {
                Some(_) => it.base.or(it.index).is_none(),
                None => it.index.is_none() && it.displacement == 0,
            };
            let is_plain = operands.iter().filter_map(Operand::address).all(is_plain);
            if is_plain {
                Operation::Copy
            } else {
                Operation::Add
            }
        }
        Mnemonic::Add => Operation::Add,
        Mnemonic::Mov | Mnemonic::Movsx | Mnemonic::Movsxd | Mnemonic::Movzx | Mnemonic::Xchg => {
            Operation::Copy
        }
        Mnemonic::Cdqe | Mnemonic::Push | Mnemonic::Pop | Mnemonic::Cmpxchg | Mnemonic::Stosq => {
            Operation::Copy
        }
        _ if seen.step.flow != Flow::Next
            || (Mnemonic::Cmova..=Mnemonic::Cmovs).contains(&mnemonic) =>
        {
            Operation::Copy
        }
        _ => Operation::Other,
    }
}

fn undoes_frame(instruction: &Instruction) -> bool {
    mnemonic(instruction) == Mnemonic::Pop
        || instruction.operands.first() == Some(&Operand::Register(RSP))
}

fn frame_change(instruction: &Instruction) -> Option<FrameChange> {
    match (mnemonic(instruction), &instruction.operands[..]) {
        (Mnemonic::Mov, [Operand::Register(RBP), Operand::Register(RSP)]) => {
            Some(FrameChange::Anchor)
        }
        (Mnemonic::Push, _) => Some(FrameChange::Grow(8)),
        (Mnemonic::Sub, &[Operand::Register(RSP), Operand::Immediate(bytes @ 0..)]) => {
            Some(FrameChange::Grow(bytes))
        }
        _ => None,
    }
}

fn has_telling_prefix(bytes: &[u8]) -> bool {
    const ADDRESS_SIZE: u8 = 0x67;
    let is_prefix = |byte: &&u8| {
        matches!(
            byte,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3
        )
    };
    let prefixes = &bytes[..bytes.iter().take(15).take_while(is_prefix).count()];
    let decoded = (!prefixes.is_empty()).then(|| code::decode(bytes, 0));
    let Some(decoded) = decoded.flatten() else {
        return false;
    };
    let form = decoded.op_code();
    let has_operand = decoded.op_kinds().any(|kind| kind == OpKind::Memory);
    let has_implied_access = decoded.is_string_instruction()
        || decoded
            .op_kinds()
            .any(|it| matches!(it, OpKind::MemorySegRDI | OpKind::MemorySegEDI));
    let is_narrow = decoded.memory_base().is_gpr32() || decoded.memory_index().is_gpr32();
    // An indirect branch must land on it, so it stays first.
    decoded.mnemonic() == Mnemonic::Endbr64
        || form.can_use_notrack_prefix() && decoded.segment_prefix() == Register::DS
        || has_operand && form.can_use_xacquire_prefix() && decoded.has_xacquire_prefix()
        || has_operand && form.can_use_xrelease_prefix() && decoded.has_xrelease_prefix()
        || has_implied_access && matches!(decoded.segment_prefix(), Register::FS | Register::GS)
        || prefixes.contains(&ADDRESS_SIZE) && (has_implied_access || has_operand && !is_narrow)
}
