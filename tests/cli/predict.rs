//! `predict` on the table of cases, on real code, and in each of its forms.

use serde_json::Value;

use crate::support::{self, Case, Run, portwise};

/// Two dependent multiplies: 6 cycles on every x86 core.
const PLAIN: &str = "tests/cases/forms/plain.s";
const TWO_FUNCTIONS: &str = "tests/cases/forms/clang-two-functions.s";

/// What is wrong with the answer to a case, if anything.
fn fault(case: &Case) -> Option<String> {
    let run = portwise(case.arguments.iter().map(String::as_str).chain(["--json"]));
    let is_right = match case.expect.strip_prefix("error") {
        Some(pattern) if pattern.starts_with('=') => {
            // The table's `\bm4\b(?!-)` keeps the file's own name from matching.
            let pattern = regex::Regex::new(pattern[1..].trim_end_matches("(?!-)")).unwrap();
            let message = run.stderr.lines().next().unwrap_or_default();
            let cause = message.strip_prefix(&case.files[0]);
            run.code == Some(2)
                && run.stdout.is_empty()
                && cause.is_some_and(|it| pattern.is_match(it))
        }
        Some(line) => {
            let place = format!("{}{line}:", case.files[0]);
            run.code == Some(2) && run.stdout.is_empty() && run.stderr.starts_with(&place)
        }
        None if case.expect.starts_with("says:") => {
            run.code == Some(0) && run.stdout.contains(&case.expect["says:".len()..])
        }
        None if case.expect.starts_with("below:") => {
            let limit: f64 = case.expect["below:".len()..].parse().unwrap();
            run.code == Some(0) && cycles(&run.region()) < limit
        }
        None => {
            let expected: f64 = case.expect.parse().unwrap();
            run.code == Some(0) && (cycles(&run.region()) / expected - 1.0).abs() <= 0.05
        }
    };
    let answer = run
        .stdout
        .lines()
        .find(|line| line.contains("\"cycles\""))
        .unwrap_or(&run.stderr);
    (!is_right).then(|| {
        format!(
            "{}: expected {}, got {answer}",
            case.arguments.join(" "),
            case.expect
        )
    })
}

fn cycles(region: &Value) -> f64 {
    region["cycles"].as_f64().unwrap()
}

