// aws-lc's ML-KEM and ML-DSA, with whichever assembly is linked beside this file. It runs the library's
// known-answer tests. Those leave out ML-DSA-65, so it also prints a signature for two builds to agree on.

#include <stdio.h>
#include <string.h>

#include "crypto/fipsmodule/ml_dsa/ml_dsa.c"
#include "crypto/fipsmodule/ml_kem/ml_kem.c"
#include "crypto/fipsmodule/self_check/self_check.c"
#include "crypto/fipsmodule/sha/keccak1600.c"
#include "crypto/fipsmodule/sha/sha3.c"

uint32_t OPENSSL_armcap_P = ARMV7_NEON;
uint8_t OPENSSL_cpucap_initialized = 1;

void OPENSSL_cleanse(void *bytes, size_t count) { memset(bytes, 0, count); }
void AWS_LC_FIPS_failure(const char *message) { fputs(message, stderr); }

int main(void) {
    static uint8_t public_key[MLDSA65_PUBLIC_KEY_BYTES], private_key[MLDSA65_PRIVATE_KEY_BYTES];
    static uint8_t signature[MLDSA65_SIGNATURE_BYTES], seed[32] = {1};
    size_t length = sizeof signature;
    int passes = boringssl_self_test_ml_kem() && boringssl_self_test_ml_dsa() &&
                 ml_dsa_65_keypair_internal(public_key, private_key, seed) &&
                 ml_dsa_65_sign_internal(private_key, signature, &length, seed, sizeof seed, NULL, 0, seed) &&
                 ml_dsa_65_verify_internal(public_key, signature, length, seed, sizeof seed, NULL, 0);
    for (size_t at = 0; at < length; at++) printf("%02x", signature[at]);
    return !passes;
}
