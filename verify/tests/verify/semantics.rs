//! The x86 evaluator and effects tables against the host's processor, for every encoding form.

use std::collections::BTreeSet;

use iced_x86::{Code, CpuidFeature, EncodingKind, Mnemonic, OpCodeOperandKind as Kind};
use portwise_asm::Input;
use portwise_hardware::{MEMORY_ADDRESS, State, WideState, execute_wide};
use portwise_isa::x86::{self, MASKS, RAX, RBP, RCX};
use portwise_isa::{
    Address, Architecture, Effects, Evaluator, Fault, Flags, Flow, Instruction, Machine, Number,
    Opcode, Operand, Register, RegisterClass, Syntax,
};
use rand::prelude::*;

const MEMORY_BYTES: usize = 128;
/// Points into the middle of memory.
const BASE: Register = RBP;
const VARIANTS: usize = 3;
const STATES: usize = 4;

fn host_has(feature: CpuidFeature) -> bool {
    use CpuidFeature::*;
    match feature {
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | SSE | SSE2 | SSE3
        | SSSE3 | SSE4_1 | SSE4_2 | POPCNT | AVX => true,
        AVX2 | FMA | BMI1 | BMI2 | LZCNT | MOVBE | F16C => is_x86_feature_detected!("avx2"),
        ADX => is_x86_feature_detected!("adx"),
        AES | PCLMULQDQ => is_x86_feature_detected!("aes"),
        SHA => is_x86_feature_detected!("sha"),
        AVX512F | AVX512VL | AVX512BW | AVX512DQ | AVX512CD => is_x86_feature_detected!("avx512bw"),
        AVX512_IFMA => is_x86_feature_detected!("avx512ifma"),
        AVX512_VBMI => is_x86_feature_detected!("avx512vbmi"),
        AVX512_VBMI2 => is_x86_feature_detected!("avx512vbmi2"),
        AVX512_VNNI => is_x86_feature_detected!("avx512vnni"),
        AVX512_BITALG => is_x86_feature_detected!("avx512bitalg"),
        AVX512_VPOPCNTDQ => is_x86_feature_detected!("avx512vpopcntdq"),
        VAES => is_x86_feature_detected!("vaes"),
        VPCLMULQDQ => is_x86_feature_detected!("vpclmulqdq"),
        GFNI => is_x86_feature_detected!("gfni"),
        _ => false,
    }
}

/// An operand of a kind, from few enough registers that they often coincide.
fn operand(kind: Kind, in_memory: bool, is_evex: bool, random: &mut SmallRng) -> Option<Operand> {
    use Kind::*;
    let number = *[0, 1, 2, 9].choose(random)?;
    let general = |bytes| Register::general(number, bytes).into();
    let far = if is_evex && number == 9 { 25 } else { number };
    let vector = |bytes| Register::vector(far, bytes).into();
    let small = [
        0,
        1,
        7,
        8,
        16,
        31,
        32,
        33,
        63,
        64,
        random.random(),
        random.random::<u8>(),
    ];
    let byte = if random.random() {
        random.random()
    } else {
        *small.choose(random)?
    };
    Some(match kind {
        mem => Address::based(BASE, 0).into(),
        r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem if in_memory => {
            Address::based(BASE, 0).into()
        }
        zmm_or_mem | k_or_mem if in_memory => Address::based(BASE, 0).into(),
        r8_or_mem | r8_reg | r8_opcode => Register::general(number % 4, 1)
            .view(random.random_range(0..2), 1)
            .into(),
        r16_or_mem | r16_reg | r16_rm | r16_opcode => general(2),
        r32_or_mem | r32_reg | r32_rm | r32_opcode | r32_vvvv => general(4),
        r64_or_mem | r64_reg | r64_rm | r64_opcode | r64_vvvv => general(8),
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => vector(16),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => vector(32),
        zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv => vector(64),
        k_or_mem | k_reg | k_rm | k_vvvv => MASKS[usize::from(number % 8)].into(),
        al => RAX.view(0, 1).into(),
        ax => RAX.view(0, 2).into(),
        eax => RAX.view(0, 4).into(),
        rax => RAX.into(),
        cl => RCX.view(0, 1).into(),
        imm8_const_1 => 1.into(),
        imm8 => i64::from(byte).into(),
        imm8sex16 | imm8sex32 | imm8sex64 => i64::from(byte as i8).into(),
        imm16 => i64::from(random.random::<u16>()).into(),
        imm32 => i64::from(random.random::<u32>()).into(),
        imm32sex64 => i64::from(random.random::<i32>()).into(),
        imm64 => random.random::<i64>().into(),
        _ => return Option::None,
    })
}

