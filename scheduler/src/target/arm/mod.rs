//! ARMv7 with NEON.

mod arithmetic;
mod frame;
mod limits;
mod loops;
mod moves;

use portwise_isa::arm::{self, Condition, Mnemonic};
use portwise_isa::{
    Address, Architecture, Effects, FileId, Instruction, Numbers, Register, RegisterClass,
    RegisterSet, Slot,
};

#[cfg(feature = "aarch64")]
pub(super) use loops::condition_for;

use super::{
    Abilities, Detour, Frame, Idioms, Length, Move, MoveStyle, Preferences, STAND_IN_DISPLACEMENT,
};

pub(super) struct Arm;

const ARCHITECTURE: Architecture = Architecture::Arm;
const QUAD_BYTES: u8 = ARCHITECTURE.register_bytes(RegisterClass::Vector);
const LINK_REGISTER: Register = Register::general(14, 4);

const ABILITIES: Abilities = Abilities {
    narrowest_vector_bytes: QUAD_BYTES,
    has_narrow_values: false,
    has_separate_halves: true,
    correctable_displacement: None,
    frame_pointer: LINK_REGISTER,
    scratch_pointer: Some(Register::general(12, 4)),
    // One `add` has to reach each.
    slot_capacity: 255,
};

/// The mnemonic of an instruction that always runs.
fn unconditional(instruction: &Instruction) -> Option<Mnemonic> {
    arm::opcode_of(instruction)
        .filter(|opcode| opcode.condition == Condition::Always)
        .map(|opcode| opcode.mnemonic)
}

impl Idioms for Arm {
    fn abilities(&self) -> &'static Abilities {
        &ABILITIES
    }

    fn preferences(&self) -> Preferences {
        /// NEON's scalar operands have to lie in the Q registers below this one.
        const SCALAR_LIMIT: u8 = 8;
        let mut plentiful = RegisterSet::NONE;
        plentiful[FileId::Vector] = Numbers::ALL - Numbers::below(SCALAR_LIMIT);
        Preferences {
            keeps_source_registers: true,
            plentiful,
        }
    }

    fn masking(&self, instruction: &Instruction) -> Option<(Register, Register, i64)> {
        arithmetic::masking(instruction)
    }

    fn comparison(&self, instruction: &Instruction) -> Option<(Register, i64)> {
        arithmetic::comparison(instruction)
    }

    fn branches_if_not_equal(&self, instruction: &Instruction) -> bool {
        arm::opcode_of(instruction).is_some_and(|it| it.condition == Condition::Ne)
    }

    fn is_no_op(&self, instruction: &Instruction) -> bool {
        arm::opcode_of(instruction).is_some_and(|it| it.mnemonic == Mnemonic::Nop)
    }

    fn as_move(&self, instruction: &Instruction) -> Option<Move> {
        moves::as_move(instruction)
    }

    fn build_move(&self, style: MoveStyle, wanted: Move) -> Instruction {
        moves::build_move(style, wanted)
    }

    fn aim_at_slot(&self, instruction: &mut Instruction, slot: &Address, alignment: u32) {
        moves::aim_at_slot(instruction, slot, alignment);
    }

    fn register_limits(&self, instruction: &Instruction) -> Option<Vec<(Slot, Numbers)>> {
        limits::register_limits(instruction)
    }

    fn is_whole_result(&self, named: Register, _effects: &Effects) -> bool {
        named.bytes == QUAD_BYTES
    }

    fn length(&self, _template: &Instruction) -> Length {
        Length {
            shortest: 4,
            ..Length::default()
        }
    }

    fn frame(
        &self,
        _body: &[&Instruction],
        used: RegisterSet,
        slot_bytes: i64,
        _pitch: i64,
    ) -> Frame {
        frame::build(used, slot_bytes)
    }

    fn point_at_slot(&self, pointer: Register) -> Option<Instruction> {
        let stack = ARCHITECTURE.stack_pointer();
        Some(moves::point_at(pointer, stack, STAND_IN_DISPLACEMENT))
    }

    fn split_displacement(&self, access: &Instruction, pointer: Register) -> Option<Detour> {
        moves::split_displacement(access, pointer)
    }
}
