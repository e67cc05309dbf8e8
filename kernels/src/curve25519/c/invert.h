/* Constant-time inversion modulo p by the division steps of Bernstein and Yang.

   A step maps (delta, f, g) to (1 - delta, g, (g - f) / 2) if delta > 0 and g is odd, and else to
   (1 + delta, f, (g + (g mod 2) f) / 2). From (1/2, p, a), g is 0 and f is plus or minus the
   greatest common divisor within 590 steps: that is the bound which libsecp256k1's notes on safegcd
   give for numbers of 256 bits. Beside f and g run d and e, with d a = f and e a = g modulo p. */

#include "field.h"

#define ROUNDS 11
/* A round is three bursts, each short enough for its matrix to share a word with f or g. */
#define BURST 19
#define ROUND (3 * BURST)
#define MASK_ROUND (((uint64_t)1 << ROUND) - 1)

__extension__ typedef __int128 signed_wide;

/* Five limbs of ROUND bits, of which the last bears the sign. */
typedef struct {
  int64_t limb[5];
} integer;

/* After n steps, 2^n (f, g) is this matrix times the (f, g) before them. */
typedef struct {
  int64_t ff, fg, gf, gg;
} matrix;

/* Reads a row of the matrix out of a word that `burst` has finished with. */
INLINE void unpack(int64_t word, int64_t *first, int64_t *second) {
  int64_t row = (word + ((int64_t)1 << 19)) >> 20;
  *second = (row + ((int64_t)1 << 20)) >> 21;
  *first = row - *second * ((int64_t)1 << 21);
}

/* Takes BURST steps, which depend only on as many low bits of f and g. Those bits lie at the bottom
   of a word, under the word's row of the matrix, so that one addition serves all three.
   `rise` is -delta - 1/2: it is negative when an odd g calls for a swap. */
INLINE matrix burst(int64_t *rise, uint64_t f_bits, uint64_t g_bits) {
  const uint64_t low = ((uint64_t)1 << BURST) - 1;
  int64_t f = (int64_t)(f_bits & low) + ((int64_t)1 << (20 + BURST));
  int64_t g = (int64_t)(g_bits & low) + ((int64_t)1 << (41 + BURST));
  int64_t z = *rise;
  _Pragma("GCC unroll 19") for (int i = 0; i < BURST; i++) {
    /* In assembly, because C cannot ask for a conditional move. */
    int64_t term, other;
    uint64_t may_swap;
    __asm__("mov %[f], %[term]\n\t"
            "neg %[term]\n\t"
            "mov %[z], %[may_swap]\n\t"
            "shr $63, %[may_swap]\n\t"
            "cmovz %[f], %[term]\n\t"
            "mov %[z], %[other]\n\t"
            "not %[other]\n\t"
            "test $1, %b[g]\n\t"
            "cmovz %[zero], %[term]\n\t"
            "test %[may_swap], %[g]\n\t"
            "cmovnz %[other], %[z]\n\t"
            "cmovnz %[g], %[f]"
            : [f] "+&r"(f), [z] "+&r"(z), [term] "=&r"(term), [other] "=&r"(other),
              [may_swap] "=&r"(may_swap)
            : [g] "r"(g), [zero] "r"((int64_t)0)
            : "cc");
    g = (g + term) >> 1;
    z--;
  }
  matrix m;
  unpack(f, &m.ff, &m.fg);
  unpack(g, &m.gf, &m.gg);
  *rise = z;
  return m;
}

INLINE matrix round_matrix(int64_t *rise, uint64_t f, uint64_t g) {
  matrix m = {1, 0, 0, 1};
  for (int i = 0; i < ROUND / BURST; i++) {
    matrix b = burst(rise, f, g);
    uint64_t next = ((uint64_t)b.ff * f + (uint64_t)b.fg * g) >> BURST;
    g = ((uint64_t)b.gf * f + (uint64_t)b.gg * g) >> BURST;
    f = next;
    m = (matrix){b.ff * m.ff + b.fg * m.gf, b.ff * m.fg + b.fg * m.gg,
                 b.gf * m.ff + b.gg * m.gf, b.gf * m.fg + b.gg * m.gg};
  }
  return m;
}

