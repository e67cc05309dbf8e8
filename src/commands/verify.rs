//! `portwise verify`

use std::path::PathBuf;
use std::sync::Arc;

use portwise_asm::Unit;
use portwise_isa::{Declarations, Function, Instruction, Operand, Region, Symbol};
use portwise_reports::{Location, Regions, Verification};
use portwise_verify::{Finding, Verdict};

use crate::arguments::{CpuArgs, FormatArgs, SourceArgs};
use crate::error::Result;
use crate::input::{self, Input};
use crate::output::{Outcome, Status};

const EXAMPLES: &str = "\
Examples:
  portwise verify loop.s faster.s                    every function of the two files
  portwise verify old.S new.S -DAVX --loop .Lstep    the function that holds one loop
  portwise verify old.o new.o --symbol foo

Exit codes: 0 equivalent, 1 different, 2 bad input, 3 undecided";

/// Prove that a rewrite computes what the original does
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The original: assembly, a disassembly listing, an object or a library
    original: PathBuf,

    /// The rewrite
    rewritten: PathBuf,

    #[command(flatten)]
    cpu: CpuArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (original, model) = input::load(&args.original, &args.source, &args.cpu)?;
    // The rewrite is matched by function, so it need not have the same labels.
    let everything = SourceArgs {
        symbol: None,
        label: None,
        ..args.source.clone()
    };
    let rewritten = Input::load(&args.rewritten, &everything, Some(model.architecture()))?;
    let pair = Pair {
        original: &original,
        rewritten: &rewritten,
        functions: [original.unit.functions()?, rewritten.unit.functions()?],
        declarations: Declarations::default(),
        cpu: model.name(),
    };

    let selected = original.regions.chunk_by(|one, next| one.0 == next.0);
    let mut regions: Vec<_> = selected.flat_map(|it| pair.check_selected(it)).collect();
    if args.source.symbol.is_none() && args.source.label.is_none() {
        let others = pair.functions[0].iter();
        let others = others.filter(|it| original.regions.iter().all(|(same, _)| same != *it));
        let others = others.map(|function| pair.check_other(function));
        regions.extend(others.filter(|it| it.reason.is_some()));
    }
    let status = match regions.iter().map(|region| region.verdict).max() {
        Some(portwise_reports::Verdict::Different) => Status::Failed,
        Some(portwise_reports::Verdict::Undecided) => Status::Undecided,
        _ => Status::Done,
    };
    Ok(args
        .format
        .outcome(&Regions { regions })
        .with_status(status))
}

struct Pair<'a> {
    original: &'a Input,
    rewritten: &'a Input,
    /// Of the original and of the rewrite.
    functions: [Vec<Arc<Function>>; 2],
    declarations: Declarations,
    cpu: &'a str,
}

