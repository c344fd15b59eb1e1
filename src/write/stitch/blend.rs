//! The arithmetic of overlapping windows.
//!
//! A block holds a running mean of each band, and the weight so far. A mean moves by its share of
//! the difference, so equal values stay exactly what they were, in any order.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{cast_slice, cast_slice_mut};

use crate::format::{DataType, Element, for_type};
use crate::geometry::{Window, X, Y, Z};
use crate::parse::setting::keywords;
use crate::runtime::vectorised;
use crate::write::blocks::{BlockLayout, Fragment, Merge, VALID};

keywords! {
    /// What a pixel gets from the windows that cover it.
    Blend {
        /// Their mean.
        Average = "average",
        /// Their mean under a Hann window, so that each fades out towards its edges.
        Smooth = "smooth",
        /// Only the one whose centre is nearest: each overlap is cut down the middle.
        Crop = "crop",
    }
}

impl Blend {
    /// The weight along one axis of the pixel `at` in a window of `len`. It is never 0.
    fn weight(self, at: i64, len: i64) -> f64 {
        match self {
            Self::Average => 1.0,
            Self::Smooth => (PI * (at as f64 + 0.5) / len as f64).sin().powi(2),
            // The middle pixel of an odd overlap goes to the window that starts later.
            Self::Crop => (2 * at + 2).min(2 * (len - at) - 1) as f64,
        }
    }
}

trait Float:
    Element
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
}

impl Float for f32 {}
impl Float for f64 {}

/// Blends the windows of one map.
#[derive(Clone, Copy)]
pub(super) struct Blender {
    pub number: u64,
    pub blend: Blend,
    /// Those of the windows, not of the map.
    pub bands: usize,
    pub data_type: DataType,
    /// Whether the map gets the winning class, rather than the values.
    pub picks_class: bool,
}

impl Blender {
    /// Whether `f32` could not hold every value.
    fn is_wide(&self) -> bool {
        self.data_type.joined(DataType::F32) != DataType::F32
    }

    /// The bytes of a pixel in an open block.
    pub(super) fn pixel_bytes(&self) -> usize {
        (self.bands + 1) * if self.is_wide() { 8 } else { 4 }
    }

    /// Turns a block that has had all its windows into the map's.
    pub(super) fn resolve(&self, layout: &BlockLayout, sums: &[u8], out: &mut [u8]) {
        vectorised(
            #[inline(always)]
            || match self.is_wide() {
                true => self.resolve_as::<f64>(layout, cast_slice(sums), out),
                false => self.resolve_as::<f32>(layout, cast_slice(sums), out),
            },
        );
    }

    #[inline(always)]
    fn resolve_as<F: Float>(&self, layout: &BlockLayout, sums: &[F], out: &mut [u8]) {
        let (weights, means) = sums.split_at(layout.pixels());
        let (values, mask) = out.split_at_mut(layout.value_bytes());
        for (flag, weight) in mask.iter_mut().zip(weights) {
            *flag = if *weight > F::default() { VALID } else { 0 };
        }
        let fill = layout.contents.fill();
        match layout.contents.data_type {
            DataType::U8 if self.picks_class => winners::<F, u8>(weights, means, fill, values),
            DataType::U16 if self.picks_class => winners::<F, u16>(weights, means, fill, values),
            data_type => for_type!(data_type, T => narrow::<F, T>(weights, means, fill, values)),
        }
    }

