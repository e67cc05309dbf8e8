//! The checks of a built kernel as a whole: its results, and its independence from the secret.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use portwise_hardware::Build;
use portwise_kernels::{Interface, Vector};
use portwise_reports::Location;
use rayon::prelude::*;

use super::build::{Built, Plan};
use super::harness::Harness;
use crate::control::{Control, Event};
use crate::error::{Error, Result};

/// What [`Built::check`] runs beside the built-in test vectors, and where.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// How many random vectors to run, with results from plain arithmetic.
    pub fresh: u32,
    /// Chooses the random vectors.
    pub seed: u64,
    /// The user's own.
    pub vectors: Option<Vectors>,
    /// A shell command that runs the code elsewhere, such as `ssh board`.
    pub runner: Option<String>,
}

/// Inputs and their right results, from [`Plan::read_vectors`].
#[derive(Clone, Debug)]
pub struct Vectors(Vec<Vector>);

/// What a kernel's checks come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Soundness {
    /// Every vector is right, no branch or address depends on the secret, and it is cleared.
    Sound,
    /// A vector is wrong, or the secret leaks.
    Faulty,
    /// Every vector is right, but the secret could not be followed to the end.
    Undecided,
}

impl Plan {
    /// Reads a file with a scalar, a point and a result in hex on each line.
    pub fn read_vectors(&self, path: &Path) -> Result<Vectors> {
        read_vectors(path, self.definition.interface).map(Vectors)
    }
}

impl Built {
    /// Compiles the kernel, runs test vectors, follows the secret through it and times it.
    /// Each check is added to the report.
    pub fn check(&mut self, options: &CheckOptions, control: &Control) -> Result<Soundness> {
        let (entry, interface) = (self.definition.entry_point(), self.definition.interface);
        let folder = portwise_toolchain::Folder::new()?;
        self.write(folder.path())?;
        let harness = Harness {
            build: Build::folder(folder.path(), self.definition.architecture)?,
            runner: options.runner.clone(),
            control,
        };
        let checks = &mut self.report.checks;
        if let Some(Vectors(given)) = &options.vectors {
            checks.push(harness.check(&entry, interface, "given", given)?);
        }
        let companions = interface.companions.iter();
        let companions =
            companions.map(|each| (format!("{entry}{}", each.suffix), &each.interface));
        for (function, interface) in [(entry.clone(), interface)].into_iter().chain(companions) {
            checks.push(harness.check(
                &function,
                interface,
                "built-in",
                &interface.known_vectors(),
            )?);
            if options.fresh > 0 {
                let vectors = fresh_vectors(interface, options, control);
                checks.push(harness.check(&function, interface, "fresh", &vectors)?);
            }
        }
        let are_vectors_right = checks.iter().all(|check| check.passed);
        let soundness = harness.follow_secret(&entry, interface, checks)?;
        harness.time(self, interface)?;
        Ok(match are_vectors_right {
            true => soundness,
            false => Soundness::Faulty,
        })
    }
}

fn fresh_vectors(interface: &Interface, options: &CheckOptions, control: &Control) -> Vec<Vector> {
    let begun = AtomicU32::new(0);
    let vector = |index: u32| {
        let done = begun.fetch_add(1, Ordering::Relaxed);
        control.tell(Event::Progress(f64::from(done) / f64::from(options.fresh)));
        interface.fresh_vector(options.seed.rotate_left(32) ^ u64::from(index))
    };
    control.task("computing vectors", || {
        (0..options.fresh).into_par_iter().map(vector).collect()
    })
}

fn read_vectors(path: &Path, interface: &Interface) -> Result<Vec<Vector>> {
    let bytes =
        fs::read(path).map_err(|error| Error::in_file(path, format!("cannot read: {error}")))?;
    let text = portwise_toolchain::decode(&bytes).with_line_feeds();
    let sizes = [
        interface.scalar_bytes,
        interface.point_bytes,
        interface.result_bytes,
    ];
    let parse = |(number, line): (u32, &str)| {
        let is_sized =
            |each: &Vector| [&each.scalar, &each.point, &each.result].map(Vec::len) == sizes;
        Vector::parse(line).filter(is_sized).ok_or_else(|| {
            let location = Location {
                file: path.display().to_string(),
                line: Some(number),
                text: Some(line.to_owned()),
            };
            let [scalar, point, result] = sizes;
            let cause = format!("expected a scalar, a point and a result in hex, of {scalar}, {point} and {result} bytes");
            Error::located(Some(location), cause)
        })
    };
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let lines = lines.filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
    let vectors: Vec<_> = lines.map(parse).collect::<Result<_>>()?;
    if vectors.is_empty() {
        return Err(Error::in_file(path, "there are no vectors in it"));
    }
    Ok(vectors)
}