/// The form with some of the masks and broadcasts that it takes.
fn decorated(code: Code, operands: &[Operand], random: &mut SmallRng) -> Opcode {
    let (form, mut opcode) = (code.op_code(), x86::Opcode::from(code));
    if form.can_use_op_mask_register() && random.random() {
        let zeroes = form.can_use_zeroing_masking() && operands[0].register().is_some();
        opcode.decorations = opcode.decorations.masked(1, zeroes && random.random());
    }
    let has_memory = operands.iter().any(|it| it.address().is_some());
    if form.can_broadcast() && has_memory && random.random() {
        opcode.decorations = opcode.decorations.broadcasting();
    }
    Opcode::X86(opcode)
}

fn needs_avx512(code: Code) -> bool {
    code.cpuid_features().iter().any(|&it| x86::is_avx512(it))
}

/// Some instructions of one form, if it is ordinary enough to run from a random state.
fn instances(code: Code, random: &mut SmallRng) -> Vec<Instruction> {
    let (form, is_evex) = (code.op_code(), code.encoding() == EncodingKind::EVEX);
    if !form.is_instruction() || !form.mode64() {
        return Vec::new();
    }
    let instance = |variant: usize| {
        let kinds = form.op_kinds().iter();
        let operands = kinds.map(|&kind| operand(kind, variant == 0, is_evex, random));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        let instruction = Instruction::new(decorated(code, &operands, random), operands);
        let effects = instruction.effects();
        let is_bounded = effects.memory.iter().all(|access| access.bytes != 0);
        let is_ordinary = effects.flow == Flow::Next && !effects.is_opaque && is_bounded;
        let text = instruction.to_string();
        // The assembler refuses some forms, and `%ah` beside a register that needs a prefix.
        let is_spelt = portwise_isa::x86::encoded_length(&instruction).is_some()
            && !["bswap", "movsxd", "movslq", "movzww", "movsww"]
                .iter()
                .any(|it| {
                    text.starts_with(it)
                        && form.operand_size() != 64
                        && (*it != "bswap" || form.operand_size() == 16)
                });
        (is_ordinary && is_spelt).then_some(instruction)
    };
    (0..VARIANTS).filter_map(instance).collect()
}

#[test]
fn an_immediate_that_has_a_name_is_read_back_as_it_was_printed() {
    let random = &mut SmallRng::seed_from_u64(0);
    let has_names = |code: &Code| {
        let name = format!("{:?}", code.mnemonic()).to_lowercase();
        let stem = name.trim_start_matches('v');
        code.op_code().op_kinds().last() == Some(&Kind::imm8)
            && ["pcmp", "cmpp", "cmps", "pclmul"]
                .iter()
                .any(|it| stem.starts_with(it))
            && !stem.contains("str")
            && !stem.ends_with('h')
    };
    let mut all = Vec::new();
    for code in Code::values().filter(has_names) {
        let pairs = instances(code, random).into_iter().zip([0, 1, 3, 7, 17]);
        all.extend(pairs.map(|(mut instruction, number)| {
            *instruction.operands.last_mut().unwrap() = number.into();
            instruction
        }));
    }
    assert!(all.len() > 100);
    for (syntax, name, head) in [
        (Syntax::Att, "in.s", ""),
        (Syntax::Intel, "in.s", ".intel_syntax noprefix\n"),
        (Syntax::Nasm, "in.asm", "bits 64\n"),
    ] {
        let lines = all.iter().map(|it| it.text_in(syntax) + "\n");
        let text = head.to_owned() + &String::from_iter(lines);
        let bytes = text.as_bytes();
        let unit = portwise_asm::load(Input::Bytes { name, bytes }, &Default::default()).unwrap();
        let read = unit.functions().unwrap().remove(0);
        assert_eq!(read.instructions.len(), all.len());
        for (read, printed) in read.instructions.iter().zip(&all) {
            let mnemonic = |it| x86::opcode_of(it).unwrap().code.mnemonic();
            assert_eq!(mnemonic(read), mnemonic(printed), "{printed}");
            assert_eq!(read.operands.last(), printed.operands.last(), "{printed}");
        }
    }
}

