//! The figures of the two Curve25519 papers. The only numbers written here are the published ones.

use portwise_isa::x86::Mnemonic::{self, Adc, Add, Imul, Mul, Vpaddd, Vpaddq, Vpmuludq};
use portwise_isa::{Instruction, Opcode, Program};
use portwise_kernels::Operation::{self, *};
use portwise_models::Model;
use portwise_reports::Basis::{Bound, Counted, Predicted};
use portwise_reports::SharedSecret;

use super::study::{self, GLANCES, Study, port_bound};
use crate::error::Result;

const SANDY2X: &str = "Sandy2x";
const FOUR_WAY: &str = "High-throughput elliptic curve cryptography using AVX2";

const LOOPS_ONLY: &str = "ours is the loops times their counts, without the inversion around them";

/// The AVX2 paper's Table 1, on Haswell and on Skylake.
const TABLE: [(&str, Operation, [u32; 2], Option<&str>); 7] = [
    ("addition", FourWaySum, [11, 11], None),
    ("subtraction", FourWayDifference, [14, 12], None),
    ("multiplication", FourWayProduct, [122, 88], None),
    ("squaring", FourWaySquare, [87, 65], None),
    ("point addition", FourWayPointAddition, [965, 705], None),
    ("point doubling", FourWayPointDoubling, [830, 624], None),
    (
        "table query",
        FourWayLookUp,
        [218, 205],
        Some("we permute eight entries in a register, where the paper masks each"),
    ),
];

/// Sandy2x has four products and five loops, the records two loops, and each core of the other paper three
/// loops and its table.
pub const SEARCHES: u32 = (11 + 2 * (3 + TABLE.len() as u32)).div_ceil(GLANCES);

pub fn reproduce(study: &mut Study) -> Result<()> {
    let model = Model::load("sandybridge")?;
    multipliers(study, &model)?;
    sandy2x(study, &model)?;
    four_way(study, "haswell", 0, [1118, 329_455, 104_579])?;
    four_way(study, "skylake", 1, [818, 246_636, 80_249])?;
    records(study)
}

/// One secret, beside the fastest figure that a library publishes.
fn records(study: &mut Study) -> Result<()> {
    const LIB25519_ON_ZEN_3: u32 = 73_086;
    let model = Model::load("znver3")?;
    study.group("lib25519's table of speeds", "one shared secret on znver3");
    for kernel in ["x25519-avx2", "x25519-adx"] {
        let whole = loops(study, &model, kernel)?.whole;
        study.figure(Predicted, "", kernel, LIB25519_ON_ZEN_3, whole);
        study.note(LOOPS_ONLY);
        plot(
            study,
            &format!("{kernel} and lib25519"),
            &model,
            LIB25519_ON_ZEN_3.into(),
            whole,
        );
    }
    Ok(())
}

fn is_one_of(instruction: &Instruction, mnemonics: &[Mnemonic]) -> bool {
    matches!(instruction.opcode, Opcode::X86(opcode) if mnemonics.contains(&opcode.code.mnemonic()))
}

fn count(program: &Program, mnemonics: &[Mnemonic]) -> u32 {
    let step = program.step.iter();
    step.filter(|each| is_one_of(each, mnemonics)).count() as u32
}

