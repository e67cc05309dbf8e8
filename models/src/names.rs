//! The built-in models and the names that reach them.

use std::fs::File;
use std::io::{BufRead, BufReader};

pub(crate) struct BuiltIn {
    pub name: &'static str,
    /// What llvm-mca, gcc and uiCA call this core and those with the same pipeline.
    pub aliases: &'static [&'static str],
    pub text: &'static str,
}

pub(crate) const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        name: "sandybridge",
        aliases: &["snb", "corei7-avx", "core-2nd-gen-avx"],
        text: include_str!("../data/sandybridge.toml"),
    },
    BuiltIn {
        name: "ivybridge",
        aliases: &["ivb", "core-avx-i", "core-3rd-gen-avx"],
        text: include_str!("../data/ivybridge.toml"),
    },
    BuiltIn {
        name: "haswell",
        aliases: &["hsw", "core-avx2", "core-4th-gen-avx"],
        text: include_str!("../data/haswell.toml"),
    },
    BuiltIn {
        name: "broadwell",
        aliases: &["bdw", "core-5th-gen-avx"],
        text: include_str!("../data/broadwell.toml"),
    },
    BuiltIn {
        name: "skylake",
        aliases: &["skl", "kbl", "cfl", "kabylake", "coffeelake", "cometlake"],
        text: include_str!("../data/skylake.toml"),
    },
    BuiltIn {
        name: "skylake-avx512",
        aliases: &["skx", "skylake-server", "cannonlake"],
        text: include_str!("../data/skylake-avx512.toml"),
    },
    BuiltIn {
        name: "cascadelake",
        aliases: &["clx", "cooperlake"],
        text: include_str!("../data/cascadelake.toml"),
    },
    BuiltIn {
        name: "icelake",
        aliases: &["icl", "tgl", "icelake-client", "tigerlake"],
        text: include_str!("../data/icelake.toml"),
    },
    BuiltIn {
        name: "rocketlake",
        aliases: &["rkl"],
        text: include_str!("../data/rocketlake.toml"),
    },
    BuiltIn {
        name: "icelake-server",
        aliases: &["icx"],
        text: include_str!("../data/icelake-server.toml"),
    },
    BuiltIn {
        name: "alderlake",
        aliases: &["adl", "adl-p", "goldencove", "raptorlake", "meteorlake"],
        text: include_str!("../data/alderlake.toml"),
    },
    BuiltIn {
        name: "sapphirerapids",
        aliases: &[
            "spr",
            "emr",
            "emeraldrapids",
            "graniterapids",
            "graniterapids-d",
        ],
        text: include_str!("../data/sapphirerapids.toml"),
    },
    BuiltIn {
        name: "znver2",
        aliases: &["zen2"],
        text: include_str!("../data/znver2.toml"),
    },
    BuiltIn {
        name: "znver3",
        aliases: &["zen3"],
        text: include_str!("../data/znver3.toml"),
    },
    BuiltIn {
        name: "znver4",
        aliases: &["zen4"],
        text: include_str!("../data/znver4.toml"),
    },
    BuiltIn {
        name: "znver5",
        aliases: &["zen5"],
        text: include_str!("../data/znver5.toml"),
    },
    BuiltIn {
        name: "cortex-a8",
        aliases: &["a8", "a8-fast", "cortex-a8-fast"],
        text: include_str!("../data/cortex-a8.toml"),
    },
    BuiltIn {
        name: "cortex-a8-slow",
        aliases: &["a8-slow"],
        text: include_str!("../data/cortex-a8-slow.toml"),
    },
    #[cfg(feature = "aarch64")]
    BuiltIn {
        name: "cortex-a53",
        aliases: &["a53"],
        text: include_str!("../data/cortex-a53.toml"),
    },
    #[cfg(feature = "aarch64")]
    BuiltIn {
        name: "cortex-a55",
        aliases: &["a55"],
        text: include_str!("../data/cortex-a55.toml"),
    },
    #[cfg(feature = "aarch64")]
    BuiltIn {
        name: "cortex-a72",
        aliases: &["a72", "graviton"],
        text: include_str!("../data/cortex-a72.toml"),
    },
    #[cfg(feature = "aarch64")]
    BuiltIn {
        name: "neoverse-n1",
        aliases: &["n1", "cortex-a76", "a76", "graviton2"],
        text: include_str!("../data/neoverse-n1.toml"),
    },
    #[cfg(feature = "aarch64")]
    BuiltIn {
        name: "neoverse-v1",
        aliases: &["v1", "graviton3"],
        text: include_str!("../data/neoverse-v1.toml"),
    },
    #[cfg(feature = "aarch64")]
    BuiltIn {
        name: "neoverse-v2",
        aliases: &["v2", "graviton4", "grace"],
        text: include_str!("../data/neoverse-v2.toml"),
    },
];

