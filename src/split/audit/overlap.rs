//! Which pixels of one grid show ground that pixels of another show too.

use rstar::Envelope;

use super::shown::{Shown, TOUCHING, envelope, is_large};
use crate::error::Result;
use crate::geometry::{Affine, Bounds, Grid, Point, Region, Window, between, distance, edges};

/// A window of which no point has a place is searched down to this many pixels.
const SMALLEST_LOST: usize = 256;

/// The pixels of `ours` that overlap those of `theirs`, whatever their depths.
pub(super) fn shared(ours: &Shown, theirs: &Shown) -> Result<Region> {
    let grids = turns(ours, theirs);
    let is_upright = |grid: &Grid| grid.affine.0[1] == 0.0 && grid.affine.0[3] == 0.0;
    let hull = theirs.hull;
    let offsets: Option<Vec<_>> =
        grids.iter().map(|grid| ours.grid.offset_of(grid, &hull)).collect();
    let covered = match offsets {
        Some(offsets) => Region::union_of(offsets.into_iter().map(|by| theirs.pixels.shifted(by))),
        None if ours.grid.crs == theirs.grid.crs
            && is_upright(&ours.grid)
            && is_upright(&theirs.grid) =>
        {
            let touching = TOUCHING * (theirs.pixel() / ours.pixel()).min(1.0);
            let place = |grid: &Grid, window: Window| {
                let bounds = Bounds::of_window(&window).mapped(&grid.affine);
                bounds.unmapped(&ours.grid.affine).grown(-touching).to_window(&window).into()
            };
            let each = |grid| theirs.pixels.windows().map(move |window| place(grid, window));
            Region::union_of(grids.iter().flat_map(each))
        }
        None => return pixel_by_pixel(ours, theirs),
    };
    Ok(ours.pixels.intersection(&covered))
}

/// Their grid, moved by each turn of longitude that brings it near to ours in the same CRS.
fn turns(ours: &Shown, theirs: &Shown) -> Vec<Grid> {
    let middle = |it: &Shown| it.grid.affine.apply(Bounds::of_window(&it.hull).centre())[0];
    let Some(wrap) = theirs.grid.wrap().filter(|_| ours.grid.crs == theirs.grid.crs) else {
        return vec![theirs.grid.clone()];
    };
    let nearest = ((middle(ours) - middle(theirs)) / wrap.period).round();
    let moved = |turn: f64| {
        let shift = Affine::translation([(nearest + turn) * wrap.period, 0.0]);
        Grid::new(shift.after(&theirs.grid.affine), theirs.grid.crs.clone())
    };
    [-1.0, 0.0, 1.0].map(moved).into()
}

/// Halves our pixels until each group is clear of theirs, lies within theirs, or is one pixel.
fn pixel_by_pixel(ours: &Shown, theirs: &Shown) -> Result<Region> {
    let mut waiting = vec![ours.pixels.clone()];
    let mut shared = Vec::new();
    while let Some(pixels) = waiting.pop() {
        let window = pixels.hull();
        let bounds = Bounds::of_window(&window);
        let images = images(ours, theirs, &bounds)?;
        let points = images[0];
        let bend: f64 = [(0, 1, 2), (6, 7, 8), (0, 3, 6), (2, 5, 8), (1, 4, 7)]
            .map(|(a, middle, b)| distance(between(points[a], points[b], 0.5), points[middle]))
            .iter()
            .sum();
        let size = Bounds::around(points).map_or(f64::NAN, |image| image.longest_side());
        let is_smooth =
            bend < size / 8.0 && (window.volume() == 1 || !is_large(&ours.grid, &bounds));
        let is_shared = if is_smooth {
            let verdicts =
                images.iter().map(|image| judge(theirs, image, bend, window.volume() == 1));
            verdicts
                .reduce(|a, b| if a == Some(false) || b == Some(true) { b } else { a })
                .flatten()
        } else if window.volume() == 1 {
            // A pole or the edge of a map is in it, so only points can be compared.
            let inner = self::images(ours, theirs, &bounds.grown(-0.25))?;
            Some(inner.as_flattened().iter().any(|point| lies_in(theirs, *point)))
        } else {
            let is_lost = size.is_nan() && window.volume() <= SMALLEST_LOST;
            (is_lost || !envelope(&ours.grid, &window)?.intersects(&theirs.envelope))
                .then_some(false)
        };
        match is_shared {
            Some(true) => shared.push(pixels),
            Some(false) => {}
            None => waiting.extend(window.halves().map(|half| pixels.clipped(&half))),
        }
    }
    Ok(Region::union_of(shared))
}

/// Nine points of our pixels in theirs, on each turn of longitude that may matter.
fn images(ours: &Shown, theirs: &Shown, bounds: &Bounds) -> Result<Vec<[Point; 9]>> {
    let mut points = [[0.0; 2]; 9];
    points.iter_mut().zip(bounds.lattice(2)).for_each(|(to, at)| *to = ours.grid.affine.apply(at));
    if let (Some(from), Some(to)) = (&ours.grid.crs, &theirs.grid.crs)
        && from != to
    {
        from.transform(to, &mut points)?;
    }
    let Some(period) = theirs.grid.wrap().map(|wrap| wrap.period) else {
        return Ok(vec![points.map(|point| theirs.grid.affine.undo(point))]);
    };
    let turned = |x: f64, near: f64| x - ((x - near) / period).round() * period;
    let middle = Bounds::of_window(&theirs.hull).centre();
    let centre = turned(points[4][0], theirs.grid.affine.apply(middle)[0]);
    let centre = if centre.is_nan() { theirs.grid.affine.apply(middle)[0] } else { centre };
    let image = |turn: f64| {
        points.map(|[x, y]| theirs.grid.affine.undo([turned(x, centre) + turn * period, y]))
    };
    Ok([0.0, -1.0, 1.0].map(image).into())
}

/// Whether all that an image holds is among their pixels, or none of it. For one pixel it is
/// whether any is.
fn judge(theirs: &Shown, image: &[Point; 9], bend: f64, is_pixel: bool) -> Option<bool> {
    let bounds = Bounds::around(*image)?;
    let window = bounds.grown(bend).to_window(&Window::of_shape([1; 3]));
    let near = theirs.pixels.clipped(&window);
    if near.is_empty() || near.volume() == window.volume() as u64 {
        return Some(!near.is_empty());
    }
    let ring = [0, 1, 2, 5, 8, 7, 6, 3].map(|at| image[at]);
    let area = |ring: &[Point]| {
        let [x, y] = image[4];
        let twice = edges(ring).map(|[a, b]| (a[0] - x) * (b[1] - y) - (b[0] - x) * (a[1] - y));
        twice.sum::<f64>().abs() / 2.0
    };
    let common =
        || near.windows().map(|it| area(&Bounds::of_window(&it).clip_ring(&ring))).sum::<f64>();
    // A strip of `TOUCHING` along a side of the larger pixel.
    let sliver =
        || TOUCHING * bounds.longest_side().max(1.0).min(area(&ring).max(area(&ring).sqrt()));
    is_pixel.then(|| common() > sliver())
}

fn lies_in(theirs: &Shown, point: Point) -> bool {
    Bounds::around([point]).is_some_and(|bounds| {
        let window = bounds.grown(TOUCHING).to_window(&Window::of_shape([1; 3]));
        theirs.pixels.clipped(&window).volume() == window.volume() as u64
    })
}
