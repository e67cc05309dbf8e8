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
mod results;
mod sweeps;
mod words;
mod work;

pub(crate) use annealing::INSTRUCTION_COST;
use annealing::Setting;
use circuit::Circuit;
use frame::{Room, Stack, is_callee_saved};
use portwise_isa::x86::{self, Mnemonic};
use portwise_isa::{
    Caller, Chain, Flow, Instruction, Promises, Register, RegisterClass, RegisterId,
};
use portwise_models::Model;
use recipe::{Means, Recipe, Scan};
use results::Results;
use words::Word;
use work::Work;

use crate::facts::Facts;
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
    /// One for each way to do its products by constants, and those that it adds twice.
    works: Vec<Work>,
    /// What comes after the frame is gone, the return included.
    ending: Vec<Instruction>,
    room: Room,
    extensions: Extensions,
    /// How far below the return address the function writes.
    pub stack_bytes: usize,
}

/// All of a function from [`Arithmetic::first`] on.
pub(crate) type Rewritten = (Vec<Instruction>, Stack);

impl<'f> Arithmetic<'f> {
    /// None unless only its callers enter it, it has no branch, and it has carries to regroup.
    pub fn of(
        facts: &Facts<'f>,
        promises: &Promises,
        reserved: &[Register],
        most_growth: u32,
    ) -> Option<Self> {
        let (function, surroundings) = (facts.function, facts.surroundings);
        let (code, last) = (
            &function.instructions[..],
            function.instructions.len().checked_sub(1)?,
        );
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
        let Results {
            words: results,
            clearing,
        } = Results::of(facts, &mut circuit)?;
        let mut works: Vec<Work> = Vec::new();
        for digits in 0..=3 {
            let once = reading::read(&circuit, &results, digits)?;
            let mut twice = once.clone();
            twice.words.repeat_products();
            for work in [once, twice].map(Work::of) {
                let is_new = works.iter().all(|it| it.terms != work.terms);
                works.extend(is_new.then_some(work));
            }
        }
        let is_foreign =
            |it: &Word| matches!(*it, Word::Argument(register) if is_callee_saved(register));
        let is_sound = !works[0]
            .needed
            .iter()
            .any(|&it| is_foreign(works[0].word(it)));
        (is_sound && works[0].has_wide_arithmetic()).then_some(())?;
        let (stack, has_red_zone) = (
            circuit.stack(),
            promises.red_zone || surroundings.file_uses_red_zone,
        );
        let generals = reserved
            .iter()
            .filter(|it| it.class == RegisterClass::General);
        Some(Self {
            code,
            first,
            works,
            ending: [clearing, vec![code[last].clone()]].concat(),
            room: Room {
                reserved: generals
                    .filter_map(|it| it.number())
                    .fold(0, |all, it| all | 1 << it),
                keeps_frame_pointer: facts.has_frame_pointer(),
                red_zone_bytes: if has_red_zone {
                    function.architecture.red_zone_bytes() as usize
                } else {
                    0
                },
                most: Stack {
                    bytes: LARGEST_FRAME.min(stack.bytes + most_growth as usize),
                    spilled: stack.spilled + most_growth as usize,
                },
            },
            extensions: match promises.regions.allows_new_extensions {
                true => Extensions::Any,
                false => Extensions::used_by(code),
            },
            stack_bytes: stack.bytes,
        })
    }

    /// The best first.
    pub fn search(&self, model: &Model, chains: &[Chain], search: &Search) -> Vec<Rewritten> {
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
            ending: [
                self.ending.clone(),
                Caller::between_calls(self.code, chains),
            ]
            .concat(),
        };
        let versions = annealing::run(&setting, starts, search).into_iter();
        let written = versions.filter_map(|version| {
            let lines = version.lines.iter();
            let code = lines.map(|it| it.instruction(version.work, RegisterId::Physical));
            let code: Vec<_> = code
                .chain(self.ending.iter().cloned().map(Some))
                .collect::<Option<_>>()?;
            let is_vector = |it: &&Instruction| {
                it.operands
                    .first()
                    .and_then(|it| it.register())
                    .is_some_and(|it| it.class == RegisterClass::Vector)
            };
            code.iter()
                .filter(is_vector)
                .all(|it| self.extensions.allow(it))
                .then_some((code, version.stack))
        });
        written.collect()
    }
}
