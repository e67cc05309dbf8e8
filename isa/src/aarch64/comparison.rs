//! What a conditional branch asks of `cmp`, `cmn`, `subs` and `adds`, or of its own register.

use super::{Mnemonic, Opcode, opcode_of};
use crate::comparison::{Comparand, Comparison, Question, Relation, subtrahend};
use crate::{Instruction, Operand, Register, RegisterClass, arm};

fn general(operand: &Operand) -> Option<Register> {
    (operand.register()).filter(|it| it.class == RegisterClass::General)
}

pub(crate) fn comparison(
    opcode: Opcode,
    operands: &[Operand],
    branch: &Instruction,
) -> Option<Comparison> {
    let against_zero = |relation| {
        let (left, right) = (general(operands.first()?)?, Comparand::Constant(0));
        Comparison::of_subtraction(left, right, Question::Operands(relation))
    };
    let (sources, subtracts) = match opcode.mnemonic {
        Mnemonic::Cbz => return against_zero(Relation::Equal),
        Mnemonic::Cbnz => return against_zero(Relation::NotEqual),
        Mnemonic::Cmp => (operands, true),
        Mnemonic::Cmn => (operands, false),
        Mnemonic::Subs => (operands.get(1..)?, true),
        Mnemonic::Adds => (operands.get(1..)?, false),
        _ => return None,
    };
    let jump = opcode_of(branch).filter(|it| it.mnemonic == Mnemonic::B)?;
    let right = match (sources, subtracts) {
        _ if opcode.extension.is_some() => return None,
        (&[_, Operand::Immediate(right)], true) => Comparand::Constant(right),
        (&[_, Operand::Immediate(addend)], false) => subtrahend(addend)?,
        ([_, right], true) => Comparand::Register(general(right)?),
        _ => return None,
    };
    Comparison::of_subtraction(general(&sources[0])?, right, arm::question(jump.condition)?)
}
