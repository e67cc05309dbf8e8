//! Field arithmetic and ladders as programs over virtual registers.
//!
//! A [`Definition`] names a kernel and its [`Choice`]s. Given [`Options`] it builds a [`Kernel`]:
//! programs for the scheduler, and the C files around them.

#[cfg(feature = "aarch64")]
mod aarch64;
mod arm;
mod builder;
mod curve25519;
mod curve41417;
mod definition;
mod entry;
mod field;
mod kummer;
mod limbs;
mod operations;
mod options;
mod poly1305;
mod x86;

pub use curve25519::operations::Operation;
pub use curve41417::karatsuba::{Karatsuba, ProductCost};
pub use definition::{Companion, Definition, Interface, Kernel, Routine, SourceFile, Vector};

pub use kummer::float::carry_chain;
pub use operations::Operations;
pub use options::{Choice, Error, Options, Preset};

/// Every built-in kernel.
pub static KERNELS: &[&Definition] = &[
    &kummer::float::AVX,
    &kummer::float::FMA,
    &kummer::integer::AVX2,
    &kummer::neon::NEON,
    #[cfg(feature = "aarch64")]
    &kummer::neon::wide::NEON_64,
    &curve25519::x25519::AVX,
    &curve25519::x25519::AVX2,
    &curve25519::x25519::RADIX_51,
    &curve25519::x25519::ADX,
    &curve25519::x25519::FOUR_WAY,
    &curve25519::ed25519::BASE_FOUR_WAY,
    &curve25519::ed25519::AVX,
    &curve41417::NEON,
    &poly1305::FOUR_WAY,
];

/// The built-in kernel of this name.
pub fn find(name: &str) -> Option<&'static Definition> {
    KERNELS.iter().copied().find(|kernel| kernel.name == name)
}
