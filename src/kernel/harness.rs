//! Running, following and timing a kernel's emitted files.

use std::time::Duration;

use portwise_asm::Linked;
use portwise_hardware::{self as hardware, Build, Subject};
use portwise_kernels::{Interface, Vector};
use portwise_reports::KernelCheck;
use portwise_verify::secrets::{self, Argument, Failure};

use super::build::Built;
use super::check::Soundness;
use crate::control::{Control, Event};
use crate::error::Result;
use crate::timing;

/// Vectors for one run of the harness, few enough for an emulator to stay within the time limit.
const BATCH: usize = 1000;

/// A kernel's files, and where they run.
pub struct Harness<'a> {
    pub build: Build,
    pub runner: Option<String>,
    pub control: &'a Control,
}

impl Harness<'_> {
    fn options(&self, is_timed: bool) -> hardware::Options {
        let usual = hardware::Options::default();
        hardware::Options {
            time: if is_timed { usual.time } else { Duration::ZERO },
            runner: self.runner.clone(),
        }
    }

    fn call(
        &self,
        entry: &str,
        interface: &Interface,
        vectors: &[Vector],
        is_timed: bool,
    ) -> Result<hardware::Calls> {
        let input = |vector: &Vector| hardware::Input {
            scalar: vector.scalar.clone(),
            point: vector.point.clone(),
        };
        let inputs: Vec<_> = vectors.iter().map(input).collect();
        let options = self.options(is_timed);
        let call = || {
            hardware::call(
                &self.build,
                &[entry],
                interface.result_bytes,
                &inputs,
                &options,
            )
        };
        Ok(timing::telling_of_waits(options.time, self.control, call)?.remove(0))
    }

    pub fn check(
        &self,
        entry: &str,
        interface: &Interface,
        kind: &str,
        vectors: &[Vector],
    ) -> Result<KernelCheck> {
        let mut outputs = Vec::new();
        self.control.task("running vectors", || -> Result<()> {
            for batch in vectors.chunks(BATCH) {
                outputs.extend(self.call(entry, interface, batch, false)?.outputs);
                let done = outputs.len() as f64 / vectors.len() as f64;
                self.control.tell(Event::Progress(done));
            }
            Ok(())
        })?;
        let pairs = vectors.iter().zip(&outputs).enumerate();
        let wrong: Vec<_> = pairs
            .filter(|(_, (vector, output))| vector.result != **output)
            .collect();
        let right = vectors.len() - wrong.len();
        let mut detail = format!(
            "{right} of {} {kind} vectors are right for {entry}",
            vectors.len()
        );
        if let Some((index, (vector, output))) = wrong.first() {
            detail += &format!(
                "; number {} gives {} for the scalar {} and the point {}",
                index + 1,
                hex(output),
                hex(&vector.scalar),
                hex(&vector.point)
            );
        }
        Ok(KernelCheck {
            name: "Vectors".to_owned(),
            passed: wrong.is_empty(),
            detail,
        })
    }

    /// Checks that the secret steers nothing, and then that it is cleared.
    pub fn follow_secret(
        &self,
        entry: &str,
        interface: &Interface,
        checks: &mut Vec<KernelCheck>,
    ) -> Result<Soundness> {
        let mut linked = Linked::read(&hardware::link(&self.build, entry)?)?;
        let address = linked.address_of(entry)?;
        let arguments = [
            Argument::Public(interface.result_bytes),
            Argument::Secret(interface.scalar_bytes),
            Argument::Public(interface.point_bytes),
        ];
        let (soundness, detail) = match secrets::follow(&mut linked, address, &arguments) {
            Ok(seen) => (
                Soundness::Sound,
                format!(
                    "none of {} branches and {} memory accesses depends on the scalar, in {} instructions",
                    seen.branches, seen.accesses, seen.instructions
                ),
            ),
            Err(leak @ Failure::Leak { .. }) => (Soundness::Faulty, leak.to_string()),
            Err(undecided) => (Soundness::Undecided, undecided.to_string()),
        };
        let mut conclude = |name: &str, soundness, detail| {
            checks.push(KernelCheck {
                name: name.to_owned(),
                passed: soundness == Soundness::Sound,
                detail,
            });
            soundness
        };
        if conclude("Secrets", soundness, detail) != Soundness::Sound {
            return Ok(soundness);
        }
        let (soundness, detail) = match secrets::find_residue(&mut linked, address, &arguments) {
            Ok(None) => (
                Soundness::Sound,
                "nothing computed from the scalar is left in a register or on the stack".to_owned(),
            ),
            Ok(Some(residue)) => (Soundness::Faulty, residue.to_string()),
            Err(undecided) => (Soundness::Undecided, undecided.to_string()),
        };
        Ok(conclude("Clearing", soundness, detail))
    }

    pub fn time(&self, built: &mut Built, interface: &Interface) -> Result<()> {
        let report = &mut built.report;
        let vectors = [interface.fresh_vector(0)];
        let Some(whole) = self
            .call(&report.entry_point, interface, &vectors, true)?
            .timing
        else {
            report
                .notes
                .push("the code ran under an emulator, so nothing is measured".to_owned());
            return Ok(());
        };
        report.measured_cycles = Some(whole.cycles);
        let loops = built.loops.iter();
        let subjects: Vec<_> = loops
            .map(|(function, region)| Subject::of(function, region))
            .collect();
        let measurements = timing::measure(&subjects, &self.options(true), self.control)?;
        let mut is_disturbed = whole.is_disturbed;
        for (region, measurement) in report.regions.iter_mut().zip(measurements) {
            region.measured_cycles = measurement.timing.map(|timing| timing.cycles);
            is_disturbed |= measurement.timing.is_some_and(|timing| timing.is_disturbed);
        }
        let place = self
            .runner
            .as_ref()
            .map_or("this machine".to_owned(), |runner| format!("`{runner}`"));
        report.notes.push(format!(
            "predictions are for the model of {}; measurements are from {place}",
            report.regions[0].region.cpu
        ));
        if is_disturbed {
            report.notes.push(
                "other work shared the core, so the measurements are likely too high".to_owned(),
            );
        }
        Ok(())
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
