//! Writes a function of multi-word arithmetic anew, from what it computes. It is for x86-64.
//!
//! The code becomes a `circuit`, whose `reading` gives words and columns. A `recipe` orders that
//! `work`; `lowering` and `sweeps` follow it, and `registers` and `frame` finish the function.

mod annealing;
mod circuit;
mod form;
mod frame;
mod line;
mod lowering;
mod operation;
mod reading;
mod recipe;
mod registers;
mod sweeps;
mod words;
mod work;

use annealing::Setting;
use circuit::Circuit;
use frame::{Room, is_callee_saved};
use portwise_isa::x86::{self, Mnemonic};
use portwise_isa::{Caller, Chain, Flow, Instruction, Machine, Promises, Register, RegisterClass, RegisterId};
use portwise_models::Model;
use recipe::{Means, Recipe, Scan};
use words::Word;
use work::Work;

use crate::facts::Facts;
use crate::index::GateId;
use crate::search::Search;
use crate::target::Extensions;

/// With more, a frame could step over the page that guards the stack.
const LARGEST_FRAME: usize = 3072;
/// Reading and lowering recurse through a function's dependences.
const MOST_INSTRUCTIONS: usize = 5000;

/// A function that may be written anew.
pub(crate) struct Arithmetic<'f> {
    code: &'f [Instruction],
    /// A mark at which calls land stays where it is.
    pub first: usize,
    /// One for each way to read its products by constants.
    works: Vec<Work>,
    room: Room,
    extensions: Extensions,
    /// How far below the return address the function writes.
    pub stack_bytes: usize,
}

/// All of a function from [`Arithmetic::first`] on.
pub(crate) type Rewritten = (Vec<Instruction>, frame::Stack);

impl<'f> Arithmetic<'f> {
    /// None unless only its callers enter it, it has no branch, and it has carries to regroup.
    pub fn of(facts: &Facts<'f>, promises: &Promises, reserved: &[Register], most_growth: u32) -> Option<Self> {
        let (function, surroundings) = (facts.function, facts.surroundings);
        let (code, last) = (&function.instructions[..], function.instructions.len().checked_sub(1)?);
        let first = usize::from(x86::opcode_of(&code[0])?.code.mnemonic() == Mnemonic::Endbr64);
        let body = facts.effects.get(first..last)?;
        let is_plain = promises.private_memory
            && function.follows_abi
            && !function.lacks_red_zone
            && function.entry == 0
            && function.side_entries.is_empty()
            && function.open_ends.range(..last).next().is_none()
            && function.barriers.range(1..=last).next().is_none()
            && surroundings.frozen.is_none()
            && facts.is_ordinary_return_at(last)
            && last < MOST_INSTRUCTIONS
            && body.iter().all(|it| it.flow == Flow::Next && !it.is_opaque)
            && !reserved.iter().any(|&it| facts.is_written(it, 0..last));
        let mut circuit = is_plain.then(|| Circuit::of(&code[first..last]))??;
        let results = results(facts, &mut circuit)?;
        let mut works: Vec<Work> = Vec::new();
        for digits in 0..=3 {
            let work = Work::of(reading::read(&circuit, &results, digits)?);
            let is_new = works.last().is_none_or(|it| it.terms != work.terms);
            works.extend(is_new.then_some(work));
        }
        let is_foreign = |it: &Word| matches!(*it, Word::Argument(register) if is_callee_saved(register));
        let is_sound = !works[0].needed.iter().any(|&it| is_foreign(works[0].word(it)));
        (is_sound && works[0].has_wide_arithmetic()).then_some(())?;
        let (stack_bytes, has_red_zone) = (circuit.stack_bytes(), promises.red_zone || surroundings.file_uses_red_zone);
        let generals = reserved.iter().filter(|it| it.class == RegisterClass::General);
        Some(Self {
            code,
            first,
            works,
            room: Room {
                reserved: generals.filter_map(|it| it.number()).fold(0, |all, it| all | 1 << it),
                keeps_frame_pointer: facts.has_frame_pointer(),
                red_zone_bytes: if has_red_zone { function.architecture.red_zone_bytes() as usize } else { 0 },
                most_bytes: LARGEST_FRAME.min(stack_bytes + most_growth as usize),
            },
            extensions: match promises.regions.allows_new_extensions {
                true => Extensions::Any,
                false => Extensions::used_by(code),
            },
            stack_bytes,
        })
    }

    /// The best first.
    pub fn search(&self, model: &Model, chains: &[Chain], search: &Search) -> Vec<Rewritten> {
        let ret = &self.code[self.code.len() - 1..];
        let has = |mnemonic, count| {
            let sample = x86::instruction(mnemonic, vec![x86::RAX.into(); count]);
            sample.is_some_and(|it| self.extensions.allow(&it) && model.timing(&it).is_ok())
        };
        let (mulx, two_flags) = (has(Mnemonic::Mulx, 3), has(Mnemonic::Adox, 2));
        let means = [(true, true), (true, false), (false, false)].into_iter();
        let means = means.filter(|it| mulx >= it.0 && two_flags >= it.1);
        let mut starts = Vec::new();
        for (mulx, two_flags) in means {
            for scan in [Scan::Rows(0), Scan::Rows(1), Scan::Columns] {
                let recipe = |work| (work, Recipe::new(work, scan, Means { mulx, two_flags }));
                starts.extend(self.works.iter().map(recipe));
            }
        }
        let setting = Setting {
            model,
            room: self.room.clone(),
            chains,
            ending: [ret, &Caller::between_calls(self.code, chains)].concat(),
        };
        let versions = annealing::run(&setting, starts, search).into_iter();
        let written = versions.filter_map(|version| {
            let lines = version.lines.iter();
            let code = lines.map(|it| it.instruction(version.work, RegisterId::Physical));
            let code: Option<_> = code.chain([Some(ret[0].clone())]).collect();
            Some((code?, version.stack))
        });
        written.collect()
    }
}

/// The general registers that a caller may read and need not be kept, each with its last value.
/// None if the function changes any other that is read.
fn results(facts: &Facts, circuit: &mut Circuit) -> Option<Vec<(u8, GateId)>> {
    let (set, mut results) = (facts.function.architecture.instruction_set(), Vec::new());
    let live = facts.live_after(facts.effects.len().checked_sub(2)?);
    let live = live.registers.keys().map(|&(class, id)| Register::new(class, id, 8));
    for register in live.chain(set.callee_saved.iter().copied()) {
        match register.number()? {
            _ if register.class != RegisterClass::General => circuit.keeps(register).then_some(())?,
            number if is_callee_saved(number) || register == set.stack_pointer => circuit.keeps(register).then_some(())?,
            number => results.push((number, circuit.read(register))),
        }
    }
    Some(results)
}
