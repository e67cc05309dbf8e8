//! Streams, colour, and the files that `--plot` and `--html` write.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{self, Run, portwise};

const PLAIN: &str = "tests/cases/forms/plain.s";

fn predict(options: &[&str]) -> Run {
    portwise([&["predict", PLAIN, "--cpu=haswell"], options].concat())
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// What the program prints with a terminal for both streams, which `script` provides.
fn on_a_terminal(environment: &[(&str, &str)]) -> String {
    let line = format!("\"$PORTWISE\" predict {PLAIN} --cpu=haswell");
    let output = Command::new("script")
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .current_dir(support::root())
        .env("PORTWISE", env!("CARGO_BIN_EXE_portwise"))
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .env_remove("CLICOLOR")
        .envs(environment.iter().copied())
        .output();
    Run::from(output.expect("script starts")).exits(0).stdout
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    assert!(on_a_terminal(&[]).contains('\u{1b}'));
    assert!(!on_a_terminal(&[("NO_COLOR", "1")]).contains('\u{1b}'));
    assert!(!predict(&[]).exits(0).stdout.contains('\u{1b}'));
}

fn predict_into(stdout: impl Into<Stdio>) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portwise"));
    command
        .args(["predict", PLAIN, "--cpu=haswell"])
        .current_dir(support::root());
    command.stdout(stdout).output().unwrap().into()
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(predict_into(writer).exits(0).stderr, "");
}

#[test]
fn a_full_disk_is_an_error() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    assert!(predict_into(full).exits(2).stderr.contains("cannot write"));
}

#[test]
fn plots_are_svg_or_png_by_their_name() {
    let folder = tempfile::tempdir().unwrap();
    for (name, start) in [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG")] {
        let path = folder.path().join(name);
        predict(&["--plot", text(&path)]).exits(0);
        assert!(fs::read(path).unwrap().starts_with(start), "{name}");
    }
    let refused = predict(&["--plot", text(&folder.path().join("a.pdf"))]).exits(2);
    assert!(refused.stderr.contains(".svg or .png"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_bad_path_fails_and_the_input_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    predict(&["--html", text(folder.path())]).exits(2);
    predict(&["--html", text(&folder.path().join("missing/page.html"))]).exits(2);
    let input = folder.path().join("loop.s");
    fs::write(&input, "inc %rax\n").unwrap();
    portwise(["predict", text(&input), "--html", text(&input)]).exits(2);
    assert_eq!(fs::read_to_string(input).unwrap(), "inc %rax\n");
}

#[test]
fn two_results_cannot_go_to_one_file_or_to_standard_output() {
    let folder = tempfile::tempdir().unwrap();
    let [plain, roundabout] = ["out.svg", "./out.svg"].map(|name| folder.path().join(name));
    predict(&["--plot", text(&plain), "--html", text(&roundabout)]).exits(2);
    portwise([
        "schedule",
        PLAIN,
        "-o",
        text(&plain),
        "--html",
        text(&roundabout),
    ])
    .exits(2);
    assert!(!plain.exists());
    assert!(
        predict(&["--html", "-"])
            .exits(2)
            .stderr
            .contains("name a file")
    );
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    let folder = tempfile::tempdir().unwrap();
    let [page, link] = ["page.html", "link.html"].map(|name| folder.path().join(name));
    fs::write(&page, "old").unwrap();
    fs::set_permissions(&page, std::os::unix::fs::PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&page, &link).unwrap();
    predict(&["--html", text(&link)]).exits(0);
    assert!(link.is_symlink());
    assert!(
        fs::read_to_string(&page)
            .unwrap()
            .starts_with("<!DOCTYPE html>")
    );
    assert_eq!(fs::metadata(&page).unwrap().mode() & 0o777, 0o640);
}

/// The document that a browser builds from a page.
fn in_a_browser(page: &Path) -> String {
    let profile = tempfile::tempdir().unwrap();
    let is_root = fs::metadata(&profile).unwrap().uid() == 0;
    let mut command = assert_cmd::Command::new("chromium");
    command
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--dump-dom",
        ])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", text(profile.path())))
        .arg(page)
        .timeout(std::time::Duration::from_secs(180));
    Run::from(command.output().expect("chromium is on PATH"))
        .exits(0)
        .stdout
}

#[test]
fn the_page_for_sandy2x_opens_in_a_browser_and_a_file_name_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let [input, page] = ["<img src=x>.a", "page.html"].map(|name| folder.path().join(name));
    symlink(support::libsodium_archive(), &input).unwrap();
    let options = [
        "--loop=._ladder_loop",
        "--cpu=sandybridge",
        "--html",
        text(&page),
    ];
    portwise([&["predict", text(&input)], &options[..]].concat()).exits(0);

    let document = in_a_browser(&page);
    assert!(document.contains("&lt;img src=x&gt;.a</h1>") && !document.contains("<img"));
    assert_eq!(document.matches("<svg").count(), 1);
    assert_eq!(document.matches("<td class=\"bar\">").count(), 1279);
    assert!(document.contains("vpmuludq"));
}
