//! The C that packs and inverts field elements, on the numbers where it is most likely to be wrong.

use num_bigint::BigUint;

use super::inversion::encoded;
use super::{Bytes, Emitted, awkward_strings};

/// Out to the kernel's limbs and back, with the second number's low bits added to every limb.
const ROUND_TRIP: &str = "
#include \"kernel.h\"
#include \"field.h\"
#define SUFFIXED(name) name##_packed
#define PACKED(name) SUFFIXED(name)
int PACKED(ENTRY)(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  static const int positions[LIMBS + 1] = POSITIONS;
  uint64_t limbs[LIMBS];
  fe_scatter(limbs, 1, fe_square(fe_load(n), p[1]));
  for (int i = 0; i < LIMBS; i++) {
    int size = positions[i + 1] - positions[i];
    if (size < 64 && limbs[i] >> size) return fe_store(q, fe_one), 0;
    if (size < 56) limbs[i] += (uint64_t)p[0] << size;
  }
  fe_store(q, fe_gather(limbs, 1));
  return 0;
}
";

/// Of two numbers in 16 bytes each: the product, and the first one's inverse after a trip to limbs.
const KUMMER: &str = "
#include \"field.h\"
int portwise_kummer_avx2_packed(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  static const int positions[] = {0, 26, 51, 77, 102, 127};
  fe a = fe_load(n);
  int64_t limbs[5];
  for (int i = 0; i < 5; i++) limbs[i] = -(int64_t)fe_limb(fe_negate(a), 0, positions[i], positions[i + 1]);
  fe_store(q, fe_mul(a, fe_load(n + 16)));
  fe_store(q + 16, fe_invert(fe_from_limbs(limbs, positions, 5)));
  return (void)p, 0;
}
";

fn power(bit: u32) -> BigUint {
    BigUint::from(1u8) << bit
}

fn edges(prime: &BigUint) -> impl Iterator<Item = BigUint> {
    let bits = prime.bits() as u32;
    let near_powers =
        (0..bits).flat_map(move |bit| [power(bit), power(bit) - 1u8, prime - power(bit)]);
    near_powers.chain((0..20u8).map(move |excess| (prime + excess) % power(bits)))
}

#[test]
fn limbs_of_every_radix_pack_as_big_integers_do() {
    let prime = power(255) - 19u8;
    for (name, limbs, span) in [
        ("x25519-adx", 4, 255),
        ("x25519-radix51", 5, 255),
        ("x25519-avx2", 10, 255),
    ] {
        let Some(mut kernel) = Emitted::new(name) else {
            return;
        };
        kernel.add_source("packed.c", ROUND_TRIP);
        let numbers = edges(&prime).map(encoded).chain(awkward_strings(3, 200));
        let cases =
            Vec::from_iter(numbers.flat_map(|it| [[0, 0], [255, 0], [0, 3]].map(|how| (it, how))));
        let ends = (1..=limbs)
            .filter(|_| limbs > 4)
            .map(|limb: u32| power((limb * span).div_ceil(limbs)));
        let above_each: BigUint = ends.sum();
        for ((number, [excess, squarings]), result) in
            cases.iter().zip(kernel.run("_packed", &cases))
        {
            let number = BigUint::from_bytes_le(number) % power(255);
            let expected =
                number.modpow(&power((*squarings).into()), &prime) + &above_each * *excess;
            assert_eq!(result, encoded(expected % &prime), "{name}: {number:#x}");
        }
    }
}

#[test]
fn the_kummer_field_agrees_with_big_integers_with_and_without_wide_words() {
    let prime = power(127) - 1u8;
    let numbers = Vec::from_iter(edges(&prime));
    let pairs = numbers
        .iter()
        .zip(numbers.iter().rev())
        .chain(numbers.iter().zip(&numbers));
    let joined = pairs
        .map(|(a, b)| encoded(a + (b << 128)))
        .chain(awkward_strings(4, 300));
    let cases: Vec<(Bytes, [u8; 0])> = joined.map(|it| (it, [])).collect();
    for start in ["", "#undef __SIZEOF_INT128__"] {
        let Some(mut kernel) = Emitted::new("kummer-avx2") else {
            return;
        };
        kernel.add_source("packed.c", &format!("{start}{KUMMER}"));
        for ((both, _), result) in cases.iter().zip(kernel.run("_packed", &cases)) {
            let [a, b] = [0, 16].map(|at| BigUint::from_bytes_le(&both[at..at + 16]) % power(127));
            let inverse = a.modinv(&prime).unwrap_or_default();
            assert_eq!(
                result,
                encoded(&a * &b % &prime + (inverse << 128)),
                "{a:#x} {b:#x}"
            );
        }
    }
}
