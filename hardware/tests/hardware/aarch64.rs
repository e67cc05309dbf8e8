//! AArch64's decoder, effects, semantics and text, against execution under QEMU.
//!
//! The instructions are whatever the decoder makes of the sample forms with some bits changed, so the
//! test meets forms that nobody thought of. QEMU runs those very bytes. `PORTWISE_SEED` gives others.

use std::collections::HashSet;
use std::ops::Range;

use portwise_asm::{Input, Options, decode_bytes, load};
use portwise_hardware::{MEMORY_ADDRESS, WideState, execute_wide};
use portwise_isa::aarch64::{self, Mnemonic, SP, mnemonic_of};
use portwise_isa::{
    Architecture, Effects, Evaluator, Flags, Flow, Instruction, Machine, Operand, Register,
    RegisterClass, RegisterUse,
};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const AARCH64: Architecture = Architecture::Aarch64;
const VARIANTS_OF_EACH_FORM: usize = 14;
const MEMORY_BYTES: usize = 256;
const NZCV: Flags = Flags(15);

fn assemble(text: &str) -> Vec<Instruction> {
    let input = Input::Bytes {
        name: "forms.s",
        bytes: text.as_bytes(),
    };
    let options = Options {
        architecture: Some(AARCH64),
        ..Options::default()
    };
    let unit = load(input, &options).unwrap_or_else(|error| panic!("{error}"));
    unit.functions().unwrap()[0].instructions.clone()
}

/// None unless it is known, and means the same wherever it stands.
fn decode(word: u32) -> Option<Instruction> {
    let (block, _) = decode_bytes(&word.to_le_bytes(), AARCH64).ok()?;
    let instruction = block.instructions.into_iter().next()?;
    let effects = instruction.effects();
    let is_relative = |it: &Operand| it.address().is_some_and(|it| it.pc_relative);
    let is_placed =
        instruction.operands.iter().any(is_relative) || mnemonic_of(&instruction) == Mnemonic::Adrp;
    let is_plain = effects.flow == Flow::Next || effects.flow == Flow::Branch;
    (is_plain && !effects.is_opaque && !is_placed).then_some(instruction)
}

fn samples(random: &mut SmallRng) -> Vec<Instruction> {
    let mut samples = Vec::new();
    for form in assemble(include_str!("aarch64_forms.s")) {
        let bytes = &form.encoding.as_ref().unwrap().bytes;
        let word = u32::from_le_bytes(bytes[..].try_into().unwrap());
        samples.push(decode(word).unwrap_or_else(|| panic!("`{form}` is not known")));
        let mut changed = || {
            let flips = 0..random.random_range(1..8);
            decode(flips.fold(word, |word, _| word ^ 1 << random.random_range(0..32)))
        };
        let variants = (0..20 * VARIANTS_OF_EACH_FORM).filter_map(|_| changed());
        samples.extend(variants.take(VARIANTS_OF_EACH_FORM));
    }
    samples
}

fn registers() -> impl Iterator<Item = Register> {
    AARCH64.instruction_set().registers()
}

fn whole(state: &WideState, register: Register) -> Vec<u8> {
    let number = usize::from(register.number().unwrap());
    match register.class {
        RegisterClass::General => [state.narrow.general, state.far_general][number / 16]
            [number % 16]
            .to_le_bytes()
            .into(),
        _ => [&state.narrow.vector, &state.far][number / 16][number % 16][..16].into(),
    }
}

fn word(state: &WideState, register: Register) -> i64 {
    i64::from_le_bytes(whole(state, register).try_into().unwrap())
}

/// Sets the low bytes.
fn set(state: &mut WideState, register: Register, low: &[u8]) {
    let number = usize::from(register.number().unwrap());
    let mut bytes = whole(state, register);
    bytes[..low.len()].copy_from_slice(low);
    match register.class {
        RegisterClass::General => {
            [&mut state.narrow.general, &mut state.far_general][number / 16][number % 16] =
                u64::from_le_bytes(bytes.try_into().unwrap());
        }
        _ => [&mut state.narrow.vector, &mut state.far][number / 16][number % 16][..16]
            .copy_from_slice(&bytes),
    }
}

