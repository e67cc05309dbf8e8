//! Holds the Cortex-A8 models against published timings.
//!
//!     cargo bench --bench cortex_a8 [-- PARAMETER=VALUE...]
//!
//! Arguments change the model, as lines of its `[parameters]` table would.

mod published;
#[path = "../../tests/support/mod.rs"]
mod support;

use portwise_models::Model;

use self::published::rows::X25519_SLOW;
use self::published::{Routine, mean_error};

/// Other values of the uncertain parameters.
const VARIANTS: &[&str] = &[
    "accumulator_forwarding = 'until-next-arithmetic'",
    "accumulator_forwarding = 'never'",
    "multi_cycle_overlap = false",
    "hinted_store_extra_cycles = 0",
    "neon_store_to_load = 8",
    "neon_store_to_load = 20",
];

fn model(base: &str, changes: &[String]) -> Model {
    let changes = changes.join("\n");
    let text = format!("version = 1\nname = '{base}'\nbase = '{base}'\n[parameters]\n{changes}");
    Model::parse("the arguments", &text).unwrap_or_else(|error| panic!("{error}"))
}

fn main() {
    let changes: Vec<_> = std::env::args()
        .skip(1)
        .filter(|each| each.contains('='))
        .collect();
    let (fast, slow) = (
        model("cortex-a8", &changes),
        model("cortex-a8-slow", &changes),
    );
    let routines = Routine::all();
    println!("| routine | published | predicted | error |\n| --- | ---: | ---: | ---: |");
    let row = |name: &str, published: f64, predicted: f64| {
        let digits = if published < 1000.0 { 2 } else { 0 };
        let error = 100.0 * (predicted / published - 1.0);
        println!("| {name} | {published} | {predicted:.digits$} | {error:+.1}% |");
    };
    for routine in &routines {
        row(
            routine.row.name,
            routine.row.published,
            routine.predict(&fast),
        );
    }
    row(
        "X25519 on `cortex-a8-slow`",
        X25519_SLOW,
        routines[0].predict(&slow),
    );
    println!(
        "\nMean error of the {} rows on cortex-a8: {:.1}%\n",
        routines.len(),
        mean_error(&routines, &fast)
    );

    println!("| with | mean error | X25519 |\n| --- | ---: | ---: |");
    for variant in VARIANTS {
        let changed = model("cortex-a8", &[(*variant).to_owned()]);
        let (mean, x25519) = (mean_error(&routines, &changed), routines[0].error(&changed));
        println!("| `{variant}` | {mean:.1}% | {x25519:+.1}% |");
    }
}
