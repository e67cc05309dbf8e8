//! What a kernel is, before and after it is built.

use portwise_isa::contract::Contract;
use portwise_isa::{Architecture, Program};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::{Choice, Error, Options, Preset};

/// A built-in kernel and the ways to build it.
#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub architecture: Architecture,
    /// The oldest modelled core that runs it.
    pub cpu: &'static str,
    pub interface: &'static Interface,
    pub choices: &'static [Choice],
    pub presets: &'static [Preset],
    /// The settings that are worth scheduling, the most promising first.
    pub(crate) candidates: &'static [&'static str],
    pub(crate) build: fn(&Definition, &Options) -> Result<Kernel, Error>,
}

impl Definition {
    /// The C function `int f(unsigned char *q, const unsigned char *n, const unsigned char *p)`.
    pub fn entry_point(&self) -> String {
        format!("portwise_{}", self.name.replace('-', "_"))
    }

    /// The defaults, changed from left to right by comma-separated presets and `choice=value` pairs.
    pub fn options(&self, settings: &str) -> Result<Options, Error> {
        Options::parse(self.choices, self.presets, settings)
    }

    /// Every combination of choices, including those that [`Self::build`] refuses.
    pub fn all_options(&self) -> Vec<Options> {
        Options::all(self.choices)
    }

    /// The option sets worth searching, the most promising first, each changed by `settings`.
    pub fn candidates(&self, settings: &str) -> Result<Vec<Options>, Error> {
        let mut candidates = Vec::new();
        for candidate in self.candidates {
            let options = self.options(&format!("{candidate},{settings}"))?;
            if !candidates.contains(&options) {
                candidates.push(options);
            }
        }
        Ok(candidates)
    }

    pub fn build(&self, options: &Options) -> Result<Kernel, Error> {
        let mut kernel = (self.build)(self, options)?;
        let spill_bytes = crate::entry::most_spill_bytes(&kernel.routines);
        let entry = self.entry_file(&kernel.routines, spill_bytes);
        kernel.sources.push(entry);
        Ok(kernel)
    }

    /// The header `NAME.h` that declares the entry point.
    pub(crate) fn header(&self) -> SourceFile {
        let (entry, interface) = (self.entry_point(), self.interface);
        let declare = |name: &str| {
            format!("int {name}(unsigned char *q, const unsigned char *n, const unsigned char *p);")
        };
        let point = match interface.point_bytes {
            0 => ", and ignores p".to_owned(),
            bytes => format!(" and the {bytes} bytes at p"),
        };
        let mut declarations = declare(&entry);
        for companion in interface.companions {
            let declaration = declare(&format!("{entry}{}", companion.suffix));
            declarations += &format!("\n\n/* {}. */\n{declaration}", companion.summary);
        }
        let text = format!(
            "#ifndef {guard}\n#define {guard}\n\n\
             #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n\
             /* {}.\n   Writes {} bytes to q from the {} secret bytes at n{point}. Returns 0.\n   \
             Clears the stack and the registers that it used. */\n\
             {declarations}\n\n\
             /* Returns 1 if this processor can run the above, and else 0. It is slow: ask once. */\n\
             int {}(void);\n\n\
             #ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
            self.summary,
            interface.result_bytes,
            interface.scalar_bytes,
            self.support_test(),
            guard = format_args!("{}_H", entry.to_uppercase()),
        );
        SourceFile::new(&format!("{entry}.h"), text)
    }
}

/// The function that a kernel computes, and how to check it.
#[derive(Debug)]
pub struct Interface {
    pub result_bytes: usize,
    pub scalar_bytes: usize,
    pub point_bytes: usize,
    /// Vectors from an independent source: scalar, point and result in hex, tab-separated.
    pub(crate) known: &'static str,
    /// A random case, with its result from plain arithmetic.
    pub(crate) fresh: fn(&mut SmallRng) -> Vector,
    pub companions: &'static [Companion],
}

/// A further function of a kernel, of the entry point's form, whose arguments are all public.
#[derive(Debug)]
pub struct Companion {
    /// What its name adds to the entry point's.
    pub suffix: &'static str,
    pub summary: &'static str,
    pub interface: Interface,
}

impl Interface {
    /// The vectors that are built in. A kernel that takes several cases at once gets each in
    /// every position.
    pub fn known_vectors(&self) -> Vec<Vector> {
        let cases = self.known.lines().map(Vector::parse);
        let cases: Vec<_> = cases
            .collect::<Option<_>>()
            .expect("built-in vectors are well formed");
        let batch = |first: usize| {
            let at_once = self.result_bytes / cases[first].result.len();
            Vector::join(cases.iter().cycle().skip(first).take(at_once).cloned())
        };
        (0..cases.len()).map(batch).collect()
    }

    /// The random vector that `seed` stands for.
    pub fn fresh_vector(&self, seed: u64) -> Vector {
        (self.fresh)(&mut SmallRng::seed_from_u64(seed))
    }
}

/// Inputs and the right result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vector {
    pub scalar: Vec<u8>,
    pub point: Vec<u8>,
    pub result: Vec<u8>,
}

impl Vector {
    /// Several cases back to back, for a kernel that takes them at once.
    pub fn join(cases: impl IntoIterator<Item = Self>) -> Self {
        let mut joined = Self::default();
        for case in cases {
            joined.scalar.extend(case.scalar);
            joined.point.extend(case.point);
            joined.result.extend(case.result);
        }
        joined
    }

    /// Reads three fields of hex: scalar, point and result. An empty field is written `-`.
    pub fn parse(line: &str) -> Option<Self> {
        let fields = line.split_whitespace().map(from_hex);
        let [scalar, point, result] = fields.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Self {
            scalar,
            point,
            result,
        })
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let digits = if text == "-" { "" } else { text };
    let pairs = digits.as_bytes().chunks(2);
    pairs
        .map(|pair| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8))
        .collect()
}

/// A complete function: its hot loops, and the C around them.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The hottest first.
    pub routines: Vec<Routine>,
    pub sources: Vec<SourceFile>,
}

/// One assembly file's worth of a kernel.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The file that it is emitted as, such as `ladder.S`.
    pub file: &'static str,
    pub program: Program,
    /// How often the step runs in one call of the entry point.
    pub passes: u32,
    pub contract: Contract,
}

/// A C file or header.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

impl SourceFile {
    pub(crate) fn new(name: &str, text: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            text: text.into(),
        }
    }
}
