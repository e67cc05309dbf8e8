//! What the user promises that the code does not show, as they write it.

use std::fmt;
use std::path::Path;

use portwise_isa::{
    Architecture, Chain, Convention, Declarations, Promises, Register, RegisterClass, Scratch,
};

use crate::error::{Error, Result};
use crate::particulars;

/// How a written file's comment starts.
const RECORD: &str = "scheduled with ";

/// Promises about the code. They are taken on trust: a false one can give wrong code.
/// Each field is the option of the same name, and registers go by their names in assembly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declared {
    /// No other thread, signal handler or device uses the memory while the code runs.
    pub private_memory: bool,
    /// The 128 bytes below the stack pointer are safe to spill to.
    pub red_zone: bool,
    /// The calling convention of the global functions: `sysv`, `windows`, `aapcs`, `aapcs-vfp`,
    /// `aapcs64` or `aapcs64-vector`.
    pub abi: Option<String>,
    /// The only registers in which the global functions return a result.
    pub returns: Option<Vec<String>>,
    /// The only registers that are read after the region.
    pub live_out: Option<Vec<String>>,
    /// Memory that is free to spill to, each range like `rdi:0..256`.
    pub scratch: Vec<String>,
    /// Pointers whose memory the region reaches in no other way, like C's `restrict`.
    pub no_alias: Vec<String>,
    /// The code may come to use instruction set extensions that the region does not use yet.
    pub allow_new_extensions: bool,
}

impl Declared {
    pub(crate) fn resolve(&self, architecture: Architecture) -> Result<Promises> {
        let list = |option, names: &Option<Vec<String>>| {
            let resolved = names.as_deref().map(|names| match names {
                [only] if only == "none" => Ok(Vec::new()),
                _ => registers(option, names, architecture),
            });
            resolved.transpose()
        };
        let no_alias = self
            .no_alias
            .iter()
            .map(|name| pointer("--no-alias", name, architecture));
        let scratch = self.scratch.iter().map(|text| scratch(text, architecture));
        let mut promises = Promises::from(Declarations {
            live_out: list("--live-out", &self.live_out)?,
            scratch: scratch.collect::<Result<_>>()?,
            no_alias: no_alias.collect::<Result<_>>()?,
            allows_new_extensions: self.allow_new_extensions,
        });
        promises.private_memory = self.private_memory;
        promises.red_zone = self.red_zone;
        promises.convention = self
            .abi
            .as_deref()
            .map(|it| convention(it, architecture))
            .transpose()?;
        promises.returns = list("--returns", &self.returns)?;
        Ok(promises)
    }

    /// A kernel's memory is private anyway; anything else it declares in its own text.
    pub(crate) fn check_for_kernel(&self, file: &Path, reserved: &[String]) -> Result<()> {
        let harmless = Self {
            private_memory: self.private_memory,
            red_zone: self.red_zone,
            ..Self::default()
        };
        if *self == harmless && reserved.is_empty() {
            return Ok(());
        }
        let cause = "a kernel declares what it needs in its own text, not by options";
        Err(Error::in_file(file, cause))
    }

    /// The comment for a file that was scheduled under these promises, unless there are none.
    pub(crate) fn record(&self) -> Option<String> {
        (*self != Self::default()).then(|| format!("{RECORD}{self}"))
    }

    /// These promises, and those in any records among `comments`.
    pub(crate) fn with_recorded(&self, comments: &[&str]) -> Self {
        let mut all = self.clone();
        for record in comments.iter().filter_map(|it| it.strip_prefix(RECORD)) {
            let mut words = record.split_whitespace();
            while let Some(option) = words.next() {
                let mut value = || words.next().unwrap_or_default().to_owned();
                let list = |text: String| text.split(',').map(str::to_owned).collect::<Vec<_>>();
                match option {
                    "--private-memory" => all.private_memory = true,
                    "--red-zone" => all.red_zone = true,
                    "--abi" => all.abi = Some(value()),
                    "--returns" => all.returns = Some(list(value())),
                    "--live-out" => all.live_out = Some(list(value())),
                    "--scratch" => all.scratch.push(value()),
                    "--no-alias" => all.no_alias.extend(list(value())),
                    "--allow-new-extensions" => all.allow_new_extensions = true,
                    _ => {}
                }
            }
        }
        all
    }
}

