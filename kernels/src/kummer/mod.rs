//! Scalar multiplication on the Gaudry-Schost Kummer surface over the field of `2^127 - 1`.
//!
//! With `H` the Hadamard transform and products taken coordinate by coordinate, one ladder step is
//!
//! ```text
//! a, b = H(P), H(Q)
//! 2P   = H(a a K1)^2 K2
//! P+Q  = H(a b K1)^2 (1, x/y, x/z, x/t)     where (x : y : z : t) = Q - P
//! ```
//!
//! Each kernel holds a point's four coordinates in the lanes of its vectors.

pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod neon;
mod reference;
mod x86;

use portwise_isa::Program;
use portwise_isa::contract::{Contract, Prime};

use crate::limbs::Radix;
use crate::{Definition, Interface, Kernel, Routine, SourceFile};

const PRIME: Prime = Prime {
    bits: 127,
    excess: 1,
};

/// One step for each bit of the scalar.
const STEPS: u32 = 251;

const NEUTRAL: [i64; 4] = [11, -22, -19, -3];
const K1: [i64; 4] = [-833, 2499, 1617, 561];
const K2: [i64; 4] = [-114, 57, 66, 418];

/// Five integer limbs of 26, 25, 26, 25 and 25 bits.
const FIVE_LIMBS: Radix = Radix {
    prime: PRIME,
    limbs: 5,
    is_weighted: false,
};

static INTERFACE: Interface = Interface {
    result_bytes: 48,
    scalar_bytes: 32,
    point_bytes: 48,
    known: include_str!("vectors.tsv"),
    fresh: reference::fresh_vector,
    companions: &[],
};

/// The symbol of a kernel's assembly function, which its C knows as `LADDER`.
fn ladder_symbol(definition: &Definition) -> String {
    format!("{}_ladder", definition.entry_point())
}

/// What a kernel adds to the C that all of them share.
struct Glue {
    /// The word that tells a step to swap; zero tells it not to.
    swap_word: u32,
    /// Macros for `text`, by name.
    macros: Vec<(&'static str, String)>,
    /// Defines `ladder`, as `c/scalarmult.c` describes it.
    text: &'static str,
}

/// The complete scalar multiplication around a ladder.
fn kernel(definition: &Definition, program: Program, contract: Contract, glue: Glue) -> Kernel {
    let header = definition.header();
    let shared = [
        ("LADDER", ladder_symbol(definition)),
        ("STEPS", STEPS.to_string()),
        ("SWAP_WORD", format!("{:#x}u", glue.swap_word)),
    ];
    let macros = shared.iter().chain(&glue.macros);
    let macros: String = macros
        .map(|(name, value)| format!("#define {name} {value}\n"))
        .collect();
    let ladder = format!("{macros}\n{}", glue.text);
    Kernel {
        routines: vec![Routine {
            file: "ladder.S",
            program,
            passes: STEPS,
            contract,
        }],
        sources: vec![
            SourceFile::new("scalarmult.c", include_str!("c/scalarmult.c")),
            SourceFile::new("field.h", include_str!("c/field.h")),
            SourceFile::new("ladder.h", ladder),
            header,
        ],
    }
}
