//! The features of one file, and how they are put together.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Label;
use super::cell::Cells;
use super::paths::{Path, PathKind, Paths};
use crate::error::{Result, bail};
use crate::geometry::{
    Bounds, Crs, Grid, Index, Point, Ring, X, Y, between, crossing, distance, edges,
};
use crate::runtime::Digest;

/// The largest coordinate that is taken. It leaves arithmetic far from overflow.
const MAX_COORDINATE: f64 = 1e15;

/// Labelled shapes, numbered in file order. Those without a geometry are left out.
#[derive(Clone)]
pub(crate) struct Features {
    grid: Grid,
    states_crs: bool,
    content: Arc<Content>,
}

/// The name of each class id.
pub(crate) type Categories = BTreeMap<i64, String>;

/// What COCO, YOLO and VOC say beside shapes.
#[derive(Clone)]
pub(super) struct Annotated {
    /// The image's height and width.
    pub size: Option<[i64; 2]>,
    /// Whether coordinates are fractions of the image, and not yet its pixels.
    pub in_fractions: bool,
    /// If labels are ids: their names, as far as they have any.
    pub categories: Option<Arc<Categories>>,
}

struct Content {
    paths: Paths,
    labels: Vec<Label>,
    label_of: Vec<u32>,
    bounds: Option<Bounds>,
    fields: Vec<String>,
    annotated: Option<Annotated>,
    cells: Cells,
}

impl Features {
    /// A feature for each of the bounds: a point, or an outline that bends in another CRS.
    pub(crate) fn of_bounds(all: impl Iterator<Item = Bounds>, crs: Option<Crs>) -> Result<Self> {
        const STEPS: u8 = 16;
        let mut builder = Builder::default();
        for bounds @ Bounds { min, max } in all {
            if min[0] > max[0] || min[1] > max[1] {
                bail!(
                    Config,
                    "the bounds {:?} end before they start; give left, bottom, right and top",
                    [min, max].as_flattened()
                );
            }
            let corners = bounds.corners();
            let side = |[a, b]: [Point; 2]| {
                (0..STEPS).map(move |step| between(a, b, f64::from(step) / f64::from(STEPS)))
            };
            match min == max {
                true => builder.part(PathKind::Point, [vec![min]])?,
                false => {
                    builder.part(PathKind::Ring, [edges(&corners).flat_map(side).collect()])?
                }
            }
            builder.end_feature(Label::Missing);
        }
        Ok(builder.finish(crs))
    }

