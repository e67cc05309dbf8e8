//! Memory accesses, and when two of them are provably apart.

use portwise_isa::MemoryModel;
use portwise_sim::Location;

/// Which part of memory an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Area {
    Unknown,
    /// Reached through a symbol.
    Static,
    /// Reached through a pointer that does not derive from the stack pointer.
    Foreign,
    /// Bytes `low..high` from some value of the stack pointer; generation 0 is the one on entry.
    /// They all lie below `top` bytes from the one on entry.
    Frame {
        generation: u32,
        low: i64,
        high: i64,
        top: i64,
    },
}

impl Area {
    /// Whether it lies in the part of the stack that the function made for itself.
    pub fn is_own_frame(self) -> bool {
        matches!(self, Self::Frame { top: ..=0, .. })
    }

    pub fn is_apart_from(self, other: Self) -> bool {
        self.excludes(other) || other.excludes(self)
    }

    fn excludes(self, other: Self) -> bool {
        let Self::Frame {
            generation,
            high,
            top,
            ..
        } = self
        else {
            return false;
        };
        match other {
            Self::Unknown => false,
            Self::Static => true,
            Self::Foreign => self.is_own_frame(),
            Self::Frame {
                generation: other,
                low,
                ..
            } if other == generation => high <= low,
            Self::Frame {
                generation: other,
                low,
                ..
            } => other == 0 && top <= low,
        }
    }
}

/// Which of the pointers that are declared not to alias an address derives from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Unknown,
    Nobody,
    Pointer(u8),
    /// Scratch memory, which only spills reach.
    Spare,
    /// Read-only data, which no store reaches.
    Constant,
}

/// Whether another thread could tell if an access were dropped, repeated or moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    Private,
    Shared {
        model: MemoryModel,
        reads: bool,
        may_be_atomic: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    /// Addresses with the same root differ by their offsets.
    pub root: u32,
    pub offset: i64,
    /// Zero if not known.
    pub bytes: u32,
    pub writes: bool,
    /// What the address is known to be a multiple of.
    pub alignment: u32,
    pub area: Area,
    pub owner: Owner,
    pub sharing: Sharing,
    /// The simulator's name for the address.
    pub location: Location,
}

impl Access {
    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.bytes == 0 || other.bytes == 0 {
            return true;
        }
        if self.root == other.root {
            let distance = other.offset.wrapping_sub(self.offset);
            return -i64::from(other.bytes) < distance && distance < i64::from(self.bytes);
        }
        let owners = [self.owner, other.owner];
        let is_declared_apart = owners.contains(&Owner::Spare)
            || owners.contains(&Owner::Constant)
            || owners[0] != owners[1] && !owners.contains(&Owner::Unknown);
        !is_declared_apart && !self.area.is_apart_from(other.area)
    }

    pub fn is_shared(&self) -> bool {
        self.sharing != Sharing::Private
    }

    pub fn may_be_atomic(&self) -> bool {
        matches!(
            self.sharing,
            Sharing::Shared {
                may_be_atomic: true,
                ..
            }
        )
    }

    /// Whether the two have to stay in this order, for their own thread or for another.
    pub fn must_precede(&self, later: &Self) -> bool {
        let is_seen = match (self.sharing, later.sharing) {
            _ if !self.may_be_atomic() && !later.may_be_atomic() => false,
            (
                Sharing::Shared {
                    model: MemoryModel::Weak,
                    ..
                },
                Sharing::Shared { .. },
            ) => {
                // Once the frame has escaped, any pointer may lead into it.
                let is_frame = |it: &Self| matches!(it.area, Area::Frame { .. });
                self.may_overlap(later) || is_frame(self) != is_frame(later)
            }
            (Sharing::Shared { reads, .. }, Sharing::Shared { .. }) => reads || later.writes,
            _ => false,
        };
        is_seen || self.conflicts_with(later)
    }

    /// Whether one of the two may change what the other finds or leaves.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.may_overlap(other)
    }
}
