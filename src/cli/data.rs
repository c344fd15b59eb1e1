//! The flags that say which data a command works on.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{Failure, Outcome, console};
use crate::dataset::{Composite, Config, Dataset, DateCount, Layer, Outside, Overlap, Preset};
use crate::geometry::Spacing;
use crate::output::{Inputs, Outputs};
use crate::parse::interval::Interval;
use crate::parse::table::Table;
use crate::runtime::Bytes;
use crate::split::Split;
use crate::storage::Service;

/// What people call the column that the tool knows as `mask`.
const MASK_COLUMNS: [&str; 5] = ["masks", "label", "labels", "segmentation", "annotation"];

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub(super) struct Data {
    /// Images: files, folders, globs or URLs
    #[arg(long, value_name = "PATH", num_args = 1.., required_unless_present_any = ["config", "manifest"])]
    image: Vec<String>,
    /// Labels: rasters, or vector files
    #[arg(long, value_name = "PATH", num_args = 1..)]
    mask: Vec<String>,
    /// A TOML file with any number of layers and every option
    #[arg(long, value_name = "FILE", conflicts_with_all = ["image", "mask", "bands", "filter", "pattern", "preset", "dates", "period", "composite", "class_field", "outside", "axes"])]
    config: Option<PathBuf>,
    /// A CSV file with a row for each crop, and the columns `image` and `mask`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["image", "mask"])]
    manifest: Option<PathBuf>,
    /// The image bands to read: numbers from 1, or names
    #[arg(long, value_delimiter = ',')]
    bands: Vec<String>,
    /// Keep only images whose names match
    #[arg(long, value_name = "REGEX")]
    filter: Option<String>,
    /// Find the groups `band` and `date` in the names of images. It dates masks too, if it fits them
    #[arg(long, value_name = "REGEX")]
    pattern: Option<String>,
    /// The product that the images are: landsat-c2 or sentinel2-l2a
    #[arg(long)]
    preset: Option<Preset>,
    /// Stack this many dates or periods of the images, or `all`
    #[arg(long, value_name = "N")]
    dates: Option<DateCount>,
    /// Give the images a step for each period, such as 1month
    #[arg(long, value_name = "TIME")]
    period: Option<Interval>,
    /// Combine a period's dates, or all: median, mean, max or least-cloudy
    #[arg(long, value_name = "METHOD")]
    composite: Option<Composite>,
    /// The attribute of vector labels that holds their class
    #[arg(long, value_name = "NAME")]
    class_field: Option<String>,
    /// Ground without a vector label is `background`, or `unlabelled`
    #[arg(long)]
    outside: Option<Outside>,
    /// The axes of Zarr or HDF5 images, such as zyx or zcyx
    #[arg(long)]
    axes: Option<String>,
    /// Bring all windows to this CRS
    #[arg(long)]
    crs: Option<String>,
    /// Resample to this pixel size, in the units of the CRS or with its own, as in 1.5mm
    #[arg(long)]
    resolution: Option<Spacing>,
    /// Overlapping images are one `mosaic`, or each `separate`
    #[arg(long)]
    overlap: Option<Overlap>,
    /// Keep windows inside the polygons of this file
    #[arg(long, value_name = "FILE")]
    region: Option<PathBuf>,
    /// Save headers and surveys in this folder, and use them next time
    #[arg(long, value_name = "DIR")]
    index: Option<PathBuf>,
    /// Leave out files whose headers cannot be read, with a warning
    #[arg(long)]
    skip_unreadable: bool,
    /// Sign in to `planetary-computer`, or to `earthdata` with the token in EARTHDATA_TOKEN
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    sign_in: Vec<Service>,
    /// The memory budget [default: 512MiB, or more for large batches and many cores]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Bytes>,
}

