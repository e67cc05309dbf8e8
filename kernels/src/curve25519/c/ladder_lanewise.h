/* The ladder gives each secret a lane of x2, z2, x3, z3 and x1. */

#define SECRETS LANES
#define SWAP_BYTE 255
#define KEEPS_ORDER 0

void LADDER(uint64_t state[5][LIMBS][LANES], const uint32_t *swaps);

INLINE void ladder(fe *x, fe *z, const fe *u, const uint32_t *swaps) {
  _Alignas(32) uint64_t state[5][LIMBS][LANES];
  for (int s = 0; s < SECRETS; s++) {
    const fe start[5] = {fe_one, fe_zero, u[s], fe_one, u[s]};
    for (int i = 0; i < 5; i++) fe_scatter((uint64_t *)state[i] + s, LANES, start[i]);
  }
  LADDER(state, swaps);
  for (int s = 0; s < SECRETS; s++) {
    x[s] = fe_gather((uint64_t *)state[0] + s, LANES);
    z[s] = fe_gather((uint64_t *)state[1] + s, LANES);
  }
}
