//! The instructions around a recast AArch64 loop.

use portwise_isa::aarch64::{self, Mnemonic, Opcode, SP, mnemonic_of};
use portwise_isa::arm::WriteBack;
use portwise_isa::comparison::{Comparand, Relation};
use portwise_isa::{Instruction, Operand, Register, RegisterClass};

use super::Aarch64;
use crate::target::arm::condition_for;
use crate::target::loops::{Loops, Step, displaced, operand, start_of_region};

fn if_encodable(mnemonic: Mnemonic, operands: Vec<Operand>) -> Option<Instruction> {
    Some(aarch64::instruction(mnemonic, operands)).filter(aarch64::is_encodable)
}

/// No sum has a negative constant, so it takes the first mnemonic or the second.
fn with_constant(
    mnemonics: [Mnemonic; 2],
    to: Register,
    from: Register,
    value: i64,
) -> Option<Instruction> {
    let operands = vec![to.into(), from.into(), value.checked_abs()?.into()];
    if_encodable(mnemonics[usize::from(value < 0)], operands)
}

/// Only a sum's first source can be the stack pointer.
fn source(value: Comparand) -> Option<Operand> {
    let is_stack = matches!(value, Comparand::Register(it) if it.same_whole(SP));
    (!is_stack).then(|| operand(value))
}

impl Loops for Aarch64 {
    fn as_step(&self, instruction: &Instruction) -> Option<Step> {
        let (&[Operand::Register(to), Operand::Register(from)], rest) =
            instruction.operands.split_first_chunk()?
        else {
            return None;
        };
        let by = match (mnemonic_of(instruction), rest) {
            (Mnemonic::Mov, []) => 0,
            (Mnemonic::Add | Mnemonic::Adds, &[Operand::Immediate(by)]) => by,
            (Mnemonic::Sub | Mnemonic::Subs, &[Operand::Immediate(by)]) => -by,
            _ => return None,
        };
        ([to.class, from.class] == [RegisterClass::General; 2]).then_some(Step { to, from, by })
    }

    fn build_step(&self, Step { to, from, by }: Step) -> Option<Instruction> {
        with_constant([Mnemonic::Add, Mnemonic::Sub], to, from, by)
    }

    fn build_set(&self, to: Register, value: Comparand) -> Option<Instruction> {
        if_encodable(Mnemonic::Mov, vec![to.into(), source(value)?])
    }

    fn build_subtract(&self, from: Register, value: Comparand) -> Option<Instruction> {
        match value {
            Comparand::Constant(it) => {
                with_constant([Mnemonic::Subs, Mnemonic::Adds], from, from, it)
            }
            _ => if_encodable(
                Mnemonic::Subs,
                vec![from.into(), from.into(), source(value)?],
            ),
        }
    }

    fn build_branch(&self, relation: Relation) -> Instruction {
        let opcode = Opcode::from(Mnemonic::B).with_condition(condition_for(relation));
        aarch64::instruction(opcode, start_of_region())
    }

    fn build_align(&self, pointer: Register, alignment: i64) -> Option<Instruction> {
        let operands = vec![pointer.into(), pointer.into(), (-alignment).into()];
        if_encodable(Mnemonic::And, operands)
    }

    fn with_stack_lowered(&self, instruction: &Instruction, bytes: i64) -> Option<Instruction> {
        if let Some(step) = self.as_step(instruction) {
            let by = step.by + bytes;
            let keeps_flags = !mnemonic_of(instruction).sets_flags();
            return self.build_step(Step { by, ..step }).filter(|_| keeps_flags);
        }
        let address = instruction.operands.iter().find_map(Operand::address)?;
        (address.mode.write_back == WriteBack::None).then_some(())?;
        displaced(instruction, SP, bytes).filter(aarch64::is_encodable)
    }
}
