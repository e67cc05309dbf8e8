/* What OpenSSL's and GMP's assembly expects of the rest of its library. */
unsigned OPENSSL_armcap_P = CAPABILITIES;
unsigned char __gmp_binvert_limb_table[128];
void ChaCha20_ctr32_sve(void) { __builtin_trap(); }
