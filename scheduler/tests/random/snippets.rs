//! Random straight-line code over given registers.
//!
//! In a snippet, `<KIND LETTER>` is a register: `g`, `e`, `w` and `b` are the widths of a general
//! one, `v` is a vector, `x` and `y` its low 16 and 32 bytes, and `l` and `h` its halves on ARM.
//! On AArch64 `a` takes an arrangement, and `d` and `s` are scalars. One letter is one
//! register throughout the snippet; `A` and `B` differ, `C` and `D` may be any, and `E` is one of
//! the first four. `<in>`, `<out>`, `<slot>` and `<constant>` are addresses, and `<n>` is a small
//! number. Each snippet sets the flags that it reads.

use portwise_isa::Architecture;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    X86Integer,
    Sse,
    Avx,
    /// With forms of 128 and 256 bits.
    Avx512,
    /// Without them.
    Avx512Foundation,
    ArmInteger,
    Neon,
    Aarch64Integer,
    Aarch64Neon,
}

const X86_INTEGER: &str = "add <gA>, <gC> | sub <gA>, <gB> | xor <gA>, <gC> | and <gA>, <gB> \
    | or <eA>, <eC> | add <eA>, <eB> | imul <gA>, <gC> | imul $<n>, <gA>, <gC> | neg <gA> | not <eA> \
    | mov <gA>, <gB> | mov <gA>, <gB> | mov <eA>, <eC> | mov $<n>, <eA> | xor <eA>, <eA> \
    | xchg <gA>, <gB> | mov <gA>, <gC>; mov <gB>, <gA>; mov <gC>, <gB> \
    | mov <gA>, <gD>; mov <gB>, <gA>; mov <gC>, <gB>; mov <gD>, <gC> \
    | add $<n>, <gA> | inc <gA> | lea <n>(<gA>,<gC>,4), <gD> | lea <n>(<gA>), <gC> \
    | shl $<n>, <gA> | sar $<n>, <eA> | rol $<n>, <gA> | shld $<n>, <gA>, <gB> | bswap <gA> \
    | rorx $<n>, <gA>, <gC> | andn <gA>, <gC>, <gD> | shrx <gA>, <gC>, <gD> | popcnt <gA>, <gC> \
    | cmp <gA>, <gB>; cmovb <gC>, <gD> | test <gA>, <gC>; setne <bD> \
    | add <gA>, <gB>; adc <gC>, <gD>; adc $0, <gA> | sub <gA>, <gB>; sbb <gC>, <gC> \
    | movzbl <bA>, <eC> | movslq <eA>, <gC> | mov <bA>, <bB> | add <wA>, <wC> \
    | mov <gA>, %rax; mul <gB>; add %rax, <gC>; adc %rdx, <gD> | mov <gA>, %rdx; mulx <gC>, <gA>, <gB> \
    | mov <gA>, %rcx; shl %cl, <gC> | mov <gA>, %rax; cqo; xor %rdx, <gC> \
    | mov <gA>, %rax; movzbl %ah, %ecx; add %rcx, <gC> \
    | mov <in>, <gA> | add <in>, <gA> | mov <in>, <eA> | mov <gA>, <out> | add <gA>, <out> \
    | mov <out>, <gA> | mov <bA>, <out> | mov <gA>, <slot> | mov <slot>, <gA> | xor <slot>, <gA> \
    | mov <eA>, <slot> | add <constant>, <gA> | xchg <eA>, <eC> | xor <bA>, <bC> \
    | bt <gA>, <gC>; adc <eD>, <eD> | cmp <eA>, <eC>; cmovl <in>, <gD> \
    | mov <gA>, %rcx; shrd %cl, <gC>, <gD> \
    | mov <gA>, %rax; imulq <in>; mov %rax, <gC>; mov %rdx, <gD> | mov <in>, <wA> \
    | mov <gA>, <gC>; and $24, <eC>; mov (%rsi,<gC>), <gD> | mov <gA>, <gB>; sub <gA>, <gB> \
    | lea 16(%rdi), <gA>; add $8, <gA>; mov <gB>, (<gA>); mov 8(<gA>), <gA>";

