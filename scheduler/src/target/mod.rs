//! What the scheduler needs to know about each instruction set.

#[cfg(feature = "aarch64")]
mod aarch64;
mod arm;
mod extensions;
mod loops;
mod x86;

use portwise_isa::{
    Address, Architecture, Effects, Instruction, Numbers, Register, RegisterClass, RegisterId,
    RegisterSet, Slot,
};

pub(crate) use extensions::{Extension, Extensions};
pub(crate) use loops::{Loops, Step};

use crate::binding::Draft;

pub(crate) fn idioms(architecture: Architecture) -> &'static dyn Idioms {
    match architecture {
        Architecture::X86 => &x86::X86,
        Architecture::Arm => &arm::Arm,
        #[cfg(feature = "aarch64")]
        Architecture::Aarch64 => &aarch64::Aarch64,
    }
}

/// How one instruction set says what the scheduler has to read and write. A method that has a
/// default is for a trick or a quirk that an instruction set may lack.
pub(crate) trait Idioms: Loops + Sync {
    fn abilities(&self) -> &'static Abilities;

    fn preferences(&self) -> Preferences {
        Preferences::default()
    }

    /// Destination, source and mask of an `and` with a constant.
    fn masking(&self, instruction: &Instruction) -> Option<(Register, Register, i64)>;

    /// A register and a constant whose equality, after the instruction, is what sets the zero flag,
    /// or what a branch that reads no flags tests.
    fn comparison(&self, instruction: &Instruction) -> Option<(Register, i64)>;

    fn branches_if_not_equal(&self, instruction: &Instruction) -> bool;

    fn is_no_op(&self, instruction: &Instruction) -> bool;

    fn as_move(&self, instruction: &Instruction) -> Option<Move>;

    /// The instruction for a move. Its address, if any, is the stand-in.
    fn build_move(&self, style: MoveStyle, wanted: Move) -> Instruction;

    /// Replaces the stand-in address with that of a slot, which is a multiple of `alignment`.
    fn aim_at_slot(&self, instruction: &mut Instruction, slot: &Address, alignment: u32);

    /// The registers that each constrained slot may be given, or None if the instruction's
    /// registers constrain each other and have to stay as they are.
    fn register_limits(&self, instruction: &Instruction) -> Option<Vec<(Slot, Numbers)>>;

    /// Whether a copy of the register `named`, which an instruction writes, carries all its result.
    fn is_whole_result(&self, named: Register, effects: &Effects) -> bool;

    /// Of an instruction whose virtual registers are bindings.
    fn length(&self, template: &Instruction) -> Length;

    /// The code around a `body` that uses these registers, and this many bytes of slots, which
    /// are aligned to their `pitch`.
    fn frame(&self, body: &[&Instruction], used: RegisterSet, slot_bytes: i64, pitch: i64)
    -> Frame;

    /// How many bytes longer an instruction is with this address than with the stand-in.
    fn address_growth(&self, _address: &Address) -> i8 {
        0
    }

