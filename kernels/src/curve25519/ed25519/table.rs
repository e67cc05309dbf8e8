//! Multiples of the base point, computed by the reference and written out as C.

use std::iter::successors;
use std::sync::LazyLock;

use num_bigint::BigInt;

use super::ROWS;
use crate::curve25519::reference::{Point, Residue, curve_constant};
use crate::limbs::Radix;

/// A row holds 1 to 8 times its point, each at its multiplier modulo 8.
pub(super) const ENTRIES: usize = 8;
pub(super) const COORDINATES: usize = 3;
/// A window of 8 bits has the odd digits up to 127.
const ODD_MULTIPLES: usize = 64;

type Row = Vec<[Residue; COORDINATES]>;

/// `x / 2`, `(y - 1) / 2` and `d x y`: all are zero for the neutral point, and negating a point
/// negates the first and the last.
static TABLE: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let half = Residue::from(2).inverse();
    let entry = |point: Point| {
        let [x, y] = point.affine();
        let product = &(&x * &y) * curve_constant();
        [&x * &half, &(&y - &Residue::from(1)) * &half, product]
    };
    let row = |first: Point| {
        let multiples = successors(Some(first.clone()), |last| Some(last.plus(&first)));
        let mut row: Row = multiples.take(ENTRIES).map(entry).collect();
        row.rotate_right(1);
        row
    };
    let firsts = successors(Some(Point::base()), |last| Some(last.times(&[0, 1])));
    firsts.take(ROWS as usize).map(row).collect()
});

/// Limbs of either sign, each at most half its size.
pub(super) fn balanced_limbs(radix: Radix, value: &Residue) -> Vec<i32> {
    let mut rest: BigInt = value.centred();
    let limb = |index: usize| {
        let (size, is_top) = (radix.size(index), index + 1 == radix.limbs);
        let carry: BigInt = match is_top {
            true => BigInt::ZERO,
            false => (&rest + (1 << (size - 1))) >> size,
        };
        let limb = std::mem::replace(&mut rest, carry.clone()) - (carry << size);
        i32::try_from(limb).expect("a limb has fewer than 32 bits")
    };
    (0..radix.limbs).map(limb).collect()
}

/// `table.h`: for each row, coordinate and limb, that limb of every entry.
pub(super) fn base_multiples(radix: Radix) -> String {
    let mut lines = Vec::new();
    for row in TABLE.iter() {
        for coordinate in 0..COORDINATES {
            let entries = row.iter();
            let entries = entries.map(|entry| balanced_limbs(radix, &entry[coordinate]));
            let entries: Vec<_> = entries.collect();
            let slice = |limb: usize| entries.iter().map(|limbs| limbs[limb].into()).collect();
            lines.extend((0..radix.limbs).map(slice));
        }
    }
    let comment = "x / 2, (y - 1) / 2 and d x y of k 256^i B, by i, coordinate, limb and k mod 8";
    c_array(comment, "int32_t table", &lines)
}

/// `odd_multiples.h`: `B, 3B, 5B` and so on, in the form that the paired addition takes.
pub(super) fn odd_multiples(radix: Radix) -> String {
    let step = Point::base().times(&[2]);
    let points = successors(Some(Point::base()), |last| Some(last.plus(&step)));
    let line = |point: Point| {
        let [x, y] = point.affine();
        let product = &(&x * &y) * curve_constant();
        let two = Residue::from(2);
        in_pairs(radix, [[&y + &x, &y - &x], [two, &product + &product]])
    };
    let lines: Vec<_> = points.take(ODD_MULTIPLES).map(line).collect();
    let comment = "(y + x, y - x) and (2, 2 d x y) of (2 i + 1) B, by i, pair, limb and lane";
    c_array(comment, "uint64_t odd_multiples", &lines)
}

/// `addend_scales.h`: what `(Y + X, Y - X), (Z, T)` is multiplied by to make an addend.
pub(super) fn addend_scales(radix: Radix) -> String {
    let twice_d = curve_constant() + curve_constant();
    let pairs = [[1, 1].map(Residue::from), [Residue::from(2), twice_d]];
    let comment = "(1, 1) and (2, 2 d), by pair, limb and lane";
    c_array(comment, "uint64_t addend_scales", &[in_pairs(radix, pairs)])
}

/// The words of the C's type `paired`.
fn in_pairs(radix: Radix, pairs: [[Residue; 2]; 2]) -> Vec<i64> {
    let vectors = pairs.iter().flat_map(|pair| {
        (0..radix.limbs).map(move |limb| pair.each_ref().map(|value| value.limb(radix, limb)))
    });
    vectors.flatten().collect()
}

fn c_array(comment: &str, declarator: &str, lines: &[Vec<i64>]) -> String {
    let text = |line: &Vec<i64>| {
        let numbers: Vec<_> = line.iter().map(i64::to_string).collect();
        format!("  {{{}}},\n", numbers.join(", "))
    };
    format!(
        "/* {comment}. */\n\n_Alignas(32) static const {declarator}[{}][{}] = {{\n{}}};\n",
        lines.len(),
        lines[0].len(),
        lines.iter().map(text).collect::<String>(),
    )
}
