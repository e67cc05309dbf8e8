//! The code to be timed, and the part that each of its branches plays.

use portwise_isa::{
    Architecture, Caller, Chain, Effects, FileId, Flow, Function, Instruction, Operand, Region,
    RegisterSet,
};

use crate::Error;
use crate::error::Obstacle;
use crate::tactic::Tactic;

/// A loop or a straight block over physical registers, with or without bytes.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub(crate) name: &'a str,
    instructions: &'a [Instruction],
    is_loop: bool,
    /// The position that branch targets give for the first instruction.
    first: usize,
    /// Present for a whole function, which is timed as calls in a row.
    pub(crate) calls: Option<&'a [Chain]>,
}

impl<'a> Subject<'a> {
    /// A region of a function.
    pub fn of(function: &'a Function, region: &'a Region) -> Self {
        Self {
            name: &region.name,
            instructions: &function.instructions[region.range.clone()],
            is_loop: region.is_loop,
            first: region.range.start,
            calls: region.is_call(function).then_some(&[]),
        }
    }

    /// Instructions on their own. The last one of a loop branches to the first.
    pub fn new(name: &'a str, instructions: &'a [Instruction], is_loop: bool) -> Self {
        let back_edge = instructions.last().filter(|_| is_loop);
        Self {
            name,
            instructions,
            is_loop,
            first: back_edge
                .and_then(|branch| branch.target()?.index)
                .unwrap_or(0),
            calls: None,
        }
    }

    /// If it is a whole function, each call waits for the one before.
    #[must_use]
    pub fn chained(self, chains: &'a [Chain]) -> Self {
        let calls = self.calls.map(|_| chains);
        Self { calls, ..self }
    }
}

/// What the harness does with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// A conditional branch, forwards or out of the region, that is made never to be taken.
    Side,
    /// A branch that stays as it is, to this position in the region.
    Inner(usize),
    /// The last instruction of a loop.
    BackEdge,
}

/// A subject that is safe to run: it cannot leave its own code or enter the kernel.
pub(crate) struct Body<'a> {
    pub instructions: &'a [Instruction],
    pub effects: Vec<Effects>,
    pub roles: Vec<Role>,
    pub is_loop: bool,
    /// The branch that ends the loop: the back edge if it is conditional, or else the last exit.
    pub exit: Option<usize>,
    /// That branch leads to a place before the loop, and may be unable to reach one after it.
    pub exits_backward: bool,
    pub is_call: bool,
    /// What sets up each pass, unless it goes on from the last.
    pub caller: Option<Caller>,
    pub tactic: Tactic,
}

impl<'a> Body<'a> {
    pub fn new(subject: &Subject<'a>, tactic: Tactic) -> Result<Self, Error> {
        let mut instructions = subject.instructions;
        let mut effects: Vec<Effects> = instructions.iter().map(Instruction::effects).collect();
        let is_call = subject.calls.is_some();
        // Any other block is timed without a last return.
        if !is_call && effects.last().is_some_and(|last| last.flow == Flow::Return) {
            effects.pop();
            instructions = &instructions[..effects.len()];
        }
        if instructions.is_empty() {
            let subject = subject.name;
            return Err(Obstacle::Empty { subject }.into());
        }
        let destination = |instruction: &Instruction| {
            let position = instruction.target()?.index?.checked_sub(subject.first)?;
            (position <= instructions.len()).then_some(position)
        };
        let mut body = Self {
            instructions,
            effects,
            roles: Vec::new(),
            is_loop: subject.is_loop,
            exit: None,
            exits_backward: false,
            is_call,
            caller: (subject.calls.or(tactic.restarts.then_some(&[])))
                .map(|chains| caller(instructions, chains, is_call)),
            tactic,
        };
        for (position, instruction) in instructions.iter().enumerate() {
            let role = match (
                body.role(position, destination(instruction))?,
                destination(instruction),
            ) {
                (Role::Side, Some(to)) if tactic.keeps_guards && to < instructions.len() => {
                    Role::Inner(to)
                }
                (role, _) => role,
            };
            body.roles.push(role);
        }
        if subject.is_loop {
            let leaves = |&position: &usize| {
                body.effects[position].flow == Flow::Branch
                    && (body.roles[position] == Role::BackEdge
                        || destination(&instructions[position])
                            .is_none_or(|to| to == instructions.len()))
            };
            body.exit = body.path().filter(leaves).last();
            let target = body.exit.and_then(|it| instructions[it].target()?.index);
            body.exits_backward = target.is_some_and(|it| it < subject.first);
        }
        Ok(body)
    }

    pub fn architecture(&self) -> Architecture {
        self.instructions[0].architecture()
    }

    pub fn restarts(&self) -> bool {
        self.caller.is_some() && !self.is_call
    }

    fn role(&self, position: usize, destination: Option<usize>) -> Result<Role, Error> {
        let instruction = &self.instructions[position];
        let effects = &self.effects[position];
        if effects.flow == Flow::Return && self.is_call {
            return Ok(Role::Plain);
        }
        check_is_runnable(instruction, effects)?;
        let is_last = position + 1 == self.instructions.len();
        Ok(match (effects.flow, destination) {
            (Flow::Branch | Flow::Jump, _) if self.is_loop && is_last => Role::BackEdge,
            _ if self.is_loop && is_last => {
                return Err(Error::refused(instruction, "a loop must end in a branch"));
            }
            (Flow::Branch, Some(to)) if to <= position && (to > 0 || !self.is_loop) => {
                Role::Inner(to)
            }
            (Flow::Branch, _) => Role::Side,
            (Flow::Jump, Some(to)) => Role::Inner(to),
            (Flow::Jump, None) => {
                return Err(Error::refused(instruction, "it jumps out of the region"));
            }
            _ => Role::Plain,
        })
    }

    /// The positions that one pass goes through, with inner loops passed once.
    pub fn path(&self) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(0), |&position| {
            let next = match (self.roles[position], self.effects[position].flow) {
                (Role::Inner(to), Flow::Jump) if to > position => to,
                (_, Flow::Return) => return None,
                _ => position + 1,
            };
            (next < self.instructions.len()).then_some(next)
        })
    }
}

fn caller(instructions: &[Instruction], chains: &[Chain], is_call: bool) -> Caller {
    if is_call {
        return Caller::of(instructions, chains);
    }
    let effects = instructions.iter().flat_map(|it| it.effects().writes);
    let written: RegisterSet = effects.map(|it| it.register).collect();
    let set = instructions[0].architecture().instruction_set();
    let generals = set.files[FileId::General].registers();
    Caller {
        fresh: generals
            .filter(|&it| written.contains(it) && Some(it) != set.program_counter)
            .collect(),
        ..Caller::default()
    }
}

/// Refuses whatever could leave the harness's control.
pub(crate) fn check_is_runnable(instruction: &Instruction, effects: &Effects) -> Result<(), Error> {
    let used = effects.reads.iter().chain(&effects.writes);
    let is_virtual = used
        .map(|each| each.register)
        .chain(instruction.operands.iter().filter_map(Operand::register))
        .any(|register| register.number().is_none());
    let reason = match effects.flow {
        _ if is_virtual => "it has virtual registers; schedule the code first",
        Flow::System => "system calls are refused",
        Flow::Call => "it calls code outside the region",
        Flow::Return => "it returns from the middle of the region",
        Flow::IndirectJump => "its destination is not known",
        Flow::Next | Flow::Jump | Flow::Branch | Flow::Trap => return Ok(()),
    };
    Err(Error::refused(instruction, reason))
}
