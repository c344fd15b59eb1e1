//! The memory that a sample takes beside its arrays. For small windows it is far more than those.

use crate::error::Result;
use crate::loader::batch::{Extent, Field};
use crate::loader::{LoaderOptions, Meta};
use crate::read::{Mosaic, SampleReads, Step, WANT_BYTES};
use crate::sampler::Sampler;
use crate::storage::Storage;

/// What an allocation takes beyond its length.
const ALLOCATION: usize = 24;
/// An entry of a map, with its key and its list.
const ENTRY: usize = 256;
/// The JSON in which Python gets a `Meta`, less its texts.
const JSON: usize = 400;
/// The longest date.
const DATE: usize = 24;
/// Parsed attributes take this many times their text.
const PARSED: usize = 8;
/// The placements whose names are measured.
const MEASURED: usize = 64;

#[derive(Clone, Copy)]
pub(in crate::loader) struct Bookkeeping {
    /// For its plan, from when that is made until the sample is read.
    pub plan: usize,
    /// For its [`Meta`], while its batch is made, waits and is handed over.
    pub meta: usize,
}

impl Bookkeeping {
    pub(in crate::loader) fn new(
        sampler: &Sampler,
        options: &LoaderOptions,
        fields: &[Field],
    ) -> Result<Self> {
        let dataset = sampler.dataset();
        let mut plan = 2 * size_of::<SampleReads>();
        // It is moved from its slot in the queue to the batch.
        let mut meta = 2 * size_of::<Meta>() + JSON;
        let text = |len: usize| 2 * len + ALLOCATION;
        for (layer, axis) in dataset.layers().iter().zip(&*sampler.space().dates) {
            // A window on the corner of a block wants four.
            let files = layer.assets().first().map_or(0, |asset| asset.all_sources().count());
            let date = Mosaic::usual_bytes(files) + files * 4 * WANT_BYTES;
            plan += size_of::<Extent>() + (date + size_of::<Step>()) * axis.read;
            let dates = layer.shows_dates().then_some(axis.len.unwrap_or(1));
            meta += layer.native.map_or(0, |_| ENTRY);
            meta += dates.map_or(0, |dates| ENTRY + dates * (size_of::<String>() + text(DATE)));
        }
        meta += sampler.space().places.as_ref().map_or(0, |it| it.columns().len() * ENTRY);
        meta += if options.ragged { fields.len() * ENTRY } else { 0 };

        let placements = dataset.placements();
        let some = placements.iter().step_by(placements.len().div_ceil(MEASURED).max(1));
        let texts = some.map(|placement| {
            let crs = dataset.grid(placement).crs.as_ref().map_or(0, |crs| crs.to_string().len());
            text(dataset.asset(placement).address().to_string().len()) + text(crs) + text(DATE)
        });
        meta += texts.max().unwrap_or(0);
        if let Some(first) = placements.first().filter(|_| options.attributes) {
            let metadata =
                dataset.asset(first).main().opened().values.raster.metadata(&Storage::new(1, 0))?;
            meta += PARSED * serde_json::Value::Object(metadata.attributes).to_string().len();
        }
        // The first view's `Meta` also stands for the sample.
        let views = fields.first().map_or(1, |field| field.views);
        Ok(Self { plan: plan * views, meta: meta * (views + usize::from(views > 1)) })
    }
}
