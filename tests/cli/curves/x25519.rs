use curve25519_dalek::MontgomeryPoint;

use super::{Emitted, awkward_strings, hex_field, wycheproof};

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

/// Section 5.2's loop, in every lane. It is a program of its own, since a million calls take longer
/// than one function under test may.
const ITERATE: &str = r#"
#include <stdio.h>
#include <string.h>
#include "kernel.h"
int ENTRY(unsigned char *q, const unsigned char *n, const unsigned char *p);
int main(void) {
  unsigned char k[BYTES], u[BYTES], q[BYTES];
  for (int i = 0; i < BYTES; i++) k[i] = u[i] = i % 32 ? 0 : 9;
  for (int i = 0; i < COUNT; i++) {
    ENTRY(q, k, u);
    memcpy(u, k, BYTES);
    memcpy(k, q, BYTES);
  }
  for (int i = 0; i < BYTES; i++) printf("%02x", k[i]);
}
"#;

fn passes_the_iterated_test(kernel: &Emitted) {
    let bytes = 32 * kernel.lanes;
    let is_exhaustive = std::env::var_os("PORTWISE_EXHAUSTIVE").is_some();
    for (count, expected) in &ITERATED[..if is_exhaustive { 3 } else { 2 }] {
        let program = format!("#define BYTES {bytes}\n#define COUNT {count}{ITERATE}");
        assert_eq!(
            kernel.output_of(&program),
            expected.repeat(kernel.lanes),
            "after {count}"
        );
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
    if let Some(kernel) = Emitted::new(name) {
        passes_wycheproof(&kernel);
        agrees_with_dalek(&kernel);
        passes_the_iterated_test(&kernel);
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
