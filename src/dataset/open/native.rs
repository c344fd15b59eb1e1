//! The pixel size of the layers that keep their own.

use crate::dataset::index::{Asset, Dataset, Native, Placement};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Grid, Projection, Vector, Window, distance};

/// Pixel sizes that differ by less than this share are the same.
const SAME: f64 = 0.01;
/// Two grids fall in step if so few pixels of the layer span whole pixels of the scene.
const MOST_IN_STEP: i64 = 12;

pub(super) fn measure(dataset: &mut Dataset) -> Result<()> {
    for number in 0..dataset.layers().len() {
        let layer = &dataset.layers()[number];
        if layer.options.resolution.is_some() {
            let place = format!("layer `{}`", layer.name);
            let native = of_layer(dataset, number).map_err(|error| error.at(place))?;
            dataset.index_mut().layers[number].native = native;
        }
    }
    Ok(())
}

/// `None` if its pixels are as large as the scenes'.
fn of_layer(dataset: &Dataset, layer: usize) -> Result<Option<Native>> {
    let mut first: Option<(Vector, &Asset, &Placement)> = None;
    for (number, placement) in dataset.placements().iter().enumerate() {
        if first.is_some() && dataset.repeats_of(number)[0] as usize != number {
            continue;
        }
        let grid = dataset.grid(placement);
        for asset in dataset.view(placement).assets(layer, &placement.ground)? {
            // In another projection the ratio changes from place to place, and the first one holds.
            if first.is_some() && asset.grid().crs != grid.crs {
                continue;
            }
            let Some(own) = ratio(grid, &placement.ground, asset)? else { continue };
            let (known, other, _) = *first.get_or_insert((own, asset, placement));
            let is_comparable = other.grid().crs == grid.crs || other.grid().crs.is_none();
            if is_comparable && (0..3).any(|axis| (own[axis] / known[axis] - 1.0).abs() > SAME) {
                bail!(
                    Data,
                    "a pixel of {} spans {:.3} of the first image layer's, and one of {} spans \
                     {:.3}, so samples would differ in shape; make them two layers, or remove \
                     `resolution`",
                    other.address(),
                    known[2],
                    asset.address(),
                    own[2]
                );
            }
        }
    }
    let Some((ratio, asset, placement)) = first else { return Ok(None) };
    let in_step = |ratio: f64| {
        let spans = (1..=MOST_IN_STEP).map(|pixels| pixels as f64 * ratio);
        let whole = spans.into_iter().find(|span| (span - span.round()).abs() < 1e-6 * span);
        let is_parallel = asset.grid().crs == dataset.grid(placement).crs;
        whole.filter(|_| is_parallel).map_or(1, |span| span.round() as i64)
    };
    let differs = ratio.iter().any(|ratio| (ratio - 1.0).abs() > 1e-6);
    Ok(differs.then(|| Native { ratio, step: ratio.map(in_step) }))
}

/// The pixels of `grid` that one of the asset's spans, in the middle of `ground`.
fn ratio(grid: &Grid, ground: &Window, asset: &Asset) -> Result<Option<Vector>> {
    let [x, y] = Bounds::of_window(ground).centre();
    let mut points = [[x, y], [x, y + 1.0], [x + 1.0, y]];
    Projection::new(grid, asset.grid()).apply_together(&mut points)?;
    let [down, across] = [1, 2].map(|end| distance(points[0], points[end]).recip());
    let ratio = [(asset.grid().depth.step / grid.depth.step).abs(), down, across];
    Ok(ratio.iter().all(|it| it.is_normal()).then_some(ratio))
}
