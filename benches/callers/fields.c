/* One of fiat-crypto's field operations as a function of its own: -DHEADER and -DOPERATION name it. */
#include <stdint.h>

#define OPENSSL_UNUSED __attribute__((unused))
#define OPENSSL_NO_ASM
static inline uint64_t value_barrier_u64(uint64_t a) {
    __asm__("" : "+r"(a) :);
    return a;
}
#include HEADER

#ifdef SQUARES
__attribute__((flatten)) void field(uint64_t *out, const uint64_t *a) { OPERATION(out, a); }
#else
__attribute__((flatten)) void field(uint64_t *out, const uint64_t *a, const uint64_t *b) { OPERATION(out, a, b); }
#endif
