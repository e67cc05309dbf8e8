//! The cycles that each region really takes.

use portwise_hardware::Subject;
use portwise_isa::Architecture;
use portwise_models::Model;
use portwise_reports::{ByLine, Measurement, Regions};

use crate::control::Control;
use crate::error::Result;
use crate::input::{self, Input};
use crate::source::Source;
use crate::source_lines;
use crate::timing::{self, Stopwatch};

/// Where and for how long [`measure`] runs code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MeasureOptions {
    /// The core behind the runner, for the report.
    pub cpu: Option<String>,
    /// The time and the runner.
    pub stopwatch: Stopwatch,
    /// Pairs `OUT:IN`: each call of a function without a loop takes in `IN` what the last gave in `OUT`.
    pub chain: Vec<String>,
}

/// Times each region in a child process. Code for another architecture runs under QEMU, untimed.
///
/// ```
/// use portwise::{Control, MeasureOptions, Source};
///
/// let source = Source::text("chain.s", "top: imul %rax, %rax\n dec %rcx\n jnz top\n");
/// let mut options = MeasureOptions::default();
/// options.stopwatch.time = std::time::Duration::from_millis(20);
/// let report = portwise::measure(&source, &options, &Control::new())?;
/// assert_eq!(report.regions[0].cycles.is_some(), cfg!(target_arch = "x86_64"));
/// # Ok::<(), portwise::Error>(())
/// ```
pub fn measure(
    source: &Source,
    options: &MeasureOptions,
    control: &Control,
) -> Result<ByLine<Regions<Measurement>>> {
    let named = options.cpu.as_deref().map(Model::load).transpose()?;
    let input = Input::load(source, named.as_ref().map(Model::architecture))?;
    let chains = crate::declared::chains(&options.chain, input.unit.architecture())?;
    let subjects: Vec<Subject> = (input.regions.iter())
        .map(|(function, region)| Subject::of(function, region).chained(&chains))
        .collect();
    let measurements =
        timing::measure(&subjects, &options.stopwatch.options(), control).map_err(|error| {
            let located = timing::error(&input.path, &error);
            match subjects.len() > 1 && error.instruction().is_some() {
                true => located.help("--loop or --symbol picks one of the other regions"),
                false => located,
            }
        })?;
    let machine = machine(options, named.as_ref(), input.unit.architecture(), control)?;
    let regions = (input.regions.iter().zip(&measurements))
        .map(|((function, region), found)| Measurement {
            region: input::describe(function, region, &machine),
            cycles: found.timing.map(|timing| timing.cycles),
            spread: found.timing.map(|timing| timing.spread),
            method: timing::method(found.timing.as_ref()),
            notes: timing::notes(found),
        })
        .collect();
    let origins = input.source_origins();
    let lines = origins.iter().map(|it| source_lines::add_up(it, None));
    Ok(ByLine::new(Regions { regions }, lines.collect()))
}

/// What the code ran on. Only the user knows what lies behind a runner, and says so with `--cpu`.
fn machine(
    options: &MeasureOptions,
    named: Option<&Model>,
    architecture: Architecture,
    control: &Control,
) -> Result<String> {
    if let Some(runner) = &options.stopwatch.runner {
        return Ok(named.map_or(runner.as_str(), Model::name).to_owned());
    }
    if !architecture.instruction_set().is_host() {
        return Ok("qemu".to_owned());
    }
    let native = Model::load("native")?;
    let host = if native.warning().is_none() {
        native.name()
    } else {
        "native"
    };
    if let Some(other) = named.filter(|named| named.name() != native.name()) {
        control.warn(format!(
            "the code ran on this machine, which is not {}; --runner reaches another",
            other.name()
        ));
    }
    Ok(host.to_owned())
}
