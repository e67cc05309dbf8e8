// One instruction or more for each mnemonic. The test changes their bits at random, and so reaches
// the other forms, widths and immediates.
adc x0, x1, x2; adcs x0, x1, x2; sbc x0, x1, x2; sbcs x0, x1, x2; ngc x0, x1; ngcs x0, x1
add x0, x1, #3; add x0, x1, x2, lsl #3; add x0, x1, w2, sxth #2; add x0, sp, x2; mov x0, sp
adds x0, x1, #3; adds x0, x1, x2; sub x0, x1, #3, lsl #12; sub x0, x1, x2; subs x0, x1, x2
cmp x0, x1; cmp x0, #1; cmn x0, x1; cmp x0, w1, uxtb; neg x0, x1; negs x0, x1; tst x0, x1; tst x0, #1
and x0, x1, x2; ands x0, x1, #7; bic x0, x1, x2; bics x0, x1, x2; eon x0, x1, x2; eor x0, x1, #7
orn x0, x1, x2; orr x0, x1, x2, ror #5; mvn x0, x1; mov x0, x1; mov x0, #0x5555555555555555
mov x0, #5; mov w0, #-5; movk x0, #5, lsl #16; movz x0, #0, lsl #16; movn x0, #0, lsl #16
asr x0, x1, #3; lsl x0, x1, #3; lsr w0, w1, #3; ror x0, x1, #3; extr x0, x1, x2, #3
asr x0, x1, x2; lsl x0, x1, x2; lsr x0, x1, x2; ror x0, x1, x2
bfc x0, #3, #4; bfi x0, x1, #3, #4; bfxil w0, w1, #3, #4; sbfiz x0, x1, #3, #4; sbfx x0, x1, #3, #4
ubfiz w0, w1, #3, #4; ubfx x0, x1, #3, #4; sxtb x0, w1; sxth w0, w1; sxtw x0, w1; uxtb w0, w1; uxth w0, w1
cls x0, x1; clz x0, x1; rbit x0, x1; rev x0, x1; rev w0, w1; rev16 x0, x1; rev32 x0, x1; nop
csel x0, x1, x2, lt; csinc x0, x1, x2, hi; csinv x0, x1, x2, le; csneg x0, x1, x2, vs
cinc x0, x1, eq; cinv x0, x1, hs; cneg x0, x1, mi; cset x0, gt; csetm x0, ls
ccmp x0, x1, #5, ne; ccmn x0, #3, #10, ge
madd x0, x1, x2, x3; msub x0, x1, x2, x3; mul x0, x1, x2; mneg x0, x1, x2; sdiv x0, x1, x2; udiv x0, x1, x2
smaddl x0, w1, w2, x3; smsubl x0, w1, w2, x3; smull x0, w1, w2; smnegl x0, w1, w2; smulh x0, x1, x2
umaddl x0, w1, w2, x3; umsubl x0, w1, w2, x3; umull x0, w1, w2; umnegl x0, w1, w2; umulh x0, x1, x2
crc32b w0, w1, w2; crc32h w0, w1, w2; crc32w w0, w1, w2; crc32x w0, w1, x2
crc32cb w0, w1, w2; crc32ch w0, w1, w2; crc32cw w0, w1, w2; crc32cx w0, w1, x2

