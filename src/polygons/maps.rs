//! The maps of a job, and the tiles in which they are read.

use std::collections::BTreeMap;

use super::settings::Polygonize;
use crate::budget::Budget;
use crate::dataset::{Asset, Config, Dataset, Format, Layer, Marker, Overlap, Scene};
use crate::error::{Result, bail};
use crate::format::Metadata;
use crate::geometry::{Affine, Crs, Grid, Index, Window, X, Y};
use crate::read::{MemoryEstimate, Mosaic, Reader};
use crate::runtime::container;

/// A tile has about this many pixels, unless a block has more.
const TILE_PIXELS: usize = 1 << 18;
/// Corners are counted in 32 bits.
const MAX_SIDE: usize = i32::MAX as usize;

/// Files that touch and share a pixel grid, and so are one picture.
pub(super) struct Map {
    /// Counted from the first pixel of `window`.
    pub grid: Grid,
    /// Its pixels on the grid of its scene.
    pub window: Window,
    /// Whether a length on the ground can be told.
    pub has_size: bool,
    pub date: Option<String>,
    /// The address of its first file.
    pub name: String,
    placement: usize,
    /// Where its assets are in memory, ascending.
    assets: Vec<usize>,
}

pub(super) struct Maps {
    pub dataset: Dataset,
    pub all: Vec<Map>,
    pub format: Format,
    /// The scale and offset of each band.
    pub scaling: Vec<[f64; 2]>,
    /// That of the layer.
    pub crs: Option<Crs>,
    pub tile: Index,
    /// Whether tiles cut through blocks, so that a cache saves decoding them again.
    pub wants_cache: bool,
}

fn open_dataset(settings: &Polygonize, budget: &Budget) -> Result<Dataset> {
    let config = Config::new().overlap(Overlap::Mosaic).remote(settings.remote.clone());
    let config = config.budget(budget.clone());
    let open = |layer: &Layer| config.clone().layer("map", layer.clone()).open();
    let mut layer = Layer::image(&settings.source).date_tags(settings.date_tags);
    let mut dataset = open(&layer)?;
    let first = dataset.primary().assets()[0].main().opened();
    // An alpha band marks the gaps, and is no score.
    if dataset.formats()?[0].bands == 2 && matches!(first.marker, Some(Marker::Band(1))) {
        layer = layer.bands([1]);
        dataset = open(&layer)?;
    }
    let Some([below, above]) = same_ground(&dataset) else { return Ok(dataset) };
    match open(&layer.date_tags(true)) {
        Ok(dated) if same_ground(&dated).is_none() => Ok(dated),
        _ => bail!(
            Data,
            "{} and {} show the same ground, and no dates tell them apart; give one at a time",
            below.address(),
            above.address()
        ),
    }
}

fn same_ground(dataset: &Dataset) -> Option<[&Asset; 2]> {
    let mut placements = dataset.placements().iter();
    let pair = placements.find_map(|it| Some([it.asset, it.repeated_by?]))?;
    Some(pair.map(|asset| &dataset.primary().assets()[asset as usize]))
}

impl Map {
    fn new(dataset: &Dataset, scene: &Scene) -> Result<Self> {
        let placements = &dataset.placements()[scene.placements.clone()];
        let window = placements.iter().fold(placements[0].window, |all, it| all.hull(&it.window));
        let source = dataset.asset(&placements[0]).main();
        let name = source.address().to_string();
        if window.len(X).max(window.len(Y)) > MAX_SIDE {
            bail!(Data, "{name}: its map is over {MAX_SIDE} pixels long; give it in parts");
        }
        let mut grid = scene.grid.starting_at(window.start);
        grid.affine = Affine::translation(scene.shift.map(|by| -by)).after(&grid.affine);
        if grid.crs.is_none() && source.grid_unit.is_some() {
            grid.affine = Affine::scaling([1e-9; 2]).after(&grid.affine);
        }
        let assets = placements.iter().map(|it| std::ptr::from_ref(dataset.asset(it)).addr());
        let mut assets = Vec::from_iter(assets);
        assets.sort_unstable();
        Ok(Self {
            has_size: grid.crs.is_some() || source.grid_unit.is_some(),
            date: scene.time.map(|time| time.to_string()),
            placement: scene.placements.start,
            grid,
            window,
            name,
            assets,
        })
    }
}

