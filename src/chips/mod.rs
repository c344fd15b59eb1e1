//! Samples as files, and as a preview sheet.

mod bands;
mod chip;
mod npy;
#[cfg(feature = "pictures")]
mod preview;
mod table;
mod tif;
mod validity;

use std::path::Path;
use std::{fs, io};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use self::bands::Describer;
use self::chip::Chip;
use self::table::{cell, cell_text};
use crate::error::{Result, bail};
use crate::loader::{Batch, Loader, Meta, Tensor};
use crate::output::Output;
use crate::parse::setting::{keywords, options};
use crate::runtime::report;

/// The table that every folder of chips has.
pub(crate) const WINDOWS: &str = "windows.csv";

keywords! {
    /// The file type of chips.
    ChipFormat {
        /// Georeferenced TIFF. The dates of a stack follow each other as bands.
        Tif = "tif",
        /// NumPy arrays, in the shape that a batch has after its first axis.
        Npy = "npy",
    }
}

options! {
    /// Writes a loader's next epoch as `DIR/LAYER/NNNNNN.tif`, numbered by sample index, with
    /// `DIR/windows.csv` to say where each came from. Boxes and targets become `.csv` files.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Chips {
        /// The file type.
        format: Option<ChipFormat> => set(ChipFormat),
        /// Replaces an earlier folder of chips.
        force: bool => set(bool),
    }
}

impl Chips {
    /// TIFF for rasters and NumPy for volumes or `elastic`, in a folder that must be new or empty.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the number of samples. The folder appears whole or not at all.
    pub fn write(&self, loader: &Loader, folder: impl AsRef<Path>) -> Result<u64> {
        loader.expect_one_view("chips")?;
        let folder = folder.as_ref();
        let dataset = loader.sampler().dataset();
        let has_depth = loader.sampler().shape().has_depth;
        let has_no_map = dataset.is_volume() || loader.bends();
        let usual = if has_no_map { ChipFormat::Npy } else { ChipFormat::Tif };
        let format = self.format.unwrap_or(usual);
        if format == ChipFormat::Tif && has_depth {
            bail!(
                Config,
                "TIFF chips have no z axis; use the format npy, or a size of y,x for slices"
            );
        }
        if format == ChipFormat::Tif && loader.bends() {
            bail!(Config, "a TIFF cannot say where `elastic` has moved pixels; use the format npy");
        }
        let arrays = array_names(loader);
        let chips = arrays.iter().map(|name| folder.join(name).join(format!("000000.{format}")));
        dataset.keep_inputs_from(chips.chain([folder.into()]))?;
        let is_own = move |folder: &Path, names: &[&str]| is_own(&arrays, folder, names);
        let output = Output::folder(folder, self.force, is_own)?;
        fs::create_dir(output.path()).map_err(|cause| output.failed(cause))?;
        let failed = |cause| output.failed(cause);
        let mut table = csv::Writer::from_path(output.path().join(WINDOWS)).map_err(failed)?;
        let stacks = dataset.layers().iter().filter(|layer| layer.has_date_axis);
        let stacks = Vec::from_iter(stacks.map(|layer| &layer.name));
        let columns = ["index", "source", "time", "z", "y", "x"].map(String::from).into_iter();
        let dates = stacks.iter().map(|name| as_text(&format!("{name}_dates")));
        let places = loader.sampler().space().places.as_ref();
        let of_places = places.iter().flat_map(|it| {
            ["id".into()].into_iter().chain(it.columns().iter().map(|it| cell_text(it)))
        });
        table.write_record(columns.chain(dates).chain(of_places)).map_err(failed)?;
        let describer = Describer::new(loader);

        let with_valid = if format == ChipFormat::Tif { loader.with_valid()? } else { None };
        let batches = with_valid.as_ref().unwrap_or(loader).iter()?;
        let mut count = 0;
        let total = batches.remaining();
        for (batch, done) in batches.zip(0..) {
            let mut batch = batch?;
            // Flags that were not asked for get no files.
            let unasked = dataset.layer_names().filter(|_| with_valid.is_some()).map(flags_name);
            let flags =
                unasked.filter_map(|name| batch.tensors.shift_remove_entry(&name)).collect();
            Meta::expect_one_shape(&batch.meta)?;
            for (sample, meta) in batch.meta.iter().enumerate().filter(|(_, meta)| !meta.is_padding)
            {
                write_sample(&describer, format, (&batch, &flags), sample, &output.path())
                    .map_err(|cause| output.failed(cause))?;
                let [z, y, x] = meta.origin.map(|at| at.to_string());
                let z = if dataset.is_volume() { z } else { String::new() };
                let time = meta.time.clone().unwrap_or_default();
                let row = [meta.index.to_string(), as_text(&meta.source), time, z, y, x];
                let dates = |name| meta.dates.get(name).map_or(String::new(), |all| all.join(" "));
                let row = row.into_iter().chain(stacks.iter().copied().map(dates));
                let cells = [&meta.id].into_iter().chain(meta.columns.values()).map(cell);
                let row = row.chain(cells.filter(|_| places.is_some()));
                table.write_record(row).map_err(failed)?;
                count += 1;
            }
            report("writing chips", done + 1, total)?;
        }
        table.flush().map_err(|cause| output.failed(cause))?;
        output.finish().map(|()| count)
    }
}

