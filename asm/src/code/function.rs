//! Gathers what a root reaches into a [`Function`].

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use portwise_isa::{Flow, Function, Instruction, Label};

use super::Module;
use super::built::Built;
use super::map::{Map, is_global_entry};
use super::operands::Namer;
use super::scan::too_long;
use crate::error::{Error, Result};
use crate::image::{Definition, Place};
use crate::limits::MAX_FUNCTION_INSTRUCTIONS;
use crate::names::{demangled, is_temporary};
use crate::platform::Step;
use crate::text::Kind;

/// The instructions that a root reaches.
struct Reach<'a> {
    steps: BTreeMap<Place, (Step<'a>, Instruction)>,
    /// Code that only an indirect jump can lead to.
    cases: Vec<Place>,
    undecodable: Option<Place>,
}

impl Module {
    pub(crate) fn function(&self, root: Place) -> Result<Built> {
        let map = self.map()?;
        let reach = self.reach(map, root)?;
        let fault = reach.undecodable.map(|place| self.undecodable(place));
        if reach.steps.is_empty() {
            return Err(fault.unwrap_or_else(|| self.undecodable(root)));
        }
        let addresses: Vec<u64> = reach.steps.keys().map(|place| place.address).collect();
        let mut builder = Builder {
            module: self,
            map,
            root,
            addresses: &addresses,
            function: Function::block(&self.name_at(root), self.image.architecture, Vec::new()),
        };
        builder.function.entry = builder.index(root).unwrap_or(0);
        builder.function.lacks_red_zone = !self.image.has_standard_abi;
        let has_convention = self.image.has_standard_abi || self.image.has_either_convention;
        builder.function.follows_abi = has_convention && is_global_entry(&self.image, map, root);
        for case in reach.cases {
            builder.add_side_entry(case);
        }
        let runs = builder.add_instructions(reach.steps);
        for run in runs {
            builder.add_entries(run.clone());
            builder.add_labels(run.clone());
            builder.add_directives(run);
        }
        builder.function.labels.sort_by_key(|label| label.index);
        let function = Arc::new(builder.function);
        Ok(Built {
            function,
            root,
            addresses,
            fault,
        })
    }

    /// The instruction that fills the `length` bytes at `place`, outside any function.
    pub(crate) fn instruction_at(&self, place: Place, length: u64) -> Result<Instruction> {
        let decoded = self.image.decoder().instruction(place)?;
        let (step, mut instruction) = decoded
            .filter(|(step, _)| step.length == length)
            .ok_or_else(|| self.undecodable(place))?;
        Namer::new(self, place..place.plus(length as i64)).fill(&mut instruction, &step, None);
        Ok(instruction)
    }

    fn reach<'a>(&'a self, map: &Map, root: Place) -> Result<Reach<'a>> {
        let mut reach = Reach {
            steps: BTreeMap::new(),
            cases: Vec::new(),
            undecodable: None,
        };
        let mut decoder = self.image.decoder();
        let mut pending = vec![root];
        let mut has_cases = false;
        while let Some(first) = pending.pop() {
            let mut next = Some(first);
            while let Some(place) = next.filter(|place| !reach.steps.contains_key(place)) {
                let Some((step, instruction)) = decoder.instruction(place)? else {
                    reach.undecodable.get_or_insert(place);
                    break;
                };
                // A jump to another function's symbol is a tail call.
                let inside = step
                    .destination()
                    .and_then(|to| map.landing(to))
                    .filter(|&to| {
                        step.flow != Flow::Call
                            && to.section == root.section
                            && !map.starts_function(to)
                    });
                pending.extend(inside);
                if step.dispatches && !has_cases {
                    has_cases = true;
                    reach.cases = self.cases_after(map, root);
                    pending.extend(&reach.cases);
                }
                next = map.next(place, &step);
                reach.steps.insert(place, (step, instruction));
                if reach.steps.len() > MAX_FUNCTION_INSTRUCTIONS {
                    return Err(too_long());
                }
            }
        }
        Ok(reach)
    }

    /// The unreached code between `root` and the next function.
    fn cases_after(&self, map: &Map, root: Place) -> Vec<Place> {
        let symbols = self.image.symbols_at(root);
        let size = symbols.iter().map(|symbol| symbol.size).max().unwrap_or(0);
        let is_case = |place: Place| {
            let mut names = self.image.symbols_at(place).iter();
            match size {
                // With no symbols at all, a case cannot be told from the next function.
                0 => !symbols.is_empty() && names.all(|symbol| is_temporary(&symbol.name)),
                _ => place.address - root.address < size,
            }
        };
        let unreached = map
            .roots_after(root)
            .take_while(|each| each.is_guess && is_case(each.place));
        unreached.map(|each| each.place).collect()
    }

    /// What to call the code at `place`.
    pub(crate) fn name_at(&self, place: Place) -> String {
        let covers = |symbol: &&Definition| {
            symbol.size == 0 || place.address - symbol.place.address < symbol.size
        };
        let Some(symbol) = self.image.symbol_before(place).filter(covers) else {
            return match place.address {
                0 => "block".to_owned(),
                address => format!("{address:#x}"),
            };
        };
        let name = demangled(self.written_name(&symbol.name));
        let is_here = self
            .map()
            .is_ok_and(|map| map.landing(symbol.place) == Some(place));
        if is_here || symbol.place == place {
            name
        } else {
            format!("{name}+{:#x}", place.address - symbol.place.address)
        }
    }

    /// A defined symbol's name before preprocessing.
    pub(crate) fn written_name<'a>(&'a self, name: &'a str) -> &'a str {
        let written = self
            .source
            .as_ref()
            .and_then(|source| source.written_names.get(name));
        written.map_or(name, String::as_str)
    }

    fn undecodable(&self, place: Place) -> Error {
        let bytes = self.image.bytes_from(place).unwrap_or_default();
        let cause = self.image.platform().code.complaint(bytes);
        match self
            .source
            .as_ref()
            .and_then(|source| source.statement_at(place))
        {
            Some((source, statement)) => Error::at(&source.origin(statement), cause),
            None => Error::new(format!("{}: {cause}", self.name_at(place))),
        }
    }
}

