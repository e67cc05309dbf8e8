/* s B - h A, the point that Ed25519's verification compares with R. Nothing here is secret, and the
   time depends on the arguments. */

#include "paired.h"
#include "odd_multiples.h"

/* A digit of a window of w bits is odd and below 2^(w - 1) in size. */
#define BASE_WINDOW 8
#define POINT_WINDOW 5
/* A carry may put a digit just above the scalar's last bit. */
#define DIGITS 257
#define WORDS (DIGITS / 64 + 1)

/* The curve is -x^2 + y^2 = 1 + d x^2 y^2, with d = -121665 / 121666. */
static const fe fe_d = {
    {0x34dca135978a3, 0x1a8283b156ebd, 0x5e7a26001c029, 0x739c663a03cbb, 0x52036cee2b6ff}};
static const fe root_of_minus_one = {
    {0x61b274a0ea0b0, 0xd5a5fc8f189d, 0x7ef5e9cbd0c60, 0x78595a6804c9e, 0x2b8324804fc1d}};

/* a^(2^squarings) b */
static fe fe_extend(fe a, int squarings, fe b) { return fe_mul(fe_square(a, squarings), b); }

/* a^((p - 5) / 8). The exponent is 250 ones, a zero and a one; onesN is a^(2^N - 1). */
static fe fe_power(fe a) {
  fe ones2 = fe_extend(a, 1, a);
  fe ones5 = fe_extend(fe_extend(ones2, 2, ones2), 1, a);
  fe ones10 = fe_extend(ones5, 5, ones5);
  fe ones20 = fe_extend(ones10, 10, ones10);
  fe ones50 = fe_extend(fe_extend(ones20, 20, ones20), 10, ones10);
  fe ones100 = fe_extend(ones50, 50, ones50);
  fe ones250 = fe_extend(fe_extend(ones100, 100, ones100), 50, ones50);
  return fe_extend(ones250, 2, a);
}

static void pair_up(paired *point, fe y, fe x, fe z, fe t) {
  const fe values[4] = {y, x, z, t};
  for (int i = 0; i < 4; i++) fe_scatter((uint64_t *)point->pair[i / 2] + i % 2, 2, values[i]);
}

/* Decodes as section 5.1.3 of RFC 8032 does, and negates. Returns 0 if there is no such point. */
static int decode_negated(paired *point, const unsigned char bytes[32]) {
  unsigned char again[32];
  unsigned is_odd = bytes[31] >> 7;
  fe y = fe_load(bytes), yy = fe_square(y, 1);
  fe_store(again, y);
  again[31] |= bytes[31] & 128;
  for (int i = 0; i < 32; i++) {
    if (again[i] != bytes[i]) return 0;
  }

  /* x^2 = u / v */
  fe u = fe_sub(yy, fe_one), v = fe_add(fe_mul(yy, fe_d), fe_one);
  fe x = fe_mul(u, fe_power(fe_mul(u, v)));
  if (!fe_zero_mask(fe_sub(u, fe_mul(v, fe_square(x, 1))))) x = fe_mul(x, root_of_minus_one);
  if (!fe_zero_mask(fe_sub(u, fe_mul(v, fe_square(x, 1))))) return 0;
  if (is_odd && fe_zero_mask(x)) return 0;
  if ((fe_reduce(x).word[0] & 1) == is_odd) x = fe_sub(fe_zero, x);
  pair_up(point, y, x, fe_one, fe_mul(x, y));
  return 1;
}

/* Signed digits in radix 2, with at least `window - 1` zeros above each that is not zero. Marks
   the places of those in `places`. */
static void slide(int8_t digits[DIGITS], uint64_t places[WORDS], const unsigned char scalar[32],
                  int window) {
  unsigned char padded[48] = {0};
  uint64_t carry = 0;
  __builtin_memcpy(padded, scalar, 32);
  __builtin_memset(digits, 0, DIGITS);
  for (int i = 0; i < DIGITS;) {
    uint64_t bits;
    __builtin_memcpy(&bits, padded + i / 8, 8);
    bits >>= i % 8;
    /* A digit is zero wherever the bit equals the carry. */
    int zeros = __builtin_ctzll((bits ^ (0 - carry)) | (uint64_t)1 << 32);
    i += zeros;
    if (zeros == 32) continue;
    int value = (int)((bits >> zeros & ((1u << window) - 1)) + carry);
    carry = (uint64_t)value >> (window - 1);
    digits[i] = (int8_t)(value - (int)(carry << window));
    places[i / 64] |= (uint64_t)1 << i % 64;
    i += window;
  }
}

/* Adds `digit` times the point whose odd multiples these are. */
OUTLINE void add_multiple(paired *sum, const paired *multiples, int digit) {
  const paired *addend = &multiples[(digit < 0 ? -digit : digit) / 2];
  paired negated;
  if (digit < 0) {
    UNROLLED for (int i = 0; i < LIMBS; i++) {
      set_lanes(&negated, 0, i, swap_lanes(lanes_of(addend, 0, i)));
      set_lanes(&negated, 1, i, negate_second(lanes_of(addend, 1, i), i));
    }
    addend = &negated;
  }
  add_point(sum, addend);
}

static void find_odd_multiples(paired *multiples, int count, paired point) {
  paired twice = point, step;
  DOUBLE(&twice, 1);
  make_addend(&step, &twice);
  for (int i = 0; i < count; i++) {
    if (i) add_point(&point, &step);
    make_addend(&multiples[i], &point);
  }
}

int DOUBLE_SCALAR(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  paired point, sum, multiples[1 << (POINT_WINDOW - 2)];
  int8_t s[DIGITS], h[DIGITS];
  /* The doublings go on down to bit 0, whether or not it has a digit. */
  uint64_t places[WORDS] = {1};

  if (!decode_negated(&point, p)) {
    __builtin_memset(q, 255, 32);
    return -1;
  }
  find_odd_multiples(multiples, 1 << (POINT_WINDOW - 2), point);
  slide(s, places, n, BASE_WINDOW);
  slide(h, places, n + 32, POINT_WINDOW);

  /* The sum stands at the bit `done`, and is doubled in one run down to the next digit. */
  pair_up(&sum, fe_one, fe_zero, fe_one, fe_zero);
  int done = 0;
  for (int word = WORDS - 1; word >= 0; word--) {
    while (places[word]) {
      int bit = 63 - __builtin_clzll(places[word]), i = 64 * word + bit;
      places[word] ^= (uint64_t)1 << bit;
      if (done) DOUBLE(&sum, (uint32_t)(done - i));
      if (s[i]) add_multiple(&sum, (const paired *)odd_multiples, s[i]);
      if (h[i]) add_multiple(&sum, multiples, h[i]);
      done = i;
    }
  }
  encode_paired(q, &sum);
  return 0;
}
