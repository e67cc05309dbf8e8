/* libsodium's Ed25519 arithmetic behind the kernels' interface. Its public functions would add
   hashing or a check of the point's order, so this calls the ones that they are made of. */

/* Room for a point in any of libsodium's forms. */
typedef struct {
    unsigned long long words[20];
} point;

void ge25519_scalarmult_base(point *result, const unsigned char *scalar);
void ge25519_double_scalarmult_vartime(point *result, const unsigned char *h, const point *a,
                                       const unsigned char *s);
int ge25519_frombytes_negate_vartime(point *result, const unsigned char *bytes);
void ge25519_p3_tobytes(unsigned char *bytes, const point *a);
void ge25519_tobytes(unsigned char *bytes, const point *a);

int sodium_base(unsigned char *q, const unsigned char *n, const unsigned char *p) {
    point result;
    (void)p;
    ge25519_scalarmult_base(&result, n);
    ge25519_p3_tobytes(q, &result);
    return 0;
}

int sodium_double_scalar(unsigned char *q, const unsigned char *n, const unsigned char *p) {
    point negated, result;
    if (ge25519_frombytes_negate_vartime(&negated, p) != 0) return -1;
    ge25519_double_scalarmult_vartime(&result, n + 32, &negated, n);
    ge25519_tobytes(q, &result);
    return 0;
}
