//! Cuts a region into the stretches between its barriers, and says what each may use.

use std::ops::Range;

use portwise_isa::{
    Address, Caller, Chain, Declarations, FileId, Flags, Flow, Instruction, MemoryUse, Numbers,
    Region, Register, RegisterClass, RegisterSet, Target,
};
use portwise_sim::Location;

use super::Rescheduler;
use crate::Failure;
use crate::catalog::Catalog;
use crate::facts::{Access, Addresses, Area, Facts, Live, Owner, Sharing};
use crate::graph::{Graph, MemorySlot, Residence};
use crate::lift::{self, Freedom, Setting, StraightCode};
use crate::rotate::{self, Homes, Rotation};
use crate::search::{Part, Problem};
use crate::target::{self, Extensions};

/// Longer stretches are cut, which keeps the work on each bounded.
const MAX_STRETCH: usize = 3000;

pub(super) struct Layout<'f> {
    pub facts: &'f Facts<'f>,
    pub region: &'f Region,
    pub declarations: &'f Declarations,
    /// Present if the region is a whole function, which runs as calls in a row.
    pub calls: Option<&'f [Chain]>,
    is_memory_private: bool,
    reserved: &'f [Register],
    pub ranges: Vec<Range<usize>>,
    pub stretches: Vec<StraightCode>,
    /// The simulator's name for each instruction's first access.
    locations: Vec<Location>,
    pub spare_slots: Vec<MemorySlot>,
}

impl<'f> Layout<'f> {
    pub fn of(rescheduler: &'f Rescheduler<'f>, region: &'f Region) -> Self {
        let Rescheduler {
            facts,
            promises,
            reserved,
            ..
        } = rescheduler;
        let ranges = movable_ranges(facts, region);
        let mut layout = Self {
            facts,
            region,
            declarations: &promises.regions,
            calls: region.is_call(facts.function).then_some(rescheduler.chains),
            is_memory_private: promises.private_memory,
            reserved,
            ranges,
            stretches: Vec::new(),
            locations: Vec::new(),
            spare_slots: Vec::new(),
        };
        // The simulator follows the fall-through path; proofs have to hold on every path.
        let (hopeful, addresses) = layout.accesses(false);
        let (mut accesses, mut sure) = layout.accesses(true);
        for (access, hopeful) in accesses.iter_mut().flatten().zip(hopeful.iter().flatten()) {
            access.location = addresses.location(hopeful);
            access.location.stride *= i32::from(layout.calls.is_none());
        }
        if !promises.private_memory {
            layout.mark_shared(&mut accesses);
        }
        layout.locations = accesses
            .iter()
            .map(|each| {
                each.first()
                    .map(|access| access.location)
                    .unwrap_or_default()
            })
            .collect();
        layout.spare_slots = layout.spare_slots(&mut sure, &accesses);
        let function = facts.function;
        for (range, live_out) in layout.ranges.iter().zip(layout.live_after_each_range()) {
            layout.stretches.push(StraightCode {
                architecture: function.architecture,
                instructions: function.instructions[range.clone()].to_vec(),
                accesses: accesses
                    [range.start - region.range.start..range.end - region.range.start]
                    .to_vec(),
                live_out,
            });
        }
        layout
    }

    fn accesses(&self, forgets_at_joins: bool) -> (Vec<Vec<Access>>, Addresses) {
        let (facts, function) = (self.facts, self.facts.function);
        let pointer_bytes = function.architecture.register_bytes(RegisterClass::General);
        let mut addresses = Addresses::default();
        let mut private = &self.declarations.no_alias[..];
        let mut found = Vec::new();
        for index in self.region.range.clone() {
            if forgets_at_joins
                && index > self.region.range.start
                && self
                    .ranges
                    .binary_search_by_key(&index, |range| range.start)
                    .is_ok()
            {
                addresses.forget();
                // The declarations speak of the registers as the region starts.
                let is_kept = |pointer: &Register| {
                    self.is_unchanged(*pointer, self.region.range.start..index)
                };
                private = if private.iter().all(is_kept) {
                    private
                } else {
                    &[]
                };
            }
            let effects = &facts.effects[index];
            let name = |memory: &MemoryUse| {
                addresses.access(memory, pointer_bytes, facts.area(index, memory), private)
            };
            found.push(effects.memory.iter().map(name).collect());
            addresses.step(&function.instructions[index], effects);
        }
        (found, addresses)
    }

