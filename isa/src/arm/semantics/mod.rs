//! What each instruction computes, lane by lane.
//!
//! Floating-point, saturating and polynomial arithmetic and table look-ups are uninterpreted
//! functions of exactly what they read: enough to prove two programs equal, not to evaluate them.

mod integer;
mod memory;
mod neon;
mod permute;

use super::{Condition, LR, Mnemonic, Opcode, PC, Shift, doublewords, effects};
use crate::{
    Binary, Flags, Machine, Operand, Outcome, Register, RegisterClass, Transfer, Unsupported,
};

pub(crate) fn execute<M: Machine>(
    opcode: Opcode,
    operands: &[Operand],
    machine: &mut M,
) -> Outcome<M::Value> {
    if opcode.mnemonic == Mnemonic::It {
        return Ok(None);
    }
    if reads_program_counter(opcode, operands) {
        return Err(Unsupported);
    }
    let mut step = Step {
        opcode,
        operands,
        machine,
    };
    if !opcode.is_conditional() {
        return step.run();
    }
    let condition = condition_holds(opcode.condition, step.machine);
    match step.machine.known(condition) {
        Some(0) if opcode.mnemonic != Mnemonic::B => Ok(None),
        Some(1) if opcode.mnemonic != Mnemonic::B => step.run(),
        _ => step.run_if(condition),
    }
}

/// The machine has no program counter, since code that moves would see another value.
fn reads_program_counter(opcode: Opcode, operands: &[Operand]) -> bool {
    let (written, is_update) = effects::destinations(opcode, operands);
    operands.iter().enumerate().any(|(position, operand)| {
        let is_read = position >= written || is_update;
        match operand {
            Operand::Register(register) => is_read && *register == PC,
            Operand::List(registers, _) => is_read && registers.contains(&PC),
            Operand::Memory(address) => [address.base, address.index].contains(&Some(PC)),
            _ => false,
        }
    })
}

/// One bit, for any condition but `Always`.
pub(crate) fn condition_holds<M: Machine>(condition: Condition, machine: &mut M) -> M::Value {
    use Condition::*;
    let holds = match condition {
        Hi | Ls => {
            let zero = machine.flag(Flags::ZERO);
            let (carry, nonzero) = (machine.flag(Flags::CARRY), machine.not(zero));
            machine.binary(Binary::And, carry, nonzero)
        }
        Ge | Lt | Gt | Le => {
            let (sign, overflow) = (machine.flag(Flags::SIGN), machine.flag(Flags::OVERFLOW));
            let mut fails = machine.binary(Binary::Xor, sign, overflow);
            if matches!(condition, Gt | Le) {
                let zero = machine.flag(Flags::ZERO);
                fails = machine.binary(Binary::Or, fails, zero);
            }
            machine.not(fails)
        }
        _ => machine.flag(condition.flags()),
    };
    // Each odd condition is the opposite of the one before it.
    match condition as u8 % 2 {
        0 => holds,
        _ => machine.not(holds),
    }
}

/// A register as views of at most eight bytes.
fn pieces(register: Register) -> Vec<Register> {
    match register.bytes {
        16 => doublewords(register).collect(),
        _ => vec![register],
    }
}

/// One instruction on its way through a machine.
struct Step<'a, M> {
    opcode: Opcode,
    operands: &'a [Operand],
    machine: &'a mut M,
}

