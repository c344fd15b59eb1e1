//! From a config to a dataset.

use std::sync::Arc;

use super::headers::Headers;
use super::layer::is_volume;
use super::opening::Opening;
use super::placing::place;
use super::{dates, ground, label_places, labels, native, scenes, timing};
use crate::budget::Budget;
use crate::dataset::config::{Config, Kind, check_names};
use crate::dataset::index::{Dataset, DatasetIndex, Limit, Manifest, OpenLayer};
use crate::error::{Result, bail};
use crate::geometry::{Zone, overlay};
use crate::runtime::system;
use crate::storage::DistinctUrls;
use crate::vector::Features;

impl Config {
    /// Finds the files and indexes them.
    pub fn open(&self) -> Result<Dataset> {
        let memory = self.budget.as_ref().map(Budget::memory).or(self.memory);
        let config = Self { memory, ..self.clone() };
        check_names(&config)?;
        let manifest = config.manifest.as_ref().map(|path| config.base.join(path));
        let mut opening = Opening {
            config: &config,
            remote: Arc::new(config.remote.starting_from(&config.base)),
            urls: DistinctUrls::default(),
            headers: Headers::load(&config)?,
            manifest: manifest.as_deref().map(Manifest::read).transpose()?,
            warnings: Vec::new(),
        };
        let mut layers = Vec::new();
        for (name, layer) in &config.layers {
            layers.push(
                OpenLayer::open(&mut opening, name, layer)
                    .map_err(|error| error.at(format_args!("layer `{name}`")))?,
            );
        }
        let Some(primary) = layers.iter().position(|layer| layer.kind == Kind::Image) else {
            bail!(Config, "there is no image layer; add one, as it sets the grid");
        };
        let OpenLayer { name, options, .. } = &layers[primary];
        if opening.manifest.is_some() && (options.has_paths() || options.stac.is_some()) {
            bail!(
                Config,
                "layer `{name}` sets the grid, so its files must come from the manifest; list \
                 them in a column `{name}`, and remove its `paths` or `stac`"
            );
        }
        let is_volume = is_volume(&layers)?;
        let shifts = place(&mut opening, &mut layers, primary, is_volume)?;
        let region = labels::read_area(&opening, "region", config.region.as_deref())?;
        dates::complete(&mut layers, primary)?;
        layers.iter_mut().try_for_each(OpenLayer::index)?;
        let Opening { headers, manifest, mut warnings, .. } = opening;
        headers.save()?;

        let stacks = timing::groups(&mut layers, primary)?;
        let (scenes, placements) = scenes::arrange(&config, &layers, primary, is_volume, &shifts)?;
        let mut dataset = Dataset::new(DatasetIndex {
            config,
            stacks,
            timelines: timing::timelines(&layers, primary)?,
            layers,
            primary,
            is_volume,
            manifest,
            region,
            scenes,
            placements,
            ..DatasetIndex::default()
        });
        timing::check_sample_dates(&dataset)?;
        ground::measure(&mut dataset, &mut warnings)?;
        native::measure(&mut dataset)?;
        dataset.index_mut().warnings = warnings;
        // Headers that were only passed through would otherwise stay resident.
        system::release_heap();
        if dataset.config().layers.values().all(|layer| layer.stac.is_none()) {
            dataset.formats()?;
        }
        if let Some(features) = dataset.region() {
            dataset = within(&dataset, features)?;
        }
        label_places::check_overlap(&dataset)?;
        Ok(dataset)
    }
}

/// The dataset inside the polygons of its region.
fn within(dataset: &Dataset, region: &Features) -> Result<Dataset> {
    let crs = match (&dataset.scenes()[0].grid.crs, &region.grid().crs) {
        (Some(_), None) => bail!(Data, "the region has no CRS; save it with one"),
        (Some(_), crs) => crs.clone(),
        (None, _) if dataset.scenes().len() == 1 => None,
        (None, _) => {
            bail!(Data, "a region needs georeferenced files, or a single scene; remove it")
        }
    };
    let polygons = (0..region.len()).flat_map(|feature| region.polygons(feature)).collect();
    let inside = dataset.limited(Limit::Region(Zone::new(crs, overlay::merged(polygons))));
    if inside.has_ground()? {
        return Ok(inside);
    }
    let region = dataset.config().region.as_deref().unwrap_or_default();
    bail!(Data, "{region}: the region covers none of the data; check its CRS and its place")
}
