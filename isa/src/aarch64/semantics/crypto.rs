//! The functions of whole registers: table look-ups, carry-less products, CRC, AES and SHA.

use std::array::from_fn;

use crate::aarch64::{Mnemonic, Opcode};

/// What computes the result from the registers that are read, if the instruction is one of these.
pub(super) fn function(opcode: Opcode) -> Option<impl Fn(&[u128]) -> u128> {
    // Whether there is such a function does not depend on the numbers.
    apply(opcode, &[0; 3])?;
    Some(move |inputs: &[u128]| apply(opcode, inputs).unwrap_or(0))
}

fn apply(opcode: Opcode, inputs: &[u128]) -> Option<u128> {
    use Mnemonic::*;
    let [a, b, c] = from_fn(|at| inputs.get(at).copied().unwrap_or(0));
    let half = |value: u128| (value >> (64 * u32::from(opcode.is_upper))) as u64;
    Some(match opcode.mnemonic {
        Tbl => looked_up(0, inputs)?,
        Tbx => looked_up(a, inputs.get(1..)?)?,
        Pmull if opcode.lane_bits[0] == 128 => carryless(half(a), half(b)),
        Aese => round(a ^ b, 5, substituted),
        Aesd => round(a ^ b, 13, unsubstituted),
        Aesmc => mixed(a, [2, 3, 1, 1]),
        Aesimc => mixed(a, [14, 11, 13, 9]),
        Sha1h => (a as u32).rotate_right(2).into(),
        Sha1c => sha1(a, b, c, choice),
        Sha1m => sha1(a, b, c, |x, y, z| choice(x ^ y, z, x)),
        Sha1p => sha1(a, b, c, |x, y, z| x ^ y ^ z),
        Sha1su0 => (b << 64 | a >> 64) ^ a ^ c,
        Sha1su1 => {
            let mut result = words(a ^ b >> 32).map(|it| it.rotate_left(1));
            result[3] ^= result[0].rotate_left(1);
            of_words(result)
        }
        Sha256h => sha256(a, b, c)[0],
        Sha256h2 => sha256(b, a, c)[1],
        Sha256su0 => {
            let (old, next) = (words(a), words(b << 96 | a >> 32));
            of_words(from_fn(|at| {
                old[at].wrapping_add(sigma32(next[at], 7, 18, 3))
            }))
        }
        Sha256su1 => {
            let (mut result, added) = (words(a), words(c << 96 | b >> 32));
            for at in 0..4 {
                let earlier = if at < 2 {
                    words(c)[at + 2]
                } else {
                    result[at - 2]
                };
                let term = sigma32(earlier, 17, 19, 10).wrapping_add(added[at]);
                result[at] = result[at].wrapping_add(term);
            }
            of_words(result)
        }
        Sha512h | Sha512h2 | Sha512su0 | Sha512su1 => sha512(opcode.mnemonic, [a, b, c]),
        _ => return None,
    })
}

/// The last register holds indices into the others. One that is too large keeps the old byte.
fn looked_up(old: u128, registers: &[u128]) -> Option<u128> {
    let (indices, table) = registers.split_last()?;
    let table = Vec::from_iter(table.iter().flat_map(|it| it.to_le_bytes()));
    let (old, indices) = (old.to_le_bytes(), indices.to_le_bytes());
    let byte = |at: usize| *table.get(usize::from(indices[at])).unwrap_or(&old[at]);
    Some(u128::from_le_bytes(from_fn(byte)))
}

pub(super) fn carryless(left: u64, right: u64) -> u128 {
    let set = (0..64).filter(|bit| right >> bit & 1 == 1);
    set.fold(0, |all, bit| all ^ u128::from(left) << bit)
}

pub(super) fn crc(mnemonic: Mnemonic, inputs: &[u128]) -> u128 {
    use Mnemonic::*;
    let polynomial = match mnemonic {
        Crc32b | Crc32h | Crc32w | Crc32x => 0xedb8_8320,
        _ => 0x82f6_3b78,
    };
    let bits = match mnemonic {
        Crc32b | Crc32cb => 8,
        Crc32h | Crc32ch => 16,
        Crc32w | Crc32cw => 32,
        _ => 64,
    };
    let start = inputs[0] ^ inputs[1] & ((1 << bits) - 1);
    (0..bits).fold(start, |rest, _| (rest >> 1) ^ ((rest & 1) * polynomial))
}

/// In AES's field.
fn times(left: u8, right: u8) -> u8 {
    let (mut product, mut power) = (0, left);
    for bit in 0..8 {
        product ^= (right >> bit & 1) * power;
        power = (power << 1) ^ ((power >> 7) * 0x1b);
    }
    product
}

/// The power 254, which is zero for zero.
fn inverse(value: u8) -> u8 {
    let below_half = (0..6).fold(value, |power, _| times(times(power, power), value));
    times(below_half, below_half)
}