/// As options of the command line.
impl fmt::Display for Declared {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = |option: &str, is_set: bool| is_set.then(|| option.to_owned());
        let valued = |option: &str, values: &[String]| {
            let joined = values.join(",").replace(char::is_whitespace, "");
            format!(
                "{option} {}",
                if joined.is_empty() { "none" } else { &joined }
            )
        };
        let options = [
            flag("--private-memory", self.private_memory),
            flag("--red-zone", self.red_zone),
            self.abi.as_ref().map(|it| format!("--abi {it}")),
            self.returns.as_deref().map(|it| valued("--returns", it)),
            self.live_out.as_deref().map(|it| valued("--live-out", it)),
            (!self.no_alias.is_empty()).then(|| valued("--no-alias", &self.no_alias)),
            flag("--allow-new-extensions", self.allow_new_extensions),
        ];
        let scratch = self.scratch.chunks(1).map(|it| valued("--scratch", it));
        let options: Vec<_> = options.into_iter().flatten().chain(scratch).collect();
        formatter.write_str(&options.join(" "))
    }
}

fn convention(name: &str, architecture: Architecture) -> Result<Convention> {
    Convention::named(architecture, &name.to_ascii_lowercase()).ok_or_else(|| {
        let known: Vec<_> = architecture
            .instruction_set()
            .conventions
            .iter()
            .map(|it| it.name())
            .collect();
        Error::new(format!(
            "--abi: `{name}` is no calling convention of this code's architecture"
        ))
        .help(format!("choose {}", known.join(" or ")))
    })
}

/// The registers that `option` names.
pub fn registers(
    option: &str,
    names: &[String],
    architecture: Architecture,
) -> Result<Vec<Register>> {
    names
        .iter()
        .map(|name| register(option, name, architecture))
        .collect()
}

/// Each is `OUT:IN`.
pub fn chains(pairs: &[String], architecture: Architecture) -> Result<Vec<Chain>> {
    let chain = |pair: &String| {
        let malformed = || {
            Error::new(format!(
                "--chain: `{pair}` is not two registers of one kind, as in `rdi:rsi`"
            ))
        };
        let (result, operand) = pair.split_once(':').ok_or_else(malformed)?;
        let [result, operand] = [result, operand].map(|it| register("--chain", it, architecture));
        let (result, operand) = (result?, operand?);
        let file = architecture.instruction_set().file(result.class);
        let file = file
            .filter(|_| result.class == operand.class)
            .ok_or_else(malformed)?;
        Ok(Chain::new(
            result.view(0, file.bytes),
            operand.view(0, file.bytes),
        ))
    };
    pairs.iter().map(chain).collect()
}

fn register(option: &str, name: &str, architecture: Architecture) -> Result<Register> {
    let bare = name.trim().trim_start_matches('%').to_ascii_lowercase();
    let found = (particulars::of(architecture).register_named)(&bare);
    found.ok_or_else(|| {
        Error::new(format!(
            "{option}: `{name}` is not a general or vector register, nor a mask"
        ))
    })
}

fn pointer(option: &str, name: &str, architecture: Architecture) -> Result<Register> {
    let found = register(option, name, architecture)?;
    if found.class == RegisterClass::General
        && found.bytes == architecture.register_bytes(found.class)
    {
        Ok(found)
    } else {
        Err(Error::new(format!(
            "{option}: `{name}` cannot hold a pointer"
        )))
    }
}

fn scratch(text: &str, architecture: Architecture) -> Result<Scratch> {
    let parse = || {
        let (base, offsets) = text.split_once(':')?;
        let (from, to) = offsets.split_once("..")?;
        let offsets =
            i64::from(from.trim().parse::<i32>().ok()?)..i64::from(to.trim().parse::<i32>().ok()?);
        (!offsets.is_empty()).then_some((base, offsets))
    };
    let (base, offsets) = parse().ok_or_else(|| {
        Error::new(format!(
            "--scratch: `{text}` is not a register and a range of bytes"
        ))
        .help("write it like `rdi:0..256`")
    })?;
    Ok(Scratch {
        base: pointer("--scratch", base, architecture)?,
        offsets,
    })
}
