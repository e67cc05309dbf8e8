//! `kummer-neon64`: the limbs of `kummer-neon` in AArch64's 32 registers.
//!
//! A register holds one limb of two coordinates of both points: `Q` in its low half and `P` in its
//! high one. `smlal` and `smlal2` each work on one point, and all else works on both at once.

use portwise_isa::aarch64::Mnemonic::*;
use portwise_isa::aarch64::{Opcode, x};
use portwise_isa::arm::{Shift, ShiftKind};
use portwise_isa::{Architecture, Operand, Register};

use super::RADIX;
use super::field::{PRODUCT_CHAIN, SCALING_CHAIN, alignment};
use super::glue::{self, Constants, Places, STATE, SWAPS, TABLE, TABLE_ROWS};
use crate::builder::{Builder, LADDER_STEP};
use crate::kummer::{INTERFACE, K1, K2, STEPS, kernel, ladder_symbol};
use crate::limbs::{Factor, Multiplier};
use crate::{Choice, Definition, Error, Kernel, Options, Preset};

pub(crate) static NEON_64: Definition = Definition {
    name: "kummer-neon64",
    summary: "Kummer scalar multiplication in five integer limbs, with AArch64's NEON",
    architecture: Architecture::Aarch64,
    cpu: "cortex-a53",
    interface: &INTERFACE,
    choices: &[Choice {
        name: "scale",
        values: &["aligned", "chain"],
        help: "after a small constant, split off the carries by permutes, or carry in a chain",
    }],
    presets: &[Preset {
        name: "paper",
        settings: "scale=chain",
    }],
    candidates: &[""],
    build,
};

const COUNTER: Register = x(3);

const PLACES: Places = [
    [[1, 3, 5, 7, 9], [11, 13, 15, 17, 19]],
    [[0, 2, 4, 6, 8], [10, 12, 14, 16, 18]],
];

type Limbs = Vec<Register>;

/// The limbs of `(x, y)`, and those of `(z, t)`.
type Points = [Limbs; 2];

const fn argument(number: usize) -> Register {
    x(number as u8)
}

/// The swap only chooses which point is doubled, since the sum is symmetric in the two.
#[rustfmt::skip]
fn step(field: &mut Field, state: &Points, swap: Register) -> Points {
    let ab = hadamard(field.code, "ab", state);
    let scaled = [0, 1].map(|half| {
        let mut chosen = field.chosen(&ab[half], swap);
        let total  = field.on(HIGH, "total").product(&mut chosen, &ab[half]);
        let double = field.on(LOW, "double").square(&mut chosen);
        let both   = field.pack([total, double]);
        field.scale_both(&both, K1, half)                           // a b K1, a a K1
    });

    let mixed = hadamard(field.code, "mixed", &scaled);
    [0, 1].map(|half| {
        let mut mixed = Factor::new(mixed[half].clone());
        let total  = field.on(LOW, "total").square(&mut mixed);
        let double = field.on(HIGH, "double").square(&mut mixed);
        let both   = field.pack([total, double]);
        let total  = field.on(LOW, "total").times_difference(&both, half);   // P + Q
        let double = field.on(HIGH, "double").scale(&both, K2, half);        // 2P
        field.pack([total, double])
    })
}

/// Butterflies between `(x, y)` and `(z, t)`, a transposition, and butterflies again.
fn hadamard(code: &mut Builder, name: &str, [xy, zt]: &Points) -> Points {
    code.topic(name);
    let mut transform = |(&xy, &zt)| {
        let mut pair = [xy, zt];
        for both in [[Add, Sub], [Trn1, Trn2], [Add, Sub]] {
            pair = both.map(|each| code.lanewise(each, 32, pair));
        }
        pair.into()
    };
    let halves: (Limbs, Limbs) = xy.iter().zip(zt).map(&mut transform).unzip();
    halves.into()
}

