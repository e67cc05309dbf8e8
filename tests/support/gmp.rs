//! GMP's assembly, which `m4` prints.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use portwise_isa::Architecture;

use super::{Run, third_party};

/// What GMP's `configure` finds for any ELF target.
const SETTINGS: &str = "-DM4WRAP_SPURIOUS=no -DWANT_ASSERT=0 -DWANT_PROFILING=no \
    -DTEXT=.text -DDATA=.data -DLABEL_SUFFIX=: -DGLOBL=.globl -DGLOBL_ATTR= -DGSYM_PREFIX= \
    -DLSYM_PREFIX=.L -DW32=.long -DALIGN_FILL_0x90=no -DSIZEOF_UNSIGNED=4 -DGMP_NAIL_BITS=0 \
    -DSQR_TOOM2_THRESHOLD=32 -DLINUX=1 -DHAVE_COFF_TYPE=no";
/// The `config.m4` that each file includes. Some files include others, so it may be read twice.
const CONFIGURATION: &str = "ifdef(`configured',,`define(`configured')dnl
define(`RODATA',`.section .rodata')define(`TYPE',`.type $1,%$2')define(`SIZE',`.size $1,$2')dnl
include(CONFIG_TOP_SRCDIR/mpn/asm-defs.m4)include(CONFIG_TOP_SRCDIR/mpn/DEFINITIONS)')dnl
";

fn top() -> String {
    third_party("gmp-mpfr-sys", "gmp-6.3.0-c")
}

fn family(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::X86 => "x86_64",
        Architecture::Arm => "arm",
        Architecture::Aarch64 => "arm64",
    }
}

/// Where the sources for an architecture lie.
pub fn folder(architecture: Architecture) -> String {
    format!("{}/mpn/{}", top(), family(architecture))
}

/// What `m4` prints of one source, when that is built for `operation`.
pub fn assembly(architecture: Architecture, file: &str, operation: &str, scratch: &Path) -> String {
    let inside = scratch.join("mpn");
    fs::create_dir_all(&inside).expect("a folder");
    let m4 = m4(architecture, scratch).expect("a configuration");
    let printed = Command::new(&m4[0])
        .args(&m4[1..])
        .arg(format!("-DOPERATION_{operation}"))
        .arg(Path::new(&folder(architecture)).join(file))
        .current_dir(inside)
        .output();
    Run::from(printed.expect("m4 starts")).exits(0).stdout
}

/// Configures GMP in `scratch`, and returns the command that then works in any folder of that.
pub fn m4(architecture: Architecture, scratch: &Path) -> io::Result<Vec<String>> {
    let (top, folder, family) = (top(), folder(architecture), family(architecture));
    let bits = 8 * architecture.stack_pointer().bytes;
    let is_logarithmic = if architecture == Architecture::X86 {
        "no"
    } else {
        "yes"
    };
    let configuration = CONFIGURATION
        .replace(
            "CONFIG_TOP_SRCDIR/mpn/DEFINITIONS",
            &format!("`{folder}/{family}-defs.m4'"),
        )
        .replace(
            "CONFIG_TOP_SRCDIR/mpn/asm-defs.m4",
            &format!("`{top}/mpn/asm-defs.m4'"),
        );
    fs::write(scratch.join("config.m4"), configuration)?;
    let words = format!(
        "m4 {SETTINGS} -DGMP_LIMB_BITS={bits} -DGMP_NUMB_BITS={bits} -DALIGN_LOGARITHMIC={is_logarithmic}"
    );
    let words = words.split_whitespace().map(str::to_owned);
    Ok(words
        .chain([format!("-DCONFIG_TOP_SRCDIR=`{top}'")])
        .collect())
}

/// What a file is built as. Some serve several operations, and some are only parts of others.
pub fn operations(name: &str, text: &str) -> Vec<String> {
    let stem = name.rsplit('/').next().unwrap_or(name);
    let is_template = !text.contains("../config.m4") || stem.contains("lshC");
    if is_template || matches!(stem, "fat_entry" | "missing") {
        return Vec::new();
    }
    let listed = text
        .split_once("MULFUNC_PROLOGUE(")
        .and_then(|(_, rest)| rest.split_once(')'));
    let names = listed.map_or("", |(names, _)| names).split_whitespace();
    // An entry that takes a carry comes with the plain one.
    let names = names.filter(|name| !name.ends_with("_nc") && !name.ends_with("_1c"));
    let names: Vec<String> = names.map(|name| name.replacen("mpn_", "", 1)).collect();
    if names.is_empty() || names.iter().any(|name| name == stem) {
        return vec![stem.to_owned()];
    }
    names
}
