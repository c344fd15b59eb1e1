//! A map of coloured areas over the footprints of files.

use std::collections::HashSet;

use tiny_skia::{FillRule, Mask, Paint, Path, PathBuilder, Transform};

use super::canvas::{Canvas, Font, LINE, Legend, MARGIN, Pixel, closed, paint};
use crate::error::{Result, error};
use crate::geometry::{Affine, Bounds, Crs, Ring};
use crate::picture::palette::{INK, PALE, RED, Rgb, WHITE, category, mix};

const WIDTH: usize = 1000;
/// The most room that the ground takes.
const ROOM: Pixel = [WIDTH - 2 * MARGIN, 900];
const MIN_HEIGHT: f64 = 60.0;
/// A shape narrower than this many pixels is drawn as a dot, lest it vanish.
const DOT: f32 = 3.0;
/// A shape narrower than this would be hidden by its own outline.
const OUTLINED: f32 = 8.0;
/// How far areas fade where there is no footprint.
const FADE: f32 = 0.75;

/// Rings are all in one plane.
#[derive(Clone, Debug, Default)]
pub(crate) struct Map {
    pub title: String,
    pub subtitle: String,
    pub footprints: Vec<Ring>,
    /// Each with its entry of the legend. It is what lies inside an odd number of its rings.
    pub areas: Vec<(usize, Vec<Ring>)>,
    /// Drawn in red, over all else.
    pub offenders: Vec<Ring>,
    pub legend: Vec<String>,
    /// For each entry of the legend, in place of the colours of categories.
    pub colours: Vec<Rgb>,
    /// Whether y grows down the page, as rows do.
    pub y_down: bool,
    /// Without it there is no scale bar.
    pub metres_per_unit: Option<f64>,
}

/// Where the ground is on the page.
pub(super) struct Viewport {
    pub to_page: Affine,
    bottom: usize,
}

impl Map {
    /// An empty map in the plane of a CRS, or of pixels.
    pub(crate) fn new(title: String, crs: Option<&Crs>) -> Self {
        // A map of the world has no one scale.
        let metres_per_unit = crs.filter(|crs| crs.wrap().is_none()).and_then(Crs::metres_per_unit);
        Self { title, y_down: crs.is_none(), metres_per_unit, ..Self::default() }
    }

    pub(crate) fn to_png(&self) -> Result<Vec<u8>> {
        let view = self.viewport();
        let bar = self.metres_per_unit.and_then(|unit| scale_bar(unit / view.to_page.steps()[0]));
        let entries =
            self.legend.iter().enumerate().map(|(n, name)| (self.colour(n), name.clone()));
        let legend = Legend::new(entries, if bar.is_some() { ROOM[0] * 2 / 3 } else { ROOM[0] });
        let foot = view.bottom + LINE;
        let size = [WIDTH, foot + legend.height().max(LINE) + MARGIN / 2];
        let mut canvas = Canvas::new(size)?;

        let footprints = view.distinct(&self.footprints);
        let areas = self
            .areas
            .iter()
            .filter_map(|(entry, rings)| Some((self.colour(*entry), view.path(rings)?)));
        let areas: Vec<(Rgb, Path)> = areas.collect();
        fill(&mut canvas, size, &areas, &footprints)?;
        outline(&mut canvas, areas.iter().map(|(_, path)| path), WHITE, 90);
        outline(&mut canvas, footprints.iter(), INK, 220);
        mark(&mut canvas, &view.distinct(&self.offenders));

        canvas.heading(&self.title, &self.subtitle, ROOM[0]);
        legend.draw(&mut canvas, [MARGIN, foot]);
        if let Some((length, words)) = bar {
            let left = WIDTH - MARGIN - length;
            let style = Font::body();
            canvas.rectangle([left, foot + 10], [length, 2], INK);
            canvas.rectangle([left, foot + 4], [2, 6], INK);
            canvas.rectangle([left + length - 2, foot + 4], [2, 6], INK);
            let start = left.saturating_sub(style.width(&words) + 8);
            canvas.text(&words, [start, foot], ROOM[0], &style, INK);
        }
        canvas.into_png()
    }

    fn colour(&self, entry: usize) -> Rgb {
        self.colours.get(entry).copied().unwrap_or(category(entry))
    }

    pub(super) fn viewport(&self) -> Viewport {
        let areas = self.areas.iter().flat_map(|(_, rings)| rings);
        let rings = self.footprints.iter().chain(&self.offenders).chain(areas);
        let mut ground = Bounds::around(rings.flatten().copied())
            .unwrap_or(Bounds { min: [0.0; 2], max: [1.0, 0.0] });
        if ground.longest_side() == 0.0 {
            ground = ground.grown(1.0);
        }
        let ([width, height], [x, y]) = (ground.size(), ground.centre());
        let scale = (ROOM[0] as f64 / width).min(ROOM[1] as f64 / height);
        let tall = (height * scale).max(MIN_HEIGHT).ceil();
        let top = MARGIN + if self.subtitle.is_empty() { 40 } else { 62 };
        let to_page = Affine::translation([WIDTH as f64 / 2.0, top as f64 + tall / 2.0])
            .after(&Affine::scaling([scale, if self.y_down { scale } else { -scale }]))
            .after(&Affine::translation([-x, -y]));
        Viewport { to_page, bottom: top + tall as usize }
    }
}