const LOW: bool = false;
const HIGH: bool = true;

/// Multiplies the two elements in one half of each register, into 64-bit lanes.
struct Field<'a> {
    code: &'a mut Builder,
    constants: Constants,
    aligns: bool,
    is_high: bool,
}

impl Field<'_> {
    fn on(&mut self, is_high: bool, topic: &str) -> &mut Self {
        self.code.topic(topic);
        self.is_high = is_high;
        self
    }

    /// From `(b, a)`, the limbs `(a, b)`, or `(b, b)` if the low half of `swap` is set.
    fn chosen(&mut self, limbs: &[Register], swap: Register) -> Factor<Register> {
        self.code.topic("chosen");
        let choose = |&limb: &Register| {
            let chosen = self.code.quad();
            let exchange = Opcode::from(Ext).with_lanes(&[8; 3]);
            self.code.aarch64(
                exchange,
                &[chosen.into(), limb.into(), limb.into(), 8.into()],
            );
            self.code.lanewise_into(Bit, 8, [chosen, limb, swap]);
            chosen
        };
        Factor::new(Vec::from_iter(limbs.iter().map(choose)))
    }

    fn product(&mut self, left: &mut Factor<Register>, right: &[Register]) -> Limbs {
        let sums = RADIX.product(self, left, &mut Factor::new(right.to_vec()));
        self.carry(sums, PRODUCT_CHAIN)
    }

    fn square(&mut self, factor: &mut Factor<Register>) -> Limbs {
        let sums = RADIX.square(self, factor);
        self.carry(sums, PRODUCT_CHAIN)
    }

    /// The difference's doubled limbs are in the table too.
    fn times_difference(&mut self, factor: &[Register], half: usize) -> Limbs {
        let mut difference = Factor::new(Limbs::new());
        for (index, &row) in (half * TABLE_ROWS.len()..).zip(&TABLE_ROWS) {
            if row.index > 0 || !row.is_doubled {
                difference.supply(row, self.code.load_entry(argument(TABLE), index, 8));
            }
        }
        self.product(&mut difference, factor)
    }

    /// The product by one half of four small constants.
    fn scale(&mut self, factor: &[Register], constants: [i64; 4], half: usize) -> Limbs {
        let constant = self.small_constant(constants, half, 0);
        let sums = factor
            .iter()
            .map(|&limb| self.sum_of_products(&[[limb, constant]]));
        let sums = sums.collect();
        self.carry(sums, SCALING_CHAIN)
    }

    /// With aligned constants, the high word of each product is its carry, and all limbs carry at once.
    fn scale_both(&mut self, factor: &[Register], constants: [i64; 4], half: usize) -> Limbs {
        if !self.aligns {
            let both = [LOW, HIGH].map(|it| self.on(it, "scaled").scale(factor, constants, half));
            return self.pack(both);
        }
        let shifted = [0, 1].map(|limb| self.small_constant(constants, half, alignment(limb)));
        let split = |(index, &limb): (usize, &Register)| {
            let constant = shifted[usize::from(alignment(index) != alignment(0))];
            let both =
                [LOW, HIGH].map(|it| self.on(it, "scaled").sum_of_products(&[[limb, constant]]));
            [Uzp1, Uzp2].map(|each| self.code.lanewise(each, 32, both))
        };
        let words: Vec<_> = factor.iter().enumerate().map(split).collect();
        let join = |index: usize| {
            let carry = words[RADIX.previous(index)][1];
            self.code
                .accumulate(Usra, 32, [carry, words[index][0]], alignment(index));
            carry
        };
        (0..RADIX.limbs).map(join).collect()
    }

    fn small_constant(&mut self, constants: [i64; 4], half: usize, shift: u32) -> Register {
        self.constant(std::array::from_fn(|lane| {
            (constants[2 * half + lane % 2] << shift) as i32
        }))
    }

    fn constant(&mut self, lanes: [i32; 4]) -> Register {
        let index = self.constants.entry(lanes);
        self.code.load_entry(argument(TABLE), index, 16)
    }

    /// A limb that takes no further carry keeps its excess until it is packed.
    fn carry(&mut self, mut sums: Limbs, chain: &[usize]) -> Limbs {
        for (link, &from) in chain.iter().enumerate() {
            let size = RADIX.size(from);
            self.code
                .accumulate(Ssra, 64, [sums[RADIX.next(from)], sums[from]], size);
            if chain[link..].contains(&RADIX.previous(from)) {
                let bits = (1 << size) - 1;
                let mask = self.constant([bits, 0, bits, 0]);
                sums[from] = self.code.lanewise(And, 8, [sums[from], mask]);
            }
        }
        sums
    }

    /// Two carried products, side by side in 32-bit lanes. Every chain ends in the last limb.
    fn pack(&mut self, [low, high]: [Limbs; 2]) -> Limbs {
        const TOP_BYTE: u8 = 24;
        self.code.topic("packed");
        let limb = |index: usize| {
            let both = self.code.lanewise(Uzp1, 32, [low[index], high[index]]);
            if index + 1 < RADIX.limbs {
                let excess = i64::from(u32::MAX << RADIX.size(index) >> TOP_BYTE);
                let shift = Operand::Shift(Shift::ByConstant(ShiftKind::Lsl, TOP_BYTE));
                let clear = Opcode::from(Bic).with_lanes(&[32]);
                self.code
                    .aarch64(clear, &[both.into(), excess.into(), shift]);
            }
            both
        };
        (0..RADIX.limbs).map(limb).collect()
    }
}

