//! Rings, lines and points in flat arrays, indexed so that a window pays only for what is near.

use std::ops::Range;

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{Envelope, RTree, RTreeNode};

use crate::geometry::{Bounds, Point};

/// The edges in the shortest run that can be skipped.
const RUN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PathKind {
    Point,
    Line,
    Ring,
}

/// A point, a line, or a ring whose last point repeats its first.
#[derive(Clone)]
pub(super) struct Path {
    pub kind: PathKind,
    pub feature: u32,
    /// The number of the first path of its polygon, or else its own.
    pub part: u32,
    pub points: Range<u32>,
}

type Entry = GeomWithData<Rectangle<Point>, u32>;

pub(super) struct Paths {
    paths: Vec<Path>,
    points: Vec<Point>,
    tree: RTree<Entry>,
    /// `runs[level][n]` bounds the `RUN << level` edges from point `n * (RUN << level)`.
    runs: Vec<Vec<Bounds>>,
}

/// Where edges within `bounds` may pass. They are drawn straight in the window's CRS, and so bend
/// in their own; an eighth allows for an arc of over 50°.
fn reach(bounds: Bounds) -> Bounds {
    bounds.grown(bounds.longest_side() / 8.0)
}

impl Paths {
    pub(super) fn new(mut paths: Vec<Path>, mut points: Vec<Point>) -> Self {
        paths.shrink_to_fit();
        points.shrink_to_fit();
        let bounds = |range: Range<usize>| Bounds::around(points[range].iter().copied());
        let entries = paths.iter().zip(0..).filter_map(|(path, number)| {
            let bounds = bounds(path.points.start as usize..path.points.end as usize)?;
            Some(Entry::new(reach(bounds).envelope().into(), number))
        });
        let tree = RTree::bulk_load(entries.collect());
        let starts = (0..points.len().saturating_sub(RUN)).step_by(RUN);
        let shortest: Vec<Bounds> = starts.filter_map(|at| bounds(at..at + RUN + 1)).collect();
        let runs = std::iter::successors(Some(shortest), |runs| {
            (runs.len() > 1).then(|| runs.as_chunks().0.iter().map(|[a, b]| a.hull(b)).collect())
        });
        Self { runs: runs.collect(), tree, paths, points }
    }

    pub(super) fn mapped(&self, map: impl Fn(Point) -> Point) -> Self {
        Self::new(self.paths.clone(), self.points.iter().copied().map(map).collect())
    }

    pub(super) fn get(&self, number: u32) -> &Path {
        &self.paths[number as usize]
    }

    pub(super) fn of_feature(&self, feature: usize) -> &[Path] {
        let from = |feature| self.paths.partition_point(|path| (path.feature as usize) < feature);
        &self.paths[from(feature)..from(feature + 1)]
    }

    pub(super) fn points(&self, path: &Path) -> &[Point] {
        &self.points[path.points.start as usize..path.points.end as usize]
    }

    /// The numbers of the paths that may meet or enclose `area`, in no order.
    pub(super) fn near(&self, area: &Bounds) -> impl Iterator<Item = u32> {
        self.tree.locate_in_envelope_intersecting(area.envelope()).map(|entry| entry.data)
    }

    /// Adds a path's points to `out`, with a chord in place of each run that stays clear of the
    /// `areas`. A run and its chord enclose nothing outside their bounds, so the areas see no
    /// change.
    pub(super) fn outline(&self, path: &Path, areas: &[Bounds], out: &mut Vec<Point>) {
        let mut at = path.points.start as usize;
        let end = path.points.end as usize;
        while at < end {
            out.push(self.points[at]);
            let clear = self.runs.iter().enumerate().map_while(|(level, runs)| {
                let length = RUN << level;
                let run =
                    (at + length < end && at.is_multiple_of(length)).then(|| runs[at / length])?;
                let run = reach(run).envelope();
                areas.iter().all(|area| !area.envelope().intersects(&run)).then_some(length)
            });
            at += clear.last().unwrap_or(1);
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let runs: usize = self.runs.iter().map(|runs| size_of_val(&runs[..])).sum();
        // Inner nodes and their spare room add about half to the leaves.
        let tree = self.tree.size() * size_of::<RTreeNode<Entry>>() * 3 / 2;
        size_of_val(&self.paths[..]) + size_of_val(&self.points[..]) + runs + tree
    }
}
