//! Loops of one stretch with every kind of exit test, unrolled and pipelined, and run for trip counts
//! on both sides of every guard.

use std::cell::Cell;

use portwise_isa::{Architecture, Promises};
use portwise_models::Model;
use portwise_scheduler::{Search, Unroll};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use crate::for_each_seed;
use crate::functions::{check_under, skeleton, spell};
use crate::snippets::{CONSTANTS, Family, Writer};

const COUNTS: [u64; 9] = [1, 2, 3, 4, 5, 6, 7, 9, 14];

/// Code before the loop and at its end. The count starts in `rbx`, `r2` or `x2`.
const X86_COUNTERS: [(&str, &str); 10] = [
    ("", "dec %rbx; jnz"),
    ("", "sub $1, %rbx; cmp $0, %ebx; jg"),
    ("", "sub $1, %ebx; jg"),
    ("dec %rbx", "sub $1, %rbx; jae"),
    ("shl $2, %ebx; dec %ebx", "add $-4, %ebx; jns"),
    ("neg %rbx", "inc %rbx; js"),
    ("neg %rbx; shl $3, %rbx", "add $8, %rbx; jnc"),
    ("lea (%rsi,%rbx,8), %rbx", "cmp %rbx, %rsi; jb"),
    ("lea -1(%rsi,%rbx,8), %rbx", "cmp %rsi, %rbx; jge"),
    ("lea (%rsi,%rbx,8), %rbx", "cmp %rsi, %rbx; jne"),
];
const ARM_COUNTERS: [(&str, &str); 5] = [
    ("", "subs r2, r2, #1; bne"),
    ("lsl r2, r2, #2", "subs r2, r2, #4; bgt"),
    ("sub r2, r2, #1", "subs r2, r2, #1; bpl"),
    ("add r2, r1, r2, lsl #3", "cmp r1, r2; blo"),
    ("rsb r2, r2, #0", "add r2, r2, #1; cmp r2, #0; blt"),
];

const AARCH64_COUNTERS: [(&str, &str); 6] = [
    ("", "subs x2, x2, #1; b.ne"),
    ("", "sub w2, w2, #1; cbnz w2,"),
    ("lsl x2, x2, #2", "subs x2, x2, #4; cbnz x2,"),
    ("sub w2, w2, #1", "subs w2, w2, #1; b.pl"),
    ("add x2, x0, x2, lsl #4", "cmp x0, x2; b.lo"),
    ("neg x2, x2", "adds x2, x2, #1; b.lt"),
];

thread_local! {
    /// How many proposals were unrolled, and how many of those pipelined.
    static SEEN: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

fn write(family: Family, rng: &mut SmallRng) -> String {
    let writer = Writer {
        family,
        generals: rng.random_range(2..=6),
        vectors: rng.random_range(2..=16),
        spell,
        has_frame: true,
    };
    let around = skeleton(family.architecture());
    let counters: &[_] = match family.architecture() {
        Architecture::X86 => &X86_COUNTERS,
        Architecture::Arm => &ARM_COUNTERS,
        Architecture::Aarch64 => &AARCH64_COUNTERS,
    };
    let (start, repeat) = counters.choose(rng).unwrap();
    let mut text = around.entry + &writer.transfers(None, rng);
    text += &format!(
        "{start}\n.Lloop:\n{}",
        writer.code(rng.random_range(2..14), rng)
    );
    text += &writer.fill(around.advance, rng);
    text += &writer.code(rng.random_range(0..4), rng);
    text += &format!("{repeat} .Lloop\n{}", writer.transfers(Some(0.6), rng));
    format!("{text}{}\n{CONSTANTS}", around.exit).replace("; ", "\n")
}

fn check(model: &Model, source: &str, search: &Search) -> Result<(), String> {
    let mut apart = Promises::default().with_usual_assumptions();
    apart.regions.no_alias = vec![model.architecture().instruction_set().arguments[0]];
    let promises = [Promises::default(), apart.clone(), apart];
    let unroll = Unroll::By(1 + search.seed as u32 / 3 % 3);
    let terms = (&promises[search.seed as usize % 3], unroll);
    let search = Search {
        finalists: 6,
        ..*search
    };
    let proposals = check_under(terms, &COUNTS, model, source, &search)?;
    for shape in proposals.iter().filter_map(|it| it.shape) {
        let [unrolled, staged] = SEEN.get();
        SEEN.set([unrolled + 1, staged + usize::from(shape.stages > 1)]);
    }
    Ok(())
}

pub fn check_family(family: Family) {
    for_each_seed(family, write, check);
    assert!(!SEEN.get().contains(&0), "{:?}", SEEN.get());
}
