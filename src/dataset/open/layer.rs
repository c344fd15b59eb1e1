//! From a layer's settings to its assets, features or values.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::entries::Entries;
use super::file_types::are_vectors;
use super::opening::Opening;
use super::source::Settings;
use super::{alike, files};
use crate::dataset::config::{
    Config, Kind, Layer, Quality, Resampling, check_options, check_source, check_values,
};
use crate::dataset::index::{Asset, Content, Footprints, Labels, Manifest, Membership, OpenLayer};
use crate::error::{Result, bail, error, listing};

impl OpenLayer {
    pub(super) fn open(opening: &mut Opening, name: &str, layer: &Layer) -> Result<Self> {
        let kind = match layer.kind {
            Some(kind) => kind,
            None => name
                .parse()
                .map_err(|_| error!(Config, "has no kind; add kind = \"image\" or \"mask\""))?,
        };
        let layer = &Layer { kind: Some(kind), ..layer.clone() };
        let usual = if kind == Kind::Image { Resampling::Bilinear } else { Resampling::Nearest };
        let mut open = Self {
            name: name.into(),
            kind,
            options: layer.clone(),
            resampling: layer.resampling.unwrap_or(usual),
            quality: None,
            band_names: Vec::new(),
            content: Content::Values(Vec::new()),
            mismatched: [false; 3],
            has_date_axis: !layer.steps.is_empty(),
            native: None,
            absent_rows: HashSet::new(),
            footprints: Footprints::new(&[], |_| Membership::default())?,
            namesakes: HashMap::new(),
        };
        check_source(layer)?;
        let found = match (&opening.manifest, &layer.stac, !layer.has_paths()) {
            (_, Some(_), false) => bail!(Config, "has both `paths` and `stac`; keep one"),
            (_, Some(stac), true) => Entries::from_stac(opening, layer, stac)?,
            (Some(manifest), None, true) if kind == Kind::Target => {
                let columns = if layer.columns.is_empty() {
                    vec![name.into()]
                } else {
                    layer.columns.clone()
                };
                open.content = Content::Values(
                    columns.iter().map(|column| manifest.numbers(column)).collect::<Result<_>>()?,
                );
                open.band_names = columns;
                return Ok(open);
            }
            (Some(manifest), None, true) => {
                open.absent_rows = absent_rows(opening.config, manifest, name, kind)?;
                Entries::from_manifest(opening, manifest, name, layer)?
            }
            (None, None, true) => {
                bail!(Config, "has no `paths`; give files, folders, globs or URLs")
            }
            (_, None, false) => {
                let files = files::find(opening, name, layer)?;
                Entries::from_names(opening, name, layer, files)?
            }
        };
        let Entries { entries, band_names, quality } = found;
        for file in entries.iter().flat_map(|entry| entry.all_files()) {
            opening.urls.add(&file.address)?;
        }
        let is_vector = are_vectors(layer, entries.iter().map(|entry| &entry.files[0].address))?;
        check_options(layer, is_vector, quality.as_ref())?;
        check_values(layer)?;
        (open.band_names, open.quality) = (band_names, quality);
        open.content = match is_vector {
            true => Content::Labels(Labels::read(opening, layer, entries)?),
            false => {
                let mut assets =
                    Settings { config: opening.config, layer, resampling: open.resampling }
                        .assets(opening, entries)?;
                assets.sort_by_cached_key(|asset| {
                    (asset.time, asset.address().name(), asset.address().to_string())
                });
                check_dates(layer, &assets)?;
                alike::check(opening.config, layer, &assets)?;
                check_headers(opening, name, open.quality.as_ref(), &assets)?;
                if let Some(first) = assets.first().filter(|it| it.bands() != open.band_names.len())
                {
                    open.band_names = first.band_names();
                }
                Content::Rasters(assets)
            }
        };
        Ok(open)
    }
}

/// The rows whose cell for a layer is empty.
fn absent_rows(
    config: &Config,
    manifest: &Manifest,
    name: &str,
    kind: Kind,
) -> Result<HashSet<u32>> {
    let cells = manifest.cells(name)?;
    let rows = Vec::from_iter((0..cells.len() as u32).filter(|&row| cells[row as usize].is_none()));
    let mut layers = config.layers.iter();
    let first = layers.find(|(name, layer)| layer.kind.or(name.parse().ok()) == Some(Kind::Image));
    let why = match rows.first() {
        None => return Ok(HashSet::new()),
        _ if first.is_some_and(|first| first.0 == name) => "the first image layer sets the grid",
        _ if kind == Kind::Boxes => "no boxes would mean that there are no objects",
        _ if rows.len() == cells.len() => "so is every other cell of its column",
        _ => return Ok(rows.into_iter().collect()),
    };
    bail!(
        Data,
        "{}: `{name}` is empty, and {why}; fill it in, or remove the row",
        manifest.place(rows[0])
    )
}

fn check_dates(layer: &Layer, assets: &[Asset]) -> Result<()> {
    let Some(key) = layer.setting_of_time() else { return Ok(()) };
    let needs_calendar = ["period", "within", "time_offset"].contains(&key);
    match assets.iter().find(|it| it.time.is_none_or(|time| needs_calendar && time.is_step())) {
        Some(undated) => bail!(
            Config,
            "`{key}` needs dates, but its files have none, such as {}; add a `pattern` with a \
             `date` group, or date_tags",
            undated.address()
        ),
        None => Ok(()),
    }
}

fn check_headers(
    opening: &mut Opening,
    name: &str,
    quality: Option<&Quality>,
    assets: &[Asset],
) -> Result<()> {
    let highest = quality.iter().flat_map(|quality| &quality.bits).max();
    for source in assets.iter().filter_map(|asset| asset.quality.as_deref()) {
        if let Some(&bit) = highest
            && let data_type = source.opened.values.raster.header.data_type
            && usize::from(bit) >= data_type.size() * 8
        {
            bail!(
                Config,
                "{}: its {data_type} values have no bit {bit}; bits count from 0",
                source.address()
            );
        }
    }
    let nodata = assets.iter().filter_map(|asset| asset.main().opened.nodata);
    let nodata = BTreeSet::from_iter(nodata.map(|nodata| nodata.to_f64().to_bits()));
    if nodata.len() > 1 {
        let values = listing(
            &Vec::from_iter(nodata.into_iter().map(|it| format!("{:?}", f64::from_bits(it)))),
            4,
        );
        opening.warn(format!(
            "layer `{name}`: its files differ in nodata ({values}), and each keeps its own; use \
             `cast`, `ignore` or `valid` to tell missing pixels"
        ));
    }
    Ok(())
}

/// Whether the files have a z axis. They must agree.
pub(super) fn is_volume(layers: &[OpenLayer]) -> Result<bool> {
    let sources = || layers.iter().flat_map(OpenLayer::assets).flat_map(Asset::all_sources);
    let first = |wanted: bool| {
        sources().find(|source| source.opened.values.raster.header.is_volume == wanted)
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
