//! A layer of vector features, and the number that each stands for.

use crate::parse::period::Period;
use crate::runtime::Digest;
use crate::storage::Address;
use crate::vector::Features;

/// Where the numbers of a layer's classes come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Numbering {
    /// Its labels are numbers, and stand for themselves.
    Codes,
    /// The ids of COCO or YOLO.
    Ids,
    /// Its names, in order, after those of a split's table.
    Sorted,
    /// The setting `classes`.
    Given,
}

#[derive(Clone)]
pub(crate) struct Labels {
    pub files: Vec<LabelFile>,
    /// Each class by name, in ascending order of number.
    pub classes: Vec<(String, i64)>,
    pub numbering: Numbering,
    /// The areas that were labelled, if the user gave them.
    pub labelled: Option<Features>,
}

#[derive(Clone)]
pub(crate) struct LabelFile {
    pub address: Address,
    pub features: Features,
    /// For each of the features' labels, its number; NaN where it has none.
    pub(in crate::dataset) values: Vec<f64>,
    pub time: Option<Period>,
    pub row: Option<u32>,
    /// The image whose pixels its coordinates are.
    pub(in crate::dataset) image: Option<Address>,
    /// The image whose own labels it holds, as an asset's namesake.
    pub namesake: Option<u32>,
}

impl LabelFile {
    pub(crate) fn value(&self, feature: usize) -> f64 {
        self.values[self.features.label_of(feature)]
    }
}

impl Labels {
    /// Adds all that decides what is burnt.
    pub(crate) fn add_to(&self, digest: &mut Digest) {
        for file in &self.files {
            file.features.add_to(digest.add(format_args!(
                "{:?} {:?} {:?} {:?}",
                file.values,
                file.namesake,
                file.row,
                file.time.map(|time| time.start)
            )));
        }
        self.labelled.iter().for_each(|labelled| labelled.add_to(digest));
    }

    /// Whether every value is a whole number.
    pub(in crate::dataset) fn are_whole(&self) -> bool {
        self.values().all(|value| value.fract() == 0.0)
    }

    pub(in crate::dataset) fn values(&self) -> impl Iterator<Item = f64> {
        self.files
            .iter()
            .flat_map(|file| file.values.iter().copied())
            .filter(|value| !value.is_nan())
    }
}
