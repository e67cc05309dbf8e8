//! Assembly text: what it is written in, how it is assembled, and which bytes each line makes.

mod assemble;
mod definitions;
mod detect;
mod distances;
mod expand;
mod foreign;
mod includes;
mod layout;
mod listing;
mod load;
mod preprocess;
mod printout;
mod prose;
mod reader;
mod terminal;
mod unassembled;

use std::ops::Range;

use portwise_isa::{Origin, Syntax};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use detect::names_aarch64_register;
pub(crate) use foreign::with_own_names;
pub(crate) use load::load_source;
pub(crate) use preprocess::directive;
pub(crate) use unassembled::Unassembled;

use crate::error::Error;
use crate::image::Place;
use crate::text::{Dialect, Files, Kind, Statement, lex};

#[derive(Debug)]
pub(crate) struct Source {
    pub files: Files,
    pub statements: Vec<Statement>,
    /// None for a disassembly listing.
    pub dialect: Option<Dialect>,
    pub is_preprocessed: bool,
    /// What a label starts with to stay out of the linker's sight and open no scope.
    pub local_prefix: &'static str,
    /// Labels that a macro numbers by counting its uses, with the line of the use.
    pub counted_labels: FxHashMap<String, u32>,
    /// Labels in code that a table holds.
    pub stored_labels: Vec<Place>,
    /// The labels that the preprocessor renames, by their new names.
    pub written_names: FxHashMap<String, String>,
    /// Names that NASM's or the C preprocessor's macros have given another meaning.
    pub shadowed_names: FxHashSet<String>,
    /// Its included files make other code for Windows than they made here.
    pub depends_on_format: bool,
    /// Another system may get other code from it, which can need any register.
    pub may_vary_by_system: bool,
    /// Why it took LLVM's assembler to read the source.
    pub gnu_refusal: Option<Error>,
    /// Positions in `statements`. At each place, the one with bytes comes last.
    by_place: Vec<(Place, usize)>,
    mentioned: FxHashSet<String>,
}

impl Source {
    /// A listing, until it is given a dialect.
    fn new(files: Files, statements: Vec<Statement>) -> Self {
        Self {
            files,
            statements,
            dialect: None,
            is_preprocessed: false,
            local_prefix: "",
            counted_labels: FxHashMap::default(),
            stored_labels: Vec::new(),
            written_names: FxHashMap::default(),
            shadowed_names: FxHashSet::default(),
            depends_on_format: false,
            may_vary_by_system: false,
            gnu_refusal: None,
            by_place: Vec::new(),
            mentioned: FxHashSet::default(),
        }
    }

    pub(crate) fn is_listing(&self) -> bool {
        self.dialect.is_none()
    }

    pub(crate) fn syntax(&self) -> Syntax {
        let first = self
            .statements
            .iter()
            .find(|each| each.length > 0 && each.kind != Kind::Data);
        first
            .or(self.statements.first())
            .map_or(Syntax::Att, |statement| statement.syntax)
    }

    pub(crate) fn origin(&self, statement: &Statement) -> Origin {
        self.files[statement.file].origin(statement.line)
    }

    /// The position of the statement that made the byte at `place`.
    pub(crate) fn position_at(&self, place: Place) -> Option<usize> {
        let after = self.by_place.partition_point(|&(start, _)| start <= place);
        let &(start, position) = self.by_place[..after].last()?;
        let is_inside = start.section == place.section
            && place.address - start.address < self.statements[position].length;
        is_inside.then_some(position)
    }

    pub(crate) fn statement_at(&self, place: Place) -> Option<(&Self, &Statement)> {
        Some((self, &self.statements[self.position_at(place)?]))
    }

    pub(crate) fn statements_in(
        &self,
        range: Range<Place>,
    ) -> impl Iterator<Item = (Place, &Statement)> {
        let bound = |place| self.by_place.partition_point(|&(start, _)| start < place);
        let placed = self.by_place[bound(range.start)..bound(range.end)].iter();
        placed.map(|&(place, position)| (place, &self.statements[position]))
    }

    /// Whether anything in the source refers to a label in code.
    pub(crate) fn mentions(&self, label: &str) -> bool {
        self.mentioned.contains(label)
    }

    pub(crate) fn labels_named(&self, name: &str) -> impl Iterator<Item = Place> {
        let named = self
            .statements
            .iter()
            .filter(move |each| each.kind == Kind::Label && each.text == name);
        named.filter_map(|label| label.place)
    }

    /// The first `#if` of the main file.
    pub(crate) fn first_conditional(&self) -> Option<Origin> {
        let is_condition = |each: &&Statement| {
            each.file.is_main()
                && preprocess::directive(&each.text).is_some_and(|(word, _)| word.starts_with("if"))
        };
        self.statements
            .iter()
            .find(is_condition)
            .map(|statement| self.origin(statement))
    }

    /// The macro that stands for `name` on a statement's line, if the two line up word for word.
    pub(crate) fn as_written<'a>(&'a self, statement: &Statement, name: &'a str) -> &'a str {
        /// Lines with many statements are not worth a search for each.
        const LONGEST_LINE: usize = 400;
        let line = self.files[statement.file].line(statement.line);
        if self.is_listing()
            || line.len() > LONGEST_LINE
            || lex::words(line).any(|word| word == name)
        {
            return name;
        }
        if statement.kind == Kind::Label {
            let written = line.split_once(':').map(|(label, _)| label.trim());
            let is_only_label = line.matches(':').count() == 1;
            return written
                .filter(|label| is_only_label && lex::words(label).next() == Some(label))
                .unwrap_or(name);
        }
        let expanded: Vec<&str> = lex::words(&statement.text).collect();
        let written: Vec<&str> = lex::words(line)
            .skip_while(|word| Some(word) != expanded.first())
            .collect();
        let Some(position) = expanded.iter().position(|&word| word == name) else {
            return name;
        };
        let agrees = |at: usize| {
            expanded.get(at) == written.get(at) || at == expanded.len() && !line.contains('(')
        };
        match written.get(position) {
            Some(word) if position > 0 && agrees(position - 1) && agrees(position + 1) => word,
            _ => name,
        }
    }
}
