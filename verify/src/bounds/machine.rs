//! Runs instructions on bit strings that stand for ranges of numbers.

use portwise_isa::{
    Binary, Flags, Float, Machine, Register, RegisterClass, RegisterId, Symbol, Unary,
};
use rustc_hash::FxHashMap;

use super::bits::{Algebra, Bits, Run, Source, constant, join, whole, width};
use super::form::Interval;
use super::quantity::Quantity;

/// A bit string, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value(usize);

/// The address of a byte. Registers have addresses too, above all of memory.
pub(super) type Place = u64;

const VECTOR_REGISTERS: Place = 1 << 60;
const GENERAL_REGISTERS: Place = 2 << 60;

pub(super) fn is_in_general_register(place: Place) -> bool {
    place >= GENERAL_REGISTERS
}

fn place_of(register: Register) -> Place {
    let file = match register.class {
        RegisterClass::Vector => VECTOR_REGISTERS,
        _ => GENERAL_REGISTERS,
    };
    let number = match register.id {
        RegisterId::Physical(number) => u64::from(number),
        RegisterId::Virtual(number) => 256 + u64::from(number),
    };
    file + 64 * number + u64::from(register.offset)
}

#[derive(Clone, Copy)]
struct Byte {
    value: Value,
    /// Which byte of the value it is.
    index: u32,
    is_written: bool,
    is_read_before_written: bool,
}

#[derive(Default)]
pub(super) struct Prover {
    pub algebra: Algebra,
    values: Vec<Bits>,
    bytes: FxHashMap<Place, Byte>,
    flags: [Option<Value>; Flags::COUNT],
    pub symbols: FxHashMap<String, u64>,
    /// Why the last instruction could not be followed.
    pub fault: Option<&'static str>,
}

impl Prover {
    pub(super) fn value(&mut self, runs: impl IntoIterator<Item = Run>) -> Value {
        self.values.push(join(runs));
        Value(self.values.len() - 1)
    }

    pub(super) fn runs(&self, value: Value) -> Bits {
        self.values[value.0].clone()
    }

    fn integer(&mut self, integer: Quantity, bits: u32) -> Value {
        self.value([whole(Source::Integer(integer), bits)])
    }

    fn opaque(&mut self, bits: u32) -> Value {
        let run = self.algebra.opaque(bits);
        self.value([run])
    }

    pub(super) fn put(&mut self, place: Place, value: Value) {
        for index in 0..self.bits(value) / 8 {
            let place = place + u64::from(index);
            let old = self.bytes.get(&place);
            let byte = Byte {
                value,
                index,
                is_written: true,
                is_read_before_written: old.is_some_and(|old| old.is_read_before_written),
            };
            self.bytes.insert(place, byte);
        }
    }

    pub(super) fn get(&mut self, place: Place, bytes: u32) -> Value {
        // Each stretch is a value, its first byte and a number of bytes.
        let mut stretches: Vec<(Value, u32, u32)> = Vec::new();
        for place in place..place + u64::from(bytes) {
            let byte = self.touch(place);
            match stretches.last_mut() {
                Some((value, first, count))
                    if *value == byte.value && *first + *count == byte.index =>
                {
                    *count += 1;
                }
                _ => stretches.push((byte.value, byte.index, 1)),
            }
        }
        let slice = |&(value, first, count): &(Value, u32, u32)| {
            self.algebra
                .slice(&self.values[value.0], 8 * first, 8 * count)
        };
        let runs: Bits = stretches.iter().flat_map(slice).collect();
        self.value(runs)
    }

    fn touch(&mut self, place: Place) -> Byte {
        if let Some(byte) = self.bytes.get_mut(&place) {
            byte.is_read_before_written |= !byte.is_written;
            return *byte;
        }
        let byte = Byte {
            value: self.opaque(8),
            index: 0,
            is_written: false,
            is_read_before_written: true,
        };
        self.bytes.insert(place, byte);
        byte
    }

    /// Starts watching for what a pass carries to the next, and gives what every byte holds now.
    pub(super) fn begin_pass(&mut self) -> FxHashMap<Place, Bits> {
        self.flags = Default::default();
        let watch = |(&place, byte): (&Place, &mut Byte)| {
            (byte.is_written, byte.is_read_before_written) = (false, false);
            (
                place,
                self.algebra
                    .slice(&self.values[byte.value.0], 8 * byte.index, 8),
            )
        };
        self.bytes.iter_mut().map(watch).collect()
    }

