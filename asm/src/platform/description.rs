//! All that reading and writing files needs to know of an instruction set. Nothing has a default,
//! so a new one has to answer every question.

use std::ops::Range;

use portwise_isa::{Architecture, Effects, Instruction, Register, RegisterClass, Relocation};

use super::decode::{DecodeBytes, Decoder, Seen, Undecodable};
use crate::error::Result;
use crate::image::{Image, Place, Sequence};
use crate::text::{Dialect, File, Statement};
use crate::tool::Tool;

/// One instruction set, with its assemblers and object files.
pub(crate) struct Platform {
    pub architecture: Architecture,
    /// Its name in the list of what is supported.
    pub title: &'static str,
    /// What to do about its code when the CPU has another instruction set.
    pub cpu_advice: &'static str,
    pub sources: Sources,
    pub listings: Listings,
    pub objects: Objects,
    pub code: Code,
    pub idioms: Idioms,
    pub kernels: Kernels,
}

/// How its assembly is written, and what assembles it.
pub(crate) struct Sources {
    /// Whether a statement, as its keyword and operands in lower case, occurs in no other's sources.
    pub is_announced_by: fn(&str, &str) -> bool,
    /// Whether operands in lower case name a register of its own.
    pub has_register: fn(&str) -> bool,
    pub gnu_dialect: Dialect,
    pub dialect_of: fn(&File) -> Dialect,
    /// Gives statements the syntax that they are in, where no directive says so.
    pub settle_syntax: fn(Dialect, &mut [Statement]),
    /// Why a statement cannot be taken, though the assembler takes it.
    pub refusal: fn(&Statement) -> Option<&'static str>,
    pub preprocessor: fn() -> Option<Tool>,
    /// The error if there is none.
    pub no_preprocessor: &'static str,
    pub gnu_assembler: fn() -> Option<Tool>,
    /// The arguments that choose it in `llvm-mc`.
    pub llvm_arguments: &'static [&'static str],
    /// The error if there is neither.
    pub no_assembler: &'static str,
    /// The length of a `.word`.
    pub word_bytes: u64,
    /// `.align` takes an exponent.
    pub aligns_by_powers: bool,
    /// What follows a name to ask for a relocation, given the operands as they were written.
    pub relocation_suffix: fn(Relocation, &str) -> String,
    /// An `.inst` for an instruction, given a decoded one that differs from it only in its registers.
    pub as_number: fn(&Instruction, &Instruction) -> Option<String>,
    /// The lines that a new file starts with.
    pub preamble: &'static str,
    /// That of a loop in a new file, as an exponent.
    pub loop_alignment: u8,
}

/// How disassemblers print its instructions.
pub(crate) struct Listings {
    /// Whether a mnemonic in lower case may have a direct target.
    pub is_branch: fn(&str) -> bool,
    pub longest_instruction: u64,
    /// The directives to assemble some instructions under, given whether any has two bytes.
    pub preamble: fn(&[&str], bool) -> &'static str,
    /// An instruction as the assembler takes it, from its text and its comment.
    pub for_assembler: fn(&str, &str, &Quote) -> String,
    /// How many bytes an instruction loads from among the code, at the address in its comment.
    pub literal_bytes: fn(&str) -> Option<u64>,
    /// How much longer than the assembler's another encoding of an instruction may be.
    pub spare_bytes: fn(&str) -> u64,
    /// Why the bytes of a line do not mean here what its text says.
    pub refusal: fn(&[u8], &str) -> Option<String>,
}

/// Makes any name one that the assembler takes.
pub(crate) type Quote = dyn Fn(&str) -> String;