impl Multiplier for Field<'_> {
    type Limb = Register;
    type Sum = Register;

    fn double(&mut self, limb: &Register) -> Register {
        self.code.lanewise(Add, 32, [*limb; 2])
    }

    fn wrap(&mut self, limb: &Register) -> Register {
        *limb
    }

    fn sum_of_products(&mut self, pairs: &[[Register; 2]]) -> Register {
        let sum = self.code.quad();
        for (position, pair) in pairs.iter().enumerate() {
            let opcode =
                Opcode::from(if position == 0 { Smull } else { Smlal }).with_lanes(&[64, 32, 32]);
            let (opcode, bytes) = if self.is_high {
                (opcode.upper(), 16)
            } else {
                (opcode, 8)
            };
            let [left, right] = pair.map(|it| it.view(0, bytes).into());
            self.code.aarch64(opcode, &[sum.into(), left, right]);
        }
        sum
    }
}

fn build(definition: &Definition, options: &Options) -> Result<Kernel, Error> {
    let mut code = Builder::new(
        Architecture::Aarch64,
        &ladder_symbol(definition),
        LADDER_STEP,
    );
    code.topic("state");
    let mut load = |index| code.load_entry(argument(STATE), index, 16);
    let state = [0, RADIX.limbs].map(|first| (first..first + RADIX.limbs).map(&mut load).collect());

    code.begin_aarch64_loop(COUNTER, STEPS);
    code.topic("swap");
    let swap = code.load_next_word_low(argument(SWAPS));
    let mut field = Field {
        code: &mut code,
        constants: Constants::default(),
        aligns: options.is("scale", "aligned"),
        is_high: LOW,
    };
    let next = step(&mut field, &state, swap);
    let (constants, state) = (field.constants, state.concat());
    for (&state, next) in state.iter().zip(next.concat()) {
        code.carry_over(state, next);
    }
    code.end_aarch64_loop(COUNTER);

    for (index, &register) in state.iter().enumerate() {
        code.move_entry(Str, register, argument(STATE), index);
    }
    let (contract, glue) = (
        glue::contract(&PLACES, &constants),
        glue::glue(&PLACES, &constants),
    );
    Ok(kernel(definition, code.build(), contract, glue))
}
