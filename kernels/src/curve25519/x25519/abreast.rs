//! The step of `x25519-avx2`, which takes the products of one secret four abreast.
//!
//! Each half of a register holds one point, as `(x + z, x - z)`. The points never change places:
//! both are multiplied by the one to double, and from there on the halves do nearly the same.
//!
//! ```text
//!            the half that doubles              the half that adds
//! products   AA, BB                             CB, DA
//! mixed      S = AA + BB, E = AA - BB           s = CB + DA, d = CB - DA
//! squares    S^2, E^2                           s^2, d^2
//! x          S^2 - E^2                          s^2
//! z          E 2S + 486662 E^2                  d^2 x1
//! ```

use portwise_isa::contract::{Contract, Input};
use portwise_isa::x86::Mnemonic::*;
use portwise_isa::{Address, Operand, Register};

use super::{A24, STEPS, SWAPS, kernel};
use crate::builder::LADDER_STEP;
use crate::curve25519::{COUNTER, FOUR_WAY, PRIME, TWO_WAY, builder, selector, symbol};
use crate::field::{Array, Lanes, PairedProduct, Value};
use crate::x86::ARGUMENTS;
use crate::{Definition, Error, Kernel, Options};

/// The argument that leads to `x1`. Vector `i` holds limb `i` in every lane; or, for a paired
/// product, limbs `i` and `i + 1` in each half.
const X1: usize = 2;
/// The word that has a step double the second point.
const SECOND: u32 = 255;

#[derive(Clone, Copy)]
struct Design {
    state: Array,
    is_karatsuba: bool,
    is_paired: bool,
}

pub(super) fn build(definition: &Definition, options: &Options) -> Result<Kernel, Error> {
    let is_radix_29 = options.is("radix", "29");
    let design = Design {
        state: Array {
            radix: if is_radix_29 { FOUR_WAY } else { TWO_WAY }.radix,
            ..FOUR_WAY
        },
        is_karatsuba: options.is("first", "karatsuba"),
        is_paired: options.is("last", "paired"),
    };
    if is_radix_29 && (design.is_karatsuba || design.is_paired) {
        return Err(Error::Conflict(
            "nine limbs do not pair up, so radix=29 needs first=schoolbook and last=repeated",
        ));
    }
    let layout = design.state;
    let mut code = builder(layout, &symbol(definition, "ladder"), LADDER_STEP);
    let state = code.load_state(layout);
    code.begin_counted_step(COUNTER, STEPS);
    let field = &mut Lanes::new(&mut code, layout.radix);
    field.chains = if options.is("chain", "double") { 2 } else { 1 };
    let next = design.step(field, &Value::new(state.clone()));
    code.carry_all_over(&state, &next);
    code.advance(SWAPS, 4);
    code.end_counted_step(COUNTER);
    code.store_state(layout, &state);

    let glue = format!(
        "#define IS_PAIRED {}\n\n{}",
        u8::from(design.is_paired),
        include_str!("../c/ladder_abreast.h")
    );
    let contract = design.contract();
    Ok(kernel(definition, layout, code.build(), contract, &glue))
}

/// What the scalar's bit decides.
struct Steering {
    /// For `vpermd`: the point to double in its own half, and reversed in the other.
    order: Register,
    /// All ones in the half that adds.
    adds: Register,
    /// The curve's constant in the half that doubles, and zero in the other.
    constant: Register,
}

impl Steering {
    fn new(field: &mut Lanes) -> Self {
        let code = &mut *field.code;
        code.topic("steering");
        let second = Address::based(ARGUMENTS[SWAPS], 0);
        let second = code.vex(Vpbroadcastb, &[second.into()]);
        let other_point = code.doublewords("other_point", [6; 8]);
        let first_point = code.doublewords("first_point", [0, 1, 2, 3, 2, 3, 0, 1]);
        let high_half = code.quadwords("high_half", [0, 0, u64::MAX, u64::MAX]);
        let constant = code.quadwords("curve", [u64::from(4 * A24 + 2); 4]);
        let change = code.op(Vpand, second, other_point);
        let adds = code.op(Vpxor, second, high_half);
        Self {
            order: code.op(Vpxor, change, first_point),
            adds,
            constant: code.op(Vpandn, adds, constant),
        }
    }

    /// Each half of `doubling` or of `adding`, whichever that half does.
    fn blend(&self, field: &mut Lanes, doubling: &Operand, adding: &Operand) -> Register {
        let doubling = field.in_register(doubling).into();
        let sources = [doubling, adding.clone(), self.adds.into()];
        field.code.vex(Vpblendvb, &sources)
    }

    /// `x` from `S^2` or `s^2`, and `z` from its product, given the square of `E` or `d`.
    fn coordinates(&self, field: &mut Lanes, parts: [Register; 3]) -> [Register; 2] {
        let [first_square, second_square, product] = parts;
        let code = &mut *field.code;
        let taken = code.op(Vpandn, self.adds, second_square);
        let added = code.op(Vpmuludq, second_square, self.constant);
        [
            code.op(Vpsubq, first_square, taken),
            code.op(Vpaddq, product, added),
        ]
    }
}

