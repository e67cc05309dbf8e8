//! The scheduler and the checker on random functions, with real execution as the judge of both.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use portwise_asm::{Input, Options, Revision, Selection};
use portwise_hardware::{Fault, WideState, execute_wide};
use portwise_isa::{Function, Promises, RegisterClass, Surroundings};
use portwise_models::Model;
use portwise_scheduler::{Budget, Rescheduler, Search};
use portwise_verify::counterexample;
use portwise_verify::{Rigour, Verdict, prove};
use rand::prelude::*;

use super::generate::{self, DATA_BYTES};

const FUNCTIONS: usize = 40;
const STATES: usize = 8;

/// `PORTWISE_SEED` explores other cases than the usual ones.
fn seeded() -> SmallRng {
    let seed = std::env::var("PORTWISE_SEED").map_or(1, |seed| seed.parse().unwrap());
    SmallRng::seed_from_u64(seed)
}

/// Random functions, each beside a schedule of it that has been written out and assembled again.
/// The schedule is any finalist of a short search, whether or not it is faster.
fn scheduled(cpu: &str, promises: &Promises, random: &mut SmallRng) -> Vec<[Arc<Function>; 2]> {
    let model = Model::load(cpu).unwrap();
    let source = generate::source(model.architecture(), FUNCTIONS, random);
    let input = Input::Bytes {
        name: "random.s",
        bytes: source.as_bytes(),
    };
    let options = Options {
        architecture: Some(model.architecture()),
        ..Options::default()
    };
    let unit = portwise_asm::load(input, &options).unwrap();
    let select = |number| {
        let symbol = Some(format!("f{number}"));
        unit.select(&Selection {
            symbol,
            label: None,
        })
        .unwrap()
        .remove(0)
    };
    let regions: Vec<_> = (0..FUNCTIONS).map(select).collect();
    let rewrites = regions.iter().filter_map(|(function, region)| {
        let search = Search {
            budget: Budget::Steps(48),
            seed: random.random(),
            finalists: 4,
            stop: &AtomicBool::new(false),
            on_progress: &|_| {},
        };
        let surroundings = unit.surroundings(function).unwrap();
        let found = Rescheduler::new(function, &surroundings, promises, &[])
            .search(&model, region, &search);
        Some((
            function,
            region,
            found.unwrap().choose(random)?.rewrite.clone(),
        ))
    });
    let rewrites: Vec<_> = rewrites.collect();
    let revisions = rewrites
        .iter()
        .map(|(function, region, rewrite)| Revision::new(function, region, rewrite));
    let text = unit.revise(&revisions.collect::<Vec<_>>()).unwrap();
    let rewritten = unit.reload(&text).unwrap().functions().unwrap();
    assert_eq!(rewritten.len(), FUNCTIONS);
    let originals = regions.into_iter().map(|(function, _)| function);
    originals.zip(rewritten).map(Into::into).collect()
}

/// What a caller can see of the state in which a function returns.
fn observe(function: &Function, outcome: Result<WideState, Fault>) -> Option<WideState> {
    let (architecture, mut all) = (function.architecture, outcome.ok()?);
    if !function.follows_abi {
        // Only what lies below the frame is nobody's.
        let frame = all.narrow.memory.len() - 192;
        all.narrow.memory.drain(frame - 128..frame);
        return Some(all);
    }
    let mut seen = WideState::default();
    seen.narrow.memory = all.narrow.memory[..DATA_BYTES].to_vec();
    let kept = architecture.callee_saved_registers();
    for register in kept.chain(architecture.result_registers()) {
        let (at, bytes) = (usize::from(register.number()?), usize::from(register.bytes));
        match register.class {
            RegisterClass::General => {
                *generate::general(&mut seen, at) = *generate::general(&mut all, at)
            }
            _ => seen.narrow.vector[at][..bytes].copy_from_slice(&all.narrow.vector[at][..bytes]),
        }
    }
    Some(seen)
}

/// For each pair, whether its two functions do the same from each of some random states.
fn agree(pairs: &[[&Function; 2]], random: &mut SmallRng) -> Vec<bool> {
    let architecture = pairs[0][0].architecture;
    let states: Vec<_> = (0..STATES)
        .map(|_| generate::state(architecture, random))
        .collect();
    let trials = pairs.iter().flatten().map(|function| {
        let block = &function.instructions[..function.instructions.len() - 1];
        (block, states.clone())
    });
    let mut outcomes = execute_wide(architecture, &trials.collect::<Vec<_>>())
        .unwrap()
        .into_iter();
    let compare = |[original, _]: &[&Function; 2]| {
        let mut runs = outcomes
            .next()
            .unwrap()
            .into_iter()
            .zip(outcomes.next().unwrap());
        // A fault in the original, from a pointer that has run off, promises nothing.
        runs.all(|(ours, theirs)| {
            ours.is_err() || observe(original, ours) == observe(original, theirs)
        })
    };
    pairs.iter().map(compare).collect()
}

