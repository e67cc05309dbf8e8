//! What is known of one value: where it points, its range, and its low bits.

use portwise_isa::Binary;

use super::Pointers;

/// A range of signed numbers, ends included. The extremes of `i64` stand for no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub low: i64,
    pub high: i64,
}

impl Span {
    pub const ALL: Self = Self::new(i64::MIN, i64::MAX);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub const fn at(value: i64) -> Self {
        Self::new(value, value)
    }

    fn of_width(bits: u32) -> Self {
        Self::new(i64::MIN >> (64 - bits), i64::MAX >> (64 - bits))
    }

    pub fn exact(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    /// Every sum of one number from each.
    pub fn plus(self, other: Self) -> Self {
        let end = |left: i64, right: i64, open: i64| match left == open || right == open {
            true => open,
            false => left.saturating_add(right),
        };
        Self::new(
            end(self.low, other.low, i64::MIN),
            end(self.high, other.high, i64::MAX),
        )
    }

    pub fn negated(self) -> Self {
        let flip = |end: i64| match end {
            i64::MAX => i64::MIN,
            _ => end.saturating_neg(),
        };
        Self::new(flip(self.high), flip(self.low))
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    fn lies_within(self, other: Self) -> bool {
        self.hull(other) == other
    }
}

/// An address in the stack that keeps one value throughout a call of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Anchor(pub u32);

impl Anchor {
    /// The stack pointer at the function's entry.
    pub const ENTRY: Self = Self(0);
}

/// What a value is made from, and so what its [`Span`] counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// Owes nothing to the function's stack pointer.
    Plain,
    /// A symbol plus an offset.
    Static { is_read_only: bool },
    /// An anchor plus an offset.
    Stack(Anchor),
    /// May be made from anything.
    Unknown,
}

/// The value is `value` modulo `2^bits`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Residue {
    bits: u8,
    value: u8,
}

impl Residue {
    /// No access needs more than 128 bytes of alignment.
    const MOST_BITS: u32 = 7;

    pub fn new(bits: u32, value: u64) -> Self {
        let bits = bits.min(Self::MOST_BITS);
        Self {
            bits: bits as u8,
            value: (value & ((1 << bits) - 1)) as u8,
        }
    }

    /// How many low bits are surely zero.
    pub fn zeros(self) -> u32 {
        self.value.trailing_zeros().min(self.bits.into())
    }

    /// Whether the value plus `offset` is surely a multiple of `alignment`.
    pub fn aligns(self, offset: i64, alignment: u32) -> bool {
        let sum = Self::new(
            self.bits.into(),
            offset.wrapping_add(self.value.into()) as u64,
        );
        1 << sum.zeros() >= alignment
    }

    fn binary(self, operation: Binary, other: Self) -> Self {
        let common = u32::from(self.bits.min(other.bits));
        let bits = match operation {
            Binary::Add | Binary::Sub => common,
            Binary::And => common.max(self.zeros()).max(other.zeros()),
            Binary::Mul => common.max(self.zeros() + other.zeros()),
            _ => 0,
        };
        Self::new(
            bits,
            operation.apply(64, self.value.into(), other.value.into()),
        )
    }

    fn join(self, other: Self) -> Self {
        let agreed = (self.value ^ other.value).trailing_zeros();
        Self::new(
            agreed.min(self.bits.min(other.bits).into()),
            self.value.into(),
        )
    }
}

/// Holds of a value on every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fact {
    pub bits: u32,
    pub source: Source,
    pub span: Span,
    pub residue: Residue,
    /// The pointers, declared to alias no other, that the value is made from.
    pub pointers: Pointers,
}

impl Fact {
    /// Any value from `source`.
    pub fn any(bits: u32, source: Source) -> Self {
        Self {
            bits,
            source,
            span: match source {
                Source::Plain => Span::of_width(bits),
                _ => Span::ALL,
            },
            residue: Residue::default(),
            pointers: Pointers::NONE,
        }
    }

    /// Any value, which may be made from the stack pointer or may not.
    pub fn opaque(bits: u32, may_be_stack: bool) -> Self {
        match may_be_stack && bits > 1 {
            true => Self::any(bits, Source::Unknown),
            false => Self::any(bits, Source::Plain),
        }
    }

