//! Integer arithmetic on vectors, in the machine's own operations.

use super::{Computed, Done, Lanes, Step, crypto};
use crate::aarch64::Mnemonic;
use crate::aarch64::effects::destinations;
use crate::{Binary, Machine, Operand, Unsupported};

impl<M: Machine> Step<'_, M> {
    pub(super) fn vector(&mut self) -> Done {
        use Mnemonic::*;
        let mnemonic = self.opcode.mnemonic;
        if let Some(compute) = crypto::function(self.opcode) {
            return self.function_of_registers(Some(&compute));
        }
        let lanes = match mnemonic {
            And | Bcax | Bic | Bif | Bit | Bsl | Eor | Eor3 | Movi | Mvn | Mvni | Orn | Orr
            | Rax1 | Xar => self.bitwise()?,
            Dup | Mov | Smov | Umov => self.copied()?,
            Ext | Rev16 | Rev32 | Rev64 | Trn1 | Trn2 | Uzp1 | Uzp2 | Zip1 | Zip2 => {
                self.permuted()?
            }
            Urecpe | Ursqrte => return self.function_of_registers(None),
            Addp | Addv | Sadalp | Saddlp | Saddlv | Smaxp | Smaxv | Sminp | Sminv | Uadalp
            | Uaddlp | Uaddlv | Umaxp | Umaxv | Uminp | Uminv => self.reduced()?,
            Sdot | Udot => self.dot_products()?,
            _ => self.each_lane(Self::lane)?,
        };
        self.assign(&lanes)
    }

    /// All the lanes of a register, or the one that is named.
    pub(super) fn lanes(&mut self, position: usize) -> Lanes<M> {
        match (self.operands.get(position), self.element_bits(position)) {
            (Some(&Operand::Register(register)), bits @ 8..=64)
                if register.bytes > 8 || 8 * u32::from(register.bytes) > bits =>
            {
                Ok(self.machine.read_lanes(register, (bits / 8) as u8))
            }
            _ => Ok(vec![self.value(position)?]),
        }
    }

    /// How many lanes the result has.
    pub(super) fn lane_count(&self) -> Result<usize, Unsupported> {
        let bits = (8 * u32::from(self.register(0)?.bytes)) >> u8::from(self.keeps_lower_half());
        let count = bits.checked_div(self.element_bits(0));
        Ok(count.ok_or(Unsupported)? as usize)
    }

    /// What an operand gives to each lane of the result. An immediate has 64 bits.
    fn source(&mut self, position: usize, count: usize) -> Lanes<M> {
        let mut lanes = match self.operands[position] {
            Operand::Immediate(value) => vec![self.machine.constant(64, value as u64)],
            _ => self.lanes(position)?,
        };
        match lanes.len() {
            length if length == count => Ok(lanes),
            1 => Ok(vec![lanes[0]; count]),
            length if length == 2 * count && self.opcode.is_upper => Ok(lanes.split_off(count)),
            _ => Err(Unsupported),
        }
    }

    /// Makes each lane from those in its place: the destination's, if that is read, then the sources'.
    pub(super) fn each_lane(
        &mut self,
        lane: fn(&mut Self, &[M::Value]) -> Computed<M>,
    ) -> Lanes<M> {
        let count = self.lane_count()?;
        let accumulates = destinations(self.opcode, self.operands).1 && !self.keeps_lower_half();
        let positions = usize::from(!accumulates)..self.operands.len();
        let sources = positions.map(|it| self.source(it, count));
        let sources: Vec<_> = sources.collect::<Result<_, _>>()?;
        let inputs = |at: usize| Vec::from_iter(sources.iter().map(|it| it[at]));
        (0..count).map(|at| lane(self, &inputs(at))).collect()
    }

    fn lane(&mut self, inputs: &[M::Value]) -> Computed<M> {
        use Binary::*;
        use Mnemonic as Is;
        let mnemonic = self.opcode.mnemonic;
        let (bits, is_signed) = (self.element_bits(0), mnemonic.is_signed());
        let width = bits.max(self.element_bits(1));
        let wide: Vec<_> = (inputs.iter().map(|&it| self.resized(it, width, is_signed))).collect();
        let right_shift = if is_signed {
            ShiftRightSigned
        } else {
            ShiftRight
        };
        let mut apply = |operation, left, right| self.machine.binary(operation, left, right);
        Ok(match (mnemonic, &wide[..]) {
            (Is::Add | Is::Saddl | Is::Saddw | Is::Uaddl | Is::Uaddw, &[a, b]) => apply(Add, a, b),
            (Is::Sub | Is::Ssubl | Is::Ssubw | Is::Usubl | Is::Usubw, &[a, b]) => apply(Sub, a, b),
            (Is::Mul | Is::Smull | Is::Umull, &[a, b]) => apply(Mul, a, b),
            (Is::Mla | Is::Smlal | Is::Umlal, &[old, a, b]) => {
                let product = apply(Mul, a, b);
                apply(Add, old, product)
            }
            (Is::Mls | Is::Smlsl | Is::Umlsl, &[old, a, b]) => {
                let product = apply(Mul, a, b);
                apply(Sub, old, product)
            }
            (Is::Shl | Is::Shll | Is::Sshll | Is::Ushll, &[a, count]) => apply(ShiftLeft, a, count),
            (Is::Sshr | Is::Ushr, &[a, count]) => apply(right_shift, a, count),
            (Is::Ssra | Is::Usra, &[old, a, count]) => {
                let shifted = apply(right_shift, a, count);
                apply(Add, old, shifted)
            }
            (Is::Addhn | Is::Subhn, &[a, b]) => {
                let whole = apply(if mnemonic == Is::Addhn { Add } else { Sub }, a, b);
                self.machine.extract(whole, bits, bits)
            }
            (Is::Xtn, &[a]) => self.machine.extract(a, 0, bits),
            (Is::Shrn, &[a, _]) => self.machine.extract(a, self.immediate(2)?.min(bits), bits),
            (Is::Sli | Is::Sri, &[old, a, _]) => {
                let count = self.immediate(2)?;
                if count >= bits {
                    return Ok(old);
                }
                let (from, to) = if mnemonic == Is::Sli {
                    (0, count)
                } else {
                    (count, 0)
                };
                let part = self.machine.extract(a, from, bits - count);
                self.inserted(old, part, to)?
            }
            (Is::Neg, &[a]) => self.negated(a),
            (Is::Cls | Is::Clz | Is::Cnt | Is::Rbit, &[a]) => self.of_bits(a),
            (Is::Smax | Is::Smin | Is::Umax | Is::Umin, &[a, b]) => self.combined(a, b),
            (Is::Cmeq | Is::Cmge | Is::Cmgt | Is::Cmhi | Is::Cmhs, &[a, b])
            | (Is::Cmle | Is::Cmlt | Is::Cmtst, &[a, b]) => self.compared(a, b),
            _ => self.saturating(inputs)?,
        })
    }

    fn compared(&mut self, left: M::Value, right: M::Value) -> M::Value {
        use Mnemonic::*;
        let bits = self.machine.bits(left);
        let (operation, left, right, inverts) = match self.opcode.mnemonic {
            Cmeq => (Binary::Equal, left, right, false),
            Cmlt => (Binary::LessSigned, left, right, false),
            Cmge => (Binary::LessSigned, left, right, true),
            Cmgt => (Binary::LessSigned, right, left, false),
            Cmle => (Binary::LessSigned, right, left, true),
            Cmhi => (Binary::LessUnsigned, right, left, false),
            Cmhs => (Binary::LessUnsigned, left, right, true),
            _ => {
                let common = self.machine.binary(Binary::And, left, right);
                (Binary::Equal, common, self.machine.constant(bits, 0), true)
            }
        };
        let holds = self.machine.binary(operation, left, right);
        let holds = self.not_if(inverts, holds);
        self.machine.extend(holds, bits, true)
    }

    /// The greater, the lesser or the sum, as the mnemonic says.
    fn combined(&mut self, left: M::Value, right: M::Value) -> M::Value {
        let mnemonic = self.opcode.mnemonic;
        let (if_less, otherwise) = match mnemonic.name().get(1..4) {
            Some("max") => (right, left),
            Some("min") => (left, right),
            _ => return self.machine.binary(Binary::Add, left, right),
        };
        let less = match mnemonic.is_signed() {
            true => Binary::LessSigned,
            false => Binary::LessUnsigned,
        };
        let is_less = self.machine.binary(less, left, right);
        self.machine.select(is_less, if_less, otherwise)
    }

    /// The lanes of all the sources, one after another.
    pub(super) fn all_sources(&mut self) -> Lanes<M> {
        let sources = (1..self.operands.len()).map(|it| self.lanes(it));
        Ok(sources.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Combines neighbours, in as many groups as the result has lanes.
    fn reduced(&mut self) -> Lanes<M> {
        let sources = self.all_sources()?;
        let (bits, is_signed) = (self.element_bits(0), self.opcode.mnemonic.is_signed());
        let wide = sources
            .into_iter()
            .map(|it| self.resized(it, bits, is_signed));
        let wide: Vec<_> = wide.collect();
        self.grouped(&wide)
    }

    fn grouped(&mut self, terms: &[M::Value]) -> Lanes<M> {
        let size = terms
            .len()
            .checked_div(self.lane_count()?)
            .filter(|&it| it > 0);
        let old = match destinations(self.opcode, self.operands).1 {
            true => self.lanes(0)?,
            false => Vec::new(),
        };
        let groups = terms.chunks(size.ok_or(Unsupported)?).enumerate();
        let combine = |(at, group): (usize, &[M::Value])| {
            let all = old.get(at).into_iter().chain(group).copied();
            all.reduce(|left, right| self.combined(left, right))
                .ok_or(Unsupported)
        };
        groups.map(combine).collect()
    }

    fn dot_products(&mut self) -> Lanes<M> {
        let left = self.lanes(1)?;
        let right = match self.operands.get(2) {
            Some(&Operand::Lane(register, lane)) => {
                self.machine.read_lanes(register.view(4 * lane, 4), 1)
            }
            _ => self.lanes(2)?,
        };
        let is_signed = self.opcode.mnemonic.is_signed();
        let product = |(&left, &right)| {
            let [left, right] = [left, right].map(|it| self.machine.extend(it, 32, is_signed));
            self.machine.binary(Binary::Mul, left, right)
        };
        let products: Vec<_> = left.iter().zip(right.iter().cycle()).map(product).collect();
        self.grouped(&products)
    }
}
