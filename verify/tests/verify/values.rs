//! Which ways of computing a value count as the same.

use portwise_isa::x86::{Mnemonic, RAX, RDI, RSI, instruction};
use portwise_isa::{Address, Architecture, Declarations, Function, Register};
use portwise_verify::{Verdict, equivalent};

use crate::{arm, block, function};

#[test]
fn integer_sums_and_xors_regroup_lane_by_lane() {
    block("vpaddq %ymm1,%ymm0,%ymm0; vpaddq %ymm2,%ymm0,%ymm0; vpsubq %ymm3,%ymm0,%ymm0")
        .accepts("vpsubq %ymm3,%ymm0,%ymm0; vpaddq %ymm0,%ymm2,%ymm0; vpaddq %ymm1,%ymm0,%ymm0")
        .refuses(
            "vpaddd %ymm1,%ymm0,%ymm0; vpaddq %ymm2,%ymm0,%ymm0; vpsubq %ymm3,%ymm0,%ymm0",
            "%xmm0",
        );
    block("pxor %xmm1,%xmm0; pxor %xmm2,%xmm0")
        .accepts("xorps %xmm2,%xmm0; pxor %xmm1,%xmm0")
        .refuses("por %xmm2,%xmm0; pxor %xmm1,%xmm0", "%xmm0");
    arm("{}", "vmlal.s32 q0,d4,d5; vmlal.s32 q0,d6,d7")
        .accepts("vmlal.s32 q0,d7,d6; vmlal.s32 q0,d4,d5")
        .refuses("vmlal.u32 q0,d7,d6; vmlal.s32 q0,d4,d5", "d0");
}

#[test]
fn an_idiom_is_the_same_on_one_register_and_on_two_that_are_equal() {
    for name in ["pandn", "andnps", "pcmpeqd", "pcmpgtb", "psubw", "pxor"] {
        block(&format!("movdqa %xmm1,%xmm0; {name} %xmm1,%xmm0"))
            .accepts(&format!("{name} %xmm0,%xmm0"))
            .refuses(&format!("{name} %xmm1,%xmm0"), "%xmm0");
    }
}

#[test]
fn floating_point_is_neither_regrouped_nor_swapped() {
    block("vaddpd %ymm1,%ymm0,%ymm0; vaddpd %ymm2,%ymm0,%ymm0")
        .refuses(
            "vaddpd %ymm2,%ymm0,%ymm0; vaddpd %ymm1,%ymm0,%ymm0",
            "%xmm0",
        )
        .refuses(
            "vaddpd %ymm0,%ymm1,%ymm0; vaddpd %ymm2,%ymm0,%ymm0",
            "%xmm0",
        );
}

#[test]
fn instructions_for_other_ports_give_the_same_terms() {
    block("vpsllq $1,%ymm1,%ymm0").accepts("vpaddq %ymm1,%ymm1,%ymm0");
    block("vpshufd $0xee,%ymm1,%ymm0")
        .accepts("vpunpckhqdq %ymm1,%ymm1,%ymm0")
        .accepts("vshufps $0xee,%ymm1,%ymm1,%ymm0")
        .accepts("vpermilps $0xee,%ymm1,%ymm0")
        .accepts("vpermilpd $15,%ymm1,%ymm0")
        .accepts("vpermq $0xf5,%ymm1,%ymm0")
        .refuses("vpermq $0xff,%ymm1,%ymm0", "%xmm0");
    block("vpblendd $0xf0,%ymm2,%ymm1,%ymm0")
        .accepts("vblendpd $3,%ymm1,%ymm2,%ymm0")
        .accepts("vinserti128 $0,%xmm1,%ymm2,%ymm0")
        .refuses("vblendpd $3,%ymm2,%ymm1,%ymm0", "%xmm0");
    function("mov %edi,%eax; add %esi,%eax; add $4,%eax").accepts("lea 4(%rsi,%rdi),%eax");
    function("mov %rdi,%rax; rol $13,%rax").accepts("mov %rdi,%rax; ror $51,%rax");
    block("add $8,%rax").refuses("lea 8(%rax),%rax", "flag");
}

