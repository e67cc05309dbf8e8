//! Every way to build every library, and the words that choose among them.

use std::fmt;

use portwise_isa::Architecture;

use super::{Result, words};

const LIBRARIES: [&str; 8] = [
    "zlib",
    "bzip2",
    "lz4",
    "zstd",
    "lua",
    "libsodium",
    "gmp",
    "ring",
];
const COMPILERS: [&str; 2] = ["gcc", "clang"];
const TARGETS: [&str; 4] = ["x86-64", "arm", "thumb", "aarch64"];
/// `-g`, `-fPIC` and frame pointers.
const FLAGS: [&str; 8] = [
    "plain", "g", "pic", "fp", "g+pic", "g+fp", "pic+fp", "g+pic+fp",
];

#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub library: &'static str,
    pub compiler: &'static str,
    pub target: &'static str,
    pub flags: &'static str,
}

/// The builds that `filters` choose. Where no word names a library, all are taken, and so on.
pub fn builds(filters: &[String]) -> Result<Vec<Build>> {
    let known = [&LIBRARIES[..], &COMPILERS, &TARGETS, &FLAGS].concat();
    if let Some(word) = filters.iter().find(|word| !known.contains(&word.as_str())) {
        return Err(format!("`{word}` is none of {}", known.join(", ")).into());
    }
    let chosen = |all: &[&'static str]| {
        let mut named = all.to_vec();
        named.retain(|each| filters.iter().any(|word| word == each));
        if named.is_empty() {
            all.to_vec()
        } else {
            named
        }
    };
    let mut builds = Vec::new();
    for flags in chosen(&FLAGS) {
        for library in chosen(&LIBRARIES) {
            for compiler in chosen(&COMPILERS) {
                builds.extend(chosen(&TARGETS).into_iter().map(|target| Build {
                    library,
                    compiler,
                    target,
                    flags,
                }));
            }
        }
    }
    builds.retain(Build::is_distinct);
    if builds.is_empty() {
        return Err("no build has all of these".into());
    }
    Ok(builds)
}

impl Build {
    /// Few choices make a difference to code that is written by hand.
    fn is_distinct(&self) -> bool {
        match (self.library, self.compiler, self.target, self.flags) {
            ("gmp", "gcc", "x86-64" | "arm" | "aarch64", "plain" | "pic")
            | ("ring", "gcc", _, "plain") => true,
            (library, ..) => !matches!(library, "gmp" | "ring"),
        }
    }

    pub(super) fn architecture(&self) -> Architecture {
        match self.target {
            "x86-64" => Architecture::X86,
            "aarch64" => Architecture::Aarch64,
            _ => Architecture::Arm,
        }
    }

    pub(super) fn is_x86(&self) -> bool {
        self.architecture() == Architecture::X86
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.flags.split('+').any(|each| each == flag)
    }

    /// AArch64 has cores of both kinds, so each compiler gets one.
    pub(super) fn cpu(&self) -> &'static str {
        match (self.architecture(), self.compiler) {
            (Architecture::X86, _) => "skylake",
            (Architecture::Arm, _) => "cortex-a8",
            (Architecture::Aarch64, "gcc") => "cortex-a55",
            (Architecture::Aarch64, _) => "cortex-a72",
        }
    }

    /// The compiler with its target, which also assembles its own output.
    pub(super) fn driver(&self) -> Vec<String> {
        let mut driver = match (self.compiler, self.architecture()) {
            ("gcc", _) => self.gcc(),
            (_, Architecture::X86) => words("clang-19"),
            (_, Architecture::Arm) => words("clang-19 --target=armv7a-linux-gnueabihf -mfpu=neon"),
            (_, Architecture::Aarch64) => words("clang-19 --target=aarch64-linux-gnu"),
        };
        let has_modes = self.architecture() == Architecture::Arm;
        driver.extend(has_modes.then(|| format!("-m{}", self.target)));
        driver
    }

    /// What builds and links the checks.
    pub(super) fn gcc(&self) -> Vec<String> {
        words(match self.architecture() {
            Architecture::X86 => "gcc",
            Architecture::Arm => "arm-linux-gnueabihf-gcc -march=armv7-a -mfpu=neon",
            Architecture::Aarch64 => "aarch64-linux-gnu-gcc",
        })
    }

    /// The command that turns C into assembly, less its files.
    pub(super) fn compilation(&self) -> Vec<String> {
        let choices = [
            ("g", "-g", "-g0"),
            ("pic", "-fPIC", "-fno-pic"),
            ("fp", "-fno-omit-frame-pointer", "-fomit-frame-pointer"),
        ];
        let flags = choices.map(|(flag, on, off)| if self.has(flag) { on } else { off });
        [self.driver(), words("-S -O2 -w"), words(&flags.join(" "))].concat()
    }

    pub(super) fn linking(&self) -> Vec<String> {
        let kind = match (self.is_x86(), self.has("pic")) {
            (true, true) => "-pie",
            (true, false) => "-no-pie",
            (false, _) => "-static",
        };
        [self.gcc(), words(kind)].concat()
    }

    pub(super) fn emulator(&self) -> Vec<String> {
        words(match self.architecture() {
            Architecture::X86 => "",
            Architecture::Arm => "qemu-arm",
            Architecture::Aarch64 => "qemu-aarch64",
        })
    }
}

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&[self.library, self.compiler, self.target, self.flags].join(" "))
    }
}