fn substituted(byte: u8) -> u8 {
    let inverse = inverse(byte);
    (0..5).fold(0x63, |all, count| all ^ inverse.rotate_left(count))
}

fn unsubstituted(byte: u8) -> u8 {
    inverse(
        [1, 3, 6]
            .iter()
            .fold(5, |all, &count| all ^ byte.rotate_left(count)),
    )
}

/// Shifts the rows, which takes every `stride`th byte, and substitutes the bytes.
fn round(state: u128, stride: usize, substitute: fn(u8) -> u8) -> u128 {
    let bytes = state.to_le_bytes();
    u128::from_le_bytes(from_fn(|at| substitute(bytes[at * stride % 16])))
}

fn mixed(state: u128, factors: [u8; 4]) -> u128 {
    let bytes = state.to_le_bytes();
    let term = |at: usize, row: usize| times(bytes[at / 4 * 4 + (at + row) % 4], factors[row]);
    u128::from_le_bytes(from_fn(|at| (0..4).fold(0, |all, row| all ^ term(at, row))))
}

fn words(value: u128) -> [u32; 4] {
    from_fn(|at| (value >> (32 * at)) as u32)
}

fn of_words(words: [u32; 4]) -> u128 {
    (words.iter().rev()).fold(0, |all, &word| all << 32 | u128::from(word))
}

fn choice<T>(mask: T, set: T, clear: T) -> T
where
    T: Copy + std::ops::BitXor<Output = T> + std::ops::BitAnd<Output = T>,
{
    (set ^ clear) & mask ^ clear
}

fn sum32(terms: &[u32]) -> u32 {
    terms.iter().fold(0, |all, &it| all.wrapping_add(it))
}

fn sigma32(value: u32, first: u32, second: u32, shift: u32) -> u32 {
    value.rotate_right(first) ^ value.rotate_right(second) ^ value >> shift
}

fn sha1(state: u128, fifth: u128, schedule: u128, mix: fn(u32, u32, u32) -> u32) -> u128 {
    let ([mut a, mut b, mut c, mut d], mut e) = (words(state), fifth as u32);
    for word in words(schedule) {
        let new = sum32(&[e, a.rotate_left(5), mix(b, c, d), word]);
        (a, b, c, d, e) = (new, a, b.rotate_left(30), c, d);
    }
    of_words([a, b, c, d])
}

/// Both halves of the state after four rounds.
fn sha256(first: u128, second: u128, schedule: u128) -> [u128; 2] {
    let ([mut a, mut b, mut c, mut d], [mut e, mut f, mut g, mut h]) =
        (words(first), words(second));
    let spread = |value: u32, counts: [u32; 3]| {
        counts
            .iter()
            .fold(0, |all, &it| all ^ value.rotate_right(it))
    };
    for word in words(schedule) {
        let shared = sum32(&[h, spread(e, [6, 11, 25]), choice(e, f, g), word]);
        let new = sum32(&[shared, spread(a, [2, 13, 22]), choice(a ^ b, c, a)]);
        (a, b, c, d, e, f, g, h) = (new, a, b, c, d.wrapping_add(shared), e, f, g);
    }
    [of_words([a, b, c, d]), of_words([e, f, g, h])]
}

fn sha512(mnemonic: Mnemonic, registers: [u128; 3]) -> u128 {
    let [w, x, y] = registers.map(|it| [it as u64, (it >> 64) as u64]);
    let sum = |terms: &[u64]| terms.iter().fold(0, |all: u64, &it| all.wrapping_add(it));
    let spread = |value: u64, counts: &[u32]| {
        counts
            .iter()
            .fold(0, |all, &it| all ^ value.rotate_right(it))
    };
    let [low, high] = match mnemonic {
        Mnemonic::Sha512h => {
            let step = |e, f, g, old| sum(&[choice(e, f, g), spread(e, &[14, 18, 41]), old]);
            let high = step(y[1], x[0], x[1], w[1]);
            [step(high.wrapping_add(y[0]), y[1], x[0], w[0]), high]
        }
        Mnemonic::Sha512h2 => {
            let step =
                |a: u64, b, c, old| sum(&[choice(a ^ b, c, a), spread(a, &[28, 34, 39]), old]);
            let high = step(y[0], y[1], x[0], w[1]);
            [step(high, y[0], y[1], w[0]), high]
        }
        Mnemonic::Sha512su0 => [(w[0], w[1]), (w[1], x[0])]
            .map(|(old, next)| sum(&[old, spread(next, &[1, 8]) ^ next >> 7])),
        _ => [0, 1].map(|at| sum(&[w[at], spread(x[at], &[19, 61]) ^ x[at] >> 6, y[at]])),
    };
    u128::from(high) << 64 | u128::from(low)
}
