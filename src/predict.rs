//! The cycles of each region of some code, on one core or several.

use std::path::Path;

use portwise_asm::Loaded;
use portwise_isa::{Architecture, Origin, Program, Syntax};
use portwise_models::Model;
use portwise_reports::{Predictions, SourceLine, Standing};
use portwise_scheduler::Compiler;
use rayon::prelude::*;

use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::{Input, Located};
use crate::predictor::{Extras, Predictor};
use crate::source::Source;
use crate::{cpu, particulars, source_lines};

/// The cores to predict for, and how much to work out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PredictOptions {
    /// Built-in models' names, or the paths of model files. By default, this machine's core.
    pub cpus: Vec<String>,
    /// What every prediction holds. One that stands alone always has its causes.
    pub extras: Extras,
    /// Pairs `OUT:IN`: each call of a function without a loop takes in `IN` what the last gave in `OUT`.
    pub chain: Vec<String>,
}

/// What could be predicted, and why the rest could not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predicted {
    /// For each region, a prediction for each core.
    pub report: Predictions,
    /// One for each region and core that is missing from the report.
    pub failures: Vec<Error>,
    /// What each core's model has been held against.
    pub standings: Vec<Standing>,
    /// For each prediction in the report, the lines of C, C++ or Rust that its region came from.
    pub source_lines: Vec<Vec<SourceLine>>,
}

/// Predicts the cycles that one iteration of each region takes, and says what limits it.
///
/// ```
/// use portwise::{Control, PredictOptions, Source};
///
/// let source = Source::text("chain.s", "top: imul %rax, %rax\n dec %rcx\n jnz top\n");
/// let mut options = PredictOptions::default();
/// options.cpus = vec!["haswell".into()];
/// let predicted = portwise::predict(&source, &options, &Control::new())?;
/// assert_eq!(predicted.report.regions[0][0].cycles, 3.0);
/// # Ok::<(), portwise::Error>(())
/// ```
pub fn predict(source: &Source, options: &PredictOptions, control: &Control) -> Result<Predicted> {
    let named = named_models(&options.cpus, control)?;
    let unit = match source.load_any(named.first().map(Model::architecture))? {
        Loaded::Unit(unit) => unit,
        Loaded::Kernel(program) => {
            let models = or_usual(named, program.architecture, control)?;
            return predict_kernel(source, &program, &models, options.extras);
        }
    };
    let input = Input::select(unit, source)?;
    let models = or_usual(named, input.unit.architecture(), control)?;
    let (place, origins) = ((source.path(), input.unit.syntax()), input.source_origins());
    let chains = crate::declared::chains(&options.chain, input.unit.architecture())?;
    Ok(predict_all(
        (place, &chains),
        &input.regions,
        &origins,
        &models,
        options.extras,
    ))
}

/// A kernel has no cycles until it has registers, which it gets for each core with nothing moved.
fn predict_kernel(
    source: &Source,
    program: &Program,
    models: &[Model],
    mut extras: Extras,
) -> Result<Predicted> {
    const NOTE: &str = "this is the kernel in the order in which it is written, with registers allocated and any spills added; `portwise schedule` reorders it";
    for (asked, own, what) in [
        (&source.symbol, &program.name, "function"),
        (&source.label, &program.loop_name, "loop"),
    ] {
        if let Some(asked) = asked.as_ref().filter(|it| *it != own) {
            return Err(Error::in_file(
                source.path(),
                format!("the kernel has no {what} `{asked}`"),
            ));
        }
    }
    extras.causes |= models.len() == 1;
    let (mut cores, mut failures) = (Vec::new(), Vec::new());
    for model in models {
        let predictor = Predictor {
            extras,
            ..Predictor::new(model, source.path())
        };
        let allocated = Compiler::new(model).in_order(program).map_err(Error::from);
        match allocated.and_then(|it| predictor.predict(&it.function, &it.region)) {
            Ok(mut prediction) => {
                prediction.notes.push(NOTE.to_owned());
                cores.push(prediction);
            }
            Err(error) => failures.push(error),
        }
    }
    let report = Predictions {
        regions: Vec::from_iter((!cores.is_empty()).then_some(cores)),
        in_full: false,
    };
    Ok(Predicted {
        report,
        failures,
        standings: models.iter().map(cpu::standing).collect(),
        source_lines: Vec::new(),
    })
}

/// As [`predict`], for machine code in hexadecimal. It is x86-64's unless a core says otherwise.
pub fn predict_hex(hex: &str, options: &PredictOptions, control: &Control) -> Result<Predicted> {
    let models = models_for_bytes(&options.cpus, control)?;
    let (function, region) = portwise_asm::decode_hex(hex, models[0].architecture())?;
    let (place, regions) = (
        (Path::new("--hex"), Syntax::Att),
        [(function.into(), region)],
    );
    Ok(predict_all(
        (place, &[]),
        &regions,
        &[],
        &models,
        options.extras,
    ))
}

/// At least one.
pub(crate) fn models_for_bytes(names: &[String], control: &Control) -> Result<Vec<Model>> {
    or_usual(
        named_models(names, control)?,
        particulars::OF_BARE_BYTES,
        control,
    )
}

fn or_usual(
    named: Vec<Model>,
    architecture: Architecture,
    control: &Control,
) -> Result<Vec<Model>> {
    match named.is_empty() {
        true => Ok(vec![cpu::usual(architecture, control)?]),
        false => Ok(named),
    }
}

fn named_models(names: &[String], control: &Control) -> Result<Vec<Model>> {
    let models: Vec<_> = names
        .iter()
        .map(|name| cpu::model(name.trim(), control))
        .collect::<Result<_>>()?;
    match models
        .iter()
        .find(|model| model.architecture() != models[0].architecture())
    {
        Some(other) => Err(Error::new(format!(
            "{} and {} do not run the same code",
            models[0].name(),
            other.name()
        ))),
        None => Ok(models),
    }
}

fn predict_all(
    ((file, syntax), chains): ((&Path, Syntax), &[portwise_isa::Chain]),
    regions: &[Located],
    origins: &[Vec<Option<Origin>>],
    models: &[Model],
    mut extras: Extras,
) -> Predicted {
    extras.causes |= regions.len() * models.len() == 1;
    let on_each_core = |(function, region): &Located| -> Vec<_> {
        let predictor = |model| Predictor {
            model,
            file,
            syntax,
            extras,
            chains,
        };
        let models = models.iter();
        models
            .map(|model| predictor(model).predict(function, region))
            .collect()
    };
    let results: Vec<_> = regions.par_iter().map(on_each_core).collect();

    let mut lines = Vec::new();
    for (cores, origins) in results.iter().zip(origins) {
        lines.extend((cores.iter().flatten()).map(|it| source_lines::add_up(origins, Some(it))));
    }

    let mut failures = Vec::new();
    let successes = |results: Vec<Result<_>>| -> Vec<_> {
        let kept = results
            .into_iter()
            .map(|result| result.map_err(|error| failures.push(error)));
        kept.flatten().collect()
    };
    let regions = results.into_iter().map(successes);
    let report = Predictions {
        regions: regions.filter(|cores| !cores.is_empty()).collect(),
        in_full: false,
    };
    Predicted {
        report,
        failures,
        source_lines: lines,
        standings: models.iter().map(cpu::standing).collect(),
    }
}
