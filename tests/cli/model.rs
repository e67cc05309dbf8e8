//! `portwise model`, model files, and `predict --batch`.

use std::fs;

use tempfile::TempDir;

use crate::support::{MEASURED_BY_UOPS_INFO, Run, portwise, reference_data};

/// `imul %rax, %rax`
const MULTIPLY: &str = "480fafc0";
const HEADING: &str = "version = 1\nname = \"mine\"\nbase = \"haswell\"\n";

/// Figures of an imaginary core: a slower `imul`, and an `adcx` that Haswell lacks.
const XML: &str = r#"<?xml version="1.0"?>
<root><extension name="BASE">
<instruction string="IMUL (R64, R64)">
  <operand idx="1" type="reg" r="1" w="1">RAX</operand><operand idx="2" type="reg" r="1">RAX</operand>
  <architecture name="HSW"><measurement uops="1" uops_retire_slots="1" ports="1*p1">
    <latency start_op="1" target_op="1" cycles="3"/></measurement></architecture>
  <architecture name="NEW"><IACA ports="1*p0"/><measurement uops="1" uops_retire_slots="1" ports="1*p8">
    <latency start_op="1" target_op="1" cycles="7"/>
    <latency start_op="2" target_op="1" min_cycles="7" max_cycles="9"/></measurement></architecture>
</instruction>
<instruction string="ADCX (R64, R64)">
  <operand idx="1" type="reg" r="1" w="1">RAX</operand><operand idx="2" type="reg" r="1">RAX</operand>
  <architecture name="HSW"/>
  <architecture name="NEW"><measurement uops="1" uops_retire_slots="1" ports="1*p06">
    <latency start_op="1" target_op="1" cycles="2"/></measurement></architecture>
</instruction>
</extension></root>"#;

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    fs::write(&path, contents).unwrap();
    path.display().to_string()
}

fn predict(hex: &str, cpu: &str) -> Run {
    portwise(["predict", "--hex", hex, "--cpu", cpu, "--json"])
}

fn cycles(hex: &str, cpu: &str) -> f64 {
    predict(hex, cpu).exits(0).region()["cycles"]
        .as_f64()
        .unwrap()
}

#[test]
fn cores_answer_to_other_tools_names_and_a_slip_gets_the_nearest() {
    for (name, core) in [
        ("SNB", "sandybridge"),
        ("core-avx2", "haswell"),
        ("Zen-3", "znver3"),
        ("BDW", "broadwell"),
        ("cooperlake", "cascadelake"),
        ("tigerlake", "icelake"),
        ("icelake-client", "icelake"),
        ("icelake_server", "icelake-server"),
        ("raptorlake", "alderlake"),
        ("emeraldrapids", "sapphirerapids"),
        ("zen2", "znver2"),
        ("zen4", "znver4"),
        ("zen5", "znver5"),
    ] {
        assert_eq!(predict(MULTIPLY, name).exits(0).region()["cpu"], core);
    }
    assert!(
        predict(MULTIPLY, "hasswell")
            .exits(2)
            .stderr
            .contains("did you mean `haswell`")
    );
    assert!(
        portwise(["model", "list"])
            .exits(0)
            .stdout
            .contains("ivybridge")
    );
}

#[test]
fn an_unknown_core_points_to_import() {
    for name in ["btver2", "goldmont"] {
        let stderr = predict(MULTIPLY, name).exits(2).stderr;
        let words = Vec::from_iter(stderr.split_whitespace()).join(" ");
        assert!(words.contains("`portwise model import`"), "{stderr}");
    }
}

#[test]
fn the_list_and_every_prediction_give_the_models_standing() {
    let folder = TempDir::new().unwrap();
    let page = folder.path().join("page.html").display().to_string();
    let list = portwise(["model", "list", "--json"]).exits(0).json();
    let listed = |cpu: &str| {
        let mut models = list["models"].as_array().unwrap().iter();
        models.find(|each| each["name"] == cpu).unwrap()["standing"].clone()
    };
    for (cpu, name, words) in [
        ("znver3", "measured", "measured on the hardware"),
        ("haswell", "published-loops", "against published loops"),
        ("znver4", "single-instructions", "single instructions only"),
    ] {
        assert_eq!(listed(cpu), name);
        assert_eq!(predict(MULTIPLY, cpu).exits(0).region()["standing"], name);
        for cpus in [cpu.to_owned(), format!("{cpu},icelake")] {
            let run = portwise([
                "predict", "--hex", MULTIPLY, "--cpu", &cpus, "--html", &page,
            ]);
            assert!(run.exits(0).stdout.contains(words), "{cpus}");
            assert!(fs::read_to_string(&page).unwrap().contains(words), "{cpus}");
        }
    }
    // What was checked of a base says nothing of a file that changes it.
    let file = write(&folder, "mine.toml", HEADING);
    let shown = portwise(["model", "show", &file]).exits(0).stdout;
    for file in [file, write(&folder, "shown.toml", shown)] {
        let region = predict(MULTIPLY, &file).exits(0).region();
        assert_eq!(region["standing"], "unchecked");
    }
}

