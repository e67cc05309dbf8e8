//! What an instruction set has and can do, so that other code need not ask which one it is.

use crate::{
    Architecture, Convention, FileId, MemoryModel, PerFile, Register, RegisterClass, RegisterFile,
    arm, x86,
};

/// The facts about one instruction set. Each stands in the folder of its instruction set.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstructionSet {
    pub architecture: Architecture,
    /// How messages name it.
    pub name: &'static str,
    /// Rust's name for a machine that runs it, as in [`std::env::consts::ARCH`].
    pub host: &'static str,
    pub files: PerFile<RegisterFile>,
    /// The registers that say which lanes an instruction works on. They are in no file, and so
    /// are never renamed.
    pub masks: &'static [Register],
    pub stack_pointer: Register,
    /// Where a call leaves the return address, unless it pushes it.
    pub link_register: Option<Register>,
    /// The instruction pointer, if it is one of the general registers.
    pub program_counter: Option<Register>,
    /// The registers in which compilers chain frames together.
    pub frame_pointers: &'static [Register],
    /// What the system may read or change at any moment, so that a rewrite never borrows it.
    pub reserved: &'static [Register],
    /// How many bytes below the stack pointer a signal handler may leave alone.
    pub red_zone_bytes: i64,
    pub memory_model: MemoryModel,
    /// The conventions in use. Any function may follow the first; its code may rule out the others.
    pub conventions: &'static [Convention],
    /// Where integer and pointer arguments arrive, in order, under the usual convention.
    pub arguments: &'static [Register],
    /// What a function leaves as it found it under that convention, besides the stack pointer.
    pub callee_saved: &'static [Register],
    /// Every register that may hold a result of some type under that convention.
    pub results: &'static [Register],
    /// What the stack pointer is a multiple of before a call.
    pub stack_alignment: u8,
}

impl InstructionSet {
    pub const ALL: &[&Self] = &[
        &x86::INSTRUCTION_SET,
        &arm::INSTRUCTION_SET,
        #[cfg(feature = "aarch64")]
        &crate::aarch64::INSTRUCTION_SET,
    ];

    /// The file that holds a class of registers, unless they are never renamed.
    pub fn file(&self, class: RegisterClass) -> Option<&RegisterFile> {
        Some(&self.files[FileId::of(class)?])
    }

    /// The width of a register on the cores where it is widest.
    pub fn widest_register_bytes(&self, class: RegisterClass) -> u8 {
        self.files[FileId::of(class).unwrap_or_default()].widest_bytes
    }

    /// The position of a register among the [`Self::masks`].
    pub fn mask_number(&self, register: Register) -> Option<u8> {
        (register.class == RegisterClass::Other).then_some(())?;
        let position = self.masks.iter().position(|it| it.same_whole(register))?;
        Some(position as u8)
    }

    /// [`Self::registers`], and those of the same files that only some cores have.
    pub fn registers_of_any_core(&self) -> impl Iterator<Item = Register> {
        let files = self.files.iter();
        files.flat_map(|(_, file)| (0..file.greatest_count).map(|number| file.register(number)))
    }

    /// Every whole register that every core has.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.files.iter().flat_map(|(_, file)| file.registers())
    }

    /// How many bytes a call pushes, and a return pops.
    pub const fn return_address_bytes(&self) -> u8 {
        match self.link_register {
            Some(_) => 0,
            None => self.stack_pointer.bytes,
        }
    }

    /// Whether this program runs on a machine that has the instruction set.
    pub fn is_host(&self) -> bool {
        self.host == std::env::consts::ARCH
    }
}

impl Architecture {
    pub const fn instruction_set(self) -> &'static InstructionSet {
        match self {
            Self::X86 => &x86::INSTRUCTION_SET,
            Self::Arm => &arm::INSTRUCTION_SET,
            #[cfg(feature = "aarch64")]
            Self::Aarch64 => &crate::aarch64::INSTRUCTION_SET,
        }
    }
}
