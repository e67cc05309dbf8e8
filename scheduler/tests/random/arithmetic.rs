//! Multi-word arithmetic as the C compiler writes it, which the scheduler writes anew.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use portwise_asm::{Options, Revision, Selection, Unit, load};
use portwise_isa::{Architecture, Evaluator, Promises, x86};
use portwise_models::Model;
use portwise_scheduler::{Rescheduler, Search};
use portwise_verify::{Rigour, prove};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Family, for_each_seed, input};

const WORDS: usize = 8;
const EDGES: [u64; 10] = [
    0,
    1,
    19,
    u64::MAX,
    u64::MAX - 1,
    1 << 63,
    0xffff_ffff,
    0xffff_ffff_0000_0001,
    0x1_0000_03d1,
    (1 << 51) - 1,
];

/// A program that names each word once.
struct Writer<'r> {
    random: &'r mut SmallRng,
    text: String,
    words: usize,
}

impl Writer<'_> {
    fn define(&mut self, value: &str) -> String {
        self.words += 1;
        self.text += &format!("u64 x{} = {value};\n", self.words);
        format!("x{}", self.words)
    }

    fn halves(&mut self, value: &str) -> [String; 2] {
        [self.define(value), self.define(&format!("({value}) >> 64"))]
    }

    fn constant(&mut self) -> String {
        format!("{}ull", EDGES.choose(self.random).unwrap())
    }

    fn number(&mut self, count: usize) -> Vec<String> {
        let from = ["a", "b", ""].choose(self.random).unwrap();
        let word = |at| {
            if from.is_empty() {
                self.constant()
            } else {
                self.define(&format!("{from}[{at}]"))
            }
        };
        (0..count).map(word).collect()
    }

    /// With the last carry, or borrow.
    fn chain(&mut self, left: &[String], sign: char, right: &[String]) -> (Vec<String>, String) {
        let (mut sum, mut carry) = (Vec::new(), "0".to_owned());
        for (left, right) in left.iter().zip(right) {
            let [low, high] = self.halves(&format!("(u128){left} {sign} {right} {sign} {carry}"));
            carry = self.define(&if sign == '+' {
                high
            } else {
                format!("(unsigned char)-{high}")
            });
            sum.push(low);
        }
        (sum, carry)
    }

    fn change(&mut self, number: &[String]) -> Vec<String> {
        let other = self.number(number.len());
        match self.random.random_range(0..6) {
            0 => self.chain(number, '+', &other).0,
            1 => {
                let (less, borrow) = self.chain(number, '-', &other);
                let mask = self.define(&format!("barrier(-{borrow})"));
                let select =
                    |(a, b)| self.define(&format!("{mask} & {a} | barrier(~{mask}) & {b}"));
                number.iter().zip(&less).map(select).collect()
            }
            2 => {
                let (bits, mut carry) = (self.random.random_range(40..63), "0".to_owned());
                let limb = |(word, factor)| {
                    let sum = format!(
                        "(u128){word} * {factor} + (u128){} * ({factor} * 19) + {carry}",
                        number[0]
                    );
                    carry = self.define(&format!("({sum}) >> {bits}"));
                    self.define(&format!("({sum}) & (1ull << {bits}) - 1"))
                };
                number.iter().zip(&other).map(limb).collect()
            }
            kind => {
                let factor = if kind == 3 {
                    number[0].clone()
                } else {
                    self.number(1).remove(0)
                };
                let (mut row, mut carry) = (Vec::new(), "0".to_owned());
                for (word, other) in number.iter().zip(&other) {
                    let [low, high] =
                        self.halves(&format!("(u128){factor} * {other} + {word} + {carry}"));
                    row.push(low);
                    carry = high;
                }
                row.into_iter().skip(1).chain([carry]).collect()
            }
        }
    }
}