#[test]
fn a_table_without_ports_is_refused_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let model = folder.path().join("new.toml");
    let classes = XML.replace("1*p8", "1*ALU+1*V01");
    let none = (XML.replace(r#" ports="1*p8""#, "")).replace(r#" ports="1*p06""#, "");
    for (text, cause) in [(classes, "classes"), (none, "no ports")] {
        let table = write(&folder, "instructions.xml", text);
        let output = model.display().to_string();
        let run = portwise(["model", "import", &table, "--arch", "NEW", "-o", &output]).exits(2);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
        assert!(!model.exists());
    }
}

#[test]
fn a_form_without_ports_keeps_its_uops_and_is_named() {
    let folder = TempDir::new().unwrap();
    let table = write(&folder, "table.xml", XML.replace(r#" ports="1*p8""#, ""));
    let model = folder.path().join("new.toml").display().to_string();
    let run = portwise(["model", "import", &table, "--arch", "NEW", "-o", &model]).exits(0);
    assert!(run.stderr.contains("IMUL"), "{}", run.stderr);
    let region = predict(MULTIPLY, &model).exits(0).region();
    assert_eq!(region["cycles"], 7.0);
    assert_eq!(region["ports"]["p1"], 1.0);
}

#[test]
fn an_import_folds_only_the_additions_that_have_no_uop() {
    let folder = TempDir::new().unwrap();
    let form = |immediate: &str, uops: u8, ports: &str| {
        format!(
            r#"{{"form":"ADD (R64, {immediate})","uops":{uops},"ports":"{ports}","operands":["A reg rw","B imm r"],"latency":[{{"from":"A","to":"A","cycles":{uops}}}]}}"#
        )
    };
    let lines = [form("I8", 0, ""), form("I32", 1, "1*p0156")];
    let table = write(&folder, "table.jsonl", lines.join("\n"));
    let model = folder.path().join("new.toml").display().to_string();
    portwise(["model", "import", &table, "-o", &model]).exits(0);
    assert_eq!(cycles(&format!("{MULTIPLY}4883c001"), &model), 3.0);
    assert_eq!(cycles(&format!("{MULTIPLY}4881c000100000"), &model), 4.0);
}

#[test]
fn a_shown_model_is_a_file_that_predicts_the_same() {
    let folder = TempDir::new().unwrap();
    let file = write(
        &folder,
        "copy.toml",
        portwise(["model", "show", "skylake"]).exits(0).stdout,
    );
    let block = "c5f958c1480fafc00f94c1";
    assert_eq!(
        predict(block, &file).exits(0).region(),
        predict(block, "skylake").region()
    );
}

#[test]
fn a_file_changes_its_base_however_it_was_saved() {
    let folder = TempDir::new().unwrap();
    let text =
        format!("{HEADING}[[family]]\nname = \"multiply\"\ntiming = \"\"\"\nany : p1 5\n\"\"\"\n");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [text.into_bytes(), windows.into_bytes(), wide] {
        assert_eq!(
            cycles(MULTIPLY, &write(&folder, "mine.toml", contents)),
            5.0
        );
    }
}

#[test]
fn a_faulty_model_file_gets_its_line_and_cause() {
    let folder = TempDir::new().unwrap();
    for (changes, expected) in [
        (
            "[back_end]\nissue_wdith = 4",
            ":5: unknown field `issue_wdith`",
        ),
        ("[back_end]\nissue_width = 0", ":5: `issue_width` has 0"),
        ("[back_end]\nissue_width = \"four\"", ":5: invalid type"),
        ("[back_end\n", ":4:"),
        (
            "[[family]]\nname = \"multiply\"\ntiming = \"any : p9 3\"",
            ":6: `p9` is not",
        ),
        (
            "[[family]]\nname = \"new\"\ninstructions = \"imull\"\ntiming = \"any : p1\"",
            ":6: there is no instruction `imull`",
        ),
    ] {
        let file = write(&folder, "mine.toml", format!("{HEADING}{changes}"));
        let stderr = predict(MULTIPLY, &file).exits(2).stderr;
        assert!(stderr.contains(&format!("mine.toml{expected}")), "{stderr}");
    }
    let file = write(&folder, "mine.toml", HEADING.replace('1', "2"));
    assert!(
        predict(MULTIPLY, &file)
            .exits(2)
            .stderr
            .contains("`version = 1`")
    );
}

#[test]
fn an_imported_core_has_the_tables_figures_and_passes_its_check() {
    let folder = TempDir::new().unwrap();
    let table = write(&folder, "instructions.xml", XML);
    let model = folder.path().join("new.toml").display().to_string();
    portwise([
        "model", "import", &table, "--arch", "NEW", "--cpu", "haswell", "-o", &model,
    ])
    .exits(0);
    assert_eq!(cycles(MULTIPLY, &model), 7.0);
    assert_eq!(cycles("66480f38f6c3", &model), 2.0);
    portwise(["model", "check", &model, &table]).exits(0);
    portwise(["model", "check", "haswell", &table]).exits(0);
    let failed = portwise([
        "model", "check", "haswell", &table, "--arch", "NEW", "--full",
    ])
    .exits(1);
    assert!(
        failed.stdout.contains("latency 3 against 7"),
        "{}",
        failed.stdout
    );
    assert!(
        portwise(["model", "import", &table, "--arch", "OLD"])
            .exits(2)
            .stderr
            .contains("HSW, NEW")
    );
    let cut = write(
        &folder,
        "cut.xml",
        &XML[..XML.len() - "</extension></root>".len()],
    );
    assert!(
        portwise(["model", "check", "haswell", &cut])
            .exits(2)
            .stderr
            .contains("cut short")
    );
}

#[test]
fn a_batch_keeps_its_order_and_goes_on_past_a_bad_block() {
    let folder = TempDir::new().unwrap();
    let lines =
        format!("hex;note\r\n{MULTIPLY};a\r\n\r\n48;cut\r\n=1+1\r\n\"{MULTIPLY}{MULTIPLY}\"\r\n");
    let run = portwise([
        "predict",
        "--batch",
        &write(&folder, "blocks.csv", lines),
        "--cpu",
        "haswell",
    ])
    .exits(0);
    assert_eq!(
        run.stdout,
        format!("{MULTIPLY},3.000\n48,\n\"'=1+1\",\n{MULTIPLY}{MULTIPLY},6.000\n")
    );
    assert!(
        run.stderr.contains("blocks.csv:4:") && run.stderr.contains("blocks.csv:5:"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_score_is_the_mean_relative_error_with_the_worst_block_first() {
    let folder = TempDir::new().unwrap();
    let file = write(
        &folder,
        "measured.csv",
        format!("hex,cycles\n{MULTIPLY},3\n{MULTIPLY}{MULTIPLY},8\n"),
    );
    let score = portwise(["model", "score", "haswell", &file, "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (&score["mean_error_percent"], &score["kendall_tau"]),
        (&12.5.into(), &1.0.into())
    );
    assert_eq!(score["worst"][0]["line"], 3);
    let bad = write(&folder, "bad.csv", format!("{MULTIPLY},fast\n"));
    assert!(
        portwise(["model", "score", "haswell", &bad])
            .exits(2)
            .stderr
            .contains("bad.csv:1:")
    );
}

#[test]
#[ignore = "needs the folder that PORTWISE_DATA names; scripts/test runs it if there is one"]
fn reference_data_shows_that_the_models_agree_with_uops_info() {
    for (cpu, name) in MEASURED_BY_UOPS_INFO {
        let table = reference_data(&format!("uops/{name}.jsonl")).unwrap();
        portwise(["model", "check", cpu, &table.display().to_string()]).exits(0);
    }
}

#[test]
#[ignore = "needs the folder that PORTWISE_DATA names; scripts/test runs it if there is one"]
fn reference_data_shows_that_the_models_predict_bhive_at_least_as_well_as_uica() {
    for (cpu, uica) in [("ivybridge", 6.27), ("haswell", 4.67), ("skylake", 6.57)] {
        let file = reference_data(&format!("bhive/{cpu}.csv")).unwrap();
        let file = file.display().to_string();
        let score = portwise(["model", "score", cpu, &file, "--limit", "1000", "--json"])
            .exits(0)
            .json();
        assert_eq!(score["refused"], 0, "{cpu}");
        assert!(
            score["mean_error_percent"].as_f64().unwrap() <= uica,
            "{cpu}: {}",
            score["mean_error_percent"]
        );
    }
}
