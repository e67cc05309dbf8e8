/* A clock, and interleaved timing that steps around a busy neighbour. */
#include "runtime.h"
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#define FEWEST_ROUNDS 3
/* An item's turn lasts for this many quiet samples, some milliseconds in all. Firmware throttles a
   sudden rise in vector work for up to a millisecond, so shorter turns would time the throttle. */
#define TURN 32
#define TURN_NANOSECONDS UINT64_C(3000000)
/* The cycles that one trip of portwise_additions takes on every core. */
#define ADDITIONS 192
/* Waiting for a quiet core may add this many times the time that was asked for. */
#define PATIENCE 10

extern const uint64_t portwise_nanoseconds;
extern void portwise_chain(unsigned long trips), portwise_probe(unsigned long trips);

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

/* One trip of the chain. On x86 it is 64 multiplications, whose latency differs between cores. */
static unsigned long chain_cycles(void) {
#ifdef __x86_64__
    extern void portwise_additions(unsigned long trips);
    uint64_t products = UINT64_MAX, sums = UINT64_MAX;
    for (int each = 0; each < 512; each++) {
        uint64_t took = time_chain(64), start = ticks();
        if (took < products) products = took;
        portwise_additions(64);
        if ((took = ticks() - start) < sums) sums = took;
    }
    uint64_t latency = (2 * ADDITIONS / 64 * products + sums) / (2 * sums);
    /* A neighbour that never rests slows the additions, and no core multiplies in less than three. */
    return 64 * (latency < 3 ? 3 : latency);
#else
    return ADDITIONS;
#endif
}

/* The CPUs that the harness moves among. */
static cpu_set_t allowed;

static void move_to(int cpu) {
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

/* Some virtual machines offer a cycle counter that does not count, and on a hybrid processor it
   counts on one kind of core alone. The harness keeps to those where it does. */
static void open_cycle_counter(void) {
    /* The first version of perf_event_attr: hardware cycles, pinned, in user mode only. */
    struct { uint32_t type, size; uint64_t config, unused[3], flags, rest[2]; } event = {
        .size = sizeof event, .flags = 1 << 2 | 1 << 5 | 1 << 6};
    cycle_counter = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    /* The Cortex-A8's counter cannot tell the modes apart. */
    event.flags = 1 << 2;
    if (cycle_counter < 0) cycle_counter = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    cpu_set_t counting = {0};
    for (int cpu = 0; cpu < CPU_SETSIZE && cycle_counter >= 0; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        move_to(cpu);
        if (time_chain(1000) >= 900 * ADDITIONS) CPU_SET(cpu, &counting);
    }
    if (CPU_COUNT(&counting)) allowed = counting;
    else cycle_counter = -1;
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

/* The ticks that `repeats` short or long runs of an item take. */
typedef uint64_t runner(size_t item, int is_long, unsigned long repeats);

/* A thread that shares the core, perhaps in another virtual machine, takes issue slots, and half of
   the reorder buffer even while it waits for memory. It barely delays the chain. So the probe's
   time, in thousandths of the chain's, tells whether the core is ours alone. */
struct reading { unsigned long long chain_short, chain_long; unsigned long crowding; };
static unsigned long chain_trips = 8, least_crowding[4] = {-1, -1, -1, -1};

/* A short chain is later taken from a long one, which cancels the cost of reading the clock. */
static struct reading take_reading(void) {
    struct reading found = {.chain_short = time_chain(chain_trips)};
#ifdef __x86_64__
    uint64_t start = ticks();
    portwise_probe(2 * chain_trips);
    uint64_t took = ticks() - start;
#else
    uint64_t took = 0;
#endif
    found.chain_long = time_chain(8 * chain_trips);
    uint64_t chain = found.chain_long < 8 * found.chain_short ? found.chain_long : 8 * found.chain_short;
    unsigned long rest = found.crowding = 4000 * took / (chain + 1);
    for (int each = 0; each < 4; each++) {
        unsigned long held = least_crowding[each];
        if (rest < held) least_crowding[each] = rest, rest = held;
    }
    return found;
}

/* The fourth-least reading is the floor: the least may come from an interrupted chain. */
static unsigned long quiet_limit(void) { return least_crowding[3] + least_crowding[3] / 12; }

static void move_to_next_cpu(void) {
    if (!CPU_COUNT(&allowed)) return;
    int cpu = sched_getcpu();
    do cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    move_to(cpu);
}

/* Samples one item until it has had its share of quiet, on any CPU, or it is time to give up. */
static void take_turn(runner *run, size_t item, unsigned long repeats, uint64_t give_up) {
    unsigned long before = -1;
    for (unsigned quiet = 0, crowded = 0; quiet < TURN;) {
        set_watchdog(WATCHDOG_SECONDS);
        unsigned long long run_short = run(item, 0, repeats), run_long = run(item, 1, repeats);
        struct reading after = take_reading();
        unsigned long worst = before > after.crowding ? before : after.crowding;
        printf("@sample %lu %llu %llu %llu %llu %lu\n", (unsigned long)item,
               after.chain_short, after.chain_long, run_short, run_long, worst);
        before = after.crowding;
        if (worst <= quiet_limit() || nanoseconds() > give_up) {
            quiet++;
            crowded = 0;
        } else if (++crowded % TURN == 0) {
            move_to_next_cpu();
            before = -1;
        }
    }
}

/* Enough runs that the clock's step is lost in them. */
static unsigned long find_repeats(runner *run, size_t item, uint64_t step) {
    set_watchdog(2 * WATCHDOG_SECONDS);
    uint64_t least = UINT64_MAX;
    for (int each = 0; each < 4; each++) {
        uint64_t took = run(item, 1, 2);
        if (took < least) least = took;
    }
    return 2 * (1 + 2000 * step / (least > step ? least : step));
}

/* Times short and long runs of each item, in turn with every other item and with the chain. */
static void time_in_turn(runner *run) {
    if (!portwise_nanoseconds || is_emulated()) return;
    set_watchdog(WATCHDOG_SECONDS);
    sched_getaffinity(0, sizeof allowed, &allowed);
    open_cycle_counter();
    move_to_next_cpu();
    unsigned long cycles_in_chain = chain_cycles();
    uint64_t step = clock_step();
    while (time_chain(8 * chain_trips) < 128 * step) chain_trips *= 2;
    for (int each = 1; each <= 1024; each++) {
        set_watchdog(WATCHDOG_SECONDS);
        take_reading();
        if (each % 128 == 0) move_to_next_cpu();
    }
    unsigned long repeats[portwise_count];
    for (size_t item = 0; item < portwise_count; item++)
        printf("@repeats %lu\n", repeats[item] = find_repeats(run, item, step));
    uint64_t deadline = nanoseconds() + portwise_nanoseconds;
    uint64_t needed = portwise_count * FEWEST_ROUNDS * TURN_NANOSECONDS;
    uint64_t give_up = deadline + PATIENCE * (needed > portwise_nanoseconds ? needed : portwise_nanoseconds);
    for (int round = 0; round < FEWEST_ROUNDS || nanoseconds() < deadline; round++) {
        unsigned long limit = quiet_limit();
        for (size_t item = 0; item < portwise_count; item++) take_turn(run, item, repeats[item], give_up);
        /* A much lower floor shows that what passed for quiet was not. */
        if (quiet_limit() < limit - limit / 24) round = -1;
    }
    printf("@clock %d %lu %lu\n", cycle_counter >= 0, 7 * chain_trips * cycles_in_chain, quiet_limit());
}
