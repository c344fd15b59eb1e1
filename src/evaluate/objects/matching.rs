//! Pairs predictions with labelled objects, as COCO's evaluation does.

/// The IoUs over which average precision is a mean. One more, the user's, follows them.
pub(super) const COCO_IOUS: usize = 10;
/// A trip through another CRS may take this much off an IoU that is exactly at a threshold.
const ROUNDING: f64 = 1e-6;

pub(super) type Thresholds = [f64; COCO_IOUS + 1];

pub(super) fn thresholds(own: f64) -> Thresholds {
    std::array::from_fn(|at| if at < COCO_IOUS { 0.5 + 0.05 * at as f64 } else { own } - ROUNDING)
}

/// A prediction and a labelled object of one class that overlap.
pub(super) struct Overlap {
    /// Predictions are numbered from the highest score down.
    pub prediction: usize,
    pub label: usize,
    pub iou: f64,
}

/// Puts each prediction's best overlap first, and the last label first among equal ones.
pub(super) fn sort(overlaps: &mut [Overlap]) {
    let level = |it: &Overlap| (it.iou / ROUNDING).round() as i64;
    overlaps.sort_unstable_by_key(|it| (it.prediction, std::cmp::Reverse((level(it), it.label))));
}

/// For each prediction in turn, the free label that it overlaps most, if by `least` or more.
pub(super) fn matches(
    overlaps: &[Overlap],
    [predictions, labels]: [usize; 2],
    least: f64,
) -> Vec<Option<usize>> {
    let mut matched = vec![None; predictions];
    let mut is_taken = vec![false; labels];
    for Overlap { prediction, label, .. } in overlaps.iter().filter(|it| it.iou >= least) {
        if matched[*prediction].is_none() && !is_taken[*label] {
            (matched[*prediction], is_taken[*label]) = (Some(*label), true);
        }
    }
    matched
}
