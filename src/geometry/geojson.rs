//! Polygons as RFC 7946 wants them.

use geo::bool_ops::FillRule;
use geo::orient::{Direction, Orient};
use geo::{BooleanOps, LineString, MultiPolygon, OpType, Polygon};
use rstar::RTree;

use super::{Bounds, Crs, Grid, Point, Ring, edges, signed_area};
use crate::error::Result;

/// The grid of a file's geometry: degrees, or the frame's own plane if that is not on Earth.
pub(crate) fn degrees(frame: &Grid) -> Result<Grid> {
    Ok(Grid::of_crs(match &frame.crs {
        Some(crs) if crs.is_on_earth() => Some(Crs::lon_lat()?),
        other => other.clone(),
    }))
}

/// Rounds and closes the rings, and makes outlines anticlockwise and holes clockwise.
pub(crate) fn finished(polygons: Vec<Vec<Ring>>) -> Vec<Vec<Ring>> {
    let finish = |(number, mut ring): (usize, Ring)| {
        ring.as_flattened_mut().iter_mut().for_each(|at| *at = (*at * 1e9).round() / 1e9);
        let area = signed_area(&ring);
        if (area > 0.0) != (number == 0) {
            ring.reverse();
        }
        ring.push(ring[0]);
        // Rounding can leave nothing of what reached just beyond 180°.
        (area != 0.0).then_some(ring)
    };
    polygons
        .into_iter()
        .map(|rings| {
            rings.into_iter().filter(|it| !it.is_empty()).enumerate().filter_map(finish).collect()
        })
        .filter(|rings: &Vec<Ring>| !rings.is_empty())
        .collect()
}

/// What lies between -180° and 180° of a polygon whose rings each run on past them.
pub(crate) fn cut_at_180(rings: Vec<Ring>) -> Vec<Vec<Ring>> {
    let outlines = Vec::from_iter(copies(&rings[0]));
    let holes = Vec::from_iter(rings[1..].iter().flat_map(copies));
    // Around a pole they join. Elsewhere each is cut alone, as an overlay rounds by its extent.
    let is_round = outlines.first().is_some_and(|(bounds, _)| bounds.size()[0] > 359.0);
    let groups = outlines.chunks(if is_round { outlines.len() } else { 1 });
    groups
        .flat_map(|outlines| {
            let hull = outlines.iter().fold(outlines[0].0, |all, it| all.hull(&it.0));
            let holes = Vec::from_iter(
                holes.iter().filter(|it| hull.grown(1e-6).contains(&it.0)).map(|it| &it.1),
            );
            clipped(&Vec::from_iter(outlines.iter().map(|it| &it.1)), &holes, hull)
        })
        .collect()
}

/// A ring on each turn of longitude on which it reaches between -180° and 180°.
fn copies(ring: &Ring) -> impl Iterator<Item = (Bounds, Ring)> {
    let bounds = Bounds::around(ring.iter().copied());
    let [west, east] = bounds.map_or([0.0; 2], |bounds| [bounds.min[0], bounds.max[0]]);
    let turns = ((-180.0 - east) / 360.0).ceil() as i64..=((180.0 - west) / 360.0).floor() as i64;
    turns.filter_map(|turn| {
        let ring = Ring::from_iter(ring.iter().map(|&[x, y]| [x + 360.0 * turn as f64, y]));
        Some((Bounds::around(ring.iter().copied())?, ring))
    })
}

fn clipped(outlines: &[&Ring], holes: &[&Ring], hull: Bounds) -> Vec<Vec<Ring>> {
    let shape = |ring: Ring| Polygon::new(ring.into(), Vec::new()).orient(Direction::Default);
    let Bounds { min, max } = hull.grown(hull.longest_side() / 8.0);
    let beyond = [[min[0], -180.0], [180.0, max[0]]].into_iter().filter(|[west, east]| west < east);
    let beyond = beyond
        .map(|[west, east]| Bounds { min: [west, min[1]], max: [east, max[1]] }.corners().into());
    let inside = MultiPolygon::from_iter(outlines.iter().copied().cloned().map(shape));
    let outside = MultiPolygon::from_iter(holes.iter().copied().cloned().chain(beyond).map(shape));
    let pieces = inside.boolean_op_with_fill_rule(&outside, OpType::Difference, FillRule::NonZero);
    // Its points go back to where they were, so that neighbours keep their borders.
    let all = || outlines.iter().chain(holes);
    let crossings = all().flat_map(|ring| edges(ring)).filter_map(crossing);
    let exact =
        RTree::bulk_load(all().flat_map(|ring| ring.iter().copied()).chain(crossings).collect());
    let open = |ring: &LineString| {
        let points =
            ring.0[1..].iter().filter_map(|at| exact.nearest_neighbor([at.x, at.y]).copied());
        let mut ring = Ring::from_iter(points.map(|[x, y]| [x.clamp(-180.0, 180.0), y]));
        ring.dedup();
        ring
    };
    let rings = |piece: &Polygon| {
        [piece.exterior()].into_iter().chain(piece.interiors()).map(open).collect()
    };
    pieces.iter().map(rings).collect()
}

/// Where an edge passes 180° east or west, whichever way it runs.
fn crossing([a, b]: [Point; 2]) -> Option<Point> {
    let [west, east] = if a[0] < b[0] { [a, b] } else { [b, a] };
    let x = [-180.0, 180.0].into_iter().find(|&x| west[0] < x && x < east[0])?;
    Some([x, west[1] + (east[1] - west[1]) * (x - west[0]) / (east[0] - west[0])])
}
