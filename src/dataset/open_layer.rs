//! A layer with its files found and indexed.

use std::collections::BTreeSet;

use super::entries::Entries;
use super::footprints::Footprints;
use super::layer_checks::{check_headers, check_options, check_source, check_values};
use super::opening::Opening;
use super::sources::Settings;
use super::{
    Asset, Config, Kind, LabelFile, Labels, Layer, Period, Quality, Resampling, Source, files,
};
use crate::error::{Result, bail, error};
use crate::geometry::{Bounds, Grid};
use crate::storage::Address;

pub(crate) enum Content {
    /// From the lowest in a mosaic to the highest: by date, then by name.
    Rasters(Vec<Asset>),
    Labels(Labels),
    /// For each column of the manifest, a value for each row.
    Values(Vec<Vec<f64>>),
}

/// A layer whose files are known, although not yet where all of them lie.
pub(crate) struct Draft {
    pub name: String,
    pub kind: Kind,
    pub options: Layer,
    pub resampling: Resampling,
    pub quality: Option<Quality>,
    pub band_names: Vec<String>,
    pub content: Content,
    /// The axes on which a volume's shape is not its partner's.
    pub mismatched: [bool; 3],
}

pub(crate) struct OpenLayer {
    draft: Draft,
    pub(super) footprints: Footprints,
}

impl std::ops::Deref for OpenLayer {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.draft
    }
}

impl Draft {
    pub(super) fn gather(opening: &mut Opening, name: &str, layer: &Layer) -> Result<Self> {
        let kind = match layer.kind {
            Some(kind) => kind,
            None => name
                .parse()
                .map_err(|_| error!(Config, "has no kind; add kind = \"image\" or \"mask\""))?,
        };
        let layer = &Layer { kind: Some(kind), ..layer.clone() };
        let usual = if kind == Kind::Image { Resampling::Bilinear } else { Resampling::Nearest };
        let mut draft = Self {
            name: name.into(),
            kind,
            options: layer.clone(),
            resampling: layer.resampling.unwrap_or(usual),
            quality: None,
            band_names: Vec::new(),
            content: Content::Values(Vec::new()),
            mismatched: [false; 3],
        };
        check_source(layer)?;
        let found = match (&opening.manifest, &layer.stac, layer.paths.is_empty()) {
            (_, Some(_), false) => bail!(Config, "has both `paths` and `stac`; keep one"),
            (_, Some(stac), true) => Entries::from_stac(opening, layer, stac)?,
            (Some(manifest), None, true) if kind == Kind::Target => {
                let columns = if layer.columns.is_empty() {
                    vec![name.into()]
                } else {
                    layer.columns.clone()
                };
                draft.content = Content::Values(
                    columns.iter().map(|column| manifest.numbers(column)).collect::<Result<_>>()?,
                );
                draft.band_names = columns;
                return Ok(draft);
            }
            (Some(manifest), None, true) => manifest.entries(opening, name, layer)?,
            (None, None, true) => {
                bail!(Config, "has no `paths`; give files, folders, globs or URLs")
            }
            (_, None, false) => {
                let files = files::find(opening, name, layer)?;
                Entries::from_names(opening, name, layer, files)?
            }
        };
        let Entries { entries, band_names, quality } = found;
        let (vectors, rasters): (Vec<_>, Vec<_>) = entries
            .iter()
            .map(|entry| &entry.files[0].address)
            .partition(|file| files::is_vector(file));
        // A GeoPackage may hold rasters, and only rasters make an image.
        let is_vector = !matches!(kind, Kind::Image | Kind::Mask)
            || (kind == Kind::Mask && !vectors.is_empty());
        if let (Kind::Mask, Some(vector), Some(raster)) = (kind, vectors.first(), rasters.first()) {
            bail!(Config, "mixes vectors ({vector}) with rasters ({raster}); make them two layers");
        }
        check_options(layer, is_vector, quality.as_ref())?;
        check_values(layer)?;
        (draft.band_names, draft.quality) = (band_names, quality);
        draft.content = match is_vector {
            true => Content::Labels(Labels::read(opening, layer, entries)?),
            false => {
                let mut assets = draft.settings(opening.config).assets(opening, entries)?;
                assets.sort_by_cached_key(|asset| {
                    (asset.time, asset.address().name(), asset.address().to_string())
                });
                if layer.dates.is_some() && assets.iter().any(|asset| asset.time.is_none()) {
                    bail!(
                        Config,
                        "stacks dates, but its files have none; add a `pattern` with a `date` \
                         group, or date_tags"
                    );
                }
                check_headers(opening, name, draft.quality.as_ref(), &assets)?;
                Content::Rasters(assets)
            }
        };
        Ok(draft)
    }

    pub(super) fn settings<'a>(&'a self, config: &'a Config) -> Settings<'a> {
        Settings { config, layer: &self.options, resampling: self.resampling }
    }

    /// Its rasters, if it has any.
    pub(crate) fn assets(&self) -> &[Asset] {
        match &self.content {
            Content::Rasters(assets) => assets,
            _ => &[],
        }
    }

    pub(super) fn assets_mut(&mut self) -> &mut [Asset] {
        match &mut self.content {
            Content::Rasters(assets) => assets,
            _ => &mut [],
        }
    }

    pub(crate) fn labels(&self) -> Option<&Labels> {
        match &self.content {
            Content::Labels(labels) => Some(labels),
            _ => None,
        }
    }

    /// Whether it gives a value for each pixel.
    pub(crate) fn has_pixels(&self) -> bool {
        !matches!(self.kind, Kind::Boxes | Kind::Target)
    }

    fn label_files(&self) -> &[LabelFile] {
        self.labels().map_or(&[], |labels| &labels.files)
    }

    /// Each file's grid, and its bounds on that.
    pub(super) fn places(&self) -> Vec<(&Grid, Option<Bounds>)> {
        let rasters = self.assets().iter();
        let rasters = rasters.map(|asset| (asset.grid(), Some(Bounds::of_window(&asset.extent()))));
        let vectors = self.label_files().iter().map(|file| &file.features);
        rasters.chain(vectors.map(|features| (features.grid(), features.bounds()))).collect()
    }

    /// The address of every file, some more than once.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &Address> {
        let rasters = self.assets().iter().flat_map(Asset::all_sources).map(Source::address);
        rasters.chain(self.label_files().iter().map(|file| &file.address))
    }

    pub(super) fn dates(&self) -> BTreeSet<Period> {
        let vectors = self.label_files().iter().map(|file| file.time);
        self.assets().iter().map(|asset| asset.time).chain(vectors).flatten().collect()
    }

    pub(super) fn index(self) -> Result<OpenLayer> {
        let vectors = self.label_files().iter().map(|file| file.row);
        let rows = self.assets().iter().map(|asset| asset.row).chain(vectors).collect();
        Ok(OpenLayer { footprints: Footprints::new(&self.places(), rows)?, draft: self })
    }
}

/// Whether the files have a z axis. They must agree.
pub(super) fn is_volume(drafts: &[Draft]) -> Result<bool> {
    let sources = || drafts.iter().flat_map(Draft::assets).flat_map(Asset::all_sources);
    let first = |wanted: bool| {
        sources().find(|source| {
            source.opened.get().is_some_and(|opened| opened.values.raster.header.is_volume)
                == wanted
        })
    };
    match (first(true), first(false)) {
        (Some(volume), Some(flat)) => bail!(
            Data,
            "{} is a volume, but {} has no z axis; if an array's axes were misread, name them \
             with `axes`",
            volume.address(),
            flat.address()
        ),
        (volume, _) => Ok(volume.is_some()),
    }
}
