//! A function without a loop runs as calls in a row, each with fresh arguments.

use crate::{FileId, Flow, Function, Instruction, Region, Register, RegisterClass, RegisterSet};

/// Each call takes as an operand what the call before it gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chain {
    /// The pointer through which the function stores, or the register that it returns.
    pub result: Register,
    /// The argument that points to the same memory, or that takes that value.
    pub operand: Register,
}

impl Chain {
    pub fn new(result: Register, operand: Register) -> Self {
        Self { result, operand }
    }
}

impl Region {
    /// Whether it is a whole function that returns.
    pub fn is_call(&self, function: &Function) -> bool {
        let last = function.instructions.last();
        !self.is_loop
            && self.range == (0..function.instructions.len())
            && last.is_some_and(|it| it.effects().flow == Flow::Return)
    }
}

/// What a caller does before each call, in this order.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// Results become operands, and vector arguments are set again.
    pub before: Vec<Instruction>,
    /// These general registers get their first values again.
    pub fresh: Vec<Register>,
    /// Operands come to point where results are stored.
    pub after: Vec<Instruction>,
}

impl Caller {
    /// For a function's code, which is not empty.
    pub fn of(code: &[Instruction], chains: &[Chain]) -> Self {
        let set = code[0].architecture().instruction_set();
        let (mut read_first, mut written, mut stores) =
            (RegisterSet::NONE, RegisterSet::NONE, false);
        for effects in code.iter().map(Instruction::effects) {
            read_first |=
                RegisterSet::from_iter(effects.reads.iter().map(|it| it.register)) - written;
            written |= effects.writes.iter().map(|it| it.register).collect();
            let mut writes = effects.memory.iter().filter(|it| it.writes);
            stores |= writes.any(|it| it.address.base != Some(set.stack_pointer));
        }
        let special = [set.stack_pointer]
            .into_iter()
            .chain(set.link_register)
            .chain(set.program_counter);
        let mut stale =
            (read_first & written) - special.chain(set.callee_saved.iter().copied()).collect();
        let mut caller = Self::default();
        for &Chain { result, operand } in chains {
            let is_pointer =
                stores && result.class == RegisterClass::General && read_first.contains(result);
            let copies = if is_pointer {
                &mut caller.after
            } else {
                &mut caller.before
            };
            copies.extend(
                code[0]
                    .copy_alike(operand, result)
                    .filter(|_| !operand.same_whole(result)),
            );
            stale = stale - RegisterSet::from_iter([operand]);
        }
        let vectors = || set.files[FileId::Vector].registers();
        if let Some(spare) = vectors().find(|&it| !written.contains(it)) {
            let arguments = vectors().filter(|&it| stale.contains(it));
            caller
                .before
                .extend(arguments.filter_map(|it| code[0].copy_alike(it, spare)));
        }
        let generals = set.files[FileId::General].registers();
        caller
            .fresh
            .extend(generals.filter(|&it| stale.contains(it)));
        caller
    }

    /// What runs from one call's return to the next one's first instruction.
    pub fn between_calls(code: &[Instruction], chains: &[Chain]) -> Vec<Instruction> {
        let Self {
            mut before,
            fresh,
            after,
        } = Self::of(code, chains);
        let address = |it: Register| i64::from(it.number().unwrap_or(0) + 1) << 16;
        before.extend(
            fresh
                .into_iter()
                .filter_map(|it| code[0].constant_alike(it, address(it))),
        );
        before.extend(after);
        before.extend(code[0].call_alike());
        before
    }
}