impl Viewport {
    fn path(&self, rings: &[Ring]) -> Option<Path> {
        closed(rings.iter().map(|ring| {
            let points = ring.iter().map(|&point| self.to_page.apply(point).map(|at| at as f32));
            let points = points.filter(|point| point.iter().all(|at| at.is_finite()));
            // The first point comes again, so that a ring of one point is a path too.
            points.clone().chain(points.take(1))
        }))
    }

    /// A path for each ring, less those that repeat another: a time series has thousands.
    fn distinct(&self, rings: &[Ring]) -> Vec<Path> {
        let mut seen = HashSet::new();
        let paths = rings.chunks(1).filter_map(|ring| self.path(ring));
        let pixels = |path: &Path| -> Vec<[i32; 2]> {
            path.points().iter().map(|point| [point.x as i32, point.y as i32]).collect()
        };
        paths.filter(|path| seen.insert(pixels(path))).collect()
    }
}

fn sides(path: &Path) -> [f32; 2] {
    [path.bounds().width(), path.bounds().height()]
}

fn is_under(path: &Path, size: f32) -> bool {
    sides(path).iter().all(|&side| side < size)
}

/// The pixels that the path's bounds meet.
fn dot(path: &Path) -> (Pixel, Pixel) {
    let bounds = path.bounds();
    let at = [bounds.left(), bounds.top()].map(|at| at as usize);
    (at, [bounds.right() as usize + 1 - at[0], bounds.bottom() as usize + 1 - at[1]])
}

/// Fills without smoothing, which would leave seams between neighbours.
fn fill(
    canvas: &mut Canvas,
    size: Pixel,
    areas: &[(Rgb, Path)],
    footprints: &[Path],
) -> Result<()> {
    for (colour, path) in areas {
        if is_under(path, DOT) {
            let (at, size) = dot(path);
            canvas.rectangle(at, size, *colour);
        } else {
            canvas.fill(path, &Paint { anti_alias: false, ..paint(*colour, 255) });
        }
    }
    if footprints.is_empty() {
        return Ok(());
    }
    let mut covered = Mask::new(size[0] as u32, size[1] as u32)
        .ok_or_else(|| error!(Write, "cannot make room for the map"))?;
    for path in footprints {
        if is_under(path, DOT) {
            let ([x, y], [width, height]) = dot(path);
            for row in covered.data_mut().chunks_mut(size[0]).skip(y).take(height) {
                row.iter_mut().skip(x).take(width).for_each(|cover| *cover = 255);
            }
        } else {
            covered.fill_path(path, FillRule::EvenOdd, false, Transform::identity());
        }
    }
    canvas.shade([0, 0], size, |[x, y], colour| match covered.data()[y * size[0] + x] {
        0 => mix(colour, WHITE, FADE),
        _ if colour == WHITE => PALE,
        _ => colour,
    });
    Ok(())
}

/// Outlines the shapes that are large enough, unless all that ink would hide the map.
fn outline<'a>(
    canvas: &mut Canvas,
    paths: impl Iterator<Item = &'a Path> + Clone,
    colour: Rgb,
    opacity: u8,
) {
    let large = paths.filter(|path| !is_under(path, OUTLINED));
    let ink: f32 = large.clone().flat_map(sides).sum();
    if ink < (ROOM[0] * ROOM[1] / 4) as f32 {
        large.for_each(|path| canvas.stroke(path, 1.0, colour, opacity));
    }
}

fn mark(canvas: &mut Canvas, offenders: &[Path]) {
    let mut dots = HashSet::new();
    let shapes = offenders.iter().filter_map(|path| {
        if !is_under(path, OUTLINED) {
            return Some(path.clone());
        }
        let (at, size) = dot(path);
        let [x, y] = [at[0] + size[0] / 2, at[1] + size[1] / 2];
        dots.insert([x / 2, y / 2]).then(|| PathBuilder::from_circle(x as f32, y as f32, DOT))?
    });
    let shapes: Vec<Path> = shapes.collect();
    // A white rim sets the red off from any colour beneath.
    shapes.iter().for_each(|path| canvas.stroke(path, 4.5, WHITE, 255));
    for path in &shapes {
        canvas.fill(path, &paint(RED, if is_under(path, OUTLINED) { 255 } else { 190 }));
        canvas.stroke(path, 2.0, RED, 255);
    }
}

/// A round distance, as pixels and as words.
pub(super) fn scale_bar(metres_per_pixel: f64) -> Option<(usize, String)> {
    let most = metres_per_pixel * 200.0;
    let power = (most > 0.0 && most.is_normal()).then(|| most.log10().floor() as i32)?;
    let digit =
        [5.0, 2.0].into_iter().find(|digit| digit * 10f64.powi(power) <= most).unwrap_or(1.0);
    let units = [(3, "km"), (0, "m"), (-3, "mm"), (-6, "µm")];
    let (step, unit) = units.into_iter().find(|(step, _)| *step <= power).unwrap_or((-9, "nm"));
    let pixels = digit * 10f64.powi(power) / metres_per_pixel;
    Some((pixels.round() as usize, format!("{} {unit}", digit * 10f64.powi(power - step))))
}
