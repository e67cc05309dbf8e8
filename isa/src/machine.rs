//! The abstract machine that lane-level semantics are written against.
//!
//! Each architecture defines once what its instructions compute, in terms of [`Machine`]. Running
//! that one definition on numbers gives the evaluator, on terms the equivalence checker, and on
//! intervals the bounds prover.
//!
//! A value is a string of 1 to 64 bits that knows its width; a vector is handled lane by lane.

use crate::{Address, Flags, Register, Symbol};

/// An operation on two integers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    /// The low half of the product.
    Mul,
    MulHighUnsigned,
    MulHighSigned,
    And,
    Or,
    Xor,
    /// A count of the width or more gives zero.
    ShiftLeft,
    /// A count of the width or more gives zero.
    ShiftRight,
    /// A count of the width or more fills the result with the sign.
    ShiftRightSigned,
    /// This and the other comparisons give one bit.
    Equal,
    LessUnsigned,
    LessSigned,
}

/// An operation on one integer, whose result is as wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    CountOnes,
    LeadingZeros,
    TrailingZeros,
}

/// How a floating-point number becomes a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    Down,
    Up,
    TowardZero,
    /// As the control register says, which is to nearest unless a program changes it.
    Current,
}

/// An IEEE 754 operation on the bits of 32-bit or 64-bit numbers, rounded in the current mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// `±(a * b) ± c`, rounded once.
    MulAdd {
        negates_product: bool,
        negates_addend: bool,
    },
    /// To a whole number in the same format.
    Round(Rounding),
    /// From a signed integer.
    FromInteger,
    /// To a signed integer; the most negative one if the number does not fit.
    ToInteger(Rounding),
    /// To the other format.
    Convert,
    /// This and the other comparisons give one bit, which is clear if an operand is a NaN.
    Less,
    Equal,
}

/// A change in the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer<V> {
    /// One bit: whether control leaves.
    pub condition: V,
    /// Where it goes, unless that is the instruction's [`crate::Target`].
    pub address: Option<V>,
}

/// The instruction has no lane-level semantics. The machine's state is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the instruction has no lane-level semantics")]
pub struct Unsupported;

/// What [`crate::Instruction::execute`] gives: how control leaves, if it may.
pub type Outcome<V> = Result<Option<Transfer<V>>, Unsupported>;

/// Values, and the registers, flags and memory that hold them. No method fails: a machine that can
/// meet a fault keeps it for its owner to read after the instruction.
pub trait Machine {
    /// A number, or a handle on whatever the machine knows about one.
    type Value: Copy;

    /// The value's width.
    fn bits(&self, value: Self::Value) -> u32;
    /// The value as an unsigned number, if the machine is sure of it.
    fn known(&self, value: Self::Value) -> Option<u64>;

    /// The low `bits` of `value`.
    fn constant(&mut self, bits: u32, value: u64) -> Self::Value;
    /// The low `bits` of a link-time constant, its offset included.
    fn symbol(&mut self, bits: u32, symbol: &Symbol) -> Self::Value;
    /// Where the call that is being executed returns to.
    fn return_address(&mut self, bits: u32) -> Self::Value {
        self.uninterpreted("return address", bits, &[])
    }

    fn unary(&mut self, operation: Unary, value: Self::Value) -> Self::Value;
    fn binary(&mut self, operation: Binary, left: Self::Value, right: Self::Value) -> Self::Value;
    /// `bits` is the width of the result.
    fn float(&mut self, operation: Float, bits: u32, operands: &[Self::Value]) -> Self::Value;
    /// `bits` bits of `value`, from bit `low` up.
    fn extract(&mut self, value: Self::Value, low: u32, bits: u32) -> Self::Value;
    /// `high` above `low`.
    fn concat(&mut self, low: Self::Value, high: Self::Value) -> Self::Value;
    /// The value widened to `bits`, which may be its own width.
    fn extend(&mut self, value: Self::Value, bits: u32, is_signed: bool) -> Self::Value;
    /// `set` if the one bit of `condition` is set, else `clear`.
    fn select(
        &mut self,
        condition: Self::Value,
        set: Self::Value,
        clear: Self::Value,
    ) -> Self::Value;
    /// A function about which only its name is known, such as a flag that is left undefined.
    fn uninterpreted(
        &mut self,
        name: &'static str,
        bits: u32,
        operands: &[Self::Value],
    ) -> Self::Value;