    /// The bytes that the pass has first read and then written, in order.
    pub(super) fn carried(&self) -> Vec<Place> {
        let bytes = self.bytes.iter();
        let carried = bytes.filter(|(_, byte)| byte.is_read_before_written && byte.is_written);
        let mut places: Vec<_> = carried.map(|(&place, _)| place).collect();
        places.sort_unstable();
        places
    }

    fn shift(&mut self, operation: Binary, value: Value, count: u64) -> Value {
        let bits = self.bits(value);
        let count = count.min(bits.into()) as u32;
        match operation {
            _ if count == 0 => value,
            Binary::ShiftRightSigned => {
                let count = count.min(bits - 1);
                let kept = self.extract(value, count, bits - count);
                self.extend(kept, bits, true)
            }
            _ if count == bits => self.constant(bits, 0),
            Binary::ShiftLeft => {
                let (zeros, kept) = (
                    self.constant(count, 0),
                    self.extract(value, 0, bits - count),
                );
                self.concat(zeros, kept)
            }
            _ => {
                let kept = self.extract(value, count, bits - count);
                self.extend(kept, bits, false)
            }
        }
    }

    fn logic(&mut self, operation: Binary, left: Value, right: Value) -> Value {
        for (value, mask) in [(left, right), (right, left)] {
            if let Some(mask) = self.known(mask)
                && let Some(number) =
                    self.algebra
                        .mask_double(operation, &self.values[value.0], mask)
            {
                return self.value([whole(Source::Double(number), 64)]);
            }
        }
        let runs = self
            .algebra
            .bitwise(operation, &self.values[left.0], &self.values[right.0]);
        self.value(runs)
    }

    /// Sums and products may exceed their lanes: that matters only once the bits are interpreted.
    fn arithmetic(&mut self, operation: Binary, left: Value, right: Value) -> Value {
        let bits = self.bits(left);
        let [a, b] = [left, right].map(|value| {
            let runs = &self.values[value.0];
            match operation {
                Binary::MulHighUnsigned => self.algebra.unsigned(runs),
                Binary::MulHighSigned => self.algebra.signed(runs),
                _ => self.algebra.congruent(runs),
            }
        });
        let numbers = &mut self.algebra.numbers;
        let mut result = match operation {
            Binary::Add => numbers.sum(a, b),
            Binary::Sub => numbers.minus(a, b, 0),
            _ => numbers.product(a, b),
        };
        // Keeps the intervals finite, however long a run of wrapping products is.
        if numbers.range(result).largest_magnitude() > 1e60 {
            result = numbers.signed(result, 2 * bits);
        }
        let is_high = matches!(operation, Binary::MulHighUnsigned | Binary::MulHighSigned);
        if operation == Binary::MulHighUnsigned {
            let (high, _) = numbers.split(result, bits);
            numbers.fits(high, bits);
        }
        let low = if is_high { bits } else { 0 };
        self.value([Run {
            source: Source::Integer(result),
            low,
            bits,
        }])
    }
}

impl Machine for Prover {
    type Value = Value;

    fn bits(&self, value: Value) -> u32 {
        width(&self.values[value.0])
    }

    fn known(&self, value: Value) -> Option<u64> {
        match self.values[value.0][..] {
            [run] => run.known(),
            _ => None,
        }
    }

    fn constant(&mut self, bits: u32, value: u64) -> Value {
        self.value([constant(bits, value)])
    }

    fn symbol(&mut self, bits: u32, symbol: &Symbol) -> Value {
        match self.symbols.get(&symbol.base) {
            Some(address) => self.constant(bits, address.wrapping_add_signed(symbol.offset)),
            None => self.opaque(bits),
        }
    }

    fn unary(&mut self, operation: Unary, value: Value) -> Value {
        let bits = self.bits(value);
        match self.known(value) {
            Some(value) => self.constant(bits, operation.apply(bits, value)),
            None => self.opaque(bits),
        }
    }

    fn binary(&mut self, operation: Binary, left: Value, right: Value) -> Value {
        use Binary::*;
        let bits = self.bits(left);
        match (operation, self.known(left), self.known(right)) {
            (_, Some(a), Some(b)) => {
                self.constant(operation.result_bits(bits), operation.apply(bits, a, b))
            }
            (Add | Sub | Mul | MulHighUnsigned | MulHighSigned, ..) => {
                self.arithmetic(operation, left, right)
            }
            (And | Or | Xor, ..) => self.logic(operation, left, right),
            (ShiftLeft | ShiftRight | ShiftRightSigned, _, Some(count)) => {
                self.shift(operation, left, count)
            }
            _ => self.opaque(operation.result_bits(bits)),
        }
    }

