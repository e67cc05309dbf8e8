/* libsodium picks its fastest X25519 only once it is initialised. */
#include <stdlib.h>

int sodium_init(void);

__attribute__((constructor)) static void initialise(void) {
    if (sodium_init() < 0) abort();
}
