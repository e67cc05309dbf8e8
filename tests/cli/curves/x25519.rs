use curve25519_dalek::MontgomeryPoint;

use super::{Bytes, Emitted, awkward_strings, from_hex, hex_field, wycheproof};

/// RFC 7748's results after this many iterations.
const ITERATED: [(u32, &str); 3] = [
    (
        1,
        "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079",
    ),
    (
        1000,
        "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51",
    ),
    (
        1_000_000,
        "7c3911e0ab2586fd864497297e575e6f3bc601c0883c30df5f4dd2d24f665424",
    ),
];

/// Section 5.2's loop, in every lane. The count comes in place of the scalar.
const ITERATE: &str = "
#include <string.h>
#include \"kernel.h\"
#define SUFFIXED(name) name##_iterated
#define ITERATED(name) SUFFIXED(name)
int ITERATED(ENTRY)(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  unsigned char k[BYTES], u[BYTES];
  unsigned count;
  memcpy(&count, n, sizeof count);
  memcpy(k, p, BYTES);
  memcpy(u, p, BYTES);
  while (count--) {
    ENTRY(q, k, u);
    memcpy(u, k, BYTES);
    memcpy(k, q, BYTES);
  }
  return 0;
}
";

fn passes_the_iterated_test(kernel: &mut Emitted) {
    let bytes = 32 * kernel.lanes;
    kernel.add_source("iterate.c", &format!("#define BYTES {bytes}{ITERATE}"));
    let is_exhaustive = std::env::var_os("PORTWISE_EXHAUSTIVE").is_some();
    let nine = Bytes::from(std::array::from_fn(|index| if index == 0 { 9 } else { 0 }));
    for (count, expected) in &ITERATED[..if is_exhaustive { 3 } else { 2 }] {
        let cases = vec![(count.to_le_bytes(), nine); kernel.lanes];
        for result in kernel.run("_iterated", &cases) {
            assert_eq!(result[..], from_hex(expected), "after {count}");
        }
    }
}

/// Its vectors include those of RFC 7748. An "acceptable" one has the result that the RFC defines.
fn passes_wycheproof(kernel: &Emitted) {
    let tests = wycheproof("x25519_test.json");
    let case = |test| (hex_field(test, "private"), hex_field(test, "public"));
    let results = kernel.run("", &tests.iter().map(case).collect::<Vec<_>>());
    for (test, result) in tests.iter().zip(results) {
        assert_eq!(result[..], hex_field(test, "shared"), "{test}");
    }
}

fn agrees_with_dalek(kernel: &Emitted) {
    let cases = awkward_strings(1, 400)
        .into_iter()
        .zip(awkward_strings(2, 400));
    let cases: Vec<_> = cases.collect();
    for (&(scalar, point), result) in cases.iter().zip(kernel.run("", &cases)) {
        let expected = MontgomeryPoint(point).mul_clamped(scalar);
        assert_eq!(result, expected.to_bytes(), "{scalar:02x?} {point:02x?}");
    }
}

fn check(name: &str) {
    if let Some(mut kernel) = Emitted::new(name) {
        passes_wycheproof(&kernel);
        agrees_with_dalek(&kernel);
        passes_the_iterated_test(&mut kernel);
    }
}

#[test]
fn two_lanes_pass_rfc_7748_wycheproof_and_dalek() {
    check("x25519-avx");
}

#[test]
fn radix_51_passes_rfc_7748_wycheproof_and_dalek() {
    check("x25519-radix51");
}

#[test]
fn four_at_once_pass_rfc_7748_wycheproof_and_dalek() {
    check("x25519-4x1");
}

#[test]
fn four_products_abreast_pass_rfc_7748_wycheproof_and_dalek() {
    check("x25519-avx2");
}

#[test]
fn whole_words_pass_rfc_7748_wycheproof_and_dalek() {
    check("x25519-adx");
}
