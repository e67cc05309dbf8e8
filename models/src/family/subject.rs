//! One instruction's timing: its family's row, and what its operands add.

use portwise_isa::{Effects, Flow, Operand, Register, RegisterUse, Slot};

use super::Family;
use super::row::{End, Row};
use crate::look_up::{Setting, Tracking};
use crate::timing::{Decoding, Fusion, Input, Output, Role, Timing};

/// The cycles until an access has updated its base, unless the row says otherwise.
const BASE_LATENCY: u8 = 1;

/// An instruction, as far as it looks the same in every instruction set.
pub(crate) struct Subject<'a> {
    pub operands: &'a [Operand],
    /// A register that forms an address has the slot of a base or an index, even if it is implicit.
    pub effects: &'a Effects,
    /// The position of the first source among the operands.
    pub first_source: u8,
    pub tracking: Tracking,
}

impl Subject<'_> {
    pub fn timing<'a>(&self, family: &'a Family, row: &Row, setting: Setting) -> Timing<'a> {
        let load = self.effects.memory.iter().find(|each| each.reads);
        let uops = match &family.unit {
            Some(unit) if row.uops.is_empty() => &unit.uops,
            _ => &row.uops,
        };
        let slots = row.slots.unwrap_or(uops.len().max(1) as u8);
        let has_address = self.operands.iter().any(|each| each.address().is_some());
        let mut timing = Timing {
            family: &family.name,
            differs: family.differs.as_deref(),
            domain: family.domain,
            is_remote: family.is_remote,
            folds: row.folds,
            passes_flags: row.passes_flags,
            delays: family.delays,
            is_unrenamed: row.is_unrenamed,
            unit: family.unit.as_ref(),
            uops: uops.clone(),
            cycles: row.cycles.max(1),
            latency: row.latency,
            inputs: self.inputs(row),
            outputs: self.outputs(row),
            load_slack: (load.and_then(|load| load.operand))
                .map_or(0, |at| self.slack(row, Slot::Operand(at), None)),
            slots,
            is_move: row.is_move && setting.eliminates_moves && !has_address,
            forwards: row.forwards,
            is_first: row.is_first,
            pairing: row.pairing,
            fence: row.fence,
            ..self.surroundings(setting, row.has_full_address)
        };
        (timing.decoding.slots, timing.decoding.fusion) = (slots, row.fusion);
        timing
    }

    /// The accesses and the control flow, which no family states.
    pub fn surroundings(&self, setting: Setting, has_full_address: bool) -> Timing<'static> {
        let (accesses, set) = (setting.accesses, self.tracking.set);
        let Effects { memory, flow, .. } = self.effects;
        let load = memory.iter().find(|each| each.reads);
        let store = memory.iter().find(|each| each.writes);
        let tests_flags = *flow == Flow::Branch && !self.effects.flags_read.is_empty();
        Timing {
            load: load.map(|used| accesses.load(used, self.operands, set)),
            store: store.map(|used| accesses.store(used, self.operands, set, has_full_address)),
            slots: 1,
            decoding: Decoding {
                slots: 1,
                needs_fusion: tests_flags.then_some(Fusion::Signed),
                is_branch: *flow != Flow::Next,
                is_always_taken: !matches!(flow, Flow::Next | Flow::Branch),
                ..Decoding::default()
            },
            ..Timing::default()
        }
    }

    pub fn role(&self, used: &RegisterUse) -> Role {
        match used.slot {
            Slot::Base(_) | Slot::Index(_) if !self.effects.memory.is_empty() => Role::Address,
            _ => Role::Operand,
        }
    }

    /// The flags are implicit, and have no register.
    fn is_meant(&self, end: End, slot: Slot, register: Option<Register>) -> bool {
        match (end, slot) {
            (End::Operand(meant), Slot::Operand(at) | Slot::Element(at, _)) => at == meant,
            (End::First, Slot::Operand(at)) => at == self.first_source,
            (End::Base, Slot::Base(_)) => true,
            (End::Flags, Slot::Implicit) => register.is_none(),
            (End::Mask, Slot::Implicit) => {
                register.is_some_and(|it| self.tracking.set.mask_number(it).is_some())
            }
            (End::Implicit(meant), Slot::Implicit) => {
                register.is_some_and(|it| it.same_whole(meant))
            }
            _ => false,
        }
    }

    fn stated(&self, list: &[(End, u8)], slot: Slot, register: Option<Register>) -> Option<u8> {
        let found = list
            .iter()
            .find(|(end, _)| self.is_meant(*end, slot, register));
        found.map(|&(_, cycles)| cycles)
    }

    fn slack(&self, row: &Row, slot: Slot, register: Option<Register>) -> i16 {
        let stated = self.stated(&row.from, slot, register);
        stated.map_or(0, |cycles| i16::from(row.latency) - i16::from(cycles))
    }

    fn inputs(&self, row: &Row) -> Vec<Input> {
        let is_awaited = |used: &&RegisterUse| row.waits && used.slot == Slot::Operand(0);
        let awaited = self.effects.writes.iter().filter(is_awaited);
        let mut inputs = Vec::new();
        for used in self.effects.reads.iter().chain(awaited) {
            let (slot, register) = (used.slot, Some(used.register));
            let accumulates = row
                .accumulator
                .is_some_and(|end| self.is_meant(end, slot, register));
            let (role, slack) = match self.role(used) {
                Role::Address => (Role::Address, 0),
                _ if row.is_independent => continue,
                _ if accumulates => (Role::Accumulator, self.slack(row, slot, register)),
                role => (role, self.slack(row, slot, register)),
            };
            let pieces = self.tracking.pieces(used.register);
            inputs.extend(pieces.map(|storage| Input {
                storage,
                role,
                slack,
            }));
        }
        if !row.is_independent || !row.from.is_empty() {
            let (role, slack) = (Role::Operand, self.slack(row, Slot::Implicit, None));
            let groups = self.tracking.flag_groups(self.effects.flags_read);
            inputs.extend(groups.map(|storage| Input {
                storage,
                role,
                slack,
            }));
        }
        inputs
    }

    fn outputs(&self, row: &Row) -> Vec<Output> {
        let mut outputs = Vec::new();
        for used in &self.effects.writes {
            let role = self.role(used);
            let usual = if role == Role::Address {
                BASE_LATENCY
            } else {
                row.latency
            };
            let latency = self
                .stated(&row.to, used.slot, Some(used.register))
                .unwrap_or(usual);
            let pieces = self.tracking.pieces(used.register);
            outputs.extend(pieces.map(|storage| Output {
                storage,
                role,
                latency,
            }));
        }
        let role = Role::Operand;
        let latency = self
            .stated(&row.to, Slot::Implicit, None)
            .unwrap_or(row.latency);
        let groups = self.tracking.flag_groups(self.effects.flags_written);
        outputs.extend(groups.map(|storage| Output {
            storage,
            role,
            latency,
        }));
        outputs
    }
}