    /// One feature, with no label, for each run of the features of files that share a CRS.
    pub(crate) fn joined<'a>(runs: impl Iterator<Item = (&'a Self, Range<usize>)>) -> Result<Self> {
        let (mut builder, mut crs) = (Builder::default(), None);
        for (features, run) in runs {
            let paths = features.paths();
            for part in run.flat_map(|it| paths.of_feature(it).chunk_by(|a, b| a.part == b.part)) {
                builder.part(part[0].kind, part.iter().map(|path| paths.points(path).to_vec()))?;
            }
            builder.end_feature(Label::Missing);
            crs = crs.or_else(|| features.grid.crs.clone());
        }
        Ok(builder.finish(crs))
    }

    /// The columns that were asked for.
    pub(crate) fn cells(&self) -> &Cells {
        &self.content.cells
    }

    /// All of a feature's vertices.
    pub(crate) fn points(&self, feature: usize) -> impl Iterator<Item = Point> {
        self.paths().of_feature(feature).iter().flat_map(|path| self.paths().points(path)).copied()
    }

    /// The grid whose pixel coordinates the features have.
    pub(crate) fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The same features, with their coordinates taken as pixels of `grid`.
    pub(crate) fn placed_on(&self, grid: Grid) -> Self {
        Self { grid, ..self.clone() }
    }

    /// The same features in the pixels of an image, which has that grid and shape.
    pub(crate) fn on_image(&self, grid: Grid, shape: Index) -> Result<Self> {
        let Content { paths, labels, label_of, cells, annotated, .. } = &*self.content;
        let size = [shape[Y], shape[X]];
        match annotated {
            Some(Annotated { size: Some([height, width]), .. }) if [*height, *width] != size => {
                bail!(
                    Data,
                    "is for an image of {height} x {width} pixels, but that has {} x {}; use the \
                     images that were labelled, or correct the size",
                    size[0],
                    size[1]
                )
            }
            Some(annotated @ Annotated { in_fractions: true, .. }) => {
                let scale = |[x, y]: Point| [x * size[1] as f64, y * size[0] as f64];
                let content = Content {
                    paths: paths.mapped(scale),
                    bounds: self
                        .bounds()
                        .map(|it| Bounds { min: scale(it.min), max: scale(it.max) }),
                    labels: labels.clone(),
                    label_of: label_of.clone(),
                    fields: Vec::new(),
                    cells: cells.clone(),
                    annotated: Some(Annotated { in_fractions: false, ..annotated.clone() }),
                };
                Ok(Self { grid, states_crs: false, content: Arc::new(content) })
            }
            _ => Ok(self.placed_on(grid)),
        }
    }

    /// Whether their file or the user named their CRS. GeoJSON that names none may be in pixels.
    pub(crate) fn states_crs(&self) -> bool {
        self.states_crs
    }

    /// The same features in a CRS that their file only implies, or in none.
    pub(super) fn in_crs(self, crs: Option<Crs>, is_stated: bool) -> Self {
        Self { states_crs: is_stated && crs.is_some(), grid: Grid::of_crs(crs), ..self }
    }

    /// Whether their format gives each a class, with no field to choose.
    pub(crate) fn have_classes(&self) -> bool {
        self.content.annotated.is_some()
    }

    /// If their labels are ids: the names of those, as far as they have any.
    pub(crate) fn categories(&self) -> Option<&Arc<Categories>> {
        self.content.annotated.as_ref()?.categories.as_ref()
    }

    pub(crate) fn len(&self) -> usize {
        self.content.label_of.len()
    }

    /// How many features of the file had no geometry.
    pub(crate) fn empty(&self) -> usize {
        self.content.cells.empty_rows.len()
    }

    /// The names of the file's columns, other than a table's.
    pub(crate) fn fields(&self) -> &[String] {
        &self.content.fields
    }

    pub(crate) fn bounds(&self) -> Option<Bounds> {
        self.content.bounds
    }

    /// About how much memory they take.
    pub(crate) fn bytes(&self) -> usize {
        let Content { paths, labels, label_of, .. } = &*self.content;
        let text = |label: &Label| if let Label::Text(text) = label { text.len() } else { 0 };
        let labels = size_of_val(&labels[..]) + labels.iter().map(text).sum::<usize>();
        paths.bytes() + labels + size_of_val(&label_of[..])
    }

    /// The distinct labels, sorted.
    pub(crate) fn labels(&self) -> &[Label] {
        &self.content.labels
    }

    /// Where a feature's label is in [`Self::labels`].
    pub(crate) fn label_of(&self, feature: usize) -> usize {
        self.content.label_of[feature] as usize
    }

    /// A point on the feature, in the middle of its largest part.
    pub(crate) fn centre(&self, feature: usize) -> Point {
        let paths = self.paths();
        let own = paths.of_feature(feature);
        let size = |path: &Path| {
            Bounds::around(paths.points(path).iter().copied()).map_or(0.0, |b| b.longest_side())
        };
        let largest = own.iter().rev().max_by(|a, b| size(a).total_cmp(&size(b)));
        let largest = largest.expect("every feature has a path");
        let part = own.iter().filter(|path| path.part == largest.part);
        let middle = match largest.kind {
            PathKind::Point => None,
            PathKind::Line => halfway(paths.points(largest)),
            PathKind::Ring => inside(&part.map(|path| paths.points(path)).collect::<Vec<_>>()),
        };
        middle.unwrap_or(paths.points(largest)[0])
    }

    /// The rings of all of a feature's polygons.
    pub(crate) fn rings(&self, feature: usize) -> Vec<Ring> {
        self.polygons(feature).into_iter().flatten().collect()
    }

    /// Each of a feature's polygons, as its outer ring and then its holes.
    pub(crate) fn polygons(&self, feature: usize) -> Vec<Vec<Ring>> {
        let open = |path: &Path| self.paths().points(path)[..path.points.len() - 1].to_vec();
        let parts = self.paths().of_feature(feature).chunk_by(|a, b| a.part == b.part);
        let polygons = parts.filter(|part| part[0].kind == PathKind::Ring);
        polygons.map(|rings| rings.iter().map(open).collect()).collect()
    }

    /// Adds its grid, every coordinate, and which features share a label.
    pub(crate) fn add_to(&self, digest: &mut Digest) {
        digest.add(format_args!("{:?}", self.grid.affine.0));
        self.grid.crs.iter().for_each(|crs| _ = digest.add(crs));
        for feature in 0..self.len() {
            digest.add_bytes(&self.content.label_of[feature].to_le_bytes());
            self.points(feature).flatten().for_each(|at| digest.add_bytes(&at.to_le_bytes()));
        }
    }

    pub(super) fn paths(&self) -> &Paths {
        &self.content.paths
    }
}

fn halfway(line: &[Point]) -> Option<Point> {
    let steps = || line.windows(2).map(|ends| (ends, distance(ends[0], ends[1])));
    let mut left = steps().map(|(_, length)| length).sum::<f64>() / 2.0;
    steps().find_map(|(ends, length)| {
        left -= length;
        (left < 0.0).then(|| between(ends[1], ends[0], -left / length))
    })
}

