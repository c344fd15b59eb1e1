//! Gives vector labels their place, and checks that they meet the imagery.

use std::collections::HashSet;

use super::names::Seeker;
use super::pairing::{self, Partner};
use crate::dataset::index::{Dataset, LabelFile, Labels, Placement};
use crate::error::{Result, bail, listing};
use crate::geometry::{Affine, Grid};
use crate::parse::text::some_files;
use crate::runtime::parallel_map;

impl Labels {
    pub(super) fn seekers(&self) -> Vec<Seeker<'_>> {
        let seekers = self.files.iter().map(|file| Seeker {
            address: file.image.as_ref().unwrap_or(&file.address),
            is_exact: file.image.as_ref().is_some_and(|image| *image != file.address),
            time: file.time,
        });
        seekers.collect()
    }

    /// Puts features that are in the pixels of an image onto that image's grid. Returns a warning
    /// if some have no image, and are left out.
    pub(super) fn place(
        &mut self,
        images: &[Partner],
        has_own_spaces: bool,
    ) -> Result<Option<String>> {
        let is_one_image = self.files.iter().all(|file| file.image == self.files[0].image);
        // A manifest's row names a whole table, which may hold the boxes of other images too.
        let is_table = |file: &LabelFile| file.image.as_ref().is_some_and(|it| *it != file.address);
        let rows = self.files.iter().map(|file| file.row.filter(|_| !is_table(file)));
        let partners = pairing::partners(&self.seekers(), rows, images, is_one_image);
        let has_crs = images[0].grid.crs.is_some();
        let mut alone = Vec::new();
        for (mut file, partner) in std::mem::take(&mut self.files).into_iter().zip(partners) {
            if file.image.is_some() || has_own_spaces {
                refuse_map_coordinates(&file, &images[0])?;
                let Some(partner) = partner? else {
                    alone.push(file.image.unwrap_or(file.address));
                    continue;
                };
                if partner.header().is_warped() {
                    bail!(
                        Data,
                        "{}: is in the pixels of {}, which its control points warp; set \
                         `ignore_control_points` on the image, or give the labels in a CRS",
                        file.address,
                        partner.address
                    );
                }
                let placed = file.features.on_image(partner.grid.clone(), partner.shape);
                let pair = format_args!("{}, on {}", file.address, partner.address);
                file.features = placed.map_err(|error| error.at(pair))?;
                file.row = file.row.or(partner.row);
            } else if !has_crs {
                let scale = Affine::scaling([images[0].unit.unwrap_or(1.0); 2]);
                file.features = file.features.placed_on(Grid::new(scale, None));
            } else if file.features.grid().crs.is_none() && file.features.len() == 0 {
                file.features = file.features.placed_on(images[0].grid.clone());
            } else if file.features.grid().crs.is_none() {
                bail!(
                    Data,
                    "{}: has no CRS; give it with assume_crs, or for pixels add a column `image` \
                     that names their file",
                    file.address
                );
            }
            self.files.push(file);
        }
        let complaint = format!("no image pairs with the labels of {}", listing(&alone, 3));
        if self.files.is_empty() && !alone.is_empty() {
            bail!(Data, "{complaint}; their coordinates are pixels, so they must be named alike");
        }
        Ok((!alone.is_empty()).then(|| format!("{complaint}; left out")))
    }
}

/// Fails if features that are to be read as pixels have a place on Earth.
fn refuse_map_coordinates(file: &LabelFile, image: &Partner) -> Result<()> {
    // GeoJSON names no CRS for degrees or for pixels, but nobody draws shapes inside one pixel.
    let features = &file.features;
    let is_tiny =
        features.bounds().is_some_and(|all| (f64::MIN_POSITIVE..1.0).contains(&all.longest_side()));
    if features.len() > 0 && (features.states_crs() || (features.grid().crs.is_some() && is_tiny)) {
        bail!(
            Data,
            "{}: has map coordinates, but images such as {} have no place on Earth; georeference \
             them, or save the labels in pixels and without a CRS",
            file.address,
            image.address
        );
    }
    Ok(())
}

impl Dataset {
    /// Whether a vector layer says anything of a placement: it has a feature there, or a file
    /// for that image.
    pub(super) fn is_labelled(&self, layer: usize, placement: &Placement) -> Result<bool> {
        let Some(labels) = self.layers()[layer].labels() else { return Ok(true) };
        let asset = self.asset(placement);
        let is_in_row =
            asset.row.is_some() && labels.files[0].row.is_some() && self.manifest().is_some();
        let is_named =
            asset.namesake.is_some_and(|it| self.layers()[layer].namesakes.contains_key(&it));
        Ok(is_in_row || is_named || self.has_features(layer, placement)?)
    }

    fn has_features(&self, layer: usize, placement: &Placement) -> Result<bool> {
        for file in self.view(placement).label_files(layer, &placement.window)? {
            if file.features.meets(self.grid(placement), &placement.window)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Images without features may be empty or not labelled, and only the user knows which.
pub(super) fn check_overlap(dataset: &Dataset) -> Result<()> {
    let placements = dataset.placements();
    for (number, layer) in dataset.layers().iter().enumerate() {
        let Some(labels) = layer.labels() else { continue };
        let mut meetings = placements.iter().map(|it| dataset.has_features(number, it));
        if meetings.find(|meets| !matches!(meets, Ok(false))).transpose()?.is_none() {
            let files = listing(&Vec::from_iter(labels.files.iter().map(|file| &file.address)), 3);
            bail!(
                Data,
                "layer `{}`: no feature of {files} lies on the imagery; check its CRS, dates and \
                 `where`",
                layer.name
            );
        }
        if layer.options.outside.is_some() || labels.labelled.is_some() {
            continue;
        }
        let are_bare = parallel_map("indexing", placements.len(), |place| {
            let placement = &placements[place];
            Ok(!dataset.is_labelled(number, placement)?
                && !dataset.usable(placement, &placement.ground)?.is_empty())
        })?;
        let bare = placements.iter().zip(are_bare).filter(|(_, is_bare)| *is_bare);
        let mut seen = HashSet::new();
        let bare = bare.map(|(it, _)| dataset.asset(it).address()).filter(|it| seen.insert(*it));
        if let Some(files) = some_files(&Vec::from_iter(bare)) {
            bail!(
                Data,
                "layer `{}` has no feature on {files}; set `outside` to `background` if they were \
                 labelled and hold nothing, or else to `unlabelled`, or give the `labelled` areas",
                layer.name
            );
        }
    }
    Ok(())
}
