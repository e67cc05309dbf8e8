//! Holds one file against another, function by function.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use portwise_asm::{Selection, Unit};
use portwise_isa::{Function, Instruction, Operand, Promises, Region, Surroundings, Target};
use portwise_verify::{Finding, Proof, Rigour, Verdict};
use rayon::prelude::*;

use super::identity::Identity;
use crate::declared::Declared;
use crate::error::Result;
use crate::input::Input;

/// A file, and what is promised about its selected regions.
pub struct Original<'a> {
    pub input: &'a Input,
    pub declared: &'a Declared,
    pub promises: Promises,
}

/// How much of a file to compare.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// The functions that hold the selected regions at these positions, which are in order.
    Regions(&'a [usize]),
    /// Every function, and all that a program can see of the rest of the object.
    File,
    /// As `File`, for our own output, in which nothing but instructions may differ.
    Output,
}

/// The outcome for one function.
pub struct Checked {
    pub function: Arc<Function>,
    /// The positions of its selected regions.
    pub regions: Range<usize>,
    pub proof: Proof,
    /// What a proof that failed was about, for whoever wants to know why.
    pub case: Option<Case>,
}

/// The arguments of a proof, but for the original function.
pub struct Case {
    pub rewritten: Arc<Function>,
    pub surroundings: [Surroundings; 2],
    pub regions: Vec<Region>,
    pub promises: Promises,
}

impl Checked {
    /// Stands for a file that has no function.
    fn of_data(input: &Input) -> Self {
        let name = input.path.display().to_string();
        Self {
            function: Arc::new(Function::block(
                &name,
                input.unit.architecture(),
                Vec::new(),
            )),
            regions: 0..0,
            proof: Verdict::Equivalent.into(),
            case: None,
        }
    }

    /// A clause about the declarations under which the proof would hold, or nothing.
    pub fn remedy(&self) -> String {
        match super::names(&self.proof.lacks).join(" --") {
            none if none.is_empty() => none,
            options => format!("; it is equivalent if `--{options}` is true"),
        }
    }
}

impl<'a> Original<'a> {
    pub fn new(input: &'a Input, declared: &'a Declared) -> Result<Self> {
        let promises = declared.resolve(input.unit.architecture())?;
        Ok(Self {
            input,
            declared,
            promises,
        })
    }

    /// The selected functions first.
    pub fn check(&self, rewritten: &Unit, scope: Scope, rigour: Rigour) -> Result<Vec<Checked>> {
        let pair = Pair {
            original: self,
            rewritten,
            functions: [Functions::of(&self.input.unit)?, Functions::of(rewritten)?],
            identity: Identity::new(&self.input.unit, rewritten)?,
            rigour,
        };
        let mut wanted: Vec<_> = self.input.by_function().collect();
        match scope {
            Scope::Regions(chosen) => wanted.retain(|(_, regions)| {
                let next = chosen.partition_point(|&it| it < regions.start);
                chosen.get(next).is_some_and(|it| regions.contains(it))
            }),
            Scope::File | Scope::Output => {
                let ours = &pair.functions[0];
                let mut others: Vec<_> = ours.all.iter().map(Some).collect();
                for position in wanted.iter().filter_map(|it| ours.position(it.0)) {
                    others[position] = None;
                }
                wanted.extend(others.into_iter().flatten().map(|it| (it, 0..0)));
            }
        }
        let check = |(function, regions): (&Arc<Function>, Range<usize>)| {
            let mut case = None;
            let proof = pair.prove(function, regions.clone(), &mut case)?;
            Ok(Checked {
                function: function.clone(),
                regions,
                proof,
                case,
            })
        };
        let mut checked: Vec<_> = wanted.into_par_iter().map(check).collect::<Result<_>>()?;
        let is_proved = checked.iter().all(|it| it.proof.holds());
        let rest = match scope {
            Scope::File if is_proved => pair.identity.of_files(),
            Scope::Output if is_proved => pair.identity.of_output(),
            _ => Verdict::Equivalent,
        };
        if rest.finding().is_some() {
            if checked.is_empty() {
                checked.push(Checked::of_data(self.input));
            }
            checked[0].proof = rest.into();
        }
        Ok(checked)
    }
}

/// A unit's functions, in order and by name.
struct Functions {
    all: Vec<Arc<Function>>,
    /// Members of an archive may each have a local function of one name.
    by_name: HashMap<String, Vec<usize>>,
}

