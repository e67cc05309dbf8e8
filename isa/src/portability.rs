//! What has to hold on every core of an architecture, beside other threads.

use crate::{Effects, Instruction};

/// Assembly does not mark its atomics, so any access of up to this many bytes may be one.
pub const WIDEST_ATOMIC_BYTES: u32 = 8;

/// In what order other threads may see one thread's plain accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryModel {
    /// As written, except that a load may come before an earlier store.
    TotalStoreOrder,
    /// As written only for one address, along a dependency, or across a barrier instruction.
    Weak,
}

impl Instruction {
    /// Whether its access of this many bytes may be an atomic one. On AArch64 a pair of general
    /// registers may be: some cores load and store it whole, and all do each half.
    pub fn may_be_atomic(&self, bytes: u32) -> bool {
        #[cfg(feature = "aarch64")]
        if let (crate::Opcode::Aarch64(_), [first, ..]) = (self.opcode, &self.operands[..])
            && !crate::aarch64::is_vector(first)
        {
            return true;
        }
        bytes <= WIDEST_ATOMIC_BYTES
    }

    /// [`Self::effects`], and those of what other cores take the instruction for.
    pub fn effects_on_any_core(&self) -> Effects {
        let mut effects = self.effects();
        if self.depends_on_core() {
            // The older meanings may leave the destination as it was.
            let kept = effects.writes.clone();
            (effects.reads).retain(|read| kept.iter().all(|write| write.slot != read.slot));
            effects.reads.extend(kept);
        }
        effects
    }
}
