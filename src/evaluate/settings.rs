//! The settings of an evaluation.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::dataset::OpenLayer;
use crate::error::{Result, bail};
use crate::geometry::Length;
use crate::parse::setting::{self, keywords, options};

keywords! {
    /// What the numbers of a predicted map are.
    Holds {
        /// The class of each pixel.
        Classes = "classes",
        /// A band for each class, of which the highest wins; or one band for two classes.
        Scores = "scores",
        /// A quantity, such as a height.
        Values = "values",
    }
}

keywords! {
    /// What becomes of labelled pixels for which the map has no prediction.
    #[derive(Default)]
    Missing {
        /// They are an error.
        #[default]
        Refuse = "refuse",
        /// They count as wrong. This applies to classes only.
        Wrong = "wrong",
        /// They are left out, which flatters a map that has gaps where it is unsure.
        Skip = "skip",
    }
}

keywords! {
    /// What is compared of a predicted object and a labelled one.
    Compare {
        /// The upright boxes around them.
        Boxes = "boxes",
        /// The pixels that they cover.
        Outlines = "outlines",
    }
}

options! {
    /// The settings of an [`Evaluation`](crate::Evaluation).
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
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct Evaluate {
        /// The predicted maps, or vector files of objects: files, folders, globs or URLs
        #[serde(deserialize_with = "setting::texts")]
        #[serde(serialize_with = "crate::storage::hide_queries")]
        #[arg(long, value_name = "PATH", num_args = 1.., required = true)]
        prediction: Vec<String>,
        /// The layer that holds the labels. By default it is the only mask or target, or for
        /// objects the only layer of boxes or instances.
        #[arg(long, value_name = "LAYER")]
        labels: Option<String> => into(String),
        /// What the map holds, where that is in doubt: `classes`, `scores` or `values`.
        #[arg(long, value_name = "WHAT")]
        holds: Option<Holds> => set(Holds),
        /// The class of each band of scores, or the two that one band tells apart. By default they
        /// count from 0.
        #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
        classes: Vec<i64> => set(impl Into<Vec<i64>>),
        /// One band of scores gives the second class above this. By default the scores must be from
        /// 0 to 1, and it is 0.5.
        #[arg(long, allow_negative_numbers = true)]
        threshold: Option<f64> => set(f64),
        #[arg(skip)]
        remap: BTreeMap<i64, i64>,
        /// Labels of this value, after `remap`, are not scored.
        #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
        ignore: Option<i64> => set(i64),
        /// What becomes of labelled pixels that have no prediction: `refuse`, `wrong` or `skip`.
        #[arg(long, value_name = "HOW", default_value = "refuse")]
        missing: Missing => set(Missing),
        /// The value of the map's gaps in place of its own, or `none`
        #[serde(deserialize_with = "setting::some_text")]
        #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
        nodata: Option<String>,
        /// A regular expression whose group `date` finds the date in a map's name. Maps that
        /// quadrat stitched need none.
        #[arg(long, value_name = "REGEX")]
        date_pattern: Option<String> => into(String),
        /// The side of the cells that are resampled. By default they are the cells, files or groups
        /// of the part's split, or else the cells that a split would have.
        #[arg(long, value_name = "LENGTH")]
        cell_size: Option<Length> => set(Length),
        /// What is compared of objects: `boxes` or `outlines`. By default it is boxes if the labels
        /// or the predictions are boxes.
        #[arg(long, value_name = "WHAT")]
        compare: Option<Compare> => set(Compare),
        /// The IoU from which an object is right, for precision, recall and F1; 0.5 by default.
        #[arg(long, value_name = "IOU")]
        min_iou: Option<f64> => set(f64),
        /// Objects with a lower score do not count for precision, recall and F1.
        #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
        min_score: Option<f64> => set(f64),
    }
}

impl Evaluate {
    /// For the maps in these files, folders, globs or URLs, on any grid.
    pub fn new(prediction: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = prediction.into_iter().map(|path| path.as_ref().to_string_lossy().into());
        Self { prediction: paths.collect(), ..Self::default() }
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
}

impl Evaluate {
    /// Refuses the settings that would have no effect on this kind of prediction.
    pub(super) fn check(&self, has_objects: bool) -> Result<()> {
        let of_objects = [
            ("compare", self.compare.is_some()),
            ("min_iou", self.min_iou.is_some()),
            ("min_score", self.min_score.is_some()),
        ];
        let of_maps = [
            ("holds", self.holds.is_some()),
            ("classes", !self.classes.is_empty()),
            ("threshold", self.threshold.is_some()),
            ("missing", self.missing != Missing::Refuse),
            ("nodata", self.nodata.is_some()),
            ("date_pattern", self.date_pattern.is_some()),
        ];
        let (others, kind) =
            if has_objects { (&of_maps[..], "objects") } else { (&of_objects[..], "a map") };
        if let Some((name, _)) = others.iter().find(|(_, is_set)| *is_set) {
            bail!(Config, "`{name}` has no effect on the scores of {kind}; remove it");
        }
        if let Some(iou) = self.min_iou.filter(|iou| !(*iou > 0.0 && *iou <= 1.0)) {
            bail!(Config, "min_iou is {iou}; give a number above 0, and at most 1");
        }
        if self.min_score.is_some_and(f64::is_nan) {
            bail!(Config, "min_score is NaN; give a number");
        }
        Ok(())
    }

    pub(super) fn least_iou(&self) -> f64 {
        self.min_iou.unwrap_or(0.5)
    }

    pub(super) fn remapped(&self, class: i64) -> i64 {
        self.remap.get(&class).copied().unwrap_or(class)
    }

    /// The name that a vector file or the user gave to a class, if no other shares its number.
    pub(super) fn name_of(&self, layer: &OpenLayer, class: i64) -> Option<String> {
        let classes = layer.labels()?.classes.iter();
        let mut names = classes.filter(|(_, own)| self.remapped(*own) == class);
        let (name, own) = names.next()?;
        (names.next().is_none() && *name != own.to_string()).then(|| name.clone())
    }
}

crate::storage::debug_redacted!(Evaluate);