/// Its objects and their listings. Relocations go by ELF's numbers.
pub(crate) struct Objects {
    pub machine: object::Architecture,
    /// Its name in the list of the objects that are supported.
    pub title: &'static str,
    /// Whether `objdump` gives this name to its files.
    pub is_listing_format: fn(&str) -> bool,
    /// Listings show its instructions as words and not as bytes.
    pub is_listed_in_words: bool,
    /// Symbols such as `$d` tell the data among its code.
    pub has_mapping_symbols: bool,
    /// What a relocation makes of its symbol, and whether it is relative to its own address.
    pub relocation: fn(u32) -> (Relocation, bool),
    /// The number of a relocation in a listing, or of one that means the same.
    pub relocation_named: fn(&str) -> Option<u32>,
    /// The length of a field that `object` knows none for.
    pub field_bytes: fn(u32) -> u8,
    /// The bits of a field that the linker fills.
    pub field_mask: fn(Relocation) -> u64,
    /// The addend, from the number in the field itself.
    pub stored_addend: fn(i64, Option<u32>) -> i64,
    /// What the linker may rewrite besides the field at a place.
    pub sequence: fn(&Image, Place, u32) -> Option<Sequence>,
    /// The offset and addend of the field, if the bytes are a branch that is yet to be linked.
    pub unlinked_branch: fn(&[u8]) -> Option<(u64, i64)>,
    pub dwarf_register: fn(u16) -> Option<Register>,
    /// DWARF's register and offset for the return address, if a call puts it in memory.
    pub pushed_return: Option<(u16, i64)>,
    /// None if Mach-O's objects for it are not read.
    pub mach_o: Option<MachO>,
}

/// What Mach-O numbers in its own way for each machine.
pub(crate) struct MachO {
    /// The relocation that gives the subtrahend of a difference.
    pub subtractor: u8,
    /// ELF's number for a relocation that lies scattered in an instruction.
    pub instruction_relocation: fn(u8) -> Option<u32>,
    /// The register by which a compact unwind entry of this mode finds the frame, unless DWARF does.
    pub compact_frame: fn(u64) -> Option<Register>,
}

/// Its machine code.
pub(crate) struct Code {
    pub image_decoder: fn(&Image) -> Decoder<'_>,
    pub bytes_decoder: fn() -> Result<Box<dyn DecodeBytes>>,
    pub undecodable: fn(&[u8]) -> Undecodable,
    /// What such bytes are not.
    pub an_instruction: &'static str,
    /// The bit of an address of code that chooses between two encodings, or no bit.
    pub mode_bit: u64,
    /// Constants lie among the code, in reach of the instructions that load them.
    pub has_literal_pools: bool,
    /// Zeros between functions are padding.
    pub pads_with_zeros: bool,
    /// That of whatever follows data among the code.
    pub alignment_after_data: u64,
    /// The bytes that open and close a marked region.
    pub markers: &'static [[&'static [u8]; 2]],
}

/// What its instructions mean for the code around them.
pub(crate) struct Idioms {
    pub operation: fn(&Seen) -> Operation,
    /// It runs only under a condition, though it is no branch.
    pub is_conditional: fn(&Instruction) -> bool,
    /// Results may come from registers that no operand names.
    pub has_implicit_inputs: bool,
    /// The effects are those of an instruction of which nothing is known.
    pub is_guesswork: fn(&Effects) -> bool,
    pub divides: fn(&Instruction) -> bool,
    /// Windows' unwinder knows it as part of an epilogue.
    pub undoes_frame: fn(&Instruction) -> bool,
    /// The instruction at the start of these bytes does more than its text says.
    pub needs_its_bytes: fn(&[u8]) -> bool,
    /// Its part in a pair that is atomic only if nothing comes between.
    pub exclusive: fn(&[u8]) -> Option<Exclusive>,
    /// None unless the program counter is an operand like any other.
    pub counter: Option<Counter>,
    /// None if there is no red zone.
    pub frames: Option<Frames>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "aarch64"), allow(dead_code))]
pub(crate) enum Exclusive {
    Load,
    Store,
}

/// What an instruction does with the registers that it reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Copy,
    Add,
    Other,
}

/// How code computes with the program counter.
pub(crate) struct Counter {
    /// Other than to reach a fixed address.
    pub is_read_by: fn(&Instruction) -> bool,
    /// How far it is ahead of the instruction at a place.
    pub lead: fn(&Image, Place) -> i64,
    /// The last operand is scaled to index a table of branches.
    pub scales_by_word: fn(&Instruction) -> bool,
}

/// How code builds its frames.
pub(crate) struct Frames {
    pub pointer: Register,
    pub change: fn(&Instruction) -> Option<FrameChange>,
    /// It reads the stack only to touch it.
    pub is_probe: fn(&Instruction) -> bool,
}

