//! Several regions, or several cores, in one table.

use super::{figure, heading, hint, notes, sections, whereabouts};
use crate::style::{self, count, paragraph, printable, shorten};
use crate::{Align, Cell, Prediction, Table};

/// One region, with a column for each core.
pub(super) fn cores(cores: &[Prediction]) -> String {
    let Some(first) = cores.first() else {
        return String::new();
    };
    let names = cores
        .iter()
        .map(|each| (each.region.cpu.as_str(), Align::Right));
    let mut table = Table::new([("", Align::Left)].into_iter().chain(names)).indented(2);
    let mut row = |label: &str, row_style, value: fn(&Prediction) -> f64| {
        let figures = cores.iter().map(|each| figure(value(each)));
        let cells = [label.to_owned()].into_iter().chain(figures);
        table.row(cells.map(|text| Cell::styled(row_style, text)));
    };
    row("cycles", style::GOOD, |each| each.cycles);
    row("port bound", style::PLAIN, |each| each.bounds.ports);
    row("front-end bound", style::PLAIN, |each| {
        each.bounds.front_end
    });
    row("latency bound", style::PLAIN, |each| each.bounds.latency);

    let width = cores
        .iter()
        .map(|each| each.region.cpu.len())
        .max()
        .unwrap_or(0);
    let bottleneck = |each: &Prediction| {
        let label = format!("  {:width$}  ", printable(&each.region.cpu));
        paragraph(&label, style::PLAIN, &each.bottleneck)
    };
    let name = shorten(&printable(&first.region.name), 60);
    sections([
        heading(&format!("{name}:"), "predicted cycles per iteration") + &table.to_string(),
        heading("Bottleneck", "on each core") + &cores.iter().map(bottleneck).collect::<String>(),
        super::labelled("Region", &whereabouts(&first.region)) + &notes(&first.notes),
    ])
}

/// A row for each region, with a column of cycles for each core.
pub(super) fn regions(regions: &[Vec<Prediction>]) -> String {
    let cpus = cpus(regions);
    let firsts = || regions.iter().filter_map(|cores| cores.first());
    let Some(example) = firsts().max_by_key(|each| each.region.instructions) else {
        return String::new();
    };
    let mut columns = vec![
        ("function", Align::Left),
        ("loop", Align::Left),
        ("line", Align::Right),
        ("size", Align::Right),
    ];
    columns.extend(cpus.iter().map(|&cpu| (cpu, Align::Right)));
    if cpus.len() == 1 {
        columns.push(("highest bound", Align::Left));
    }
    let mut table = Table::new(columns).indented(2);
    for cores in regions.iter().filter(|cores| !cores.is_empty()) {
        table.row(row(cores, &cpus));
    }
    let title = format!("{}:", count(regions.len(), "region"));
    let mut text = heading(&title, "predicted cycles per iteration") + &table.to_string();
    if firsts().any(|each| !each.notes.is_empty()) {
        text += &hint("  * rests on an assumption, which the region's own report states");
    }
    let pick = format!(
        "Pick one with --symbol or --loop, as in `--loop {}`, or see them all with --full.",
        shell_word(&shorten(&example.region.name, 80))
    );
    text + "\n" + &paragraph("", style::PLAIN, &pick)
}

/// The cores in the order first met. A core may lack a region's instructions, and so the region.
fn cpus(regions: &[Vec<Prediction>]) -> Vec<&str> {
    let mut cpus = Vec::new();
    for each in regions.iter().flatten() {
        if !cpus.contains(&each.region.cpu.as_str()) {
            cpus.push(&each.region.cpu);
        }
    }
    cpus
}

fn row(cores: &[Prediction], cpus: &[&str]) -> Vec<Cell> {
    let region = &cores[0].region;
    let mut cells = vec![
        region.symbol.as_deref().unwrap_or_default().into(),
        region.name.as_str().into(),
        region
            .line
            .map(|line| line.to_string())
            .unwrap_or_default()
            .into(),
        region.instructions.to_string().into(),
    ];
    cells.extend(cpus.iter().map(
        |&cpu| match cores.iter().find(|each| each.region.cpu == cpu) {
            Some(each) => {
                let mark = if each.notes.is_empty() { "" } else { "* " };
                Cell::styled(style::GOOD, format!("{mark}{}", figure(each.cycles)))
            }
            None => "-".into(),
        },
    ));
    let bounds = cores[0].bounds;
    let highest = bounds.highest();
    let name = match highest {
        _ if highest == bounds.latency => "latency",
        _ if highest == bounds.ports => "ports",
        _ => "front end",
    };
    cells.push(format!("{name} {}", figure(highest)).into());
    cells
}

/// `word` as a shell would need it written.
fn shell_word(word: &str) -> String {
    let is_safe =
        |character: char| character.is_ascii_alphanumeric() || "._-+:@/".contains(character);
    if word.chars().all(is_safe) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
