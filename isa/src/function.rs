//! Functions as control-flow graphs over a flat list of instructions, and regions of them.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::{Architecture, Flow, Instruction};

/// A name for a position in a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    pub index: usize,
}

/// The code that a symbol reaches, in address order, or a bare block.
/// Positions are indices into `instructions`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    pub architecture: Architecture,
    pub instructions: Vec<Instruction>,
    /// Where the function's own symbol points.
    pub entry: usize,
    /// Where code outside the function may also enter, in an unknown state.
    pub side_entries: BTreeSet<usize>,
    pub labels: Vec<Label>,
    /// Nothing may cross the point before each of these instructions: a label there is global or
    /// referenced, or a preprocessor conditional or a change of assembler state lies there.
    pub barriers: BTreeSet<usize>,
    /// A `.cfi` or other unwind directive stands before each of these instructions.
    pub unwind_points: BTreeSet<usize>,
    /// Instructions that fall through to something other than the next one in the list.
    /// The last instruction does so without being listed.
    pub open_ends: BTreeSet<usize>,
    /// The function is global and nothing in its file calls it, so that its entry and its returns
    /// follow the ABI: System V on x86-64, AAPCS on ARM. The loader can be told to count Windows' too.
    pub follows_abi: bool,
    /// The code may be for Windows, which keeps nothing below the stack pointer.
    pub lacks_red_zone: bool,
}

impl Function {
    /// A bare block: everything is unknown before it and live after it.
    pub fn block(name: &str, architecture: Architecture, instructions: Vec<Instruction>) -> Self {
        Self {
            name: name.to_owned(),
            architecture,
            barriers: instructions
                .iter()
                .filter_map(|each| each.target()?.index)
                .collect(),
            instructions,
            entry: 0,
            side_entries: BTreeSet::new(),
            labels: Vec::new(),
            unwind_points: BTreeSet::new(),
            open_ends: BTreeSet::new(),
            follows_abi: false,
            lacks_red_zone: false,
        }
    }

    /// Where control can go from the instruction at `index`, whose flow is `flow`.
    /// `None` is a way out of the function other than a return or a trap.
    pub fn successors(&self, index: usize, flow: Flow) -> Vec<Option<usize>> {
        let is_open = index + 1 == self.instructions.len() || self.open_ends.contains(&index);
        let next = (!is_open).then_some(index + 1);
        let target = self.instructions[index]
            .target()
            .and_then(|target| target.index);
        match flow {
            Flow::Next | Flow::Call | Flow::System => vec![next],
            Flow::Jump => vec![target],
            Flow::Branch => vec![next, target],
            Flow::IndirectJump => vec![None],
            Flow::Return | Flow::Trap => Vec::new(),
        }
    }
}

/// The stretch of a function that a command works on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub name: String,
    pub range: Range<usize>,
    /// The last instruction branches back to the first.
    pub is_loop: bool,
}
