//! `quadrat suggest`

use std::path::PathBuf;

use clap::Args;

use super::data::{Data, Part};
use super::{Outcome, console, values};
use crate::output::Outputs;

const EXAMPLES: &str = "\
Examples:
  quadrat suggest --image imagery --mask labels --size 256 --plot variogram.png
  quadrat suggest --config quadrat.toml --layer mask --json";

/// Measure how far the ground stays alike, and propose a cell size and a buffer
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Suggest {
    #[command(flatten)]
    settings: crate::Suggest,
    #[command(flatten)]
    part: Part,
    /// Draw the variogram as a PNG
    #[arg(long, value_name = "FILE", value_parser = values::png)]
    plot: Option<PathBuf>,
    /// Replace an existing plot
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

impl Suggest {
    pub(super) fn run(self) -> Outcome {
        let outputs = Outputs::begin([self.plot.as_ref()], self.force)?;
        let dataset = self.part.open(&self.data, &outputs)?;
        let suggestion = self.settings.run(&dataset)?;
        outputs.finish([self.plot.map(|_| suggestion.to_png()).transpose()?])?;
        console::warn(&suggestion.warnings);
        console::report(&suggestion, self.json)
    }
}
