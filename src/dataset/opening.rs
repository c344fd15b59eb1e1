//! From a config to a dataset.

use std::sync::Arc;

use super::headers::Headers;
use super::open_layer::{self, Draft};
use super::placing::place;
use super::{Config, Dataset, DatasetIndex, Kind, Layer, Limit, Manifest, ground, labels, scenes};
use crate::error::{Result, bail};
use crate::runtime::system;
use crate::storage::{self, Remote};

/// Batches use these names beside the layers'.
const RESERVED: [&str; 2] = ["meta", "counted"];

/// What the steps of opening share.
pub(super) struct Opening<'a> {
    pub config: &'a Config,
    pub remote: Arc<Remote>,
    pub headers: Headers,
    pub manifest: Option<Manifest>,
    warnings: Vec<String>,
}

impl Opening<'_> {
    pub(super) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }
}

impl Dataset {
    pub(super) fn open(config: Config) -> Result<Self> {
        check_names(&config)?;
        let mut opening = Opening {
            config: &config,
            remote: Arc::new(config.remote.starting_from(&config.base)),
            headers: Headers::load(&config)?,
            manifest: config
                .manifest
                .as_ref()
                .map(|path| Manifest::read(&config.base.join(path)))
                .transpose()?,
            warnings: Vec::new(),
        };
        let mut drafts = Vec::new();
        for (name, layer) in &config.layers {
            drafts.push(
                Draft::gather(&mut opening, name, layer)
                    .map_err(|error| error.at(format_args!("layer `{name}`")))?,
            );
        }
        let Some(primary) = drafts.iter().position(|draft| draft.kind == Kind::Image) else {
            bail!(Config, "there is no image layer; add one, as it sets the grid");
        };
        let Draft { name, options, .. } = &drafts[primary];
        if opening.manifest.is_some() && (!options.paths.is_empty() || options.stac.is_some()) {
            bail!(
                Config,
                "layer `{name}` sets the grid, so its files must come from the manifest; list \
                 them in a column `{name}`, and remove its `paths` or `stac`"
            );
        }
        let is_volume = open_layer::is_volume(&drafts)?;
        let shifts = place(&mut opening, &mut drafts, primary, is_volume)?;
        let region = config
            .region
            .as_ref()
            .map(|path| labels::read_area(&opening, path).map_err(|error| error.at("region")))
            .transpose()?;
        let layers = drafts.into_iter().map(Draft::index).collect::<Result<Vec<_>>>()?;
        let Opening { headers, manifest, mut warnings, .. } = opening;
        headers.save()?;

        let (scenes, placements) = scenes::arrange(&config, &layers, primary, is_volume, &shifts)?;
        let (placements_by_asset, formats, memos) = Default::default();
        let index = DatasetIndex {
            config,
            layers,
            primary,
            is_volume,
            manifest,
            region,
            scenes,
            placements,
            placements_by_asset,
            warnings: Vec::new(),
            formats,
            memos,
        };
        let mut dataset =
            Self { index: Arc::new(index), limits: Vec::new(), part: None, lineage: String::new() };
        ground::measure(&mut dataset, &mut warnings)?;
        labels::check_overlap(&dataset, &mut warnings)?;
        dataset.index_mut().warnings = warnings;
        // Headers that were only passed through would otherwise stay resident.
        system::release_heap();
        if dataset.config().layers.values().all(|layer| layer.stac.is_none()) {
            dataset.formats()?;
        }
        match dataset.region() {
            Some(features) => dataset.within(Limit::region(&dataset, features)?),
            None => Ok(dataset),
        }
    }

    pub(super) fn index_mut(&mut self) -> &mut DatasetIndex {
        Arc::get_mut(&mut self.index).expect("a dataset is not shared while it is being opened")
    }

    fn within(&self, region: Limit) -> Result<Self> {
        let inside = self.limited(region);
        if inside.has_ground()? {
            return Ok(inside);
        }
        let region = storage::redact(self.config().region.as_deref().unwrap_or_default());
        bail!(Data, "{region}: the region covers none of the data; check its CRS and its place")
    }
}

fn check_names(config: &Config) -> Result<()> {
    for name in config.layers.keys() {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        if name.is_empty() || !is_plain {
            bail!(Config, "`{name}` cannot name a layer; use letters, digits, `_` and `-`");
        }
        let owner = |suffix| config.layers.get_key_value(name.strip_suffix(suffix)?);
        let has_boxes = |(name, layer): (&String, &Layer)| {
            layer.kind.or(name.parse().ok()) == Some(Kind::Boxes)
        };
        if RESERVED.contains(&name.as_str())
            || owner("_valid").is_some()
            || owner("_classes").is_some_and(has_boxes)
        {
            bail!(Config, "`{name}` cannot name a layer, as batches use that name; choose another");
        }
    }
    Ok(())
}