/// Any bytes; or rich in extremes; or small, as counts and indices are.
fn random_state(random: &mut SmallRng) -> WideState {
    let kind = random.random_range(0..4);
    let mut byte = || match (kind, random.random_range(0..8)) {
        (0, which @ 0..7) => [0, 0, 0, 0xff, 0xff, 0x80, 0x7f][which],
        (1, _) => random.random_range(-20..70i8) as u8,
        _ => random.random(),
    };
    let mut state = WideState::default();
    state.narrow.memory = (0..MEMORY_BYTES).map(|_| byte()).collect();
    state.narrow.flags = Flags(byte()) & NZCV;
    for register in registers() {
        let bytes: Vec<_> = (0..register.bytes).map(|_| byte()).collect();
        set(&mut state, register, &bytes);
    }
    state
}

/// Points the access at the middle of the memory, and gives the bytes that it should touch.
/// None if its base is also its index.
fn aim(
    instruction: &Instruction,
    effects: &Effects,
    state: &mut WideState,
) -> Option<Range<usize>> {
    let Some(access) = effects.memory.first() else {
        return Some(0..0);
    };
    let (address, base) = (&access.address, access.address.base?);
    let mut offset = address.displacement;
    if let Some(index) = address.index {
        (!index.same_whole(base)).then_some(())?;
        let is_signed = instruction.to_string().contains("sxtw");
        let value = match word(state, index) {
            value if index.bytes == 8 => value,
            value if is_signed => (value as i32).into(),
            value => (value as u32).into(),
        };
        offset = value.wrapping_mul(address.scale.into());
    }
    let mut pointer = (MEMORY_ADDRESS as i64 + 101).wrapping_sub(offset);
    if base == SP {
        pointer &= !15;
    }
    set(state, base, &pointer.to_le_bytes());
    let start = (pointer.wrapping_add(offset) - MEMORY_ADDRESS as i64) as usize;
    Some(match access.bytes {
        0 => 0..MEMORY_BYTES,
        bytes => start..start + bytes as usize,
    })
}

/// `target` with some registers, flags and memory taken from `source`.
fn overlay(
    [target, source]: [&WideState; 2],
    uses: &[RegisterUse],
    flags: Flags,
    memory: Range<usize>,
) -> WideState {
    let mut state = target.clone();
    for RegisterUse { register, .. } in uses {
        set(
            &mut state,
            *register,
            &whole(source, *register)[..register.bytes.into()],
        );
    }
    state.narrow.flags = state.narrow.flags & !flags | source.narrow.flags & flags;
    state.narrow.memory[memory.clone()].copy_from_slice(&source.narrow.memory[memory]);
    state
}

/// Gives whether the evaluator knew the whole result, or else what it got wrong.
fn check_semantics(
    block: &[Instruction],
    before: &WideState,
    after: &WideState,
) -> Result<bool, String> {
    let mut machine = Evaluator::new(AARCH64);
    let flags = || NZCV.positions().map(|bit| Flags(1 << bit));
    registers().for_each(|it| machine.set_register(it, &whole(before, it)));
    for flag in flags() {
        let value = machine.constant(1, before.narrow.flags.intersects(flag).into());
        machine.set_flag(flag, value);
    }
    machine.write_memory(MEMORY_ADDRESS, &before.narrow.memory);
    for instruction in block {
        if machine
            .step(instruction)
            .map_err(|it| it.to_string())?
            .is_some()
        {
            break;
        }
    }
    let mut found = Vec::new();
    for register in registers() {
        for (offset, byte) in (0..).zip(whole(after, register)) {
            let value = machine.read(register.view(offset, 1));
            found.push((value.known(), u64::from(byte), Some(register)));
        }
    }
    for flag in flags() {
        found.push((
            machine.flag(flag).known(),
            after.narrow.flags.intersects(flag).into(),
            None,
        ));
    }
    for (address, &byte) in (MEMORY_ADDRESS..).zip(&after.narrow.memory) {
        found.push((machine.peek(address, 1).known(), byte.into(), None));
    }
    match found
        .iter()
        .find(|it| it.0.is_some_and(|value| value != it.1))
    {
        Some(wrong) => Err(format!("the semantics are wrong: {wrong:x?}")),
        None => Ok(found.iter().all(|it| it.0.is_some())),
    }
}

