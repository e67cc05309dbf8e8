//! AArch64's plain moves.

use portwise_isa::aarch64::{self, Mnemonic, Opcode, SP, mnemonic_of};
use portwise_isa::arm::WriteBack;
use portwise_isa::{Instruction, Operand, Register, RegisterClass};

use super::{ARCHITECTURE, Aarch64, QUAD_BYTES};
use crate::target::{Loops, Move, Step, stand_in_address};

/// Neither the stack pointer nor the zero register, which only some instructions can name.
fn is_ordinary(register: Register) -> bool {
    register.class != RegisterClass::Other && !register.same_whole(SP)
}

pub(super) fn as_move(instruction: &Instruction) -> Option<Move> {
    let (first, second) = match &instruction.operands[..] {
        [Operand::Register(first), second] if is_ordinary(*first) => (*first, second),
        _ => return None,
    };
    let is_plain = |address: &portwise_isa::Address| {
        address.mode.write_back == WriteBack::None
            && address.index.is_none()
            && (address.pc_relative || address.symbol.is_none())
            && first.bytes >= 4
    };
    match (mnemonic_of(instruction), second) {
        (Mnemonic::Mov | Mnemonic::Fmov, &Operand::Register(from)) => {
            let is_alike = (from.class, from.bytes) == (first.class, first.bytes);
            (is_alike && is_ordinary(from) && from.bytes >= 4)
                .then_some(Move::Copy { to: first, from })
        }
        (Mnemonic::Ldr, Operand::Memory(it)) if is_plain(it) => Some(Move::Load(first)),
        (Mnemonic::Str, Operand::Memory(it)) if is_plain(it) => Some(Move::Store(first)),
        _ => None,
    }
}

pub(super) fn build_move(wanted: Move) -> Instruction {
    let transfer = |mnemonic, register: Register| {
        let operands = vec![register.into(), stand_in_address(ARCHITECTURE).into()];
        aarch64::instruction(mnemonic, operands)
    };
    let (to, from) = match wanted {
        Move::Load(to) => return transfer(Mnemonic::Ldr, to),
        Move::Store(from) => return transfer(Mnemonic::Str, from),
        Move::Copy { to, from } => (to, from),
    };
    let mov = Opcode::from(Mnemonic::Mov);
    let (opcode, source) = match (to.class, to.bytes) {
        (RegisterClass::Vector, 8..) => (mov.with_lanes(&[8, 8]), from.into()),
        (RegisterClass::Vector, 4) => (Mnemonic::Fmov.into(), from.into()),
        (RegisterClass::Vector, bytes) => (
            mov.with_lanes(&[0, 8 * bytes]),
            Operand::Lane(from.view(0, QUAD_BYTES), 0),
        ),
        _ => (mov, from.into()),
    };
    aarch64::instruction(opcode, vec![to.into(), source])
}

pub(super) fn without_write_back(instruction: &Instruction) -> Option<[Instruction; 2]> {
    let mut access = Instruction {
        encoding: None,
        ..instruction.clone()
    };
    let Operand::Memory(address) = access.operands.last_mut()? else {
        return None;
    };
    let (to, by) = (address.base?, address.displacement);
    match std::mem::take(&mut address.mode.write_back) {
        WriteBack::PostIndex if address.index.is_none() => address.displacement = 0,
        WriteBack::PreIndex => {}
        _ => return None,
    }
    Some([access, Aarch64.build_step(Step { to, from: to, by })?])
}
