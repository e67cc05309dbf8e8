//! One run of a program's setup, step and finish, for one value of each selector.

use std::ops::{Range, RangeInclusive};

use portwise_isa::contract::{Cell, Contract, Number};
use portwise_isa::{Instruction, Machine, Program};
use rustc_hash::FxHashMap;

use super::bits::{Bits, Source, whole};
use super::form::{Interval, two_to};
use super::ledger::find_leak;
use super::machine::{Place, Prover, Value, is_in_general_register};
use super::quantity::Quantity;
use super::{Failure, Site};

/// Each argument and each constant gets this much of the address space.
const BLOCK: u64 = 1 << 20;
const FIRST_CONSTANT: u64 = 16 * BLOCK;

/// A limb of an element, and what has been learnt about it.
#[derive(Clone, Debug)]
pub(super) struct Limb {
    pub element: usize,
    pub cell: Cell,
    pub position: u32,
    /// Where it lives between passes, if the step reads and replaces it.
    pub home: Option<Place>,
    /// The integers that it is assumed to hold when a pass starts, if it is an input.
    pub assumed: Option<RangeInclusive<i128>>,
}

pub(super) struct Pass<'a> {
    program: &'a Program,
    contract: &'a Contract,
    prover: Prover,
}

fn address_of(cell: Cell) -> Place {
    (cell.argument as u64 + 1) * BLOCK + u64::from(cell.offset)
}

/// A cell holds its integer times two to this power.
fn exponent_of(number: Number) -> i32 {
    match number {
        Number::Shifted64(shift) => shift as i32,
        Number::Double(exponent) => exponent,
        _ => 0,
    }
}

impl<'a> Pass<'a> {
    /// Fills the arguments, the constants and the contract's cells.
    pub(super) fn new(program: &'a Program, contract: &'a Contract, selection: &[u64]) -> Self {
        let prover = Prover::default();
        let mut pass = Self {
            program,
            contract,
            prover,
        };
        for (block, register) in (1..).zip(program.architecture.argument_registers()) {
            let address = pass
                .prover
                .constant(8 * u32::from(register.bytes), block * BLOCK);
            pass.prover.write(register, address);
        }
        for (block, constant) in (0..).zip(&program.constants) {
            let address = FIRST_CONSTANT + block * BLOCK;
            pass.prover.symbols.insert(constant.name.clone(), address);
            for (address, &byte) in (address..).zip(&constant.bytes) {
                let byte = pass.prover.constant(8, byte.into());
                pass.prover.put(address, byte);
            }
        }
        pass.assume_inputs();
        for (selector, &value) in contract.selectors.iter().zip(selection) {
            let value = pass
                .prover
                .constant(8 * selector.cell.number.bytes(), value);
            pass.prover.put(address_of(selector.cell), value);
        }
        pass
    }

    /// Runs the pass from the assumed ranges, and gives the range of each limb after it.
    /// A pass that is told of no homes is the first one, and finds them.
    pub(super) fn run(mut self, limbs: &mut [Limb]) -> Result<Vec<RangeInclusive<i128>>, Failure> {
        let step = self.program.setup.len()..self.program.setup.len() + self.program.step.len();
        let mut starts: Vec<_> = limbs.iter().map(|limb| self.read(limb, None)).collect();
        self.execute(0..step.start)?;
        for (limb, start) in limbs.iter().zip(&mut starts) {
            if let (Some(home), Some(range)) = (limb.home, &limb.assumed) {
                *start = self.assume(home, limb.cell.number, range, None).0;
            }
        }
        let before = self.prover.begin_pass();
        self.execute(step.clone())?;
        self.find_homes(limbs, &starts, &before)?;
        let carried: Vec<_> = limbs
            .iter()
            .map(|limb| limb.home.map(|_| self.read(limb, limb.home)))
            .collect();
        self.execute(step.end..step.end + self.program.finish.len())?;

        let mut integers = Vec::new();
        for (limb, carried) in limbs.iter().zip(carried) {
            let value = carried.unwrap_or_else(|| self.read(limb, None));
            integers.push(self.integer_in(value, limb.cell.number));
        }
        self.conclude(limbs, &integers)
    }

