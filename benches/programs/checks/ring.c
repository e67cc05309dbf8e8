/* Calls ring's assembly on random bytes. Its routines go undeclared: all take pointers and sizes. */
#include "sample.h"
#include <ring_core_generated/prefix_symbols.h>

static struct {
    uint8_t out[2048], state[256], key[256], counter[64], table[512], in[2048], other[512], powers[8192];
    size_t modulus[64];
} all __attribute__((aligned(64)));

/* Runs a routine at sizes `n` up to `most`, and prints a digest of all memory. */
#define TRY(setup, routine, step, most, ...) do { \
    extern void routine(); \
    uint64_t sum = 0; \
    for (size_t n = step; n <= most; n += step) { \
        fill_randomly(&all, sizeof all); \
        all.modulus[0] |= 1; \
        setup; \
        routine(__VA_ARGS__); \
        sum = digest(sum, &all, sizeof all); \
    } \
    show(#routine, &sum, sizeof sum); \
} while (0)
#define CALL(routine, ...) ({ extern void routine(); routine(__VA_ARGS__); })

#define HASH(routine) TRY(, routine, 1, 5, all.state, all.in, n)
#define CHACHA(routine, step) TRY(, routine, step, 1400, all.out, all.in, n, all.key, all.counter)
#define AES(setup, routine) TRY(CALL(setup, all.other, n % 2 ? 128 : 256, all.key), routine, 1, 20, \
    all.in, all.out, n, all.key, all.counter)
#define GHASH(setup, routine, most) TRY(CALL(setup, all.table, all.key), routine, 16, most, all.state, all.table, all.in, n)
#define MONTGOMERY(routine) TRY(, routine, 8, 32, all.out, all.in, all.other, all.modulus, all.key, n)

/* The last 16 bytes of this argument would describe more input. */
#define SEALING(routine) TRY(memset(all.key + 48, 0, 16), routine, 37, 1400, all.out, all.in, n, all.other, n % 29, all.key)
#define FIELD(routine) TRY(, routine, 1, 9, all.out, all.in, all.other)
#define SELECT(routine) TRY(, routine, 1, 16, all.out, all.powers, n)

#ifdef __x86_64__
#define GCM(setup, routine, step) TRY((CALL(aes_hw_set_encrypt_key_alt, all.other, 128, all.key), CALL(setup, all.table, all.other)), \
    routine, step, 1400, all.in, all.out, n, all.key, all.counter, all.table, all.state)
