//! One line of a family's timing.

use portwise_isa::Register;

use super::Vocabulary;
use crate::MicroOp;
use crate::error::Flaw;
use crate::port_names::{PortNames, number};
use crate::timing::{Fusion, MOST_UOPS, Pairing};

/// An input or output, as a row names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    /// Counted from 0.
    Operand(u8),
    /// The first source, wherever the encoding has it.
    First,
    /// The base of the address.
    Base,
    Flags,
    /// The register that picks the lanes to work on.
    Mask,
    Implicit(Register),
}

/// The timing of some forms, without the loads and stores that their operands imply.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub uops: Vec<MicroOp>,
    pub latency: u8,
    pub(super) from: Vec<(End, u8)>,
    pub(super) to: Vec<(End, u8)>,
    pub cycles: u8,
    pub(super) accumulator: Option<End>,
    pub forwards: bool,
    /// In order, it is the oldest instruction of its cycle.
    pub is_first: bool,
    pub pairing: Option<Pairing>,
    pub slots: Option<u8>,
    pub followers: Option<u8>,
    pub fusion: Option<Fusion>,
    pub is_move: bool,
    pub folds: bool,
    pub passes_flags: bool,
    pub is_unrenamed: bool,
    pub is_independent: bool,
    pub waits: bool,
    pub fence: Option<u8>,
    pub is_unfused: bool,
    /// Whether an index splits the load from the operation, where that is not the usual rule.
    pub unlaminates: Option<bool>,
    /// The store cannot use the ports that take only simple addresses.
    pub has_full_address: bool,
}

impl Row {
    /// `CONDITION... : UOPS [LATENCY] [TRAIT...]`
    pub(super) fn parse<V: Vocabulary>(
        line: &str,
        ports: &PortNames,
    ) -> Result<(Vec<V>, Self), Flaw> {
        let (conditions, timing) = line.split_once(':').ok_or(Flaw::Row)?;
        let mut words = timing.split_whitespace().peekable();
        let first = *words.peek().ok_or(Flaw::Row)?;
        // A row about decoding alone has no µops.
        let uops = match Self::default().add_trait::<V>(first) {
            Ok(()) => Vec::new(),
            Err(_) => ports.uops(words.next().unwrap_or(first))?,
        };
        let latency = words.next_if(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        let conditions = conditions.split_whitespace().map(V::condition);
        let conditions = conditions.collect::<Result<_, _>>()?;
        let mut row = Self {
            latency: latency.map_or(Ok(u8::from(!uops.is_empty())), number)?,
            uops,
            ..Self::default()
        };
        words.try_for_each(|word| row.add_trait::<V>(word))?;
        Ok((conditions, row))
    }

    fn add_trait<V: Vocabulary>(&mut self, word: &str) -> Result<(), Flaw> {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        match (key.split_once('.').unwrap_or((key, "")), value) {
            (("from", end), _) => self.from.push((End::parse::<V>(end)?, number(value)?)),
            (("to", end), _) => self.to.push((End::parse::<V>(end)?, number(value)?)),
            (("slots", ""), _) => match number(value)? {
                slots if (1..=MOST_UOPS).contains(&slots.into()) => self.slots = Some(slots),
                _ => return Err(Flaw::Slots),
            },
            (("cycles", ""), _) => self.cycles = number(value)?,
            (("accumulator", ""), _) => self.accumulator = Some(End::parse::<V>(value)?),
            (("forwards", ""), "") => self.forwards = true,
            (("first", ""), "") => self.is_first = true,
            (("pairs", ""), "first") => self.pairing = Some(Pairing::Leads),
            (("pairs", ""), "second") => self.pairing = Some(Pairing::Follows),
            (("followers", ""), _) => self.followers = Some(number(value)?),
            (("fuses", ""), "signed") => self.fusion = Some(Fusion::Signed),
            (("fuses", ""), "comparisons") => self.fusion = Some(Fusion::Comparisons),
            (("fuses", ""), "all") => self.fusion = Some(Fusion::All),
            (("move", ""), "") => self.is_move = true,
            (("folds", ""), "") => self.folds = true,
            (("unrenamed", ""), "") => self.is_unrenamed = true,
            (("passes_flags", ""), "") => self.passes_flags = true,
            (("independent", ""), "") => self.is_independent = true,
            (("fence", ""), _) => self.fence = Some(number(value)?),
            (("waits", ""), "") => self.waits = true,
            (("unfused", ""), "") => self.is_unfused = true,
            (("unlaminates", ""), "") => self.unlaminates = Some(true),
            (("stays_fused", ""), "") => self.unlaminates = Some(false),
            (("full_address", ""), "") => self.has_full_address = true,
            _ => return Err(Flaw::unknown("trait", word)),
        }
        Ok(())
    }
}

impl End {
    fn parse<V: Vocabulary>(text: &str) -> Result<Self, Flaw> {
        match (text, text.parse::<u8>()) {
            ("first", _) => Ok(Self::First),
            ("base", _) => Ok(Self::Base),
            ("mask", _) => Ok(Self::Mask),
            ("flags", _) => Ok(Self::Flags),
            (_, Ok(position @ 1..=5)) => Ok(Self::Operand(position - 1)),
            _ => (V::implicit_register(text).map(Self::Implicit))
                .ok_or_else(|| Flaw::End(text.to_owned())),
        }
    }
}