/// Words that are often extreme, small, or ordinary floating-point numbers.
fn word(random: &mut SmallRng) -> u64 {
    let real = |random: &mut SmallRng| f64::from(random.random_range(-4000..4000)) / 8.0;
    match random.random_range(0..8) {
        0 => *[0, 1, u64::MAX, 1 << 63, u64::MAX >> 1, 1 << 31, 0xffff_ffff]
            .choose(random)
            .unwrap(),
        1 => random.random_range(0..70),
        2 | 3 => (real(random) / 3.0).to_bits(),
        4 => {
            u64::from((real(random) as f32).to_bits()) << 32
                | u64::from((real(random) as f32).to_bits())
        }
        _ => random.random(),
    }
}

fn random_state(random: &mut SmallRng, has_avx512: bool) -> WideState {
    let mut bytes = |count: usize| -> Vec<u8> {
        (0..count / 8)
            .flat_map(|_| word(random).to_le_bytes())
            .collect()
    };
    let mut state = WideState::default();
    if has_avx512 {
        state.far = std::array::from_fn(|_| bytes(32).try_into().unwrap());
        state.upper = std::array::from_fn(|_| bytes(32).try_into().unwrap());
    }
    state.narrow = State {
        memory: bytes(MEMORY_BYTES),
        vector: std::array::from_fn(|_| bytes(32).try_into().unwrap()),
        general: std::array::from_fn(|_| word(random)),
        flags: Flags(random.random()) & Flags::ALL,
    };
    state.masks = std::array::from_fn(|_| if has_avx512 { word(random) } else { 0 });
    state
}

fn contents(state: &WideState, register: Register) -> Vec<u8> {
    let number = usize::from(register.number().unwrap());
    match register.class {
        RegisterClass::General => state.narrow.general[number].to_le_bytes().into(),
        RegisterClass::Other => state.masks[mask_number(register)].to_le_bytes().into(),
        RegisterClass::Vector => {
            let low = state.narrow.vector.iter().chain(&state.far).nth(number);
            [*low.unwrap(), state.upper[number]].concat()
        }
    }
}

fn mask_number(register: Register) -> usize {
    MASKS.iter().position(|it| it.same_whole(register)).unwrap()
}

fn set_byte(state: &mut WideState, byte: Register, value: u8) {
    let (number, at) = (
        usize::from(byte.number().unwrap()),
        usize::from(byte.offset),
    );
    let word = match byte.class {
        RegisterClass::General => &mut state.narrow.general[number],
        RegisterClass::Other => &mut state.masks[mask_number(byte)],
        RegisterClass::Vector => {
            let half = match (number, at) {
                (_, 32..) => &mut state.upper[number],
                (16.., _) => &mut state.far[number - 16],
                _ => &mut state.narrow.vector[number],
            };
            half[at % 32] = value;
            return;
        }
    };
    *word = *word & !(0xff << (8 * at)) | u64::from(value) << (8 * at);
}

/// A write that reaches the end of a `ymm` register clears what lies beyond.
fn is_written(effects: &Effects, byte: Register) -> bool {
    let byte = byte.view(byte.offset.min(31), 1);
    effects.writes.iter().any(|it| it.register.overlaps(byte))
}

/// Every byte of the registers that the effects name, with its value in a state.
fn register_bytes(effects: &Effects, state: &WideState) -> Vec<(Register, u8)> {
    let set = Architecture::X86.instruction_set();
    let uses = effects.reads.iter().chain(&effects.writes);
    let widest = |it: Register| it.view(0, set.widest_register_bytes(it.class));
    let named: BTreeSet<_> = uses.map(|it| widest(it.register)).collect();
    let bytes = |whole: Register| {
        let values = (0..).zip(contents(state, whole));
        values.map(move |(at, value)| (whole.view(at, 1), value))
    };
    named.into_iter().flat_map(bytes).collect()
}

