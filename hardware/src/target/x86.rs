//! x86-64. Instructions go out as bytes, so that they keep their lengths and padding.

use portwise_isa::x86::{self, CpuidFeature, Mnemonic};
use portwise_isa::{
    Architecture, FileId, Flags, Instruction, Numbers, Operand, Register, RegisterClass,
    RegisterUse,
};

use super::{Division, Target};
use crate::Error;
use crate::emit::layout::{self, FLAGS as FLAGS_OFFSET};
use crate::emit::{Assembly, Purpose, Symbols};
use crate::plan::ARENA_ADDRESS;

pub(super) const TARGET: Target = Target {
    cross_compiler: "x86_64-linux-gnu-gcc",
    compiler_package: "gcc-x86-64-linux-gnu",
    compiler_flags: &[],
    emulator: "qemu-x86_64",
    flag_bits: &[
        (Flags::CARRY, 0),
        (Flags::PARITY, 2),
        (Flags::ADJUST, 4),
        (Flags::ZERO, 6),
        (Flags::SIGN, 7),
        (Flags::OVERFLOW, 11),
    ],
    chain: CHAIN,
    jump: "jmp",
    call: "call",
    code_alignment: 1,
    enter,
    leave,
    load_word,
    count,
    instruction,
    keep_branch_length,
    is_reversible,
    is_taken_on_zero,
    faulting_division,
};

/// 64 dependent multiplications, which a busy sibling thread barely delays, the additions that show
/// their latency, and the probe that it does delay: stalls that only a whole reorder buffer hides.
const CHAIN: &str = "\
.text
.globl portwise_chain
.balign 64
portwise_chain:
.rept 64
imul %rax, %rax
.endr
dec %rdi
jnz portwise_chain
ret
.globl portwise_additions
.balign 64
portwise_additions:
.rept 192
add %rsi, %rax
.endr
dec %rdi
jnz portwise_additions
ret
.globl portwise_probe
.balign 64
portwise_probe:
add %rdi, %rdi
1:
.rept 16
imul %rax, %rax
.endr
.rept 400
xchg %ax, %ax
.endr
dec %rdi
jnz 1b
ret";

/// The middle of the harness's own thread-local data.
const THREAD_OFFSET: i64 = -4096;

fn general(number: u8) -> &'static str {
    x86::register_name(Register::general(number, 8)).unwrap_or_default()
}

fn callee_saved(out: &Assembly) -> impl DoubleEndedIterator<Item = &'static str> + use<> {
    let registers = out.architecture.instruction_set().callee_saved.iter();
    registers.filter_map(|&register| x86::register_name(register))
}

/// How the vector and mask registers are moved.
struct Moves {
    mnemonic: &'static str,
    kind: &'static str,
    numbers: Numbers,
    /// None for code without AVX-512.
    mask_mnemonic: Option<&'static str>,
}

impl Moves {
    /// Timed code gets no wider registers than it names: dirty upper halves slow SSE down on
    /// Intel's cores, and 512-bit work closes a port.
    fn of(code: &[Instruction], purpose: Purpose) -> Self {
        let file = Architecture::X86.instruction_set().files[FileId::Vector];
        let operands = code.iter().flat_map(|each| &each.operands);
        let registers = operands.filter_map(|it| it.register().or_else(|| it.address()?.index));
        let widest = registers.map(|it| it.bytes).max().unwrap_or(0);
        let needs = |feature| {
            let mut opcodes = code.iter().filter_map(x86::opcode_of);
            opcodes.any(|it| it.code.cpuid_features().contains(&feature))
        };
        let is_execution = purpose == Purpose::Execution;
        if !code.iter().any(x86::needs_avx512) {
            let (mnemonic, kind) = match is_execution || widest >= 32 {
                true => ("vmovdqu", "ymm"),
                false => ("movups", "xmm"),
            };
            return Self {
                mnemonic,
                kind,
                numbers: file.numbers(),
                mask_mnemonic: None,
            };
        }
        let is_narrow = !is_execution && widest <= 32 && needs(CpuidFeature::AVX512VL);
        Self {
            mnemonic: "vmovdqu64",
            kind: if is_narrow { "ymm" } else { "zmm" },
            numbers: file.at_its_largest().numbers(),
            mask_mnemonic: Some(match is_execution || needs(CpuidFeature::AVX512BW) {
                true => "kmovq",
                false => "kmovw",
            }),
        }
    }

    /// Each register's move, name and offset in the state.
    fn each(&self) -> impl Iterator<Item = (&'static str, String, usize)> {
        let vectors = (self.numbers.iter()).map(|it| {
            (
                self.mnemonic,
                format!("{}{it}", self.kind),
                layout::vector(it),
            )
        });
        let masks = self.mask_mnemonic.into_iter().flat_map(|mnemonic| {
            (0..x86::MASKS.len() as u8)
                .map(move |it| (mnemonic, format!("k{it}"), layout::mask(it)))
        });
        vectors.chain(masks)
    }
}

fn uses_x87_or_mmx(code: &[Instruction]) -> bool {
    code.iter().any(|each| {
        let effects = each.effects();
        let mut used = effects.reads.iter().chain(&effects.writes);
        used.any(|&RegisterUse { register, .. }| {
            register.class == RegisterClass::Other && register.bytes < 16 && !x86::is_mask(register)
        })
    })
}

