//! Random kernels and functions. The checker has to accept every finalist of every search, and
//! each has to compute in the evaluator what its source does.
//!
//! `PORTWISE_SEEDS=100..5000 cargo test -p portwise-scheduler` tries other seeds.

#[cfg(target_arch = "x86_64")]
mod arithmetic;
mod avx512;
mod cores;
mod functions;
mod kernels;
mod released;
mod snippets;
mod unrolled;

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use portwise_asm::Input;
use portwise_isa::{Architecture, Evaluator};
use portwise_models::Model;
use portwise_scheduler::{Budget, Search};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use snippets::Family;

/// The bytes behind each of the two pointer arguments.
const BUFFER_BYTES: usize = 2560;
const PASSES: u64 = 5;

fn seeds() -> Range<u64> {
    let Ok(given) = std::env::var("PORTWISE_SEEDS") else {
        return 0..10;
    };
    let (first, end) = given.split_once("..").expect("a range, such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

fn search(seed: u64) -> Search<'static> {
    static NEVER: AtomicBool = AtomicBool::new(false);
    Search {
        budget: Budget::Steps(240),
        seed,
        finalists: 4,
        stop: &NEVER,
        on_progress: &|_| {},
    }
}

/// Checks one source for each seed, and shows the shortest of those that fail.
fn for_each_seed(
    family: Family,
    write: fn(Family, &mut SmallRng) -> String,
    check: fn(&Model, &str, &Search) -> Result<(), String>,
) {
    let cores: &[&str] = match family.architecture() {
        Architecture::X86 if family.has_avx512() => avx512::CORES,
        Architecture::X86 => &["haswell", "skylake", "znver3", "icelake-server"],
        Architecture::Arm => &["cortex-a8"],
        Architecture::Aarch64 => &["cortex-a55", "cortex-a72", "cortex-a53", "neoverse-v2"],
    };
    for_each_seed_on(cores, family, write, check);
}

fn for_each_seed_on(
    cores: &[&str],
    family: Family,
    write: fn(Family, &mut SmallRng) -> String,
    check: fn(&Model, &str, &Search) -> Result<(), String>,
) {
    let models: Vec<Model> = cores.iter().map(|it| Model::load(it).unwrap()).collect();
    let (mut causes, mut reports) = (String::new(), Vec::new());
    for seed in seeds() {
        let source = write(family, &mut SmallRng::seed_from_u64(seed));
        if let Err(cause) = check(
            &models[seed as usize % models.len()],
            &source,
            &search(seed),
        ) {
            causes += &format!("seed {seed}: {}\n", cause.lines().next().unwrap());
            reports.push(format!("seed {seed}: {cause}\nfrom\n{source}"));
        }
    }
    if let Some(shortest) = reports.iter().min_by_key(|it| it.len()) {
        panic!("{causes}\n{shortest}");
    }
}

fn input(source: &str) -> Input<'_> {
    Input::Bytes {
        name: "random.s",
        bytes: source.as_bytes(),
    }
}

fn outcome(
    architecture: Architecture,
    call: impl FnOnce(&mut Evaluator, &[u64]) -> Result<(), portwise_isa::RunError>,
) -> Result<Vec<u8>, String> {
    outcome_after(PASSES, architecture, call)
}

/// What `call(out, in, passes)` leaves in two buffers of random bytes.
fn outcome_after(
    passes: u64,
    architecture: Architecture,
    call: impl FnOnce(&mut Evaluator, &[u64]) -> Result<(), portwise_isa::RunError>,
) -> Result<Vec<u8>, String> {
    let mut evaluator = Evaluator::new(architecture);
    let mut rng = SmallRng::seed_from_u64(0);
    let buffers = [(); 2].map(|()| evaluator.allocate(&rng.random::<[u8; BUFFER_BYTES]>()));
    call(&mut evaluator, &[buffers[0], buffers[1], passes]).map_err(|it| it.to_string())?;
    let contents = buffers.map(|buffer| evaluator.read_memory(buffer, BUFFER_BYTES));
    let contents: Option<Vec<_>> = contents.into_iter().collect();
    Ok(contents.ok_or("a result is undefined")?.concat())
}

macro_rules! for_each_family {
    ($($name:ident: $family:ident),*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn kernels_keep_their_meaning() {
                for_each_seed(Family::$family, kernels::write, kernels::check);
            }

            #[test]
            fn functions_keep_their_meaning() {
                for_each_seed(Family::$family, functions::write, functions::check);
            }

            #[test]
            fn unrolled_loops_keep_their_meaning() {
                unrolled::check_family(Family::$family);
            }
        }
    )*};
}

for_each_family!(x86_integer: X86Integer, sse: Sse, avx: Avx, arm_integer: ArmInteger, neon: Neon);
for_each_family!(aarch64_integer: Aarch64Integer, aarch64_neon: Aarch64Neon);