/// The middle of the widest stretch of a polygon at half its height.
fn inside(rings: &[&[Point]]) -> Option<Point> {
    let y = Bounds::around(rings[0].iter().copied())?.centre()[1];
    let sides = rings.iter().flat_map(|ring| edges(ring));
    let mut crossings: Vec<f64> = sides.filter_map(|side| crossing(side, y)).collect();
    crossings.sort_by(f64::total_cmp);
    let stretches = crossings.as_chunks().0.iter();
    let [left, right] = stretches.max_by(|[a, b], [c, d]| (b - a).total_cmp(&(d - c)))?;
    Some([left.midpoint(*right), y])
}

/// Takes the parts of a feature, then its label, and so on.
#[derive(Default)]
pub(super) struct Builder {
    paths: Vec<Path>,
    points: Vec<Point>,
    /// Each with its number in order of appearance.
    labels: BTreeMap<Label, u32>,
    label_of: Vec<u32>,
    pub fields: Vec<String>,
    pub annotated: Option<Annotated>,
    pub cells: Cells,
}

impl Builder {
    pub(super) fn len(&self) -> usize {
        self.label_of.len()
    }

    /// Puts some features, whose numbers ascend, before all others and so beneath them.
    pub(super) fn lower(&mut self, features: &[usize]) {
        if features.is_empty() {
            return;
        }
        let is_above = |feature: u32| features.binary_search(&(feature as usize)).is_err();
        self.paths.sort_by_key(|path| is_above(path.feature));
        let labels = std::mem::take(&mut self.label_of);
        let mut done = 0;
        for feature in self.paths.chunk_by_mut(|a, b| a.feature == b.feature) {
            let number = self.label_of.len() as u32;
            self.label_of.push(labels[feature[0].feature as usize]);
            let first = feature[0].part;
            for path in &mut *feature {
                (path.feature, path.part) = (number, path.part - first + done);
            }
            done += feature.len() as u32;
        }
    }

    /// Adds a point, a line, or the rings of one polygon.
    pub(super) fn part(
        &mut self,
        kind: PathKind,
        paths: impl IntoIterator<Item = Vec<Point>>,
    ) -> Result<()> {
        let feature = self.label_of.len() as u32;
        let part = self.paths.len() as u32;
        for mut points in paths.into_iter().filter(|points| !points.is_empty()) {
            let wild = |at: &&f64| at.is_nan() || at.abs() > MAX_COORDINATE;
            if let Some(wild) = points.as_flattened().iter().find(wild) {
                bail!(Data, "has the impossible coordinate {wild:e}; repair or remove it");
            }
            if kind == PathKind::Ring && (points.len() == 1 || points.first() != points.last()) {
                points.push(points[0]);
            }
            // GDAL's ties depend on direction: it walks rings clockwise, and lines from their end.
            if kind == PathKind::Line || (kind == PathKind::Ring && !is_clockwise(&points)) {
                points.reverse();
            }
            let start = self.points.len() as u32;
            let Ok(end) = u32::try_from(self.points.len() + points.len()) else {
                bail!(Data, "passes the limit of 2^32 vertices in a file; split the file");
            };
            self.points.append(&mut points);
            self.paths.push(Path { kind, feature, part, points: start..end });
        }
        Ok(())
    }

    pub(super) fn end_feature(&mut self, label: Label) {
        if self.paths.last().is_some_and(|path| path.feature as usize == self.label_of.len()) {
            let next = self.labels.len() as u32;
            self.label_of.push(*self.labels.entry(label).or_insert(next));
        } else {
            self.cells.empty_rows.push(self.label_of.len() + self.cells.empty_rows.len());
        }
    }

    pub(super) fn finish(self, crs: Option<Crs>) -> Features {
        let mut ranks = vec![0; self.labels.len()];
        for (&number, rank) in self.labels.values().zip(0..) {
            ranks[number as usize] = rank;
        }
        let content = Content {
            bounds: Bounds::around(self.points.iter().copied()),
            paths: Paths::new(self.paths, self.points),
            labels: self.labels.into_keys().collect(),
            label_of: self.label_of.iter().map(|&number| ranks[number as usize]).collect(),
            cells: self.cells,
            fields: self.fields,
            annotated: self.annotated,
        };
        Features { states_crs: crs.is_some(), grid: Grid::of_crs(crs), content: Arc::new(content) }
    }
}

fn is_clockwise(ring: &[Point]) -> bool {
    edges(ring).map(|[a, b]| (b[0] - a[0]) * (a[1] + b[1] - 2.0 * ring[0][1])).sum::<f64>() > 0.0
}