const SSE: &str = "paddd <vA>, <vC> | psubq <vA>, <vB> | pxor <vA>, <vC> | pandn <vA>, <vB> \
    | pmuludq <vA>, <vC> | psrlq $<n>, <vA> | pshufd $<n>, <vA>, <vC> | punpckldq <vA>, <vC> \
    | shufps $<n>, <vA>, <vB> | palignr $<n>, <vA>, <vB> | movdqa <vA>, <vB> | movsd <vA>, <vB> \
    | movdqa <vA>, <vC>; movdqa <vB>, <vA>; movdqa <vC>, <vB> | movq <gA>, <vA> | movq <vA>, <gA> \
    | pinsrd $1, <eA>, <vA> | movdqu <in>, <vA> | movhps <in>, <vA> | movdqu <vA>, <out> \
    | movdqu <vA>, <slot> | movdqu <slot>, <vA> | pand <constant>, <vA> | add <gA>, <gB> \
    | movss <vA>, <vC> | movhlps <vA>, <vC> | movq <vA>, <vC> | movq <in>, <vA> | pshufb <vA>, <vC> \
    | pcmpeqd <vA>, <vC> | pcmpgtd <vA>, <vC> | pmovzxdq <vA>, <vC> | movd <eA>, <vC>";

const AVX: &str = "vpaddq <vA>, <vC>, <vD> | vpaddq <vA>, <vB>, <vB> | vpsubd <vA>, <vB>, <vC> \
    | vpxor <vA>, <vC>, <vD> | vpmuludq <vA>, <vC>, <vD> | vpsllq $<n>, <vA>, <vC> \
    | vpaddd <xA>, <xC>, <xD> | vpshufd $<n>, <vA>, <vC> | vpermq $<n>, <vA>, <vC> \
    | vpblendd $<n>, <vA>, <vB>, <vC> | vpunpcklqdq <vA>, <vC>, <vD> | vmovdqa <vA>, <vB> \
    | vmovdqa <xA>, <xC> | vmovdqa <vA>, <vC>; vmovdqa <vB>, <vA>; vmovdqa <vC>, <vB> \
    | vextracti128 $1, <vA>, <xC> | vinserti128 $1, <xA>, <vC>, <vD> | vpbroadcastq <xA>, <vC> \
    | vmovq <gA>, <xA> | vmovq <xA>, <gA> | vmovdqu <in>, <vA> | vmovdqu <in>, <xA> \
    | vpaddq <in>, <vA>, <vC> | vmovdqu <vA>, <out> | vmovdqu <vA>, <slot> | vmovdqu <slot>, <vA> \
    | vmovdqu <xA>, <slot> | vpand <constant>, <vA>, <vC> | add <gA>, <gB> \
    | vpcmpeqq <vA>, <vC>, <vD> | vpandn <vA>, <vC>, <vD> | vpblendvb <vA>, <vB>, <vC>, <vD> \
    | vperm2i128 $0x21, <vA>, <vC>, <vD> | vpmovzxdq <xA>, <vC> | vpsrlvq <vA>, <vC>, <vD> \
    | vpbroadcastd <in>, <vA> | vpsrlq <xA>, <vC>, <vD> | vmovdqa <constant>, <xA>";

