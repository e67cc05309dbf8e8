//! Other people's files: rescheduling one, building it in place of the original, and comparing the two.

use std::path::{Path, PathBuf};

use portwise_hardware::{Build, Calls, Input, Options, call};
use rand::rngs::SmallRng;
use rand::{RngCore, SeedableRng};

use super::{Result, number, region, ring_includes, run, text, third_party, words};

const RANDOM_INPUTS: usize = 200;

/// A file, and what it takes to build it.
pub struct Original {
    pub file: String,
    pub flags: Vec<String>,
    pub companions: Vec<String>,
}

impl Original {
    pub fn alone(file: String) -> Self {
        Self {
            file,
            flags: Vec::new(),
            companions: Vec::new(),
        }
    }

    pub fn of_ring(file: &str) -> Self {
        Self {
            file: third_party("ring", file),
            flags: [&ring_includes()[..], &["-DRING".to_owned()]].concat(),
            companions: Vec::new(),
        }
    }

    /// Writes the rescheduled file, and returns it with the predicted cycles before and after.
    pub fn rescheduled(&self, folder: &Path, options: &[&str]) -> Result<(String, f64, f64)> {
        let extension = Path::new(&self.file).extension().unwrap_or_default();
        let output = text(&folder.join("rescheduled").with_extension(extension));
        let found = region(
            &[
                &["schedule", &self.file, "-o", &output],
                options,
                &words(&self.flags),
            ]
            .concat(),
        )?;
        Ok((
            output,
            number(&found, "cycles_before")?,
            number(&found, "cycles_after")?,
        ))
    }

    /// An object that holds `file` and the caller, and whose only symbol is the caller as `name`.
    pub fn object(
        &self,
        file: &str,
        caller: &str,
        name: &str,
        folder: &Path,
        tools: &str,
    ) -> Result<PathBuf> {
        let object = folder.join(name).with_extension("o");
        let (path, rename) = (text(&object), format!("-D{caller}={name}"));
        let entry = format!("-Wl,--gc-sections,--entry={name},-z,noexecstack");
        let options = [
            "-O2",
            "-ffunction-sections",
            "-nostdlib",
            "-r",
            &entry,
            &rename,
            "-o",
            &path,
        ];
        let sources = ["benches/callers/callers.c", file];
        run(
            format!("{tools}gcc"),
            &[
                &options[..],
                &words(&self.flags),
                &sources,
                &words(&self.companions),
            ]
            .concat(),
        )?;
        run(
            format!("{tools}objcopy"),
            &["--keep-global-symbol", name, &path],
        )?;
        Ok(object)
    }
}

pub fn random_inputs(length: usize) -> Vec<Input> {
    let mut generator = SmallRng::seed_from_u64(1);
    let mut random = || {
        let mut bytes = vec![0; length];
        generator.fill_bytes(&mut bytes);
        bytes
    };
    let mut inputs: Vec<Input> = (0..RANDOM_INPUTS)
        .map(|_| Input {
            scalar: random(),
            point: random(),
        })
        .collect();
    // The last one is timed, and Intel's cores spend a hundred cycles on each subnormal result.
    inputs.push(Input {
        scalar: 0.75f32.to_le_bytes().repeat(length / 4),
        point: random(),
    });
    inputs
}

/// The time of one function over another's, and both in words.
pub fn ratio(ours: &Calls, theirs: &Calls) -> Result<(f64, String)> {
    let (ours, theirs) = ours.timing.zip(theirs.timing).ok_or("there is no timing")?;
    let warning = if ours.is_disturbed || theirs.is_disturbed {
        " (on a shared core)"
    } else {
        ""
    };
    let median = ours.cycles * (1.0 + ours.spread) / (theirs.cycles * (1.0 + theirs.spread));
    let words = format!(
        "{:.0} / {:.0} cycles{warning}, median {median:.3}",
        ours.cycles, theirs.cycles
    );
    Ok((ours.cycles / theirs.cycles, words))
}

/// The scalar, point and result of RFC 7748, section 5.2.
const RFC_7748: [[&str; 3]; 2] = [
    [
        "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
        "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
        "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
    ],
    [
        "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
        "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
        "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
    ],
];

pub fn check_rfc_7748(build: &Build, symbol: &str) -> Result<()> {
    let inputs = RFC_7748.map(|[scalar, point, _]| Input {
        scalar: bytes(scalar),
        point: bytes(point),
    });
    let calls = call(build, &[symbol], 32, &inputs, &Options::default())?;
    match calls[0].outputs == RFC_7748.map(|[.., result]| bytes(result)) {
        true => Ok(()),
        false => Err("WRONG results on RFC 7748's vectors".into()),
    }
}

pub fn bytes(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).expect("the vectors are hex");
    (0..hex.len()).step_by(2).map(byte).collect()
}
