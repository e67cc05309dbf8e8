//! The builder's words for AArch64.

use portwise_isa::aarch64::{self, Mnemonic, Opcode};
use portwise_isa::arm::{Condition, ListLanes, WriteBack};
use portwise_isa::{Address, Operand, Register};

use crate::builder::Builder;

impl Builder {
    pub(crate) fn aarch64(&mut self, opcode: impl Into<Opcode>, operands: &[Operand]) {
        self.emit(aarch64::instruction(opcode, operands.to_vec()));
    }

    /// An operation on two registers with lanes of `bits`, in a new register.
    pub(crate) fn lanewise(
        &mut self,
        mnemonic: Mnemonic,
        bits: u8,
        [left, right]: [Register; 2],
    ) -> Register {
        let result = self.quad();
        self.lanewise_into(mnemonic, bits, [result, left, right]);
        result
    }

    pub(crate) fn lanewise_into(&mut self, mnemonic: Mnemonic, bits: u8, registers: [Register; 3]) {
        let opcode = Opcode::from(mnemonic).with_lanes(&[bits; 3]);
        self.aarch64(opcode, &registers.map(Into::into));
    }

    /// Adds `from`, shifted right, to `to`.
    pub(crate) fn accumulate(
        &mut self,
        mnemonic: Mnemonic,
        bits: u8,
        [to, from]: [Register; 2],
        count: u32,
    ) {
        let opcode = Opcode::from(mnemonic).with_lanes(&[bits; 2]);
        self.aarch64(opcode, &[to.into(), from.into(), i64::from(count).into()]);
    }

    /// Entry `index` of an array, in the low `bytes` of a new register.
    pub(crate) fn load_entry(&mut self, array: Register, index: usize, bytes: u8) -> Register {
        let value = self.quad().view(0, bytes);
        self.move_entry(Mnemonic::Ldr, value, array, index);
        value
    }

    pub(crate) fn move_entry(
        &mut self,
        mnemonic: Mnemonic,
        value: Register,
        array: Register,
        index: usize,
    ) {
        let address = Address::based(array, index as i64 * i64::from(value.bytes));
        self.aarch64(mnemonic, &[value.into(), address.into()]);
    }

    /// The word that `pointer` is at, in the two low lanes. The pointer moves past it.
    pub(crate) fn load_next_word_low(&mut self, pointer: Register) -> Register {
        let word = self.quad();
        let mut address = Address::based(pointer, 4);
        address.mode.write_back = WriteBack::PostIndex;
        let lanes = Operand::List(vec![word.view(0, 8)], ListLanes::All);
        self.aarch64(
            Opcode::from(Mnemonic::Ld1r).with_lanes(&[32]),
            &[lanes, address.into()],
        );
        word
    }

    /// Ends the setup of a loop that runs `count` times, which is at least once.
    pub(crate) fn begin_aarch64_loop(&mut self, counter: Register, count: u32) {
        self.aarch64(Mnemonic::Mov, &[counter.into(), i64::from(count).into()]);
        self.begin_step();
    }

    pub(crate) fn end_aarch64_loop(&mut self, counter: Register) {
        self.aarch64(Mnemonic::Subs, &[counter.into(), counter.into(), 1.into()]);
        let branch = Opcode::from(Mnemonic::B).with_condition(Condition::Ne);
        self.aarch64(branch, &[Operand::Target(self.loop_target())]);
        self.begin_finish();
    }
}
