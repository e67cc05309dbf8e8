//! Regions of every kind get valid memory and a trip count. Cycles belong to the benchmarks.

use std::time::Duration;

use portwise_asm::{Input, Selection};
use portwise_hardware::{Error, Fault, Note, Options, Subject, measure};
use portwise_isa::Architecture::{self, Arm, X86};

/// Runs each body, whose loop starts at `top`, all in one harness.
fn run(architecture: Architecture, bodies: &[&str]) -> Result<Vec<Vec<Note>>, Error> {
    let load = |body: &&str| {
        let syntax = if architecture == Arm {
            ".syntax unified\n"
        } else {
            ""
        };
        let source = format!("{syntax}top:\n{}\n", body.replace("; ", "\n"));
        let input = Input::Bytes {
            name: "case.s",
            bytes: source.as_bytes(),
        };
        let options = portwise_asm::Options {
            architecture: Some(architecture),
            ..Default::default()
        };
        let selection = Selection {
            symbol: None,
            label: body.contains(" top").then(|| "top".to_owned()),
        };
        portwise_asm::load(input, &options)
            .unwrap()
            .select(&selection)
            .unwrap()
            .remove(0)
    };
    let regions: Vec<_> = bodies.iter().map(load).collect();
    let subjects: Vec<_> = regions
        .iter()
        .map(|(function, region)| Subject::of(function, region))
        .collect();
    let options = Options {
        time: Duration::ZERO,
        runner: None,
    };
    Ok(measure(&subjects, &options)?
        .into_iter()
        .map(|found| found.notes)
        .collect())
}

fn assert_notes(architecture: Architecture, bodies: &[&str], expected: &[Note]) {
    for (body, notes) in bodies.iter().zip(run(architecture, bodies).unwrap()) {
        assert_eq!(notes, expected, "{body}");
    }
}

#[test]
fn x86_loops_run_on_their_own_counters() {
    let bodies = [
        "imul %rax, %rax; dec %ecx; jnz top",
        "movaps (%rdi), %xmm0; add $16, %rdi; cmp %rsi, %rdi; jb top",
        "vmovapd (%rax,%rdi), %ymm0; vmovapd %ymm0, (%rax,%rsi); add $32, %rax; cmp %rax, %rdx; jne top",
        "movaps (%rdi,%rax,8), %xmm0; add $2, %rax; cmp $1000, %rax; jne top",
        "movaps 8(%rsp), %xmm0; vpand mask(%rip), %ymm0, %ymm0; subq $1, 32(%rsp); jns top",
        "mov 8(%rsp), %rsi; movaps (%rsi), %xmm0; add $16, %rsi; mov %rsi, 8(%rsp); cmp 16(%rsp), %rsi; jb top",
        "addsd (%rdi), %xmm0; add %rdx, %rdi; sub $1, %rcx; jg top",
        "mov 8(%rdi), %rdi; dec %rcx; jnz top",
        "mov (%rsi), %rax; add (%rax), %rbx; add $8, %rsi; dec %rcx; jnz top",
        "movzbl (%rsi), %eax; xor table(,%rax,4), %ebx; inc %rsi; cmp %rsi, %rdx; jne top",
        "mov table@GOTPCREL(%rip), %rax; incl (%rax); cmpl $3, 4+count(%rip); dec %rcx; jnz top",
        "mov %rsi, %rax; xor %edx, %edx; div %rbx; dec %rcx; jnz top",
        "push %rax; push %rbx; dec %rcx; jnz top",
        "lea 31(%rdi), %rax; and $-32, %rax; vmovdqa (%rax), %ymm0; dec %rcx; jnz top",
        "cmp %rsi, %rdi; je out; add (%rdi), %rax; add $8, %rdi; jmp top; out: ret",
        "adc (%rdi), %rax; lea 8(%rdi), %rdi; mov %fs:40, %rdx; dec %rcx; jnz top",
    ];
    assert_notes(X86, &bodies, &[]);
}

#[test]
fn loops_that_cannot_be_steered_get_a_counter() {
    let bodies = [
        "add $1, %rdi; cmpb $0, (%rdi); jne top",
        "mov (%rdi), %rdi; test %rdi, %rdi; jnz top",
        "shr $1, %rax; jnz top",
        // The guess at this one's counter is wrong, and the harness finds that out.
        "add $1, %eax; cmp $10, %eax; jb top",
    ];
    assert_notes(
        X86,
        &bodies,
        &[Note::CounterAdded {
            is_in_memory: false,
        }],
    );
    let every_register = "xor %rax, %rbx; xor %rcx, %rdx; xor %rsi, %rdi; xor %r8, %r9; \
                          xor %r10, %r11; xor %r12, %r13; xor %r14, %r15; shr %rbp; jnz top";
    assert_notes(
        X86,
        &[every_register],
        &[Note::CounterAdded { is_in_memory: true }],
    );
}

