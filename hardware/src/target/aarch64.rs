//! AArch64. An instruction goes out as its bytes, unless it has none or names a symbol.

use portwise_isa::aarch64::{self, Mnemonic, SP};
use portwise_isa::arm::Condition;
use portwise_isa::{FileId, Instruction, Operand};

use super::Target;
use super::arm::{FLAG_BITS, respelt};
use crate::Error;
use crate::emit::layout::{self, FLAGS as FLAGS_OFFSET};
use crate::emit::{Assembly, Purpose, Symbols};

pub(super) const TARGET: Target = Target {
    cross_compiler: "aarch64-linux-gnu-gcc",
    compiler_package: "gcc-aarch64-linux-gnu",
    compiler_flags: &[],
    emulator: "qemu-aarch64",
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

/// 192 dependent additions of one cycle each, and a word to keep the thread register in.
const CHAIN: &str = "\
.arch armv8.2-a+crc+crypto+dotprod+fp16+sha3
.lcomm portwise_thread, 8
.text
.globl portwise_chain
.type portwise_chain, %function
.balign 64
portwise_chain:
subs x0, x0, #1
.rept 192
add x1, x1, x2
.endr
b.ne portwise_chain
ret";

/// The pairs that belong to the caller.
const KEPT: [&str; 11] = [
    "x29, x30", "x17, x18", "x19, x20", "x21, x22", "x23, x24", "x25, x26", "x27, x28", "d8, d9",
    "d10, d11", "d12, d13", "d14, d15",
];

fn point(out: &mut Assembly, register: &str, symbol: &str) {
    out.line(format_args!("adrp {register}, {symbol}"));
    out.line(format_args!("add {register}, {register}, :lo12:{symbol}"));
}

/// With `x0` pointing at the state.
fn move_vectors(out: &mut Assembly, mnemonic: &str) {
    for number in out.numbers(FileId::Vector).iter() {
        let offset = layout::vector(number);
        out.line(format_args!("{mnemonic} q{number}, [x0, #{offset}]"));
    }
}

/// All but `x0`, which points at the state, and the stack pointer.
fn move_general(out: &mut Assembly, mnemonic: &str) {
    for number in out.numbers(FileId::General).iter().skip(1) {
        if aarch64::x(number) != SP {
            let offset = layout::general(number);
            out.line(format_args!("{mnemonic} x{number}, [x0, #{offset}]"));
        }
    }
}

const STACK_OFFSET: usize = layout::general(SP.number().unwrap());

fn enter(out: &mut Assembly, name: &str, _: &[Instruction], purpose: Purpose) {
    out.line(format_args!("{name}:"));
    for pair in KEPT {
        out.line(format_args!("stp {pair}, [sp, #-16]!"));
    }
    point(out, "x0", "portwise_saved_stack");
    out.line("mov x1, sp\nstr x1, [x0]");
    point(out, "x0", "portwise_thread");
    out.line("mrs x1, tpidr_el0\nstr x1, [x0]");
    point(out, "x0", "portwise_state");
    move_vectors(out, "ldr");
    if purpose == Purpose::Execution {
        out.line(format_args!("ldr x1, [x0, #{FLAGS_OFFSET}]\nmsr nzcv, x1"));
    }
    out.line(format_args!("ldr x1, [x0, #{STACK_OFFSET}]\nmov sp, x1"));
    move_general(out, "ldr");
    out.line("ldr x0, [x0]");
}

/// The thread register holds `x0` for a moment, since every other register is in use.
fn leave(out: &mut Assembly, _: &[Instruction], purpose: Purpose) {
    out.line("msr tpidr_el0, x0");
    point(out, "x0", "portwise_state");
    move_general(out, "str");
    out.line("mrs x1, tpidr_el0\nstr x1, [x0]");
    point(out, "x1", "portwise_thread");
    out.line("ldr x1, [x1]\nmsr tpidr_el0, x1");
    out.line(format_args!("mov x1, sp\nstr x1, [x0, #{STACK_OFFSET}]"));
    if purpose == Purpose::Execution {
        out.line(format_args!("mrs x1, nzcv\nstr x1, [x0, #{FLAGS_OFFSET}]"));
        move_vectors(out, "str");
    }
    point(out, "x0", "portwise_saved_stack");
    out.line("ldr x1, [x0]\nmov sp, x1");
    for pair in KEPT.iter().rev() {
        out.line(format_args!("ldp {pair}, [sp], #16"));
    }
    out.line("ret");
    for (label, word) in std::mem::take(&mut out.pool) {
        out.line(format_args!(".balign 16\n{label}: .quad {word}, {word}"));
    }
}

fn load_word(out: &mut Assembly, register: u8, symbol: &str) {
    point(out, &format!("x{register}"), symbol);
    out.line(format_args!("ldr x{register}, [x{register}]"));
}

fn count(out: &mut Assembly, register: Option<u8>, top: &str) {
    if let Some(number) = register {
        out.line(format_args!(
            "sub x{number}, x{number}, #1\ncbnz x{number}, {top}"
        ));
    } else {
        out.line("stp x0, x1, [sp, #-16]!");
        point(out, "x0", "portwise_counter");
        out.line("ldr x1, [x0]\nsubs x1, x1, #1\nstr x1, [x0]\nldp x0, x1, [sp], #16");
        out.line(format_args!("b.ne {top}"));
    }
}

fn is_taken_on_zero(instruction: &Instruction) -> Option<bool> {
    let opcode = aarch64::opcode_of(instruction)?;
    match (opcode.mnemonic, opcode.condition) {
        (Mnemonic::B, Condition::Eq) | (Mnemonic::Cbz, _) => Some(true),
        (Mnemonic::B, Condition::Ne) | (Mnemonic::Cbnz, _) => Some(false),
        _ => None,
    }
}

fn instruction(
    out: &mut Assembly,
    instruction: &Instruction,
    symbols: &Symbols,
) -> Result<(), Error> {
    const PAGE_BYTES: i64 = 4096;
    let mnemonic = aarch64::mnemonic_of(instruction);
    let mut placed = instruction.clone();
    let place = |symbol, more: i64| (symbols.address)(symbol).wrapping_add(more);
    match (instruction.operands.last(), placed.operands.last_mut()) {
        _ if mnemonic == Mnemonic::Unknown => {}
        // The arena is out of `adr`'s reach, so that costs one more instruction.
        (Some(Operand::Memory(address)), Some(Operand::Memory(new))) if address.pc_relative => {
            let at = (address.symbol.as_ref()).map_or(0, |it| place(it, address.displacement));
            if mnemonic == Mnemonic::Adr {
                let register = instruction.operands[0]
                    .register()
                    .and_then(aarch64::register_name);
                point(out, &register.unwrap_or_default(), &in_arena(at));
                return Ok(());
            }
            let label = out.new_label();
            out.pool.push((label.clone(), (symbols.word)(at)));
            new.symbol = address.symbol.as_ref().map(|it| respelt(it, label));
            (new.displacement, placed.encoding) = (0, None);
        }
        (Some(Operand::Memory(address)), Some(Operand::Memory(new))) => {
            if let Some(symbol) = &address.symbol {
                (new.symbol, new.displacement) = (None, place(symbol, 0) % PAGE_BYTES);
                placed.encoding = None;
            }
        }
        (Some(Operand::Symbol(symbol)), Some(new)) => {
            let at = place(symbol, 0);
            *new = match mnemonic {
                Mnemonic::Adrp => {
                    let plain = portwise_isa::Symbol::named(&in_arena(at));
                    Operand::Symbol(plain)
                }
                _ => Operand::Immediate(at % PAGE_BYTES),
            };
            placed.encoding = None;
        }
        _ => {}
    }
    match placed
        .encoding
        .as_ref()
        .and_then(|it| it.bytes.first_chunk())
    {
        Some(&bytes) => out.line(format_args!(".inst {:#x}", u32::from_le_bytes(bytes))),
        None => out.line(placed),
    }
    Ok(())
}

/// An address as an expression that the linker can relocate.
fn in_arena(address: i64) -> String {
    format!(
        "portwise_arena{:+}",
        address - crate::plan::ARENA_ADDRESS as i64
    )
}
