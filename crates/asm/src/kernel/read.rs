//! Kernel text to a program. The real assembler reads x86 instructions, with a physical register
//! standing in for each virtual one. NEON's limits on registers rule that out for ARM, where it
//! works out only the constants.

use portwise_isa::{Architecture, Instruction, Program, Register, RegisterId, Syntax, arm, x86};
use rustc_hash::FxHashMap;

use super::registers::{Declared, is_identifier, physical, x86_name};
use super::shape::{Item, program};
use super::{ARCHITECTURES, VERSION};
use crate::code::Module;
use crate::image::{Image, Place, Role};
use crate::names::suggestion;
use crate::source::lex::{self, Dialect};
use crate::source::{File, Kind, Statement, Text};
use crate::unit::wrong_architecture;
use crate::{Error, Options, Result};

/// The number and the operands of the `.kernel` line.
fn heading(file: &File) -> Option<(u32, &str)> {
    (1..).zip(file.lines()).find_map(|(number, line)| {
        let operands = line.trim_start().strip_prefix(".kernel")?;
        (operands.is_empty() || operands.starts_with([' ', '\t'])).then_some((number, operands))
    })
}

pub(crate) fn is_kernel(file: &File) -> bool {
    heading(file).is_some()
}

fn architecture(file: &File) -> Result<Architecture> {
    let (line, operands) = heading(file).unwrap_or_default();
    let mut fields = operands
        .split([',', ' ', '\t'])
        .filter(|field| !field.is_empty());
    let (version, machine) = (fields.next().unwrap_or_default(), fields.next());
    let cause = match ARCHITECTURES.iter().find(|each| Some(each.0) == machine) {
        _ if version != VERSION && lex::is_number(version) => {
            format!(
                "the kernel is in version {version} of the format, and this portwise reads version {VERSION}"
            )
        }
        Some(found) if version == VERSION => return Ok(found.1),
        _ => format!("write `.kernel {VERSION}, x86-64` or `.kernel {VERSION}, armv7`"),
    };
    Err(Error::at(&file.origin(line), cause))
}

/// What an instruction was before it was made fit for the assembler.
enum Original {
    /// Each stand-in, and its virtual register.
    X86(Vec<(Register, Register)>),
    Arm(String),
}

pub(crate) fn read(file: File, options: &Options) -> Result<Program> {
    let architecture = architecture(&file)?;
    if options
        .architecture
        .is_some_and(|wanted| wanted != architecture)
    {
        return Err(Error::new(wrong_architecture(architecture)));
    }
    let dialect = if architecture == Architecture::Arm {
        Dialect::GnuArm
    } else {
        Dialect::GnuX86
    };
    let mut text = Text::read(file, architecture, dialect, options)?;
    text.run_macros()?;
    let mut declared = Declared::new(architecture);
    let mut originals = FxHashMap::default();
    let mut is_disjoint = false;
    let mut statements = std::mem::take(&mut text.statements);
    for (position, statement) in statements
        .iter_mut()
        .enumerate()
        .filter(|(_, each)| each.kind != Kind::Label)
    {
        let keyword = statement.keyword();
        statement.is_withheld = matches!(&*keyword, ".kernel" | ".virtual" | ".disjoint");
        is_disjoint |= keyword == ".disjoint";
        let outcome = match statement.kind {
            _ if keyword == ".virtual" => declared.declare(lex::head(&statement.text).1),
            Kind::Instruction => disguise(architecture, &declared, statement)
                .map(|original| drop(originals.insert(position, original))),
            _ => Ok(()),
        };
        outcome.map_err(|cause| text.error(statement, cause))?;
    }
    text.statements = statements;
    let (image, source) = text.assemble()?;
    let module = Module::new(image, Some(source));
    let items = items(&module, &declared, &originals)?;
    Ok(Program {
        arguments_are_disjoint: is_disjoint,
        ..program(&module.image, items, declared.names)?
    })
}

fn disguise(
    architecture: Architecture,
    declared: &Declared,
    statement: &mut Statement,
) -> Result<Original, String> {
    if architecture == Architecture::X86 {
        return with_stand_ins(declared, statement).map(Original::X86);
    }
    let words: Vec<&str> = ["0"]
        .into_iter()
        .chain(expressions(&statement.text))
        .collect();
    let data = format!(".long {}", words.join(", "));
    Ok(Original::Arm(std::mem::replace(&mut statement.text, data)))
}

/// The immediates of an ARM instruction that are more than a number.
fn expressions(text: &str) -> impl Iterator<Item = &str> {
    let immediates = text
        .split('#')
        .skip(1)
        .filter_map(|rest| rest.split([',', ']']).next());
    immediates.filter(|each| {
        let digits = each.trim().trim_start_matches('-');
        let is_hex = digits
            .strip_prefix("0x")
            .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()));
        !is_hex && digits.parse::<f64>().is_err() && !digits.starts_with(':')
    })
}

