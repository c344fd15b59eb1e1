//! Gives vector labels their place, and checks that they meet the imagery.

use super::opening::Opening;
use super::pairing::{self, Partner};
use crate::dataset::index::{Dataset, Labels};
use crate::error::{Result, bail, listing};
use crate::geometry::Grid;
use crate::parse::text::counted;
use crate::vector::Style;

impl Labels {
    /// Puts features that are in the pixels of an image onto that image's grid.
    pub(super) fn place(
        &mut self,
        opening: &mut Opening,
        candidates: &[Partner],
        has_own_spaces: bool,
    ) -> Result<()> {
        let names = self.files.iter().map(|it| (it.image.as_ref().unwrap_or(&it.address), it.row));
        let is_one_image = self.files.iter().all(|file| file.image == self.files[0].image);
        let partners = pairing::partners(&Vec::from_iter(names), candidates, is_one_image);
        let has_crs = candidates.iter().any(|candidate| candidate.grid.crs.is_some());
        let mut alone = Vec::new();
        for (mut file, partner) in std::mem::take(&mut self.files).into_iter().zip(partners) {
            let in_pixels = file.image.is_some() || has_own_spaces;
            match partner {
                Some(partner) if in_pixels => {
                    file.features = file.features.placed_on(partner.grid.clone());
                    file.row = file.row.or(partner.row);
                }
                None if in_pixels => {
                    alone.push(file.image.unwrap_or(file.address));
                    continue;
                }
                _ if !has_crs => file.features = file.features.placed_on(Grid::of_crs(None)),
                _ if file.features.grid().crs.is_none() && file.features.len() == 0 => {
                    file.features = file.features.placed_on(candidates[0].grid.clone());
                }
                _ if file.features.grid().crs.is_none() => bail!(
                    Data,
                    "{}: has no CRS; give it with assume_crs, or for pixels add a column `image` \
                     that names their file",
                    file.address
                ),
                _ => {}
            }
            self.files.push(file);
        }
        let complaint = format!("no image pairs with the labels of {}", listing(&alone, 3));
        if self.files.is_empty() && !alone.is_empty() {
            bail!(Data, "{complaint}; their coordinates are pixels, so they must be named alike");
        } else if !alone.is_empty() {
            opening.warn(format!("{complaint}; left out"));
        }
        Ok(())
    }
}

/// Labels that miss all imagery would train a model on nothing but background.
pub(super) fn check_overlap(dataset: &Dataset, warnings: &mut Vec<String>) -> Result<()> {
    for (number, layer) in dataset.layers().iter().enumerate() {
        let Some(labels) = layer.labels() else { continue };
        let mut far = Vec::new();
        let mut meets = false;
        for placement in dataset.placements() {
            let grid = dataset.grid(placement);
            let files = dataset.view(placement).label_files(number, &placement.window)?;
            if files.is_empty() {
                far.push(dataset.asset(placement).address());
            }
            for file in files {
                meets = meets
                    || !file.features.boxes(grid, &placement.window, &Style::default())?.is_empty();
            }
        }
        if !meets {
            let files = listing(&Vec::from_iter(labels.files.iter().map(|file| &file.address)), 3);
            bail!(
                Data,
                "layer `{}`: no feature of {files} lies on the imagery; check its CRS, dates and \
                 `where`",
                layer.name
            );
        }
        if !far.is_empty() && layer.options.outside.is_none() && labels.labelled.is_none() {
            warnings.push(format!(
                "layer `{}` has no feature on {} ({}), which count as background; say what they \
                 are with `outside` or `labelled`",
                layer.name,
                counted(far.len(), "image"),
                listing(&far, 3)
            ));
        }
    }
    Ok(())
}