impl Data {
    pub(super) fn open(&self) -> Outcome<Dataset> {
        let mut config = match &self.config {
            Some(path) => Config::load(path).map_err(Failure::InFile)?,
            None => self.layers().map_err(Failure::InFile)?,
        };
        // A path on the command line starts from the working folder, not from the config's.
        let is_elsewhere = config.base != Path::new("");
        let here = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| {
                let is_url = path.to_string_lossy().contains("://");
                std::path::absolute(path)
                    .ok()
                    .filter(|_| is_elsewhere && !is_url)
                    .unwrap_or(path.clone())
            })
        };
        config.manifest = here(&self.manifest).or(config.manifest);
        config.index = here(&self.index).or(config.index);
        config.region =
            here(&self.region).map(|path| path.to_string_lossy().into()).or(config.region);
        config.crs = self.crs.clone().or(config.crs);
        config.overlap = self.overlap.or(config.overlap);
        config.memory = self.memory.or(config.memory);
        config.remote.sign_in.extend(&self.sign_in);
        config.skip_unreadable |= self.skip_unreadable;
        config.resolution = self.resolution.clone().unwrap_or(config.resolution);
        let is_from_file = self.config.is_some() || self.manifest.is_some();
        let dataset =
            config.open().map_err(if is_from_file { Failure::InFile } else { Failure::Error })?;
        console::warn(dataset.warnings());
        Ok(dataset)
    }

    /// Opens the data, unless an output would replace it, its settings or one of `inputs`.
    pub(super) fn open_for<'a>(
        &self,
        outputs: impl IntoIterator<Item = &'a Path>,
        inputs: &[&Option<PathBuf>],
    ) -> Outcome<Dataset> {
        let dataset = self.open()?;
        let named = Inputs::new(inputs.iter().copied().chain([&self.config]).flatten());
        for output in outputs {
            named.keep_from(output)?;
            dataset.keep_inputs_from([output])?;
        }
        Ok(dataset)
    }

    fn layers(&self) -> crate::Result<Config> {
        let image = Layer {
            filter: self.filter.clone(),
            pattern: self.pattern.clone(),
            axes: self.axes.clone(),
            preset: self.preset,
            dates: self.dates,
            period: self.period,
            composite: self.composite,
            ..Layer::image(&self.image).bands(&self.bands)
        };
        let table = self.manifest.as_deref().map(Table::read).transpose()?;
        let has = |name: &&str| table.as_ref().is_some_and(|table| table.column(name).is_some());
        let in_manifest = has(&"mask");
        if let Some(name) = MASK_COLUMNS.into_iter().find(has).filter(|_| !in_manifest) {
            console::warn(&[format!(
                "the manifest's column `{name}` is not read; call it `mask`, or use --config"
            )]);
        }
        let config = Config::new().layer("image", image);
        let has_mask = !self.mask.is_empty() || in_manifest || self.class_field.is_some();
        let mask = Layer {
            borrowed_pattern: self.pattern.clone(),
            class_field: self.class_field.clone(),
            outside: self.outside,
            ..Layer::mask(&self.mask)
        };
        Ok(if has_mask { config.layer("mask", mask) } else { config })
    }
}

#[derive(Args)]
pub(super) struct Part {
    /// A split file, or polygons with a `part` column
    #[arg(long, value_name = "FILE", requires = "part")]
    pub split: Option<PathBuf>,
    /// The part of the split to use. `a,b` joins parts, and `not:a` is all others
    #[arg(long, value_name = "NAME", requires = "split")]
    pub part: Option<String>,
}

impl Part {
    /// That part of the data, or all of it, unless an output would replace an input.
    pub(super) fn open(&self, data: &Data, outputs: &Outputs<1>) -> Outcome<Dataset> {
        let dataset = data.open_for(outputs.targets(), &[&self.split])?;
        match self.split.as_ref().zip(self.part.as_ref()) {
            Some((path, part)) => Ok(load_split(path, &dataset)?.part(part)?),
            None => Ok(dataset),
        }
    }
}

pub(super) fn load_split(path: &Path, dataset: &Dataset) -> Outcome<Split> {
    let split = Split::load(path, dataset).map_err(Failure::InFile)?;
    console::warn(&split.summary().warnings);
    Ok(split)
}
