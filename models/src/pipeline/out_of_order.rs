//! The parameters of an out-of-order core.

use portwise_isa::Register;
use serde::Deserialize;
use toml::Table;

use super::{Accesses, FrontEnd, check_power_of_two, check_range, check_width};
use crate::error::{Fault, Flaw};
use crate::file::{section, split_off};
use crate::look_up::Context;
use crate::port_names::PortNames;
use crate::timing::Width;
use crate::{MicroOp, Ports};

#[derive(Clone, Debug)]
pub struct OutOfOrder {
    pub front_end: FrontEnd,
    pub back_end: BackEnd,
    pub renamer: Renamer,
    /// The stack engine folds its offset into the stack pointer when it grows beyond this.
    pub greatest_stack_offset: u16,
    pub memory: Memory,
    pub bypass: Bypass,
    /// What a result loses on its way out of a remote unit.
    pub remote_bypass: u8,
    pub wiring: Wiring,
    pub(crate) accesses: Accesses,
}

/// The ports that the pipeline itself needs to know.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// Where the µops that the renamer inserts run.
    pub alu: Ports,
    pub taken_branch: Ports,
    pub untaken_branch: Ports,
    /// The ports that each scheduler serves, and its entries.
    pub schedulers: Vec<(Ports, u8)>,
    /// The ports whose µops pass through the waiting queue.
    pub queued: Ports,
    /// The sets of ports that steering compares directly.
    pub steered_by_pipe: Vec<Ports>,
    /// A µop with exactly one of these sets takes its ports in turn, whatever their load.
    pub alternating: [Ports; Self::ALTERNATING_SETS],
    /// What a load that is renamed from a store also takes.
    pub renamed_load: MicroOp,
    /// What a stack engine keeps an offset for.
    pub stack_pointer: Register,
    /// How many ports the core has.
    pub port_count: usize,
}

impl Wiring {
    pub const ALTERNATING_SETS: usize = 4;
}

/// From issue to retirement.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackEnd {
    pub issue_width: u8,
    pub retire_width: u8,
    pub reorder_buffer: u16,
    /// The physical registers that are free for renaming.
    pub general_registers: u16,
    pub vector_registers: u16,
    schedulers: Vec<Scheduler>,
    /// Issue stops unless each scheduler has this many free entries.
    pub scheduler_margin: u8,
    /// How many cycles a µop keeps its entry after it has started, in case it must start again.
    #[serde(default)]
    pub scheduler_hold: u8,
    pub waiting_queue: Option<WaitingQueue>,
    pub binding: Binding,
    /// Takes the place of `binding`.
    #[doc(hidden)]
    pub ranking: Option<Ranking>,
    /// How many cycles after a µop starts the binding rule sees that it has left.
    pub binding_lag: u8,
    alternating: Option<String>,
    /// The fewest cycles from issue to the start on a port.
    pub dispatch_delay: u8,
    /// An operand that arrives within this many cycles of the earliest start costs one more.
    #[serde(default)]
    pub wake_up_gap: u8,
    /// Whether two results due on one port, in one domain and cycle, delay one of them.
    #[serde(default)]
    pub write_back_conflicts: bool,
    /// The same for vector results alone, where that differs.
    #[serde(default)]
    pub vector_conflicts: Option<bool>,
    /// In a conflict over a general register's result, whether the µop of three cycles or more wins
    /// even if it is the younger. It starts before the other is known to be ready.
    #[serde(default)]
    pub long_results_win: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Scheduler {
    pub ports: String,
    pub entries: u8,
}

/// An in-order queue before some ports' schedulers, so that issue goes on when those are full.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitingQueue {
    ports: String,
    pub entries: u8,
    pub width: u8,
    /// Absent if its µops are bound like all others.
    pub steering: Option<Steering>,
}

/// Binds a µop as it leaves the waiting queue: first to the emptier of two schedulers, then to the
/// emptier of that one's ports.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steering {
    /// How many cycles after a µop starts the rule sees that it has left.
    pub lag: u8,
    /// A group of µops leaves the queue only if both schedulers have this many free entries.
    pub margin: u8,
    /// Two ports of one scheduler take turns while their loads differ by no more than this.
    pub tolerance: u8,
    /// A µop with exactly one of these sets of ports compares them instead of their schedulers.
    by_pipe: Vec<String>,
    /// What a one-cycle result loses when a longer operation on its port ends in the same cycle.
    pub result_conflict: u8,
}

/// Binds at issue by the loads of the cycle before: the µops of a group that have the same ports
/// go round them, from the least loaded on.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Ranking {
    /// A port whose load exceeds the least by this much is left out.
    pub imbalance: u8,
}

/// How a µop gets one of its ports.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Binding {
    /// At issue: the least loaded, ties to the lowest; other slots spread over the rest.
    SpreadFromLowest,
    /// At issue: even slots take the least loaded, ties to the highest; odd slots the next.
    TwoLeastLoaded,
    /// At issue: the least loaded, counting the µops of the same cycle.
    LeastLoaded,
    /// Whichever is free first once the µop is ready.
    FirstFree,
}

