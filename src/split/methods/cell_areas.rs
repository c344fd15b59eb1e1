//! How much ground each file has in each cell.

use std::collections::BTreeMap;

use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::{Bounds, CellGrid, Grid, Index, Projection, Region, Window, footprint};
use crate::runtime::parallel_map;
use crate::split::ground_area::{self, Weights};
use crate::split::lengths;

pub(crate) const MAX_CELLS: usize = 1_000_000;

pub(crate) fn too_many<T>() -> Result<T> {
    bail!(Config, "the split would have more than {MAX_CELLS} cells; make them larger")
}

/// What one placement has in one cell.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub pixels: u64,
    pub hull: Window,
    /// The ground that no other placement counts.
    pub distinct: f64,
}

/// For each placement, the cells that it has ground in.
pub(crate) type Areas = Vec<BTreeMap<Index, Area>>;

pub(crate) fn areas(dataset: &Dataset, cells: &CellGrid) -> Result<Areas> {
    let weights = Weights::of(dataset)?;
    let cell =
        cells.grid.affine.determinant().abs() / lengths::units_per_metre(&cells.grid).powi(2);
    let measure = |number: usize| {
        let placement = &dataset.placements()[number];
        let scene = dataset.scene(placement);
        let usable = dataset.usable(placement, &placement.ground)?;
        let hull = usable.hull();
        let ground = weights.area(scene, &Region::from(hull))? / cells.grid.depth.step.abs();
        if ground / cell > 4.0 * MAX_CELLS as f64 {
            return too_many();
        }
        let distinct = dataset.distinct_ground(number, usable.clone())?;
        let mut areas = BTreeMap::<Index, Area>::new();
        let mut add = |cell, inside: Region| {
            let around = inside.hull();
            let own = usable.clipped(&around).intersection(&inside);
            if !own.is_empty() {
                let empty = Area { pixels: 0, hull: own.hull(), distinct: 0.0 };
                let area = areas.entry(cell).or_insert(empty);
                area.pixels += own.volume();
                area.hull = area.hull.hull(&empty.hull);
                area.distinct +=
                    weights.area(scene, &distinct.clipped(&around).intersection(&own))?;
            }
            if areas.len() > MAX_CELLS { too_many() } else { Ok(()) }
        };
        if weights.is_uneven
            || dataset.is_volume()
            || !by_outlines(cells, &scene.grid, &hull, &mut add)?
        {
            cells.visit(&scene.grid, &hull, add)?;
        }
        for (cell, area) in areas.clone().into_iter().filter(|_| weights.is_uneven) {
            if area.distinct == 0.0 && !ground_area::has_ground(&scene.grid, &area.hull)? {
                areas.remove(&cell);
            }
        }
        Ok(areas)
    };
    parallel_map("measuring cells", dataset.placements().len(), measure)
}

/// Visits the pixels inside each cell's outline, if the window's CRS is another and nearly flat.
/// Single pixels can decide an assignment, so a seed's split depends on these very counts.
fn by_outlines(
    cells: &CellGrid,
    grid: &Grid,
    window: &Window,
    mut visit: impl FnMut(Index, Region) -> Result<()>,
) -> Result<bool> {
    let inwards = Projection::new(grid, &cells.grid);
    let bounds = Bounds::of_window(window);
    let near = (!inwards.is_affine() && !window.is_empty())
        .then(|| inwards.smooth_bounds(&bounds.grown(-0.25)));
    let is_on_map = |near: &Bounds| {
        cells.world().is_none_or(|it| it.contains(&near.mapped(&cells.grid.affine)))
    };
    let Some(near) = near.transpose()?.flatten().filter(is_on_map) else { return Ok(false) };
    let near = near.to_window(window);
    let outwards = inwards.reversed().near(bounds.centre());
    for cell in near.tiles([1; 3]) {
        let square = Bounds::of_window(&cell);
        // A cell far larger than the scene may reach where the scene's CRS does not.
        let around = outwards.bounds(&square)?.filter(|_| near.volume() > 16);
        let around =
            around.map_or(*window, |it| it.grown(1.0).to_window(window).intersection(window));
        visit(cell.start, footprint(&cells.grid, &cell, grid, &around)?)?;
    }
    Ok(true)
}
