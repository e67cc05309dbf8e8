//! NASM sources whose macros rename registers as they go.

use crate::support::third_party;
use crate::workbench::{Workbench, ratio};

#[test]
fn a_source_for_x86inc_is_rescheduled_and_says_which_format_it_is_for() {
    let bench = Workbench::new();
    bench.write(
        "config.asm",
        "%define private_prefix test; %define ARCH_X86_64 1; %define PIC 1",
    );
    // Its r7 and r8 are the machine's r10 and r11, and SWAP renames the m registers.
    bench.write("in.asm", "%include \"config.asm\"; %include \"ext/x86/x86inc.asm\"; SECTION .text; \
        %macro STEP 1; movu m2, [r8+%1]; %rep 30; pmulld m2, m2; %endrep; paddd m0, m1, m2; SWAP 0, 1; %endmacro; \
        INIT_YMM avx2; cglobal f, 3, 9, 8, dst, src, count; mov r8, srcq; pxor m0, m0; pxor m1, m1; .loop:; \
        STEP 0; SWAP 0, 1; vpsubd m1, m1, m0; STEP 32; STEP 64; add r8, 96; dec countd; jg .loop; \
        movu [dstq], m0; RET");
    let include = format!("-I{}/", third_party("rav1e", "src"));
    let regions = bench.schedule(&format!(
        "in.asm -o out.asm {include} --cpu znver3 --steps 2000 --no-hints"
    ));
    assert!(ratio(&regions[0]) < 0.85, "{regions:?}");
    bench.shell(&format!(
        "nasm -felf64 {include} in.asm && nasm -felf64 {include} out.asm"
    ));
    bench.portwise("verify in.o out.o").exits(0);
    let refusal = bench.shell(&format!("! nasm -fwin64 {include} out.asm 2>&1"));
    assert!(refusal.contains("scheduled for elf64"), "{refusal}");
}

#[test]
fn a_nasm_source_whose_registers_have_arm_names_is_x86() {
    let bench = Workbench::new();
    bench.write("names.inc", "%define r0 rdi; %define r1 rsi");
    bench.write(
        "in.asm",
        "%include \"names.inc\"; top: imul r0, r0; dec r1; jnz top",
    );
    let report = bench.portwise("predict in.asm --cpu haswell").exits(0);
    assert!(report.stdout.contains("3.00 cycles"), "{}", report.stdout);
}

#[test]
fn a_displacement_that_counts_from_its_section_keeps_its_meaning_wherever_it_stands() {
    let bench = Workbench::new();
    let object = |name: &str, code: &str| {
        let text = format!("extern table; global f; f: {code}; ret");
        bench.write(&format!("{name}.asm"), &text);
        bench.shell(&format!("nasm -felf64 {name}.asm"));
    };
    object("in", "lea rax, [rdi+table-$$]; mov rdx, rsi");
    for (code, status) in [
        ("mov rdx, rsi; lea rax, [rdi+table-$$]", 0),
        // These two have the addend of the first.
        ("mov rdx, rsi; lea rax, [rdi+table-$$-3]", 1),
        ("lea rax, [rdi+table+3]; mov rdx, rsi", 1),
    ] {
        object("out", code);
        bench.portwise("verify in.o out.o").exits(status);
    }
}

#[test]
fn a_moved_displacement_from_a_place_in_the_code_reads_the_same_word() {
    let bench = Workbench::new();
    let program = r#"long table[] = {3, 5, 7}, start(void), f(long, long);
        int main(void) { return __builtin_printf("%lx", f(start(), 9)) < 0;}"#;
    bench.write("main.c", program);
    let nasm = [
        "extern table; global start, f; start: lea rax, [rel start]; ret; f: xor eax, eax; top:",
        "mov rcx, [rdi+table+AT-$$]; add rcx, rsi",
        "imul rcx, rcx; or rcx, 3",
        "xor rax, rcx",
        "dec rsi; jnz top; ret",
    ];
    let gas = [
        ".globl start, f; nop; start: base: lea base(%rip), %rax; ret; f: xor %eax, %eax; top:",
        "mov table+AT-base(%rdi), %rcx; add %rsi, %rcx",
        "imul %rcx, %rcx; or $3, %rcx",
        "xor %rcx, %rax",
        "dec %rsi; jnz top; ret",
    ];
    for (ending, assembler, parts) in [("asm", "nasm -felf64", nasm), ("s", "as", gas)] {
        let [head, load, square, sum, tail] = parts;
        let chain = format!("{load}; {}; {sum}", [square; 40].join("; "));
        let body = ["0", "8", "16"].map(|at| chain.replace("AT", at));
        let text = format!("{head}; {}; {tail}", body.join("; "));
        bench.write(&format!("in.{ending}"), &text);
        let regions = bench.schedule(&format!(
            "in.{ending} -o out.{ending} --cpu znver3 --steps 3000 --no-hints"
        ));
        assert!(ratio(&regions[0]) < 0.8, "{regions:?}");
        let [before, after] = ["in", "out"].map(|it| {
            bench.shell(&format!(
                "{assembler} {it}.{ending} -o f.o && cc main.c f.o && ./a.out"
            ))
        });
        assert_eq!(before, after);
    }
}

#[test]
fn code_goes_before_a_nasm_label_that_is_escaped() {
    let bench = Workbench::new();
    let sums = "add rax, [rel one]; add rdx, [rel one]; add r8, [rel one]; ".repeat(4);
    let code =
        format!("global f:function; f: xor eax, eax; $L$top:; {sums}dec rsi; jnz NEAR $L$top; ret");
    bench.write("in.asm", &format!("{code}; section .rodata; one: dq 1"));
    bench.schedule("in.asm -o out.asm --cpu haswell --steps 2000 --no-hints");
    let text = bench.read("out.asm");
    assert!(text.find("one") < text.find("$L$top:"), "{text}");
}

#[test]
fn code_that_may_be_for_windows_keeps_what_either_convention_needs() {
    let bench = Workbench::new();
    let unseen = "%ifidn __OUTPUT_FORMAT__, macho64; mov rsp, r11; %endif";
    for (ending, register, option, status) in [
        ("", "r11", "", 0),
        ("", "rsi", "", 1),
        ("", "rsi", "--abi sysv", 0),
        ("", "rbx", "--abi sysv", 1),
        (unseen, "r11", "", 1),
    ] {
        let copy = format!("mov {register}, rcx; mov rax, {register}");
        for (name, code) in [("in.asm", "mov rax, rcx"), ("out.asm", &copy)] {
            bench.write(
                name,
                &format!("section .text; global f; f: {code}; {ending}; ret"),
            );
        }
        let verify = |files: &str| bench.portwise(&format!("verify {files} {option}"));
        verify("in.asm out.asm").exits(status);
        if ending.is_empty() {
            bench.shell("nasm -fwin64 in.asm && nasm -fwin64 out.asm");
            verify("in.obj out.obj").exits(status);
        }
    }
}

#[test]
fn the_time_for_the_assembler_is_an_option() {
    let bench = Workbench::new();
    bench.write(
        "in.asm",
        "%rep 1000000; %rep 1000000; %assign x 1; %endrep; %endrep; ret",
    );
    let refusal = bench
        .portwise("predict in.asm --tool-time 0.2s")
        .exits(2)
        .stderr;
    assert!(
        refusal.contains("over 0.2 seconds, which `--tool-time` can raise"),
        "{refusal}"
    );
}
