//! What a conditional branch asks of the numbers that set its flags.

use crate::{Effects, Instruction, Register};

/// A branch is taken when `left + offset` stands in `relation` to `right`. The registers are read
/// before the instruction that sets the flags, and the sum wraps at the width of `left`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub left: Register,
    pub offset: i64,
    pub relation: Relation,
    pub right: Comparand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparand {
    Register(Register),
    Constant(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less(Order),
    LessOrEqual(Order),
    Greater(Order),
    GreaterOrEqual(Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Unsigned,
    Signed,
}

impl Relation {
    /// Holds exactly when this one does not.
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less(order) => Self::GreaterOrEqual(order),
            Self::LessOrEqual(order) => Self::Greater(order),
            Self::Greater(order) => Self::LessOrEqual(order),
            Self::GreaterOrEqual(order) => Self::Less(order),
        }
    }

    /// The same relation, read from right to left.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less(order) => Self::Greater(order),
            Self::LessOrEqual(order) => Self::GreaterOrEqual(order),
            Self::Greater(order) => Self::Less(order),
            Self::GreaterOrEqual(order) => Self::LessOrEqual(order),
            symmetric => symmetric,
        }
    }
}

/// What a branch reads from the flags of a subtraction.
#[derive(Clone, Copy)]
pub(crate) enum Question {
    Operands(Relation),
    /// How the difference compares with zero.
    Difference(Relation),
}

impl Comparison {
    /// That of the branch at the end of `code`, and the position of the instruction that sets its
    /// flags. None unless that instruction compares whole words in registers, or counts one.
    /// A branch that tests a register itself stands for that instruction too.
    pub fn ending(code: &[Instruction]) -> Option<(usize, Self)> {
        let (branch, before) = code.split_last()?;
        let asked = branch.effects().flags_read;
        if asked.is_empty() {
            return Some((before.len(), branch.comparison(branch)?));
        }
        let written = before.iter().map(Instruction::effects_on_any_core);
        let sets_any = |(_, it): &(usize, Effects)| it.flags_written.intersects(asked);
        let (position, effects) = written.enumerate().rfind(sets_any)?;
        (asked & !effects.flags_written).is_empty().then_some(())?;
        let found = before[position].comparison(branch)?;
        (found.left.bytes >= 4).then_some((position, found))
    }

    pub(crate) fn of_subtraction(
        left: Register,
        right: Comparand,
        question: Question,
    ) -> Option<Self> {
        let (offset, relation, right) = match (question, right) {
            (Question::Operands(relation), _) => (0, relation, right),
            (Question::Difference(relation), Comparand::Constant(constant)) => {
                (constant.checked_neg()?, relation, Comparand::Constant(0))
            }
            (Question::Difference(_), Comparand::Register(_)) => return None,
        };
        Some(Self {
            left,
            offset,
            relation,
            right,
        })
    }
}

/// The constant to subtract in place of adding one, if the two leave the same overflow flag and
/// opposite borrows.
pub(crate) fn subtrahend(addend: i64) -> Option<Comparand> {
    let addend = addend as i32;
    let negated = addend.checked_neg().filter(|&it| it != 0)?;
    Some(Comparand::Constant(negated.into()))
}
