//! The models against published timings, with llvm-mca beside them.

use portwise_models::Model;
use rayon::prelude::*;

use crate::routine::Routine;
use crate::support::{Result, line, target};

const IN_ORDER: [&str; 2] = ["a53", "a55"];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Also list each published figure
    #[arg(long)]
    each: bool,

    /// Only the figures for this core, such as a72
    #[arg(long)]
    core: Option<String>,

    /// Leave llvm-mca out
    #[arg(long)]
    no_llvm_mca: bool,

    /// Take the models from `NAME.toml` in this folder
    #[arg(long, value_name = "FOLDER")]
    models: Option<String>,
}

/// One published figure on one core. Errors are in per cent, positive where too slow.
struct Outcome<'a> {
    routine: &'a Routine,
    core: &'static str,
    published: f64,
    ours: f64,
    llvm_mca: f64,
}

pub fn rows(args: &Options) -> Result<()> {
    let routines =
        Routine::all(|_, cores| cores.contains(args.core.as_deref().unwrap_or_default()));
    let figures = routines
        .iter()
        .flat_map(|it| it.published.iter().map(move |&figure| (it, figure)));
    let figures = figures.filter(|(_, (core, _))| args.core.as_ref().is_none_or(|it| it == core));
    let outcome = |(routine, (core, published))| -> Outcome {
        let mut model = Model::load(core).expect("a built-in model");
        if let Some(folder) = &args.models {
            model = Model::load(&format!("{folder}/{}.toml", model.name())).expect("a model file");
        }
        let scratch = tempfile::tempdir().expect("a temporary folder");
        let error = |cycles: f64| 100.0 * (cycles / published - 1.0);
        let by_llvm_mca =
            || Routine::predict(routine, |it| it.cycles_by_llvm_mca(&model, scratch.path()));
        Outcome {
            routine,
            core,
            published,
            ours: error(Routine::predict(routine, |it| it.cycles(&model))),
            llvm_mca: if args.no_llvm_mca {
                f64::NAN
            } else {
                error(by_llvm_mca())
            },
        }
    };
    let outcomes: Vec<_> = Vec::from_iter(figures)
        .into_par_iter()
        .map(outcome)
        .collect();
    for each in outcomes.iter().filter(|_| args.each) {
        let Outcome {
            core,
            published,
            ours,
            llvm_mca,
            routine,
        } = each;
        let part = ["tuning", "kept-out"][usize::from(routine.is_kept_out)];
        println!(
            "  {core:4} {part:8} {published:7.2} {ours:+6.1}% {llvm_mca:+6.1}%  {}",
            routine.name
        );
    }
    for (is_in_order, kind, most) in [(true, "in order", 7.0), (false, "out of order", 10.0)] {
        for (is_kept_out, part) in [(false, "used in tuning"), (true, "kept out")] {
            let is_counted = |it: &&Outcome| {
                IN_ORDER.contains(&it.core) == is_in_order && it.routine.is_kept_out == is_kept_out
            };
            let counted: Vec<_> = outcomes.iter().filter(is_counted).collect();
            let mean = |error: fn(&Outcome) -> f64| {
                counted.iter().map(|it| error(it).abs()).sum::<f64>() / counted.len() as f64
            };
            let (ours, theirs) = (mean(|it| it.ours), mean(|it| it.llvm_mca));
            line(
                &format!("mean error, {kind}, {} {part}", counted.len()),
                "predicted",
                &format!("{ours:.1}%"),
                &target(format!("{most}%"), ours <= most),
                &format!("llvm-mca {theirs:.1}%"),
            );
        }
    }
    Ok(())
}
