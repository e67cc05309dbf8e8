//! The top of the command line.

use std::ffi::OsString;

use clap::Parser;

use crate::commands::Command;

const EXAMPLES: &str = "\
Examples:
  portwise predict loop.s --cpu haswell    cycles per iteration, and why
  portwise schedule loop.s -o faster.s     write the file again with a faster loop
  portwise verify loop.s faster.s          prove that the two compute the same
  portwise measure faster.s                time the loop on this machine

Exit codes: 0 done or equivalent, 1 different or a check failed, 2 bad input, 3 undecided.";

/// Predict, reschedule, verify and measure hot loops in x86-64, AArch64 and ARMv7 assembly
#[derive(Debug, Parser)]
#[command(name = "portwise", bin_name = "portwise", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The command that the user asked for. Bad usage ends the process with status 2.
pub fn parse() -> Command {
    Cli::parse_from(with_two_dashes(std::env::args_os())).command
}

/// Gives a second dash to long options written with one, as llvm-mca's and uiCA's are.
fn with_two_dashes(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut options_ended = false;
    arguments.map(move |argument| {
        options_ended |= argument == "--";
        match argument.to_str() {
            Some(text) if !options_ended && is_long_with_one_dash(text) => {
                format!("-{text}").into()
            }
            _ => argument,
        }
    })
}

/// Our short options with a value attached, `-DNAME`, `-Ifolder` and `-ofile`, are not.
fn is_long_with_one_dash(argument: &str) -> bool {
    let name = argument
        .split('=')
        .next()
        .and_then(|name| name.strip_prefix('-'));
    name.is_some_and(|name| {
        name.len() > 2
            && !name.starts_with(['-', 'o'])
            && name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    })
}
