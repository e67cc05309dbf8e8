//! Unwind directives for a function with a frame such as a kernel's.
//!
//! That is a run of pushes, perhaps a copy of the stack pointer after which the frame may be aligned,
//! or else a fixed step down, a body, and the same undone in one place before the only return.

use portwise_isa::arm::WriteBack;
use portwise_isa::{Effects, Flow, Function, Instruction, Operand, Register, Syntax};

use crate::platform::Platform;

/// The directives that follow each instruction, or None if the frame is of another kind.
pub(crate) fn directives(function: &Function) -> Option<Vec<Vec<String>>> {
    follow(function, false).or_else(|| follow(function, true))
}

fn follow(function: &Function, is_on_top: bool) -> Option<Vec<Vec<String>>> {
    let set = function.architecture.instruction_set();
    let code = &function.instructions;
    let effects: Vec<Effects> = code.iter().map(Instruction::effects).collect();
    let (last, body) = effects.split_last()?;
    let is_local = |(at, it): (usize, &Effects)| match it.flow {
        Flow::Next => true,
        Flow::Branch | Flow::Jump => code[at].target().is_some_and(|it| it.index.is_some()),
        _ => false,
    };
    let returns_plainly =
        last.flow == Flow::Return && last.writes.iter().all(|it| !is_kept(function, it.register));
    (function.entry == 0 && returns_plainly && body.iter().enumerate().all(is_local))
        .then_some(())?;
    // The frame is the same at each of these.
    let mut joints = code
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some([at, it.target()?.index?]))
        .flatten();
    let mut frame = Frame {
        function,
        depth: set.return_address_bytes().into(),
        saved: Vec::new(),
        pointer: None,
        is_on_top,
    };
    let (mut lines, mut states) = (Vec::new(), Vec::new());
    for (instruction, effects) in code.iter().zip(body) {
        states.push((frame.saved.clone(), frame.pointer));
        lines.push(frame.step(instruction, effects)?);
    }
    states.push((frame.saved.clone(), frame.pointer));
    lines.push(Vec::new());
    let first = joints.next().map(|at| &states[at]);
    let is_steady = joints.all(|at| Some(&states[at]) == first);
    (is_steady && frame.saved.is_empty()).then_some(lines)
}

fn is_kept(function: &Function, register: Register) -> bool {
    let set = function.architecture.instruction_set();
    set.callee_saved
        .iter()
        .chain(&set.link_register)
        .any(|it| it.overlaps(register))
}

struct Frame<'a> {
    function: &'a Function,
    /// How far the pushes reach below the stack pointer before the call.
    depth: i64,
    saved: Vec<Register>,
    /// Holds the stack pointer as it was after the pushes.
    pointer: Option<Register>,
    /// The stack pointer moves only by fixed steps, which `depth` follows.
    is_on_top: bool,
}

