/* Constant-time arithmetic modulo p = 2^127 - 1, for the work before and after the ladder. */

#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define LOW_63 0x7fffffffffffffffu

/* A number from 0 to p, so that zero has two forms. */
typedef struct {
  uint64_t low, high;
} fe;

/* Hides from the compiler that a mask is all zeros or all ones, lest it branch on it. */
INLINE uint32_t opaque(uint32_t mask) {
  __asm__("" : "+r"(mask));
  return mask;
}

#ifdef __SIZEOF_INT128__

__extension__ typedef unsigned __int128 wide;

INLINE wide fe_to_wide(fe a) { return (wide)a.high << 64 | a.low; }

/* Reduces a number up to 2p. */
INLINE fe fe_fold(wide sum) {
  fe rest = {(uint64_t)sum, (uint64_t)(sum >> 64) & LOW_63};
  sum = fe_to_wide(rest) + (uint64_t)(sum >> 127);
  return (fe){(uint64_t)sum, (uint64_t)(sum >> 64)};
}

INLINE fe fe_add(fe a, fe b) { return fe_fold(fe_to_wide(a) + fe_to_wide(b)); }

/* low + 2^64 middle + high, the parts of a product in which 2^128 has become 2. */
INLINE fe fe_combine(wide low, wide middle, wide high) {
  middle += (uint64_t)(low >> 64);
  fe rest = {(uint64_t)low, (uint64_t)middle & LOW_63};
  return fe_fold(fe_to_wide(rest) + high + (middle >> 63));
}

static fe fe_mul(fe a, fe b) {
  return fe_combine((wide)a.low * b.low, (wide)a.low * b.high + (wide)a.high * b.low,
                    (wide)(2 * a.high) * b.high);
}

INLINE fe fe_square(fe a) {
  wide low = (wide)a.low * a.low, middle = (wide)a.low * (2 * a.high);
  wide high = (wide)a.high * (2 * a.high);
#ifdef __x86_64__
  /* What fe_combine does. An inversion waits for every square, and C cannot move bit 63 to a carry. */
  fe sum = {(uint64_t)low, (uint64_t)middle};
  uint64_t middle1 = (uint64_t)(middle >> 64), high1 = (uint64_t)(high >> 64);
  __asm__("add %[low1], %[sum1]\n\t"
          "adc $0, %[middle1]\n\t"
          "add %[high0], %[sum0]\n\t"
          "adc $0, %[high1]\n\t"
          "btr $63, %[sum1]\n\t"
          "adc %[middle1], %[middle1]\n\t"
          "adc %[high1], %[sum1]\n\t"
          "add %[middle1], %[sum0]\n\t"
          "adc $0, %[sum1]\n\t"
          "btr $63, %[sum1]\n\t"
          "adc $0, %[sum0]\n\t"
          "adc $0, %[sum1]"
          : [sum0] "+&r"(sum.low), [sum1] "+&r"(sum.high), [middle1] "+&r"(middle1),
            [high1] "+&r"(high1)
          : [low1] "r"((uint64_t)(low >> 64)), [high0] "r"((uint64_t)high)
          : "cc");
  return sum;
#else
  return fe_combine(low, middle, high);
#endif
}

#else

INLINE uint32_t fe_word(fe a, int i) { return (uint32_t)((i < 2 ? a.low : a.high) >> i % 2 * 32); }

static fe fe_add(fe a, fe b) {
  uint32_t words[4];
  uint64_t sum = 0;
  UNROLLED for (int i = 0; i < 4; i++) {
    sum = (sum >> 32) + fe_word(a, i) + fe_word(b, i);
    words[i] = (uint32_t)sum;
  }
  sum = (uint64_t)(words[3] >> 31) << 32;
  words[3] &= 0x7fffffff;
  UNROLLED for (int i = 0; i < 4; i++) {
    sum = (sum >> 32) + words[i];
    words[i] = (uint32_t)sum;
  }
  return (fe){(uint64_t)words[1] << 32 | words[0], (uint64_t)words[3] << 32 | words[2]};
}

