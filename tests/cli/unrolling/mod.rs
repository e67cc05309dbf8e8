//! `schedule --unroll` on compilers' loops, and frames that grow.

use crate::workbench::{Workbench, ratio};

/// Unrolls the loops as `compiler` makes them, and runs both versions. Returns the ratios.
fn unroll_and_run(compiler: &str, runner: &str, options: &str) -> Vec<f64> {
    let bench = Workbench::new();
    bench.shell(&format!(
        "{compiler} -O2 -S \"$TESTS/cases/compiled/loops.c\" -o in.s"
    ));
    let regions = bench.schedule(&format!("in.s -o out.s --no-hints {options}"));
    let [before, after] = ["in.s", "out.s"].map(|file| {
        bench.shell(&format!(
            "{compiler} -static \"$TESTS/cli/unrolling/every_count.c\" {file} && {runner} ./a.out"
        ))
    });
    assert_eq!(before, after, "{compiler}");
    assert!(
        regions.iter().any(|it| it["unrolled"]["passes"].is_u64()),
        "{regions:?}"
    );
    regions.iter().map(ratio).collect()
}

#[cfg(target_arch = "x86_64")]
#[test]
fn unrolled_x86_loops_gain_and_are_right_for_every_count() {
    for compiler in [
        "gcc -g -march=haswell",
        "clang-19 -g -march=haswell -fno-unroll-loops",
    ] {
        let ratios = unroll_and_run(
            compiler,
            "",
            "--cpu znver3 --unroll auto --no-alias rdi --steps 4000",
        );
        assert!(
            ratios.iter().product::<f64>() < 0.85f64.powi(4),
            "{ratios:?}"
        );
    }
}

#[test]
fn unrolled_neon_loops_are_right_for_every_count() {
    for mode in ["-marm", "-mthumb -g"] {
        let compiler =
            format!("clang-19 --target=arm-linux-gnueabihf -mcpu=cortex-a8 -ffast-math {mode}");
        let options = "--cpu cortex-a8 --unroll 2 --no-alias r0 --private-memory --steps 1500";
        unroll_and_run(&compiler, "qemu-arm", options);
    }
}

#[test]
fn unrolled_aarch64_loops_are_right_for_every_count() {
    for (compiler, cpu) in [
        (
            "aarch64-linux-gnu-gcc -g -mbranch-protection=standard",
            "cortex-a55",
        ),
        (
            "clang-19 --target=aarch64-linux-gnu -fno-unroll-loops",
            "cortex-a72",
        ),
    ] {
        let options =
            format!("--cpu {cpu} --unroll auto --no-alias x0 --private-memory --steps 2000");
        unroll_and_run(compiler, "qemu-aarch64", &options);
    }
}

const CHAIN: &str = ".globl f; f: xor %eax, %eax; 1: vmovdqu (%rsi,%rax), %ymm0; \
    .rept 24; vpmulld %ymm0, %ymm0, %ymm0; .endr; vmovdqu %ymm0, (%rdi,%rax); add $32, %rax";

#[test]
fn the_figures_are_for_one_pass_of_the_input_and_verify_finds_the_witness_again() {
    let bench = Workbench::new();
    bench.write(
        "in.s",
        &format!("{CHAIN}; cmp %rdx, %rax; jb 1b; vzeroupper; ret"),
    );
    let options = "--cpu znver3 --no-alias rdi";
    let region = &bench.schedule(&format!("in.s -o out.s {options} --unroll 4 --steps 2000"))[0];
    assert_eq!(region["unrolled"]["passes"], 4);
    assert_eq!(region["bounds"]["ports"], 12.0);
    assert!(
        (12.0..14.0).contains(&region["cycles_after"].as_f64().unwrap()),
        "{region}"
    );
    bench
        .portwise("verify in.s out.s --strict --no-alias rdi")
        .exits(0);
    let refusal = bench.portwise("verify in.s out.s").exits(1).stdout;
    assert!(refusal.contains("--no-alias rdi"), "{refusal}");
    let picked = &bench.schedule(&format!("in.s -o best.s {options} --pick out.s"))[0];
    assert_eq!(picked["cycles_after"], region["cycles_after"]);
    let plain = &bench.schedule(&format!("in.s -o out.s {options} --steps 200"))[0];
    assert!(plain["unrolled"].is_null() && bench.read("out.s").matches("\tj").count() <= 1);
}