    /// Exactly the origin of `source`.
    pub fn start_of(bits: u32, source: Source, residue: Residue) -> Self {
        Self {
            span: Span::at(0),
            residue,
            ..Self::any(bits, source)
        }
    }

    pub fn constant(bits: u32, value: u64) -> Self {
        Self {
            span: Span::at((value << (64 - bits)) as i64 >> (64 - bits)),
            residue: Residue::new(bits, value),
            ..Self::any(bits, Source::Plain)
        }
    }

    /// Any function of `inputs`.
    pub fn mixed(bits: u32, inputs: impl IntoIterator<Item = Self>) -> Self {
        let (mut may_be_stack, mut pointers) = (false, Pointers::NONE);
        for input in inputs {
            may_be_stack |= input.may_be_stack();
            pointers = pointers | input.pointers;
        }
        Self {
            pointers: match pointers {
                Pointers::NONE => pointers,
                _ => pointers | Pointers::OTHERS,
            },
            ..Self::opaque(bits, may_be_stack)
        }
    }

    pub fn may_be_stack(self) -> bool {
        matches!(self.source, Source::Stack(_) | Source::Unknown)
    }

    pub fn known(self) -> Option<u64> {
        let value = self.span.exact().filter(|_| self.source == Source::Plain)?;
        Some(value as u64 & u64::MAX >> (64 - self.bits))
    }

    /// The anchor and the offset, if the value is one fixed address in the stack.
    pub fn slot(self) -> Option<(Anchor, i64)> {
        match self.source {
            Source::Stack(anchor) => Some((anchor, self.span.exact()?)),
            _ => None,
        }
    }

    /// The range of a plain number that is not negative.
    fn natural(self) -> Option<Span> {
        (self.source == Source::Plain && self.span.low >= 0).then_some(self.span)
    }

    /// Narrows a plain number to `low..=high`, unless that wraps.
    fn within(self, low: i128, high: i128) -> Self {
        let limits = Span::of_width(self.bits);
        if self.source != Source::Plain || low < limits.low.into() || high > limits.high.into() {
            return self;
        }
        let span = Span::new(low as i64, high as i64);
        Self { span, ..self }
    }

    pub fn binary(self, operation: Binary, other: Self) -> Self {
        let bits = operation.result_bits(self.bits);
        if let (Some(left), Some(right)) = (self.known(), other.known()) {
            return Self::constant(bits, operation.apply(self.bits, left, right));
        }
        let vague = Self::mixed(bits, [self, other]);
        let (low, high) = (i128::from(self.span.low), i128::from(self.span.high));
        let result = match (operation, other.known()) {
            (Binary::Add | Binary::Sub, _) => self.add(other, operation == Binary::Sub),
            (Binary::And, None) if self.known().is_some() => return other.binary(operation, self),
            (Binary::And, _) => self.mask(other, vague),
            (Binary::Mul, Some(_)) if self.source == Source::Plain => {
                let ends = [low, high].map(|end| end * i128::from(other.span.low));
                vague.within(ends[0].min(ends[1]), ends[0].max(ends[1]))
            }
            (Binary::ShiftLeft, Some(count)) if count < bits.into() => {
                return self.binary(Binary::Mul, Self::constant(bits, 1 << count));
            }
            (Binary::ShiftRight, Some(count)) if (1..bits.into()).contains(&count) => {
                let count = count as u32;
                self.extract(count, bits - count).extend(bits, false)
            }
            (Binary::ShiftRightSigned, Some(count @ ..64)) if self.source == Source::Plain => {
                vague.within(low >> count, high >> count)
            }
            _ => vague,
        };
        Self {
            residue: self.residue.binary(operation, other.residue),
            ..result
        }
    }

    fn add(self, other: Self, subtracts: bool) -> Self {
        use Source::{Plain, Stack, Static, Unknown};
        let pointers = self.pointers | other.pointers;
        let plain = |left: Span, right: Span| {
            let [low, high] = [right.low, right.high].map(i128::from);
            let (low, high) = if subtracts {
                (-high, -low)
            } else {
                (low, high)
            };
            let sum = Self::any(self.bits, Plain);
            sum.within(i128::from(left.low) + low, i128::from(left.high) + high)
        };
        let sum = match (self.source, other.source) {
            (Plain, Plain) => plain(self.span, other.span),
            (Stack(_) | Static { .. }, Plain) if subtracts => self.offset(other.span.negated()),
            (Stack(_) | Static { .. }, Plain) => self.offset(other.span),
            (Plain, Stack(_) | Static { .. }) if !subtracts => other.offset(self.span),
            (Stack(left), Stack(right)) if subtracts && left == right => {
                plain(self.span, other.span)
            }
            (Plain | Static { .. }, Static { .. }) => Self::any(self.bits, Plain),
            _ => Self::any(self.bits, Unknown),
        };
        Self { pointers, ..sum }
    }