fn flags() -> impl Iterator<Item = Flags> {
    Flags::ALL.positions().map(|position| Flags(1 << position))
}

fn is_in_memory(effects: &Effects, before: &State, offset: usize, writes: bool) -> bool {
    effects.memory.iter().any(|access| {
        let base = access.address.base.and_then(Register::number).unwrap();
        let start =
            before.general[usize::from(base)].wrapping_add_signed(access.address.displacement);
        let is_meant = if writes { access.writes } else { access.reads };
        is_meant
            && (start..start + u64::from(access.bytes)).contains(&(MEMORY_ADDRESS + offset as u64))
    })
}

/// A state that agrees with `state` only in what the effects say is read.
fn with_only_reads(effects: &Effects, state: &WideState, mut other: WideState) -> WideState {
    for (byte, value) in register_bytes(effects, state) {
        if effects.reads.iter().any(|it| it.register.overlaps(byte)) {
            set_byte(&mut other, byte, value);
        }
    }
    let (state, narrow) = (&state.narrow, &mut other.narrow);
    narrow.general[4] = state.general[4];
    narrow.flags = state.flags & effects.flags_read | narrow.flags & !effects.flags_read;
    for offset in (0..MEMORY_BYTES).filter(|&it| is_in_memory(effects, state, it, false)) {
        narrow.memory[offset] = state.memory[offset];
    }
    other
}

/// Only what is listed changes, and it depends only on what is listed as read.
fn check_effects(
    effects: &Effects,
    before: &[WideState],
    after: [&WideState; 2],
) -> Result<(), String> {
    let mut expected = before[0].clone();
    for (byte, value) in register_bytes(effects, after[0]) {
        set_byte(&mut expected, byte, value);
    }
    expected.narrow.flags = after[0].narrow.flags;
    expected.narrow.memory.clone_from(&after[0].narrow.memory);
    if expected != *after[0] {
        return Err("effects on another register".to_owned());
    }
    let [old, new, twin] = [&before[0], after[0], after[1]].map(|it| register_bytes(effects, it));
    for (((byte, old), (_, new)), (_, twin)) in old.into_iter().zip(new).zip(twin) {
        if new != if is_written(effects, byte) { twin } else { old } {
            return Err(format!("effects on {byte:?}"));
        }
    }
    let (before, after) = ([&before[0].narrow], after.map(|it| &it.narrow));
    if (before[0].flags.0 ^ after[0].flags.0) & !effects.flags_written.0 != 0 {
        return Err("effects on flags".to_owned());
    }
    if effects.memory.is_empty() && before[0].memory == after[0].memory {
        return Ok(());
    }
    let is_wrong = |&at: &usize| {
        let is_written = is_in_memory(effects, before[0], at, true);
        after[0].memory[at] != if is_written { after[1] } else { before[0] }.memory[at]
    };
    (0..MEMORY_BYTES)
        .find(is_wrong)
        .map_or(Ok(()), |at| Err(format!("effects on memory at {at}")))
}