/// `N` and `M` are among the registers that VEX reaches.
const AVX512_FOUNDATION: &str = "vpaddq <vA>, <vC>, <vD> | vpsubd <vA>, <vB>, <vC> \
    | vpxord <vA>, <vC>, <vD> | vpandq <vA>, <vC>, <vD> | vpmuludq <vA>, <vC>, <vD> \
    | vpsllq $<n>, <vA>, <vC> | vpslld $1, <vA>, <vC> | vpshufd $<n>, <vA>, <vC> \
    | vpermq $<n>, <vA>, <vC> | vpunpcklqdq <vA>, <vC>, <vD> | vprord $<n>, <vA>, <vC> \
    | vpternlogd $0xca, <vA>, <vC>, <vD> | vpternlogd $0x96, <in>, <vC>, <vD> \
    | vmovdqa64 <vA>, <vB> | vmovdqa64 <vA>, <vC>; vmovdqa32 <vB>, <vA>; vmovaps <vC>, <vB> \
    | vmovdqu64 <in>, <vA> | vmovdqu32 <vA>, <out> | vmovdqu64 <vA>, <slot> | vmovdqu64 <slot>, <vA> \
    | vpaddq <slot>, <vA>, <vC> | vpandq <constant>, <vA>, <vC> | vmovdqu64 <constant>, <vA> \
    | vpbroadcastd <in>, <vA> | vpaddd <constant>{1to16}, <vA>, <vC> | vpxord <slot>{1to16}, <vA>, <vC> \
    | vmovq <gA>, <xA> | vmovq <xA>, <gA> | vpbroadcastq <xA>, <vC> | vpmovzxdq <yA>, <vC> \
    | vpcmpgtd <vA>, <vC>, <k> | kmovw <eA>, <k> | kmovw <k>, <eA> | kxorw <k>, <k>, <k> \
    | vpaddd <vA>, <vC>, <vD>{<k>} | vpsubd <vA>, <vC>, <vD>{<k>}{z} | vpxord <vA>, <vA>, <vC>{<k>} \
    | vpaddd <constant>, <vA>, <vC>{<k>} | vmovdqa32 <vA>, <vB>{<k>} | vmovdqu32 <in>, <vA>{<k>}{z} \
    | vmovdqu32 <slot>, <vA>{<k>} | vmovdqu32 <vA>, <out>{<k>} | vmovdqu32 <vA>, <slot>{<k>} \
    | vpblendd $<n>, <yN>, <yM>, <yN> | vperm2i128 $0x21, <yN>, <yM>, <yM> | vpaddd <xN>, <xM>, <xM> \
    | vpcmpeqq <yN>, <yM>, <yN> | vpxor <yN>, <yM>, <yN> | vmovdqa <yN>, <yM> | vmovdqa <xN>, <xN> \
    | vmovdqu <yN>, <slot> | vmovdqu <slot>, <yM> | add <gA>, <gB> \
    | vpaddq <vA>, <vC>, <vD>; vzeroupper";

const AVX512_NARROW: &str = "vpaddd <yA>, <yC>, <yD> | vpaddq <xA>, <xC>, <xD> \
    | vpxorq <yA>, <yC>, <yD> | vprord $<n>, <yA>, <yC> | vmovdqa64 <yA>, <yC> | vmovdqa64 <xA>, <xC> \
    | vmovdqu64 <yA>, <slot> | vmovdqu64 <slot>, <yA> | vmovdqu8 <in>, <xA> | vpshufd $<n>, <yA>, <yC> \
    | vpaddd <yA>, <yC>, <yD>{<k>} | vpternlogd $0xe8, <xA>, <xC>, <xD> | vpandq <constant>, <yA>, <yC>";

const ARM_INTEGER: &str = "add <gA>, <gC>, <gD> | sub <gA>, <gB>, <gC>, lsl #<n> | eor <gA>, <gB> \
    | orr <gA>, <gC>, <gD>, ror <gB> | bic <gA>, <gC>, #<n> | rsb <gA>, <gC>, #<n> | mvn <gA>, <gC> \
    | mov <gA>, <gB> | mov <gA>, #<n> | mov <gC>, <gA>; mov <gA>, <gB>; mov <gB>, <gC> \
    | mul <gA>, <gC>, <gD> | mla <gA>, <gB>, <gC>, <gD> | umull <gA>, <gB>, <gC>, <gD> \
    | umlal <gA>, <gB>, <gC>, <gD> | lsr <gA>, <gC>, #<n> | bfi <gA>, <gC>, #3, #<n> | movt <gA>, #<n> \
    | uxtb <gA>, <gC> | rev <gA>, <gC> | adds <gA>, <gA>, <gB>; adc <gC>, <gC>, <gD> \
    | cmp <gA>, <gB>; movlo <gC>, <gD>; addhs <gA>, <gA>, #1 | ldr <gA>, <in> | ldrb <gA>, <in> \
    | ldr <gA>, [r1], #4 | str <gA>, <out> | ldr <gA>, <out> | str <gA>, <slot> | ldr <gA>, <slot> \
    | umaal <gA>, <gB>, <gC>, <gD> | movs <gA>, <gC>, lsl #<n>; rrx <gD>, <gA> | strh <gA>, <out> \
    | and <gA>, <gC>, #28; ldr <gD>, [r1, <gA>] | cmp <gA>, <gC>; strlo <gA>, <out>; ldrhs <gD>, <in> \
    | add <gA>, r0, #16; str <gB>, [<gA>, #4]!; ldr <gB>, [<gA>], #4; sub <gA>, <gA>, r0";