/// A name without its case and punctuation, so that `Sandy Bridge` and `zen-3` are found.
fn plain(name: &str) -> String {
    let letters = name.chars().filter(|each| !" -_".contains(*each));
    letters.flat_map(char::to_lowercase).collect()
}

impl BuiltIn {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

pub(crate) fn find(name: &str) -> Option<&'static BuiltIn> {
    let name = plain(name);
    BUILT_IN
        .iter()
        .find(|model| model.names().any(|each| plain(each) == name))
}

/// The models whose names are close to a misspelt one, closest first.
pub(crate) fn nearest(name: &str) -> Vec<String> {
    const CLOSE: f64 = 0.8;
    let name = plain(name);
    let likeness = |other: &str| strsim::jaro_winkler(&name, &plain(other));
    let mut scored: Vec<(f64, &str)> = BUILT_IN
        .iter()
        .map(|model| (model.names().map(likeness).fold(0.0, f64::max), model.name))
        .chain([(likeness("native"), "native")])
        .filter(|&(score, _)| score >= CLOSE)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored
        .iter()
        .take(3)
        .map(|&(_, name)| name.into())
        .collect()
}

/// The model for this machine, with a warning if it is only the nearest one.
pub(crate) fn native() -> (&'static str, Option<String>) {
    let first_processor: Vec<String> = File::open("/proc/cpuinfo")
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
        .take_while(|line| !line.is_empty())
        .collect();
    identify(&first_processor)
}

