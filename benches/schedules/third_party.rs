//! Loops that nobody here scheduled: each is rewritten, built in place of its original, checked
//! for identical results, and timed against it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use portwise_hardware::{Build, Options, call};
use portwise_isa::Architecture;

use crate::support::original::{Original, random_inputs, ratio};
use crate::support::{
    Result, aws_lc, aws_lc_includes, compiled, line, run, sandy2x_ladder, target, text, third_party,
};

enum Source {
    Sandy2x,
    /// A file in ring's `pregenerated` folder.
    Ring(&'static str),
    Compiler,
    /// The loops of `tests/cases/compiled`.
    Ordinary,
    Blake3,
    /// A scheme's folder in aws-lc, and a file of it.
    Lattice(&'static str, &'static str),
}

pub struct Loop {
    /// The function in `callers.c` that reaches it.
    pub caller: &'static str,
    source: Source,
    /// The selection, and the declarations that are true of it.
    options: &'static str,
}

const TRANSFORM: &str = "--no-alias=rdi --private-memory --red-zone --abi=sysv --returns=none";

#[rustfmt::skip]
pub const LOOPS: [Loop; 19] = [
    Loop { caller: "sandy2x", source: Source::Sandy2x, options: "--loop=._ladder_loop" },
    Loop { caller: "chacha20_scalar", source: Source::Ring("chacha-x86_64"), options: "--loop=.Loop" },
    Loop { caller: "chacha20_avx2", source: Source::Ring("chacha-x86_64"), options: "--loop=.Loop8x" },
    Loop { caller: "poly1305", source: Source::Ring("chacha20_poly1305_x86_64"), options: "--loop=.Lhash_ad_loop" },
    Loop { caller: "chacha20_poly1305", source: Source::Ring("chacha20_poly1305_x86_64"), options: "--loop=.Lseal_avx2_main_loop_rounds" },
    Loop { caller: "sha512_scalar", source: Source::Ring("sha512-x86_64"), options: "--loop=.Lrounds_16_xx" },
    Loop { caller: "sha512_avx", source: Source::Ring("sha512-x86_64"), options: "--loop=.Lavx_00_47" },
    Loop { caller: "montgomery", source: Source::Ring("x86_64-mont"), options: "--loop=.Lmulx4x_inner" },
    Loop { caller: "siphash", source: Source::Compiler, options: "--symbol=mix_words" },
    Loop { caller: "squarings", source: Source::Compiler, options: "--symbol=square_limbs" },
    Loop { caller: "ordinary_exponential", source: Source::Ordinary, options: "--symbol=exponential --unroll=auto --no-alias=rdi" },
    Loop { caller: "ordinary_polynomial", source: Source::Ordinary, options: "--symbol=polynomial --unroll=auto --no-alias=rdi" },
    Loop { caller: "ordinary_inverse_root", source: Source::Ordinary, options: "--symbol=inverse_root --unroll=auto --no-alias=rdi" },
    Loop { caller: "ordinary_scramble", source: Source::Ordinary, options: "--symbol=scramble --unroll=auto --no-alias=rdi" },
    Loop { caller: "blake3", source: Source::Blake3, options: "--private-memory --red-zone --abi=sysv --returns=none" },
    Loop { caller: "mlkem_ntt", source: Source::Lattice("ml_kem/mlkem", "mlkem_ntt"), options: TRANSFORM },
    Loop { caller: "mlkem_intt", source: Source::Lattice("ml_kem/mlkem", "mlkem_intt"), options: TRANSFORM },
    Loop { caller: "mldsa_ntt", source: Source::Lattice("ml_dsa/mldsa", "mldsa_ntt"), options: TRANSFORM },
    Loop { caller: "mldsa_intt", source: Source::Lattice("ml_dsa/mldsa", "mldsa_intt"), options: TRANSFORM },
];

impl Loop {
    /// The size of each argument in `callers.c`.
    fn bytes(&self) -> usize {
        match self.source {
            Source::Ordinary | Source::Blake3 | Source::Lattice(..) => 8192,
            _ => 2048,
        }
    }

