//! One sample's array.

use num_complex::{Complex32, Complex64};

use crate::format::{DataType, Value, for_type};
use crate::loader::{Batch, Meta, Tensor};

pub(super) struct Chip<'a> {
    pub tensor: &'a Tensor,
    pub bytes: &'a [u8],
    pub meta: &'a Meta,
}

impl<'a> Chip<'a> {
    pub(super) fn of(batch: &'a Batch, tensor: &'a Tensor, sample: usize) -> Self {
        let len = tensor.as_bytes().len() / batch.meta.len();
        Self { tensor, bytes: &tensor.as_bytes()[sample * len..][..len], meta: &batch.meta[sample] }
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.tensor.shape()[1..]
    }

    /// Complex values give their magnitudes.
    pub(super) fn numbers(&self) -> Vec<f64> {
        match self.tensor.data_type() {
            DataType::C64 => self.mapped(|value: Complex32| value.norm().into()),
            DataType::C128 => self.mapped(Complex64::norm),
            real => for_type!(real, T => self.mapped(|value: T| value.to_f64())),
        }
    }

    fn mapped<T: bytemuck::Pod>(&self, number: impl Fn(T) -> f64) -> Vec<f64> {
        bytemuck::cast_slice(self.bytes).iter().copied().map(number).collect()
    }
}
