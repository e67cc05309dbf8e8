//! From bytes to the µop queue: the predecoder, the decoders, the µop cache and microcode.

use portwise_models::pipeline::Decoders as Parameters;

use super::cache::{Cache, buffered_copies};
use super::{Source, Step};
use crate::window::Window;

/// A jump that starts a line of the instruction cache fuses with nothing.
const CACHE_LINE_BYTES: u32 = 64;

/// Marks instruction boundaries, one aligned block at a time.
#[derive(Clone, Copy, Default)]
struct Predecoder {
    cycle: u32,
    /// Of the next instruction, from the start of the current block.
    offset: u32,
    /// The instructions marked in this cycle.
    marked: u8,
    /// The cycles beyond the first that the current block has taken, penalties aside.
    extra_cycles: u8,
    /// Those of the block before, behind which a length-changing prefix's penalty hides.
    credit: u8,
}

pub(crate) struct Decoders {
    parameters: Parameters,
    cache: Cache,
    /// The length of the block.
    bytes: u32,
    predecoder: Predecoder,
    /// When the next instruction was predecoded, if the one before had to wait for it.
    ahead: Option<u32>,
    instruction_queue: Window,
    pub(super) uop_queue: Window,
    /// The group being delivered: its cycle, its source, and how many more µops it takes.
    cycle: u32,
    source: Source,
    room: u8,
    /// How many more decoders, or ways of the cache, the group may use.
    lanes: u8,
    decoder: u8,
    last_taken_branch: u32,
}

impl Decoders {
    pub fn new(parameters: &Parameters) -> Self {
        let widest = parameters.decode_width.max(parameters.uop_cache.width);
        Self {
            predecoder: Predecoder::default(),
            cache: Cache::default(),
            bytes: 0,
            ahead: None,
            instruction_queue: Window::with_margin(
                parameters.instruction_queue.into(),
                parameters.predecode_width,
            ),
            uop_queue: Window::with_margin(parameters.uop_queue.into(), widest),
            cycle: 0,
            source: Source::Ideal,
            room: 0,
            lanes: 0,
            decoder: 0,
            last_taken_branch: 0,
            parameters: parameters.clone(),
        }
    }

    pub fn fuses_at(offset: u32) -> bool {
        !offset.is_multiple_of(CACHE_LINE_BYTES)
    }

    pub fn start(&mut self, steps: &mut [Step], is_loop: bool) -> u32 {
        self.reset();
        self.bytes = steps.iter().map(|step| u32::from(step.length)).sum();
        // Without a branch there is no way into a cache that is entered only at branches.
        if is_loop || !self.parameters.uop_cache.entered_at_branches {
            self.cache.plan(&self.parameters, steps, self.bytes);
        }
        let copies = is_loop
            .then(|| buffered_copies(&self.parameters, steps))
            .flatten();
        if copies.is_some() {
            steps
                .iter_mut()
                .for_each(|step| step.source = Source::LoopBuffer);
        }
        copies.unwrap_or(0)
    }