impl Frame<'_> {
    fn step(&mut self, instruction: &Instruction, effects: &Effects) -> Option<Vec<String>> {
        let architecture = self.function.architecture;
        let (top, platform) = (architecture.stack_pointer(), Platform::of(architecture));
        let name = |register| register_text(instruction, register);
        let writes = |register: Register| {
            effects
                .writes
                .iter()
                .any(|it| it.register.overlaps(register))
        };
        let text = instruction.text_in(Syntax::Att);
        let listed = || {
            let registers = instruction
                .operands
                .iter()
                .flat_map(|operand| match operand {
                    Operand::List(registers, _) => registers.clone(),
                    other => Vec::from_iter(other.register()),
                });
            Vec::from_iter(registers)
        };
        let mnemonic = text
            .split(' ')
            .next()?
            .trim_start_matches('v')
            .trim_end_matches('q');
        // AArch64 pushes and pops by writing the stack pointer back.
        let address = instruction
            .operands
            .iter()
            .find_map(Operand::address)
            .filter(|it| it.base == Some(top));
        let mnemonic = match (
            &effects.memory[..],
            address.map(|it| (it.mode.write_back, it.displacement)),
        ) {
            ([it], Some((WriteBack::PreIndex, by))) if it.writes && -by == it.bytes.into() => {
                "push"
            }
            ([it], Some((WriteBack::PostIndex, by))) if it.reads && by == it.bytes.into() => "pop",
            _ => mnemonic,
        };
        let mut lines = Vec::new();
        match (mnemonic, self.pointer) {
            ("push", None) => {
                let registers = listed();
                let names = Vec::from_iter(registers.iter().map(|&it| name(it)));
                lines.extend((platform.kernels.saving)(
                    registers.first()?.class,
                    &names.join(", "),
                ));
                for (register, name) in registers.iter().zip(names).rev() {
                    self.depth += i64::from(register.bytes);
                    self.saved.push(*register);
                    lines.push(format!(".cfi_offset {name}, {}", -self.depth));
                }
                lines.push(format!(".cfi_def_cfa_offset {}", self.depth));
            }
            ("pop", None) => {
                for register in listed() {
                    self.saved.pop().filter(|it| *it == register)?;
                    self.depth -= i64::from(register.bytes);
                    lines.push(format!(".cfi_restore {}", name(register)));
                }
                lines.push(format!(".cfi_def_cfa_offset {}", self.depth));
            }
            ("push", Some(_)) if self.is_on_top => {
                let register = *listed().first()?;
                self.depth += i64::from(register.bytes);
                self.saved.push(register);
                lines.push(format!(".cfi_offset {}, {}", name(register), -self.depth));
            }
            ("pop", Some(pointer)) if self.is_on_top => {
                let register = self.saved.pop().filter(|it| listed() == [*it])?;
                self.depth -= i64::from(register.bytes);
                lines.push(format!(".cfi_restore {}", name(register)));
                if register == pointer {
                    self.pointer = None;
                    lines.push(format!(".cfi_def_cfa {}, {}", name(top), self.depth));
                }
            }
            ("sub" | "add", _) if self.is_on_top && listed() == [top] => {
                let &Operand::Immediate(bytes) = instruction.operands.last()? else {
                    return None;
                };
                self.depth += if mnemonic == "sub" { bytes } else { -bytes };
                let is_told = self.pointer.is_none();
                lines.extend(is_told.then(|| format!(".cfi_def_cfa_offset {}", self.depth)));
            }
            ("mov", None) if matches!(listed()[..], [to, from] if from == top && self.saved.contains(&to)) =>
            {
                let pointer = *self.pointer.insert(listed()[0]);
                lines.extend((platform.kernels.anchoring)(&name(pointer)));
                lines.push(format!(".cfi_def_cfa_register {}", name(pointer)));
            }
            ("mov", Some(pointer)) if listed() == [top, pointer] => {
                self.pointer = None;
                lines.push(format!(".cfi_def_cfa_register {}", name(top)));
            }
            _ => {
                let is_unsaved = |register: Register| {
                    let mut bytes =
                        (0..register.bytes).map(|at| register.view(register.offset + at, 1));
                    bytes.any(|byte| {
                        is_kept(self.function, byte)
                            && !self.saved.iter().any(|it| it.overlaps(byte))
                    })
                };
                let loses_one = effects.writes.iter().any(|it| is_unsaved(it.register));
                let moves_frame =
                    writes(self.pointer.unwrap_or(top)) || self.is_on_top && writes(top);
                (!loses_one && !moves_frame).then_some(())?;
            }
        }
        Some(lines)
    }
}

/// A register as the assembler's directives name it.
fn register_text(instruction: &Instruction, register: Register) -> String {
    let kernels = &Platform::of(instruction.architecture()).kernels;
    let name = (kernels.register_name)(register, register.number().unwrap_or_default());
    kernels
        .register_sign
        .into_iter()
        .chain(name.chars())
        .collect()
}
