//! Scores a predicted map against labels, with intervals from resampling cells.

mod classes;
mod doubts;
#[cfg(feature = "pictures")]
mod drawing;
mod evaluation;
mod holds;
mod interval;
mod labels;
mod maps;
mod pass;
mod totals;
mod units;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::evaluation::{ClassScores, Evaluation};
pub use self::holds::Holds;
pub use self::interval::Score;
use self::labels::Labels;
use self::maps::Maps;
use self::pass::Pass;
use self::units::Units;
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::Length;
use crate::parse::setting::{self, keywords, setters, text_setters};

keywords! {
    /// What becomes of labelled pixels for which the map has no prediction.
    Missing {
        /// They are an error.
        Refuse = "refuse",
        /// They count as wrong. This applies to classes only.
        Wrong = "wrong",
        /// They are left out, which flatters a map that has gaps where it is unsure.
        Skip = "skip",
    }
}

/// The settings of an [`Evaluation`].
///
/// ```
/// # let data = quadrat::Config::load("data/quadrat.toml")?.open()?;
/// let split = quadrat::Splitter::cells("70,15,15".parse()?).size(32).split(&data)?;
/// let scores = quadrat::Evaluate::new(["data/mask"]).run(&split.part("test")?)?;
/// assert_eq!(scores.accuracy.map(|accuracy| accuracy.value), Some(1.0));
/// # Ok::<(), quadrat::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evaluate {
    #[serde(deserialize_with = "setting::texts")]
    pub(crate) prediction: Vec<String>,
    pub(crate) labels: Option<String>,
    pub(crate) holds: Option<Holds>,
    pub(crate) classes: Vec<i64>,
    pub(crate) threshold: Option<f64>,
    pub(crate) remap: BTreeMap<i64, i64>,
    pub(crate) ignore: Option<i64>,
    pub(crate) missing: Missing,
    #[serde(deserialize_with = "setting::some_text")]
    pub(crate) nodata: Option<String>,
    pub(crate) date_pattern: Option<String>,
    pub(crate) cell_size: Option<Length>,
}

impl Default for Evaluate {
    fn default() -> Self {
        Self {
            prediction: Vec::new(),
            labels: None,
            holds: None,
            classes: Vec::new(),
            threshold: None,
            remap: BTreeMap::new(),
            ignore: None,
            missing: Missing::Refuse,
            nodata: None,
            date_pattern: None,
            cell_size: None,
        }
    }
}

impl Evaluate {
    /// For the maps in these files, folders, globs or URLs, on any grid.
    pub fn new(prediction: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = prediction.into_iter().map(|path| path.as_ref().to_string_lossy().into());
        Self { prediction: paths.collect(), ..Self::default() }
    }

    text_setters! {
        /// The layer that holds the labels. By default it is the only mask or target.
        labels: String,
        /// A regular expression whose group `date` finds the date in a map's name. Maps that are
        /// named as a [`Stitcher`](crate::Stitcher) names them need none.
        date_pattern: String,
    }

    setters! {
        /// What the map's numbers are. It is needed only where they could be read in two ways.
        holds: Holds,
        /// The class of each band of scores, or the two that one band tells apart. By default they
        /// count from 0.
        classes: impl Into<Vec<i64>>,
        /// One band of scores gives the second class above this. By default the scores must be
        /// from 0 to 1, and it is 0.5.
        threshold: f64,
        /// Labels of this value, after `remap`, are not scored.
        ignore: i64,
        /// What becomes of labelled pixels that have no prediction. By default they are refused.
        missing: Missing,
        /// The side of the cells that are resampled. By default they are the cells, files or
        /// groups of the part's split, or else the cells that a split would have.
        cell_size: Length,
    }

    /// Replaces classes of the labels, as the loader did for training.
    #[must_use]
    pub fn remap(mut self, classes: impl IntoIterator<Item = (i64, i64)>) -> Self {
        self.remap = classes.into_iter().collect();
        self
    }

    /// The value that marks the map's gaps, in place of its own. `None` means that there is none.
    #[must_use]
    pub fn nodata(mut self, nodata: Option<f64>) -> Self {
        self.nodata = Some(nodata.map_or("none".into(), |value| format!("{value:?}")));
        self
    }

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
        let decoder = holds::Decoder::new(self, &labels, &maps)?;
        let units = Units::new(dataset, self.cell_size)?;
        Pass { dataset, settings: self, labels, maps, decoder, units }.run()
    }
}

/// Its paths may be signed URLs.
impl std::fmt::Debug for Evaluate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let settings = serde_json::to_string(self).unwrap_or_default();
        write!(f, "Evaluate {}", crate::storage::redact(&settings))
    }
}
