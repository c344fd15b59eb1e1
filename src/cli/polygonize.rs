//! `quadrat polygonize`

use clap::Args;

use super::{Outcome, console};

const EXAMPLES: &str = "\
Examples:
  quadrat polygonize cover.tif -o cover.gpkg --class-names 1=water,2=forest
  quadrat polygonize scores.zarr -o buildings.parquet --ignore 0 --min-area 10m2 --simplify 0.5m";

/// Write a polygon for each region of one class in a map
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Polygonize {
    #[command(flatten)]
    settings: crate::Polygonize,
    /// The names of the classes from 0, or each as CLASS=NAME
    #[arg(long, value_name = "NAME", value_delimiter = ',', allow_hyphen_values = true)]
    class_names: Vec<String>,
    /// Sign in to `planetary-computer`, or to `earthdata` with the token in EARTHDATA_TOKEN
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    sign_in: Vec<crate::Service>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Polygonize {
    pub(super) fn run(self) -> Outcome {
        let mut class = -1i64;
        let names = self.class_names.iter().map(|text| {
            let numbered =
                text.split_once('=').and_then(|(own, name)| Some((own.parse().ok()?, name)));
            let name;
            (class, name) = numbered.unwrap_or((class.saturating_add(1), text));
            (class, name)
        });
        let remote = crate::Remote { sign_in: self.sign_in, ..Default::default() };
        let made = self.settings.class_names(names).remote(remote).run()?;
        console::warn(&made.warnings);
        console::report(&made, self.json)
    }
}
