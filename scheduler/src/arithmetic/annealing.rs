//! Searches among recipes: chains anneal side by side, and the worse ones are dropped in rounds.

use std::sync::atomic::Ordering;
use std::time::Instant;

use portwise_isa::{Chain, Instruction, RegisterId};
use portwise_models::Model;
use portwise_sim::{Location, Placed};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::frame::{Room, Stack};
use super::line::{Line, Place};
use super::recipe::Recipe;
use super::work::Work;
use super::{lowering, registers};
use crate::binding::MAX_BINDINGS;
use crate::catalog::Catalog;
use crate::index::TemplateId;
use crate::search::{Budget, Fluid, Progress, Search};

const ROUNDS: u32 = 24;
/// Chains are dropped until this many are left.
const SURVIVORS: usize = 4;
/// In cycles.
const HOT: f64 = 0.25;
const COLD: f64 = 0.02;
/// In cycles. The hardware has limits on fetching and decoding that no model has in full.
pub(crate) const INSTRUCTION_COST: f64 = 0.1;

/// What every version of one function has in common.
pub(super) struct Setting<'a> {
    pub model: &'a Model,
    pub room: Room,
    pub chains: &'a [Chain],
    /// The return, and what the caller does before the next call.
    pub ending: Vec<Instruction>,
}

/// A function without its return.
#[derive(Clone)]
pub(super) struct Version<'a> {
    pub work: &'a Work,
    pub lines: Vec<Line>,
    pub stack: Stack,
    pub cost: f64,
}

struct Walker<'a> {
    recipe: Recipe,
    now: Version<'a>,
    best: Version<'a>,
    meter: Meter<'a>,
    random: SmallRng,
    steps: u64,
}

/// The best version of each walker in each of the later rounds.
pub(super) fn run<'a>(
    setting: &'a Setting<'a>,
    starts: Vec<(&'a Work, Recipe)>,
    search: &Search,
) -> Vec<Version<'a>> {
    let (began, mut seeds) = (Instant::now(), SmallRng::seed_from_u64(search.seed));
    let start = |(work, recipe)| Walker::new(setting, work, recipe, seeds.random());
    let mut walkers = Vec::from_iter(starts.into_iter().filter_map(start));
    let (mut found, mut steps) = (Vec::new(), 0);
    for round in 0..ROUNDS {
        walkers.sort_by(|a, b| a.best.cost.total_cmp(&b.best.cost));
        let Some(leader) = walkers.first() else { break };
        let done = f64::from(round) / f64::from(ROUNDS);
        let cycles = leader.best.cost - INSTRUCTION_COST * leader.best.lines.len() as f64;
        (search.on_progress)(Progress {
            done,
            cycles,
            steps,
        });
        if round > 0 {
            walkers.truncate((3 * walkers.len() / 4).max(SURVIVORS));
        }
        let turns = walkers.len().div_ceil(rayon::current_num_threads()) as u32;
        let budget = match search.budget {
            Budget::Time(time) => {
                Budget::Time(time.saturating_sub(began.elapsed()) / (ROUNDS - round) / turns)
            }
            Budget::Steps(all) => Budget::Steps(all / u64::from(ROUNDS) / walkers.len() as u64),
        };
        let (temperature, stop) = (HOT * (COLD / HOT).powf(done), search.stop);
        let is_stopped = || stop.load(Ordering::Relaxed);
        walkers
            .par_iter_mut()
            .for_each(|it| it.walk(budget, temperature, is_stopped));
        steps += walkers
            .iter_mut()
            .map(|it| std::mem::take(&mut it.steps))
            .sum::<u64>();
        if 2 * round >= ROUNDS {
            found.extend(walkers.iter().map(|it| it.best.clone()));
        }
    }
    found.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    found.dedup_by(|a, b| a.lines == b.lines);
    found
}

impl<'a> Walker<'a> {
    fn new(setting: &'a Setting<'a>, work: &'a Work, recipe: Recipe, seed: u64) -> Option<Self> {
        let mut meter = Meter::new(setting)?;
        let now = meter.version(work, &recipe)?;
        let (best, random) = (now.clone(), SmallRng::seed_from_u64(seed));
        Some(Self {
            recipe,
            now,
            best,
            meter,
            random,
            steps: 0,
        })
    }

