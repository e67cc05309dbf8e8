//! Field arithmetic and ladders as programs over virtual registers.
//!
//! A [`Definition`] names a kernel and its [`Choice`]s. Given [`Options`] it builds a [`Kernel`]:
//! programs for the scheduler, and the C files around them.

mod arm;
mod builder;
mod definition;
mod kummer;
mod limbs;
mod options;
mod x86;

pub use definition::{Definition, Interface, Kernel, Routine, SourceFile, Vector};
pub use options::{Choice, Error, Options, Preset};

/// Every built-in kernel.
pub static KERNELS: &[&Definition] = &[
    &kummer::float::AVX,
    &kummer::float::FMA,
    &kummer::integer::AVX2,
    &kummer::neon::NEON,
];

/// The built-in kernel of this name.
pub fn find(name: &str) -> Option<&'static Definition> {
    KERNELS.iter().copied().find(|kernel| kernel.name == name)
}
