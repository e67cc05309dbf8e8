/* Calls sum_exp from sum_exp.s, or from a rewrite of it, and compares it with the C library. */

#include <math.h>
#include <stddef.h>
#include <stdio.h>

double sum_exp(const double *x, size_t groups);

enum { GROUPS = 100, VALUES = 12 * GROUPS };

int main(void)
{
    double x[VALUES], expected = 0;
    for (int i = 0; i < VALUES; i++) {
        x[i] = sin(i) / 2;
        expected += exp(x[i]);
    }
    double found = sum_exp(x, GROUPS);
    printf("%.17g\n", found);
    return fabs(found / expected - 1) < 1e-12 ? 0 : 1;
}