    #[inline(always)]
    fn merge_as<F: Float>(&self, block: &Window, sums: &mut [F], fragment: &Fragment<'_>) {
        let zero = F::default();
        let one = F::from_f64(1.0);
        let (weights, means) = sums.split_at_mut(block.volume());
        let Fragment { part, frame, held, .. } = *fragment;
        let weight = |axis: usize, at: i64| {
            F::from_f64(self.blend.weight(at - frame.start[axis], frame.shape()[axis]))
        };
        let along_x: Vec<F> = part.range(X).map(|x| weight(X, x)).collect();
        let mut shares = along_x.clone();
        let mut widened = along_x.clone();
        let size = self.data_type.size();
        for ((z, y), (from, to)) in part.rows().zip(held.spans(&part).zip(block.spans(&part))) {
            let (along_z, along_y) = (weight(Z, z), weight(Y, y));
            for (share, &along_x) in shares.iter_mut().zip(&along_x) {
                *share = match self.blend {
                    Blend::Crop => along_z + along_y + along_x,
                    _ => along_z * along_y * along_x,
                };
            }
            if let Some(valid) = fragment.valid {
                for (share, &flag) in shares.iter_mut().zip(&valid[from.clone()]) {
                    *share = if flag == 0 { zero } else { *share };
                }
            }
            for (share, total) in shares.iter_mut().zip(&mut weights[to.clone()]) {
                (*share, *total) = match (self.blend, *share) {
                    (Blend::Crop, weight) if weight > *total => (one, weight),
                    (Blend::Crop, _) => (zero, *total),
                    (_, weight) if weight > zero => (weight / (*total + weight), *total + weight),
                    _ => (zero, *total),
                };
            }
            let planes = fragment.values.chunks_exact(held.volume() * size);
            for (plane, means) in planes.zip(means.chunks_exact_mut(block.volume())) {
                let row = &plane[from.start * size..from.end * size];
                let row: &[F] = if self.data_type == F::TYPE {
                    cast_slice(row)
                } else {
                    for_type!(self.data_type, T => widen::<T, F>(cast_slice(row), &mut widened));
                    &widened
                };
                for ((mean, &value), &share) in means[to.clone()].iter_mut().zip(row).zip(&shares) {
                    // The selections keep infinities and the sign of zero.
                    let moved = *mean + share * (value - *mean);
                    let moved = if (share == zero) | (value == *mean) { *mean } else { moved };
                    *mean = if share == one { value } else { moved };
                }
            }
        }
    }
}

impl Merge for Blender {
    fn number(&self) -> u64 {
        self.number
    }

    fn clear(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }

    fn merge(&self, block: &Window, bytes: &mut [u8], fragment: &Fragment<'_>) {
        vectorised(
            #[inline(always)]
            || match self.is_wide() {
                true => self.merge_as::<f64>(block, cast_slice_mut(bytes), fragment),
                false => self.merge_as::<f32>(block, cast_slice_mut(bytes), fragment),
            },
        );
    }
}

#[inline(always)]
fn widen<T: Element, F: Float>(values: &[T], out: &mut [F]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = F::from_f64(value.to_f64());
    }
}

#[inline(always)]
fn narrow<F: Float, T: Element>(weights: &[F], means: &[F], fill: f64, out: &mut [u8]) {
    let fill = T::from_f64(fill);
    let planes = cast_slice_mut::<u8, T>(out).chunks_exact_mut(weights.len());
    for (out, means) in planes.zip(means.chunks_exact(weights.len())) {
        for ((out, mean), weight) in out.iter_mut().zip(means).zip(weights) {
            *out = if *weight > F::default() { T::from_f64(mean.to_f64()) } else { fill };
        }
    }
}

/// The first band with the highest score. A single band is the chance of class 1.
#[inline(always)]
fn winners<F: Float, T: Element>(weights: &[F], means: &[F], fill: f64, out: &mut [u8]) {
    const RUN: usize = 1024;
    let is_binary = means.len() == weights.len();
    let floor = F::from_f64(if is_binary { 0.5 } else { f64::NEG_INFINITY });
    for (run, out) in cast_slice_mut::<u8, T>(out).chunks_mut(RUN).enumerate() {
        let mut best = [floor; RUN];
        out.fill(T::default());
        for (band, means) in means.chunks_exact(weights.len()).enumerate() {
            let class = T::from_f64((band + usize::from(is_binary)) as f64);
            for ((out, best), &score) in out.iter_mut().zip(&mut best).zip(&means[run * RUN..]) {
                (*out, *best) = if score > *best { (class, score) } else { (*out, *best) };
            }
        }
        for (out, weight) in out.iter_mut().zip(&weights[run * RUN..]) {
            *out = if *weight > F::default() { *out } else { T::from_f64(fill) };
        }
    }
}