/// What is settled without a port.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Renamer {
    pub eliminates_moves: bool,
    /// Absent if any number of registers may be shared.
    pub move_slots: Option<MoveSlots>,
    /// Whether explicit use of the stack pointer after a push or pop inserts a µop.
    #[serde(default)]
    pub synchronises_stack: bool,
    /// Whether reading the carry and another flag from different writers inserts a µop.
    #[serde(default)]
    pub merges_flags: bool,
    /// Whether writes to a general register's low part, and to its second byte, are renamed apart
    /// and merged on a wider read.
    #[serde(default)]
    pub renames_low_parts: bool,
    #[serde(default)]
    pub renames_high_bytes: bool,
}

/// The limit on registers shared by eliminated moves, for each register class.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MoveSlots {
    pub count: u8,
    /// The cycles before a released slot can be used again.
    pub delay: u8,
    /// Whether a general register's slot is released while one sharer is left.
    pub releases_last_general: bool,
}

/// Loads and stores. Triples are for general registers, vectors of up to 16 bytes, and of 32.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    load: [String; 3],
    store_data: [String; 3],
    store_address: String,
    indexed_store_address: String,
    pub load_latency: [u8; 3],
    #[serde(default)]
    pub scaled_index_penalty: u8,
    /// A load is a cycle faster if its base came from a load and its displacement is below this.
    #[serde(default)]
    pub pointer_chase_below: u16,
    pub load_buffer: u16,
    pub store_buffer: u8,
    /// From a store's retirement until it has reached the cache and left the buffer.
    pub commit_delay: u8,
    /// Whether stores reach the cache one a cycle, or two if they are to the same line.
    #[serde(default)]
    pub commits_by_line: bool,
    /// From the start of the store's data µop to the load's result.
    pub forwarding: [u8; 3],
    /// From the start of the store's address µop to the load's result.
    pub forwarding_from_address: u8,
    /// What a load adds when it is not wholly inside the youngest store that it overlaps.
    pub failed_forwarding_penalty: u8,
    /// The width of the level 1 cache's banks, or 0 if loads never collide.
    #[serde(default)]
    pub bank_bytes: u8,
    /// Whether at most two loads of one address start in a cycle.
    #[serde(default)]
    pub two_loads_per_address: bool,
    pub renaming: Option<MemoryRenaming>,
    /// The sizes of the accesses that are renamed, in bytes.
    #[serde(default = "whole_registers")]
    pub renamed_sizes: Vec<u32>,
    /// Whether a load is renamed even as the operand of a computation into a register.
    #[serde(default)]
    pub renames_operands: bool,
    /// Whether an address may have an index, or be relative to the instruction, and still be renamed.
    #[serde(default)]
    pub renames_any_address: bool,
    /// Whether a renamed load leaves the ports of the stores' data alone.
    #[serde(default)]
    pub renames_without_port: bool,
}

fn whole_registers() -> Vec<u32> {
    vec![4, 8]
}

/// Passes a general register from a store to a load of the same address with no latency.
/// The load takes a turn on the ports of the store's data.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemoryRenaming {
    /// The most stores that may lie between the two.
    pub distance: u8,
    /// Off the stack it is learnt, and only in loops with at most this many such stores.
    pub learnt_stores: u16,
}

/// The cycles that a value loses on its way between execution domains.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bypass {
    pub vector_to_float: u8,
    pub float_to_vector: u8,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    front_end: Table,
    back_end: BackEnd,
    renamer: Table,
    memory: Memory,
    bypass: Option<Table>,
}

/// The part of the `bypass` table that a [`Bypass`] has no field for.
#[derive(Default, Deserialize)]
struct RemoteText {
    #[serde(default)]
    remote: u8,
}

/// The part of the `renamer` table that a [`Renamer`] has no field for.
#[derive(Deserialize)]
struct StackText {
    greatest_stack_offset: Option<u16>,
}

const USUAL_STACK_OFFSET: u16 = 192;

impl OutOfOrder {
    pub(super) fn read(table: Table, context: &Context) -> Result<Self, Fault> {
        let mut text: Text = table.try_into()?;
        let stack = split_off(&mut text.renamer, &["greatest_stack_offset"]);
        let stack: StackText = section("renamer", stack)?;
        let renamer: Renamer = section("renamer", text.renamer)?;
        let (bypass, RemoteText { remote }) = match text.bypass {
            Some(mut table) => {
                let remote = section("bypass", split_off(&mut table, &["remote"]))?;
                (section("bypass", table)?, remote)
            }
            None => Default::default(),
        };
        let accesses = text.memory.accesses(context.ports)?;
        let wiring = text.back_end.wiring(&accesses, context)?;
        text.back_end.check()?;
        text.memory.check()?;
        if let Some(slots) = renamer.move_slots {
            check_range("move_slots", slots.count, 1u8, 8)?;
            check_range("move_slots", slots.delay, 1u8, 7)?;
        }
        Ok(Self {
            front_end: FrontEnd::read(text.front_end)?,
            back_end: text.back_end,
            renamer,
            greatest_stack_offset: stack.greatest_stack_offset.unwrap_or(USUAL_STACK_OFFSET),
            memory: text.memory,
            bypass,
            remote_bypass: remote,
            wiring,
            accesses,
        })
    }
}

