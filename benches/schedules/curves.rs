//! The Curve25519 kernels, measured beside libsodium and predicted on the papers' cores.

use std::path::Path;
use std::time::Duration;

use portwise_hardware::{Build, Input, Options, call};
use portwise_isa::Architecture;
use portwise_kernels::{Interface, Operation};

use crate::support::original::ratio;
use crate::support::{
    Result, Rows, aws_lc_includes, emit, libsodium_archive, line, number, region, root, s2n_bignum,
    target, text,
};

/// A function of a kernel, the one in `benches/callers` or libsodium that does the same, and the
/// most that the ratio of their times should be for each secret.
struct Rival {
    suffix: &'static str,
    theirs: &'static str,
    target: Option<f64>,
}

const fn x25519(target: Option<f64>) -> Rival {
    Rival {
        suffix: "",
        theirs: "crypto_scalarmult_curve25519",
        target,
    }
}

const BASE: Rival = Rival {
    suffix: "",
    theirs: "sodium_base",
    target: None,
};
const DOUBLE_SCALAR: Rival = Rival {
    suffix: "_double_scalar",
    theirs: "sodium_double_scalar",
    target: Some(0.75),
};
const S2N: &str = "curve25519_x25519_byte";

const fn s2n(target: Option<f64>) -> Rival {
    Rival {
        suffix: "",
        theirs: S2N,
        target,
    }
}

const MEASURED: [(&str, &[Rival]); 7] = [
    ("x25519-avx2", &[x25519(None), s2n(Some(0.8))]),
    ("x25519-adx", &[x25519(None), s2n(None)]),
    ("x25519-avx", &[x25519(Some(0.97))]),
    ("x25519-4x1", &[x25519(Some(0.45))]),
    ("x25519-radix51", &[x25519(None)]),
    ("ed25519-base-4x1", &[BASE]),
    ("ed25519-avx", &[BASE, DOUBLE_SCALAR]),
];

pub fn rows(rows: &mut Rows, time: &str) {
    for (kernel, rivals) in MEASURED {
        rows.run(&format!("curves-{kernel}"), |folder| {
            emit(kernel, folder, &["--time", time, "--measure"])?;
            rivals
                .iter()
                .try_for_each(|rival| rival.row(kernel, folder))
        });
    }
    let ladder = portwise_kernels::find("x25519-4x1").expect("it is built in");
    rows.run("curves-model-ladder", |folder| {
        let program = ladder
            .build(&ladder.options("")?)?
            .routines
            .remove(0)
            .program;
        predicted(
            "x25519-4x1, step",
            &program,
            ("haswell", [1000, 1118]),
            folder,
            time,
        )
    });
    rows.run("curves-model-addition", |folder| {
        let program = Operation::FourWayPointAddition.program();
        predicted(
            "ed25519-base-4x1, point addition",
            &program,
            ("haswell", [965, 965]),
            folder,
            time,
        )
    });
    rows.run("curves-model-product", |folder| {
        let program = Operation::OneWayProduct { is_carried: true }.program();
        predicted(
            "x25519-radix51, one product",
            &program,
            ("sandybridge", [68, 68]),
            folder,
            time,
        )
    });
}

fn predicted(
    what: &str,
    program: &portwise_isa::Program,
    (cpu, [most, published]): (&str, [u32; 2]),
    folder: &Path,
    time: &str,
) -> Result<()> {
    let (source, output) = (
        text(&folder.join("loop.s")),
        text(&folder.join("scheduled.S")),
    );
    std::fs::write(&source, portwise_asm::kernel_text(program))?;
    let found = region(&[
        "schedule", &source, "-o", &output, "--cpu", cpu, "--time", time,
    ])?;
    let cycles = number(&found, "cycles_after")?;
    let (result, comparison) = (format!("{cycles:.1}"), format!("{published} (published)"));
    line(
        &format!("{what}, {cpu}"),
        "predicted",
        &result,
        &target(most, cycles <= most.into()),
        &comparison,
    );
    Ok(())
}

impl Rival {
    fn row(&self, kernel: &str, folder: &Path) -> Result<()> {
        let definition = portwise_kernels::find(kernel).ok_or("there is no such kernel")?;
        let mut companions = definition.interface.companions.iter();
        let companion = companions.find(|companion| companion.suffix == self.suffix);
        let interface = companion.map_or(definition.interface, |companion| &companion.interface);

        let mut build = Build::folder(folder, Architecture::X86)?;
        let callers =
            ["x25519.c", "ed25519.c"].map(|name| root().join("benches/callers").join(name));
        build
            .sources
            .extend(callers.into_iter().chain([libsodium_archive().into()]));
        build
            .sources
            .push(s2n_bignum("x86_att/curve25519/curve25519_x25519.S").into());
        build.flags.extend(aws_lc_includes());
        let symbols = [&(definition.entry_point() + self.suffix), self.theirs];
        let options = Options {
            time: Duration::from_secs(2),
            runner: None,
        };
        let calls = call(
            &build,
            &symbols,
            interface.result_bytes,
            &[input(interface)],
            &options,
        )?;
        if calls[0].outputs[0][..32] != calls[1].outputs[0][..32] {
            return Err("WRONG: the result differs from the other library's".into());
        }

        let (whole, cycles) = ratio(&calls[0], &calls[1])?;
        let each = whole / (interface.result_bytes / 32) as f64;
        let goal = self
            .target
            .map_or(String::new(), |most| target(most, each <= most));
        let rival = if self.theirs == S2N {
            "s2n-bignum"
        } else {
            "libsodium"
        };
        let what = format!("{kernel}{}, over {rival}", self.suffix.replace('_', " "));
        line(&what, "measured", &format!("{each:.3}"), &goal, &cycles);
        Ok(())
    }
}

/// Scalars below `2^252`, as in a signature: libsodium's Ed25519 takes none of 256 bits.
fn input(interface: &Interface) -> Input {
    let mut vector = interface.fresh_vector(0);
    for scalar in vector.scalar.chunks_mut(32) {
        scalar[31] &= 15;
    }
    Input {
        scalar: vector.scalar,
        point: vector.point,
    }
}