fn flags_name(layer: &str) -> String {
    format!("{layer}_valid")
}

/// The folders that a dataset's chips can have, and those of the command's own layers.
fn array_names(loader: &Loader) -> Vec<String> {
    let layers = loader.sampler().dataset().layer_names().chain(["image", "mask"]);
    let names = layers.flat_map(|name| [name.into(), flags_name(name)]);
    names.chain(loader.arrays().map(|array| array.0).chain(["counted"]).map(Into::into)).collect()
}

/// Whether the file of these names in a folder of chips is the table, a preview or a chip. A folder
/// that no array is named after may hold a model's outputs.
fn is_own(arrays: &[String], folder: &Path, names: &[&str]) -> bool {
    match *names {
        [] => folder.join(WINDOWS).is_file(),
        [name] => name == WINDOWS || name.to_lowercase().ends_with(".png"),
        [array, name] if arrays.iter().any(|known| known == array) => {
            name.split_once('.').is_some_and(|(number, extension)| {
                number.parse::<u64>().is_ok()
                    && ["tif", "npy", "csv", "tif.aux.xml"].contains(&extension)
            })
        }
        _ => false,
    }
}

/// A spreadsheet would run a name that starts like a formula. With `./` it is the same path.
fn as_text(path: &str) -> String {
    if path.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("./{path}")
    } else {
        path.into()
    }
}

fn write_sample(
    describer: &Describer,
    format: ChipFormat,
    (batch, flags): (&Batch, &IndexMap<String, Tensor>),
    sample: usize,
    folder: &Path,
) -> Result<(), Box<dyn std::error::Error>> {
    let path = |layer: &str, extension: &str| {
        fs::create_dir_all(folder.join(layer)).map(|()| {
            folder.join(layer).join(format!("{:06}.{extension}", batch.meta[sample].index))
        })
    };
    for (name, tensor) in &batch.tensors {
        let chip = Chip::of(batch, tensor, sample);
        match format {
            ChipFormat::Npy => npy::write(&path(name, "npy")?, &chip)?,
            _ if describer.loader.arrays().any(|array| array == (name, false)) => {
                write_csv(&path(name, "csv")?, "value", chip.numbers().iter().map(f64::to_string))?
            }
            ChipFormat::Tif => {
                let valid =
                    [flags, &batch.tensors].into_iter().find_map(|it| it.get(&flags_name(name)));
                let valid = valid.map(|valid| Chip::of(batch, valid, sample).bytes);
                let own = chip.meta.transforms.get(name.strip_suffix("_valid").unwrap_or(name));
                tif::write(
                    &path(name, "tif")?,
                    (&chip, own),
                    describer.bands(name, chip.meta)?,
                    valid,
                )?
            }
        }
    }
    for (name, boxes) in &batch.boxes {
        let row = |([left, top, right, bottom], class): (&[f32; 4], &i64)| {
            format!("{left},{top},{right},{bottom},{class}")
        };
        let rows = boxes[sample].bounds.iter().zip(&boxes[sample].classes).map(row);
        write_csv(&path(name, "csv")?, "xmin,ymin,xmax,ymax,class", rows)?;
    }
    Ok(())
}

fn write_csv(path: &Path, header: &str, rows: impl Iterator<Item = String>) -> io::Result<()> {
    fs::write(path, rows.fold(format!("{header}\n"), |text, row| text + &row + "\n"))
}
