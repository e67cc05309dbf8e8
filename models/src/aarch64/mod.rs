//! The look-up for AArch64 instructions.

mod property;

use std::sync::Arc;

use portwise_isa::aarch64::{self, Feature};
use portwise_isa::{Architecture, Instruction};
use serde::Deserialize;
use toml::Table;

use crate::error::{Fault, Flaw};
use crate::family::{Families, FamilyText, Subject};
use crate::look_up::{Context, LookUp, Miss, Reader, Setting, Tracking};
use crate::timing::{Role, Timing};
use property::Property;

pub(crate) const READER: Reader = Reader {
    keys: &["family", "extensions", "early_addresses"],
    read,
};

const TRACKING: Tracking = Tracking {
    set: Architecture::Aarch64.instruction_set(),
    vector_pieces: 1,
    least_whole_bytes: 0,
    splits_carry: false,
};

#[derive(Debug)]
struct Timings {
    families: Families<Property>,
    features: Vec<Feature>,
    has_early_addresses: bool,
}

#[derive(Deserialize)]
struct Text {
    #[serde(default)]
    family: Vec<FamilyText>,
    extensions: String,
    /// An address is needed a cycle before an addition's operands would be.
    #[serde(default)]
    early_addresses: bool,
}

fn read(table: Table, context: &Context) -> Result<Arc<dyn LookUp>, Fault> {
    let text: Text = table.try_into()?;
    let feature =
        |name| Feature::from_name(name).ok_or_else(|| Flaw::unknown("extension", name).near(name));
    let features = text.extensions.split_whitespace().map(feature);
    Ok(Arc::new(Timings {
        features: features.collect::<Result<_, _>>()?,
        families: Families::read(text.family, context)?,
        has_early_addresses: text.early_addresses,
    }))
}

impl LookUp for Timings {
    fn timing(&self, setting: Setting, instruction: &Instruction) -> Result<Timing<'_>, Miss> {
        let opcode = aarch64::opcode_of(instruction).ok_or(Miss::Architecture)?;
        let operands = &instruction.operands;
        if let Some(lacking) = opcode
            .feature(operands)
            .filter(|it| !self.features.contains(it))
        {
            return Err(Miss::Extension(lacking.name().to_owned()));
        }
        let holds = |property: &Property| property.holds(opcode, operands);
        let found = self.families.find([opcode.mnemonic.name()], holds);
        let (family, row) = found.ok_or(Miss::Instruction)?;
        let mut effects = instruction.effects();
        // The effects give no extent where they cannot express the address.
        for access in &mut effects.memory {
            access.bytes = aarch64::transfer_bytes(opcode, operands);
        }
        let subject = Subject {
            operands,
            effects: &effects,
            first_source: 1,
            tracking: TRACKING,
        };
        let mut timing = subject.timing(family, row, setting);
        if self.has_early_addresses {
            // A base that is written back comes from that early stage, and so is on time.
            let inputs = timing
                .inputs
                .iter_mut()
                .filter(|it| it.role == Role::Address);
            inputs.for_each(|it| it.slack = -1);
            let outputs = timing
                .outputs
                .iter_mut()
                .filter(|it| it.role == Role::Address);
            outputs.for_each(|it| it.latency = it.latency.saturating_sub(1));
        }
        Ok(timing)
    }

    fn length(&self, _: &Instruction) -> Option<usize> {
        Some(4)
    }
}
