//! Turns a rewrite into edits of statements.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use portwise_isa::{Block, Function, Instruction, Splice};
use rustc_hash::{FxHashMap, FxHashSet};

use super::disturbance;
use super::edits::Edits;
use super::labels::{LabelNames, fresh_stem};
use super::layout::Layout;
use super::placement::Placement;
use super::revision::Revision;
use super::spelling::past_macros;
use crate::code::{Module, identity};
use crate::debug::{Cursor, LineTable, Variables};
use crate::error::{Error, Result};
use crate::frames;
use crate::image::Place;
use crate::text::{Dialect, Kind, Statement, lex};

/// Macros that are written out no longer follow the output format, and nor does the proof.
const ELF_ONLY: [&str; 3] = [
    "%ifnidn __OUTPUT_FORMAT__, elf64",
    "%error this file was scheduled for elf64, so build the original for any other format",
    "%endif",
];

/// Plans rewrites, and goes over each of their functions only once.
pub(super) struct Plans<'a> {
    module: &'a Module,
    layout: &'a Layout<'a>,
    placements: FxHashMap<usize, Result<Placement>>,
    label_stem: String,
    line_table: LineTable,
    /// None if the debug information cannot be read.
    variables: OnceCell<Option<Variables>>,
}

impl<'a> Plans<'a> {
    pub(super) fn new(module: &'a Module, layout: &'a Layout<'a>) -> Self {
        Self {
            module,
            layout,
            placements: FxHashMap::default(),
            label_stem: fresh_stem(module),
            line_table: LineTable::of(layout.source),
            variables: OnceCell::new(),
        }
    }

    /// `number` tells the revision from the others of its file.
    pub(super) fn edits(&mut self, number: usize, revision: Revision<'a>) -> Result<Edits> {
        let Revision {
            function,
            region,
            rewrite,
        } = revision;
        (rewrite.check(function, region))
            .map_err(|error| Error::new(format!("cannot rewrite `{}`: {error}", region.name)))?;
        let placement = (self.placements.entry(identity(function)))
            .or_insert_with(|| Placement::of(function, self.module, self.layout.source));
        let placement = placement.as_ref().map_err(Clone::clone)?;
        let mut edits = Edits::default();
        let labels = LabelNames::new(&self.label_stem, number);
        add(
            Planner::new(self.module, self.layout, placement, revision, labels),
            &self.line_table,
            &mut edits,
        )?;
        let source = self.layout.source;
        let variables = self
            .variables
            .get_or_init(|| Variables::of(source, &self.module.image));
        let retractions = variables
            .as_ref()
            .and_then(|it| it.retractions(&disturbance::of(revision, placement)));
        let retractions = retractions.ok_or_else(|| Error::new("its debug information cannot be kept true; compile without `-g`, or with line tables alone"))?;
        edits.shared.extend(
            retractions
                .into_iter()
                .map(|(position, text)| (position, vec![text])),
        );
        if source.depends_on_format {
            edits.preamble = ELF_ONLY.map(str::to_owned).to_vec();
        }
        Ok(edits)
    }
}

