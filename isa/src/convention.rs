//! The calling conventions that a global function may follow.

use std::ops::Range;

use crate::{Architecture, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    SystemV,
    /// Microsoft's, with the further results of `__vectorcall`.
    Windows,
    /// The AAPCS with everything in core registers.
    ArmBase,
    /// The AAPCS with floating-point and vector values in VFP registers.
    ArmHardFloat,
    /// AArch64's procedure call standard, and Apple's and Microsoft's forms of it.
    #[cfg(feature = "aarch64")]
    Aapcs64,
    /// Its variant for vector functions, which keep all of `q8` to `q23`.
    #[cfg(feature = "aarch64")]
    Aapcs64Vector,
}

/// Some general registers by number, and runs of vector registers with the bytes that count.
struct Registers(&'static [u8], &'static [(Range<u8>, u8)]);

struct Description {
    architecture: Architecture,
    /// The usual one first.
    names: &'static [&'static str],
    kept: Registers,
    results: Registers,
}

const ARM_KEPT: Registers = Registers(&[4, 5, 6, 7, 8, 9, 10, 11], &[(4..8, 16)]);

#[cfg(feature = "aarch64")]
const AARCH64_KEPT: &[u8] = &[18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29];
#[cfg(feature = "aarch64")]
const AARCH64_RESULTS: Registers = Registers(&[0, 1], &[(0..4, 16)]);

impl Convention {
    const fn description(self) -> Description {
        match self {
            Self::SystemV => Description {
                architecture: Architecture::X86,
                names: &["sysv", "systemv", "system-v", "sysv64"],
                kept: Registers(&[3, 5, 12, 13, 14, 15], &[]),
                results: Registers(&[0, 2], &[(0..1, 64), (1..2, 16)]),
            },
            Self::Windows => Description {
                architecture: Architecture::X86,
                names: &["windows", "win64", "ms"],
                kept: Registers(&[3, 5, 6, 7, 12, 13, 14, 15], &[(6..16, 16)]),
                results: Registers(&[0], &[(0..4, 64)]),
            },
            Self::ArmBase => Description {
                architecture: Architecture::Arm,
                names: &["aapcs", "soft", "softfp"],
                kept: ARM_KEPT,
                results: Registers(&[0, 1, 2, 3], &[]),
            },
            Self::ArmHardFloat => Description {
                architecture: Architecture::Arm,
                names: &["aapcs-vfp", "hard", "hard-float"],
                kept: ARM_KEPT,
                results: Registers(&[0, 1], &[(0..4, 16)]),
            },
            #[cfg(feature = "aarch64")]
            Self::Aapcs64 => Description {
                architecture: Architecture::Aarch64,
                names: &["aapcs64"],
                kept: Registers(AARCH64_KEPT, &[(8..16, 8)]),
                results: AARCH64_RESULTS,
            },
            #[cfg(feature = "aarch64")]
            Self::Aapcs64Vector => Description {
                architecture: Architecture::Aarch64,
                names: &["aapcs64-vector", "vector-pcs"],
                kept: Registers(AARCH64_KEPT, &[(8..24, 16)]),
                results: AARCH64_RESULTS,
            },
        }
    }

    pub const fn name(self) -> &'static str {
        self.description().names[0]
    }

    /// The convention of `architecture` with this name or alias.
    pub fn named(architecture: Architecture, name: &str) -> Option<Self> {
        let mut conventions = architecture.instruction_set().conventions.iter().copied();
        conventions.find(|each| each.description().names.contains(&name))
    }

    /// What a function leaves as it found it, besides the stack pointer.
    pub fn kept(self) -> Vec<Register> {
        self.list(self.description().kept)
    }

    /// Every register that may hold a result of some type.
    pub fn results(self) -> Vec<Register> {
        self.list(self.description().results)
    }

    fn list(self, Registers(general, vector): Registers) -> Vec<Register> {
        let word = self.description().architecture.stack_pointer().bytes;
        let general = general.iter().map(|&it| Register::general(it, word));
        let vector = vector
            .iter()
            .flat_map(|(numbers, bytes)| numbers.clone().map(|it| Register::vector(it, *bytes)));
        general.chain(vector).collect()
    }
}
