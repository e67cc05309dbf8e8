use std::collections::HashMap;

use num_bigint::BigInt;
use portwise_isa::Evaluator;
use portwise_isa::contract::{Cell, Contract, Number};
use portwise_kernels::{Error, KERNELS, Routine, find};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::option_sets;

const ARGUMENT_BYTES: usize = 1 << 14;

fn encode(number: Number, integer: i128) -> Vec<u8> {
    let bits = match number {
        Number::Double(exponent) => (integer as f64 * 2f64.powi(exponent)).to_bits(),
        Number::Shifted64(shift) => (integer as u64) << shift,
        _ => integer as u64,
    };
    bits.to_le_bytes()[..number.bytes() as usize].to_vec()
}

fn decode(number: Number, mut bytes: Vec<u8>) -> i128 {
    bytes.resize(8, 0);
    let bits = u64::from_le_bytes(bytes.try_into().unwrap());
    match number {
        Number::Double(exponent) => (f64::from_bits(bits) / 2f64.powi(exponent)) as i128,
        Number::Shifted64(shift) => (bits >> shift).into(),
        Number::Signed32 => (bits as i32).into(),
        Number::Signed64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

fn prime(contract: &Contract) -> BigInt {
    (BigInt::from(1) << contract.prime.bits) - contract.prime.excess
}

/// Random integers in their ranges, except where a congruence decides them.
fn inputs(contract: &Contract, random: &mut SmallRng) -> Vec<(Cell, i128)> {
    let inputs = contract.inputs.iter();
    let mut inputs: Vec<_> = inputs
        .map(|input| (input.cell, random.random_range(input.range.clone())))
        .collect();
    let index_of = |cell| {
        contract
            .inputs
            .iter()
            .position(|input| input.cell == cell)
            .unwrap()
    };
    for congruence in &contract.congruences {
        let terms = congruence.right.iter();
        let sum = terms.map(|&(cell, position)| BigInt::from(inputs[index_of(cell)].1) << position);
        let mut rest = sum.sum::<BigInt>() % prime(contract);
        for &(cell, position) in congruence.left.iter().rev() {
            let limb = &rest >> position;
            rest -= &limb << position;
            inputs[index_of(cell)].1 = limb.try_into().unwrap();
        }
    }
    inputs
}

/// The field elements after one pass from seeded inputs.
fn one_pass(
    Routine {
        program, contract, ..
    }: &Routine,
    seed: u64,
) -> Vec<BigInt> {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut machine = Evaluator::new(program.architecture);
    let arguments = [(); 4].map(|()| machine.allocate(&[0; ARGUMENT_BYTES]));
    let address = |cell: Cell| arguments[cell.argument] + u64::from(cell.offset);
    for (cell, integer) in inputs(contract, &mut random) {
        machine.write_memory(address(cell), &encode(cell.number, integer));
    }
    for selector in &contract.selectors {
        let value = selector.values[seed as usize % selector.values.len()];
        machine.write_memory(
            address(selector.cell),
            &encode(selector.cell.number, value.into()),
        );
    }
    let mut once = program.clone();
    once.step.pop();
    machine.run_program(&once, &arguments).unwrap();

    let prime = prime(contract);
    let mut limb = |&(cell, position): &(Cell, u32)| {
        let bytes = machine.read_memory(address(cell), cell.number.bytes() as usize);
        BigInt::from(decode(cell.number, bytes.unwrap())) << position
    };
    let elements = contract.elements.iter();
    let sums = elements.map(|element| element.limbs.iter().map(&mut limb).sum::<BigInt>());
    sums.map(|sum| (sum % &prime + &prime) % &prime).collect()
}

/// The command-line tests run one set for each form of the C on hardware; this covers the others.
#[test]
fn options_that_share_their_c_compute_the_same_step() {
    let mut compared = 0;
    for definition in KERNELS {
        let mut expected = HashMap::new();
        for (options, kernel) in option_sets(definition) {
            let c: String = kernel
                .sources
                .iter()
                // It differs only in how much stack it clears.
                .filter(|file| file.name != "entry.h")
                .map(|file| file.text.as_str())
                .collect();
            let results = [0, 1].map(|seed| one_pass(&kernel.routines[0], seed));
            assert_ne!(results[0], results[1]);
            if let Some(expected) = expected.insert(c, results.clone()) {
                assert_eq!(results, expected, "{} with {options}", definition.name);
                compared += 1;
            }
        }
    }
    assert!(compared > 20);
}

#[test]
fn later_settings_override_presets_and_print_as_they_are_read() {
    let kernel = find("kummer-avx").unwrap();
    let options = kernel.options("paper, hadamard=72").unwrap();
    assert_eq!(options.get("hadamard"), Some("72"));
    assert_eq!(options.get("select"), Some("move"));
    assert_eq!(kernel.options(&options.to_string()), Ok(options));
}

#[test]
fn bad_settings_are_refused_with_the_alternatives() {
    let kernel = find("kummer-avx").unwrap();
    let message = |settings| kernel.options(settings).unwrap_err().to_string();
    assert_eq!(
        message("hadamard=12"),
        "`12` is no value of `hadamard`, which takes 36, 72, 144"
    );
    assert!(message("carries=none").contains("the kernel has reduction, hadamard"));
    let options = kernel.options("reduction=pairs,hadamard=72").unwrap();
    assert!(matches!(kernel.build(&options), Err(Error::Conflict(_))));
}
