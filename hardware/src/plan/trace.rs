//! Follows a region through two passes, to learn which values are addresses and what the loop
//! counts. The answers are guesses that the harness checks, so widths are ignored: every address
//! lies below 2^31, where 32-bit and 64-bit arithmetic agree.

use std::collections::BTreeMap;

use portwise_isa::addresses::{Analysis, Certainty, Comparison, Linear, Source, SourceId};
use portwise_isa::{
    Architecture, Effects, FileId, Instruction, MemoryUse, Register, RegisterClass,
};

use crate::subject::Body;
use crate::target;

/// The number of passes that the harness asks for.
pub(super) const TRIPS: SourceId = SourceId::FIRST;

/// One access to memory.
pub(super) struct Access {
    /// The address in the first pass and in the second.
    pub addresses: [Linear; 2],
    /// The value of the base register alone, in the first pass.
    pub base: Linear,
    pub bytes: u32,
    pub alignment: u32,
}

/// What two passes over a region showed.
pub(super) struct Trace {
    pub architecture: Architecture,
    analysis: Analysis,
    pub accesses: Vec<Access>,
    /// What the exit branch tested, in each pass where that is known.
    pub exits: Vec<Comparison>,
    pub divisors: Vec<Linear>,
    /// The registers that hold the top half of a dividend, and make it overflow unless small.
    pub dividend_tops: Vec<Register>,
    /// How much one pass adds to each register or cell that it moves by a fixed amount.
    pub steps: BTreeMap<SourceId, Linear>,
}

impl Trace {
    pub fn of(body: &Body) -> Self {
        let architecture = body.architecture();
        let mut analysis = Analysis::new(Certainty::Rough);
        let trips = analysis.unknown();
        assert_eq!(trips, Linear::of(TRIPS));
        // Every register gets a first value, whether or not the region reads it.
        for register in architecture.instruction_set().files[FileId::General].registers() {
            analysis.register(register.id);
        }
        let mut trace = Self {
            architecture,
            analysis,
            accesses: Vec::new(),
            exits: Vec::new(),
            divisors: Vec::new(),
            dividend_tops: Vec::new(),
            steps: BTreeMap::new(),
        };
        if let Some(caller) = &body.caller {
            // Every pass is like the first.
            for copy in &caller.after {
                trace.analysis.step(copy, &copy.effects());
            }
            trace.accesses = trace.pass(body);
            return trace;
        }
        let first = trace.pass(body);
        trace.note_steps();
        let second = trace.pass(body);
        trace.accesses = first;
        for (access, again) in trace.accesses.iter_mut().zip(second) {
            [_, access.addresses[1]] = again.addresses;
        }
        trace
    }

    pub fn source(&self, id: SourceId) -> &Source {
        self.analysis.source(id)
    }

    pub fn ids(&self) -> impl Iterator<Item = SourceId> + use<> {
        self.analysis.sources()
    }

    /// Whether a source is the first value of this register.
    pub fn is_start_of(&self, id: SourceId, register: Register) -> bool {
        *self.source(id) == Source::Register(register.id)
    }

    pub fn word_bytes(&self) -> u8 {
        self.architecture.register_bytes(RegisterClass::General)
    }

    fn pass(&mut self, body: &Body) -> Vec<Access> {
        let mut accesses = Vec::new();
        for position in body.path() {
            let (instruction, effects) = (&body.instructions[position], &body.effects[position]);
            // The harness's thread-local data is not in the arena, so none of it can be set.
            let in_arena = |used: &&MemoryUse| used.address.segment.is_none();
            let followed = effects.memory.iter().filter(in_arena);
            accesses.extend(followed.map(|used| self.access(used)));
            if effects.memory.iter().all(|used| in_arena(&used)) {
                self.note_division(instruction, effects);
                self.analysis.step(instruction, effects);
            } else {
                self.analysis.skip(instruction, effects);
            }
            if body.exit == Some(position) {
                // A branch that reads no flags compares a register with zero.
                let tested = effects
                    .reads
                    .first()
                    .filter(|_| effects.flags_read.is_empty());
                let own = tested.map(|it| Comparison {
                    difference: self.analysis.register(it.register.id),
                    bytes: it.register.bytes,
                });
                self.exits
                    .extend(own.or_else(|| self.analysis.comparison().cloned()));
            }
        }
        accesses
    }

    fn access(&mut self, used: &MemoryUse) -> Access {
        let address = self.analysis.address(&used.address, self.word_bytes());
        let base = (used.address.base).map(|base| self.analysis.register(base.id));
        Access {
            addresses: [address.clone(), address],
            base: base.unwrap_or_default(),
            bytes: used.bytes,
            alignment: used.alignment.max(1),
        }
    }

    fn note_division(&mut self, instruction: &Instruction, effects: &Effects) {
        let Some(division) = (target::of(self.architecture).faulting_division)(instruction) else {
            return;
        };
        let divisor = match (division.divisor.register(), effects.memory.first()) {
            (Some(register), _) => self.analysis.register(register.id),
            (None, Some(used)) => {
                let address = self.analysis.address(&used.address, self.word_bytes());
                self.analysis.contents(&address, used.bytes)
            }
            (None, None) => return,
        };
        self.divisors.push(divisor);
        if !self.dividend_tops.contains(&division.dividend_top) {
            self.dividend_tops.push(division.dividend_top);
        }
    }

    fn note_steps(&mut self) {
        for id in self.ids() {
            let now = match self.source(id).clone() {
                Source::Register(register) => self.analysis.register(register),
                Source::Cell(address, bytes) => self.analysis.contents(&address, bytes),
                _ => continue,
            };
            if now.coefficient(id) == 1 && now != Linear::of(id) {
                self.steps.insert(id, now - Linear::of(id));
            }
        }
    }
}