impl BackEnd {
    fn wiring(&self, accesses: &Accesses, context: &Context) -> Result<Wiring, Fault> {
        let names = context.ports;
        let set = |text: &str| names.set_at(text);
        let optional = |text: Option<&String>| text.map_or(Ok(Ports::NONE), |text| set(text));
        let queue = self.waiting_queue.as_ref();
        let steering = queue.and_then(|queue| queue.steering.as_ref());
        let by_pipe = steering.iter().flat_map(|steering| &steering.by_pipe);
        let scheduler = |each: &Scheduler| Ok::<_, Fault>((set(&each.ports)?, each.entries));
        Ok(Wiring {
            steered_by_pipe: by_pipe.map(|ports| set(ports)).collect::<Result<_, _>>()?,
            alu: set("alu")?,
            taken_branch: set("taken_branch")?,
            untaken_branch: set("branch")?,
            schedulers: self
                .schedulers
                .iter()
                .map(scheduler)
                .collect::<Result<_, _>>()?,
            queued: optional(queue.map(|queue| &queue.ports))?,
            alternating: self.alternating_sets(names)?,
            renamed_load: accesses.store_data[Width::General as usize][0],
            stack_pointer: context.set.stack_pointer,
            port_count: names.ports.len(),
        })
    }

    fn alternating_sets(
        &self,
        names: &PortNames,
    ) -> Result<[Ports; Wiring::ALTERNATING_SETS], Fault> {
        let mut sets = [Ports::NONE; Wiring::ALTERNATING_SETS];
        let texts = Vec::from_iter(self.alternating.iter().flat_map(|it| it.split_whitespace()));
        let count = texts.len().min(255) as u8;
        check_range("alternating", count, 0u8, sets.len() as u16)?;
        for (set, text) in sets.iter_mut().zip(texts) {
            *set = names.set_at(text)?;
        }
        Ok(sets)
    }

    fn check(&self) -> Result<(), Fault> {
        if let Some(ranking) = self.ranking {
            check_range("imbalance", ranking.imbalance, 1u8, 127)?;
        }
        check_width("issue_width", self.issue_width)?;
        check_width("retire_width", self.retire_width)?;
        check_range("reorder_buffer", self.reorder_buffer, 32u8, 1000)?;
        check_range("general_registers", self.general_registers, 8u8, 1000)?;
        check_range("vector_registers", self.vector_registers, 8u8, 1000)?;
        check_range("schedulers", self.schedulers.len().min(255) as u8, 1u8, 8)?;
        check_width("scheduler_margin", self.scheduler_margin)?;
        check_range("scheduler_hold", self.scheduler_hold, 0u8, 8)?;
        check_range("binding_lag", self.binding_lag, 1u8, 8)?;
        check_range("dispatch_delay", self.dispatch_delay, 1u8, 16)?;
        let sizes = self.schedulers.iter().map(|each| each.entries);
        for entries in sizes.clone() {
            check_range("schedulers", entries, self.scheduler_margin, 127)?;
        }
        if let Some(queue) = &self.waiting_queue {
            check_range("waiting_queue", queue.entries, 1u8, 255)?;
            check_width("waiting_queue", queue.width)?;
            if let Some(steering) = &queue.steering {
                check_range("lag", steering.lag, 1u8, 8)?;
                check_range(
                    "margin",
                    steering.margin,
                    1u8,
                    sizes.min().unwrap_or(1).into(),
                )?;
                check_range("result_conflict", steering.result_conflict, 0u8, 8)?;
            }
        }
        Ok(())
    }
}

impl Memory {
    fn accesses(&self, names: &PortNames) -> Result<Accesses, Fault> {
        let uops = |text: &String| match names.uops_at(text)? {
            uops if uops.is_empty() => Err(Flaw::EmptyAccess.near(text)),
            uops => Ok(uops),
        };
        let triple = |texts: &[String; 3]| {
            let [general, vector, wide] = texts.each_ref().map(uops);
            Ok::<_, Fault>([general?, vector?, wide?])
        };
        Ok(Accesses {
            load: triple(&self.load)?.map(|uops| uops[..1].to_vec()),
            load_latency: self.load_latency,
            scaled_index_penalty: self.scaled_index_penalty,
            store_data: triple(&self.store_data)?,
            store_address: names.set_at(&self.store_address)?,
            indexed_store_address: names.set_at(&self.indexed_store_address)?,
            hinted_store_extra_cycles: 0,
        })
    }

    fn check(&self) -> Result<(), Fault> {
        check_power_of_two("bank_bytes", self.bank_bytes.max(1))?;
        check_range("load_buffer", self.load_buffer, 1u8, 1000)?;
        check_range("store_buffer", self.store_buffer, 1u8, 127)?;
        let check = |&latency| check_range("load_latency", latency, 1u8, 64);
        self.load_latency.iter().try_for_each(check)
    }
}
