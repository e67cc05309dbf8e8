//! Kernels: setup, loop and finish over few or many virtual registers; or with a guard, with no
//! loop, with a result.

use portwise_asm::{Loaded, Options, kernel_text, load, load_any, standalone};
use portwise_isa::{Architecture, Evaluator, Program, RunError};
use portwise_models::Model;
use portwise_scheduler::{Compiled, Compiler, Reason, Search};
use portwise_verify::{check_unwinding, implements};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use crate::snippets::{CONSTANTS, Family, Writer};
use crate::{input, outcome};

fn spell(family: Family, kind: char, number: usize) -> String {
    let (name, part) = match kind {
        'g' => ("g", ""),
        'e' if family.architecture() == Architecture::Aarch64 => ("g", ".w"),
        'e' => ("g", ".gp32"),
        'w' => ("g", ".gp16"),
        'b' => ("g", ".gp8"),
        'x' => ("u", ".xmm"),
        'l' => ("u", ".lo"),
        'h' => ("u", ".hi"),
        'd' => ("u", ".d"),
        's' => ("u", ".s"),
        _ => ("u", ""),
    };
    match family.architecture() {
        Architecture::X86 => format!("%{name}{number}{part}"),
        Architecture::Arm | Architecture::Aarch64 => format!("{name}{number}{part}"),
    }
}

pub fn write(family: Family, rng: &mut SmallRng) -> String {
    let count = *[2, 3, 4, 6, 10, 15, 22].choose(rng).unwrap();
    let writer = Writer {
        family,
        generals: if family.has_vectors() { 2 } else { count },
        vectors: count,
        spell,
        has_frame: false,
    };
    let names =
        |stem: &str, count| -> String { (0..count).map(|it| format!(" {stem}{it}")).collect() };
    let (generals, vectors) = (names("g", writer.generals), names("u", writer.vectors));
    let (heading, start, carry, count_down) = match family.architecture() {
        Architecture::X86 => (
            format!(
                "x86-64\n.virtual gp64 n{generals}\n.virtual {}{vectors}",
                if family == Family::Sse { "xmm" } else { "ymm" }
            ),
            "mov %rdx, %n",
            ["cmp <gA>, <gB>", "adc <gA>, <gB>", "add <gA>, <gB>"],
            *["dec %n", "lea 8(%rsi), %rsi\ndec %n"].choose(rng).unwrap(),
        ),
        Architecture::Arm => (
            format!("armv7\n.virtual r n{generals}\n.virtual q{vectors}"),
            "mov n, r2",
            ["cmp <gA>, <gB>", "adc <gA>, <gA>, <gB>", "cmp <gA>, <gB>"],
            "sub n, n, #1\nteq n, #0",
        ),
        Architecture::Aarch64 => (
            format!("aarch64\n.virtual x n{generals}\n.virtual v{vectors}"),
            "mov n, x2",
            ["cmp <gA>, <gB>", "adc <gA>, <gA>, <gB>", "cmp <gA>, <gB>"],
            "sub n, n, #1\nmov x2, n",
        ),
    };
    let carries = rng.random_bool(0.25);
    let [carry_first, carry_in, carry_out] = carry.map(|it| match carries {
        true => writer.fill(it, rng),
        false => String::new(),
    });
    let disjoint = if rng.random() { ".disjoint\n" } else { "" };
    let loads = writer.transfers(None, rng);
    let stores = writer.transfers(Some(0.8), rng);
    let [setup, step, finish] =
        [0..4, 1..6 + 2 * count, 0..4].map(|length| writer.code(rng.random_range(length), rng));
    let (branch, guard) = match family.architecture() {
        Architecture::X86 => ("jnz", "test %n, %n\njz done"),
        Architecture::Arm => ("bne", "cmp n, #0\nbeq done"),
        Architecture::Aarch64 => ("cbnz x2,", "cbz x2, done"),
    };
    let [early, late] = [(); 2].map(|()| writer.code(rng.random_range(0..4), rng));
    let body =
        format!("{carry_first}next:\n{carry_in}{step}{carry_out}{count_down}\n{branch} next\n");
    let code = match rng.random_range(0..4) {
        0 => format!("{loads}{setup}{step}{finish}{stores}"),
        1 => format!("{loads}{early}{guard}\n{setup}{body}{finish}done:\n{late}{stores}"),
        2 if rng.random() => {
            let rest = format!("{loads}{setup}{body}{finish}{stores}");
            return format!(
                ".kernel 1, {heading}\n{disjoint}.returns n\nf: {start}\n{guard}\n{rest}done:\n{CONSTANTS}"
            );
        }
        _ => format!("{loads}{setup}{body}{finish}{stores}"),
    };
    let results = ["none", "g0", "g1, g0", "u1", "g0, u0"];
    let results = results[..if family.has_vectors() { 5 } else { 3 }]
        .choose(rng)
        .unwrap();
    format!(".kernel 1, {heading}\n{disjoint}.returns {results}\nf: {start}\n{code}{CONSTANTS}")
}

pub fn read(source: &str) -> Result<Program, String> {
    match load_any(input(source), &Options::default()).map_err(|it| it.to_string())? {
        Loaded::Kernel(program) => Ok(program),
        Loaded::Unit(_) => panic!("not taken for a kernel"),
    }
}

