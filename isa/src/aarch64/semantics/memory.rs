//! Loads and stores.

use super::{Done, Step};
use crate::aarch64::effects::accessed_address;
use crate::aarch64::{Mnemonic, transfer_bytes};
use crate::arm::{ListLanes, WriteBack};
use crate::{Address, Binary, Machine, Operand, Register, Unsupported};

/// One register of a transfer.
struct Member {
    register: Register,
    /// The width of each piece in memory, and how far into the access each lies.
    bytes: u8,
    offsets: Vec<u32>,
    /// The only lane that is transferred.
    lane: Option<u8>,
}

impl<M: Machine> Step<'_, M> {
    pub(super) fn transfer(&mut self) -> Done {
        use Mnemonic::{Ldpsw, Ldrsb, Ldrsh, Ldrsw};
        let mnemonic = self.opcode.mnemonic;
        let Some((Operand::Memory(written), data)) = self.operands.split_last() else {
            return Err(Unsupported);
        };
        let bytes = transfer_bytes(self.opcode, self.operands);
        let members = self.members(data, bytes)?;
        let start = self.evaluate(&accessed_address(written));
        let moved = (written.base).filter(|_| written.mode.write_back != WriteBack::None);
        let moved = moved.map(|base| (base, self.evaluate(written)));
        self.machine.access(start, bytes, 1, mnemonic.is_store());
        for member in members {
            let (register, bytes) = (member.register, member.bytes);
            let first = member.lane.unwrap_or(0);
            let view = |piece: u8| register.view((first + piece) * bytes, bytes);
            if mnemonic.is_store() {
                for (piece, offset) in (0..).zip(member.offsets) {
                    let value = self.read(view(piece));
                    self.machine.store(start, offset, value);
                }
                continue;
            }
            let offsets = member.offsets.into_iter();
            let mut values: Vec<_> =
                (offsets.map(|it| self.machine.load(start, it, bytes.into()))).collect();
            if let (Some(_), &[value]) = (member.lane, &values[..]) {
                self.machine.write(view(0), value);
                continue;
            }
            if let [only] = &mut values[..] {
                let is_signed = matches!(mnemonic, Ldpsw | Ldrsb | Ldrsh | Ldrsw);
                *only = self.resized(*only, 8 * u32::from(register.bytes), is_signed);
            }
            self.fill(register, &values)?;
        }
        if let Some((base, value)) = moved {
            self.machine.write(base, value);
        }
        Ok(())
    }

    fn evaluate(&mut self, address: &Address) -> M::Value {
        let offset = match (address.base, address.index, &address.symbol) {
            (Some(_), _, Some(symbol)) => self.linked(symbol, 64),
            (Some(_), Some(index), _) if self.opcode.extension.is_some() => {
                let index = self.machine.read(index);
                let wide = self.widened(index, 64);
                (self.machine).binary_with(Binary::Mul, wide, address.scale as u64)
            }
            _ => return self.machine.address(address, 64),
        };
        let rest = Address {
            index: None,
            symbol: None,
            ..address.clone()
        };
        let base = self.machine.address(&rest, 64);
        self.machine.binary(Binary::Add, base, offset)
    }

    fn members(&self, data: &[Operand], bytes: u32) -> Result<Vec<Member>, Unsupported> {
        let size = self.opcode.mnemonic.structure_size();
        let registers = match (data, size) {
            ([Operand::List(registers, ListLanes::Whole)], Some(1)) => registers.clone(),
            ([Operand::List(registers, lanes)], Some(size)) if size == registers.len() => {
                return self.interleaved(registers, *lanes);
            }
            _ => (data.iter().map(Operand::register))
                .collect::<Option<_>>()
                .ok_or(Unsupported)?,
        };
        let share = bytes
            .checked_div(registers.len() as u32)
            .ok_or(Unsupported)?;
        let member = |(position, register): (u32, Register)| Member {
            register,
            bytes: share.min(8) as u8,
            offsets: (position * share..(position + 1) * share)
                .step_by(8)
                .collect(),
            lane: None,
        };
        Ok((0..).zip(registers).map(member).collect())
    }

    fn interleaved(
        &self,
        registers: &[Register],
        lanes: ListLanes,
    ) -> Result<Vec<Member>, Unsupported> {
        let bytes = self.opcode.lane_bits[0] / 8;
        (1..=8).contains(&bytes).then_some(()).ok_or(Unsupported)?;
        let member = |(position, &register): (u32, &Register)| {
            let (count, stride, lane) = match lanes {
                ListLanes::Whole => (register.bytes / bytes, registers.len() as u32, None),
                ListLanes::All => (register.bytes / bytes, 0, None),
                ListLanes::One(lane) => (1, 0, Some(lane)),
            };
            let offsets =
                (0..count.into()).map(|it: u32| (it * stride + position) * u32::from(bytes));
            Member {
                register,
                bytes,
                offsets: offsets.collect(),
                lane,
            }
        };
        Ok((0..).zip(registers).map(member).collect())
    }
}
