//! AArch64's conventions, linker sequences and memory model.

use portwise_isa::{Architecture, Convention};

use crate::Original;

fn around(around: &str, code: &str) -> Original {
    Original::new(Architecture::Aarch64, around, code).strictly()
}

fn function(code: &str) -> Original {
    around(".globl f; f: {}; ret", code)
}

#[track_caller]
fn is_not_proved(original: &Original, code: &str) {
    assert!(original.against(code).finding().is_some(), "{code}");
}

#[test]
fn a_caller_keeps_the_low_halves_of_eight_vectors() {
    let through =
        |number: u8| format!("add v{number}.4s,v0.4s,v1.4s; mul v0.4s,v{number}.4s,v2.4s");
    let plain = function(&through(31))
        .accepts(&through(7))
        .refuses(&through(8), "v8");
    is_not_proved(&plain, &through(16));
    let base =
        function("neg v0.4s,v0.4s").promising(|it| it.convention = Some(Convention::Aapcs64));
    base.accepts("neg v0.4s,v0.4s; mov v8.d[1],x1; movi v16.4s,#0")
        .refuses("neg v0.4s,v0.4s; mov v8.d[0],x1", "v8");
}

#[test]
fn the_platforms_register_and_the_frame_pointer_are_never_borrowed() {
    let borrowing =
        |name: &str| format!("mov x9,{name}; add {name},x0,x1; mul x0,{name},x2; mov {name},x9");
    let original = function("add x3,x0,x1; mul x0,x3,x2").accepts(&borrowing("x19"));
    is_not_proved(&original, &borrowing("x18"));
    is_not_proved(&original, &borrowing("x29"));
    is_not_proved(&original, "add x30,x0,x1; mul x0,x30,x2");
}

#[test]
fn a_narrow_write_clears_the_rest_of_its_register() {
    function("mov w0,w0; mov x1,x9")
        .refuses("mov x1,x9", "x0")
        .accepts("mov w1,w0; mov x0,x1; mov x1,x9");
    function("fmov d0,d0").refuses("nop", "v0");
    function("xtn2 v0.4s,v1.2d").refuses("xtn2 v4.4s,v1.2d; mov v0.16b,v4.16b", "v0");
}

#[test]
fn what_the_linker_may_relax_stays_as_it_is() {
    let pair = |register: &str| format!("adrp {register},:got:k; ldr x0,[{register},:got_lo12:k]");
    is_not_proved(&function(&pair("x9")), &pair("x10"));
    is_not_proved(
        &function("adrp x0,k; add x0,x0,:lo12:k"),
        "adrp x0,k; add x0,x0,:lo12:other",
    );
    let call = "adrp x0,:tlsdesc:t; ldr x1,[x0,:tlsdesc_lo12:t]; add x0,x0,:tlsdesc_lo12:t; .tlsdesccall t; blr x1";
    let local = function(&format!("add x5,x5,#1; {call}"));
    is_not_proved(
        &local,
        &call.replace("; .tlsdesccall", "; add x5,x5,#1; .tlsdesccall"),
    );
}

#[test]
fn a_landing_mark_stays_first_and_a_signature_sees_the_same_stack() {
    is_not_proved(&function("bti c; add x0,x0,#1"), "add x0,x0,#1; bti c");
    is_not_proved(&function("bti c; add x0,x0,#1"), "add x0,x0,#1");
    let signed = function("paciasp; sub sp,sp,#16; add x0,x0,#1; add sp,sp,#16; autiasp");
    is_not_proved(
        &signed,
        "sub sp,sp,#16; paciasp; add x0,x0,#1; add sp,sp,#16; autiasp",
    );
}

#[test]
fn nothing_passes_an_acquire_a_release_or_a_fence() {
    for (first, second) in [
        ("ldar x2,[x0]", "ldr q0,[x1]"),
        ("str q0,[x1]", "stlr x2,[x0]"),
        ("str q0,[x1]", "dmb ish"),
        ("ldaddal x2,x3,[x0]", "ldr q0,[x1]"),
    ] {
        let private =
            function(&format!("{first}; {second}")).promising(|it| it.private_memory = true);
        is_not_proved(&private, &format!("{second}; {first}"));
    }
}

#[test]
fn nothing_is_spilled_between_an_exclusive_load_and_its_store() {
    let framed = ".globl f; f: sub sp,sp,#16; 1: ldxr x2,[x0]; {}; stxr w3,x2,[x0]; cbnz w3,1b; add sp,sp,#16; ret";
    is_not_proved(
        &around(framed, "add x2,x2,x1"),
        "str x1,[sp]; ldr x1,[sp]; add x2,x2,x1",
    );
}

#[test]
fn nothing_is_kept_below_the_stack_pointer() {
    is_not_proved(
        &function("add x0,x0,x1"),
        "str x1,[sp,#-8]; ldr x1,[sp,#-8]; add x0,x0,x1",
    );
}

#[test]
fn a_pair_of_words_may_be_two_atomics() {
    let twice = "ldp x2,x3,[x0]; ldp x4,x5,[x0]; add x0,x2,x4; add x1,x3,x5";
    function(twice).refuses(
        "ldp x2,x3,[x0]; add x0,x2,x2; add x1,x3,x3",
        "another thread",
    );
}

#[test]
fn an_extension_is_not_brought_in() {
    let original = function("eor v0.16b,v0.16b,v1.16b; eor v0.16b,v0.16b,v2.16b");
    original.refuses("eor3 v0.16b,v0.16b,v1.16b,v2.16b", "sha3");
}
