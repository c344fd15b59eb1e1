//! Counts of pixels by their true and their predicted class, and the scores that follow.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::interval::{Domain, Omission, Score};
use crate::geometry::Index;

/// The scores of one class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// Its name, if the labels have names.
    pub name: Option<String>,
    /// The scored pixels that are labelled as it.
    pub pixels: u64,
    /// Those of them that have no prediction, and count as wrong.
    pub missing: u64,
    /// The pixels that are both labelled and predicted as it, over those that are either.
    pub iou: Score,
    /// The share of the pixels predicted as it that are right.
    pub precision: Score,
    /// The share of the pixels labelled as it that are right.
    pub recall: Score,
    /// The harmonic mean of precision and recall.
    pub f1: Score,
}

/// Pixels by their label and their prediction, if they have one.
pub(super) type Confusion = BTreeMap<(i64, Option<i64>), u64>;

/// The pixels of one class in one cell.
#[derive(Clone, Copy, Default)]
struct Count {
    right: u64,
    labelled: u64,
    predicted: u64,
}

impl Count {
    fn iou(&self) -> [f64; 2] {
        [self.right, self.labelled + self.predicted - self.right].map(|count| count as f64)
    }
}

/// Whole numbers, which add up alike in any order.
#[derive(Default)]
pub(super) struct Counts {
    pub confusion: Confusion,
    /// By class, then by cell.
    cells: BTreeMap<(i64, Index), Count>,
    pub classes: BTreeSet<i64>,
}

impl Counts {
    pub(super) fn add(&mut self, cell: Index, confusion: &Confusion) {
        for (&(label, prediction), &pixels) in confusion {
            *self.confusion.entry((label, prediction)).or_default() += pixels;
            self.classes.extend([label].into_iter().chain(prediction));
            let own = self.cells.entry((label, cell)).or_default();
            own.labelled += pixels;
            own.right += if prediction == Some(label) { pixels } else { 0 };
            if let Some(prediction) = prediction {
                self.cells.entry((prediction, cell)).or_default().predicted += pixels;
            }
        }
    }

    pub(super) fn entries(&self) -> usize {
        self.confusion.len() + self.cells.len()
    }

    fn of_class(&self, class: i64) -> impl Iterator<Item = (Index, Count)> + Clone {
        let own = self.cells.range((class, [i64::MIN; 3])..=(class, [i64::MAX; 3]));
        own.map(|(&(_, cell), &count)| (cell, count))
    }

    /// For each cell, its pixels that are right, and all that are scored.
    pub(super) fn hits(&self) -> BTreeMap<Index, [f64; 2]> {
        let mut hits = BTreeMap::<Index, [f64; 2]>::new();
        for (&(_, cell), count) in &self.cells {
            let [right, all] = hits.entry(cell).or_default();
            *right += count.right as f64;
            *all += count.labelled as f64;
        }
        hits
    }

    pub(super) fn scores(&self, class: i64, name: Option<String>) -> ClassScores {
        let counts = self.of_class(class).map(|(_, count)| count);
        let score = |terms: fn(Count) -> [u64; 2]| {
            let terms = counts.clone().map(|count| terms(count).map(|term| term as f64));
            Score::ratio(Domain::Share, terms)
        };
        let iou = Score::ratio(Domain::Share, counts.clone().map(|count| count.iou()));
        ClassScores {
            name,
            pixels: counts.clone().map(|count| count.labelled).sum(),
            missing: self.confusion.get(&(class, None)).copied().unwrap_or(0),
            iou,
            precision: score(|count| [count.right, count.predicted]),
            recall: score(|count| [count.right, count.labelled]),
            f1: iou.map(|iou| 2.0 * iou / (1.0 + iou)),
        }
    }

    /// The mean over the classes that are labelled or predicted anywhere.
    pub(super) fn mean_iou(&self) -> Score {
        let mut sum = 0.0;
        // For each cell, what leaving it out takes from that sum, and from the number of classes.
        let mut losses = BTreeMap::<Index, [f64; 2]>::new();
        for &class in &self.classes {
            let terms = || self.of_class(class).map(|(cell, count)| (cell, count.iou()));
            let right: f64 = terms().map(|(_, [right, _])| right).sum();
            let union: f64 = terms().map(|(_, [_, union])| union).sum();
            sum += right / union;
            for (cell, [own_right, own_union]) in terms() {
                let [from_sum, from_count] = losses.entry(cell).or_default();
                *from_sum += right / union;
                match own_union < union {
                    true => *from_sum -= (right - own_right) / (union - own_union),
                    false => *from_count += 1.0,
                }
            }
        }
        let count = self.classes.len() as f64;
        let cells = losses.into_values().zip(self.hits().into_values());
        let omit = |([from_sum, from_count], [_, weight]): ([f64; 2], [f64; 2])| Omission {
            weight,
            score: (sum - from_sum) / (count - from_count),
        };
        Score::new(Domain::Share, sum / count, cells.map(omit))
    }

    /// A row for each true class and a column for each predicted one, both in ascending order.
    pub(super) fn matrix(&self) -> Vec<Vec<u64>> {
        let pixels = |label, prediction| self.confusion.get(&(label, Some(prediction))).copied();
        let row =
            |&label| self.classes.iter().map(|&own| pixels(label, own).unwrap_or(0)).collect();
        self.classes.iter().map(row).collect()
    }
}
