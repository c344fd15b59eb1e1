//! `quadrat evaluate`

use std::path::PathBuf;

use clap::Args;

use super::data::{Data, Part};
use super::{Outcome, console, values};
use crate::output::Outputs;

const EXAMPLES: &str = "\
Examples:
  quadrat evaluate --image imagery --mask labels --split split.geojson --part test \\
                   --prediction map.tif --map scores.png
  quadrat evaluate --config quadrat.toml --labels height --prediction maps --holds values --json
  quadrat evaluate --config quadrat.toml --prediction crowns.gpkg --min-score 0.5";

/// Score a predicted map or predicted objects against the labels, with 95% intervals
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Evaluate {
    #[command(flatten)]
    settings: crate::Evaluate,
    #[command(flatten)]
    part: Part,
    /// Replace classes of the labels
    #[arg(long, value_name = "FROM=TO", value_delimiter = ',', value_parser = values::remapped, allow_hyphen_values = true)]
    remap: Vec<(i64, i64)>,
    /// Draw the score of each cell as a PNG map
    #[arg(long, value_name = "FILE", value_parser = values::png)]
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

impl Evaluate {
    pub(super) fn run(self) -> Outcome {
        let outputs = Outputs::begin([self.map.as_ref()], self.force)?;
        let dataset = self.part.open(&self.data, &outputs)?;
        let settings = self.settings.remap(self.remap);
        let evaluation = settings.run_for(&dataset, self.map.as_deref())?;
        outputs.finish([self.map.map(|_| evaluation.to_png()).transpose()?])?;
        console::warn(&evaluation.warnings);
        console::report(&evaluation, self.json)
    }
}
