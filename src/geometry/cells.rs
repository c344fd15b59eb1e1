//! A grid of cells over the ground, in which each point has one cell.

use std::collections::BTreeMap;

use super::{Bounds, Grid, Index, Point, Projection, Region, Ring, Search, Window, X, Y, Z, scan};
use crate::error::Result;

#[derive(Clone, Debug)]
pub(crate) struct CellGrid {
    /// Each of its pixels is a cell.
    pub grid: Grid,
    /// Where the CRS repeats, the x at which the grid starts. Cells end there and one turn further.
    pub west: Option<f64>,
}

impl CellGrid {
    /// The part of the plane that has ground, if the plane repeats.
    pub(crate) fn world(&self) -> Option<Bounds> {
        self.grid.wrap().zip(self.west).map(|(wrap, west)| wrap.world(west))
    }

    /// A ring of columns and rows of cells, in the plane.
    pub(crate) fn place(&self, ring: &[Point]) -> Ring {
        let ring: Ring = ring.iter().map(|corner| self.grid.affine.apply(*corner)).collect();
        self.world().map_or(ring.clone(), |world| world.clip_ring(&ring))
    }

    /// The ring around a cell, in the plane.
    pub(crate) fn outline(&self, cell: Index) -> Ring {
        self.place(&Bounds::of_window(&Window::new(cell, [1; 3])).corners())
    }

    /// The cell at the middle of a window, if that has a place.
    pub(crate) fn cell_at(&self, grid: &Grid, window: &Window) -> Result<Option<Index>> {
        let plane = self.grid.plane();
        let projection = Projection::new(grid, &plane);
        let projection = self.world().map_or(projection, |world| projection.near(world.centre()));
        let point = projection.point(Bounds::of_window(window).centre())?;
        let slice = (window.start[Z] + window.end[Z]) as f64 / 2.0;
        let z = self.grid.depth.undo(grid.depth.apply(slice));
        Ok(point[0].is_finite().then(|| self.cell_of(z.floor() as i64, point)))
    }

    fn cell_of(&self, slice: i64, point: Point) -> Index {
        let inside = self.grid.wrap().map_or(point, |wrap| {
            // A pole is on the border of the last row, and belongs to it.
            let epsilon = wrap.period * 1e-12;
            [point[0], point[1].clamp(wrap.poles[0] + epsilon, wrap.poles[1] - epsilon)]
        });
        let [x, y] = self.grid.affine.undo(inside).map(|at| at.floor() as i64);
        [slice, y, x]
    }

    /// The pixels of `window` by the cell in which their centres lie.
    pub(crate) fn pixels(&self, grid: &Grid, window: &Window) -> Result<Vec<(Index, Region)>> {
        let mut cells = BTreeMap::<Index, Vec<Region>>::new();
        self.visit(grid, window, |cell, pixels| {
            cells.entry(cell).or_default().push(pixels);
            Ok(())
        })?;
        Ok(cells.into_iter().map(|(cell, pixels)| (cell, Region::union_of(pixels))).collect())
    }

    /// Visits the pixels of `window` in pieces that each lie in one cell.
    pub(crate) fn visit(
        &self,
        grid: &Grid,
        window: &Window,
        mut visit: impl FnMut(Index, Region) -> Result<()>,
    ) -> Result<()> {
        let plane = self.grid.plane();
        let world = self.world().unwrap_or(Bounds { min: [-1e15; 2], max: [1e15; 2] });
        let extent = world.intersection(&Bounds { min: [-1e15; 2], max: [1e15; 2] });
        let cells_in = |image: &Bounds| {
            let image = image.intersection(&extent);
            let [a, b] = [image.min, image.max].map(|at| Window::new(self.cell_of(0, at), [1; 3]));
            a.hull(&b)
        };
        let has_border = |image: &Bounds| {
            cells_in(image).volume() > 1
                || image.min[0] < extent.min[0]
                || image.max[0] > extent.max[0]
        };
        let search = Search { plane: &plane, extent, margin: 0.0, has_border };
        let slabs = self.slabs(grid, window);
        let mut visit_slabs = |cell: Index, pixels: Region| -> Result<()> {
            for (slice, slab) in &slabs {
                let own = pixels.clipped(slab);
                if !own.is_empty() {
                    visit([*slice, cell[Y], cell[X]], own)?;
                }
            }
            Ok(())
        };
        for patch in search.patches(grid, window)? {
            if patch.is_flat() && has_border(&patch.image) {
                for cell in cells_in(&patch.image).tiles([1; 3]) {
                    let ring = self.outline(cell.start);
                    let ring = plane.wrap().map(|wrap| wrap.past_poles(&ring)).unwrap_or(ring);
                    let ring = patch.pixels_of(&ring);
                    let Some(around) = Bounds::around(ring.iter().copied()) else { continue };
                    let around = around.to_window(window).intersection(&patch.window);
                    visit_slabs(cell.start, scan::fill(&[ring], &around))?;
                }
            } else if (extent.min[0]..extent.max[0]).contains(&patch.centre[0]) {
                visit_slabs(self.cell_of(0, patch.centre), patch.window.into())?;
            }
        }
        Ok(())
    }

    /// The slices of a window, by the slice of cells in which their centres lie.
    fn slabs(&self, grid: &Grid, window: &Window) -> Vec<(i64, Window)> {
        let mut slabs = Vec::<(i64, Window)>::new();
        for z in window.range(Z) {
            let slice = self.grid.depth.undo(grid.depth.apply(z as f64 + 0.5)).floor() as i64;
            match slabs.last_mut().filter(|last| last.0 == slice) {
                Some((_, slab)) => slab.end[Z] = z + 1,
                None => slabs.push((slice, window.at_depths(&Window::new([z, 0, 0], [1; 3])))),
            }
        }
        slabs
    }
}
