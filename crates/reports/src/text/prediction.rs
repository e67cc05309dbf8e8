use super::{bounds, figure, headline, labelled, notes, sections, whereabouts};
use crate::{Prediction, Regions, Report, style};

impl Report for Regions<Prediction> {
    fn text(&self) -> String {
        sections(self.regions.iter().map(answer))
    }
}

fn answer(prediction: &Prediction) -> String {
    let region = &prediction.region;
    let cycles = format!("{} cycles", figure(prediction.cycles));
    let rest = format!(" per iteration, predicted for {}", region.cpu);
    headline(region, style::STRONG, &cycles, &rest)
        + &labelled("Bottleneck", &prediction.bottleneck)
        + &labelled("Bounds", &bounds(&prediction.bounds))
        + &labelled("Region", &whereabouts(region))
        + &notes(&prediction.notes)
}
