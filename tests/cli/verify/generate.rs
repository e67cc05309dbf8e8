//! Random functions that are safe to run from random states, and random faults to put in them.

use portwise_hardware::{MEMORY_ADDRESS, State, WideState};
use portwise_isa::{Architecture, Flags, Function, Operand, RegisterClass, RegisterId};
use rand::prelude::*;

/// Both pointers start in the first part of memory, close enough that they often alias.
pub const DATA_BYTES: usize = 640;
const MEMORY_BYTES: usize = 1024;

/// `G`, `E` and `B` are general registers of 8, 4 and 1 bytes; `X` and `Y` vector registers; `M` is
/// memory anywhere, `S` a slot in the frame, and `N` a small number. Some of these leave SF and OF
/// undefined, so a reader of those comes with a writer.
const X86: &str = "mov G,G | mov M,G | mov G,M | mov E,M | mov B,B | mov B,M | movzbl M,E | mov G,S \
    | mov S,G | add G,G | add M,G | add G,M | sub E,E | adc G,G | sbb G,G | xor G,G | and $N,G | inc G \
    | neg G | lea N(G,G,2),G | imul G,G | mul G | mulx G,G,G | shl $N,G | shr %cl,G | rorx $N,G,G \
    | shld $N,G,G | cmp G,G | cmovb G,G | setb B | cmp G,G; setl B | adcx G,G \
    | add G,G; adox M,G; adox G,G | xchg G,G | bswap G \
    | add $8,%rsi | lea 8(%rsi),%rsi | crc32q G,G | tzcnt G,G | lzcnt M,E | vmovq G,X | vmovq X,G \
    | vmovdqu M,Y | vmovdqu Y,M | vmovdqu S,Y | vmovdqu Y,S | vmovdqu X,S | vmovdqu S,X | vmovdqa Y,Y \
    | vmovdqa X,X | vpaddq Y,Y,Y | vpaddq Y,Y,Y | vpaddq S,Y,Y | vpaddd M,Y,Y | vpsubq X,X,X \
    | vpxor Y,Y,Y | vpand S,Y,Y | vpmuludq Y,Y,Y | vpmuludq M,Y,Y | vpsllq $1,Y,Y | vpsrlq $N,Y,Y \
    | vpshufd $0xee,Y,Y | vpunpcklqdq Y,Y,Y | vpblendd $N,Y,Y,Y | vpermq $N,Y,Y | vpshufb Y,Y,Y \
    | vextracti128 $1,Y,X | vpbroadcastq M,Y | vaddpd Y,Y,Y | vmulpd S,Y,Y | vfmadd231pd Y,Y,Y \
    | vaesenc X,X,X | vpmaddwd Y,Y,Y | paddd X,X | movdqa X,X | movdqu M,X | pshufd $N,X,X | mulsd X,X";

/// `G` is a core register, `Q` and `D` NEON registers, `L` a list of two, `P` a pointer, and `T` a
/// pointer that is set just before its use.
const ARM: &str = "mov G,G | add G,G,G | adds G,G,G | adc G,G,G | eor G,G,G,lsl #N | mul G,G,G \
    | cmp G,G | movlo G,G | ldr G,[P,#N] | str G,[P,#N] | ldr G,[sp,#16] | str G,[sp,#16] \
    | ldrb G,[r1],#1 | vld1.8 L,[P] | vst1.8 L,[P] | vld1.8 {D},[r1]! | vst1.32 {D},[r1]! \
    | add T,sp,#32; vld1.8 L,[T] | add T,sp,#32; vst1.8 L,[T] | add T,sp,#64; vst1.8 L,[T]!; vst1.8 {D},[T] \
    | add T,sp,#64; vld1.8 {D},[T]!; vld1.8 L,[T] | vmov Q,Q | vmov D,D | vadd.i32 Q,Q,Q | vadd.i64 Q,Q,Q \
    | vsub.i32 D,D,D | veor Q,Q,Q | vand D,D,D | vmull.s32 Q,D,D | vmlal.s32 Q,D,D | vmlal.u32 Q,D,d3[1] \
    | vshl.i64 Q,Q,#N | vshr.s64 Q,Q,#N | vshrn.i64 D,Q,#N | vtrn.32 d4,d17 | vswp d1,d18 \
    | vext.8 Q,Q,Q,#8 | vrev64.32 Q,Q | vdup.32 Q,G | vqadd.s16 Q,Q,Q | vbsl Q,Q,Q";

