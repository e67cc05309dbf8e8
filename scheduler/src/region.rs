//! Rescheduling a region of a user's function.

mod anew;
mod hindrances;
mod layout;
mod liftings;
mod recast;
mod tournament;

use std::time::Instant;

pub use hindrances::{Barrier, Hindrance, Unrollable};
use layout::Layout;
use liftings::Liftings;
use portwise_isa::{
    Chain, Function, Instruction, Promises, Region, Register, Rewrite, Surroundings,
};
use portwise_models::Model;
use recast::Drafter;
pub use recast::Shape;

use crate::arithmetic::Arithmetic;
use crate::catalog::Catalog;
use crate::facts::Facts;
use crate::lift::Freedom;
use crate::search::{Budget, Search};
use crate::{Failure, target};

/// The share of a search that goes to the loop in its place, when it may be unrolled too.
const SHARE_IN_PLACE: f64 = 0.2;
/// Unrolling adds code and branches, so it has to gain this much more.
const UNROLLING_COST: f64 = 1.01;

/// Whether a loop may make several passes at once, and start later ones early.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unroll {
    /// No branch is added.
    #[default]
    Never,
    /// Each pass of the new loop makes this many.
    By(u32),
    /// The search chooses how many.
    Auto,
}

/// What has been derived from one function, for any number of searches in it.
pub struct Rescheduler<'f> {
    facts: Facts<'f>,
    promises: &'f Promises,
    reserved: &'f [Register],
    unroll: Unroll,
    most_stack: u32,
    chains: &'f [Chain],
}

/// A candidate replacement for a region. It has not been verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proposal {
    pub rewrite: Rewrite,
    /// The whole region with the splices made, or the unrolled loop.
    pub instructions: Vec<Instruction>,
    /// Predicted, for one pass of the source's loop.
    pub cycles: f64,
    /// Present if the loop is unrolled.
    pub shape: Option<Shape>,
    /// By how many bytes the frame is larger while the region runs.
    pub frame_growth: u32,
    /// For a function that is written anew: the bytes of its own values that it puts on the stack.
    pub spilled_bytes: u32,
}

impl<'f> Rescheduler<'f> {
    /// The `reserved` registers keep exactly the use that the source gives them.
    pub fn new(
        function: &'f Function,
        surroundings: &'f Surroundings,
        promises: &'f Promises,
        reserved: &'f [Register],
    ) -> Self {
        Self {
            facts: Facts::derive(function, surroundings, promises),
            promises,
            reserved,
            unroll: Unroll::Never,
            most_stack: 0,
            chains: &[],
        }
    }

    #[must_use]
    pub fn unrolling(self, unroll: Unroll) -> Self {
        Self { unroll, ..self }
    }

    /// Lets a loop grow the frame by up to this many bytes while it runs.
    #[must_use]
    pub fn with_stack(self, most_stack: u32) -> Self {
        Self { most_stack, ..self }
    }

    /// Has each call of a function without a loop wait for the call before it.
    #[must_use]
    pub fn chained(self, chains: &'f [Chain]) -> Self {
        Self { chains, ..self }
    }

    /// Whether other threads are taken into account in a region, since it may have atomic accesses.
    pub fn shares_memory(&self, region: &Region) -> bool {
        Layout::of(self, region).shares_memory()
    }

    /// Searches for faster forms of a region, and returns the best first. They may be no faster than it.
    pub fn search(
        &self,
        model: &Model,
        region: &Region,
        search: &Search,
    ) -> Result<Vec<Proposal>, Failure> {
        let arithmetic = region
            .is_call(self.facts.function)
            .then(|| Arithmetic::of(&self.facts, self.promises, self.reserved, self.most_stack));
        match arithmetic.flatten() {
            Some(arithmetic) => self.search_both_ways(model, (region, &arithmetic), search),
            None => self.search_as_written(model, region, search),
        }
    }

    /// Among orders and registers for the instructions that the region has, and their equivalents.
    fn search_as_written(
        &self,
        model: &Model,
        region: &Region,
        search: &Search,
    ) -> Result<Vec<Proposal>, Failure> {
        let began = Instant::now();
        let (catalog, layout) = (&mut Catalog::new(model), &Layout::of(self, region));
        let drafter = Drafter::new(layout, self.most_stack).ok();
        let unrolled = drafter.as_ref().and_then(|drafter| {
            let trips = drafter.check_unrolling().ok()?;
            let shapes = tournament::shapes(self.unroll, region.range.len(), trips);
            (!shapes.is_empty()).then_some((drafter, shapes))
        });
        let share = if unrolled.is_some() {
            SHARE_IN_PLACE
        } else {
            1.0
        };
        let mut proposals = tournament::in_part(search, 0.0..share, 1, |search| {
            let is_late =
                || matches!(search.budget, Budget::Time(time) if 8 * began.elapsed() > time);
            let mut liftings = self.lift_in_place(catalog, layout, drafter.as_ref(), is_late)?;
            liftings.search(catalog, search, began)
        })?;
        if let Some((drafter, shapes)) = unrolled {
            let found = tournament::in_part(search, share..1.0, 1, |search| {
                tournament::hold(catalog, (layout, drafter), &shapes, search)
            })?;
            proposals.truncate(search.finalists.div_ceil(4));
            proposals.extend(
                found
                    .into_iter()
                    .map(|(cost, it)| (cost * UNROLLING_COST, it)),
            );
            proposals.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let best = proposals.into_iter().map(|(_, proposal)| proposal);
        Ok(best.take(search.finalists).collect())
    }

    fn lift_in_place<'l>(
        &self,
        catalog: &mut Catalog,
        layout: &'l Layout<'l>,
        drafter: Option<&Drafter>,
        is_late: impl Fn() -> bool,
    ) -> Result<Liftings<'l>, Failure> {
        let mut liftings = Liftings::new(layout);
        // Only a recast loop sets a register aside for pointing at slots.
        let abilities = target::idioms(self.facts.function.architecture).abilities();
        let can_respill = abilities.scratch_pointer.is_none();
        for freedom in [Freedom::Rename, Freedom::Respill, Freedom::Reorder] {
            // Lifting a very long region takes time too, and one way in is enough.
            if !liftings.is_empty() && is_late() || freedom == Freedom::Respill && !can_respill {
                continue;
            }
            let problem = layout.problem(catalog, layout.stretches.clone(), freedom)?;
            liftings.add(catalog, problem, Vec::new());
        }
        for (prologue, body) in layout.rotations(catalog) {
            let problem = layout.problem(catalog, vec![body], Freedom::Respill)?;
            liftings.add(catalog, problem, prologue);
        }
        let wants_room =
            |it: &&Drafter| self.most_stack > 0 && (!can_respill || it.lacks_registers());
        for draft in drafter
            .filter(wants_room)
            .map_or(Vec::new(), Drafter::in_place)
        {
            liftings.add_recast(catalog, draft);
        }
        Ok(liftings)
    }
}
