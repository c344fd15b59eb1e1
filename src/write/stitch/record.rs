//! What a map was made from. It is stored in the map, so that `resume` keeps only the job's own.

use std::array::from_fn;
use std::collections::{BTreeSet, HashSet};

use super::StitchOptions;
use super::plan::OutputPlan;
use crate::dataset::{Asset, Dataset, Layer};
use crate::error::{ErrorKind, Result, bail};
use crate::format::{self, Decoder, Hints, Raster};
use crate::geometry::Window;
use crate::parse::stored::changed_settings;
use crate::runtime::Digest;
use crate::storage::{Address, Storage};
use crate::write::contents::RECORD;

/// What each word of a record is a fingerprint of.
const PARTS: [&str; 3] = ["by another model", "from other data", "with other settings"];
const VARYING: &str = "by another model, or by one whose outputs vary, which needs a `model_name`";
/// The numbers of a model's summary are stored in these steps, modulo 2^16, to fit into NIfTI.
const SUMMARY_STEP: f64 = 0.00025;
const SUMMARY_TOLERANCE: u16 = 5;
const MAX_SUMMARY: usize = 6;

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
    let resized = (options.output_scale, options.source_grid, options.int8);
    if resized != (None, false, None) {
        settings.add(format_args!("{resized:?}"));
    }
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
    let mut words = vec![model, data(dataset, map)?, settings.finish()];
    if let Some(numbers) = &options.model_summary {
        if !(1..=MAX_SUMMARY).contains(&numbers.len()) || !numbers.iter().all(|it| it.is_finite()) {
            bail!(Config, "model_summary is {numbers:?}; give 1 to {MAX_SUMMARY} finite numbers");
        }
        let steps = numbers.iter().map(|number| (number / SUMMARY_STEP).round() as i64 as u16);
        words.push(steps.map(|steps| format!("{steps:04x}")).collect());
    }
    Ok(words.join(" "))
}

/// How the map of one record differs from that of another, if it does.
pub(super) fn difference(own: &str, stored: &str) -> Option<&'static str> {
    let [own, stored] = [own, stored].map(|text| Vec::from_iter(text.split(' ')));
    let summaries = [&own, &stored].map(|words| words.get(PARTS.len()).copied().unwrap_or(""));
    let unlike = (0..PARTS.len()).find(|&part| own.get(part) != stored.get(part));
    unlike.map(|part| PARTS[part]).or((!summaries_agree(summaries)).then_some(VARYING))
}

fn summaries_agree([a, b]: [&str; 2]) -> bool {
    let number = |text: &str, at: usize| u16::from_str_radix(text.get(at..at + 4)?, 16).ok();
    let is_near =
        |(a, b): (u16, u16)| a.wrapping_sub(b).min(b.wrapping_sub(a)) <= SUMMARY_TOLERANCE;
    a.len() == b.len()
        && (0..a.len()).step_by(4).all(|at| number(a, at).zip(number(b, at)).is_some_and(is_near))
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

/// Fails unless the map that exists is whole, and has this record. Only the rank that `is_owner`
/// looks at more than the fingerprints, as another may find a map that this very job made.
pub(super) fn expect(
    map: &OutputPlan,
    record: &str,
    is_owner: bool,
    knows_model: bool,
) -> Result<()> {
    let path = map.path.display();
    let (storage, address) = (Storage::new(1, 0), Address::local(&map.path));
    let found = format::describe(&storage, &address, &Hints::default())?;
    let raster = |header| Raster::new(address.clone(), found.version.clone(), header);
    let metadata = raster(found.header.clone()).metadata(&storage)?;
    // NIfTI has room for it only in its description.
    let stored = [RECORD, "descrip"].into_iter().find_map(|name| metadata.attributes.get(name));
    let stored = stored.and_then(|it| it.as_str()).unwrap_or_default();
    let problem = match difference(record, stored) {
        _ if stored.split(' ').count() < PARTS.len() => "does not say what made it".into(),
        _ if is_owner && !knows_model => {
            "nothing tells whether this model made it, as `model_name` would in both runs".into()
        }
        None | Some(VARYING) if !is_owner => return Ok(()),
        Some(how) => format!("was made {how}"),
        None => {
            let mut planes = [&found.header].into_iter().chain(found.header.mask.as_deref());
            match planes.try_for_each(|header| read_corners(&raster(header.clone()), &storage)) {
                Err(cause) if cause.kind() != ErrorKind::Cancelled => {
                    format!("is damaged ({cause})")
                }
                result => return result,
            }
        }
    };
    bail!(
        Write,
        "{path}: already exists, and {problem}, so this job cannot resume from it; write somewhere \
         else, delete it, or make all maps again with `force`"
    )
}

/// A file that was cut short lacks its last block, which lies in one of the corners.
fn read_corners(raster: &Raster, storage: &Storage) -> Result<()> {
    let header = &raster.header;
    let block = if header.is_direct { [1; 3] } else { header.block };
    let extent = Window::of_shape(header.shape);
    let corner = |corner: usize| {
        let at = |axis: usize| (corner >> axis & 1) as i64 * (header.shape[axis] - 1);
        Window::new(from_fn(|axis| at(axis) / block[axis] * block[axis]), block)
    };
    let mut decoder = Decoder::default();
    for block in BTreeSet::from_iter((0..8).map(corner)) {
        raster.decode(storage, &block.intersection(&extent), &[header.bands - 1], &mut decoder)?;
    }
    Ok(())
}
