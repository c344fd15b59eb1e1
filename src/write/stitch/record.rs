//! What a map was made from. It is stored in the map, so that `resume` keeps only the job's own.

use std::collections::HashSet;

use super::StitchOptions;
use super::plan::OutputPlan;
use crate::dataset::{Asset, Dataset, Layer};
use crate::error::{Result, bail};
use crate::format::{self, Hints, Raster};
use crate::geometry::Window;
use crate::parse::stored::changed_settings;
use crate::runtime::Digest;
use crate::storage::{Address, Storage};
use crate::write::contents::RECORD;

/// What each word of a record is a fingerprint of.
const PARTS: [&str; 3] = ["by another model", "from other data", "with other settings"];

/// The record of a map that gets `windows`, each from layers of these `sizes`. It does not change
/// when files are moved, or added for other maps.
pub(super) fn of(
    dataset: &Dataset,
    map: &OutputPlan,
    options: &StitchOptions,
    sizes: &[[i64; 3]],
    windows: impl Iterator<Item = Result<Window>>,
) -> Result<String> {
    let mut settings = Digest::new();
    let StitchOptions { blend, classes, threshold, colours, band_names, nodata, .. } = options;
    settings.add(format_args!("{:?}", (blend, classes, threshold, colours, band_names, nodata)));
    settings.add(format_args!("{sizes:?}"));
    for layer in dataset.layers() {
        let options =
            Layer { paths: Vec::new(), stac: None, labelled: None, ..layer.options.clone() };
        settings.add(changed_settings(&options));
    }
    for window in windows {
        let Window { start, end } = window?;
        [start, end].as_flattened().iter().for_each(|at| settings.add_bytes(&at.to_le_bytes()));
    }
    let model = Digest::new().add(options.model_name.as_deref().unwrap_or_default()).finish();
    Ok([model, data(dataset, map)?, settings.finish()].join(" "))
}

fn data(dataset: &Dataset, map: &OutputPlan) -> Result<String> {
    dataset.formats()?;
    let mut digest = Digest::new();
    let place = map.grid.as_ref().map(|grid| grid.affine.0.map(|term| term as f32));
    digest.add(format_args!("{:?} {place:?} {:?}", map.shape, map.date));
    let mut seen = HashSet::new();
    let storage = Storage::new(1, 0);
    for &(scene, _) in &map.scenes {
        for placement in &dataset.placements()[dataset.scenes()[scene].placements.clone()] {
            let layers = dataset.layers().iter().enumerate();
            for (layer, _) in layers.filter(|(_, layer)| !layer.assets().is_empty()) {
                let assets = dataset.view(placement).assets(layer, &placement.window)?;
                let new =
                    assets.into_iter().filter(|&asset| seen.insert(std::ptr::from_ref(asset)));
                for source in new.flat_map(Asset::all_sources) {
                    let raster = &source.opened().values.raster;
                    let version = serde_json::to_string(&raster.version);
                    digest.add(source.address().name()).add(version.unwrap_or_default());
                    digest.add(raster.contents_version(&storage)?.unwrap_or_default());
                }
            }
        }
    }
    Ok(digest.finish())
}

/// Fails unless the map that exists has this record.
pub(super) fn expect(map: &OutputPlan, record: &str) -> Result<()> {
    let (storage, address) = (Storage::new(1, 0), Address::local(&map.path));
    let found = format::describe(&storage, &address, &Hints::default())?;
    let metadata = Raster::new(address, found.version, found.header).metadata(&storage)?;
    // NIfTI has room for it only in its description.
    let stored = [RECORD, "descrip"].into_iter().find_map(|name| metadata.attributes.get(name));
    let stored = Vec::from_iter(stored.and_then(|it| it.as_str()).unwrap_or_default().split(' '));
    let mut parts = record.split(' ').zip(&stored).zip(PARTS);
    let problem = match parts.find(|((own, stored), _)| own != *stored) {
        _ if stored.len() != PARTS.len() => "does not say what made it".into(),
        Some((_, how)) => format!("was made {how}"),
        None => return Ok(()),
    };
    bail!(
        Write,
        "{}: already exists, and {problem}, so this job cannot resume from it; write somewhere \
         else, delete it, or make all maps again with `force`",
        map.path.display()
    )
}
