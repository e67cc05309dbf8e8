//! Floating point. Halves, and what the machine has no operation for, are known by name alone.

use super::{Computed, Done, Step};
use crate::aarch64::{Mnemonic, is_vector};
use crate::{Binary, Float, Machine, Operand, Rounding, Unsupported};

impl<M: Machine> Step<'_, M> {
    pub(super) fn float(&mut self) -> Done {
        use Mnemonic::*;
        let has_halves = (0..self.operands.len()).any(|it| self.element_bits(it) == 16);
        let lanes = match (self.opcode.mnemonic, self.operands) {
            (Fmov, &[_, Operand::Immediate(double)]) => {
                let bits = self.element_bits(0);
                vec![self.machine.constant(bits, narrowed(double as u64, bits)); self.lane_count()?]
            }
            (Fmov, _) => self.copied()?,
            (Fcsel, _) => {
                let (set, clear, holds) = (self.value(1)?, self.value(2)?, self.holds());
                vec![self.machine.select(holds, set, clear)]
            }
            _ if has_halves => return self.function_of_registers(None),
            (Fccmp | Fccmpe | Fcmp | Fcmpe, _) => return self.compare_floats(),
            (Faddp, _) => {
                let (sources, bits) = (self.all_sources()?, self.element_bits(0));
                let pairs = sources.chunks_exact(2);
                pairs
                    .map(|it| self.machine.float(Float::Add, bits, it))
                    .collect()
            }
            _ => match self.each_lane(Self::float_lane) {
                Ok(lanes) => lanes,
                Err(Unsupported) => return self.function_of_registers(None),
            },
        };
        self.assign(&lanes)
    }

    fn with_sign(&mut self, operation: Binary, value: M::Value) -> M::Value {
        let sign = 1 << (self.machine.bits(value) - 1);
        let mask = if operation == Binary::And {
            !sign
        } else {
            sign
        };
        self.machine.binary_with(operation, value, mask)
    }

    fn float_lane(&mut self, inputs: &[M::Value]) -> Computed<M> {
        use Mnemonic::*;
        let (mnemonic, bits) = (self.opcode.mnemonic, self.element_bits(0));
        let fused = |negates_product, negates_addend| Float::MulAdd {
            negates_product,
            negates_addend,
        };
        let mut inputs = inputs.to_vec();
        if matches!(mnemonic, Fmla | Fmls) {
            inputs.rotate_left(1);
        }
        let operation = match (mnemonic, &inputs[..]) {
            (Fabs, &[a]) => return Ok(self.with_sign(Binary::And, a)),
            (Fneg, &[a]) => return Ok(self.with_sign(Binary::Xor, a)),
            (Fcmeq | Fcmge | Fcmgt | Fcmle | Fcmlt, &[a, b]) => return Ok(self.float_mask(a, b)),
            (Fadd, _) => Float::Add,
            (Fabd | Fsub, _) => Float::Sub,
            (Fmul | Fnmul, _) => Float::Mul,
            (Fdiv, _) => Float::Div,
            (Fsqrt, _) => Float::Sqrt,
            (Fmadd | Fmla, _) => fused(false, false),
            (Fmls | Fmsub, _) => fused(true, false),
            (Fnmadd, _) => fused(true, true),
            (Fnmsub, _) => fused(false, true),
            (Fcvt | Fcvtl | Fcvtn, _) => Float::Convert,
            (Frinti | Frintx, _) => Float::Round(Rounding::Current),
            (Frintm, _) => Float::Round(Rounding::Down),
            (Frintn, _) => Float::Round(Rounding::NearestEven),
            (Frintp, _) => Float::Round(Rounding::Up),
            (Frintz, _) => Float::Round(Rounding::TowardZero),
            (Scvtf, [_]) if is_vector(&self.operands[0]) => Float::FromInteger,
            _ => return Err(Unsupported),
        };
        let result = self.machine.float(operation, bits, &inputs);
        Ok(match mnemonic {
            Fabd => self.with_sign(Binary::And, result),
            Fnmul => self.with_sign(Binary::Xor, result),
            _ => result,
        })
    }

    /// Whether the first is less, equal or greater. None holds for a NaN.
    fn relations(&mut self, left: M::Value, right: M::Value) -> [M::Value; 3] {
        let right = self.resized(right, self.machine.bits(left), false);
        let tests = [
            (Float::Less, [left, right]),
            (Float::Equal, [left, right]),
            (Float::Less, [right, left]),
        ];
        tests.map(|(test, pair)| self.machine.float(test, 1, &pair))
    }

    fn float_mask(&mut self, left: M::Value, right: M::Value) -> M::Value {
        let [less, equal, greater] = self.relations(left, right);
        let holds = match self.opcode.mnemonic {
            Mnemonic::Fcmeq => equal,
            Mnemonic::Fcmlt => less,
            Mnemonic::Fcmgt => greater,
            Mnemonic::Fcmle => self.machine.binary(Binary::Or, less, equal),
            _ => self.machine.binary(Binary::Or, greater, equal),
        };
        self.machine.extend(holds, self.element_bits(0), true)
    }

    fn compare_floats(&mut self) -> Done {
        let left = self.value(0)?;
        let right = match self.immediate(1) {
            Ok(_) => self.machine.constant(64, 0),
            Err(_) => self.value(1)?,
        };
        let [less, equal, greater] = self.relations(left, right);
        let differ = self.machine.binary(Binary::Or, less, greater);
        let is_ordered = self.machine.binary(Binary::Or, differ, equal);
        let [carry, overflow] = [less, is_ordered].map(|it| self.machine.not(it));
        self.set_flags([less, equal, carry, overflow])
    }
}

/// The bits of an `fmov`'s constant, which every format holds exactly.
fn narrowed(double: u64, bits: u32) -> u64 {
    match bits {
        // The sign and the top of the exponent, then its low bits and the top of the fraction.
        16 => double >> 62 << 14 | double >> 42 & 0x3fff,
        32 => (f64::from_bits(double) as f32).to_bits().into(),
        _ => double,
    }
}
