//! From an image's bytes to functions.

mod decode;
mod function;
mod loops;
mod operands;
mod scan;

use std::sync::OnceLock;

pub(crate) use function::Built;
pub(crate) use loops::{innermost_loops, loop_at};
pub(crate) use operands::LITERAL;
pub(crate) use scan::Map;

use crate::Result;
use crate::image::Image;
use crate::source::Source;

/// One object, with its source if it has one.
#[derive(Debug)]
pub(crate) struct Module {
    pub image: Image,
    pub source: Option<Source>,
    map: OnceLock<Result<Map>>,
}

impl Module {
    pub(crate) fn new(image: Image, source: Option<Source>) -> Self {
        Self {
            image,
            source,
            map: OnceLock::new(),
        }
    }

    /// Made on first use, since most members of an archive are never looked at.
    pub(crate) fn map(&self) -> Result<&Map> {
        let map = self
            .map
            .get_or_init(|| Map::new(&self.image, self.source.as_ref()));
        map.as_ref().map_err(Clone::clone)
    }
}
