//! From a file to a faster one that has been proved to do the same.

mod advice;
mod bench;
mod heeded;
mod judge;
mod jury;
mod kernel;
mod overlap;
mod pick;
mod reasons;
mod regions;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

pub use judge::Choice;
use judge::{Judge, Ranking};
pub use kernel::build_program;
use portwise_asm::Loaded;
use portwise_isa::{Instruction, Syntax};
use portwise_models::Model;
use portwise_reports::{Assuming, Regions, Rescheduled, Schedule, SourceLine, Unrolled};
use portwise_scheduler::{Budget, Unroll};
use rayon::prelude::*;
use regions::{Contest, Terms};

use crate::check::{Original, Scope, Verified, admit_kernel};
use crate::control::Control;
use crate::cpu;
use crate::declared::{self, Declared};
use crate::error::{Error, Result};
use crate::input::{self, Input, Located};
use crate::predictor::{Extras, Predictor};
use crate::search::Effort;
use crate::source::Source;
use crate::source_lines;

/// What [`schedule`] may assume, and how hard it tries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScheduleOptions {
    /// A built-in model's name, or the path of a model file. By default, this machine's core.
    pub cpu: Option<String>,
    /// Promises about the code.
    pub declared: Declared,
    /// Registers that keep exactly the use that the source gives them.
    pub reserve: Vec<String>,
    /// The budget, the seed, and whether hardware has the last word.
    pub effort: Effort,
    /// What the report's predictions hold.
    pub extras: Extras,
    /// Whether loops may be unrolled and pipelined, which adds branches on their trip counts.
    pub unroll: Unroll,
    /// By how many bytes a loop, or a function that is written anew, may grow the stack frame.
    pub max_stack: u32,
    /// Look for options that would help the regions that stay above their bounds.
    pub hints: bool,
    /// Pairs `OUT:IN`: each call of a function without a loop takes in `IN` what the last gave in `OUT`.
    pub chain: Vec<String>,
    /// A shell command that builds the file named by `PORTWISE_CANDIDATE`, runs it and prints its
    /// time. It ranks the input and the best schedules.
    pub bench: Option<String>,
}

impl Default for ScheduleOptions {
    fn default() -> Self {
        Self {
            cpu: None,
            declared: Declared::default(),
            reserve: Vec::new(),
            effort: Effort::default(),
            extras: Extras::default(),
            unroll: Unroll::Never,
            max_stack: 1024,
            hints: true,
            chain: Vec::new(),
            bench: None,
        }
    }
}

/// The text to write, and what it gained.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scheduled {
    /// The whole file.
    pub verified: Verified,
    /// Each region before and after.
    pub report: Regions<Rescheduled>,
    /// For each region as it came in, the lines of C, C++ or Rust that it came from.
    pub source_lines: Vec<Vec<SourceLine>>,
}

/// Rewrites the regions of an assembly source, or a kernel over virtual registers, to take fewer
/// cycles. A region that cannot be improved or proved stays as it is, with a note in the report.
///
/// The [crate's front page](crate) has an example.
pub fn schedule(
    source: &Source,
    options: &ScheduleOptions,
    control: &Control,
) -> Result<Scheduled> {
    let began = Instant::now();
    with_judge(source, options, control, |judge, loaded| match loaded {
        Loaded::Kernel(program) => kernel::schedule(judge, &program, options),
        Loaded::Unit(unit) => {
            let input = rewritable(unit, source, control)?;
            if source.label.is_some() {
                // With the one loop that was asked for left alone, there would be nothing to do.
                let mut regions = input.regions.iter();
                regions.try_for_each(|it| judge.cycles(it).map(drop))?;
            }
            let mut scheduled = schedule_file(judge, &input, options, began)?;
            source_lines::add_to_schedule(&mut scheduled, &input, source.is_compiled());
            Ok(scheduled)
        }
    })
}

/// Verifies rewrites of `source` that were made elsewhere, and keeps the best, or else the source.
/// One that is not equivalent is left out with a warning, and the result is `None` if all are.
pub fn pick(
    source: &Source,
    candidates: &[PathBuf],
    options: &ScheduleOptions,
    control: &Control,
) -> Result<Option<Scheduled>> {
    with_judge(source, options, control, |judge, loaded| match loaded {
        Loaded::Kernel(program) => {
            let in_order = kernel::in_order(judge, &program, options)?;
            let admit = |text| admit_kernel(&program, text);
            pick::best(judge, in_order, candidates, options, admit)
        }
        Loaded::Unit(unit) => {
            let input = rewritable(unit, source, control)?;
            let original = Original::new(&input, &options.declared)?;
            let admit = |text| original.admit(text, None, Scope::File);
            pick::best(judge, original.unchanged()?, candidates, options, admit)
        }
    })
}

fn with_judge<T>(
    source: &Source,
    options: &ScheduleOptions,
    control: &Control,
    work: impl FnOnce(Judge, Loaded) -> Result<T>,
) -> Result<T> {
    let named = cpu::named(options.cpu.as_deref(), control)?;
    let loaded = source.load_any(named.as_ref().map(Model::architecture))?;
    let (architecture, syntax) = match &loaded {
        Loaded::Kernel(program) => (program.architecture, Syntax::Att),
        Loaded::Unit(unit) => (unit.architecture(), unit.syntax()),
    };
    let model = named.map_or_else(|| cpu::usual(architecture, control), Ok)?;
    let chains = &declared::chains(&options.chain, architecture)?;
    let judge = Judge {
        predictor: Predictor {
            syntax,
            chains,
            ..Predictor::new(&model, source.path())
        },
        measures: options.effort.measure,
        bench: options.bench.as_deref(),
        control,
    };
    work(judge, loaded)
}