/// Runs the evaluator on only what the effects say is read. Gives the number of known bytes among
/// those written, or None without semantics.
fn check_values(
    instruction: &Instruction,
    before: &WideState,
    after: &WideState,
) -> Result<Option<[usize; 2]>, String> {
    let (effects, mut machine) = (instruction.effects(), Evaluator::new(Architecture::X86));
    let is_read =
        |byte: &(Register, u8)| effects.reads.iter().any(|it| it.register.overlaps(byte.0));
    register_bytes(&effects, before)
        .into_iter()
        .filter(is_read)
        .for_each(|(byte, value)| machine.set_word(byte, value.into()));
    for flag in flags().filter(|&flag| effects.flags_read.intersects(flag)) {
        machine.set_flag(
            flag,
            Number::exact(1, before.narrow.flags.intersects(flag).into()),
        );
    }
    let memory = ..if effects.memory.is_empty() {
        0
    } else {
        MEMORY_BYTES
    };
    machine.write_memory(MEMORY_ADDRESS, &before.narrow.memory[memory]);
    match machine.step(instruction) {
        Err(Fault::Unsupported) => return Ok(None),
        outcome => outcome.map_err(|fault| fault.to_string())?,
    };
    let agrees = |number: Number, real: u64| number.value == real & !number.unknown;
    let [mut written, mut known] = [0; 2];
    for (byte, real) in register_bytes(&effects, after) {
        let number = machine.read(byte);
        if is_written(&effects, byte) {
            (written, known) = (written + 1, known + usize::from(number.known().is_some()));
        }
        // Filling a `ymm` register has cleared what lies beyond it.
        let is_shown = byte.offset < 32 || is_written(&effects, byte) || is_read(&(byte, real));
        if is_shown && !agrees(number, real.into()) {
            return Err(format!("{byte:?} is {real:#x}, not {number:x?}"));
        }
    }
    if let Some(flag) =
        flags().find(|&it| !agrees(machine.flag(it), after.narrow.flags.intersects(it).into()))
    {
        return Err(format!("{flag:?}"));
    }
    match (MEMORY_ADDRESS..)
        .zip(&after.narrow.memory[memory])
        .all(|(at, &real)| agrees(machine.peek(at, 1), real.into()))
    {
        true => Ok(Some([written, known])),
        false => Err("memory".to_owned()),
    }
}

#[test]
fn every_form_does_on_the_host_what_its_semantics_and_effects_say() {
    let (evaluated, all) = run_every_form(false);
    assert!(evaluated * 4 > all * 3, "{evaluated} of {all}");
}

#[test]
#[ignore = "needs a host with AVX-512; scripts/test runs it on one"]
fn every_form_of_avx512_does_on_the_host_what_its_semantics_and_effects_say() {
    assert!(host_has(CpuidFeature::AVX512BW));
    let (evaluated, all) = run_every_form(true);
    assert!(evaluated * 8 > all, "{evaluated} of {all}");
}

/// What can be checked without running them. Semantics are those of the VEX twin on each half.
#[test]
fn every_form_of_avx512_with_semantics_does_in_each_half_what_its_vex_twin_does() {
    let random = &mut SmallRng::seed_from_u64(1);
    let codes = Code::values().filter(|&it| needs_avx512(it));
    let mut compared = 0;
    for instruction in codes
        .flat_map(|code| instances(code, random))
        .collect::<Vec<_>>()
    {
        let is_widest = |it: &Operand| it.register().is_some_and(|it| it.bytes == 64);
        let is_plain = |it: &Operand| is_widest(it) || matches!(it, Operand::Immediate(_));
        let state = random_state(random, true);
        let Some(whole) =
            result(&instruction, &state, 0).filter(|_| instruction.operands.iter().all(is_plain))
        else {
            continue;
        };
        let name = x86::vex_name(x86::opcode_of(&instruction).unwrap().code.mnemonic());
        for from in [0, 32] {
            let narrow = |operand: &Operand| match *operand {
                Operand::Register(it) => Register::vector(it.number().unwrap() % 16, 32).into(),
                // These two take a bit for each of eight lanes.
                Operand::Immediate(bits)
                    if matches!(name, Mnemonic::Vshufpd | Mnemonic::Vpermilpd) =>
                {
                    (bits >> (from / 8)).into()
                }
                _ => operand.clone(),
            };
            let twin = x86::instruction(name, instruction.operands.iter().map(narrow).collect());
            let half = result(&twin.unwrap(), &state, from).unwrap();
            assert_eq!(half[..32], whole[from..][..32], "{instruction}");
            assert_eq!(half[32..], [Some(0); 32]);
            compared += 1;
        }
    }
    assert!(compared > 300, "{compared}");
}

/// The destination's bytes, where each register holds its bytes `from` on and 9 is a copy of 25.
fn result(instruction: &Instruction, state: &WideState, from: usize) -> Option<Vec<Option<u64>>> {
    let mut machine = Evaluator::new(Architecture::X86);
    for (number, source) in [(0, 0), (1, 1), (2, 2), (9, 25), (25, 25)] {
        let bytes = contents(state, Register::vector(source, 64));
        machine.set_register(Register::vector(number, 64), &bytes[from..]);
    }
    machine.step(instruction).ok()?;
    let bytes = machine.read_lanes(instruction.operands[0].register()?.view(0, 64), 1);
    Some(bytes.into_iter().map(Number::known).collect())
}