    fn original(&self, folder: &Path) -> Result<Original> {
        Ok(match self.source {
            Source::Sandy2x => {
                let file = sandy2x_ladder();
                let home = text(
                    Path::new(&file)
                        .parent()
                        .ok_or("the ladder has no folder")?,
                );
                Original {
                    companions: vec![with_constants(folder)?],
                    flags: vec!["-DIN_SANDY2X".to_owned(), format!("-I{home}")],
                    file,
                }
            }
            Source::Ring(name) => {
                let mut original = Original::of_ring(&format!("pregenerated/{name}-elf.S"));
                if name == "x86_64-mont" {
                    (original.companions)
                        .push(third_party("ring", "pregenerated/x86_64-mont5-elf.S"));
                }
                original
            }
            Source::Compiler => Original::alone(compiled(
                "compiled.c",
                folder,
                &["-O2", "-march=x86-64-v3"],
            )?),
            Source::Ordinary => {
                let file = text(&folder.join("loops.s"));
                run(
                    "gcc",
                    &[
                        "-O2",
                        "-g",
                        "-march=haswell",
                        "-S",
                        "tests/cases/compiled/loops.c",
                        "-o",
                        &file,
                    ],
                )?;
                Original::alone(file)
            }
            Source::Blake3 => Original::alone(third_party("blake3", "c/blake3_avx2_x86-64_unix.S")),
            Source::Lattice(scheme, name) => Original {
                flags: aws_lc_includes().into(),
                ..Original::alone(aws_lc(&format!(
                    "crypto/fipsmodule/{scheme}/native/x86_64/src/{name}_avx2_asm.S"
                )))
            },
        })
    }

    pub fn row(&self, folder: &Path, time: &str) -> Result<()> {
        /// Two builds of the same code measure within this of each other.
        const NOISE: f64 = 0.005;
        let original = self.original(folder)?;
        let options = self
            .options
            .split(' ')
            .chain(["--time", time, "--measure", "--no-hints"]);
        let (rewritten, before, after) = original.rescheduled(folder, &Vec::from_iter(options))?;
        let build = Build {
            architecture: Architecture::X86,
            sources: vec![
                original.object(&rewritten, self.caller, "after", folder, "")?,
                original.object(&original.file, self.caller, "before", folder, "")?,
            ],
            flags: Vec::new(),
        };
        let options = Options {
            time: Duration::from_secs(1),
            runner: None,
        };
        let calls = call(
            &build,
            &["after", "before"],
            self.bytes(),
            &random_inputs(self.bytes()),
            &options,
        )?;
        if calls[0].outputs != calls[1].outputs {
            return Err("WRONG results on random inputs".into());
        }
        if calls[0].outputs[0] == calls[0].outputs[1] {
            return Err("the results do not depend on the inputs".into());
        }
        let (ratio, cycles) = ratio(&calls[0], &calls[1])?;
        let goal = match self.source {
            Source::Sandy2x | Source::Blake3 | Source::Lattice(..) => target(0.93, ratio <= 0.93),
            Source::Ordinary => target(0.78, ratio <= 0.78),
            _ => target(1, ratio <= 1.0 + NOISE),
        };
        let what = format!("{}, whole call, over the original", self.caller);
        let comparison = format!("{cycles}; loop predicted {after:.1} / {before:.1}");
        line(
            &what,
            "measured",
            &format!("{ratio:.3}"),
            &goal,
            &comparison,
        );
        Ok(())
    }
}

/// Sandy2x's constants are local to the file that includes them, so this one exports them.
fn with_constants(folder: &Path) -> Result<String> {
    let names = "v0_0, v1_0, v2_1, v9_0, v9_9, v19_19, v38_1, v38_38, v121666_121666, m25, m26, subc0, subc2";
    let file = folder.join("constants.S");
    fs::write(&file, format!("#include \"consts.S\"\n.globl {names}\n"))?;
    Ok(text(&file))
}

pub fn neon_row(folder: &Path, time: &str) -> Result<()> {
    const TARGET: f64 = 0.89;
    let original = Original::of_ring("crypto/curve25519/asm/x25519-asm-arm.S");
    let (rewritten, before, after) = original.rescheduled(
        folder,
        &[
            "--loop=._mainloop",
            "--cpu=cortex-a8",
            "--no-hints",
            "--time",
            time,
        ],
    )?;
    let build = Build {
        architecture: Architecture::Arm,
        sources: vec![original.object(
            &rewritten,
            "x25519_neon",
            "after",
            folder,
            "arm-linux-gnueabihf-",
        )?],
        flags: Vec::new(),
    };
    crate::support::original::check_rfc_7748(&build, "after")?;
    let (what, ratio) = ("ring's NEON X25519 loop, cortex-a8 model", after / before);
    let comparison = format!("{after:.1} / {before:.1} cycles; passes RFC 7748");
    line(
        what,
        "predicted",
        &format!("{ratio:.3}"),
        &target(TARGET, ratio <= TARGET),
        &comparison,
    );
    Ok(())
}
