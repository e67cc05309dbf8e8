//! A kernel's own inputs cannot steer what it inverts, so the inversion is called directly.

use num_bigint::BigUint;

use super::{Bytes, Emitted, awkward_strings};

const INVERT: &str = "
#include \"invert.h\"
int portwise_x25519_radix51_inverse(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  (void)p;
  fe_store(q, fe_invert(fe_load(n)));
  return 0;
}
";

pub(super) fn encoded(number: BigUint) -> Bytes {
    let mut bytes = number.to_bytes_le();
    bytes.resize(32, 0);
    bytes.try_into().unwrap()
}

#[test]
fn inverses_agree_with_big_integers() {
    let Some(mut kernel) = Emitted::new("x25519-radix51") else {
        return;
    };
    kernel.add_source("inverse.c", INVERT);
    let power = |bit: u32| BigUint::from(1u8) << bit;
    let prime = power(255) - 19u8;
    let powers = (0..255).flat_map(|bit| [power(bit), power(bit) - 1u8, &prime - power(bit)]);
    let unreduced = (0..19u8).map(|excess| &prime + excess);
    let numbers = powers
        .chain(unreduced)
        .map(encoded)
        .chain(awkward_strings(7, 1000));
    let cases: Vec<(_, [u8; 0])> = numbers.map(|number| (number, [])).collect();
    for ((number, _), result) in cases.iter().zip(kernel.run("_inverse", &cases)) {
        let number = BigUint::from_bytes_le(number) % power(255);
        let expected = number.modinv(&prime).unwrap_or_default();
        assert_eq!(result, encoded(expected), "{number:#x}");
    }
}
