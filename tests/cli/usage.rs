//! Help, version, completions and bad usage.

use crate::support::portwise;

#[test]
fn version_names_the_program() {
    let expected = concat!("portwise ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(portwise(["--version"]).exits(0).stdout, expected);
}

#[test]
fn a_misspelt_command_gets_the_nearest() {
    let run = portwise(["completoins"]).exits(2);
    assert!(run.stderr.contains("'completions'"), "{}", run.stderr);
}

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish"] {
        let script = portwise(["completions", shell]).exits(0).stdout;
        assert!(script.contains("completions"), "{shell}");
    }
}
