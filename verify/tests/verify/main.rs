//! The checker on small functions, assembled by the real assembler: each rule with a rewrite that
//! keeps it and one that breaks it.

mod aarch64;
mod aliasing;
mod arithmetic;
mod avx512;
mod identity;
mod kernels;
mod liveness;
mod loops;
mod recast;
mod rules;
#[cfg(target_arch = "x86_64")]
mod semantics;
mod surroundings;
mod values;

use std::sync::Arc;

use portwise_asm::{Input, Options};
use portwise_isa::{Architecture, Declarations, Function, Promises, Surroundings};
use portwise_verify::{Proof, Rigour, Verdict, equivalent, prove};

/// The first function of a source whose statements are separated by `; `.
fn assemble(architecture: Architecture, text: &str) -> Arc<Function> {
    load(architecture, text).0
}

fn load(architecture: Architecture, text: &str) -> (Arc<Function>, Surroundings) {
    let header = match architecture {
        Architecture::X86 | Architecture::Aarch64 => "",
        Architecture::Arm => ".syntax unified\n.arch armv7-a\n.fpu neon\n",
    };
    let source = format!("{header}{}\n", text.replace("; ", "\n"));
    let options = Options {
        architecture: Some(architecture),
        ..Options::default()
    };
    let input = Input::Bytes {
        name: "test.s",
        bytes: source.as_bytes(),
    };
    let unit = portwise_asm::load(input, &options).unwrap_or_else(|error| panic!("{error}"));
    let function = unit.functions().unwrap().remove(0);
    let surroundings = unit.surroundings(&function).unwrap();
    (function, surroundings)
}

/// Code around a hole `{}`, with what the original has in it.
struct Original {
    architecture: Architecture,
    around: String,
    function: Arc<Function>,
    surroundings: Surroundings,
    promises: Promises,
    /// The proof looks at the whole file, and assumes only what is promised.
    is_strict: bool,
}

/// A bare block.
fn block(code: &str) -> Original {
    x86("{}", code)
}

/// A global function that returns after the code.
fn function(code: &str) -> Original {
    x86(".globl f; f: {}; ret", code)
}

fn x86(around: &str, code: &str) -> Original {
    Original::new(Architecture::X86, around, code)
}

fn arm(around: &str, code: &str) -> Original {
    Original::new(Architecture::Arm, around, code)
}

impl Original {
    fn new(architecture: Architecture, around: &str, code: &str) -> Self {
        let (function, surroundings) = load(architecture, &around.replacen("{}", code, 1));
        Self {
            architecture,
            around: around.to_owned(),
            function,
            surroundings,
            promises: Promises::default(),
            is_strict: false,
        }
    }

    fn declaring(self, declarations: Declarations) -> Self {
        self.promising(|it| it.regions = declarations)
    }

    fn promising(mut self, change: impl FnOnce(&mut Promises)) -> Self {
        change(&mut self.promises);
        self
    }

    fn strictly(self) -> Self {
        Self {
            is_strict: true,
            ..self
        }
    }

    fn proof(&self, code: &str) -> Proof {
        let (function, surroundings) =
            load(self.architecture, &self.around.replacen("{}", code, 1));
        match self.is_strict {
            true => prove(
                (&self.function, &self.surroundings),
                (&function, &surroundings),
                &[],
                &self.promises,
                Rigour::Strict,
            ),
            false => equivalent(&self.function, &function, &self.promises.regions).into(),
        }
    }

    fn against(&self, code: &str) -> Verdict {
        self.proof(code).verdict
    }

    #[track_caller]
    fn accepts(self, code: &str) -> Self {
        assert_eq!(self.against(code), Verdict::Equivalent, "{code}");
        self
    }

    #[track_caller]
    fn refuses(self, code: &str, reason: &str) -> Self {
        assert_different(&self.against(code), reason);
        self
    }
}

#[track_caller]
fn assert_different(verdict: &Verdict, reason: &str) {
    let is_as_expected = matches!(verdict, Verdict::Different(it) if it.cause.contains(reason));
    assert!(is_as_expected, "expected `{reason}`, got {verdict:?}");
}
