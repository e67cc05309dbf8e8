//! Writes a source again with some of its instructions replaced, and all else as it was.
//!
//! The n-th new instruction of a stretch takes the place of the n-th old one, so labels, directives
//! and blank lines stay where they are. A line that holds several statements is broken up only if
//! one of them changes.

mod again;
mod layout;
mod plan;

use std::ops::Range;

use portwise_isa::{Function, Instruction, Region};

use self::layout::{Edits, Layout};
use crate::{Error, Result, Unit};

/// New instructions for a range of a function's. No barrier or unwind point may lie inside the
/// range, though one may stand at either end.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub range: Range<usize>,
    /// One that keeps its `encoding` keeps its text too, and one with an `origin` its comments.
    pub instructions: Vec<Instruction>,
}

/// The changes to one region. Whatever no stretch covers stays as it is written.
#[derive(Clone, Debug)]
pub struct Replacement<'a> {
    pub function: &'a Function,
    pub region: &'a Region,
    /// Goes before the loop's label and its alignment.
    pub prologue: Vec<Instruction>,
    pub stretches: Vec<Stretch>,
    /// Goes straight after the region's last instruction.
    pub epilogue: Vec<Instruction>,
}

impl Unit {
    /// The file's bytes with the replacements made, in its own syntax, encoding and line ends.
    /// A macro is written out where a replacement touches its use.
    pub fn rewrite(&self, replacements: &[Replacement]) -> Result<Vec<u8>> {
        let rewritten = || {
            let module = &self.modules[0];
            let (source, dialect) = module
                .source
                .as_ref()
                .and_then(|source| Some((source, source.dialect?)))
                .ok_or_else(|| {
                    Error::new(
                        "only assembly source can be rewritten, and this is an object or a listing",
                    )
                })?;
            let layout = Layout::new(source, dialect);
            let mut edits = Edits::default();
            for replacement in replacements {
                plan::add(module, &layout, replacement, &mut edits)?;
            }
            Ok(source.files[0].encode(&layout.render(&edits)?))
        };
        rewritten().map_err(|error: Error| error.in_file(&self.name))
    }
}
