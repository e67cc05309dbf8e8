//! Runs the C preprocessor, and ties its output back to the lines that it came from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::reader::Reader;
use crate::error::{Error, Failure, Result};
use crate::platform::Sources;
use crate::text::{File, FileIndex, Files, Kind, Statement, lex};
use crate::tool::{Complaint, Verdict, Workshop};

const INPUT: &str = "portwise-input.S";
const OUTPUT: &str = "portwise-input.i";

/// The directive on a line for the preprocessor, and what follows it.
pub(crate) fn directive(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let (word, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_lowercase).count());
    let is_known =
        is_conditional(word) || matches!(word, "define" | "undef" | "include" | "pragma");
    is_known.then_some((word, after.trim_start()))
}

/// Whatever the conditions around them say.
pub(super) fn defined_names(files: &Files) -> FxHashSet<String> {
    let directives = files.iter().flat_map(File::lines).filter_map(directive);
    let definitions = directives.filter(|it| it.0 == "define");
    let names = definitions.filter_map(|it| lex::words(it.1).next());
    names.map(str::to_owned).collect()
}

fn is_conditional(directive: &str) -> bool {
    matches!(
        directive,
        "if" | "ifdef" | "ifndef" | "elif" | "else" | "endif"
    )
}

/// A `.S` file is always preprocessed. In others `#` starts comments, which may read `# if so`.
pub(super) fn is_needed(file: &File, defines: &[String]) -> bool {
    let is_plainly_directive = |line: &str| {
        let is_tight = !line.trim_start().starts_with("# ");
        directive(line).is_some_and(|(word, after)| match word {
            "define" => is_tight,
            "include" => after.starts_with(['"', '<']),
            "endif" => is_tight || after.is_empty(),
            _ => false,
        })
    };
    let has_extension =
        |extensions: &[&str]| extensions.iter().any(|each| file.name.ends_with(each));
    has_extension(&[".S", ".sx"])
        || !defines.is_empty() && !has_extension(&[".s"])
        || file.lines().any(is_plainly_directive)
}

/// Preprocesses the reader's main file and reads the result.
pub(super) fn read(
    reader: &mut Reader,
    workshop: &Workshop,
    sources: &Sources,
    defines: &[String],
) -> Result<(), Failure> {
    let main = reader.files.main();
    // Compilers leave line markers around inline assembly, which would point into the C file.
    let kept = |line| {
        if line_marker(line).is_some() || line.starts_with("#line ") {
            ""
        } else {
            line
        }
    };
    let text: String = main.lines().flat_map(|line| [kept(line), "\n"]).collect();
    // Directives that were pasted from a web page have no-break spaces.
    let respaced = |line: &str| {
        if line.starts_with('#') {
            line.replace('\u{a0}', " ")
        } else {
            line.to_owned()
        }
    };
    let text: String = if text.contains('\u{a0}') {
        text.split_inclusive('\n').map(respaced).collect()
    } else {
        text
    };
    let input = workshop.write(INPUT, &main.encoding.encode_for_tools(&text))?;
    let mut tool = (sources.preprocessor)().ok_or_else(|| Error::new(sources.no_preprocessor))?;
    tool.argument("-E")
        .argument("-w")
        .argument(input)
        .argument("-o")
        .argument(workshop.path(OUTPUT));
    for (position, folder) in reader.folders.iter().enumerate() {
        tool.argument(if position == 0 { "-iquote" } else { "-I" })
            .argument(folder);
    }
    for define in defines {
        tool.argument("-D").argument(define);
    }
    if let Verdict::Refused { messages } = workshop.run(&tool)? {
        return Err(refusal(reader, &messages).into());
    }
    let output = main.encoding.decode_from_tools(&workshop.read(OUTPUT)?);
    let follower = Follower {
        reader,
        unseen: FxHashMap::default(),
        last_file: FileIndex::MAIN,
    };
    Ok(follower.read(&output)?)
}

fn file_of(reader: &mut Reader, path: &str) -> Result<Option<FileIndex>> {
    if path.ends_with(INPUT) {
        Ok(Some(FileIndex::MAIN))
    } else {
        reader.file_at(path)
    }
}

fn refusal(reader: &mut Reader, messages: &str) -> Error {
    let complaint = Complaint::first(messages);
    let is_missing = ["No such file", "file not found"]
        .iter()
        .any(|sign| complaint.cause.contains(sign));
    let hint = if is_missing {
        "; give its folder with `-I`"
    } else {
        ""
    };
    let origin = complaint.position.and_then(|(path, line)| {
        let file = file_of(reader, path).ok()??;
        Some(reader.files[file].origin(line))
    });
    Error::near(origin.as_ref(), format!("{}{hint}", complaint.cause))
}

/// Reads `# LINE "FILE" FLAGS`.
fn line_marker(line: &str) -> Option<(u32, String)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    let path = &rest[..rest.rfind('"')?];
    Some((
        number.parse().ok()?,
        path.replace("\\\"", "\"").replace("\\\\", "\\"),
    ))
}

struct Follower<'a, 'b> {
    reader: &'a mut Reader<'b>,
    /// For each file, the first line after the last that gave any output.
    unseen: FxHashMap<FileIndex, u32>,
    last_file: FileIndex,
}

impl Follower<'_, '_> {
    fn read(mut self, output: &str) -> Result<()> {
        let (mut path, mut file, mut number) = (String::new(), None, 0u32);
        for text in output.lines() {
            if let Some(marker) = line_marker(text) {
                (number, path, file) = (marker.0, marker.1, None);
                continue;
            }
            if !text.trim().is_empty() {
                let file = match file {
                    Some(known) => known,
                    None => *file.insert(self.file_or_stand_in(&path)?),
                };
                self.catch_up(file, number);
                self.reader.read_line(file, number, text)?;
            }
            number = number.saturating_add(1);
        }
        self.catch_up(FileIndex::MAIN, self.reader.files.main().line_count() + 1);
        Ok(())
    }

    /// `#line` may name a file that is not here.
    fn file_or_stand_in(&mut self, path: &str) -> Result<FileIndex> {
        if let Some(file) = file_of(self.reader, path)? {
            return Ok(file);
        }
        Ok(self.reader.files.add(File::decode(path, &[])?))
    }

    /// Notes the directives and markers on the lines before `number` that gave no output.
    fn catch_up(&mut self, file: FileIndex, number: u32) {
        if std::mem::replace(&mut self.last_file, file) != file && !file.is_main() {
            self.push_barrier(file, number, String::new());
        }
        let first = self
            .unseen
            .insert(file, number.saturating_add(1))
            .unwrap_or(1);
        let text = &self.reader.files[file];
        let gap = first..number.min(text.line_count() + 1);
        let is_branching =
            |&line: &u32| directive(text.line(line)).is_some_and(|(word, _)| is_conditional(word));
        let branches: Vec<u32> = gap.clone().filter(is_branching).collect();
        for line in gap {
            let written = self.reader.files[file].line(line);
            // What lies between two conditionals and gives no output is most likely a dead branch.
            let is_dead = branches.first() < Some(&line) && branches.last() > Some(&line);
            match directive(written) {
                Some(_) => self.push_barrier(file, line, written.trim().to_owned()),
                None if is_dead => {}
                None => self.reader.read_marker(file, line),
            }
        }
    }

    fn push_barrier(&mut self, file: FileIndex, line: u32, text: String) {
        let statement = Statement::new(file, line, Kind::Preprocessor, text);
        self.reader.push(Statement {
            is_withheld: true,
            ..statement
        });
    }
}
