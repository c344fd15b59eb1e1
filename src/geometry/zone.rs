//! Ground that windows must stay inside: a part of a split, or a region of interest.

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::{
    Bounds, CURVE_TOLERANCE, Grid, Point, Projection, Region, Window, distance, edges, encloses,
    scan,
};
use crate::error::Result;

/// A closed line. The last point joins the first.
pub(crate) type Ring = Vec<Point>;

type Indexed<T> = GeomWithData<Rectangle<Point>, T>;

/// A stretch of border, and how far pixels must stay from it.
struct Fence {
    ends: [Point; 2],
    clearance: f64,
}

/// The ground inside an odd number of rings, less a clearance along chosen stretches of border.
pub(crate) struct Zone {
    grid: Grid,
    rings: RTree<Indexed<Ring>>,
    fences: RTree<Indexed<Fence>>,
    centre: Point,
}

fn indexed<T>(points: impl IntoIterator<Item = Point>, grow: f64, item: T) -> Option<Indexed<T>> {
    Some(GeomWithData::new(Bounds::around(points)?.grown(grow).envelope().into(), item))
}

impl Zone {
    /// A zone whose rings are in the coordinates of `grid`.
    pub(crate) fn new(grid: Grid, rings: Vec<Ring>) -> Self {
        Self::apart_from(grid, rings, [].into_iter(), |_| 0.0)
    }

    /// A zone that stays half of `buffer` inside its border wherever one of the `others`, the
    /// borders of other zones, is nearer than the whole of it. Any path between two such zones
    /// crosses both strips, so they are a whole buffer apart.
    pub(crate) fn apart_from(
        grid: Grid,
        rings: Vec<Ring>,
        others: impl Iterator<Item = [Point; 2]>,
        buffer: impl Fn([Point; 2]) -> f64,
    ) -> Self {
        let near_others = others.filter_map(|edge| {
            let buffer = buffer(edge);
            indexed(edge, buffer, buffer).filter(|_| buffer > 0.0)
        });
        let near_others = RTree::bulk_load(near_others.collect());
        let mut fences = Vec::new();
        let mut fence = |ends, clearance| {
            fences.extend(indexed(ends, clearance * 1.5, Fence { ends, clearance }));
        };
        for [a, b] in rings.iter().flat_map(|ring| edges(ring)) {
            fence([a, b], 0.0);
            for other in
                near_others.locate_in_envelope_intersecting(rstar::AABB::from_corners(a, b))
            {
                let reach = Bounds { min: other.geom().lower(), max: other.geom().upper() };
                if let Some(ends) = reach.clip_segment(a, b) {
                    fence(ends, other.data / 2.0);
                }
            }
        }
        let bounds = Bounds::around(rings.iter().flatten().copied());
        let rings = rings.into_iter().filter_map(|ring| indexed(ring.clone(), 0.0, ring));
        Self {
            grid,
            rings: RTree::bulk_load(rings.collect()),
            fences: RTree::bulk_load(fences),
            centre: bounds.map_or([0.0; 2], |bounds| bounds.centre()),
        }
    }

    /// The pixels of `within`, on `grid`, that lie wholly inside with `margin` pixels to spare.
    pub(crate) fn pixels(&self, grid: &Grid, within: &Window, margin: f64) -> Result<Region> {
        let around = Bounds::of_window(within).grown(margin + 2.0);
        let inwards = Projection::new(grid, &self.grid).near(self.centre);
        let Some(nearby) = inwards.bounds(&around)? else { return Ok(Region::default()) };
        let rings = self.rings.locate_in_envelope_intersecting(nearby.envelope());
        let mut fences = self.fences.locate_in_envelope_intersecting(nearby.envelope()).peekable();
        if fences.peek().is_none() {
            let inside =
                rings.filter(|ring| encloses(edges(&ring.data), nearby.centre())).count() % 2 == 1;
            return Ok(if inside { (*within).into() } else { Region::default() });
        }

        let outwards = Projection::new(&self.grid, grid).near(around.centre());
        let project = |ring: &[Point]| outwards.ring(&nearby.clip_ring(ring), CURVE_TOLERANCE);
        let rings = rings.map(|ring| project(&ring.data)).collect::<Result<Vec<_>>>()?;
        let margin = margin + if outwards.is_affine() { 0.0 } else { CURVE_TOLERANCE };
        let mut barred = Vec::new();
        for fence in fences {
            let outline = project(&fence.data.outline())?;
            barred.push(scan::stroke(edges(&outline), margin, within));
            if fence.data.clearance > 0.0 {
                barred.push(scan::fill(&[outline], within));
            }
        }
        Ok(scan::fill(&rings, within).without(&Region::union_of(barred)))
    }
}

impl Fence {
    /// The rectangle around the stretch, or the stretch itself if it needs no clearance.
    fn outline(&self) -> Ring {
        let ([a, b], clearance) = (self.ends, self.clearance);
        if clearance == 0.0 {
            return vec![a, b];
        }
        let [dx, dy] = match distance(a, b) {
            0.0 => [clearance, 0.0],
            length => [(b[0] - a[0]) / length * clearance, (b[1] - a[1]) / length * clearance],
        };
        vec![
            [a[0] - dx - dy, a[1] - dy + dx],
            [b[0] + dx - dy, b[1] + dy + dx],
            [b[0] + dx + dy, b[1] + dy - dx],
            [a[0] - dx + dy, a[1] - dy - dx],
        ]
    }
}
