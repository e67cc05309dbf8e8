//! Regrouped carries, and functions that have a frame of their own.

use portwise_verify::Verdict;

use super::{Original, function, x86};

#[track_caller]
fn is_not_proved(original: &Original, code: &str) {
    assert_ne!(original.against(code), Verdict::Equivalent, "{code}");
}

fn private(original: Original) -> Original {
    original.strictly().promising(|it| it.private_memory = true)
}

/// Three numbers of two words, and a third word for their carries.
const THREE: &str = "xor %ecx,%ecx; add %r8,%rax; adc %r9,%rdx; adc $0,%rcx; add %r10,%rax; adc %r11,%rdx; adc $0,%rcx; mov %rcx,(%rdi)";

#[test]
fn carries_may_take_either_flag_and_any_order_but_none_is_lost() {
    let both = "xor %ecx,%ecx; mov $0,%esi; adox %r10,%rax; adcx %r8,%rax; adcx %r11,%rdx; adox %r9,%rdx; adcx %rsi,%rcx; adox %rsi,%rcx; mov %rcx,(%rdi)";
    let original = private(function(THREE)).promising(|it| it.regions.allows_new_extensions = true);
    let original = original.accepts(both);
    is_not_proved(&original, &both.replace("adox %rsi,%rcx; ", ""));
    is_not_proved(&original, &both.replace("xor %ecx,%ecx", "mov $0,%ecx"));
    is_not_proved(&original, &both.replace("adcx %r11", "adc %r11"));
    is_not_proved(&private(function(THREE)), both);
}

#[test]
fn a_high_half_takes_one_carry_and_not_two() {
    let code = |tail: &str| {
        format!("mul %rsi; xor %ecx,%ecx; add %r8,%rax; adc $0,%rdx; {tail}mov %rcx,(%rdi)")
    };
    private(function(&code("adc $0,%rcx; "))).accepts(&code(""));
    let twice = "add %r9,%rdx; ";
    is_not_proved(
        &private(function(&code(&format!("{twice}adc $0,%rcx; ")))),
        &code(twice),
    );
}

#[test]
fn a_product_by_a_constant_may_be_shifts() {
    let original = private(function("mov $0xffffffff,%eax; mul %rsi"));
    let shifts =
        "mov %rsi,%rax; mov %rsi,%rdx; shl $32,%rax; shr $32,%rdx; sub %rsi,%rax; sbb $0,%rdx";
    is_not_proved(
        &original.accepts(shifts),
        &shifts.replace("; sbb $0,%rdx", ""),
    );
}

#[test]
fn a_doubling_carries_out_the_sign_bit_whatever_goes_in() {
    let code = |top: &str| format!("xor %ecx,%ecx; {top}; mov %rcx,(%rdi)");
    let doubled = "add %rsi,%rsi; adc %rax,%rax";
    let original = private(function(&code(&format!("{doubled}; adc $0,%rcx"))));
    let shifted = |count| code(&format!("mov %rax,%rcx; shr ${count},%rcx; {doubled}"));
    is_not_proved(&original.accepts(&shifted(63)), &shifted(62));
}

#[test]
fn a_carry_that_one_order_shows_to_be_zero_is_zero_in_the_other() {
    // A product and two words fit in two words, but only one order of the additions shows it at once.
    let code = |sum: &str| format!("mul %rsi; xor %ecx,%ecx; {sum}; mov %rcx,(%rdi)");
    let original = private(function(&code(
        "add %r9,%r8; adc $0,%rcx; add %r8,%rax; adc %rcx,%rdx; mov $0,%ecx; adc $0,%rcx",
    )));
    let short = "add %r8,%rax; adc $0,%rdx; add %r9,%rax; adc $0,%rdx";
    let with_third = short.to_owned() + "; add %r10,%rax; adc $0,%rdx";
    is_not_proved(&original.accepts(&code(short)), &code(&with_third));
}

#[test]
fn a_carry_that_is_lost_for_one_input_in_2_to_the_64_is_noticed() {
    let code =
        |tail: &str| format!("xor %ecx,%ecx; xor $0x5a5a,%rax; add $1,%rax; {tail}mov %rcx,(%rdi)");
    is_not_proved(&private(function(&code("adc $0,%rcx; "))), &code(""));
}

const WITH_TABLE: &str = ".globl f; f: .cfi_startproc; {}; ret; .cfi_endproc";
const PLAIN: &str = "lea (%rdi,%rsi),%rax";
const SAVING: &str = "push %rbx; mov %rdi,%rbx; lea (%rbx,%rsi),%rax; pop %rbx";

#[test]
fn a_function_may_save_other_registers_if_it_restores_them() {
    let original = private(function(PLAIN)).accepts(SAVING);
    is_not_proved(&original, &SAVING.replace("pop %rbx", "pop %rcx"));
    is_not_proved(
        &original,
        &SAVING.replace("; pop %rbx", "; mov (%rsp),%rbx"),
    );
    is_not_proved(&original, &format!("mov %rdi,8(%rsp); {PLAIN}"));
    is_not_proved(
        &original,
        &format!("mov %rdi,-8(%rsp); mov -8(%rsp),%rdi; {SAVING}"),
    );
    is_not_proved(
        &original,
        &format!("sub $8192,%rsp; {SAVING}; add $8192,%rsp"),
    );
    is_not_proved(&original, &format!("mov (%rdi),%rcx; {SAVING}"));
    is_not_proved(&function(PLAIN).strictly(), SAVING);
    private(function(SAVING)).accepts(PLAIN);
}

#[test]
fn a_new_frame_has_right_unwind_rules() {
    let original = private(x86(WITH_TABLE, PLAIN));
    let told = "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx,-16; mov %rdi,%rbx; lea (%rbx,%rsi),%rax; pop %rbx; .cfi_def_cfa_offset 8; .cfi_restore %rbx";
    let original = original.accepts(told);
    is_not_proved(&original, SAVING);
    is_not_proved(&original, &told.replace(".cfi_offset %rbx,-16; ", ""));
    is_not_proved(&original, &told.replace(".cfi_def_cfa_offset 8; ", ""));
}

#[test]
fn a_frame_pointer_stays() {
    let framed = format!(
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp,-16; mov %rsp,%rbp; {PLAIN}; pop %rbp; .cfi_def_cfa_offset 8; .cfi_restore %rbp"
    );
    let roomy = format!(
        "sub $8,%rsp; .cfi_def_cfa_offset 24; {PLAIN}; add $8,%rsp; .cfi_def_cfa_offset 16"
    );
    let original = private(x86(WITH_TABLE, &framed)).accepts(&framed.replace(PLAIN, &roomy));
    original.refuses(PLAIN, "unwind");
}
