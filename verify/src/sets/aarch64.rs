//! AArch64.

use portwise_isa::aarch64::{self, Feature};
use portwise_isa::{Evaluator, Fault, Instruction, Register, RegisterClass};

use super::{Extension, Mask, Set};

pub(super) struct Aarch64;

impl Set for Aarch64 {
    fn register_name(&self, register: Register) -> String {
        match (register.class, register.number()) {
            (RegisterClass::Vector, Some(number)) => format!("v{number}"),
            _ => self.view_name(register.view(0, 8)),
        }
    }

    fn view_name(&self, register: Register) -> String {
        aarch64::register_name(register).unwrap_or_default()
    }

    fn extensions(&self, instruction: &Instruction) -> Vec<Extension> {
        let feature =
            aarch64::opcode_of(instruction).and_then(|it| it.feature(&instruction.operands));
        let has_vectors = instruction.operands.iter().any(aarch64::is_vector);
        let optional = feature.filter(|&it| it != Feature::Neon);
        let optional = optional.map(|it| Extension::Named(it.name()));
        optional
            .into_iter()
            .chain(has_vectors.then_some(Extension::Neon))
            .collect()
    }

    fn implied(&self, _: &[Extension]) -> Vec<Extension> {
        Vec::new()
    }

    /// Libraries choose among them at run time.
    fn is_local(&self, extension: Extension) -> bool {
        extension != Extension::Neon
    }

    fn folds_memory(&self) -> bool {
        false
    }

    fn mask(&self, _: &Instruction) -> Option<Mask> {
        None
    }

    fn quotient(&self, _: &Instruction) -> Option<Register> {
        None
    }

    fn commutes(&self, _: &Instruction) -> bool {
        false
    }

    fn program_counter(&self, address: u64) -> u64 {
        address
    }

    fn fill_or_copy(
        &self,
        _: &mut Evaluator,
        _: &Instruction,
        _: u64,
    ) -> Option<Result<(), Fault>> {
        None
    }
}
