/* What a compiler may call on its own, so that a kernel links without a C library.
   The pointers are volatile to keep these loops from being compiled to calls of themselves. */
#include <stddef.h>

__attribute__((weak)) size_t __stack_chk_guard;

__attribute__((weak)) void __stack_chk_fail(void) { __builtin_trap(); }

__attribute__((weak)) void *memset(void *to, int value, size_t length) {
  for (volatile unsigned char *at = to; length > 0; length--) *at++ = (unsigned char)value;
  return to;
}

__attribute__((weak)) void *memmove(void *to, const void *from, size_t length) {
  volatile unsigned char *out = to;
  const unsigned char *in = from;
  for (size_t done = 0; done < length; done++) {
    size_t at = (size_t)to < (size_t)from ? done : length - 1 - done;
    out[at] = in[at];
  }
  return to;
}

__attribute__((weak)) void *memcpy(void *to, const void *from, size_t length) {
  return memmove(to, from, length);
}

#ifdef __arm__
/* Unwind tables refer to these, and nothing here unwinds. */
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}

/* Only a kernel's test of the processor calls this. */
__attribute__((weak)) unsigned long getauxval(unsigned long type) { return (void)type, 0; }
#endif
