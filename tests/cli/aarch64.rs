//! AArch64 through every command.

#[path = "../../benches/aarch64/routine.rs"]
#[allow(dead_code, reason = "only the benchmark asks llvm-mca")]
mod routine;

use portwise_models::Model;

use self::routine::Routine;
use crate::support::{aws_lc_includes, lattice_routine, portwise};
use crate::workbench::{Workbench, ratio};

const LOOPS: &str = "\"$TESTS/cases/compiled/loops.c\"";

#[test]
fn published_calls_are_predicted_within_a_tenth_on_average() {
    let mut errors = Vec::new();
    for routine in Routine::all(|name, _| name.contains("product") || name.contains("SHA-256")) {
        for (core, published) in &routine.published {
            let model = Model::load(core).unwrap();
            errors.push((routine.predict(|it| it.cycles(&model)) / published - 1.0).abs());
        }
    }
    assert_eq!(errors.len(), 17);
    assert!(errors.iter().sum::<f64>() / 17.0 < 0.1, "{errors:?}");
}

#[test]
fn an_aes_round_pairs_only_with_the_next_instruction_on_its_register() {
    let bench = Workbench::new();
    for cpu in ["a53", "a72", "v2"] {
        let cycles = |rest: &str| {
            bench.write("in.s", &format!("aese v0.16b,v1.16b; {rest}"));
            let report = bench
                .portwise(&format!("predict in.s --cpu {cpu} --json"))
                .exits(0)
                .region();
            report["cycles"].as_f64().unwrap()
        };
        assert_eq!(cycles("aesmc v0.16b,v0.16b"), 2.0, "{cpu}");
        assert_eq!(cycles("nop; aesmc v0.16b,v0.16b"), 4.0, "{cpu}");
    }
}

#[test]
fn every_form_of_a_file_gives_the_same_prediction() {
    let bench = Workbench::new();
    let compile = format!("clang-19 -O2 -g -fno-unroll-loops {LOOPS} -ffreestanding");
    bench.shell(&format!(
        "{compile} --target=aarch64-linux-gnu -S -o elf.s && {compile} --target=aarch64-linux-gnu -c -o elf.o && \
         {compile} --target=arm64-apple-macos -mcpu=generic -S -o apple.s && \
         {compile} --target=arm64-apple-macos -mcpu=generic -c -o apple.o && \
         aarch64-linux-gnu-objdump -dr elf.o > gnu.txt && llvm-objdump-19 -dr elf.o > llvm.txt"
    ));
    let cycles = |file: &str| {
        let report = portwise(["predict", &bench.path(file), "--cpu=cortex-a55", "--json"])
            .exits(0)
            .json();
        let regions = report["regions"].as_array().unwrap().iter();
        Vec::from_iter(regions.map(|it| it["cycles"].as_f64().unwrap()))
    };
    assert!(cycles("elf.s").len() >= 4);
    for file in ["elf.o", "gnu.txt", "llvm.txt"] {
        assert_eq!(cycles(file), cycles("elf.s"), "{file}");
    }
    assert_eq!(cycles("apple.o"), cycles("apple.s"));
}

#[test]
fn an_unedited_loop_gains_on_a_core_in_order_and_verify_agrees() {
    let bench = Workbench::new();
    let (file, includes) = (
        lattice_routine("mldsa_pointwise_montgomery"),
        aws_lc_includes(),
    );
    let options =
        format!("{file} -o out.S --cpu a55 --no-alias x0 --unroll auto --steps 3000 --no-hints");
    let regions = bench.schedule(&format!("{options} {}", includes.join(" ")));
    assert!(ratio(&regions[0]) < 0.7, "{regions:?}");
    let options = format!("--no-alias x0 --strict {}", includes.join(" "));
    bench
        .portwise(&format!("verify {file} out.S {options}"))
        .exits(0);
}

#[test]
fn of_schedules_that_tie_the_one_with_slack_wins() {
    let bench = Workbench::new();
    let (file, includes) = (
        lattice_routine("mldsa_poly_decompose_88"),
        aws_lc_includes(),
    );
    let options = format!("{file} -o out.S --cpu a55 --no-alias x0 --steps 20000 --no-hints");
    let regions = bench.schedule(&format!("{options} {}", includes.join(" ")));
    assert_eq!(regions[0]["cycles_after"], 40.0);
    // Without the slack, eight stores in a row would take it to 46 cycles on the slower model.
    let slower = crate::support::root().join("benches/aarch64/as-slothy.toml");
    let options = format!("--json --cpu {} {}", slower.display(), includes.join(" "));
    let found = bench.portwise(&format!("predict out.S {options}"));
    let cycles = found.exits(0).region()["cycles"].as_f64().unwrap();
    assert!(cycles <= 43.0, "{cycles}");
}