impl Maps {
    pub(super) fn open(settings: &Polygonize) -> Result<Self> {
        let usual = container::default_budget();
        let budget = Budget::choose(settings.budget.as_ref(), settings.memory, None, usual)?;
        let dataset = open_dataset(settings, &budget)?;
        dataset.keep_inputs_from([&settings.path])?;
        let all = dataset.scenes().iter().map(|scene| Map::new(&dataset, scene));
        let all = all.collect::<Result<Vec<_>>>()?;
        let (format, name) = (dataset.formats()?[0], &all[0].name);
        if dataset.is_volume() {
            bail!(Data, "{name}: is a volume, which has no polygons; give a map with two axes");
        }
        if format.data_type.is_complex() {
            bail!(Data, "{name}: holds complex values; give a map of classes or scores");
        }
        let crs = match (settings.crs.as_deref(), &all[0].grid.crs) {
            (Some(_), None) => bail!(Config, "{name}: has no CRS to start from; remove `crs`"),
            (Some(crs), _) => Some(crs.parse()?),
            (None, own) => match all.iter().find(|map| map.grid.crs != *own) {
                Some(Map { name: other, .. }) => bail!(
                    Config,
                    "{name} and {other} have different CRSs; choose the layer's with `crs`"
                ),
                None => own.clone(),
            },
        };

        let header = &dataset.primary().assets()[0].main().opened().values.raster.header;
        let widest = all.iter().map(|map| map.window.len(X)).max().unwrap_or(1);
        let tallest = all.iter().map(|map| map.window.len(Y)).max().unwrap_or(1);
        let block = match header.is_direct {
            true => [1, widest],
            false => [header.block[Y] as usize, header.block[X] as usize],
        };
        let pixel_bytes = format.bands * format.data_type.size() + 2;
        let most = (budget.memory().0 / 16 / pixel_bytes as u64).clamp(1, 1 << 24) as usize;
        let usual = TILE_PIXELS.min(most / 4);
        let [rows, columns] = [block[0].min(tallest), block[1].min(widest)];
        let is_cut = rows * columns > most;
        let (rows, columns) = if is_cut {
            ((most / columns).max(1), columns.min(most))
        } else {
            let columns = (columns * (usual / (rows * columns)).max(1)).min(widest);
            ((rows * (usual / (rows * columns)).max(1)).min(tallest), columns)
        };
        Ok(Self {
            scaling: dataset.scaling(0)?,
            tile: [1, rows as i64, columns as i64],
            wants_cache: is_cut || all.len() > 1 || all[0].assets.len() > 1,
            dataset,
            all,
            format,
            crs,
        })
    }

    pub(super) fn estimate(&self) -> Result<MemoryEstimate> {
        MemoryEstimate::new(&self.dataset, &[self.tile])
    }

    /// The tiles of a window that is counted from its map's first pixel, row by row.
    pub(super) fn tiles(&self, window: Window) -> impl Iterator<Item = Window> + use<> {
        window.tiles(self.tile).map(move |tile| tile.intersection(&window))
    }

    /// The values and states of such a tile, or `None` if no file has any of it.
    pub(super) fn read<'a>(
        &self,
        reader: &'a mut Reader,
        map: &Map,
        tile: &Window,
    ) -> Result<Option<(&'a [u8], &'a [u8])>> {
        let view = self.dataset.view(&self.dataset.placements()[map.placement]);
        let window = tile.shifted(map.window.start);
        let mut assets = view.assets(0, &window)?;
        assets.retain(|&asset| map.assets.binary_search(&std::ptr::from_ref(asset).addr()).is_ok());
        if assets.is_empty() {
            return Ok(None);
        }
        reader.mosaic(&self.dataset, &Mosaic::new(view, 0, &window, &assets)?).map(Some)
    }

    /// The names that the first map gives its classes: those of its bands, or CF's flags.
    pub(super) fn class_names(&self) -> Result<BTreeMap<i64, String>> {
        let budget = self.dataset.budget();
        let raster = &self.dataset.primary().assets()[0].main().opened().values.raster;
        let Metadata { band_names, attributes, .. } =
            raster.metadata(&budget.resources().storage)?;
        if self.format.bands > 1 {
            return Ok((0..).zip(band_names).filter(|(_, name)| !name.is_empty()).collect());
        }
        let names = attributes.get("flag_meanings").and_then(|names| names.as_str());
        let values = attributes.get("flag_values").map(ToString::to_string).unwrap_or_default();
        let values = values.split(|it: char| !it.is_ascii_digit() && !"-.".contains(it));
        let values = Vec::from_iter(values.filter_map(|it| Some(it.parse::<f64>().ok()? as i64)));
        let names = Vec::from_iter(names.unwrap_or("").split_whitespace().map(String::from));
        Ok(if values.len() == names.len() {
            values.into_iter().zip(names).collect()
        } else {
            BTreeMap::new()
        })
    }
}
