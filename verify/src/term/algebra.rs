//! Integer operations: sums and bitwise chains are the same term in any order and grouping.

use portwise_isa::Binary;

use super::{Node, Operator, Term, Terms, mask};

impl Terms {
    pub fn binary(&mut self, operation: Binary, left: Term, right: Term) -> Term {
        use Binary::*;
        let bits = self.bits(left);
        assert_eq!(bits, self.bits(right));
        let result_bits = operation.result_bits(bits);
        let operator = Operator::Binary(operation);
        match (operation, self.known(left), self.known(right)) {
            (_, Some(left), Some(right)) => {
                self.constant(result_bits, operation.apply(bits, left, right))
            }
            (Add | Sub | ShiftLeft | ShiftRight | ShiftRightSigned, _, Some(0)) => left,
            (Add, ..) => self.sum(&[(left, 1), (right, 1)]),
            (Sub, ..) => self.sum(&[(left, 1), (right, u64::MAX)]),
            (Mul, Some(factor), _) => self.sum(&[(right, factor)]),
            (Mul, _, Some(factor)) => self.sum(&[(left, factor)]),
            (ShiftLeft | ShiftRight, _, Some(count)) if count >= bits.into() => {
                self.constant(bits, 0)
            }
            (ShiftLeft, _, Some(count)) => self.sum(&[(left, 1 << count)]),
            (ShiftRight, _, Some(count)) => {
                let kept = self.extract(left, count as u32, bits - count as u32);
                self.extend(kept, bits, false)
            }
            // What an idiom such as `pcmpeqd x, x` gives, where `x` is in two registers.
            (Equal | LessUnsigned | LessSigned, ..) if left == right => {
                self.constant(result_bits, (operation == Equal).into())
            }
            (And, ..) if self.are_complements(left, right) => self.constant(bits, 0),
            (And | Or | Xor, ..) => self.bitwise(operation, left, right),
            (Mul | MulHighUnsigned | MulHighSigned | Equal, ..) => {
                self.apply(operator, result_bits, &[left.min(right), left.max(right)])
            }
            _ => self.apply(operator, result_bits, &[left, right]),
        }
    }

    /// The sum of multiples of one or more terms.
    fn sum(&mut self, addends: &[(Term, u64)]) -> Term {
        let bits = self.bits(addends[0].0);
        let (mut constant, mut parts) = (0u64, Vec::new());
        let mut opened = Vec::with_capacity(addends.len());
        for &(addend, factor) in addends {
            self.open_low_bits(addend, factor, &mut opened);
        }
        for (addend, factor) in opened {
            match self.node(addend) {
                Node::Constant(value) => {
                    constant = constant.wrapping_add(value.wrapping_mul(factor))
                }
                Node::Sum(start, inner) if inner.len() <= self.longest_chain => {
                    constant = constant.wrapping_add(start.wrapping_mul(factor));
                    let scaled = inner.iter().map(|&(it, by)| (it, by.wrapping_mul(factor)));
                    parts.extend(scaled);
                }
                _ => parts.push((addend, factor)),
            }
        }
        parts.sort_by_key(|&(part, _)| part);
        parts.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1 = kept.1.wrapping_add(next.1);
            }
            is_same
        });
        parts.retain_mut(|(_, factor)| {
            *factor &= mask(bits);
            *factor != 0
        });
        self.sum_of(bits, constant & mask(bits), parts)
    }

    /// The low bits of a sum are the sum of its parts' low bits, as where a counter is stepped at
    /// 64 bits and read at 32. One level is enough for that, and keeps the work linear.
    fn open_low_bits(&mut self, addend: Term, factor: u64, opened: &mut Vec<(Term, u64)>) {
        let bits = self.bits(addend);
        let wider = match self.node(addend) {
            Node::Slice(whole, 0) => Some(self.node(*whole)),
            _ => None,
        };
        match wider {
            Some(Node::Sum(start, parts)) if parts.len() <= self.longest_chain => {
                let (start, parts) = (*start, parts.clone());
                opened.push((self.constant(bits, start), factor));
                for (part, by) in parts {
                    opened.push((self.extract(part, 0, bits), by.wrapping_mul(factor)));
                }
            }
            _ => opened.push((addend, factor)),
        }
    }

    fn sum_of(&mut self, bits: u32, constant: u64, parts: Vec<(Term, u64)>) -> Term {
        match (constant, &parts[..]) {
            (_, []) => self.constant(bits, constant),
            (0, [(only, 1)]) => *only,
            _ => self.intern(bits, Node::Sum(constant, parts)),
        }
    }

    /// An address as a base with no constant in it, and a signed offset.
    pub fn split(&mut self, address: Term) -> (Term, i64) {
        let bits = self.bits(address);
        let (offset, parts) = match self.node(address) {
            Node::Constant(offset) => (*offset, Vec::new()),
            Node::Sum(offset, parts) => (*offset, parts.clone()),
            _ => return (address, 0),
        };
        let signed = (offset << (64 - bits)) as i64 >> (64 - bits);
        (self.sum_of(bits, 0, parts), signed)
    }

    fn are_complements(&self, left: Term, right: Term) -> bool {
        let [(left_flips, lefts), (right_flips, rights)] =
            [&left, &right].map(|term| match self.node(*term) {
                Node::Bitwise(Binary::Xor, flips, parts) => (*flips, &parts[..]),
                _ => (0, std::slice::from_ref(term)),
            });
        lefts == rights && left_flips ^ right_flips == mask(self.bits(left))
    }

    fn bitwise(&mut self, operation: Binary, left: Term, right: Term) -> Term {
        let bits = self.bits(left);
        let neutral = if operation == Binary::And {
            mask(bits)
        } else {
            0
        };
        let (mut constant, mut parts) = (neutral, Vec::new());
        for operand in [left, right] {
            match self.node(operand) {
                Node::Constant(value) => constant = operation.apply(bits, constant, *value),
                Node::Bitwise(same, start, inner)
                    if *same == operation && inner.len() <= self.longest_chain =>
                {
                    constant = operation.apply(bits, constant, *start);
                    parts.extend(inner);
                }
                _ => parts.push(operand),
            }
        }
        parts.sort();
        if operation == Binary::Xor {
            let runs = parts.chunk_by(Term::eq);
            parts = runs
                .filter(|it| it.len() % 2 == 1)
                .map(|it| it[0])
                .collect();
        } else if constant == !neutral & mask(bits) {
            parts.clear();
        }
        parts.dedup();
        match parts[..] {
            [] => self.constant(bits, constant),
            [only] if constant == neutral => only,
            _ => self.intern(bits, Node::Bitwise(operation, constant, parts)),
        }
    }
}