const NEON: &str = "vadd.i32 <vA>, <vC>, <vD> | vadd.i64 <vA>, <vA>, <vB> | vsub.i16 <lA>, <hC>, <lD> \
    | veor <vA>, <vB>, <vC> | vand <hA>, <lC>, <hD> | vbsl <vA>, <vC>, <vD> | vmov <vA>, <vB> \
    | vmov <vC>, <vA>; vmov <vA>, <vB>; vmov <vB>, <vC> | vmov <lA>, <hC> | vswp <hA>, <lB> \
    | vmull.u32 <vA>, <lC>, <hD> | vmlal.s32 <vA>, <hC>, <lE>[1] | vmul.i16 <vA>, <vC>, <lE>[2] \
    | vshr.u64 <vA>, <vC>, #<n> | vsra.u32 <vA>, <vC>, #<n> | vmovn.i64 <lA>, <vC> \
    | vext.8 <vA>, <vC>, <vD>, #<n> | vtrn.32 <vA>, <vB> | vzip.32 <lA>, <hA> | vmov.i32 <vA>, #<n> \
    | vdup.32 <vA>, <gA> | vmov.32 <gA>, <hA>[1] | vmov <lA>, <gA>, <gB> | vldr <hA>, <in> \
    | vld1.32 {<lA>, <hA>}, [r1]! | vld1.32 {<lA>}, [r1] | vld1.32 {<hA>[1]}, [r1] \
    | vst1.32 {<lA>, <hA>}, [r0] | vstr <lA>, <out> | vstr <hA>, <slot> | vldr <lA>, <slot> \
    | add <gA>, <gA>, <gB> | vmov.32 <lA>[1], <gA> | vdup.32 <vA>, <hC>[0] | vuzp.32 <vA>, <vB> \
    | vld2.32 {<lA>, <hA>}, [r1] | vmovl.u32 <vA>, <hC> \
    | vsli.64 <hA>, <lC>, #<n> | vtrn.32 <lA>, <hC> | vmov <gA>, <gB>, <hC> | vaddw.u32 <vA>, <vC>, <lD>";

const AARCH64_INTEGER: &str = "add <gA>, <gC>, <gD> | sub <gA>, <gB>, <gC>, lsl #<n> | eor <eA>, <eB>, <eC> \
    | orr <gA>, <gC>, <gD>, ror #<n> | add <gA>, <gC>, #<n> | add <gA>, <gA>, #<n> | mvn <eA>, <eC> \
    | mov <gA>, <gB> | mov <eA>, <eC> | mov <gA>, #<n> | mov <gC>, <gA>; mov <gA>, <gB>; mov <gB>, <gC> \
    | madd <gA>, <gB>, <gC>, <gD> | umulh <gA>, <gC>, <gD> | umaddl <gA>, <eB>, <eC>, <gD> \
    | add <gA>, <gC>, <eD>, sxtw #2 | bfi <gA>, <gC>, #3, #<n> | movk <eA>, #<n>, lsl #16 \
    | extr <gA>, <gC>, <gD>, #<n> | ror <eA>, <eC>, <eD> | rev <gA>, <gC> | udiv <gA>, <gC>, <gD> \
    | adds <gA>, <gA>, <gB>; adcs <gC>, <gC>, <gD>; adc <gA>, <gA>, xzr \
    | cmp <gA>, <gB>; csinc <gC>, <gD>, <gA>, lo | tst <eA>, <eC>; ccmp <gA>, <gB>, #4, ne; cset <eD>, gt \
    | ldr <gA>, <in> | ldr <eA>, <in> | ldrsb <gA>, <in> | ldr <gA>, [x1], #8 | ldp <gA>, <gB>, <in> \
    | str <gA>, <out> | str xzr, <out> | stp <gA>, <gC>, <out> | strh <eA>, <out> | ldr <gA>, <out> \
    | str <gA>, <slot> | ldr <gA>, <slot> | str <eA>, <slot> | ldp <gA>, <gB>, <slot> \
    | and <gA>, <gC>, #24; ldr <gD>, [x1, <gA>] | and <eA>, <eC>, #3; ldr <gD>, [x1, <eA>, uxtw #3] \
    | add <gA>, x0, #16; str <gB>, [<gA>, #8]!; ldr <gB>, [<gA>], #8; sub <gA>, <gA>, x0";

