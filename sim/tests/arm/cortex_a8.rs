//! The Cortex-A8's mechanisms, each on a block where it decides the result.

use portwise_isa::{Register, RegisterId, arm};
use portwise_models::Model;
use portwise_sim::{Form, Options, Placed, Run, Simulator, Stall, locations, predict};

use super::{check, explain, parse};

/// The Cortex-A8 with some parameters changed.
fn variant(parameters: &str) -> Model {
    let text =
        format!("version = 1\nname = 'test'\nbase = 'cortex-a8'\n[parameters]\n{parameters}");
    Model::parse("test", &text).unwrap()
}

#[test]
fn integer_instructions_pair_by_the_rules() {
    let cases = [
        (1.0, "add r0, r0, r1; add r2, r2, r1"),
        (2.0, "add r0, r0, r1; add r0, r0, r1"),
        (2.0, "add r0, r1, r0, lsl #1"),
        (1.0, "mov r1, r0; add r2, r1, r3"),
        (1.0, "add r0, r1, r2; str r0, [r3]"),
        (2.0, "ldr r0, [r2]; ldr r1, [r3]"),
        (3.0, "ldr r0, [r0]"),
        (2.0, "ldr r0, [r1], #4"),
        (2.0, "ldr r0, [r1, r2, lsl #3]"),
        (3.0, "ldm r8, {r0-r3}"),
        (6.0, "mul r0, r0, r1"),
        (2.0, "mla r0, r1, r2, r0"),
        (3.0, "umull r0, r1, r2, r3"),
        (1.0, "subs r0, r0, #1; bne top"),
        (2.0, "add r1, r1, r2; subs r0, r0, #1; bne top"),
    ];
    check(&variant(""), &cases);
}

#[test]
fn neon_has_the_published_latencies_and_rates() {
    let cases = [
        (2.0, "vadd.i32 q0, q0, q1"),
        (3.0, "vsub.i32 q0, q1, q0"),
        (5.0, "vcvt.f32.s32 q0, q0"),
        (5.0, "vcvt.s32.f32 q0, q0"),
        (2.0, "vmull.s32 q0, d4, d5"),
        (10.0, "vmull.s32 q0, d4, d5; vshr.u64 q2, q0, #26"),
        (4.0, "vmlal.s32 q0, d4, d5; vmlal.s32 q0, d6, d7"),
        (5.0, "vmlal.s32 q0, d4, d5; vmlal.s32 q1, d6, d7"),
        (1.0, "vadd.i32 q0, q1, q2; vld1.32 {q3}, [r0:128]"),
        (2.0, "vld1.32 {q3}, [r0]"),
        (2.0, "vld1.32 {q3}, [r0:64]"),
        (
            5.0,
            "vzip.32 q0, q1; vadd.i32 q2, q3, q4; vadd.i32 q5, q3, q4; vadd.i32 q6, q3, q4; vadd.i32 q7, q3, q4",
        ),
        (9.0, "vadd.f64 d0, d1, d2"),
        (22.0, "vmov.32 r0, d0[0]; vdup.32 d0, r0"),
    ];
    check(&variant(""), &cases);
}

#[test]
fn a_write_to_one_half_of_a_q_register_holds_up_only_its_readers() {
    let cases = [
        (4.0, "vmul.i32 d1, d4, d5; vshr.u32 d4, d0, #1"),
        (10.0, "vmul.i32 d1, d4, d5; vshr.u32 q2, q0, #1"),
    ];
    check(&variant(""), &cases);
}

#[test]
fn integer_work_hides_behind_the_queue_until_it_is_full() {
    let text = ["vmull.s32 q0, d4, d5; "; 8].concat() + &["add r0, r0, #1; "; 11].concat() + "nop";
    assert_eq!(explain(&variant(""), &text).cycles, 16.0);
    assert!(explain(&variant("instruction_queue = 1"), &text).cycles > 22.0);
}

