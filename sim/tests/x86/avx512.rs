//! What 512 bits and masks cost.

use iced_x86::{Code, EncodingKind};
use portwise_models::Unsupported;

use crate::{decode, looped, model};

/// `vpaddd` into register 0 from 1 and 2, at 256 and at 512 bits.
const NARROW_ADD: &str = "c5f5fec2";
const WIDE_ADD: &str = "62f17548fec2";

#[track_caller]
fn assert_near(cycles: f64, expected: f64) {
    assert!(
        (cycles / expected - 1.0).abs() < 0.05,
        "{cycles} for {expected}"
    );
}

#[test]
fn one_512_bit_instruction_closes_port_1_to_all_vectors() {
    for cpu in ["cascadelake", "icelake-server", "sapphirerapids"] {
        assert_near(looped(cpu, &NARROW_ADD.repeat(48)), 16.0);
        assert_near(looped(cpu, &(NARROW_ADD.repeat(47) + WIDE_ADD)), 24.0);
    }
    // Its integer unit still takes `imul`.
    let beside = format!("{}486bc103", WIDE_ADD.repeat(2)).repeat(12);
    assert_near(looped("icelake-server", &beside), 12.0);
}

#[test]
fn only_servers_have_a_second_multiplier() {
    let products = "62f1f548f4c2".repeat(24);
    assert_near(looped("icelake", &products), 24.0);
    assert_near(looped("icelake-server", &products), 12.0);
}

#[test]
fn zen_4_takes_512_bits_in_two_halves_at_the_same_latency() {
    assert_near(looped("znver4", &"62f1f548f4c2".repeat(24)), 24.0);
    assert_near(looped("znver4", "62f1fd48f4c2"), 3.0);
}

#[test]
fn merging_waits_for_the_destination_and_zeroing_does_not() {
    // `vpmuludq` into `zmm0` under `k1`.
    assert_near(looped("cascadelake", &"62f1f549f4c2".repeat(4)), 20.0);
    assert!(looped("cascadelake", &"62f1f5c9f4c2".repeat(4)) < 2.5);
}

#[test]
fn a_chain_runs_through_a_mask_and_the_far_registers() {
    // `vpcmpeqd %zmm16, %zmm1, %k1`, then `vpaddd %zmm2, %zmm1, %zmm16{%k1}{z}`.
    assert_near(looped("cascadelake", "62b1754876c8 62e175c9fec2"), 4.0);
}

#[test]
fn a_core_without_avx512_refuses_it() {
    for cpu in ["skylake", "alderlake", "znver3"] {
        let refusal = model(cpu).supports(&decode(WIDE_ADD)[0]);
        assert!(matches!(refusal, Err(Unsupported::Extension { .. })));
    }
}

#[test]
fn a_core_times_every_form_of_its_extensions() {
    use iced_x86::OpCodeOperandKind::*;
    use portwise_isa::{Address, Instruction, Opcode, Operand, Register, x86};
    let operand = |kind| -> Operand {
        match kind {
            imm8 => 1.into(),
            k_reg | k_rm | k_vvvv | k_or_mem => x86::MASKS[1].into(),
            r32_reg | r32_rm | r32_or_mem => Register::general(0, 4).into(),
            r64_reg | r64_rm | r64_or_mem => x86::RAX.into(),
            xmm_reg | xmm_rm | xmm_vvvv | xmm_or_mem => Register::vector(1, 16).into(),
            ymm_reg | ymm_rm | ymm_vvvv | ymm_or_mem => Register::vector(1, 32).into(),
            zmm_reg | zmm_rm | zmm_vvvv | zmm_or_mem => Register::vector(1, 64).into(),
            _ => Address::based(x86::RAX, 0).into(),
        }
    };
    for cpu in [
        "cascadelake",
        "icelake",
        "sapphirerapids",
        "znver4",
        "znver5",
    ]
    .map(model)
    {
        let mut missing = Vec::new();
        for code in Code::values().filter(|it| it.encoding() == EncodingKind::EVEX) {
            let operands = code.op_code().op_kinds().iter().copied().map(operand);
            let instruction = Instruction::new(Opcode::X86(code.into()), operands.collect());
            if let Err(Unsupported::Instruction { .. }) = cpu.supports(&instruction) {
                missing.push(code);
            }
        }
        assert!(missing.is_empty(), "{}: {missing:?}", cpu.name());
    }
}
