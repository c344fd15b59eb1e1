//! Scores a predicted map against labels, with intervals from resampling cells.

mod checks;
mod classes;
mod decoder;
#[cfg(feature = "pictures")]
mod drawing;
mod evaluation;
mod interval;
mod labels;
mod maps;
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
use self::pass::Pass;
pub use self::settings::{Evaluate, Holds, Missing};
use self::units::Units;
use crate::dataset::Dataset;
use crate::error::{Result, bail};

impl Evaluate {
    /// Scores each labelled pixel of a dataset or a part once, within its budget.
    pub fn run(&self, dataset: &Dataset) -> Result<Evaluation> {
        self.run_for(dataset, None)
    }

    /// The same, unless `output` would replace a map.
    pub(crate) fn run_for(&self, dataset: &Dataset, output: Option<&Path>) -> Result<Evaluation> {
        if self.prediction.is_empty() {
            bail!(Config, "`prediction` names no map; give a file, a folder or a glob");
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