/// As for ARM, with `W` the low half of a general register and `V` a vector without its lanes.
const AARCH64: &str = "mov G,G | mov W,W | add G,G,G | adds G,G,G | sbc W,W,W | eor G,G,G,ror #N \
    | madd G,G,G,G | umulh G,G,G | bfi W,W,#3,#N | movk G,#N,lsl #16 | cmp G,G | csinc G,G,G,lo \
    | ccmp W,W,#2,ne | ldr G,[P,#N] | str G,[P,#N] | str W,[P,#N] | ldr G,[sp,#16] | str G,[sp,#16] \
    | ldp x2,x3,[P,#8] | stp G,G,[P] | stp G,G,[sp,#16] | ldrb W,[x1],#1 | ldr Q,[P] | str Q,[P,#16] \
    | str Q,[x0],#16 | ldr Q,[x1,#8]! | ldr Q,[sp,#32] | str Q,[sp,#32] | ld2 {v1.4s,v2.4s},[P] \
    | st1 {V.s}[1],[P] | mov V.16b,V.16b | mov V.8b,V.8b | add V.4s,V.4s,V.4s | add V.4s,V.4s,V.4s \
    | eor V.16b,V.16b,V.16b | umlal2 V.2d,V.4s,V.4s | mls V.8h,V.8h,V.h[3] | xtn2 V.4s,V.2d \
    | usra V.2d,V.2d,#N | uzp1 V.4s,V.4s,V.4s | mov V.d[1],G | mov W,V.s[2] | bsl V.16b,V.16b,V.16b \
    | sqrdmulh V.4s,V.4s,V.4s | fmla V.2d,V.2d,V.2d | aese V.16b,V.16b";

fn fill(architecture: Architecture, hole: char, random: &mut SmallRng) -> String {
    let mut pick = |names: &str| (*names.split(' ').choose(random).unwrap()).to_owned();
    let vector = pick("0 1 2 3 8 9 15");
    match (architecture, hole) {
        (Architecture::X86, 'G') => pick("%rax %rcx %rdx %rbx %r8 %r9"),
        (Architecture::X86, 'E') => pick("%eax %ecx %edx %ebx %r8d %r9d"),
        (Architecture::Aarch64, 'G') => pick("x2 x3 x4 x5"),
        (Architecture::Aarch64, 'P') => pick("x0 x1"),
        (_, 'W') => pick("w2 w3 w4 w5"),
        (_, 'V') => format!("v{vector}"),
        (_, 'B') => pick("%al %cl %dl %bl %ah %ch"),
        (_, 'X') => format!("%xmm{vector}"),
        (_, 'Y') => format!("%ymm{vector}"),
        (_, 'M') => format!("{}({})", pick("0 4 8 16 32 40"), pick("%rdi %rsi")),
        (_, 'S') => format!("{}(%rsp)", pick("0 32 64 72")),
        (_, 'N') => pick("1 2 7 12 26"),
        (_, 'G') => pick("r2 r3 r4 r5"),
        (_, 'P') => pick("r0 r1"),
        (_, 'T') => "r6".to_owned(),
        (_, 'Q') => format!("q{vector}"),
        (_, 'D') => pick("d0 d1 d2 d3 d4 d5 d16 d17 d19 d31"),
        (_, 'L') => pick("{d0-d1} {d2-d3} {d16-d17} {d18-d19}"),
        _ => hole.to_string(),
    }
}