ldr x0, [x1, #8]; ldr x0, [x1], #8; ldr w0, [x1, #-8]!; ldr x0, [x1, x2, lsl #3]; ldr x0, [x1, w2, sxtw]
ldrb w0, [x1]; ldrh w0, [x1, #-1]; ldrsb x0, [x1]; ldrsh w0, [x1]; ldrsw x0, [x1]; ldr x0, [sp, #8]
str x0, [x1]; str x0, [x1, #8]!; strb w0, [x1, x2]; strh w0, [x1], #2; str xzr, [x1]; prfm pldl1keep, [x1]
ldr q0, [x1, #16]; ldr b0, [x1], #1; ldr d0, [x1, x2]; str q0, [x1, #-3]; str s0, [x1]
ldp x0, x1, [x2, #16]; ldp q0, q1, [x2], #32; ldpsw x0, x1, [x2]; stp x0, x1, [sp, #-16]!; stp d0, d1, [x2]
ld1 {v0.4s}, [x1]; ld1 {v0.8b-v3.8b}, [x1], #32; ld1 {v0.2d, v1.2d}, [x1], x2; ld1 {v0.s}[1], [x1]
ld2 {v0.8h, v1.8h}, [x1]; ld3 {v0.4s-v2.4s}, [x1], #48; ld4 {v0.16b-v3.16b}, [x1]; ld4 {v0.h-v3.h}[1], [x1], #8
ld1r {v0.4s}, [x1]; ld2r {v0.8b, v1.8b}, [x1]; ld3r {v0.8h-v2.8h}, [x1]; ld4r {v0.1d-v3.1d}, [x1], #32
st1 {v0.4s-v2.4s}, [x1]; st1 {v0.b}[9], [x1], #1; st2 {v0.2s, v1.2s}, [x1]; st3 {v0.8h-v2.8h}, [x1]
st4 {v0.4s-v3.4s}, [x1], #64; st2 {v0.d, v1.d}[1], [x1]

mov v0.16b, v1.16b; mov v0.s[1], v1.s[2]; mov v0.h[1], w1; mov x0, v1.d[1]; mov s0, v1.s[1]
dup v0.4s, w1; dup v0.8h, v1.h[3]; smov x0, v1.h[1]; umov w0, v1.b[3]
movi v0.4s, #3, lsl #8; movi v0.16b, #3; movi v0.2d, #0xff00ff; movi d0, #0xff00; movi v0.2s, #3, msl #8
mvni v0.8h, #3; orr v0.4s, #3, lsl #16; bic v0.4h, #3; mvn v0.16b, v1.16b; rbit v0.16b, v1.16b; cnt v0.8b, v1.8b
ext v0.16b, v1.16b, v2.16b, #3; rev16 v0.16b, v1.16b; rev32 v0.8h, v1.8h; rev64 v0.4s, v1.4s
tbl v0.16b, {v1.16b, v2.16b}, v3.16b; tbx v0.8b, {v1.16b-v4.16b}, v5.8b
.irp name, and, bic, eor, orn, orr, bif, bit, bsl, pmul
    \name v0.16b, v1.16b, v2.16b
.endr
.irp name, add, sub, mul, mla, mls, addp, cmeq, cmge, cmgt, cmhi, cmhs, cmtst, trn1, trn2, uzp1, uzp2, zip1, zip2
    \name v0.4s, v1.4s, v2.4s
.endr
.irp name, sqdmulh, sqrdmulh, sqrdmlah, sqrdmlsh, mul, mla, mls
    \name v0.8h, v1.8h, v2.8h; \name v0.4s, v1.4s, v2.s[1]
.endr
.irp name, abs, neg, cls, clz, sqabs, sqneg, suqadd, usqadd, urecpe, ursqrte
    \name v0.4s, v1.4s
.endr
.irp sign, s, u
    .irp name, abd, aba, hadd, hsub, rhadd, max, maxp, min, minp, qadd, qsub, shl, rshl, qshl, qrshl
        \sign\name v0.8h, v1.8h, v2.8h
    .endr
    .irp name, shr, rshr, sra, rsra, qshl
        \sign\name v0.4s, v1.4s, #5; \sign\name d0, d1, #64-1
    .endr
    .irp name, abal, abdl, addl, subl, mull, mlal, mlsl
        \sign\name v0.2d, v1.2s, v2.2s
    .endr
    \sign\()addw v0.4s, v1.4s, v2.4h; \sign\()subw2 v0.4s, v1.4s, v2.8h; \sign\()mlal2 v0.4s, v1.8h, v2.h[5]
    \sign\()addlp v0.4s, v1.8h; \sign\()adalp v0.2d, v1.4s; \sign\()addlv s0, v1.8h; \sign\()shll v0.4s, v1.4h, #3
    \sign\()maxv h0, v1.8h; \sign\()minv b0, v1.8b; \sign\()dot v0.4s, v1.16b, v2.16b; \sign\()dot v0.2s, v1.8b, v2.4b[3]
    \sign\()qxtn v0.4h, v1.4s; \sign\()qshrn v0.4h, v1.4s, #3; \sign\()qrshrn2 v0.4s, v1.2d, #3; \sign\()qrshl d0, d1, d2
    \sign\()cvtf v0.4s, v1.4s; \sign\()cvtf d0, x1; \sign\()cvtf s0, w1, #3
.endr
addv s0, v1.4s; addp d0, v1.2d; add d0, d1, d2; sqadd b0, b1, b2; cmle v0.4s, v1.4s, #0; cmlt d0, d1, #0
shl v0.4s, v1.4s, #3; sli v0.2d, v1.2d, #3; sri v0.8h, v1.8h, #16; sqshlu v0.4s, v1.4s, #3; shll v0.4s, v1.4h, #16
xtn v0.4h, v1.4s; xtn2 v0.4s, v1.2d; sqxtun h0, s1; pmull v0.8h, v1.8b, v2.8b; pmull2 v0.1q, v1.2d, v2.2d
.irp name, shrn, rshrn, sqshrun, sqrshrun
    \name v0.4h, v1.4s, #3
.endr
.irp name, addhn, subhn, raddhn, rsubhn
    \name v0.4h, v1.4s, v2.4s
.endr
.irp name, sqdmull, sqdmlal, sqdmlsl
    \name v0.2d, v1.2s, v2.2s; \name s0, h1, v2.h[1]
.endr

.irp name, abd, acge, acgt, add, addp, cmeq, cmge, cmgt, div, mla, mls, mul, mulx, recps, rsqrts, sub
    f\name v0.4s, v1.4s, v2.4s
.endr
.irp name, max, min
    f\name d0, d1, d2; f\name\()nm v0.2d, v1.2d, v2.2d; f\name\()p v0.4s, v1.4s, v2.4s; f\name\()nmp s0, v1.2s
    f\name\()v s0, v1.4s; f\name\()nmv s0, v1.4s
.endr
.irp name, abs, neg, sqrt, recpe, rsqrte, rinta, rinti, rintm, rintn, rintp, rintx, rintz
    f\name v0.2d, v1.2d; f\name s0, s1
.endr
.irp name, as, au, ms, mu, ns, nu, ps, pu, zs, zu
    fcvt\name v0.4s, v1.4s; fcvt\name x0, d1
.endr
fadd d0, d1, d2; fadd v0.8h, v1.8h, v2.8h; fnmul s0, s1, s2; faddp d0, v1.2d; fmla v0.2d, v1.2d, v2.d[1]; frecpx d0, d1
fmadd d0, d1, d2, d3; fmsub s0, s1, s2, s3; fnmadd d0, d1, d2, d3; fnmsub d0, d1, d2, d3
fcmp d0, d1; fcmpe s0, #0.0; fccmp d0, d1, #3, lt; fccmpe s0, s1, #9, eq; fcsel d0, d1, d2, hi
fcmle v0.4s, v1.4s, #0.0; fcmlt d0, d1, #0.0; fcvt s0, d1; fcvt d0, h1; fcvtl2 v0.2d, v1.4s; fcvtn v0.2s, v1.2d
fcvtxn s0, d1; fmov d0, d1; fmov d0, x1; fmov w0, s1; fmov h0, w1; fmov v0.d[1], x1; fmov x0, v1.d[1]
fmov d0, #1.5; fmov h0, #-0.25; fmov v0.4s, #3.0

aese v0.16b, v1.16b; aesd v0.16b, v1.16b; aesmc v0.16b, v1.16b; aesimc v0.16b, v1.16b
sha1c q0, s1, v2.4s; sha1m q0, s1, v2.4s; sha1p q0, s1, v2.4s; sha1h s0, s1
sha1su0 v0.4s, v1.4s, v2.4s; sha1su1 v0.4s, v1.4s; sha256su0 v0.4s, v1.4s; sha256su1 v0.4s, v1.4s, v2.4s
sha256h q0, q1, v2.4s; sha256h2 q0, q1, v2.4s; sha512h q0, q1, v2.2d; sha512h2 q0, q1, v2.2d
sha512su0 v0.2d, v1.2d; sha512su1 v0.2d, v1.2d, v2.2d; rax1 v0.2d, v1.2d, v2.2d; xar v0.2d, v1.2d, v2.2d, #7
eor3 v0.16b, v1.16b, v2.16b, v3.16b; bcax v0.16b, v1.16b, v2.16b, v3.16b

b.ge 1f; cbz x0, 1f; cbnz w0, 1f; tbz x0, #33, 1f; tbnz w0, #3, 1f; 1: nop
