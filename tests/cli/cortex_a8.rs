//! The Cortex-A8 model against published timings of real code.

// The benchmark uses the rest.
#[allow(dead_code)]
#[path = "../../benches/cortex_a8/published.rs"]
mod published;

use portwise_models::Model;

use self::published::{Routine, mean_error};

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
