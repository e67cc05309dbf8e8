//! The frame that a function makes for itself.

use portwise_isa::x86::Mnemonic;

use super::line::{Line, Place};
use super::registers::Body;

const RSP: u8 = 4;
const RBP: u8 = 5;
/// Those that need no prefix come first, and `rax` after the others, for `mul`.
const CALLER_SAVED: [u8; 9] = [1, 6, 7, 8, 9, 10, 11, 0, 2];
const CALLEE_SAVED: [u8; 6] = [3, RBP, 12, 13, 14, 15];

/// What a function may take.
#[derive(Clone)]
pub(super) struct Room {
    /// A bit for each register that it leaves alone.
    pub reserved: u16,
    pub keeps_frame_pointer: bool,
    pub red_zone_bytes: usize,
    pub most: Stack,
}

/// What a function writes below its return address.
#[derive(Clone, Copy)]
pub(crate) struct Stack {
    pub bytes: usize,
    /// Those of them that do not save a register.
    pub spilled: usize,
}

pub(super) fn slot(number: usize) -> Place {
    Place::Memory {
        base: RSP,
        offset: 8 * number as i32,
        root: Some(RSP),
    }
}

pub(super) fn is_callee_saved(register: u8) -> bool {
    CALLEE_SAVED.contains(&register)
}

impl Room {
    /// With so many callee-saved registers.
    pub fn usable(&self, saved: u8) -> Vec<u8> {
        let is_free =
            |&it: &u8| self.reserved >> it & 1 == 0 && !(self.keeps_frame_pointer && it == RBP);
        let saved = CALLEE_SAVED.into_iter().filter(is_free).take(saved.into());
        CALLER_SAVED
            .into_iter()
            .filter(is_free)
            .chain(saved)
            .collect()
    }

    /// The whole function without its return.
    pub fn enclose(&self, body: Body) -> Option<(Vec<Line>, Stack)> {
        let pointer = self.keeps_frame_pointer.then_some(RBP);
        let saved = CALLEE_SAVED
            .into_iter()
            .filter(|it| body.written >> it & 1 == 1);
        let saved = Vec::from_iter(pointer.into_iter().chain(saved).map(Place::Register));
        let (spilled, bytes) = (8 * body.slots, 8 * (body.slots + saved.len()));
        (bytes <= self.most.bytes && spilled <= self.most.spilled).then_some(())?;
        let growth = if spilled <= self.red_zone_bytes {
            0
        } else {
            spilled
        };
        let resize = |mnemonic| {
            (growth > 0).then(|| {
                Line::new(
                    mnemonic,
                    &[Place::Register(RSP), Place::Number(growth as i64)],
                )
            })
        };
        let mut lines = Vec::with_capacity(body.lines.len() + 16);
        lines.extend(saved.iter().map(|&it| Line::new(Mnemonic::Push, &[it])));
        if pointer.is_some() {
            lines.insert(
                1,
                Line::new(Mnemonic::Mov, &[RBP, RSP].map(Place::Register)),
            );
        }
        lines.extend(resize(Mnemonic::Sub));
        for mut line in body.lines {
            for place in &mut line.places {
                if let Some(Place::Memory {
                    base: RSP, offset, ..
                }) = place
                {
                    *offset -= (spilled - growth) as i32;
                }
            }
            lines.push(line);
        }
        lines.extend(resize(Mnemonic::Add));
        lines.extend(
            saved
                .iter()
                .rev()
                .map(|&it| Line::new(Mnemonic::Pop, &[it])),
        );
        Some((lines, Stack { bytes, spilled }))
    }
}
