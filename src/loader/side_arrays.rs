//! Small arrays that lie beside each sample's array in its file, such as a sampling mask.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::batch::Buffer;
use super::{LoaderOptions, Meta, Tensor};
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::format::{DataType, SideArray, side_arrays};
use crate::runtime::parallel_map;
use crate::storage::Storage;

/// They are read when the loader is built, so that a file that lacks one fails at the start.
#[derive(Default)]
pub(super) struct SideArrays {
    /// The name of each, and the type that holds it in all files.
    names: Vec<(String, DataType)>,
    /// By the `source` of a sample.
    of_file: HashMap<String, Vec<SideArray>>,
    /// The most that one sample's take.
    sample_bytes: usize,
}

impl SideArrays {
    pub(super) fn read(dataset: &Dataset, options: &LoaderOptions) -> Result<Self> {
        if options.side_arrays.is_empty() {
            return Ok(Self::default());
        }
        if options.flips || options.turns {
            bail!(
                Config,
                "side arrays cannot follow `flips` or `turns`; change both in a transform"
            );
        }
        let placements = dataset.placements().iter().filter(|it| dataset.includes(it));
        let sources = placements.map(|placement| dataset.asset(placement).main());
        let files =
            sources.map(|it| (it.address(), &it.opened().values.raster.header.meaning.variable));
        let files = IndexSet::<_>::from_iter(files);
        let storage = Storage::new(16, 8 << 20);
        let each = parallel_map("reading side arrays", files.len(), |file| {
            side_arrays(&storage, files[file].0, files[file].1, &options.side_arrays)
        })?;
        let mut all = Self::default();
        for (place, name) in options.side_arrays.iter().enumerate() {
            let arrays = || each.iter().map(|own| &own[place]);
            let first = &each[0][place];
            let fits = |own: &SideArray| {
                own.shape == first.shape || (options.ragged && own.shape.len() == first.shape.len())
            };
            if let Some(other) =
                arrays().position(|own| !fits(own)).filter(|_| options.batch_size > 1)
            {
                bail!(
                    Data,
                    "`{name}` has the shape {:?} beside {}, and {:?} beside {}; set `ragged` to pad \
                     it, or use batches of 1",
                    first.shape,
                    files[0].0,
                    each[other][place].shape,
                    files[other].0
                );
            }
            let data_type =
                arrays().map(|own| own.data_type).fold(first.data_type, DataType::joined);
            all.sample_bytes += hull(arrays()).iter().product::<usize>() * data_type.size();
            all.names.push((name.clone(), data_type));
        }
        all.of_file = files.iter().map(|file| file.0.to_string()).zip(each).collect();
        Ok(all)
    }

    pub(super) fn bytes(&self) -> usize {
        self.of_file.values().flatten().map(|array| size_of_val(&array.values[..])).sum()
    }

    pub(super) fn sample_bytes(&self) -> usize {
        self.sample_bytes
    }

    /// Each is padded with zeros to the largest of the batch.
    pub(super) fn of_batch(&self, samples: &[Meta]) -> impl Iterator<Item = (String, Tensor)> {
        self.names.iter().enumerate().map(|(place, (name, data_type))| {
            let arrays = || samples.iter().map(|meta| &self.of_file[&meta.source][place]);
            let (shape, size) = (hull(arrays()), data_type.size());
            let len = shape.iter().product::<usize>() * size;
            let buffer = Buffer::new(*data_type, samples.len() * len, false);
            let mut tensor = Tensor::new(
                *data_type,
                [&[samples.len()], &shape[..]].concat(),
                false,
                buffer,
                None,
            );
            for (out, own) in tensor.as_bytes_mut().chunks_exact_mut(len.max(1)).zip(arrays()) {
                for (index, &value) in own.values.iter().enumerate() {
                    let axes = own.shape.iter().zip(&shape).rev();
                    let (_, _, at) =
                        axes.fold((index, 1, 0), |(rest, stride, at), (side, room)| {
                            (rest / side, stride * room, at + rest % side * stride)
                        });
                    data_type.fill(&mut out[at * size..][..size], value);
                }
            }
            (name.clone(), tensor)
        })
    }
}

fn hull<'a>(arrays: impl Iterator<Item = &'a SideArray>) -> Vec<usize> {
    let shapes = arrays.map(|array| array.shape.clone());
    shapes.reduce(|a, b| a.iter().zip(&b).map(|(a, b)| *a.max(b)).collect()).unwrap_or_default()
}
