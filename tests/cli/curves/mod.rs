//! The Curve25519 kernels as `kernel emit` writes them, run on this machine against other people's
//! vectors and code.

mod ed25519;
mod inversion;
mod packing;
mod x25519;

use std::fs;
use std::process::Command;
use std::time::Duration;

use portwise_hardware::{Build, Input, Options, call};
use portwise_isa::Architecture;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, portwise, third_party};

type Bytes = [u8; 32];

/// A kernel's objects.
struct Emitted {
    folder: TempDir,
    build: Build,
    entry: String,
    /// How many cases one call takes.
    lanes: usize,
}

impl Emitted {
    /// None if this machine cannot run the kernel.
    fn new(kernel: &str) -> Option<Self> {
        if !runs_avx2() {
            eprintln!("not checked: {kernel} needs a machine with AVX2 and ADX");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_str().unwrap();
        portwise(["kernel", "emit", kernel, "--steps", "1", "-o", path]).exits(0);
        let mut build = Build::folder(folder.path(), Architecture::X86).unwrap();
        let compiled = Command::new("cc")
            .args(["-O2", "-c", "-Wall", "-Wextra", "-Werror"])
            .args(&build.sources)
            .current_dir(path)
            .output();
        Run::from(compiled.unwrap()).exits(0);
        for source in &mut build.sources {
            source.set_extension("o");
        }
        Some(Self {
            folder,
            build,
            entry: portwise_kernels::find(kernel).unwrap().entry_point(),
            lanes: if kernel.ends_with("4x1") { 4 } else { 1 },
        })
    }

    /// The result of each case, as a scalar and a point, from the function with this suffix.
    fn run(&self, suffix: &str, cases: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)]) -> Vec<Bytes> {
        let input = |batch: &[_]| {
            let mut input = Input {
                scalar: Vec::new(),
                point: Vec::new(),
            };
            for (scalar, point) in batch.iter().cycle().take(self.lanes) {
                input.scalar.extend(AsRef::<[u8]>::as_ref(scalar));
                input.point.extend(AsRef::<[u8]>::as_ref(point));
            }
            input
        };
        let inputs: Vec<_> = cases.chunks(self.lanes).map(input).collect();
        let symbol = format!("{}{suffix}", self.entry);
        let untimed = Options {
            time: Duration::ZERO,
            runner: None,
        };
        let calls = call(&self.build, &[&symbol], 32 * self.lanes, &inputs, &untimed);
        let results = calls.unwrap().remove(0).outputs.concat();
        results.as_chunks().0[..cases.len()].to_vec()
    }

    /// What a C program prints when it is linked with the kernel.
    fn output_of(&self, program: &str) -> String {
        let folder = self.folder.path();
        fs::write(folder.join("main.c"), program).unwrap();
        let mut compile = Command::new("cc");
        compile
            .args(["-O2", "-o", "main", "main.c"])
            .args(&self.build.sources);
        Run::from(compile.current_dir(folder).output().unwrap()).exits(0);
        Run::from(Command::new(folder.join("main")).output().unwrap())
            .exits(0)
            .stdout
    }

    /// Links C of the test's own with the kernel.
    fn add_source(&mut self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        self.build.sources.push(path);
    }
}

fn runs_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("adx");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn from_hex(text: &str) -> Vec<u8> {
    let byte = |start| u8::from_str_radix(&text[start..start + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

fn hex_field(object: &Value, name: &str) -> Vec<u8> {
    from_hex(object[name].as_str().unwrap())
}

/// Each of a Wycheproof file's tests, with its group's public key if it has one.
fn wycheproof(file: &str) -> Vec<Value> {
    let path = third_party("wycheproof", &format!("src/data/{file}"));
    let file: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let mut tests = Vec::new();
    for group in file["testGroups"].as_array().unwrap() {
        for mut test in group["tests"].as_array().unwrap().clone() {
            test["pk"] = group["publicKey"]["pk"].clone();
            tests.push(test);
        }
    }
    assert_eq!(file["numberOfTests"], tests.len());
    tests
}

/// Every other string has long runs of zeros and ones, which make for extreme limbs and digits.
fn awkward_strings(seed: u64, count: usize) -> Vec<Bytes> {
    let mut random = SmallRng::seed_from_u64(seed);
    let string = |index: usize| -> Bytes {
        let mut byte = 0;
        random.random::<Bytes>().map(|noise| {
            if random.random_ratio(1, 6) {
                byte = [0, 0xff, 0x88, 0x77, noise][random.random_range(0..5)];
            }
            if index.is_multiple_of(2) { byte } else { noise }
        })
    };
    (0..count).map(string).collect()
}
