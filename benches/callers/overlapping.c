/* Calls NAME with its result over the first operand, over the second, and over both. */
#include <stdint.h>
#include <string.h>

#define JOIN(a, b) a##b
#define OVERLAPPING(name) JOIN(name, _overlapping)
#define WORDS 9

void NAME(uint64_t *, const uint64_t *, const uint64_t *);

int OVERLAPPING(NAME)(uint64_t *out, const uint64_t *a, const uint64_t *b) {
    uint64_t *first = out, *second = out + WORDS, *both = out + 2 * WORDS, *shifted = out + 3 * WORDS;
    NAME(first, memcpy(first, a, 8 * WORDS), b);
    NAME(second, a, memcpy(second, b, 8 * WORDS));
    NAME(both, memcpy(both, a, 8 * WORDS), both);
    NAME(shifted + 1, memcpy(shifted, a, 8 * WORDS), b);
    return 0;
}
