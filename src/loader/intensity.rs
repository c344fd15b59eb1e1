//! Random changes to the brightness of images.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::parse::setting::{self, options, range};
use crate::read::VALID;
use crate::runtime::Random;

const LARGEST: f64 = 1e30;

options! {
    /// Random changes to each image layer, after its cast and any normalisation: first gamma, then
    /// gain, shift and noise. All bands and dates of a layer change alike, and invalid pixels stay 0.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct Intensity {
        /// Multiplies images by a factor that is up to this far from 1, or in a range
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "N|LOW,HIGH", value_delimiter = ',')]
        gain: Vec<f64>,
        /// Adds a number that is up to this far from 0, or in a range
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "N|LOW,HIGH", value_delimiter = ',', allow_hyphen_values = true)]
        shift: Vec<f64>,
        /// Bends each band between its least and greatest value, by an exponent in this range
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "LOW,HIGH", value_delimiter = ',')]
        gamma: Vec<f64>,
        /// Adds noise with this standard deviation, or one in a range
        #[serde(deserialize_with = "setting::numbers")]
        #[arg(long, value_name = "N|LOW,HIGH", value_delimiter = ',')]
        noise: Vec<f64>,
    }
}

impl Intensity {
    /// It changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies images by a factor in this range.
    #[must_use]
    pub fn gain(self, range: RangeInclusive<f64>) -> Self {
        Self { gain: setting::ends(range), ..self }
    }

    /// Adds a number in this range.
    #[must_use]
    pub fn shift(self, range: RangeInclusive<f64>) -> Self {
        Self { shift: setting::ends(range), ..self }
    }

    /// Bends each band between its least and greatest value, by an exponent in this range.
    #[must_use]
    pub fn gamma(self, range: RangeInclusive<f64>) -> Self {
        Self { gamma: setting::ends(range), ..self }
    }

    /// Adds noise with a standard deviation in this range.
    #[must_use]
    pub fn noise(self, range: RangeInclusive<f64>) -> Self {
        Self { noise: setting::ends(range), ..self }
    }

