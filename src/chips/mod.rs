//! Samples as files, and as a preview sheet.

mod npy;
#[cfg(feature = "pictures")]
mod preview;
mod tif;

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::loader::{Batch, Loader, Meta, Tensor};
use crate::output::Output;
use crate::parse::setting::{keywords, setters};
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

/// Writes a loader's next epoch as `DIR/LAYER/NNNNNN.tif`, numbered by sample index, with
/// `DIR/windows.csv` to say where each came from. Boxes and targets become `.csv` files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Chips {
    format: Option<ChipFormat>,
    force: bool,
}

/// One sample's array.
struct Chip<'a> {
    tensor: &'a Tensor,
    bytes: &'a [u8],
    meta: &'a Meta,
}

impl<'a> Chip<'a> {
    fn of(batch: &'a Batch, tensor: &'a Tensor, sample: usize) -> Self {
        let len = tensor.as_bytes().len() / batch.meta.len();
        Self { tensor, bytes: &tensor.as_bytes()[sample * len..][..len], meta: &batch.meta[sample] }
    }

    fn shape(&self) -> &[usize] {
        &self.tensor.shape()[1..]
    }

    fn numbers(&self) -> Vec<f64> {
        use crate::format::{Value, for_type};
        for_type!(self.tensor.data_type(), T => bytemuck::cast_slice::<_, T>(self.bytes)
            .iter()
            .map(|value| value.to_f64())
            .collect())
    }
}

impl Chips {
    /// TIFF for rasters and NumPy for volumes, in a folder that must be new or empty.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The file type.
        format: ChipFormat,
        /// Replaces an earlier folder of chips.
        force: bool,
    }

    /// Returns the number of samples. The folder appears whole or not at all.
    pub fn write(&self, loader: &Loader, folder: impl AsRef<Path>) -> Result<u64> {
        let folder = folder.as_ref();
        let dataset = loader.sampler().dataset();
        let has_depth = loader.sampler().shape().has_depth;
        let format = self.format.unwrap_or(if dataset.is_volume() {
            ChipFormat::Npy
        } else {
            ChipFormat::Tif
        });
        if format == ChipFormat::Tif && has_depth {
            bail!(
                Config,
                "TIFF chips have no z axis; use the format npy, or a size of y,x for slices"
            );
        }
        // Replacing a folder deletes all that is in it.
        if self.force
            && fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
            && !folder.join(WINDOWS).is_file()
        {
            bail!(
                Write,
                "{}: is not a folder of chips, so it is not replaced; choose another",
                folder.display()
            );
        }
        dataset.refuse_to_replace(folder)?;
        let output = Output::begin(folder, self.force)?;
        fs::create_dir(output.path()).map_err(|cause| output.failed(cause))?;
        let mut table = csv::Writer::from_path(output.path().join(WINDOWS))
            .map_err(|cause| output.failed(cause))?;
        table
            .write_record(["index", "source", "time", "z", "y", "x"])
            .map_err(|cause| output.failed(cause))?;

        let batches = loader.iter()?;
        let mut count = 0;
        let total = batches.remaining();
        for (batch, done) in batches.zip(0..) {
            let batch = batch?;
            Meta::expect_one_shape(&batch.meta)?;
            for (sample, meta) in batch.meta.iter().enumerate().filter(|(_, meta)| !meta.is_padding)
            {
                write_sample(loader, format, &batch, sample, &output.path())
                    .map_err(|cause| output.failed(cause))?;
                let [z, y, x] = meta.origin.map(|at| at.to_string());
                let z = if dataset.is_volume() { z } else { String::new() };
                let time = meta.time.clone().unwrap_or_default();
                table
                    .write_record([meta.index.to_string(), as_text(&meta.source), time, z, y, x])
                    .map_err(|cause| output.failed(cause))?;
                count += 1;
            }
            report("writing chips", done + 1, total)?;
        }
        table.flush().map_err(|cause| output.failed(cause))?;
        output.finish().map(|()| count)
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
    loader: &Loader,
    format: ChipFormat,
    batch: &Batch,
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
            _ if chip.shape().len() < 2 => fs::write(
                path(name, "csv")?,
                chip.numbers()
                    .iter()
                    .fold("value\n".to_owned(), |text, value| text + &format!("{value}\n")),
            )?,
            ChipFormat::Tif => tif::write(&path(name, "tif")?, &chip, loader.nodata(name))?,
        }
    }
    for (name, boxes) in &batch.boxes {
        let rows = boxes[sample].bounds.iter().zip(&boxes[sample].classes).map(
            |([left, top, right, bottom], class)| {
                format!("{left},{top},{right},{bottom},{class}\n")
            },
        );
        fs::write(
            path(name, "csv")?,
            "xmin,ymin,xmax,ymax,class\n".to_owned() + &rows.collect::<String>(),
        )?;
    }
    Ok(())
}
