//! The changes to one region of a function: what a scheduler proposes and `asm` writes.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use crate::{Function, Instruction, Region};

/// The changes to one region. Whatever no splice covers stays as it is written.
///
/// Control falls from each block into the next. So a label on an empty last block names the
/// region's head in the prologue, and the code after the region in the epilogue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// Goes before the loop's label and its alignment.
    pub prologue: Vec<Block>,
    pub splices: Vec<Splice>,
    /// Goes straight after the region's last instruction.
    pub epilogue: Vec<Block>,
    /// Its one splice runs to the function's end and has a frame of its own, for which unwind
    /// directives are written anew.
    pub replaces_frame: bool,
    label_count: u32,
}

/// New code for a range of a function's instructions. No barrier or unwind point may lie inside the
/// range, though one may stand at either end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Splice {
    pub range: Range<usize>,
    pub blocks: Vec<Block>,
}

/// A run of new code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// Stands before the first instruction.
    pub label: Option<LabelId>,
    /// One that keeps its `encoding` keeps its text too, and one with an `origin` its comments.
    pub instructions: Vec<Instruction>,
    /// Where the last instruction branches, in place of the target that it names. Any other branch
    /// keeps the spelling of its target.
    pub branches_to: Option<LabelId>,
    /// The label is the head of a loop, and gets the alignment that suits one.
    pub is_aligned: bool,
    /// By how many bytes the last instruction grows the frame, if the unwind table has to be told.
    pub frame_growth: Option<i64>,
}

/// A label that a rewrite adds. It has a meaning only in the rewrite that made it, and gets its
/// name when it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LabelId(u32);

/// Why a rewrite does not fit its region.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RewriteError {
    RegionOutsideFunction,
    /// The range is empty, overlaps another or lies outside the region.
    MisplacedSplice(Range<usize>),
    SpliceAcrossBarrier(Range<usize>),
    LabelPlacedTwice(LabelId),
    LabelNotPlaced(LabelId),
    /// The block that is to branch to this label does not end in a direct branch.
    NoBranchTo(LabelId),
}

impl Rewrite {
    /// A rewrite that adds no labels.
    pub fn straight(
        prologue: Vec<Instruction>,
        splices: Vec<Splice>,
        epilogue: Vec<Instruction>,
    ) -> Self {
        Self {
            prologue: Block::all_of(prologue),
            splices,
            epilogue: Block::all_of(epilogue),
            replaces_frame: false,
            label_count: 0,
        }
    }

    /// A label for one of this rewrite's blocks.
    pub fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count - 1)
    }

    /// The blocks of the prologue, of each splice and of the epilogue.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let spliced = self.splices.iter().flat_map(|splice| &splice.blocks);
        self.prologue.iter().chain(spliced).chain(&self.epilogue)
    }

    /// Whether it is well formed. That says nothing of what it computes.
    pub fn check(&self, function: &Function, region: &Region) -> Result<(), RewriteError> {
        if region.range.is_empty() || region.range.end > function.instructions.len() {
            return Err(RewriteError::RegionOutsideFunction);
        }
        self.check_splices(function, region)?;
        self.check_labels()
    }

    fn check_splices(&self, function: &Function, region: &Region) -> Result<(), RewriteError> {
        let mut ranges: Vec<_> = self.splices.iter().map(|each| each.range.clone()).collect();
        ranges.sort_by_key(|range| range.start);
        let mut free = region.range.start;
        for range in ranges {
            if range.is_empty() || range.start < free || range.end > region.range.end {
                return Err(RewriteError::MisplacedSplice(range));
            }
            let unwind_points = (!self.replaces_frame).then_some(&function.unwind_points);
            let mut fences = [&function.barriers].into_iter().chain(unwind_points);
            if fences.any(|points| points.range(range.start + 1..range.end).next().is_some()) {
                return Err(RewriteError::SpliceAcrossBarrier(range));
            }
            free = range.end;
        }
        Ok(())
    }

    fn check_labels(&self) -> Result<(), RewriteError> {
        let mut placed = BTreeSet::new();
        for label in self.blocks().filter_map(|block| block.label) {
            if !placed.insert(label) {
                return Err(RewriteError::LabelPlacedTwice(label));
            }
        }
        for block in self.blocks() {
            let target = block.instructions.last().and_then(Instruction::target);
            match block.branches_to {
                Some(label) if target.is_none() => return Err(RewriteError::NoBranchTo(label)),
                Some(label) if !placed.contains(&label) => {
                    return Err(RewriteError::LabelNotPlaced(label));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Splice {
    pub fn new(range: Range<usize>, blocks: Vec<Block>) -> Self {
        Self { range, blocks }
    }

    /// A splice that adds no labels.
    pub fn straight(range: Range<usize>, instructions: Vec<Instruction>) -> Self {
        Self::new(range, Block::all_of(instructions))
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

impl Block {
    pub fn new(instructions: Vec<Instruction>) -> Self {
        Self {
            instructions,
            ..Self::default()
        }
    }

    #[must_use]
    pub fn labelled(mut self, label: LabelId) -> Self {
        self.label = Some(label);
        self
    }

    #[must_use]
    pub fn branching_to(mut self, label: LabelId) -> Self {
        self.branches_to = Some(label);
        self
    }

    /// One block, or none for no instructions.
    fn all_of(instructions: Vec<Instruction>) -> Vec<Self> {
        Vec::from_iter((!instructions.is_empty()).then(|| Self::new(instructions)))
    }
}

impl fmt::Display for LabelId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for RewriteError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RegionOutsideFunction => formatter.write_str("it does not lie in its function"),
            Self::MisplacedSplice(_) => formatter
                .write_str("a stretch is empty, overlaps another or lies outside the region"),
            Self::SpliceAcrossBarrier(_) => {
                formatter.write_str("a stretch runs across a label or a directive")
            }
            Self::LabelPlacedTwice(label) => write!(formatter, "two blocks have new label {label}"),
            Self::LabelNotPlaced(label) => write!(formatter, "no block has new label {label}"),
            Self::NoBranchTo(label) => write!(
                formatter,
                "the block that goes to new label {label} does not end in a branch"
            ),
        }
    }
}

impl std::error::Error for RewriteError {}