    /// A pointer moved by `by`. A step that could wrap around the address space loses the range.
    fn offset(self, by: Span) -> Self {
        let limit = if self.bits == 64 { 1 << 36 } else { 1 << 26 };
        let is_modest = |span: Span| span.lies_within(Span::new(-limit, limit));
        let span = self.span.plus(by);
        match is_modest(by) && (self.bits == 64 || is_modest(span)) {
            true => Self { span, ..self },
            false => Self::any(self.bits, self.source),
        }
    }

    fn mask(self, mask: Self, vague: Self) -> Self {
        /// Bits within a page say nothing of where the stack is.
        const PAGE: i64 = 4096;
        let dropped = mask.known().map(|_| !mask.span.low);
        let is_pointer = matches!(self.source, Source::Stack(_) | Source::Static { .. });
        match (dropped, mask.natural().or(self.natural())) {
            (Some(low_bits @ 0..0x10_0000), _) if is_pointer => {
                self.offset(Span::new(-low_bits, 0))
            }
            (_, Some(span)) if span.high < PAGE => {
                Self::any(self.bits, Source::Plain).within(0, span.high.into())
            }
            (_, Some(span)) => vague.within(0, span.high.into()),
            _ => vague,
        }
    }

    pub fn extract(self, low: u32, bits: u32) -> Self {
        if bits == self.bits {
            return self;
        }
        if let Some(value) = self.known() {
            return Self::constant(bits, value >> low);
        }
        let [least, most] = [self.span.low, self.span.high].map(|end| i128::from(end >> low));
        let vague = Self::mixed(bits, [self]);
        match self.source {
            Source::Plain => vague.within(least, most),
            _ => vague,
        }
    }

    pub fn extend(self, bits: u32, is_signed: bool) -> Self {
        if bits == self.bits {
            return self;
        }
        let vague = Self::mixed(bits, [self]);
        match self.known() {
            _ if self.source != Source::Plain => vague,
            _ if is_signed || self.span.low >= 0 => {
                vague.within(self.span.low.into(), self.span.high.into())
            }
            Some(value) => Self::constant(bits, value),
            None => vague.within(0, (1 << self.bits) - 1),
        }
    }

    /// `high` above this.
    pub fn concat(self, high: Self) -> Self {
        let bits = self.bits + high.bits;
        match (self.known(), high.known()) {
            (Some(low), Some(high)) => Self::constant(bits, low | high << self.bits),
            (_, Some(0)) => self.extend(bits, false),
            _ => Self::mixed(bits, [self, high]),
        }
    }

    /// What holds of a value that is one or the other.
    pub fn join(self, other: Self) -> Self {
        let either = match self.source == other.source {
            true => Self {
                span: self.span.hull(other.span),
                ..self
            },
            false => Self::opaque(self.bits, self.may_be_stack() || other.may_be_stack()),
        };
        let mixed = Self::mixed(self.bits, [self, other]).pointers;
        Self {
            residue: self.residue.join(other.residue),
            pointers: if self.pointers == other.pointers {
                self.pointers
            } else {
                mixed
            },
            ..either
        }
    }

    /// A join that gives up the bounds that moved, so that loops come to a fixed point.
    pub fn widen(self, other: Self) -> Self {
        let mut joined = self.join(other);
        if joined.span == self.span {
            return joined;
        }
        // Only a 64-bit pointer cannot walk far enough to come round from the other side.
        let keeps_one_end = self.bits == 64 && self.source != Source::Plain;
        let all = Self::any(self.bits, joined.source).span;
        if !keeps_one_end || joined.span.low < self.span.low {
            joined.span.low = all.low;
        }
        if !keeps_one_end || joined.span.high > self.span.high {
            joined.span.high = all.high;
        }
        joined
    }
}
