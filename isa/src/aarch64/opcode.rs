//! A mnemonic with all that its operands do not say.

use std::fmt;

use super::{Mnemonic, is_vector};
use crate::Operand;
use crate::arm::Condition;

/// How the last register, or an address's index, is widened before it is shifted left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extension {
    /// From this many bits.
    Unsigned(u8),
    Signed(u8),
    /// `msl`: the shift of an immediate brings in ones.
    Ones,
}

impl Extension {
    const NAMED: [(&str, Self); 9] = [
        ("uxtb", Self::Unsigned(8)),
        ("uxth", Self::Unsigned(16)),
        ("uxtw", Self::Unsigned(32)),
        ("uxtx", Self::Unsigned(64)),
        ("sxtb", Self::Signed(8)),
        ("sxth", Self::Signed(16)),
        ("sxtw", Self::Signed(32)),
        ("sxtx", Self::Signed(64)),
        ("msl", Self::Ones),
    ];

    pub(super) fn from_name(name: &str) -> Option<Self> {
        Some(Self::NAMED.iter().find(|it| it.0 == name)?.1)
    }

    pub(super) fn name(self) -> &'static str {
        let found = Self::NAMED.iter().find(|it| it.1 == self);
        found.map_or("", |it| it.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Opcode {
    pub mnemonic: Mnemonic,
    pub condition: Condition,
    /// The suffix `2`.
    pub is_upper: bool,
    /// For each operand that is a vector, a lane or a list, the width of a lane. Otherwise 0.
    pub lane_bits: [u8; 4],
    pub extension: Option<Extension>,
}

impl From<Mnemonic> for Opcode {
    fn from(mnemonic: Mnemonic) -> Self {
        Self {
            mnemonic,
            condition: Condition::Always,
            is_upper: false,
            lane_bits: [0; 4],
            extension: None,
        }
    }
}

/// A part of the instruction set that a core may lack, or a kernel may have switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Floating point too.
    Neon,
    Crc,
    /// With the 64-bit `pmull`.
    Aes,
    /// SHA-1 and SHA-256.
    Sha2,
    /// With SHA-512.
    Sha3,
    Rdm,
    DotProduct,
    HalfPrecision,
    PointerAuthentication,
}

impl Feature {
    const NAMED: [(&str, Self); 9] = [
        ("simd", Self::Neon),
        ("crc", Self::Crc),
        ("aes", Self::Aes),
        ("sha2", Self::Sha2),
        ("sha3", Self::Sha3),
        ("rdma", Self::Rdm),
        ("dotprod", Self::DotProduct),
        ("fp16", Self::HalfPrecision),
        ("pauth", Self::PointerAuthentication),
    ];

    /// As after the `+` of `-march`.
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Some(Self::NAMED.iter().find(|it| it.0 == name)?.1)
    }
}

impl Opcode {
    /// With the width of the lanes of its first operands.
    #[must_use]
    pub fn with_lanes(mut self, bits: &[u8]) -> Self {
        self.lane_bits[..bits.len()].copy_from_slice(bits);
        self
    }

    #[must_use]
    pub fn with_condition(self, condition: Condition) -> Self {
        Self { condition, ..self }
    }

    /// With the suffix `2`.
    #[must_use]
    pub fn upper(self) -> Self {
        let is_upper = true;
        Self { is_upper, ..self }
    }

    /// The width of an operand's lanes, or of the operand if it is a scalar register. Otherwise 0.
    pub fn element_bits(self, operands: &[Operand], position: usize) -> u32 {
        match (self.lane_bits.get(position), operands.get(position)) {
            (Some(0), Some(Operand::Register(register))) => 8 * u32::from(register.bytes),
            (Some(&bits), _) => bits.into(),
            (None, _) => 0,
        }
    }

    /// The most that the instruction asks of a core. Any but `Crc` and the last implies `Neon`.
    pub fn feature(self, operands: &[Operand]) -> Option<Feature> {
        use Mnemonic::*;
        let name = self.mnemonic.name();
        let has_halves = (0..operands.len()).any(|at| self.element_bits(operands, at) == 16);
        Some(match self.mnemonic {
            Bcax | Eor3 | Rax1 | Xar | Sha512h | Sha512h2 | Sha512su0 | Sha512su1 => Feature::Sha3,
            Pmull if self.lane_bits[0] == 128 => Feature::Aes,
            Sqrdmlah | Sqrdmlsh => Feature::Rdm,
            Sdot | Udot => Feature::DotProduct,
            Retaa | Retab | Blraa | Blraaz | Blrab | Blrabz | Braa | Braaz | Brab | Brabz => {
                Feature::PointerAuthentication
            }
            Fcvt | Fcvtl | Fcvtn | Shadd => Feature::Neon,
            mnemonic if mnemonic.is_float() && has_halves => Feature::HalfPrecision,
            _ if name.starts_with("aes") => Feature::Aes,
            _ if name.starts_with("sha") => Feature::Sha2,
            _ if name.starts_with("crc") => Feature::Crc,
            _ => return operands.iter().any(is_vector).then_some(Feature::Neon),
        })
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.mnemonic.name())?;
        if self.mnemonic == Mnemonic::B && self.condition != Condition::Always {
            write!(formatter, ".{}", self.condition.suffix())?;
        }
        formatter.write_str(if self.is_upper { "2" } else { "" })
    }
}
