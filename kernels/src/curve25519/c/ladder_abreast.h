/* The ladder holds x2 + z2, x2 - z2, x3 + z3 and x3 - z3 in its four lanes. */

#define SECRETS 1
#define SWAP_BYTE 255
#define KEEPS_ORDER 1

void LADDER(uint64_t state[LIMBS][4], const uint32_t *swaps, uint64_t x1[LIMBS][4]);

INLINE void ladder(fe *x, fe *z, const fe *u, const uint32_t *swaps) {
  _Alignas(32) uint64_t state[LIMBS][4], x1[LIMBS][4];
  uint64_t limbs[LIMBS];

  fe_scatter((uint64_t *)state + 2, 4, fe_add(*u, fe_one));
  fe_scatter((uint64_t *)state + 3, 4, fe_sub(*u, fe_one));
  fe_scatter(limbs, 1, *u);
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    state[i][0] = state[i][1] = i == 0;
    x1[i][0] = x1[i][2] = limbs[i];
    x1[i][1] = x1[i][3] = limbs[(i + IS_PAIRED) % LIMBS];
  }

  LADDER(state, swaps, x1);

  fe sum = fe_gather((uint64_t *)state, 4), difference = fe_gather((uint64_t *)state + 1, 4);
  *x = fe_add(sum, difference);
  *z = fe_sub(sum, difference);
}