impl Pair<'_> {
    /// The verdict on one function, once for each of its selected regions.
    fn check_selected(&self, selected: &[(Arc<Function>, Region)]) -> Vec<Verification> {
        let function = &selected[0].0;
        let regions: Vec<_> = selected.iter().map(|(_, region)| region.clone()).collect();
        let verdict = self.check(function, &regions, &self.declarations);
        let reports = regions.iter().map(|it| self.report(function, it, &verdict));
        reports.collect()
    }

    /// The verdict on a function that has no selected region, of which nothing is declared.
    fn check_other(&self, function: &Function) -> Verification {
        let whole = Region {
            name: function.name.clone(),
            range: 0..function.instructions.len(),
            is_loop: false,
        };
        let declarations = Declarations {
            allows_new_extensions: self.declarations.allows_new_extensions,
            ..Declarations::default()
        };
        self.report(function, &whole, &self.check(function, &[], &declarations))
    }

    fn check(&self, function: &Function, regions: &[Region], declared: &Declarations) -> Verdict {
        let Some(rewritten) = self.counterpart(function) else {
            let file = self.rewritten.path.display();
            return Verdict::Different(Finding {
                cause: format!("{file} has no function `{}`", function.name),
                origin: None,
            });
        };
        let units = [&self.original.unit, &self.rewritten.unit];
        match portwise_verify::equivalent_in(function, &rewritten, regions, declared) {
            Verdict::Equivalent => {
                let mut code = rewritten.instructions.iter();
                let changed = code.find_map(|instruction| changed_data(instruction, units));
                changed.map_or(Verdict::Equivalent, Verdict::Different)
            }
            other => other,
        }
    }

    /// The rewrite's function of the same name, or else the one at the same place in the file.
    fn counterpart(&self, function: &Function) -> Option<Arc<Function>> {
        let [ours, theirs] = &self.functions;
        let is_named = |it: &&Arc<Function>| it.name == function.name;
        let position = |list: Vec<&Arc<Function>>| list.iter().position(|it| ***it == *function);
        // Members of an archive may each have a local function of one name.
        let twin = position(ours.iter().filter(is_named).collect()).unwrap_or(0);
        let by_name = theirs.iter().filter(is_named).nth(twin).cloned();
        // A function that lies inside another is not listed.
        let by_symbol = || {
            let symbol = Some(function.name.clone());
            let selection = portwise_asm::Selection {
                symbol,
                label: None,
            };
            Some(
                self.rewritten
                    .unit
                    .select(&selection)
                    .ok()?
                    .swap_remove(0)
                    .0,
            )
        };
        by_name.or_else(by_symbol).or_else(|| {
            let found = theirs.get(position(ours.iter().collect())?)?;
            let is_taken = ours.iter().any(|it| it.name == found.name);
            (ours.len() == theirs.len() && !is_taken).then(|| found.clone())
        })
    }

    fn report(&self, function: &Function, region: &Region, verdict: &Verdict) -> Verification {
        let origin = verdict.finding().and_then(|it| it.origin.as_ref());
        let locations = origin.map(|origin| Location {
            file: origin.file.to_string(),
            line: Some(origin.line),
            text: Some(origin.text.to_string()),
        });
        Verification {
            region: input::describe(function, region, self.cpu),
            verdict: match verdict {
                Verdict::Equivalent => portwise_reports::Verdict::Equivalent,
                Verdict::Different(_) => portwise_reports::Verdict::Different,
                Verdict::Undecided(_) => portwise_reports::Verdict::Undecided,
            },
            reason: verdict.finding().map(|finding| finding.cause.clone()),
            locations: locations.into_iter().collect(),
        }
    }
}

/// Equal symbols stand for equal values only if both files define the same data there.
fn changed_data(instruction: &Instruction, units: [&Unit; 2]) -> Option<Finding> {
    instruction.operands.iter().find_map(|operand| {
        let (symbol, bytes) = match operand {
            Operand::Symbol(symbol) => (Symbol::clone(symbol), None),
            Operand::Memory(address) => {
                let mut symbol = Symbol::clone(address.symbol.as_ref()?);
                symbol.offset = symbol.offset.wrapping_add(address.displacement);
                let access = instruction.effects().memory.into_iter().next();
                let is_indexed = address.base.is_some() || address.index.is_some();
                (
                    symbol,
                    access.filter(|_| !is_indexed).map(|it| it.bytes as usize),
                )
            }
            _ => return None,
        };
        // Through a pointer, any of the data that follows may be read.
        let [ours, theirs] = units.map(|unit| match bytes {
            Some(bytes) => unit.data(&symbol).map(|it| &it[..bytes.min(it.len())]),
            None => unit.table(&symbol),
        });
        let differs = ours?
            .iter()
            .zip(theirs?)
            .any(|(ours, theirs)| ours != theirs);
        differs.then(|| Finding {
            cause: format!("the data at `{}` differs", symbol.spelling),
            origin: instruction.origin.clone(),
        })
    })
}