fn add(planner: Planner, line_table: &LineTable, edits: &mut Edits) -> Result<()> {
    let Revision {
        function,
        region,
        rewrite,
    } = planner.revision;
    let mut slots: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for splice in &rewrite.splices {
        let has_labels = |block: &Block| block.label.or(block.branches_to).is_some();
        let old = &function.instructions[splice.range.clone()];
        if splice.blocks.iter().any(has_labels) || splice.instructions().ne(old) {
            planner.fill(splice, line_table, &mut slots, edits)?;
        }
    }
    let (first, last) = (region.range.start, region.range.end - 1);
    let end = planner.spans[last].end() + 1;
    let mut take_files = |start: usize| {
        let (positions, lines): (Vec<_>, Vec<_>) = line_table.files_among(start..end).unzip();
        let removals = positions.into_iter().map(|position| (position, Vec::new()));
        edits.instead.extend(removals);
        lines
    };
    if !rewrite.prologue.is_empty() {
        let position = planner.prologue_position()?;
        let cursor = line_table.cursor(position..position);
        let mut prologue = take_files(position);
        prologue.extend(planner.lines_of_all(&rewrite.prologue, first, cursor)?);
        edits.before.entry(position).or_default().extend(prologue);
    } else if let Some((&index, lines)) = slots.iter_mut().next() {
        lines.splice(..0, take_files(*planner.spans[index].start()));
    }
    let epilogue = planner.lines_of_all(&rewrite.epilogue, last, line_table.cursor(end..end))?;
    if !epilogue.is_empty() && planner.is_exact(last) {
        edits
            .after
            .entry(*planner.spans[last].end())
            .or_default()
            .extend(epilogue);
    } else if !epilogue.is_empty() {
        let own = planner.lines(&function.instructions[last], last, None)?;
        slots.entry(last).or_insert(own).extend(epilogue);
    }
    planner.dissolve(slots, edits)
}

struct Planner<'a> {
    module: &'a Module,
    layout: &'a Layout<'a>,
    statements: &'a [Statement],
    function: &'a Function,
    revision: Revision<'a>,
    labels: LabelNames,
    extents: &'a [Range<Place>],
    spans: &'a [RangeInclusive<usize>],
    /// Those of the region's instructions that have a line to themselves, by its number.
    by_line: FxHashMap<u32, usize>,
    /// Names that the region gives new values, so that text which uses them cannot move.
    assigned: FxHashSet<&'a str>,
    /// The region changes the assembler's state, so that no text can leave its splice.
    is_stateful: bool,
}

impl<'a> Planner<'a> {
    fn new(
        module: &'a Module,
        layout: &'a Layout<'a>,
        Placement { extents, spans }: &'a Placement,
        revision: Revision<'a>,
        labels: LabelNames,
    ) -> Self {
        let (function, source) = (revision.function, layout.source);
        let region = revision.region.range.clone();
        let from = region
            .start
            .checked_sub(1)
            .map_or(0, |before| *spans[before].end());
        let within = source
            .statements
            .get(from..*spans[region.end - 1].end())
            .unwrap_or_default();
        let from_label = within.iter().rposition(|each| {
            each.kind == Kind::Label && each.place <= Some(extents[region.start].start)
        });
        let within = &within[from_label.unwrap_or(0)..];
        let line_of =
            |index: usize| Some((function.instructions[index].origin.as_ref()?.line, index));
        let shares_line = |a: usize, b: usize| {
            function
                .instructions
                .get(a)
                .is_some_and(|other| other.origin == function.instructions[b].origin)
        };
        let is_alone = |&index: &usize| {
            !shares_line(index.wrapping_sub(1), index) && !shares_line(index + 1, index)
        };
        Self {
            module,
            layout,
            statements: &source.statements,
            function,
            revision,
            labels,
            by_line: region.filter(is_alone).filter_map(line_of).collect(),
            assigned: within.iter().filter_map(Statement::assigned_name).collect(),
            is_stateful: within.iter().any(|each| {
                matches!(
                    each.kind,
                    Kind::State | Kind::Preprocessor | Kind::Conditional
                )
            }),
            extents,
            spans,
        }
    }

    fn extent_of(&self, position: usize) -> Option<Range<Place>> {
        let statement = &self.statements[position];
        statement
            .place
            .map(|place| place..place.plus(statement.length as i64))
    }

    /// Whether the instruction's statements make nothing else.
    fn is_exact(&self, index: usize) -> bool {
        let (span, extent) = (&self.spans[index], &self.extents[index]);
        self.extent_of(*span.start())
            .is_some_and(|first| first.start == extent.start)
            && self
                .extent_of(*span.end())
                .is_some_and(|last| last.end == extent.end)
    }