impl Design {
    fn x1(self) -> Array {
        Array {
            argument: X1,
            ..self.state
        }
    }

    fn step(self, field: &mut Lanes, points: &Value) -> Value {
        let steering = Steering::new(field);
        field.code.topic("chosen");
        let order = steering.order.into();
        let chosen = field.each_limb(|field, index| field.op(Vpermd, &order, points.limb(index)));

        field.code.topic("mixed");
        let mixed = if self.is_karatsuba {
            field.mixed_product(&chosen, points)
        } else {
            let mut product = field.begin_product(&chosen, points);
            field.carry(|field, index| {
                let column = field.column(&mut product, index);
                field.butterfly(index, column)
            })
        };

        field.code.topic("squares");
        let mut square = field.begin_square(&mixed);
        let squares = field.carry(|field, index| field.column(&mut square, index));

        field.code.topic("rows");
        let rows = field.each_limb(|field, index| {
            let both = steering.blend(field, mixed.limb(index), squares.limb(index));
            field.repeat(both, 1)
        });

        field.code.topic("next");
        if self.is_paired {
            self.finish_paired(field, &steering, [&mixed, &squares, &rows])
        } else {
            self.finish_repeated(field, &steering, [&mixed, &squares, &rows])
        }
    }

    /// `2 S` in the half that doubles, and vector `index` of `x1` in the other.
    fn last_factor(
        self,
        field: &mut Lanes,
        steering: &Steering,
        index: usize,
        sum: Register,
    ) -> Register {
        let twice = field.code.op(Vpaddd, sum, sum).into();
        steering.blend(field, &twice, &self.x1().address(0, index).into())
    }

    /// Both lanes of a half sum the same column.
    fn finish_repeated(self, field: &mut Lanes, steering: &Steering, values: [&Value; 3]) -> Value {
        let [mixed, squares, rows] = values;
        let factor = field.each_limb(|field, index| {
            let sum = field.repeat(mixed.limb(index).clone(), 0);
            self.last_factor(field, steering, index, sum)
        });
        let mut product = field.begin_product(rows, &factor);
        field.carry(|field, index| {
            let column = field.column(&mut product, index);
            let [first, second] =
                [0, 1].map(|lane| field.repeat(squares.limb(index).clone(), lane));
            let [x, z] = steering.coordinates(field, [first, second, column]);
            field.sum_and_difference(x, z, field.bias(index))
        })
    }

    /// The lanes of a half sum neighbouring columns, which halves the work.
    fn finish_paired(self, field: &mut Lanes, steering: &Steering, values: [&Value; 3]) -> Value {
        let [mixed, squares, rows] = values;
        let limbs = field.radix.limbs;
        let pairs = (0..limbs).step_by(2).map(|first| {
            let sums = field.interleave([first, first + 1].map(|index| mixed.limb(index)), 0);
            self.last_factor(field, steering, first, sums).into()
        });
        let mut product = PairedProduct::new(pairs.collect());
        let mut two_columns = |field: &mut Lanes, even: usize| {
            let columns = product.columns(field, rows, even);
            let indices = [even, even + 1];
            let squares = indices.map(|index| squares.limb(index));
            let [first, second] = [0, 1].map(|lane| field.interleave(squares, lane));
            let [x, z] = steering.coordinates(field, [first, second, columns]);
            let bias = indices.map(|index| field.bias(index));
            let bias = field.in_each_half("biases", bias);
            let x = field.code.op(Vpaddq, x, bias);
            [Vpaddq, Vpsubq].map(|butterfly| Operand::from(field.code.op(butterfly, x, z)))
        };
        let mut done = vec![None; limbs / 2];
        field.carry(|field, index| {
            let both = done[index / 2].get_or_insert_with(|| two_columns(field, index & !1));
            field.interleave(both.each_ref(), index % 2)
        })
    }

    /// What `c/ladder_abreast.h` passes to the ladder.
    fn contract(self) -> Contract {
        let (x1, radix) = (self.x1(), self.state.radix);
        let limb_of_x1 = |index: usize| {
            let (vector, lane) = (index / x1.lanes, index % x1.lanes);
            let limb = (vector + usize::from(self.is_paired) * (lane % 2)) % radix.limbs;
            Input {
                cell: x1.cell(0, vector, lane),
                range: 0..=(1 << radix.size(limb)) - 1,
            }
        };
        let mut inputs = self.state.carried_inputs(1);
        inputs.extend((0..radix.limbs * x1.lanes).map(limb_of_x1));
        Contract {
            prime: PRIME,
            inputs,
            congruences: Vec::new(),
            selectors: vec![selector(SWAPS, [0, SECOND])],
            elements: self.state.elements(&["ABCD"]),
        }
    }
}
