//! Options by which the user promises what the code does not show.

use clap::Args;
use portwise_isa::{Architecture, Declarations, Register, RegisterClass, Scratch, arm, x86};

use crate::error::{Error, Result};

/// Promises about each region. They are taken on trust: a false one can give wrong code.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Declarations (taken on trust)")]
pub struct DeclarationArgs {
    /// The only registers that are read after the region; `none` if there are none
    #[arg(long, value_name = "REG,...", value_delimiter = ',')]
    live_out: Option<Vec<String>>,

    /// Memory that is free to spill to, as a register and a range of offsets: `rdi:0..256`
    #[arg(long, value_name = "REG:FROM..TO")]
    scratch: Vec<String>,

    /// Pointers whose memory the region reaches in no other way, like C's `restrict`
    #[arg(long, value_name = "REG,...", value_delimiter = ',')]
    no_alias: Vec<String>,

    /// Allow instruction set extensions that the region does not use yet
    #[arg(long)]
    allow_new_extensions: bool,
}

impl DeclarationArgs {
    pub fn resolve(&self, architecture: Architecture) -> Result<Declarations> {
        let live_out = self.live_out.as_deref().map(|names| match names {
            [only] if only == "none" => Ok(Vec::new()),
            _ => registers("--live-out", names, architecture),
        });
        let no_alias = self
            .no_alias
            .iter()
            .map(|name| pointer("--no-alias", name, architecture));
        Ok(Declarations {
            live_out: live_out.transpose()?,
            scratch: self
                .scratch
                .iter()
                .map(|text| scratch(text, architecture))
                .collect::<Result<_>>()?,
            no_alias: no_alias.collect::<Result<_>>()?,
            allows_new_extensions: self.allow_new_extensions,
        })
    }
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

fn register(option: &str, name: &str, architecture: Architecture) -> Result<Register> {
    let bare = name.trim().trim_start_matches('%').to_ascii_lowercase();
    let found = match architecture {
        Architecture::X86 => x86::register_named(&bare),
        Architecture::Arm => {
            arm::register_named(&bare).filter(|register| register.class != RegisterClass::Other)
        }
    };
    found.ok_or_else(|| {
        Error::new(format!(
            "{option}: `{name}` is not a general or vector register"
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
