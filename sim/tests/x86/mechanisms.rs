//! Each mechanism, on a block where it decides the result.

use super::{looped, unrolled};

/// `imul %rbx, %rax`
const MULTIPLY: &str = "480fafc3";
const LONG_NOP: &str = "0f1f840000000000";

#[test]
fn the_predecoder_reads_sixteen_bytes_and_stalls_on_a_length_changing_prefix() {
    assert_eq!(unrolled("skylake", &LONG_NOP.repeat(4)), 2.0);
    // add $0x1234, %ax; dec %r15: published as 3.44 unrolled and 1 as a loop.
    assert!((unrolled("skylake", "66053412 49ffcf") - 3.44).abs() < 0.1);
    assert_eq!(looped("skylake", "66053412"), 1.0);
}

#[test]
fn some_one_uop_instructions_need_the_first_decoder() {
    // vpaddq and vpaddd, which have the same ports.
    assert_eq!(unrolled("haswell", "c5f1d4c2"), 1.0);
    assert_eq!(unrolled("haswell", "c5f1fec2"), 0.5);
}

#[test]
fn a_loop_beyond_the_uop_cache_pays_for_decoding() {
    let per_nop = |count: usize| looped("skylake", &LONG_NOP.repeat(count)) / count as f64;
    assert!(per_nop(600) < 0.26);
    assert!(per_nop(1200) > 0.49);
}

#[test]
fn one_crowded_window_sends_the_rest_of_the_iteration_through_the_decoders() {
    let (crowded, rest) = ("90".repeat(32), LONG_NOP.repeat(100));
    let late = looped("haswell", &format!("{rest}{crowded}"));
    assert!(looped("haswell", &format!("{crowded}{rest}")) > late + 20.0);
    // A branch that is not taken leads back into the cache.
    assert!(looped("haswell", &format!("{crowded} 7400 {rest}")) < late + 5.0);
}

#[test]
fn the_loop_buffer_closes_an_issue_group_after_its_last_copy() {
    assert_eq!(looped("ivybridge", &"6690".repeat(8)), 3.0);
    // Three copies of nine µops issue in seven cycles.
    assert_eq!(looped("haswell", &"6690".repeat(8)), 7.0 / 3.0);
}

#[test]
fn an_index_splits_a_fused_load_except_in_two_operand_forms_from_haswell_on() {
    let cycles = |cpu, load: &str| looped(cpu, &format!("{load} 6690 6690 6690").repeat(16));
    // add 8(%rsi), %rax and add (%rsi,%rdi), %rax
    assert!(cycles("ivybridge", "4803043e") >= cycles("ivybridge", "48034608") + 2.0);
    assert!(cycles("haswell", "4803043e") <= cycles("haswell", "48034608") + 0.5);
}

#[test]
fn a_move_onto_its_own_register_is_not_eliminated() {
    assert_eq!(looped("haswell", &format!("{MULTIPLY} 89c0")), 4.0);
    assert_eq!(looped("haswell", &format!("{MULTIPLY} 89c1 89c8")), 3.0);
}

#[test]
fn explicit_use_of_the_stack_pointer_after_a_pop_inserts_a_uop() {
    // pop %rax; lea 8(%rsp), %rcx; nop; nop
    let body = "58 488d4c2408 6690 6690".repeat(8);
    let without = looped("haswell renamer.synchronises_stack = false", &body);
    assert!(looped("haswell", &body) >= without + 1.0);
}

#[test]
fn a_double_shift_of_one_register_is_a_rotation() {
    for cpu in ["haswell", "skylake", "alderlake"] {
        assert_eq!(looped(cpu, &"0fa4c005".repeat(4)), 4.0, "{cpu}");
        assert_eq!(looped(cpu, &"0fa4d805".repeat(4)), 12.0, "{cpu}");
    }
}

#[test]
fn a_saturating_difference_of_equal_registers_breaks_a_chain() {
    // vpmuludq, then vpsubusw or vpcmpgtq, on xmm0
    for idiom in ["c5f9d9c0", "c4e27937c0"] {
        assert_eq!(looped("haswell", &format!("c5f9f4c1 {idiom}")), 1.0);
    }
}

#[test]
fn a_byte_write_breaks_the_chain_only_where_it_is_renamed_apart() {
    // mov %cl, %al; movzbl %al, %edx; imul %rbx, %rdx; mov %dl, %al
    let body = "88c8 0fb6d0 480fafd3 88d0";
    assert_eq!(looped("haswell", body), 5.0);
    assert!(looped("sandybridge", body) < 3.0);
}

#[test]
fn a_pointer_straight_from_a_load_is_a_cycle_faster() {
    assert_eq!(looped("haswell", "488b00"), 4.0);
    assert_eq!(looped("haswell", "488b8000080000"), 5.0);
}

#[test]
fn a_load_waits_for_a_store_that_it_provably_reads() {
    // mov (%rdi), %rax; imul; lea 8(%rdi), %rsi; mov %rax, OFFSET(%rsi)
    let through = |offset: &str| {
        looped(
            "haswell",
            &format!("488b07 {MULTIPLY} 488d7708 488946{offset}"),
        )
    };
    assert_eq!(through("f8"), 8.0);
    assert_eq!(through("fc"), 19.0, "half of the load is outside the store");
    assert!(through("00") < 2.0);
}

