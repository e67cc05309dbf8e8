//! A region's schedule, with the form that it took and what could make it faster.

use std::ops::{Deref, DerefMut};

use serde::Serialize;

use crate::{Assuming, Regions, Schedule};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rescheduled {
    #[serde(flatten)]
    pub schedule: Assuming<Schedule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unrolled: Option<Unrolled>,
    /// By how many bytes the stack frame is larger while the region runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_growth: Option<u32>,
    /// Best first. None if nobody looked for any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Vec<Hint>>,
    /// For each instruction of the result, the position of the one that it was made from.
    #[serde(skip)]
    pub counterparts: Vec<Option<usize>>,
    /// For each instruction of the input that comes from a macro, its line in the macro.
    #[serde(skip)]
    pub macro_lines: Vec<Option<u32>>,
}

/// The figures of an unrolled loop are still for one pass of the input's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unrolled {
    /// How many of the input's passes one pass makes.
    pub passes: u32,
    /// How many are under way at once. One means no pipelining.
    pub stages: u32,
}

/// Options that would help, if what they declare is true.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Hint {
    /// As on the command line.
    pub option: String,
    pub why: String,
    /// What a short search with them reached, predicted.
    pub cycles: f64,
}

impl Unrolled {
    pub fn new(passes: u32, stages: u32) -> Self {
        Self { passes, stages }
    }
}

impl Hint {
    pub fn new(option: String, why: String, cycles: f64) -> Self {
        Self {
            option,
            why,
            cycles,
        }
    }

    pub(crate) fn in_words(&self) -> String {
        let cycles = crate::text::figure(self.cycles);
        format!(
            "{} reaches {cycles} cycles in a short search: {}",
            self.option, self.why
        )
    }
}

impl From<Assuming<Schedule>> for Rescheduled {
    fn from(schedule: Assuming<Schedule>) -> Self {
        Self {
            schedule,
            unrolled: None,
            stack_growth: None,
            hints: None,
            counterparts: Vec::new(),
            macro_lines: Vec::new(),
        }
    }
}

impl Rescheduled {
    /// Takes the result's figures to be those of an unrolled loop, and divides them accordingly.
    pub fn set_unrolled(&mut self, unrolled: Unrolled) {
        let Schedule {
            cycles_after,
            bounds,
            idle_slots,
            ..
        } = &mut self.schedule.result;
        let figures = [
            cycles_after,
            &mut bounds.ports,
            &mut bounds.front_end,
            &mut bounds.latency,
        ];
        for figure in figures
            .into_iter()
            .chain(idle_slots.0.iter_mut().map(|it| &mut it.1))
        {
            *figure /= f64::from(unrolled.passes);
        }
        self.unrolled = Some(unrolled);
    }

    /// Labelled statements about its form, and its hints.
    pub(crate) fn statements(&self) -> Vec<(&'static str, String)> {
        let unrolled = self.unrolled.map(|Unrolled { passes, stages }| {
            let at_once = crate::style::count(passes as usize, "iteration");
            let staged = match stages {
                1 => String::new(),
                _ => format!(", pipelined in {stages} stages"),
            };
            (
                "Unrolled",
                format!("{at_once} at a time{staged}; the input's loop makes the last few"),
            )
        });
        let stack = self.stack_growth.map(|bytes| {
            (
                "Stack",
                format!("{bytes} more bytes while it runs, in which its data stays behind"),
            )
        });
        let hints = self
            .hints
            .iter()
            .flatten()
            .map(|it| ("Hint", it.in_words()));
        unrolled.into_iter().chain(stack).chain(hints).collect()
    }
}

impl Deref for Rescheduled {
    type Target = Assuming<Schedule>;

    fn deref(&self) -> &Self::Target {
        &self.schedule
    }
}

impl DerefMut for Rescheduled {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.schedule
    }
}

impl Regions<Schedule> {
    pub(crate) fn as_rescheduled(&self) -> Regions<Rescheduled> {
        let regions = self
            .untracked()
            .regions
            .into_iter()
            .map(Into::into)
            .collect();
        Regions { regions }
    }
}