    /// Whether a decoded instruction has more bytes than it needs.
    fn is_padded(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// Whether it has an old encoding that leaves the upper half of a vector register as it is.
    fn is_legacy(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// Whether its vector operands are best moved by floating-point moves.
    fn wants_float_moves(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// The general form of an instruction that was given a short form with a fixed register.
    fn with_free_registers(&self, _instruction: &Instruction) -> Option<Instruction> {
        None
    }

    /// The same instruction in an encoding that reaches the vector registers that only some cores have.
    fn with_far_reach(&self, _instruction: &Instruction) -> Option<Instruction> {
        None
    }

    /// The reverse, where the instruction's registers allow it.
    fn with_near_reach(&self, _instruction: &Instruction) -> Option<Instruction> {
        None
    }

    /// Whether only the very stretch that uses an extension shows that it is there.
    fn is_local(&self, _extension: Extension) -> bool {
        false
    }

    /// The instruction reading a register where it read `bytes` of memory, if that means the same.
    fn unfold(
        &self,
        _instruction: &Instruction,
        _id: RegisterId,
        _bytes: u32,
    ) -> Option<(Instruction, Register)> {
        None
    }

    /// The instruction that points the scratch pointer at the stand-in address.
    fn point_at_slot(&self, _pointer: Register) -> Option<Instruction> {
        None
    }

    /// Makes an access whose displacement has no encoding go through `pointer` instead.
    fn split_displacement(&self, _access: &Instruction, _pointer: Register) -> Option<Detour> {
        None
    }

    /// Whether an access's displacement has an encoding, given that it is a correctable one.
    fn reaches(&self, _access: &Instruction) -> bool {
        true
    }

    /// An access that moves its base by a constant, as the access alone and then the step.
    fn without_write_back(&self, _access: &Instruction) -> Option<[Instruction; 2]> {
        None
    }

    /// Whether a tree of these may be rebuilt in any shape and order.
    fn is_sum(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// Other instructions that give the same result from the same registers in the same roles.
    fn equivalents(&self, _instruction: &Instruction) -> Vec<Instruction> {
        Vec::new()
    }

    /// What a core must have to run one of the instructions that have equivalents.
    fn extensions(&self, _instruction: &Instruction) -> Vec<Extension> {
        Vec::new()
    }

    /// The draft, then other ways to write it that differ in which operand goes where.
    fn rearrangements(&self, draft: Draft, _liberties: Liberties) -> Vec<Draft> {
        vec![draft]
    }
}

/// What an instruction set can do.
#[derive(Debug)]
pub(crate) struct Abilities {
    /// The least that a move of a vector register copies.
    pub narrowest_vector_bytes: u8,
    /// A narrow result clears the rest of its register, so a narrow move is enough to keep it.
    pub has_narrow_values: bool,
    /// Each half of a vector register is a register too, and a write to one leaves the other.
    pub has_separate_halves: bool,
    /// Displacements below this may be corrected when an update of their pointer moves past them.
    pub correctable_displacement: Option<i64>,
    /// Keeps the caller's stack pointer while a kernel's frame is aligned.
    pub frame_pointer: Register,
    /// Points at a slot, where vector loads and stores take no displacement.
    pub scratch_pointer: Option<Register>,
    /// How many slots a kernel's frame can have.
    pub slot_capacity: usize,
}

impl Abilities {
    pub fn writes_by_halves(&self, class: RegisterClass) -> bool {
        self.has_separate_halves && class == RegisterClass::Vector
    }
}

/// Which of several free registers the allocator takes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Preferences {
    /// The source's own register beats a better fit.
    pub keeps_source_registers: bool,
    /// Taken first, since some operands are confined to the others.
    pub plentiful: RegisterSet,
}

/// How many bytes a template has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Length {
    pub shortest: u8,
    /// A bit for each binding at which a register from `first_long` up adds one.
    pub sensitive_bindings: u8,
    pub first_long: u8,
}

/// An instruction that only moves a value, and clears the rest of the register that it writes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Move {
    Copy { to: Register, from: Register },
    Load(Register),
    Store(Register),
}

/// How vector values are moved in one stretch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MoveStyle {
    pub is_legacy: bool,
    pub is_floating_point: bool,
    /// Moves of any width reach the registers that only some cores have. The widest always do.
    pub reaches_far: bool,
    /// The register that points at a slot, if one is needed and free.
    pub scratch_pointer: Option<Register>,
}

/// What a draft may be turned into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Liberties {
    pub folds: bool,
    /// Which NaN an operation returns depends on the order of its operands.
    pub swaps_floats: bool,
    pub flags_are_dead: bool,
}

/// An access through a pointer of its own.
pub(crate) struct Detour {
    pub point: Instruction,
    pub access: Instruction,
    /// Whether `point` has an encoding itself.
    pub reaches: bool,
}

/// What stands before and after the body of a function.
pub(crate) struct Frame {
    pub entry: Vec<Instruction>,
    pub exit: Vec<Instruction>,
}

/// What a template holds in place of a slot's address.
fn stand_in_address(architecture: Architecture) -> Address {
    Address::based(architecture.stack_pointer(), STAND_IN_DISPLACEMENT)
}

const STAND_IN_DISPLACEMENT: i64 = 32;

/// The general registers among `used` that belong to the caller.
fn saved(architecture: Architecture, used: RegisterSet) -> impl Iterator<Item = Register> {
    let kept = architecture.callee_saved_registers();
    kept.filter(move |&register| {
        register.class == RegisterClass::General && used.contains(register)
    })
}