#[test]
fn wide_accesses_take_two_cycles_before_haswell() {
    // vmovaps (%rsi), %ymm0 twice, and vmovaps %ymm1, (%rdi)
    assert_eq!(looped("sandybridge", "c5fc2806 c5fc2806 c5fc290f"), 2.0);
    assert_eq!(looped("haswell", "c5fc290f"), 1.0);
}

#[test]
fn loads_from_one_bank_collide_before_haswell() {
    // mov (%rsi), %rax; mov OFFSET(%rsi), %rcx
    assert_eq!(unrolled("ivybridge", "488b06 488b4e40"), 2.0);
    assert_eq!(unrolled("ivybridge", "488b06 488b4e48"), 1.0);
    assert_eq!(unrolled("haswell", "488b06 488b4e40"), 1.0);
}

#[test]
fn a_round_trip_between_vector_domains_adds_two_cycles() {
    // vaddpd and vpaddd on xmm0
    assert_eq!(looped("haswell", "c5f958c1 c5f9fec1"), 6.0);
}

#[test]
fn results_of_different_latency_compete_for_a_ports_bus() {
    // Four vpmuludq and a vpsrlq, all independent and on port 0, in an order that collides.
    let body = "c5f1f4c2 c5f1f4da c5f1f4e2 c5f1f4ea c5c973d101".repeat(4);
    assert_eq!(
        looped("haswell back_end.write_back_conflicts = false", &body),
        20.0
    );
    assert!(looped("haswell", &body) > 20.0);
}

#[test]
fn the_first_uop_of_a_wide_product_competes_for_the_bus_too() {
    // Three `mulx`, then a `lea` and two additions that may also use port 1.
    let body = ("c4e2fbf6cb".repeat(3) + "488d7e01 4801f7 4801f5").repeat(4);
    let without = looped("skylake back_end.write_back_conflicts = false", &body);
    assert!(looped("skylake", &body) > without, "{without}");
}

#[test]
fn a_younger_product_holds_up_a_chain_and_a_younger_one_cycle_uop_does_not() {
    // Four `xor %rcx, %r8`, then `imul $7, %rcx, %rax` or `mov %ecx, %eax; bswap %eax`, both for port 1.
    let body = |other: &str| ("4931c8".repeat(4) + other).repeat(6);
    let (products, swaps) = (body("486bc107"), body("89c8 0fc8"));
    // Measured on Sapphire Rapids: 25.4 and 24.0.
    assert!((looped("sapphirerapids", &products) / 25.4 - 1.0).abs() < 0.03);
    assert_eq!(looped("sapphirerapids", &swaps), 24.0);
    let by_age = "sapphirerapids back_end.long_results_win = false";
    assert_eq!(looped(by_age, &products), 24.0);
}

#[test]
fn a_comparison_of_floats_does_not_hold_up_the_count() {
    // vucomisd %xmm10, %xmm2; vmovapd %xmm10, %xmm11: published as 1.00.
    assert!(looped("icelake-server", "c4c1792ed2 c4417928da") < 1.2);
}

#[test]
fn golden_cove_has_no_conflicts_between_vector_results() {
    // `vpsrlq $1, %ymm0, %ymm0` and `vpmuludq %ymm2, %ymm2, %ymm3`. Measured: 24.0 to 24.2.
    let body = "c5fd73d001 c5edf4da".repeat(24);
    assert_eq!(looped("sapphirerapids", &body), 24.0);
    assert!(looped("sapphirerapids back_end.vector_conflicts = true", &body) > 24.0);
}

#[test]
fn a_shift_by_cl_waits_for_the_flags_only_to_pass_them_on() {
    // imul %rdx, %rdx; mov %rsi, %rdx; shl %cl, %rdx: the product sets the flags.
    let body = "480fafd2 4889f2 48d3e2";
    for cpu in ["sandybridge", "ivybridge", "skylake", "icelake"] {
        assert!(looped(cpu, body) < 2.6, "{cpu}");
    }
}

#[test]
fn the_divider_is_held_while_its_port_goes_on() {
    // vdivsd, then with three vpmuludq on the same port
    assert_eq!(looped("haswell", "c5f35ec2"), 14.0);
    assert_eq!(
        looped("haswell", "c5f35ec2 c5f1f4da c5f1f4e2 c5f1f4ea"),
        14.0
    );
}

#[test]
fn full_load_and_store_buffers_stop_issue() {
    // A division that the accesses behind it cannot retire past.
    for (buffer, access) in [("load", "488b06"), ("store", "488907")] {
        let body = format!("c5f35ec2 {}", access.repeat(8));
        let small = format!("haswell memory.{buffer}_buffer = 4");
        assert!(
            looped(&small, &body) > looped("haswell", &body) + 4.0,
            "{buffer}"
        );
    }
}

#[test]
fn the_stack_engine_inserts_a_uop_when_its_offset_grows_too_large() {
    // pop %rax; nop; nop; nop
    let body = "58 6690 6690 6690".repeat(8);
    let eager = looped("haswell renamer.greatest_stack_offset = 0", &body);
    assert!(eager >= looped("haswell", &body) + 1.0);
}
