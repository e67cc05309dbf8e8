//! A region in the terms of the search's fast path, so that both run on the same machinery.

use portwise_isa::Instruction;
use portwise_models::Model;

use crate::addresses::locations_along;
use crate::back_end::back_end;
use crate::cells::Namer;
use crate::{Cause, Error, Form, Placed, Visit, path};

/// Instructions with a form each.
#[derive(Clone)]
pub(crate) struct Block {
    pub forms: Vec<Form>,
    pub placed: Vec<Placed>,
    pub is_loop: bool,
}

/// What a pipeline replays.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub forms: &'a [Form],
    pub placed: &'a [Placed],
    pub is_loop: bool,
}

impl Block {
    pub fn new(model: &Model, instructions: &[Instruction], is_loop: bool) -> Result<Self, Error> {
        let path = path(instructions, None, is_loop);
        Self::along(model, instructions, &path, is_loop)
    }

    pub fn along(
        model: &Model,
        instructions: &[Instruction],
        path: &[Visit],
        is_loop: bool,
    ) -> Result<Self, Error> {
        if instructions.is_empty() {
            return Err(Error {
                index: 0,
                cause: Cause::Empty,
            });
        }
        let mut namer = Namer::Own(Default::default());
        let mut forms = Vec::with_capacity(instructions.len());
        let mut placed = Vec::with_capacity(instructions.len());
        let (mut has_store, mut before) = (false, Default::default());
        for &Visit { index, is_taken } in path {
            let (instruction, here) = (&instructions[index], |cause| Error { index, cause });
            let mut timing = model.timing(instruction).map_err(|it| here(it.into()))?;
            timing.decoding.is_always_taken |= is_taken;
            timing.pair_with(&before);
            has_store |= timing.store.is_some();
            placed.push(Placed {
                form: forms.len() as u32,
                length: length(model, instruction).map_err(here)?,
                ..Placed::default()
            });
            forms.push(back_end(model).form(&timing, &mut namer).map_err(here)?);
            before = timing;
        }
        if has_store || back_end(model).compares_loads() {
            let code = path.iter().map(|visit| &instructions[visit.index]);
            for (placed, location) in placed.iter_mut().zip(locations_along(code)) {
                placed.location = location;
            }
        }
        Ok(Self {
            forms,
            placed,
            is_loop,
        })
    }

    pub fn code(&self) -> Code<'_> {
        Code {
            forms: &self.forms,
            placed: &self.placed,
            is_loop: self.is_loop,
        }
    }
}

fn length(model: &Model, instruction: &Instruction) -> Result<u8, Cause> {
    (model.length(instruction))
        .map(|length| length as u8)
        .ok_or_else(|| Cause::NoEncoding(instruction.to_string()))
}
