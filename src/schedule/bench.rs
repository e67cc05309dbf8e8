//! Ranks whole files by the user's own build and benchmark.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use portwise_toolchain::{Folder, Limits, run};

use crate::control::Control;
use crate::error::{Error, Result};

/// Names the file that the command is to build and time.
const VARIABLE: &str = "PORTWISE_CANDIDATE";
const ROUNDS: usize = 5;
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// The position of the file with the lowest figure, and a note on it. The first wins a tie.
/// None if not one round was finished before an interruption.
pub fn race(
    command: &str,
    name: &Path,
    texts: &[&[u8]],
    control: &Control,
) -> Result<Option<(usize, String)>> {
    let folder = Folder::new().map_err(|error| Error::new(format!("--bench: {error}")))?;
    let write = |(number, text)| -> std::io::Result<PathBuf> {
        let own = folder.path().join(usize::to_string(&number));
        let path = own.join(name.file_name().unwrap_or_default());
        fs::create_dir(own)
            .and_then(|()| fs::write(&path, text))
            .map(|()| path)
    };
    let paths: std::io::Result<Vec<_>> = texts.iter().enumerate().map(write).collect();
    let paths = paths.map_err(|error| Error::new(format!("--bench: {error}")))?;
    let mut ratios = vec![Vec::new(); paths.len()];
    'rounds: for round in 0..ROUNDS {
        let mut figures = vec![0.0; paths.len()];
        // Each round starts with another file, so that drift favours none.
        for position in (0..paths.len()).map(|it| (it + round) % paths.len()) {
            if control.is_cancelled() {
                break 'rounds;
            }
            figures[position] = figure(command, &paths[position])?;
        }
        for (ratios, figure) in ratios.iter_mut().zip(&figures) {
            ratios.push(figure / figures[0]);
        }
    }
    let rounds = ratios[0].len();
    let median = |ratios: &mut Vec<f64>| {
        ratios.sort_by(f64::total_cmp);
        ratios.get(rounds / 2).copied()
    };
    let medians: Option<Vec<f64>> = ratios.iter_mut().map(median).collect();
    let best = medians.and_then(|it| {
        it.into_iter()
            .enumerate()
            .min_by(|a, b| a.1.total_cmp(&b.1))
    });
    Ok(best.map(|(winner, ratio)| {
        let note = match winner {
            0 => format!("no schedule beat the input in {rounds} rounds of --bench"),
            _ => format!(
                "--bench measured {ratio:.3} of the input's figure, the median of {rounds} rounds"
            ),
        };
        (winner, note)
    }))
}

/// The last number that the command prints.
fn figure(script: &str, candidate: &Path) -> Result<f64> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env(VARIABLE, candidate);
    let finished = run(&command, None, Limits::time(TIME_LIMIT).with_terminal())
        .map_err(|error| Error::new(format!("--bench: {error}")))?;
    if !finished.is_success() {
        return Err(Error::new(format!(
            "--bench: the command failed: {}",
            finished.complaint()
        )));
    }
    let last = finished
        .stdout
        .split_whitespace()
        .rev()
        .find_map(|it| it.parse::<f64>().ok());
    last.filter(|it| it.is_finite() && *it > 0.0)
        .ok_or_else(|| {
            let help =
                format!("it should build the file in ${VARIABLE}, run it, and print its time last");
            Error::new("--bench: the command printed no number above zero").help(help)
        })
}
