//! A mnemonic with its suffixes.

use std::fmt;

use super::Mnemonic;
use crate::Flags;

/// When an instruction takes effect, in the order of the encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Hs,
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
    #[default]
    Always,
}

impl Condition {
    const ALL: [Self; 15] = {
        use Condition::*;
        [
            Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le, Always,
        ]
    };

    pub fn suffix(self) -> &'static str {
        const SUFFIXES: [&str; 15] = [
            "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "",
        ];
        SUFFIXES[self as usize]
    }

    pub(crate) fn from_suffix(suffix: &str) -> Option<Self> {
        match suffix {
            "cs" => Some(Self::Hs),
            "cc" => Some(Self::Lo),
            "al" => Some(Self::Always),
            _ => Self::ALL.into_iter().find(|each| each.suffix() == suffix),
        }
    }

    /// The flags that decide the condition.
    pub fn flags(self) -> Flags {
        use Condition::*;
        match self {
            Eq | Ne => Flags::ZERO,
            Hs | Lo => Flags::CARRY,
            Mi | Pl => Flags::SIGN,
            Vs | Vc => Flags::OVERFLOW,
            Hi | Ls => Flags::CARRY | Flags::ZERO,
            Ge | Lt => Flags::SIGN | Flags::OVERFLOW,
            Gt | Le => Flags::SIGN | Flags::OVERFLOW | Flags::ZERO,
            Always => Flags::NONE,
        }
    }
}

/// How the bits of a lane are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementKind {
    Any,
    Integer,
    Signed,
    Unsigned,
    Float,
    Polynomial,
}

impl ElementKind {
    const LETTERS: [(Self, &str); 6] = [
        (Self::Any, ""),
        (Self::Integer, "i"),
        (Self::Signed, "s"),
        (Self::Unsigned, "u"),
        (Self::Float, "f"),
        (Self::Polynomial, "p"),
    ];
}

/// A suffix such as `.s32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataType {
    pub kind: ElementKind,
    pub bits: u8,
}

impl DataType {
    pub fn from_name(name: &str) -> Option<Self> {
        let (letter, digits) = name.split_at(name.find(|each: char| each.is_ascii_digit())?);
        let (kind, _) = ElementKind::LETTERS.iter().find(|each| each.1 == letter)?;
        let bits = digits.parse().ok()?;
        matches!(bits, 8 | 16 | 32 | 64).then_some(Self { kind: *kind, bits })
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, letter) = ElementKind::LETTERS[self.kind as usize];
        write!(formatter, "{letter}{}", self.bits)
    }
}

/// An operation with its condition and data types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    pub mnemonic: Mnemonic,
    /// For `it`, the condition of the block's first instruction.
    pub condition: Condition,
    /// The `s` suffix. Comparisons set flags without it.
    pub sets_flags: bool,
    pub data_type: Option<DataType>,
    /// The second suffix of a conversion.
    pub source_type: Option<DataType>,
    pub is_thumb: bool,
}

impl From<Mnemonic> for Opcode {
    fn from(mnemonic: Mnemonic) -> Self {
        Self {
            mnemonic,
            condition: Condition::Always,
            sets_flags: false,
            data_type: None,
            source_type: None,
            is_thumb: false,
        }
    }
}

impl Opcode {
    /// Reads a lower-case mnemonic with its suffixes, in unified syntax.
    pub fn from_name(name: &str) -> Option<Self> {
        let mut parts = name.split('.').filter(|part| !matches!(*part, "w" | "n"));
        let stem = parts.next()?;
        // Longest first, so that `bleq` is a call and `ble` a branch.
        let mut opcode = (1..=stem.len()).rev().find_map(|length| {
            let (name, suffixes) = stem.split_at_checked(length)?;
            Self::with_suffixes(Mnemonic::from_name(name)?, suffixes)
        })?;
        for slot in [&mut opcode.data_type, &mut opcode.source_type] {
            if let Some(part) = parts.next() {
                *slot = Some(DataType::from_name(part)?);
            }
        }
        parts.next().is_none().then_some(opcode)
    }

    pub(super) fn with_suffixes(mnemonic: Mnemonic, suffixes: &str) -> Option<Self> {
        let after_s = suffixes
            .strip_prefix('s')
            .filter(|_| mnemonic.takes_s_suffix());
        Some(Self {
            condition: Condition::from_suffix(after_s.unwrap_or(suffixes))?,
            sets_flags: after_s.is_some(),
            ..mnemonic.into()
        })
    }

    /// The width of the data type, or 0 without one.
    pub fn bits(self) -> u8 {
        self.data_type.map_or(0, |data_type| data_type.bits)
    }

    pub fn kind(self) -> ElementKind {
        self.data_type
            .map_or(ElementKind::Any, |data_type| data_type.kind)
    }

    pub fn is_conditional(self) -> bool {
        self.condition != Condition::Always
    }

    /// Everything that follows the mnemonic's name.
    pub(super) fn suffixes(self) -> String {
        let mut text = String::from(if self.sets_flags { "s" } else { "" });
        text.push_str(self.condition.suffix());
        for data_type in [self.data_type, self.source_type].into_iter().flatten() {
            text.push_str(&format!(".{data_type}"));
        }
        text
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.mnemonic.name(), self.suffixes())
    }
}
