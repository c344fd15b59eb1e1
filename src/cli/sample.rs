//! `quadrat sample`

use std::path::PathBuf;

use clap::Args;

use super::data::Data;
use super::sampling::Sampling;
use super::{Outcome, console, values};
use crate::chips::{ChipFormat, Chips};
use crate::error::error;
use crate::output::{Output, Outputs, resolved};
use crate::parse::text::counted;

/// The samples on a preview sheet.
const PREVIEWED: usize = 16;

const EXAMPLES: &str = "\
Examples:
  quadrat sample --image imagery --mask labels --size 256 --count 100 -o chips --preview chips.png
  quadrat sample --config quadrat.toml --split split.geojson --part val --sampler grid -o val";

/// Write windows as files
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Sample {
    /// The folder for LAYER/NNNNNN.tif and windows.csv
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// `tif` or `npy` [default: tif, and npy for volumes or --elastic]
    #[arg(long)]
    format: Option<ChipFormat>,
    /// Also draw the first samples as a PNG sheet
    #[arg(long, value_name = "FILE", value_parser = values::png)]
    preview: Option<PathBuf>,
    /// Replace existing outputs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    sampling: Sampling,
}

impl Sample {
    pub(super) fn run(self) -> Outcome {
        Output::check(&self.output, self.force)?;
        // A sheet inside the folder can only follow it; any other must be sure of its place first.
        let is_inside = |path: &&PathBuf| resolved(path).starts_with(resolved(&self.output));
        let inside = self.preview.as_ref().filter(is_inside);
        let beside = self.preview.as_ref().filter(|path| !is_inside(path));
        if inside.is_some_and(|path| resolved(path) == resolved(&self.output)) {
            let message = "--preview and --output name one path; give each its own name";
            return Err(error!(Config, "{message}").into());
        }
        let outputs = Outputs::begin([beside], self.force)?;
        let targets = outputs.targets().chain([self.output.as_path()]);
        let dataset = self.data.open_for(targets, &[&self.sampling.part.split])?;
        let loader = self.sampling.loader(&dataset, 1, true)?;
        let sheet = self.preview.as_ref().map(|_| loader.preview(PREVIEWED)).transpose()?;
        let chips = Chips { format: self.format, force: self.force };
        let count = chips.write(&loader, &self.output)?;
        match (inside, sheet) {
            (Some(path), Some(sheet)) => Output::write(path, self.force, &sheet)?,
            (_, sheet) => outputs.finish([sheet])?,
        }
        let samples = counted(count as usize, "sample");
        console::print(format_args!("Wrote {samples} to {}.", self.output.display()))
    }
}