#[test]
fn a_loop_is_run_by_measure_and_compared_with_llvm_mca() {
    let bench = Workbench::new();
    bench.write(
        "in.s",
        "1: ldr q0,[x1],#16; mla v1.4s,v0.4s,v0.4s; str q1,[x0],#16; subs x2,x2,#1; b.ne 1b",
    );
    let file = bench.path("in.s");
    let compared = portwise(["compare", &file, "--cpu=a55", "--no-measure", "--json"])
        .exits(0)
        .region();
    assert!(compared["llvm_mca"].as_f64().unwrap() > 2.0, "{compared}");
    assert!(
        portwise(["measure", &file])
            .exits(0)
            .stdout
            .contains("without a fault")
    );
}

#[test]
fn the_kummer_ladder_passes_its_vectors_under_an_emulator() {
    let arguments = "kernel check kummer-neon64 --steps 20 --fresh 8 --json";
    let checks = portwise(arguments.split(' ')).exits(0).json()["checks"].to_string();
    assert!(
        checks.contains("8 of 8 fresh") && checks.contains("depends on the scalar"),
        "{checks}"
    );
}

#[test]
fn altered_instructions_get_past_the_macros_and_the_arch_of_their_source() {
    let bench = Workbench::new();
    // `sqrdmlah v0.4s, v1.4s, v2.4s`, which this `.arch` does not have by name.
    let chain = |at: u32| {
        let links = "mul v0.4s, v0.4s, v0.4s; .inst 0x6e828420; ".repeat(3);
        let sum = "cmp x3, x4; csel x3, x3, x4, cc; add x4, x4, x3";
        format!("ldr q0, [x1, #{at}]; {links}str q0, [x0, #{at}]; {sum}")
    };
    bench.write(
        "in.S",
        &format!(
            "#define b x2; #define lo x9; #define v3 x10; .arch armv8-a; .globl f; f: mov lo, #0; \
            top: {}; add x0, x0, #48; add x1, x1, #48; subs b, b, #1; bne top; ret",
            [0, 16, 32].map(chain).join("; ")
        ),
    );
    let options = "--cpu a55 --no-alias x0 --unroll 2 --steps 3000 --no-hints";
    let regions = bench.schedule(&format!("in.S -o out.S {options}"));
    assert!(ratio(&regions[0]) < 0.7, "{regions:?}");
    let text = bench.read("out.S");
    assert!(
        text.contains("/* sqrdmlah") && text.contains("B."),
        "{text}"
    );
    bench.shell("aarch64-linux-gnu-gcc -c out.S");
}

#[test]
fn a_function_that_a_macro_makes_is_written_out_and_rescheduled() {
    let bench = Workbench::new();
    // As in dav1d and FFmpeg, where `function` defines `endfunc`, which then purges itself.
    bench.write(
        "in.s",
        ".macro function name; .macro endfunc; .size \\name, . - \\name; .purgem endfunc; .endm; \
        .globl \\name; \\name:; .endm; \
        .macro cubes name, type; function \\name; mov x3, #0; 1:; .irp at, 0, 16; ldr q0, [x1, #\\at]; \
        mul v1.\\type, v0.\\type, v0.\\type; mul v1.\\type, v1.\\type, v0.\\type; str q1, [x0, #\\at]; .endr; \
        subs x2, x2, #1; b.ne 1b; ret; endfunc; .endm; \
        cubes words, 4s; cubes halves, 8h; function plain; ret; endfunc",
    );
    let regions = bench.schedule("in.s -o out.s --cpu a55 --no-alias x0 --steps 2000 --no-hints");
    assert_eq!(regions.len(), 2);
    assert!(regions.iter().all(|it| ratio(it) < 0.8), "{regions:?}");
    bench.shell("aarch64-linux-gnu-as in.s -o in.o && aarch64-linux-gnu-as out.s -o out.o");
    bench.portwise("verify in.o out.o --no-alias x0").exits(0);
}
