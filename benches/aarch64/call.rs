//! The instructions that one call of a linked routine executes, and their predicted cycles.

use std::fs;
use std::path::Path;
use std::process::Command;

use portwise_asm::Linked;
use portwise_hardware::Build;
use portwise_isa::aarch64::{self, LR, Mnemonic, SP};
use portwise_isa::{
    Architecture, Evaluator, Executable, Fault, Flow, Instruction, Operand, Target,
};
use portwise_models::Model;
use portwise_sim::Simulator;

use crate::support::Run;

const BUFFER_BYTES: usize = 8192;
/// The return address, where no code lies.
const CALLER: u64 = 0x10;

/// Each instruction, and whether it branched.
pub struct Call(Vec<(Instruction, bool)>);

pub fn link(sources: &[String], flags: &[String], entry: &str) -> Linked {
    let build = Build {
        architecture: Architecture::Aarch64,
        sources: sources.iter().map(Into::into).collect(),
        flags: flags.to_vec(),
    };
    let bytes = portwise_hardware::link(&build, entry).unwrap_or_else(|error| panic!("{error}"));
    Linked::read(&bytes).expect("the linker's output")
}

impl Call {
    /// `call` is a function and its arguments: a number; `n`, which is `size`, or `n/16`; `p` for
    /// a buffer of zeros; or `p@240=10` for one with that byte set.
    pub fn of(program: &mut Linked, call: &str, size: u64) -> Self {
        let mut machine = Evaluator::new(Architecture::Aarch64);
        for (address, bytes) in program.segments() {
            machine.write_memory(*address, bytes);
        }
        machine.define_symbol("", 0);
        let mut words = call.split(' ');
        let entry = program.address_of(words.next().unwrap_or_default());
        let arguments: Vec<_> = words.map(|it| argument(&mut machine, it, size)).collect();
        machine.pass_arguments(&arguments);
        let stack = machine.reserve(BUFFER_BYTES) + BUFFER_BYTES as u64;
        machine.set_word(SP, stack);
        machine.set_word(LR, CALLER);

        let (mut address, mut executed) = (entry.expect("the function is there"), Vec::new());
        while address != CALLER {
            let fetched = program.fetch(address);
            let fetched =
                fetched.unwrap_or_else(|| panic!("no code at {}", program.describe(address)));
            machine.next_address = fetched.next;
            let destination = match machine.step(&fetched.instruction) {
                Ok(transfer) => transfer.and_then(|it| it.address.or(fetched.target)),
                Err(Fault::UnknownAddress) => None,
                Err(fault) => panic!("{call}: `{}`: {fault}", fetched.instruction),
            };
            address = destination.unwrap_or(fetched.next);
            executed.push((fetched.instruction, destination.is_some()));
        }
        Self(executed)
    }

    /// Only the start of a long call, which is some passes of its main loop.
    pub fn shortened(mut self) -> Self {
        self.0.truncate(20_000);
        self
    }

    /// For each of many calls in a row.
    pub fn cycles(&self, model: &Model) -> f64 {
        let mut code = Vec::new();
        for (instruction, is_taken) in &self.0 {
            // A prediction takes a conditional branch if the other way leads nowhere.
            let skips = *is_taken && instruction.effects().flow == Flow::Branch;
            code.push(aimed(instruction, code.len() + 1 + usize::from(skips)));
            code.extend(skips.then(|| aarch64::instruction(Mnemonic::Brk, vec![0.into()])));
            if instruction.effects().flow == Flow::Return {
                let onward = code.len();
                code[onward - 1] = jump(onward);
            }
        }
        code.push(jump(0));
        let cycles = Simulator::new(model).cycles(model, &code, true);
        cycles.unwrap_or_else(|error| panic!("{error}"))
    }

    /// The same by llvm-mca, which takes every call to last a hundred cycles and so is shown jumps.
    pub fn cycles_by_llvm_mca(&self, model: &Model, scratch: &Path) -> f64 {
        const CALLS: u32 = 4;
        let line = |(instruction, _): &(Instruction, bool)| {
            let mut plain = match instruction.effects().flow {
                Flow::Call | Flow::Return => jump(0),
                _ => aimed(instruction, 0),
            };
            if let Some(Operand::Memory(literal)) = plain.operands.last_mut()
                && literal.pc_relative
            {
                literal.symbol = Some(portwise_isa::Symbol::named("label"));
            }
            match (aarch64::mnemonic_of(&plain), plain.operands.last_mut()) {
                (Mnemonic::Adrp, Some(page)) => *page = 0.into(),
                (Mnemonic::Bti | Mnemonic::Paciasp | Mnemonic::Autiasp, _) => {
                    return "nop\n".to_owned();
                }
                _ => {}
            }
            format!("{plain}\n")
        };
        let file = scratch.join("call.s");
        fs::write(&file, String::from_iter(self.0.iter().map(line))).expect("a file");
        let output = Command::new("llvm-mca-19")
            .args([
                "-mtriple=aarch64",
                "-mattr=+crypto",
                "-all-views=false",
                "-summary-view",
            ])
            .args([
                format!("-mcpu={}", model.name()),
                format!("-iterations={CALLS}"),
            ])
            .arg(file)
            .output();
        let report = Run::from(output.expect("llvm-mca-19 is installed"))
            .exits(0)
            .stdout;
        let total = report
            .lines()
            .find_map(|it| it.strip_prefix("Total Cycles:"));
        let total = total.and_then(|it| it.trim().parse::<f64>().ok());
        total.expect("llvm-mca gives a total") / f64::from(CALLS)
    }
}

fn argument(machine: &mut Evaluator, word: &str, size: u64) -> u64 {
    let number = |text: &str| text.parse::<u64>().expect("a number");
    match word.split_at(1) {
        ("n", divisor) => size / divisor.strip_prefix('/').map_or(1, number),
        ("p", setting) => {
            let address = machine.allocate(&[0; BUFFER_BYTES]);
            if let Some((offset, value)) = setting.trim_start_matches('@').split_once('=') {
                machine.write_memory(address + number(offset), &[number(value) as u8]);
            }
            address
        }
        _ => number(word),
    }
}

fn target(index: usize) -> Operand {
    Operand::Target(Target {
        index: Some(index),
        name: "label".into(),
    })
}

fn jump(index: usize) -> Instruction {
    aarch64::instruction(Mnemonic::B, vec![target(index)])
}

fn aimed(instruction: &Instruction, index: usize) -> Instruction {
    let mut aimed = instruction.clone();
    if let Some(old @ Operand::Target(_)) = aimed.operands.last_mut() {
        *old = target(index);
    }
    aimed
}