#define POWER(routine) TRY(, routine, 8, 32, all.out, all.in, all.powers, all.modulus, all.key, n, n - 3)
#define P256(suffix) \
    FIELD(ecp_nistz256_mul_mont_##suffix); FIELD(ecp_nistz256_sqr_mont_##suffix); \
    FIELD(ecp_nistz256_ord_mul_mont_##suffix); FIELD(ecp_nistz256_point_double_##suffix); \
    FIELD(ecp_nistz256_point_add_##suffix); FIELD(ecp_nistz256_point_add_affine_##suffix); \
    TRY(, ecp_nistz256_ord_sqr_mont_##suffix, 1, 5, all.out, all.in, n)
#define HAS __builtin_cpu_supports

int main(void) {
    HASH(sha256_block_data_order_nohw); HASH(sha256_block_data_order_ssse3); HASH(sha512_block_data_order_nohw);
    CHACHA(ChaCha20_ctr32_nohw, 37); CHACHA(ChaCha20_ctr32_ssse3_4x, 131);
    SEALING(chacha20_poly1305_seal_sse41); SEALING(chacha20_poly1305_open_sse41);
    AES(vpaes_set_encrypt_key, vpaes_ctr32_encrypt_blocks);
    MONTGOMERY(bn_mul_mont_nohw); MONTGOMERY(bn_mul4x_mont);
    TRY(, bn_sqr8x_mont, 8, 32, all.out, all.in, 0L, all.modulus, all.key, n);
    POWER(bn_mul4x_mont_gather5); POWER(bn_power5_nohw);
    TRY(, bn_scatter5, 8, 32, all.in, n, all.powers, n - 3);
    TRY(, bn_gather5, 8, 32, all.out, n, all.powers, n - 3);
    P256(nohw); SELECT(ecp_nistz256_select_w5_nohw); SELECT(ecp_nistz256_select_w7_nohw);
    if (HAS("sha")) HASH(sha256_block_data_order_hw);
    if (HAS("avx2") && HAS("bmi2") && HAS("aes")) {
        HASH(sha256_block_data_order_avx); HASH(sha512_block_data_order_avx); CHACHA(ChaCha20_ctr32_avx2, 131);
        SEALING(chacha20_poly1305_seal_avx2); SEALING(chacha20_poly1305_open_avx2);
        AES(aes_hw_set_encrypt_key_base, aes_hw_ctr32_encrypt_blocks);
        GHASH(gcm_init_clmul, gcm_ghash_clmul, 400); GHASH(gcm_init_avx, gcm_ghash_avx, 400);
        GCM(gcm_init_avx, aesni_gcm_encrypt, 288); GCM(gcm_init_avx, aesni_gcm_decrypt, 96);
        SELECT(ecp_nistz256_select_w5_avx2); SELECT(ecp_nistz256_select_w7_avx2);
    }
    if (HAS("adx")) {
        MONTGOMERY(bn_mulx4x_mont); POWER(bn_mulx4x_mont_gather5); POWER(bn_powerx5); P256(adx);
        TRY(, bn_sqr8x_mont, 8, 32, all.out, all.in, 1L, all.modulus, all.key, n);
        FIELD(fiat_curve25519_adx_mul); FIELD(fiat_curve25519_adx_square);
    }
    if (HAS("vaes") && HAS("vpclmulqdq")) {
        GCM(gcm_init_vpclmulqdq_avx2, aes_gcm_enc_update_vaes_avx2, 48);
        GCM(gcm_init_vpclmulqdq_avx2, aes_gcm_dec_update_vaes_avx2, 48);
    }
}
#elif defined __aarch64__
#define GCM(routine) TRY((CALL(aes_hw_set_encrypt_key, all.other, 128, all.key), CALL(gcm_init_clmul, all.table, all.other)), \
    routine, 48, 1400, all.in, 8 * n, all.out, all.state, all.counter, all.key, all.table)

int main(void) {
    HASH(sha256_block_data_order_nohw); HASH(sha256_block_data_order_hw);
    HASH(sha512_block_data_order_nohw); HASH(sha512_block_data_order_hw);
    CHACHA(ChaCha20_ctr32_nohw, 37); CHACHA(ChaCha20_ctr32_neon, 193);
    SEALING(chacha20_poly1305_seal); SEALING(chacha20_poly1305_open);
    AES(vpaes_set_encrypt_key, vpaes_ctr32_encrypt_blocks); AES(aes_hw_set_encrypt_key, aes_hw_ctr32_encrypt_blocks);
    GHASH(gcm_init_neon, gcm_ghash_neon, 400); GCM(aes_gcm_enc_kernel); GCM(aes_gcm_dec_kernel);
    MONTGOMERY(bn_mul_mont_nohw); MONTGOMERY(bn_mul4x_mont);
    TRY(, bn_sqr8x_mont, 8, 32, all.out, all.in, all.in, all.modulus, all.key, n);
    FIELD(ecp_nistz256_mul_mont); FIELD(ecp_nistz256_sqr_mont); FIELD(ecp_nistz256_ord_mul_mont);
    FIELD(ecp_nistz256_point_double); FIELD(ecp_nistz256_point_add); FIELD(ecp_nistz256_point_add_affine);
    TRY(, ecp_nistz256_ord_sqr_mont, 1, 5, all.out, all.in, n);
    SELECT(ecp_nistz256_select_w5); SELECT(ecp_nistz256_select_w7);
}
#else
int main(void) {
    HASH(sha256_block_data_order_nohw); HASH(sha256_block_data_order_neon);
    HASH(sha512_block_data_order_nohw); HASH(sha512_block_data_order_neon);
    CHACHA(ChaCha20_ctr32_nohw, 37); CHACHA(ChaCha20_ctr32_neon, 193);
    AES(vpaes_set_encrypt_key, vpaes_ctr32_encrypt_blocks);
    TRY((CALL(vpaes_set_encrypt_key, all.other, 128, all.table), CALL(vpaes_encrypt_key_to_bsaes, all.key, all.table)),
        bsaes_ctr32_encrypt_blocks, 3, 30, all.in, all.out, n, all.key, all.counter);
    GHASH(gcm_init_neon, gcm_ghash_neon, 400);
    MONTGOMERY(bn_mul_mont_nohw); MONTGOMERY(bn_mul8x_mont_neon);
    TRY(, openssl_poly1305_neon2_blocks, 48, 900, all.state, all.table, all.in, n);
    TRY(, openssl_poly1305_neon2_addmulmod, 1, 5, all.out, all.in, all.other, all.key);
    TRY(, x25519_NEON, 1, 3, all.out, all.key, all.in);
}
#endif
