//! Two accesses may alias unless they are proven apart or declared so.

use portwise_isa::Declarations;
use portwise_isa::x86::RDI;

use crate::{Original, arm, block, x86};

/// Whether a load may move above a store, inside `around`.
fn is_apart(around: &str, store: &str, load: &str) -> bool {
    let original = x86(around, &format!("{store}; {load}"));
    original
        .against(&format!("{load}; {store}"))
        .finding()
        .is_none()
}

#[test]
fn static_data_does_not_alias_the_frame_but_may_alias_a_pointer() {
    assert!(is_apart("{}", "mov %rbx,8(%rsp)", "mov k(%rip),%rax"));
    assert!(is_apart(
        "lea k(%rip),%rsi; 1: {}; jmp 1b",
        "mov %rbx,8(%rsp)",
        "mov (%rsi),%rax"
    ));
    assert!(!is_apart("{}", "mov %rbx,(%rdi)", "mov k(%rip),%rax"));
    assert!(!is_apart("{}", "mov %rbx,other(%rip)", "mov k(%rip),%rax"));
    assert!(is_apart(
        "{}; .section .rodata; k: .quad 1",
        "mov %rbx,(%rdi)",
        "mov k(%rip),%rax"
    ));
}

#[test]
fn an_argument_cannot_point_into_the_functions_own_frame() {
    let frame = ".globl f; f: sub $24,%rsp; {}; add 8(%rsp),%rax; add $24,%rsp; ret";
    assert!(is_apart(frame, "mov %rbx,8(%rsp)", "mov (%rdi),%rax"));
    assert!(!is_apart(frame, "mov %rbx,32(%rsp)", "mov (%rdi),%rax"));
    assert!(!is_apart(
        &frame[10..],
        "mov %rbx,8(%rsp)",
        "mov (%rdi),%rax"
    ));
}

#[test]
fn a_frame_address_is_followed_through_registers_and_memory() {
    let after = |start: &str| {
        let end = "dec %rcx; jnz 1b; add $24,%rsp; ret";
        let around = format!(".globl f; f: sub $24,%rsp; lea 8(%rsp),%r8; {start}; 1: {{}}; {end}");
        is_apart(&around, "mov %rcx,8(%rsp)", "mov (%rdi),%rax")
    };
    assert!(after("mov (%rsi),%rdi"));
    assert!(after("mov %r8,(%rsp); mov (%rsi),%rdi"));
    assert!(after("lea 8(%r8),%rdi"));
    assert!(!after("mov %r8,%rdi"));
    assert!(!after("test %rsi,%rsi; cmovz %r8,%rdi"));
    assert!(!after("test %rsi,%rsi; jz 1f; mov %r8,%rdi"));
    assert!(!after("mov %r8,(%rsp); mov (%rsp),%rdi"));
    assert!(!after("mov %r8,(%rdx); mov (%rsi),%rdi"));
    assert!(!after("movq %r8,%xmm0; paddq %xmm1,%xmm0; movq %xmm0,%rdi"));
    assert!(!after(
        "movq %r8,%xmm0; movups %xmm0,(%rdx); mov (%rsi),%rdi"
    ));
    assert!(!after(
        "mov %r8,(%rsp); movups (%rsp),%xmm0; movq %xmm0,%rdi"
    ));
    assert!(!after("sub %rsi,%r8; lea (%rsi,%r8),%rdi"));
    assert!(!after("mov %r8,%rdi; call g; mov %rax,%rdi"));
}

#[test]
fn a_counted_pointer_stays_in_its_range() {
    let with_count = |count: &str| {
        let start = "mov %rsp,%r11; and $31,%r11; add $256,%r11; sub %r11,%rsp; lea 200(%rsp),%rsi";
        let end = "sub $8,%rsi; dec %rdx; jnz 1b; add %r11,%rsp; ret";
        let around = format!(".globl f; f: {start}; {count}; 1: {{}}; {end}");
        is_apart(&around, "mov %rdx,96(%rsp)", "add (%rsi),%rax")
    };
    assert!(with_count("mov $13,%edx"));
    assert!(!with_count("mov $14,%edx"));
    assert!(!with_count("mov %rdi,%rdx"));
}

#[test]
fn a_counter_in_the_frame_bounds_an_index() {
    let with_count = |count: u32| {
        let start = format!("mov r12,sp; sub sp,#96; bic sp,#31; add r1,sp,#32; mov r3,#{count}");
        let end = "add r0,r2; ldr r2,[sp,#64]; subs r3,r2,#1; bge 1b; mov sp,r12; bx lr";
        let around = format!(".globl f; f: {start}; 1: {{}}; {end}");
        let load = "lsr r2,r3,#3; ldrb r2,[r1,r2]";
        let original = arm(&around, &format!("{load}; str r3,[sp,#64]"));
        original
            .against(&format!("str r3,[sp,#64]; {load}"))
            .finding()
            .is_none()
    };
    assert!(with_count(255));
    assert!(!with_count(256));
}

