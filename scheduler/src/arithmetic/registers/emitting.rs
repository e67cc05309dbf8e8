//! The instructions for each kind of operation.

use portwise_isa::x86::Mnemonic;

use super::{Allocation, Home, RAX, RDX};
use crate::arithmetic::line::{Line, Place};
use crate::arithmetic::operation::{Kind, Operation, Value};
use crate::arithmetic::results::Outlet;
use crate::arithmetic::words::Word;

impl Allocation<'_> {
    pub(super) fn run(&mut self, operation: &Operation, has_mulx: bool) -> Option<()> {
        let [first, second] = operation.sources;
        match (operation.kind, operation.result) {
            (Kind::Update { mnemonic, commutes }, Some(result)) => {
                let (mut first, mut second) = (first?, second?);
                if commutes && self.copying_cost(second) < self.copying_cost(first) {
                    (first, second) = (second, first);
                }
                self.lock(first);
                let takes_numbers = !matches!(
                    mnemonic,
                    Mnemonic::Adcx
                        | Mnemonic::Adox
                        | Mnemonic::Imul
                        | Mnemonic::Cmove
                        | Mnemonic::Cmovne
                );
                let source = self.operand(second, takes_numbers)?;
                let to = self.destructible(first)?;
                self.finish(
                    operation,
                    mnemonic,
                    &[Place::Register(to), source],
                    (result, to),
                );
            }
            (Kind::Shift(mnemonic, count), Some(result)) => {
                self.lock(first?);
                let fill = second.map(|it| self.in_register(it));
                let fill = fill.map_or(Some(None), |it| it.map(Some))?;
                let to = self.destructible(first?)?;
                let places = [Some(to), fill].into_iter().flatten().map(Place::Register);
                let places = Vec::from_iter(places.chain([Place::Number(count.into())]));
                self.finish(operation, mnemonic, &places, (result, to));
            }
            (Kind::Multiply(high), Some(low)) => {
                self.multiplications.pop();
                match has_mulx {
                    true => self.mulx(operation, [low, high], [first?, second?])?,
                    false => self.mul(operation, [low, high], [first?, second?])?,
                }
            }
            (Kind::Scale(by), Some(result)) => {
                let source = self.operand(first?, false)?;
                let to = self.destination(operation, result)?;
                self.finish(
                    operation,
                    Mnemonic::Imul,
                    &[Place::Register(to), source, Place::Number(by.into())],
                    (result, to),
                );
            }
            (Kind::Lea(scale), Some(result)) => {
                self.lock(second?);
                let sum = Place::Sum(self.in_register(first?)?, self.in_register(second?)?, scale);
                let to = self.destination(operation, result)?;
                self.finish(
                    operation,
                    Mnemonic::Lea,
                    &[Place::Register(to), sum],
                    (result, to),
                );
            }
            (Kind::Clear, Some(zero)) => {
                let to = self.values[zero].register.or_else(|| self.take(zero))?;
                self.finish(operation, Mnemonic::Xor, &[Place::Half(to); 2], (zero, to));
            }
            (Kind::Test, _) => {
                let tested = Place::Register(self.in_register(first?)?);
                self.body
                    .lines
                    .push(Line::new(Mnemonic::Test, &[tested; 2]));
            }
            (Kind::Store(offset, position), _) => {
                self.capture_loads(position)?;
                let value = Place::Register(self.in_register(second?)?);
                let to = self.memory(first?, offset)?;
                self.body.lines.push(Line::new(Mnemonic::Mov, &[to, value]));
            }
            (Kind::Return(Outlet::Lane(vector, lane)), _) => {
                let places = [
                    Place::Vector(vector),
                    Place::Register(self.in_register(first?)?),
                    Place::Number(1),
                ];
                self.body.lines.push(match lane {
                    0 => Line::new(Mnemonic::Vmovq, &places[..2]),
                    _ => Line::new(Mnemonic::Pinsrq, &places),
                });
            }
            (Kind::Return(Outlet::Register(register)), _) => {
                self.copy_to(first?, register)?;
                self.returned |= 1 << register;
            }
            _ => return None,
        }
        self.release(operation);
        Some(())
    }

    fn mulx(
        &mut self,
        operation: &Operation,
        [low, high]: [Value; 2],
        mut factors: [Value; 2],
    ) -> Option<()> {
        let is_there = |it| self.factor == Some(it) || self.holders[usize::from(RDX)] == Some(it);
        factors.sort_by_key(|&it| {
            (
                !is_there(it),
                !self.is_next_factor(it),
                self.values[it].register.is_some(),
            )
        });
        let [factor, other] = factors;
        if self.factor != Some(factor) {
            self.copy_to(factor, RDX)?;
            self.factor = Some(factor);
        }
        self.locked = 1 << RDX;
        if self.values[factor].register != Some(RDX) && self.ends_with_its_row(factor) {
            self.unplace(factor);
            self.place(factor, RDX);
        }
        let source = if other == factor {
            Place::Register(RDX)
        } else {
            self.operand(other, false)?
        };
        self.release(operation);
        self.locked = 0;
        // With one register for both halves, it gets the high one.
        let first = self.take(if self.values[low].uses.is_empty() {
            high
        } else {
            low
        })?;
        let second = if self.values[low].uses.is_empty() {
            first
        } else {
            self.take(high)?
        };
        self.write(
            Mnemonic::Mulx,
            &[Place::Register(second), Place::Register(first), source],
            second,
        );
        self.wrote(first);
        self.place(low, first);
        self.place(high, second);
        Some(())
    }

    fn mul(
        &mut self,
        operation: &Operation,
        [low, high]: [Value; 2],
        mut factors: [Value; 2],
    ) -> Option<()> {
        factors.sort_by_key(|&it| {
            (
                self.values[it].register != Some(RAX),
                self.values[it].register.is_some(),
            )
        });
        self.locked = 1 << RDX;
        self.copy_to(factors[0], RAX)?;
        let source = if factors[0] == factors[1] {
            Place::Register(RAX)
        } else {
            self.operand(factors[1], false)?
        };
        for register in [RAX, RDX] {
            if self.holders[usize::from(register)].is_some_and(|it| !self.dies(it)) {
                self.vacate(register);
            }
        }
        self.release(operation);
        self.write(Mnemonic::Mul, &[source], RAX);
        self.wrote(RDX);
        self.place(low, RAX);
        self.place(high, RDX);
        Some(())
    }

    /// Whether a factor is dead by the time that another needs `rdx`.
    fn ends_with_its_row(&self, factor: Value) -> bool {
        let mut coming = self.multiplications.iter().rev();
        let other =
            coming.find(|&&it| !self.lowered.operations[it].sources.contains(&Some(factor)));
        other.is_none_or(|other| self.values[factor].uses[0] < *other)
    }

    /// Takes out of memory what is still to be read and this store may overwrite.
    fn capture_loads(&mut self, store: usize) -> Option<()> {
        for &load in self.work.needed.iter().rev() {
            let is_earlier = matches!(self.work.word(load), Word::Load { after: Some(after), .. } if *after <= store);
            if is_earlier
                && self.values[load].home == Home::Source
                && !self.values[load].uses.is_empty()
            {
                self.in_register(load)?;
                (self.values[load].home, self.locked) = (Home::None, 0);
            }
        }
        Some(())
    }

    fn finish(
        &mut self,
        operation: &Operation,
        mnemonic: Mnemonic,
        places: &[Place],
        (result, to): (Value, u8),
    ) {
        self.release(operation);
        self.write(mnemonic, places, to);
        self.place(result, to);
    }
}
