//! Instructions as text that the assemblers read back.

use iced_x86::{
    Formatter, FormatterOutput, FormatterTextKind, GasFormatter, IntelFormatter, MemorySizeOptions,
    NasmFormatter, OpKind, SymbolResolver, SymbolResult,
};

use super::convert::{StandIns, build};
use super::{Opcode, register_from_iced};
use crate::{Operand, Register, Syntax};

pub(crate) fn text(
    opcode: Opcode,
    operands: &[Operand],
    syntax: Syntax,
    name: &dyn Fn(Register) -> String,
) -> String {
    let mut stand_ins = StandIns::avoiding(operands);
    let decoded = build(opcode, operands, &mut |register| {
        register
            .number()
            .unwrap_or_else(|| stand_ins.number(register))
    });
    let spellings = Box::new(Spellings(operands.iter().map(spelling).collect()));
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::with_options(Some(spellings), None)),
        Syntax::Intel => Box::new(IntelFormatter::with_options(Some(spellings), None)),
        Syntax::Nasm => Box::new(NasmFormatter::with_options(Some(spellings), None)),
    };
    let options = formatter.options_mut();
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_signed_immediate_operands(has_sign_extended_immediate(&decoded));
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(syntax != Syntax::Nasm);
    options.set_show_branch_size(false);
    options.set_use_pseudo_ops(!compares_integers_by_predicate(decoded.mnemonic()));
    if syntax == Syntax::Intel {
        options.set_memory_size_options(MemorySizeOptions::Always);
    }
    let mut output = Output {
        text: String::new(),
        stand_ins,
        name,
        syntax,
    };
    if super::encodings::is_late_vex(opcode.code) {
        output.text.push_str("{vex} ");
    }
    formatter.format(&decoded, &mut output);
    if syntax == Syntax::Intel {
        for_gnu_assembler(output.text)
    } else {
        output.text
    }
}

/// Assemblers lack names such as `vpcmpfalsed`, and take `vpcmpeqd` for another opcode than `vpcmpd $0`.
fn compares_integers_by_predicate(mnemonic: iced_x86::Mnemonic) -> bool {
    use iced_x86::Mnemonic::*;
    matches!(
        mnemonic,
        Vpcmpb | Vpcmpw | Vpcmpd | Vpcmpq | Vpcmpub | Vpcmpuw | Vpcmpud | Vpcmpuq
    )
}

/// Intel's disassembler shows the top of the x87 stack even where it is implied.
fn for_gnu_assembler(text: String) -> String {
    let Some((mnemonic, operands)) = text.split_once(' ').filter(|_| text.starts_with('f')) else {
        return text;
    };
    let has_one_operand = [
        "fld", "fst", "fstp", "fcom", "fcomp", "fucom", "fucomp", "fxch",
    ];
    let shown = operands
        .strip_prefix("st, ")
        .or(operands.strip_suffix(", st"));
    match shown.filter(|_| operands.contains('[') || has_one_operand.contains(&mnemonic)) {
        Some(operand) => format!("{mnemonic} {operand}"),
        None => text,
    }
}

fn has_sign_extended_immediate(decoded: &iced_x86::Instruction) -> bool {
    use OpKind::{Immediate8to16, Immediate8to32, Immediate8to64, Immediate32to64};
    decoded.op_kinds().any(|kind| {
        matches!(
            kind,
            Immediate8to16 | Immediate8to32 | Immediate8to64 | Immediate32to64
        )
    })
}

fn spelling(operand: &Operand) -> Option<String> {
    match operand {
        Operand::Symbol(symbol) => Some(symbol.spelling.clone()),
        Operand::Target(target) => Some(target.name.to_string()),
        Operand::Memory(address) => {
            address
                .symbol
                .as_ref()
                .map(|symbol| match address.displacement {
                    0 => symbol.spelling.clone(),
                    more => format!("{}{more:+}", symbol.spelling),
                })
        }
        _ => None,
    }
}

struct Spellings(Vec<Option<String>>);

impl SymbolResolver for Spellings {
    fn symbol(
        &mut self,
        _: &iced_x86::Instruction,
        _: u32,
        position: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let spelling = self.0.get(position? as usize)?.as_deref()?;
        Some(SymbolResult::with_str(address, spelling))
    }
}

struct Output<'a> {
    text: String,
    stand_ins: StandIns,
    name: &'a dyn Fn(Register) -> String,
    syntax: Syntax,
}

impl FormatterOutput for Output<'_> {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.text.push_str(text);
    }

    fn write_register(
        &mut self,
        _: &iced_x86::Instruction,
        _: u32,
        _: Option<u32>,
        text: &str,
        register: iced_x86::Register,
    ) {
        let shown = register_from_iced(register);
        match shown
            .number()
            .and_then(|number| self.stand_ins.owner(shown.class, number))
        {
            Some(owner) if owner.number().is_none() => {
                if self.syntax == Syntax::Att {
                    self.text.push('%');
                }
                self.text
                    .push_str(&(self.name)(owner.view(shown.offset, shown.bytes)));
            }
            _ => self.text.push_str(text),
        }
    }
}
