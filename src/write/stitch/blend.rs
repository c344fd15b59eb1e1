//! The arithmetic of overlapping windows.
//!
//! A block holds a running mean of each band, and the weight so far. A mean moves by its share of
//! the difference, so equal values stay exactly what they were, in any order. In a map of classes, a
//! pixel that only one window covers needs no means: its class `c` is kept as the weight `-1 - c`.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{cast_slice, cast_slice_mut};

use super::overlaps::Overlaps;
use crate::error::{Result, bail};
use crate::format::{DataType, Element, Number, Value, for_type};
use crate::geometry::{Window, X, Y, Z};
use crate::parse::setting::keywords;
use crate::runtime::{prefetch, vectorised};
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
    pub blend: Blend,
    /// Those of the windows, not of the map.
    pub bands: usize,
    pub data_type: DataType,
    /// Whether the map gets the winning class, rather than the values.
    pub picks_class: bool,
    /// Above which a single band gives class 1. Without it, the band must hold chances.
    pub threshold: Option<f64>,
    /// What turns the values into those scores.
    pub scaling: [f64; 2],
    /// What 1 stands for, if floats are stored as `int8`.
    pub int8_step: Option<f64>,
}

impl Blender {
    /// Whether `f32` could not hold every value.
    fn is_wide(&self) -> bool {
        self.data_type.joined(DataType::F32) != DataType::F32
    }

    /// Whether 64-bit integers pass through as the bits of floats, which keeps them exact. Cropping
    /// only ever copies them.
    fn keeps_bits(&self) -> bool {
        let is_long = matches!(self.data_type, DataType::I64 | DataType::U64);
        is_long && self.blend == Blend::Crop && !self.picks_class
    }

    /// The bytes of a pixel in an open block.
    pub(super) fn pixel_bytes(&self) -> usize {
        (self.bands + 1) * if self.is_wide() { 8 } else { 4 }
    }

