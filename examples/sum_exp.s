# double sum_exp(const double *x, size_t groups)
#
# The sum of exp(x[i]) over `groups` groups of 12 values in [-1/2, 1/2], by the Taylor polynomial
# of degree 13. `groups` is at least 1. SSE2 only, so any x86-64 core runs it.
#
# The loop is written as one would think of it: one pair of values after another. Each pair is a
# chain of 26 dependent operations, and the core's scheduler fills up before it sees enough chains
# to keep its ports busy.

# Adds exp of the two doubles at offset(%rdi) to %xmm0, by Horner's rule.
.macro add_exp offset
        movupd  \offset(%rdi), %xmm1
        movapd  taylor+16*13(%rip), %xmm2
  .irp degree, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0
        mulpd   %xmm1, %xmm2
        addpd   taylor+16*\degree(%rip), %xmm2
  .endr
        addpd   %xmm2, %xmm0
.endm

        .text
        .globl  sum_exp
        .type   sum_exp, @function
sum_exp:
        xorpd   %xmm0, %xmm0
.Lgroup:
        add_exp 0
        add_exp 16
        add_exp 32
        add_exp 48
        add_exp 64
        add_exp 80
        add     $96, %rdi
        dec     %rsi
        jnz     .Lgroup

        movapd  %xmm0, %xmm1
        unpckhpd %xmm1, %xmm1
        addsd   %xmm1, %xmm0
        ret
        .size   sum_exp, .-sum_exp

        .section .rodata
        .balign 16
taylor:                                 # 1/k! for k from 0 to 13, in both lanes
        .double 1.0, 1.0
        .double 1.0, 1.0
        .double 0.5, 0.5
        .double 0.16666666666666666, 0.16666666666666666
        .double 0.041666666666666664, 0.041666666666666664
        .double 0.008333333333333333, 0.008333333333333333
        .double 0.001388888888888889, 0.001388888888888889
        .double 0.0001984126984126984, 0.0001984126984126984
        .double 2.48015873015873e-05, 2.48015873015873e-05
        .double 2.7557319223985893e-06, 2.7557319223985893e-06
        .double 2.755731922398589e-07, 2.755731922398589e-07
        .double 2.505210838544172e-08, 2.505210838544172e-08
        .double 2.08767569878681e-09, 2.08767569878681e-09
        .double 1.6059043836821613e-10, 1.6059043836821613e-10

        .section .note.GNU-stack, "", @progbits
