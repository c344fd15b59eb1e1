//! The pixels at a list's points, as a table.

use std::path::Path;

use serde_json::Value;

use super::chip::Chip;
use crate::dataset::{Kind, OpenLayer};
use crate::error::{Result, bail};
use crate::format::DataType;
use crate::loader::{Batch, Loader};
use crate::output::Output;
use crate::runtime::report;

/// Text that a spreadsheet will not run as a formula.
pub(super) fn cell_text(text: &str) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text.into() }
}

pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => cell_text(text),
        other => other.to_string(),
    }
}

impl Loader {
    /// Writes the next epoch as a CSV file with a row for each place and date, and returns the
    /// number of places. The sampler must be a list of single pixels, and `valid` must be set, as
    /// invalid values are left empty.
    pub fn write_table(&self, path: impl AsRef<Path>, force: bool) -> Result<u64> {
        let (sampler, path) = (self.sampler(), path.as_ref());
        let dataset = sampler.dataset();
        let is_pixel = sampler.shape().layers.iter().all(|size| *size == [1; 3]);
        let has_flags =
            self.arrays().any(|array| array.0 == format!("{}_valid", dataset.primary().name));
        let Some(places) = sampler.space().places.as_ref().filter(|_| is_pixel && has_flags) else {
            bail!(
                Config,
                "a table needs a list sampler with a size of 1, and a loader with `valid`"
            );
        };
        if let Some(boxes) = dataset.layers().iter().find(|layer| layer.kind == Kind::Boxes) {
            bail!(Config, "layer `{}` has boxes, which no table can hold; remove it", boxes.name);
        }
        let mut header = [&["id".into()], places.columns()].concat();
        let has_time = dataset.scenes().iter().any(|scene| scene.time.is_some());
        header.extend(has_time.then(|| "time".into()));
        for (layer, format) in dataset.layers().iter().zip(dataset.formats()?) {
            header.extend(layer.shows_dates().then(|| format!("{}_date", layer.name)));
            header.extend((0..format.bands).map(|band| match layer.band_names.get(band) {
                Some(name) => format!("{}_{name}", layer.name),
                None if format.bands == 1 => layer.name.clone(),
                None => format!("{}_{}", layer.name, band + 1),
            }));
        }
        if let Some(twice) = (1..header.len()).find(|&at| header[..at].contains(&header[at])) {
            let name = &header[twice];
            bail!(Config, "the table would have two columns `{name}`; leave it out of `columns`");
        }
        dataset.keep_inputs_from([path])?;
        let output = Output::file(path, force)?;
        let failed = |cause| output.failed(cause);
        let mut table = csv::Writer::from_path(output.path()).map_err(failed)?;
        table.write_record(header.iter().map(|name| cell_text(name))).map_err(failed)?;
        let batches = self.iter()?;
        let (total, mut count) = (batches.remaining(), 0);
        for (batch, done) in batches.zip(1..) {
            let batch = batch?;
            for (sample, meta) in batch.meta.iter().enumerate().filter(|(_, meta)| !meta.is_padding)
            {
                let mut first =
                    Vec::from_iter([&meta.id].into_iter().chain(meta.columns.values()).map(cell));
                first.extend(has_time.then(|| meta.time.clone().unwrap_or_default()));
                let layers = Vec::from_iter(
                    dataset.layers().iter().map(|it| (it, steps(self, it, &batch, sample))),
                );
                for step in 0..layers.iter().map(|it| it.1.len()).max().unwrap_or(0).max(1) {
                    let own = layers.iter().map(|(layer, steps)| {
                        steps.get(if layer.has_date_axis { step } else { 0 })
                    });
                    // Padding has no date in any layer.
                    let is_dated = |(layer, row): (&OpenLayer, Option<&Vec<String>>)| {
                        layer.has_date_axis && row.is_some_and(|it| !it[0].is_empty())
                    };
                    if step > 0 && !dataset.layers().iter().zip(own.clone()).any(is_dated) {
                        continue;
                    }
                    let cells = layers.iter().zip(own).flat_map(|((_, steps), row)| {
                        (0..steps[0].len()).map(move |at| row.map_or("", |row| &row[at]))
                    });
                    table
                        .write_record(first.iter().map(String::as_str).chain(cells))
                        .map_err(failed)?;
                }
                count += 1;
            }
            report("writing the table", done, total)?;
        }
        table.flush().map_err(|cause| output.failed(cause))?;
        output.finish().map(|()| count)
    }
}

/// The cells of each of a layer's steps.
fn steps(loader: &Loader, layer: &OpenLayer, batch: &Batch, sample: usize) -> Vec<Vec<String>> {
    let chip = Chip::of(batch, &batch.tensors[&layer.name], sample);
    let flags = batch
        .tensors
        .get(&format!("{}_valid", layer.name))
        .map(|it| Chip::of(batch, it, sample).bytes);
    let (numbers, dates) = (chip.numbers(), chip.meta.dates.get(&layer.name));
    let no_label = loader.no_label(&layer.name).map(|number| number.to_f64());
    let each = numbers.chunks(numbers.len() / flags.map_or(1, <[u8]>::len)).enumerate().map(
        |(step, numbers)| {
            let text = |&number: &f64| match chip.tensor.data_type() {
                _ if number.is_nan()
                    || flags.map_or(Some(number) == no_label, |it| it[step] == 0) =>
                {
                    String::new()
                }
                DataType::F32 => (number as f32).to_string(),
                _ => number.to_string(),
            };
            dates
                .map(|dates| dates[step].clone())
                .into_iter()
                .chain(numbers.iter().map(text))
                .collect()
        },
    );
    each.collect()
}
