//! The program itself, on the evaluator: no ARM tools are needed.

use portwise_isa::Evaluator;
use portwise_isa::contract::{Cell, Contract};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::kummer::reference::{self, P, from_signed, mul};

/// The words of each argument.
struct Memory([Vec<i32>; 3]);

impl Memory {
    /// Any numbers that the contract allows, with the table's doubled limbs made to fit.
    fn random(contract: &Contract, random: &mut SmallRng) -> Self {
        let mut memory = [Vec::new(), Vec::new(), vec![0, -1, -1, 0]];
        for input in &contract.inputs {
            let (words, index) = (
                &mut memory[input.cell.argument],
                input.cell.offset as usize / 4,
            );
            words.resize(words.len().max(index + 1), 0);
            words[index] = random.random_range(input.range.clone()) as i32;
        }
        for coordinate in 0..4 {
            for (row, multiple) in TABLE_ROWS.iter().enumerate() {
                let limb = memory[TABLE][table_word(coordinate, plain_row(multiple.index))];
                memory[TABLE][table_word(coordinate, row)] = limb << u8::from(multiple.is_doubled);
            }
        }
        Self(memory)
    }

    fn difference(&self) -> [u128; 4] {
        std::array::from_fn(|coordinate| {
            let limb = |index| self.0[TABLE][table_word(coordinate, plain_row(index))];
            value((0..RADIX.limbs).map(|index| (limb(index), RADIX.position(index))))
        })
    }
}

fn plain_row(limb: usize) -> usize {
    let is_plain = |row: &crate::limbs::Multiple| row.index == limb && !row.is_doubled;
    TABLE_ROWS.iter().position(is_plain).unwrap()
}

fn table_word(coordinate: usize, row: usize) -> usize {
    2 * (coordinate / 2 * TABLE_ROWS.len() + row) + coordinate % 2
}

fn value(limbs: impl Iterator<Item = (i32, u32)>) -> u128 {
    let parts = limbs.map(|(limb, position)| mul(from_signed(limb.into()), 1 << position));
    parts.fold(0, |sum, part| (sum + part) % P)
}

fn points(contract: &Contract, state: &[i32]) -> [[u128; 4]; 2] {
    let limb = |&(cell, position): &(Cell, u32)| (state[cell.offset as usize / 4], position);
    let coordinate = |index: usize| value(contract.elements[index].limbs.iter().map(limb));
    [0, 4].map(|first| std::array::from_fn(|index| coordinate(first + index)))
}

#[test]
fn every_design_takes_the_steps_of_the_reference() {
    let mut random = SmallRng::seed_from_u64(4);
    let definitions = [&NEON, &wide::NEON_64].into_iter();
    let designs = definitions.flat_map(|it| it.all_options().into_iter().map(move |all| (it, all)));
    for (definition, options) in designs {
        let kernel = definition.build(&options).unwrap();
        let (program, contract) = (&kernel.routines[0].program, &kernel.routines[0].contract);
        let memory = Memory::random(contract, &mut random);
        let mut machine = Evaluator::new(definition.architecture);
        let arguments = memory.0.each_ref().map(|words| {
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            machine.allocate(&bytes)
        });
        machine.pass_arguments(&arguments);
        machine.run_block(&program.setup).unwrap();
        let [mut p, mut q] = points(contract, &memory.0[STATE]);
        for &swap in &memory.0[SWAPS] {
            machine.run_block(&program.step).unwrap();
            let (first, second) = if swap == 0 { (p, q) } else { (q, p) };
            (p, q) = reference::step(first, second, memory.difference());
        }
        machine.run_block(&program.finish).unwrap();
        let bytes = machine
            .read_memory(arguments[STATE], 4 * memory.0[STATE].len())
            .unwrap();
        let word = |bytes: &[u8]| i32::from_le_bytes(bytes.try_into().unwrap());
        let state: Vec<_> = bytes.chunks(4).map(word).collect();
        assert_eq!(points(contract, &state), [p, q], "{options}");
    }
}
