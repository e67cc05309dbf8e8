//! One description for each instruction set. Only this file asks which one some code is in.

#[cfg(feature = "aarch64")]
mod aarch64;
mod arm;
mod decode;
mod description;
mod x86;

use std::borrow::Borrow;

use portwise_isa::{Architecture, InstructionSet};

pub(crate) use decode::{DecodeBytes, Decoded, Decoder, Reference, Seen, Step};
pub(crate) use description::{
    Exclusive, FrameChange, Frames, Kernels, LooseField, Objects, Operation, Platform, Sources,
};

use crate::image::Image;

impl Platform {
    /// What a file is taken for when nothing tells.
    pub(crate) const USUAL: &Self = &x86::PLATFORM;

    /// Where signs fit several, the first wins.
    const ALL: [&Self; InstructionSet::ALL.len()] = [
        &x86::PLATFORM,
        &arm::PLATFORM,
        #[cfg(feature = "aarch64")]
        &aarch64::PLATFORM,
    ];

    pub(crate) fn of(architecture: Architecture) -> &'static Self {
        match architecture {
            Architecture::X86 => &x86::PLATFORM,
            Architecture::Arm => &arm::PLATFORM,
            #[cfg(feature = "aarch64")]
            Architecture::Aarch64 => &aarch64::PLATFORM,
        }
    }

    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        Self::ALL.into_iter()
    }

    /// Some words about each, for a message. `between` stands before the last.
    pub(crate) fn listed<S: Borrow<str>>(
        words: impl Fn(&'static Self) -> S,
        between: &str,
    ) -> String {
        let all = Self::ALL.map(words);
        let (first, last) = all.split_at(all.len() - 1);
        format!("{}{between}{}", first.join(", "), last[0].borrow())
    }

    pub(crate) fn set(&self) -> &'static InstructionSet {
        self.architecture.instruction_set()
    }
}

impl Image {
    pub(crate) fn platform(&self) -> &'static Platform {
        Platform::of(self.architecture)
    }

    pub(crate) fn decoder(&self) -> Decoder<'_> {
        (self.platform().code.image_decoder)(self)
    }
}

pub(crate) fn only_supported() -> String {
    format!(
        "only {} are supported",
        Platform::listed(|it| it.title, " and ")
    )
}

/// The cause of the error when code for `found` is given for another CPU.
pub(crate) fn wrong_architecture(found: Architecture, wanted: Architecture) -> String {
    let advice = Platform::of(found).cpu_advice;
    let [found, wanted] = [found, wanted].map(|it| it.instruction_set().name);
    format!("this is {found} code, but the CPU is an {wanted}; {advice}")
}

#[cfg(test)]
mod tests {
    use portwise_isa::{Register, RegisterId};

    use super::*;

    #[test]
    fn every_instruction_set_has_a_platform_of_its_own() {
        for (platform, set) in Platform::all().zip(InstructionSet::ALL) {
            assert_eq!(platform.set(), *set);
            assert!(std::ptr::eq(Platform::of(platform.architecture), platform));
        }
    }

    #[test]
    fn the_name_of_a_stand_in_reads_back_as_it() {
        for kernels in Platform::all().map(|it| &it.kernels) {
            for &(view, class, offset, bytes) in kernels.views {
                // Some views exist only for the first few registers.
                for number in (kernels.stand_ins)(class).0.take(8) {
                    let register = Register {
                        class,
                        id: RegisterId::Physical(number),
                        offset,
                        bytes,
                    };
                    let name = (kernels.register_name)(register, number);
                    assert_eq!(
                        (kernels.register_named)(&name),
                        Some(register),
                        "{view}: {name}"
                    );
                }
            }
        }
    }
}
