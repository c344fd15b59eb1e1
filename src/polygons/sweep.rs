//! Follows the regions of a map from row to row. Pixels belong together if they share a side.

use super::area::Area;
use super::classes::{NO_CLASS, Run};
use super::corners::{Corner, CornerId, Corners, EAST, NO_CORNER, NORTH, NOWHERE, SOUTH, WEST};
use super::ground::Ground;
use super::maps::Map;
use super::outlines::{Outline, Outlines};
use super::regions::{NO_REGION, Region, RegionId, Regions};
use super::settings::Polygonize;
use super::simplify::Simplifier;
use crate::error::Result;
use crate::geometry::X;

/// Beyond the last column.
const END: u32 = u32::MAX;

/// A side between two pixels, which two rings follow in opposite ways.
#[derive(Clone, Copy, Default)]
struct Side {
    /// The last corner of the ring that runs on along it, down or to the right.
    leaving: CornerId,
    /// The corner to which the ring that comes back along it leads.
    arriving: CornerId,
}

/// All neighbours of one class in a row.
#[derive(Clone, Copy)]
struct Span {
    class: i64,
    start: u32,
    region: RegionId,
    /// The side at its start.
    side: Side,
    confidence: f64,
}

impl Span {
    fn new(class: i64, start: u32) -> Self {
        Self { class, start, region: NO_REGION, side: Side::default(), confidence: 0.0 }
    }
}

pub(super) struct Sweep {
    corners: Corners,
    regions: Regions,
    ground: Ground,
    simplifier: Option<Simplifier>,
    min_area: Option<Area>,
    width: u32,
    /// The row that comes next.
    row: u32,
    /// The spans of the last two rows. Each starts and ends outside the map.
    above: Vec<Span>,
    below: Vec<Span>,
    /// The regions that the last row closed, and that are yet to be taken.
    closed: Vec<Region>,
    starts: Vec<(u64, CornerId)>,
}

impl Sweep {
    pub(super) fn new(map: &Map, settings: &Polygonize) -> Result<Self> {
        Ok(Self {
            corners: Corners::new(),
            regions: Regions::new(),
            ground: Ground::new(map)?,
            simplifier: settings.simplify.map(|by| Simplifier::new(map, by)).transpose()?,
            min_area: settings.min_area,
            width: map.window.len(X) as u32,
            row: 0,
            above: vec![Span::new(NO_CLASS, 0), Span::new(NO_CLASS, END)],
            below: Vec::new(),
            closed: Vec::new(),
            starts: Vec::new(),
        })
    }

