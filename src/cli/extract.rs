//! `quadrat extract`

use std::path::PathBuf;

use clap::Args;

use super::data::{Data, Part};
use super::{Outcome, console, values};
use crate::error::error;
use crate::loader::LoaderOptions;
use crate::output::{Inputs, Output, Outputs};
use crate::parse::text::counted;
use crate::sampler::ListSampler;

/// Enough for the work of handing a batch over not to count.
const BATCH_SIZE: usize = 256;

const EXAMPLES: &str = "\
Examples:
  quadrat extract --image dem.tif --places plots.gpkg --id-field plot -o heights.csv
  quadrat extract --image scenes --preset landsat-c2 --dates all --places plots.csv -o series.csv";

/// Write the values at points as a table
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Extract {
    /// The CSV file, which gets a row for each place and date
    #[arg(short, long, value_name = "FILE", value_parser = values::csv)]
    output: PathBuf,
    /// Write the numbers that the files store, without their scale and offset
    #[arg(long)]
    stored: bool,
    /// Replace an existing output
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    data: Data,
    #[command(flatten, next_help_heading = "Places")]
    list: ListSampler,
}

impl Extract {
    pub(super) fn run(self) -> Outcome {
        let Some(places) = &self.list.places else {
            return Err(
                error!(Config, "there are no places; give a file of them to --places").into()
            );
        };
        Output::check(&self.output, self.force)?;
        Inputs::new([places]).keep_from(&self.output)?;
        let dataset =
            self.part.open(&self.data, &Outputs::begin([Some(&self.output)], self.force)?)?;
        let sampler = self.list.clone().size(1).build(&dataset)?;
        console::warn(sampler.warnings());
        let options = LoaderOptions::new().batch_size(BATCH_SIZE).valid(true).cast(!self.stored);
        let count = options.build(&sampler)?.write_table(&self.output, self.force)?;
        let places = counted(count as usize, "place");
        console::print(format_args!("Wrote the values at {places} to {}.", self.output.display()))
    }
}
