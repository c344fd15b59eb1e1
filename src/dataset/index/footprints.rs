//! Finds a layer's files by place, time and row.

use std::sync::OnceLock;

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, Envelope, RTree};

use crate::error::Result;
use crate::geometry::{Bounds, Crs, Grid, Point, Projection, Window, copies};
use crate::parse::period::Period;

/// This many files are searched one by one.
const FEW: usize = 16;
/// The tree takes about as long to give one file as this many take to be passed over.
const TREE_COST: usize = 8;

/// The row and the time of a file, or those that are searched for. `None` goes with any.
#[derive(Clone, Copy, Default)]
pub(in crate::dataset) struct Membership {
    pub row: Option<u32>,
    pub time: Option<Period>,
}

#[derive(Clone)]
struct Footprint {
    /// The row, and the start of its time.
    key: (u32, i64),
    envelope: AABB<Point>,
    number: u32,
}

#[derive(Clone)]
pub(in crate::dataset) struct Footprints {
    /// The files' CRS if they have just one, else longitude and latitude.
    frame: Grid,
    /// By key, as many rows and dates may share their ground.
    files: Vec<Footprint>,
    hull: Option<Bounds>,
    /// Whether every file has a row.
    has_rows: bool,
    /// The seconds in the longest time of a file.
    longest: u64,
    /// Made when a row and a time leave too many files.
    tree: OnceLock<RTree<GeomWithData<Rectangle<Point>, u32>>>,
}

impl Footprints {
    /// Indexes bounds, each on its own grid. A file without any is never found.
    pub(in crate::dataset) fn new(
        places: &[(&Grid, Option<Bounds>)],
        membership: impl Fn(usize) -> Membership,
    ) -> Result<Self> {
        let first = places.first().and_then(|(grid, _)| grid.crs.clone());
        let is_shared = places.iter().all(|(grid, _)| grid.crs == first);
        let frame = Grid::of_crs(if is_shared { first } else { Some(Crs::lon_lat()?) });
        let has_rows = (0..places.len()).all(|number| membership(number).row.is_some());
        let mut files = Vec::with_capacity(places.len());
        let (mut hull, mut longest, mut placed) = (None::<Bounds>, 0, None);
        for (number, place @ (grid, bounds)) in places.iter().enumerate() {
            if number == 0 || *place != places[number - 1] {
                let project = |bounds| Projection::new(grid, &frame).bounds(&bounds);
                placed = bounds.map(project).transpose()?.flatten();
            }
            let Some(placed) = placed else { continue };
            let Membership { row, time } = membership(number);
            let time = time.unwrap_or(Period::ALWAYS);
            longest = longest.max(time.end.abs_diff(time.start));
            hull = Some(hull.map_or(placed, |hull| hull.hull(&placed)));
            let key = (row.filter(|_| has_rows).unwrap_or(0), time.start);
            files.push(Footprint { key, envelope: placed.envelope(), number: number as u32 });
        }
        files.sort_by_key(|file| file.key);
        Ok(Self { frame, files, hull, has_rows, longest, tree: OnceLock::new() })
    }

    /// The files that may meet or touch a window, in ascending order. It may leave out those of
    /// other rows and times.
    pub(in crate::dataset) fn near(
        &self,
        grid: &Grid,
        window: &Window,
        wanted: Membership,
    ) -> Result<Vec<u32>> {
        self.around(grid, &Bounds::of_window(window).grown(0.5), wanted)
    }

    /// The same for bounds on a grid.
    pub(in crate::dataset) fn around(
        &self,
        grid: &Grid,
        bounds: &Bounds,
        wanted: Membership,
    ) -> Result<Vec<u32>> {
        let Some(hull) = &self.hull else { return Ok(Vec::new()) };
        let Some(bounds) = Projection::new(grid, &self.frame).bounds(bounds)? else {
            return Ok(Vec::new());
        };
        let members = self.members(wanted);
        let mut found = Vec::new();
        for shift in copies(self.frame.wrap(), &bounds, hull) {
            let area = bounds.shifted(shift).envelope();
            if members.len() > FEW {
                // Whichever finds fewer is faster: the place, or the row and the time.
                let (before, most) = (found.len(), members.len() / TREE_COST);
                let meeting = self.tree().locate_in_envelope_intersecting(area);
                found.extend(meeting.take(most + 1).map(|file| file.data));
                if found.len() - before <= most {
                    continue;
                }
                found.truncate(before);
            }
            let meeting = members.iter().filter(|file| file.envelope.intersects(&area));
            found.extend(meeting.map(|file| file.number));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// The files that may have the row and the time.
    fn members(&self, Membership { row, time }: Membership) -> &[Footprint] {
        let Some(row) = (if self.has_rows { row } else { Some(0) }) else { return &self.files };
        let time = time.unwrap_or(Period::ALWAYS);
        let earliest = time.start.saturating_sub_unsigned(self.longest);
        let [start, end] = [earliest, time.end]
            .map(|time| self.files.partition_point(|file| file.key < (row, time)));
        &self.files[start..end]
    }

    fn tree(&self) -> &RTree<GeomWithData<Rectangle<Point>, u32>> {
        let leaf = |file: &Footprint| GeomWithData::new(file.envelope.into(), file.number);
        self.tree.get_or_init(|| RTree::bulk_load(self.files.iter().map(leaf).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Purpose, Random};

    #[test]
    fn the_index_finds_what_a_scan_finds() {
        let mut random = Random::new(Purpose::Sample, 1, 0, 0);
        let mut window = |side| {
            let [y, x, height, width] =
                [1000, 1000, side, side].map(|range| random.below(range) as i64 + 1);
            Window::new([0, y, x], [1, height, width])
        };
        let grid = Grid::of_crs(None);
        let files: Vec<Window> = (0..2000).map(|_| window(80)).collect();
        let places =
            Vec::from_iter(files.iter().map(|file| (&grid, Some(Bounds::of_window(file)))));
        let membership = |file: usize| Membership {
            row: Some(file as u32 % 7),
            time: Some(Period::between(file as i64 % 50, (file % 50 + 1 + file % 3) as i64)),
        };
        let index = Footprints::new(&places, membership).unwrap();
        for number in 0..500 {
            let query = window([80, 800][number % 2]);
            let touches = |file: &u32| {
                !files[*file as usize].intersection(&query.grown([0, 1, 1])).is_empty()
            };
            let mut expected = Vec::from_iter((0..2000).filter(touches));
            assert_eq!(index.near(&grid, &query, Membership::default()).unwrap(), expected);
            let wanted = membership(number);
            let belongs = |file: &u32| {
                let Membership { row, time } = membership(*file as usize);
                row == wanted.row && time.unwrap().overlaps(&wanted.time.unwrap())
            };
            let mut found = index.near(&grid, &query, wanted).unwrap();
            expected.retain(belongs);
            found.retain(belongs);
            assert_eq!(found, expected);
        }
    }
}