    /// Gives each old instruction of a splice the lines that take its place.
    fn fill(
        &self,
        splice: &Splice,
        line_table: &LineTable,
        slots: &mut BTreeMap<usize, Vec<String>>,
        edits: &mut Edits,
    ) -> Result<()> {
        let Splice { range, blocks, .. } = splice;
        slots.extend(range.clone().map(|index| (index, Vec::new())));
        let mut slot = range.start;
        let mut cursor =
            line_table.cursor(*self.spans[slot].start()..*self.spans[range.end - 1].start());
        edits
            .instead
            .extend(cursor.taken().map(|position| (position, Vec::new())));
        let mut directives = self.new_unwinding(splice, edits)?.into_iter();
        for block in blocks {
            let definition = self.labels.definition(block);
            slots.entry(slot).or_default().extend(definition);
            for instruction in &self.labels.instructions(block) {
                let lines = slots.entry(slot).or_default();
                let home = self.home(instruction);
                if let Some(home) = home.filter(|&home| range.start < home && home < range.end) {
                    let comments = self.layout.comments_above(*self.spans[home].start())?;
                    let unmoved =
                        (comments.into_iter()).filter(|(line, _)| edits.moved_lines.insert(*line));
                    lines.extend(unmoved.map(|(_, text)| text.to_owned()));
                }
                lines.extend(self.source_line(instruction, &mut cursor));
                lines.extend(self.lines(instruction, slot, Some(range))?);
                lines.extend(
                    directives
                        .next()
                        .into_iter()
                        .flatten()
                        .map(|it| format!("\t{it}")),
                );
                slot = (slot + 1).min(range.end - 1);
            }
        }
        slots
            .entry(range.end - 1)
            .or_default()
            .extend(cursor.finish());
        Ok(())
    }

    /// For code with a frame of its own: removes the old frame's directives, and gives those that
    /// follow each new instruction.
    fn new_unwinding(&self, splice: &Splice, edits: &mut Edits) -> Result<Vec<Vec<String>>> {
        let (first, last) = (splice.range.start, splice.range.end - 1);
        let is_directive = |&at: &usize| self.statements[at].keyword().starts_with(".cfi_");
        let mut above = (0..*self.spans[first].start()).rev().filter(is_directive);
        let is_open = || {
            above
                .next()
                .is_some_and(|at| self.statements[at].keyword() != ".cfi_endproc")
        };
        if !(self.revision.rewrite.replaces_frame && { is_open }()) {
            return Ok(Vec::new());
        }
        let old = (*self.spans[first].start()..*self.spans[last].start()).filter(is_directive);
        edits
            .instead
            .extend(old.map(|position| (position, Vec::new())));
        let code = splice.instructions().cloned().collect();
        let function = Function::block("", self.function.architecture, code);
        frames::directives(&function)
            .ok_or_else(|| Error::new("its frame has no unwind directives"))
    }

    /// The instruction of the region that another was made from.
    fn home(&self, instruction: &Instruction) -> Option<usize> {
        match &instruction.encoding {
            Some(encoding) => self
                .extents
                .binary_search_by_key(&encoding.address, |each| each.start.address)
                .ok(),
            None => self
                .by_line
                .get(&instruction.origin.as_ref()?.line)
                .copied(),
        }
    }

    /// The directives that give an instruction the source line that it had.
    fn source_line(&self, instruction: &Instruction, cursor: &mut Cursor) -> Vec<String> {
        self.home(instruction).map_or(Vec::new(), |home| {
            let after = home.checked_sub(1).map_or(0, |it| *self.spans[it].end());
            cursor.before(after..*self.spans[home].start())
        })
    }

