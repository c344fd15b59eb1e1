//! `quadrat evaluate`

use std::path::PathBuf;

use clap::Args;

use super::data::{self, Data};
use super::{Outcome, console};
use crate::evaluate::{Holds, Missing};
use crate::geometry::Length;
use crate::output::Outputs;

const EXAMPLES: &str = "\
Examples:
  quadrat evaluate --image imagery --mask labels --split split.geojson --part test \\
                   --prediction map.tif --map scores.png
  quadrat evaluate --config quadrat.toml --labels height --prediction maps --holds values --json";

/// Score a predicted map against the labels, with 95% intervals
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Evaluate {
    /// The predicted maps: files, folders, globs or URLs
    #[arg(long, value_name = "PATH", num_args = 1.., required = true)]
    prediction: Vec<String>,
    /// A split, of which one part is scored
    #[arg(long, value_name = "FILE", requires = "part")]
    split: Option<PathBuf>,
    /// The part to score
    #[arg(long, value_name = "NAME", requires = "split")]
    part: Option<String>,
    /// The layer that holds the labels [default: the only mask or target]
    #[arg(long, value_name = "LAYER")]
    labels: Option<String>,
    /// What the map holds, where that is in doubt: classes, scores or values
    #[arg(long, value_name = "WHAT")]
    holds: Option<Holds>,
    /// The class of each band of scores [default: 0,1,...]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    classes: Vec<i64>,
    /// One band of scores gives the second class above this [default: 0.5]
    #[arg(long, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Replace classes of the labels
    #[arg(long, value_name = "FROM=TO", value_delimiter = ',', value_parser = remapped, allow_hyphen_values = true)]
    remap: Vec<(i64, i64)>,
    /// Do not score labels of this value
    #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
    ignore: Option<i64>,
    /// Labelled pixels with no prediction: refuse, wrong or skip
    #[arg(long, value_name = "HOW", default_value = "refuse")]
    missing: Missing,
    /// The value of the map's gaps in place of its own, or `none`
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    nodata: Option<String>,
    /// Find the group `date` in the names of maps
    #[arg(long, value_name = "REGEX")]
    date_pattern: Option<String>,
    /// The side of the cells that are resampled [default: as in the split, or as `split` would choose]
    #[arg(long, value_name = "LENGTH")]
    cell_size: Option<Length>,
    /// Draw the score of each cell as a PNG map
    #[arg(long, value_name = "FILE", value_parser = super::names::png)]
    map: Option<PathBuf>,
    /// Replace an existing PNG map
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

fn remapped(text: &str) -> Result<(i64, i64), &'static str> {
    let pair = text.split_once('=');
    let parsed = pair.and_then(|(from, to)| from.trim().parse().ok().zip(to.trim().parse().ok()));
    parsed.ok_or("write it like 10=1")
}

impl Evaluate {
    pub(super) fn run(self) -> Outcome {
        let outputs = Outputs::begin([self.map.as_ref()], self.force)?;
        let mut dataset = self.data.open_for(outputs.targets(), &[&self.split])?;
        if let Some((path, part)) = self.split.zip(self.part) {
            dataset = data::load_split(&path, &dataset)?.part(&part)?;
        }
        let settings = crate::Evaluate {
            prediction: self.prediction,
            labels: self.labels,
            holds: self.holds,
            classes: self.classes,
            threshold: self.threshold,
            remap: self.remap.into_iter().collect(),
            ignore: self.ignore,
            missing: self.missing,
            nodata: self.nodata,
            date_pattern: self.date_pattern,
            cell_size: self.cell_size,
        };
        let evaluation = settings.run_for(&dataset, self.map.as_deref())?;
        outputs.finish([self.map.map(|_| evaluation.to_png()).transpose()?])?;
        console::warn(&evaluation.warnings);
        console::report(&evaluation, self.json)
    }
}
