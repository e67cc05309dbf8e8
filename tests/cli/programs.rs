//! A slice of `cargo bench --bench programs`: real libraries still work once they are scheduled.

#[path = "../../benches/programs/suite/mod.rs"]
mod suite;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use suite::{Settings, Tally};

const BINARY: &str = env!("CARGO_BIN_EXE_portwise");

fn try_build(binary: &Path, build: &str, files: &str) -> Tally {
    let words = |text: &str| text.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let cache = tempfile::tempdir().unwrap();
    let settings = Settings {
        binary: binary.to_owned(),
        cache: cache.path().to_owned(),
        options: words("--steps 200"),
        files: words(files),
    };
    suite::try_build(&suite::builds(&words(build)).unwrap()[0], &settings)
}

#[track_caller]
fn still_works(build: &str, files: &str) {
    let tally = try_build(BINARY.as_ref(), build, files);
    assert!(tally.failures.is_empty(), "{tally:#?}");
    assert!(tally.rewritten > 0 && tally.compared > 0, "{tally:#?}");
}

#[test]
fn bzip2_from_gcc_with_all_flags() {
    still_works("bzip2 gcc x86-64 g+pic+fp", "huffman blocksort");
}

#[test]
fn zlib_from_clang_in_thumb() {
    still_works("zlib clang thumb plain", "adler32 crc32 trees");
}

#[test]
fn zlib_and_gmp_for_aarch64() {
    still_works("zlib gcc aarch64 g+pic+fp", "adler32 crc32 trees");
    still_works("gmp aarch64 plain", "aorsmul_1 lshift hamdist");
}

#[test]
fn gmp_with_its_computed_entry() {
    still_works("gmp x86-64 plain", "k10/ core2/lshift coreisbr/mul_1");
}

#[test]
fn ring_for_arm() {
    still_works("ring arm", "poly1305 mont ghash");
}

#[test]
fn each_kind_of_failure_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let faults = [
        ("exit 2", "refused"),
        ("sed -i 's/ret$/inc %rax; ret/' \"$4\"", "differs"),
        ("sed -i 's/ret$/ud2/' \"$4\"", "fails when scheduled"),
        (
            r#"report='{"regions": [{"notes": ["it was set aside"]}]}'"#,
            "set aside",
        ),
    ];
    for (number, (fault, expected)) in faults.into_iter().enumerate() {
        let script = folder.path().join(number.to_string());
        let text = format!("#!/bin/sh\nreport=$('{BINARY}' \"$@\")\n{fault}\necho \"$report\"\n");
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        let failures = try_build(&script, "gmp x86-64 plain", "k10/hamdist").failures;
        assert!(
            failures.iter().any(|it| it.contains(expected)),
            "{failures:?}"
        );
    }
}