#[test]
fn every_masked_form_reads_its_mask_and_what_it_keeps() {
    let random = &mut SmallRng::seed_from_u64(1);
    let codes = Code::values().filter(|&it| needs_avx512(it));
    let mut checked = 0;
    for instruction in codes.flat_map(|code| instances(code, random)) {
        let (opcode, effects) = (x86::opcode_of(&instruction).unwrap(), instruction.effects());
        let Some(mask) = opcode.decorations.mask() else {
            continue;
        };
        let is_read = |it| effects.reads.iter().any(|read| read.register == it);
        assert!(is_read(mask), "{instruction}");
        // A blend fills the other lanes from a source, and a comparison clears them.
        let is_blend = format!("{:?}", opcode.code)
            .to_lowercase()
            .contains("blendm");
        let keeps = !opcode.decorations.zeroes() && !is_blend;
        match instruction.operands[0].register() {
            Some(it) if x86::is_mask(it) => {}
            Some(it) => assert!(!keeps || is_read(it), "{instruction}"),
            None => assert!(effects.memory[0].reads && effects.memory[0].writes),
        }
        checked += 1;
    }
    assert!(checked > 2000, "{checked}");
}

/// Gives how many instances have semantics with a known result, and how many there are.
fn run_every_form(has_avx512: bool) -> (usize, usize) {
    let random = &mut SmallRng::seed_from_u64(1);
    let is_offered = |code: &Code| code.cpuid_features().iter().all(|&it| host_has(it));
    let is_wanted =
        |code: &Code| has_avx512 == (needs_avx512(*code) || code.encoding() == EncodingKind::EVEX);
    let all: Vec<_> = (Code::values().filter(is_offered).filter(is_wanted))
        .flat_map(|code| instances(code, random))
        .collect();
    let mut pair = |effects: &Effects| {
        let mut state = random_state(random, has_avx512);
        state.narrow.general[4..6].copy_from_slice(&[MEMORY_ADDRESS + 32, MEMORY_ADDRESS + 64]);
        [
            with_only_reads(effects, &state, random_state(random, has_avx512)),
            state,
        ]
    };
    let mut states_for =
        |effects| -> Vec<_> { (0..STATES / 2).flat_map(|_| pair(&effects)).collect() };
    let trials: Vec<_> = (all.chunks(1).map(|it| (it, states_for(it[0].effects())))).collect();
    let outcomes = execute_wide(Architecture::X86, &trials).unwrap();

    let (mut faults, mut evaluated) = (Vec::new(), 0);
    for ((instruction, (_, states)), outcomes) in all.iter().zip(&trials).zip(&outcomes) {
        let mut check = || -> Result<(), String> {
            let mut has_known_result = None;
            for (before, after) in states.chunks(2).zip(outcomes.chunks(2)) {
                let [Ok(first), Ok(second)] = after else {
                    // Only a division may fault here.
                    instruction
                        .to_string()
                        .contains("div")
                        .then_some(())
                        .ok_or("a fault")?;
                    continue;
                };
                check_effects(&instruction.effects(), before, [first, second])?;
                if let Some([written, known]) = check_values(instruction, &before[0], first)? {
                    *has_known_result.get_or_insert(false) |= written == known;
                }
            }
            evaluated += usize::from(has_known_result == Some(true));
            // A floating-point result is unknown where it is a NaN; any other must be known.
            let mnemonic = instruction.to_string();
            let is_real = ["ps ", "pd ", "ss ", "sd "]
                .iter()
                .any(|it| mnemonic.contains(it));
            (is_real || has_known_result != Some(false))
                .then_some(())
                .ok_or("an unknown result".to_owned())
        };
        faults.extend(check().err().map(|fault| format!("{instruction}: {fault}")));
    }
    assert!(
        faults.is_empty(),
        "{} of {}:\n{}",
        faults.len(),
        all.len(),
        faults.join("\n")
    );
    (evaluated, all.len())
}
