//! Which bytes of the stack hold nothing of value.

use portwise_isa::{Address, Flow, MemoryUse, Recovery, Register, RegisterUse, Slot};

use rustc_hash::FxHashSet;

use super::{Area, Facts};

/// What it takes to grow a frame for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Growth {
    Silent,
    /// Directives have to tell the unwind table.
    Unwound,
}

impl Facts<'_> {
    /// None if the stack pointer has to stay where it is at an instruction.
    pub fn frame_can_grow(&self, index: usize) -> Option<Growth> {
        let (function, top) = (self.function, self.function.architecture.stack_pointer());
        let floor = -function.architecture.red_zone_bytes();
        // An access that writes its address back to the stack pointer is a push.
        let pushes = |it: &RegisterUse| it.register == top && matches!(it.slot, Slot::Base(_));
        let others = self
            .effects
            .iter()
            .filter(|it| !it.writes.iter().any(pushes));
        let mut accesses = others.flat_map(|it| &it.memory);
        let reaches_below = accesses.any(|it| {
            it.operand.is_some() && it.address.base == Some(top) && it.address.displacement < floor
        });
        let is_stack = matches!(self.area(index, &at_stack_top(top)), Area::Frame { .. });
        // Windows takes a function without a table to leave the stack pointer alone.
        (is_stack && !reaches_below && !function.lacks_red_zone).then_some(())?;
        let mut growth = Growth::Silent;
        for row in self.surroundings.unwind_at(index) {
            let mut others: Vec<_> = row.saved.values().collect();
            match row.frame {
                Recovery::Sum(base, _) if base == top => growth = Growth::Unwound,
                _ => others.push(&row.frame),
            }
            let mut read = others.into_iter().flat_map(Recovery::reads);
            (!read.any(|it| it.same_whole(top))).then_some(())?;
        }
        // A table that was written as data has no directives to add to.
        (growth == Growth::Silent || !function.unwind_points.is_empty()).then_some(growth)
    }

    /// How far apart the values of a register at an instruction can be, if that is known.
    pub fn span_of(&self, index: usize, register: Register) -> Option<u64> {
        self.pointers.span(index, register)
    }

    pub fn area(&self, index: usize, memory: &MemoryUse) -> Area {
        self.pointers.area(index, memory)
    }

    /// Whether every path from after instruction `index` overwrites `slot`, or gives up the frame,
    /// without a chance of reading it.
    pub fn is_dead_after(&self, index: usize, slot: Area) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = self.successors(index);
        while let Some(next) = pending.pop() {
            let Some(next) = next else { return false };
            if !seen.insert(next) {
                continue;
            }
            let effects = &self.effects[next];
            match effects.flow {
                Flow::Return if self.ordinary_returns.contains(&next) && slot.is_own_frame() => {
                    continue;
                }
                Flow::Next | Flow::Jump | Flow::Branch if !effects.is_opaque => {}
                _ => return false,
            }
            let mut is_overwritten = false;
            for memory in &effects.memory {
                let area = self.area(next, memory);
                if memory.reads && !area.is_apart_from(slot) {
                    return false;
                }
                is_overwritten |= memory.writes && covers(area, memory.bytes, slot);
            }
            if !is_overwritten || !effects.flags_read.is_empty() {
                pending.extend(self.successors(next));
            }
        }
        true
    }

    /// Whether the function itself keeps nothing below the stack pointer, and lets no callee do so.
    pub(super) fn leaves_red_zone_alone(&self) -> bool {
        let function = self.function;
        if function.lacks_red_zone {
            return false;
        }
        let stack_top = at_stack_top(function.architecture.stack_pointer());
        let stays_above_stack_pointer = |index: usize, memory: &MemoryUse| match (
            self.area(index, memory),
            self.area(index, &stack_top),
        ) {
            _ if memory.operand.is_none() && !self.effects[index].is_opaque => true,
            (Area::Static | Area::Foreign, _) => true,
            (
                Area::Frame {
                    generation, low, ..
                },
                Area::Frame {
                    generation: current,
                    low: floor,
                    top,
                    ..
                },
            ) => {
                if generation == current {
                    low >= floor
                } else {
                    generation == 0 && low >= top.saturating_sub(1)
                }
            }
            _ => false,
        };
        function.architecture.red_zone_bytes() > 0
            && function.follows_abi
            && self.foreign_entries.is_empty()
            && self.effects.iter().enumerate().all(|(index, effects)| {
                !matches!(effects.flow, Flow::Call | Flow::System)
                    && !self.successors(index).contains(&None)
                    && effects
                        .memory
                        .iter()
                        .all(|memory| stays_above_stack_pointer(index, memory))
            })
    }
}

fn at_stack_top(top: Register) -> MemoryUse {
    MemoryUse {
        address: Address::based(top, 0),
        bytes: 1,
        reads: false,
        writes: false,
        alignment: 1,
        operand: None,
    }
}

/// Whether an access of `bytes` bytes, somewhere in `area`, is sure to include all of `slot`.
fn covers(area: Area, bytes: u32, slot: Area) -> bool {
    match (area, slot) {
        (
            Area::Frame {
                generation,
                low,
                high,
                ..
            },
            Area::Frame {
                generation: other,
                low: first,
                high: end,
                ..
            },
        ) => generation == other && high - low == i64::from(bytes) && low <= first && end <= high,
        _ => false,
    }
}