    fn walk(&mut self, budget: Budget, temperature: f64, is_stopped: impl Fn() -> bool) {
        let began = Instant::now();
        while !is_stopped()
            && match budget {
                Budget::Time(time) => began.elapsed() < time,
                Budget::Steps(steps) => self.steps < steps,
            }
        {
            self.steps += 1;
            let mut recipe = self.recipe.clone();
            recipe.change(self.now.work, &mut self.random);
            let limit = self.now.cost - temperature * self.random.random::<f64>().ln();
            let trial = self.meter.version(self.now.work, &recipe);
            if let Some(trial) = trial.filter(|it| it.cost <= limit) {
                if trial.cost < self.best.cost {
                    self.best = trial.clone();
                }
                (self.recipe, self.now) = (recipe, trial);
            }
        }
    }
}

/// Makes versions, and estimates their cycles.
struct Meter<'a> {
    setting: &'a Setting<'a>,
    catalog: Catalog<'a>,
    /// None for a line that the core cannot run.
    templates: FxHashMap<Line, Option<TemplateId>>,
    /// With the number of templates that it knows.
    fluid: (Fluid, usize),
    ending: Vec<Placed>,
}

impl<'a> Meter<'a> {
    fn new(setting: &'a Setting<'a>) -> Option<Self> {
        let mut catalog = Catalog::new(setting.model);
        let ending = setting
            .ending
            .iter()
            .map(|it| catalog.place_fixed(it, Location::default()).ok());
        Some(Self {
            setting,
            ending: ending.collect::<Option<_>>()?,
            fluid: (Fluid::new(&catalog), catalog.templates.len()),
            catalog,
            templates: FxHashMap::default(),
        })
    }

    fn version(&mut self, work: &'a Work, recipe: &Recipe) -> Option<Version<'a>> {
        let room = &self.setting.room;
        let body = registers::allocate(work, recipe, &lowering::lower(work, recipe), room)?;
        let (lines, stack) = room.enclose(body)?;
        let mut placed: Vec<_> = lines
            .iter()
            .map(|it| self.place(work, it))
            .collect::<Option<_>>()?;
        placed.extend(&self.ending);
        if self.fluid.1 != self.catalog.templates.len() {
            self.fluid = (Fluid::new(&self.catalog), self.catalog.templates.len());
        }
        let cost = self.fluid.0.cycles(&placed) + INSTRUCTION_COST * lines.len() as f64;
        Some(Version {
            work,
            lines,
            stack,
            cost,
        })
    }

    /// Lines that differ only in their registers and offsets share a template.
    fn place(&mut self, work: &Work, line: &Line) -> Option<Placed> {
        let (mut pattern, mut location) = (*line, Location::default());
        let (mut registers, mut count) = ([0; MAX_BINDINGS], 0);
        let mut bind = |register: &mut u8| {
            let known = registers[..count].iter().position(|it| it == register);
            registers[known.unwrap_or(count)] = *register;
            *register = known.unwrap_or(count) as u8;
            count += usize::from(known.is_none());
        };
        for place in pattern.places.iter_mut().flatten() {
            match place {
                Place::Register(register) | Place::Half(register) => bind(register),
                Place::Sum(base, index, _) => [base, index].into_iter().for_each(&mut bind),
                Place::Memory { base, offset, root } => {
                    let is_chained = |it: &&Chain| it.operand.number() == *root;
                    let same = self.setting.chains.iter().find(is_chained);
                    let group = same.map_or(*root, |it| it.result.number());
                    location.group = group.map_or(0, |it| u32::from(it) + 1);
                    location.offset = *offset;
                    bind(base);
                    (*offset, *root) = (
                        if i8::try_from(*offset).is_ok() {
                            8
                        } else {
                            128
                        },
                        None,
                    );
                }
                Place::Vector(_) | Place::Number(_) | Place::Static(_) => {}
            }
        }
        let template = *self.templates.entry(pattern).or_insert_with(|| {
            let instruction = pattern.instruction(work, |it| RegisterId::Virtual(it.into()))?;
            self.catalog.add(&instruction).ok()
        });
        Some(self.catalog.place(template?, registers, location))
    }
}
