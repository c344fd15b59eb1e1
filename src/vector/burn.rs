//! Features as the pixels and boxes of a window.

use std::array::from_fn;
use std::f64::consts::TAU;
use std::ops::Range;

use super::Features;
use super::paths::PathKind;
use super::raster::Spans;
use super::view::{View, ViewPath};
use crate::error::Result;
use crate::geometry::{
    Affine, Bounds, Displacement, Grid, Point, Ring, Scale, Window, between, distance, edges,
    encloses,
};

/// The corners of the polygon that stands for a round buffer.
const PEN_CORNERS: usize = 64;
/// A radius on the ground is turned into pixels anew after this many nominal metres along a line.
const PEN_STRETCH: f64 = 20_000.0;
/// A polygon must reach this many pixels into a window to meet it.
const SLIVER: f64 = 1e-6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Style {
    /// Take every pixel that a shape touches, not only those whose centres it holds.
    pub all_touched: bool,
    /// The radius of lines and points, in pixels along x and y. At 0 they are one pixel wide.
    pub buffer: [f64; 2],
    /// The radius on the ground, where it takes more pixels in some places than in others. `buffer`
    /// is then the most that it takes.
    pub metres: Option<f64>,
    /// What displaces the window's pixels on their grid.
    pub elastic: Option<Displacement>,
}

impl Style {
    /// The most pixels by which that moves one along an axis.
    pub(crate) fn displacement(&self) -> f64 {
        self.elastic.iter().flat_map(Displacement::reach).fold(0.0, f64::max)
    }
}

/// What a feature is made of, once lines and points are buffered.
enum Primitive<'a> {
    Point(Point),
    Segment(Point, Point),
    Polygon(&'a [[Point; 2]]),
}

impl Features {
    /// Calls `paint` with each feature's rows and columns of `grid` inside `window`, in file
    /// order. They are the pixels that `gdal_rasterize` burns, each once for a feature.
    pub(crate) fn burn(
        &self,
        grid: &Grid,
        window: &Window,
        style: &Style,
        paint: &mut dyn FnMut(usize, i64, Range<i64>),
    ) -> Result<()> {
        let drawing = Drawing::new(self, grid, window, style, |_| true)?;
        let mut spans = Spans::new(window);
        for paths in drawing.features() {
            drawing.primitives(paths, |primitive| match primitive {
                Primitive::Point(point) => spans.point(point),
                Primitive::Segment(a, b) if style.all_touched => spans.touched(a, b),
                Primitive::Segment(a, b) => spans.line(a, b),
                Primitive::Polygon(sides) => {
                    spans.polygon(sides.iter().copied(), style.all_touched)
                }
            });
            spans.drain(|row, columns| paint(paths[0].feature, row, columns));
        }
        Ok(())
    }

    /// Whether any feature meets `window` of `grid`.
    pub(crate) fn meets(&self, grid: &Grid, window: &Window) -> Result<bool> {
        let drawing = Drawing::new(self, grid, window, &Style::default(), |_| true)?;
        Ok(drawing.boxes(window).next().is_some())
    }

    /// For each feature that meets `window`, in file order, the bounds of its part inside, in the
    /// pixel coordinates of `grid`.
    pub(crate) fn boxes(
        &self,
        grid: &Grid,
        window: &Window,
        style: &Style,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<(usize, Bounds)>> {
        Ok(Drawing::new(self, grid, window, style, is_wanted)?.boxes(window).collect())
    }
}

struct Drawing<'a> {
    grid: &'a Grid,
    metres: Option<f64>,
    view: View,
    /// Nothing outside it can reach the window.
    area: Bounds,
    /// The buffer around the origin, if there is one.
    pen: Option<[Point; PEN_CORNERS]>,
}

impl<'a> Drawing<'a> {
    fn new(
        features: &Features,
        grid: &'a Grid,
        window: &Window,
        style: &Style,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let [across, down] = style.buffer;
        // Bresenham's line strays over a pixel from the true one.
        let area = Bounds::of_window(window).grown(across.max(down) + 2.0);
        let pen = (across > 0.0 && down > 0.0).then(|| pen(&Affine::scaling([across, down])));
        let around = area.grown(style.displacement());
        let mut view = View::new(features, grid, &around, style.all_touched, is_wanted)?;
        style.elastic.iter().for_each(|elastic| view.bend(elastic, &around));
        Ok(Self { grid, metres: style.metres, view, area, pen })
    }

