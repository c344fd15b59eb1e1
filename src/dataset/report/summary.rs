//! What `quadrat info` says of a dataset.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::cost::{blocks, cost};
use super::pairs::{self, Pair};
use crate::dataset::config::{Kind, Layer};
use crate::dataset::index::{Asset, Dataset, Format, OpenLayer, Source};
use crate::error::{Result, listing};
use crate::format::{DataType, UNSCALED};
use crate::geometry::{Bounds, Crs, Grid, Index, Projection, Size};
use crate::parse::text::{counted, dimensions};
use crate::runtime::Bytes;

/// What the index keeps for each raster, at most, as the benchmark measures it.
const INDEX_BYTES_PER_RASTER: usize = 2048;
/// The same for each further step of an array.
const INDEX_BYTES_PER_STEP: usize = 768;
/// The most packings of a layer that are listed.
const MAX_PACKINGS: usize = 8;

/// A description of a [`Dataset`], which prints as text and serialises as JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The layers, by name.
    pub layers: IndexMap<String, LayerSummary>,
    /// A few images, each with the files that go with it.
    pub pairs: Vec<Pair>,
    /// Groups of files that touch and have one lattice and one date.
    pub scenes: usize,
    /// The pixels that all layers cover, on all dates.
    pub pixels: u64,
    /// West, south, east and north, in degrees. West is greater than east across 180°.
    pub lon_lat_bounds: Option<[f64; 4]>,
    /// The memory that the index takes, beside the budget.
    pub index_bytes: u64,
    /// As [`Dataset::warnings`].
    pub warnings: Vec<String>,
}

/// A description of one layer. What does not apply to it is empty.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LayerSummary {
    /// What it gives.
    pub kind: Kind,
    /// The number of files.
    pub files: usize,
    /// The number of bands.
    pub bands: usize,
    /// Their names, where the files or a catalogue give them.
    pub band_names: Vec<String>,
    /// The unit of each band in the first file, if it names any.
    pub units: Vec<String>,
    /// The first few ways in which its files are packed, each as the scale and offset of every band.
    pub packings: Vec<Vec<[f64; 2]>>,
    /// The type of its values.
    pub data_type: DataType,
    /// The value of missing pixels, as text since it may be `NaN`.
    pub nodata: Option<String>,
    /// Each CRS that its files have.
    pub crs: Vec<String>,
    /// The shape of the first file, as (z,) y and x.
    pub shape: Vec<u64>,
    /// The size of its pixels in the units of its CRS, on the same axes.
    pub pixel_size: Vec<f64>,
    /// `nm`, if the file has no CRS but names a unit.
    pub pixel_unit: Option<String>,
    /// Left, bottom, right and top of all files, in the first one's CRS.
    pub bounds: Option<[f64; 4]>,
    /// Each date that its files have.
    pub dates: Vec<String>,
    /// How the first file is stored.
    pub layout: Option<String>,
    /// Who decodes it: `tiff`, `zarr`, `hdf5` or `gdal`.
    pub reader: Option<String>,
    /// What a window costs to read, in plain words.
    pub cost: Option<String>,
    /// The number of vector features.
    pub features: Option<usize>,
    /// The number of each class of a vector layer.
    pub classes: IndexMap<String, i64>,
}

impl Dataset {
    /// Describes the layers, and what a window of `size` costs to read from each.
    pub fn summary(&self, size: impl Into<Size>) -> Result<Summary> {
        let size = self.in_pixels("size", &size.into())?.resolve("size", self.is_volume())?;
        let mut layers = IndexMap::new();
        for (layer, format) in self.layers().iter().zip(self.formats()?) {
            layers.insert(layer.name.clone(), self.summarise(layer, format, size)?);
        }
        Ok(Summary {
            layers,
            pairs: pairs::examples(self)?,
            scenes: self.scenes().len(),
            pixels: self.usable_pixels()?.iter().sum(),
            lon_lat_bounds: self.lon_lat_bounds()?,
            index_bytes: self.index_bytes() as u64,
            warnings: self.warnings().to_vec(),
        })
    }