    /// A view of at most eight bytes, which need not match the views that were written.
    fn read(&mut self, register: Register) -> Self::Value;
    /// Changes exactly the bytes of the view, which is as wide as the value.
    fn write(&mut self, register: Register, value: Self::Value);
    /// One flag, as one bit.
    fn flag(&mut self, flag: Flags) -> Self::Value;
    fn set_flag(&mut self, flag: Flags, value: Self::Value);

    /// Announces a whole access, before its lanes are loaded or stored. It faults unless `address`
    /// is a multiple of `alignment`.
    fn access(&mut self, address: Self::Value, bytes: u32, alignment: u32, writes: bool);
    /// At most eight little-endian bytes, `offset` past an address that was announced.
    fn load(&mut self, address: Self::Value, offset: u32, bytes: u32) -> Self::Value;
    fn store(&mut self, address: Self::Value, offset: u32, value: Self::Value);

    /// Says that a bit is what the sum of `operands` carries out, or what the first less the others
    /// borrows, which is easier to reason about. Returns the bit, or a value that equals it.
    fn carry_of(
        &mut self,
        bit: Self::Value,
        _operands: [Self::Value; 3],
        _subtracts: bool,
    ) -> Self::Value {
        bit
    }

    /// [`Self::binary`] with a constant on the right.
    fn binary_with(&mut self, operation: Binary, left: Self::Value, right: u64) -> Self::Value {
        let right = self.constant(self.bits(left), right);
        self.binary(operation, left, right)
    }

    /// Every bit flipped.
    fn not(&mut self, value: Self::Value) -> Self::Value {
        self.binary_with(Binary::Xor, value, u64::MAX)
    }

    /// The top bit.
    fn sign(&mut self, value: Self::Value) -> Self::Value {
        self.extract(value, self.bits(value) - 1, 1)
    }

    /// The value rotated right by a constant.
    fn rotate_right(&mut self, value: Self::Value, count: u32) -> Self::Value {
        let bits = self.bits(value);
        let count = count % bits;
        if count == 0 {
            return value;
        }
        let low = self.extract(value, count, bits - count);
        let high = self.extract(value, 0, count);
        self.concat(low, high)
    }

    /// `left + right + carry`, with the carry and the signed overflow that come out.
    fn add_with_carry(
        &mut self,
        left: Self::Value,
        right: Self::Value,
        carry: Self::Value,
    ) -> [Self::Value; 3] {
        let operands = [left, right, carry];
        let partial = self.binary(Binary::Add, left, right);
        let wide_carry = self.extend(carry, self.bits(left), false);
        let sum = self.binary(Binary::Add, partial, wide_carry);
        // The majority of the top bits is symmetric in the operands, as the addition is.
        let [left, right, top] = [left, right, sum].map(|each| self.sign(each));
        let differ = self.binary(Binary::Xor, left, right);
        let carry_into_top = self.binary(Binary::Xor, differ, top);
        let both = self.binary(Binary::And, left, right);
        let carry_out = self.select(differ, carry_into_top, both);
        let overflow = self.binary(Binary::Xor, carry_out, carry_into_top);
        [sum, self.carry_of(carry_out, operands, false), overflow]
    }

    /// A register's lanes of `bytes` each, lowest first.
    fn read_lanes(&mut self, register: Register, bytes: u8) -> Vec<Self::Value> {
        (0..register.bytes / bytes)
            .map(|lane| self.read(register.view(register.offset + lane * bytes, bytes)))
            .collect()
    }

    /// Writes `lanes` from the start of the register up.
    fn write_lanes(&mut self, register: Register, lanes: &[Self::Value]) {
        let mut offset = register.offset;
        for &lane in lanes {
            let bytes = (self.bits(lane) / 8) as u8;
            self.write(register.view(offset, bytes), lane);
            offset += bytes;
        }
    }

    /// `symbol + base + index * scale + displacement` in `bits` bits. ARM's write-back and x86's
    /// segment are left to the caller.
    fn address(&mut self, address: &Address, bits: u32) -> Self::Value {
        let mut parts = Vec::with_capacity(3);
        parts.extend(address.base.map(|base| self.read(base)));
        if let Some(index) = address.index {
            let index = self.read(index);
            parts.push(match address.scale {
                1 => index,
                scale => self.binary_with(Binary::Mul, index, scale as u64),
            });
        }
        // x86 wraps an address at the width of its registers.
        let width = parts.first().map_or(bits, |&part| self.bits(part));
        parts.extend(address.symbol.as_ref().map(|each| self.symbol(width, each)));
        let mut sum = self.constant(width, address.displacement as u64);
        for part in parts {
            sum = self.binary(Binary::Add, part, sum);
        }
        self.extend(sum, bits, false)
    }
}
