//! The evaluator as a [`Machine`]: its registers, flags and memory.

use super::{Evaluator, Fault, Number};
use crate::{
    Binary, FileId, Flags, Float, Machine, Register, RegisterFile, RegisterId, RegisterKey, Symbol,
    Unary,
};

/// Bytes, each with a mask of its unknown bits.
#[derive(Clone, Debug)]
pub(super) struct Cells<const N: usize> {
    values: [u8; N],
    unknown: [u8; N],
}

pub(super) type RegisterCells = Cells<{ RegisterFile::MAX_BYTES }>;

pub(super) const PAGE_BYTES: usize = 256;

impl<const N: usize> Cells<N> {
    const UNKNOWN: Self = Self {
        values: [0; N],
        unknown: [u8::MAX; N],
    };

    fn get(&self, offset: usize, bytes: usize) -> Number {
        let word = |all: &[u8; N]| {
            let from_top = all[offset..offset + bytes].iter().rev();
            from_top.fold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        Number::partly(8 * bytes as u32, word(&self.values), word(&self.unknown))
    }

    fn set(&mut self, offset: usize, number: Number) {
        let bytes = number.bits as usize / 8;
        self.values[offset..][..bytes].copy_from_slice(&number.value.to_le_bytes()[..bytes]);
        self.unknown[offset..][..bytes].copy_from_slice(&number.unknown.to_le_bytes()[..bytes]);
    }
}

fn page_and_offset(address: u64) -> (u64, usize) {
    (address / PAGE_BYTES as u64, address as usize % PAGE_BYTES)
}

impl Evaluator {
    fn cells(&mut self, register: Register) -> &mut RegisterCells {
        // Registers of no file come after those of the files, and virtual ones last.
        const NUMBERS: usize = 1 << u8::BITS;
        const FIRST_VIRTUAL: usize = RegisterKey::COUNT + NUMBERS * (1 + FileId::COUNT);
        let index = match (register.key(), register.id) {
            (Some(key), _) => key.position(),
            (None, RegisterId::Physical(number)) => {
                let class = FileId::of(register.class).map_or(0, |file| 1 + file as usize);
                RegisterKey::COUNT + NUMBERS * class + usize::from(number)
            }
            (None, RegisterId::Virtual(number)) => FIRST_VIRTUAL + number as usize,
        };
        if index >= self.registers.len() {
            self.registers.resize(index + 1, Cells::UNKNOWN);
        }
        &mut self.registers[index]
    }

    /// At most eight little-endian bytes of memory.
    pub fn peek(&mut self, address: u64, bytes: u32) -> Number {
        let (page, offset) = page_and_offset(address);
        if offset + bytes as usize > PAGE_BYTES {
            let first = self.peek(address, 1);
            let rest = self.peek(address.wrapping_add(1), bytes - 1);
            return self.concat(first, rest);
        }
        let page = self.pages.get(&page).unwrap_or(&Cells::UNKNOWN);
        page.get(offset, bytes as usize)
    }

    /// Stores a number of whole bytes.
    pub fn poke(&mut self, address: u64, number: Number) {
        let (page, offset) = page_and_offset(address);
        if offset + number.bits as usize / 8 > PAGE_BYTES {
            let first = self.extract(number, 0, 8);
            let rest = self.extract(number, 8, number.bits - 8);
            self.poke(address, first);
            return self.poke(address.wrapping_add(1), rest);
        }
        let page = self.pages.entry(page).or_insert(Cells::UNKNOWN);
        page.set(offset, number);
    }
}

impl Machine for Evaluator {
    type Value = Number;

    fn bits(&self, value: Number) -> u32 {
        value.bits
    }

    fn known(&self, value: Number) -> Option<u64> {
        value.known()
    }

    fn constant(&mut self, bits: u32, value: u64) -> Number {
        Number::exact(bits, value)
    }

    fn symbol(&mut self, bits: u32, symbol: &Symbol) -> Number {
        let Some(base) = self.symbols.get(&symbol.base) else {
            self.fault = Some(Fault::UndefinedSymbol(symbol.base.clone()));
            return Number::any(bits);
        };
        Number::exact(bits, base.wrapping_add_signed(symbol.offset))
    }

    fn return_address(&mut self, bits: u32) -> Number {
        Number::exact(bits, self.next_address)
    }

    fn unary(&mut self, operation: Unary, value: Number) -> Number {
        match value.known() {
            Some(known) => Number::exact(value.bits, operation.apply(value.bits, known)),
            None => Number::any(value.bits),
        }
    }

    fn binary(&mut self, operation: Binary, left: Number, right: Number) -> Number {
        assert_eq!(left.bits, right.bits);
        left.binary(operation, right)
    }

    fn float(&mut self, operation: Float, bits: u32, operands: &[Number]) -> Number {
        Number::float(operation, bits, operands)
    }

    fn extract(&mut self, value: Number, low: u32, bits: u32) -> Number {
        assert!(low + bits <= value.bits);
        Number::partly(bits, value.value >> low, value.unknown >> low)
    }

    fn concat(&mut self, low: Number, high: Number) -> Number {
        Number {
            bits: low.bits + high.bits,
            value: low.value | high.value << low.bits,
            unknown: low.unknown | high.unknown << low.bits,
        }
    }

    fn extend(&mut self, value: Number, bits: u32, is_signed: bool) -> Number {
        value.extend(bits, is_signed)
    }

    fn select(&mut self, condition: Number, set: Number, clear: Number) -> Number {
        let may_differ = set.unknown | clear.unknown | (set.value ^ clear.value);
        match condition.known() {
            Some(0) => clear,
            Some(_) => set,
            None => Number::partly(set.bits, set.value, may_differ),
        }
    }

    fn uninterpreted(&mut self, _: &'static str, bits: u32, _: &[Number]) -> Number {
        Number::any(bits)
    }

    fn read(&mut self, register: Register) -> Number {
        self.cells(register)
            .get(register.offset.into(), register.bytes.into())
    }

    fn write(&mut self, register: Register, value: Number) {
        assert_eq!(value.bits, 8 * u32::from(register.bytes));
        let set = self.architecture.instruction_set();
        let end = register.offset + register.bytes;
        let cells = self.cells(register);
        cells.set(register.offset.into(), value);
        if let Some(file) = set.file(register.class).filter(|file| file.bytes == end) {
            let beyond = usize::from(end)..file.widest_bytes.into();
            cells.values[beyond.clone()].fill(0);
            cells.unknown[beyond].fill(0);
        }
    }

    fn flag(&mut self, flag: Flags) -> Number {
        self.flags[flag.0.ilog2() as usize]
    }

    fn set_flag(&mut self, flag: Flags, value: Number) {
        self.flags[flag.0.ilog2() as usize] = value;
    }

    fn access(&mut self, address: Number, _: u32, alignment: u32, _: bool) {
        let fault = match address.known() {
            None => Fault::UnknownAddress,
            Some(address) if address % u64::from(alignment.max(1)) != 0 => {
                Fault::Misaligned { address, alignment }
            }
            Some(_) => return,
        };
        self.fault.get_or_insert(fault);
    }

    fn load(&mut self, address: Number, offset: u32, bytes: u32) -> Number {
        self.peek(address.value.wrapping_add(offset.into()), bytes)
    }

    fn store(&mut self, address: Number, offset: u32, value: Number) {
        self.poke(address.value.wrapping_add(offset.into()), value);
    }
}
