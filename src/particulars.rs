//! The little that the library needs to know of each instruction set, beyond what `isa` describes.

use portwise_isa::{Architecture, Register, RegisterClass, aarch64, arm, x86};

pub struct Particulars {
    /// The model to use where the host runs other code.
    pub usual_cpu: &'static str,
    /// The name in JSON.
    pub id: &'static str,
    pub llvm_triple: &'static str,
    /// What the name of gcc starts with on another machine, and the flags that it needs.
    pub gnu_triple: &'static str,
    pub gcc_flags: &'static str,
    pub rust_target: &'static str,
    /// A general or vector register, by its name in lower case.
    pub register_named: fn(&str) -> Option<Register>,
    general_name: fn(Register) -> Option<String>,
}

pub const fn of(architecture: Architecture) -> Particulars {
    match architecture {
        Architecture::X86 => Particulars {
            usual_cpu: "skylake",
            id: "x86-64",
            llvm_triple: "x86_64-linux-gnu",
            gnu_triple: "x86_64-linux-gnu",
            gcc_flags: "",
            rust_target: "x86_64-unknown-linux-gnu",
            register_named: x86::register_named,
            general_name: |register| x86::register_name(register).map(str::to_owned),
        },
        Architecture::Arm => Particulars {
            usual_cpu: "cortex-a8",
            id: "armv7",
            llvm_triple: "armv7a-linux-gnueabihf",
            gnu_triple: "arm-linux-gnueabihf",
            gcc_flags: "-marm -mfpu=neon",
            rust_target: "armv7-unknown-linux-gnueabihf",
            register_named: |name| {
                arm::register_named(name).filter(|found| found.class != RegisterClass::Other)
            },
            general_name: |register| Some(format!("r{}", register.number()?)),
        },
        Architecture::Aarch64 => Particulars {
            usual_cpu: "neoverse-n1",
            id: "aarch64",
            llvm_triple: "aarch64-linux-gnu",
            gnu_triple: "aarch64-linux-gnu",
            gcc_flags: "",
            rust_target: "aarch64-unknown-linux-gnu",
            register_named: |name| {
                aarch64::register_named(name).filter(|found| found.class != RegisterClass::Other)
            },
            general_name: aarch64::register_name,
        },
    }
}

/// What bare machine code is taken for, if no core is named.
pub const OF_BARE_BYTES: Architecture = Architecture::X86;

/// What options call a whole general register.
pub fn name_of(architecture: Architecture, register: Register) -> Option<String> {
    (of(architecture).general_name)(register)
}
