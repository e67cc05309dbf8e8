//! The instructions whose effects are known, by what they do to their operands.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// What an instruction does to its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Writes the first and reads the rest.
    Compute,
    /// Also reads the first.
    Update,
    /// As `Compute`, from lanes half as wide. The suffix `2` takes their upper half.
    Long,
    LongUpdate,
    /// As `Compute`, from lanes twice as wide. The suffix `2` keeps the destination's lower half.
    Narrow,
    /// Reads them all.
    Inspect,
    Load,
    Store,
    Control,
}

macro_rules! mnemonics {
    ($($shape:ident: $($name:ident)+;)+) => {
        /// An instruction's name, without a condition or the suffix `2`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Mnemonic { $($($name,)+)+ }

        const TABLE: &[(Mnemonic, &str, Shape)] =
            &[$($((Mnemonic::$name, stringify!($name), Shape::$shape),)+)+];
    };
}

mnemonics! {
    Compute:
        Adc Adcs Add Adds Adr Adrp And Ands Asr Bic Bics Cinc Cinv Cls Clz Cneg Csel Cset Csetm Csinc
        Csinv Csneg Eon Eor Extr Lsl Lsr Madd Mneg Mov Movn Movz Msub Mul Mvn Neg Negs Ngc Ngcs Orn
        Orr Rbit Rev Rev16 Rev32 Ror Sbc Sbcs Sbfiz Sbfx Sdiv Smaddl Smnegl Smsubl Smulh Sub Subs
        Sxtb Sxth Sxtw Ubfiz Ubfx Udiv Umaddl Umnegl Umsubl Umulh Uxtb Uxth
        Crc32b Crc32h Crc32w Crc32x Crc32cb Crc32ch Crc32cw Crc32cx

        Abs Addp Addv Cmeq Cmge Cmgt Cmhi Cmhs Cmle Cmlt Cmtst Cnt Dup Ext Movi Mvni Pmul Rev64
        Sabd Saddlp Saddlv Shadd Shl Shsub Smax Smaxp Smaxv Smin Sminp Sminv Smov Sqabs Sqadd
        Sqdmulh Sqneg Sqrdmulh Sqrshl Sqshl Sqshlu Sqsub Srhadd Srshl Srshr Sshl Sshr Tbl Trn1 Trn2
        Uabd Uaddlp Uaddlv Uhadd Uhsub Umax Umaxp Umaxv Umin Uminp Uminv Umov Uqadd Uqrshl Uqshl
        Uqsub Urecpe Urhadd Urshl Urshr Ursqrte Ushl Ushr Uzp1 Uzp2 Zip1 Zip2

        Fabd Fabs Facge Facgt Fadd Faddp Fcmeq Fcmge Fcmgt Fcmle Fcmlt Fcsel Fcvt Fcvtas Fcvtau
        Fcvtms Fcvtmu Fcvtns Fcvtnu Fcvtps Fcvtpu Fcvtzs Fcvtzu Fdiv Fmadd Fmax Fmaxnm Fmaxnmp
        Fmaxnmv Fmaxp Fmaxv Fmin Fminnm Fminnmp Fminnmv Fminp Fminv Fmov Fmsub Fmul Fmulx Fneg Fnmadd
        Fnmsub Fnmul Frecpe Frecps Frecpx Frinta Frinti Frintm Frintn Frintp Frintx Frintz Frsqrte
        Frsqrts Fsqrt Fsub Scvtf Ucvtf

        Aesimc Aesmc Bcax Eor3 Rax1 Sha1h Xar;
    Update:
        Bfc Bfi Bfxil Movk
        Bif Bit Bsl Fmla Fmls Mla Mls Saba Sadalp Sdot Sli Sqrdmlah Sqrdmlsh Sri Srsra Ssra Suqadd
        Tbx Uaba Uadalp Udot Ursra Usqadd Usra
        Aesd Aese Sha1c Sha1m Sha1p Sha1su0 Sha1su1 Sha256h Sha256h2 Sha256su0 Sha256su1 Sha512h
        Sha512h2 Sha512su0 Sha512su1;
    Long:
        Fcvtl Pmull Sabdl Saddl Saddw Shll Smull Sqdmull Sshll Ssubl Ssubw Uabdl Uaddl Uaddw Umull
        Ushll Usubl Usubw;
    LongUpdate: Sabal Smlal Smlsl Sqdmlal Sqdmlsl Uabal Umlal Umlsl;
    Narrow:
        Addhn Fcvtn Fcvtxn Raddhn Rshrn Rsubhn Shrn Sqrshrn Sqrshrun Sqshrn Sqshrun Sqxtn Sqxtun
        Subhn Uqrshrn Uqshrn Uqxtn Xtn;
    Inspect: Ccmn Ccmp Cmn Cmp Fccmp Fccmpe Fcmp Fcmpe Nop Prfm Tst;
    Load: Ld1 Ld1r Ld2 Ld2r Ld3 Ld3r Ld4 Ld4r Ldp Ldpsw Ldr Ldrb Ldrh Ldrsb Ldrsh Ldrsw;
    Store: St1 St2 St3 St4 Stp Str Strb Strh;
    Control:
        B Bl Blr Br Cbnz Cbz Ret Tbnz Tbz Brk Hlt Udf Svc
        Autiasp Autibsp Paciasp Pacibsp Bti Retaa Retab Blraa Blraaz Blrab Blrabz Braa Braaz Brab Brabz
        Unknown;
}

