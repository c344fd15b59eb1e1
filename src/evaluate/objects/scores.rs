//! The objects that count, and the scores that follow.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::matching::COCO_IOUS;
use super::predictions::Predicted;
use crate::evaluate::Compare;
use crate::evaluate::interval::{Domain, Omission, Score};
use crate::geometry::Index;

/// Average precision takes a pass over all objects, so cells are left out in so many groups at most.
const MOST_GROUPS: usize = 32;
/// The places of the IoUs 0.5 and 0.75 among COCO's.
const AT_50: usize = 0;
const AT_75: usize = 5;

/// The scores of predicted objects.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ObjectScores {
    /// What was compared of them.
    pub compare: Compare,
    /// The IoU from which a prediction is right, for precision, recall and F1.
    pub min_iou: f64,
    /// Counts over all classes, and average precision as a mean over those that are labelled.
    #[serde(flatten)]
    pub all: ObjectClassScores,
    /// Each class that is labelled or predicted.
    pub classes: BTreeMap<i64, ObjectClassScores>,
}

/// The scores of the objects of one class, or of all.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ObjectClassScores {
    /// The class's name, if the labels have names.
    pub name: Option<String>,
    /// The labelled objects.
    pub labelled: u64,
    /// The predictions that have the least score.
    pub predicted: u64,
    /// Those of them that are right.
    pub matched: u64,
    /// The share of the predictions that are right.
    pub precision: Score,
    /// The share of the labelled objects that were found.
    pub recall: Score,
    /// The harmonic mean of precision and recall.
    pub f1: Score,
    /// Average precision, as a mean over the IoUs from 0.5 to 0.95.
    pub ap: Score,
    /// Average precision at an IoU of 0.5.
    pub ap50: Score,
    /// Average precision at an IoU of 0.75.
    pub ap75: Score,
}

/// A prediction that counts at some IoU.
pub(super) struct Counted {
    score: f64,
    number: usize,
    cell: Index,
    /// For each IoU, whether it is right, if it counts.
    hits: [Option<bool>; COCO_IOUS + 1],
}

impl Counted {
    pub(super) fn new(
        predicted: &Predicted,
        outcomes: [Option<(bool, Index)>; COCO_IOUS + 1],
    ) -> Option<Self> {
        let (_, cell) = outcomes[COCO_IOUS].or(outcomes.into_iter().flatten().next())?;
        let hits = outcomes.map(|outcome| outcome.map(|(is_right, _)| is_right));
        Some(Self { score: predicted.score, number: predicted.number, cell, hits })
    }
}

#[derive(Default)]
struct Class {
    labelled: BTreeMap<Index, u64>,
    predictions: Vec<Counted>,
}

/// The objects of a part, by class.
pub(in crate::evaluate) struct Tally {
    min_score: f64,
    classes: BTreeMap<i64, Class>,
    has_areas: bool,
}

/// For each cell, its matched, labelled and predicted objects.
type Counts = BTreeMap<Index, [f64; 3]>;
/// Average precision over all IoUs, at 0.5 and at 0.75.
type Precisions = [f64; 3];

impl Tally {
    pub(super) fn new(min_score: Option<f64>) -> Self {
        let min_score = min_score.unwrap_or(f64::NEG_INFINITY);
        Self { min_score, classes: BTreeMap::new(), has_areas: false }
    }

    pub(super) fn add_label(&mut self, class: i64, cell: Index, has_area: bool) {
        *self.classes.entry(class).or_default().labelled.entry(cell).or_default() += 1;
        self.has_areas |= has_area;
    }

    pub(super) fn add_prediction(&mut self, class: i64, counted: Counted) {
        self.classes.entry(class).or_default().predictions.push(counted);
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.has_areas |= other.has_areas;
        for (class, theirs) in other.classes {
            let own = self.classes.entry(class).or_default();
            own.predictions.extend(theirs.predictions);
            for (cell, count) in theirs.labelled {
                *own.labelled.entry(cell).or_default() += count;
            }
        }
    }

    pub(super) fn has_no_labels(&self) -> bool {
        !self.has_areas
    }

    pub(super) fn has_no_predictions(&self) -> bool {
        self.classes.values().all(|class| class.predictions.is_empty())
    }

