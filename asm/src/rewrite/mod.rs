//! Writes a source again with some of its instructions replaced, and all else as it was.
//!
//! The n-th new instruction of a splice takes the place of the n-th old one, so labels, directives
//! and blank lines stay where they are. A line that holds several statements is broken up only if
//! one of them changes.

mod again;
mod disturbance;
mod edits;
mod fit;
mod labels;
mod layout;
mod placement;
mod plan;
mod revision;
mod spelling;

use self::edits::Edits;
use self::layout::Layout;
use self::plan::Plans;
use crate::error::{Error, Result};
use crate::unit::Unit;

pub use fit::Rewritten;
pub use revision::Revision;

impl Unit {
    /// The file's bytes with the rewrites made, in its own syntax, encoding and line ends.
    /// A macro is written out where a rewrite touches its use. New labels get local names that
    /// occur nowhere in the file.
    pub fn revise(&self, revisions: &[Revision]) -> Result<Vec<u8>> {
        let rewritten = || {
            let layout = self.layout()?;
            let mut plans = Plans::new(&self.modules[0], &layout);
            let mut edits = Edits::default();
            for (number, &revision) in revisions.iter().enumerate() {
                edits.merge(&plans.edits(number, revision)?, layout.source)?;
            }
            Ok(layout
                .source
                .files
                .main()
                .encoding
                .encode(&layout.render(&edits)?.text))
        };
        rewritten().map_err(|error: Error| error.in_file(&self.name))
    }

    fn layout(&self) -> Result<Layout<'_>> {
        let source = self.modules[0].source.as_ref();
        let layout = source.and_then(|source| Some(Layout::new(source, source.dialect?)));
        layout.ok_or_else(|| {
            let cause = "only assembly source can be rewritten, and this is an object or a listing";
            Error::new(cause).in_file(&self.name)
        })
    }
}