const AARCH64_NEON: &str = "add <aA>.4s, <aC>.4s, <aD>.4s | add <aA>.4s, <aA>.4s, <aB>.4s \
    | sub <aA>.4h, <aC>.4h, <aD>.4h | eor <aA>.16b, <aC>.16b, <aD>.16b | bsl <aA>.16b, <aC>.16b, <aD>.16b \
    | mov <aA>.16b, <aB>.16b | mov <aA>.8b, <aC>.8b | fmov <sA>, <sC> | orr <aA>.4s, #<n>, lsl #8 \
    | mov <aC>.16b, <aA>.16b; mov <aA>.16b, <aB>.16b; mov <aB>.16b, <aC>.16b \
    | umlal2 <aA>.2d, <aC>.4s, <aD>.4s | smull <aA>.2d, <aC>.2s, <aD>.s[1] | mls <aA>.8h, <aC>.8h, <aE>.h[5] \
    | sqrdmulh <aA>.4s, <aC>.4s, <aD>.4s | usra <aA>.2d, <aC>.2d, #<n> | xtn <aA>.2s, <aC>.2d \
    | shrn2 <aA>.4s, <aC>.2d, #<n> | uzp1 <aA>.4s, <aC>.4s, <aD>.4s | ext <aA>.16b, <aC>.16b, <aD>.16b, #<n> \
    | tbl <aA>.16b, {<aC>.16b}, <aD>.16b | addv <sA>, <aC>.4s | mov <aA>.s[1], <eA> | mov <gA>, <aC>.d[1] \
    | mov <aA>.h[2], <aC>.h[7] | dup <aA>.2d, <gA> | aese <aA>.16b, <aC>.16b; aesmc <aA>.16b, <aA>.16b \
    | ldr <vA>, <in> | ldr <dA>, <in> | ldr <sA>, <in> | ldr <vA>, [x1], #16 | ldp <vA>, <vB>, [x1, #32] \
    | ld1 {<aA>.s}[3], [x1] | str <vA>, <out> | str <dA>, <out> | ldr <vA>, <out> | st1 {<aA>.2s}, [x0] \
    | str <vA>, <slot> | ldr <vA>, <slot> | str <dA>, <slot> | ldr <dA>, <slot> | add <gA>, <gA>, <gB>";

impl Family {
    pub fn architecture(self) -> Architecture {
        match self {
            Self::ArmInteger | Self::Neon => Architecture::Arm,
            Self::Aarch64Integer | Self::Aarch64Neon => Architecture::Aarch64,
            _ => Architecture::X86,
        }
    }

    pub fn has_vectors(self) -> bool {
        !matches!(
            self,
            Self::X86Integer | Self::ArmInteger | Self::Aarch64Integer
        )
    }

    pub fn has_avx512(self) -> bool {
        matches!(self, Self::Avx512 | Self::Avx512Foundation)
    }

    /// What the widest access takes.
    fn vector_bytes(self) -> usize {
        if self.has_avx512() { 64 } else { 32 }
    }

    fn snippets(self) -> &'static [&'static str] {
        match self {
            Self::X86Integer => &[X86_INTEGER],
            Self::Sse => &[SSE],
            Self::Avx => &[AVX],
            Self::Avx512 => &[AVX512_FOUNDATION, AVX512_NARROW, AVX512_NARROW],
            Self::Avx512Foundation => &[AVX512_FOUNDATION],
            Self::ArmInteger => &[ARM_INTEGER],
            Self::Neon => &[NEON],
            Self::Aarch64Integer => &[AARCH64_INTEGER],
            Self::Aarch64Neon => &[AARCH64_NEON],
        }
    }
}

/// Spells a register, given its kind and its number.
pub type Speller = fn(Family, char, usize) -> String;

pub struct Writer {
    pub family: Family,
    /// How many registers of each file there are: at least two.
    pub generals: usize,
    pub vectors: usize,
    pub spell: Speller,
    /// Whether the code may use the stack pointer.
    pub has_frame: bool,
}

/// How many mask registers the code uses, from `k1` up.
const MASKS: usize = 3;

/// The first bytes of the output and of the frame, in which accesses overlap.
pub const SCRATCH_BYTES: usize = 96;

impl Writer {
    pub fn code(&self, snippets: usize, rng: &mut SmallRng) -> String {
        let lists = self.family.snippets().iter();
        let all = lists.flat_map(|it| it.split('|')).map(str::trim);
        let usable: Vec<&str> = all
            .filter(|it| self.has_frame || !it.contains("<slot>"))
            .collect();
        (0..snippets)
            .map(|_| self.fill(usable.choose(rng).unwrap(), rng))
            .collect()
    }

