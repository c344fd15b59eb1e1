//! `quadrat audit`

use std::path::{Path, PathBuf};

use clap::Args;

use super::data::Data;
use super::{Failure, Outcome, console, values};
use crate::dataset::{Config, Layer, Overlap};
use crate::error::{error, suggestion};
use crate::output::Outputs;
use crate::split::{self, Split};

const EXAMPLES: &str = "\
Examples:
  quadrat audit --config quadrat.toml --split split.geojson
  quadrat audit --part train=chips/train --part test=chips/test --map leaks.png";

/// Check that parts share no ground, and exit with 1 if they do
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("image", |image| image.required_unless_present("part")))]
pub(super) struct Audit {
    /// The split to check, over the data
    #[arg(long, value_name = "FILE", required_unless_present = "part")]
    split: Option<PathBuf>,
    /// A folder of georeferenced chips; give two or more
    #[arg(long, value_name = "NAME=DIR", value_parser = values::named, conflicts_with_all = ["split", "Data"])]
    part: Vec<(String, String)>,
    /// The masks of a part's chips, for the balance of classes
    #[arg(long, value_name = "NAME=DIR", value_parser = values::named, requires = "part")]
    part_mask: Vec<(String, String)>,
    /// Draw the parts, and what they share, as a PNG map
    #[arg(long, value_name = "FILE", value_parser = values::png)]
    map: Option<PathBuf>,
    /// Replace an existing map
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

impl Audit {
    pub(super) fn run(self) -> Outcome {
        let outputs = Outputs::begin([self.map.as_ref()], self.force)?;
        let is_stray = |mask: &&(String, String)| self.part.iter().all(|part| part.0 != mask.0);
        if let Some((name, _)) = self.part_mask.iter().find(is_stray) {
            let advice = suggestion(name, self.part.iter().map(|part| part.0.as_str()));
            return Err(error!(Config, "--part-mask names no part `{name}`; {advice}").into());
        }
        let audit = match &self.split {
            Some(path) => {
                let dataset = self.data.open_for(outputs.targets(), &[&self.split])?;
                Split::load(path, &dataset).map_err(Failure::InFile)?.audit()?
            }
            None => {
                let parts = self.part.iter().map(|(name, at)| Ok((name, self.chips(name, at)?)));
                split::Audit::of(parts.collect::<Outcome<Vec<_>>>()?)?
            }
        };
        outputs.finish([self.map.as_ref().map(|_| audit.to_png()).transpose()?])?;
        console::report(&audit, self.json)?;
        if audit.has_leak { Err(Failure::Reported) } else { Ok(()) }
    }

    /// A folder that has `image` and `mask` inside, as `quadrat sample` writes them, is two layers.
    fn chips(&self, name: &str, folder: &str) -> Outcome<crate::Dataset> {
        let inside = |layer: &str| Some(Path::new(folder).join(layer)).filter(|path| path.is_dir());
        let given =
            self.part_mask.iter().find(|mask| mask.0 == name).map(|mask| PathBuf::from(&mask.1));
        // Only footprints matter, and one band is what all chips have.
        let image = Layer::image([inside("image").unwrap_or(folder.into())]).bands([1]);
        let config = Config::new().overlap(Overlap::Separate).layer("image", image);
        let config = given
            .or(inside("image").and(inside("mask")))
            .map_or(config.clone(), |masks| config.layer("mask", Layer::mask([masks])));
        let dataset = config.open().map_err(|error| error.at(format_args!("part `{name}`")))?;
        dataset.keep_inputs_from(&self.map)?;
        console::warn(dataset.warnings());
        Ok(dataset)
    }
}
