//! Shows that no branch and no address of a linked function depends on its inputs' contents.
//!
//! The function is run with its pointers known and all that they point to unknown, bit by bit. If
//! every branch condition and every address still comes out known, then each call with these
//! pointers runs the same instructions on the same addresses, whatever the secret.
//!
//! Nothing is shown about instructions whose own time depends on their operands.

use portwise_isa::{
    Effects, Evaluator, Executable, Fault, Fetched, Flow, InstructionSet, Machine, Register,
    RegisterFile, RegisterId, Slot,
};
use rustc_hash::FxHashMap;

use crate::{sets, uninterpreted};

/// A pointer argument, with the number of bytes behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Secret(usize),
    /// An output, or an input that need not be hidden. It too may hold anything.
    Public(usize),
}

/// What a successful run went through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub instructions: u64,
    /// Conditional and indirect ones, each time that they ran.
    pub branches: u64,
    pub accesses: u64,
}

/// Why independence of the secret is not shown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{place}: the {what} of `{instruction}` depends on the secret")]
    Leak {
        place: String,
        instruction: String,
        /// "branch" or "address".
        what: &'static str,
    },
    #[error("{place}: the code cannot be followed: {cause}")]
    Undecided { place: String, cause: String },
}

/// Where a call leaves something that it has computed from its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Residue {
    #[error("`{0}` may still hold a secret after the return")]
    Register(String),
    /// The deepest such byte, counted down from the stack pointer at the call.
    #[error("the stack may still hold a secret after the return, {0} bytes down")]
    Stack(u64),
}

/// How much of the stack is searched for a [`Residue`].
const STACK_BYTES: u64 = 1 << 18;
const STEP_LIMIT: u64 = 50_000_000;
/// The return address of the call, where no code lies.
const CALLER: u64 = 0x10;

/// The program counter, if instructions can name it, and what stands in for it where they read it.
fn counter(set: &InstructionSet) -> Option<[Register; 2]> {
    let real = set.program_counter?;
    let id = RegisterId::Virtual(0);
    Some([real, Register { id, ..real }])
}

/// Follows one call of the function at `entry`.
pub fn follow(
    executable: &mut dyn Executable,
    entry: u64,
    arguments: &[Argument],
) -> Result<Coverage, Failure> {
    let stop = match Call::new(executable, arguments, false).run(entry) {
        Ok(coverage) => return Ok(coverage),
        Err(stop) => stop,
    };
    // What stops a run with a known secret as well is not the secret's doing.
    let is_innocent = Call::new(executable, arguments, true)
        .run(entry)
        .err()
        .as_ref()
        == Some(&stop);
    let place = executable.describe(stop.address);
    let what = match stop.fault {
        Fault::UnknownBranch if !is_innocent => "branch",
        Fault::UnknownAddress if !is_innocent => "address",
        fault => {
            let cause = format!("`{}`: {fault}", stop.instruction);
            return Err(Failure::Undecided { place, cause });
        }
    };
    Err(Failure::Leak {
        place,
        instruction: stop.instruction,
        what,
    })
}

/// Makes one call with known bytes in every register and on the stack, and looks for any that are
/// no longer known after it. Fails only where [`follow`] does.
pub fn find_residue(
    executable: &mut dyn Executable,
    entry: u64,
    arguments: &[Argument],
) -> Result<Option<Residue>, Failure> {
    let set = executable.architecture().instruction_set();
    let mut call = Call::new(executable, arguments, false);
    let registers = || {
        set.registers()
            .filter(|&it| Some(it) != set.program_counter)
    };
    for register in registers() {
        if call.machine.register(register).is_none() {
            call.machine
                .set_register(register, &[0; RegisterFile::MAX_BYTES]);
        }
    }
    let top = call.machine.read(set.stack_pointer).value;
    let bottom = top - STACK_BYTES;
    call.machine
        .write_memory(bottom, &vec![0; STACK_BYTES as usize]);
    if let Err(stop) = call.run(entry) {
        return Err(Failure::Undecided {
            place: call.executable.describe(stop.address),
            cause: format!("`{}`: {}", stop.instruction, stop.fault),
        });
    }
    let machine = &mut call.machine;
    let register = registers().find(|&register| machine.register(register).is_none());
    let register =
        register.map(|it| Residue::Register(sets::of(set.architecture).register_name(it)));
    let byte = (bottom..top).find(|&address| machine.peek(address, 1).known().is_none());
    Ok(register.or(byte.map(|address| Residue::Stack(top - address))))
}

#[derive(PartialEq, Eq)]
struct Stop {
    address: u64,
    instruction: String,
    fault: Fault,
    coverage: Coverage,
}

