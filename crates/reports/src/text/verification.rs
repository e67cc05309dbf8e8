use super::headline;
use crate::style::{self, paragraph};
use crate::{Regions, Report, Verdict, Verification};

impl Report for Regions<Verification> {
    fn text(&self) -> String {
        self.regions.iter().map(describe).collect()
    }
}

fn describe(verification: &Verification) -> String {
    let (verdict_style, verdict) = match verification.verdict {
        Verdict::Equivalent => (style::GOOD, "equivalent"),
        Verdict::Undecided => (style::NOTABLE, "undecided"),
        Verdict::Different => (style::BAD, "different"),
    };
    let region = &verification.region;
    let size = format!(" ({})", style::count(region.instructions, "instruction"));
    let mut text = headline(region, verdict_style, verdict, &size);
    for line in verification.reason.iter().flat_map(|reason| reason.lines()) {
        text += &paragraph("  ", style::PLAIN, line);
    }
    for location in &verification.locations {
        text += &format!("  {location}\n{}", location.excerpt());
    }
    text
}