    fn lines_of_all(
        &self,
        blocks: &[Block],
        near: usize,
        mut cursor: Cursor,
    ) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for block in blocks {
            lines.extend(self.alignment(near).filter(|_| block.is_aligned));
            lines.extend(self.labels.definition(block));
            for instruction in &self.labels.instructions(block) {
                lines.extend(self.source_line(instruction, &mut cursor));
                lines.extend(self.lines(instruction, near, None)?);
            }
            let growth = block.frame_growth.into_iter();
            lines.extend(growth.map(|bytes| format!("\t.cfi_adjust_cfa_offset {bytes}")));
        }
        lines.extend(cursor.finish());
        Ok(lines)
    }

    /// For a new loop. No more than its section has, which is part of what must stay the same.
    fn alignment(&self, near: usize) -> Option<String> {
        const USEFUL: RangeInclusive<u64> = 16..=64;
        let section = &self.module.image.sections[self.extents[near].start.section];
        let bytes = section.traits.alignment.min(*USEFUL.end());
        USEFUL
            .contains(&bytes)
            .then(|| match self.layout.source.dialect {
                Some(Dialect::Nasm) => format!("\talign {bytes}"),
                _ => format!("\t.p2align {}", bytes.ilog2()),
            })
    }

    /// The text of an instruction that is to stand by instruction `near`, in `splice`.
    fn lines(
        &self,
        instruction: &Instruction,
        near: usize,
        splice: Option<&Range<usize>>,
    ) -> Result<Vec<String>> {
        let home = self.home(instruction);
        let position = *self.spans[near].end();
        let is_portable = |home: usize| {
            let mut words = self.spans[home]
                .clone()
                .flat_map(|each| lex::words(&self.statements[each].text));
            let stays = splice.is_some_and(|splice| splice.contains(&home));
            // One of NASM's names may stand for others, so any may have changed.
            let is_settled = self.assigned.is_empty()
                || self.layout.source.dialect != Some(Dialect::Nasm)
                || self.statements[*self.spans[home].start()].is_written_out;
            (stays || !self.is_stateful)
                && is_settled
                && !words.any(|word| self.assigned.contains(word))
        };
        let is_same = |home: usize| {
            let old = &self.function.instructions[home];
            (old.opcode, &old.operands, &old.encoding)
                == (
                    instruction.opcode,
                    &instruction.operands,
                    &instruction.encoding,
                )
        };
        // A repetition that is not written out cannot stand on a line of its own.
        let is_whole = |home: usize| {
            self.spans[home]
                .clone()
                .all(|each| self.statements[each].kind != Kind::Body)
                && self
                    .statements
                    .get(self.spans[home].end() + 1)
                    .is_none_or(|next| next.kind != Kind::Body || next.is_withheld)
        };
        if let Some(home) = home.filter(|&home| {
            is_same(home) && self.is_exact(home) && is_whole(home) && is_portable(home)
        }) {
            let with_bytes = self.spans[home]
                .clone()
                .filter(|&each| self.statements[each].length > 0);
            return Ok(with_bytes
                .map(|each| self.layout.text(each))
                .collect::<Result<Vec<_>>>()?
                .concat());
        }
        let comment = home
            .filter(|&home| self.is_exact(home))
            .map(|home| self.layout.comment(*self.spans[home].end()));
        // Whoever wrote an instruction as a number has an assembler that may not know its name.
        let as_number = self.module.image.platform().sources.as_number;
        let text = home
            .filter(|&home| self.statements[*self.spans[home].end()].keyword() == ".inst")
            .and_then(|home| as_number(instruction, &self.function.instructions[home]));
        let syntax = self.statements[position].syntax;
        let text = text.unwrap_or_else(|| past_macros(instruction, syntax, self.layout.source));
        Ok(vec![format!(
            "{}{text}{}",
            self.layout.indent(position),
            comment.unwrap_or_default()
        )])
    }

    /// The statement that a prologue goes before.
    fn prologue_position(&self) -> Result<usize> {
        let region = self.revision.region;
        let first = *self.spans[region.range.start].start();
        let refuse = |why: &str| {
            let origin = self.layout.source.origin(&self.statements[first]);
            Err(Error::at(
                &origin,
                format!("cannot put code before `{}`: {why}", region.name),
            ))
        };
        if self.statements[first].place != Some(self.extents[region.range.start].start) {
            return refuse("it starts in the middle of this line's bytes");
        }
        let Some(target) = self.function.instructions[region.range.end - 1]
            .target()
            .filter(|_| region.is_loop)
        else {
            return Ok(first);
        };
        let makes_no_code = |each: &usize| {
            self.statements[*each].length == 0 || self.statements[*each].kind == Kind::Align
        };
        let is_label = |each: &Statement| {
            let name = self.layout.source.as_written(each, &each.text);
            // NASM's `$` before a name only says that it is no register.
            let is_named = name.trim_start_matches('$') == target.name.trim_start_matches('$')
                || each.is_numeric_label() && target.name.strip_suffix('b') == Some(name);
            each.kind == Kind::Label && each.place.is_some() && is_named
        };
        let Some(label) = (0..first)
            .rev()
            .take_while(makes_no_code)
            .find(|&each| is_label(&self.statements[each]))
        else {
            return refuse("its branch names no label");
        };
        let is_global = |each: &Statement| {
            each.kind == Kind::Label
                && self
                    .module
                    .image
                    .symbol(&each.text)
                    .is_some_and(|symbol| symbol.is_global)
        };
        if self.statements[label..first].iter().any(is_global) {
            return refuse("callers enter it at its label");
        }
        let aligns = (0..label)
            .rev()
            .take_while(|&each| self.statements[each].kind == Kind::Align);
        Ok(aligns.last().unwrap_or(label))
    }

    /// Removes the statements of the instructions in `slots`, and puts the new lines in their place.
    /// Other instructions that those statements make are written out.
    fn dissolve(&self, mut slots: BTreeMap<usize, Vec<String>>, edits: &mut Edits) -> Result<()> {
        let mut pending: Vec<usize> = slots.keys().copied().collect();
        while let Some(index) = pending.pop() {
            let neighbours = [index.wrapping_sub(1), index + 1]
                .into_iter()
                .filter(|&each| each < self.spans.len());
            for other in neighbours {
                let shares =
                    self.spans[index.min(other)].end() == self.spans[index.max(other)].start();
                if shares && !slots.contains_key(&other) {
                    slots.insert(
                        other,
                        self.lines(&self.function.instructions[other], other, None)?,
                    );
                    pending.push(other);
                }
            }
        }
        let positions = slots.keys().flat_map(|&index| self.spans[index].clone());
        for position in positions
            .filter(|&each| self.statements[each].length > 0)
            .collect::<BTreeSet<_>>()
        {
            self.check_removable(position)?;
            edits.instead.insert(position, Vec::new());
        }
        for (index, lines) in slots {
            edits
                .instead
                .entry(*self.spans[index].start())
                .or_default()
                .extend(lines);
        }
        Ok(())
    }

    /// A statement can go only if it makes nothing but instructions of the function.
    fn check_removable(&self, position: usize) -> Result<()> {
        let statement = &self.statements[position];
        let Some(extent) = self.extent_of(position) else {
            return Ok(());
        };
        let first = self
            .extents
            .partition_point(|each| each.end <= extent.start);
        let end = self.extents.partition_point(|each| each.start < extent.end);
        let is_covered = self.extents[first].start <= extent.start
            && self.extents[end - 1].end >= extent.end
            && self.extents[first..end]
                .windows(2)
                .all(|pair| pair[0].end == pair[1].start);
        let has_labels = !self
            .module
            .image
            .symbols_in(extent.start.plus(1)..extent.end)
            .is_empty()
            || self
                .function
                .barriers
                .range(first + 1..end)
                .next()
                .is_some();
        if is_covered && !has_labels && statement.kind != (Kind::Expansion { is_plain: false }) {
            return Ok(());
        }
        let cause = "this line makes more than plain instructions, and cannot be written out; expand it by hand";
        Err(Error::at(&self.layout.source.origin(statement), cause))
    }
}