    /// The accesses of a loop of one stretch, in `count` passes in a row. The simulator is told
    /// that `unrolled` passes make one.
    pub fn accesses_in_passes(&self, count: usize, unrolled: usize) -> Vec<Vec<Vec<Access>>> {
        let (facts, function) = (self.facts, self.facts.function);
        let pointer_bytes = function.architecture.register_bytes(RegisterClass::General);
        let (mut addresses, mut passes) = (Addresses::default(), Vec::new());
        for _ in 0..count {
            let mut pass = Vec::new();
            for (index, once) in self.ranges[0].clone().zip(&self.stretches[0].accesses) {
                let effects = &facts.effects[index];
                let name = |(memory, once): (&MemoryUse, &Access)| {
                    let (area, private) = (facts.area(index, memory), &self.declarations.no_alias);
                    let access = addresses.access(memory, pointer_bytes, area, private);
                    let location = Location {
                        group: access.root + 1,
                        offset: access.offset as i32,
                        stride: once.location.stride.saturating_mul(unrolled as i32),
                    };
                    Access { location, ..access }
                };
                pass.push(effects.memory.iter().zip(once).map(name).collect());
                addresses.step(&function.instructions[index], effects);
            }
            if !self.is_memory_private {
                self.mark_shared(&mut pass);
            }
            passes.push(pass);
        }
        passes
    }

    /// Marks the accesses that other threads can see, if any of them may be atomic.
    fn mark_shared(&self, accesses: &mut [Vec<Access>]) {
        let (facts, range) = (self.facts, self.region.range.clone());
        let has_escaped = range.clone().any(|index| facts.has_escaped_after(index));
        let is_private = |access: &Access| match access.area {
            _ if access.owner == Owner::Constant => true,
            Area::Frame { .. } => {
                !has_escaped && (facts.function.follows_abi || access.area.is_own_frame())
            }
            _ => false,
        };
        let model = facts.function.architecture.instruction_set().memory_model;
        let uses = range.flat_map(|at| {
            facts.effects[at]
                .memory
                .iter()
                .map(move |memory| (at, memory))
        });
        let mut has_atomics = false;
        for (access, (at, memory)) in accesses.iter_mut().flatten().zip(uses) {
            if !is_private(access) {
                access.sharing = Sharing::Shared {
                    model,
                    reads: memory.reads,
                    may_be_atomic: facts.function.instructions[at].may_be_atomic(access.bytes),
                };
                has_atomics |= access.may_be_atomic() && facts.effects[at].flow == Flow::Next;
            }
        }
        if !has_atomics {
            accesses
                .iter_mut()
                .flatten()
                .for_each(|it| it.sharing = Sharing::Private);
        }
    }

    pub fn shares_memory(&self) -> bool {
        let mut accesses = self
            .stretches
            .iter()
            .flat_map(|it| it.accesses.iter().flatten());
        accesses.any(Access::is_shared)
    }

    fn is_unchanged(&self, register: Register, range: Range<usize>) -> bool {
        !self.facts.is_written(register, range)
    }