pub(crate) enum FrameChange {
    /// The frame pointer gets the value of the stack pointer.
    Anchor,
    /// The stack pointer goes down by so many bytes.
    Grow(i64),
}

/// Its part of the text format for kernels.
pub(crate) struct Kernels {
    /// What `.kernel` calls it.
    pub name: &'static str,
    pub views: &'static [RegisterView],
    /// Whether a suffix, with the sign that follows it, is the assembler's own and no view. The
    /// register before it is then named as a view of no bytes.
    pub names_lanes: fn(&str) -> bool,
    /// A register that is used in parts is declared whole.
    pub declares_wholes: bool,
    /// The machine's own register of this name.
    pub register_named: fn(&str) -> Option<Register>,
    /// The name of the same bytes of the physical register with a number.
    pub register_name: fn(Register, u8) -> String,
    /// What goes before a register in AT&T's syntax, if it has that syntax.
    pub register_sign: Option<char>,
    /// What goes before an immediate, where registers are bare.
    pub immediate_sign: Option<char>,
    /// The numbers that may stand in for virtual registers, and how far apart to take the two.
    pub stand_ins: fn(RegisterClass) -> (Range<u8>, usize),
    /// The directive that is in force at the start.
    pub first_directive: Option<&'static str>,
    /// Whether a directive, as its keyword and operands, chooses the other encoding.
    pub switches_mode: fn(&str, &str) -> bool,
    /// The instruction without what no encoding has room for, and that.
    pub split_off_field: fn(&str) -> Option<(String, LooseField)>,
    /// An immediate may be one half of an address.
    pub has_address_halves: bool,
    /// Whether `isa` can express a decoded instruction.
    pub is_known: fn(&Instruction) -> bool,
    /// Gives a decoded instruction the form that people write.
    pub normalize: fn(&mut Instruction),
    /// The instructions that return and do nothing else. The first is the one that is written.
    pub returns: &'static [&'static str],
    /// The directives that open and close a function's unwind tables.
    pub unwind_brackets: [&'static str; 2],
    /// What its own kind of unwind table needs to know of a push of these registers.
    pub saving: fn(RegisterClass, &str) -> Option<String>,
    /// The same, of a copy of the stack pointer to this register.
    pub anchoring: fn(&str) -> Option<String>,
    /// The instruction at which an indirect call may land, and the note that tells the linker that
    /// the file has it wherever it is needed.
    pub landing: Option<(&'static str, &'static str)>,
}

/// A name for some bytes of a register: the name, a class, an offset and a width.
pub(crate) type RegisterView = (&'static str, RegisterClass, u8, u8);

/// An expression that a kernel may write in an address though no encoding has room for it.
pub(crate) enum LooseField {
    Offset(String),
    /// It may lie in another section.
    Constant(String),
}

impl Code {
    /// The instruction that an address of code means.
    pub(crate) fn without_mode(&self, place: Place) -> Place {
        place.at(place.address & !self.mode_bit)
    }

    /// Why `bytes` do not start with an instruction.
    pub(crate) fn complaint(&self, bytes: &[u8]) -> String {
        let Undecodable {
            length,
            is_cut_short,
            extension,
        } = (self.undecodable)(bytes);
        let shown = bytes.iter().take(length).map(|byte| format!("{byte:02x}"));
        let hex = shown.collect::<Vec<_>>().join(" ");
        match (is_cut_short, extension) {
            (true, _) => format!("the bytes {hex} end in the middle of an instruction"),
            (_, Some(name)) => {
                format!("the bytes {hex} are {name} code, which portwise does not support")
            }
            _ => format!("the bytes {hex} are not {}", self.an_instruction),
        }
    }
}

impl Idioms {
    pub(crate) fn reads_counter(&self, instruction: &Instruction) -> bool {
        self.counter
            .as_ref()
            .is_some_and(|it| (it.is_read_by)(instruction))
    }

    pub(crate) fn scales_by_word(&self, instruction: &Instruction) -> bool {
        self.counter
            .as_ref()
            .is_some_and(|it| (it.scales_by_word)(instruction))
    }
}
