//! ARMv7. Instructions go out as text, since each has one length in its mode.

use std::sync::Arc;

use portwise_isa::arm::{self, Condition, Mnemonic};
use portwise_isa::{FileId, Flags, Instruction, Operand, Symbol};

use super::Target;
use crate::Error;
use crate::emit::layout::{self, FLAGS as FLAGS_OFFSET};
use crate::emit::{Assembly, Purpose, Symbols};

pub(super) const TARGET: Target = Target {
    cross_compiler: "arm-linux-gnueabihf-gcc",
    compiler_package: "gcc-arm-linux-gnueabihf",
    compiler_flags: &["-mfpu=neon"],
    emulator: "qemu-arm",
    flag_bits: FLAG_BITS,
    chain: CHAIN,
    jump: "b",
    call: "bl",
    code_alignment: 4,
    enter,
    leave,
    load_word,
    count,
    instruction,
    keep_branch_length: |_, _| "",
    is_reversible: |_| false,
    is_taken_on_zero,
    faulting_division: |_| None,
};

pub(super) const FLAG_BITS: &[(Flags, u32)] = &[
    (Flags::OVERFLOW, 28),
    (Flags::CARRY, 29),
    (Flags::ZERO, 30),
    (Flags::SIGN, 31),
];

/// 192 dependent additions of one cycle each.
const CHAIN: &str = "\
.syntax unified
.arch armv7-a
.fpu neon-vfpv4
.arch_extension idiv
.text
.arm
.globl portwise_chain
.type portwise_chain, %function
.balign 64
portwise_chain:
subs r0, r0, #1
.rept 192
add r1, r1, r2
.endr
bne portwise_chain
bx lr";

/// The thread register that user code may write, which frees `r0` when every register is in use.
const THREAD_REGISTER: &str = "p15, 0, r0, c13, c0, 2";

/// Instructions after which waiting literals are written out: `vldr` reaches 1,020 bytes.
const LITERAL_REACH: usize = 200;

fn is_thumb(code: &[Instruction]) -> bool {
    code.iter()
        .filter_map(arm::opcode_of)
        .any(|opcode| opcode.is_thumb)
}

fn point(out: &mut Assembly, register: &str, symbol: &str) {
    out.line(format_args!("movw {register}, #:lower16:{symbol}"));
    out.line(format_args!("movt {register}, #:upper16:{symbol}"));
}

/// Loads or stores all vector registers, with `r0` pointing at the state.
fn move_vectors(out: &mut Assembly, mnemonic: &str) {
    // Their offsets reach 1,020 bytes, which is too few from the start of the state.
    let first = layout::vector(0);
    out.line(format_args!("add r0, r0, #{first}"));
    for whole in out.numbers(FileId::Vector).iter() {
        for half in 0..2 {
            let (number, offset) = (
                2 * whole + half,
                layout::vector(whole) - first + 8 * usize::from(half),
            );
            out.line(format_args!("{mnemonic} d{number}, [r0, #{offset}]"));
        }
    }
    out.line(format_args!("sub r0, r0, #{first}"));
}

/// The general registers but `r0`, which points at the state, and the program counter.
fn move_general(out: &mut Assembly, mnemonic: &str) {
    for number in out.numbers(FileId::General).iter().skip(1) {
        if arm::r(number) != arm::PC {
            let offset = layout::general(number);
            out.line(format_args!("{mnemonic} r{number}, [r0, #{offset}]"));
        }
    }
}

fn enter(out: &mut Assembly, name: &str, code: &[Instruction], purpose: Purpose) {
    out.line(if is_thumb(code) {
        ".thumb\n.thumb_func"
    } else {
        ".arm"
    });
    out.line(format_args!(
        "{name}:\npush {{r4-r11, lr}}\nvpush {{d8-d15}}"
    ));
    point(out, "r0", "portwise_saved_stack");
    out.line("str sp, [r0]");
    point(out, "r0", "portwise_state");
    move_vectors(out, "vldr");
    if purpose == Purpose::Execution {
        out.line(format_args!(
            "ldr r1, [r0, #{FLAGS_OFFSET}]\nmsr APSR_nzcvq, r1"
        ));
    }
    move_general(out, "ldr");
    out.line("ldr r0, [r0]");
}

