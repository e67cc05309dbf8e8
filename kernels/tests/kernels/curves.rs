//! What the proofs of the Curve25519 kernels rest on, and that they can fail.

use portwise_isa::Opcode;
use portwise_isa::x86::Mnemonic::Vpmuldq;
use portwise_kernels::Routine;
use portwise_verify::bounds::{Failure, prove};

use crate::build;

fn is_refused(routine: &Routine) -> bool {
    let outcome = prove(&routine.program, &routine.contract);
    matches!(outcome, Err(Failure::Leak { .. } | Failure::Misfit { .. }))
}

/// Each routine is proved alone, but one runs on the state that another leaves.
#[test]
fn every_ed25519_routine_leaves_limbs_that_the_others_take() {
    for name in ["ed25519-base-4x1", "ed25519-avx"] {
        let routines = build(name, "").routines;
        let size = routines[0].contract.elements[0].limbs.len();
        let taken = |routine: &Routine| -> Vec<_> {
            let contract = &routine.contract;
            let limbs = contract.elements.iter().flat_map(|each| &each.limbs);
            let input = |cell| contract.inputs.iter().find(|input| input.cell == cell);
            limbs
                .filter_map(|&(cell, _)| Some(input(cell)?.range.clone()))
                .collect()
        };
        let common = taken(&routines[0])[..size].to_vec();
        for routine in &routines {
            assert!(taken(routine).chunks(size).all(|ranges| ranges == common));
            // These routines read their operands from other arrays than the one that they write.
            let inputs = routine
                .contract
                .inputs
                .iter()
                .filter(|_| taken(routine).is_empty());
            for (index, input) in inputs.enumerate() {
                assert!(input.range.end() >= common[index / 2 % size].end());
            }
            for limbs in prove(&routine.program, &routine.contract).unwrap().limbs {
                for (left, taken) in limbs.iter().zip(&common) {
                    let fits = taken.contains(left.start()) && taken.contains(left.end());
                    assert!(fits, "{} of {name} leaves {left:?}", routine.file);
                }
            }
        }
    }
}

#[test]
fn without_its_multiple_of_the_prime_a_negative_value_fails_the_proof() {
    for (name, constant) in [
        ("x25519-avx", "pad"),
        ("x25519-radix51", "pad"),
        ("x25519-4x1", "pad"),
    ] {
        let mut routine = build(name, "").routines.remove(0);
        let mut constants = routine.program.constants.iter_mut();
        let constant = constants.find(|each| each.name == constant).unwrap();
        constant.bytes.fill(0);
        assert!(is_refused(&routine), "{name}");
    }
}

#[test]
fn radix_29_has_no_room_for_one_more_bit() {
    let mut routine = build("x25519-4x1", "").routines.remove(0);
    for input in &mut routine.contract.inputs {
        input.range = 0..=2 * input.range.end();
    }
    assert!(is_refused(&routine));
}

/// Haswell decodes `vpmuldq` alone, and these loops run from its decoders.
#[test]
fn radix_29_needs_no_signed_product() {
    for name in ["x25519-4x1", "ed25519-base-4x1"] {
        let routines = build(name, "").routines;
        for each in routines.iter().flat_map(|routine| &routine.program.step) {
            let is_signed =
                matches!(each.opcode, Opcode::X86(opcode) if opcode.code.mnemonic() == Vpmuldq);
            assert!(!is_signed, "{name}");
        }
    }
}

#[test]
fn the_guide_to_new_kernels_quotes_the_example_as_it_is() {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let example = words(include_str!("../../src/poly1305/mod.rs"));
    let guide = include_str!("../../../docs/new-kernel.md");
    let listings: Vec<_> = guide.split("```rust").skip(1).collect();
    assert_eq!(listings.len(), 4);
    for listing in listings {
        let (listing, _) = listing.split_once("```").unwrap();
        assert!(example.contains(&words(listing)), "{listing}");
    }
}
