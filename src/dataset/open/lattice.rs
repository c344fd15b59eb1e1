//! The grids that windows lie on: each file's own, or the common ones that the user asked for.

use crate::dataset::config::Config;
use crate::dataset::index::Asset;
use crate::error::{Result, bail, error};
use crate::geometry::{
    Affine, Bounds, Crs, Depth, Grid, Index, Point, Projection, Window, X, Y, Z, distance,
};

/// A finer grid is a mistake of units, and an outline on it would take a run for each of its rows.
const MAX_ENLARGEMENT: f64 = 10_000.0;
/// A map that is taller than the way round the Earth would show some ground twice.
const MAX_HEIGHT_METRES: f64 = 4.1e7;

/// Spreads a setting over z, y and x. There is no z if it gives none.
pub(super) fn per_axis(
    name: &str,
    numbers: &[f64],
    is_volume: bool,
) -> Result<Option<[Option<f64>; 3]>> {
    Ok(Some(match *numbers {
        [] => return Ok(None),
        [all] => [is_volume.then_some(all), Some(all), Some(all)],
        [y, x] => [None, Some(y), Some(x)],
        [z, y, x] if is_volume => [z, y, x].map(Some),
        _ => bail!(Config, "{name} has {} numbers; give one, or one for each axis", numbers.len()),
    }))
}

/// The resolution in the units of `crs`. Without a CRS, `has_unit` says whether the file names one.
fn resolution(
    config: &Config,
    crs: Option<&Crs>,
    has_unit: bool,
    is_volume: bool,
) -> Result<Option<[Option<f64>; 3]>> {
    let factor = match (config.resolution.unit(), crs.map(Crs::metres_per_unit), has_unit) {
        (None, ..) => 1.0,
        (Some(unit), None, true) => unit,
        (Some(unit), Some(Some(metres)), _) => unit / 1e9 / metres,
        (_, Some(None), _) => bail!(
            Config,
            "has a CRS in degrees, but `resolution` is a length; give it in degrees and without a \
             unit, or set `crs` to a projected one"
        ),
        (_, None, false) => bail!(
            Config,
            "names no unit, but `resolution` has one; leave that off, or give the layer a \
             `voxel_size` with a unit"
        ),
    };
    per_axis("resolution", &config.resolution.times(factor), is_volume)
}

fn target_crs(config: &Config, own: &Grid) -> Result<Option<Crs>> {
    match (&config.crs, &own.crs) {
        (None, own) => Ok(own.clone()),
        (Some(crs), Some(_)) => crs.parse().map(Some),
        (Some(crs), None) => bail!(
            Data,
            "has no CRS, so it cannot be brought to {crs}; set assume_crs, or remove crs"
        ),
    }
}

/// The size of the middle pixel in the units of `crs`, as z, y and x. If that is far from typical,
/// as it is on a pole, it is the median.
fn pixel_in(own: &Grid, shape: Index, crs: Option<Crs>) -> Result<[f64; 3]> {
    let plane = Grid::of_crs(crs);
    let size = |[x, y]: Point| -> Result<[f64; 2]> {
        let mut points = [[x, y], [x, y + 1.0], [x + 1.0, y]];
        Projection::new(own, &plane).apply_together(&mut points)?;
        Ok([distance(points[0], points[1]), distance(points[0], points[2])])
    };
    let bounds = Bounds::of_window(&Window::of_shape(shape));
    let around = bounds.grown_by(bounds.size().map(|side| -side / 4.0)).lattice(2);
    let mut sizes =
        around.filter(|_| own.crs != plane.crs).map(size).collect::<Result<Vec<_>>>()?;
    let area = |[height, width]: &[f64; 2]| height * width;
    sizes.retain(|size| area(size).is_normal());
    sizes.sort_by(|a, b| area(a).total_cmp(&area(b)));
    let middle = size(bounds.centre())?;
    let is_typical = |median: &[f64; 2]| (0.25..=4.0).contains(&(area(&middle) / area(median)));
    let [height, width] =
        sizes.get(sizes.len() / 2).copied().filter(|it| !is_typical(it)).unwrap_or(middle);
    Ok([own.depth.step.abs(), height, width])
}

/// How many of a file's pixels make one of the resolution asked for, on each axis.
pub(super) fn reduction(
    config: &Config,
    own: &Grid,
    shape: Index,
    is_volume: bool,
) -> Result<[f64; 3]> {
    let crs = target_crs(config, own)?;
    let wanted = resolution(config, crs.as_ref(), true, is_volume)?.unwrap_or_default();
    let pixel = pixel_in(own, shape, crs)?;
    Ok([Z, Y, X].map(|axis| wanted[axis].map_or(1.0, |wanted| wanted / pixel[axis])))
}

