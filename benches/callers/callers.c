/* Calls third-party functions in one form, so that two builds can be compared and timed.
   The linker keeps one. Each argument has BYTES bytes, or LARGE where a caller says so; both inputs are random. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BYTES 2048
#define LARGE 8192
#define WORDS (BYTES / 8)
#define CALLER(name) int name(uint64_t *output, const uint64_t *first, const uint64_t *second)

#ifdef RING
#include <ring_core_generated/prefix_symbols.h>
#endif
#ifdef IN_SANDY2X
#include "ladder_namespace.h"
#endif

void ladder(uint64_t *elements, const void *scalar);
void ChaCha20_ctr32_nohw(void *, const void *, size_t, const void *key, const void *counter);
void ChaCha20_ctr32_avx2(void *, const void *, size_t, const void *key, const void *counter);
void chacha20_poly1305_seal_avx2(void *, const void *, size_t, const void *, size_t, void *keys);
void sha512_block_data_order_nohw(uint64_t state[8], const void *, size_t blocks);
void sha512_block_data_order_avx(uint64_t state[8], const void *, size_t blocks);
void bn_mulx4x_mont(uint64_t *, const uint64_t *, const uint64_t *, const uint64_t *, const uint64_t *, size_t);
void x25519_NEON(void *, const void *, const void *);
void mix_words(uint64_t state[4], const uint64_t *, size_t);
void square_limbs(uint64_t limbs[5], size_t);

CALLER(sandy2x) {
    for (int limb = 0; limb < 10; limb++) output[limb] = second[limb] & 0x1ffffff;
    ladder(output, first);
    return 0;
}

CALLER(chacha20_scalar) { return ChaCha20_ctr32_nohw(output, first, BYTES, second, second + 4), 0; }

CALLER(chacha20_avx2) { return ChaCha20_ctr32_avx2(output, first, BYTES, second, second + 4), 0; }

/* With no message, nearly all the time goes to Poly1305 over the associated data. */
CALLER(poly1305) {
    _Alignas(16) uint64_t keys[8] = {0};
    memcpy(keys, second, 48);
    chacha20_poly1305_seal_avx2(output, first, 0, first, BYTES, keys);
    memcpy(output, keys, 16);
    return 0;
}

CALLER(chacha20_poly1305) {
    _Alignas(16) uint64_t keys[8] = {0};
    memcpy(keys, second, 48);
    chacha20_poly1305_seal_avx2(output + 2, first, BYTES - 16, first, 0, keys);
    memcpy(output, keys, 16);
    return 0;
}

CALLER(sha512_scalar) { return sha512_block_data_order_nohw(memcpy(output, second, 64), first, BYTES / 128), 0; }

CALLER(sha512_avx) { return sha512_block_data_order_avx(memcpy(output, second, 64), first, BYTES / 128), 0; }

/* 4096 bits. The modulus is random, which changes nothing in the work that is done. */
CALLER(montgomery) { return bn_mulx4x_mont(output, first, first + 64, second, second + 64, 64), 0; }

CALLER(siphash) { return mix_words(memcpy(output, second, 32), first, WORDS), 0; }

CALLER(squarings) {
    for (int limb = 0; limb < 5; limb++) output[limb] = first[limb] >> 13;
    square_limbs(output, 250);
    return 0;
}

CALLER(x25519_neon) { return x25519_NEON(output, first, second), 0; }

#define ORDINARY(name) \
    void name(void *, const void *, size_t); \
    CALLER(ordinary_##name) { return name(output, first, LARGE / 4), 0; }
ORDINARY(exponential)
ORDINARY(polynomial)
ORDINARY(inverse_root)
ORDINARY(scramble)

void blake3_hash_many_avx2(const void **inputs, size_t count, size_t blocks, const void *key, uint64_t counter,
                           _Bool counts, uint8_t flags, uint8_t start_flags, uint8_t end_flags, void *out);

/* Eight chunks, which fill the vectors. */
CALLER(blake3) {
    const void *chunks[8];
    for (int chunk = 0; chunk < 8; chunk++) chunks[chunk] = first + chunk * LARGE / 64;
    return blake3_hash_many_avx2(chunks, 8, LARGE / 8 / 64, second, 0, 1, 0, 1, 2, output), 0;
}

/* Four polynomials in turn, often enough for the copy to count for little. The constants are random,
   which changes nothing in the work that is done. */
#define TRANSFORM(name, symbol, bytes) \
    void symbol(void *, const void *); \
    CALLER(name) { \
        memcpy(output, first, 4 * bytes); \
        for (int turn = 0; turn < 32; turn++) symbol(output + turn % 4 * bytes / 8, second); \
        return 0; \
    }
#ifdef __x86_64__
TRANSFORM(mlkem_ntt, mlkem_ntt_avx2_asm, 512)
TRANSFORM(mlkem_intt, mlkem_invntt_avx2_asm, 512)
TRANSFORM(mldsa_ntt, mldsa_ntt_avx2_asm, 1024)
TRANSFORM(mldsa_intt, mldsa_invntt_avx2_asm, 1024)
#endif

#ifdef __aarch64__
/* The routine works in place, or writes its first argument. Tables of constants are random too. */
#define LATTICE(name, ...) \
    void name##_aarch64_asm(); \
    CALLER(name) { \
        memcpy(output, first, LARGE); \
        return name##_aarch64_asm(output, __VA_ARGS__), 0; \
    }
LATTICE(mldsa_poly_pointwise_montgomery, second)
LATTICE(mldsa_polyvecl_pointwise_acc_montgomery_l4, first, second)
LATTICE(mldsa_polyvecl_pointwise_acc_montgomery_l5, first, second)
LATTICE(mldsa_poly_decompose_32, output + WORDS)
LATTICE(mldsa_poly_decompose_88, output + WORDS)
LATTICE(mldsa_ntt, second, second + WORDS)
LATTICE(mldsa_intt, second, second + WORDS)
LATTICE(mlkem_ntt, second, second + WORDS)
LATTICE(mlkem_intt, second, second + WORDS)
#endif

void curve25519_x25519_byte(void *, const void *, const void *);
CALLER(s2n_x25519) { return curve25519_x25519_byte(output, first, second), 0; }
