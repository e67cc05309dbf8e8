//! Secrets followed through compiled and linked C, for both architectures.

use portwise_asm::Linked;
use portwise_hardware::{Build, link};
use portwise_isa::Architecture;
use portwise_verify::secrets::{Argument, Coverage, Failure, follow};

/// Each function is a small ladder; all but the first have one fault.
const SOURCE: &str = r"
#include <stdint.h>
#include <string.h>
static const uint32_t table[4] = {19, 38, 57, 77};
static __attribute__((noinline)) void step(uint32_t *x) {
  for (int i = 0; i < 8; i++) x[i] = (uint64_t)x[i] * x[(i + 1) & 7] >> 7 ^ table[i & 3];
}
#define LADDER(name, use_of_bit) \
  int name(unsigned char *q, const unsigned char *n, const unsigned char *p) { \
    uint32_t x[128] = {0}; \
    memcpy(x, p, 32); \
    for (int i = 30; i >= 0; i--) { \
      uint32_t bit = n[i >> 3] >> (i & 7) & 1; \
      use_of_bit; \
      step(x); \
    } \
    memcpy(q, x, 32); \
    return 0; \
  }
LADDER(swaps, { uint32_t t = -bit & (x[0] ^ x[1]); x[0] ^= t; x[1] ^= t; })
LADDER(branches, if (bit) step(x))
LADDER(indexes, x[0] ^= table[bit])
LADDER(leaks_at_the_end, { x[0] ^= bit; if (i == 0 && x[0] == 5) step(x); })
LADDER(branches_on_the_point, if (p[0]) step(x); x[1] ^= bit)
";

fn outcomes(architecture: Architecture, flags: &[&str]) -> [Result<Coverage, Failure>; 4] {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ladder.c"), SOURCE).unwrap();
    let mut build = Build::folder(folder.path(), architecture).unwrap();
    build.flags = flags.iter().map(|&flag| flag.to_owned()).collect();
    let mut linked = Linked::read(&link(&build, "swaps").unwrap()).unwrap();
    let arguments = [
        Argument::Public(32),
        Argument::Secret(4),
        Argument::Public(32),
    ];
    let late = linked.address_of("leaks_at_the_end").unwrap();
    assert!(follow(&mut linked, late, &arguments).is_err());
    ["swaps", "branches", "indexes", "branches_on_the_point"].map(|name| {
        let entry = linked.address_of(name).unwrap();
        follow(&mut linked, entry, &arguments)
    })
}

#[test]
fn a_masked_swap_passes_and_each_leak_is_found() {
    for (architecture, flags) in [
        (Architecture::X86, &["-fstack-protector-all"][..]),
        (Architecture::X86, &["-O3", "-march=haswell"]),
        (Architecture::Aarch64, &["-O3"]),
        (Architecture::Arm, &["-mthumb"]),
        (Architecture::Arm, &["-marm", "-O3"]),
    ] {
        let [swaps, branches, indexes, public] = outcomes(architecture, flags);
        let coverage = swaps.unwrap_or_else(|failure| panic!("{flags:?}: {failure}"));
        assert!(coverage.branches >= 2 * 31, "{coverage:?}");
        for (outcome, function, kind) in [
            (branches, "branches+", "branch"),
            (indexes, "indexes+", "address"),
        ] {
            let Err(Failure::Leak { place, what, .. }) = &outcome else {
                panic!("{flags:?}: {outcome:?}");
            };
            assert!(place.starts_with(function) && *what == kind, "{outcome:?}");
        }
        assert!(
            matches!(public, Err(Failure::Undecided { .. })),
            "{public:?}"
        );
    }
}
