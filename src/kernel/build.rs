//! From a kernel's name to its files: choose options, prove bounds, schedule and verify.

use std::path::{Path, PathBuf};

use portwise_isa::{Operand, Program};
use portwise_kernels::{Definition, Kernel, Options, Routine, SourceFile};
use portwise_models::Model;
use portwise_reports::{KernelBuild, KernelLoop};
use portwise_verify::bounds;
use rayon::prelude::*;

use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::Located;
use crate::predictor::Predictor;
use crate::schedule::{self, Choice};
use crate::search::Effort;
use crate::{cpu, files};

/// Which design of a kernel to build, for which core, and how hard to search.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuildOptions {
    /// Each is `CHOICE=VALUE` or a preset. The search covers the choices that they leave open.
    pub settings: Vec<String>,
    /// By default this machine's core, or the kernel's own if it is for another architecture.
    pub cpu: Option<String>,
    /// The budget, which the kernel's loops share.
    pub effort: Effort,
}

/// A kernel under one set of options, with its bounds proved.
struct Candidate {
    options: Options,
    kernel: Kernel,
    limb_bits: f64,
}

/// A kernel that is ready to be scheduled: all that can be found wrong sooner has been ruled out.
pub struct Plan {
    pub(super) definition: &'static Definition,
    model: Model,
    candidates: Vec<Candidate>,
    effort: Effort,
}

/// A scheduled and verified kernel.
#[non_exhaustive]
pub struct Built {
    /// Its options, and the cycles of its loops.
    pub report: KernelBuild,
    pub(super) definition: &'static Definition,
    pub(super) loops: Vec<Located>,
    files: Vec<SourceFile>,
}

/// Finds a built-in kernel, proves its limb bounds, and sees that the core can run it.
pub fn plan(name: &str, options: &BuildOptions, control: &Control) -> Result<Plan> {
    let definition = super::catalog::find(name)?;
    let usual = match definition.architecture.instruction_set().is_host() {
        true => "native",
        false => definition.cpu,
    };
    let model = cpu::model(options.cpu.as_deref().unwrap_or(usual), control)?;
    let candidates = proven_candidates(definition, &options.settings.join(","))?;
    let routines = candidates.iter().flat_map(|each| &each.kernel.routines);
    let mut instructions = routines.flat_map(|routine| &routine.program.step);
    if let Err(cause) = instructions.try_for_each(|each| model.supports(each)) {
        let error = Error::new(format!("{name} does not run on {}: {cause}", model.name()));
        return Err(error.help(format!("it needs --cpu {} or later", definition.cpu)));
    }
    Ok(Plan {
        definition,
        model,
        candidates,
        effort: options.effort,
    })
}

/// The option sets to search that agree with `settings`. If none can be used, the first says why.
fn proven_candidates(definition: &Definition, settings: &str) -> Result<Vec<Candidate>> {
    let prove = |options: Options| -> Result<Candidate> {
        let kernel = definition.build(&options)?;
        let mut largest = 0;
        for routine in &kernel.routines {
            let proof = bounds::prove(&routine.program, &routine.contract).map_err(|failure| {
                Error::new(format!(
                    "the limb bounds of {} cannot be proved with {options}: {failure}",
                    definition.name
                ))
            })?;
            let ranges = proof.limbs.iter().flatten();
            largest = ranges.fold(largest, |most, range| {
                most.max(*range.end()).max(-range.start())
            });
        }
        Ok(Candidate {
            options,
            kernel,
            limb_bits: (largest as f64).log2(),
        })
    };
    let mut tried: Vec<_> = definition
        .candidates(settings)?
        .into_par_iter()
        .map(prove)
        .collect();
    if tried.iter().any(Result::is_ok) {
        tried.retain(Result::is_ok);
    }
    tried.into_iter().collect()
}

