//! The borders of a zone, and the ground that is kept clear along them.

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::scale::reach;
use super::{Bounds, Crs, Point, Ring, Wrap, between, copies, distance, edges};
use crate::error::Result;

/// An edge is halved while that shortens the reach of a part of it by more than this factor,
const UNEVEN: f64 = 1.2;
/// but no more often than this.
const MAX_HALVINGS: usize = 16;

/// A stretch of border, and how far along x and y the ground beside it is kept clear.
#[derive(Clone, Copy)]
pub(super) struct Border {
    ends: [Point; 2],
    reach: [f64; 2],
}

/// The x of the two edges of the map, if the rings reach both, and how exact those are.
fn seam(wrap: Wrap, rings: &[Ring]) -> Option<([f64; 2], f64)> {
    let bounds = Bounds::around(rings.iter().flatten().copied())?;
    let tolerance = wrap.period * 1e-8;
    let is_round = (bounds.size()[0] - wrap.period).abs() <= 2.0 * tolerance;
    is_round.then_some(([bounds.min[0], bounds.max[0]], tolerance))
}

/// Rings that hold what lies right on a pole or on the edge of the map, in spite of rounding.
pub(super) fn without_gaps(wrap: Option<Wrap>, mut rings: Vec<Ring>) -> Vec<Ring> {
    let Some(wrap) = wrap else { return rings };
    if let Some(([west, _], tolerance)) = seam(wrap, &rings) {
        let on_seam = rings.iter_mut().flatten().filter(|[x, _]| *x <= west + tolerance);
        on_seam.for_each(|[x, _]| *x -= 4.0 * tolerance);
    }
    rings.iter().map(|ring| wrap.past_poles(ring)).collect()
}

/// The edges of rings that have other ground beyond them. A pole has none, nor has the edge of a
/// map where the rings go on at its other edge.
pub(super) fn of_rings(crs: Option<&Crs>, rings: &[Ring]) -> Vec<[Point; 2]> {
    let mut all: Vec<[Point; 2]> = rings.iter().flat_map(|ring| edges(ring)).collect();
    let Some(wrap) = crs.and_then(Crs::wrap) else { return all };
    all.retain(|edge| !wrap.is_on_pole(*edge));
    let Some(([west, east], tolerance)) = seam(wrap, rings) else { return all };
    let is_on_seam = |edge: &[Point; 2]| {
        let lies_on = |x: f64| edge.iter().all(|end| (end[0] - x).abs() <= tolerance);
        lies_on(west) || lies_on(east)
    };
    // Where both sides of the seam have an edge, the two cancel.
    let (seam, mut kept): (Vec<_>, Vec<_>) = all.into_iter().partition(is_on_seam);
    let mut ends: Vec<f64> = seam.iter().flatten().map(|end| end[1]).collect();
    ends.sort_by(f64::total_cmp);
    let stretches = ends.as_chunks().0.iter().filter(|[a, b]| b - a > tolerance);
    kept.extend(stretches.map(|stretch| stretch.map(|y| [west, y])));
    kept
}

/// The stretches of `edges` that lie in reach of the `others`, each with half of that reach.
pub(super) fn facing(crs: Option<&Crs>, edges: &[[Point; 2]], others: &[Border]) -> Vec<Border> {
    let wrap = crs.and_then(Crs::wrap);
    let Some(own) = Bounds::around(edges.iter().flatten().copied()) else { return Vec::new() };
    let mut near = Vec::new();
    for other in others {
        let around = other.bounds(wrap);
        let reach = other.reach.map(|reach| reach / 2.0);
        let turned = copies(wrap, &around, &own).map(|x| around.shifted(x).envelope());
        near.extend(turned.map(|around| GeomWithData::new(Rectangle::from(around), reach)));
    }
    let near = RTree::bulk_load(near);
    let mut borders = Vec::new();
    for &[a, b] in edges.iter().filter(|[a, b]| a != b) {
        let mut stretches = Vec::new();
        for other in near.locate_in_envelope_intersecting(rstar::AABB::from_corners(a, b)) {
            let around = Bounds { min: other.geom().lower(), max: other.geom().upper() };
            let shares = |ends: [Point; 2]| ends.map(|end| distance(a, end) / distance(a, b));
            stretches.extend(around.clip_segment(a, b).map(|ends| (shares(ends), other.data)));
        }
        let border =
            |(shares, reach): Stretch| Border { ends: shares.map(|it| between(a, b, it)), reach };
        borders.extend(disjoint(&stretches).into_iter().map(border));
    }
    borders
}

/// Where a stretch starts and ends along a line, and its reach.
type Stretch = ([f64; 2], [f64; 2]);

