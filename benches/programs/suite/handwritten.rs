//! The libraries whose assembly is written by hand.

use std::fs;
use std::path::Path;

use portwise_isa::Architecture;

use super::matrix::Build;
use super::{Check, Library, Recipe, Result, Source, name_in, own_check, words};
use crate::support::{files_under, gmp, ring_includes, third_party};

/// Routines that do not link without another file.
const GMP_NEEDS: [(&str, &str); 3] = [
    ("redc_1", "aors_n/add_n"),
    ("invert_limb", "invert_limb_table"),
    ("gcd_22", "gcd_11"),
];

/// Every routine for the target, whichever core it is tuned for. Each gets a check of its own,
/// since they share their names.
pub(super) fn gmp(build: &Build, scratch: &Path) -> Result<Library> {
    let mut m4 = gmp::m4(build.architecture(), scratch)?;
    m4.extend(build.has("pic").then(|| "-DPIC".to_owned()));
    let folder = gmp::folder(build.architecture());
    let mut sources = Vec::new();
    for file in files_under(&folder, ".asm")? {
        let name = name_in(&folder, &file);
        for operation in gmp::operations(&name, &fs::read_to_string(&file)?) {
            let arguments = vec![format!("-DOPERATION_{operation}"), file.clone()];
            sources.push(Source {
                name: match name.ends_with(&operation) {
                    true => name.clone(),
                    false => format!("{name}/{operation}"),
                },
                recipe: Recipe::Print([m4.clone(), arguments].concat()),
            });
        }
    }
    let check = |(position, source): (usize, &Source)| {
        let needed = GMP_NEEDS
            .iter()
            .filter(|(user, _)| source.name.ends_with(user));
        let needed =
            needed.filter_map(|(_, name)| sources.iter().position(|it| it.name.ends_with(name)));
        Check {
            name: source.name.clone(),
            arguments: own_check("gmp.c"),
            sources: needed.chain([position]).collect(),
        }
    };
    let checks = sources.iter().enumerate().map(check).collect();
    Ok(Library { sources, checks })
}

pub(super) fn ring(build: &Build) -> Result<Library> {
    let top = third_party("ring", "");
    let mut files = files_under(&top, ".S")?;
    files.retain(|file| match build.architecture() {
        Architecture::X86 => {
            file.contains("x86_64") && file.ends_with("elf.S") || file.contains("_adx_")
        }
        Architecture::Aarch64 => file.ends_with("linux64.S"),
        Architecture::Arm => ["linux32.S", "arm.S", "arm_asm.S"]
            .iter()
            .any(|end| file.ends_with(end)),
    });
    let includes = Vec::from(ring_includes());
    let source = |file: &String| Source {
        name: name_in(&top, file),
        // The files choose Thumb by a macro of the compiler's.
        recipe: match build.target {
            "thumb" => Recipe::Compile(
                [
                    build.driver(),
                    words("-E -P"),
                    includes.clone(),
                    vec![file.clone()],
                ]
                .concat(),
            ),
            _ => Recipe::Given(file.clone(), includes.clone()),
        },
    };
    let check = Check {
        name: "check".to_owned(),
        arguments: [own_check("ring.c"), includes.clone()].concat(),
        sources: (0..files.len()).collect(),
    };
    Ok(Library {
        sources: files.iter().map(source).collect(),
        checks: vec![check],
    })
}
