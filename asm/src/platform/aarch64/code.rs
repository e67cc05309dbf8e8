//! AArch64 instructions with what they refer to.
//!
//! Capstone turns bytes into text and `isa` reads that text, because Capstone's own account of
//! operands is often wrong. An instruction that `isa` does not know is kept, as an opaque one.

use std::sync::Arc;

use capstone::Capstone;
use capstone::arch::BuildsCapstone;
use capstone::arch::arm64::ArchMode;
use portwise_isa::aarch64::{self, Mnemonic};
use portwise_isa::{Encoding, Fetched, Flow, Instruction, Operand, Symbol};

use crate::error::Result;
use crate::image::{Image, Place};
use crate::platform::decode::{DecodeBytes, DecodeImage, Decoded, Reference, Step, Undecodable};
use crate::platform::description::Code;

pub(super) const CODE: Code = Code {
    image_decoder: |image| Box::new(ImageDecoder(image)),
    bytes_decoder: || Ok(Box::new(BytesDecoder)),
    undecodable: |bytes| Undecodable {
        length: LENGTH,
        is_cut_short: bytes.len() < LENGTH,
        extension: word_of(bytes).and_then(scalable_extension),
    },
    an_instruction: "a supported AArch64 instruction",
    mode_bit: 0,
    has_literal_pools: true,
    pads_with_zeros: true,
    alignment_after_data: LENGTH as u64,
    markers: &[],
};

const LENGTH: usize = 4;

thread_local! {
    static CAPSTONE: Option<Capstone> = Capstone::new().arm64().mode(ArchMode::Arm).build().ok();
}

pub(super) fn word_of(bytes: &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.first_chunk()?))
}

/// By the major groups of the encoding.
fn scalable_extension(word: u32) -> Option<&'static str> {
    match (word >> 31, word >> 25 & 15) {
        (_, 0b0010) => Some("SVE"),
        (1, 0b0000) => Some("SME"),
        _ => None,
    }
}

/// Whether it lies among the branches and exceptions, and is no system instruction.
fn may_leave(word: u32) -> bool {
    word >> 26 & 7 == 0b101 && word >> 24 != 0xd5
}

/// Puts an instruction's registers into the word of one that is `like` it. Decoding tells which
/// fields are registers.
pub(super) fn encode(instruction: &Instruction, like: &Instruction) -> Option<u32> {
    const FIELDS: [u32; 4] = [0, 5, 10, 16];
    let [new, old] = [instruction, like].map(|it| {
        let mut numbers = Vec::new();
        it.clone().map_registers(|_, register| {
            numbers.extend(register.number().map(u32::from));
            register
        });
        numbers
    });
    let mut words = vec![word_of(&like.encoding.as_ref()?.bytes)?];
    for low in FIELDS {
        for word in words.clone() {
            let renamed = old.iter().zip(&new).filter(|it| *it.0 == word >> low & 31);
            words.extend(renamed.map(|it| word & !(31 << low) | it.1 << low));
        }
    }
    words.into_iter().rfind(|word| {
        decode(&word.to_le_bytes(), 0).is_some_and(|it| {
            let found = it.instruction;
            found.opcode == instruction.opcode && found.operands == instruction.operands
        })
    })
}

fn decode(bytes: &[u8], address: u64) -> Option<Decoded> {
    let word = word_of(bytes).filter(|&it| scalable_extension(it).is_none())?;
    let text = CAPSTONE.with(|capstone| {
        let run = capstone
            .as_ref()?
            .disasm_count(&bytes[..LENGTH], address, 1)
            .ok()?;
        let raw = run.first()?;
        Some(
            [raw.mnemonic(), raw.op_str()]
                .map(Option::unwrap_or_default)
                .join(" "),
        )
    })?;
    let unknown = || (!may_leave(word)).then(|| aarch64::unknown(text.trim()));
    let mut instruction = aarch64::parse(&text).or_else(unknown)?;
    let bytes = bytes[..LENGTH].to_vec();
    instruction.encoding = Some(Encoding { address, bytes });
    Some(Decoded {
        reference: place_meant(&instruction),
        instruction,
        length: LENGTH,
    })
}

/// The address that stands as the name of a target or of a literal.
fn place_meant(instruction: &Instruction) -> Option<u64> {
    let name = match instruction.operands.last()? {
        Operand::Target(target) => &*target.name,
        Operand::Memory(address) => &address.symbol.as_ref()?.base,
        _ => return None,
    };
    let number = name.trim_start_matches('#');
    match number.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => number.parse().ok(),
    }
}

struct BytesDecoder;

impl DecodeBytes for BytesDecoder {
    fn in_block(&mut self, bytes: &[u8], address: u64, _: &str) -> Option<Decoded> {
        decode(bytes, address)
    }

    fn in_program(&mut self, bytes: &[u8], address: u64) -> Option<Fetched> {
        let Decoded {
            mut instruction,
            reference,
            ..
        } = decode(bytes, address)?;
        if let (Some(place), Some(Operand::Memory(literal))) =
            (reference, instruction.operands.last_mut())
        {
            literal.symbol = Some(Arc::new(Symbol {
                offset: place as i64,
                spelling: format!("{place:#x}"),
                ..Arc::unwrap_or_clone(Symbol::named(""))
            }));
        }
        Some(Fetched {
            target: instruction.target().and(reference),
            next: address + LENGTH as u64,
            instruction,
        })
    }
}

struct ImageDecoder<'a>(&'a Image);

impl<'a> DecodeImage<'a> for ImageDecoder<'a> {
    fn step(&mut self, place: Place) -> Result<Option<Step<'a>>> {
        Ok(self.instruction(place)?.map(|(step, _)| step))
    }

    fn instruction(&mut self, place: Place) -> Result<Option<(Step<'a>, Instruction)>> {
        let image = self.0;
        let bytes = image.bytes_from(place).unwrap_or_default();
        let Some(decoded) = decode(bytes, place.address) else {
            return Ok(None);
        };
        let (instruction, length) = (decoded.instruction, LENGTH as u64);
        let effects = instruction.effects();
        let fixups = image.sections[place.section].fixups_in(place.address..place.address + length);
        let linked = fixups.first().map(|it| Reference::Linked(it, it.addend));
        let direct = (decoded.reference).map(|it| Reference::Direct(image.locate(place, it)));
        let mut step = Step {
            length,
            flow: effects.flow,
            dispatches: effects.flow == Flow::IndirectJump,
            is_filler: aarch64::mnemonic_of(&instruction) == Mnemonic::Nop,
            accesses_address: !effects.memory.is_empty(),
            ..Step::default()
        };
        match instruction.operands.last() {
            Some(Operand::Target(_)) => step.target = linked.or(direct),
            Some(Operand::Memory(_)) => step.address = linked.or(direct),
            _ => step.immediate = linked,
        }
        Ok(Some((step, instruction)))
    }
}