fn leave(out: &mut Assembly, _: &[Instruction], purpose: Purpose) {
    flush_pool(out);
    out.line(format_args!("mcr {THREAD_REGISTER}"));
    point(out, "r0", "portwise_state");
    move_general(out, "str");
    if purpose == Purpose::Execution {
        out.line(format_args!("mrs r1, APSR\nstr r1, [r0, #{FLAGS_OFFSET}]"));
        move_vectors(out, "vstr");
    }
    out.line(format_args!(
        "mov r1, r0\nmrc {THREAD_REGISTER}\nstr r0, [r1]"
    ));
    // Moving a result to the integer side waits until NEON has finished.
    out.line("vmov r0, s0");
    point(out, "r0", "portwise_saved_stack");
    out.line("ldr sp, [r0]\nvpop {d8-d15}\npop {r4-r11, pc}");
}

fn load_word(out: &mut Assembly, register: u8, symbol: &str) {
    point(out, &format!("r{register}"), symbol);
    out.line(format_args!("ldr r{register}, [r{register}]"));
}

fn count(out: &mut Assembly, register: Option<u8>, top: &str) {
    if let Some(number) = register {
        out.line(format_args!("subs r{number}, r{number}, #1"));
    } else {
        out.line("push {r0, r1}");
        point(out, "r0", "portwise_counter");
        out.line("ldr r1, [r0]\nsubs r1, r1, #1\nstr r1, [r0]\npop {r0, r1}");
    }
    out.line(format_args!("bne {top}"));
}

fn is_taken_on_zero(instruction: &Instruction) -> Option<bool> {
    let opcode = arm::opcode_of(instruction)?;
    match (opcode.mnemonic, opcode.condition) {
        (Mnemonic::B, Condition::Eq) => Some(true),
        (Mnemonic::B, Condition::Ne) => Some(false),
        _ => None,
    }
}

fn instruction(
    out: &mut Assembly,
    instruction: &Instruction,
    symbols: &Symbols,
) -> Result<(), Error> {
    if !out.pool.is_empty() {
        out.pool_distance += 1;
        // A conditional instruction may be inside a Thumb `it` block, which must stay whole.
        if out.pool_distance > LITERAL_REACH && instruction.effects().flags_read.is_empty() {
            flush_pool(out);
        }
    }
    let mut placed = instruction.clone();
    let is_address = instruction.effects().memory.is_empty();
    for operand in &mut placed.operands {
        match operand {
            Operand::Symbol(symbol) => {
                let address = (symbols.address)(symbol);
                *symbol = respelt(symbol, address.to_string());
            }
            Operand::Memory(address) if address.pc_relative => {
                let Some(symbol) = &address.symbol else {
                    continue;
                };
                let at = (symbols.address)(symbol).wrapping_add(address.displacement);
                if is_address && let Some(register) = instruction.operands[0].register() {
                    // `adr` cannot reach the arena, so it costs one more instruction.
                    let register = format!("r{}", register.number().unwrap_or(0));
                    point(out, &register, &at.to_string());
                    return Ok(());
                }
                let label = literal(out, (symbols.word)(at));
                address.symbol = Some(respelt(symbol, label));
                address.displacement = 0;
            }
            _ => {}
        }
    }
    out.line(placed);
    Ok(())
}

/// The label of a literal beside the code. Equal ones are shared, so that the pool stays in reach.
fn literal(out: &mut Assembly, word: u64) -> String {
    if let Some((label, _)) = out.pool.iter().find(|&&(_, each)| each == word) {
        return label.clone();
    }
    let label = out.new_label();
    out.pool.push((label.clone(), word));
    label
}

/// Writes the waiting literals in the middle of a function, with a branch over them.
fn flush_pool(out: &mut Assembly) {
    out.pool_distance = 0;
    if !out.pool.is_empty() {
        let after = out.new_label();
        out.line(format_args!("b {after}"));
        for (label, word) in std::mem::take(&mut out.pool) {
            out.line(format_args!(".balign 8\n{label}: .quad {word}"));
        }
        out.line(format_args!("{after}:"));
    }
}

pub(super) fn respelt(symbol: &Symbol, spelling: String) -> Arc<Symbol> {
    Arc::new(Symbol {
        spelling,
        ..symbol.clone()
    })
}