static fe fe_mul(fe a, fe b) {
  uint32_t words[8] = {0};
  uint64_t pairs[4];
  UNROLLED for (int i = 0; i < 4; i++) {
    uint64_t sum = 0;
    UNROLLED for (int j = 0; j < 4; j++) {
      sum = (sum >> 32) + words[i + j] + (uint64_t)fe_word(a, i) * fe_word(b, j);
      words[i + j] = (uint32_t)sum;
    }
    words[i + 4] = (uint32_t)(sum >> 32);
  }
  UNROLLED for (int i = 0; i < 4; i++) pairs[i] = (uint64_t)words[2 * i + 1] << 32 | words[2 * i];
  return fe_add((fe){pairs[0], pairs[1] & LOW_63},
                (fe){pairs[2] << 1 | pairs[1] >> 63, pairs[3] << 1 | pairs[2] >> 63});
}

INLINE fe fe_square(fe a) { return fe_mul(a, a); }

#endif

INLINE fe fe_negate(fe a) { return (fe){~a.low, a.high ^ LOW_63}; }

INLINE fe fe_from_signed(int64_t value) {
  uint64_t sign = (uint64_t)(value >> 63);
  return (fe){(uint64_t)value + sign, sign >> 1};
}

/* 64 bits of a, from bit `start` up, going on from bit 0 after bit 126. `start` is public. */
INLINE uint64_t fe_window(fe a, int start) {
  if (start == 0) return a.low;
  if (start < 64) return a.low >> start | a.high << (64 - start);
  return a.high >> (start - 64) | a.low << (127 - start);
}

/* The limb of a 2^shift that lies between two bit positions. */
INLINE uint64_t fe_limb(fe a, int shift, int from, int to) {
  return fe_window(a, (from + 127 - shift) % 127) & (((uint64_t)1 << (to - from)) - 1);
}

/* The sum of limbs[i] 2^positions[i]. Multiplying by a power of two rotates the 127 bits. */
INLINE fe fe_from_limbs(const int64_t *limbs, const int *positions, int count) {
  fe sum = fe_from_signed(limbs[0]);
  UNROLLED for (int i = 1; i < count; i++) {
    fe limb = fe_from_signed(limbs[i]);
    fe rotated = {fe_window(limb, 127 - positions[i]), fe_limb(limb, positions[i], 64, 127)};
    sum = fe_add(sum, rotated);
  }
  return sum;
}

/* All ones if a is 0 or p, else zero. */
INLINE uint64_t fe_zero_mask(fe a) {
  uint64_t parity = 0 - (a.low & 1);
  uint64_t rest = (a.low ^ parity) | (a.high ^ parity >> 1);
  uint32_t any = (uint32_t)rest | (uint32_t)(rest >> 32);
  uint64_t mask = opaque(((any | (0 - any)) >> 31) - 1);
  return mask << 32 | mask;
}

INLINE fe fe_clear(fe a, uint64_t mask) { return (fe){a.low & ~mask, a.high & ~mask}; }

/* Bit 127 is ignored. */
INLINE fe fe_load(const unsigned char *bytes) {
  fe a = {0, 0};
  UNROLLED for (int i = 0; i < 8; i++) {
    a.low |= (uint64_t)bytes[i] << 8 * i;
    a.high |= (uint64_t)bytes[i + 8] << 8 * i;
  }
  return (fe){a.low, a.high & LOW_63};
}

INLINE void fe_store(unsigned char *bytes, fe a) {
  a = fe_clear(a, fe_zero_mask(a));
  UNROLLED for (int i = 0; i < 8; i++) bytes[i] = (unsigned char)(a.low >> 8 * i);
  UNROLLED for (int i = 0; i < 8; i++) bytes[i + 8] = (unsigned char)(a.high >> 8 * i);
}

/* a^(2^squarings) b */
static fe fe_extend(fe a, int squarings, fe b) {
  do a = fe_square(a);
  while (--squarings);
  return fe_mul(a, b);
}

/* a^(p - 2). The exponent is 125 ones, a zero and a one; onesN is a^(2^N - 1). */
static fe fe_invert(fe a) {
  fe ones2 = fe_extend(a, 1, a);
  fe ones4 = fe_extend(ones2, 2, ones2);
  fe ones5 = fe_extend(ones4, 1, a);
  fe ones10 = fe_extend(ones5, 5, ones5);
  fe ones20 = fe_extend(ones10, 10, ones10);
  fe ones40 = fe_extend(ones20, 20, ones20);
  fe ones80 = fe_extend(ones40, 40, ones40);
  fe ones120 = fe_extend(ones80, 40, ones40);
  fe ones125 = fe_extend(ones120, 5, ones5);
  return fe_extend(ones125, 2, a);
}
