//! Operations on one point, with its products paired in two lanes. The state is `(Y, X), (Z, T)`.
//! Each value is named after what its lanes hold.
//!
//! A double-scalar multiplication goes back and forth between doublings and additions, and runs at
//! full speed only if both stay in the cache of decoded instructions. So an addition leaves its last
//! four products to a short loop.

use std::ops::Range;

use portwise_isa::contract::Contract;
use portwise_isa::x86::Mnemonic::{Mov, Vpaddd, Vpaddq, Vpblendw, Vpshufd, Vpsubq};
use portwise_isa::{Operand, Register};

use super::{DOUBLINGS, carried_range};
use crate::curve25519::{COUNTER, PRIME, TWO_WAY as STATE, builder, symbol};
use crate::field::{Array, Field, KaratsubaProduct, Lanes, Thirds};
use crate::x86::ARGUMENTS;
use crate::{Definition, Routine};

/// The operands of an addition and of the products, whose results go to [`STATE`].
const LEFT: Array = Array {
    argument: 1,
    ..STATE
};
const RIGHT: Array = Array {
    argument: 2,
    ..STATE
};

/// The pairs of coordinates in a point.
const PAIRS: usize = 2;

/// Doubles the state as often as its second argument says, which is at least once.
pub(super) fn doubling(definition: &Definition) -> Routine {
    let mut code = builder(STATE, &symbol(definition, "double"), "doubling_step");
    let counts = [COUNTER, ARGUMENTS[1]].map(|register| register.view(0, 4).into());
    code.x86(Mov, counts.into());
    code.begin_step();
    double(&mut Lanes::new(&mut code, STATE.radix));
    code.end_counted_step(COUNTER);
    Routine {
        file: "doubling.S",
        program: code.build(),
        passes: DOUBLINGS,
        contract: contract(&[(STATE, 0..PAIRS, 1)], &["YX", "ZT"]),
    }
}

/// From a point and an addend `(Y + X, Y - X), (2 Z, 2 d T)`, the two left and then the two right
/// factors whose [`products`] are their sum.
pub(super) fn addition(definition: &Definition) -> Routine {
    let mut code = builder(STATE, &symbol(definition, "add"), "general_addition_step");
    code.begin_counted_step(COUNTER, 1);
    add(&mut Lanes::new(&mut code, STATE.radix));
    code.end_counted_step(COUNTER);
    // A point is negated by taking its `2 d T` from twice the prime.
    let inputs = [(LEFT, 0..PAIRS, 1), (RIGHT, 0..1, 1), (RIGHT, 1..PAIRS, 2)];
    Routine {
        file: "general_addition.S",
        program: code.build(),
        passes: 1,
        contract: contract(&inputs, &["HE", "GE", "GF", "FH"]),
    }
}

/// Multiplies each pair of one point by that of another.
pub(super) fn products(definition: &Definition) -> Routine {
    let mut code = builder(STATE, &symbol(definition, "multiply"), "product_step");
    code.begin_counted_step(COUNTER, PAIRS as u32);
    let field = &mut Lanes::new(&mut code, STATE.radix);
    let [left, right] = [LEFT, RIGHT].map(|side| Thirds::of(field, &side.value(0)));
    let product = KaratsubaProduct::new(STATE.radix, &left, &right).carried(field);
    STATE.store(field, 0, &product);
    for array in [STATE, LEFT, RIGHT] {
        code.advance(array.argument, array.entry_bytes());
    }
    code.end_counted_step(COUNTER);
    Routine {
        file: "product.S",
        program: code.build(),
        passes: 2 * PAIRS as u32,
        // The C makes an addend from a padded difference.
        contract: contract(&[(LEFT, 0..1, 3), (RIGHT, 0..1, 1)], &["product"]),
    }
}

/// Each input is an array, its entries, and how many times as large as carried ones its limbs may be.
fn contract(inputs: &[(Array, Range<usize>, i128)], results: &[&str]) -> Contract {
    let cells = |(array, entries, span): &(Array, Range<usize>, i128)| {
        let all = array.inputs(entries.end, |limb| {
            0..=span * carried_range(array.radix, limb).end()
        });
        all.into_iter()
            .skip(entries.start * array.radix.limbs * array.lanes)
    };
    Contract {
        prime: PRIME,
        inputs: inputs.iter().flat_map(cells).collect(),
        congruences: Vec::new(),
        selectors: Vec::new(),
        elements: STATE.elements(results),
    }
}

/// With `A, B = X^2, Y^2` and `H, G = B + A, B - A`, the other two factors are
/// `E, F = (X + Y)^2 - H, 2 Z^2 - G`. All four are made from columns, before their carries.
fn double(field: &mut Lanes) {
    let (y_x, z_t) = (STATE.value(0), STATE.value(1));
    let sum_z = field.named("sum_z").each_limb(|field, index| {
        let y_z = field.interleave([y_x.limb(index), z_t.limb(index)], 0);
        let x = field.high_lane_alone(y_x.limb(index));
        field.code.op(Vpaddd, y_z, x)
    });

    let mut columns: Vec<Option<Register>> = vec![None; STATE.radix.limbs];
    let mut b_a = field.begin_square(&y_x);
    let h_g = field.named("h_g").carry(|field, index| {
        let column = field.column(&mut b_a, index);
        // Half the usual bias, so that the whole of it outweighs this column in turn.
        let bias = field.bias(index) / 2;
        *columns[index].insert(field.butterfly_with_bias(column, bias))
    });
    let mut squares = field.begin_square(&sum_z);
    let e_f = field.named("e_f").carry(|field, index| {
        let column = field.column(&mut squares, index);
        let twice = field.code.op(Vpaddq, column, column);
        let column = field.code.shuffle(Vpblendw, [column, twice], HIGH_WORDS);
        let bias = field.splat("bias", field.bias(index));
        let biased = field.code.op(Vpaddq, column, bias);
        let h_g = columns[index].expect("every column is summed");
        field.code.op(Vpsubq, biased, h_g)
    });

    let g_e = field.named("g_e").pair([(&h_g, 1), (&e_f, 0)]);
    let g_e = Thirds::of(field, &g_e);
    let h_f = field.named("h_f").pair([(&h_g, 0), (&e_f, 1)]);
    let f_h = field.named("f_h").each_limb(|field, index| {
        let sources = [h_f.limb(index).clone(), Operand::from(0b01_00_11_10)];
        field.code.vex(Vpshufd, &sources)
    });
    for (entry, name, others) in [(0, "y_x", h_f), (1, "z_t", f_h)] {
        let others = Thirds::of(field.named(name), &others);
        let product = KaratsubaProduct::new(STATE.radix, &others, &g_e).carried(field);
        STATE.store(field, entry, &product);
    }
}

/// For `vpblendw`: the high lane comes from the second source.
const HIGH_WORDS: i64 = 0b1111_0000;

fn add(field: &mut Lanes) {
    let combined = field.named("h_e").padded_sum_and_difference(&LEFT.value(0));
    let h_e = field.mixed_product(&combined, &RIGHT.value(0));
    STATE.store(field, 0, &h_e);
    let g_f = field
        .named("g_f")
        .mixed_product(&LEFT.value(1), &RIGHT.value(1));
    STATE.store(field, 2, &g_f);
    let g_e = field.named("g_e").pair([(&g_f, 0), (&h_e, 1)]);
    STATE.store(field, 1, &g_e);
    let f_h = field.named("f_h").pair([(&g_f, 1), (&h_e, 0)]);
    STATE.store(field, 3, &f_h);
}
