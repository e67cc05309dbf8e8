//! An out-of-order x86 core.

use std::any::Any;
use std::sync::Arc;

use portwise_isa::{Address, Instruction, Register};

pub use crate::pipeline::{
    BackEnd, Binding, Bypass, Decoders as FrontEnd, LoopBuffer, Memory, MemoryRenaming,
    MicroFusion, MoveSlots, Renamer, Steering, UopCache, WaitingQueue,
};
pub use crate::timing::{Domain, Fusion};

use crate::look_up::{LookUp, Miss, Setting};
use crate::pipeline::{self, Accesses, Fetch};
use crate::timing::{self, Storage};
use crate::x86::Timings;
use crate::{Model, PortSet, Unsupported, Uop};

/// An out-of-order x86 core.
#[derive(Clone, Debug)]
pub struct OutOfOrder {
    pub front_end: FrontEnd,
    pub back_end: BackEnd,
    pub renamer: Renamer,
    pub memory: Memory,
    pub bypass: Bypass,
    pub wiring: Wiring,
    extensions: Vec<String>,
    accesses: Accesses,
    look_up: Option<Arc<dyn LookUp>>,
}

/// The ports that the pipeline itself needs to know.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// Where the µops that the renamer inserts run.
    pub alu: PortSet,
    pub taken_branch: PortSet,
    pub untaken_branch: PortSet,
    /// The ports that each scheduler serves, and its entries.
    pub schedulers: Vec<(PortSet, u8)>,
    /// The ports whose µops pass through the waiting queue.
    pub queued: PortSet,
    /// The sets of ports that steering compares directly.
    pub steered_by_pipe: Vec<PortSet>,
    /// A µop with exactly these ports takes them in turn, whatever their load.
    pub alternating: PortSet,
    renamed_load: Uop,
}

impl Wiring {
    /// What a load that is renamed from a store also takes.
    pub fn renamed_load(&self) -> Uop {
        self.renamed_load
    }
}

/// Something that is renamed on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    Carry,
    OtherFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub place: Place,
    /// How many cycles after the operation starts the value is needed.
    pub slack: i16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub place: Place,
    /// From the start of the operation.
    pub latency: u8,
}

/// A load or a store.
#[derive(Clone, Debug)]
pub struct Access {
    pub address: Address,
    pub bytes: u32,
    /// The load, or the store's address µop followed by its data µops.
    pub uops: Vec<Uop>,
    /// The position in the memory parameters' triples.
    pub width: usize,
}

/// What an instruction costs on a core.
#[derive(Clone, Debug)]
pub struct Timing<'a> {
    pub family: &'a str,
    /// Why the family departs from uops.info, if it does.
    pub differs: Option<&'a str>,
    pub domain: Domain,
    /// The operation's µops, without the load and the store.
    pub uops: Vec<Uop>,
    /// From the start of the operation to its main result.
    pub latency: u8,
    /// What the operation reads, without the registers that only form an address.
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub load: Option<Access>,
    /// How many cycles after the operation starts the loaded value is needed.
    pub load_slack: i16,
    pub store: Option<Access>,
    /// What the stack engine adds to the stack pointer.
    pub stack_change: i32,
    /// Fused µops as decoded, and as issued after unlamination.
    pub decoded_slots: u8,
    pub issued_slots: u8,
    /// If it needs the first decoder: how many others work in that cycle.
    pub followers: Option<u8>,
    pub fusion: Option<Fusion>,
    /// The renamer may eliminate it.
    pub is_move: bool,
}

