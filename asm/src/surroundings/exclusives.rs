//! The code between an exclusive load and its store, where one more access may fail the store for ever.

use std::collections::BTreeMap;

use portwise_isa::{Flow, Pin};

use super::survey::Survey;
use super::territory::Territory;
use crate::error::Result;
use crate::image::Place;
use crate::platform::{Exclusive, Seen};

/// The manual promises progress only for 32 instructions, so this leaves a wide margin.
const MOST_VISITED: usize = 1024;

/// If `load` is an exclusive load, pins every instruction on a way from it to an exclusive store.
pub(super) fn pin(survey: &mut Survey, territory: &Territory, load: &Seen) -> Result<()> {
    let kind = |place| (territory.platform.idioms.exclusive)(territory.image.bytes_from(place)?);
    if kind(load.place) != Some(Exclusive::Load) {
        return Ok(());
    }
    let mut decoder = territory.image.decoder();
    let mut predecessors: BTreeMap<Place, Vec<Place>> = BTreeMap::new();
    let (mut pending, mut leading) = (std::collections::VecDeque::from([load.place]), Vec::new());
    while let Some(place) = pending
        .pop_front()
        .filter(|_| predecessors.len() < MOST_VISITED)
    {
        let Some(step) = decoder.step(place)? else {
            continue;
        };
        let target = step.destination().filter(|_| step.flow != Flow::Call);
        let target = target.and_then(|it| territory.map.landing(it));
        for next in territory.map.next(place, &step).into_iter().chain(target) {
            let before = predecessors.entry(next).or_default();
            before.push(place);
            match kind(next) {
                Some(Exclusive::Store) => leading.push(next),
                None if before.len() == 1 => pending.push_back(next),
                _ => {}
            }
        }
    }
    while let Some(place) = leading.pop() {
        survey.pin(place, Pin::Exclusive);
        if place != load.place {
            leading.extend(predecessors.remove(&place).into_iter().flatten());
        }
    }
    Ok(())
}
