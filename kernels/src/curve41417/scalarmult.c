/* Scalar multiplication on Curve41417, in constant time. The point must lie on the curve. */

#include <stdint.h>

#define STACK_BYTES 8192
#include "entry.h"

#define ROUTINE(name) portwise_curve41417_neon_##name
#define BYTES 52
#define WINDOWS 83
#define TABLE_POINTS 16

/* Two elements modulo 2^414 - 17, each 16 signed limbs of 26 bits. */
typedef struct {
  _Alignas(16) int32_t limbs[16][2];
} pair;

/* X Y = Z T. In a point that is to be added, T is multiplied by the curve's 3617. */
typedef struct {
  pair x_y, t_z;
} point;

void ROUTINE(doubling)(point *state, int times);
void ROUTINE(addition)(point *state, const point *addend);
void ROUTINE(square)(pair *state, int times);
void ROUTINE(product)(pair *state, const pair *factor);
/* Takes from a table of points the pair whose mask is set, if any is. */
void ROUTINE(selection)(pair *state, const pair *first, const uint32_t masks[TABLE_POINTS]);

/* Hides from the compiler that a mask is all zeros or all ones, lest it branch on it. */
static int32_t opaque(int32_t mask) {
  __asm__("" : "+r"(mask));
  return mask;
}

static void set_small(pair *result, int32_t first, int32_t second) {
  for (int i = 0; i < 16; i++) {
    result->limbs[i][0] = opaque(i ? 0 : first);
    result->limbs[i][1] = opaque(i ? 0 : second);
  }
}

/* Lane `first` of `source` and then lane `second`. */
static void set_lanes(pair *result, const pair *source, int first, int second) {
  for (int i = 0; i < 16; i++) {
    result->limbs[i][0] = opaque(source->limbs[i][first]);
    result->limbs[i][1] = opaque(source->limbs[i][second]);
  }
}

static void copy(pair *result, const pair *source) { set_lanes(result, source, 0, 1); }

/* Up to 26 bits from `start`, which is public. Those from `end` on are zero. */
static int32_t bits_at(const unsigned char *bytes, int start, int count, int end) {
  uint32_t word = 0;
  for (int i = 0; i < 4 && start / 8 + i < BYTES; i++) word |= (uint32_t)bytes[start / 8 + i] << 8 * i;
  if (count > end - start) count = end - start;
  return (int32_t)(word >> start % 8 & ((1u << count) - 1));
}

/* Carries through all limbs, and returns the multiples of 2^414 that it takes out. */
static int32_t carry(int32_t limbs[16], int32_t into_first) {
  for (int i = 0; i < 16; i++) {
    int size = i < 15 ? 26 : 24;
    int32_t sum = limbs[i] + into_first;
    limbs[i] = sum & ((1 << size) - 1);
    into_first = sum >> size;
  }
  return into_first;
}

static void store(unsigned char *bytes, const pair *source, int lane) {
  int32_t limbs[16], trial[16], excess = 0;
  for (int i = 0; i < 16; i++) limbs[i] = source->limbs[i][lane];
  for (int round = 0; round < 3; round++) excess = carry(limbs, 17 * excess);
  for (int i = 0; i < 16; i++) trial[i] = opaque(limbs[i]);
  /* The number is below 2^414, and it is the prime or more if adding 17 carries out. */
  carry(limbs, 17 * carry(trial, 17));
  for (int i = 0; i < BYTES; i++) {
    int limb = 8 * i / 26, shift = 8 * i % 26;
    uint32_t above = limb < 15 ? (uint32_t)limbs[limb + 1] << (26 - shift) : 0;
    bytes[i] = (unsigned char)((uint32_t)limbs[limb] >> shift | above);
  }
}

/* The power 2^414 - 19, which is 409 ones and then 01101. */
static void invert(pair *result, const pair *value) {
  pair earlier;
  copy(result, value);
  for (int bit = 7, ones = 1; bit >= 0; bit--) {
    copy(&earlier, result);
    ROUTINE(square)(result, ones);
    ROUTINE(product)(result, &earlier);
    ones = 409 >> bit;
    if (ones & 1) {
      ROUTINE(square)(result, 1);
      ROUTINE(product)(result, value);
    }
  }
  for (int one = 0; one < 3; one++) {
    ROUTINE(square)(result, one == 1 ? 1 : 2);
    ROUTINE(product)(result, value);
  }
}

/* The multiples of p from 1 to 16, ready to be added. */
static void fill_table(point table[TABLE_POINTS], const unsigned char *p) {
  point sum;
  pair swapped, scales;
  for (int i = 0; i < 16; i++) {
    sum.x_y.limbs[i][0] = bits_at(p, 26 * i, 26, 8 * BYTES);
    sum.x_y.limbs[i][1] = bits_at(p + BYTES, 26 * i, 26, 8 * BYTES);
  }
  copy(&sum.t_z, &sum.x_y);
  set_lanes(&swapped, &sum.x_y, 1, 0);
  ROUTINE(product)(&sum.t_z, &swapped);
  for (int i = 0; i < 16; i++) sum.t_z.limbs[i][1] = i == 0;
  set_small(&scales, 3617, 1);
  for (int i = 0; i < TABLE_POINTS; i++) {
    if (i > 0) ROUTINE(addition)(&sum, &table[0]);
    copy(&table[i].x_y, &sum.x_y);
    copy(&table[i].t_z, &sum.t_z);
    ROUTINE(product)(&table[i].t_z, &scales);
  }
}

static void set_neutral(point *result) {
  set_small(&result->x_y, 0, 1);
  set_small(&result->t_z, 0, 1);
}

/* The multiple by a digit from -16 to 16. */
static void look_up(point *result, const point table[TABLE_POINTS], int32_t digit) {
  int32_t sign = opaque(digit >> 31), size = (digit ^ sign) - sign;
  uint32_t masks[TABLE_POINTS];
  for (int i = 0; i < TABLE_POINTS; i++) masks[i] = (uint32_t)(opaque((size ^ (i + 1)) - 1) >> 31);
  set_neutral(result);
  ROUTINE(selection)(&result->x_y, &table[0].x_y, masks);
  ROUTINE(selection)(&result->t_z, &table[0].t_z, masks);
  for (int i = 0; i < 16; i++) {
    result->x_y.limbs[i][0] = (result->x_y.limbs[i][0] ^ sign) - sign;
    result->t_z.limbs[i][0] = (result->t_z.limbs[i][0] ^ sign) - sign;
  }
}

static void compute(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  point table[TABLE_POINTS], sum, addend;
  pair z, inverse;
  int32_t digits[WINDOWS], borrowed = 0;

  /* The last window has four bits, so its digit can stay positive. */
  for (int i = 0; i < WINDOWS; i++) {
    int32_t digit = bits_at(n, 5 * i, 5, 414) + borrowed;
    borrowed = i < WINDOWS - 1 ? (digit + 16) >> 5 : 0;
    digits[i] = digit - 32 * borrowed;
  }
  fill_table(table, p);
  set_neutral(&sum);
  for (int i = WINDOWS - 1; i >= 0; i--) {
    look_up(&addend, table, digits[i]);
    ROUTINE(addition)(&sum, &addend);
    if (i > 0) ROUTINE(doubling)(&sum, 5);
  }
  set_lanes(&z, &sum.t_z, 1, 1);
  invert(&inverse, &z);
  ROUTINE(product)(&sum.x_y, &inverse);
  store(q, &sum.x_y, 0);
  store(q + BYTES, &sum.x_y, 1);
}
