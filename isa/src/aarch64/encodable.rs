//! What the encodings have room for, of the numbers and registers that a rewrite chooses.

use super::{Mnemonic, opcode_of, transfer_bytes};
use crate::arm::WriteBack;
use crate::{Address, Instruction, Operand};

/// Whether the displacement of an access, or the constant of a sum or a `mov`, has an encoding.
/// Other immediates are taken to have one, and a `mov` counts only as `movz` or `movn`.
pub fn is_encodable(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let Some(opcode) = opcode_of(instruction) else {
        return false;
    };
    let operands = &instruction.operands[..];
    match (opcode.mnemonic, operands) {
        (Add | Adds | Cmn | Cmp | Sub | Subs, [.., Operand::Immediate(value)]) => {
            value & !0xfff == 0 || value & !0xff_f000 == 0
        }
        (Mov, [Operand::Register(to), Operand::Immediate(value)]) => {
            let mask = u64::MAX >> (64 - 8 * u32::from(to.bytes.min(8)));
            let is_one_field = |it: u64| (0..4).any(|at| it & mask & !(0xffff << (16 * at)) == 0);
            is_one_field(*value as u64) || is_one_field(!*value as u64)
        }
        (mnemonic, [.., Operand::Memory(address)]) => {
            fits(mnemonic, transfer_bytes(opcode, operands).into(), address)
        }
        _ => true,
    }
}

fn fits(mnemonic: Mnemonic, bytes: i64, address: &Address) -> bool {
    let offset = address.displacement;
    let is_scaled = |unit: i64, range: std::ops::Range<i64>| {
        unit > 0 && offset % unit == 0 && range.contains(&(offset / unit))
    };
    let is_plain = address.mode.write_back == WriteBack::None;
    match mnemonic {
        _ if address.index.is_some() || address.symbol.is_some() => offset == 0,
        _ if mnemonic.structure_size().is_some() => offset == if is_plain { 0 } else { bytes },
        Mnemonic::Ldp | Mnemonic::Ldpsw | Mnemonic::Stp => is_scaled(bytes / 2, -64..64),
        Mnemonic::Prfm => is_scaled(8, 0..4096),
        _ => (-256..256).contains(&offset) || is_plain && is_scaled(bytes, 0..4096),
    }
}

/// The position of an operand that must lie in the first 16 vector registers. A multiply by a lane
/// of 16 bits keeps the lane's number in the top bit of the register's field.
pub fn lane_register_limit(instruction: &Instruction) -> Option<u8> {
    let opcode = opcode_of(instruction)?;
    let is_limited = matches!(instruction.operands[..], [_, _, Operand::Lane(..)]);
    (is_limited && opcode.lane_bits[2] == 16).then_some(2)
}
