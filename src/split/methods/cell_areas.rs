//! How much ground each file has in each cell.

use crate::dataset::{Dataset, Pixels};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, CellGrid, Grid, Index, Projection, Region, Window, footprint};
use crate::runtime::{Lease, parallel_map};
use crate::split::ground_area::{self, Weights};
use crate::split::lengths;

pub(crate) const MAX_CELLS: usize = 1_000_000;

pub(crate) fn too_many<T>() -> Result<T> {
    bail!(Config, "the split would have more than {MAX_CELLS} cells; make them larger")
}

/// What is done with the cells.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Loading,
    /// Making, extending or auditing a split, for which all parts are outlined at once.
    Comparing,
}

/// Takes the memory for that many cells from the dataset's budget. The sizes were measured on
/// three parts that are mixed cell by cell.
pub(crate) fn lease(dataset: &Dataset, cells: usize, buffer: f64, work: Work) -> Result<Lease> {
    let each = match work {
        _ if buffer > 0.0 => 2000,
        Work::Comparing => 700,
        Work::Loading => 350,
    };
    // The usual hundred cells are not worth a refusal before that of the work that matters.
    let bytes = Some(cells * each).filter(|&bytes| bytes >= 1 << 20).unwrap_or(0);
    let purpose = format!("a split of {cells} cells; larger cells take less");
    Ok(dataset.budget().resources().lease(&purpose, |plan| plan.require(bytes))?.1)
}

/// What one placement has in one cell.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub pixels: u64,
    pub hull: Window,
    /// The ground that no other placement counts.
    pub distinct: f64,
}

pub(crate) struct Areas {
    /// For each placement, the cells that it has ground in; none if a later one repeats it.
    pub measured: Vec<Vec<(Index, Area)>>,
    /// For each placement, the one that was measured for it.
    pub last_repeats: Vec<usize>,
}

impl Areas {
    pub(crate) fn all(&self) -> impl Iterator<Item = &(Index, Area)> {
        self.measured.iter().flatten()
    }

    pub(crate) fn cell_count(&self) -> usize {
        let mut cells = Vec::from_iter(self.all().map(|(cell, _)| cell));
        cells.sort_unstable();
        cells.dedup();
        cells.len()
    }
}

pub(crate) fn areas(dataset: &Dataset, cells: &CellGrid) -> Result<Areas> {
    let weights = Weights::of(dataset)?;
    let cell =
        cells.grid.affine.determinant().abs() / lengths::units_per_metre(&cells.grid).powi(2);
    let last_repeats = dataset.last_repeats(Pixels::Usable)?;
    let measure = |number: usize| {
        if last_repeats[number] != number {
            return Ok(Vec::new());
        }
        let placement = &dataset.placements()[number];
        let scene = dataset.scene(placement);
        let usable = dataset.usable(placement, &placement.ground)?;
        let hull = usable.hull();
        let ground = weights.area(scene, &Region::from(hull))? / cells.grid.depth.step.abs();
        if ground / cell > 4.0 * MAX_CELLS as f64 {
            return too_many();
        }
        let distinct = dataset.distinct_ground(number, usable.clone())?;
        let mut areas = Vec::new();
        let mut add = |cell, inside: Region| {
            let around = inside.hull();
            let own = usable.clipped(&around).intersection(&inside);
            if !own.is_empty() {
                let distinct =
                    weights.area(scene, &distinct.clipped(&around).intersection(&own))?;
                if areas.len() == areas.capacity() {
                    join(&mut areas)?;
                    areas.reserve_exact(areas.len() / 2 + 16);
                }
                areas.push((cell, Area { pixels: own.volume(), hull: own.hull(), distinct }));
            }
            Ok(())
        };
        if weights.is_uneven
            || dataset.is_volume()
            || !by_outlines(cells, &scene.grid, &hull, &mut add)?
        {
            cells.visit(&scene.grid, &hull, add)?;
        }
        join(&mut areas)?;
        for (_, area) in areas.iter_mut().filter(|_| weights.is_uneven) {
            if area.distinct == 0.0 && !ground_area::has_ground(&scene.grid, &area.hull)? {
                area.pixels = 0;
            }
        }
        areas.retain(|(_, area)| area.pixels > 0);
        areas.shrink_to_fit();
        Ok(areas)
    };
    let measured = parallel_map("measuring cells", dataset.placements().len(), measure)?;
    Ok(Areas { measured, last_repeats })
}

/// Sorts pieces by their cell, and adds up those of one in the order in which they came.
fn join(areas: &mut Vec<(Index, Area)>) -> Result<()> {
    areas.sort_by_cached_key(|(cell, _)| *cell);
    areas.dedup_by(|(cell, piece), (known, area)| {
        if cell == known {
            area.pixels += piece.pixels;
            area.hull = area.hull.hull(&piece.hull);
            area.distinct += piece.distinct;
        }
        cell == known
    });
    if areas.len() > MAX_CELLS { too_many() } else { Ok(()) }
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
