//! The edges of a part's pixels as lines in space, and the least distance between two parts'.

use rstar::RTree;
use rstar::primitives::{GeomWithData, Line};

use super::shown::{Position, Shown, TOUCHING, between, positions};
use crate::error::Result;
use crate::geometry::{self, Bounds, Point, Region, distance};
use crate::runtime::{parallel_map, report};

/// Each line comes with the depths of its pixels.
type Edge = GeomWithData<Line<Position>, [f64; 2]>;

pub(super) struct Outline(RTree<Edge>);

impl Outline {
    pub(super) fn new(all: &[Shown]) -> Result<Self> {
        let edges = parallel_map("outlining parts", all.len(), |number| edges(&all[number]))?;
        Ok(Self(RTree::bulk_load(edges.concat())))
    }

    /// The shortest straight line between two outlines, if one is shorter than `least`. Two lines
    /// that do not cross are nearest at an end of one of them.
    pub(super) fn distance(&self, other: &Self, mut least: f64, touching: f64) -> Result<f64> {
        for (ours, theirs) in [(self, other), (other, self)] {
            for (number, edge) in ours.0.iter().enumerate() {
                if number % 4096 == 0 {
                    report("comparing parts", number as u64, ours.0.size() as u64)?;
                }
                if least < touching {
                    return Ok(0.0);
                }
                // Each corner of a closed outline is where one of its lines starts.
                let corner = edge.geom().from;
                if theirs.0.locate_within_distance(corner, least * least).next().is_none() {
                    continue;
                }
                for (near, squared) in theirs.0.nearest_neighbor_iter_with_distance_2(corner) {
                    if squared >= least * least {
                        break;
                    }
                    let depth = (edge.data[0] - near.data[1]).max(near.data[0] - edge.data[1]);
                    least = least.min(squared.sqrt().hypot(depth.max(0.0)));
                }
            }
        }
        Ok(if least < touching { 0.0 } else { least })
    }
}

/// The pixels that lie wholly on the Earth.
fn on_earth(shown: &Shown) -> Result<Region> {
    let mut waiting = vec![shown.pixels.clone()];
    let mut found = Vec::new();
    while let Some(pixels) = waiting.pop() {
        let window = pixels.hull();
        let points = positions(&shown.grid, Bounds::of_window(&window).lattice(2))?;
        match points.iter().filter(|point| point[0].is_nan()).count() {
            0 => found.push(pixels),
            9 if window.volume() <= (shown.hull.volume() / 1024).max(1) => {}
            _ if window.volume() <= 1 => {}
            _ => waiting.extend(window.halves().map(|half| pixels.clipped(&half))),
        }
    }
    Ok(Region::union_of(found))
}

/// The sides of the pixels that have no neighbour there, all running the same way round, in lines
/// that are short enough to be straight.
fn edges(shown: &Shown) -> Result<Vec<Edge>> {
    let mut waiting: Vec<[Point; 2]> = Vec::new();
    // The outline of a whole disc is off the Earth, so its rim stands in for that.
    let on_earth = Some(on_earth(shown)?).filter(|pixels| *pixels != shown.pixels);
    for pixels in on_earth.iter().chain([&shown.pixels]) {
        for (side, inwards) in
            [[0, 1, 0], [0, 0, -1], [0, -1, 0], [0, 0, 1]].into_iter().enumerate()
        {
            for window in pixels.without(&pixels.shifted(inwards)).windows() {
                let corners = Bounds::of_window(&window).corners();
                waiting.push([corners[side], corners[(side + 1) % 4]]);
            }
        }
    }
    let tolerance = TOUCHING / 2.0 * shown.pixel();
    let mut edges = Vec::new();
    while !waiting.is_empty() {
        let three = |&[a, b]: &[Point; 2]| [a, geometry::between(a, b, 0.5), b];
        let placed = positions(&shown.grid, waiting.iter().flat_map(three))?;
        for (ends, &[a, middle, b]) in std::mem::take(&mut waiting).iter().zip(placed.as_chunks().0)
        {
            let bend = between([0, 1, 2].map(|axis| a[axis].midpoint(b[axis])), middle);
            let length = distance(ends[0], ends[1]);
            if bend <= tolerance || (length <= 0.25 && !bend.is_nan()) {
                edges.push(Edge::new(Line::new(a, b), shown.depths));
            } else if length > if bend.is_nan() { 1.0 } else { 0.25 } {
                let [start, middle, end] = three(ends);
                waiting.extend([[start, middle], [middle, end]]);
            }
        }
    }
    // A pole is a line of no length, to which no distance can be taken.
    edges.retain(|edge| between(edge.geom().from, edge.geom().to) > tolerance * 1e-6);
    Ok(edges)
}
