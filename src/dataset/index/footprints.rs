//! An R-tree of where a layer's files lie.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{Envelope, RTree, RTreeObject};

use crate::error::Result;
use crate::geometry::{Bounds, Crs, Grid, Point, Projection, Window, copies};

type Footprint = GeomWithData<Rectangle<Point>, u32>;

pub(in crate::dataset) struct Footprints {
    /// The files' CRS if they have just one, else longitude and latitude.
    frame: Grid,
    tree: RTree<Footprint>,
    /// The same again, in order of row, if every file has one. Many rows may share their ground.
    by_row: Option<Vec<(u32, Footprint)>>,
}

impl Footprints {
    /// Indexes bounds, each on its own grid. A file without any is never found.
    pub(in crate::dataset) fn new(
        files: &[(&Grid, Option<Bounds>)],
        rows: Option<Vec<u32>>,
    ) -> Result<Self> {
        let first = files.first().and_then(|(grid, _)| grid.crs.clone());
        let is_shared = files.iter().all(|(grid, _)| grid.crs == first);
        let frame = Grid::of_crs(if is_shared { first } else { Some(Crs::lon_lat()?) });
        let mut boxes = Vec::with_capacity(files.len());
        for (&(grid, bounds), number) in files.iter().zip(0..) {
            let placed = bounds
                .map(|bounds| Projection::new(grid, &frame).bounds(&bounds))
                .transpose()?
                .flatten();
            boxes.extend(placed.map(|bounds| GeomWithData::new(bounds.envelope().into(), number)));
        }
        let by_row = rows.map(|rows| {
            let with_row = |file: &Footprint| (rows[file.data as usize], *file);
            let mut by_row = Vec::from_iter(boxes.iter().map(with_row));
            by_row.sort_by_key(|(row, _)| *row);
            by_row
        });
        Ok(Self { frame, tree: RTree::bulk_load(boxes), by_row })
    }

    /// The files that may meet or touch a window, in ascending order. Given a row, it may leave
    /// out those of other rows.
    pub(in crate::dataset) fn near(
        &self,
        grid: &Grid,
        window: &Window,
        row: Option<u32>,
    ) -> Result<Vec<u32>> {
        self.around(grid, &Bounds::of_window(window).grown(0.5), row)
    }

    /// The same for bounds on a grid.
    pub(in crate::dataset) fn around(
        &self,
        grid: &Grid,
        bounds: &Bounds,
        row: Option<u32>,
    ) -> Result<Vec<u32>> {
        if self.tree.size() == 0 {
            return Ok(Vec::new());
        }
        let in_row = self.by_row.as_ref().zip(row).map(|(all, row)| {
            &all[all.partition_point(|file| file.0 < row)
                ..all.partition_point(|file| file.0 <= row)]
        });
        let Some(bounds) = Projection::new(grid, &self.frame).bounds(bounds)? else {
            return Ok(Vec::new());
        };
        let all = self.tree.root().envelope();
        let all = Bounds { min: all.lower(), max: all.upper() };
        let mut found = Vec::new();
        for shift in copies(self.frame.wrap(), &bounds, &all) {
            let area = bounds.shifted(shift).envelope();
            match in_row {
                Some(files) => {
                    let meeting =
                        files.iter().filter(|(_, file)| file.envelope().intersects(&area));
                    found.extend(meeting.map(|(_, file)| file.data));
                }
                None => found
                    .extend(self.tree.locate_in_envelope_intersecting(area).map(|file| file.data)),
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Purpose, Random};

    #[test]
    fn the_tree_finds_what_a_scan_finds() {
        let mut random = Random::new(Purpose::Sample, 1, 0, 0);
        let mut window = || {
            let [y, x, height, width] =
                [1000, 1000, 80, 80].map(|range| random.below(range) as i64 + 1);
            Window::new([0, y, x], [1, height, width])
        };
        let (grid, files): (_, Vec<Window>) =
            (Grid::of_crs(None), (0..500).map(|_| window()).collect());
        let places =
            Vec::from_iter(files.iter().map(|file| (&grid, Some(Bounds::of_window(file)))));
        let rows = (0..500).map(|file| file % 7).collect();
        let tree = Footprints::new(&places, Some(rows)).unwrap();
        for _ in 0..500 {
            let query = window();
            let touches = |file: &u32| {
                !files[*file as usize].intersection(&query.grown([0, 1, 1])).is_empty()
            };
            let mut expected = Vec::from_iter((0..500).filter(touches));
            assert_eq!(tree.near(&grid, &query, None).unwrap(), expected);
            expected.retain(|file| file % 7 == 3);
            assert_eq!(tree.near(&grid, &query, Some(3)).unwrap(), expected);
        }
    }
}
