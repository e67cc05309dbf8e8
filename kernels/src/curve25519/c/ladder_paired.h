/* The ladder holds x2 + z2, x2 - z2, x3 + z3 and x3 - z3 side by side, limb by limb. */

#define SECRETS 1
#define SWAP_BYTE 2
#define KEEPS_ORDER 0

void LADDER(uint32_t state[LIMBS][4], const uint32_t *swaps, uint64_t multiples[LIMBS][LIMBS]);

INLINE void ladder(fe *x, fe *z, const fe *u, const uint32_t *swaps) {
  _Alignas(16) uint32_t state[LIMBS][4];
  _Alignas(16) uint64_t multiples[LIMBS][LIMBS];
  uint64_t limbs[LIMBS];

  const fe start[4] = {fe_one, fe_one, fe_add(*u, fe_one), fe_sub(*u, fe_one)};
  for (int c = 0; c < 4; c++) {
    fe_scatter(limbs, 1, start[c]);
    for (int i = 0; i < LIMBS; i++) state[i][c] = (uint32_t)limbs[i];
  }
  /* Two odd limbs meet a bit above their column, and 2^255 is 19. */
  fe_scatter(limbs, 1, *u);
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    UNROLLED for (int j = 0; j < LIMBS; j++) {
      multiples[i][(i + j) % LIMBS] = (i + j < LIMBS ? limbs[j] : 19 * limbs[j]) << (i & j & 1);
    }
  }

  LADDER(state, swaps, multiples);

  fe ends[2];
  for (int c = 0; c < 2; c++) {
    for (int i = 0; i < LIMBS; i++) limbs[i] = state[i][c];
    ends[c] = fe_gather(limbs, 1);
  }
  *x = fe_add(ends[0], ends[1]);
  *z = fe_sub(ends[0], ends[1]);
}
