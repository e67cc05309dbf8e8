//! Loops can share instructions, and a line can be rewritten only once.

use std::ops::RangeInclusive;

use super::candidate::Located;
use crate::input::instructions;
use crate::output;

/// Leaves out, with a warning, each region that shares an instruction with an earlier one.
pub fn disjoint(regions: Vec<Located>) -> Vec<Located> {
    let mut kept: Vec<Located> = Vec::new();
    for region in regions {
        match kept.iter().find(|earlier| overlap(earlier, &region)) {
            Some((_, earlier)) => output::warn(format!(
                "`{}` shares code with `{}`, so it is not scheduled; --loop chooses it",
                region.1.name, earlier.name
            )),
            None => kept.push(region),
        }
    }
    kept
}

/// Addresses repeat from section to section, and one line can make several loops, so both must meet.
fn overlap(first: &Located, second: &Located) -> bool {
    let meet = |a: &RangeInclusive<u64>, b: &RangeInclusive<u64>| {
        a.start() <= b.end() && b.start() <= a.end()
    };
    extent(first)
        .zip(extent(second))
        .is_some_and(|(a, b)| a.iter().zip(&b).all(|(a, b)| meet(a, b)))
}

/// A region's addresses and its source lines.
fn extent((function, region): &Located) -> Option<[RangeInclusive<u64>; 2]> {
    let code = instructions(function, region);
    let (first, last) = (code.first()?, code.last()?);
    let addresses = first.encoding.as_ref()?.address..=last.encoding.as_ref()?.address;
    let lines = first.origin.as_ref()?.line.into()..=last.origin.as_ref()?.line.into();
    Some([addresses, lines])
}
