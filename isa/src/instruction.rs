//! One instruction of any architecture.

use std::fmt;
use std::sync::Arc;

use crate::{
    Effects, FileId, Machine, Operand, Outcome, Register, RegisterClass, Slot, Target, arm, x86,
};

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86,
    Arm,
    #[cfg(feature = "aarch64")]
    Aarch64,
}

impl Architecture {
    pub fn all() -> impl Iterator<Item = Self> {
        (crate::InstructionSet::ALL.iter()).map(|set| set.architecture)
    }

    /// The width of a whole register.
    pub const fn register_bytes(self, class: RegisterClass) -> u8 {
        let file = match FileId::of(class) {
            Some(file) => file,
            None => FileId::General,
        };
        self.instruction_set().files.get(file).bytes
    }

    pub const fn stack_pointer(self) -> Register {
        self.instruction_set().stack_pointer
    }
}

/// How x86 instructions are written. ARM has one syntax.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
    Nasm,
}

/// The operation, with everything that the operands do not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    X86(x86::Opcode),
    Arm(arm::Opcode),
    #[cfg(feature = "aarch64")]
    Aarch64(crate::aarch64::Opcode),
}

/// The bytes that an instruction was decoded from, padding prefixes included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// The offset in the section, or the address in a linked file.
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// The source line that an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
    pub text: Arc<str>,
}

/// An instruction over physical or virtual registers, with or without bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub operands: Vec<Operand>,
    /// Present while the instruction is as it was decoded.
    pub encoding: Option<Encoding>,
    pub origin: Option<Origin>,
}

/// Evaluates `$body` with `$set` as the module of the instruction's set and `$opcode` as its opcode.
/// A trait object could not do this, since the semantics are generic.
macro_rules! in_its_set {
    ($instruction:expr, |$set:ident, $opcode:pat_param| $body:expr) => {
        match $instruction.opcode {
            Opcode::X86($opcode) => {
                use x86 as $set;
                $body
            }
            Opcode::Arm($opcode) => {
                use arm as $set;
                $body
            }
            #[cfg(feature = "aarch64")]
            Opcode::Aarch64($opcode) => {
                use crate::aarch64 as $set;
                $body
            }
        }
    };
}

impl Instruction {
    pub fn new(opcode: Opcode, operands: Vec<Operand>) -> Self {
        Self {
            opcode,
            operands,
            encoding: None,
            origin: None,
        }
    }

    /// The instruction that returns, without operands.
    pub(crate) fn bare_return(architecture: Architecture) -> Self {
        match architecture {
            Architecture::X86 => Self::new(Opcode::X86(x86::Code::Retnq.into()), Vec::new()),
            Architecture::Arm => arm::instruction("bx", Vec::new()),
            #[cfg(feature = "aarch64")]
            Architecture::Aarch64 => {
                crate::aarch64::instruction(crate::aarch64::Mnemonic::Ret, Vec::new())
            }
        }
    }

    pub fn architecture(&self) -> Architecture {
        in_its_set!(self, |set, _| set::INSTRUCTION_SET.architecture)
    }

    /// What the instruction reads and writes. Computed on each call, so keep the result.
    pub fn effects(&self) -> Effects {
        in_its_set!(self, |set, opcode| set::effects(opcode, &self.operands))
    }

    /// Does on `machine` what the instruction does.
    pub fn execute<M: Machine>(&self, machine: &mut M) -> Outcome<M::Value> {
        let operands = &self.operands;
        in_its_set!(self, |set, opcode| set::execute(opcode, operands, machine))
    }

    /// A copy between registers, in this one's instruction set.
    pub(crate) fn copy_alike(&self, to: Register, from: Register) -> Option<Self> {
        in_its_set!(self, |set, _| set::copy(to, from))
    }

    /// Likewise, a move of a number that has eight significant bits at most.
    pub(crate) fn constant_alike(&self, to: Register, value: i64) -> Option<Self> {
        in_its_set!(self, |set, _| set::constant(to, value))
    }

    /// Likewise, a call.
    pub(crate) fn call_alike(&self) -> Option<Self> {
        let (index, name) = (None, "function".into());
        let target = Operand::Target(Target { index, name });
        in_its_set!(self, |set, _| set::call(target))
    }

    /// Whether older cores take the same bytes for another instruction: `tzcnt` for `bsf`, `lzcnt`
    /// for `bsr`, `rdssp` for `nop`. Its presence then says nothing about the core.
    pub fn depends_on_core(&self) -> bool {
        in_its_set!(self, |set, opcode| set::depends_on_core(opcode))
    }

    /// What `branch` asks, if this instruction has set all the flags that it reads.
    pub(crate) fn comparison(&self, branch: &Self) -> Option<crate::comparison::Comparison> {
        let parts = &self.operands;
        in_its_set!(self, |set, opcode| set::comparison(opcode, parts, branch))
    }

    /// How many bytes of the encoding are prefixes.
    pub fn prefix_length(&self) -> usize {
        let bytes = self.encoding.as_ref().map_or(&[][..], |it| &it.bytes);
        in_its_set!(self, |set, _| set::prefix_length(bytes))
    }

    /// The instruction as assembly, with `name` spelling each virtual register.
    pub fn text(&self, syntax: Syntax, name: &dyn Fn(Register) -> String) -> String {
        let parts = &self.operands;
        in_its_set!(self, |set, opcode| set::text(opcode, parts, syntax, name))
    }

    /// The instruction as assembly, with virtual registers numbered.
    pub fn text_in(&self, syntax: Syntax) -> String {
        self.text(syntax, &|register| match register.id {
            crate::RegisterId::Virtual(number) => format!("v{number}"),
            crate::RegisterId::Physical(number) => format!("r{number}"),
        })
    }

    /// Where a direct branch or call goes.
    pub fn target(&self) -> Option<&Target> {
        self.operands.iter().find_map(|operand| match operand {
            Operand::Target(target) => Some(target),
            _ => None,
        })
    }

    /// Lets `change` replace each register that the operands name, and drops the stale bytes.
    pub fn map_registers(&mut self, mut change: impl FnMut(Slot, Register) -> Register) {
        let before = self.encoding.is_some().then(|| self.operands.clone());
        for (position, operand) in (0..).zip(&mut self.operands) {
            match operand {
                Operand::Register(register)
                | Operand::Lane(register, _)
                | Operand::Shift(arm::Shift::ByRegister(_, register)) => {
                    *register = change(Slot::Operand(position), *register);
                }
                Operand::List(registers, _) => {
                    for (element, register) in (0..).zip(registers) {
                        *register = change(Slot::Element(position, element), *register);
                    }
                }
                Operand::Memory(address) => {
                    address.base = address.base.map(|base| change(Slot::Base(position), base));
                    address.index = address
                        .index
                        .map(|index| change(Slot::Index(position), index));
                }
                _ => {}
            }
        }
        if before.is_some_and(|before| before != self.operands) {
            self.encoding = None;
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text_in(Syntax::Att))
    }
}
