//! Ground that windows must stay inside, or stay off: a part of a split, or a region of interest.

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::border::{self, Border};
use super::{Bounds, Crs, Grid, Patch, Point, Region, Ring, Search, Window, edges, encloses, scan};
use crate::error::Result;

type Indexed<T> = GeomWithData<Rectangle<Point>, T>;

/// The ground inside an odd number of rings, less a clearance along chosen stretches of border.
pub(crate) struct Zone {
    plane: Grid,
    rings: RTree<Indexed<Ring>>,
    /// Each edge, and the outline of each clearance.
    borders: RTree<Indexed<Ring>>,
    extent: Option<Bounds>,
}

/// Pixels whose centres are inside the rings, and pixels that are too near to a border.
#[derive(Default)]
struct Found {
    inside: Vec<Region>,
    near_border: Vec<Region>,
}

fn indexed(rings: Vec<Ring>) -> RTree<Indexed<Ring>> {
    let entry = |ring: Ring| {
        Some(GeomWithData::new(Bounds::around(ring.iter().copied())?.envelope().into(), ring))
    };
    RTree::bulk_load(rings.into_iter().filter_map(entry).collect())
}

impl Zone {
    /// A zone whose rings are in `crs`.
    pub(crate) fn new(crs: Option<Crs>, rings: Vec<Ring>) -> Self {
        let edges = border::of_rings(crs.as_ref(), &rings);
        Self::with_clearances(crs, rings, edges, Vec::new())
    }

    /// A zone that keeps `metres` clear on both sides of all of its border.
    pub(crate) fn with_buffer(crs: Option<Crs>, rings: Vec<Ring>, metres: f64) -> Result<Self> {
        let edges = border::of_rings(crs.as_ref(), &rings);
        let clearances = Border::around(crs.as_ref(), &edges, metres)?;
        Ok(Self::with_clearances(crs, rings, edges, clearances))
    }

    /// A zone that stays half of `metres` inside its border wherever the border of the `others` is
    /// nearer than the whole of it. Any path between two such zones crosses both strips, so they
    /// are that far apart.
    pub(crate) fn apart_from(
        crs: Option<Crs>,
        rings: Vec<Ring>,
        others: &[Ring],
        metres: f64,
    ) -> Result<Self> {
        let edges = border::of_rings(crs.as_ref(), &rings);
        let others = Border::around(crs.as_ref(), &border::of_rings(crs.as_ref(), others), metres)?;
        let clearances = border::facing(crs.as_ref(), &edges, &others);
        Ok(Self::with_clearances(crs, rings, edges, clearances))
    }

    fn with_clearances(
        crs: Option<Crs>,
        rings: Vec<Ring>,
        edges: Vec<[Point; 2]>,
        clearances: Vec<Border>,
    ) -> Self {
        let plane = Grid::of_crs(crs);
        let rings = border::without_gaps(plane.wrap(), rings);
        let outlines = border::outlines(plane.wrap(), &clearances);
        let borders: Vec<Ring> = edges.into_iter().map(Ring::from).chain(outlines).collect();
        let extent = Bounds::around(rings.iter().chain(&borders).flatten().copied());
        Self { plane, rings: indexed(rings), borders: indexed(borders), extent }
    }

    /// The pixels of `within`, on `grid`, that lie wholly inside with `margin` pixels to spare.
    pub(crate) fn pixels(&self, grid: &Grid, within: &Window, margin: f64) -> Result<Region> {
        let Found { inside, near_border } = self.find(grid, within, margin)?;
        Ok(Region::union_of(inside).without(&Region::union_of(near_border)))
    }

    /// The pixels of `within`, on `grid`, that come within `margin` pixels of it or its clearances.
    pub(crate) fn touched(&self, grid: &Grid, within: &Window, margin: f64) -> Result<Region> {
        let Found { inside, near_border } = self.find(grid, within, margin)?;
        Ok(Region::union_of(inside.into_iter().chain(near_border)))
    }

    /// The pixels of `within`, on `grid`, whose centres lie inside the rings.
    pub(crate) fn centres(&self, grid: &Grid, within: &Window) -> Result<Region> {
        Ok(Region::union_of(self.find(grid, within, 0.0)?.inside))
    }

    fn find(&self, grid: &Grid, within: &Window, margin: f64) -> Result<Found> {
        let mut found = Found::default();
        let Some(extent) = self.extent else { return Ok(found) };
        let has_border = |image: &Bounds| self.borders_in(image).is_some_and(|it| !it.is_empty());
        let patches =
            Search { plane: &self.plane, extent, margin, has_border }.patches(grid, within)?;
        if let Some(around) = hull(&patches) {
            let rings = self.rings.locate_in_envelope_intersecting(around.envelope());
            let rings = clipped(rings.map(|ring| &ring.data), &around);
            self.scan(&patches, &rings, margin, &mut found);
        }
        Ok(found)
    }

    /// The edges and the outlines that pass through bounds, or `None` if one outline holds them all.
    fn borders_in(&self, image: &Bounds) -> Option<Vec<&Ring>> {
        let mut crossing = Vec::new();
        for border in self.borders.locate_in_envelope_intersecting(image.envelope()) {
            if edges(&border.data).any(|[a, b]| image.clip_segment(a, b).is_some()) {
                crossing.push(&border.data);
            } else if encloses(edges(&border.data), image.centre()) {
                return None;
            }
        }
        Some(crossing)
    }

    /// Rings are cut down as the patches are halved, so that each patch sees few of their points.
    fn scan(&self, patches: &[Patch], rings: &[Ring], margin: f64, found: &mut Found) {
        let [patch] = patches else {
            let (first, second) = patches.split_at(patches.len() / 2);
            for (half, around) in [first, second].into_iter().filter_map(|it| Some((it, hull(it)?)))
            {
                self.scan(half, &clipped(rings.iter(), &around), margin, found);
            }
            return;
        };
        let window = &patch.window;
        let Some(borders) = self.borders_in(&patch.image) else {
            return found.near_border.push((*window).into());
        };
        // The edge of the map is no border, but what lies beyond it is another patch's to judge.
        let crosses_edge =
            patch.is_flat() && !self.extent.is_some_and(|it| it.contains(&patch.image));
        if !patch.is_flat() || (borders.is_empty() && !crosses_edge) {
            let is_inside = encloses(rings.iter().flat_map(|ring| edges(ring)), patch.centre);
            found.inside.extend(is_inside.then(|| (*window).into()));
            found.near_border.extend((!borders.is_empty()).then(|| (*window).into()));
        } else {
            let rings: Vec<Ring> = rings.iter().map(|ring| patch.pixels_of(ring)).collect();
            found.inside.push(scan::fill(&rings, window));
            let mut near = Vec::new();
            for border in borders.into_iter().map(|border| patch.pixels_of(border)) {
                near.push(scan::stroke(edges(&border), margin + patch.error(), window));
                near.extend((border.len() > 2).then(|| scan::fill(&[border], window)));
            }
            found.near_border.push(Region::union_of(near));
        }
    }
}

fn hull(patches: &[Patch]) -> Option<Bounds> {
    let around = patches.iter().map(|patch| patch.image).reduce(|a, b| a.hull(&b))?;
    Some(around.grown_by(around.size().map(|side| side / 16.0)))
}

fn clipped<'a>(rings: impl Iterator<Item = &'a Ring>, bounds: &Bounds) -> Vec<Ring> {
    rings.map(|ring| bounds.clip_ring(ring)).filter(|ring| ring.len() > 2).collect()
}
