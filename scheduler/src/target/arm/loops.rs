//! The instructions around a recast ARM loop.

use portwise_isa::arm::{self, Condition, Mnemonic, WriteBack};
use portwise_isa::comparison::Order::{Signed, Unsigned};
use portwise_isa::comparison::{Comparand, Relation};
use portwise_isa::{Instruction, Opcode, Operand, Register};

use super::{ARCHITECTURE, Arm, moves, unconditional};
use crate::target::loops::{Loops, Step, displaced, operand, start_of_region};

/// The text of a new instruction is the same for ARM and Thumb, so it has to suit both.
fn if_encodable(instruction: Instruction) -> Option<Instruction> {
    let opcode = arm::opcode_of(&instruction)?;
    let fits = |is_thumb| {
        let opcode = Opcode::Arm(arm::Opcode { is_thumb, ..opcode });
        arm::is_encodable(&Instruction::new(opcode, instruction.operands.clone()))
    };
    (fits(false) && fits(true)).then_some(instruction)
}

pub(in crate::target) fn condition_for(relation: Relation) -> Condition {
    match relation {
        Relation::Equal => Condition::Eq,
        Relation::NotEqual => Condition::Ne,
        Relation::Less(Unsigned) => Condition::Lo,
        Relation::LessOrEqual(Unsigned) => Condition::Ls,
        Relation::Greater(Unsigned) => Condition::Hi,
        Relation::GreaterOrEqual(Unsigned) => Condition::Hs,
        Relation::Less(Signed) => Condition::Lt,
        Relation::LessOrEqual(Signed) => Condition::Le,
        Relation::Greater(Signed) => Condition::Gt,
        Relation::GreaterOrEqual(Signed) => Condition::Ge,
    }
}

impl Loops for Arm {
    fn as_step(&self, instruction: &Instruction) -> Option<Step> {
        let (&[Operand::Register(to), Operand::Register(from)], rest) =
            instruction.operands.split_first_chunk()?
        else {
            return None;
        };
        let by = match (unconditional(instruction)?, rest) {
            (Mnemonic::Mov, []) => 0,
            (Mnemonic::Add, &[Operand::Immediate(by)]) => i64::from(by as i32),
            (Mnemonic::Sub, &[Operand::Immediate(by)]) => -i64::from(by as i32),
            _ => return None,
        };
        (to != arm::PC && from != arm::PC).then_some(Step { to, from, by })
    }

    fn build_step(&self, Step { to, from, by }: Step) -> Option<Instruction> {
        if_encodable(moves::point_at(to, from, by))
    }

    fn build_set(&self, to: Register, value: Comparand) -> Option<Instruction> {
        if_encodable(arm::instruction("mov", vec![to.into(), operand(value)]))
    }

    fn build_subtract(&self, from: Register, value: Comparand) -> Option<Instruction> {
        let operands = vec![from.into(), from.into(), operand(value)];
        if_encodable(arm::instruction("subs", operands))
    }

    fn build_branch(&self, relation: Relation) -> Instruction {
        let name = format!("b{}", condition_for(relation).suffix());
        arm::instruction(&name, start_of_region())
    }

    fn build_align(&self, pointer: Register, alignment: i64) -> Option<Instruction> {
        let operands = vec![pointer.into(), pointer.into(), (alignment - 1).into()];
        if_encodable(arm::instruction("bic", operands))
    }

    fn with_stack_lowered(&self, instruction: &Instruction, bytes: i64) -> Option<Instruction> {
        if let Some(step) = self.as_step(instruction) {
            let by = step.by + bytes;
            let keeps_flags = !arm::opcode_of(instruction)?.sets_flags;
            return self.build_step(Step { by, ..step }).filter(|_| keeps_flags);
        }
        let address = instruction.operands.iter().find_map(Operand::address)?;
        (address.mode.write_back == WriteBack::None && address.index.is_none()).then_some(())?;
        if_encodable(displaced(instruction, ARCHITECTURE.stack_pointer(), bytes)?)
    }
}
