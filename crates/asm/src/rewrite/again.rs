//! Loads a rewritten source as the original was loaded, and finds the same code in it.

use std::ops::Range;
use std::sync::Arc;

use portwise_isa::{Function, Region};

use crate::code::{Built, Module};
use crate::image::Place;
use crate::markers::marked;
use crate::{Error, Input, Result, Unit, load};

impl Unit {
    /// Loads `bytes` as if they were this unit's file, with the same options. No file is changed.
    pub fn reload(&self, bytes: &[u8]) -> Result<Unit> {
        let mut options = self.options.clone();
        options.architecture = Some(self.architecture());
        load(
            Input::Bytes {
                name: &self.name,
                bytes,
            },
            &options,
        )
    }

    /// What a function and a region of `original` have become in this rewrite of it. A loop's
    /// region is the loop alone, without its prologue and epilogue.
    pub fn find_again(
        &self,
        original: &Unit,
        function: &Function,
        region: &Region,
    ) -> Result<(Arc<Function>, Region)> {
        let (old, new) = (&original.modules[0], &self.modules[0]);
        let lost = || {
            Error::new(format!("`{}` is not in the rewritten file", region.name))
                .in_file(&self.name)
        };
        let old_root = old.root_of(function)?;
        let built = new.function(same_root(old, new, old_root)?.ok_or_else(lost)?)?;
        if let Some(fault) = built.fault {
            return Err(fault);
        }
        let range = if region.is_loop {
            same_loop(function, &built.function, region)
        } else if region.range.len() == function.instructions.len() {
            Some(0..built.addresses.len())
        } else {
            same_mark(old, &old.function(old_root)?, new, &built, region)?
        };
        let region = Region {
            range: range.ok_or_else(lost)?,
            ..region.clone()
        };
        Ok((built.function, region))
    }
}

impl Module {
    /// Where a function that came from this module starts.
    pub(super) fn root_of(&self, function: &Function) -> Result<Place> {
        let encoding = function
            .instructions
            .get(function.entry)
            .and_then(|entry| entry.encoding.as_ref());
        let root = encoding.and_then(|encoding| {
            let mut places = (0..self.image.sections.len()).map(|section| Place {
                section,
                address: encoding.address,
            });
            places.find(|&place| {
                self.image
                    .bytes_from(place)
                    .is_some_and(|bytes| bytes.starts_with(&encoding.bytes))
                    && self.name_at(place) == function.name
            })
        });
        root.ok_or_else(|| Error::new(format!("`{}` did not come from this file", function.name)))
    }
}

/// A rewrite adds no functions, so one goes by its number if it has no name.
fn same_root(old: &Module, new: &Module, root: Place) -> Result<Option<Place>> {
    let (old_map, new_map) = (old.map()?, new.map()?);
    let number = old_map.roots.iter().position(|each| each.place == root);
    Ok(
        match number.filter(|_| old_map.roots.len() == new_map.roots.len()) {
            Some(number) => Some(new_map.roots[number].place),
            None => old
                .image
                .symbol_before(root)
                .and_then(|symbol| new_map.landing(new.image.symbol(&symbol.name)?.place)),
        },
    )
}

/// Nor does it add branches.
fn same_loop(old: &Function, new: &Function, region: &Region) -> Option<Range<usize>> {
    let earlier = old.instructions.get(..region.range.end.checked_sub(1)?)?;
    let number = earlier
        .iter()
        .filter(|each| each.target().is_some())
        .count();
    let mut branches = new
        .instructions
        .iter()
        .enumerate()
        .filter_map(|(index, each)| Some((index, each.target()?)));
    let (last, target) = branches.nth(number)?;
    target
        .index
        .filter(|&head| head <= last)
        .map(|head| head..last + 1)
}

fn same_mark(
    old: &Module,
    before: &Built,
    new: &Module,
    after: &Built,
    region: &Region,
) -> Result<Option<Range<usize>>> {
    let mut pairs = marked(old)?.into_iter().zip(marked(new)?);
    Ok(pairs.find_map(|(mut old, mut new)| {
        old.range_in(before)
            .filter(|range| *range == region.range)?;
        new.range_in(after)
    }))
}