pub fn check(model: &Model, source: &str, search: &Search) -> Result<(), String> {
    let program = read(source)?;
    let reread = read(&kernel_text(&program))?;
    assert_eq!(kernel_text(&reread), kernel_text(&program));
    let expected = outcomes(&program, |evaluator, arguments| {
        evaluator.run_program(&program, arguments)
    })?;
    let programs = std::slice::from_ref(&program);
    let mut finalists = Compiler::new(model)
        .search(programs, search)
        .map_err(|it| it.to_string())?;
    assert!(!finalists.is_empty());
    finalists.push(
        Compiler::new(model)
            .in_order(&program)
            .map_err(|it| it.to_string())?,
    );
    finalists.iter().try_for_each(|Compiled { function, .. }| {
        let text = standalone(function, &program.constants);
        check_output(&program, &text, &expected).map_err(|cause| format!("{cause}\nin\n{text}"))
    })
}

/// Memory and the results after some passes, and after none if the kernel has a guard.
fn outcomes(
    program: &Program,
    call: impl Fn(&mut Evaluator, &[u64]) -> Result<(), RunError>,
) -> Result<Vec<u8>, String> {
    let (shape, mut all) = (program.shape(), Vec::new());
    for share in [1].into_iter().chain(shape.guard.map(|_| 0)) {
        let mut results = Vec::new();
        all.extend(outcome(program.architecture, |evaluator, arguments| {
            call(
                evaluator,
                &[arguments[0], arguments[1], share * arguments[2]],
            )?;
            results.extend(shape.results.iter().map(|it| evaluator.register(it[1])));
            Ok(())
        })?);
        let results: Option<Vec<_>> = results.into_iter().collect();
        all.extend(results.ok_or("a returned value is undefined")?.concat());
    }
    Ok(all)
}

/// Judges what the assembler makes of the output.
fn check_output(program: &Program, text: &str, expected: &[u8]) -> Result<(), String> {
    let unit = load(input(text), &Options::default()).map_err(|it| it.to_string())?;
    let function = unit.functions().map_err(|it| it.to_string())?.remove(0);
    let surroundings = unit.surroundings(&function).map_err(|it| it.to_string())?;
    if surroundings.unwind.is_empty() {
        return Err("there are no unwind tables".to_owned());
    }
    check_unwinding(program, &function, &surroundings).map_err(|it| it.to_string())?;
    let found = outcomes(program, |evaluator, arguments| {
        evaluator.define_constants(program);
        evaluator.run_function(&function, arguments)
    })?;
    if found != expected {
        return Err("the results differ".to_owned());
    }
    let verdict = implements(program, &function);
    verdict.finding().map_or(Ok(()), |it| Err(it.cause.clone()))
}

#[test]
fn a_carried_value_may_live_in_a_register_that_the_setup_reads_through() {
    // With twelve values, one has to have its home in `rsi`.
    let each = |line: fn(usize) -> String| (0..12).map(line).collect::<String>();
    let source = format!(
        ".kernel 1, x86-64\n.virtual gp64{}\nf:\n{}next:\n{}dec %rdx\njnz next\n{}",
        each(|it| format!(" g{it}")),
        each(|it| format!("mov {}(%rsi), %g{it}\n", 8 * it)),
        each(|it| format!("add %g{}, %g{it}\n", (it + 1) % 12)),
        each(|it| format!("mov %g{it}, {}(%rdi)\n", 8 * it)),
    );
    check(&Model::load("skylake").unwrap(), &source, &crate::search(0)).unwrap();
}

#[test]
fn what_cannot_be_allocated_is_refused_at_its_line() {
    let x86 = ".kernel 1, x86-64; .virtual ymm y; f: vmovdqu (%rsi), %y; next:\n{}\n\
               dec %rdx; jnz next; vmovdqu %y, (%rdi)";
    let arm = ".kernel 1, armv7; .virtual q y; f: next:\n{}\nsubs r2, #1; bne next";
    for (core, around, line, reason) in [
        (
            "haswell",
            x86,
            "paddd %y.xmm, %y.xmm",
            Reason::MixedEncodings,
        ),
        (
            "haswell",
            x86,
            "pxor %y.xmm, %y.xmm; vpaddd %y, %y, %y",
            Reason::MixedEncodings,
        ),
        ("haswell", x86, "mov %rax, %rbp", Reason::FrameRegister),
        ("cortex-a8", arm, "mov r12, r0", Reason::FrameRegister),
        (
            "cortex-a8",
            arm,
            "vld1.8 {y}, [r1, #4100]",
            Reason::OffsetTooFar,
        ),
    ] {
        let program = read(&around.replace("{}", line).replacen(';', "\n", 1)).unwrap();
        let error = Compiler::new(&Model::load(core).unwrap())
            .in_order(&program)
            .unwrap_err();
        assert_eq!(error.reason, reason, "{line}");
        assert_eq!(error.origin().unwrap().line, 3);
    }
}

#[test]
fn upper_halves_that_were_only_written_are_cleared_too() {
    let source = ".kernel 1, x86-64\n.virtual ymm y\nf: next: vbroadcastsd (%rsi), %y\n\
                  vmovsd %y.xmm, (%rdi)\ndec %rdx\njnz next";
    let compiled = Compiler::new(&Model::load("haswell").unwrap()).in_order(&read(source).unwrap());
    assert!(standalone(&compiled.unwrap().function, &[]).contains("vzeroupper"));
}
