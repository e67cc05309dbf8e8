/* Scalar multiplication on the Gaudry-Schost Kummer surface, in constant time. */

#include "field.h"

/* Defines ladder(result, start, difference, swaps, last). From the points start[0] and start[1],
   whose difference is (1, x/y, x/z, x/t), it takes STEPS steps, each after swapping the points if
   its word is SWAP_WORD. The result is the second point if `last` is all ones, else the first. */
#include "ladder.h"

#define STACK_BYTES 3584
#include "entry.h"

/* A step swaps where its bit of the scalar differs from the bit above. The first step's word is
   swaps[256 - STEPS]. */
static void find_swaps(uint32_t swaps[256], const unsigned char *scalar) {
  static const uint32_t bits[8] = {128, 64, 32, 16, 8, 4, 2, 1};
  uint32_t above = 0, in_use = (1u << STEPS % 8) - 1;
  for (int i = 0; i < 32; i++) {
    uint32_t byte = scalar[31 - i] & in_use;
    uint32_t changes = byte ^ (above << 8 | byte) >> 1;
    for (int j = 0; j < 8; j++) {
      swaps[8 * i + j] = (uint32_t)((int32_t)(0 - (changes & bits[j])) >> 31) & SWAP_WORD;
    }
    above = byte;
    in_use = 255;
  }
}

/* Writes x/y, x/z and x/t with one inversion. A zero divisor is replaced by 1, so that it does
   not spoil the other two, and its quotient by 0. */
static void store_quotients(unsigned char *q, const fe point[4]) {
  uint64_t is_zero[3];
  fe divisors[3];
  for (int i = 0; i < 3; i++) {
    is_zero[i] = fe_zero_mask(point[i + 1]);
    divisors[i] = fe_clear(point[i + 1], is_zero[i]);
    divisors[i].low |= is_zero[i] & 1;
  }
  fe y = divisors[0], z = divisors[1], t = divisors[2];
  fe yz = fe_mul(y, z), xt = fe_mul(point[0], t);
  fe numerators[3] = {fe_mul(xt, z), fe_mul(xt, y), fe_mul(point[0], yz)};
  fe inverse = fe_invert(fe_mul(yz, t));
  for (int i = 0; i < 3; i++) {
    fe_store(q + 16 * i, fe_clear(fe_mul(numerators[i], inverse), is_zero[i]));
  }
}

static void compute(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  fe u = fe_load(p), v = fe_load(p + 16), w = fe_load(p + 32), uv = fe_mul(u, v);
  const fe difference[4] = {{1, 0}, u, v, w};
  const fe start[2][4] = {
      {fe_from_signed(11), fe_from_signed(-22), fe_from_signed(-19), fe_from_signed(-3)},
      {fe_mul(uv, w), fe_mul(v, w), fe_mul(u, w), uv}};
  uint32_t swaps[256];
  fe result[4];

  find_swaps(swaps, n);
  ladder(result, start, difference, swaps + 256 - STEPS, opaque(0 - (uint32_t)(n[0] & 1)));
  store_quotients(q, result);
}
