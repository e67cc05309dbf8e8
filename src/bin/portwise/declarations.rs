//! Options by which the user promises what the code does not show.

use clap::Args;
use portwise::Declared;

/// Promises about the code. They are taken on trust: a false one can give wrong code.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Declarations (taken on trust)")]
pub struct DeclarationArgs {
    /// No other thread, signal handler or device uses the memory while the code runs
    #[arg(long)]
    private_memory: bool,

    /// The 128 bytes below the stack pointer are safe to spill to, as in System V user code
    #[arg(long)]
    red_zone: bool,

    /// The calling convention of the global functions: sysv, windows, aapcs, aapcs-vfp, aapcs64 or aapcs64-vector
    /// [default: each that a function's code allows]
    #[arg(long, value_name = "NAME")]
    abi: Option<String>,

    /// The only registers in which the global functions return a result
    #[arg(long, value_name = "none|REG,...", value_delimiter = ',')]
    returns: Option<Vec<String>>,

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
    pub fn declared(&self) -> Declared {
        let mut declared = Declared::default();
        declared.private_memory = self.private_memory;
        declared.red_zone = self.red_zone;
        declared.abi.clone_from(&self.abi);
        declared.returns.clone_from(&self.returns);
        declared.live_out.clone_from(&self.live_out);
        declared.scratch.clone_from(&self.scratch);
        declared.no_alias.clone_from(&self.no_alias);
        declared.allow_new_extensions = self.allow_new_extensions;
        declared
    }
}
