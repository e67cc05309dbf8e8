//! The one way to a text that may be written out: assemble it, and prove it against its original.

mod files;
mod identity;
mod kernel;

use std::fmt;
use std::ops::Range;
use std::path::Path;

pub use files::{Checked, Original, Scope};
pub use kernel::check_kernel;
use portwise_asm::Unit;
use portwise_isa::{Assumption, Program};
use portwise_verify::{RecastLoop, Rigour, Verdict};

use crate::error::Result;
use crate::input::Located;

/// Assembly that has been assembled again and proved to do what its original does, assuming
/// nothing that was not declared. Nothing else can make one.
#[derive(Clone, Debug)]
pub struct Verified {
    text: Vec<u8>,
    /// What became of each of the original's regions. Of an unrolled loop, this is the fast part.
    regions: Vec<Located>,
    proofs: Vec<Proved>,
}

/// What the proof of one region needed and found.
#[derive(Clone, Debug, Default)]
pub struct Proved {
    assumes: Vec<Assumption>,
    recast: Option<RecastLoop>,
}

impl Verified {
    /// The whole file, in the encoding of its original.
    pub fn bytes(&self) -> &[u8] {
        &self.text
    }

    /// Writes the file whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::files::write(path.as_ref(), &self.text)
    }

    pub(crate) fn regions(&self) -> &[Located] {
        &self.regions
    }

    pub(crate) fn assumes(&self, region: usize) -> Vec<String> {
        names(&self.proofs[region].assumes)
    }

    pub(crate) fn recast(&self, region: usize) -> Option<&RecastLoop> {
        self.proofs[region].recast.as_ref()
    }

    /// How many passes of the original's region one of this one's makes.
    pub(crate) fn passes(&self, region: usize) -> u32 {
        self.recast(region).and_then(|it| it.passes).unwrap_or(1)
    }
}

pub fn names(assumptions: &[Assumption]) -> Vec<String> {
    assumptions.iter().map(|it| it.name().to_owned()).collect()
}

/// Why a text cannot stand in for its original.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The positions of the regions at fault, with the reason for each. May be empty.
    pub regions: Vec<(usize, String)>,
    pub cause: String,
}

impl Refusal {
    fn new(cause: impl fmt::Display) -> Self {
        Self {
            regions: Vec::new(),
            cause: cause.to_string(),
        }
    }

    fn not_assembled(error: portwise_asm::Error) -> Self {
        Self::new(format_args!("it does not assemble: {error}"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

pub type Admission = std::result::Result<Verified, Refusal>;

impl Original<'_> {
    /// The input itself.
    pub fn unchanged(&self) -> Result<Verified> {
        Ok(Verified {
            text: self.input.unit.rewrite(&[])?,
            regions: self.input.regions.clone(),
            proofs: vec![Proved::default(); self.input.regions.len()],
        })
    }

    /// Records the declarations in `text`, and proves the whole file. `assembled` saves assembling it.
    pub fn admit(&self, mut text: Vec<u8>, mut assembled: Option<Unit>, scope: Scope) -> Admission {
        let unit = &self.input.unit;
        if let Some(record) = self.declared.record() {
            (text, assembled) = (
                unit.with_remark(&text, &record).map_err(Refusal::new)?,
                None,
            );
        }
        let rewritten = assembled
            .map_or_else(|| unit.reload(&text), Ok)
            .map_err(Refusal::not_assembled)?;
        let found = self
            .input
            .regions
            .iter()
            .map(|(function, region)| rewritten.find_again(unit, function, region));
        let mut regions: Vec<Located> = found
            .collect::<portwise_asm::Result<_>>()
            .map_err(Refusal::new)?;
        let proofs = self.vet(&rewritten, scope)?;
        for ((_, region), proved) in regions.iter_mut().zip(&proofs) {
            if let Some(recast) = &proved.recast {
                region.range = recast.rewritten.clone();
            }
        }
        Ok(Verified {
            text,
            regions,
            proofs,
        })
    }

    /// What each region's proof needs, if all the proofs in `scope` hold.
    pub fn vet(&self, rewritten: &Unit, scope: Scope) -> std::result::Result<Vec<Proved>, Refusal> {
        let checked = self.check(rewritten, scope, Rigour::Strict);
        let checked = checked.map_err(|error| Refusal::new(&error.diagnostic().cause))?;
        let (mut proofs, mut refusal) = (vec![Proved::default(); self.input.regions.len()], None);
        for each in checked {
            if each.proof.holds() {
                for index in each.regions {
                    let (range, mut recast) =
                        (&self.input.regions[index].1.range, each.proof.recast.iter());
                    proofs[index] = Proved {
                        assumes: each.proof.assumes.clone(),
                        recast: recast.find(|it| it.original == *range).cloned(),
                    };
                }
                continue;
            }
            let remedy = each.remedy();
            let cause = refusal_in_words(&each.proof.verdict) + &remedy;
            let at_fault = each.regions.filter_map(|index| {
                let range = &self.input.regions[index].1.range;
                let fault = each
                    .proof
                    .faults
                    .iter()
                    .find(|it| meets(&it.stretch, range))?;
                Some((
                    index,
                    refusal_in_words(&fault.refusal.clone().into()) + &remedy,
                ))
            });
            refusal
                .get_or_insert_with(|| Refusal::new(&cause))
                .regions
                .extend(at_fault);
        }
        refusal.map_or(Ok(proofs), Err)
    }
}

fn refusal_in_words(verdict: &Verdict) -> String {
    let finding = verdict.finding().expect("it is refused");
    match verdict {
        Verdict::Undecided(_) => format!("it cannot be verified: {finding}"),
        _ => format!("it is different: {finding}"),
    }
}

/// Whether a refused stretch lies in a region. An empty one is code that was put before an instruction.
pub(crate) fn meets(stretch: &Range<usize>, region: &Range<usize>) -> bool {
    stretch.start < region.end && region.start < stretch.end.max(stretch.start + 1)
}

/// Proves that `text` is the function that a kernel describes.
pub fn admit_kernel(program: &Program, text: Vec<u8>) -> Admission {
    let name = format!("{}.S", program.name);
    let options = portwise_asm::Options {
        architecture: Some(program.architecture),
        ..Default::default()
    };
    let input = portwise_asm::Input::Bytes {
        name: &name,
        bytes: &text,
    };
    let unit = portwise_asm::load(input, &options).map_err(Refusal::not_assembled)?;
    let checked = check_kernel(program, &unit);
    let (located, proof) = checked.map_err(|error| Refusal::new(&error.diagnostic().cause))?;
    match proof.verdict.finding() {
        Some(finding) => Err(Refusal::new(finding)),
        None => Ok(Verified {
            text,
            regions: vec![located],
            proofs: vec![Proved::default()],
        }),
    }
}
