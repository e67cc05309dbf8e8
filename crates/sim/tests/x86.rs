//! The out-of-order pipeline's mechanisms, each on a block where it decides the result.

use portwise_isa::{Encoding, Instruction, x86};
use portwise_models::Model;
use portwise_sim::{Options, predict};

fn decode(hex: &str) -> Vec<Instruction> {
    let digits: Vec<char> = hex.chars().filter(|each| *each != ' ').collect();
    let byte = |pair: &[char]| u8::from_str_radix(&String::from_iter(pair), 16).unwrap();
    let bytes: Vec<u8> = digits.chunks(2).map(byte).collect();
    let decoder = iced_x86::Decoder::new(64, &bytes, 0);
    let convert = |decoded: iced_x86::Instruction| Instruction {
        encoding: Some(Encoding {
            address: decoded.ip(),
            bytes: bytes[decoded.ip() as usize..][..decoded.len()].to_vec(),
        }),
        ..x86::from_iced(&decoded, ".text")
    };
    decoder.into_iter().map(convert).collect()
}

#[test]
fn two_dependent_multiplies_take_six_cycles_on_every_core() {
    for cpu in ["sandybridge", "ivybridge", "haswell", "skylake", "znver3"] {
        let model = Model::load(cpu).unwrap();
        let block = decode("480fafc3 480fafc1 49ffcf 75f3");
        let options = Options {
            timeline: 2,
            occupancy: true,
            critical_chain: true,
            what_ifs: true,
        };
        let prediction = predict(&model, &block, true, options).unwrap();
        assert_eq!(
            (prediction.cycles, prediction.bounds.latency),
            (6.0, 6.0),
            "{cpu}"
        );
        assert_eq!(
            (prediction.bounds.ports, prediction.timeline.len()),
            (2.0, 8),
            "{cpu}"
        );
    }
}
