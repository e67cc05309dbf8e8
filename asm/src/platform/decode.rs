//! What decoding gives, whatever the instruction set.

use portwise_isa::{Fetched, Flow, Instruction};

use crate::error::Result;
use crate::image::{Fixup, Place};

/// What an operand refers to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reference<'a> {
    Direct(Place),
    /// A relocation, and the distance of the value from its symbol.
    Linked(&'a Fixup, i64),
}

impl Reference<'_> {
    pub(crate) fn place(self) -> Option<Place> {
        match self {
            Self::Direct(place) => Some(place),
            Self::Linked(fixup, offset) => Some(fixup.place?.plus(offset)),
        }
    }
}

/// What following the control flow needs to know of an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step<'a> {
    pub length: u64,
    pub flow: Flow,
    pub is_filler: bool,
    /// It may jump to a computed address, perhaps under a condition.
    pub dispatches: bool,
    /// The length of an entry in the table that follows it, for ARM's `tbb` and `tbh`.
    pub table_entry: Option<u8>,
    pub target: Option<Reference<'a>>,
    pub address: Option<Reference<'a>>,
    /// The address is accessed and not just computed.
    pub accesses_address: bool,
    pub immediate: Option<Reference<'a>>,
}

impl Step<'_> {
    pub(crate) fn falls_through(&self) -> bool {
        matches!(
            self.flow,
            Flow::Next | Flow::Branch | Flow::Call | Flow::System
        )
    }

    pub(crate) fn destination(&self) -> Option<Place> {
        self.target?.place()
    }
}

/// An instruction of the module.
pub(crate) struct Seen<'a> {
    pub place: Place,
    pub step: Step<'a>,
    pub instruction: Instruction,
}

impl Seen<'_> {
    pub(crate) fn end(&self) -> Place {
        self.place.plus(self.step.length as i64)
    }
}

/// Decodes an image, with its relocations applied. Bytes that are no instruction give None.
pub(crate) trait DecodeImage<'a> {
    fn step(&mut self, place: Place) -> Result<Option<Step<'a>>>;

    /// The instruction, with placeholders for what its step refers to.
    fn instruction(&mut self, place: Place) -> Result<Option<(Step<'a>, Instruction)>>;

    fn seen(&mut self, place: Place) -> Result<Option<Seen<'a>>> {
        Ok(self.instruction(place)?.map(|(step, instruction)| Seen {
            place,
            step,
            instruction,
        }))
    }
}

pub(crate) type Decoder<'a> = Box<dyn DecodeImage<'a> + 'a>;

/// One instruction, whose reference has yet to be named.
pub(crate) struct Decoded {
    pub instruction: Instruction,
    pub length: usize,
    /// The address that a direct branch goes to, or that a pc-relative operand means.
    pub reference: Option<u64>,
}

/// Decodes the start of some bytes that need no relocation. Those that are no instruction give None.
pub(crate) trait DecodeBytes: std::panic::UnwindSafe + std::panic::RefUnwindSafe {
    /// An instruction of the bare block `name`.
    fn in_block(&mut self, bytes: &[u8], address: u64, name: &str) -> Option<Decoded>;

    /// An instruction of a linked program. `address` includes the mode bit.
    fn in_program(&mut self, bytes: &[u8], address: u64) -> Option<Fetched>;
}

/// Bytes that are no instruction.
pub(crate) struct Undecodable {
    /// How many of them are to blame.
    pub length: usize,
    pub is_cut_short: bool,
    /// The extension that they belong to, if it is refused as a whole.
    pub extension: Option<&'static str>,
}
