//! `quadrat stitch`

use std::path::PathBuf;

use clap::Args;

use super::{Outcome, console};
use crate::dataset::Layer;
use crate::write::{Blend, StitchOptions, WriteOptions};

const EXAMPLES: &str = "\
Examples:
  quadrat stitch predictions -o map.tif
  quadrat stitch scores -o classes.tif --classes --crs EPSG:32615
  quadrat stitch predictions -o 'maps/{date}.tif' --pattern '_(?P<date>\\d{8})'";

/// Blend georeferenced chips into a map
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Stitch {
    /// The chips: folders, files or globs
    #[arg(value_name = "DIR", required = true)]
    chips: Vec<String>,
    /// A name that ends in .tif, .zarr, .nii or .nii.gz, or a folder for a map of each grid and date
    #[arg(short, long)]
    output: PathBuf,
    /// `smooth`, `average` or `crop` [default: smooth, but crop for one band of whole numbers]
    #[arg(long)]
    blend: Option<Blend>,
    /// Write the number of the highest band, with a colour table, in place of the values
    #[arg(long)]
    classes: bool,
    /// With --classes, the score of a single band above which it gives class 1; 0 suits logits
    /// [default: 0.5, for scores from 0 to 1]
    #[arg(long, allow_hyphen_values = true)]
    threshold: Option<f64>,
    /// The map's nodata value [default: that of the chips]
    #[arg(long, allow_hyphen_values = true)]
    nodata: Option<f64>,
    /// Bring all chips to one grid in this CRS
    #[arg(long)]
    crs: Option<String>,
    /// Find the group `date` in the names of chips
    #[arg(long, value_name = "REGEX")]
    pattern: Option<String>,
    /// Skip the maps that exist, if they were made of the same chips with the same settings
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Writing")]
    write: WriteOptions,
}

impl Stitch {
    pub(super) fn run(self) -> Outcome {
        let Self { blend, classes, threshold, nodata, resume, pattern, write, .. } = self;
        let options = StitchOptions {
            blend,
            classes,
            threshold,
            nodata,
            resume,
            write,
            ..StitchOptions::new()
        };
        let chips = Layer { pattern, ..Layer::image(&self.chips) };
        let made = options.stitch_chips(chips, self.crs.as_deref(), &self.output)?;
        console::warn(&made.warnings);
        console::report(&made, self.json)
    }
}