fn rewritable(unit: portwise_asm::Unit, source: &Source, control: &Control) -> Result<Input> {
    let (mut input, path) = (Input::select_leniently(unit, source)?, source.path());
    if !input.unit.is_source() {
        let error = Error::in_file(path, "only an assembly source can be rewritten");
        return Err(
            error.help("give the file that this was assembled from, or the compiler's `-S` output")
        );
    }
    if input.regions.is_empty() {
        control.warn(format!(
            "{} has no instructions, so it stays as it is",
            path.display()
        ));
    }
    input.regions = overlap::disjoint(input.regions, control);
    Ok(input)
}

fn schedule_file(
    judge: Judge,
    input: &Input,
    options: &ScheduleOptions,
    began: Instant,
) -> Result<Scheduled> {
    let original = Original::new(input, &options.declared)?;
    let architecture = input.unit.architecture();
    let terms = Terms {
        original: &original,
        reserved: declared::registers("--reserve", &options.reserve, architecture)?,
        unroll: options.unroll,
        most_stack: options.max_stack,
        chains: judge.predictor.chains,
    };
    let for_hints = options.hints.then(|| options.effort.share(advice::SHARE));
    let effort = match options.effort.budget {
        Budget::Time(_) if options.hints => options.effort.share(1.0 - advice::SHARE),
        _ => options.effort,
    };
    let mut contests = regions::search_all(judge, &terms, effort, began)?;
    let verified = match judge.bench {
        Some(_) => jury::decide_by_bench(judge, &original, &mut contests)?,
        None => jury::decide(judge, &original, &mut contests)?,
    };
    let mut scheduled = Scheduled::new(judge, options, &input.regions, verified)?;
    for (index, contest) in contests.iter().enumerate() {
        scheduled.notes(index).splice(0..0, contest.notes());
        scheduled.add(index, contest.ranking.clone());
        let winner = contest
            .finalists
            .front()
            .filter(|it| it.rewrite.replaces_frame);
        if let Some(growth) = winner.map(|it| it.frame_growth).filter(|&it| it > 0) {
            scheduled.report.regions[index].stack_growth = Some(growth);
        }
        if options.extras.timeline {
            scheduled.trace(index, input, contest);
        }
    }
    advice::advise(
        judge,
        &terms,
        &contests,
        &mut scheduled.report.regions,
        for_hints,
    )?;
    Ok(scheduled)
}

impl Scheduled {
    fn new(
        judge: Judge,
        options: &ScheduleOptions,
        before: &[Located],
        verified: Verified,
    ) -> Result<Self> {
        let predictor = Predictor {
            extras: options.extras,
            ..judge.predictor
        };
        let is_cancelled = judge.control.is_cancelled();
        let compare = |(index, (before, after)): (usize, (&Located, &Located))| {
            let mut schedule = match predictor.predict(&before.0, &before.1) {
                Ok(same)
                    if input::instructions(&before.0, &before.1)
                        == input::instructions(&after.0, &after.1) =>
                {
                    Schedule::between(same.clone(), same)
                }
                Ok(before) => Schedule::between(before, predictor.predict(&after.0, &after.1)?),
                Err(_) => Schedule::unpredicted(input::describe(
                    &before.0,
                    &before.1,
                    predictor.model.name(),
                )),
            };
            schedule.verified = true;
            schedule
                .notes
                .extend(is_cancelled.then(|| "the search was interrupted".to_owned()));
            let mut report = Rescheduled::from(Assuming::new(schedule, verified.assumes(index)));
            if let Some(recast) = verified.recast(index) {
                report.stack_growth = Some(recast.frame_growth).filter(|&it| it > 0);
                if let Some(passes) = recast.passes {
                    report.set_unrolled(Unrolled::new(passes, recast.passes_ahead + 1));
                }
            }
            Ok(report)
        };
        let pairs = before.par_iter().zip(verified.regions()).enumerate();
        let regions = pairs.map(compare).collect::<Result<_>>()?;
        Ok(Self {
            verified,
            report: Regions { regions },
            source_lines: Vec::new(),
        })
    }

    fn of<Label>(
        judge: Judge,
        options: &ScheduleOptions,
        before: &[Located],
        choice: Choice<Label>,
    ) -> Result<Self> {
        let mut scheduled = Self::new(judge, options, before, choice.verified)?;
        scheduled.add(choice.main_region, choice.ranking);
        Ok(scheduled)
    }

    /// Ties the instructions of a region's result to those of the input, and those to their macros.
    fn trace(&mut self, index: usize, input: &Input, contest: &Contest) {
        let (function, region) = &input.regions[index];
        let before = input::instructions(function, region);
        let after = contest
            .finalists
            .front()
            .map_or(before, |it| &it.instructions);
        // One line may make many instructions, but each has a copy of its text to itself.
        let identity = |it: &Instruction| Some(Arc::as_ptr(&it.origin.as_ref()?.text).cast::<u8>());
        let positions: HashMap<_, _> = before.iter().map(identity).zip(0..).collect();
        let counterpart = |it| positions.get(&Some(identity(it)?)).copied();
        let report = &mut self.report.regions[index];
        report.counterparts = after.iter().map(counterpart).collect();
        report.macro_lines = input.unit.macro_lines(function, before);
    }

    fn notes(&mut self, region: usize) -> &mut Vec<String> {
        &mut self.report.regions[region].result.notes
    }

    fn add(&mut self, region: usize, ranking: Ranking) {
        self.report.regions[region].result.measured = ranking.measured;
        self.notes(region).extend(ranking.note);
    }
}
