//! What sets each core after Haswell and beside Zen 3 apart from its neighbour.

use portwise_sim::Options;

use super::{as_loop, looped, unrolled};

/// `imul %rbx, %rax`
const MULTIPLY: &str = "480fafc3";
/// `add $1, %rax`
const ADD_ONE: &str = "4883c001";
/// `mov (%rdi), %rax` and `mov %rax, (%rdi)`
const LOAD: &str = "488b07";
const STORE: &str = "488907";

#[test]
fn a_carry_takes_one_cycle_from_broadwell_on() {
    let chain = "4811d8".repeat(4);
    assert_eq!(looped("haswell", &chain), 8.0);
    assert_eq!(looped("broadwell", &chain), 4.0);
}

#[test]
fn each_core_issues_its_width() {
    let nops = "0f1f440000".repeat(59);
    for (cpu, cycles) in [
        ("cascadelake", 15.0),
        ("icelake", 12.0),
        ("alderlake", 10.0),
    ] {
        assert_eq!(looped(cpu, &nops), cycles, "{cpu}");
    }
}

#[test]
fn only_the_client_ice_lake_executes_copies_of_general_registers() {
    // mov %rax, %rcx; mov %rcx, %rax
    let body = format!("{MULTIPLY} 4889c1 4889c8");
    assert_eq!(looped("icelake", &body), 5.0);
    for cpu in ["rocketlake", "icelake-server", "alderlake"] {
        assert_eq!(looped(cpu, &body), 3.0, "{cpu}");
    }
}

#[test]
fn ranking_spreads_a_group_over_its_ports() {
    // Twelve independent `vpaddd`, for three ports.
    let body = "c5f1fec2".repeat(12);
    assert!(looped("icelake", &body) < 4.2);
    // The first three issue together, and find all ports empty.
    let options = Options {
        timeline: 1,
        ..Options::default()
    };
    let starts = |cpu| {
        let events = as_loop(cpu, &body, options).timeline;
        [0, 1, 2].map(|index| events[index].started - events[0].started)
    };
    assert_eq!(starts("icelake"), [0, 0, 0]);
    assert_eq!(starts("icelake back_end.ranking = false"), [0, 0, 1]);
}

#[test]
fn two_stores_share_a_cycle_only_within_a_line() {
    for cpu in ["icelake", "alderlake"] {
        // mov %rax, 8(%rdi) and mov %rax, 64(%rdi)
        assert_eq!(looped(cpu, &format!("{STORE} 48894708").repeat(2)), 2.0);
        assert_eq!(looped(cpu, &format!("{STORE} 48894740").repeat(2)), 4.0);
    }
}

#[test]
fn golden_cove_loads_three_at_once_unless_from_one_address() {
    assert_eq!(
        looped("alderlake", &"488b07 488b4708 488b4710".repeat(2)),
        2.0
    );
    assert_eq!(looped("alderlake", &LOAD.repeat(6)), 3.0);
}

#[test]
fn golden_cove_adds_small_constants_as_it_renames() {
    let with = |cpu, operation: &str| looped(cpu, &format!("{MULTIPLY}{}", operation.repeat(2)));
    assert_eq!(with("icelake-server", ADD_ONE), 5.0);
    assert_eq!(with("alderlake", ADD_ONE), 3.0);
    assert_eq!(with("alderlake", "488d4008"), 3.0, "lea 8(%rax), %rax");
    assert_eq!(with("alderlake", "83c001"), 5.0, "32 bits");
    assert_eq!(with("alderlake", "480500100000"), 5.0, "a large constant");
    // shl $3, %rax waits two cycles for the sum.
    assert_eq!(looped("alderlake", &format!("{ADD_ONE} 48c1e003")), 3.0);
}

#[test]
fn a_renamed_reload_adds_nothing_to_a_chain() {
    let chain = format!("{LOAD}{MULTIPLY}{STORE}");
    assert_eq!(looped("alderlake", &chain), 3.0);
    assert_eq!(looped("icelake-server", &chain), 8.0);
    // addq $1, (%rdi) is renamed, and add %rax, (%rdi) is not.
    assert!(looped("alderlake", "48830701") < 1.5);
    assert_eq!(looped("alderlake", "480107"), 7.0);
    // Nor is movslq (%rdi), %rax, or 16 bits.
    assert!(looped("alderlake", &format!("486307 {MULTIPLY} 8907")) >= 9.0);
    assert_eq!(
        looped("alderlake", &format!("0fb707 {MULTIPLY} 668907")),
        9.0
    );
}

#[test]
fn a_result_is_late_only_outside_its_remote_unit() {
    // vaesenc and vpxor on xmm0
    assert_eq!(looped("icelake", "c4e279dcc1"), 3.0);
    assert_eq!(looped("icelake", "c4e279dcc1 c5f9efc1"), 6.0);
}

#[test]
fn golden_coves_adder_is_fast_until_a_product_comes_in() {
    // vaddpd and vmulpd on xmm0
    assert_eq!(looped("alderlake", "c5f958c1"), 2.0);
    assert_eq!(looped("alderlake", "c5f958c1 c5f959c1"), 7.0);
}

#[test]
fn the_zens_differ_in_their_multipliers_and_permutes() {
    let [products, permute] = ["c5f5f4c2".repeat(4), "c4e3fd00c01b".to_owned()];
    assert_eq!(unrolled("znver2", &products), 4.0);
    assert!(unrolled("znver4", &products) < 2.2);
    assert_eq!(looped("znver3", &permute), 6.0);
    assert_eq!(looped("znver4", &permute), 4.0);
}

#[test]
fn a_64_bit_immediate_ends_a_cycle_of_the_cache_on_intel_alone() {
    // `movabs $0x123456789abc, %rax`, which is measured at 8.3 cycles for 24 on Zen 5.
    let constants = "48b8bc9a785634120000".repeat(24);
    assert!(looped("skylake", &constants) >= 24.0);
    for core in ["znver3", "znver4", "znver5"] {
        assert!((6.0..8.5).contains(&looped(core, &constants)), "{core}");
    }
}

#[test]
fn zen_5_runs_as_it_is_measured_to() {
    for (what, bytes, measured) in [
        ("imul $7, %rcx, %rax", "486bc107", 8.0),
        ("mulx %rsi, %rbx, %rax", "c4e2e3f6c6", 16.0),
        ("vpaddq %ymm1, %ymm0, %ymm0", "c5fdd4c1", 48.0),
        ("vpaddq %zmm2, %zmm1, %zmm0", "62f1f548d4c2", 6.0),
        ("vaddpd %ymm1, %ymm0, %ymm0", "c5fd58c1", 48.0),
        ("that, then vmulpd", "c5fd58c1 c5fd59c1", 144.0),
    ] {
        let predicted = looped("znver5", &bytes.repeat(24));
        assert!(
            (predicted / measured - 1.0).abs() < 0.06,
            "{what}: {predicted}"
        );
    }
    // A store to the stack and an `add` from there, measured at 24: no load waits for its store.
    assert!(looped("znver5", &"4889442408 4803442408".repeat(24)) < 27.0);
}