#[test]
fn a_loop_with_no_idle_register_is_unrolled_where_its_counter_runs_up_to_zero() {
    let bench = Workbench::new();
    let chain = CHAIN.replace("xor %eax, %eax; 1:", "1: mov %rax, %rcx;");
    let chain = chain.replace("(%rsi,%rax)", "(%rsi,%rcx)");
    bench.write("in.s", &format!("{chain}; jne 1b; vzeroupper; ret"));
    let options = "--cpu znver3 --no-alias rdi --reserve r8,r9,r10,r11 --no-hints";
    let region = &bench.schedule(&format!("in.s -o out.s {options} --unroll 4 --steps 500"))[0];
    assert_eq!(region["unrolled"]["passes"], 4, "{region}");
    assert!(
        !region["notes"].to_string().contains("set aside"),
        "{region}"
    );
    assert_eq!(bench.read("out.s").matches("sub %rax, %rcx").count(), 2);
}

#[test]
fn a_loop_that_cannot_be_unrolled_says_why() {
    let bench = Workbench::new();
    for (end, cause) in [
        ("cmpb $0, (%rsi,%rax); jne 1b", "counter"),
        ("js 2f; dec %rdx; jnz 1b; 2:", "one straight run"),
    ] {
        bench.write("in.s", &format!("{CHAIN}; {end}; vzeroupper; ret"));
        let notes =
            bench.schedule("in.s -o out.s --cpu znver3 --unroll auto --steps 50")[0]["notes"]
                .to_string();
        assert!(
            notes.contains("cannot be unrolled") && notes.contains(cause),
            "{notes}"
        );
    }
    for wrong in ["0", "33", "all"] {
        bench
            .portwise(&format!("schedule in.s -o out.s --unroll {wrong}"))
            .exits(2);
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_frame_grows_within_its_limit_and_unwinds_from_every_instruction() {
    let bench = Workbench::new();
    // `work(data, 3)`, with the real count in rdx.
    let constants = ".irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15";
    bench.write("in.s", &format!(
        ".globl work; work: .cfi_startproc; {constants}; vpbroadcastd 4*\\n(%rdi), %ymm\\n; .endr; \
        mov $16, %edx; 1: vmovdqu (%rdi), %ymm1; vmovdqa %ymm1, %ymm0; \
        {constants}; vpmulld %ymm1, %ymm0, %ymm0; vpaddd %ymm\\n, %ymm0, %ymm0; .endr; \
        vmovdqu %ymm0, (%rdi); add $32, %rdi; dec %edx; jnz 1b; vzeroupper; ret; .cfi_endproc; \
        .section .note.GNU-stack"
    ));
    let schedule = |more: &str| {
        bench
            .schedule(&format!(
                "in.s -o out.s --cpu znver3 --unroll 2 --steps 2000 {more}"
            ))
            .remove(0)
    };
    assert!(
        schedule("--max-stack 0")["stack_growth"].is_null()
            && !bench.read("out.s").contains("%rsp")
    );
    assert!(schedule("--max-stack 400")["stack_growth"].as_u64() <= Some(400));
    let region = schedule("");
    assert!(
        region["stack_growth"].as_u64() > Some(400) && ratio(&region) < 0.8,
        "{region}"
    );
    let [before, after] = ["in.s", "out.s"].map(|file| {
        let printed = bench.shell(&format!(
            "gcc -O1 \"$TESTS/cli/unwinding/stepper.c\" {file} && ./a.out"
        ));
        printed.split_once(' ').unwrap().1.to_owned()
    });
    assert_eq!(before, after);
}