#[test]
fn a_forward_branch_falls_through_unless_it_guards_a_fault() {
    let skips_a_fault = "cmp %rax, %rax; je 1f; mov 0, %rax; 1: dec %rcx; jnz top";
    assert_notes(X86, &[skips_a_fault], &[]);
    let skips_work = skips_a_fault.replace("mov 0, %rax", "inc %rbx");
    assert_notes(X86, &[&skips_work], &[Note::BranchesNotTaken { count: 1 }]);
    let leaves = "cmp %rax, %rax; je elsewhere; dec %rcx; jnz top";
    assert_notes(X86, &[leaves], &[Note::BranchesNotTaken { count: 1 }]);
}

#[test]
fn a_block_is_unrolled_within_the_cache() {
    let notes = run(
        X86,
        &["add %rax, %rbx", "movaps %xmm0, (%rdi); add $1024, %rdi"],
    )
    .unwrap();
    assert_eq!(
        notes,
        [
            [Note::Unrolled { copies: 1000 }],
            [Note::Unrolled { copies: 2 }]
        ]
    );
}

#[test]
fn a_function_is_called_with_fresh_arguments() {
    let calls = [Note::Calls { are_chained: false }];
    assert_notes(X86, &["mov (%rdi), %rax; xor %edi, %edi; ret"], &calls);
}

#[test]
fn a_short_exit_to_before_the_loop_stays_in_reach() {
    let body =
        "jmp 1f; 2: ret; 1: lea -1(%rcx), %rcx; jrcxz 2b; .rept 60; add %rax, %rbx; .endr; jmp 1b";
    run(X86, &[body]).unwrap();
}

#[test]
fn faults_name_their_instruction() {
    for (body, expected, mnemonic) in [
        (
            "xor %eax, %eax; mov 8(%rax), %rbx; dec %rcx; jnz top",
            Fault::Memory { address: 8 },
            "mov",
        ),
        (
            "xor %ebx, %ebx; div %rbx; dec %rcx; jnz top",
            Fault::Arithmetic,
            "div",
        ),
        ("nop; ud2", Fault::IllegalInstruction, "ud2"),
        ("inc %rax; jmp top", Fault::Endless, "jmp"),
        ("xor %eax, %eax; jz top", Fault::Endless, "je"),
        (
            "nop; 1: cmp %rax, %rax; je 1b; dec %rcx; jnz top",
            Fault::Endless,
            "",
        ),
    ] {
        let error = run(X86, &[body]).unwrap_err();
        assert!(
            matches!(error, Error::Faulted { fault, .. } if fault == expected),
            "{body}: {error}"
        );
        assert!(
            error
                .instruction()
                .unwrap()
                .to_string()
                .starts_with(mnemonic),
            "{body}"
        );
    }
}

#[test]
fn ways_out_of_the_region_are_refused() {
    for (architecture, way) in [
        (X86, "syscall"),
        (X86, "int $0x80"),
        (X86, "call *%rax"),
        (Arm, "svc #0"),
    ] {
        let back = if architecture == Arm { "bne" } else { "jne" };
        let error = run(architecture, &[&format!("{way}; {back} top")]).unwrap_err();
        assert!(matches!(error, Error::Refused { .. }), "{way}: {error}");
    }
}

#[test]
fn arm_loops_run_under_qemu() {
    let bodies = [
        "vld1.64 {d0, d1}, [r0:128]!; vst1.64 {d0, d1}, [r1:128]!; subs r2, r2, #16; bhi top",
        "ldr r1, [sp, #8]; ldr r0, [r1], #4; str r1, [sp, #8]; cmp r1, r3; bne top",
        "ldr r0, =0x3c0; ldr r1, =table; ldr r2, [r1, r3, lsl #2]; add r3, r3, #1; cmp r3, r4; blt top",
        "movw r0, #:lower16:table; movt r0, #:upper16:table; ldm r0, {r1-r4}; subs r5, r5, #1; bne top",
        "adr r0, 1f; vld1.32 {d0}, [r0]; push {r0, r1}; subs r5, r5, #1; bne top; bx lr; 1: .word 0, 0",
        ".thumb; ldr r0, [r1]; adds r1, #4; subs r2, #1; bne top",
    ];
    assert_notes(Arm, &bodies, &[]);
}
