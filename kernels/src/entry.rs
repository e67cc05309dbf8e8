//! `entry.h`, with which every kernel clears its secrets and tests the processor.

use portwise_isa::x86::CpuidFeature::{self, ADX, AVX, AVX2, BMI2, FMA};
use portwise_isa::{Instruction, Opcode};

use crate::x86::VECTOR_BYTES;
use crate::{Definition, Routine, SourceFile};

/// The x86 extensions that `entry.h` can test for.
const EXTENSIONS: [CpuidFeature; 5] = [AVX, AVX2, FMA, BMI2, ADX];

/// A return address, saved registers and the padding that aligns a frame.
const FRAME_BYTES: usize = 256;

impl Definition {
    /// The C function `int f(void)` that says whether this processor can run the kernel.
    pub fn support_test(&self) -> String {
        format!("{}_is_supported", self.entry_point())
    }

    /// `entry.h`, for routines whose spills take at most `spill_bytes` of stack.
    pub fn entry_file(&self, routines: &[Routine], spill_bytes: usize) -> SourceFile {
        let programs = routines.iter().map(|routine| &routine.program);
        let parts = programs.flat_map(|program| [&program.setup, &program.step, &program.finish]);
        let used: Vec<_> = parts.flatten().flat_map(extensions).collect();
        let need = |extension: CpuidFeature| {
            let is_needed = u8::from(used.contains(&&extension));
            format!("#define NEEDS_{extension:?} {is_needed}\n")
        };
        let text = format!(
            "#include \"{entry}.h\"\n\n\
             #define ENTRY {entry}\n\
             #define IS_SUPPORTED {}\n\
             #define ASSEMBLY_STACK_BYTES {}\n{}\n{}",
            self.support_test(),
            spill_bytes + FRAME_BYTES,
            EXTENSIONS.map(need).concat(),
            include_str!("entry.h"),
            entry = self.entry_point(),
        );
        SourceFile::new("entry.h", text)
    }
}

/// What any schedule of these routines may spill: every virtual register of the largest.
pub(crate) fn most_spill_bytes(routines: &[Routine]) -> usize {
    let programs = routines.iter().map(|routine| &routine.program);
    let registers = programs.map(|program| program.register_names.len());
    registers.max().unwrap_or(0) * usize::from(VECTOR_BYTES)
}

fn extensions(instruction: &Instruction) -> &'static [CpuidFeature] {
    match instruction.opcode {
        Opcode::X86(opcode) => opcode.code.cpuid_features(),
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use portwise_isa::x86::CpuidFeature::{CMOV, INTEL186, INTEL386, INTEL8086, X64};

    use super::*;

    #[test]
    fn no_kernel_uses_an_extension_that_is_not_tested_for() {
        let always = [INTEL8086, INTEL186, INTEL386, CMOV, X64];
        for definition in crate::KERNELS {
            for options in definition.candidates("").unwrap() {
                for routine in definition.build(&options).unwrap().routines {
                    for used in routine.program.step.iter().flat_map(extensions) {
                        let is_known = always.contains(used) || EXTENSIONS.contains(used);
                        assert!(is_known, "{} uses {used:?}", definition.name);
                    }
                }
            }
        }
    }
}
