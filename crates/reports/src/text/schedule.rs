use super::{bounds, figure, headline, labelled, notes, sections, whereabouts};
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
    let (answer_style, change) = if figure(before) == figure(after) {
        (style::STRONG, "no gain".to_owned())
    } else {
        let answer_style = if after < before {
            style::GOOD
        } else {
            style::BAD
        };
        (
            answer_style,
            format!("{:+.1}%", (after / before - 1.0) * 100.0),
        )
    };
    let rest = format!(" per iteration ({change}), predicted for {}", region.cpu);
    let mut text = headline(region, answer_style, &answer, &rest);
    if let Some(measured) = schedule.measured {
        let [before, after] = [measured.cycles_before, measured.cycles_after].map(figure);
        let ratio = measured.ratio;
        let line = format!("{before} -> {after} cycles on hardware, a ratio of {ratio:.3}");
        text += &labelled("Measured", &line);
    }
    let verified = if schedule.verified {
        "equivalent to the input"
    } else {
        "no"
    };
    text += &labelled("Verified", verified);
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