fn enter(out: &mut Assembly, name: &str, code: &[Instruction], purpose: Purpose) {
    out.line(format_args!("{name}:"));
    for register in callee_saved(out) {
        out.line(format_args!("push %{register}"));
    }
    out.line("mov %rsp, portwise_saved_stack(%rip)");
    for (mnemonic, register, offset) in Moves::of(code, purpose).each() {
        out.line(format_args!(
            "{mnemonic} portwise_state+{offset}(%rip), %{register}"
        ));
    }
    if uses_x87_or_mmx(code) {
        out.line("fld1\nfld1\nfld1\nfld1");
    }
    if purpose == Purpose::Execution {
        out.line(format_args!(
            "pushq portwise_state+{FLAGS_OFFSET}(%rip)\npopfq"
        ));
    }
    for number in out.numbers(FileId::General).iter() {
        let (register, offset) = (general(number), layout::general(number));
        out.line(format_args!(
            "mov portwise_state+{offset}(%rip), %{register}"
        ));
    }
}

fn leave(out: &mut Assembly, code: &[Instruction], purpose: Purpose) {
    let moves = Moves::of(code, purpose);
    out.line("lfence");
    for number in out.numbers(FileId::General).iter() {
        let (register, offset) = (general(number), layout::general(number));
        out.line(format_args!(
            "mov %{register}, portwise_state+{offset}(%rip)"
        ));
    }
    out.line("mov portwise_saved_stack(%rip), %rsp");
    if purpose == Purpose::Execution {
        out.line(format_args!(
            "pushfq\npopq portwise_state+{FLAGS_OFFSET}(%rip)"
        ));
        for (mnemonic, register, offset) in moves.each() {
            out.line(format_args!(
                "{mnemonic} %{register}, portwise_state+{offset}(%rip)"
            ));
        }
    }
    if moves.kind != "xmm" {
        out.line("vzeroupper");
    }
    if uses_x87_or_mmx(code) {
        out.line("fninit");
    }
    for register in callee_saved(out).rev() {
        out.line(format_args!("pop %{register}"));
    }
    out.line("cld\nret");
}

fn load_word(out: &mut Assembly, register: u8, symbol: &str) {
    let register = general(register);
    out.line(format_args!("mov {symbol}(%rip), %{register}"));
}

/// `dec` leaves a carry chain intact.
fn count(out: &mut Assembly, register: Option<u8>, top: &str) {
    match register {
        Some(number) => out.line(format_args!("dec %{}", general(number))),
        None => out.line("decl portwise_counter(%rip)"),
    }
    out.line(format_args!("jnz {top}"));
}

fn is_reversible(instruction: &Instruction) -> bool {
    x86::opcode_of(instruction).is_some_and(|opcode| opcode.code.is_jcc_short_or_near())
}

fn is_taken_on_zero(instruction: &Instruction) -> Option<bool> {
    match x86::opcode_of(instruction)?.code.mnemonic() {
        Mnemonic::Je => Some(true),
        Mnemonic::Jne => Some(false),
        _ => None,
    }
}

fn faulting_division(instruction: &Instruction) -> Option<Division<'_>> {
    let mnemonic = x86::opcode_of(instruction)?.code.mnemonic();
    matches!(mnemonic, Mnemonic::Div | Mnemonic::Idiv).then_some(Division {
        divisor: instruction.operands.first()?,
        dividend_top: x86::RDX,
    })
}

fn keep_branch_length(out: &mut Assembly, instruction: &Instruction) -> &'static str {
    let bytes = (instruction.encoding.as_ref()).map_or(&[][..], |encoding| &encoding.bytes);
    let is_padding = |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0xf2);
    let padding = bytes.iter().take_while(is_padding).count();
    raw(out, &bytes[..padding]);
    if bytes.len() - padding >= 5 {
        "{disp32} "
    } else {
        ""
    }
}

fn raw(out: &mut Assembly, bytes: &[u8]) {
    if !bytes.is_empty() {
        let bytes: Vec<String> = bytes.iter().map(u8::to_string).collect();
        out.line(format_args!(".byte {}", bytes.join(",")));
    }
}

fn instruction(
    out: &mut Assembly,
    instruction: &Instruction,
    symbols: &Symbols,
) -> Result<(), Error> {
    let bytes = x86::encoded(instruction)
        .ok_or_else(|| Error::refused(instruction, "it has no encoding"))?;
    let [displacement, immediate] = x86::constant_fields(&bytes);
    let mut done = 0;
    // A displacement comes before an immediate, both in the bytes and among the operands.
    for operand in &instruction.operands {
        let (start, size, value) = match operand {
            Operand::Memory(address) => {
                let Some(symbol) = &address.symbol else {
                    continue;
                };
                let start = displacement.start;
                let value = (symbols.address)(symbol).wrapping_add(address.displacement);
                let value = match (address.segment, address.pc_relative) {
                    (Some(_), _) => THREAD_OFFSET.to_string(),
                    (None, false) => value.to_string(),
                    (None, true) => {
                        let offset = value - ARENA_ADDRESS as i64 - (bytes.len() - start) as i64;
                        format!("portwise_arena{offset:+}-.")
                    }
                };
                (start, displacement.len(), value)
            }
            Operand::Symbol(symbol) => {
                let value = (symbols.address)(symbol).to_string();
                (immediate.start, immediate.len(), value)
            }
            _ => continue,
        };
        if size >= 4 && start >= done {
            raw(out, &bytes[done..start]);
            out.line(format_args!(".{size}byte {value}"));
            done = start + size;
        }
    }
    raw(out, &bytes[done..]);
    Ok(())
}
