//! The step of `x25519-avx`, which pairs the products of one secret in two lanes.
//!
//! Between steps a vector holds one limb each of `A`, `B`, `C` and `D` in its 32-bit lanes, so one
//! permutation both swaps the points and lays out the first products.

use portwise_isa::contract::{Cell, Congruence, Contract, Element, Input, Number};
use portwise_isa::x86::Mnemonic::*;
use portwise_isa::{Address, Operand, Program, Register};

use super::{A24, STEPS, SWAPS};
use crate::Definition;
use crate::builder::LADDER_STEP;
use crate::curve25519::{COUNTER, PRIME, STATE, TWO_WAY, builder, selector, symbol};
use crate::field::{Array, Field, Lanes, Value};
use crate::limbs::{Multiplier, Radix};
use crate::x86::ARGUMENTS;

const RADIX: Radix = TWO_WAY.radix;

/// Entry `i` holds what limb `i` of a factor is multiplied by in each column of a product by `x1`.
const MULTIPLES: Array = Array {
    argument: 2,
    radix: RADIX,
    lanes: 1,
};

/// Flips the 32-bit lanes of one point with those of the other.
const SWAP_WORD: u32 = 2;

pub(super) fn ladder(definition: &Definition) -> (Program, Contract) {
    let mut code = builder(TWO_WAY, &symbol(definition, "ladder"), LADDER_STEP);
    let state = code.load_state(TWO_WAY);
    code.begin_counted_step(COUNTER, STEPS);
    let next = step(&mut Lanes::new(&mut code, RADIX), &state);
    code.carry_all_over(&state, &next);
    code.advance(SWAPS, 4);
    code.end_counted_step(COUNTER);
    code.store_state(TWO_WAY, &state);
    (code.build(), contract())
}

/// Each value is named after what its lanes hold.
fn step(field: &mut Lanes, state: &[Register]) -> Value {
    let order = field
        .named("swapped")
        .code
        .doublewords("order", [0, 3, 1, 2, 0, 3, 1, 2]);
    let swap = Address::based(ARGUMENTS[SWAPS], 0);
    let swap = field.code.vex(Vbroadcastss, &[swap.into()]);
    let order = field.code.op(Vpxor, swap, order);
    // The multiplier reads only `A` and `B` of `A, D, B, C`.
    let a_b = field.each_limb(|field, index| field.code.op(Vpermilps, state[index], order));
    let d_c = spread(field, &a_b, [1, 3]);

    let da_cb = field.named("da_cb").multiply(&d_c, &a_b);
    let aa_bb = field.named("aa_bb").square(&a_b);
    // DA + CB, DA - CB, AA, E
    let mixed = field.named("mixed").each_limb(|field, index| {
        let firsts = [(&da_cb, 0), (&aa_bb, 0)];
        let seconds = [(&da_cb, 2), (&aa_bb, 2)];
        mix(field, index, [firsts, seconds], [1, -1, 0, -1])
    });
    let sum_difference = spread(field, &mixed, [0, 1]);
    let x3_t = field.named("x3_t").square(&sum_difference);
    let z3_f = unpaired_products(field.named("z3_f"), &x3_t, &mixed, &aa_bb);

    let aa_e = spread(field.named("x2_z2"), &mixed, [2, 3]);
    let bb_f = field.pair([(&aa_bb, 1), (&z3_f, 1)]);
    let x2_z2 = field.multiply(&aa_e, &bb_f);

    let (xs, zs) = ([(&x2_z2, 0), (&x3_t, 0)], [(&x2_z2, 2), (&z3_f, 0)]);
    let next = field.named("next");
    next.each_limb(|field, index| mix(field, index, [xs, zs], [1, -1, 1, -1]))
}

fn spread(field: &mut Lanes, value: &Value, quarters: [i64; 2]) -> Value {
    field.each_limb(|field, index| field.spread(value.limb(index), quarters))
}