    pub(crate) fn index_bytes(&self) -> usize {
        let rasters = self.layers().iter().flat_map(OpenLayer::assets).flat_map(Asset::all_sources);
        let vectors = self.layers().iter().flat_map(OpenLayer::label_files);
        rasters
            .map(|it| if it.step == 0 { INDEX_BYTES_PER_RASTER } else { INDEX_BYTES_PER_STEP })
            .sum::<usize>()
            + vectors.map(|file| file.features.bytes()).sum::<usize>()
    }

    fn lon_lat_bounds(&self) -> Result<Option<[f64; 4]>> {
        if self.scenes()[0].grid.crs.is_none() {
            return Ok(None);
        }
        let scenes =
            self.distinct_scenes().map(|scene| (&scene.grid, Some(Bounds::of_window(&scene.hull))));
        let wrap =
            |x: f64| if x.abs() > 180.0 + 1e-9 { (x + 180.0).rem_euclid(360.0) - 180.0 } else { x };
        let within_the_map = |[west, south, east, north]: [f64; 4]| {
            let [west, east] =
                if east - west >= 360.0 - 1e-6 { [-180.0, 180.0] } else { [west, east] };
            [wrap(west), south.max(-90.0), wrap(east), north.min(90.0)]
        };
        Ok(hull(scenes, Some(Crs::lon_lat()?)).ok().flatten().map(within_the_map))
    }

    fn summarise(&self, layer: &OpenLayer, format: &Format, size: Index) -> Result<LayerSummary> {
        let mut places = layer.places();
        places.dedup();
        let labels = layer.labels();
        let dates = layer.periods();
        let crs: BTreeSet<&str> =
            places.iter().filter_map(|(grid, _)| grid.crs.as_ref()).map(Crs::name).collect();
        let first = layer.assets().first().map(Asset::main);
        let raster = first.map(|source| &source.opened().values.raster);
        let skip = usize::from(!self.is_volume());
        let steps = |source: &Source| {
            let [x, y] = source.grid.affine.steps();
            [source.grid.depth.step, y, x][skip..].to_vec()
        };
        let units = layer.assets().first().map(Asset::band_units);
        let own_crs = places.first().and_then(|(grid, _)| grid.crs.clone());
        Ok(LayerSummary {
            kind: layer.kind,
            files: layer.addresses().collect::<HashSet<_>>().len(),
            bands: format.bands,
            band_names: layer.band_names.clone(),
            units: units.filter(|all| all.iter().any(|it| !it.is_empty())).unwrap_or_default(),
            packings: packings(layer),
            pixel_unit: first.and_then(|source| source.grid_unit).map(|_| "nm".into()),
            data_type: format.data_type,
            nodata: format.nodata.map(|nodata| nodata.to_string()),
            crs: crs.into_iter().map(Into::into).collect(),
            shape: first.map_or(Vec::new(), |source| {
                source.shape[skip..].iter().map(|&side| side as u64).collect()
            }),
            pixel_size: first.map_or(Vec::new(), steps),
            bounds: if own_crs.is_some() { hull(places.iter().copied(), own_crs)? } else { None },
            dates: dates.iter().map(ToString::to_string).collect(),
            layout: raster.map(|raster| format!("{}, {}", blocks(&raster.header), raster.codec())),
            reader: raster.map(|raster| raster.reader().into()),
            cost: first.map(|source| cost(source, size)),
            features: labels.map(|it| it.files.iter().map(|file| file.features.len()).sum()),
            classes: labels.iter().flat_map(|labels| labels.classes.clone()).collect(),
        })
    }
}

fn packings(layer: &OpenLayer) -> Vec<Vec<[f64; 2]>> {
    let Layer { scale, offset, .. } = &layer.options;
    let of_band = |(band, own): (usize, &[f64; 2])| {
        [(scale, own[0]), (offset, own[1])]
            .map(|(set, own)| *set.get(band).or(set.first()).unwrap_or(&own))
    };
    let mut found = Vec::new();
    for asset in layer.assets().iter().filter(|asset| asset.main().step == 0) {
        let own = asset.sources.iter().flat_map(|source| &source.opened().scaling);
        let packing = Vec::from_iter(own.enumerate().map(of_band));
        if found.len() < MAX_PACKINGS && !found.contains(&packing) {
            found.push(packing);
        }
    }
    if found.iter().flatten().all(|it| *it == UNSCALED) { Vec::new() } else { found }
}

