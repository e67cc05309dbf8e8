//! X25519 and Ed25519 over the field of `2^255 - 19`, in four radices.

pub(crate) mod ed25519;
pub(crate) mod operations;
mod reference;
pub(crate) mod x25519;

use portwise_isa::contract::{Cell, Number, Prime, Selector};
use portwise_isa::{Architecture, Register};

use crate::builder::Builder;
use crate::field::Array;
use crate::limbs::Radix;
use crate::x86::ARGUMENTS;
use crate::{Definition, SourceFile};

const PRIME: Prime = Prime {
    bits: 255,
    excess: 19,
};

/// The size of an encoded scalar, coordinate or point.
const BYTES: usize = 32;

/// Every routine's first argument is its state, and it counts its passes in the fourth.
const STATE: usize = 0;
const COUNTER: Register = ARGUMENTS[3];

/// Radix `2^51` in general registers.
const ONE_WAY: Array = state(PRIME, 5, 1);
/// Radix `2^64` in general registers.
const SATURATED: Array = state(PRIME, 4, 1);
/// Radix `2^25.5` in `xmm` registers.
const TWO_WAY: Array = state(PRIME, 10, 2);
/// Radix `2^29` in `ymm` registers. Nine limbs span 261 bits, so it works modulo 64 times the prime.
const FOUR_WAY: Array = state(
    Prime {
        bits: PRIME.bits + 6,
        excess: PRIME.excess << 6,
    },
    9,
    4,
);

const fn state(prime: Prime, limbs: usize, lanes: usize) -> Array {
    let radix = Radix {
        prime,
        limbs,
        is_weighted: false,
    };
    Array {
        argument: STATE,
        radix,
        lanes,
    }
}

/// Starts a routine whose vectors are as wide as those of `state`.
fn builder(state: Array, symbol: &str, label: &str) -> Builder {
    let mut code = Builder::new(Architecture::X86, symbol, label);
    code.is_narrow = state.lanes == 2;
    code
}

/// The symbol of one of a kernel's assembly functions.
fn symbol(definition: &Definition, routine: &str) -> String {
    format!("{}_{routine}", definition.entry_point())
}

/// A pass's word of the scalar, which takes one of these values.
fn selector(argument: usize, values: impl IntoIterator<Item = u32>) -> Selector {
    Selector {
        cell: Cell {
            argument,
            offset: 0,
            number: Number::Unsigned32,
        },
        values: values.into_iter().map(u64::from).collect(),
    }
}

/// A kernel's own C files, and those that all share. `kernel.h` tells them the layout of `state`
/// and the symbol of each routine.
fn sources(
    definition: &Definition,
    state: Array,
    routines: &[&str],
    own: &[(&str, &str)],
) -> Vec<SourceFile> {
    let header = definition.header();
    let layout = [
        ("ENTRY".to_owned(), definition.entry_point()),
        ("LANES".to_owned(), state.lanes.to_string()),
        ("LIMBS".to_owned(), state.radix.limbs.to_string()),
        ("POSITIONS".to_owned(), state.radix.positions_in_c()),
    ];
    let symbols = routines.iter();
    let symbols = symbols.map(|routine| (routine.to_uppercase(), symbol(definition, routine)));
    let macros = layout.into_iter().chain(symbols);
    let macros: String = macros
        .map(|(name, value)| format!("#define {name} {value}\n"))
        .collect();
    let settings = format!("#include \"{}\"\n\n{macros}", header.name);
    let shared = [
        ("kernel.h", settings.as_str()),
        ("field.h", include_str!("c/field.h")),
        ("invert.h", include_str!("c/invert.h")),
    ];
    let files = own.iter().chain(&shared);
    let files = files.map(|&(name, text)| SourceFile::new(name, text));
    files.chain([header]).collect()
}
