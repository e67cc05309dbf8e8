//! Finds the declarations that no region has a use for. They are most often slips.

use portwise_isa::{Assumption, Region, Register};
use portwise_scheduler::Rescheduler;

use crate::check::Original;
use crate::control::Control;

/// What has been of no use so far.
pub struct Heeded<'a> {
    kinds: Vec<Assumption>,
    /// With the names that the user gave them.
    pointers: Vec<(Register, &'a String)>,
}

impl<'a> Heeded<'a> {
    pub fn new(original: &'a Original) -> Self {
        let pointers = original.promises.regions.no_alias.iter().copied();
        let has_regions = !original.input.regions.is_empty();
        let mut unused = Self {
            kinds: original.promises.assumptions(),
            pointers: pointers.zip(&original.declared.no_alias).collect(),
        };
        unused.kinds.retain(|_| has_regions);
        unused.pointers.retain(|_| has_regions);
        unused
    }

    pub fn note(&mut self, rescheduler: &Rescheduler, region: &Region) {
        self.kinds.retain(|&kind| !rescheduler.heeds(region, kind));
        if !self.pointers.is_empty() {
            let used = rescheduler.pointers_used(region);
            self.pointers.retain(|it| !used.contains(&it.0));
        }
    }

    pub fn warn_of_the_rest(self, control: &Control) {
        for (_, name) in self.pointers {
            control.warn(format!(
                "--no-alias {name} has no effect: no region reaches memory through that register"
            ));
        }
        for kind in self.kinds {
            let cause = match kind {
                Assumption::RedZone => {
                    "only a global System V function that calls nothing, and keeps nothing there itself, can spill to it"
                }
                Assumption::Scratch => "its register changes in every region",
                Assumption::PrivateMemory => "no region touches memory",
                _ => {
                    "no region is in a global function that only other files call, or its NASM source has `%if` and no sign of ELF"
                }
            };
            control.warn(format!("--{} has no effect: {cause}", kind.name()));
        }
    }
}
