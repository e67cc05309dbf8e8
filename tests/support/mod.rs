//! What the tests and benchmarks of the whole program share.

// Each program that includes this uses a part of it.
#![allow(dead_code)]

pub mod gmp;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::OnceLock;

use serde_json::Value;

/// The binary, ready for arguments, to be run in the repository's root.
pub fn command() -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_portwise"));
    command.current_dir(root()).env_remove("CLICOLOR_FORCE");
    command
}

/// Runs the binary to its end.
pub fn portwise(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    Run::of(command().args(arguments))
}

/// What a run left behind.
#[derive(Debug)]
pub struct Run {
    /// Absent if a signal ended the run.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut assert_cmd::Command) -> Self {
        command.output().expect("the binary starts").into()
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    /// The one region in the JSON.
    #[track_caller]
    pub fn region(&self) -> Value {
        let regions = self.json()["regions"].take();
        assert_eq!(regions.as_array().map(Vec::len), Some(1), "{regions}");
        regions[0].clone()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A row of `tests/cases/cases.tsv`.
#[derive(Debug)]
pub struct Case {
    /// Relative to [`root`].
    pub files: Vec<String>,
    /// The whole command line: command, files and options.
    pub arguments: Vec<String>,
    pub expect: String,
}

/// The rows for one command.
pub fn cases(command: &str) -> Vec<Case> {
    let case = |fields: Vec<&str>| {
        let in_folder = |file| format!("tests/cases/{file}");
        let files: Vec<_> = fields[1].split(' ').map(in_folder).collect();
        let mut arguments = vec![command.to_owned()];
        arguments.extend_from_slice(&files);
        arguments.extend(fields[2].split_whitespace().map(str::to_owned));
        Case {
            files,
            arguments,
            expect: fields[3].to_owned(),
        }
    };
    include_str!("../cases/cases.tsv")
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>())
        .filter(|fields| fields[0] == command)
        .map(case)
        .collect()
}

/// The path of `file` in a crate that `third-party/Cargo.toml` pins. Cargo downloads it if need be.
pub fn third_party(package: &str, file: &str) -> String {
    static METADATA: OnceLock<Value> = OnceLock::new();
    let metadata = METADATA.get_or_init(|| {
        let output = std::process::Command::new(env!("CARGO"))
            .args(["metadata", "--locked", "--format-version=1"])
            .args(["--filter-platform", "x86_64-unknown-linux-gnu"])
            .current_dir(root().join("third-party"))
            .output();
        Run::from(output.expect("cargo starts")).exits(0).json()
    });
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|each| each["name"] == package)
        .and_then(|found| found["manifest_path"].as_str())
        .unwrap_or_else(|| panic!("third-party/Cargo.toml does not pin {package}"));
    Path::new(manifest)
        .with_file_name(file)
        .display()
        .to_string()
}

/// Sandy2x's ladder as libsodium ships it. It needs `-DIN_SANDY2X`; its loop is `._ladder_loop`.
pub fn sandy2x_ladder() -> String {
    let file = "libsodium/src/libsodium/crypto_scalarmult/curve25519/sandy2x/ladder.S";
    third_party("libsodium-sys", file)
}

/// The `-I` options that ring's assembly needs.
pub fn ring_includes() -> [String; 2] {
    ["include", "pregenerated"].map(|folder| format!("-I{}", third_party("ring", folder)))
}

/// The static library of Debian's `libsodium-dev`.
pub fn libsodium_archive() -> String {
    let output = std::process::Command::new("cc")
        .arg("-print-file-name=libsodium.a")
        .output();
    let path = Run::from(output.expect("cc starts"))
        .stdout
        .trim()
        .to_owned();
    assert!(Path::new(&path).is_file(), "install libsodium-dev");
    path
}

/// `file` in the folder of reference data that `PORTWISE_DATA` names. Says so if there is none.
pub fn reference_data(file: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PORTWISE_DATA").map(|folder| Path::new(&folder).join(file));
    let path = path.filter(|path| path.exists());
    if path.is_none() {
        eprintln!("not checked: PORTWISE_DATA does not name a folder that holds {file}");
    }
    path
}

/// Each model that uops.info has a table for, with the table's name in the reference data.
pub const MEASURED_BY_UOPS_INFO: [(&str, &str); 11] = [
    ("sandybridge", "sandybridge"),
    ("ivybridge", "ivybridge"),
    ("haswell", "haswell"),
    ("broadwell", "broadwell"),
    ("skylake", "skylake"),
    ("cascadelake", "cascadelake"),
    ("icelake", "icelake"),
    ("rocketlake", "rocketlake"),
    ("alderlake", "redwoodcove"),
    ("znver2", "znver2"),
    ("znver3", "znver3"),
];

/// A file of aws-lc.
pub fn aws_lc(file: &str) -> String {
    third_party("aws-lc-sys", &format!("aws-lc/{file}"))
}

/// The files in a folder and below it whose names have this ending, in order.
pub fn files_under(folder: &str, ending: &str) -> std::io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.display().to_string();
        if path.is_dir() {
            files.extend(files_under(&name, ending)?);
        } else if name.ends_with(ending) {
            files.push(name);
        }
    }
    files.sort();
    Ok(files)
}

/// A file of s2n-bignum, which aws-lc holds.
pub fn s2n_bignum(file: &str) -> String {
    aws_lc(&format!(
        "third_party/s2n-bignum/s2n-bignum-imported/{file}"
    ))
}

/// The `-I` options that aws-lc's assembly needs.
pub fn aws_lc_includes() -> [String; 2] {
    [s2n_bignum("include"), aws_lc("include")].map(|folder| format!("-I{folder}"))
}

/// One of aws-lc's AArch64 routines for ML-KEM or ML-DSA, such as `mldsa_intt`.
pub fn lattice_routine(name: &str) -> String {
    let scheme = if name.starts_with("mlkem") {
        "ml_kem/mlkem"
    } else {
        "ml_dsa/mldsa"
    };
    aws_lc(&format!(
        "crypto/fipsmodule/{scheme}/native/aarch64/src/{name}_aarch64_asm.S"
    ))
}