#[test]
fn pushed_registers_lie_apart_from_an_aligned_frame() {
    let frame = ".globl f; f: push %rbp; mov %rsp,%rbp; push %rbx; sub $64,%rsp; and $-32,%rsp; 1: {}; dec %rdi; jnz 1b; leave; ret";
    assert!(is_apart(frame, "mov %rdi,56(%rsp)", "add -8(%rbp),%rax"));
    assert!(!is_apart(frame, "mov %rdi,64(%rsp)", "add -8(%rbp),%rax"));
}

#[test]
fn stores_that_may_alias_keep_their_order() {
    block("mov %rax,(%rdi); mov %rbx,8(%rdi); mov %rcx,(%rsi)")
        .accepts("mov %rbx,8(%rdi); mov %rax,(%rdi); mov %rcx,(%rsi)")
        .refuses(
            "mov %rax,(%rdi); mov %rcx,(%rsi); mov %rbx,8(%rdi)",
            "memory",
        );
    block("mov %rax,(%rdi); mov %rcx,(%rsi); mov (%rdi),%rbx")
        .refuses("mov %rax,(%rdi); mov %rcx,(%rsi); mov %rax,%rbx", "%rbx");
    block("mov %rax,(%rdi); mov %rcx,(%rsi); mov %rax,(%rdi)")
        .refuses("mov %rax,(%rdi); mov %rcx,(%rsi)", "memory");
}

#[test]
fn an_access_of_unknown_extent_may_alias_its_own_base() {
    let gather = "vpgatherqq %ymm1,(%rdi,%ymm2,8),%ymm0";
    assert!(!is_apart("{}", "mov %rax,4096(%rdi)", gather));
    assert!(is_apart("{}", "inc %rax", gather));
    assert!(!is_apart("{}", "bts %rcx,(%rdi)", "mov 4096(%rdi),%rax"));
}

#[test]
fn a_declared_pointer_aliases_only_what_is_made_from_it() {
    let declared = |code: &str| -> Original {
        block(code).declaring(Declarations {
            no_alias: vec![RDI],
            ..Declarations::default()
        })
    };
    declared("mov %rax,(%rdi,%rcx); mov (%rsi),%rbx")
        .accepts("mov (%rsi),%rbx; mov %rax,(%rdi,%rcx)");
    declared("mov %rax,(%rdi); mov (%rdi,%rcx),%rbx")
        .refuses("mov (%rdi,%rcx),%rbx; mov %rax,(%rdi)", "%rbx");
    declared("mov %rax,(%rdx); mov (%rsi),%rbx")
        .refuses("mov (%rsi),%rbx; mov %rax,(%rdx)", "%rbx");
}

#[test]
fn a_conditional_access_to_the_frame_does_not_let_its_address_out() {
    let after = |start: &str| {
        let around = format!(
            ".globl f; f: sub sp,#16; {start}; 1: {{}}; subs r2,#1; bne 1b; add sp,#16; bx lr"
        );
        let original = arm(&around, "str r2,[sp,#8]; ldr r0,[r1]");
        original
            .against("ldr r0,[r1]; str r2,[sp,#8]")
            .finding()
            .is_none()
    };
    assert!(after("ldrge r1,[sp,#4]"));
    assert!(after("strls r3,[sp]; ldr r1,[sp]"));
    assert!(after("mov r3,sp; ldrge r1,[r3],#4"));
    assert!(!after("mov r1,sp; ldrge r3,[r1],#4"));
    assert!(!after("mov r3,sp; strls r3,[sp]; ldr r1,[sp]"));
    assert!(!after("mov r3,sp; str r3,[sp]; strls r2,[sp]; ldr r1,[sp]"));
    assert!(!after("mov r3,sp; str r3,[sp]; ldrge r1,[sp]"));
    assert!(!after("mov r1,sp; ldrge r1,[r3]"));
}

#[test]
fn a_distance_from_a_symbol_is_no_address_in_the_frame() {
    let around =
        ".globl f; f: sub $24,%rsp; lea k(%rip),%rcx; sub %rcx,%rdi; {}; add $24,%rsp; ret";
    assert!(is_apart(around, "mov %rbx,8(%rsp)", "mov (%rdi),%rax"));
}
