//! Functions over physical registers, with a frame, branches and one or two loops.

use portwise_asm::{Revision, Selection, Settings, Unit};
use portwise_isa::{Architecture, Function, Promises, Region, Surroundings, Symbol, x86};
use portwise_models::Model;
use portwise_scheduler::{Proposal, Rescheduler, Search, Unroll};
use portwise_verify::{Rigour, prove};
use rand::Rng;
use rand::rngs::SmallRng;

use crate::snippets::{CONSTANTS, Family, SCRATCH_BYTES, Writer};
use crate::{PASSES, avx512, input, outcome_after};

pub fn spell(family: Family, kind: char, number: usize) -> String {
    match (family.architecture(), kind) {
        (Architecture::X86, 'g') => format!("%r{}", 8 + number),
        (Architecture::X86, 'e') => format!("%r{}d", 8 + number),
        (Architecture::X86, 'w' | 'b') => format!("%r{}{kind}", 8 + number),
        (Architecture::X86, 'v') if family == Family::Avx => format!("%ymm{number}"),
        (Architecture::X86, 'v') if family.has_avx512() => format!("%zmm{number}"),
        (Architecture::X86, 'y') => format!("%ymm{number}"),
        (Architecture::X86, _) => format!("%xmm{number}"),
        (Architecture::Arm, 'g') => format!("r{}", 4 + number),
        (Architecture::Arm, 'l') => format!("d{}", 2 * number),
        (Architecture::Arm, 'h') => format!("d{}", 2 * number + 1),
        (Architecture::Arm, _) => format!("q{number}"),
        (Architecture::Aarch64, 'g') => format!("x{}", 8 + number),
        (Architecture::Aarch64, 'e') => format!("w{}", 8 + number),
        (Architecture::Aarch64, 'v') => format!("q{number}"),
        (Architecture::Aarch64, 'a') => format!("v{number}"),
        (Architecture::Aarch64, _) => format!("{kind}{number}"),
    }
}

/// What an architecture writes around the random code.
pub struct Skeleton {
    pub entry: String,
    pub exit: String,
    skip: &'static str,
    pub advance: &'static str,
    repeat: &'static str,
    recount: &'static str,
}

pub fn skeleton(architecture: Architecture) -> Skeleton {
    let slots = |step| (0..SCRATCH_BYTES).step_by(step);
    match architecture {
        Architecture::X86 => Skeleton {
            entry: format!(
                ".globl f; f:; push %rbx; push %r12; push %r13; push %r14; push %r15\n\
                 sub ${SCRATCH_BYTES}, %rsp; mov %rdx, %rbx\n{}",
                String::from_iter(slots(8).map(|it| format!("mov %rdx, {it}(%rsp)\n")))
            ),
            exit: format!(
                "add ${SCRATCH_BYTES}, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; ret"
            ),
            skip: "cmp <gA>, <gB>; jb",
            advance: "add $8, %rsi; add $16, %rdi",
            repeat: "dec %rbx; jnz",
            recount: "mov $3, %ebx",
        },
        Architecture::Arm => Skeleton {
            entry: format!(
                ".syntax unified; .arch armv7-a; .fpu neon; .globl f; f:; \
                 push {{r4-r11}}; vpush {{d8-d15}}; sub sp, sp, #{SCRATCH_BYTES}\n{}",
                String::from_iter(slots(4).map(|it| format!("str r2, [sp, #{it}]\n")))
            ),
            exit: format!("add sp, sp, #{SCRATCH_BYTES}; vpop {{d8-d15}}; pop {{r4-r11}}; bx lr"),
            skip: "cmp <gA>, <gB>; blo",
            advance: "add r1, r1, #8; add r0, r0, #16",
            repeat: "subs r2, r2, #1; bne",
            recount: "mov r2, #3",
        },
        Architecture::Aarch64 => Skeleton {
            entry: format!(
                ".globl f; f:; stp d8, d9, [sp, #-64]!; stp d10, d11, [sp, #16]; stp d12, d13, [sp, #32]; \
                 stp d14, d15, [sp, #48]; sub sp, sp, #{SCRATCH_BYTES}\n{}",
                String::from_iter(slots(8).map(|it| format!("str x2, [sp, #{it}]\n")))
            ),
            exit: format!(
                "add sp, sp, #{SCRATCH_BYTES}; ldp d14, d15, [sp, #48]; ldp d12, d13, [sp, #32]; \
                 ldp d10, d11, [sp, #16]; ldp d8, d9, [sp], #64; ret"
            ),
            skip: "cmp <gA>, <gB>; b.lo",
            advance: "add x1, x1, #8; add x0, x0, #16",
            repeat: "sub x2, x2, #1; cbnz x2,",
            recount: "mov x2, #3",
        },
    }
}

