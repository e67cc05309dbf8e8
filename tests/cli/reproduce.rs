use std::fs;

use crate::support::{Run, command};

/// Figures that differ from the paper's, each for a reason that its note gives.
const DIFFERENT: [(&str, &str); 3] = [
    (
        "kummer-avx on sandybridge",
        "latency of a chain of 7 carries",
    ),
    ("kummer-neon on cortex-a8", "additions, shifts and logic"),
    ("kummer-neon on cortex-a8", "port bound"),
];

#[test]
fn the_kummer_counts_and_bounds_are_the_papers_and_no_tool_is_needed() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command();
    command
        .env("PATH", "")
        .args(["reproduce", "--time", "0.1s", "--json", "-o"]);
    let report = Run::of(command.arg(folder.path())).exits(0).json();

    let figures = report["figures"].as_array().unwrap().iter();
    let figures = figures.filter(|figure| figure["paper"] == "Kummer strikes back");
    let mut agreed = Vec::new();
    for figure in
        figures.filter(|each| each["basis"] != "predicted" && !each["published"].is_null())
    {
        let key = (
            figure["group"].as_str().unwrap(),
            figure["name"].as_str().unwrap(),
        );
        if DIFFERENT.contains(&key) {
            assert!(figure["note"].is_string(), "{figure}");
        } else {
            assert_eq!(figure["ours"], figure["published"], "{figure}");
            agreed.push(figure["ours"].as_f64().unwrap() as u32);
        }
    }
    for published in [282, 284, 310, 239, 144, 72, 36, 16, 9, 205, 175, 110, 161] {
        assert!(agreed.contains(&published), "{published} is missing");
    }
    let page = fs::read_to_string(folder.path().join("index.html")).unwrap();
    assert!(page.contains("kummer-neon") && page.contains("Curve25519 (x25519-avx)"));
    agrees_with_sandy2x(report["figures"].as_array().unwrap());
}

/// The counts of both multipliers, and the bounds that follow from them.
fn agrees_with_sandy2x(figures: &[serde_json::Value]) {
    let figures = figures.iter().filter(|each| each["paper"] == "Sandy2x");
    let exact = figures.filter(|each| each["basis"] != "predicted" && !each["published"].is_null());
    let ours: Vec<_> = exact.map(|each| each["ours"].as_f64().unwrap()).collect();
    assert_eq!(ours, [109, 95, 109, 25, 4, 20, 20, 38].map(f64::from));
}
