//! ARM and Thumb instructions with what they refer to.

use std::sync::Arc;

use portwise_isa::arm::{self, Mnemonic};
use portwise_isa::{Fetched, Flow, Instruction, Operand, Relocation, Symbol};

use super::disassembler::Disassembler;
use super::idioms::reads_counter;
use crate::error::Result;
use crate::image::{Image, Place};
use crate::platform::decode::{DecodeBytes, DecodeImage, Decoded, Reference, Step, Undecodable};
use crate::platform::description::Code;

pub(super) const CODE: Code = Code {
    image_decoder: |image| Box::new(ImageDecoder { image, last: None }),
    bytes_decoder,
    undecodable: |bytes| Undecodable {
        length: 4,
        is_cut_short: bytes.len() < 4,
        extension: None,
    },
    an_instruction: "a supported ARMv7 instruction",
    mode_bit: 1,
    has_literal_pools: true,
    pads_with_zeros: false,
    alignment_after_data: 4,
    markers: &[],
};

struct BytesDecoder {
    arm: Disassembler,
    /// Made on first use.
    thumb: Option<Disassembler>,
}

fn bytes_decoder() -> Result<Box<dyn DecodeBytes>> {
    Ok(Box::new(BytesDecoder {
        arm: Disassembler::new(false)?,
        thumb: None,
    }))
}

impl DecodeBytes for BytesDecoder {
    fn in_block(&mut self, bytes: &[u8], address: u64, _: &str) -> Option<Decoded> {
        self.arm.decode(bytes, address)
    }

    fn in_program(&mut self, bytes: &[u8], address: u64) -> Option<Fetched> {
        let decoder = match (address & 1, &mut self.thumb) {
            (0, _) => &mut self.arm,
            (_, Some(thumb)) => thumb,
            (_, unmade) => unmade.insert(Disassembler::new(true).ok()?),
        };
        let decoded = decoder.decode(bytes, address & !1)?;
        let mut instruction = decoded.instruction;
        let mut target = None;
        if instruction.target().is_some() {
            let changes_state = arm::opcode_of(&instruction)?.mnemonic == Mnemonic::Blx;
            target = Some(decoded.reference? & !1 | (address & 1) ^ u64::from(changes_state));
        } else if let (Some(reference), Some(Operand::Memory(literal))) =
            (decoded.reference, instruction.operands.last_mut())
        {
            literal.symbol = Some(Arc::new(Symbol {
                offset: reference as i64,
                spelling: format!("{reference:#x}"),
                ..Arc::unwrap_or_clone(Symbol::named(""))
            }));
        }
        Some(Fetched {
            instruction,
            next: address + decoded.length as u64,
            target,
        })
    }
}

struct ImageDecoder<'a> {
    image: &'a Image,
    /// It follows IT blocks, so it is kept with the place and state that it expects.
    last: Option<(Disassembler, Place, bool)>,
}

impl<'a> DecodeImage<'a> for ImageDecoder<'a> {
    fn step(&mut self, place: Place) -> Result<Option<Step<'a>>> {
        Ok(self.instruction(place)?.map(|(step, _)| step))
    }

    fn instruction(&mut self, place: Place) -> Result<Option<(Step<'a>, Instruction)>> {
        let image = self.image;
        let section = &image.sections[place.section];
        let is_thumb = section.is_thumb(place.address);
        let mut decoder = match self.last.take() {
            // Only Thumb has state that a jump could leave stale.
            Some((decoder, next, was_thumb))
                if was_thumb == is_thumb && (next == place || !is_thumb) =>
            {
                decoder
            }
            _ => Disassembler::new(is_thumb)?,
        };
        let bytes = image.bytes_from(place).unwrap_or_default();
        let Some(decoded) = decoder.decode(bytes, place.address) else {
            return Ok(None);
        };
        let length = decoded.length as u64;
        self.last = Some((decoder, place.plus(length as i64), is_thumb));
        let instruction = decoded.instruction;
        let effects = instruction.effects();
        let fixup = section
            .fixups_in(place.address..place.address + length)
            .first();
        let direct = decoded
            .reference
            .map(|address| Reference::Direct(image.locate(place, address)));
        let mut step = Step {
            length,
            flow: effects.flow,
            dispatches: effects.flow == Flow::IndirectJump
                || effects.flow == Flow::Branch && reads_counter(&instruction),
            table_entry: table_entry(&instruction),
            is_filler: NOPS.contains(&&bytes[..decoded.length]),
            accesses_address: !effects.memory.is_empty(),
            ..Step::default()
        };
        match (fixup, decoded.reference) {
            // The field of a relocated branch holds its addend, as if the symbol were the branch.
            (Some(fixup), Some(address)) => {
                let reference =
                    Reference::Linked(fixup, address.wrapping_sub(place.address) as i64);
                step.address = Some(reference);
            }
            (Some(fixup), None)
                if fixup.relocation != Relocation::Other(object::elf::R_ARM_V4BX) =>
            {
                step.immediate =
                    stored_half(&instruction).map(|half| Reference::Linked(fixup, half));
            }
            _ => step.address = direct,
        }
        if instruction.target().is_some() {
            step.target = step.address.take();
        }
        Ok(Some((step, instruction)))
    }
}

/// `nop` and the older `mov r0, r0` in ARM, then `nop`, `nop.w` and `mov r8, r8` in Thumb.
const NOPS: [&[u8]; 5] = [
    b"\x00\xf0\x20\xe3",
    b"\x00\x00\xa0\xe1",
    b"\x00\xbf",
    b"\xaf\xf3\x00\x80",
    b"\xc0\x46",
];

/// The addend in a `movw` or `movt`.
fn stored_half(instruction: &Instruction) -> Option<i64> {
    instruction
        .operands
        .iter()
        .find_map(|operand| match operand {
            Operand::Immediate(value) => Some(i64::from(*value as i16)),
            _ => None,
        })
}

/// The length of an entry in the table that follows a `tbb` or `tbh`.
fn table_entry(instruction: &Instruction) -> Option<u8> {
    match arm::opcode_of(instruction)?.mnemonic {
        Mnemonic::Tbb if reads_counter(instruction) => Some(1),
        Mnemonic::Tbh if reads_counter(instruction) => Some(2),
        _ => None,
    }
}
