/* What every harness needs: fault reports and a watchdog.
   All results go to standard output as lines that start with '@'. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 4096
/* Processor time that one step of a job may take. */
#define WATCHDOG_SECONDS 2

/* The registers that code is entered with and leaves behind. Generated code knows the offsets. */
struct state {
    uint64_t general[PORTWISE_GENERAL];
    uint8_t vector[PORTWISE_REGISTERS][PORTWISE_VECTOR_BYTES];
    uint64_t masks[PORTWISE_MASKS];
    uint64_t flags;
};
struct state portwise_state __attribute__((aligned(64)));
uint64_t portwise_counter __attribute__((aligned(64)));
uintptr_t portwise_saved_stack __attribute__((aligned(64)));

extern const uint64_t portwise_count;

static sigjmp_buf recovery;
static struct { int signal; uintptr_t pc, address; } fault;

static void on_fault(int signal, siginfo_t *info, void *context) {
#ifdef __x86_64__
    fault.pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (signal == SIGTRAP);
#elif defined __aarch64__
    fault.pc = ((ucontext_t *)context)->uc_mcontext.pc;
#else
    fault.pc = ((ucontext_t *)context)->uc_mcontext.arm_pc;
#endif
    fault.signal = signal;
    fault.address = (uintptr_t)info->si_addr;
    siglongjmp(recovery, 1);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigaction(signal, &action, NULL);
}

static void print_fault(unsigned long item, long position) {
    const char *kind = fault.signal == SIGILL ? "illegal" : fault.signal == SIGFPE ? "arithmetic"
        : fault.signal == SIGTRAP ? "breakpoint" : fault.signal == SIGVTALRM ? "endless" : "memory";
    printf("@fault %lu %s %lu %ld\n", item, kind, (unsigned long)fault.address, position);
}

static void set_watchdog(int seconds) {
    struct itimerval limit = {.it_value.tv_sec = seconds};
    setitimer(ITIMER_VIRTUAL, &limit, NULL);
}

static void print_hex(const char *key, const void *data, size_t bytes) {
    printf("@%s ", key);
    for (const uint8_t *byte = data; bytes--; byte++) {
        putchar_unlocked("0123456789abcdef"[*byte >> 4]);
        putchar_unlocked("0123456789abcdef"[*byte & 15]);
    }
    putchar('\n');
}

static void begin(void) {
    static char handler_stack[1 << 17];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM};
    stack_t stack = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
    sigaltstack(&stack, NULL);
    for (size_t each = 0; each < sizeof signals / sizeof *signals; each++) handle(signals[each], on_fault);
    printf("@begin\n");
}

static int end(void) {
    set_watchdog(0);
    printf("@end\n");
    return fflush(stdout) != 0;
}
