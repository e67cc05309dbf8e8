//! The Cortex-A8 model against published timings of real code, and its largest kernel.

// The benchmark uses the rest.
#[allow(dead_code)]
#[path = "../../benches/cortex_a8/published.rs"]
mod published;

use portwise_models::Model;

use self::published::{Routine, mean_error};
use crate::support::portwise;

#[test]
fn published_timings_are_predicted_within_five_per_cent() {
    let (model, routines) = (Model::load("cortex-a8").unwrap(), Routine::all());
    assert!(routines.len() >= 10);
    assert!(mean_error(&routines, &model) <= 5.0);
    for name in ["X25519, NEON (ring)", "GHASH, NEON"] {
        let routine = routines.iter().find(|each| each.row.name == name).unwrap();
        assert!(routine.error(&model).abs() <= 5.0, "{name}");
    }
}

#[test]
fn curve41417_passes_its_vectors_under_an_emulator() {
    let arguments = "kernel check curve41417-neon --steps 1 --fresh 2 --json";
    let checks = portwise(arguments.split(' ')).exits(0).json()["checks"].to_string();
    assert!(checks.contains("24 of 24 built-in"), "{checks}");
    assert!(checks.contains("depends on the scalar"), "{checks}");
}
