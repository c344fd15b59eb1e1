//! Scores a predicted map or predicted objects against labels, with intervals from resampling cells.

mod checks;
mod classes;
mod decoder;
#[cfg(feature = "pictures")]
mod drawing;
mod evaluation;
mod interval;
mod labels;
mod maps;
mod objects;
mod pass;
mod settings;
mod totals;
mod units;
mod values;

use std::path::Path;

pub use self::classes::ClassScores;
use self::decoder::Decoder;
pub use self::evaluation::Evaluation;
pub use self::interval::Score;
use self::labels::Labels;
use self::maps::Maps;
pub use self::objects::{ObjectClassScores, ObjectScores};
use self::objects::{ObjectPass, find_layers};
use self::pass::Pass;
pub use self::settings::{Compare, Evaluate, Holds, Missing};
use self::units::Units;
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::output::Inputs;
use crate::storage::Address;

impl Evaluate {
    /// Scores each labelled pixel of a dataset or a part once, within its budget. If the
    /// prediction is vectors, it scores each object once, and holds them all in memory.
    pub fn run(&self, dataset: &Dataset) -> Result<Evaluation> {
        self.run_for(dataset, None)
    }

    /// The same, unless `output` would replace a map.
    pub(crate) fn run_for(&self, dataset: &Dataset, output: Option<&Path>) -> Result<Evaluation> {
        if self.prediction.is_empty() {
            bail!(Config, "`prediction` names no map; give a file, a folder or a glob");
        }
        let layers = find_layers(dataset, self)?;
        self.check(!layers.is_empty())?;
        if !layers.is_empty() {
            let inputs = Inputs::new(layers.iter().filter_map(Address::path));
            output.into_iter().try_for_each(|output| inputs.keep_from(output))?;
            return Evaluation::of_objects(
                dataset,
                self,
                &ObjectPass::new(dataset, self, &layers)?,
            );
        }
        let labels = Labels::new(dataset, self)?;
        let maps = Maps::open(dataset, self)?;
        output.into_iter().try_for_each(|output| maps.refuse_to_replace(output))?;
        let decoder = Decoder::new(self, &labels, (maps.format, maps.scaling()?), &maps.title)?;
        let units = Units::new(dataset, self.cell_size)?;
        let pass = Pass { dataset, settings: self, labels, maps, decoder, units };
        let totals = pass.run()?;
        pass.check(&totals)?;
        Evaluation::new(&pass, &totals)
    }
}