#[test]
fn the_sum_of_a_carry_chain_commutes_with_its_flags() {
    block("add %rbx,%rax; adc %rdx,%rcx; mov $0,%ebx")
        .accepts("add %rax,%rbx; mov %rbx,%rax; adc %rdx,%rcx; mov $0,%ebx");
}

#[test]
fn an_instruction_without_semantics_is_a_function_of_what_it_reads() {
    let clear = "pxor %xmm1,%xmm1; pxor %xmm2,%xmm2";
    block(&format!("movdqa (%rdi),%xmm1; aesenc %xmm1,%xmm0; {clear}"))
        .accepts(&format!("aesenc (%rdi),%xmm0; {clear}"))
        .accepts(&format!("movdqu (%rdi),%xmm2; aesenc %xmm2,%xmm0; {clear}"))
        .refuses(&format!("aesenclast (%rdi),%xmm0; {clear}"), "%xmm0")
        .refuses(&format!("aesenc 16(%rdi),%xmm0; {clear}"), "%xmm0");
    block("pclmulqdq $1,%xmm1,%xmm0").refuses("pclmulqdq $16,%xmm1,%xmm0", "%xmm0");
    block("sha256rnds2 %xmm1,%xmm2; movdqa %xmm3,%xmm0")
        .refuses("movdqa %xmm3,%xmm0; sha256rnds2 %xmm1,%xmm2", "%xmm2");
    block("vpmaddwd %ymm1,%ymm2,%ymm0").accepts("vpmaddwd %ymm2,%ymm1,%ymm0");
    block("vpsubsw %ymm1,%ymm2,%ymm0").refuses("vpsubsw %ymm2,%ymm1,%ymm0", "%xmm0");
}

#[test]
fn relocations_tell_equal_bytes_apart() {
    block("vpand m25(%rip),%xmm0,%xmm0")
        .refuses("vpand m26(%rip),%xmm0,%xmm0", "%xmm0")
        .refuses("vpand m25+16(%rip),%xmm0,%xmm0", "%xmm0");
}

#[test]
fn a_value_survives_any_cutting_and_joining_in_memory() {
    function("paddd %xmm1,%xmm0; movdqu %xmm0,(%rdi); mov 4(%rdi),%rax")
        .accepts("paddd %xmm1,%xmm0; pshufd $9,%xmm0,%xmm2; movq %xmm2,%rax; movq %xmm0,(%rdi); movhps %xmm0,8(%rdi)");
}

#[test]
fn a_hundred_thousand_instructions_are_checked() {
    let new = |mnemonic, operands| instruction(mnemonic, operands).unwrap();
    let pair = |number: i64| {
        let vector = Register::vector(number as u8 % 16, 32);
        let from = Address::based(RSI, 32 * number);
        let sum = vec![vector.into(), vector.into(), from.into()];
        let store = vec![Address::based(RDI, 8 * number).into(), RAX.into()];
        [
            new(Mnemonic::Vpaddq, sum),
            new(
                Mnemonic::Add,
                vec![RAX.into(), Register::general(8, 8).into()],
            ),
            new(Mnemonic::Imul, vec![RAX.into(), RAX.into()]),
            new(Mnemonic::Mov, store),
        ]
    };
    let check = |order: [usize; 4]| {
        let [original, rewritten] = [[0, 1, 2, 3], order].map(|order| {
            let code = (0..25_000)
                .map(pair)
                .flat_map(|it| order.map(|at| it[at].clone()));
            Function::block("long", Architecture::X86, code.collect())
        });
        equivalent(&original, &rewritten, &Declarations::default())
    };
    assert_eq!(check([1, 2, 0, 3]), Verdict::Equivalent);
}
