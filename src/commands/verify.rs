//! `portwise verify`

use std::path::PathBuf;

use portwise_asm::Loaded;
use portwise_models::Model;
use portwise_reports::{Regions, Verdict, Verification};

use crate::arguments::{CpuArgs, FormatArgs, SourceArgs};
use crate::declarations::DeclarationArgs;
use crate::equivalence;
use crate::error::{Error, Result};
use crate::input::{self, Input};
use crate::output::{Outcome, Status};

const EXAMPLES: &str = "\
Examples:
  portwise verify loop.s faster.s                    every function of the two files
  portwise verify old.S new.S -DAVX --loop .Lstep    the function that holds one loop
  portwise verify old.o new.o --symbol foo
  portwise verify step.kernel step.S                 a kernel against its allocated form

Exit codes: 0 equivalent, 1 different, 2 bad input, 3 undecided";

/// Prove that a rewrite computes what the original does
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The original: assembly, a disassembly listing, an object, a library, or a kernel over
    /// virtual registers
    original: PathBuf,

    /// The rewrite
    rewritten: PathBuf,

    #[command(flatten)]
    cpu: CpuArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    declarations: DeclarationArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let regions = check(args)?;
    let status = match regions.iter().map(|region| region.verdict).max() {
        Some(Verdict::Different) => Status::Failed,
        Some(Verdict::Undecided) => Status::Undecided,
        _ => Status::Done,
    };
    Ok(args
        .format
        .outcome(&Regions { regions })
        .with_status(status))
}

fn check(args: &Args) -> Result<Vec<Verification>> {
    let named = args.cpu.cpu.as_deref().map(input::model).transpose()?;
    let wanted = named.as_ref().map(Model::architecture);
    let (path, original) = input::load_any(&args.original, &args.source, wanted)?;
    let architecture = match &original {
        Loaded::Unit(unit) => unit.architecture(),
        Loaded::Kernel(program) => program.architecture,
    };
    // No verdict depends on the core; it only names the architecture.
    let cpu = named.as_ref().map_or("any", Model::name);
    let declarations = args.declarations.resolve(architecture)?;
    let rewritten = input::load_any(&args.rewritten, &args.source, Some(architecture))?;
    let Loaded::Unit(rewritten) = rewritten.1 else {
        let cause = "only the first file may be a kernel over virtual registers";
        return Err(Error::in_file(rewritten.0, cause));
    };
    match original {
        Loaded::Unit(unit) => {
            let original = Input::select(path, unit, &args.source)?;
            let whole_file = args.source.symbol.is_none() && args.source.label.is_none();
            equivalence::check_files(&original, &rewritten, &declarations, cpu, whole_file)
        }
        Loaded::Kernel(_) if declarations != Default::default() => Err(Error::in_file(
            path,
            "a kernel declares what it needs in its own text, not by options",
        )),
        Loaded::Kernel(program) => {
            let (function, region, verdict) = equivalence::check_kernel(&program, &rewritten)?;
            Ok(vec![equivalence::report(&function, &region, &verdict, cpu)])
        }
    }
}
