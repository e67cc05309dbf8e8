//! aws-lc's ML-KEM and ML-DSA under QEMU, with one of their files rescheduled.

use std::path::Path;

use crate::support::{Result, aws_lc, aws_lc_includes, files_under, run, s2n_bignum, text, words};

/// The library has to pass its known-answer tests, and to sign as it does with the `original` file.
pub fn check(original: &str, rewritten: &str, folder: &Path) -> Result<()> {
    let mut assembly = vec![aws_lc(
        "generated-src/linux-aarch64/crypto/fipsmodule/keccak1600-armv8.S",
    )];
    for keccak in ["sha3_keccak_f1600", "sha3_keccak4_f1600_alt"] {
        assembly.push(s2n_bignum(&format!("arm/sha3/{keccak}.S")));
    }
    for scheme in ["ml_kem/mlkem", "ml_dsa/mldsa"] {
        let sources = aws_lc(&format!("crypto/fipsmodule/{scheme}/native/aarch64/src"));
        assembly.extend(files_under(&sources, ".S")?);
    }
    assembly.retain(|it| it != original);
    let (program, library) = (text(&folder.join("lattices")), format!("-I{}", aws_lc("")));
    let signature = |file: &str| {
        let options = "-w -static -ffunction-sections -fdata-sections -Wl,--gc-sections";
        let mut arguments = Vec::from_iter(options.split(' '));
        arguments.extend([&library, "-o", &program, "benches/aarch64/lattices.c", file]);
        let includes = aws_lc_includes();
        run(
            "aarch64-linux-gnu-gcc",
            &[arguments, words(&includes), words(&assembly)].concat(),
        )?;
        Result::Ok(run("qemu-aarch64", &[&program])?.stdout)
    };
    match signature(rewritten)? == signature(original)? {
        true => Ok(()),
        false => Err("WRONG signature with ML-DSA-65".into()),
    }
}
