//! The frame of an AArch64 kernel: saved registers, a frame record, and the slots below it.

use portwise_isa::aarch64::{self, FP, LR, Mnemonic, SP};
use portwise_isa::arm::WriteBack;
use portwise_isa::{Address, Instruction, Register, RegisterSet};

use super::ARCHITECTURE;
use crate::target::Frame;

const PAIR_BYTES: i64 = 16;
/// The operand of `bti c`.
const CALLS: i64 = 1;

fn transfer(
    mnemonic: Mnemonic,
    pair: [Register; 2],
    write_back: WriteBack,
    by: i64,
) -> Instruction {
    let mut address = Address::based(SP, by);
    address.mode.write_back = write_back;
    aarch64::instruction(
        mnemonic,
        vec![pair[0].into(), pair[1].into(), address.into()],
    )
}

pub(super) fn build(used: RegisterSet, slot_bytes: i64) -> Frame {
    let kept = Vec::from_iter(ARCHITECTURE.callee_saved_registers().filter(|&it| it != FP));
    let pairs = kept.chunks_exact(2).map(|it| [it[0], it[1]]);
    let mut pairs: Vec<_> = pairs
        .filter(|it| it.iter().any(|&it| used.contains(it)))
        .collect();
    let has_record = slot_bytes > 0 || used.contains(LR) || used.contains(FP) || !pairs.is_empty();
    pairs.extend(has_record.then_some([FP, LR]));

    let copy = |to: Register, from: Register| {
        aarch64::instruction(Mnemonic::Mov, vec![to.into(), from.into()])
    };
    let mut entry = vec![aarch64::instruction(Mnemonic::Bti, vec![CALLS.into()])];
    let pushes = pairs.iter();
    entry.extend(pushes.map(|&it| transfer(Mnemonic::Stp, it, WriteBack::PreIndex, -PAIR_BYTES)));
    let mut exit = Vec::new();
    if has_record {
        entry.push(copy(FP, SP));
        exit.push(copy(SP, FP));
    }
    if slot_bytes > 0 {
        let bytes = (slot_bytes + PAIR_BYTES - 1) & -PAIR_BYTES;
        let operands = vec![SP.into(), SP.into(), bytes.into()];
        entry.push(aarch64::instruction(Mnemonic::Sub, operands));
    }
    let pops = pairs.iter().rev();
    exit.extend(pops.map(|&it| transfer(Mnemonic::Ldp, it, WriteBack::PostIndex, PAIR_BYTES)));
    exit.push(aarch64::instruction(Mnemonic::Ret, Vec::new()));
    Frame { entry, exit }
}
