//! A kernel over virtual registers, which becomes a whole function in a file of its own.

use std::fs;
use std::path::Path;

use portwise_isa::{Program, Syntax};
use portwise_models::Model;
use portwise_reports::{MeasuredChange, Schedule};

use super::{Args, DEFAULT_TIME, Outcomes};
use crate::error::{Error, Result};
use crate::output;
use crate::prediction::{Extras, Predictor};
use crate::search::{self, Built, race, scheduler_error};

/// The kernel in the order in which it is written is what the result is compared with.
pub fn schedule(args: &Args, path: &Path, program: &Program, model: &Model) -> Result<Outcomes> {
    if !args.reserve.is_empty()
        || args.declarations.resolve(program.architecture)? != Default::default()
    {
        return Err(Error::in_file(
            path,
            "a kernel declares what it needs in its own text, not by options",
        ));
    }
    let predictor = |extras| Predictor {
        model,
        file: path,
        syntax: Syntax::Att,
        extras,
    };
    let in_order =
        portwise_scheduler::allocate_in_order(model, program).map_err(scheduler_error)?;
    let source = portwise_asm::standalone(&in_order.function, &program.constants);
    let mut contenders =
        vec![search::verified(program, 0, source)?.map_err(|cause| Error::in_file(path, cause))?];
    if args.pick.is_empty() {
        contenders.push(search::build_program(
            model,
            std::slice::from_ref(program),
            &args.search,
            args.search.budget(DEFAULT_TIME),
        )?);
    }
    for candidate in &args.pick {
        let source = fs::read_to_string(candidate)
            .map_err(|error| Error::in_file(candidate, format!("cannot read: {error}")))?;
        match search::verified(program, 0, source)
            .unwrap_or_else(|error| Err(error.diagnostic().cause.clone()))
        {
            Ok(built) => contenders.push(built),
            Err(cause) => output::warn(format!("{} is left out: {cause}", candidate.display())),
        }
    }
    let has_candidate = contenders.len() > 1;
    let predict = |built: Built| {
        Ok((
            predictor(Extras::default())
                .predict(&built.function, &built.region)?
                .cycles,
            built,
        ))
    };
    let mut contenders: Vec<(f64, Built)> =
        contenders.into_iter().map(predict).collect::<Result<_>>()?;
    let limit = contenders[0].0;
    contenders.retain(|(cycles, _)| *cycles <= limit);
    let mut winner = (0..contenders.len())
        .min_by(|&a, &b| contenders[a].0.total_cmp(&contenders[b].0))
        .unwrap_or(0);
    let mut measured: Option<MeasuredChange> = None;
    if args.search.measure {
        let fastest = race(
            &contenders
                .iter()
                .map(|(_, built)| (&*built.function, &built.region))
                .collect::<Vec<_>>(),
        )?;
        (winner, measured) = (
            fastest.index,
            Some(super::candidate::measured_change(&fastest)),
        );
    }
    let [before, after] = [0, winner].map(|index| {
        predictor(args.extras()).predict(&contenders[index].1.function, &contenders[index].1.region)
    });
    let text = has_candidate.then(|| contenders.swap_remove(winner).1.source.into_bytes());
    Ok(Outcomes {
        text,
        regions: vec![Schedule {
            measured,
            ..Schedule::between(before?, after?)
        }],
    })
}
