//! Register names. Number 31 of the general file is the stack pointer; the zero register is in no
//! file, since it holds nothing.

use crate::{Register, RegisterClass, RegisterId};

/// The register that a platform may keep for itself.
pub const PLATFORM: Register = x(18);
pub const FP: Register = x(29);
pub const LR: Register = x(30);
pub const SP: Register = x(31);
pub const XZR: Register = Register::new(RegisterClass::Other, RegisterId::Physical(0), 8);

pub const fn x(number: u8) -> Register {
    Register::general(number, 8)
}

pub const fn w(number: u8) -> Register {
    Register::general(number, 4)
}

pub const fn d(number: u8) -> Register {
    Register::vector(number, 8)
}

pub const fn q(number: u8) -> Register {
    Register::vector(number, 16)
}

pub fn is_zero_register(register: Register) -> bool {
    register.same_whole(XZR)
}

/// The letter for a scalar, or a lane, of each width in bytes.
const LETTERS: [(char, u8); 5] = [('b', 1), ('h', 2), ('s', 4), ('d', 8), ('q', 16)];

pub(super) fn letter_of(bytes: u8) -> char {
    let found = LETTERS.iter().find(|it| it.1 == bytes);
    found.map_or('v', |it| it.0)
}

pub(super) fn bytes_of(letter: char) -> Option<u8> {
    Some(LETTERS.iter().find(|it| it.0 == letter)?.1)
}

/// The name of a physical register. That of a vector register is its name as a scalar.
pub fn register_name(register: Register) -> Option<String> {
    let number = register.number()?;
    let letter = if register.bytes > 4 { 'x' } else { 'w' };
    Some(match (register.class, number) {
        (RegisterClass::Vector, _) => format!("{}{number}", letter_of(register.bytes)),
        (RegisterClass::Other, _) => format!("{letter}zr"),
        (RegisterClass::General, 31) if letter == 'x' => "sp".to_owned(),
        (RegisterClass::General, 31) => "wsp".to_owned(),
        (RegisterClass::General, _) => format!("{letter}{number}"),
    })
}

/// The physical register with this name, in either case. `v3` is all of `q3`.
pub fn register_named(name: &str) -> Option<Register> {
    let name = name.to_ascii_lowercase();
    let numbered = || {
        let (letter, digits) = name.split_at_checked(1)?;
        digits.bytes().all(|it| it.is_ascii_digit()).then_some(())?;
        match (letter.chars().next()?, digits.parse().ok()?) {
            ('x', number @ ..31) => Some(x(number)),
            ('w', number @ ..31) => Some(w(number)),
            ('v', number @ ..32) => Some(q(number)),
            (letter, number @ ..32) => Some(Register::vector(number, bytes_of(letter)?)),
            _ => None,
        }
    };
    match name.as_str() {
        "sp" => Some(SP),
        "wsp" => Some(w(31)),
        "xzr" => Some(XZR),
        "wzr" => Some(XZR.view(0, 4)),
        "fp" => Some(FP),
        "lr" => Some(LR),
        "ip0" => Some(x(16)),
        "ip1" => Some(x(17)),
        _ => numbered(),
    }
}