/// Sums and differences of one limb, where `terms` names the two 32-bit lanes of each side.
fn mix(
    field: &mut Lanes,
    index: usize,
    terms: [[(&Value, i64); 2]; 2],
    signs: [i32; 4],
) -> Register {
    let [left, right] = terms.map(|side| {
        let limbs = side.map(|(value, quarter)| (value.limb(index), quarter));
        Operand::from(field.gather(limbs))
    });
    field.combine(index, [&left, &right], signs, 2)
}

/// `x1 t` and `BB + 121666 E` have no partners. Each is computed two columns at a time, and then
/// the two share their carries.
fn unpaired_products(field: &mut Lanes, x3_t: &Value, mixed: &Value, aa_bb: &Value) -> Value {
    let t = spread(field, x3_t, [2, 2]);
    let constant = field.splat("a24_plus_1", u64::from(A24 + 1));
    let two_columns = |field: &mut Lanes, first: usize| {
        let term = |row| [t.limb(row).clone(), MULTIPLES.address(row, first).into()];
        let z3 = field.sum_of_products(&(0..RADIX.limbs).map(term).collect::<Vec<_>>());
        let e = field.gather([first, first + 1].map(|index| (mixed.limb(index), 3)));
        let bb = field.pair_limbs([first, first + 1].map(|index| (aa_bb.limb(index), 1)));
        let scaled = field.code.op(Vpmuludq, e, constant.clone());
        [z3, field.code.op(Vpaddq, scaled, bb)].map(Operand::from)
    };
    let mut done = [const { None }; RADIX.limbs / 2];
    field.carry(|field, index| {
        let [z3, f] = done[index / 2].get_or_insert_with(|| two_columns(field, index & !1));
        let lane = index as i64 % 2;
        field.pair_limbs([(z3, lane), (f, lane)])
    })
}

/// What `c/ladder_paired.h` passes to the ladder.
fn contract() -> Contract {
    let cell = |limb: usize, quarter: usize| Cell {
        argument: STATE,
        offset: 4 * (4 * limb + quarter) as u32,
        number: Number::Unsigned32,
    };
    let state = (0..4 * RADIX.limbs).map(|index| Input {
        cell: cell(index / 4, index % 4),
        range: 0..=(1 << RADIX.size(index / 4)) - 1,
    });
    let (inputs, congruences) = multiples();
    let element = |(quarter, name): (usize, &str)| {
        let limb = |limb| (cell(limb, quarter), RADIX.position(limb));
        Element {
            name: name.to_owned(),
            limbs: (0..RADIX.limbs).map(limb).collect(),
        }
    };
    let names = ["A", "B", "C", "D"].into_iter();
    Contract {
        prime: PRIME,
        inputs: state.chain(inputs).collect(),
        congruences,
        selectors: vec![selector(SWAPS, [0, SWAP_WORD])],
        elements: names.enumerate().map(element).collect(),
    }
}

/// The range of each cell of [`MULTIPLES`], and how it follows from the first row, which is `x1`.
fn multiples() -> (Vec<Input>, Vec<Congruence>) {
    let (mut inputs, mut congruences) = (Vec::new(), Vec::new());
    for column in 0..RADIX.limbs {
        for [row, limb] in RADIX.product_terms(column) {
            let cell = MULTIPLES.cell(row.index, column, 0);
            let wrap = if limb.is_wrapped { PRIME.excess } else { 1 };
            let bits = RADIX.size(limb.index) + u32::from(row.is_doubled);
            let range = 0..=i128::from(wrap) << bits;
            inputs.push(Input { cell, range });
            let position = RADIX.position(row.index) + RADIX.position(limb.index);
            congruences.extend((row.index > 0).then(|| Congruence {
                left: vec![(cell, RADIX.position(column))],
                right: vec![(MULTIPLES.cell(0, limb.index, 0), position)],
            }));
        }
    }
    (inputs, congruences)
}