static NAMES: LazyLock<Vec<String>> =
    LazyLock::new(|| TABLE.iter().map(|it| it.1.to_ascii_lowercase()).collect());

static BY_NAME: LazyLock<FxHashMap<&str, Mnemonic>> =
    LazyLock::new(|| Mnemonic::all().map(|it| (it.name(), it)).collect());

impl Mnemonic {
    /// All but [`Self::Unknown`], which stands for any instruction that is not listed.
    pub fn all() -> impl Iterator<Item = Self> {
        let all = TABLE.iter().map(|it| it.0);
        all.filter(|&it| it != Self::Unknown)
    }

    pub fn name(self) -> &'static str {
        &NAMES[self as usize]
    }

    /// From a name in lower case.
    pub fn from_name(name: &str) -> Option<Self> {
        BY_NAME.get(name).copied()
    }

    pub(super) fn shape(self) -> Shape {
        TABLE[self as usize].2
    }

    pub fn is_load(self) -> bool {
        self.shape() == Shape::Load
    }

    pub fn is_store(self) -> bool {
        self.shape() == Shape::Store
    }

    /// Whether it branches, calls, traps or guards a branch.
    pub fn is_control(self) -> bool {
        self.shape() == Shape::Control
    }

    /// Whether it reads its integer sources as signed, where that matters.
    pub(super) fn is_signed(self) -> bool {
        !self.name().starts_with('u')
    }

    pub fn is_float(self) -> bool {
        self.name().starts_with('f') || matches!(self, Self::Scvtf | Self::Ucvtf)
    }

    pub fn sets_flags(self) -> bool {
        use Mnemonic::*;
        matches!(self, Adcs | Adds | Ands | Bics | Negs | Ngcs | Sbcs | Subs)
            || self.shape() == Shape::Inspect && !matches!(self, Nop | Prfm)
    }

    pub(super) fn reads_carry(self) -> bool {
        use Mnemonic::*;
        matches!(self, Adc | Adcs | Ngc | Ngcs | Sbc | Sbcs)
    }

    /// Whether a condition is its last operand.
    pub(super) fn takes_condition(self) -> bool {
        use Mnemonic::*;
        matches!(self, Ccmn | Ccmp | Fccmp | Fccmpe | Fcsel)
            || matches!(self, Cinc | Cinv | Cneg | Cset | Csetm)
            || matches!(self, Csel | Csinc | Csinv | Csneg)
    }

    /// How many registers a load or store of structures interleaves.
    pub(super) fn structure_size(self) -> Option<usize> {
        use Mnemonic::*;
        match self {
            Ld1 | Ld1r | St1 => Some(1),
            Ld2 | Ld2r | St2 => Some(2),
            Ld3 | Ld3r | St3 => Some(3),
            Ld4 | Ld4r | St4 => Some(4),
            _ => None,
        }
    }
}