/* (u a + v b + k p) / 2^ROUND, where k below 2^ROUND makes the division exact. It is 0 for f and g.
   As |u| + |v| is at most 2^ROUND, each round adds less than p to the size of d and e. */
INLINE integer combine(int64_t u, const integer *a, int64_t v, const integer *b, int is_modular) {
  const uint64_t inverse_of_19 = 0x86bca1af286bca1bu;
  signed_wide sum = (signed_wide)u * a->limb[0] + (signed_wide)v * b->limb[0];
  int64_t k = is_modular ? (int64_t)((uint64_t)sum * inverse_of_19 & MASK_ROUND) : 0;
  integer result;
  sum = (sum - 19 * k) >> ROUND;
  UNROLLED for (int i = 1; i < 5; i++) {
    sum += (signed_wide)u * a->limb[i] + (signed_wide)v * b->limb[i];
    if (i == 4) sum += (signed_wide)k << (255 - 4 * ROUND);
    result.limb[i - 1] = (int64_t)((uint64_t)sum & MASK_ROUND);
    sum >>= ROUND;
  }
  result.limb[4] = (int64_t)sum;
  return result;
}

/* The sign of f times d, which is below 16 p in size. */
INLINE fe signed_residue(const integer *d, const integer *f) {
  int64_t sign = (int64_t)opaque((uint64_t)(f->limb[4] >> 63)), carry = -19 * 16;
  wide column[5] = {0};
  UNROLLED for (int i = 0; i < 5; i++) {
    carry += (d->limb[i] ^ sign) - sign;
    if (i == 4) carry += (int64_t)16 << (255 - 4 * ROUND);
    column[i] = (wide)((uint64_t)carry & MASK_ROUND) << (ROUND - 51) * i;
    carry >>= ROUND;
  }
  return fe_carry(column);
}

/* Zero for zero. */
OUTLINE fe fe_invert(fe a) {
  canonical reduced = fe_reduce(a);
  integer f = {{MASK_ROUND - 18, MASK_ROUND, MASK_ROUND, MASK_ROUND, (1 << (255 - 4 * ROUND)) - 1}};
  integer g, d = {{0}}, e = {{1}};
  UNROLLED for (int i = 0; i < 5; i++) {
    g.limb[i] = (int64_t)bits_of(&reduced, ROUND * i, ROUND * i + ROUND);
  }
  int64_t rise = -1;
  for (int i = 0; i < ROUNDS; i++) {
    matrix m = round_matrix(&rise, (uint64_t)f.limb[0], (uint64_t)g.limb[0]);
    integer next_f = combine(m.ff, &f, m.fg, &g, 0), next_d = combine(m.ff, &d, m.fg, &e, 1);
    g = combine(m.gf, &f, m.gg, &g, 0);
    e = combine(m.gf, &d, m.gg, &e, 1);
    f = next_f;
    d = next_d;
  }
  return signed_residue(&d, &f);
}

/* Inverts up to four numbers with one inversion. A zero is replaced by 1, so that it does not spoil
   the others, and its inverse by 0. */
INLINE void fe_invert_all(fe *a, int count) {
  uint64_t is_zero[4];
  fe products[4];
  for (int i = 0; i < count; i++) {
    is_zero[i] = fe_zero_mask(a[i]);
    a[i].limb[0] += is_zero[i] & 1;
    products[i] = i ? fe_mul(products[i - 1], a[i]) : a[i];
  }
  fe rest = fe_invert(products[count - 1]);
  for (int i = count - 1; i >= 0; i--) {
    fe inverse = i ? fe_mul(rest, products[i - 1]) : rest;
    if (i) rest = fe_mul(rest, a[i]);
    UNROLLED for (int k = 0; k < 5; k++) a[i].limb[k] = inverse.limb[k] & ~is_zero[i];
  }
}
