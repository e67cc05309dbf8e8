//! Code that nobody here wrote, and the built-in kernels, through loading and printing.

use std::fs;
use std::path::{Path, PathBuf};

use portwise_asm::{
    Input, Loaded, Options, Replacement, Selection, Stretch, Unit, kernel_text, load, load_any,
};
use portwise_isa::{Function, Instruction, Program, Region};

use crate::support::{libsodium_archive, sandy2x_ladder, third_party};

fn load_file(path: &Path) -> Unit {
    let options = Options {
        architecture: None,
        defines: vec!["IN_SANDY2X".to_owned()],
        includes: ["include", "pregenerated"]
            .map(|folder| third_party("ring", folder).into())
            .into(),
    };
    load(Input::Path(path), &options).unwrap()
}

fn texts(instructions: &[Instruction]) -> Vec<String> {
    instructions.iter().map(Instruction::to_string).collect()
}

/// Has every instruction but the branches printed anew, each in its own place.
fn reprinting<'a>(function: &'a Function, whole: &'a Region) -> Replacement<'a> {
    let plain = function
        .instructions
        .iter()
        .enumerate()
        .filter(|(_, each)| each.target().is_none());
    let stretches = plain.map(|(index, each)| Stretch {
        range: index..index + 1,
        instructions: vec![Instruction {
            encoding: None,
            ..each.clone()
        }],
    });
    Replacement {
        function,
        region: whole,
        prologue: Vec::new(),
        stretches: stretches.collect(),
        epilogue: Vec::new(),
    }
}

#[test]
fn every_instruction_of_ring_and_sandy2x_prints_and_reassembles() {
    let folder = fs::read_dir(third_party("ring", "pregenerated")).unwrap();
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.contains("x86_64") && name.ends_with("elf.S")
            || name.ends_with("linux32.S")
            || name == "ghash-x86_64-nasm.asm"
    };
    let mut paths: Vec<PathBuf> = folder
        .map(|entry| entry.unwrap().path())
        .filter(is_wanted)
        .collect();
    paths.push(sandy2x_ladder().into());
    paths.push(third_party("ring", "crypto/curve25519/asm/x25519-asm-arm.S").into());
    assert!(paths.len() > 20);
    for path in paths {
        let unit = load_file(&path);
        let functions = unit.functions().unwrap();
        // Functions may share code, which one rewrite can change only once.
        let mut lines = std::collections::BTreeSet::new();
        let wholes: Vec<Region> = functions
            .iter()
            .map(|each| Region {
                name: each.name.clone(),
                range: 0..each.instructions.len(),
                is_loop: false,
            })
            .collect();
        let replacements: Vec<Replacement> = functions
            .iter()
            .zip(&wholes)
            .map(|(function, whole)| {
                let mut replacement = reprinting(function, whole);
                replacement.stretches.retain(|each| {
                    lines.insert(each.instructions[0].origin.as_ref().unwrap().line)
                });
                replacement
            })
            .collect();
        let bytes = unit.rewrite(&replacements).unwrap();
        assert_ne!(bytes, fs::read(&path).unwrap());
        let again = unit.reload(&bytes).unwrap().functions().unwrap();
        assert_eq!(again.len(), functions.len());
        for (before, after) in functions.iter().zip(again) {
            let pairs = texts(&before.instructions)
                .into_iter()
                .zip(texts(&after.instructions));
            let changed: Vec<_> = pairs.filter(|(a, b)| a != b).collect();
            assert_eq!(changed, [], "{}", path.display());
            assert_eq!(
                (before.instructions.len(), &before.barriers),
                (after.instructions.len(), &after.barriers)
            );
        }
    }
}

#[test]
fn the_sandy2x_loop_is_the_same_in_its_source_and_in_the_archive() {
    let selection = Selection {
        symbol: None,
        label: Some("._ladder_loop".to_owned()),
    };
    let [source, archive] = [sandy2x_ladder(), libsodium_archive()].map(|path| {
        let (function, region) = load_file(path.as_ref())
            .select(&selection)
            .unwrap()
            .remove(0);
        assert!(function.follows_abi && region.is_loop);
        function.instructions[region.range]
            .iter()
            .map(|each| each.opcode)
            .collect::<Vec<_>>()
    });
    assert_eq!(source.len(), 1279);
    assert!(source == archive);
}

#[test]
fn built_in_kernels_survive_their_text_format() {
    let code = |program: &Program| {
        [&program.setup, &program.step, &program.finish].map(|part| texts(part))
    };
    for definition in portwise_kernels::KERNELS {
        let kernel = definition.build(&definition.options("").unwrap()).unwrap();
        for program in kernel.routines.iter().map(|routine| &routine.program) {
            let text = kernel_text(program);
            let input = Input::Bytes {
                name: "kernel.s",
                bytes: text.as_bytes(),
            };
            let Loaded::Kernel(again) = load_any(input, &Options::default()).unwrap() else {
                panic!("{} is not taken for a kernel", program.name);
            };
            assert!(
                code(&again) == code(program) && again.constants == program.constants,
                "{}",
                program.name
            );
            assert_eq!(kernel_text(&again), text);
        }
    }
}
