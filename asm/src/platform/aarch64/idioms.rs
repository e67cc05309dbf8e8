//! What AArch64 instructions mean for the code around them.

use portwise_isa::aarch64::{Mnemonic, mnemonic_of};

use super::code::word_of;
use crate::platform::decode::Seen;
use crate::platform::description::{Exclusive, Idioms, Operation};

pub(super) const IDIOMS: Idioms = Idioms {
    operation,
    is_conditional: |_| false,
    has_implicit_inputs: false,
    // An unknown instruction is taken to write every register, and no other writes over five.
    is_guesswork: |effects| effects.writes.len() > 5,
    // No division faults.
    divides: |_| false,
    undoes_frame: |_| false,
    needs_its_bytes: |_| false,
    exclusive,
    counter: None,
    frames: None,
};

fn operation(seen: &Seen) -> Operation {
    use Mnemonic::*;
    match mnemonic_of(&seen.instruction) {
        // It completes the address that an `adrp` began.
        Add if seen.step.immediate.is_some() => Operation::Copy,
        Add => Operation::Add,
        Adr | Adrp | Csel | Mov => Operation::Copy,
        Blr | Blraa | Blraaz | Blrab | Blrabz | Br | Braa | Braaz | Brab | Brabz | Ret => {
            Operation::Copy
        }
        mnemonic if mnemonic.is_load() || mnemonic.is_store() => Operation::Copy,
        _ => Operation::Other,
    }
}

fn exclusive(bytes: &[u8]) -> Option<Exclusive> {
    let word = word_of(bytes)?;
    // `casp` has the encoding that a pair of bytes or of halves would have.
    let is_swap = word >> 31 == 0 && word >> 21 & 1 == 1;
    (word >> 23 & 0x7f == 0b001_0000 && !is_swap).then_some(match word >> 22 & 1 {
        1 => Exclusive::Load,
        _ => Exclusive::Store,
    })
}
