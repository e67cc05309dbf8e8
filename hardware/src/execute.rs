//! Runs blocks from given states, for tests that hold a model of the code against the real thing.

use std::array::from_fn;
use std::time::Duration;

use portwise_isa::{Architecture, Flags, Flow, Instruction, Symbol};

use crate::emit::{Assembly, Purpose, Symbols, layout};
use crate::error::Obstacle;
use crate::plan::ARENA_ADDRESS;
use crate::subject::check_is_runnable;
use crate::toolchain::Job;
use crate::transcript::Record;
use crate::{Error, Fault, Options, runner, target};

/// Where [`State::memory`] lies, and the address of every symbol's base.
pub const MEMORY_ADDRESS: u64 = ARENA_ADDRESS;

/// The registers and memory that a block sees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// The stack pointer too. ARM uses the low halves of the first 15.
    pub general: [u64; 16],
    /// ARM uses the first 16 bytes of each.
    pub vector: [[u8; 32]; 16],
    pub flags: Flags,
    pub memory: Vec<u8>,
}

/// A block and the states to run it from. Its branches go to positions in the block, or to its end.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    pub block: &'a [Instruction],
    pub states: &'a [State],
}

/// A [`State`], and what AVX-512 and AArch64 add to it. Any other block sees only the former.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WideState {
    pub narrow: State,
    /// AArch64's `x16` to `x30`, and its stack pointer.
    pub far_general: [u64; 16],
    /// The low halves of `zmm16` to `zmm31`, or `v16` to `v31`.
    pub far: [[u8; 32]; 16],
    /// The upper halves of `zmm0` to `zmm31`.
    pub upper: [[u8; 32]; 32],
    pub masks: [u64; 8],
}

impl From<State> for WideState {
    fn from(narrow: State) -> Self {
        Self {
            narrow,
            ..Self::default()
        }
    }
}

/// Runs every trial in one process, under QEMU unless the architecture is the host's, and returns
/// the outcome of each state of each trial. An x86 host needs AVX.
pub fn execute(
    architecture: Architecture,
    trials: &[Trial],
) -> Result<Vec<Vec<Result<State, Fault>>>, Error> {
    let widened = |trial: &Trial| trial.states.iter().cloned().map(Into::into).collect();
    let trials: Vec<_> = trials.iter().map(|it| (it.block, widened(it))).collect();
    let narrowed = |outcomes: Vec<Result<WideState, Fault>>| {
        (outcomes.into_iter().map(|it| Ok(it?.narrow))).collect()
    };
    let outcomes = execute_wide(architecture, &trials)?;
    Ok(outcomes.into_iter().map(narrowed).collect())
}

/// As [`execute`], for blocks with their states. One that has AVX-512 needs a host with AVX512BW.
pub fn execute_wide(
    architecture: Architecture,
    trials: &[(&[Instruction], Vec<WideState>)],
) -> Result<Vec<Vec<Result<WideState, Fault>>>, Error> {
    let mut assembly = Assembly::new(architecture, trials.len(), Duration::ZERO);
    let mut table = Vec::new();
    for (number, (block, states)) in trials.iter().enumerate() {
        let name = format!("portwise_block_{number}");
        function(&mut assembly, &name, block)?;
        table.extend([name, states.len().to_string()]);
    }
    let states = || trials.iter().flat_map(|trial| &trial.1);
    assembly.global("portwise_trials", table);
    assembly.arena(
        states()
            .map(|state| state.narrow.memory.len() as u64)
            .fold(1, u64::max),
    );
    assembly.data();
    let job = Job {
        main: include_str!("harness/execute.c"),
        assembly,
        data: states()
            .flat_map(|state| state.packed(architecture))
            .collect(),
        arguments: vec!["-O0".into()],
    };
    let mut records = runner::run(&job, &Options::default())?.records.into_iter();
    let mut next = || match records.next()? {
        Record::Fault { fault, .. } => Some(Err(fault)),
        Record::Bytes(registers) => match records.next()? {
            Record::Bytes(memory) => WideState::unpacked(architecture, &registers, memory).map(Ok),
            _ => None,
        },
        _ => None,
    };
    let outcomes = (trials.iter()).map(|trial| trial.1.iter().map(|_| next()).collect());
    let outcomes: Option<_> = outcomes.collect();
    outcomes.ok_or_else(|| Obstacle::MissingState.into())
}

