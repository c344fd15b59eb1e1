//! Chooses the grid of a scene from its control points alone.

use super::encoding::{MAX_TIES, View};
use super::points::{ControlPoints, Tie, Transformer, best_affine};
use crate::error::{Result, bail, error};
use crate::format::Header;
use crate::geometry::{Affine, Bounds, Crs, Grid, Point, Window, X, Y, distance};

/// An affine transform will do if it misses no point by more pixels, as for GDAL.
const AFFINE_PIXELS: f64 = 0.25;
/// The most that a spline may miss a point that it was not fitted to.
const SPLINE_PIXELS: f64 = 1.0;
/// Beyond this distance from its middle, a scene is too large for one zone.
const ZONE_METRES: f64 = 2e6;
/// The most pixels of a view for each of the scene.
const MAX_ENLARGEMENT: f64 = 256.0;
const REMEDY: &str = "correct them, or set `ignore_control_points` to read its pixels as they are";

/// The header of a scene that has no grid, placed by its points.
pub(crate) fn place(scene: Header, points: ControlPoints) -> Result<Header> {
    let ControlPoints { mut ties, crs } = points;
    // Neither their order nor a repeat may change the grid.
    ties.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    ties.dedup();
    if let Some(wrap) = crs.as_ref().and_then(Crs::wrap) {
        // Points that are close in the scene are close on the ground, also across 180 degrees.
        let mut last = ties[0];
        let mut column = last;
        for tie in &mut ties {
            let near = [last, column].into_iter();
            let near =
                near.min_by(|a, b| distance(a[0], tie[0]).total_cmp(&distance(b[0], tie[0])));
            tie[1][0] = wrap.nearest(tie[1][0], near.unwrap_or(last)[1][0]);
            column = if tie[0][1] < last[0][1] { *tie } else { column };
            last = *tie;
        }
    }
    let affine = match best_affine(&ties).filter(|_| spans_a_plane(&ties)) {
        Some(affine) => affine,
        // Some writers leave a tie point that ties nothing.
        None if crs.is_none() => return Ok(scene),
        None => bail!(
            Data,
            "has {} ground control points, but it takes three that are not on one line; {REMEDY}",
            ties.len()
        ),
    };
    if ties.iter().all(|&[pixel, ground]| distance(affine.undo(ground), pixel) <= AFFINE_PIXELS) {
        return Ok(Header { grid: Some(Grid::new(affine, crs)), shares_plane: true, ..scene });
    }
    if scene.is_volume || scene.steps.is_some() {
        bail!(Data, "has both ground control points and steps in time; warp each with gdalwarp");
    }
    let crs = crs.map(|crs| projected(&mut ties, crs)).transpose()?;
    Ok(view(&scene, ties, crs)?.of(scene))
}

/// Whether the points lie over a pixel away from any one line, in the scene.
fn spans_a_plane(ties: &[Tie]) -> bool {
    let pixels = || ties.iter().map(|tie| tie[0]);
    let a = ties[0][0];
    let b = pixels().max_by(|p, q| distance(a, *p).total_cmp(&distance(a, *q))).unwrap_or(a);
    let area = |p: Point| (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0]);
    pixels().any(|pixel| area(pixel).abs() > distance(a, b).max(1.0) / 2.0)
}