fn listing([original, rewritten]: [&Function; 2]) -> String {
    let lines = |function: &Function| -> String {
        let numbered = function.instructions.iter().enumerate();
        let label = |at| {
            if function.barriers.contains(&at) {
                ":"
            } else {
                " "
            }
        };
        numbered
            .map(|(at, it)| format!("{}  {it}\n", label(at)))
            .collect()
    };
    let name = (&original.name, original.follows_abi);
    format!("{name:?}\n{}became\n{}", lines(original), lines(rewritten))
}

fn verdict([original, rewritten]: [&Function; 2], promises: &Promises) -> Verdict {
    let nothing = Surroundings::default();
    prove(
        (original, &nothing),
        (rewritten, &nothing),
        &[],
        promises,
        Rigour::Strict,
    )
    .verdict
}

fn has_counterexample(pair: [&Function; 2], promises: &Promises) -> bool {
    const SHARING: usize = 50;
    let (nothing, object) = (Surroundings::default(), Default::default());
    let versions = pair.map(|it| (it, &nothing));
    let search = counterexample::search(versions, [&object; 2], &[], promises, SHARING);
    matches!(search, counterexample::Search::Found(_))
}

fn schedules_are_right_and_accepted(
    pairs: &[[Arc<Function>; 2]],
    promises: &Promises,
    random: &mut SmallRng,
) {
    let pairs: Vec<_> = pairs
        .iter()
        .map(|[one, other]| [&**one, &**other])
        .collect();
    let mut faults = Vec::new();
    for (&pair, agrees) in pairs.iter().zip(agree(&pairs, random)) {
        let verdict = verdict(pair, promises);
        if !agrees || verdict != Verdict::Equivalent || has_counterexample(pair, promises) {
            faults.push(format!(
                "agrees when run: {agrees}; {verdict:?}\n{}",
                listing(pair)
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let text = |function: &Function| -> Vec<_> {
        function
            .instructions
            .iter()
            .map(ToString::to_string)
            .collect()
    };
    let changed = pairs.iter().filter(|[one, other]| text(one) != text(other));
    assert!(changed.count() * 2 > pairs.len());
}

fn real_changes_are_refused(
    pairs: &[[Arc<Function>; 2]],
    promises: &Promises,
    random: &mut SmallRng,
) {
    let originals = || pairs.iter().cycle().take(6 * pairs.len());
    let mutants: Vec<_> = originals()
        .map(|it| generate::mutate(&it[1], random))
        .collect();
    let pairs: Vec<_> = originals()
        .zip(&mutants)
        .map(|(it, mutant)| [&*it[0], mutant])
        .collect();
    let (mut real, mut shown) = (0, 0);
    for (&pair, agrees) in pairs.iter().zip(agree(&pairs, random)) {
        real += usize::from(!agrees);
        shown += usize::from(!agrees && has_counterexample(pair, promises));
        let is_refused = || matches!(verdict(pair, promises), Verdict::Different(_));
        assert!(agrees || is_refused(), "accepted: {}", listing(pair));
    }
    assert!(real * 5 > pairs.len(), "only {real} real changes");
    assert!(
        shown * 10 > real * 7,
        "only {shown} of {real} have a counterexample"
    );
}

fn check(cpu: &str) {
    let random = &mut seeded();
    for promises in [
        &Promises::default(),
        &Promises::default().with_usual_assumptions(),
    ] {
        let pairs = scheduled(cpu, promises, random);
        real_changes_are_refused(&pairs, promises, random);
        schedules_are_right_and_accepted(&pairs, promises, random);
    }
}

#[test]
fn x86_schedules_run_as_their_originals_and_their_mutants_are_refused() {
    check("znver3");
}

#[test]
fn arm_schedules_run_as_their_originals_and_their_mutants_are_refused() {
    check("cortex-a8");
}

#[test]
fn aarch64_schedules_run_as_their_originals_and_their_mutants_are_refused() {
    check("cortex-a55");
}
