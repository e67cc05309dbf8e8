//! Out-of-order model files that name no architecture and no kind of front end.

use portwise_isa::Architecture;
use portwise_models::{Core, Model, PortSet};
use portwise_sim::{Options, predict};

use super::{decode, model, random_blocks, unrolled};

const RELEASED: &str = "tests/models/version-1/sandybridge.toml";

#[test]
fn a_released_file_predicts_as_the_built_in_model_does() {
    // A parameter that the file does not name has no effect.
    let built_in = model("sandybridge back_end = { scheduler_hold = 0, long_results_win = false }");
    let released = Model::load(RELEASED).unwrap();
    assert_eq!(released.architecture(), Architecture::X86);
    for block in random_blocks(&released).take(40) {
        let explain = |model| predict(model, &block, false, Options::default()).unwrap();
        assert_eq!(explain(&released), explain(&built_in));
    }
    // imul %rbx, %rax; add (%rsi), %rax
    assert_eq!(unrolled(RELEASED, "480fafc3 480306"), 4.0);
}

#[test]
fn the_released_view_of_the_core_has_its_timings() {
    let model = model("haswell");
    let Core::OutOfOrder(core) = model.core() else {
        panic!("Haswell is out of order");
    };
    // imul (%rsi,%rdi), %rax
    let timing = core.timing("", &decode("480faf043e")[0]).unwrap();
    assert_eq!((timing.uops[0].ports, timing.latency), (PortSet(0b10), 3));
    assert_eq!(timing.load.unwrap().uops[0].ports, PortSet(0b1100));
    assert_eq!(timing.inputs.len(), 1);
    assert!(core.extensions().contains(&"SSE4.1".to_owned()));
}

#[test]
fn x86_code_can_have_the_front_end_that_only_counts() {
    let text = model("skylake").complete_text();
    let (start, rest) = text.split_once("[front_end]").unwrap();
    let end = &rest[rest.find("\n[").unwrap()..];
    let fetch =
        "[front_end]\nkind = 'fetch'\nfetch_width = 4\nuop_queue = 28\ntaken_branch_interval = 1";
    let counting = Model::parse("test", &[start, fetch, end].concat()).unwrap();
    // Four no-ops of eight bytes, which take the predecoder two cycles.
    let block = decode(&"0f1f840000000000".repeat(4));
    let cycles = |model| {
        predict(model, &block, false, Options::default())
            .unwrap()
            .cycles
    };
    assert_eq!((cycles(&counting), cycles(&model("skylake"))), (1.0, 2.0));
}