    fn live_after_each_range(&self) -> Vec<Live> {
        let from_function = || {
            self.ranges
                .iter()
                .map(|range| self.facts.live_after(range.end - 1))
                .collect()
        };
        let Some(declared) = &self.declarations.live_out else {
            return from_function();
        };
        let (function, whole) = (self.facts.function, self.region.range.clone());
        let body = whole.start..whole.end - usize::from(self.region.is_loop);
        if self.facts.effects[body]
            .iter()
            .any(|effects| effects.flow != Flow::Next || effects.is_opaque)
        {
            return from_function();
        }
        let mut at_exit = Live {
            flags: Flags::NONE,
            ..Live::default()
        };
        declared
            .iter()
            .chain([&function.architecture.stack_pointer()])
            .for_each(|&register| at_exit.add(function.architecture, register));
        let mut found = Vec::new();
        // The second walk knows what the next pass reads.
        for _ in 0..1 + usize::from(self.region.is_loop) {
            let mut live = at_exit.clone();
            found.clear();
            for index in whole.clone().rev() {
                found.extend(
                    self.ranges
                        .binary_search_by_key(&(index + 1), |range| range.end)
                        .is_ok()
                        .then(|| live.clone()),
                );
                live.step_back(function.architecture, &self.facts.effects[index]);
            }
            at_exit.include(&live);
        }
        found.reverse();
        found
    }

    /// Declared scratch memory and the red zone, cut into slots.
    fn spare_slots(&self, addresses: &mut Addresses, accesses: &[Vec<Access>]) -> Vec<MemorySlot> {
        let function = self.facts.function;
        let declared = self
            .declarations
            .scratch
            .iter()
            .map(|scratch| (scratch.base, scratch.offsets.clone()));
        let mut starts = self.ranges.iter().map(|range| range.start);
        let is_free =
            self.facts.has_free_red_zone && !starts.any(|it| self.facts.unwinds_from_red_zone(it));
        let red_zone = is_free.then(|| {
            (
                function.architecture.stack_pointer(),
                -function.architecture.red_zone_bytes()..0,
            )
        });
        let effects = &self.facts.effects[self.region.range.clone()];
        let reads = effects
            .iter()
            .flat_map(|effects| &effects.reads)
            .map(|read| read.register);
        let widest = reads
            .filter(|register| register.class == RegisterClass::Vector)
            .map(|register| register.bytes)
            .max();
        let narrowest = target::idioms(function.architecture)
            .abilities()
            .narrowest_vector_bytes;
        let word = function.architecture.register_bytes(RegisterClass::General);
        let bytes = u32::from(widest.map_or(word, |bytes| bytes.max(narrowest)));
        let mut slots = Vec::new();
        for (base, offsets) in declared
            .chain(red_zone)
            .filter(|(base, _)| self.is_unchanged(*base, self.region.range.clone()))
        {
            let root = addresses.fresh_root();
            let whole_slots = offsets
                .clone()
                .step_by(bytes as usize)
                .filter(|offset| offset + i64::from(bytes) <= offsets.end);
            for offset in whole_slots.take(256) {
                let is_used = effects
                    .iter()
                    .flat_map(|effects| &effects.memory)
                    .zip(accesses.iter().flatten())
                    .any(|(memory, access)| {
                        let distance = memory.address.displacement - offset;
                        memory.address.base == Some(base)
                            && -i64::from(access.bytes) < distance
                            && distance < i64::from(bytes)
                    });
                let location = Location {
                    group: u32::MAX - root,
                    offset: offset as i32,
                    stride: 0,
                };
                let access = Access {
                    root,
                    offset,
                    bytes,
                    writes: true,
                    alignment: 1,
                    area: Area::Unknown,
                    owner: Owner::Spare,
                    sharing: Sharing::Private,
                    location,
                };
                slots.extend((!is_used).then(|| {
                    MemorySlot::new(function.architecture, Address::based(base, offset), access)
                }));
            }
        }
        slots
    }

    pub fn is_one_stretch(&self) -> bool {
        let Range { start, end } = self.region.range;
        self.region.is_loop && self.ranges.first() == Some(&(start..end - 1))
    }

