//! Checks that a kernel's code is a function with one loop, and parts it into a program.

use std::collections::BTreeSet;
use std::sync::Arc;

use portwise_isa::{
    Constant, Flow, Instruction, Operand, Program, RegisterClass, RegisterId, Symbol, Target,
};

use crate::image::{Image, Role};
use crate::names::suggestion;
use crate::{Error, MAX_REGION_INSTRUCTIONS, Result};

pub(super) enum Item {
    Label(String),
    Instruction(Instruction),
}

fn fault(instruction: &Instruction, cause: impl Into<String>) -> Error {
    Error::near(instruction.origin.as_ref(), cause)
}

pub(super) fn program(
    image: &Image,
    items: Vec<Item>,
    register_names: Vec<String>,
) -> Result<Program> {
    let (mut labels, mut code) = (Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::Label(name) => labels.push((name, code.len())),
            Item::Instruction(instruction) => code.push(instruction),
        }
    }
    code.pop_if(|last| last.effects().flow == Flow::Return);
    if code.len() > MAX_REGION_INSTRUCTIONS {
        return Err(Error::new(format!(
            "the kernel has over {MAX_REGION_INSTRUCTIONS} instructions"
        )));
    }
    let Some((name, 0)) = labels.first().cloned() else {
        return Err(Error::new(
            "a kernel's code starts with a label, which names its function",
        ));
    };
    let constants = constants(image);
    check_registers(image, &code, &register_names)?;
    code.iter_mut()
        .try_for_each(|instruction| name_constants(instruction, &constants))?;
    let (loop_name, head, last) = find_loop(&code, &labels[1..])?;
    for operand in &mut code[last].operands {
        if let Operand::Target(target) = operand {
            *target = Target {
                index: Some(0),
                name: loop_name.as_str().into(),
            };
        }
    }
    let finish = code.split_off(last + 1);
    let step = code.split_off(head);
    Ok(Program {
        name,
        loop_name,
        architecture: image.architecture,
        setup: code,
        step,
        finish,
        constants,
        register_names,
        arguments_are_disjoint: false,
    })
}

/// The loop's name, its first instruction and its last.
fn find_loop(code: &[Instruction], labels: &[(String, usize)]) -> Result<(String, usize, usize)> {
    const SHAPE: &str = "a kernel has one conditional branch, back to its loop's own label, and no other jump, call or return";
    let mut transfers = code
        .iter()
        .enumerate()
        .filter(|(_, each)| each.effects().flow != Flow::Next);
    let (last, branch) = transfers
        .next()
        .ok_or_else(|| Error::new(format!("there is no loop: {SHAPE}")))?;
    let named = |target: &Target| {
        let is_meant = |name: &str| {
            *name == *target.name
                || target.name.strip_suffix('b') == Some(name) && name.parse::<u32>().is_ok()
        };
        labels
            .iter()
            .rfind(|(name, head)| is_meant(name) && *head <= last)
    };
    let (name, head) = branch
        .target()
        .filter(|_| branch.effects().flow == Flow::Branch)
        .and_then(named)
        .ok_or_else(|| fault(branch, SHAPE))?;
    match transfers.next() {
        Some((_, other)) => Err(fault(other, SHAPE)),
        None if name.parse::<u32>().is_ok() => Ok((format!(".Lloop{name}"), *head, last)),
        None => Ok((name.clone(), *head, last)),
    }
}

/// Each runs from its label to the next, or to the end of its section.
fn constants(image: &Image) -> Vec<Constant> {
    let labels = image
        .symbols
        .iter()
        .filter(|each| image.sections[each.place.section].role == Role::Data);
    let constants = labels.map(|label| {
        let rest = image.bytes_from(label.place).unwrap_or_default();
        let later = image.symbols_in(label.place.plus(1)..label.place.plus(rest.len() as i64));
        let length = later.first().map_or(rest.len(), |next| {
            (next.place.address - label.place.address) as usize
        });
        Constant {
            name: label.name.clone(),
            bytes: rest[..length].to_vec(),
        }
    });
    constants.collect()
}

/// Refers each symbol to the constant that it names, whatever lay next to that in the file.
fn name_constants(instruction: &mut Instruction, constants: &[Constant]) -> Result<()> {
    let effects = instruction.effects();
    let origin = instruction.origin.clone();
    let fault = |cause: String| Error::near(origin.as_ref(), cause);
    for operand in &mut instruction.operands {
        let (symbol, displacement): (&mut Arc<Symbol>, _) = match operand {
            Operand::Memory(address) => match &mut address.symbol {
                Some(symbol) => (symbol, Some(&mut address.displacement)),
                None => continue,
            },
            Operand::Symbol(symbol) => (symbol, None),
            _ => continue,
        };
        let (name, offset) = symbol.spelling.split_at(
            symbol
                .spelling
                .find(['+', '-'])
                .unwrap_or(symbol.spelling.len()),
        );
        let offset: i64 = offset.parse().unwrap_or(0);
        let constant = constants
            .iter()
            .find(|each| each.name == name)
            .ok_or_else(|| {
                let known = constants.iter().map(|each| each.name.clone()).collect();
                fault(format!(
                    "`{name}` is neither a declared register nor a constant of the kernel{}",
                    suggestion(name, known)
                ))
            })?;
        let access = effects.memory.first();
        if access.is_some_and(|access| access.writes) {
            return Err(fault(format!(
                "`{name}` is a constant, and cannot be written"
            )));
        }
        if access.is_some_and(|access| {
            offset < 0 || offset + i64::from(access.bytes) > constant.bytes.len() as i64
        }) {
            return Err(fault(format!(
                "this reads outside the {} bytes of `{name}`",
                constant.bytes.len()
            )));
        }
        match displacement {
            Some(displacement) => *displacement += offset,
            None if offset != 0 => {
                return Err(fault(
                    "an immediate cannot hold an offset from a constant".to_owned(),
                ));
            }
            None => {}
        }
        *symbol = Symbol::named(&constant.name);
    }
    Ok(())
}

fn check_registers(image: &Image, code: &[Instruction], names: &[String]) -> Result<()> {
    let effects: Vec<_> = code.iter().map(Instruction::effects).collect();
    let written: BTreeSet<RegisterId> = effects
        .iter()
        .flat_map(|each| &each.writes)
        .map(|each| each.register.id)
        .collect();
    for (instruction, effects) in code.iter().zip(&effects) {
        for register in effects
            .reads
            .iter()
            .chain(&effects.writes)
            .map(|each| each.register)
        {
            let cause = match register.id {
                RegisterId::Virtual(number) if !written.contains(&register.id) => {
                    format!("`{}` is read but never written", names[number as usize])
                }
                RegisterId::Physical(_)
                    if register.same_whole(image.architecture.stack_pointer()) =>
                {
                    "a kernel does not use the stack pointer: portwise makes its frame".to_owned()
                }
                RegisterId::Physical(_) if register.class != RegisterClass::General => {
                    "of the machine's own registers, a kernel may use only the general ones"
                        .to_owned()
                }
                _ => continue,
            };
            return Err(fault(instruction, cause));
        }
    }
    Ok(())
}
