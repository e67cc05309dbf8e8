//! The text format for kernels.

use portwise_asm::{Error, Input, Loaded, Options, kernel_text, load_any};
use portwise_isa::{Instruction, Program};

use crate::support::try_unit;

pub fn read(text: &str) -> Result<Program, Error> {
    let input = Input::Bytes {
        name: "kernel.s",
        bytes: text.as_bytes(),
    };
    match load_any(input, &Options::default())? {
        Loaded::Kernel(program) => Ok(program),
        Loaded::Unit(_) => panic!("not taken for a kernel"),
    }
}

/// What the manual shows is what is tested.
pub fn documented() -> Vec<&'static str> {
    let page = include_str!("../../../docs/kernel-format.md");
    page.split("```asm\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

fn meaning(program: &Program) -> Vec<String> {
    let code = program
        .setup
        .iter()
        .chain(&program.step)
        .chain(&program.finish);
    code.map(Instruction::to_string).collect()
}

#[test]
fn an_x86_kernel_has_its_parts_registers_and_constants() {
    let program = read(documented()[0]).unwrap();
    assert_eq!(
        (&*program.name, &*program.loop_name),
        ("masked_squares", "next")
    );
    assert_eq!(
        (
            program.setup.len(),
            program.step.len(),
            program.finish.len()
        ),
        (1, 11, 3)
    );
    assert_eq!(program.register_names, ["sum", "high", "x0", "x1"]);
    assert_eq!(program.step[4].to_string(), "vmovdqu 32(%rsi), %v3");
    assert_eq!(program.step[4].origin.as_ref().unwrap().line, 6);
    assert_eq!(program.finish[1].operands[0].register().unwrap().bytes, 16);
    assert_eq!(
        program.constants[0].bytes[..8],
        0x3ff_ffff_u64.to_le_bytes()
    );
    assert!(program.arguments_are_disjoint);
}

#[test]
fn an_arm_kernel_has_halves_and_expressions() {
    let program = read(
        documented()
            .iter()
            .rfind(|it| it.contains("armv7"))
            .unwrap(),
    )
    .unwrap();
    let halves = [1, 2].map(|at| program.step[1].operands[at].register().unwrap().offset);
    assert_eq!(halves, [0, 8]);
    assert_eq!(program.step[2].to_string(), "subs r2, r2, #4");
}

#[test]
fn printing_and_reading_are_inverse() {
    for text in documented() {
        let program = read(text).unwrap();
        let printed = kernel_text(&program);
        let again = read(&printed).unwrap();
        assert_eq!(meaning(&again), meaning(&program));
        assert_eq!(again.constants, program.constants);
        assert_eq!(kernel_text(&again), printed);
    }
}

#[test]
fn stand_ins_avoid_the_registers_that_an_instruction_names() {
    for (syntax, code) in [
        ("", "mov %r8, %a\nl: lea (%a,%r8), %a.gp32"),
        (".intel_syntax noprefix", "mov a, r8\nl: lea a.gp32, [a+r8]"),
    ] {
        let program = read(&format!(
            ".kernel 1, x86-64\n{syntax}\n.virtual gp64 a\nf: {code}\njnz l\n"
        ))
        .unwrap();
        assert_eq!(
            meaning(&program)[..2],
            ["mov %r8, %v0", "lea (%v0,%r8), %v0"]
        );
    }
}

#[test]
fn mistakes_are_errors_at_their_lines() {
    let mistakes = [
        ("inc %cuont", "did you mean `count`"),
        ("inc %count.xmm", "has no part"),
        (".virtual ymm count", "declared twice"),
        (".virtual tmm z", "not a kind"),
        ("kmovq %k3, %count", "`k3` is read but never written"),
        (".virtual gp64 rax", "cannot name"),
        ("add %idle, %count", "never written"),
        ("push %count", "stack pointer"),
        ("pxor %xmm0, %xmm1", "only the general"),
        ("call l", "stack pointer"),
        ("jmp l", "one conditional branch"),
        ("add on(%rip), %count", "did you mean `one`"),
        ("add one+4(%rip), %count", "outside the 8 bytes"),
        ("add %count, one(%rip)", "cannot be written"),
        ("imlu %count", "no such instruction"),
    ];
    for (line, cause) in mistakes {
        let text = format!(
            ".kernel 1, x86-64\n.virtual gp64 count, idle\nf: mov $1, %count\nl:\n{line}\njnz l\n.section .rodata\none: .quad 1\ntwo: .quad 2\n"
        );
        let error = read(&text).unwrap_err();
        assert!(
            error.cause.contains(cause) && error.line == Some(5),
            "{line}: {error}"
        );
    }
    assert!(
        read(".kernel 2, x86-64\n")
            .unwrap_err()
            .cause
            .contains("version 2")
    );
    assert!(
        try_unit("a.s", documented()[0])
            .unwrap_err()
            .cause
            .contains("portwise schedule")
    );
}

#[test]
fn a_guard_and_a_result_that_cannot_be_right_are_errors_at_their_lines() {
    let kernel = ".kernel 1, x86-64\n.virtual gp64 sum, x, idle\n.returns sum\nf: mov $0, %sum\ntest %rsi, %rsi\n\
        jz done\nnext: mov (%rdi), %x\nadd %x, %sum\ndec %rsi\njnz next\ndone:\nret\n";
    let shape = |program: &Program| {
        let shape = program.shape();
        (shape.guard.map(|it| (it.at, it.lands)), shape.results.len())
    };
    assert_eq!(shape(&read(kernel).unwrap()), (Some((2, 0)), 1));
    for (from, to, line, cause) in [
        (
            "returns sum",
            "returns x",
            3,
            "no value when the guard skips",
        ),
        ("returns sum", "returns idle", 3, "never written"),
        ("returns sum", "returns sun", 3, "cannot be returned"),
        ("returns sum", "returns", 3, "at most two"),
        ("returns sum", "returns sum, sum, sum", 3, "at most two"),
        ("returns sum", "returns rdx, rax", 3, "not where the ABI"),
        ("returns sum", "returns sum; .returns none", 3, "twice"),
        ("done:", "done: add %x, %sum", 11, "no value here"),
        ("jz done", "jz next", 6, "after the loop"),
        ("jz done", "jz done; js done", 6, "no other jump"),
        ("jz done", "jmp done", 6, "no other jump"),
        ("dec %rsi", "dec %rsi; js done", 9, "no other jump"),
        ("jnz next", "nop", 6, "skips no loop"),
    ] {
        let error = read(&kernel.replace(from, to)).unwrap_err();
        assert!(
            error.cause.contains(cause) && error.line == Some(line),
            "{to}: {error}"
        );
    }
}

#[test]
fn the_result_register_is_returned_unless_a_plain_loop_has_another_use_for_it() {
    for (code, is_returned) in [
        ("mov %rsi, %rax; mov %rax, (%rdi)", true),
        ("mov %rsi, (%rdi)", false),
        (".returns none; mov %rsi, %rax", false),
        ("l: add (%rdi), %rax; dec %rsi; jnz l", true),
        (
            "l: add (%rdi), %rax; dec %rsi; jnz l; mov %rax, (%rdi)",
            false,
        ),
        ("l: mulq (%rdi); mov %rdx, (%rdi); dec %rsi; jnz l", false),
    ] {
        let program = read(&format!(".kernel 1, x86-64\nf: {code}\n")).unwrap();
        for program in [&program, &read(&kernel_text(&program)).unwrap()] {
            assert_eq!(
                program.shape().results.len(),
                usize::from(is_returned),
                "{code}"
            );
        }
    }
}