/// Stretches that do not overlap, each with the longest reach of those that it stands for.
fn disjoint(stretches: &[Stretch]) -> Vec<Stretch> {
    let mut ends: Vec<f64> = stretches.iter().flat_map(|(ends, _)| *ends).collect();
    ends.sort_by(f64::total_cmp);
    ends.dedup();
    let mut reaches = vec![[0.0f64; 2]; ends.len()];
    for (own, reach) in stretches {
        let [first, end] = own.map(|share| ends.partition_point(|end| *end < share));
        for longest in reaches.iter_mut().take(end).skip(first) {
            *longest = [0, 1].map(|axis| longest[axis].max(reach[axis]));
        }
    }
    let mut joined = Vec::<Stretch>::new();
    for (ends, reach) in ends.windows(2).zip(reaches).filter(|(_, reach)| reach[1] > 0.0) {
        match joined.last_mut().filter(|last| last.0[1] == ends[0] && last.1 == reach) {
            Some(last) => last.0[1] = ends[1],
            None => joined.push(([ends[0], ends[1]], reach)),
        }
    }
    joined
}

/// Rings around the ground in reach of the borders. Those that go round the Earth become one band.
pub(super) fn outlines(wrap: Option<Wrap>, borders: &[Border]) -> Vec<Ring> {
    let goes_round = |it: &&Border| wrap.is_some_and(|wrap| it.reach[0] > wrap.period / 2.0);
    let mut bands: Vec<Bounds> =
        borders.iter().filter(goes_round).map(|it| it.bounds(wrap)).collect();
    bands.sort_by(|a, b| a.min[1].total_cmp(&b.min[1]));
    bands.dedup_by(|next, band| {
        let overlaps = next.min[1] <= band.max[1];
        *band = if overlaps { band.hull(next) } else { *band };
        overlaps
    });
    let others = borders.iter().filter(|border| !goes_round(border)).map(Border::outline);
    bands.iter().map(|band| band.corners().to_vec()).chain(others).collect()
}

impl Border {
    /// Edges with the ground within `metres` of them, cut where the map's scale changes.
    pub(super) fn around(
        crs: Option<&Crs>,
        edges: &[[Point; 2]],
        metres: f64,
    ) -> Result<Vec<Self>> {
        let measured = |ends: [Point; 2]| -> Result<Self> {
            let bounds = Bounds::around(ends).unwrap_or(Bounds { min: ends[0], max: ends[0] });
            Ok(Self { ends, reach: reach(crs, &bounds, metres)? })
        };
        let mut borders = Vec::new();
        for &ends in edges.iter().filter(|_| metres > 0.0) {
            let mut waiting = vec![(measured(ends)?, 0)];
            while let Some((whole, halvings)) = waiting.pop() {
                let [a, b] = whole.ends;
                let is_short = distance(a, b) < whole.reach[1] / 4.0;
                // The scale of no map changes much over this distance.
                let is_even = distance(a, b) * crs.map_or(0.0, Crs::nominal_metres) < 1e4;
                if halvings < MAX_HALVINGS
                    && !is_short
                    && (!is_even || whole.reach[0] > whole.reach[1])
                {
                    let middle = between(a, b, 0.5);
                    let halves = [measured([a, middle])?, measured([middle, b])?];
                    // The two halves of a meridian can be alike, and still far from its middle.
                    let parts = [halves[0], halves[1], measured([middle; 2])?];
                    let gains = |part: &Self| {
                        (0..2).any(|axis| part.reach[axis] * UNEVEN < whole.reach[axis])
                    };
                    if parts.iter().any(gains) {
                        waiting.extend(halves.map(|half| (half, halvings + 1)));
                        continue;
                    }
                }
                borders.push(whole);
            }
        }
        Ok(borders)
    }

    /// Bounds around the ground in reach. Near a pole they go round the Earth.
    fn bounds(&self, wrap: Option<Wrap>) -> Bounds {
        let [a, b] = self.ends.map(|end| Bounds { min: end, max: end });
        let round = wrap.map_or(f64::MAX, |wrap| wrap.period * 0.51);
        a.hull(&b).grown_by([self.reach[0].min(round), self.reach[1]])
    }

    fn outline(&self) -> Ring {
        let [across, down] = self.reach;
        // A rectangle, in a plane that is scaled so that the reach is 1 in every direction.
        let [a, b] = self.ends;
        let along = [(b[0] - a[0]) / across, (b[1] - a[1]) / down];
        let [dx, dy] = match distance(along, [0.0; 2]) {
            0.0 => [1.0, 0.0],
            length => along.map(|step| step / length),
        };
        let corner = |end: Point, x: f64, y: f64| [end[0] + x * across, end[1] + y * down];
        vec![
            corner(a, -dx - dy, dx - dy),
            corner(b, dx - dy, dx + dy),
            corner(b, dx + dy, dy - dx),
            corner(a, dy - dx, -dx - dy),
        ]
    }
}
