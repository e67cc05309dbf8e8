//! Decodes x86-64 with iced.

use iced_x86::{DecoderError, DecoderOptions, FlowControl, Mnemonic, OpKind};
use portwise_isa::{Encoding, Fetched, Flow, Instruction, x86};

use crate::error::Result;
use crate::image::{Image, Place};
use crate::platform::decode::{DecodeBytes, DecodeImage, Decoded, Reference, Step, Undecodable};
use crate::platform::description::Code;

pub(super) const CODE: Code = Code {
    image_decoder: |image| Box::new(ImageDecoder(image)),
    bytes_decoder: || Ok(Box::new(BytesDecoder)),
    undecodable,
    an_instruction: "an x86-64 instruction",
    mode_bit: 0,
    has_literal_pools: false,
    pads_with_zeros: true,
    alignment_after_data: 16,
    markers: &IACA,
};

/// The bytes that open and close a region for IACA: `mov ebx, 111` or `222` and a prefixed `nop`,
/// or with Microsoft's compiler a store of that number through `gs`.
const IACA: [[&[u8]; 2]; 2] = [
    [b"\xbb\x6f\0\0\0\x64\x67\x90", b"\xbb\xde\0\0\0\x64\x67\x90"],
    [
        b"\x65\xc6\x04\x25\x6f\0\0\0\x6f",
        b"\x65\xc6\x04\x25\xde\0\0\0\xde",
    ],
];

pub(super) fn decode(bytes: &[u8], address: u64) -> Option<iced_x86::Instruction> {
    let decoded = iced_x86::Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    (!decoded.is_invalid()).then_some(decoded)
}

fn undecodable(bytes: &[u8]) -> Undecodable {
    let mut decoder = iced_x86::Decoder::new(64, bytes, DecoderOptions::NONE);
    Undecodable {
        length: decoder.decode().len().max(1),
        is_cut_short: decoder.last_error() == DecoderError::NoMoreBytes,
        extension: None,
    }
}

/// The instruction that was decoded from the start of `bytes`, with them.
fn encoded(decoded: &iced_x86::Instruction, bytes: &[u8], section: &str) -> Instruction {
    let mut instruction = x86::from_iced(decoded, section);
    instruction.encoding = Some(Encoding {
        address: decoded.ip(),
        bytes: bytes[..decoded.len()].to_vec(),
    });
    instruction
}

struct BytesDecoder;

impl DecodeBytes for BytesDecoder {
    fn in_block(&mut self, bytes: &[u8], address: u64, name: &str) -> Option<Decoded> {
        let decoded = decode(bytes, address)?;
        let instruction = encoded(&decoded, bytes, name);
        Some(Decoded {
            reference: instruction.target().map(|_| decoded.near_branch_target()),
            instruction,
            length: decoded.len(),
        })
    }

    fn in_program(&mut self, bytes: &[u8], address: u64) -> Option<Fetched> {
        let decoded = decode(bytes, address)?;
        let instruction = x86::from_iced(&decoded, "");
        Some(Fetched {
            target: instruction.target().map(|_| decoded.near_branch_target()),
            instruction,
            next: decoded.next_ip(),
        })
    }
}

struct ImageDecoder<'a>(&'a Image);

impl<'a> DecodeImage<'a> for ImageDecoder<'a> {
    fn step(&mut self, place: Place) -> Result<Option<Step<'a>>> {
        Ok(self.decode(place).map(|(step, _)| step))
    }

    fn instruction(&mut self, place: Place) -> Result<Option<(Step<'a>, Instruction)>> {
        let found = self.decode(place).zip(self.0.bytes_from(place));
        Ok(found.map(|((step, decoded), bytes)| (step, encoded(&decoded, bytes, ""))))
    }
}

impl<'a> ImageDecoder<'a> {
    fn decode(&self, place: Place) -> Option<(Step<'a>, iced_x86::Instruction)> {
        let image = self.0;
        let bytes = image.bytes_from(place)?;
        let mut decoder =
            iced_x86::Decoder::with_ip(64, bytes, place.address, DecoderOptions::NONE);
        let decoded = decoder.decode();
        if decoded.is_invalid() {
            return None;
        }
        let direct = |address| Reference::Direct(image.locate(place, address));
        let is_direct = decoded.op0_kind() == OpKind::NearBranch64;
        let flow = flow(&decoded, is_direct);
        let mut step = Step {
            length: decoded.len() as u64,
            flow,
            dispatches: flow == Flow::IndirectJump,
            table_entry: None,
            is_filler: matches!(decoded.mnemonic(), Mnemonic::Nop | Mnemonic::Int3),
            target: is_direct.then(|| direct(decoded.near_branch_target())),
            address: decoded
                .is_ip_rel_memory_operand()
                .then(|| direct(decoded.ip_rel_memory_address())),
            accesses_address: decoded.mnemonic() != Mnemonic::Lea,
            immediate: None,
        };
        let end = decoded.next_ip();
        let section = &image.sections[place.section];
        for fixup in section.fixups_in(place.address..end) {
            let fields = decoder.get_constant_offsets(&decoded);
            let position = (fixup.address - place.address) as usize;
            let is_address = fields.has_displacement() && position == fields.displacement_offset();
            let counts_from_end = is_direct || is_address && decoded.is_ip_rel_memory_operand();
            let origin = match fixup.is_relative {
                true if counts_from_end => end,
                // As in `[rax + table - $$]`, whose addend changes with the instruction's place.
                true if is_address => section.address,
                _ => fixup.address,
            };
            let shift = origin.wrapping_sub(fixup.address) as i64;
            let reference = Some(Reference::Linked(fixup, fixup.addend.wrapping_add(shift)));
            match (is_direct, is_address) {
                (true, _) => step.target = reference,
                (_, true) => step.address = reference,
                _ => step.immediate = reference,
            }
        }
        Some((step, decoded))
    }
}

fn flow(decoded: &iced_x86::Instruction, is_direct: bool) -> Flow {
    match decoded.flow_control() {
        _ if matches!(decoded.code(), x86::Code::Int3 | x86::Code::Hlt) => Flow::Trap,
        FlowControl::UnconditionalBranch => Flow::Jump,
        FlowControl::ConditionalBranch => Flow::Branch,
        FlowControl::XbeginXabortXend if is_direct => Flow::Branch,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::Return => Flow::Return,
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
        FlowControl::Interrupt => Flow::System,
        FlowControl::Exception => Flow::Trap,
        FlowControl::Next | FlowControl::XbeginXabortXend => Flow::Next,
    }
}