    /// `None` if it changes nothing.
    pub(super) fn checked(&self) -> Result<Option<Ranges>> {
        let ranges = Ranges {
            gain: range("gain", &self.gain, 1.0, |by| [1.0 - by, 1.0 + by], 0.0..=LARGEST)?,
            shift: range("shift", &self.shift, 0.0, |by| [-by, by], -LARGEST..=LARGEST)?,
            gamma: range("gamma", &self.gamma, 1.0, |one| [one; 2], 0.01..=100.0)?,
            noise: range("noise", &self.noise, 0.0, |one| [one; 2], 0.0..=LARGEST)?,
        };
        Ok((*self != Self::default()).then_some(ranges))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ranges {
    gain: [f64; 2],
    shift: [f64; 2],
    gamma: [f64; 2],
    noise: [f64; 2],
}

/// What is drawn for one layer of one sample.
#[derive(Clone, Copy)]
pub(super) struct Change {
    gain: f32,
    shift: f32,
    gamma: f32,
    noise: f32,
    /// The noise of the next value is a hash of these.
    key: u32,
    counter: u32,
}

impl Ranges {
    pub(super) fn draw(&self, random: &mut Random) -> Change {
        Change {
            gain: random.between(self.gain) as f32,
            shift: random.between(self.shift) as f32,
            gamma: random.factor_between(self.gamma) as f32,
            noise: random.between(self.noise) as f32,
            key: random.next() as u32,
            counter: random.next() as u32,
        }
    }
}

/// The least and the greatest of some valid values.
#[derive(Clone, Copy)]
pub(super) struct Extremes([i32; 2]);

/// Turns a float's bits into a number that is ordered as floats are, and back.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

impl Extremes {
    pub(super) const NONE: Self = Self([i32::MAX, i32::MIN]);

    /// Compilers vectorise the extremes of integers, but not those of floats.
    #[inline(always)]
    pub(super) fn with(self, values: &[f32], states: &[u8]) -> Self {
        let [mut least, mut most] = self.0;
        for (value, &state) in values.iter().zip(states) {
            let (key, invalid) = (ordered(value.to_bits() as i32), -i32::from(state != VALID));
            least = least.min((key & !invalid) | (i32::MAX & invalid));
            most = most.max((key & !invalid) | (i32::MIN & invalid));
        }
        Self([least, most])
    }
}

impl Change {
    pub(super) fn needs_extremes(&self) -> bool {
        self.gamma != 1.0
    }

    /// Changes a run of a band that has these extremes.
    #[inline(always)]
    pub(super) fn apply(&mut self, values: &mut [f32], states: &[u8], extremes: Extremes) {
        let [least, most] = extremes.0.map(|key| f32::from_bits(ordered(key) as u32));
        let Self { gain, shift, gamma, noise, key, .. } = *self;
        let (span, bends) = (most - least, self.needs_extremes() && (most - least).is_normal());
        // Short runs stay in the processor's cache from one step to the next.
        for (values, states) in values.chunks_mut(2048).zip(states.chunks(2048)) {
            if bends {
                for value in values.iter_mut() {
                    *value = least + span * power((*value - least) * span.recip(), gamma);
                }
            }
            if noise > 0.0 {
                for (value, at) in values.iter_mut().zip(0..) {
                    let noise = noise * normal(self.counter.wrapping_add(at), key);
                    *value = *value * gain + shift + noise;
                }
            } else {
                values.iter_mut().for_each(|value| *value = *value * gain + shift);
            }
            self.counter = self.counter.wrapping_add(values.len() as u32);
            for (value, &state) in values.iter_mut().zip(states) {
                *value = if state == VALID { *value } else { 0.0 };
            }
        }
    }
}

/// Close to a standard normal number: the sum of the four bytes of a hash.
#[inline(always)]
fn normal(counter: u32, key: u32) -> f32 {
    let hash = (counter ^ (counter >> 16)).wrapping_mul(0x7feb_352d) ^ key;
    let hash = (hash ^ (hash >> 15)).wrapping_mul(0x846c_a68b);
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x9e37_79b1);
    let hash = hash ^ (hash >> 15);
    let pairs = (hash & 0x00ff_00ff) + (hash >> 8 & 0x00ff_00ff);
    (((pairs & 0xffff) + (pairs >> 16)) as i32 - 510) as f32 * (1.0 / 147.8)
}

/// `base.powf(exponent)` for a base from 0 to 1, within 10⁻⁵, by arithmetic that vectorises.
#[inline(always)]
fn power(base: f32, exponent: f32) -> f32 {
    const ROOT_HALF: i32 = 0x3f35_04f3;
    const ROUNDING: f32 = (3 << 22) as f32;
    let from_root = (base.to_bits() as i32).wrapping_sub(ROOT_HALF);
    let mantissa = f32::from_bits(((from_root & 0x007f_ffff) + ROOT_HALF) as u32);
    // The series of artanh.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 1.0 + square * (1.0 / 3.0 + square * (0.2 + square * (1.0 / 7.0)));
    let log = (from_root >> 23) as f32 + 2.0 * std::f32::consts::LOG2_E * ratio * series;
    let wanted = log * exponent;
    let wanted = if wanted > -126.0 { wanted } else { -126.0 };
    let wanted = if wanted < 0.0 { wanted } else { 0.0 };
    let whole = wanted + ROUNDING;
    // The series of exp.
    let rest = (wanted - (whole - ROUNDING)) * std::f32::consts::LN_2;
    let tail = 1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0));
    let near = 1.0 + rest * (1.0 + rest * (0.5 + rest * tail));
    let result = near * f32::from_bits(whole.to_bits().wrapping_add(127) << 23);
    if base > 0.0 { result } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_are_those_of_the_library() {
        for exponent in [0.01, 0.7, 1.5, 100.0] {
            for base in (0..=10_000).map(|at| at as f32 / 1e4).chain([1e-30]) {
                assert!((power(base, exponent) - base.powf(exponent)).abs() < 1e-5, "{base}");
            }
        }
    }
}
