//! X25519 of RFC 7748. With `A, B = x2 + z2, x2 - z2` and `C, D = x3 + z3, x3 - z3`, a step is
//!
//! ```text
//! x3, z3 = (DA + CB)^2, x1 (DA - CB)^2
//! x2, z2 = AA BB, E (AA + 121665 E)        where E = AA - BB
//! ```
//!
//! The first line is the same if the points change places, so a swap only chooses which to double.

mod abreast;
mod paired;

use portwise_isa::contract::Contract;
use portwise_isa::{Address, Architecture, Program};
use rand::rngs::SmallRng;

use super::{BYTES, COUNTER, ONE_WAY, PRIME, TWO_WAY};
use super::{builder, reference, selector, sources, symbol};
use crate::builder::{Builder, LADDER_STEP};
use crate::field::{Array, Field, Lanes, Saturated, Words};
use crate::x86::ARGUMENTS;
use crate::{Choice, Definition, Interface, Kernel, Preset, Routine, Vector};

/// One step for each bit of a clamped scalar.
const STEPS: u32 = 255;
/// `(486662 - 2) / 4`
const A24: u32 = 121_665;
/// The argument that leads to a word for each step, with a byte for each secret: 255 to swap.
const SWAPS: usize = 1;

pub(crate) static AVX: Definition = Definition {
    name: "x25519-avx",
    summary: "X25519 in radix 2^25.5, two products at a time, with AVX",
    architecture: Architecture::X86,
    cpu: "sandybridge",
    interface: &SINGLE,
    choices: &[],
    presets: &[],
    candidates: &[""],
    build: |definition, _| {
        let (program, contract) = paired::ladder(definition);
        let glue = include_str!("../c/ladder_paired.h");
        Ok(kernel(definition, TWO_WAY, program, contract, glue))
    },
};

pub(crate) static AVX2: Definition = Definition {
    name: "x25519-avx2",
    summary: "X25519, four products at a time, with AVX2",
    cpu: "haswell",
    choices: &[
        Choice {
            name: "radix",
            values: &["25.5", "29"],
            help: "ten limbs of 25.5 bits, or nine of 29",
        },
        Choice {
            name: "first",
            values: &["karatsuba", "schoolbook"],
            help: "the first four products from three of half the length, or limb by limb",
        },
        Choice {
            name: "last",
            values: &["paired", "repeated"],
            help: "the last two products share out their columns among the four lanes, or fill two each",
        },
        Choice {
            name: "chain",
            values: &["serial", "double"],
            help: "carry in one chain, or in two of half the length",
        },
    ],
    presets: &[Preset {
        name: "radix29",
        settings: "radix=29,first=schoolbook,last=repeated",
    }],
    candidates: &["", "first=schoolbook", "chain=double", "radix29"],
    build: abreast::build,
    ..AVX
};

pub(crate) static RADIX_51: Definition = Definition {
    name: "x25519-radix51",
    summary: "X25519 in radix 2^51, with mul and adc",
    build: |definition, _| {
        Ok(lanewise(definition, ONE_WAY, |code| {
            step(&mut Words::new(code, ONE_WAY.radix), ONE_WAY);
        }))
    },
    ..AVX
};

pub(crate) static ADX: Definition = Definition {
    name: "x25519-adx",
    summary: "X25519 in four 64-bit words, with mulx, adcx and adox",
    cpu: "skylake",
    build: |definition, _| {
        let state = super::SATURATED;
        Ok(lanewise(definition, state, |code| {
            step(&mut Saturated::new(code, state.radix), state);
        }))
    },
    ..AVX
};

pub(crate) static FOUR_WAY: Definition = Definition {
    name: "x25519-4x1",
    summary: "Four X25519 secrets at once in radix 2^29, with AVX2",
    cpu: "haswell",
    interface: &interface::<4>(),
    build: |definition, _| {
        let state = super::FOUR_WAY;
        Ok(lanewise(definition, state, |code| {
            step(&mut Lanes::new(code, state.radix), state);
        }))
    },
    ..AVX
};

static SINGLE: Interface = interface::<1>();

const fn interface<const SECRETS: usize>() -> Interface {
    Interface {
        result_bytes: SECRETS * BYTES,
        scalar_bytes: SECRETS * BYTES,
        point_bytes: SECRETS * BYTES,
        known: include_str!("../vectors/x25519.tsv"),
        fresh: |random: &mut SmallRng| {
            Vector::join((0..SECRETS).map(|_| reference::shared_secret(random)))
        },
        companions: &[],
    }
}

/// One step on `x2, z2, x3, z3, x1`, which are the entries of `state`.
fn step(field: &mut impl Field, state: Array) {
    let [x2, z2, x3, z3, x1] = [0, 1, 2, 3, 4].map(|entry| state.value(entry));
    let swap = Address::based(ARGUMENTS[SWAPS], 0);

    let a = field.named("a").add(&x2, &z2);
    let b = field.named("b").subtract(&x2, &z2);
    let c = field.named("c").add(&x3, &z3);
    let d = field.named("d").subtract(&x3, &z3);
    let chosen_sum = field.named("chosen").select(&swap, &a, &c);
    let chosen_difference = field.select(&swap, &b, &d);

    // Neighbouring products are independent, so that one fills the wait for the other's carries.
    let da = field.named("da").multiply(&d, &a);
    let cb = field.named("cb").multiply(&c, &b);
    let aa = field.named("aa").square(&chosen_sum);
    let difference = field.named("difference").subtract(&da, &cb);
    let sum = field.named("sum").add(&da, &cb);
    let squared = field.named("squared").square(&difference);
    let bb = field.named("bb").square(&chosen_difference);
    let z3 = field.named("z3").multiply(&squared, &x1);
    state.store(field, 3, &z3);
    let e = field.named("e").subtract(&aa, &bb);
    let f = field.named("f").scale_and_add(&e, A24, &aa);

    let x3 = field.named("x3").square(&sum);
    state.store(field, 2, &x3);
    let z2 = field.named("z2").multiply(&e, &f);
    state.store(field, 1, &z2);
    let x2 = field.named("x2").multiply(&aa, &bb);
    state.store(field, 0, &x2);
}

/// A kernel that gives each secret a lane of its own.
fn lanewise(definition: &Definition, state: Array, step: impl FnOnce(&mut Builder)) -> Kernel {
    let mut code = builder(state, &symbol(definition, "ladder"), LADDER_STEP);
    code.begin_counted_step(COUNTER, STEPS);
    step(&mut code);
    code.advance(SWAPS, 4);
    code.end_counted_step(COUNTER);

    // No instruction moves a limb between lanes, so two words show each lane both ways.
    let every_lane = u32::MAX >> (32 - 8 * state.lanes);
    let contract = Contract {
        prime: PRIME,
        inputs: state.carried_inputs(5),
        congruences: Vec::new(),
        selectors: vec![selector(SWAPS, [0, every_lane])],
        elements: state.elements(&["x2", "z2", "x3", "z3"]),
    };
    let glue = include_str!("../c/ladder_lanewise.h");
    kernel(definition, state, code.build(), contract, glue)
}

fn kernel(
    definition: &Definition,
    layout: Array,
    program: Program,
    contract: Contract,
    glue: &str,
) -> Kernel {
    let files = [
        ("scalarmult.c", include_str!("../c/x25519.c")),
        ("ladder.h", glue),
    ];
    Kernel {
        routines: vec![Routine {
            file: "ladder.S",
            program,
            passes: STEPS,
            contract,
        }],
        sources: sources(definition, layout, &["ladder"], &files),
    }
}
