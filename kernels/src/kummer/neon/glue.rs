//! How the C hands points and tables to the NEON ladders, which hold two coordinates in 64 bits.

use portwise_isa::contract::{Cell, Congruence, Contract, Input, Number, Selector};

use super::RADIX;
use crate::kummer::x86::state_elements;
use crate::kummer::{Glue, PRIME};
use crate::limbs::{Multiple, multiple};

/// The arguments of `void LADDER(state, table, swaps)`, by number.
pub(super) const STATE: usize = 0;
pub(super) const TABLE: usize = 1;
pub(super) const SWAPS: usize = 2;

const SWAP_WORD: u32 = u32::MAX;

/// For each point, where each limb of `(x, y)` and of `(z, t)` lies in the state, in units of 64 bits.
pub(super) type Places = [[[usize; 5]; 2]; 2];

/// The D registers that the table holds for each half of the difference. The constants follow.
pub(super) const TABLE_ROWS: [Multiple; 10] = {
    let (plain, doubled) = (false, true);
    [
        multiple(0, plain, false),
        multiple(1, doubled, false),
        multiple(1, plain, false),
        multiple(2, doubled, false),
        multiple(2, plain, false),
        multiple(3, doubled, false),
        multiple(3, plain, false),
        multiple(4, doubled, false),
        multiple(4, plain, false),
        multiple(0, doubled, false),
    ]
};

/// What the caller must put in the table after the difference.
#[derive(Default)]
pub(super) struct Constants(Vec<[i32; 4]>);

impl Constants {
    /// Where these lanes lie in the table, in units of 128 bits.
    pub(super) fn entry(&mut self, lanes: [i32; 4]) -> usize {
        let known = self.0.iter().position(|each| *each == lanes);
        let index = known.unwrap_or_else(|| {
            self.0.push(lanes);
            self.0.len() - 1
        });
        TABLE_ROWS.len() + index
    }
}

pub(super) fn glue(places: &Places, Constants(constants): &Constants) -> Glue {
    let in_braces =
        |list: &dyn std::fmt::Debug| format!("{list:?}").replace('[', "{").replace(']', "}");
    let rows = TABLE_ROWS.map(|row| [row.index, row.is_doubled.into()]);
    let stores = constants.iter().flatten().enumerate();
    let stores = stores.map(|(index, word)| format!("words[{index}] = {word}"));
    Glue {
        swap_word: SWAP_WORD,
        macros: vec![
            ("POSITIONS", RADIX.positions_in_c()),
            ("PLACES", in_braces(places)),
            ("TABLE_ROWS", in_braces(&rows)),
            ("CONSTANT_WORDS", (4 * constants.len()).to_string()),
            (
                "SET_CONSTANTS(words)",
                format!("({})", stores.collect::<Vec<_>>().join(", ")),
            ),
        ],
        text: include_str!("../c/neon.h"),
    }
}

/// What `c/neon.h` passes to the ladder.
pub(super) fn contract(places: &Places, Constants(constants): &Constants) -> Contract {
    let word = |argument, index: usize| Cell {
        argument,
        offset: 4 * index as u32,
        number: Number::Signed32,
    };
    let elements = state_elements(RADIX, |point, coordinate, limb| {
        word(
            STATE,
            2 * places[point][coordinate / 2][limb] + coordinate % 2,
        )
    });
    let largest = |limb: usize| (1i128 << RADIX.size(limb)) - 1;
    let limbs = elements
        .iter()
        .flat_map(|each| each.limbs.iter().enumerate());
    let state = limbs.map(|(limb, &(cell, _))| Input {
        cell,
        range: 0..=largest(limb),
    });
    let rows = TABLE_ROWS
        .iter()
        .chain(&TABLE_ROWS)
        .flat_map(|row| [row; 2]);
    let difference = rows.map(|row| 0..=largest(row.index) << u8::from(row.is_doubled));
    let constants = constants
        .iter()
        .flatten()
        .map(|&word| word.into()..=word.into());
    let table = difference
        .chain(constants)
        .enumerate()
        .map(|(index, range)| Input {
            cell: word(TABLE, index),
            range,
        });
    let swap = Selector {
        cell: Cell {
            number: Number::Unsigned32,
            ..word(SWAPS, 0)
        },
        values: vec![0, SWAP_WORD.into()],
    };
    let doublings = (0..4 * TABLE_ROWS.len()).filter_map(|index| {
        let place = index / 2 % TABLE_ROWS.len();
        let row = TABLE_ROWS[place];
        let plain = TABLE_ROWS
            .iter()
            .position(|other| other.index == row.index && !other.is_doubled)?;
        row.is_doubled.then(|| Congruence {
            left: vec![(word(TABLE, index), 0)],
            right: vec![(word(TABLE, index + 2 * plain - 2 * place), 1)],
        })
    });
    Contract {
        prime: PRIME,
        congruences: doublings.collect(),
        inputs: state.chain(table).collect(),
        selectors: vec![swap],
        elements,
    }
}
