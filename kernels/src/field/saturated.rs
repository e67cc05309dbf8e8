//! One field element in four whole words, multiplied by `mulx` and summed by `adcx` and `adox`.
//!
//! Every operation ends by folding what lies above bit 255. So a top word is at most `2^63`, and the
//! high half of its product has room for two carries.

use portwise_isa::x86::Mnemonic::{
    self, Adc, Adcx, Add, Adox, And, Imul, Mov, Mulx, Sbb, Shld, Sub, Xor,
};
use portwise_isa::x86::RDX;
use portwise_isa::{Address, Operand, Register, RegisterClass};

use super::{Field, Value, Words};
use crate::builder::Builder;
use crate::limbs::Radix;

const WORDS: usize = 4;

pub(crate) struct Saturated<'a> {
    words: Words<'a>,
    /// The prime is `2^255` less this.
    excess: i64,
}

impl<'a> Saturated<'a> {
    pub(crate) fn new(code: &'a mut Builder, radix: Radix) -> Self {
        Self {
            words: Words::new(code, radix),
            excess: radix.prime.excess.into(),
        }
    }

    fn copies(&mut self, value: &Value) -> Vec<Register> {
        value
            .limbs
            .iter()
            .map(|it| self.words.copy(it.clone()))
            .collect()
    }

    /// Also clears both flags.
    fn zero(&mut self) -> Register {
        let zero = self.code().register(RegisterClass::General, 8);
        self.words.update(Xor, zero.view(0, 4), zero.view(0, 4));
        zero
    }

    /// The low and the high half of a product by `rdx`.
    fn times_rdx(&mut self, factor: &Operand) -> [Register; 2] {
        let [low, high] = [(); 2].map(|()| self.code().register(RegisterClass::General, 8));
        self.code()
            .x86(Mulx, vec![high.into(), low.into(), factor.clone()]);
        [low, high]
    }

    /// One chain over all of `sum`. Missing terms are zero.
    fn chain(&mut self, [first, rest]: [Mnemonic; 2], sum: &[Register], terms: &[Operand]) {
        for (index, &word) in sum.iter().enumerate() {
            let term = terms.get(index).cloned().unwrap_or(0.into());
            self.words
                .update(if index == 0 { first } else { rest }, word, term);
        }
    }

    /// `factor * terms`, in one more word than those.
    fn row(&mut self, factor: impl Into<Operand>, terms: &[Operand]) -> Vec<Register> {
        self.words.update(Mov, RDX, factor);
        let mut row = self.times_rdx(&terms[0]).to_vec();
        for (index, term) in terms.iter().enumerate().skip(1) {
            let [low, high] = self.times_rdx(term);
            self.words
                .update(if index == 1 { Add } else { Adc }, row[index], low);
            row.push(high);
        }
        self.words.update(Adc, row[terms.len()], 0);
        row
    }

    /// Adds `factor * terms` to as many last words of `sum`, which gains a word.
    fn add_row(&mut self, sum: &mut Vec<Register>, factor: impl Into<Operand>, terms: &[Operand]) {
        self.words.update(Mov, RDX, factor);
        let (zero, first) = (self.zero(), sum.len() - terms.len());
        for (index, term) in (first..).zip(terms) {
            let [low, high] = self.times_rdx(term);
            self.words.update(Adcx, sum[index], low);
            match sum.get(index + 1) {
                Some(&above) => self.words.update(Adox, above, high),
                None => sum.push(high),
            }
        }
        for mnemonic in [Adcx, Adox] {
            self.words.update(mnemonic, sum[sum.len() - 1], zero);
        }
    }

    /// From eight words.
    fn reduce(&mut self, mut product: Vec<Register>) -> Value {
        let upper = Vec::from_iter(product.drain(WORDS..).map(Operand::from));
        self.add_row(&mut product, 2 * self.excess, &upper);
        self.fold(product)
    }

    /// From five words, the last of which is small.
    fn fold(&mut self, sum: Vec<Register>) -> Value {
        let (top, above, excess) = (sum[WORDS - 1], sum[WORDS], self.excess);
        self.code()
            .x86(Shld, vec![above.into(), top.into(), 1.into()]);
        self.code()
            .x86(Imul, vec![above.into(), above.into(), excess.into()]);
        let mask = self.words.constant("mask63", u64::MAX >> 1);
        self.words.update(And, top, mask);
        self.chain([Add, Adc], &sum[..WORDS], &[above.into()]);
        Value::new(sum[..WORDS].iter().copied())
    }
}

impl Field for Saturated<'_> {
    fn code(&mut self) -> &mut Builder {
        self.words.code()
    }

    fn add(&mut self, left: &Value, right: &Value) -> Value {
        let mut sum = self.copies(left);
        sum.push(self.zero());
        self.chain([Add, Adc], &sum, &right.limbs);
        self.fold(sum)
    }

    /// Four times the prime keeps it positive.
    fn subtract(&mut self, left: &Value, right: &Value) -> Value {
        let mut difference = self.copies(left);
        difference.push(self.words.copy(2));
        self.chain([Sub, Sbb], &difference, &[(4 * self.excess).into()]);
        self.chain([Sub, Sbb], &difference, &right.limbs);
        self.fold(difference)
    }

    fn multiply(&mut self, left: &Value, right: &Value) -> Value {
        let mut product = self.row(left.limb(0).clone(), &right.limbs);
        for factor in &left.limbs[1..] {
            self.add_row(&mut product, factor.clone(), &right.limbs);
        }
        self.reduce(product)
    }

    /// One flag doubles the products of different words, while the other adds the squares.
    fn square(&mut self, value: &Value) -> Value {
        let limbs = &value.limbs;
        let mut product = self.row(limbs[0].clone(), &limbs[1..]);
        for index in 1..WORDS - 1 {
            self.add_row(&mut product, limbs[index].clone(), &limbs[index + 1..]);
        }
        let zero = self.zero();
        for (index, limb) in limbs.iter().enumerate() {
            self.words.update(Mov, RDX, limb.clone());
            for (position, half) in (2 * index..).zip(self.times_rdx(&RDX.into())) {
                match product.get(position) {
                    _ if position == 0 => product.insert(0, half),
                    Some(&word) => {
                        self.words.update(Adcx, word, word);
                        self.words.update(Adox, word, half);
                    }
                    None => {
                        self.words.update(Adcx, half, zero);
                        self.words.update(Adox, half, zero);
                        product.push(half);
                    }
                }
            }
        }
        self.reduce(product)
    }

    fn scale_and_add(&mut self, value: &Value, factor: u32, addend: &Value) -> Value {
        let mut sum = self.copies(addend);
        self.add_row(&mut sum, i64::from(factor), &value.limbs);
        self.fold(sum)
    }

    fn select(&mut self, flags: &Address, clear: &Value, set: &Value) -> Value {
        self.words.select(flags, clear, set)
    }

    fn store(&mut self, address: Address, limb: &Operand) {
        self.words.store(address, limb);
    }
}
