/* The functions that callers see. The file that includes this defines `compute`, and before that
   STACK_BYTES: how much stack its C takes at most, when optimised. */

#include <stddef.h>

static __attribute__((noinline)) void compute(unsigned char *q, const unsigned char *n,
                                              const unsigned char *p);

#ifdef __OPTIMIZE__
#define USED_BYTES (STACK_BYTES + ASSEMBLY_STACK_BYTES)
#else
#define USED_BYTES (STACK_BYTES + ASSEMBLY_STACK_BYTES + 16384)
#endif

/* Defines CLEAR_REGISTERS, for those that a call need not preserve. */
#if defined(__x86_64__)

#include <cpuid.h>

#if defined(__AVX512F__)
#define CLEAR_VECTORS                                                  \
  "vzeroall\n"                                                         \
  ".irp i,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"           \
  "vpxord %%zmm\\i, %%zmm\\i, %%zmm\\i\n.endr\n"                       \
  ".irp i,0,1,2,3,4,5,6,7\nkxorw %%k\\i, %%k\\i, %%k\\i\n.endr\n"
#elif NEEDS_AVX || defined(__AVX__)
#define CLEAR_VECTORS \
  ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\nvpxor %%xmm\\i, %%xmm\\i, %%xmm\\i\n.endr\n"
#else
#define CLEAR_VECTORS \
  ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\npxor %%xmm\\i, %%xmm\\i\n.endr\n"
#endif

#define CLEAR_REGISTERS()                                                                         \
  __asm__ volatile(CLEAR_VECTORS                                                                  \
                   ".irp r,eax,ecx,edx,esi,edi,r8d,r9d,r10d,r11d\nxor %%\\r, %%\\r\n.endr"        \
                   :                                                                              \
                   :                                                                              \
                   : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1", \
                     "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",     \
                     "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory")

int IS_SUPPORTED(void) {
  const unsigned in_leaf_1 = NEEDS_AVX * (bit_AVX | bit_OSXSAVE) | NEEDS_FMA * bit_FMA;
  const unsigned in_leaf_7 = NEEDS_AVX2 * bit_AVX2 | NEEDS_BMI2 * bit_BMI2 | NEEDS_ADX * bit_ADX;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & in_leaf_1) != in_leaf_1) return 0;
  if (NEEDS_AVX) {
    /* Bits 1 and 2 say that the operating system saves both halves of the vector registers. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & 6) != 6) return 0;
  }
  return !in_leaf_7 || (__get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & in_leaf_7) == in_leaf_7);
}

#elif defined(__arm__)

#include <sys/auxv.h>

/* Linux's HWCAP_NEON, which C libraries name differently. */
#define HAS_NEON (1ul << 12)

/* A compiler that is not told of NEON cannot name d16 to d31, and keeps nothing there. */
#define CLEAR_REGISTERS()                                                                      \
  __asm__ volatile(".fpu neon\n"                                                               \
                   ".irp i,0,1,2,3,8,9,10,11,12,13,14,15\nvmov.i32 q\\i, #0\n.endr\n"          \
                   ".irp i,0,1,2,3,12,14\nmov r\\i, #0\n.endr\ncmp r0, #0"                     \
                   :                                                                           \
                   :                                                                           \
                   : "r0", "r1", "r2", "r3", "r12", "lr", "d0", "d1", "d2", "d3", "d4", "d5",  \
                     "d6", "d7", "cc", "memory")

int IS_SUPPORTED(void) { return (getauxval(AT_HWCAP) & HAS_NEON) != 0; }

#elif defined(__aarch64__)

/* A call preserves only the low halves of v8 to v15, which the compiler puts back. */
#define CLEAR_REGISTERS()                                                                        \
  __asm__ volatile(".irp i,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"    \
                   "movi v\\i\\().16b, #0\n.endr\n"                                              \
                   ".irp i,8,9,10,11,12,13,14,15\nmov v\\i\\().d[1], xzr\n.endr\n"               \
                   ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\nmov x\\i, #0\n.endr\n"   \
                   CLEAR_X18 "cmp x0, #0"                                                        \
                   :                                                                             \
                   :                                                                             \
                   : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",   \
                     "x12", "x13", "x14", "x15", "x16", "x17", "cc", "memory")

#ifdef __has_feature
#define HAS_SHADOW_STACK __has_feature(shadow_call_stack)
#elif defined(__SANITIZE_SHADOW_CALL_STACK__)
#define HAS_SHADOW_STACK 1
#else
#define HAS_SHADOW_STACK 0
#endif

/* Compilers for Linux use it like any other. Elsewhere it belongs to the system. */
#if defined(__linux__) && !defined(__ANDROID__) && !HAS_SHADOW_STACK
#define CLEAR_X18 "mov x18, #0\n"
#else
#define CLEAR_X18 ""
#endif

/* Every AArch64 core that runs applications has NEON. */
int IS_SUPPORTED(void) { return 1; }

#else
#error "this kernel is for another architecture"
#endif

__attribute__((noinline)) int ENTRY(unsigned char *q, const unsigned char *n,
                                    const unsigned char *p) {
  size_t bytes = USED_BYTES;
  compute(q, n, p);
  /* These go first, since the dynamic linker may save them on its way to memset. */
  CLEAR_REGISTERS();
  /* With its size hidden, the space is claimed only now, and so lies where the frames were. */
  __asm__ volatile("" : "+r"(bytes));
  void *used = __builtin_alloca(bytes);
  __builtin_memset(used, 0, bytes);
  __asm__ volatile("" : : "r"(used) : "memory");
  return 0;
}
