//! What the whole function says about a region: what is live, and which accesses may alias.
//! The verifier derives the same facts for itself.

mod access;
mod assignments;
mod conventions;
mod counted;
mod frame;
mod linear;
mod liveness;
mod pointers;
mod provenance;
mod unwinding;

use std::collections::BTreeSet;
use std::ops::Range;

use portwise_isa::{Effects, Flow, Function, Promises, Register, Surroundings};

pub(crate) use access::{Access, Area, Owner, Sharing};
pub(crate) use assignments::assignments;
pub(crate) use frame::Growth;
pub(crate) use linear::{Addresses, Sum};
pub(crate) use liveness::{BOTH_HALVES, HIGH_HALF, LOW_HALF, Live, Whole, covered_halves, halves};

pub(crate) struct Facts<'f> {
    pub function: &'f Function,
    pub surroundings: &'f Surroundings,
    /// A pinned instruction counts as opaque.
    pub effects: Vec<Effects>,
    /// The red zone is safe, and unused throughout the function.
    pub has_free_red_zone: bool,
    /// How many branches lead to each instruction.
    pub branches_to: Vec<u32>,
    /// Where control may arrive in an unknown state.
    foreign_entries: Vec<usize>,
    /// Any other return is a jump to code that may read anything.
    ordinary_returns: BTreeSet<usize>,
    frame_pointers: Vec<Register>,
    /// Before each instruction.
    live: Vec<liveness::LivePhysical>,
    provenance: Vec<Option<provenance::Provenance>>,
    pointers: pointers::Pointers,
}

impl<'f> Facts<'f> {
    pub fn derive(
        function: &'f Function,
        surroundings: &'f Surroundings,
        promises: &Promises,
    ) -> Self {
        let code = &function.instructions;
        let mut effects: Vec<Effects> = code.iter().map(|it| it.effects_on_any_core()).collect();
        let mut branches_to = vec![0; code.len() + 1];
        for &index in surroundings.pinned.keys() {
            effects[index].is_opaque = true;
        }
        for target in code.iter().filter_map(|it| it.target()?.index) {
            branches_to[target] += 1;
        }
        let foreign_entries = foreign_entries(function, &effects);
        let mut facts = Self {
            function,
            surroundings,
            pointers: pointers::Pointers::analyse(function, &effects, &foreign_entries),
            effects,
            has_free_red_zone: false,
            branches_to,
            foreign_entries,
            ordinary_returns: BTreeSet::new(),
            frame_pointers: Vec::new(),
            live: Vec::new(),
            provenance: Vec::new(),
        };
        facts.provenance = facts.trace_provenance();
        let stores = facts.fixed_stores();
        let returns = (0..code.len()).filter(|&at| facts.effects[at].flow == Flow::Return);
        facts.ordinary_returns = returns
            .filter(|&at| facts.is_ordinary_return(at, &stores))
            .collect();
        facts.live = facts.analyse_liveness(&facts.read_by_callers(promises));
        facts.frame_pointers = facts.find_frame_pointers();
        facts.has_free_red_zone =
            (promises.red_zone || surroundings.file_uses_red_zone) && facts.leaves_red_zone_alone();
        facts
    }

    /// Where control goes from an instruction; `None` is out of the function.
    fn successors(&self, index: usize) -> Vec<Option<usize>> {
        self.function.successors(index, self.effects[index].flow)
    }

    pub fn is_ordinary_return_at(&self, index: usize) -> bool {
        self.ordinary_returns.contains(&index)
    }

    pub fn has_frame_pointer(&self) -> bool {
        !self.frame_pointers.is_empty()
    }

    pub fn is_written(&self, register: Register, range: Range<usize>) -> bool {
        let mut writes = self.effects[range].iter().flat_map(|it| &it.writes);
        writes.any(|it| it.register.same_whole(register))
    }

    fn moves_stack(&self, index: usize) -> bool {
        self.is_written(self.function.architecture.stack_pointer(), index..index + 1)
    }

    /// The state before each instruction that can be reached, at the fixed point of `step`.
    fn flow_forward<State: Copy + PartialEq>(
        &self,
        at_entry: State,
        from_elsewhere: State,
        join: impl Fn(State, State) -> State,
        step: impl Fn(usize, State) -> State,
    ) -> Vec<Option<State>> {
        let mut states: Vec<Option<State>> = vec![None; self.effects.len()];
        let mut arrivals = vec![(self.function.entry, at_entry)];
        arrivals.extend(self.foreign_entries.iter().map(|&it| (it, from_elsewhere)));
        let mut pending = BTreeSet::new();
        loop {
            for (index, state) in arrivals.drain(..).filter(|it| it.0 < self.effects.len()) {
                let joined = states[index].map_or(state, |known| join(known, state));
                if states[index].replace(joined) != Some(joined) {
                    pending.insert(index);
                }
            }
            let Some((index, Some(state))) = pending.pop_first().map(|it| (it, states[it])) else {
                return states;
            };
            let after = step(index, state);
            arrivals.extend(
                self.successors(index)
                    .into_iter()
                    .flatten()
                    .map(|it| (it, after)),
            );
        }
    }
}

/// An indirect jump may lead to any label that is referred to.
fn foreign_entries(function: &Function, effects: &[Effects]) -> Vec<usize> {
    let mut entries = function.side_entries.clone();
    if effects.iter().any(|it| it.flow == Flow::IndirectJump) {
        entries.extend(function.barriers.iter().filter(|&&it| it != function.entry));
    }
    entries.into_iter().collect()
}
