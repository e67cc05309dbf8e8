/* Constant-time arithmetic modulo p = 2^255 - 19, for the work around the assembly routines. */

#include <stddef.h>
#include <stdint.h>

#include "kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline, unused))
#define UNROLLED _Pragma("GCC unroll 16")
#define MASK_51 0x7ffffffffffffu

__extension__ typedef unsigned __int128 wide;

/* Five limbs of 51 bits. A product has limbs below 2^51 + 2^18 and takes limbs below 2^54. */
typedef struct {
  uint64_t limb[5];
} fe;

/* A number below p, in four words. */
typedef struct {
  uint64_t word[4];
} canonical;

static const fe fe_zero = {{0}}, fe_one = {{1}};

/* Hides from the compiler that a mask is all zeros or all ones, lest it branch on it. */
INLINE uint64_t opaque(uint64_t mask) {
  __asm__("" : "+r"(mask));
  return mask;
}

INLINE fe fe_add(fe a, fe b) {
  UNROLLED for (int i = 0; i < 5; i++) a.limb[i] += b.limb[i];
  return a;
}

/* The limbs of b must be no larger than a product's. */
INLINE fe fe_sub(fe a, fe b) {
  UNROLLED for (int i = 0; i < 5; i++) a.limb[i] += 2 * (i ? MASK_51 : MASK_51 - 18) - b.limb[i];
  return a;
}

INLINE fe fe_carry(wide column[5]) {
  fe result;
  UNROLLED for (int i = 0; i < 5; i++) {
    result.limb[i] = (uint64_t)column[i] & MASK_51;
    if (i < 4) column[i + 1] += (uint64_t)(column[i] >> 51);
  }
  result.limb[0] += 19 * (uint64_t)(column[4] >> 51);
  result.limb[1] += result.limb[0] >> 51;
  result.limb[0] &= MASK_51;
  return result;
}

OUTLINE fe fe_mul(fe a, fe b) {
  wide column[5] = {0};
  UNROLLED for (int i = 0; i < 5; i++) {
    UNROLLED for (int j = 0; j < 5; j++) {
      column[(i + j) % 5] += (wide)a.limb[i] * (i + j < 5 ? b.limb[j] : 19 * b.limb[j]);
    }
  }
  return fe_carry(column);
}

/* Squares `count` times. Each square waits for the last, so all five columns are carried at once,
   in two rounds. */
OUTLINE fe fe_square(fe a, int count) {
  while (count--) {
    uint64_t low[5], high[5];
    UNROLLED for (int k = 0; k < 5; k++) {
      wide column = 0;
      UNROLLED for (int i = 0; i < 5; i++) {
        int j = (k + 5 - i) % 5;
        uint64_t left = i < j ? 2 * a.limb[i] : a.limb[i];
        if (i <= j) column += (wide)left * (i + j < 5 ? a.limb[j] : 19 * a.limb[j]);
      }
      low[k] = (uint64_t)column & MASK_51;
      high[k] = (opaque((uint64_t)(column >> 64)) << 13) + ((uint64_t)column >> 51);
    }
    UNROLLED for (int k = 0; k < 5; k++) low[k] += k ? high[k - 1] : 19 * high[4];
    UNROLLED for (int k = 0; k < 5; k++) {
      a.limb[k] = (low[k] & MASK_51) + (k ? low[k - 1] >> 51 : 19 * (low[4] >> 51));
    }
  }
  return a;
}

OUTLINE canonical fe_reduce(fe a) {
  /* After one round of carries a is below 2p, and at least p if adding 19 carries out of it. */
  wide column[5] = {a.limb[0], a.limb[1], a.limb[2], a.limb[3], a.limb[4]};
  a = fe_carry(column);
  uint64_t carry = 19;
  UNROLLED for (int i = 0; i < 5; i++) carry = (a.limb[i] + carry) >> 51;
  carry *= 19;
  UNROLLED for (int i = 0; i < 5; i++) {
    carry += a.limb[i];
    a.limb[i] = carry & MASK_51;
    carry >>= 51;
  }
  canonical result;
  UNROLLED for (int i = 0; i < 4; i++) {
    result.word[i] = a.limb[i] >> 13 * i | a.limb[i + 1] << (51 - 13 * i);
  }
  return result;
}

/* Up to 64 bits of a number, from bit `from` to just below `to`. */
INLINE uint64_t bits_of(const canonical *a, int from, int to) {
  int word = from / 64, shift = from % 64;
  uint64_t bits = a->word[word] >> shift;
  if (shift && word < 3) bits |= a->word[word + 1] << (64 - shift);
  return bits & UINT64_MAX >> (64 - (to - from));
}

/* Leaves out bit 255. */
INLINE fe fe_from_words(canonical a) {
  fe result;
  UNROLLED for (int i = 0; i < 5; i++) result.limb[i] = bits_of(&a, 51 * i, 51 * i + 51);
  return result;
}

INLINE fe fe_load(const unsigned char bytes[32]) {
  canonical a;
  __builtin_memcpy(a.word, bytes, 32);
  return fe_from_words(a);
}

INLINE void fe_store(unsigned char bytes[32], fe a) {
  canonical reduced = fe_reduce(a);
  __builtin_memcpy(bytes, reduced.word, 32);
}

/* All ones if a is a multiple of p, else zero. */
INLINE uint64_t fe_zero_mask(fe a) {
  canonical reduced = fe_reduce(a);
  uint64_t any = reduced.word[0] | reduced.word[1] | reduced.word[2] | reduced.word[3];
  return opaque(((any | (0 - any)) >> 63) - 1);
}

/* Writes a in the kernel's radix, fully carried, to every `stride`th word. */
OUTLINE void fe_scatter(uint64_t *limbs, size_t stride, fe a) {
  static const int positions[LIMBS + 1] = POSITIONS;
  canonical reduced = fe_reduce(a);
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    limbs[i * stride] = bits_of(&reduced, positions[i], positions[i + 1]);
  }
}

/* Reads limbs in the kernel's radix, each up to 8 bits over its size, from every `stride`th word. */
OUTLINE fe fe_gather(const uint64_t *limbs, size_t stride) {
  static const int positions[LIMBS + 1] = POSITIONS;
  wide column[5] = {0};
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    column[positions[i] / 51] += (wide)limbs[i * stride] << positions[i] % 51;
  }
  return fe_carry(column);
}