    /// Fails if scores are to be cut at 0.5 although they are no chances.
    pub(super) fn check(&self, fragment: &Fragment<'_>) -> Result<()> {
        if !self.picks_class || self.bands > 1 || self.threshold.is_some() {
            return Ok(());
        }
        // Interpolation may overshoot a little.
        let is_beyond =
            |value: f64| (value * self.scaling[0] + self.scaling[1] - 0.5).abs() > 0.501;
        let is_valid = |at: usize| fragment.valid.is_none_or(|valid| valid[at] != 0);
        let mut pixels = fragment.held.spans(&fragment.part).flatten();
        if for_type!(self.data_type, T => {
            let scores = cast_slice::<_, T>(fragment.values);
            pixels.any(|at| is_beyond(scores[at].to_f64()) && is_valid(at))
        }) {
            bail!(
                Config,
                "the scores are not all from 0 to 1; set `threshold`, which is 0 for logits"
            );
        }
        Ok(())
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
            *flag = if *weight != F::default() { VALID } else { 0 };
        }
        let fill = layout.contents.fill();
        let least = (self.threshold.unwrap_or(0.5) - self.scaling[1]) / self.scaling[0];
        match layout.contents.data_type {
            DataType::U8 if self.picks_class => {
                winners(weights, means, least, fill, values, |bits| bits as u8)
            }
            DataType::U16 if self.picks_class => {
                winners(weights, means, least, fill, values, |bits| bits as u16)
            }
            DataType::I8 if self.int8_step.is_some() => {
                let step = self.int8_step.unwrap_or(1.0);
                narrow(weights, means, fill, values, |mean| i8::from_f64(mean.to_f64() / step))
            }
            data_type => for_type!(data_type, T => match self.keeps_bits() {
                true => narrow::<F, T>(weights, means, fill, values, bytemuck::cast),
                false => narrow(weights, means, fill, values, |mean| T::from_f64(mean.to_f64())),
            }),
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
            // A score that is no number leaves the winner open.
            if self.picks_class && !self.data_type.is_integer() {
                for plane in fragment.values.chunks_exact(held.volume() * size) {
                    let row = cast_slice::<_, F>(&plane[from.start * size..from.end * size]);
                    for (share, &score) in shares.iter_mut().zip(row) {
                        *share = if score.is_nan() { zero } else { *share };
                    }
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
                prefetch(plane, (from.start + 2 * held.len(X)) * size, from.len() * size);
                prefetch(means, to.start + 2 * block.len(X), to.len());
                let row = &plane[from.start * size..from.end * size];
                let row: &[F] = if self.data_type == F::TYPE || self.keeps_bits() {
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

/// The blender of one map.
pub(super) struct MapBlender {
    pub number: u64,
    pub blender: Blender,
    pub overlaps: Option<Overlaps>,
}

impl Merge for MapBlender {
    fn number(&self) -> u64 {
        self.number
    }

    fn clear(&self, bytes: &mut [u8]) {
        // A mean counts only once it has a weight.
        let weights = bytes.len() / (self.blender.bands + 1);
        bytes[..weights].fill(0);
    }

    fn merge(&self, block: &Window, bytes: &mut [u8], fragment: &Fragment<'_>) {
        let blender = &self.blender;
        let can_pick =
            blender.picks_class && blender.bands > 1 && blender.data_type == DataType::F32;
        let overlaps = self.overlaps.as_ref().filter(|_| can_pick);
        let pieces = overlaps.map_or(vec![(fragment.part, false)], |it| it.cut(&fragment.part));
        for (piece, is_alone) in pieces {
            let fragment = &fragment.cut(&piece);
            vectorised(
                #[inline(always)]
                || match blender.is_wide() {
                    _ if is_alone => pick(block, cast_slice_mut(bytes), fragment),
                    true => blender.merge_as::<f64>(block, cast_slice_mut(bytes), fragment),
                    false => blender.merge_as::<f32>(block, cast_slice_mut(bytes), fragment),
                },
            );
        }
    }
}

/// Notes the winning class of pixels that no other window has.
#[inline(always)]
fn pick(block: &Window, weights: &mut [f32], fragment: &Fragment<'_>) {
    let Fragment { part, held, .. } = *fragment;
    let mut best = vec![0.0; part.len(X)];
    for (from, to) in held.spans(&part).zip(block.spans(&part)) {
        let codes = &mut weights[to];
        codes.fill(-1.0);
        best.fill(f32::NEG_INFINITY);
        let planes = cast_slice::<_, f32>(fragment.values).chunks_exact(held.volume());
        for (class, plane) in planes.enumerate() {
            prefetch(plane, from.start + held.len(X), from.len());
            for ((code, best), &score) in codes.iter_mut().zip(&mut best).zip(&plane[from.clone()])
            {
                // Nothing beats a score that is no number.
                let wins = (score > *best) | score.is_nan();
                (*code, *best) = if wins { (-1.0 - class as f32, score) } else { (*code, *best) };
            }
        }
        for (code, best) in codes.iter_mut().zip(&best) {
            *code = if best.is_nan() { 0.0 } else { *code };
        }
        for (code, &flag) in codes.iter_mut().zip(fragment.valid.map_or(&[][..], |it| &it[from])) {
            *code = if flag == 0 { 0.0 } else { *code };
        }
    }
}

#[inline(always)]
fn widen<T: Element, F: Float>(values: &[T], out: &mut [F]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = F::from_f64(value.to_f64());
    }
}

#[inline(always)]
fn narrow<F: Float, T: Element>(
    weights: &[F],
    means: &[F],
    fill: Number,
    out: &mut [u8],
    value: impl Fn(F) -> T,
) {
    let fill = fill.to::<T>();
    let planes = cast_slice_mut::<u8, T>(out).chunks_exact_mut(weights.len());
    for (out, means) in planes.zip(means.chunks_exact(weights.len())) {
        for ((out, mean), weight) in out.iter_mut().zip(means).zip(weights) {
            *out = if *weight > F::default() { value(*mean) } else { fill };
        }
    }
}

/// The first band with the highest score. A single band gives class 1 above `least`.
#[inline(always)]
fn winners<F: Float, T: Element>(
    weights: &[F],
    means: &[F],
    least: f64,
    fill: Number,
    out: &mut [u8],
    narrowed: impl Fn(u32) -> T,
) {
    let fill = fill.to::<T>();
    const RUN: usize = 64;
    let zero = F::default();
    let is_binary = means.len() == weights.len();
    let floor = F::from_f64(if is_binary { least } else { f64::NEG_INFINITY });
    let runs = cast_slice_mut::<u8, T>(out).chunks_mut(RUN).zip(weights.chunks(RUN));
    for (run, (out, own)) in runs.enumerate() {
        let (mut best, mut codes) = ([floor; RUN], [F::from_f64(-1.0); RUN]);
        let has_means = own.iter().fold(false, |any, weight| any | (*weight > zero));
        for (band, means) in means.chunks_exact(weights.len()).enumerate().filter(|_| has_means) {
            let class = F::from_f64(-1.0 - (band + usize::from(is_binary)) as f64);
            for ((code, best), &score) in codes.iter_mut().zip(&mut best).zip(&means[run * RUN..]) {
                (*code, *best) = if score > *best { (class, score) } else { (*code, *best) };
            }
        }
        for ((out, &weight), code) in out.iter_mut().zip(own).zip(codes) {
            let code = if weight > zero { code } else { weight }.to_f64() as f32;
            // The sum has the class in its lowest bits.
            let class = narrowed((((1 << 23) - 1) as f32 - code).to_bits());
            *out = if weight == zero { fill } else { class };
        }
    }
}