#[test]
fn each_uncertain_figure_is_a_parameter() {
    let chain = "vmlal.s32 q0, d4, d5; vadd.i32 q5, q6, q7";
    let reload =
        "vst1.32 {q0}, [r0:128]!; sub r0, r0, #16; vld1.32 {q0}, [r0:128]; vneg.s32 q0, q0";
    let overlapping = "vmull.s32 q0, d4, d5; vld1.32 {q3}, [r0]";
    let cases = [
        ("accumulator_forwarding = 'until-next-multiply'", 3.0, chain),
        (
            "accumulator_forwarding = 'until-next-arithmetic'",
            5.0,
            chain,
        ),
        (
            "accumulator_forwarding = 'never'",
            5.0,
            "vmlal.s32 q0, d4, d5",
        ),
        (
            "hinted_store_extra_cycles = 0",
            1.0,
            "vst1.32 {q0}, [r0:128]",
        ),
        (
            "hinted_store_extra_cycles = 1",
            2.0,
            "vst1.32 {q0}, [r0:128]",
        ),
        (
            "hinted_store_extra_cycles = 0\nneon_store_to_load = 10",
            15.0,
            reload,
        ),
        ("multi_cycle_overlap = true", 2.0, overlapping),
        ("multi_cycle_overlap = false", 4.0, overlapping),
    ];
    for (parameters, cycles, text) in cases {
        check(&variant(parameters), &[(cycles, text)]);
    }
}

#[test]
fn the_slow_variant_spaces_its_loads() {
    let prediction = explain(
        &Model::load("cortex-a8-slow").unwrap(),
        "vld1.32 {q0}, [r0:128]",
    );
    assert_eq!(prediction.cycles, 3.0);
    assert_eq!(prediction.timeline[1].stall, Some(Stall::LoadInterval));
}

#[test]
fn the_timeline_names_the_cause_of_each_stall() {
    let cases = [
        (Stall::Operand, "vmull.s32 q0, d4, d5; vshr.u64 q1, q0, #26"),
        (Stall::Pairing, "ldr r0, [r2]; ldr r1, [r3]"),
        (
            Stall::MemoryHazard,
            "vst1.32 {q0}, [r0:128]; ldr r1, [r0, #4]",
        ),
    ];
    for (stall, text) in cases {
        assert_eq!(
            explain(&variant(""), text).timeline[1].stall,
            Some(stall),
            "{text}"
        );
    }
}

#[test]
fn an_instruction_without_a_timing_is_an_error() {
    let error = predict(
        &variant(""),
        &parse("nop; udiv r0, r1, r2"),
        false,
        Options::default(),
    )
    .unwrap_err();
    assert_eq!(error.index, 1);
    assert!(error.to_string().contains("udiv"), "{error}");
}

#[test]
fn placed_forms_take_as_long_as_the_instructions_that_they_stand_for() {
    let model = variant("");
    let block = parse(
        "vmull.s32 q3, d5, d9; vsra.s64 q4, q3, #25; add r4, r5, #8; vst1.32 {q4}, [r4:128]; bne top",
    );
    let (mut forms, mut placed) = (Vec::new(), Vec::new());
    for (instruction, location) in block.iter().zip(locations(&block)) {
        let (mut general, mut registers, mut count) = (instruction.clone(), [0; 6], 0);
        general.map_registers(|_, register| {
            let first = arm::doublewords(register)
                .next()
                .filter(|_| register.bytes > 4);
            registers[count] = arm::name_number(first.unwrap_or(register)).unwrap();
            count += 1;
            Register::new(
                register.class,
                RegisterId::Virtual(count as u32 - 1),
                register.bytes,
            )
        });
        placed.push(Placed {
            form: forms.len() as u32,
            registers,
            location,
            length: 4,
        });
        forms.push(Form::new(&model, &general).unwrap());
    }
    let run = Run {
        warm_up: 2,
        iterations: 4,
        start_state: 0,
    };
    let expected = predict(&model, &block, true, Options::default())
        .unwrap()
        .cycles;
    assert_eq!(
        Simulator::new(&model).loop_cycles(&forms, &placed, run),
        expected
    );
    assert!(expected > 12.0);
}

#[test]
fn the_latency_bound_follows_a_value_through_memory() {
    let text = "vld1.32 {q0}, [r0:128]; vadd.i32 q0, q0, q1; vst1.32 {q0}, [r0:128]";
    let model = variant("hinted_store_extra_cycles = 0\nneon_store_to_load = 10");
    let prediction = explain(&model, text);
    assert_eq!((prediction.cycles, prediction.bounds.latency), (14.0, 14.0));
    assert_eq!(prediction.critical_chain.len(), 3);
}