fn multipliers(study: &mut Study, model: &Model) -> Result<()> {
    study.group(SANDY2X, "two products in radix 2^25.5 on sandybridge");
    let vector = TwoWayProduct { is_carried: false }.program();
    study.figure(Counted, "2.2", "vpmuludq", 109, count(&vector, &[Vpmuludq]));
    study.figure(
        Counted,
        "2.2",
        "vector additions",
        95,
        count(&vector, &[Vpaddd, Vpaddq]),
    );
    study.figure(
        Bound,
        "2.3",
        "port bound, no carries",
        109,
        port_bound(model, &vector)?,
    );
    study.figure(
        Predicted,
        "2.3",
        "cycles, no carries",
        112,
        study.glance(model, &vector)?,
    );
    // The paper gives half of this, for one of the two products.
    let carried = study.glance(model, &TwoWayProduct { is_carried: true }.program())?;
    study.figure(
        Predicted,
        "2.3",
        "cycles with carries, for both",
        139,
        carried,
    );

    study.group(SANDY2X, "one product in radix 2^51 on sandybridge");
    let mut scalar = OneWayProduct { is_carried: false }.program();
    let uncarried = study.glance(model, &scalar)?;
    let classes = [
        ("mul", Mul, 25),
        ("imul", Imul, 4),
        ("add", Add, 20),
        ("adc", Adc, 20),
    ];
    for (name, mnemonic, published) in classes {
        study.figure(Counted, "2.1", name, published, count(&scalar, &[mnemonic]));
    }
    let with_moves = port_bound(model, &scalar)?;
    let arithmetic = classes.map(|(_, mnemonic, _)| mnemonic);
    scalar
        .step
        .retain(|instruction| is_one_of(instruction, &arithmetic));
    study.figure(
        Bound,
        "2.3",
        "port bound of those, no carries",
        38,
        port_bound(model, &scalar)?,
    );
    study.figure(Bound, "2.3", "port bound with the moves", None, with_moves);
    study.figure(Predicted, "2.3", "cycles, no carries", 52, uncarried);
    let carried = study.glance(model, &OneWayProduct { is_carried: true }.program())?;
    study.figure(Predicted, "2.3", "cycles with carries", 68, carried);
    Ok(())
}

fn sandy2x(study: &mut Study, model: &Model) -> Result<()> {
    study.group(SANDY2X, "whole functions on sandybridge");
    for (kernel, published) in [("x25519-avx", 159_128), ("x25519-radix51", 194_036)] {
        let whole = loops(study, model, kernel)?.whole;
        study.figure(
            Predicted,
            "1.2",
            &format!("shared secret, {kernel}"),
            published,
            whole,
        );
        study.note(LOOPS_ONLY);
        plot(study, kernel, model, published.into(), whole);
    }
    let whole = loops(study, model, "ed25519-avx")?.whole;
    study.figure(
        Predicted,
        "1.2",
        "key generation, ed25519-avx",
        54_346,
        whole,
    );
    study.note(LOOPS_ONLY);
    Ok(())
}

/// `column` is the core's place in [`TABLE`].
fn four_way(
    study: &mut Study,
    cpu: &str,
    column: usize,
    [step, secrets, keys]: [u32; 3],
) -> Result<()> {
    let model = Model::load(cpu)?;
    study.group(FOUR_WAY, format!("four at once in radix 2^29 on {cpu}"));
    for (name, operation, published, note) in TABLE {
        let cycles = study.glance(&model, &operation.program())?;
        study.figure(Predicted, "5", name, published[column], cycles);
        note.inspect(|note| study.note(note));
    }
    let ladder = loops(study, &model, "x25519-4x1")?;
    study.figure(Predicted, "5", "ladder step", step, ladder.hottest);
    study.figure(Predicted, "5", "four shared secrets", secrets, ladder.whole);
    study.note(LOOPS_ONLY);
    let each = secrets.div_ceil(4);
    study.figure(Predicted, "5", "each of those", each, ladder.whole / 4.0);
    plot(
        study,
        "x25519-4x1, each",
        &model,
        f64::from(each),
        ladder.whole / 4.0,
    );
    let whole = loops(study, &model, "ed25519-base-4x1")?.whole;
    study.figure(Predicted, "5", "four key pairs", keys, whole);
    study.note(LOOPS_ONLY);
    Ok(())
}

/// The predicted cycles of a kernel's loops.
struct Loops {
    /// One pass of the hottest.
    hottest: f64,
    /// Every pass of them all.
    whole: f64,
}

fn loops(study: &Study, model: &Model, kernel: &str) -> Result<Loops> {
    let definition = study::definition(kernel);
    let routines = definition.build(&definition.options("")?)?.routines;
    let steps = routines
        .iter()
        .map(|routine| study.glance(model, &routine.program));
    let steps: Vec<f64> = steps.collect::<Result<_>>()?;
    let passes = routines.iter().map(|routine| f64::from(routine.passes));
    Ok(Loops {
        hottest: steps[0],
        whole: passes.zip(&steps).map(|(passes, step)| passes * step).sum(),
    })
}

fn plot(study: &mut Study, kernel: &str, model: &Model, published: f64, predicted: f64) {
    study.reproduction.shared_secrets.push(SharedSecret {
        curve: "Curve25519".to_owned(),
        kernel: kernel.to_owned(),
        cpu: model.name().to_owned(),
        published: Some(published),
        predicted,
    });
}