    pub fn slowest_part(&self, steps: &[Step]) -> &'static str {
        let issued = || steps.iter().filter(|step| !step.is_absorbed);
        let uses = |source| issued().any(|step| step.source == source);
        if issued().any(|step| step.decoding.slots > self.parameters.microcode_above) {
            "microcode"
        } else if uses(Source::Decoders) {
            "predecoder and decoders"
        } else if uses(Source::LoopBuffer) {
            "loop buffer"
        } else {
            "µop cache"
        }
    }

    fn reset(&mut self) {
        self.instruction_queue.clear();
        self.uop_queue.clear();
        (self.predecoder, self.ahead, self.source) = (Predecoder::default(), None, Source::Ideal);
        (
            self.cycle,
            self.room,
            self.lanes,
            self.decoder,
            self.last_taken_branch,
        ) = (0, 0, 0, 0, 0);
    }

    pub fn cycle(&self) -> Option<u32> {
        match self.source {
            Source::Decoders => Some(self.cycle.min(self.predecoder.cycle)),
            Source::Cache => Some(self.cycle),
            Source::LoopBuffer | Source::Ideal => None,
        }
    }

    pub fn state(&self, now: u32) -> [u32; 4] {
        let group = u32::from_le_bytes([self.room, self.lanes, self.decoder, 0]);
        match self.source {
            Source::Decoders => {
                let Predecoder {
                    cycle,
                    offset,
                    marked,
                    extra_cycles,
                    credit,
                } = self.predecoder;
                let progress = u32::from_le_bytes([offset as u8, marked, extra_cycles, credit]);
                [
                    now.wrapping_sub(self.cycle),
                    group,
                    now.wrapping_sub(cycle),
                    progress,
                ]
            }
            Source::Cache => [now.wrapping_sub(self.cycle), group, 0, 0],
            Source::LoopBuffer | Source::Ideal => [0; 4],
        }
    }

    #[inline(always)]
    pub fn deliver(&mut self, steps: &[Step], index: usize, offset: u32) -> u32 {
        let step = &steps[index];
        match step.source {
            Source::Cache => self.read_cache(step),
            Source::Decoders => self.decode(steps, index, offset),
            Source::LoopBuffer | Source::Ideal => return 0,
        }
        let delivered = self.cycle;
        if step.decoding.slots > self.parameters.microcode_above || step.is_taken {
            return self.finish_group(step) + 1;
        }
        delivered + 1
    }

    #[inline]
    fn open_group(&mut self, source: Source, earliest: u32) {
        self.cycle = earliest.max(self.cycle + 1).max(self.uop_queue.room_at());
        self.source = source;
    }

    #[inline(always)]
    fn read_cache(&mut self, step: &Step) {
        let cache = &self.parameters.uop_cache;
        let (width, ways, slots) = (cache.width, cache.ways_per_cycle, step.decoding.slots);
        let is_microcoded = slots > self.parameters.microcode_above;
        if self.room == 0
            || self.lanes < u8::from(step.opens_way)
            || self.source != Source::Cache
            || is_microcoded
        {
            self.open_group(Source::Cache, 0);
            (self.room, self.lanes) = (width, ways - 1);
        } else {
            self.lanes -= u8::from(step.opens_way);
        }
        if slots > self.room && !is_microcoded {
            self.cycle += 1;
            (self.room, self.lanes) = (self.room + width, ways - 1);
        }
        self.room = match step.decoding.is_bulky {
            true if self.parameters.delivers_past_long_constants => {
                self.room.saturating_sub(slots + 1)
            }
            true => 0,
            false => self.room.saturating_sub(slots),
        };
    }

    fn decode(&mut self, steps: &[Step], index: usize, offset: u32) {
        let step = &steps[index];
        if self.source != Source::Decoders {
            self.redirect(self.cycle + 1, offset);
        }
        let mut marked = self.ahead.take().unwrap_or_else(|| self.predecode(step));
        let may_fuse = step.decoding.fusion.is_some();
        if step.is_fused || (may_fuse && !step.is_taken) {
            let next = steps.get(index + 1).unwrap_or(&steps[0]);
            marked = self.predecode(next);
            self.ahead = (!step.is_fused).then_some(marked);
        }
        let parameters = &self.parameters;
        let ready = marked + u32::from(parameters.predecode_delay);
        let is_last_decoder = self.decoder + 1 == parameters.decoders;
        let joins = self.source == Source::Decoders
            && ready <= self.cycle
            && self.lanes > 0
            && self.room >= step.decoding.slots
            && step.decoding.followers.is_none()
            && (parameters.last_decoder_fuses || !(may_fuse && is_last_decoder));
        if joins {
            self.lanes -= 1;
        } else {
            (self.room, self.decoder) = (parameters.decode_width, 0);
            self.lanes = step.decoding.followers.unwrap_or(parameters.decoders - 1);
            self.open_group(Source::Decoders, ready);
        }
        self.decoder = self.decoder.saturating_add(1);
        self.room = self.room.saturating_sub(step.decoding.slots);
        if step.decoding.is_branch || step.is_fused {
            self.lanes = 0;
        }
        for _ in 0..=u8::from(step.is_fused) {
            self.instruction_queue.push(self.cycle);
        }
    }

    /// Restarts the predecoder at another address.
    fn redirect(&mut self, cycle: u32, offset: u32) {
        self.ahead = None;
        self.predecoder = Predecoder {
            cycle,
            offset: offset % u32::from(self.parameters.fetch_bytes),
            ..Predecoder::default()
        };
    }

    /// The cycle in which the next instruction is marked. It belongs to the block of its last byte.
    fn predecode(&mut self, step: &Step) -> u32 {
        let (parameters, state) = (&self.parameters, &mut self.predecoder);
        let block = u32::from(parameters.fetch_bytes);
        let before = state.cycle;
        state.offset += u32::from(step.length);
        let is_full = state.marked == parameters.predecode_width;
        if state.offset > block {
            // With its opcode in the old block, the instruction is tried there first.
            let is_tried = state.offset.saturating_sub(step.decoding.tail.into()) <= block;
            let wasted = u8::from(is_tried && is_full);
            state.offset -= block;
            state.cycle += 1 + u32::from(wasted);
            (state.credit, state.extra_cycles, state.marked) = (state.extra_cycles + wasted, 0, 0);
        } else if is_full {
            state.cycle += 1;
            (state.extra_cycles, state.marked) = (state.extra_cycles.saturating_add(1).min(64), 0);
        }
        if state.cycle != before {
            state.cycle = state.cycle.max(self.instruction_queue.room_at());
        }
        if step.decoding.changes_length {
            let hidden = state.credit.min(parameters.length_changing_penalty);
            state.cycle += u32::from(parameters.length_changing_penalty - hidden);
            state.credit -= hidden;
        }
        state.marked += 1;
        state.cycle
    }

    /// Ends the group at microcode or a taken branch, and returns when its first µops arrive.
    fn finish_group(&mut self, step: &Step) -> u32 {
        let parameters = &self.parameters;
        let is_cached = step.source == Source::Cache;
        let delivered = self.cycle;
        (self.room, self.lanes) = (0, 0);
        if step.decoding.slots > parameters.microcode_above {
            let cycles = step.decoding.slots.div_ceil(parameters.microcode_width) - 1;
            self.cycle +=
                u32::from(cycles) + u32::from(parameters.microcode_switch[usize::from(is_cached)]);
        }
        if step.is_taken {
            let is_tiny = is_cached && self.bytes <= parameters.uop_cache.line_bytes.into();
            let interval = if is_tiny {
                1
            } else {
                u32::from(parameters.taken_branch_interval)
            };
            self.cycle = self.cycle.max(self.last_taken_branch + interval);
            self.last_taken_branch = self.cycle;
            if !is_cached {
                self.redirect(self.predecoder.cycle + 1, 0);
            }
        }
        delivered
    }
}
