//! Counts vector operations in the classes that the papers use.

use portwise_isa::Instruction;

/// The vector work of some code. Loads, stores, copies and general-register work are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operations {
    /// Fused ones too.
    pub multiplications: u32,
    /// Subtractions and roundings too.
    pub additions: u32,
    pub shifts: u32,
    pub logic: u32,
    pub permutations: u32,
    pub selects: u32,
}

impl Operations {
    pub fn count(instructions: &[Instruction]) -> Self {
        let mut counts = Self::default();
        for instruction in instructions {
            if let Some(count) = counts.class_of(&instruction.to_string()) {
                *count += 1;
            }
        }
        counts
    }

    pub fn total(self) -> u32 {
        self.multiplications
            + self.additions
            + self.shifts
            + self.logic
            + self.permutations
            + self.selects
    }

    /// A mnemonic starts with `v`, except on AArch64, where an operand does. A letter for the kind
    /// of lane may come before what it does.
    fn class_of(&mut self, text: &str) -> Option<&mut u32> {
        let stem = text
            .strip_prefix('v')
            .or((text.contains(" v") && text.contains('.')).then_some(text))?;
        let is = |starts: &[&str]| {
            let stems = [stem, stem.strip_prefix(['p', 's', 'u']).unwrap_or(stem)];
            stems
                .iter()
                .any(|stem| starts.iter().any(|start| stem.starts_with(start)))
        };
        Some(match () {
            () if is(&["mul", "mla", "mls", "fm", "fnm", "qdm"]) => &mut self.multiplications,
            () if is(&["add", "sub", "round", "neg", "abs", "sign"]) => &mut self.additions,
            () if is(&["sll", "srl", "sra", "shl", "shr", "rshr", "rsra"]) => &mut self.shifts,
            () if is(&["and", "or", "xor", "eor", "bic"]) => &mut self.logic,
            () if is(&["blendv", "bit", "bif", "bsl"]) => &mut self.selects,
            () if is(&["perm", "shuf", "unpck", "blend", "alignr", "insert", "movn"]) => {
                &mut self.permutations
            }
            () if is(&["trn", "swp", "ext", "zip", "uzp", "rev"]) => &mut self.permutations,
            () => return None,
        })
    }
}
