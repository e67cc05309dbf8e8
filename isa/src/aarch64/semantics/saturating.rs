//! Lanes that round, halve or saturate, as functions on integers without bounds.

use super::{Computed, Step};
use crate::aarch64::Mnemonic;
use crate::{Machine, Unsupported};

/// The integer that the low `bits` of `value` stand for.
pub(super) fn number(value: u64, bits: u32, is_signed: bool) -> i128 {
    match is_signed {
        true => i128::from(value) << (128 - bits) >> (128 - bits),
        false => value.into(),
    }
}

impl<M: Machine> Step<'_, M> {
    pub(super) fn saturating(&mut self, inputs: &[M::Value]) -> Computed<M> {
        let (mnemonic, bits) = (self.opcode.mnemonic, self.element_bits(0));
        // Whether there is such a function does not depend on the numbers.
        lane(mnemonic, bits, &vec![1; inputs.len()]).ok_or(Unsupported)?;
        let widths: Vec<_> = inputs.iter().map(|&it| self.machine.bits(it)).collect();
        Ok(self.function(bits, inputs, |known| {
            let is_mixed = matches!(mnemonic, Mnemonic::Suqadd | Mnemonic::Usqadd);
            let is_signed = |position: usize| mnemonic.is_signed() != (is_mixed && position == 1);
            let values = known.iter().zip(widths).enumerate();
            let numbers = values.map(|(at, (&value, bits))| number(value, bits, is_signed(at)));
            lane(mnemonic, bits, &Vec::from_iter(numbers)).unwrap_or(0) as u64
        }))
    }
}

fn rounded(value: i128, count: i128) -> i128 {
    (value + (1 << count >> 1)) >> count
}

/// By the low byte of `count`, to the right if that is negative. Too large a result stays too large,
/// and has no low bits.
fn shifted(value: i128, count: i128, rounds: bool) -> i128 {
    match i128::from(count as i8) {
        64.. => value.signum() << 64,
        left @ 0.. => value << left,
        right if rounds => rounded(value, (-right).min(66)),
        right => value >> (-right).min(66),
    }
}

/// One lane of `bits` bits, before it is cut to that width.
fn lane(mnemonic: Mnemonic, bits: u32, inputs: &[i128]) -> Option<i128> {
    use Mnemonic::*;
    let signed = |value: i128| value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1);
    let unsigned = |value: i128| value.clamp(0, (1 << bits) - 1);
    let saturated = |value| match mnemonic {
        Sqrshrun | Sqshlu | Sqshrun | Sqxtun => unsigned(value),
        _ if mnemonic.is_signed() => signed(value),
        _ => unsigned(value),
    };
    let width = i128::from(bits);
    Some(match (mnemonic, inputs) {
        (Abs, &[a]) => a.abs(),
        (Sqabs, &[a]) => saturated(a.abs()),
        (Sqneg, &[a]) => saturated(-a),
        (Sqxtn | Sqxtun | Uqxtn, &[a]) => saturated(a),
        (Shadd | Uhadd, &[a, b]) => (a + b) >> 1,
        (Shsub | Uhsub, &[a, b]) => (a - b) >> 1,
        (Srhadd | Urhadd, &[a, b]) => rounded(a + b, 1),
        (Raddhn, &[a, b]) => rounded(a + b, width),
        (Rsubhn, &[a, b]) => rounded(a - b, width),
        (Sqadd | Suqadd | Uqadd | Usqadd, &[a, b]) => saturated(a + b),
        (Sqsub | Uqsub, &[a, b]) => saturated(a - b),
        (Sabd | Sabdl | Uabd | Uabdl, &[a, b]) => (a - b).abs(),
        (Saba | Sabal | Uaba | Uabal, &[old, a, b]) => old + (a - b).abs(),
        (Sqdmulh, &[a, b]) => saturated((2 * a * b) >> width),
        (Sqrdmulh, &[a, b]) => saturated(rounded(2 * a * b, width)),
        (Sqrdmlah, &[old, a, b]) => saturated(old + rounded(2 * a * b, width)),
        (Sqrdmlsh, &[old, a, b]) => saturated(old + rounded(-2 * a * b, width)),
        (Sqdmull, &[a, b]) => saturated(2 * a * b),
        (Sqdmlal, &[old, a, b]) => saturated(old + saturated(2 * a * b)),
        (Sqdmlsl, &[old, a, b]) => saturated(old - saturated(2 * a * b)),
        (Rshrn | Srshr | Urshr, &[a, count]) => rounded(a, count),
        (Srsra | Ursra, &[old, a, count]) => old + rounded(a, count),
        (Sqshrn | Sqshrun | Uqshrn, &[a, count]) => saturated(a >> count),
        (Sqrshrn | Sqrshrun | Uqrshrn, &[a, count]) => saturated(rounded(a, count)),
        (Sshl | Ushl, &[a, count]) => shifted(a, count, false),
        (Srshl | Urshl, &[a, count]) => shifted(a, count, true),
        (Sqshl | Sqshlu | Uqshl, &[a, count]) => saturated(shifted(a, count, false)),
        (Sqrshl | Uqrshl, &[a, count]) => saturated(shifted(a, count, true)),
        (Pmul | Pmull, &[a, b]) => super::crypto::carryless(a as u8 as u64, b as u8 as u64) as i128,
        _ => return None,
    })
}
