//! AArch64 with NEON.

mod frame;
mod loops;
mod moves;

use portwise_isa::aarch64::{self, Mnemonic, mnemonic_of};
use portwise_isa::arm::Condition;
use portwise_isa::{
    Address, Architecture, Effects, Instruction, Numbers, Operand, Register, RegisterClass,
    RegisterSet, Slot,
};

use super::{Abilities, Frame, Idioms, Length, Liberties, Move, MoveStyle, Preferences};
use crate::binding::Draft;

pub(super) struct Aarch64;

const ARCHITECTURE: Architecture = Architecture::Aarch64;
const QUAD_BYTES: u8 = ARCHITECTURE.register_bytes(RegisterClass::Vector);
/// A multiply's lane of 16 bits has to lie in one of these.
const LOW_VECTORS: Numbers = Numbers::below(16);

const ABILITIES: Abilities = Abilities {
    narrowest_vector_bytes: QUAD_BYTES,
    has_narrow_values: true,
    has_separate_halves: false,
    correctable_displacement: Some(1 << 16),
    frame_pointer: aarch64::FP,
    scratch_pointer: None,
    // One `sub` has to make room for them all.
    slot_capacity: 255,
};

/// A general register of eight bytes, or the stack pointer.
fn as_word(operand: &Operand) -> Option<Register> {
    (operand.register()).filter(|it| it.class == RegisterClass::General && it.bytes == 8)
}

impl Idioms for Aarch64 {
    fn abilities(&self) -> &'static Abilities {
        &ABILITIES
    }

    fn preferences(&self) -> Preferences {
        let mut plentiful = RegisterSet::NONE;
        plentiful[portwise_isa::FileId::Vector] = Numbers::ALL - LOW_VECTORS;
        Preferences {
            keeps_source_registers: true,
            plentiful,
        }
    }

    fn masking(&self, instruction: &Instruction) -> Option<(Register, Register, i64)> {
        match (mnemonic_of(instruction), &instruction.operands[..]) {
            (Mnemonic::And, [to, from, Operand::Immediate(mask)]) => {
                Some((as_word(to)?, as_word(from)?, *mask))
            }
            _ => None,
        }
    }

    fn comparison(&self, instruction: &Instruction) -> Option<(Register, i64)> {
        let register = as_word(instruction.operands.first()?)?;
        match (mnemonic_of(instruction), &instruction.operands[1..]) {
            (Mnemonic::Cmp, &[Operand::Immediate(limit)]) => Some((register, limit)),
            (Mnemonic::Adds | Mnemonic::Cbnz | Mnemonic::Subs, _) => Some((register, 0)),
            _ => None,
        }
    }

    fn branches_if_not_equal(&self, instruction: &Instruction) -> bool {
        aarch64::opcode_of(instruction).is_some_and(|it| {
            it.mnemonic == Mnemonic::Cbnz
                || (it.mnemonic, it.condition) == (Mnemonic::B, Condition::Ne)
        })
    }

    fn is_no_op(&self, instruction: &Instruction) -> bool {
        mnemonic_of(instruction) == Mnemonic::Nop
    }

    fn as_move(&self, instruction: &Instruction) -> Option<Move> {
        moves::as_move(instruction)
    }

    fn build_move(&self, _: MoveStyle, wanted: Move) -> Instruction {
        moves::build_move(wanted)
    }

    fn aim_at_slot(&self, instruction: &mut Instruction, slot: &Address, _: u32) {
        if let Some(Operand::Memory(address)) = instruction.operands.last_mut() {
            address.clone_from(slot);
        }
    }

    fn register_limits(&self, instruction: &Instruction) -> Option<Vec<(Slot, Numbers)>> {
        // The registers of a list follow each other.
        let is_long = |it: &Operand| matches!(it, Operand::List(list, _) if list.len() > 1);
        let limited = aarch64::lane_register_limit(instruction);
        let limits = limited.map(|position| (Slot::Operand(position), LOW_VECTORS));
        (!instruction.operands.iter().any(is_long)).then(|| Vec::from_iter(limits))
    }

    fn is_whole_result(&self, _: Register, _: &Effects) -> bool {
        true
    }

    fn length(&self, _: &Instruction) -> Length {
        Length {
            shortest: 4,
            ..Length::default()
        }
    }

    fn frame(&self, _: &[&Instruction], used: RegisterSet, slot_bytes: i64, _: i64) -> Frame {
        frame::build(used, slot_bytes)
    }

    fn reaches(&self, access: &Instruction) -> bool {
        aarch64::is_encodable(access)
    }

    fn without_write_back(&self, access: &Instruction) -> Option<[Instruction; 2]> {
        moves::without_write_back(access)
    }

    fn is_sum(&self, instruction: &Instruction) -> bool {
        let is_quad = |it: &Operand| it.register().is_some_and(|it| it.bytes == QUAD_BYTES);
        matches!(mnemonic_of(instruction), Mnemonic::Add | Mnemonic::Eor)
            && instruction.operands.iter().all(is_quad)
    }

    /// A sum can be regrouped only if its terms can change places.
    fn rearrangements(&self, draft: Draft, _: Liberties) -> Vec<Draft> {
        let swapped = self
            .is_sum(&draft.instruction)
            .then(|| draft.with_inputs_swapped(1, 2));
        [Some(draft), swapped.flatten()]
            .into_iter()
            .flatten()
            .collect()
    }
}
