//! `kummer-neon`: five integer limbs, multiplied two at a time by `vmlal`.
//!
//! A point is five Q registers. `(x, y)` and `(z, t)` each have one for limbs 0 and 2 and one for
//! limbs 1 and 3, so that the limbs in a register are of one size, and they share one for limb 4.
//! Limbs are signed: a carry rounds down and costs no more for it, and nothing needs negating or
//! keeping positive.

mod field;
mod glue;
#[cfg(test)]
mod tests;
#[cfg(feature = "aarch64")]
pub(crate) mod wide;

use portwise_isa::arm::{high, low, r};
use portwise_isa::{Architecture, Register};

use self::field::{Field, Pair};
use self::glue::{Places, STATE, SWAPS, TABLE, TABLE_ROWS};
use super::{FIVE_LIMBS as RADIX, INTERFACE, K1, K2, STEPS, ladder_symbol};
use crate::builder::{Builder, LADDER_STEP};
use crate::{Choice, Definition, Error, Kernel, Options, Preset};

pub(crate) static NEON: Definition = Definition {
    name: "kummer-neon",
    summary: "Kummer scalar multiplication in five integer limbs, with ARMv7 NEON",
    architecture: Architecture::Arm,
    cpu: "cortex-a8",
    interface: &INTERFACE,
    choices: &[
        Choice {
            name: "carry",
            values: &["accumulate", "add"],
            help: "carry by one vsra and mask two limbs at once, or by a shift, an add and a mask",
        },
        Choice {
            name: "scale",
            values: &["aligned", "chain"],
            help: "after a small constant, split off the carries by permutes, or carry in a chain",
        },
    ],
    presets: &[Preset {
        name: "paper",
        settings: "carry=add,scale=chain",
    }],
    candidates: &["", "scale=chain"],
    build,
};

const COUNTER: Register = r(3);

const PLACES: Places = [
    [[0, 2, 1, 3, 8], [4, 6, 5, 7, 9]],
    [[10, 12, 11, 13, 18], [14, 16, 15, 17, 19]],
];

const fn argument(number: usize) -> Register {
    r(number as u8)
}

/// Four field elements, as [`PLACES`] lays them out.
#[derive(Clone, Copy)]
struct Point([Register; 5]);

impl Point {
    /// `(x, y)` for 0, and `(z, t)` for 1.
    fn pair(self, half: usize) -> Pair {
        Pair {
            even: self.0[2 * half],
            odd: self.0[2 * half + 1],
            top: [low, high][half](self.0[4]),
        }
    }

    /// The point whose pairs `make` computes, given each half and a place for its top limb.
    fn from_pairs(
        field: &mut Field,
        mut make: impl FnMut(&mut Field, usize, Register) -> Pair,
    ) -> Self {
        let top = field.code.quad();
        let [xy, zt] = [(0, low(top)), (1, high(top))].map(|(half, top)| make(field, half, top));
        Self([xy.even, xy.odd, zt.even, zt.odd, top])
    }
}

/// The swap only chooses which point is doubled, since the sum is symmetric in the two.
#[rustfmt::skip]
fn step(field: &mut Field, [p, q]: [Point; 2], swap: Register) -> [Point; 2] {
    let a = hadamard(field.code, "a", p);
    let b = hadamard(field.code, "b", q);

    let total = Point::from_pairs(field, |field, half, top| {
        let product = field.product("total", a.pair(half), b.pair(half));
        field.select(a.pair(half), b.pair(half), swap);
        field.scale(product, K1, half, top)                         // a b K1
    });
    let double = Point::from_pairs(field, |field, half, top| {
        let square = field.square("double", a.pair(half));
        field.scale(square, K1, half, top)                          // a a K1
    });

    let total  = hadamard(field.code, "total", total);
    let double = hadamard(field.code, "double", double);

    let total = Point::from_pairs(field, |field, half, top| {
        let square = field.square("total", total.pair(half));
        field.times_difference(square, half, top)                   // P + Q
    });
    let double = Point::from_pairs(field, |field, half, top| {
        let square = field.square("double", double.pair(half));
        field.scale(square, K2, half, top)                          // 2P
    });
    [double, total]
}

/// Butterflies between `(x, y)` and `(z, t)`, a transposition, and butterflies again.
fn hadamard(code: &mut Builder, name: &str, point: Point) -> Point {
    code.topic(name);
    let result = Point(std::array::from_fn(|_| code.quad()));
    let [xy, zt, first, second] = [(point, 0), (point, 1), (result, 0), (result, 1)]
        .map(|(point, half)| point.pair(half).registers());
    for index in 0..3 {
        let sums = code.quad();
        let middle = match xy[index].bytes {
            8 => [low(sums), high(sums)],
            _ => [sums, code.quad()],
        };
        butterfly(code, [xy[index], zt[index]], middle);
        code.neon("vtrn.32", &middle);
        butterfly(code, middle, [first[index], second[index]]);
    }
    result
}

fn butterfly(code: &mut Builder, [left, right]: [Register; 2], [sum, difference]: [Register; 2]) {
    code.neon("vadd.i32", &[sum, left, right]);
    code.neon("vsub.i32", &[difference, left, right]);
}

fn build(definition: &Definition, options: &Options) -> Result<Kernel, Error> {
    let mut code = Builder::new(Architecture::Arm, &ladder_symbol(definition), LADDER_STEP);
    code.topic("state");
    let mut load = |index| code.load_quad(argument(STATE), index);
    let state = [0, 5].map(|first| Point(std::array::from_fn(|index| load(first + index))));

    code.begin_arm_loop(COUNTER, i64::from(STEPS).into());
    code.topic("swap");
    let swap = code.load_next_word(argument(SWAPS));
    let mut field = Field::new(&mut code, options);
    let next = step(&mut field, state, swap);
    let constants = field.constants;
    let registers = |points: [Point; 2]| points.into_iter().flat_map(|point| point.0);
    for (state, next) in registers(state).zip(registers(next)) {
        code.carry_over(state, next);
    }
    code.end_arm_loop(COUNTER);

    for (index, register) in registers(state).enumerate() {
        code.store_quad(register, argument(STATE), index);
    }
    Ok(super::kernel(
        definition,
        code.build(),
        glue::contract(&PLACES, &constants),
        glue::glue(&PLACES, &constants),
    ))
}
