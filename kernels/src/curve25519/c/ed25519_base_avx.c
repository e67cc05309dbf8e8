/* A multiple of the Ed25519 base point, in constant time. The scalar is its low 255 bits, taken as
   they are: clamp it first if it is a secret key. */

#include "paired.h"
#include "table.h"

#define STACK_BYTES 4096
#include "entry.h"

static void take_lane(paired *point, points state, int lane) {
  static const int coordinates[2][2] = {{1, 0}, {2, 3}};
  for (int i = 0; i < LIMBS; i++) {
    UNROLLED for (int c = 0; c < 4; c++) {
      point->pair[c / 2][i][c % 2] = state[coordinates[c / 2][c % 2]][i][lane];
    }
  }
}

/* One lane sums over the even digits and the other over the odd, from the same rows of the table. */
static void compute(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  _Alignas(16) points state;
  int8_t digits[32][LANES];
  paired even, odd, addend;
  (void)p;

  find_digits((int8_t *)digits, (int8_t *)digits + 1, n);
  make_neutral(state);
  SUM(state, table[0], (const int8_t(*)[LANES])digits);
  take_lane(&even, state, 0);
  take_lane(&odd, state, 1);
  DOUBLE(&odd, 4);
  make_addend(&addend, &even);
  add_point(&odd, &addend);
  encode_paired(q, &odd);
}