    fn instruction(&self, site: usize) -> Option<(&'static str, usize, &'a Instruction)> {
        let program = self.program;
        let parts = [
            ("setup", &program.setup),
            ("step", &program.step),
            ("finish", &program.finish),
        ];
        let mut all = parts.into_iter().flat_map(|(part, instructions)| {
            let numbered = instructions.iter().enumerate();
            numbered.map(move |(index, instruction)| (part, index, instruction))
        });
        all.nth(site)
    }

    fn site(&self, site: usize) -> Site {
        let (part, index, instruction) = self.instruction(site).expect("sites number instructions");
        Site::new(self.program, part, index, instruction)
    }

    fn execute(&mut self, sites: Range<usize>) -> Result<(), Failure> {
        let program = self.program;
        let all = program
            .setup
            .iter()
            .chain(&program.step)
            .chain(&program.finish);
        for (site, instruction) in all.enumerate().take(sites.end).skip(sites.start) {
            self.prover.algebra.numbers.site = site;
            let outcome = instruction.execute(&mut self.prover);
            let fault = outcome.err().map(|_| "it has no lane-level semantics");
            if let Some(cause) = fault.or(self.prover.fault) {
                return Err(Failure::Unsupported {
                    site: self.site(site),
                    cause,
                });
            }
        }
        Ok(())
    }

    fn assume_inputs(&mut self) {
        let mut inputs = Vec::new();
        for input in &self.contract.inputs {
            let (_, held) = self.assume(
                address_of(input.cell),
                input.cell.number,
                &input.range,
                None,
            );
            inputs.push((input, held));
        }
        for congruence in &self.contract.congruences {
            let index_of = |cell: Cell| {
                let index = self
                    .contract
                    .inputs
                    .iter()
                    .position(|input| input.cell == cell);
                index.expect("a congruence relates inputs")
            };
            // Solve for the first cell on the left.
            let ((solved, position), others) = (congruence.left[0], &congruence.left[1..]);
            let scale = exponent_of(solved.number) - position as i32;
            let numbers = &mut self.prover.algebra.numbers;
            let mut residue = numbers.constant(0, 0);
            for (side, sign) in [(&congruence.right[..], 1), (others, -1)] {
                for &(cell, position) in side {
                    let exponent = scale + position as i32 - exponent_of(cell.number);
                    let term = numbers.scaled(inputs[index_of(cell)].1, sign, exponent);
                    residue = numbers.sum(residue, term);
                }
            }
            let (input, held) = &mut inputs[index_of(solved)];
            (_, *held) = self.assume(
                address_of(solved),
                solved.number,
                &input.range,
                Some(residue),
            );
        }
    }

    /// Puts any integer of a range at `place`, and gives its bits and what they stand for.
    fn assume(
        &mut self,
        place: Place,
        number: Number,
        range: &RangeInclusive<i128>,
        residue: Option<Quantity>,
    ) -> (Value, Quantity) {
        let exponent = exponent_of(number);
        let (low, high) = (*range.start(), *range.end());
        if low == high && exponent == 0 && !matches!(number, Number::Double(_)) {
            let value = self.prover.constant(8 * number.bytes(), low as u64);
            self.prover.put(place, value);
            return (value, self.prover.algebra.numbers.constant(low, 0));
        }
        let range = Interval::of_integers(low, high).scaled(exponent);
        let input = self.prover.algebra.numbers.input(range, exponent, residue);
        if number == Number::Unsigned64 && low >= 0 {
            self.prover.algebra.numbers.fits(input, 64);
        }
        let source = match number {
            Number::Double(_) => Source::Double(input),
            _ => Source::Integer(input),
        };
        let value = self.prover.value([whole(source, 8 * number.bytes())]);
        self.prover.put(place, value);
        (value, input)
    }

    /// What is at `place`, or else in the limb's cell.
    fn read(&mut self, limb: &Limb, place: Option<Place>) -> Value {
        self.prover.get(
            place.unwrap_or(address_of(limb.cell)),
            limb.cell.number.bytes(),
        )
    }

