/* X25519 of RFC 7748, in constant time. A point of small order gives all zeros, as it does there. */

#include "invert.h"

/* Defines SECRETS, SWAP_BYTE, KEEPS_ORDER and ladder(x, z, u, swaps). For each secret it takes 255
   steps from the point u, and gives x / z. A step doubles the second point if the secret's byte of
   its word is SWAP_BYTE, and else the first. Unless KEEPS_ORDER, the double comes out first. */
#include "ladder.h"

#define STACK_BYTES (3072 + 128 * LIMBS * LANES)
#include "entry.h"

/* A step swaps where its bit of the clamped scalar is set, or, if the step before may have left the
   points swapped, where it differs from the bit above. The last bit is zero, so the points end in
   their first places. The first step's word is swaps[1]. */
static void find_swaps(uint32_t swaps[256], const unsigned char *scalars) {
  uint32_t above = 0, ones = 0x01010101;
  for (int i = 0; i < 32; i++) {
    uint32_t bytes = 0;
    UNROLLED for (int s = 0; s < SECRETS; s++) {
      uint32_t byte = scalars[32 * s + 31 - i];
      bytes |= (i == 0 ? (byte & 127) | 64 : i == 31 ? byte & 248 : byte) << 8 * s;
    }
    uint32_t changes = KEEPS_ORDER ? bytes : bytes ^ (bytes >> 1 & 127 * ones) ^ (above & ones) << 7;
    UNROLLED for (int j = 0; j < 8; j++) swaps[8 * i + j] = (changes >> (7 - j) & ones) * SWAP_BYTE;
    above = bytes;
  }
}

static void compute(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  uint32_t swaps[256];
  fe u[SECRETS], x[SECRETS], z[SECRETS];

  for (int s = 0; s < SECRETS; s++) u[s] = fe_load(p + 32 * s);
  find_swaps(swaps, n);
  ladder(x, z, u, swaps + 1);
  fe_invert_all(z, SECRETS);
  for (int s = 0; s < SECRETS; s++) fe_store(q + 32 * s, fe_mul(x[s], z[s]));
}