fn identify(cpuinfo: &[String]) -> (&'static str, Option<String>) {
    let field = |key: &str| {
        let mut pairs = cpuinfo.iter().filter_map(|line| line.split_once(':'));
        let found = pairs.find(|(name, _)| name.trim() == key);
        found.map_or("", |(_, value)| value.trim())
    };
    let number = |key| field(key).parse::<u32>().unwrap_or(0);
    let has = |flag| field("flags").split(' ').any(|each| each == flag);
    let (name, is_exact) = match (field("vendor_id"), number("cpu family"), number("model")) {
        ("GenuineIntel", 6, 0x97 | 0x9a | 0xb7 | 0xba | 0xbf | 0xaa | 0xac) => ("alderlake", true),
        ("GenuineIntel", 6, 0x8f | 0xcf | 0xad | 0xae) => ("sapphirerapids", true),
        // A hypervisor may give a core an older one's number. Its extensions give it away.
        ("GenuineIntel", 6, _) if has("amx_tile") => ("sapphirerapids", true),
        ("GenuineIntel", ..) if has("avx_vnni") && has("avx512f") => ("sapphirerapids", false),
        ("GenuineIntel", ..) if has("avx_vnni") => ("alderlake", false),
        ("GenuineIntel", 6, 0x2a | 0x2d) => ("sandybridge", true),
        ("GenuineIntel", 6, 0x3a | 0x3e) => ("ivybridge", true),
        ("GenuineIntel", 6, 0x3c | 0x3f | 0x45 | 0x46) => ("haswell", true),
        ("GenuineIntel", 6, 0x3d | 0x47 | 0x4f | 0x56) => ("broadwell", true),
        ("GenuineIntel", 6, 0x4e | 0x5e | 0x8e | 0x9e | 0xa5 | 0xa6) => ("skylake", true),
        ("GenuineIntel", 6, 0x55) if number("stepping") < 5 => ("skylake-avx512", true),
        ("GenuineIntel", 6, 0x55) => ("cascadelake", true),
        ("GenuineIntel", 6, 0x7d | 0x7e | 0x8c | 0x8d) => ("icelake", true),
        ("GenuineIntel", 6, 0xa7) => ("rocketlake", true),
        ("GenuineIntel", 6, 0x6a | 0x6c) => ("icelake-server", true),
        ("GenuineIntel", ..) if !has("avx2") => ("sandybridge", false),
        ("GenuineIntel", ..) if has("avx512ifma") => ("icelake", false),
        ("GenuineIntel", ..) if has("avx512f") => ("cascadelake", false),
        ("AuthenticAMD", 0x19, 0x10..=0x1f | 0x60..=0x7f | 0xa0..=0xaf) => ("znver4", true),
        // The mobile chips run 512 bits in halves.
        ("AuthenticAMD", 0x1a, 0x00..=0x1f | 0x40..=0x4f | 0x70..=0x7f) => ("znver5", true),
        ("AuthenticAMD", 0x1a.., _) => ("znver5", false),
        ("AuthenticAMD", ..) if has("avx512f") => ("znver4", false),
        ("AuthenticAMD", 0x17, 0x30..) => ("znver2", true),
        ("AuthenticAMD", 0x19, 0x00..=0x0f | 0x20..=0x5f) => ("znver3", true),
        ("AuthenticAMD" | "HygonGenuine", ..=0x18, _) => ("znver2", false),
        ("AuthenticAMD" | "HygonGenuine", ..) => ("znver4", false),
        _ if cfg!(all(target_arch = "aarch64", feature = "aarch64")) => {
            match (field("CPU implementer"), field("CPU part")) {
                ("0x41", "0xd03") => ("cortex-a53", true),
                ("0x41", "0xd05") => ("cortex-a55", true),
                ("0x41", "0xd08") => ("cortex-a72", true),
                ("0x41", "0xd0b" | "0xd0c") => ("neoverse-n1", true),
                ("0x41", "0xd40") => ("neoverse-v1", true),
                ("0x41", "0xd4f") => ("neoverse-v2", true),
                _ => ("neoverse-v2", false),
            }
        }
        _ if cfg!(target_arch = "arm") => ("cortex-a8", field("CPU part") == "0xc08"),
        _ => ("skylake", false),
    };
    let host = match field("model name") {
        "" => "this processor",
        named => named,
    };
    let warning = format!("there is no model of {host}, so figures are for {name}; see `--cpu`");
    (name, (!is_exact).then_some(warning))
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTEL: &str = "GenuineIntel";
    const AMD: &str = "AuthenticAMD";

    fn host(vendor: &str, family: u32, model: u32, more: &str) -> (&'static str, Option<String>) {
        identify(&[
            format!("vendor_id\t: {vendor}"),
            format!("cpu family\t: {family}"),
            format!("model\t\t: {model}"),
            more.to_owned(),
            "flags\t\t: avx avx2".to_owned(),
        ])
    }

    #[test]
    fn a_known_host_gets_its_model() {
        for (vendor, family, model, more, core) in [
            (INTEL, 6, 0x3c, "", "haswell"),
            (INTEL, 6, 0x4f, "", "broadwell"),
            (INTEL, 6, 0x55, "stepping\t: 4", "skylake-avx512"),
            (INTEL, 6, 0x55, "stepping\t: 7", "cascadelake"),
            (INTEL, 6, 0x8c, "", "icelake"),
            (INTEL, 6, 0xa7, "", "rocketlake"),
            (INTEL, 6, 0x6a, "", "icelake-server"),
            (INTEL, 6, 0xb7, "", "alderlake"),
            (INTEL, 6, 0x8f, "", "sapphirerapids"),
            (INTEL, 6, 0xa7, "flags\t: avx2 amx_tile", "sapphirerapids"),
            (AMD, 0x17, 0x71, "", "znver2"),
            (AMD, 0x19, 0x21, "", "znver3"),
            (AMD, 0x19, 0x61, "", "znver4"),
            (AMD, 0x1a, 0x44, "", "znver5"),
        ] {
            assert_eq!(host(vendor, family, model, more), (core, None));
            assert!(find(core).is_some());
        }
    }

    #[test]
    fn any_other_host_gets_the_nearest_and_a_warning() {
        for (vendor, family, model, more, core) in [
            (INTEL, 6, 0xc6, "flags\t: avx2 avx_vnni", "alderlake"),
            (
                INTEL,
                6,
                0x66,
                "flags\t: avx2 avx512f avx512ifma",
                "icelake",
            ),
            (INTEL, 6, 0x3c, "flags\t: avx2 avx_vnni", "alderlake"),
            (AMD, 0x19, 0x01, "flags\t: avx2 avx512f", "znver4"),
            (AMD, 0x17, 0x08, "", "znver2"),
            (AMD, 0x1a, 0x24, "flags\t: avx2 avx512f", "znver5"),
        ] {
            let (name, warning) = host(vendor, family, model, more);
            assert_eq!((name, warning.is_some()), (core, true));
        }
    }

    #[test]
    fn no_two_models_share_a_name() {
        for model in BUILT_IN {
            for name in model.names() {
                assert_eq!(find(name).map(|found| found.name), Some(model.name));
            }
        }
    }
}
