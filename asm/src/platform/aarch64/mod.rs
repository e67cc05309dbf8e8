//! AArch64.

mod code;
mod idioms;
mod kernels;
mod listings;
mod objects;
mod sources;

use portwise_isa::Architecture;

use super::description::Platform;

pub(super) static PLATFORM: Platform = Platform {
    architecture: Architecture::Aarch64,
    title: "AArch64",
    cpu_advice: "try `--cpu neoverse-n1`",
    sources: sources::SOURCES,
    listings: listings::LISTINGS,
    objects: objects::OBJECTS,
    code: code::CODE,
    idioms: idioms::IDIOMS,
    kernels: kernels::KERNELS,
};
