//! What a file shows about each of its functions.
//!
//! One survey of a module finds the pinned instructions and the frozen stretches of all its
//! functions, by place. Asking about one function then only looks its instructions up.

mod addresses;
mod arithmetic;
mod exclusives;
mod labels;
mod pads;
mod red_zone;
mod survey;
mod territory;
mod tied;

use portwise_isa::Freeze;

pub(crate) use survey::Survey;
pub(crate) use territory::Territory;

use self::red_zone::RedZone;
use crate::code::Module;
use crate::error::Result;

pub(crate) fn survey_module(module: &Module) -> Result<Survey> {
    let territory = Territory::new(module)?;
    let mut survey = Survey::default();
    let mut red_zone = RedZone::default();
    let mut offsets = arithmetic::Offsets::new(&territory);
    let mut values = addresses::Analysis::new(&territory);
    let mut dispatchers = labels::Dispatchers::default();
    module.sweep(|seen| {
        tied::pin(&mut survey, &territory, &seen)?;
        exclusives::pin(&mut survey, &territory, &seen)?;
        offsets.check(&mut survey, &seen)?;
        values.note(&seen);
        dispatchers.note(&territory, &seen);
        red_zone.note(&territory, &seen);
        Ok(())
    })?;
    survey.uses_red_zone = red_zone.is_used && module.image.has_standard_abi;
    arithmetic::check_fields(&mut survey, &territory)?;
    values.run(&mut survey)?;
    dispatchers.pin_named(&mut survey, &territory)?;
    pads::pin(&mut survey, &territory)?;
    for range in &module.tables().unread {
        survey.freeze_range(&territory, range.clone(), &Freeze::UnreadTables);
    }
    Ok(survey)
}