fn with_stand_ins(
    declared: &Declared,
    statement: &mut Statement,
) -> Result<Vec<(Register, Register)>, String> {
    let (mnemonic, operands) = lex::head(&statement.text);
    let named: Vec<Register> = lex::words(operands)
        .filter_map(|word| physical(Architecture::X86, word))
        .collect();
    let mut stand_ins: Vec<(Register, Register)> = Vec::new();
    let mut text = format!("{mnemonic} ");
    for part in operands.split_inclusive(|each| !lex::is_word_part(each)) {
        let word = part.trim_end_matches(|each| !lex::is_word_part(each));
        let has_sigil = text.ends_with('%');
        match declared
            .lookup(word)?
            .filter(|_| has_sigil || statement.syntax != Syntax::Att)
        {
            Some(register) => {
                let earlier = stand_ins
                    .iter()
                    .find(|each| each.1.same_whole(register))
                    .map(|each| each.0);
                // No instruction uses these implicitly.
                let mut free = (8..16).map(|number| Register {
                    id: RegisterId::Physical(number),
                    ..register
                });
                let is_free = |each: &Register| {
                    !named
                        .iter()
                        .chain(stand_ins.iter().map(|pair| &pair.0))
                        .any(|other| other.same_whole(*each))
                };
                let stand_in = earlier
                    .or_else(|| free.find(is_free))
                    .ok_or("the instruction has too many operands")?;
                stand_ins.push((stand_in, register));
                text += &x86_name(x86::register_to_iced(
                    register,
                    stand_in.number().unwrap_or(0),
                ));
                text += &part[word.len()..];
            }
            None if has_sigil
                && is_identifier(word)
                && physical(Architecture::X86, word).is_none() =>
            {
                let hint = crate::nearest_names(word, &declared.names);
                return Err(format!(
                    "`%{word}` is not declared with `.virtual`{}",
                    suggestion(word, hint)
                ));
            }
            None => text += part,
        }
    }
    statement.text = text;
    Ok(stand_ins)
}

/// The labels and instructions of the code, in order.
fn items(
    module: &Module,
    declared: &Declared,
    originals: &FxHashMap<usize, Original>,
) -> Result<Vec<Item>> {
    let Some(source) = &module.source else {
        return Ok(Vec::new());
    };
    let mut items = Vec::new();
    for (position, statement) in source.statements.iter().enumerate() {
        let Some(place) = statement
            .place
            .filter(|place| module.image.sections[place.section].role == Role::Code)
        else {
            continue;
        };
        let origin = source.origin(statement);
        let mut instruction = match (statement.kind, originals.get(&position)) {
            (Kind::Label, _) => {
                items.push(Item::Label(statement.text.clone()));
                continue;
            }
            (Kind::Data, _) => {
                return Err(Error::at(
                    &origin,
                    "a kernel's constants go after `.section .rodata`",
                ));
            }
            (_, Some(Original::X86(stand_ins))) => {
                let mut instruction = module.instruction_at(place, statement.length)?;
                instruction.map_registers(|_, register| {
                    let stand_in = stand_ins.iter().find(|each| each.0.same_whole(register));
                    stand_in.map_or(register, |each| Register {
                        id: each.1.id,
                        ..register
                    })
                });
                instruction
            }
            (_, Some(Original::Arm(text))) => {
                parse_arm(&module.image, place, statement.length, declared, text)
                    .map_err(|cause| Error::at(&origin, cause))?
            }
            _ => continue,
        };
        (instruction.encoding, instruction.origin) = (None, Some(origin));
        items.push(Item::Instruction(instruction));
    }
    Ok(items)
}

fn parse_arm(
    image: &Image,
    place: Place,
    length: u64,
    declared: &Declared,
    text: &str,
) -> Result<Instruction, String> {
    if !image.sections[place.section]
        .fixups_in(place.address..place.address + length)
        .is_empty()
    {
        return Err("an immediate here is not a constant".to_owned());
    }
    let values = image
        .bytes_from(place)
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .skip(1);
    let mut evaluated = text.to_owned();
    for (expression, value) in expressions(text).zip(values) {
        evaluated = evaluated.replacen(
            &format!("#{expression}"),
            &format!("#{}", i32::from_le_bytes(*value)),
            1,
        );
    }
    for word in lex::words(lex::head(text).1) {
        declared.lookup(word)?;
    }
    arm::parse_with(&evaluated, &|word| declared.lookup(word).ok()?)
        .map_err(|error| error.to_string())
}
