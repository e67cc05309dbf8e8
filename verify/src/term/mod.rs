//! Symbolic values in a normal form, each stored once, so that equal terms are equal numbers.
//!
//! Moving bits about never builds a term: a shuffled value is a list of slices of its sources.
//! Sums, and chains of one bitwise operation, are flat and sorted. Nothing else is rewritten, and
//! floating-point operations not at all.

mod algebra;
mod integers;
mod kinship;
mod slices;

use std::rc::Rc;

pub(crate) use integers::Integers;
pub use kinship::Identity;
use portwise_isa::{Binary, Flags, Float, Relocation, Symbol, Unary};
use rustc_hash::FxHashMap;

use crate::facts::{self, Fact, Residue, Source};
use crate::symbolic::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term(u32);

impl Term {
    pub fn number(self) -> u32 {
        self.0
    }
}

/// A value that nothing in the stretch computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Register(Cell),
    Flag(Flags),
    Anchor(facts::Anchor),
    Symbol(String, Relocation, i64),
    /// The eight bytes at `base + offset`, after the writes whose digest is `writes`.
    Memory {
        base: Term,
        offset: i64,
        writes: u128,
    },
    Fresh(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Unary(Unary),
    Binary(Binary),
    Float(Float),
    SignExtend,
    Select,
    Uninterpreted(&'static str),
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Node {
    Constant(u64),
    Input(Input),
    /// A constant plus multiples of other terms.
    Sum(u64, Vec<(Term, u64)>),
    /// A constant and other terms, combined by `and`, `or` or `xor`.
    Bitwise(Binary, u64, Vec<Term>),
    /// Bits of a term that is not itself a slice or a concatenation, from this one up.
    Slice(Term, u32),
    /// Lowest first.
    Concat(Vec<Term>),
    Apply(Operator, Vec<Term>),
}

/// Every term of one proof.
pub(crate) struct Terms {
    nodes: Vec<(u32, Rc<Node>)>,
    index: FxHashMap<(u32, Rc<Node>), Term>,
    /// Filled in order, and only as far as anything asks.
    facts: Vec<Fact>,
    input_facts: FxHashMap<Term, Fact>,
    /// The bits that are carries of these operands, or borrows if the flag is set.
    carries: FxHashMap<Term, ([Term; 3], bool)>,
    /// A longer sum or chain is not flattened into its users, which keeps the work linear.
    longest_chain: usize,
    /// Operands of floating-point sums and products may be swapped, which can change a NaN's bits.
    pub floats_commute: bool,
}

impl Terms {
    /// For a proof about this many instructions.
    pub fn new(instructions: usize) -> Self {
        Self {
            nodes: Vec::new(),
            index: FxHashMap::default(),
            facts: Vec::new(),
            input_facts: FxHashMap::default(),
            carries: FxHashMap::default(),
            longest_chain: ((1 << 22) / instructions.max(1)).max(24),
            floats_commute: false,
        }
    }

    fn intern(&mut self, bits: u32, node: Node) -> Term {
        let key = (bits, Rc::new(node));
        *self.index.entry(key).or_insert_with_key(|key| {
            self.nodes.push(key.clone());
            Term(self.nodes.len() as u32 - 1)
        })
    }

    fn node(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize].1
    }

    pub fn bits(&self, term: Term) -> u32 {
        self.nodes[term.0 as usize].0
    }

    pub fn known(&self, term: Term) -> Option<u64> {
        match self.node(term) {
            Node::Constant(value) => Some(*value),
            _ => None,
        }
    }

    pub fn constant(&mut self, bits: u32, value: u64) -> Term {
        self.intern(bits, Node::Constant(value & mask(bits)))
    }

    /// `fact` gives the width, and counts only the first time that the input is asked for.
    pub fn input(&mut self, input: Input, fact: Fact) -> Term {
        let count = self.nodes.len();
        let term = self.intern(fact.bits, Node::Input(input));
        if self.nodes.len() > count && fact != Fact::opaque(fact.bits, false) {
            self.input_facts.insert(term, fact);
        }
        term
    }

    /// A value that equals no other.
    pub fn fresh(&mut self, fact: Fact) -> Term {
        self.input(Input::Fresh(self.nodes.len() as u32), fact)
    }

    pub fn as_input(&self, term: Term) -> Option<&Input> {
        match self.node(term) {
            Node::Input(input) => Some(input),
            _ => None,
        }
    }

    /// `constant_data` is the alignment of a symbol that is known to be read-only.
    pub fn symbol(&mut self, bits: u32, symbol: &Symbol, constant_data: Option<Residue>) -> Term {
        let is_read_only = constant_data.is_some() || facts::is_read_only(symbol);
        let fact = match facts::is_address(symbol, bits) {
            true => {
                let residue = constant_data.unwrap_or_default();
                Fact::start_of(bits, Source::Static { is_read_only }, residue)
            }
            false => Fact::opaque(bits, false),
        };
        let (inside, outside) = match symbol.relocation {
            Relocation::Address => (0, symbol.offset),
            _ => (symbol.offset, 0),
        };
        let base = Input::Symbol(symbol.base.clone(), symbol.relocation, inside);
        let base = self.input(base, fact);
        let offset = self.constant(bits, outside as u64);
        self.binary(Binary::Add, base, offset)
    }

    pub fn apply(&mut self, operator: Operator, bits: u32, operands: &[Term]) -> Term {
        self.intern(bits, Node::Apply(operator, operands.to_vec()))
    }

    pub fn float(&mut self, operation: Float, bits: u32, operands: &[Term]) -> Term {
        let mut operands = operands.to_vec();
        let commutes = matches!(operation, Float::Add | Float::Mul | Float::MulAdd { .. });
        if commutes && self.floats_commute {
            operands[..2].sort_unstable();
        }
        self.intern(bits, Node::Apply(Operator::Float(operation), operands))
    }

    pub fn select(&mut self, condition: Term, set: Term, clear: Term) -> Term {
        match self.known(condition) {
            Some(0) => clear,
            Some(_) => set,
            None if set == clear => set,
            None => self.apply(Operator::Select, self.bits(set), &[condition, set, clear]),
        }
    }

    /// As [`portwise_isa::Machine::carry_of`].
    pub fn carry_of(&mut self, mut bit: Term, operands: [Term; 3], subtracts: bool) -> Term {
        // A doubling carries out a sign bit, which may have been made before the carry that goes in.
        if !subtracts
            && operands[0] == operands[1]
            && self.known(bit).is_none()
            && self.known(operands[2]).is_none()
        {
            bit = self.apply(Operator::Uninterpreted("carry of a doubling"), 1, &operands);
        }
        // A term is defined only by older ones.
        if self.known(bit).is_none() && operands.iter().all(|&it| it < bit) {
            self.carries.entry(bit).or_insert((operands, subtracts));
        }
        bit
    }

    /// What holds of a term, given what holds of the inputs.
    pub fn fact(&mut self, term: Term) -> Fact {
        while self.facts.len() <= term.0 as usize {
            let fact = self.derive_fact(Term(self.facts.len() as u32));
            self.facts.push(fact);
        }
        self.facts[term.0 as usize]
    }

    fn derive_fact(&self, term: Term) -> Fact {
        let bits = self.bits(term);
        let fact = |term: &Term| self.facts[term.0 as usize];
        let constant = |value: &u64| Fact::constant(bits, *value);
        let plain = Fact::opaque(bits, false);
        match self.node(term) {
            Node::Constant(value) => constant(value),
            Node::Input(_) => self.input_facts.get(&term).copied().unwrap_or(plain),
            Node::Sum(start, parts) => {
                let added = parts.iter().filter(|(_, factor)| *factor != mask(bits));
                let sum = added.fold(constant(start), |sum, (part, factor)| match factor {
                    1 => sum.binary(Binary::Add, fact(part)),
                    _ => sum.binary(
                        Binary::Add,
                        fact(part).binary(Binary::Mul, constant(factor)),
                    ),
                });
                let subtracted = parts.iter().filter(|(_, factor)| *factor == mask(bits));
                subtracted.fold(sum, |sum, (part, _)| sum.binary(Binary::Sub, fact(part)))
            }
            Node::Bitwise(operation, start, parts) => {
                let chain = parts.iter().map(fact).chain([constant(start)]);
                let result = chain.reduce(|left, right| left.binary(*operation, right));
                result.unwrap_or(plain)
            }
            Node::Slice(whole, low) => fact(whole).extract(*low, bits),
            Node::Concat(parts) => parts.iter().map(fact).reduce(Fact::concat).unwrap_or(plain),
            Node::Apply(Operator::SignExtend, parts) => fact(&parts[0]).extend(bits, true),
            Node::Apply(Operator::Select, parts) => fact(&parts[1]).join(fact(&parts[2])),
            Node::Apply(Operator::Binary(operation), parts) => {
                fact(&parts[0]).binary(*operation, fact(&parts[1]))
            }
            Node::Apply(_, parts) => Fact::mixed(bits, parts.iter().map(fact)),
        }
    }
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}
