//! `portwise model check`

use std::collections::BTreeMap;
use std::path::PathBuf;

use portwise_models::x86::table::{self, Difference};
use portwise_reports::{Align, Report, Table, style};
use serde::Serialize;

use super::table_error;
use crate::arguments::FormatArgs;
use crate::error::{Error, Result};
use crate::input;
use crate::output::{Outcome, Status};

/// A model passes if this percentage of its forms agree, and it explains the others.
const REQUIRED_PERCENT: f64 = 98.0;
const FORMS_SHOWN: usize = 3;

/// Compare a model's µops, ports and latencies with the measurements of uops.info
///
/// Exits with 1 unless 98% of the covered forms agree and the model explains the rest.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name from `portwise model list`, `native`, or the path of a model file
    cpu: String,

    /// uops.info's instructions.xml, or one core's measurements as JSON lines
    table: PathBuf,

    /// The architecture in instructions.xml, such as HSW [default: the model's]
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,

    /// List every difference, those in decoding too, and the forms that are not covered
    #[arg(long, help_heading = "Output")]
    full: bool,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Serialize)]
struct Checked {
    cpu: String,
    forms: usize,
    covered: usize,
    agree: usize,
    agreement_percent: f64,
    /// Of those that agree, how many do so only with a bound.
    within_bounds: usize,
    unexplained: usize,
    differences: Vec<Difference>,
    front_end_differences: Vec<Difference>,
    missing: Vec<String>,
    #[serde(skip)]
    in_full: bool,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let model = input::model(&args.cpu)?;
    let own_names = std::iter::once(model.name()).chain(model.aliases().iter().copied());
    let names: Vec<&str> = args
        .arch
        .as_deref()
        .map_or_else(|| own_names.collect(), |name| vec![name]);
    let check = table::Table::read(&args.table, &names)
        .and_then(|table| table::check(&model, &table))
        .map_err(|error| table_error(&args.table, &error))?;
    if check.covered == 0 {
        return Err(Error::in_file(
            &args.table,
            format!("the {} model covers none of its forms", model.name()),
        ));
    }
    let agree = check.covered - check.differences.len();
    let report = Checked {
        cpu: model.name().to_owned(),
        forms: check.forms,
        covered: check.covered,
        agree,
        agreement_percent: 100.0 * agree as f64 / check.covered as f64,
        within_bounds: check.within_bounds,
        unexplained: check
            .differences
            .iter()
            .filter(|each| each.explanation.is_none())
            .count(),
        differences: check.differences,
        front_end_differences: check.front_end_differences,
        missing: check.missing,
        in_full: args.full,
    };
    let status = if report.passes() {
        Status::Done
    } else {
        Status::Failed
    };
    Ok(args.format.outcome(&report).with_status(status))
}

impl Checked {
    fn passes(&self) -> bool {
        self.agreement_percent >= REQUIRED_PERCENT && self.unexplained == 0
    }

    fn by_family(&self, differences: &[Difference], explains: bool) -> String {
        let mut families: BTreeMap<(bool, &str), Vec<&Difference>> = BTreeMap::new();
        for difference in differences {
            let key = (
                explains && difference.explanation.is_some(),
                difference.family.as_str(),
            );
            families.entry(key).or_default().push(difference);
        }
        let mut text = String::new();
        for ((_, family), members) in families {
            let heading = format!(
                "{} ({})",
                style::printable(family),
                style::count(members.len(), "form")
            );
            text += &format!("\n{}\n", style::paint(style::STRONG, heading));
            if explains {
                text += &style::paragraph(
                    "  ",
                    style::PLAIN,
                    members[0]
                        .explanation
                        .as_deref()
                        .unwrap_or("Not explained."),
                );
            }
            let mut table = Table::new([("", Align::Left); 2]).indented(4);
            for member in members.iter().take(if self.in_full {
                usize::MAX
            } else {
                FORMS_SHOWN
            }) {
                let forms = std::iter::once(member.form.as_str()).chain(std::iter::repeat(""));
                let lines =
                    forms
                        .zip(&member.details)
                        .take(if self.in_full { usize::MAX } else { 1 });
                lines.for_each(|(form, detail)| table.row([form, detail]));
            }
            text += &table.to_string();
        }
        text
    }
}

impl Report for Checked {
    fn text(&self) -> String {
        let verdict = style::paint(
            if self.passes() {
                style::GOOD
            } else {
                style::BAD
            },
            format!("{:.2}%", self.agreement_percent),
        );
        let mut text = format!(
            "{}: {verdict} of the covered forms agree on µops, ports and register latency\n",
            style::printable(&self.cpu)
        );
        let mut counts = Table::new([("", Align::Right), ("", Align::Left)]).indented(2);
        for (count, meaning) in [
            (self.forms, "forms are in the table"),
            (self.covered, "are covered by the model"),
            (self.agree, "agree"),
            (
                self.within_bounds,
                "of those only within a bound, where the table has no exact figure",
            ),
            (
                self.front_end_differences.len(),
                "of those differ in issue slots or decoding",
            ),
            (
                self.differences.len(),
                "differ (below: the model against the table)",
            ),
            (self.unexplained, "of those have no explanation"),
        ] {
            counts.row([&count.to_string(), meaning]);
        }
        text += &counts.to_string();
        text += &self.by_family(&self.differences, true);
        if self.in_full {
            text += &format!(
                "\n{}\n",
                style::paint(style::NOTABLE, "Issue slots and decoding")
            );
            text += &self.by_family(&self.front_end_differences, false);
            text += "\n";
            text += &style::paragraph("Not covered: ", style::NOTABLE, &self.missing.join("; "));
        }
        text
    }
}