pub fn write(family: Family, rng: &mut SmallRng) -> String {
    let writer = Writer {
        family,
        generals: rng.random_range(2..=8),
        vectors: rng.random_range(2..=if family.has_avx512() { 32 } else { 16 }),
        spell,
        has_frame: true,
    };
    let around = skeleton(family.architecture());
    let mut text = around.entry;
    text += &writer.transfers(None, rng);
    for number in 0..rng.random_range(1..=2) {
        text += &format!(".Lloop{number}:\n");
        text += &writer.code(rng.random_range(1..20), rng);
        if rng.random_bool(0.4) {
            text += &writer.fill(&format!("{} .Lskip{number}", around.skip), rng);
            text += &writer.code(rng.random_range(1..6), rng);
            text += &format!(".Lskip{number}:\n");
        }
        if rng.random() {
            text += &writer.fill(around.advance, rng);
        }
        text += &writer.code(rng.random_range(0..8), rng);
        text += &format!("{} .Lloop{number}\n{}\n", around.repeat, around.recount);
        text += &writer.code(rng.random_range(0..4), rng);
    }
    text += &writer.transfers(Some(0.6), rng);
    text += &around.exit;
    // Tables that name no saved register make an unwinder rely on all of them.
    let (start, end) = match (rng.random_range(0..3), family.architecture()) {
        (0, _) => (".cfi_startproc", ".cfi_endproc"),
        (1, Architecture::X86) => (".seh_proc f; .seh_endprologue", ".seh_endproc"),
        (1, Architecture::Arm) => (".fnstart", ".fnend"),
        _ => ("", ""),
    };
    let text = text.replace("f:;", &format!("f:; {start};"));
    let constants = match end {
        ".seh_endproc" => CONSTANTS.replace(".rodata", r#".rdata,"dr""#),
        _ => CONSTANTS.to_owned(),
    };
    format!("{text}\n{end}\n{constants}").replace("; ", "\n")
}

fn load(source: &str) -> Result<Unit, String> {
    let mut settings = Settings::default();
    settings.knows_windows = true;
    settings.load(input(source)).map_err(|it| it.to_string())
}

/// After each number of passes.
fn results(unit: &Unit, function: &Function, counts: &[u64]) -> Result<Vec<Vec<u8>>, String> {
    let after = |&passes: &u64| {
        outcome_after(passes, function.architecture, |evaluator, arguments| {
            for name in ["k0", "k1"] {
                let address = evaluator.allocate(unit.data(&Symbol::named(name)).unwrap());
                evaluator.define_symbol(name, address);
            }
            match function.instructions.iter().any(x86::needs_avx512) {
                true => avx512::run_function(evaluator, function, arguments),
                false => evaluator.run_function(function, arguments),
            }
        })
    };
    counts.iter().map(after).collect()
}

pub fn check(model: &Model, source: &str, search: &Search) -> Result<(), String> {
    let promises = [
        Promises::default(),
        Promises::default().with_usual_assumptions(),
    ];
    let check = |it| check_under((it, Unroll::Never), &[PASSES], model, source, search).map(drop);
    promises.iter().try_for_each(check)
}

/// As [`check`], where the rewrite may use whatever the core has.
pub fn check_with_new_extensions(
    model: &Model,
    source: &str,
    search: &Search,
) -> Result<(), String> {
    let mut promises = Promises::default().with_usual_assumptions();
    promises.regions.allows_new_extensions = true;
    check_under((&promises, Unroll::Never), &[PASSES], model, source, search).map(drop)
}

/// Runs every proposal for each of `counts` passes, proves it, and returns them all.
pub fn check_under(
    (promises, unroll): (&Promises, Unroll),
    counts: &[u64],
    model: &Model,
    source: &str,
    search: &Search,
) -> Result<Vec<Proposal>, String> {
    let unit = load(source)?;
    let regions = unit.select(&Selection::default()).unwrap();
    assert!(!regions.is_empty());
    let mut all = Vec::new();
    for (function, region) in &regions {
        let expected = results(&unit, function, counts)?;
        let surroundings = unit.surroundings(function).unwrap();
        let rescheduler = Rescheduler::new(function, &surroundings, promises, &[]);
        let found = rescheduler
            .with_stack(1024)
            .unrolling(unroll)
            .search(model, region, search);
        for proposal in found.map_err(|it| it.to_string())? {
            let revision = Revision::new(function, region, &proposal.rewrite);
            let text = unit.revise(&[revision]).map_err(|it| it.to_string())?;
            let text = String::from_utf8(text).unwrap();
            let original = (&**function, &surroundings);
            check_output(original, region, promises, &text, (counts, &expected))
                .map_err(|cause| format!("{cause}\nin\n{text}"))?;
            all.push(proposal);
        }
    }
    Ok(all)
}

fn check_output(
    original: (&Function, &Surroundings),
    region: &Region,
    promises: &Promises,
    text: &str,
    (counts, expected): (&[u64], &[Vec<u8>]),
) -> Result<(), String> {
    let unit = load(text)?;
    let rewritten = unit.functions().map_err(|it| it.to_string())?.remove(0);
    let has_avx512 = |it: &Function| it.instructions.iter().any(x86::needs_avx512);
    if has_avx512(&rewritten) && !has_avx512(original.0) && !promises.regions.allows_new_extensions
    {
        return Err("it has gained AVX-512".to_owned());
    }
    if results(&unit, &rewritten, counts)? != expected {
        return Err("the results differ".to_owned());
    }
    let rewritten = (&*rewritten, &unit.surroundings(&rewritten).unwrap());
    let regions = std::slice::from_ref(region);
    let verdict = prove(original, rewritten, regions, promises, Rigour::Strict).verdict;
    verdict.finding().map_or(Ok(()), |it| Err(it.cause.clone()))
}
