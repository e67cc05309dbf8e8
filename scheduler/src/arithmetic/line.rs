//! Allocated instructions, in a form that is quick to make and to compare.

use portwise_isa::x86::{self, Mnemonic};
use portwise_isa::{Address, Instruction, Operand, Register, RegisterId};

use super::words::{Base, Word};
use super::work::Work;
use crate::index::WordId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Register(u8),
    /// The low half of a register, a write to which clears the rest.
    Half(u8),
    /// The low 16 bytes of a vector register.
    Vector(u8),
    Number(i64),
    /// With the register in which the pointer came, if it is an argument or the stack pointer.
    Memory {
        base: u8,
        offset: i32,
        root: Option<u8>,
    },
    /// Where this load from static data reads.
    Static(WordId),
    /// A base, an index and a scale.
    Sum(u8, u8, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Line {
    pub mnemonic: Mnemonic,
    pub places: [Option<Place>; 3],
}

impl Line {
    pub fn new(mnemonic: Mnemonic, places: &[Place]) -> Self {
        let places = std::array::from_fn(|it| places.get(it).copied());
        Self { mnemonic, places }
    }

    /// With `name` giving the register that each number stands for.
    pub fn instruction(&self, work: &Work, name: impl Fn(u8) -> RegisterId) -> Option<Instruction> {
        let register = |number, bytes| Register::new(x86::RAX.class, name(number), bytes);
        let operand = |place: &Place| {
            Some(match *place {
                Place::Register(number) => register(number, 8).into(),
                Place::Half(number) => register(number, 4).into(),
                Place::Vector(number) => Register::vector(number, 16).into(),
                Place::Number(number) => Operand::Immediate(number),
                Place::Memory { base, offset, .. } => {
                    Operand::Memory(Address::based(register(base, 8), offset.into()))
                }
                Place::Sum(base, index, scale) => Operand::Memory(Address {
                    index: Some(register(index, 8)),
                    scale: scale.into(),
                    ..Address::based(register(base, 8), 0)
                }),
                Place::Static(load) => match work.word(load) {
                    Word::Load {
                        base: Base::Symbol(symbol),
                        offset,
                        ..
                    } => Operand::Memory(Address::of_symbol(symbol.clone(), (*offset).into())),
                    _ => return None,
                },
            })
        };
        let operands: Option<_> = self.places.iter().flatten().map(operand).collect();
        x86::instruction(self.mnemonic, operands?)
    }
}