impl OutOfOrder {
    pub(super) fn of(model: &Model, core: &pipeline::OutOfOrder) -> Self {
        let (wiring, narrow) = (&core.wiring, PortSet::among);
        let timings = (&*model.look_up as &dyn Any).downcast_ref::<Timings>();
        Self {
            front_end: match &core.front_end {
                pipeline::FrontEnd::Decoders(decoders) => decoders.clone(),
                pipeline::FrontEnd::Fetch(fetch) => as_decoders(fetch),
            },
            back_end: core.back_end.clone(),
            renamer: core.renamer.clone(),
            memory: core.memory.clone(),
            bypass: core.bypass,
            wiring: Wiring {
                alu: narrow(wiring.alu),
                taken_branch: narrow(wiring.taken_branch),
                untaken_branch: narrow(wiring.untaken_branch),
                schedulers: wiring
                    .schedulers
                    .iter()
                    .map(|it| (narrow(it.0), it.1))
                    .collect(),
                queued: narrow(wiring.queued),
                steered_by_pipe: wiring.steered_by_pipe.iter().copied().map(narrow).collect(),
                alternating: narrow(wiring.alternating[0]),
                renamed_load: Uop::narrowed(&wiring.renamed_load),
            },
            extensions: timings.map(Timings::extension_names).unwrap_or_default(),
            accesses: core.accesses.clone(),
            look_up: Some(model.look_up.clone()),
        }
    }

    /// A copy of the pipeline's parameters alone.
    pub fn without_families(&self) -> Self {
        Self {
            extensions: Vec::new(),
            look_up: None,
            ..self.clone()
        }
    }

    /// The instruction set extensions that the core has.
    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }

    /// Looks an instruction up. `cpu` names the core in errors.
    pub fn timing(&self, cpu: &str, instruction: &Instruction) -> Result<Timing<'_>, Unsupported> {
        let setting = Setting {
            accesses: &self.accesses,
            decoders: Some(&self.front_end),
            eliminates_moves: self.renamer.eliminates_moves,
        };
        let found = (self.look_up.as_ref().ok_or(Miss::Instruction))
            .and_then(|look_up| look_up.timing(setting, instruction))
            .map_err(|miss| miss.of(instruction, cpu))?;
        let input = |each: &timing::Input| Input {
            place: place(each.storage),
            slack: each.slack,
        };
        let output = |each: &timing::Output| Output {
            place: place(each.storage),
            latency: each.latency,
        };
        Ok(Timing {
            family: found.family,
            differs: found.differs,
            domain: found.domain,
            uops: found.uops.iter().map(Uop::narrowed).collect(),
            latency: found.latency,
            inputs: found.operands().map(input).collect(),
            outputs: found.outputs.iter().map(output).collect(),
            load: found.load.map(access),
            load_slack: found.load_slack,
            store: found.store.map(access),
            stack_change: found.stack_change,
            decoded_slots: found.decoding.slots,
            issued_slots: found.slots,
            followers: found.decoding.followers,
            fusion: found.decoding.fusion,
            is_move: found.is_move,
        })
    }
}

fn place(storage: Storage) -> Place {
    match storage {
        Storage::Register(piece) => Place::Register(piece.register),
        Storage::Carry => Place::Carry,
        Storage::Flags => Place::OtherFlags,
    }
}

fn access(access: timing::Access) -> Access {
    Access {
        address: access.address,
        bytes: access.bytes,
        uops: access.uops.iter().map(Uop::narrowed).collect(),
        width: access.width as usize,
    }
}

/// Decoders of the same width, with no other limit and a cache that holds nothing.
fn as_decoders(fetch: &Fetch) -> FrontEnd {
    let width = fetch.fetch_width;
    FrontEnd {
        fetch_bytes: 64,
        predecode_width: width,
        length_changing_penalty: 0,
        predecode_delay: 0,
        instruction_queue: u8::MAX,
        decoders: width,
        decode_width: width,
        simple_decoder_uops: u8::MAX,
        followers: Vec::new(),
        last_decoder_fuses: true,
        microcode_above: u8::MAX,
        microcode_width: width,
        microcode_switch: [0; 2],
        uop_queue: fetch.uop_queue,
        micro_fusion: MicroFusion::Always,
        taken_branch_interval: fetch.taken_branch_interval,
        delivers_past_long_constants: false,
        uop_cache: UopCache {
            sets: 1,
            ways: 0,
            way_slots: 1,
            window_bytes: 64,
            ways_per_window: 0,
            line_bytes: 64,
            holds_boundary_jumps: true,
            width,
            ways_per_cycle: 1,
            entered_at_branches: false,
        },
        loop_buffer: None,
    }
}
