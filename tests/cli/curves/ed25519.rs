//! The kernels do the curve's arithmetic; the hashing and the scalars of RFC 8032 are supplied here.

use std::fs;

use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::{EdwardsPoint, Scalar};
use sha2::{Digest, Sha512};

use super::{Bytes, Emitted, awkward_strings, from_hex, hex_field, wycheproof};
use crate::support::third_party;

const DOUBLE_SCALAR: &str = "_double_scalar";

#[derive(Clone)]
struct Signed {
    public: Vec<u8>,
    signature: Vec<u8>,
    message: Vec<u8>,
}

/// The Ed25519 authors' vectors with their secret keys, as libsodium ships them in C. The first
/// three and the last are those of RFC 8032.
fn published_signatures() -> Vec<(Vec<u8>, Signed)> {
    let path = third_party("libsodium-sys", "libsodium/test/default/sign.c");
    let source = fs::read_to_string(path).unwrap();
    let parse = |line: &str| {
        let digits = line.replace("0x", "").replace("\\x", "");
        let bytes = from_hex(&digits.replace(|each: char| !each.is_ascii_hexdigit(), ""));
        let signed = Signed {
            public: bytes[32..64].to_vec(),
            signature: bytes[64..128].to_vec(),
            message: bytes[128..].to_vec(),
        };
        (bytes[..32].to_vec(), signed)
    };
    let lines = source.lines().filter(|line| line.starts_with("{{0x"));
    let vectors: Vec<_> = lines.map(parse).collect();
    assert_eq!(vectors.len(), 1024);
    vectors
}

fn hash_to_scalar(parts: &[&[u8]]) -> Scalar {
    Scalar::from_bytes_mod_order_wide(&Sha512::digest(parts.concat()).into())
}

fn base_multiples(kernel: &Emitted, scalars: impl IntoIterator<Item = Bytes>) -> Vec<Bytes> {
    let cases: Vec<(_, [u8; 0])> = scalars.into_iter().map(|scalar| (scalar, [])).collect();
    kernel.run("", &cases)
}

/// Sections 5.1.5 and 5.1.6.
fn generates_keys_and_signs(kernel: &Emitted) {
    let vectors = published_signatures();
    let expand = |(seed, signed): &(Vec<u8>, Signed)| {
        let hash = Sha512::digest(seed);
        let secret = clamp_integer(hash[..32].try_into().unwrap());
        (secret, hash_to_scalar(&[&hash[32..], &signed.message]))
    };
    let (secrets, nonces): (Vec<_>, Vec<_>) = vectors.iter().map(expand).unzip();
    let publics = base_multiples(kernel, secrets.clone());
    let commitments = base_multiples(kernel, nonces.iter().map(Scalar::to_bytes));
    for (index, (_, signed)) in vectors.iter().enumerate() {
        let (public, commitment) = (publics[index], commitments[index]);
        assert_eq!(public[..], signed.public, "key {index}");
        let challenge = hash_to_scalar(&[&commitment, &public, &signed.message]);
        let response = nonces[index] + challenge * Scalar::from_bytes_mod_order(secrets[index]);
        let signature = [commitment, response.to_bytes()].concat();
        assert_eq!(signature, signed.signature, "signature {index}");
    }
}

/// Section 5.1.7, without the cofactor.
fn verify(kernel: &Emitted, all: &[Signed]) -> Vec<bool> {
    let scalars = |signed: &Signed| {
        let (commitment, response) = signed.signature.split_at_checked(32)?;
        let response = Scalar::from_canonical_bytes(response.try_into().ok()?).into_option()?;
        let challenge = hash_to_scalar(&[commitment, &signed.public, &signed.message]);
        Some([response, challenge].map(|each| each.to_bytes()).concat())
    };
    let case = |signed| Some((scalars(signed)?, &signed.public));
    let cases: Vec<_> = all.iter().filter_map(case).collect();
    let mut results = kernel.run(DOUBLE_SCALAR, &cases).into_iter();
    let is_valid = |signed: &Signed| {
        let result = scalars(signed).and_then(|_| results.next());
        result.is_some_and(|point| point != [255; 32] && point == signed.signature[..32])
    };
    all.iter().map(is_valid).collect()
}

