/* One point spread over both lanes. All of this runs in constant time. */

#include <emmintrin.h>

#include "edwards.h"

/* (Y, X) and (Z, T); or, for a point that is to be added, (Y + X, Y - X) and (2 Z, 2 d T). */
typedef struct {
  _Alignas(16) uint64_t pair[2][LIMBS][2];
} paired;

/* The count must be at least 1. */
void DOUBLE(paired *point, uint32_t count);
/* The sum is the product of the two factors. */
void ADD(paired factors[2], const paired *point, const paired *addend);
/* Lane by lane. The limbs of `left` may be three times as large as carried ones. */
void MULTIPLY(paired *product, const paired *left, const paired *right);

/* Defines addend_scales: (1, 1) and (2, 2 d). */
#include "addend_scales.h"

INLINE fe coordinate(const paired *point, int pair, int lane) {
  return fe_gather((const uint64_t *)point->pair[pair] + lane, 2);
}

INLINE __m128i lanes_of(const paired *point, int pair, int limb) {
  return _mm_load_si128((const __m128i *)point->pair[pair][limb]);
}

/* Both lanes at once, since a load cannot be forwarded from two stores. */
INLINE void set_lanes(paired *point, int pair, int limb, __m128i lanes) {
  _mm_store_si128((__m128i *)point->pair[pair][limb], lanes);
}

INLINE __m128i swap_lanes(__m128i lanes) { return _mm_shuffle_epi32(lanes, 0x4e); }

/* One limb of (a, 2 p - b), from that of the carried (a, b). */
INLINE __m128i negate_second(__m128i lanes, int limb) {
  static const int positions[LIMBS + 1] = POSITIONS;
  int64_t limb_of_p = ((int64_t)1 << (positions[limb + 1] - positions[limb])) - (limb ? 1 : 19);
  __m128i complemented = _mm_xor_si128(lanes, _mm_set_epi64x(-1, 0));
  return _mm_add_epi64(complemented, _mm_set_epi64x(2 * limb_of_p + 1, 0));
}

INLINE void add_point(paired *point, const paired *addend) {
  paired factors[2];
  ADD(factors, point, addend);
  MULTIPLY(point, &factors[0], &factors[1]);
}

OUTLINE void make_addend(paired *addend, const paired *point) {
  paired unscaled;
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    __m128i y_x = lanes_of(point, 0, i);
    set_lanes(&unscaled, 0, i, _mm_add_epi64(swap_lanes(y_x), negate_second(y_x, i)));
    set_lanes(&unscaled, 1, i, lanes_of(point, 1, i));
  }
  MULTIPLY(addend, &unscaled, (const paired *)addend_scales);
}

INLINE void encode_paired(unsigned char bytes[32], const paired *point) {
  fe inverse = fe_invert(coordinate(point, 1, 0));
  encode(bytes, coordinate(point, 0, 1), coordinate(point, 0, 0), inverse);
}