impl Plan {
    /// Schedules and verifies it.
    ///
    /// The hottest loop decides among the option sets, and the kernel's other loops follow it.
    pub fn build(mut self, control: &Control) -> Result<Built> {
        let hottest = |candidate: &Candidate| candidate.kernel.routines[0].program.clone();
        let programs: Vec<_> = self.candidates.iter().map(hottest).collect();
        let first = self.search_for(&programs, &self.candidates[0].kernel, 0, control)?;
        let Candidate {
            options,
            kernel,
            limb_bits,
        } = self.candidates.swap_remove(first.label);
        let mut built = Built {
            report: KernelBuild {
                kernel: self.definition.name.to_owned(),
                entry_point: self.definition.entry_point(),
                options: options.to_string(),
                option_sets: programs.len(),
                limb_bits,
                ..KernelBuild::default()
            },
            definition: self.definition,
            loops: Vec::new(),
            files: kernel.sources.clone(),
        };
        self.add(&mut built, &kernel.routines[0], first)?;
        for (index, routine) in kernel.routines.iter().enumerate().skip(1) {
            let programs = std::slice::from_ref(&routine.program);
            let scheduled = self.search_for(programs, &kernel, index, control)?;
            self.add(&mut built, routine, scheduled)?;
        }
        // Now that the frames are known, the entry point need clear no more than those.
        let frames = built.loops.iter().map(frame_bytes);
        let spill_bytes = frames.max().unwrap_or(0);
        let entry = self.definition.entry_file(&kernel.routines, spill_bytes);
        for file in built.files.iter_mut().filter(|it| it.name == entry.name) {
            file.text.clone_from(&entry.text);
        }
        Ok(built)
    }

    /// Each of a kernel's loops gets a share of the budget in proportion to the work that it does.
    /// A companion function makes other numbers of passes, so then only a loop's length counts.
    fn search_for(
        &self,
        programs: &[Program],
        kernel: &Kernel,
        routine: usize,
        control: &Control,
    ) -> Result<Choice<usize>> {
        let is_alone = self.definition.interface.companions.is_empty();
        let work = |routine: &Routine| {
            let passes = if is_alone { routine.passes } else { 1 };
            f64::from(passes) * routine.program.step.len() as f64
        };
        let fraction =
            work(&kernel.routines[routine]) / kernel.routines.iter().map(work).sum::<f64>();
        let effort = self.effort.share(fraction);
        schedule::build_program(&self.model, programs, effort, control)
    }

    fn add(&self, built: &mut Built, routine: &Routine, scheduled: Choice<usize>) -> Result<()> {
        let predictor = Predictor::new(&self.model, Path::new(routine.file));
        let in_order = portwise_scheduler::allocate_in_order(&self.model, &routine.program)?;
        let before = predictor.predict(&in_order.function, &in_order.region)?;
        let (function, region) = &scheduled.verified.regions()[0];
        let after = predictor.predict(function, region)?;
        built.report.regions.push(KernelLoop {
            region: portwise_reports::Region {
                file: Some(routine.file.to_owned()),
                line: None,
                ..after.region
            },
            passes: routine.passes,
            cycles_before: before.cycles,
            cycles_after: after.cycles,
            bounds: after.bounds,
            verified: true,
            measured_cycles: scheduled.ranking.measured.map(|it| it.cycles_after),
        });
        let banner = format!(
            "/* Written by portwise {} for {}.\n   kernel emit {} --option '{}' */\n\n",
            env!("CARGO_PKG_VERSION"),
            self.model.name().replace("*/", ""),
            built.report.kernel,
            built.report.options,
        );
        built.files.push(SourceFile {
            name: routine.file.to_owned(),
            text: banner + &String::from_utf8_lossy(scheduled.verified.bytes()),
        });
        built.loops.push((function.clone(), region.clone()));
        Ok(())
    }
}

/// The room that a scheduled routine makes for its spills, by lowering the stack pointer.
fn frame_bytes((function, region): &Located) -> usize {
    let stack_pointer = Operand::from(function.architecture.stack_pointer());
    let entry = function.instructions[..region.range.start].iter();
    let moves = entry.filter(|each| each.operands.first() == Some(&stack_pointer));
    let amount = |operand: &Operand| match operand {
        Operand::Immediate(amount) => amount.unsigned_abs() as usize,
        _ => 0,
    };
    moves.flat_map(|each| &each.operands).map(amount).sum()
}

impl Built {
    /// Writes its header, C and assembly files into `folder`, and gives their paths.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let folder = folder.as_ref();
        files::create_folder(folder)?;
        let paths: Vec<_> = self
            .files
            .iter()
            .map(|file| folder.join(&file.name))
            .collect();
        paths
            .iter()
            .try_for_each(|path| files::check_writable(path))?;
        for (path, file) in paths.iter().zip(&self.files) {
            files::write(path, &file.text)?;
        }
        Ok(paths)
    }
}