/// Mercator has the poles at infinity, so its map ends where it is square, at 85°.
fn within_the_map(grid: &Grid, bounds: Bounds) -> Bounds {
    let Some(wrap) = grid.wrap().filter(|wrap| wrap.poles[1].is_infinite()) else { return bounds };
    let square = Bounds { min: [f64::MIN, -wrap.period / 2.0], max: [f64::MAX, wrap.period / 2.0] };
    let on_map = bounds.mapped(&grid.affine);
    let is_cut =
        on_map.size()[1] > wrap.period / 2.0 && on_map.meets(&square) && !square.contains(&on_map);
    if is_cut { on_map.intersection(&square).unmapped(&grid.affine) } else { bounds }
}

/// Hands out a lattice for each asset, the same for all that share a CRS if one is common.
pub(super) struct Lattices<'a> {
    config: &'a Config,
    is_volume: bool,
    common: Vec<Grid>,
}

impl<'a> Lattices<'a> {
    pub(super) fn new(config: &'a Config, is_volume: bool) -> Result<Self> {
        if config.resolution.numbers.iter().any(|side| *side <= 0.0) {
            bail!(Config, "resolution must be more than 0");
        }
        Ok(Self { config, is_volume, common: Vec::new() })
    }

    /// The asset's lattice, and the pixels that it takes up there.
    pub(super) fn of(&mut self, asset: &Asset) -> Result<(Grid, Window)> {
        if self.config.crs.is_none() && self.config.resolution.is_empty() {
            return Ok((asset.grid().clone(), asset.extent()));
        }
        let crs = target_crs(self.config, asset.grid())?;
        let grid = match self.common.iter().find(|grid| grid.crs == crs) {
            Some(known) => known.clone(),
            None => self.anchored_at(asset, crs)?,
        };
        // Each space of its own keeps its own corner.
        if (grid.crs.is_some() || asset.row.is_none()) && !self.common.contains(&grid) {
            self.common.push(grid.clone());
        }
        let bounds =
            Projection::new(asset.grid(), &grid).bounds(&Bounds::of_window(&asset.extent()))?;
        let bounds = bounds.map(|bounds| within_the_map(&grid, bounds));
        let bounds = bounds.filter(|bounds| bounds.longest_side() < f64::from(i32::MAX));
        let bounds = bounds.ok_or_else(|| {
            error!(
                Data,
                "does not fit the common grid; check crs, and that resolution is in its units"
            )
        })?;
        let is_own = grid.crs == asset.grid().crs;
        let metres = grid.crs.as_ref().filter(|_| !is_own).map_or(0.0, Crs::nominal_metres);
        if bounds.mapped(&grid.affine).size()[1] * metres > MAX_HEIGHT_METRES {
            bail!(
                Data,
                "covers more of the Earth than the common CRS can show; choose a `crs` that is made \
                 for that much, such as EPSG:6933"
            );
        }
        if bounds.longest_side()
            > MAX_ENLARGEMENT * Bounds::of_window(&asset.extent()).longest_side()
        {
            bail!(
                Data,
                "would be enlarged over {MAX_ENLARGEMENT} times; give resolution its unit, as in \
                 10m or 1.5mm"
            );
        }
        let every_slice = Window { start: [i32::MIN.into(), 0, 0], end: [i32::MAX.into(), 0, 0] };
        let window = asset.footprint(&grid, &bounds.to_window(&every_slice))?.hull();
        if window.is_empty() {
            bail!(
                Data,
                "is smaller than one pixel of the common grid; check that resolution is in the \
                 units of the CRS"
            );
        }
        Ok((grid, window))
    }

    /// A file that is already in the CRS lends its corner, so that it is not shifted for nothing.
    fn anchored_at(&self, asset: &Asset, crs: Option<Crs>) -> Result<Grid> {
        let own = asset.grid();
        let wanted = resolution(
            self.config,
            crs.as_ref(),
            asset.main().grid_unit.is_some(),
            self.is_volume,
        )?;
        let is_home = own.crs == crs;
        if is_home && wanted.is_none() {
            return Ok(own.clone());
        }
        let [_, height, width] = pixel_in(own, asset.main().shape, crs.clone())?;
        let side = (height * width).sqrt();
        let [depth, height, width] = wanted.unwrap_or_default();
        let [x, y] = if is_home { own.affine.apply([0.0; 2]) } else { [0.0; 2] };
        let down = if crs.is_some() { -1.0 } else { own.affine.0[4].signum() };
        let affine = Affine([width.unwrap_or(side), 0.0, x, 0.0, down * height.unwrap_or(side), y]);
        Ok(Grid {
            affine,
            crs,
            depth: Depth { step: depth.unwrap_or(own.depth.step), ..own.depth },
        })
    }
}
