//! aws-lc's routines, rescheduled: those whose gain under SLOTHY is published, and those that SLOTHY has scheduled.

use std::path::Path;

use portwise_hardware::{Build, Options, call};
use portwise_isa::Architecture;
use portwise_models::Model;

use crate::routine::call::{Call, link};
use crate::support::original::{Original, check_rfc_7748, random_inputs};
use crate::support::{
    Result, aws_lc_includes, lattice_routine, line, number, regions, s2n_bignum, target, text,
    words,
};

/// The size of each argument in `callers.c`.
const BYTES: usize = 8192;
const TOOLS: &str = "aarch64-linux-gnu-";

pub struct Subject {
    /// Its name in `callers.c`.
    pub name: &'static str,
    file: &'static str,
    options: &'static str,
    /// Each core, with the published cycles before and after SLOTHY if those are known.
    pub cores: &'static [(&'static str, Option<[f64; 2]>)],
}

const LOOP: &str = "--no-alias=x0 --unroll=auto";
const SCHEDULED: &[(&str, Option<[f64; 2]>)] = &[("cortex-a53", None), ("cortex-a55", None)];

const fn scheduled(name: &'static str) -> Subject {
    Subject {
        name,
        file: name,
        options: "--no-alias=x0 --private-memory",
        cores: SCHEDULED,
    }
}

#[rustfmt::skip]
pub const SUBJECTS: [Subject; 10] = [
    Subject { name: "mldsa_poly_pointwise_montgomery", file: "mldsa_pointwise_montgomery", options: LOOP, cores: &[
        ("cortex-a55", Some([1292.0, 792.0])), ("cortex-a72", Some([599.0, 423.0])), ("neoverse-n1", Some([407.0, 401.0])),
        ("neoverse-v1", Some([252.0, 205.0])), ("neoverse-v2", Some([227.0, 192.0])),
    ] },
    Subject { name: "mldsa_polyvecl_pointwise_acc_montgomery_l4", file: "mldsa_polyvecl_pointwise_acc_montgomery_l4", options: LOOP, cores: &[
        ("cortex-a55", Some([2411.0, 1978.0])), ("cortex-a72", Some([1094.0, 945.0])), ("neoverse-n1", Some([792.0, 772.0])),
        ("neoverse-v1", Some([467.0, 418.0])), ("neoverse-v2", Some([426.0, 402.0])),
    ] },
    Subject { name: "mldsa_polyvecl_pointwise_acc_montgomery_l5", file: "mldsa_polyvecl_pointwise_acc_montgomery_l5", options: LOOP, cores: &[
        ("cortex-a55", Some([2795.0, 2383.0])), ("cortex-a72", Some([1277.0, 1119.0])), ("neoverse-n1", Some([920.0, 899.0])),
        ("neoverse-v1", Some([535.0, 484.0])), ("neoverse-v2", Some([491.0, 488.0])),
    ] },
    Subject { name: "mldsa_poly_decompose_88", file: "mldsa_poly_decompose_88", options: LOOP, cores: &[("neoverse-n1", Some([323.0, 298.0]))] },
    Subject { name: "mldsa_poly_decompose_32", file: "mldsa_poly_decompose_32", options: LOOP, cores: &[("neoverse-n1", Some([314.0, 298.0]))] },
    scheduled("mlkem_ntt"), scheduled("mlkem_intt"), scheduled("mldsa_ntt"), scheduled("mldsa_intt"),
    Subject { name: "s2n_x25519", file: "", options: "--loop=Lcurve25519_x25519_byte_scalarloop --private-memory", cores: SCHEDULED },
];

impl Subject {
    fn is_x25519(&self) -> bool {
        self.file.is_empty()
    }

    pub fn row(
        &self,
        core: &str,
        published: Option<[f64; 2]>,
        folder: &Path,
        time: &str,
    ) -> Result<()> {
        let original = Original {
            flags: aws_lc_includes().into(),
            ..Original::alone(match self.is_x25519() {
                true => s2n_bignum("arm/curve25519/curve25519_x25519_byte.S"),
                false => lattice_routine(self.file),
            })
        };
        let output = text(&folder.join("rescheduled.S"));
        let mut command = vec![
            "schedule",
            &original.file,
            "-o",
            &output,
            "--no-hints",
            "--cpu",
            core,
            "--time",
            time,
        ];
        command.extend(self.options.split(' ').chain(words(&original.flags)));
        let loops = regions(&command)?;
        let sum = |field| {
            loops
                .iter()
                .map(|it| number(it, field))
                .sum::<Result<f64>>()
        };
        let (before, after) = (sum("cycles_before")?, sum("cycles_after")?);
        self.check(&original, &output, folder)?;

        let model = Model::load(core)?;
        let [old, new] = [&original.file, &output].map(|file| self.call(file, &original.flags));
        let whole = new.cycles(&model) / old.cycles(&model);
        let by_llvm_mca =
            new.cycles_by_llvm_mca(&model, folder) / old.cycles_by_llvm_mca(&model, folder);
        let ratio = after / before;
        let goal = match published {
            Some([before, after]) => {
                target(format!("{:.2}", after / before), ratio <= after / before)
            }
            None => target("< 1", ratio < 1.0 && by_llvm_mca <= 1.0),
        };
        let name = self.name.rsplit("wise_").next().unwrap_or(self.name);
        line(
            &format!("{name}, {core}"),
            "predicted",
            &format!("{ratio:.3}"),
            &goal,
            &format!(
                "loops {after:.1} / {before:.1}; whole call {whole:.3}, by llvm-mca {by_llvm_mca:.3}"
            ),
        );
        Ok(())
    }

    fn call(&self, file: &str, flags: &[String]) -> Call {
        let entry = match self.is_x25519() {
            true => "curve25519_x25519_byte".to_owned(),
            false => format!("{}_aarch64_asm", self.name),
        };
        let mut program = link(&[file.to_owned()], flags, &entry);
        Call::of(&mut program, &format!("{entry} p p p"), 0).shortened()
    }

    /// Runs both versions under QEMU.
    fn check(&self, original: &Original, rewritten: &str, folder: &Path) -> Result<()> {
        let build = Build {
            architecture: Architecture::Aarch64,
            sources: vec![
                original.object(rewritten, self.name, "after", folder, TOOLS)?,
                original.object(&original.file, self.name, "before", folder, TOOLS)?,
            ],
            flags: Vec::new(),
        };
        match self.is_x25519() {
            true => check_rfc_7748(&build, "after")?,
            false => crate::lattices::check(&original.file, rewritten, folder)?,
        }
        let calls = call(
            &build,
            &["after", "before"],
            BYTES,
            &random_inputs(BYTES),
            &Options::default(),
        )?;
        match calls[0].outputs == calls[1].outputs && calls[0].outputs[0] != calls[0].outputs[1] {
            true => Ok(()),
            false => Err("WRONG results on random inputs".into()),
        }
    }
}