/// Items without their repeats, if there are any.
fn distinct(items: impl Iterator<Item = String>, most: usize) -> Option<String> {
    let items = Vec::from_iter(items.collect::<IndexSet<_>>());
    (!items.is_empty()).then(|| listing(&items, most))
}

fn hull<'a>(
    places: impl Iterator<Item = (&'a Grid, Option<Bounds>)>,
    crs: Option<Crs>,
) -> Result<Option<[f64; 4]>> {
    let frame = Grid::of_crs(crs);
    let mut hull = None::<Bounds>;
    for (grid, bounds) in places {
        let projection = Projection::new(grid, &frame);
        let projection = hull.map_or(projection, |hull| projection.near(hull.centre()));
        let placed = bounds.map(|bounds| projection.bounds(&bounds)).transpose()?.flatten();
        hull = hull.into_iter().chain(placed).reduce(|a, b| a.hull(&b));
    }
    Ok(hull.map(|Bounds { min, max }| [min[0], min[1], max[0], max[1]]))
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, layer) in &self.layers {
            writeln!(f, "{name} ({}, {})\n{layer}", layer.kind, counted(layer.files, "file"))?;
        }
        for Pair { image, partners } in self.pairs.iter().filter(|it| !it.partners.is_empty()) {
            writeln!(f, "{image} pairs with")?;
            for (name, files) in partners {
                writeln!(f, "  {name:<10} {}", listing(files, 3))?;
            }
        }
        write!(
            f,
            "All layers cover {:.2} million pixels in {}",
            self.pixels as f64 / 1e6,
            counted(self.scenes, "scene")
        )?;
        if let Some([west, south, east, north]) = self.lon_lat_bounds {
            write!(
                f,
                ", at longitude {west:.4} to {east:.4} and latitude {south:.4} to {north:.4}"
            )?;
        }
        write!(f, ".\nThe index takes {}.", Bytes::rounded(self.index_bytes))
    }
}

impl fmt::Display for LayerSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let some = |items: &[String], most| (!items.is_empty()).then(|| listing(items, most));
        let nodata =
            self.nodata.as_ref().map_or(String::new(), |nodata| format!(", nodata {nodata}"));
        let sizes: Vec<f32> = self.pixel_size.iter().map(|&side| side as f32).collect();
        let classes: Vec<String> =
            self.classes.iter().map(|(name, class)| format!("{class} = {name}")).collect();
        let mut line = |label: &str, text: Option<String>| {
            text.map_or(Ok(()), |text| writeln!(f, "  {label:<11}{text}"))
        };
        let bands = counted(self.bands, "band");
        line("values", Some(format!("{bands} of {}{nodata}", self.data_type)))?;
        line("bands", some(&self.band_names, 16))?;
        let formula = |&[scale, offset]: &[f64; 2]| {
            let sign = if offset < 0.0 { '-' } else { '+' };
            format!("stored x {} {sign} {}", scale as f32, offset.abs() as f32)
        };
        line("packing", distinct(self.packings.iter().flatten().map(formula), 3))?;
        line("units", distinct(self.units.iter().filter(|it| !it.is_empty()).cloned(), 8))?;
        line("features", self.features.map(|count| count.to_string()))?;
        line("classes", some(&classes, 32))?;
        line("CRS", some(&self.crs, 4))?;
        if let Some([left, bottom, right, top]) = self.bounds.map(|all| all.map(|at| at as f32)) {
            line("extent", Some(format!("x {left} to {right}, y {bottom} to {top}")))?;
        }
        let dates = match &self.dates[..] {
            [first, _, _, _, .., last] => {
                Some(format!("{}, from {first} to {last}", self.dates.len()))
            }
            few => some(few, 4),
        };
        line("dates", dates)?;
        let unit = self.pixel_unit.as_ref().map_or(String::new(), |unit| format!(" {unit}"));
        let pixels = format!("{} pixels of {}{unit}", dimensions(&self.shape), dimensions(&sizes));
        line("first file", self.layout.as_ref().map(|layout| format!("{pixels}; {layout}")))?;
        line("reader", self.reader.clone())?;
        line("cost", self.cost.clone())
    }
}