#[test]
fn every_case_comes_out_right() {
    let cases = support::cases("predict");
    assert!(cases.len() > 70);
    let faults: Vec<_> = cases.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn sandy2x_is_predicted_from_its_source_and_from_the_library() {
    let options = ["--loop", "._ladder_loop", "--cpu", "sandybridge", "--json"];
    let predict = |input: &[&str]| {
        portwise([&["predict"], input, &options].concat())
            .exits(0)
            .region()
    };
    let source = predict(&[&support::sandy2x_ladder(), "-DIN_SANDY2X"]);
    let library = predict(&[&support::libsodium_archive()]);
    for region in [source, library] {
        assert_eq!(region["instructions"], 1279);
        assert!(
            (520.0..=590.0).contains(&cycles(&region)),
            "{}",
            region["cycles"]
        );
    }
}

#[test]
fn a_long_loop_gets_a_short_report_that_leads_with_the_answer() {
    let ladder = support::sandy2x_ladder();
    let run = portwise([
        "predict",
        &ladder,
        "-DIN_SANDY2X",
        "--loop=._ladder_loop",
        "--cpu=SNB",
    ]);
    let report = run.exits(0).stdout;
    let lines: Vec<_> = report.lines().collect();
    assert!(
        lines[0].starts_with("._ladder_loop: 5") && lines[1].starts_with("Bottleneck"),
        "{report}"
    );
    assert!(
        lines.len() <= 60 && lines.iter().all(|line| line.chars().count() <= 100),
        "{report}"
    );
}

#[test]
fn json_holds_the_promised_fields_and_the_causes() {
    let region = portwise(["predict", PLAIN, "--cpu", "haswell", "--json"])
        .exits(0)
        .region();
    assert_eq!(region["cpu"], "haswell");
    assert_eq!(region["bounds"]["latency"], 6.0);
    assert_eq!(region["bounds"]["ports"], 2.0);
    assert!(region["bounds"]["front_end"].as_f64().unwrap() < 2.0);
    assert_eq!(region["ports"].as_object().unwrap().len(), 8);
    assert!(region["bottleneck"].as_str().unwrap().contains("chain"));
    for link in region["critical_chain"].as_array().unwrap() {
        let instruction = &region["pressure"][link["instruction"].as_u64().unwrap() as usize];
        assert!(instruction["text"].as_str().unwrap().starts_with("imul"));
    }
    let what_if = region["what_if"].as_array().unwrap();
    assert!(what_if.iter().any(|case| cycles(case) < 3.0), "{what_if:?}");
}

#[test]
fn standard_input_and_hex_are_read() {
    let mut command = support::command();
    command
        .args(["predict", "-", "--cpu=haswell", "--json"])
        .write_stdin("imul %rax, %rax\n");
    let piped = Run::of(&mut command).exits(0).region();
    let hex = portwise(["predict", "--hex", "480fafc0", "--cpu=haswell", "--json"])
        .exits(0)
        .region();
    assert_eq!([cycles(&piped), cycles(&hex)], [3.0, 3.0]);
}

#[test]
fn llvm_mcas_options_are_accepted() {
    let report = portwise(["predict", "-mcpu=haswell", "-timeline", PLAIN])
        .exits(0)
        .stdout;
    assert!(
        report.contains("for haswell") && report.contains("eeE"),
        "{report}"
    );
}

#[test]
fn uicas_core_option_is_accepted_and_an_unknown_option_is_named_whole() {
    let region = portwise(["predict", "-arch", "SNB", PLAIN, "-json"])
        .exits(0)
        .region();
    assert_eq!(region["cpu"], "sandybridge");
    let message = portwise(["predict", PLAIN, "-iterations=100"])
        .exits(2)
        .stderr;
    assert!(message.contains("'--iterations'"), "{message}");
}

#[test]
fn several_cores_stand_side_by_side() {
    let file = "tests/cases/predict/move-elimination.s";
    let report = portwise(["predict", file, "--cpu", "SNB,HSW", "--cpu", "znver3"])
        .exits(0)
        .stdout;
    let words: Vec<_> = report.split_whitespace().collect();
    assert!(
        words
            .join(" ")
            .contains("sandybridge haswell znver3 cycles 8.00 6.00 6.00"),
        "{report}"
    );
}

#[test]
fn a_core_that_lacks_an_instruction_fails_the_run_but_not_the_other_cores() {
    let file = "tests/cases/errors/avx2-on-sandybridge.s";
    let run = portwise(["predict", file, "--cpu", "sandybridge,haswell", "--json"]).exits(2);
    assert!(
        run.stderr.starts_with(&format!("{file}:4: ")),
        "{}",
        run.stderr
    );
    assert_eq!(run.region()["cpu"], "haswell");
}

#[test]
fn many_loops_give_a_table_whose_advice_works() {
    let report = portwise(["predict", TWO_FUNCTIONS, "--cpu=haswell"])
        .exits(0)
        .stdout;
    assert!(
        report.contains("two_links") && report.contains("three_links"),
        "{report}"
    );
    let advice = report.split('`').nth(1).unwrap().split(' ');
    let picked = portwise(
        ["predict", TWO_FUNCTIONS, "--cpu=haswell", "--json"]
            .into_iter()
            .chain(advice),
    );
    assert_eq!(cycles(&picked.exits(0).region()), 9.0);
}

#[test]
fn a_branch_inside_the_loop_is_declared_not_taken() {
    let source = "1: test %rax, %rax\n jz 2f\n imul %rbx, %rbx\n2: dec %rcx\n jnz 1b\n";
    let run = Run::of(
        support::command()
            .args(["predict", "-", "--cpu=haswell"])
            .write_stdin(source),
    );
    let report = run.exits(0).stdout;
    assert!(
        report.contains("the branch at line 2 is assumed not taken"),
        "{report}"
    );
}

#[test]
fn an_error_shows_its_source_line() {
    let file = "tests/cases/errors/misspelt-mnemonic.s";
    let source = std::fs::read_to_string(support::root().join(file)).unwrap();
    let message = portwise(["predict", file]).exits(2).stderr;
    assert!(
        message.contains(source.lines().nth(3).unwrap().trim()),
        "{message}"
    );
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    for (option, nearest) in [
        ("--cpu=hasswell", "haswell"),
        ("--symbol=two_link", "two_links"),
    ] {
        let message = portwise(["predict", TWO_FUNCTIONS, option]).exits(2).stderr;
        assert!(message.contains(nearest), "{message}");
    }
}
