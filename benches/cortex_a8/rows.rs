//! Published Cortex-A8 timings, and the path through the code that each stands for.

use super::trace::Path;

/// Where the code lies, under its crate's `crypto` folder.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// A script that prints assembly, and the architecture version that the figure is for.
    OpenSsl(&'static str, u8),
    Ring(&'static str),
}

pub struct Row {
    pub name: &'static str,
    pub source: Source,
    /// Each path with how often it runs.
    pub paths: &'static [(Path, f64)],
    /// Cycles that lie outside the paths.
    pub rest: f64,
    /// The bytes that the figure is divided by, or 1.
    pub bytes: f64,
    pub published: f64,
}

const fn path(start: &'static str, turns: &'static [(&'static str, u32)]) -> Path {
    Path { start, turns }
}

/// A row of cycles per byte, from one path.
macro_rules! per_byte {
    ($name:literal, $source:expr, $start:literal, $turns:expr, $bytes:literal, $published:literal) => {
        Row {
            name: $name,
            source: $source,
            paths: &[(path($start, &$turns), 1.0)],
            rest: 0.0,
            bytes: $bytes as f64,
            published: $published,
        }
    };
}

const POLY1305: &str = "poly1305/asm/poly1305-armv4.pl";
const GHASH: Source = Source::OpenSsl("modes/asm/ghash-armv4.pl", 7);
const SHA1: Source = Source::OpenSsl("sha/asm/sha1-armv4-large.pl", 7);
const SHA256: Source = Source::OpenSsl("sha/asm/sha256-armv4.pl", 7);
const SHA512: Source = Source::OpenSsl("sha/asm/sha512-armv4.pl", 7);
const CHACHA: Source = Source::OpenSsl("chacha/asm/chacha-armv4.pl", 7);
const KECCAK: Source = Source::OpenSsl("sha/asm/keccak1600-armv4.pl", 7);
const BIT_SLICED: Source = Source::OpenSsl("aes/asm/bsaes-armv7.pl", 7);
const AES: Source = Source::OpenSsl("aes/asm/aes-armv4.pl", 7);

pub const X25519: Row = Row {
    name: "X25519, NEON (ring)",
    source: Source::Ring("curve25519/asm/x25519-asm-arm.S"),
    paths: &[
        (path("x25519_NEON ._mainloop", &[]), 255.0),
        (path("x25519_NEON ._squaringloop", &[]), 254.0),
    ],
    // Twelve multiplications, the set-up and the final reduction.
    rest: 7000.0,
    bytes: 1.0,
    published: 460_200.0,
};

/// The same on the slow variant.
pub const X25519_SLOW: f64 = 497_389.0;

/// OpenSSL's figures are from each file's opening comment, and ring's from its authors' papers.
#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    X25519,
    per_byte!("Poly1305, NEON (ring)", Source::Ring("poly1305/poly1305_arm_asm.S"), "openssl_poly1305_neon2_blocks ._mainloop2", [], 64, 2.30),
    per_byte!("Poly1305, NEON", Source::OpenSsl(POLY1305, 7), "poly1305_blocks_neon .Loop_neon", [], 64, 2.36),
    per_byte!("GHASH, NEON", GHASH, "gcm_ghash_neon .Loop_neon", [], 16, 8.45),
    per_byte!("SHA-1, NEON", SHA1, "sha1_block_data_order_neon .Loop_neon", [], 64, 6.7),
    per_byte!("SHA-256, NEON", SHA256, "sha256_block_data_order_neon .L_00_48", [(".L_00_48", 2)], 64, 12.5),
    per_byte!("SHA-512, NEON", SHA512, "sha512_block_data_order_neon .Loop_neon", [(".L16_79_neon", 3)], 128, 23.3),
    per_byte!("ChaCha20, NEON", CHACHA, "ChaCha20_neon .Loop_neon_outer", [(".Loop_neon", 9)], 256, 6.35),
    per_byte!("Keccak, NEON", KECCAK, "KeccakF1600_neon", [(".Loop_neon", 23)], 136, 30.0),
    per_byte!("AES encryption, bit-sliced", BIT_SLICED, "_bsaes_encrypt8", [(".Lenc_done", 9), (".Lenc_loop", 8)], 128, 19.5),
    per_byte!("AES decryption, bit-sliced", BIT_SLICED, "_bsaes_decrypt8", [(".Ldec_done", 9), (".Ldec_loop", 8)], 128, 22.1),
    per_byte!("Poly1305, integer", Source::OpenSsl(POLY1305, 6), "poly1305_blocks .Loop", [], 16, 6.25),
    per_byte!("GHASH, integer", GHASH, "gcm_ghash_4bit .Louter", [(".Linner", 14)], 16, 23.5),
    per_byte!("SHA-1, integer", SHA1, "sha1_block_data_order .Lloop",
        [(".L_00_15", 2), (".L_20_39_or_60_79", 3), (".L_40_59", 3), (".L_done", 1)], 64, 12.2),
    per_byte!("SHA-256, integer", SHA256, "sha256_block_data_order .Loop", [(".Lrounds_16_xx", 2)], 64, 15.4),
    per_byte!("SHA-512, integer", SHA512, "sha512_block_data_order .Loop", [(".L00_15", 15), (".L16_79", 63)], 128, 38.0),
    per_byte!("ChaCha20, integer", CHACHA, "ChaCha20_ctr32 .Loop_outer", [(".Loop", 9)], 64, 10.5),
    per_byte!("Keccak, integer", KECCAK, "SHA3_absorb .Loop_absorb", [(".Loop_block", 16), (".Lround2x", 11)], 136, 51.0),
    per_byte!("AES encryption, integer", AES, "AES_encrypt", [(".Lenc_loop", 8)], 16, 21.5),
];