    /// The memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        self.corners.len() * size_of::<Corner>()
            + self.regions.bytes()
            + self.simplifier.as_ref().map_or(0, Simplifier::bytes)
            + (self.above.capacity() + self.below.capacity()) * size_of::<Span>()
            + self.closed.capacity() * size_of::<Region>()
    }

    /// Whether another row might take more corners than can be numbered.
    pub(super) fn is_full(&self) -> bool {
        self.corners.len() as u64 + 4 * (u64::from(self.width) + 1) > u64::from(CornerId::MAX)
    }

    /// The open region that has the most corners.
    pub(super) fn largest(&self) -> Option<&Region> {
        let open = self.above.iter().filter(|span| span.region != NO_REGION);
        open.map(|span| &self.regions[span.region]).chain(&self.closed).max_by_key(|it| it.corners)
    }

    /// Takes the next row. One with no runs follows the last, and closes all regions.
    pub(super) fn add_row<'a>(&mut self, runs: impl Iterator<Item = &'a [Run]>) -> Result<()> {
        if let Some(simplifier) = &mut self.simplifier {
            simplifier.begin_row(self.row, &self.corners)?;
        }
        self.gather(runs);
        self.trace();
        self.ground.go_to(self.row)?;
        for at in 1..self.below.len() - 1 {
            let Span { start, region, confidence, .. } = self.below[at];
            let (end, id) = (self.below[at + 1].start, self.regions.find(region));
            self.below[at].region = id;
            if id != NO_REGION {
                let region = &mut self.regions[id];
                region.last_row = self.row;
                region.pixels += u64::from(end - start);
                region.area += self.ground.area(start, end);
                region.confidence += confidence;
            }
        }
        for span in &self.above {
            let id = self.regions.find(span.region);
            if id != NO_REGION && self.regions[id].last_row != self.row {
                self.regions[id].last_row = self.row;
                self.closed.push(self.regions[id]);
                self.regions.remove(id);
            }
        }
        self.closed.reverse();
        self.regions.end_row();
        std::mem::swap(&mut self.above, &mut self.below);
        self.row += 1;
        Ok(())
    }

    fn gather<'a>(&mut self, runs: impl Iterator<Item = &'a [Run]>) {
        self.below.clear();
        let (mut span, mut end) = (Span::new(NO_CLASS, 0), 0);
        let outside = [Run { class: NO_CLASS, end: END, confidence: 0.0 }];
        let mut add = |run: &Run| {
            if run.class != span.class {
                self.below.push(std::mem::replace(&mut span, Span::new(run.class, end)));
            }
            span.confidence += f64::from(run.confidence);
            end = run.end;
        };
        runs.for_each(|runs| runs.iter().for_each(&mut add));
        outside.iter().for_each(add);
        self.below.extend([span, Span::new(NO_CLASS, END)]);
    }

    /// Goes along the line between the two rows, joins regions across it, and makes its corners.
    fn trace(&mut self) {
        let Self { corners, regions, above, below, simplifier, .. } = self;
        let (mut upper, mut lower, mut west) = (0, 0, Side::default());
        while let x = above[upper + 1].start.min(below[lower + 1].start)
            && x != END
        {
            let (north_west, south_west) = (above[upper], below[lower]);
            let (has_north, has_south) = (above[upper + 1].start == x, below[lower + 1].start == x);
            upper += usize::from(has_north);
            lower += usize::from(has_south);
            let (north_east, south_east) = (above[upper], &mut below[lower]);
            let has_east = north_east.class != south_east.class;
            let has_west = north_west.class != south_west.class;
            if south_east.class != NO_CLASS {
                south_east.region = match (has_south, has_east) {
                    (true, true) => regions.add(south_east.class),
                    (true, false) => north_east.region,
                    (false, true) => south_east.region,
                    (false, false) => {
                        let [a, b] =
                            [south_east.region, north_east.region].map(|it| regions.find(it));
                        regions.join(a, b, corners)
                    }
                };
            }
            if !has_east && !has_west {
                south_east.side = north_east.side;
                continue;
            }

            // A ring comes in along one way, passes the pixel after it, and leaves along the next.
            let ways = [has_east, has_south, has_west, has_north];
            let owners =
                [south_east.region, south_west.region, north_west.region, north_east.region];
            let is_crossing = ways == [true; 4];
            let (mut coming, mut going) = ([NO_CORNER; 4], [NO_CORNER; 4]);
            for way in [EAST, SOUTH, WEST, NORTH] {
                if !ways[way] || owners[way] == NO_REGION {
                    continue;
                }
                let turn =
                    if ways[(way + 1) % 4] { 1 } else { 3 - usize::from(ways[(way + 2) % 4]) };
                let (id, out) = (corners.add([x, self.row]), (way + turn) % 4);
                (coming[way], going[out]) = (id, id);
                let region = regions.find(owners[way]);
                regions[region].corners += 1;
                // Every ring has a top left corner, unless it starts where its region meets itself.
                if is_crossing || way + out == EAST + SOUTH {
                    regions.add_starts(region, [id; 2], corners);
                }
            }
            let north = if has_north { north_east.side } else { Side::default() };
            for (way, side) in [(WEST, west), (NORTH, north)] {
                corners[side.leaving].next = coming[way];
                corners[going[way]].next = side.arriving;
            }
            if let Some(simplifier) = simplifier {
                let links = [
                    (west.leaving, coming[WEST]),
                    (going[WEST], west.arriving),
                    (north.leaving, coming[NORTH]),
                    (going[NORTH], north.arriving),
                ];
                simplifier.add_point(x, ways, coming, links, corners);
            }
            west = Side { leaving: going[EAST], arriving: coming[EAST] };
            if has_south {
                south_east.side = Side { leaving: going[SOUTH], arriving: coming[SOUTH] };
            }
        }
    }

    /// A region that has closed. It must be [traced](Self::outline) before the next row.
    pub(super) fn next_closed(&mut self) -> Option<Region> {
        self.closed.pop()
    }

    /// Adds a closed region to `out`, and tells whether it was large enough for that.
    pub(super) fn outline(
        &mut self,
        region: &Region,
        map: usize,
        out: &mut Outlines,
    ) -> Result<bool> {
        let Self { corners, starts, simplifier, .. } = self;
        starts.clear();
        let mut id = region.starts[0];
        while id != NO_CORNER {
            let Corner { place: [x, y], next_start, .. } = corners[id];
            starts.push((u64::from(y) << 32 | u64::from(x), id));
            id = next_start;
        }
        // The first is then on the outer ring.
        starts.sort_unstable();
        // Where a region meets itself across a point, its ring would touch itself, which is not
        // valid. It becomes two rings that touch each other.
        for pair in starts.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let [a, b] = [pair[0].1, pair[1].1];
            (corners[a].next, corners[b].next) = (corners[b].next, corners[a].next);
            if let Some(simplifier) = simplifier {
                [a, b].into_iter().for_each(|id| simplifier.relink(id, corners));
            }
        }

        let pixels = region.pixels as f64;
        let area = self.ground.pixel_area().map_or(region.area, |each| each * pixels);
        let is_kept = match self.min_area {
            // Ten pixels of 0.1 m² have 1 m², however that is rounded.
            Some(Area::SquareMetres(least)) => area >= least * (1.0 - 1e-9),
            Some(Area::Pixels(least)) => pixels >= least,
            None => true,
        };
        let rings_before = out.rings.len();
        for &(_, start) in &*starts {
            if corners[start].place == NOWHERE {
                continue;
            }
            if let Some(simplifier) = simplifier {
                simplifier.settle_ring(start, corners)?;
            }
            let (points_before, mut id) = (out.points.len(), start);
            loop {
                let Corner { place, next, .. } = corners.remove(id);
                if is_kept && simplifier.as_ref().is_none_or(|it| it.keeps(id)) {
                    out.points.push(place);
                }
                id = next;
                if id == start {
                    break;
                }
            }
            out.rings.extend(is_kept.then_some((out.points.len() - points_before) as u32));
        }
        if starts.capacity() > Outlines::POINTS {
            *starts = Vec::new();
        }
        if is_kept {
            let (class, confidence) = (region.class, region.confidence / pixels);
            let rings = out.rings.len() - rings_before;
            out.regions.push(Outline { map, class, area, confidence, rings });
        }
        Ok(is_kept)
    }
}
