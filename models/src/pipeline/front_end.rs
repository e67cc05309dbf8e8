//! The front ends that an out-of-order core can have.

use serde::Deserialize;
use toml::Table;

use super::{check_power_of_two, check_range, check_width};
use crate::error::{Fault, Flaw};
use crate::file::section;

#[derive(Clone, Debug)]
pub enum FrontEnd {
    Decoders(Decoders),
    Fetch(Fetch),
}

impl FrontEnd {
    pub(super) fn read(mut table: Table) -> Result<Self, Fault> {
        let kind = table.remove("kind").unwrap_or("decoders".into());
        match kind.as_str() {
            Some("decoders") => {
                let decoders: Decoders = section("front_end", table)?;
                decoders.check().map(|()| Self::Decoders(decoders))
            }
            Some("fetch") => {
                let fetch: Fetch = section("front_end", table)?;
                fetch.check().map(|()| Self::Fetch(fetch))
            }
            Some(other) => Err(Flaw::unknown("kind of front end", other).near("kind")),
            None => Err(Flaw::NotAString("kind").near("kind")),
        }
    }

    pub fn decoders(&self) -> Option<&Decoders> {
        match self {
            Self::Decoders(decoders) => Some(decoders),
            Self::Fetch(_) => None,
        }
    }

    /// The slots that can wait between delivery and issue.
    pub fn uop_queue(&self) -> u8 {
        match self {
            Self::Decoders(decoders) => decoders.uop_queue,
            Self::Fetch(fetch) => fetch.uop_queue,
        }
    }
}

/// Delivers so many instructions in a cycle, whatever their bytes. A taken branch ends a group.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    pub fetch_width: u8,
    pub uop_queue: u8,
    /// The fewest cycles from one taken branch to the next.
    pub taken_branch_interval: u8,
}

impl Fetch {
    fn check(&self) -> Result<(), Fault> {
        check_width("fetch_width", self.fetch_width)?;
        check_range("uop_queue", self.uop_queue, self.fetch_width, 255)
    }
}

/// A predecoder, decoders, microcode and a µop cache.
/// Widths are per cycle, and µops are counted fused.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decoders {
    /// The aligned block that the predecoder reads in a cycle.
    pub fetch_bytes: u8,
    pub predecode_width: u8,
    /// The cycles lost to a prefix that changes the length of an immediate.
    pub length_changing_penalty: u8,
    pub predecode_delay: u8,
    pub instruction_queue: u8,
    pub decoders: u8,
    pub decode_width: u8,
    /// An instruction with more µops needs the first decoder.
    pub simple_decoder_uops: u8,
    /// How many other decoders work beside such an instruction, by its size from the least up.
    #[serde(default)]
    pub(crate) followers: Vec<u8>,
    /// Whether the last decoder takes an instruction that might fuse with a jump.
    pub last_decoder_fuses: bool,
    /// An instruction with more µops comes from microcode.
    pub microcode_above: u8,
    pub microcode_width: u8,
    /// The cycles lost going to microcode and back, from the decoders and from the µop cache.
    pub microcode_switch: [u8; 2],
    pub uop_queue: u8,
    pub micro_fusion: MicroFusion,
    /// The cycles between taken branches, unless the whole loop lies in one window of the cache.
    pub taken_branch_interval: u8,
    pub uop_cache: UopCache,
    /// Whether the cache delivers more in the cycle of an instruction whose constants fill a second slot.
    #[serde(default)]
    pub delivers_past_long_constants: bool,
    pub loop_buffer: Option<LoopBuffer>,
}

/// When a memory access shares an issue slot with its operation.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum MicroFusion {
    /// An indexed address splits the pair again before issue.
    Unindexed,
    /// As `Unindexed`, but plain stores and two-operand read-modify-write forms stay fused.
    IndexedTwoOperand,
    /// The load and the store are both part of the operation.
    Always,
}

/// The cache of decoded instructions.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UopCache {
    pub sets: u16,
    pub ways: u8,
    pub way_slots: u8,
    pub window_bytes: u8,
    /// A window that needs more ways is not cached.
    pub ways_per_window: u8,
    /// The windows in an aligned line of this size are cached together or not at all.
    pub line_bytes: u8,
    /// Whether a window is cached when a jump crosses or ends on its boundary.
    pub holds_boundary_jumps: bool,
    pub width: u8,
    pub ways_per_cycle: u8,
    /// Whether, after a miss, delivery returns to the cache only at a branch.
    pub entered_at_branches: bool,
}

/// Replays a short loop from the µop queue.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoopBuffer {
    /// Pairs of a loop's greatest size in µops and the copies held of it; otherwise one.
    pub copies: Vec<[u8; 2]>,
}

impl Decoders {
    fn check(&self) -> Result<(), Fault> {
        let cache = &self.uop_cache;
        check_power_of_two("fetch_bytes", self.fetch_bytes)?;
        check_power_of_two("window_bytes", cache.window_bytes)?;
        check_power_of_two("line_bytes", cache.line_bytes)?;
        check_range("fetch_bytes", self.fetch_bytes, 16u8, 64)?;
        check_width("predecode_width", self.predecode_width)?;
        check_range(
            "instruction_queue",
            self.instruction_queue,
            self.predecode_width,
            255,
        )?;
        check_width("decoders", self.decoders)?;
        check_width("decode_width", self.decode_width)?;
        check_width("microcode_width", self.microcode_width)?;
        let widest = self.decode_width.max(cache.width).max(self.microcode_width);
        check_range("uop_queue", self.uop_queue, widest, 255)?;
        check_range("sets", cache.sets, 1u8, 1024)?;
        check_width("way_slots", cache.way_slots)?;
        check_range("window_bytes", cache.window_bytes, 16u8, 128)?;
        check_range("line_bytes", cache.line_bytes, cache.window_bytes, 128)?;
        check_width("width", cache.width)?;
        check_width("ways_per_cycle", cache.ways_per_cycle)
    }
}