impl<M: Machine> Step<'_, M> {
    fn run(&mut self) -> Outcome<M::Value> {
        use Mnemonic::*;
        match self.opcode.mnemonic {
            Nop | Pld => Ok(None),
            B | Bl | Blx | Bx | Cbz | Cbnz => self.branch().map(Some),
            Svc | Tbb | Tbh | Udf | Unknown => Err(Unsupported),
            mnemonic if mnemonic.is_load() || mnemonic.is_store() => self.transfer(),
            mnemonic if mnemonic.is_vector() => self.vector().map(|()| None),
            _ => self.integer(),
        }
    }

    /// Runs the instruction, then takes back each of its writes unless `condition` holds.
    fn run_if(&mut self, condition: M::Value) -> Outcome<M::Value> {
        let effects = effects(self.opcode, self.operands);
        if !effects.memory.is_empty() {
            return Err(Unsupported);
        }
        let written = effects.writes.iter().flat_map(|each| pieces(each.register));
        let registers: Vec<_> = written
            .map(|each| (each, self.machine.read(each)))
            .collect();
        let flags = effects.flags_written.positions().map(|bit| Flags(1 << bit));
        let flags: Vec<_> = flags.map(|each| (each, self.machine.flag(each))).collect();
        let transfer = self.run()?;
        for (register, old) in registers {
            let new = self.machine.read(register);
            let value = self.machine.select(condition, new, old);
            self.machine.write(register, value);
        }
        for (flag, old) in flags {
            let new = self.machine.flag(flag);
            let value = self.machine.select(condition, new, old);
            self.machine.set_flag(flag, value);
        }
        Ok(transfer.map(|transfer| Transfer {
            condition,
            ..transfer
        }))
    }

    fn branch(&mut self) -> Result<Transfer<M::Value>, Unsupported> {
        let mnemonic = self.opcode.mnemonic;
        let named = self.register(0).ok().map(|each| self.machine.read(each));
        if matches!(mnemonic, Mnemonic::Cbz | Mnemonic::Cbnz) {
            let tested = named.ok_or(Unsupported)?;
            let is_zero = self.machine.binary_with(Binary::Equal, tested, 0);
            let flip = u64::from(mnemonic == Mnemonic::Cbnz);
            return Ok(Transfer {
                condition: self.machine.binary_with(Binary::Xor, is_zero, flip),
                address: None,
            });
        }
        if matches!(mnemonic, Mnemonic::Bl | Mnemonic::Blx) {
            let link = self.machine.return_address(32);
            self.machine.write(LR, link);
        }
        Ok(self.jump(named))
    }

    fn jump(&mut self, address: Option<M::Value>) -> Transfer<M::Value> {
        Transfer {
            condition: self.machine.constant(1, 1),
            address,
        }
    }

    /// Writes a register; a write to the program counter is a jump.
    fn assign(&mut self, register: Register, value: M::Value) -> Option<Transfer<M::Value>> {
        if register == PC {
            return Some(self.jump(Some(value)));
        }
        self.machine.write(register, value);
        None
    }

    fn register(&self, position: usize) -> Result<Register, Unsupported> {
        let operand = self.operands.get(position);
        operand.and_then(Operand::register).ok_or(Unsupported)
    }

    /// The value of a core, S or D register.
    fn value(&mut self, position: usize) -> Result<M::Value, Unsupported> {
        let register = self.register(position)?;
        Ok(self.machine.read(register))
    }

    fn immediate(&self, position: usize) -> Result<u32, Unsupported> {
        match self.operands.get(position) {
            Some(Operand::Immediate(value)) => u32::try_from(*value).map_err(|_| Unsupported),
            _ => Err(Unsupported),
        }
    }

    /// Makes each result a function of the opcode, the immediates and all that is read.
    fn uninterpreted(&mut self) {
        let plain = Opcode {
            condition: Condition::Always,
            ..self.opcode
        };
        let effects = effects(plain, self.operands);
        let types = [plain.data_type, plain.source_type].into_iter().flatten();
        let mut facts: Vec<_> = types
            .map(|each| u64::from(each.bits) << 8 | each.kind as u64)
            .collect();
        facts.extend(self.operands.iter().map(|operand| match operand {
            Operand::Immediate(value) => (*value as u64) << 8 | 0xff,
            Operand::Lane(_, lane) => u64::from(*lane) << 8 | 0xfe,
            Operand::Shift(Shift::ByConstant(kind, count)) => u64::from(*count) << 8 | *kind as u64,
            Operand::Register(register) => {
                u64::from(register.bytes) << 8 | u64::from(register.class == RegisterClass::Vector)
            }
            _ => 0,
        }));
        let machine = &mut *self.machine;
        let mut inputs: Vec<_> = facts
            .iter()
            .map(|fact| machine.constant(64, *fact))
            .collect();
        let read = effects.reads.iter().flat_map(|each| pieces(each.register));
        inputs.extend(read.map(|each| machine.read(each)));
        let mut result = |machine: &mut M, bits| {
            // Each result is a different function, because its list of inputs is longer.
            inputs.push(machine.constant(1, 0));
            machine.uninterpreted(plain.mnemonic.name(), bits, &inputs)
        };
        for piece in effects.writes.iter().flat_map(|each| pieces(each.register)) {
            let value = result(machine, u32::from(piece.bytes) * 8);
            machine.write(piece, value);
        }
        for bit in effects.flags_written.positions() {
            let value = result(machine, 1);
            machine.set_flag(Flags(1 << bit), value);
        }
    }
}