    fn float(&mut self, operation: Float, bits: u32, operands: &[Value]) -> Value {
        let operands: Vec<_> = operands
            .iter()
            .map(|value| &self.values[value.0][..])
            .collect();
        match self.algebra.float(operation, &operands) {
            Some(number) => self.value([whole(Source::Double(number), 64)]),
            None => {
                self.fault = Some(
                    "its operands are not doubles of known size, or it is not a sum, product or rounding",
                );
                self.opaque(bits)
            }
        }
    }

    fn extract(&mut self, value: Value, low: u32, bits: u32) -> Value {
        self.value(self.algebra.slice(&self.values[value.0], low, bits))
    }

    fn concat(&mut self, low: Value, high: Value) -> Value {
        self.value([self.runs(low), self.runs(high)].concat())
    }

    fn extend(&mut self, value: Value, bits: u32, is_signed: bool) -> Value {
        let added = bits - self.bits(value);
        if added == 0 {
            return value;
        }
        let top = self.sign(value);
        if let Some(top) = if is_signed { self.known(top) } else { Some(0) } {
            let fill = self.constant(added, top.wrapping_neg());
            return self.concat(value, fill);
        }
        let integer = self.algebra.signed(&self.values[value.0]);
        self.integer(integer, bits)
    }

    fn select(&mut self, condition: Value, set: Value, clear: Value) -> Value {
        match self.known(condition) {
            Some(0) => clear,
            Some(_) => set,
            None => self.opaque(self.bits(set)),
        }
    }

    fn uninterpreted(&mut self, _: &'static str, bits: u32, _: &[Value]) -> Value {
        self.opaque(bits)
    }

    /// The carry is the bit above the sum, so that a chain of `adc` is seen to lose nothing.
    fn add_with_carry(&mut self, left: Value, right: Value, carry: Value) -> [Value; 3] {
        let (bits, overflow) = (self.bits(left), self.opaque(1));
        if let [Some(a), Some(b), Some(c)] = [left, right, carry].map(|each| self.known(each)) {
            let sum = u128::from(a) + u128::from(b) + u128::from(c);
            return [
                self.constant(bits, sum as u64),
                self.constant(1, (sum >> bits) as u64),
                overflow,
            ];
        }
        let [a, b, c] =
            [left, right, carry].map(|each| self.algebra.unsigned(&self.values[each.0]));
        let numbers = &mut self.algebra.numbers;
        let partial = numbers.sum(a, b);
        let sum = numbers.sum(partial, c);
        let (carry, _) = numbers.split(sum, bits);
        numbers.refine(carry, Interval::new(0.0, 1.0), 0, 1);
        [self.integer(sum, bits), self.integer(carry, 1), overflow]
    }

    fn carry_of(&mut self, bit: Value, operands: [Value; 3], subtracts: bool) -> Value {
        if !subtracts || self.known(bit).is_some() {
            return bit;
        }
        let [a, b, c] = operands.map(|each| self.algebra.unsigned(&self.values[each.0]));
        let (bits, numbers) = (self.bits(operands[0]), &mut self.algebra.numbers);
        let partial = numbers.minus(a, b, 0);
        let difference = numbers.minus(partial, c, 0);
        let (quotient, _) = numbers.split(difference, bits);
        numbers.refine(quotient, Interval::new(-1.0, 0.0), 0, 1);
        let borrow = numbers.scaled(quotient, -1, 0);
        self.integer(borrow, 1)
    }

    fn read(&mut self, register: Register) -> Value {
        self.get(place_of(register), register.bytes.into())
    }

    fn write(&mut self, register: Register, value: Value) {
        self.put(place_of(register), value);
    }

    fn flag(&mut self, flag: Flags) -> Value {
        self.flags[flag.0.trailing_zeros() as usize].unwrap_or_else(|| self.opaque(1))
    }

    fn set_flag(&mut self, flag: Flags, value: Value) {
        self.flags[flag.0.trailing_zeros() as usize] = Some(value);
    }

    fn access(&mut self, address: Value, _: u32, _: u32, _: bool) {
        if self.known(address).is_none() {
            self.fault = Some("its address depends on data");
        }
    }

    fn load(&mut self, address: Value, offset: u32, bytes: u32) -> Value {
        match self.known(address) {
            Some(address) => self.get(address + u64::from(offset), bytes),
            None => self.opaque(8 * bytes),
        }
    }

    fn store(&mut self, address: Value, offset: u32, value: Value) {
        if let Some(address) = self.known(address) {
            self.put(address + u64::from(offset), value);
        }
    }
}
