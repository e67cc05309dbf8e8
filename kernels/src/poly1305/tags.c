/* Four Poly1305 tags of RFC 8439, in constant time: 32 bytes of key and 256 of message for each. */

#include <stdint.h>

#define STACK_BYTES 4096
#include "entry.h"

#define LANES 4
#define BLOCKS 16
#define MASK_26 0x3ffffff

__extension__ typedef unsigned __int128 wide;
typedef uint64_t limbs[5][LANES];

/* With h and r as the state, h becomes (h + block) r for each block. */
void portwise_poly1305_4x1_blocks(limbs state[2], limbs message[BLOCKS]);

static wide load(const unsigned char bytes[16]) {
  wide number;
  __builtin_memcpy(&number, bytes, 16);
  return number;
}

static void scatter(limbs to, int lane, wide number) {
  for (int i = 0; i < 5; i++, number >>= 26) to[i][lane] = (uint64_t)number & MASK_26;
}

/* The low 128 bits of h modulo p = 2^130 - 5. As h is below 2p, it is at least p exactly if adding
   5 carries out of it; and taking p away adds 5 to those bits. */
static wide gather(limbs h, int lane) {
  uint64_t carry = 5;
  wide number = 0;
  for (int i = 0; i < 5; i++) {
    carry = (carry + h[i][lane]) >> 26;
    number = (number << 26) + h[4 - i][lane];
  }
  return number + 5 * carry;
}

static void compute(unsigned char *q, const unsigned char *n, const unsigned char *p) {
  const wide clamp = (wide)0x0ffffffc0ffffffc << 64 | 0x0ffffffc0fffffff;
  _Alignas(32) limbs state[2], message[BLOCKS];

  for (int lane = 0; lane < LANES; lane++) {
    scatter(state[0], lane, 0);
    scatter(state[1], lane, load(n + 32 * lane) & clamp);
    for (int block = 0; block < BLOCKS; block++) {
      scatter(message[block], lane, load(p + 16 * (BLOCKS * lane + block)));
      message[block][4][lane] |= 1 << 24;
    }
  }
  portwise_poly1305_4x1_blocks(state, message);
  for (int lane = 0; lane < LANES; lane++) {
    wide tag = gather(state[0], lane) + load(n + 32 * lane + 16);
    __builtin_memcpy(q + 16 * lane, &tag, 16);
  }
}
