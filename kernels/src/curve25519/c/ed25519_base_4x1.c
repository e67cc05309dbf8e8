/* Four multiples of the Ed25519 base point, in constant time. A scalar is its low 255 bits, taken as
   they are: clamp it first if it is a secret key. */

#include "edwards.h"
#include "table.h"

#define STACK_BYTES 4096
#include "entry.h"

/* Multiplies by 16. */
void DOUBLE(points state);

static void compute(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  _Alignas(32) points state;
  int8_t even[32][LANES], odd[32][LANES];
  fe z[LANES];
  (void)p;

  for (int s = 0; s < LANES; s++) find_digits((int8_t *)even + s, (int8_t *)odd + s, n + 32 * s);
  make_neutral(state);
  SUM(state, table[0], (const int8_t(*)[LANES])odd);
  DOUBLE(state);
  SUM(state, table[0], (const int8_t(*)[LANES])even);

  for (int s = 0; s < LANES; s++) z[s] = fe_gather((uint64_t *)state[2] + s, LANES);
  fe_invert_all(z, LANES);
  for (int s = 0; s < LANES; s++) {
    fe x = fe_gather((uint64_t *)state[0] + s, LANES);
    encode(q + 32 * s, x, fe_gather((uint64_t *)state[1] + s, LANES), z[s]);
  }
}