impl Functions {
    fn of(unit: &Unit) -> Result<Self> {
        let (all, mut by_name) = (unit.functions()?, HashMap::<_, Vec<_>>::new());
        for (position, function) in all.iter().enumerate() {
            by_name
                .entry(function.name.clone())
                .or_default()
                .push(position);
        }
        Ok(Self { all, by_name })
    }

    fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    fn position(&self, function: &Arc<Function>) -> Option<usize> {
        let mut twins = self.named(&function.name).iter().copied();
        twins.find(|&it| self.all[it] == *function)
    }
}

struct Pair<'a> {
    original: &'a Original<'a>,
    rewritten: &'a Unit,
    /// Of the original and of the rewrite.
    functions: [Functions; 2],
    identity: Identity<'a>,
    rigour: Rigour,
}

impl Pair<'_> {
    fn prove(
        &self,
        function: &Arc<Function>,
        selected: Range<usize>,
        case: &mut Option<Case>,
    ) -> Result<Proof> {
        let Some(rewritten) = self.counterpart(function) else {
            let cause = format!(
                "{} has no function `{}`",
                self.rewritten.name(),
                function.name
            );
            return Ok(Verdict::Different(Finding {
                cause,
                origin: None,
            })
            .into());
        };
        let input = self.original.input;
        let regions: Vec<_> = input.regions[selected]
            .iter()
            .map(|it| it.1.clone())
            .collect();
        let mut promises = self.original.promises.clone();
        if regions.is_empty() {
            promises.regions = portwise_isa::Declarations {
                allows_new_extensions: promises.regions.allows_new_extensions,
                ..Default::default()
            };
        }
        let mut ours = input.unit.surroundings(function)?;
        let mut theirs = self.rewritten.surroundings(&rewritten)?;
        let mut respelt = None;
        // A listing shows only code, so only the code can be compared.
        if input.unit.is_listing() || self.rewritten.is_listing() {
            let has_red_zone = ours.file_uses_red_zone;
            (ours, theirs) = (Surroundings::default(), Surroundings::default());
            ours.file_uses_red_zone = has_red_zone;
        } else {
            respelt = with_exits_of(function, &rewritten);
        }
        let versions = [
            (&**function, &ours),
            (respelt.as_ref().unwrap_or(&rewritten), &theirs),
        ];
        let proof =
            portwise_verify::prove(versions[0], versions[1], &regions, &promises, self.rigour);
        let identity = proof
            .holds()
            .then(|| self.identity.of_functions(function, &rewritten));
        let refusal = identity.filter(|it| it.finding().is_some());
        let proof = refusal.map_or(proof, Proof::from);
        *case = (!proof.holds()).then(|| Case {
            rewritten: respelt.map_or(rewritten, Arc::new),
            surroundings: [ours, theirs],
            regions,
            promises,
        });
        Ok(proof)
    }

    /// The rewrite's function of the same name, or else the one at the same place in the file.
    fn counterpart(&self, function: &Arc<Function>) -> Option<Arc<Function>> {
        let [ours, theirs] = &self.functions;
        let position = ours.position(function);
        let twin = ours
            .named(&function.name)
            .iter()
            .position(|&it| Some(it) == position);
        let by_name = theirs.named(&function.name).get(twin.unwrap_or(0));
        // A function that lies inside another is not listed.
        let by_symbol = || {
            let selection = Selection {
                symbol: Some(function.name.clone()),
                label: None,
            };
            Some(self.rewritten.select(&selection).ok()?.swap_remove(0).0)
        };
        let by_place = || {
            let found = theirs.all.get(position?)?;
            let is_free = ours.named(&found.name).is_empty();
            (ours.all.len() == theirs.all.len() && is_free).then(|| found.clone())
        };
        by_name
            .map(|&it| theirs.all[it].clone())
            .or_else(by_symbol)
            .or_else(by_place)
    }
}

/// `rewritten` with the original's names for the places outside it that it goes to, if any differ.
/// [`Identity`] compares what those names resolve to.
fn with_exits_of(original: &Function, rewritten: &Function) -> Option<Function> {
    fn exits(function: &Function) -> impl Iterator<Item = &Target> {
        let targets = function.instructions.iter().filter_map(Instruction::target);
        targets.filter(|target| target.index.is_none())
    }
    if exits(original).eq(exits(rewritten)) {
        return None;
    }
    let (mut respelt, mut names) = (rewritten.clone(), exits(original));
    for operand in respelt
        .instructions
        .iter_mut()
        .flat_map(|it| &mut it.operands)
    {
        if let Operand::Target(target @ Target { index: None, .. }) = operand {
            target.clone_from(names.next()?);
        }
    }
    Some(respelt)
}
