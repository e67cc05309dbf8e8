/* Loops of the kinds that people ask a compiler for. Each function has one. */
#include <stddef.h>
#include <stdint.h>

typedef unsigned __int128 wide;

static inline uint64_t rotate(uint64_t word, int by) { return word << by | word >> (64 - by); }

/* Four rounds of SipHash's permutation for each word. */
void mix_words(uint64_t state[4], const uint64_t *words, size_t count) {
    uint64_t a = state[0], b = state[1], c = state[2], d = state[3];
    for (size_t each = 0; each < count; each++) {
        d ^= words[each];
#pragma GCC unroll 4
        for (int round = 0; round < 4; round++) {
            a += b, b = rotate(b, 13) ^ a, a = rotate(a, 32);
            c += d, d = rotate(d, 16) ^ c;
            a += d, d = rotate(d, 21) ^ a;
            c += b, b = rotate(b, 17) ^ c, c = rotate(c, 32);
        }
        a ^= words[each];
    }
    state[0] = a, state[1] = b, state[2] = c, state[3] = d;
}

/* Repeated squaring modulo 2^255 - 19, in five limbs of 51 bits. */
void square_limbs(uint64_t limbs[5], size_t count) {
    const uint64_t mask = (UINT64_C(1) << 51) - 1;
    uint64_t a = limbs[0], b = limbs[1], c = limbs[2], d = limbs[3], e = limbs[4];
    while (count--) {
        wide t0 = (wide)a * a + (wide)(38 * b) * e + (wide)(38 * c) * d;
        wide t1 = (wide)(2 * a) * b + (wide)(38 * c) * e + (wide)(19 * d) * d + (uint64_t)(t0 >> 51);
        wide t2 = (wide)(2 * a) * c + (wide)b * b + (wide)(38 * d) * e + (uint64_t)(t1 >> 51);
        wide t3 = (wide)(2 * a) * d + (wide)(2 * b) * c + (wide)(19 * e) * e + (uint64_t)(t2 >> 51);
        wide t4 = (wide)(2 * a) * e + (wide)(2 * b) * d + (wide)c * c + (uint64_t)(t3 >> 51);
        a = ((uint64_t)t0 & mask) + 19 * (uint64_t)(t4 >> 51);
        b = ((uint64_t)t1 & mask) + (a >> 51);
        a &= mask, c = (uint64_t)t2 & mask, d = (uint64_t)t3 & mask, e = (uint64_t)t4 & mask;
    }
    limbs[0] = a, limbs[1] = b, limbs[2] = c, limbs[3] = d, limbs[4] = e;
}

/* A polynomial of degree 11 at many points, by Horner's rule. */
void evaluate(double *restrict values, const double *points, const double terms[12], size_t count) {
    for (size_t each = 0; each < 4 * count; each++) {
        double sum = terms[11];
#pragma GCC unroll 11
        for (int power = 10; power >= 0; power--) sum = sum * points[each] + terms[power];
        values[each] = sum;
    }
}

/* A filter of nine taps. */
void filter(float *restrict output, const float *input, const float taps[9], size_t count) {
    for (size_t each = 0; each < 8 * count; each++) {
        float sum = 0;
#pragma GCC unroll 9
        for (int tap = 0; tap < 9; tap++) sum += taps[tap] * input[each + tap];
        output[each] = sum;
    }
}

/* Butterflies of a number-theoretic transform, with Montgomery's reduction modulo 12289. */
void butterflies(int16_t *restrict low, int16_t *restrict high, const int16_t *roots, size_t count) {
    for (size_t each = 0; each < 16 * count; each++) {
        int32_t product = high[each] * roots[each];
        int16_t twisted = (product - (int16_t)(product * -12287) * 12289) >> 16;
        high[each] = low[each] - twisted;
        low[each] += twisted;
    }
}
