//! How much of other people's code `measure` can run.

use std::fs;
use std::path::Path;
use std::time::Duration;

use portwise_asm::{Input, Selection, load};
use portwise_hardware::{Error, Fault, Options, Subject, measure};
use portwise_isa::{Architecture, Flow};
use rayon::prelude::*;

use crate::support::{self, Result, files_under, gmp, line, target, text, third_party};
use crate::{FIELDS, compiled};

fn gmp_files(folder: &Path) -> Result<Vec<String>> {
    let top = gmp::folder(Architecture::X86);
    let mut printed = Vec::new();
    for (number, source) in files_under(&top, ".asm")?.iter().enumerate() {
        for operation in gmp::operations(
            source.trim_end_matches(".asm"),
            &fs::read_to_string(source)?,
        ) {
            let path = folder.join(format!("{number}-{operation}.s"));
            fs::write(
                &path,
                gmp::assembly(Architecture::X86, source, &operation, folder),
            )?;
            printed.push(text(&path));
        }
    }
    Ok(printed)
}

/// For each loop and each function without one that calls nothing: why it does not run, if it does not.
/// Code that this processor lacks the instructions for is left out.
fn outcomes(file: &Path) -> Vec<Option<String>> {
    let flags = support::ring_includes()
        .into_iter()
        .chain(support::aws_lc_includes());
    let options = portwise_asm::Options {
        includes: flags.map(|it| it["-I".len()..].into()).collect(),
        ..Default::default()
    };
    let regions =
        load(Input::Path(file), &options).and_then(|it| it.select_leniently(&Selection::default()));
    let mut regions = match regions {
        Ok(regions) => regions,
        Err(error) => return vec![Some(error.to_string())],
    };
    regions.retain(|(function, region)| {
        let mut code = function.instructions[region.range.clone()].iter();
        (region.is_loop || region.is_call(function))
            && code.all(|it| it.effects().flow != Flow::Call)
    });
    let subjects = Vec::from_iter(regions.iter().map(|it| Subject::of(&it.0, &it.1)));
    let untimed = Options {
        time: Duration::ZERO,
        ..Options::default()
    };
    if measure(&subjects, &untimed).is_ok() {
        return vec![None; subjects.len()];
    }
    let outcome = |subject: &Subject| match measure(&[*subject], &untimed) {
        Err(Error::Faulted {
            fault: Fault::IllegalInstruction,
            ..
        }) => None,
        other => Some(other.err().map(|it| {
            let at = it
                .instruction()
                .map_or(String::new(), |it| format!(", at `{it}`"));
            format!("{}: {it}{at}", file.display())
        })),
    };
    subjects.iter().filter_map(outcome).collect()
}

pub fn row(folder: &Path) -> Result<()> {
    let mut fiat = Vec::new();
    for field in FIELDS {
        for (operation, compiler) in [
            ("mul", "gcc"),
            ("mul", "clang"),
            ("square", "gcc"),
            ("square", "clang"),
        ] {
            fiat.push(compiled(field, operation, compiler, folder)?);
        }
    }
    let mut ring = files_under(&third_party("ring", "pregenerated"), "-elf.S")?;
    ring.retain(|it| it.contains("x86_64"));
    for (name, files) in [
        ("fiat-crypto", fiat),
        ("ring", ring),
        (
            "s2n-bignum",
            files_under(&support::s2n_bignum("x86_att"), ".S")?,
        ),
        ("GMP", gmp_files(folder)?),
    ] {
        let all: Vec<_> = files
            .par_iter()
            .flat_map(|it| outcomes(Path::new(it)))
            .collect();
        let failures = Vec::from_iter(all.iter().flatten());
        let share = 100.0 * (1.0 - failures.len() as f64 / all.len() as f64);
        let (what, count) = (
            format!("{name}: regions that `measure` runs"),
            format!("of {}", all.len()),
        );
        line(
            &what,
            "counted",
            &format!("{share:.1}%"),
            &target("98%", share >= 98.0),
            &count,
        );
        failures.iter().for_each(|it| println!("    {it}"));
    }
    Ok(())
}