    /// The last instruction of a loop.
    pub fn branch(&self) -> &'f Instruction {
        &self.facts.function.instructions[self.region.range.end - 1]
    }

    /// Whether code just before the loop's label runs before its first pass, and only then.
    pub fn is_entered_from_above(&self) -> bool {
        let (function, head) = (self.facts.function, self.region.range.start);
        let is_named = |it: &Target| *it.name == function.name;
        self.facts.branches_to[head] == 1
            && !function.side_entries.contains(&head)
            && !(head == function.entry && self.branch().target().is_some_and(is_named))
    }

    pub fn takes_a_prologue(&self) -> bool {
        self.is_one_stretch()
            && self.is_entered_from_above()
            && self.region.range.start != self.facts.function.entry
    }

    /// The registers that may be read after a loop's last pass.
    pub fn live_at_exit(&self) -> RegisterSet {
        let live = self.facts.live_after(self.region.range.end - 1).registers;
        let declared = self.declarations.live_out.iter().flatten().copied();
        let live = live
            .into_keys()
            .map(|(class, id)| Register::new(class, id, 1));
        live.chain(declared).collect()
    }

    /// The registers that keep exactly their use in one of the ranges.
    pub fn kept_in(&self, range: &Range<usize>) -> Vec<Register> {
        let mut kept = self.facts.kept_for_unwinding(range.clone());
        kept.extend(self.reserved);
        kept
    }

    /// The registers that a prologue may fill.
    fn hoisting(&self, live_out: &Live) -> RegisterSet {
        if !self.takes_a_prologue() {
            return RegisterSet::NONE;
        }
        self.free_registers(live_out) - self.kept_before_the_loop()
    }

    /// An unwinder still relies on these in a prologue, even if the loop itself overwrites them.
    fn kept_before_the_loop(&self) -> RegisterSet {
        let start = self.region.range.start;
        self.kept_in(&(start..start)).into_iter().collect()
    }

    /// Those that a loop of one stretch may use, and in which nothing is live.
    pub fn free_registers(&self, live_out: &Live) -> RegisterSet {
        let live = live_out
            .registers
            .keys()
            .map(|&(class, id)| Register::new(class, id, 1));
        let taken = live.chain(self.kept_in(&self.ranges[0])).collect();
        let mut free = lift::registers_of_any_core(self.facts.function.architecture) - taken;
        if lift::touched(&self.facts.effects[self.region.range.clone()])[FileId::Vector].is_empty()
        {
            free[FileId::Vector] = Numbers::NONE;
        }
        free
    }

    /// The loop with the start of each pass moved into the pass before, and the prologue for that.
    pub fn rotations(&self, catalog: &mut Catalog) -> Vec<(Vec<Instruction>, StraightCode)> {
        let ([stretch], true) = (&self.stretches[..], self.takes_a_prologue()) else {
            return Vec::new();
        };
        let free = Homes::Physical(
            self.hoisting(&stretch.live_out) & lift::all_registers(stretch.architecture),
        );
        let (mut found, kept) = (Vec::new(), self.kept_before_the_loop());
        for Rotation { prologue, body } in
            rotate::rotations(catalog, stretch, free, &self.kept_in(&self.ranges[0]))
        {
            let allocated = self
                .problem(catalog, vec![prologue], Freedom::Respill)
                .ok()
                .and_then(|problem| {
                    let solution = problem.solve(catalog, problem.as_written()).ok()?;
                    problem.expand(catalog, &solution).pop()
                });
            let spares_unwinding = |prologue: &Vec<Instruction>| {
                let writes = prologue.iter().flat_map(|it| it.effects().writes);
                (RegisterSet::from_iter(writes.map(|it| it.register)) & kept).is_empty()
            };
            let prologue = allocated.map(|it| it.instructions).filter(spares_unwinding);
            found.extend(prologue.map(|prologue| (prologue, body)));
        }
        found
    }

    /// Lifts `stretches`, which stand for the ranges.
    pub fn problem(
        &self,
        catalog: &mut Catalog,
        stretches: Vec<StraightCode>,
        freedom: Freedom,
    ) -> Result<Problem, Failure> {
        let (function, start) = (self.facts.function, self.region.range.start);
        let keep = |catalog: &mut Catalog, range: Range<usize>| -> Result<Vec<_>, Failure> {
            range
                .map(|index| {
                    catalog
                        .place_fixed(&function.instructions[index], self.locations[index - start])
                })
                .collect()
        };
        let bases: RegisterSet = self
            .spare_slots
            .iter()
            .filter_map(|slot| slot.address.base)
            .collect();
        let extensions = self.extensions();
        let (mut parts, mut next) = (Vec::new(), start);
        for (range, stretch) in self.ranges.iter().zip(stretches) {
            let setting = Setting {
                freedom,
                pinned: bases | self.kept_in(range).into_iter().collect(),
                spare_slots: self.spare_slots.clone(),
                is_dead_after: &|area| self.facts.is_dead_after(range.end - 1, area),
                floating: Vec::new(),
                hoisting: self.hoisting(&stretch.live_out),
                extensions: extensions.in_stretch(&function.instructions[range.clone()]),
                swaps_floats: false,
                scratch_pointer: None,
            };
            let graph = self.lift(catalog, &stretch, setting, range.end - 1)?;
            parts.push(Part {
                before: keep(catalog, next..range.start)?,
                stretch,
                graph,
            });
            next = range.end;
        }
        let mut end = keep(catalog, next..self.region.range.end)?;
        for instruction in self.calls.map_or(Vec::new(), |it| {
            Caller::between_calls(&function.instructions, it)
        }) {
            end.push(catalog.place_fixed(&instruction, Location::default())?);
        }
        Ok(Problem {
            parts,
            end,
            is_loop: self.region.is_loop || self.calls.is_some(),
            overhead: 0.0,
        })
    }

    pub fn extensions(&self) -> Extensions {
        match self.declarations.allows_new_extensions {
            true => Extensions::Any,
            false => {
                Extensions::used_by(&self.facts.function.instructions[self.region.range.clone()])
            }
        }
    }

    /// Lifts code that stands for a range whose `last` instruction this is.
    pub fn lift(
        &self,
        catalog: &mut Catalog,
        stretch: &StraightCode,
        mut setting: Setting,
        last: usize,
    ) -> Result<Graph, Failure> {
        let graph = lift::lift(catalog, stretch, &setting)?;
        // A value that comes and goes in one register may be left there or be put back, and
        // only one of those does what the source does to the bytes above it.
        let widest = stretch
            .architecture
            .instruction_set()
            .widest_register_bytes(RegisterClass::Vector);
        let ambiguous = vectors_passed_through(&graph, widest) & self.facts.live_tops_after(last);
        if ambiguous.is_empty() {
            return Ok(graph);
        }
        setting.pinned[FileId::Vector] |= ambiguous;
        lift::lift(catalog, stretch, &setting)
    }
}