    fn counts<'a>(&self, classes: impl IntoIterator<Item = &'a Class>) -> Counts {
        let mut counts = Counts::new();
        for class in classes {
            for (&cell, &count) in &class.labelled {
                counts.entry(cell).or_default()[1] += count as f64;
            }
            for prediction in class.predictions.iter().filter(|it| it.score >= self.min_score) {
                if let Some(is_right) = prediction.hits[COCO_IOUS] {
                    let [matched, _, predicted] = counts.entry(prediction.cell).or_default();
                    *matched += f64::from(is_right);
                    *predicted += 1.0;
                }
            }
        }
        counts
    }

    /// For each cell that has objects, the sums whose ratio is its F1.
    pub(in crate::evaluate) fn f1_terms(&self) -> BTreeMap<Index, [f64; 2]> {
        let counts = self.counts(self.classes.values()).into_iter();
        counts.map(|(cell, counts)| (cell, f1_terms(counts))).collect()
    }

    pub(in crate::evaluate) fn scores(
        mut self,
        (compare, min_iou): (Compare, f64),
        name_of: impl Fn(i64) -> Option<String>,
    ) -> ObjectScores {
        let mut cells = BTreeSet::new();
        for Class { labelled, predictions } in self.classes.values_mut() {
            predictions.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.number.cmp(&b.number)));
            cells.extend(labelled.keys().copied().chain(predictions.iter().map(|it| it.cell)));
        }
        let groups = cells.len().min(MOST_GROUPS);
        let group_of = BTreeMap::from_iter(cells.into_iter().zip((0..groups).cycle()));
        // Each class's precisions without each group, and then with all.
        let precisions =
            Vec::from_iter(self.classes.values().map(|it| it.precisions(&group_of, groups)));
        let scores = |name, counts: Counts, precisions: &[Vec<Precisions>]| {
            let mut weights = vec![0.0; groups];
            counts
                .iter()
                .for_each(|(cell, counts)| weights[group_of[cell]] += counts[1] + counts[2]);
            let [ap, ap50, ap75] = [0, 1, 2].map(|kind| {
                let mean = |group: usize| {
                    let all = precisions.iter().map(|it| it[group][kind]).filter(|it| !it.is_nan());
                    all.clone().sum::<f64>() / all.count() as f64
                };
                let omit = |group| Omission { weight: weights[group], score: mean(group) };
                Score::new(Domain::Share, mean(groups), (0..groups).map(omit))
            });
            let ratio = |terms: fn([f64; 3]) -> [f64; 2]| {
                Score::ratio(Domain::Share, counts.values().copied().map(terms))
            };
            let sum = |kind: usize| counts.values().map(|it| it[kind] as u64).sum();
            ObjectClassScores {
                name,
                labelled: sum(1),
                predicted: sum(2),
                matched: sum(0),
                precision: ratio(|[matched, _, predicted]| [matched, predicted]),
                recall: ratio(|[matched, labelled, _]| [matched, labelled]),
                f1: ratio(f1_terms),
                ap,
                ap50,
                ap75,
            }
        };
        let classes = self.classes.iter().zip(precisions.chunks(1));
        let classes =
            classes.map(|((&at, class), own)| (at, scores(name_of(at), self.counts([class]), own)));
        let all = scores(None, self.counts(self.classes.values()), &precisions);
        ObjectScores { compare, min_iou, all, classes: classes.collect() }
    }
}

fn f1_terms([matched, labelled, predicted]: [f64; 3]) -> [f64; 2] {
    [2.0 * matched, labelled + predicted]
}

impl Class {
    fn precisions(&self, group_of: &BTreeMap<Index, usize>, groups: usize) -> Vec<Precisions> {
        let hits = Vec::from_iter(self.predictions.iter().map(|it| (group_of[&it.cell], it.hits)));
        let without = |group: usize| {
            let labelled = self.labelled.iter().filter(|(cell, _)| group_of[*cell] != group);
            let labelled = labelled.map(|(_, count)| count).sum();
            let each: [f64; COCO_IOUS] = std::array::from_fn(|iou| {
                let kept = hits.iter().filter(|(own, _)| *own != group);
                average_precision(kept.filter_map(|(_, hits)| hits[iou]), labelled)
            });
            [each.iter().sum::<f64>() / COCO_IOUS as f64, each[AT_50], each[AT_75]]
        };
        (0..=groups).map(without).collect()
    }
}

/// The mean, over the recalls 0, 0.01 and so on to 1, of the best precision at that recall or more.
/// `hits` tells of each prediction, from the highest score down, whether it is right.
fn average_precision(hits: impl Iterator<Item = bool>, labelled: u64) -> f64 {
    const STEPS: usize = 100;
    if labelled == 0 {
        return f64::NAN;
    }
    let mut best = [0.0f64; STEPS + 1];
    let (mut right, mut step) = (0.0, 0);
    for (before, _) in hits.enumerate().filter(|(_, is_right)| *is_right) {
        right += 1.0;
        // A product, and not a quotient, rounds as COCO's steps do.
        while step < STEPS && right / labelled as f64 >= (step + 1) as f64 * 0.01 {
            step += 1;
        }
        best[step] = best[step].max(right / (before + 1) as f64);
    }
    let from_the_end = best.iter().rev().scan(0.0, |most: &mut f64, &own| {
        *most = most.max(own);
        Some(*most)
    });
    from_the_end.sum::<f64>() / best.len() as f64
}

impl ObjectClassScores {
    /// Each score, with its title.
    pub(in crate::evaluate) fn titled(&self) -> [(&'static str, Score); 6] {
        let Self { precision, recall, f1, ap, ap50, ap75, .. } = *self;
        [
            ("precision", precision),
            ("recall", recall),
            ("F1", f1),
            ("AP", ap),
            ("AP50", ap50),
            ("AP75", ap75),
        ]
    }
}
