//! A batch, and one sample inside it.

use indexmap::IndexMap;
use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD};

use super::{Extent, Field, Meta, Tensor, tensor};
use crate::error::{Error, Result, error, suggestion};
use crate::format::Element;

/// The features of one layer in one sample.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SampleBoxes {
    /// Left, top, right and bottom, in the pixels of the layer's window, and cut to it.
    pub bounds: Vec<[f32; 4]>,
    /// The class of each.
    pub classes: Vec<i64>,
}

/// Samples in order, with an array for each layer.
///
/// An image is `(samples, bands, y, x)`, and a mask `(samples, y, x)`. A stack has its dates before
/// the bands, a volume has z before y, and a mask of several bands has them as an image does. A
/// target is `(samples,)`, or `(samples, columns)`. Several views of a sample are the second axis.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The arrays by name: the layers', and those that the loader was asked to add.
    pub tensors: IndexMap<String, Tensor>,
    /// For each layer of boxes, those of each sample, or of each of its views in turn.
    pub boxes: IndexMap<String, Vec<SampleBoxes>>,
    /// Where each sample came from.
    pub meta: Vec<Meta>,
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    error!(Config, "there is no array `{name}`; {}", suggestion(name, known.map(String::as_str)))
}

impl Batch {
    /// A view of an array, if `T` is its type.
    pub fn array<T: Element>(&self, name: &str) -> Result<ArrayViewD<'_, T>> {
        let tensor = self.tensors.get(name).ok_or_else(|| unknown(name, self.tensors.keys()))?;
        tensor.view().map_err(|error| error.at(name))
    }

    /// Takes an array out of the batch, with its memory.
    pub fn take<T: Element>(&mut self, name: &str) -> Result<ArrayD<T>> {
        self.array::<T>(name)?;
        let tensor = self.tensors.shift_remove(name);
        tensor.ok_or_else(|| unknown(name, self.tensors.keys()))?.into_array()
    }
}

/// One sample inside its batch, as a transform sees it.
pub struct Sample<'a> {
    pub(in crate::loader) fields: &'a [Field],
    pub(in crate::loader) extents: &'a [Extent],
    pub(in crate::loader) arrays: Vec<&'a mut [u8]>,
    pub(in crate::loader) boxes: IndexMap<&'a str, SampleBoxes>,
    pub(in crate::loader) meta: Meta,
}

impl Sample<'_> {
    /// Where it came from, and its seed.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// One of its arrays, without the batch's first axis.
    pub fn array_mut<T: Element>(&mut self, name: &str) -> Result<ArrayViewMutD<'_, T>> {
        let names = || self.fields.iter().map(|field| &field.name);
        let place =
            names().position(|known| known == name).ok_or_else(|| unknown(name, names()))?;
        let field = &self.fields[place];
        tensor::view_mut(field.data_type, &field.shape(self.extents), self.arrays[place])
            .map_err(|error| error.at(name))
    }

    /// Its boxes of a layer, if that is a layer of boxes.
    pub fn boxes_mut(&mut self, name: &str) -> Option<&mut SampleBoxes> {
        self.boxes.get_mut(name)
    }
}