fn write(_: Family, random: &mut SmallRng) -> String {
    let (count, steps) = (random.random_range(2..=WORDS), random.random_range(2..6));
    let flags = [
        "-march=x86-64-v3",
        "-fno-omit-frame-pointer",
        "-fcf-protection",
        "-mno-red-zone",
        "-fno-asynchronous-unwind-tables",
    ];
    let flags = Vec::from_iter(flags.into_iter().filter(|_| random.random_bool(0.3)));
    let mut writer = Writer {
        random,
        text: String::new(),
        words: 0,
    };
    let mut number = writer.number(count);
    for step in 1..=steps {
        number = writer.change(&number);
        // A store among the loads may change what they read.
        if step == steps || writer.random.random_bool(0.15) {
            writer
                .text
                .extend((0..count).map(|at| format!("out[{at}] = {};\n", number[at])));
        }
    }
    let program = format!(
        "typedef unsigned long u64; typedef unsigned __int128 u128;
        static u64 barrier(u64 x) {{ __asm__(\"\" : \"+r\"(x)); return x; }}
        u64 f(u64 *out, const u64 *a, const u64 *b) {{ {} return {}; }}",
        writer.text, number[0]
    );
    let mut command = Command::new("cc");
    command
        .args([
            "-O2",
            "-fno-tree-vectorize",
            "-w",
            "-S",
            "-xc",
            "-",
            "-o",
            "-",
        ])
        .args(flags);
    let mut compiler = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    compiler
        .stdin
        .take()
        .unwrap()
        .write_all(program.as_bytes())
        .unwrap();
    String::from_utf8(compiler.wait_with_output().unwrap().stdout).unwrap()
}

/// On words that make carries run far, and with the three pointers anywhere in one buffer.
fn results(unit: &Unit) -> Result<Vec<Option<Vec<u8>>>, String> {
    let (function, mut random) = (
        unit.functions().unwrap().remove(0),
        SmallRng::seed_from_u64(0),
    );
    let mut results = Vec::new();
    for trial in 0..24 {
        let edges = &EDGES[3..[4, 5, 10][trial % 3]];
        let mut word = || {
            if random.random_bool(0.8) {
                *edges.choose(&mut random).unwrap()
            } else {
                random.random()
            }
        };
        let bytes = Vec::from_iter((0..3 * WORDS).flat_map(|_| word().to_le_bytes()));
        let mut evaluator = Evaluator::new(Architecture::X86);
        let buffer = evaluator.allocate(&bytes);
        let pointers = [(); 3].map(|()| buffer + 8 * random.random_range(0..=2 * WORDS as u64));
        evaluator
            .run_function(&function, &pointers)
            .map_err(|it| it.to_string())?;
        results.extend([
            evaluator.read_memory(buffer, bytes.len()),
            evaluator.register(x86::RAX),
        ]);
    }
    Ok(results)
}

static WRITTEN_ANEW: AtomicUsize = AtomicUsize::new(0);

fn check(model: &Model, source: &str, search: &Search) -> Result<(), String> {
    let unit = load(input(source), &Options::default()).unwrap();
    let (function, region) = unit.select(&Selection::default()).unwrap().remove(0);
    let (surroundings, expected) = (unit.surroundings(&function).unwrap(), results(&unit)?);
    let mut promises = Promises::default();
    promises.private_memory = true;
    promises.regions.allows_new_extensions = !search.seed.is_multiple_of(3);
    let rescheduler = Rescheduler::new(&function, &surroundings, &promises, &[]).with_stack(1024);
    for proposal in rescheduler
        .search(model, &region, search)
        .map_err(|it| it.to_string())?
    {
        let text = unit.revise(&[Revision::new(&function, &region, &proposal.rewrite)]);
        let text = String::from_utf8(text.map_err(|it| it.to_string())?).unwrap();
        let after =
            load(input(&text), &Options::default()).map_err(|it| format!("{it}\nin\n{text}"))?;
        if results(&after)? != expected {
            return Err(format!("the results differ\nin\n{text}"));
        }
        let rewritten = after.functions().unwrap().remove(0);
        let versions = [
            (&*function, &surroundings),
            (&*rewritten, &after.surroundings(&rewritten).unwrap()),
        ];
        let proof = prove(
            versions[0],
            versions[1],
            std::slice::from_ref(&region),
            &promises,
            Rigour::Strict,
        );
        WRITTEN_ANEW.fetch_add(proposal.rewrite.replaces_frame.into(), Ordering::Relaxed);
        if let Some(finding) = proof.verdict.finding() {
            return Err(format!("{}\nin\n{text}", finding.cause));
        }
    }
    Ok(())
}

#[test]
fn functions_that_are_written_anew_keep_their_meaning() {
    for_each_seed(Family::X86Integer, write, check);
    assert!(WRITTEN_ANEW.load(Ordering::Relaxed) >= super::seeds().count());
}
