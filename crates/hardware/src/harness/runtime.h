/* What every harness needs: fault reports, a watchdog, a clock and interleaved timing.
   All results go to standard output as lines that start with '@'. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 4096
/* Processor time that one step of a job may take. */
#define WATCHDOG_SECONDS 2
#define FEWEST_ROUNDS 24
#define MOST_ROUNDS 20000
/* The cycles that one trip of portwise_chain takes on every core. */
#define CHAIN_CYCLES 192

/* The registers that code is entered with and leaves behind. Generated code knows the offsets. */
struct state {
    uint64_t general[16];
    uint8_t vector[16][32];
    uint64_t flags;
};
struct state portwise_state __attribute__((aligned(64)));
uint64_t portwise_counter __attribute__((aligned(64)));
uintptr_t portwise_saved_stack __attribute__((aligned(64)));

extern const uint64_t portwise_count, portwise_nanoseconds;
extern void portwise_chain(unsigned long trips);

static sigjmp_buf recovery;
static struct { int signal; uintptr_t pc, address; } fault;

static void on_fault(int signal, siginfo_t *info, void *context) {
#ifdef __x86_64__
    fault.pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (signal == SIGTRAP);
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

static int file_has(const char *path, const char *text, int if_missing) {
    static char contents[8192];
    FILE *file = fopen(path, "r");
    if (!file) return if_missing;
    size_t length = fread(contents, 1, sizeof contents, file);
    fclose(file);
    return memmem(contents, length, text, strlen(text)) != NULL;
}

/* The harness has one thread, so a second one is that of QEMU's user mode.
   QEMU's system mode names itself. */
static int is_emulated(void) {
#ifdef __x86_64__
    uint32_t leaf = 0x40000000, name[3];
    __asm__("cpuid" : "+a"(leaf), "=b"(name[0]), "=c"(name[1]), "=d"(name[2]));
    if (!memcmp(name, "TCGTCGTCGTCG", 12)) return 1;
#endif
    return !file_has("/proc/self/status", "\nThreads:\t1\n", 1)
        || file_has("/proc/device-tree/compatible", "dummy-virt", 0);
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

static uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static int cycle_counter = -1;

static uint64_t ticks(void) {
    uint64_t count = 0;
    if (cycle_counter >= 0) return read(cycle_counter, &count, sizeof count) > 0 ? count : 0;
#ifdef __x86_64__
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
#else
    return nanoseconds();
#endif
}

static uint64_t time_chain(unsigned long trips) {
    uint64_t start = ticks();
    portwise_chain(trips);
    return ticks() - start;
}

/* Some virtual machines offer a cycle counter that does not count. */
static void open_cycle_counter(void) {
    /* The first version of perf_event_attr: hardware cycles, pinned, in user mode only. */
    struct { uint32_t type, size; uint64_t config, unused[3], flags, rest[2]; } event = {
        .size = sizeof event, .flags = 1 << 2 | 1 << 5 | 1 << 6};
    cycle_counter = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (cycle_counter >= 0 && time_chain(1000) < 900 * CHAIN_CYCLES) cycle_counter = -1;
}

/* The smallest step that the clock shows. */
static uint64_t clock_step(void) {
    uint64_t least = UINT64_MAX;
    for (int each = 0; each < 32; each++) {
        uint64_t start = ticks(), now;
        while ((now = ticks()) == start) {}
        if (now - start < least) least = now - start;
    }
    return least;
}

static uint64_t least_of_three(uint64_t (*run)(size_t, int, unsigned long), size_t item, unsigned long size) {
    uint64_t least = UINT64_MAX;
    for (int each = 0; each < 3; each++) {
        uint64_t took = run(item, 1, size);
        if (took < least) least = took;
    }
    return least;
}

/* A short chain is taken from a long one, which cancels the cost of reading the clock. */
static uint64_t run_chain(size_t unused, int is_long, unsigned long trips) {
    return time_chain(is_long ? trips : trips / 4);
}

/* Times `repeats` short or long runs of an item, in turn with every other item and with the chain.
   Prints, for each sample, the ticks of the short and long chain and of the short and long runs. */
static void time_in_turn(uint64_t (*run)(size_t item, int is_long, unsigned long repeats)) {
    if (!portwise_nanoseconds || is_emulated()) return;
    set_watchdog(WATCHDOG_SECONDS);
    open_cycle_counter();
    uint64_t enough = 400 * clock_step();
    unsigned long trips = 128, repeats[portwise_count];
    while (least_of_three(run_chain, 0, trips) < enough) trips *= 2;
    printf("@clock %d %lu\n", cycle_counter >= 0, (trips - trips / 4) * CHAIN_CYCLES);
    for (size_t item = 0; item < portwise_count; item++) {
        set_watchdog(WATCHDOG_SECONDS);
        for (repeats[item] = 2; least_of_three(run, item, repeats[item]) < enough;) repeats[item] *= 2;
        printf("@repeats %lu\n", repeats[item]);
    }
    uint64_t deadline = nanoseconds() + portwise_nanoseconds;
    for (int round = 0; round < FEWEST_ROUNDS || (round < MOST_ROUNDS && nanoseconds() < deadline); round++) {
        for (size_t item = 0; item < portwise_count; item++) {
            set_watchdog(WATCHDOG_SECONDS);
            /* This run wakes the vector units and fills the caches. */
            run(item, 0, repeats[item]);
            unsigned long long chain_short = run_chain(0, 0, trips);
            unsigned long long run_short = run(item, 0, repeats[item]);
            unsigned long long run_long = run(item, 1, repeats[item]);
            unsigned long long chain_long = run_chain(0, 1, trips);
            printf("@sample %llu %llu %llu %llu\n", chain_short, chain_long, run_short, run_long);
        }
    }
}
