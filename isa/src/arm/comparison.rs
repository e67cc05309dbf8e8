//! What a conditional `b` asks of `cmp`, `cmn`, `subs` and `adds`.

use super::{Condition, Mnemonic, Opcode, PC, opcode_of};
use crate::comparison::Order::{Signed, Unsigned};
use crate::comparison::Relation::*;
use crate::comparison::{Comparand, Comparison, Question, subtrahend};
use crate::{Instruction, Operand};

pub(crate) fn comparison(
    opcode: Opcode,
    operands: &[Operand],
    branch: &Instruction,
) -> Option<Comparison> {
    let jump = opcode_of(branch).filter(|it| it.mnemonic == Mnemonic::B)?;
    let names_counter = operands.iter().any(|it| it.register() == Some(PC));
    (opcode.condition == Condition::Always && !names_counter).then_some(())?;
    let (sources, subtracts) = match opcode.mnemonic {
        Mnemonic::Cmp => (operands, true),
        Mnemonic::Cmn => (operands, false),
        Mnemonic::Sub => (operands.get(1..)?, true),
        Mnemonic::Add => (operands.get(1..)?, false),
        _ => return None,
    };
    let right = match (sources, subtracts) {
        (&[_, Operand::Register(right)], true) => Comparand::Register(right),
        (&[_, Operand::Immediate(right)], true) => Comparand::Constant((right as i32).into()),
        (&[_, Operand::Immediate(addend)], false) => subtrahend(addend)?,
        _ => return None,
    };
    Comparison::of_subtraction(sources[0].register()?, right, question(jump.condition)?)
}

pub(crate) fn question(condition: Condition) -> Option<Question> {
    Some(Question::Operands(match condition {
        Condition::Eq => Equal,
        Condition::Ne => NotEqual,
        Condition::Lo => Less(Unsigned),
        Condition::Ls => LessOrEqual(Unsigned),
        Condition::Hi => Greater(Unsigned),
        Condition::Hs => GreaterOrEqual(Unsigned),
        Condition::Lt => Less(Signed),
        Condition::Le => LessOrEqual(Signed),
        Condition::Gt => Greater(Signed),
        Condition::Ge => GreaterOrEqual(Signed),
        Condition::Mi => return Some(Question::Difference(Less(Signed))),
        Condition::Pl => return Some(Question::Difference(GreaterOrEqual(Signed))),
        Condition::Vs | Condition::Vc | Condition::Always => return None,
    }))
}