    fn boxes(&self, window: &Window) -> impl Iterator<Item = (usize, Bounds)> {
        let outer = Bounds::of_window(window);
        let inner = outer.grown(-SLIVER);
        // Like a pixel, a window owns the lines and points on its upper and left borders.
        let owned = Bounds { min: outer.min, max: inner.max };
        let snap = move |point: Point| -> Point {
            from_fn(|axis| {
                let mut sides = [outer.min[axis], outer.max[axis]].into_iter();
                sides.find(|side| (side - point[axis]).abs() < 2.0 * SLIVER).unwrap_or(point[axis])
            })
        };
        self.features().filter_map(move |paths| {
            let mut inside = Vec::new();
            self.primitives(paths, |primitive| match primitive {
                Primitive::Point(at) => inside.extend(owned.clip_segment(at, at).iter().flatten()),
                Primitive::Segment(a, b) => {
                    inside.extend(owned.clip_segment(a, b).iter().flatten())
                }
                Primitive::Polygon(sides) => {
                    let clipped = sides.iter().filter_map(|&[a, b]| inner.clip_segment(a, b));
                    inside.extend(clipped.flatten());
                    inside.extend(
                        inner
                            .corners()
                            .into_iter()
                            .filter(|&at| encloses(sides.iter().copied(), at)),
                    );
                }
            });
            Some((paths[0].feature, Bounds::around(inside.into_iter().map(snap))?))
        })
    }

    /// The outlines that a pen covers on its way from `a` to `b`.
    fn strokes(&self, usual: &[Point], a: Point, b: Point) -> Vec<Ring> {
        let Some(metres) = self.metres else { return vec![stroke(usual, a, b)] };
        let [_, pixel] = self.grid.pixel_size(a);
        let count = (distance(a, b) / (PEN_STRETCH / pixel).max(0.25)).ceil().max(1.0);
        let Some(inside) = self.area.clip_segment(a, b) else { return Vec::new() };
        let [first, last] = inside.map(|end| (distance(a, end) / distance(a, b) * count) as u64);
        let at = |step: f64| between(a, b, step / count);
        let steps =
            || (first.min(count as u64 - 1)..=last.min(count as u64 - 1)).map(|it| it as f64);
        let middles = Vec::from_iter(steps().map(|step| at(step + 0.5)));
        // The grid's scale was measured when the style was made, so only a point can lack one.
        let scales = self.grid.scales(&middles).unwrap_or_default();
        let outline = |(step, scale): (f64, Option<Scale>)| {
            let pen = pen(&scale?.metre_in_pixels().after(&Affine::scaling([metres; 2])));
            Some(stroke(&pen, at(step), at(step + 1.0)))
        };
        steps().zip(scales).filter_map(outline).collect()
    }

    fn features(&self) -> impl Iterator<Item = &[ViewPath]> {
        self.view.paths.chunk_by(|a, b| a.feature == b.feature)
    }

    fn primitives(&self, feature: &[ViewPath], mut visit: impl FnMut(Primitive<'_>)) {
        let mut sides = Vec::new();
        for part in feature.chunk_by(|a, b| a.part == b.part) {
            if part[0].kind == PathKind::Ring {
                sides.clear();
                let rings = part.iter().flat_map(|ring| self.view.points(ring).windows(2));
                sides.extend(rings.map(|ends| [ends[0], ends[1]]));
                visit(Primitive::Polygon(&sides));
                continue;
            }
            let points = self.view.points(&part[0]);
            for ends in points.windows(points.len().min(2)) {
                let (a, b) = (ends[0], ends[ends.len() - 1]);
                let placed = ends.as_flattened().iter().all(|at| at.is_finite());
                match &self.pen {
                    _ if !placed || self.area.clip_segment(a, b).is_none() => {}
                    Some(pen) => {
                        for outline in self.strokes(pen, a, b) {
                            sides.clear();
                            sides.extend(edges(&outline));
                            visit(Primitive::Polygon(&sides));
                        }
                    }
                    None if ends.len() == 1 => visit(Primitive::Point(a)),
                    None => visit(Primitive::Segment(a, b)),
                }
            }
        }
    }
}

/// What an affine map makes of the unit circle.
fn pen(shape: &Affine) -> [Point; PEN_CORNERS] {
    from_fn(|corner| {
        let (sin, cos) = (TAU * corner as f64 / PEN_CORNERS as f64).sin_cos();
        shape.apply([cos, sin])
    })
}

/// The outline of all that a convex pen covers on its way from `a` to `b`.
fn stroke(pen: &[Point], a: Point, b: Point) -> Ring {
    let sides = edges(pen).flat_map(|[from, to]| {
        let leads = (to[1] - from[1]) * (b[0] - a[0]) > (to[0] - from[0]) * (b[1] - a[1]);
        let [x, y] = if leads { b } else { a };
        [from, to].map(|corner| [x + corner[0], y + corner[1]])
    });
    let mut ring: Ring = sides.collect();
    ring.dedup();
    ring
}
