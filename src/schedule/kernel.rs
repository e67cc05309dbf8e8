//! A kernel over virtual registers, which becomes a whole function in a file of its own.

use std::path::Path;

use portwise_isa::{Function, Program};
use portwise_models::Model;
use portwise_scheduler::{Compiler, Search, Unroll};

use super::judge::{Choice, Judge};
use super::{ScheduleOptions, Scheduled};
use crate::check::{Admission, Verified, admit_kernel};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::predictor::Predictor;
use crate::search::Effort;

/// The kernel in the order in which it is written, which is what a result is compared with.
pub fn in_order(judge: Judge, program: &Program, options: &ScheduleOptions) -> Result<Verified> {
    let Predictor { model, file, .. } = judge.predictor;
    options.declared.check_for_kernel(file, &options.reserve)?;
    let allocated = Compiler::new(model).in_order(program)?;
    admit(program, &allocated.function).map_err(|cause| Error::in_file(file, cause))
}

pub fn schedule(judge: Judge, program: &Program, options: &ScheduleOptions) -> Result<Scheduled> {
    if options.unroll != Unroll::Never {
        judge.control.warn(
            "--unroll has no effect on a kernel; schedule its result to unroll that".to_owned(),
        );
    }
    let in_order = in_order(judge, program, options)?;
    let before = in_order.regions().to_vec();
    let mut entries = vec![(0, in_order)];
    entries.extend(finalists(
        judge,
        std::slice::from_ref(program),
        options.effort,
    )?);
    Scheduled::of(judge, options, &before, judge.improve(entries)?)
}

/// The fastest verified form of any of `programs`, which are ways to do one job, and its position.
pub fn build_program(
    model: &Model,
    programs: &[Program],
    effort: Effort,
    control: &Control,
) -> Result<Choice<usize>> {
    let file = Path::new(programs.first().map_or("", |it| &it.name));
    let judge = Judge {
        predictor: Predictor::new(model, file),
        measures: effort.measure,
        bench: None,
        control,
    };
    judge.choose(finalists(judge, programs, effort)?)
}

/// At least one; more only if hardware is to rank them.
fn finalists(judge: Judge, programs: &[Program], effort: Effort) -> Result<Vec<(usize, Verified)>> {
    let task = programs.first().map_or("", |program| &program.loop_name);
    let compile = |search: &Search| Compiler::new(judge.predictor.model).search(programs, search);
    let (mut accepted, mut refusal) = (Vec::new(), String::new());
    for compiled in effort.spend(task, judge.control, compile)? {
        match admit(&programs[compiled.program], &compiled.function) {
            Ok(verified) => accepted.push((compiled.program, verified)),
            Err(cause) => {
                judge
                    .control
                    .warn(format!("a schedule was set aside, because {cause}"));
                refusal = format!(": {cause}");
            }
        }
        if !effort.measure && judge.bench.is_none() && !accepted.is_empty() {
            break;
        }
    }
    match accepted.is_empty() {
        true => Err(Error::new(format!(
            "no schedule of `{task}` could be verified{refusal}"
        ))),
        false => Ok(accepted),
    }
}

fn admit(program: &Program, function: &Function) -> Admission {
    admit_kernel(
        program,
        portwise_asm::standalone(function, &program.constants).into_bytes(),
    )
}