/// Those whose values are narrower than the `widest` registers.
fn vectors_passed_through(graph: &Graph, widest: u8) -> Numbers {
    let unchanged = graph.exits.iter().filter(|it| graph.entries.contains(it));
    let unchanged = unchanged.filter(|it| graph.values[it.0].bytes < widest);
    let numbers = unchanged.filter_map(|&(value, place)| match place {
        Residence::Register(number) if graph.values[value].file == FileId::Vector => Some(number),
        _ => None,
    });
    numbers.collect()
}

/// The runs of instructions between branches, labels, opaque instructions and changes of the frame.
fn movable_ranges(facts: &Facts, region: &Region) -> Vec<Range<usize>> {
    let function = facts.function;
    let mut ranges: Vec<Range<usize>> = Vec::new();
    if facts.surroundings.frozen.is_some() {
        return ranges;
    }
    for index in region.range.clone() {
        let effects = &facts.effects[index];
        if effects.flow != Flow::Next || effects.is_opaque || facts.changes_frame(index) {
            continue;
        }
        let starts_anew = function.barriers.contains(&index)
            || function.unwind_points.contains(&index)
            || facts.surroundings.unwind.contains_key(&index)
            || index
                .checked_sub(1)
                .is_some_and(|previous| function.open_ends.contains(&previous));
        match ranges.last_mut() {
            Some(last) if last.end == index && !starts_anew && last.len() < MAX_STRETCH => {
                last.end += 1
            }
            _ => ranges.push(index..index + 1),
        }
    }
    ranges.retain(|range| range.len() > 1);
    ranges
}