fn verifies_only_what_was_signed(kernel: &Emitted) {
    let good = published_signatures().into_iter().map(|(_, signed)| signed);
    let mut all: Vec<_> = good.collect();
    let genuine = all.len();
    for bit in 0..768 {
        let mut forged = all[bit].clone();
        let mut bytes = forged.public.iter_mut().chain(&mut forged.signature);
        *bytes.nth(bit / 8).unwrap() ^= 1 << (bit % 8);
        all.push(forged);
    }
    for (index, is_valid) in verify(kernel, &all).into_iter().enumerate() {
        assert_eq!(is_valid, index < genuine, "signature {index}");
    }
}

fn passes_wycheproof(kernel: &Emitted) {
    let tests = wycheproof("ed25519_test.json");
    let signed = |test| Signed {
        public: hex_field(test, "pk"),
        signature: hex_field(test, "sig"),
        message: hex_field(test, "msg"),
    };
    let verdicts = verify(kernel, &tests.iter().map(signed).collect::<Vec<_>>());
    for (test, is_valid) in tests.iter().zip(verdicts) {
        assert_eq!(is_valid, test["result"] == "valid", "{test}");
    }
}

fn base_multiples_agree_with_dalek(kernel: &Emitted) {
    let scalars = awkward_strings(3, 1000);
    for (mut scalar, result) in scalars
        .clone()
        .into_iter()
        .zip(base_multiples(kernel, scalars))
    {
        scalar[31] &= 127;
        let expected = EdwardsPoint::mul_base(&Scalar::from_bytes_mod_order(scalar));
        assert_eq!(result, expected.compress().0, "{scalar:02x?}");
    }
}

/// Half of the strings encode no point, and most of the rest one outside the prime-order group.
fn double_scalar_products_agree_with_dalek(kernel: &Emitted) {
    let scalars = |seed| {
        awkward_strings(seed, 400)
            .into_iter()
            .map(Scalar::from_bytes_mod_order)
    };
    let all: Vec<_> = scalars(4)
        .zip(scalars(5))
        .zip(awkward_strings(6, 400))
        .collect();
    let cases = all
        .iter()
        .map(|((s, h), point)| ([s.to_bytes(), h.to_bytes()].concat(), point));
    let results = kernel.run(DOUBLE_SCALAR, &cases.collect::<Vec<_>>());
    for (((s, h), encoding), result) in all.iter().zip(results) {
        // Unlike RFC 8032, dalek accepts an encoding that is not canonical.
        let point = CompressedEdwardsY(*encoding).decompress();
        let point = point.filter(|point| point.compress().0 == *encoding);
        let expected = point.map(|point| EdwardsPoint::mul_base(s) - h * point);
        let expected = expected.map_or([255; 32], |point| point.compress().0);
        assert_eq!(result, expected, "{s:?} {h:?} {encoding:02x?}");
    }
}

#[test]
fn four_base_multiples_agree_with_dalek_and_sign() {
    if let Some(kernel) = Emitted::new("ed25519-base-4x1") {
        base_multiples_agree_with_dalek(&kernel);
        generates_keys_and_signs(&kernel);
    }
}

#[test]
fn two_lanes_generate_keys_sign_and_verify_as_rfc_8032_does() {
    if let Some(kernel) = Emitted::new("ed25519-avx") {
        base_multiples_agree_with_dalek(&kernel);
        double_scalar_products_agree_with_dalek(&kernel);
        generates_keys_and_signs(&kernel);
        verifies_only_what_was_signed(&kernel);
        passes_wycheproof(&kernel);
    }
}
