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
        let mut centres = Vec::new();
        let grid = &dataset.scene(placement).grid;
        let files = dataset.view(placement).label_files(layer, &placement.ground)?;
        if files.is_empty() {
            return Ok(centres);
        }
        let usable = dataset.usable(placement, &placement.ground)?;
        for file in files.into_iter().filter(|_| !usable.is_empty()) {
            let features: Vec<usize> = file
                .features
                .boxes(grid, &usable.hull(), &Style::default())?
                .into_iter()
                .map(|found| found.0)
                .collect();
            let projection = Projection::new(file.features.grid(), grid)
                .near(Bounds::of_window(&placement.ground).centre());
            let mut points: Vec<_> =
                features.iter().map(|&feature| file.features.centre(feature)).collect();
            projection.apply(&mut points)?;
            for (feature, [x, y]) in features
                .into_iter()
                .zip(points)
                .filter(|(_, centre)| centre[0].abs().max(centre[1].abs()) < 1e15)
            {
                let pixel = [
                    placement.ground.start[Z].midpoint(placement.ground.end[Z] - 1),
                    y.floor() as i64,
                    x.floor() as i64,
                ];
                let value = file.value(feature);
                if !value.is_nan() && !usable.clipped(&Window::new(pixel, [1; 3])).is_empty() {
                    centres.push(FeatureCentre { placement: number as u32, pixel, value });
                }
            }
        }
        Ok(centres)
    })?;
    Ok(found.concat())
}