struct Builder<'a> {
    module: &'a Module,
    map: &'a Map,
    root: Place,
    addresses: &'a [u64],
    function: Function,
}

impl Builder<'_> {
    /// The position of the instruction that runs when control comes to `place`.
    fn index(&self, place: Place) -> Option<usize> {
        let place = self
            .map
            .landing(place)
            .filter(|place| place.section == self.root.section)?;
        self.addresses.binary_search(&place.address).ok()
    }

    /// Returns the stretches of addresses that the function fills, padding included.
    fn add_instructions(
        &mut self,
        steps: BTreeMap<Place, (Step, Instruction)>,
    ) -> Vec<Range<Place>> {
        let mut runs: Vec<Range<Place>> = Vec::new();
        let mut targets = BTreeSet::new();
        for (index, (place, (step, mut instruction))) in steps.into_iter().enumerate() {
            let end = place.plus(step.length as i64);
            let target = step.destination().and_then(|to| self.index(to));
            Namer::new(self.module, place..end).fill(&mut instruction, &step, target);
            targets.extend(target);
            match runs.last_mut() {
                Some(run) if self.map.landing(run.end) == Some(place) => run.end = end,
                _ => {
                    runs.push(self.padding_before(place)..end);
                    targets.extend((index > 0).then_some(index));
                }
            }
            let next = self
                .map
                .next(place, &step)
                .and_then(|next| self.index(next));
            if step.falls_through() && next != Some(index + 1) && index + 1 < self.addresses.len() {
                self.function.open_ends.insert(index);
            }
            self.function.follows_abi &= !self.map.is_private(place);
            self.function.instructions.push(instruction);
        }
        self.function.barriers.extend(targets);
        runs
    }

    /// The start of the padding that leads to `place`, where its labels may stand.
    fn padding_before(&self, place: Place) -> Place {
        let before = self
            .module
            .image
            .symbols_in(place.at(0)..place)
            .iter()
            .rev();
        let leading = before.take_while(|symbol| self.map.landing(symbol.place) == Some(place));
        leading.last().map_or(place, |symbol| symbol.place)
    }

    fn add_side_entry(&mut self, place: Place) {
        if let Some(index) = self.index(place) {
            self.function.barriers.insert(index);
            if index != self.function.entry {
                self.function.side_entries.insert(index);
            }
        }
    }

    fn add_entries(&mut self, run: Range<Place>) {
        let map = self.map;
        for edge in map.edges_into(run.clone()) {
            if edge.is_call || self.index(edge.from).is_none() {
                self.add_side_entry(edge.to);
            }
        }
        for place in map.taken_in(run.clone()) {
            self.add_side_entry(place);
        }
        if let Some(place) = map
            .landing(run.start)
            .filter(|&place| map.is_fallen_into(place))
        {
            self.add_side_entry(place);
        }
    }

    fn add_labels(&mut self, run: Range<Place>) {
        let module = self.module;
        for symbol in module.image.symbols_in(run) {
            let Some(index) = self.index(symbol.place) else {
                continue;
            };
            if symbol.is_global {
                self.add_side_entry(symbol.place);
            }
            if module
                .source
                .as_ref()
                .is_some_and(|source| source.mentions(&symbol.name))
            {
                self.function.barriers.insert(index);
            }
            let name = module.written_name(&symbol.name).to_owned();
            self.function.labels.push(Label { name, index });
        }
    }

    /// Adds what only the source shows.
    fn add_directives(&mut self, run: Range<Place>) {
        let Some(source) = &self.module.source else {
            return;
        };
        for (place, statement) in source.statements_in(run) {
            let index = self.addresses.partition_point(|&each| each < place.address);
            let end = self
                .addresses
                .partition_point(|&each| each < place.address + statement.length);
            if index == self.addresses.len() {
                continue;
            }
            match statement.kind {
                Kind::Unwind => self.function.unwind_points.extend([index]),
                Kind::Expansion { is_plain: false } => {
                    self.function
                        .barriers
                        .extend(index..(end + 1).min(self.addresses.len()));
                }
                Kind::Label if statement.is_numeric_label() => {
                    self.function.barriers.insert(index);
                    self.function.labels.push(Label {
                        name: statement.text.clone(),
                        index,
                    });
                }
                kind if kind.is_barrier() => self.function.barriers.extend([index]),
                _ => {}
            }
        }
    }
}
