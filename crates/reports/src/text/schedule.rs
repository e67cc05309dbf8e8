use super::{bounds, change, figure, headline, labelled, notes, sections, whereabouts};
use crate::{Regions, Report, Schedule, style};

impl Report for Regions<Schedule> {
    fn text(&self) -> String {
        sections(self.regions.iter().map(describe))
    }
}

fn describe(schedule: &Schedule) -> String {
    let region = &schedule.region;
    let (before, after) = (schedule.cycles_before, schedule.cycles_after);
    let answer = format!("{} -> {} cycles", figure(before), figure(after));
    let answer_style = if after < before {
        style::GOOD
    } else {
        style::STRONG
    };
    let change = change(before, after);
    let rest = format!(" per iteration ({change}), predicted for {}", region.cpu);
    let mut text = headline(region, answer_style, &answer, &rest);
    if let Some(measured) = schedule.measured {
        let [before, after] = [measured.cycles_before, measured.cycles_after].map(figure);
        let ratio = measured.ratio;
        let line = format!("{before} -> {after} cycles on hardware, a ratio of {ratio:.3}");
        text += &labelled("Measured", &line);
    }
    text += &labelled("Verified", schedule.verdict());
    text += &labelled("Limit", &schedule.limit);
    text += &labelled("Bounds", &bounds(&schedule.bounds));
    let idle = |(port, slots): &(String, f64)| format!("{port}={slots:.1}");
    let idle: Vec<_> = schedule.idle_slots.0.iter().map(idle).collect();
    text += &labelled("Idle slots", &idle.join(" "));
    let size = format!(
        "{}; {} after",
        whereabouts(region),
        schedule.instructions_after
    );
    text += &labelled("Region", &size);
    if let Some(output) = &schedule.output {
        text += &labelled("Written to", output);
    }
    text + &notes(&schedule.notes)
}

impl Schedule {
    pub(crate) fn verdict(&self) -> &'static str {
        if self.verified {
            "equivalent to the input"
        } else {
            "no"
        }
    }
}