/// An instruction, and two states that agree only in what its effects say it reads.
struct Case {
    /// A branch skips an instruction that shows it.
    block: Vec<Instruction>,
    states: Vec<WideState>,
    written: Range<usize>,
}

impl Case {
    fn new(instruction: &Instruction, random: &mut SmallRng) -> Option<Self> {
        let effects = instruction.effects();
        let (mut first, other) = (random_state(random), random_state(random));
        let touched = aim(instruction, &effects, &mut first)?;
        let writes = effects.memory.iter().any(|it| it.writes);
        let (read, written) = if writes {
            (0..0, touched)
        } else {
            (touched, 0..0)
        };
        let second = overlay([&other, &first], &effects.reads, effects.flags_read, read);
        let mut block = vec![instruction.clone()];
        if let Some(Operand::Target(target)) = block[0].operands.last_mut() {
            target.index = None;
            block.extend(aarch64::parse("mvn x9, x9"));
        }
        let states = vec![first, second];
        Some(Self {
            block,
            states,
            written,
        })
    }

    fn check(&self, outcomes: &[WideState]) -> Result<(), String> {
        let effects = self.block[0].effects();
        let is_inexact = effects.memory.iter().any(|it| it.bytes == 0 && it.writes);
        for (before, after) in self.states.iter().zip(outcomes) {
            let source = if is_inexact { after } else { &outcomes[0] };
            let written = self.written.clone();
            let expected = overlay(
                [before, source],
                &effects.writes,
                effects.flags_written,
                written,
            );
            if self.block.len() == 1 && expected != *after {
                return Err("the effects are incomplete".to_owned());
            }
            let mnemonic = mnemonic_of(&self.block[0]);
            let may_be_unknown =
                mnemonic.is_float() || matches!(mnemonic, Mnemonic::Urecpe | Mnemonic::Ursqrte);
            if !check_semantics(&self.block, before, after)? && !may_be_unknown {
                return Err("the result is not known".to_owned());
            }
        }
        Ok(())
    }
}

fn random() -> SmallRng {
    let seed = std::env::var("PORTWISE_SEED").map_or(64, |it| it.parse().unwrap());
    SmallRng::seed_from_u64(seed)
}

#[test]
fn effects_and_semantics_agree_with_qemu() {
    let mut random = random();
    let samples = samples(&mut random);
    let cases: Vec<_> = samples
        .iter()
        .filter_map(|it| Case::new(it, &mut random))
        .collect();
    let trials = Vec::from_iter(cases.iter().map(|it| (&it.block[..], it.states.clone())));
    let outcomes = execute_wide(AARCH64, &trials).unwrap();
    let mut faults = Vec::new();
    for (case, outcomes) in cases.iter().zip(outcomes) {
        let outcomes: Result<Vec<_>, _> = outcomes.into_iter().collect();
        let result = outcomes
            .map_err(|it| format!("{it:?}"))
            .and_then(|it| case.check(&it));
        faults.extend(
            result
                .err()
                .map(|cause| format!("`{}`: {cause}", case.block[0])),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    let tried: HashSet<_> = cases.iter().map(|it| mnemonic_of(&it.block[0])).collect();
    let is_exempt = |it: Mnemonic| it.is_control() || matches!(it, Mnemonic::Adr | Mnemonic::Adrp);
    let untried =
        Vec::from_iter(Mnemonic::all().filter(|&it| !tried.contains(&it) && !is_exempt(it)));
    assert!(untried.is_empty(), "{untried:?}");
}

#[test]
fn text_assembles_to_the_same_instruction() {
    let mut samples = samples(&mut random());
    samples.retain(|it| it.target().is_none());
    // A shift of no bits is not printed, and then this is `mov`.
    samples.retain(|it| !(it.to_string().starts_with("orr") && it.to_string().contains("zr,")));
    let text: String = samples.iter().map(|it| format!("{it}\n")).collect();
    let again = assemble(&text);
    assert_eq!(again.len(), samples.len());
    let pairs = samples.iter().zip(&again);
    let changed = pairs.filter(|(a, b)| (a.opcode, &a.operands) != (b.opcode, &b.operands));
    let changed = Vec::from_iter(changed.map(|(a, b)| format!("`{a}` became `{b}`")));
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}