    pub fn fill(&self, snippet: &str, rng: &mut SmallRng) -> String {
        let [generals, vectors] = [self.generals, self.vectors].map(|count| {
            let [a, c, d] = [(); 3].map(|()| rng.random_range(0..count));
            [a, (a + rng.random_range(1..count)) % count, c, d, d % 4]
        });
        let mut text = String::new();
        for (index, piece) in snippet.split(['<', '>']).enumerate() {
            let offset = 8 * rng.random_range(0..=(SCRATCH_BYTES - self.family.vector_bytes()) / 8);
            let address = |x86, arm| match self.family.architecture() {
                Architecture::X86 => format!("{offset}({x86})"),
                Architecture::Arm => format!("[{arm}, #{offset}]"),
                Architecture::Aarch64 => format!("[{}, #{offset}]", str::replace(arm, 'r', "x")),
            };
            text += &match (piece, piece.as_bytes()) {
                _ if index % 2 == 0 => piece.replace("; ", "\n"),
                ("n", _) => rng.random_range(1..16).to_string(),
                ("in", _) => address("%rsi", "r1"),
                ("out", _) => address("%rdi", "r0"),
                ("slot", _) => address("%rsp", "sp"),
                ("constant", _) => format!("k{}(%rip)", rng.random_range(0..2)),
                ("k", _) => format!("%k{}", rng.random_range(1..=MASKS)),
                (_, &[kind, letter @ (b'N' | b'M')]) => {
                    self.name(kind.into(), vectors[usize::from(letter - b'M')] % 16)
                }
                (_, &[kind, letter]) => {
                    let is_general = b"gewb".contains(&kind);
                    let numbers = if is_general { generals } else { vectors };
                    self.name(kind.into(), numbers[usize::from(letter - b'A')])
                }
                _ => panic!("`{piece}` stands for nothing"),
            };
        }
        text + "\n"
    }

    fn name(&self, kind: char, number: usize) -> String {
        (self.spell)(self.family, kind, number)
    }

    /// Loads every register from the input, or stores about this share of them to the output.
    pub fn transfers(&self, stored: Option<f64>, rng: &mut SmallRng) -> String {
        let vector_move = match self.family {
            Family::Sse => "movdqu",
            family if family.has_avx512() => "vmovdqu64",
            _ => "vmovdqu",
        };
        let mut registers: Vec<_> = (0..self.generals).map(|it| ('g', it)).collect();
        for number in (0..self.vectors).filter(|_| self.family.has_vectors()) {
            let kinds = if self.family == Family::Neon {
                "lh"
            } else {
                "v"
            };
            registers.extend(kinds.chars().map(|kind| (kind, number)));
        }
        let (mut text, mut offset) = (String::new(), SCRATCH_BYTES);
        for (kind, number) in registers {
            let name = self.name(kind, number);
            if self.family == Family::Aarch64Neon && kind == 'v' {
                offset = offset.next_multiple_of(16);
            }
            let (mnemonic, prefix) = if kind == 'g' {
                ("mov", "")
            } else {
                (vector_move, "v")
            };
            text += &match (self.family.architecture(), stored) {
                (_, Some(share)) if !rng.random_bool(share) => String::new(),
                (Architecture::X86, None) => format!("{mnemonic} {offset}(%rsi), {name}\n"),
                (Architecture::X86, _) => format!("{mnemonic} {name}, {offset}(%rdi)\n"),
                (Architecture::Arm, None) => format!("{prefix}ldr {name}, [r1, #{offset}]\n"),
                (Architecture::Arm, _) => format!("{prefix}str {name}, [r0, #{offset}]\n"),
                (Architecture::Aarch64, None) => format!("ldr {name}, [x1, #{offset}]\n"),
                (Architecture::Aarch64, _) => format!("str {name}, [x0, #{offset}]\n"),
            };
            offset += if kind == 'v' {
                self.family.vector_bytes()
            } else {
                8
            };
        }
        for number in (1..=MASKS).filter(|_| self.family.has_avx512()) {
            let offset = offset + 2 * number;
            text += &match stored {
                None => format!("kmovw {offset}(%rsi), %k{number}\n"),
                Some(_) => format!("kmovw %k{number}, {offset}(%rdi)\n"),
            };
        }
        text
    }
}

pub const CONSTANTS: &str = ".section .rodata\n.p2align 5\nk0: .fill 16, 4, 0x7654321\nk1: .quad 3, -5, 7, -11, 13, -17, 19, -23\n";
