//! Where the features of a vector layer lie among the placements.

use crate::dataset::Dataset;
use crate::error::Result;
use crate::geometry::{Bounds, Index, Projection, Window, Z};
use crate::runtime::parallel_map;
use crate::vector::Style;

/// A pixel on a feature.
#[derive(Clone, Copy)]
pub(crate) struct FeatureCentre {
    pub placement: u32,
    pub pixel: Index,
    pub value: f64,
}

/// The middle of each feature, at each placement at which it is usable. Features that have no class
/// are left out.
pub(crate) fn feature_centres(dataset: &Dataset, layer: usize) -> Result<Vec<FeatureCentre>> {
    let placements = dataset.placements();
    let found = parallel_map("placing features", placements.len(), |number| {
        let placement = &placements[number];
        let ground = &placement.ground;
        let grid = dataset.grid(placement);
        let mut found = Vec::new();
        let files = dataset.view(placement).label_files(layer, ground)?;
        if files.is_empty() {
            return Ok(found);
        }
        let usable = dataset.usable(placement, ground)?;
        let z = ground.start[Z].midpoint(ground.end[Z] - 1);
        for file in files.into_iter().filter(|_| !usable.is_empty()) {
            let boxes = file.features.boxes(grid, &usable.hull(), &Style::default(), |_| true)?;
            let mut centres = Vec::from_iter(boxes.iter().map(|own| file.features.centre(own.0)));
            let projection = Projection::new(file.features.grid(), grid);
            projection.near(Bounds::of_window(ground).centre()).apply(&mut centres)?;
            for ((feature, _), [x, y]) in boxes.into_iter().zip(centres) {
                let pixel = [z, y.floor() as i64, x.floor() as i64];
                let value = file.value(feature);
                let is_known = x.abs().max(y.abs()) < 1e15 && !value.is_nan();
                if is_known && !usable.clipped(&Window::new(pixel, [1; 3])).is_empty() {
                    found.push(FeatureCentre { placement: number as u32, pixel, value });
                }
            }
        }
        Ok(found)
    })?;
    Ok(found.concat())
}
