//! Multiples of Ed25519's base point, from signed digits in radix 16 and a table of `k 256^i B`.
//!
//! Points are in the extended coordinates of Hisil, Wong, Carter and Dawson: `X Y = Z T`.

pub(super) mod lanewise;
mod paired;
mod table;

use std::ops::RangeInclusive;

use portwise_isa::Architecture;
use rand::rngs::SmallRng;

use super::{BYTES, FOUR_WAY, TWO_WAY, reference, sources};
use crate::field::Array;
use crate::limbs::Radix;
use crate::{Companion, Definition, Interface, Kernel, Routine, Vector};

/// The rows of the table. Each serves two of a scalar's 64 digits.
const ROWS: u32 = 32;
/// The sum over the odd digits is multiplied by 16.
const DOUBLINGS: u32 = 4;

pub(crate) static BASE_FOUR_WAY: Definition = Definition {
    name: "ed25519-base-4x1",
    summary: "Four multiples of the Ed25519 base point at once in radix 2^29, with AVX2",
    architecture: Architecture::X86,
    cpu: "haswell",
    interface: &interface::<4>(&[]),
    choices: &[],
    presets: &[],
    candidates: &[""],
    build: |definition, _| {
        let routines = vec![
            lanewise::table_sum(definition, FOUR_WAY, 2 * ROWS),
            lanewise::doubling(definition, FOUR_WAY),
        ];
        let main = include_str!("../c/ed25519_base_4x1.c");
        let names = ["sum", "double"];
        let files = [("base.c", main)];
        Ok(kernel(definition, FOUR_WAY, routines, &names, &files))
    },
};

pub(crate) static AVX: Definition = Definition {
    name: "ed25519-avx",
    summary: "A multiple of the Ed25519 base point in radix 2^25.5, with AVX",
    cpu: "sandybridge",
    interface: &interface::<1>(&[DOUBLE_SCALAR]),
    build: |definition, _| {
        let routines = vec![
            lanewise::table_sum(definition, TWO_WAY, ROWS),
            paired::doubling(definition),
            paired::addition(definition),
            paired::products(definition),
        ];
        let odd_multiples = table::odd_multiples(TWO_WAY.radix);
        let addend_scales = table::addend_scales(TWO_WAY.radix);
        let files = [
            ("base.c", include_str!("../c/ed25519_base_avx.c")),
            ("double_scalar.c", include_str!("../c/ed25519_double.c")),
            ("paired.h", include_str!("../c/edwards_paired.h")),
            ("odd_multiples.h", &odd_multiples),
            ("addend_scales.h", &addend_scales),
        ];
        let names = ["sum", "double", "add", "multiply", "double_scalar"];
        Ok(kernel(definition, TWO_WAY, routines, &names, &files))
    },
    ..BASE_FOUR_WAY
};

const DOUBLE_SCALAR: Companion = Companion {
    suffix: "_double_scalar",
    summary: "Writes the 32 bytes of s B - h A to q, from s and h at n (32 bytes each) and the \
              point A at p.\n   Its time depends on all three. Returns 0; or, if p encodes no \
              point, fills q with 255 and returns -1",
    interface: Interface {
        result_bytes: BYTES,
        scalar_bytes: 2 * BYTES,
        point_bytes: BYTES,
        known: include_str!("../vectors/ed25519_double.tsv"),
        fresh: reference::double_scalar,
        companions: &[],
    },
};

const fn interface<const SECRETS: usize>(companions: &'static [Companion]) -> Interface {
    Interface {
        result_bytes: SECRETS * BYTES,
        scalar_bytes: SECRETS * BYTES,
        point_bytes: 0,
        known: include_str!("../vectors/ed25519_base.tsv"),
        fresh: |random: &mut SmallRng| {
            Vector::join((0..SECRETS).map(|_| reference::base_multiple(random)))
        },
        companions,
    }
}

fn kernel(
    definition: &Definition,
    state: Array,
    routines: Vec<Routine>,
    functions: &[&str],
    own: &[(&str, &str)],
) -> Kernel {
    let table = table::base_multiples(state.radix);
    let shared = [
        ("edwards.h", include_str!("../c/edwards.h")),
        ("table.h", &table),
    ];
    Kernel {
        routines,
        sources: sources(definition, state, functions, &[own, &shared].concat()),
    }
}

/// What a limb may hold when it passes from one routine to another. A carry chain ends in the
/// first limb, and leaves it a little over its size.
fn carried_range(radix: Radix, limb: usize) -> RangeInclusive<i128> {
    let size = 1 << radix.size(limb);
    0..=size - 1 + if limb == 0 { size / 256 } else { 0 }
}