struct Call<'a> {
    executable: &'a mut dyn Executable,
    machine: Evaluator,
    coverage: Coverage,
}

impl<'a> Call<'a> {
    fn new(executable: &'a mut dyn Executable, arguments: &[Argument], reveals: bool) -> Self {
        let architecture = executable.architecture();
        let mut machine = Evaluator::new(architecture);
        for (address, bytes) in executable.segments() {
            machine.write_memory(*address, bytes);
        }
        machine.define_symbol("", 0);
        // The stack protector's canary lies in the thread's control block.
        let thread = machine.allocate(&[0; 64]);
        machine.define_symbol("%fs", thread);
        let pointers = arguments.iter().map(|&argument| match argument {
            Argument::Secret(bytes) if reveals => machine.allocate(&vec![0; bytes]),
            Argument::Secret(bytes) | Argument::Public(bytes) => machine.reserve(bytes),
        });
        let pointers: Vec<u64> = pointers.collect();
        machine.pass_arguments(&pointers);
        match architecture.instruction_set().link_register {
            Some(link) => machine.set_word(link, CALLER),
            None => {
                let top = machine.read(architecture.stack_pointer());
                machine.write_memory(top.value, &CALLER.to_le_bytes());
            }
        }
        Self {
            executable,
            machine,
            coverage: Coverage::default(),
        }
    }

    fn run(&mut self, mut address: u64) -> Result<Coverage, Stop> {
        let mut code: FxHashMap<u64, Option<(Fetched, Effects)>> = FxHashMap::default();
        while address != CALLER {
            let fetched = code.entry(address).or_insert_with(|| self.fetch(address));
            let next = match fetched {
                _ if self.coverage.instructions == STEP_LIMIT => Err(Fault::Endless),
                Some((fetched, effects)) => self.step(address, fetched, effects),
                None => Err(Fault::LeavesFunction),
            };
            address = next.map_err(|fault| Stop {
                address,
                instruction: fetched
                    .as_ref()
                    .map_or("?".into(), |it| it.0.instruction.to_string()),
                fault,
                coverage: self.coverage,
            })?;
        }
        Ok(self.coverage)
    }

    fn fetch(&mut self, address: u64) -> Option<(Fetched, Effects)> {
        let mut fetched = self.executable.fetch(address)?;
        if let Some([real, stand_in]) = counter(self.executable.architecture().instruction_set()) {
            fetched.instruction.map_registers(|slot, register| {
                let is_read = matches!(slot, Slot::Operand(1..) | Slot::Base(_) | Slot::Index(_));
                if is_read && register == real {
                    stand_in
                } else {
                    register
                }
            });
        }
        let effects = fetched.instruction.effects();
        Some((fetched, effects))
    }

    /// Runs one instruction, and gives the address of the next.
    fn step(&mut self, address: u64, fetched: &Fetched, effects: &Effects) -> Result<u64, Fault> {
        let (machine, instruction) = (&mut self.machine, &fetched.instruction);
        self.coverage.instructions += 1;
        self.coverage.accesses += effects.memory.len() as u64;
        let is_direct = effects.flow != Flow::Branch && fetched.target.is_some();
        self.coverage.branches += u64::from(effects.flow != Flow::Next && !is_direct);
        machine.next_address = fetched.next;
        let architecture = instruction.architecture();
        if let Some([_, stand_in]) = counter(architecture.instruction_set()) {
            machine.set_word(stand_in, sets::of(architecture).program_counter(address));
        }
        match machine.step(instruction) {
            Ok(None) => Ok(fetched.next),
            Ok(Some(transfer)) => transfer
                .address
                .or(fetched.target)
                .ok_or(Fault::Unsupported),
            Err(Fault::Unsupported) => self.step_without_semantics(fetched, effects),
            Err(fault) => Err(fault),
        }
    }

    fn step_without_semantics(
        &mut self,
        fetched: &Fetched,
        effects: &Effects,
    ) -> Result<u64, Fault> {
        let instruction = &fetched.instruction;
        let set = sets::of(instruction.architecture());
        if let Some(done) = set.fill_or_copy(&mut self.machine, instruction, STEP_LIMIT) {
            return done.map(|()| fetched.next);
        }
        // A mask or a condition that is not known decides which addresses are touched.
        if !effects.memory.is_empty() && set.mask(instruction).is_some() {
            return Err(Fault::UnknownAddress);
        }
        if effects.is_opaque || effects.flow != Flow::Next {
            return Err(Fault::Unsupported);
        }
        uninterpreted::execute(instruction, effects, &mut self.machine);
        self.machine.take_fault().map(|()| fetched.next)
    }
}
