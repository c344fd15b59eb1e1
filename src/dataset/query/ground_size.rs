//! Sizes that are given as lengths on the ground.

use crate::dataset::index::Dataset;
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Size, Vector, nominal_if_true};

/// Pixels that differ by more than this factor have no one size.
const UNEVEN: f64 = 1.05;

impl Dataset {
    /// The same size, in whole pixels. `name` is the setting's.
    pub(crate) fn in_pixels(&self, name: &str, size: &Size) -> Result<Size> {
        if !size.has_lengths() {
            return Ok(size.clone());
        }
        let sides = self.whole().memo("pixel sides", || self.pixel_sides());
        let sides = sides.map_err(|error| error.at(format_args!("{name} is {size}")))?;
        Ok(size.in_pixels(*sides, self.is_volume()))
    }

    /// The nanometres along each side of a pixel.
    fn pixel_sides(&self) -> Result<Vector> {
        let mut all: Vec<Vector> = Vec::new();
        for scene in self.distinct_scenes() {
            let grid = &scene.grid;
            let source = self.asset(&self.placements()[scene.placements.start]).main();
            if grid.crs.is_none() && source.grid_unit.is_none() {
                bail!(
                    Config,
                    "{} does not say how large its pixels are; give it in pixels, or set the \
                     layer's `assume_crs` or `voxel_size`",
                    source.address()
                );
            }
            let per_unit = if grid.crs.is_some() { 1e9 } else { 1.0 };
            let hull = Bounds::of_window(&scene.hull).grown(-0.5);
            for at in [hull.centre(), hull.min, hull.max] {
                let measured = grid.ground_steps(at, [[1.0, 0.0], [0.0, 1.0]])?;
                let nominal = grid.pixel_size(at);
                let [x, y] = [0, 1].map(|axis| nominal_if_true(measured[axis], nominal[axis]));
                all.push([grid.depth.step.abs(), y, x].map(|side| side * per_unit));
            }
        }
        let first = all[0];
        let differ = |own: &Vector| {
            (0..3).find(|&axis| (own[axis] / first[axis]).max(first[axis] / own[axis]) > UNEVEN)
        };
        if let Some((own, axis)) = all.iter().find_map(|own| Some((own, differ(own)?))) {
            bail!(
                Config,
                "pixels are {:.4} m in one place and {:.4} m in another; give it in pixels, or set \
                 the dataset's `resolution`, with a projected `crs`",
                first[axis] / 1e9,
                own[axis] / 1e9
            );
        }
        Ok(first)
    }
}
