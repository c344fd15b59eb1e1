//! `quadrat convert`

use std::path::PathBuf;

use clap::Args;

use super::{Outcome, console};
use crate::write::WriteOptions;

const EXAMPLES: &str = "\
Examples:
  quadrat convert strips.tif -o tiles.tif
  quadrat convert scan.h5/raw -o scan.zarr --block 64 --shard 512 --memory 256MiB";

/// Rewrite a raster or a volume as a cloud-optimised GeoTIFF, as Zarr or as NIfTI
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Convert {
    /// A file, a URL, or an array inside a container
    input: String,
    /// A name that ends in .tif, .zarr, .nii or .nii.gz
    #[arg(short, long)]
    output: PathBuf,
    /// The axes of a Zarr or HDF5 input, such as zyx or zcyx
    #[arg(long)]
    axes: Option<String>,
    /// Sign in to `planetary-computer`, or to `earthdata` with the token in EARTHDATA_TOKEN
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    sign_in: Vec<crate::Service>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Writing")]
    write: WriteOptions,
}

impl Convert {
    pub(super) fn run(self) -> Outcome {
        let remote = crate::Remote { sign_in: self.sign_in, ..Default::default() };
        let convert = crate::Convert::new(self.input, self.output).remote(remote).write(self.write);
        let made = crate::Convert { axes: self.axes, ..convert }.run()?;
        console::warn(&made.warnings);
        console::report(&made, self.json)
    }
}