/// Takes points in degrees to the UTM zone of their middle, or near a pole to its stereographic map.
fn projected(ties: &mut [Tie], crs: Crs) -> Result<Crs> {
    if crs.full_turn().is_none() || !crs.is_on_earth() {
        return Ok(crs);
    }
    let mut ground = Vec::from_iter(ties.iter().map(|tie| tie[1]));
    let places = crs.in_space(ground.clone())?;
    let middle: [f64; 3] = std::array::from_fn(|axis| {
        places.iter().map(|place| place[axis]).sum::<f64>() / places.len() as f64
    });
    let is_near = |place: &[f64; 3]| {
        (0..3).map(|axis| (place[axis] - middle[axis]).powi(2)).sum::<f64>().sqrt() < ZONE_METRES
    };
    if !places.iter().all(is_near) {
        return Ok(crs);
    }
    let latitude = middle[2].atan2(middle[0].hypot(middle[1])).to_degrees();
    let zone = ((middle[1].atan2(middle[0]).to_degrees() + 180.0) / 6.0) as u32 % 60 + 1;
    let code = match latitude {
        80.0.. => 3995,
        0.0.. => 32600 + zone,
        -80.0.. => 32700 + zone,
        _ => 3031,
    };
    let map: Crs = format!("EPSG:{code}").parse()?;
    crs.transform(&map, &mut ground)?;
    ties.iter_mut().zip(ground).for_each(|(tie, ground)| tie[1] = ground);
    Ok(map)
}

fn view(scene: &Header, mut ties: Vec<Tie>, crs: Option<Crs>) -> Result<View> {
    let folded = || error!(Data, "has ground control points that contradict each other; {REMEDY}");
    let [width, height] = best_affine(&ties).ok_or_else(folded)?.steps();
    // The shorter side, to two digits, so that like scenes share a lattice.
    let size: f64 = format!("{:.1e}", width.min(height)).parse().map_err(|_| folded())?;
    let down = if crs.is_some() { -size } else { size };
    ties.iter_mut().for_each(|[_, [x, y]]| (*x, *y) = (*x / size, *y / down));

    let mut chosen = spread(&ties);
    let spline = Transformer::spline(&chosen).ok_or_else(folded)?;
    let back = spline.apply(&Vec::from_iter(ties.iter().map(|tie| tie[1])), true, 0.0);
    if !ties.iter().zip(back).all(|(tie, back)| distance(tie[0], back) <= SPLINE_PIXELS) {
        return Err(match chosen.len() < ties.len() {
            true => error!(
                Data,
                "has {} ground control points, of which {MAX_TIES} do not stand for all; warp it \
                 with gdalwarp -tps",
                ties.len()
            ),
            false => folded(),
        });
    }
    // The two directions are fitted apart, and agree unless the scene is folded over.
    let whole = Bounds::of_window(&Window::of_shape(scene.shape));
    let pixels = Vec::from_iter(whole.lattice(32));
    let ground = spline.apply(&pixels, false, 0.0);
    let misses = pixels.iter().zip(spline.apply(&ground, true, 0.0)).map(|(a, b)| distance(*a, b));
    let miss = misses.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
    let bounds = Bounds::around(ground).filter(|_| miss <= 2.0 + whole.longest_side() / 20.0);
    let bounds = bounds.ok_or_else(folded)?.grown(miss * width.max(height) / size);
    let window = bounds.to_window(&Window::of_shape([1; 3]));
    let area = |bounds: &Bounds| bounds.size().iter().product::<f64>();
    if area(&bounds) > MAX_ENLARGEMENT * area(&whole).max(whole.longest_side().powi(2) / 64.0) {
        return Err(folded());
    }
    let [left, top] = [X, Y].map(|axis| window.start[axis] as f64);
    chosen.iter_mut().for_each(|[_, [x, y]]| (*x, *y) = (*x - left, *y - top));
    let grid = Grid::new(Affine([size, 0.0, left * size, 0.0, down, top * down]), crs);
    Ok(View { ties: chosen.into(), grid, shape: window.shape() })
}

/// As many of the points as a spline takes, each the farthest from those before it.
fn spread(ties: &[Tie]) -> Vec<Tie> {
    if ties.len() <= MAX_TIES {
        return ties.to_vec();
    }
    let mut gaps = vec![f64::INFINITY; ties.len()];
    let farthest = |_| {
        let next = (0..ties.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap_or(0);
        gaps.iter_mut()
            .zip(ties)
            .for_each(|(gap, tie)| *gap = gap.min(distance(tie[0], ties[next][0])));
        ties[next]
    };
    (0..MAX_TIES).map(farthest).collect()
}