/// The source of `count` functions: global or local, with a loop or without.
pub fn source(architecture: Architecture, count: usize, random: &mut SmallRng) -> String {
    let (mut text, templates, [enter, again, leave]) = match architecture {
        Architecture::X86 => (
            String::new(),
            X86,
            ["sub $136,%rsp", "dec %r10; jnz", "add $136,%rsp; ret"],
        ),
        Architecture::Arm => (
            ".syntax unified; .arch armv7-a; .fpu neon; ".to_owned(),
            ARM,
            ["sub sp,#128", "subs r10,#1; bne", "add sp,#128; bx lr"],
        ),
        Architecture::Aarch64 => (
            String::new(),
            AARCH64,
            [
                "sub sp,sp,#128",
                "subs x10,x10,#1; b.ne",
                "add sp,sp,#128; ret",
            ],
        ),
    };
    for number in 0..count {
        // Drawing on few templates makes instructions that fit together.
        let menu = templates.split('|').choose_multiple(random, 12);
        let body: String = (0..random.random_range(4..24))
            .flat_map(|_| {
                let template = menu.choose(random).unwrap().trim();
                let holes = template
                    .chars()
                    .map(|hole| fill(architecture, hole, random));
                [holes.collect(), "; ".to_owned()]
            })
            .collect();
        let global = if number % 4 > 0 { ".globl" } else { ".local" };
        let branch = if number % 5 > 0 {
            format!("{again} .L{number}; ")
        } else {
            String::new()
        };
        text +=
            &format!("{global} f{number}; f{number}: {enter}; .L{number}: {body}{branch}{leave}; ");
    }
    text.replace("; ", "\n")
}

pub fn general(state: &mut WideState, number: usize) -> &mut u64 {
    &mut [&mut state.narrow.general, &mut state.far_general][number / 16][number % 16]
}

pub fn state(architecture: Architecture, random: &mut SmallRng) -> WideState {
    let mut state = WideState::default();
    state.narrow = State {
        general: random.random(),
        vector: random.random(),
        flags: Flags(random.random()) & Flags(15),
        memory: random.random_iter().take(MEMORY_BYTES).collect(),
    };
    let (pointers, stack, top) = match architecture {
        Architecture::X86 => ([7, 6], 4, MEMORY_BYTES - 56),
        Architecture::Arm => ([0, 1], 13, MEMORY_BYTES - 64),
        Architecture::Aarch64 => {
            (state.far_general, state.far) = random.random();
            ([0, 1], 31, MEMORY_BYTES - 64)
        }
    };
    for pointer in pointers {
        *general(&mut state, pointer) = MEMORY_ADDRESS + 64 + 8 * random.random_range(0..5);
    }
    *general(&mut state, stack) = MEMORY_ADDRESS + top as u64;
    *general(&mut state, 10) = random.random_range(1..4);
    state
}

/// Swaps, repeats or alters an instruction between the frame's setup and the loop's counter.
pub fn mutate(function: &Function, random: &mut SmallRng) -> Function {
    let mut mutant = function.clone();
    let code = &mut mutant.instructions;
    let is_plain = |&at: &usize| {
        let effects = code[at].effects();
        let steers = |it: &portwise_isa::RegisterUse| {
            let is_stack = it
                .register
                .same_whole(function.architecture.stack_pointer());
            is_stack
                || it.register.class == RegisterClass::General && it.register.number() == Some(10)
        };
        effects.flow == portwise_isa::Flow::Next && !effects.writes.iter().any(steers)
    };
    // Whatever follows the counter's update could make the loop endless.
    let end = code
        .iter()
        .rposition(|it| it.target().is_some())
        .unwrap_or(code.len());
    let counts = |at: &usize| !is_plain(at) && code[*at].effects().flags_written != Flags::NONE;
    let end = (1..end).rfind(counts).unwrap_or(end);
    let plain: Vec<usize> = (1..end).filter(is_plain).collect();
    let (Some(&at), Some(&other)) = (plain.choose(random), plain.choose(random)) else {
        return mutant;
    };
    match random.random_range(0..5) {
        0 => code.swap(at, other),
        1 | 2 if plain.contains(&(at + 1)) => code.swap(at, at + 1),
        3 => code[at] = code[other].clone(),
        _ => {
            let instruction = &mut code[at];
            instruction.encoding = None;
            let is_x86 = function.architecture == Architecture::X86;
            match instruction.operands.choose_mut(random) {
                Some(Operand::Memory(address)) if is_x86 => address.displacement += 8,
                Some(Operand::Immediate(value)) if is_x86 && *value > 1 => *value -= 1,
                Some(Operand::Register(register)) if register.class == RegisterClass::Vector => {
                    register.id = RegisterId::Physical(random.random_range(0..4));
                }
                _ => {}
            }
        }
    }
    mutant
}
