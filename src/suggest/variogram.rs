//! How unlike pairs of points are, by their distance.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::points::{BANDS, Observation, Sample};
use super::space::{Space, corners, order_by_position};
use crate::error::Result;
use crate::runtime::{Purpose, Random, go_on};

/// About how many pairs are compared.
const PAIRS: usize = 1 << 21;
const BINS_PER_DOUBLING: f64 = 3.0;
/// A bin with fewer pairs is joined to the next.
const FEWEST_PAIRS: u64 = 30;
/// Lags end at this share of the diagonal: longer pairs join only the edges of the data.
const LONGEST_LAG: f64 = 0.35;

/// The pairs at about one distance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lag {
    /// Their mean distance.
    pub distance: f64,
    /// How unlike they are: 0 if they are equal, and 1 if they are as unlike as any two pixels.
    pub semivariance: f64,
    /// How many they are.
    pub pairs: u64,
    /// The tiles or targets that they come from, discounted where a few give most.
    #[serde(skip)]
    pub(super) origins: f64,
}

#[derive(Default)]
struct Bin {
    pairs: u64,
    distance: f64,
    /// Squared differences, and what they would add up to between unrelated points. Their ratio
    /// does not depend on whether a bin's pairs happen to lie on varied or on plain ground.
    unlike: f64,
    expected: f64,
    by_origin: Vec<u32>,
}

/// Replaces each band by its ranks, with mean 0 and variance 1, so that no outlier and no band
/// outweighs the rest. Returns how many bands vary, and moves those to the front.
fn rank(points: &mut [Observation]) -> usize {
    let mut varied = 0;
    for band in 0..BANDS {
        if points.iter().all(|point| point.values[band] == points[0].values[band]) {
            continue;
        }
        let mut order: Vec<(f64, usize)> =
            points.iter().enumerate().map(|(at, point)| (point.values[band], at)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut below = 0;
        for same in order.chunk_by(|a, b| a.0 == b.0) {
            let rank = below as f64 + (same.len() as f64 - points.len() as f64) / 2.0;
            same.iter().for_each(|&(_, at)| points[at].values[varied] = rank);
            below += same.len();
        }
        let squares: f64 = points.iter().map(|point| point.values[varied].powi(2)).sum();
        let deviation = (squares / points.len() as f64).sqrt();
        points.iter_mut().for_each(|point| point.values[varied] /= deviation);
        varied += 1;
    }
    varied
}

/// For each point, its squared distance from the mean, if classes are the corners of a simplex
/// whose edges are 1 long. That makes a squared difference 1 for an unlike pair, and else 0.
fn class_deviations(points: &[Observation]) -> Vec<f64> {
    let class = |point: &Observation| point.values[0] as i64;
    let mut counts = HashMap::<i64, u64>::new();
    points.iter().for_each(|point| *counts.entry(class(point)).or_default() += 1);
    let all = points.len() as f64;
    let alike = counts.values().map(|count| count * count).sum::<u64>() as f64 / (all * all);
    points.iter().map(|point| (1.0 + alike) / 2.0 - counts[&class(point)] as f64 / all).collect()
}

/// The variogram of a sample, or `None` if all its values are the same.
pub(super) fn measure(space: &Space, sample: Sample, seed: u64) -> Result<Option<Vec<Lag>>> {
    let Sample { mut points, has_classes } = sample;
    if points.len() > 1 && points.iter().all(|point| point.values == points[0].values) {
        return Ok(None);
    }
    points.sort_by_key(|point| point.group);
    let mut longest = 0.0f64;
    for group in points.chunk_by_mut(|a, b| a.group == b.group) {
        order_by_position(group, &|point| point.place);
        let [low, high] = corners(group.iter().map(|point| point.place));
        longest = longest.max(LONGEST_LAG * space.distance(&low, &high));
    }
    let bands = if has_classes { 1 } else { rank(&mut points) };
    let deviation =
        |point: &Observation| point.values[..bands].iter().map(|value| value * value).sum();
    let deviations: Vec<f64> = match has_classes {
        true => class_deviations(&points),
        false => points.iter().map(deviation).collect(),
    };
    let unlike = |a: &Observation, b: &Observation| match has_classes {
        true => f64::from(a.values[0] != b.values[0]),
        false => (0..bands).map(|band| (a.values[band] - b.values[band]).powi(2)).sum(),
    };

    // Targets are many origins, which need not all be told apart.
    let slots = points.iter().map(|point| point.origin as usize + 1).max().unwrap_or(1).min(1024);
    let mut bins = BTreeMap::<i32, Bin>::new();
    let mut random = Random::new(Purpose::Sample, seed, 1, 0);
    for_each_pair(points.len(), &mut random, |first, second| {
        let [a, b] = [&points[first], &points[second]];
        let distance = space.distance(&a.place, &b.place);
        if a.group != b.group || distance <= longest * 1e-9 || distance > longest {
            return;
        }
        let bin = bins.entry((distance.log2() * BINS_PER_DOUBLING).round() as i32).or_default();
        bin.pairs += 1;
        bin.distance += distance;
        bin.unlike += unlike(a, b);
        bin.expected += deviations[first] + deviations[second];
        bin.by_origin.resize(slots, 0);
        bin.by_origin[a.origin as usize % slots] += 1;
        bin.by_origin[b.origin as usize % slots] += 1;
    })?;
    Ok(Some(joined(bins.into_values())))
}

/// Pairs each place in a list with others at logarithmic steps along it, and no two twice. In the
/// order of a k-d tree, those steps are logarithmic lags.
fn for_each_pair(
    count: usize,
    random: &mut Random,
    mut visit: impl FnMut(usize, usize),
) -> Result<()> {
    let doublings = count.next_power_of_two().ilog2() as usize;
    let each = (PAIRS / (count * doublings).max(1)).max(1);
    for least in (0..doublings).map(|doubling| 1usize << doubling) {
        go_on("comparing pairs", least.ilog2().into())?;
        let stride = least.div_ceil(each);
        for first in 0..count {
            let start = first + least + random.below(stride as u64) as usize;
            let others = (start..count.min(first + 2 * least)).step_by(stride);
            others.for_each(|second| visit(first, second));
        }
    }
    Ok(())
}

fn joined(bins: impl Iterator<Item = Bin>) -> Vec<Lag> {
    let mut lags = Vec::new();
    let mut open = Bin::default();
    for bin in bins {
        open.pairs += bin.pairs;
        open.distance += bin.distance;
        open.unlike += bin.unlike;
        open.expected += bin.expected;
        open.by_origin.resize(bin.by_origin.len(), 0);
        open.by_origin.iter_mut().zip(bin.by_origin).for_each(|(sum, count)| *sum += count);
        if open.pairs >= FEWEST_PAIRS && open.expected > 0.0 {
            let Bin { pairs, distance, unlike, expected, by_origin } = std::mem::take(&mut open);
            let squares: f64 = by_origin.iter().map(|&count| f64::from(count).powi(2)).sum();
            lags.push(Lag {
                distance: distance / pairs as f64,
                semivariance: unlike / expected,
                pairs,
                origins: (2.0 * pairs as f64).powi(2) / squares,
            });
        }
    }
    lags
}