    /// Induction needs everything that a pass hands to the next to be a limb, a counter or a pointer.
    fn find_homes(
        &mut self,
        limbs: &mut [Limb],
        starts: &[Value],
        before: &FxHashMap<Place, Bits>,
    ) -> Result<(), Failure> {
        let mut carried = self.prover.carried();
        for (limb, &start) in limbs.iter_mut().zip(starts) {
            let (runs, bytes) = (self.prover.runs(start), limb.cell.number.bytes());
            let byte = |index: u32| self.prover.algebra.slice(&runs, 8 * index, 8);
            let wanted: Vec<_> = (0..bytes).map(byte).collect();
            let holds_it = |&home: &Place| {
                (home..)
                    .zip(&wanted)
                    .all(|(place, byte)| before.get(&place) == Some(byte))
            };
            limb.home = limb.home.or_else(|| carried.iter().copied().find(holds_it));
            if let Some(home) = limb.home {
                carried.retain(|place| !(home..home + u64::from(bytes)).contains(place));
            }
        }
        for place in carried {
            let after = self.prover.get(place, 1);
            let was_known = before
                .get(&place)
                .is_some_and(|byte| byte[0].known().is_some());
            let is_counter =
                is_in_general_register(place) && was_known && self.prover.known(after).is_some();
            if !is_counter && before.get(&place) != Some(&self.prover.runs(after)) {
                return Err(Failure::UndescribedState);
            }
        }
        Ok(())
    }

    /// The integer that a cell's worth of bits stands for, and whether it surely fits the cell.
    fn integer_in(&mut self, value: Value, number: Number) -> (Quantity, bool) {
        let runs = self.prover.runs(value);
        let algebra = &mut self.prover.algebra;
        let (held, fits) = match number {
            Number::Double(exponent) => match algebra.double(&runs) {
                Some(held) => (
                    held,
                    algebra.numbers.range(held).largest_magnitude() < two_to(53 + exponent),
                ),
                None => (algebra.numbers.constant(0, 0), false),
            },
            _ => {
                let held = algebra.congruent(&runs);
                let (numbers, bits) = (&mut algebra.numbers, 8 * number.bytes());
                let fitted = match number {
                    Number::Signed32 | Number::Signed64 => numbers.signed(held, bits),
                    _ => numbers.split(held, bits).1,
                };
                // Fitting may take away a fixed multiple of the cell's size, but not wrap some values.
                let change = numbers.minus(held, fitted, 0);
                let fits = numbers.range(change).low == numbers.range(change).high;
                (if fits { fitted } else { held }, fits)
            }
        };
        let integer = algebra.numbers.scaled(held, 1, -exponent_of(number));
        (integer, fits && algebra.numbers.grain(integer) >= 0)
    }

    fn conclude(
        mut self,
        limbs: &[Limb],
        integers: &[(Quantity, bool)],
    ) -> Result<Vec<RangeInclusive<i128>>, Failure> {
        let numbers = &mut self.prover.algebra.numbers;
        let mut elements = vec![numbers.constant(0, 0); self.contract.elements.len()];
        let mut ranges = Vec::new();
        for (limb, &(integer, fits)) in limbs.iter().zip(integers) {
            let range = numbers.range(integer);
            ranges.push(
                fits.then_some(range.low as i128..=range.high as i128)
                    .ok_or_else(|| Failure::Misfit {
                        element: self.contract.elements[limb.element].name.clone(),
                        position: limb.position,
                    }),
            );
            let weighted = numbers.scaled(integer, 1, limb.position as i32);
            elements[limb.element] = numbers.sum(elements[limb.element], weighted);
        }
        // A leak comes first, since it names the instruction at fault.
        match find_leak(&numbers.expressions(), &elements, self.contract.prime) {
            Some((site, loss)) => Err(Failure::Leak {
                site: self.site(site),
                loss,
            }),
            None => ranges.into_iter().collect(),
        }
    }
}