fn function(out: &mut Assembly, name: &str, block: &[Instruction]) -> Result<(), Error> {
    let symbols = Symbols {
        address: &|symbol: &Symbol| (MEMORY_ADDRESS as i64).wrapping_add(symbol.offset),
        word: &|_| 0,
    };
    let labels: Vec<String> = (0..=block.len()).map(|_| out.new_label()).collect();
    let end = &labels[block.len()];
    out.enter(name, block, Purpose::Execution);
    for (instruction, label) in block.iter().zip(&labels) {
        let effects = instruction.effects();
        check_is_runnable(instruction, &effects)?;
        out.line(format_args!("{label}:"));
        if matches!(effects.flow, Flow::Jump | Flow::Branch) {
            let inside = instruction
                .target()
                .and_then(|target| labels.get(target.index?));
            out.branch(instruction, inside.unwrap_or(end));
        } else {
            out.instruction(instruction, &symbols)?;
        }
    }
    out.line(format_args!("{end}:"));
    out.leave(block, Purpose::Execution);
    Ok(())
}

/// How many bytes of a vector register a [`State`] has.
const LOW_BYTES: usize = 32;

impl WideState {
    /// The harness's `struct state`, then the size of the memory and the memory.
    fn packed(&self, architecture: Architecture) -> Vec<u8> {
        let narrow = &self.narrow;
        let set = target::of(architecture)
            .flag_bits
            .iter()
            .filter(|(flag, _)| narrow.flags.intersects(*flag));
        let flags: u64 = set.map(|(_, bit)| 1 << bit).sum();
        let mut bytes = vec![0; layout::FLAGS];
        let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
        for (number, general) in (0..).zip(narrow.general.into_iter().chain(self.far_general)) {
            put(layout::general(number), &general.to_le_bytes());
        }
        let halves = narrow.vector.iter().chain(&self.far).zip(&self.upper);
        for (number, (low, high)) in (0..).zip(halves) {
            put(layout::vector(number), low);
            put(layout::vector(number) + LOW_BYTES, high);
        }
        for (number, mask) in (0..).zip(self.masks) {
            put(layout::mask(number), &mask.to_le_bytes());
        }
        bytes.extend(flags.to_le_bytes());
        bytes.extend((narrow.memory.len() as u64).to_le_bytes());
        bytes.extend(&narrow.memory);
        bytes
    }

    fn unpacked(architecture: Architecture, registers: &[u8], memory: Vec<u8>) -> Option<Self> {
        (registers.len() == layout::BYTES).then_some(())?;
        let word = |at: usize| u64::from_le_bytes(from_fn(|byte| registers[at + byte]));
        let half = |number: usize, from: usize| {
            from_fn(|byte| registers[layout::vector(number as u8) + from + byte])
        };
        let set = target::of(architecture)
            .flag_bits
            .iter()
            .filter(|(_, bit)| word(layout::FLAGS) >> bit & 1 == 1);
        let narrow = State {
            general: from_fn(|number| word(layout::general(number as u8))),
            vector: from_fn(|number| half(number, 0)),
            flags: set.fold(Flags::NONE, |all, &(flag, _)| all | flag),
            memory,
        };
        Some(Self {
            far_general: from_fn(|number| {
                word(layout::general((narrow.general.len() + number) as u8))
            }),
            far: from_fn(|number| half(narrow.vector.len() + number, 0)),
            upper: from_fn(|number| half(number, LOW_BYTES)),
            masks: from_fn(|number| word(layout::mask(number as u8))),
            narrow,
        })
    }
}
