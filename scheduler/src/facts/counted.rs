//! Loops of one block that run until a counter meets a constant, and the ranges of their pointers.

use portwise_isa::{Effects, Flow, Function, PerGeneral, RegisterClass, RegisterId};
use rustc_hash::FxHashMap;

use super::Addresses;
use super::pointers::{Fact, State};
use crate::target;

pub(super) struct CountedLoop {
    pub branch: usize,
    /// What one pass adds to each general register, where that is a constant.
    strides: PerGeneral<Option<i64>>,
    counter: usize,
    /// The last pass is the one that starts with the counter at this value.
    last_start: i64,
}

impl CountedLoop {
    /// By the position of their first instruction.
    pub fn find_all(function: &Function, effects: &[Effects]) -> FxHashMap<usize, Self> {
        let targets = function
            .instructions
            .iter()
            .enumerate()
            .filter_map(|(branch, each)| Some((each.target()?.index?, branch)));
        targets
            .filter_map(|(head, branch)| Some((head, Self::find(function, effects, head, branch)?)))
            .collect()
    }

    fn find(function: &Function, effects: &[Effects], head: usize, branch: usize) -> Option<Self> {
        let idioms = target::idioms(function.architecture);
        let is_one_block = head < branch
            && function.barriers.range(head + 1..=branch).next().is_none()
            && function.open_ends.range(head..=branch).next().is_none()
            && effects[head..branch]
                .iter()
                .all(|each| each.flow == Flow::Next);
        (is_one_block && idioms.branches_if_not_equal(&function.instructions[branch]))
            .then_some(())?;
        let mut addresses = Addresses::default();
        let mut test = None;
        let end = branch + usize::from(effects[branch].flags_read.is_empty());
        for (instruction, effects) in function.instructions[head..end]
            .iter()
            .zip(&effects[head..end])
        {
            addresses.step(instruction, effects);
            if !effects.flags_written.is_empty() || effects.flow == Flow::Branch {
                test = idioms
                    .comparison(instruction)
                    .filter(|(register, _)| register.class == RegisterClass::General)
                    .and_then(|(register, limit)| {
                        Some((addresses.offset_from_start(register.id)?, limit))
                    });
            }
        }
        let ((RegisterId::Physical(counter), offset), limit) = test? else {
            return None;
        };
        let strides =
            std::array::from_fn(|number| addresses.stride(RegisterId::Physical(number as u8)));
        Some(Self {
            branch,
            strides,
            counter: counter.into(),
            last_start: limit.checked_sub(offset)?,
        })
    }

    /// The state at the start of any pass, and after the last, if the number of passes is known.
    pub fn summarise(&self, entry: &State) -> Option<(State, State)> {
        let Fact::Number((first, also_first)) = entry[self.counter] else {
            return None;
        };
        let (distance, stride) = (
            self.last_start.checked_sub(first)?,
            self.strides[self.counter]?,
        );
        let repeats = distance.checked_div(stride)?;
        (first == also_first && repeats >= 0 && distance % stride == 0).then_some(())?;
        let moved = |number: usize, fewest: i64, most: i64| match self.strides[number] {
            Some(stride) => {
                let (first, last) = (stride.saturating_mul(fewest), stride.saturating_mul(most));
                entry[number].plus((first.min(last), first.max(last)))
            }
            None => Fact::Unknown,
        };
        let passes = repeats.saturating_add(1);
        Some((
            std::array::from_fn(|number| moved(number, 0, repeats)),
            std::array::from_fn(|number| moved(number, passes, passes)),
        ))
    }
}
