//! Turns a row of a map's numbers into runs of one class.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice;

use super::maps::Maps;
use super::settings::{MapHolds, Polygonize};
use crate::error::{Result, bail};
use crate::format::{DataType, UNSCALED, Value, for_type};
use crate::read::VALID;
use crate::runtime::vectorised;

/// The class of pixels that give no polygon.
pub(super) const NO_CLASS: i64 = i64::MIN;
/// Interpolation may take a probability this far beyond 0 or 1.
const OVERSHOOT: f64 = 1e-3;
/// Classes pass through `f64`, which tells all smaller whole numbers apart.
const MAX_CLASS: f64 = (1u64 << 53) as f64;

/// Pixels of one class that follow each other in a row.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub class: i64,
    /// The column after its last. It starts where the run before it ends.
    pub end: u32,
    /// The sum over its pixels.
    pub confidence: f32,
}

/// What one thread needs for a row.
#[derive(Default)]
pub(super) struct RowBuffers {
    /// 1 where a run ends with the pixel.
    ends: Vec<u8>,
    best: Vec<f64>,
    winners: Vec<u32>,
    confidence: Vec<f32>,
}

impl RowBuffers {
    pub(super) const PIXEL_BYTES: usize = 17;
}

pub(super) struct Classifier {
    pub holds: MapHolds,
    /// Whether scores turned up that are no probabilities.
    is_out_of_range: AtomicBool,
    /// What the map holds in that case, if the settings leave that open.
    otherwise: Option<MapHolds>,
    threshold: f64,
    /// Ascending.
    ignore: Vec<i64>,
    data_type: DataType,
    scaling: Vec<[f64; 2]>,
}

impl Classifier {
    pub(super) fn new(settings: &Polygonize, maps: &Maps) -> Result<Self> {
        let (name, bands, data_type) =
            (&maps.all[0].name, maps.format.bands, maps.format.data_type);
        let are_whole = data_type.is_integer() && maps.scaling.iter().all(|own| *own == UNSCALED);
        let holds = match (settings.holds, settings.threshold) {
            (Some(holds), _) => holds,
            _ if !are_whole => MapHolds::Probabilities,
            (_, Some(_)) => MapHolds::Scores,
            _ if bands == 1 => MapHolds::Classes,
            _ => bail!(
                Config,
                "{name}: its {bands} bands of {data_type} may be colours or scores; set `holds` \
                 to `scores`, or give a map of class numbers"
            ),
        };
        match (holds, settings.threshold) {
            (MapHolds::Classes, _) if bands > 1 => {
                bail!(
                    Data,
                    "{name}: has {bands} bands, but a map of classes has one; remove `holds`"
                )
            }
            (MapHolds::Classes, Some(_)) => {
                bail!(Config, "`threshold` applies to scores, not to classes; remove it")
            }
            (_, Some(_)) if bands > 1 => {
                bail!(Config, "`threshold` applies to one band, but {name} has {bands}; remove it")
            }
            (MapHolds::Scores, None) if bands == 1 => {
                bail!(Config, "{name}: its one band of scores needs a `threshold`")
            }
            _ => {}
        }
        let otherwise = match settings.threshold {
            None => (bands > 1).then_some(MapHolds::Logits),
            Some(0.0) => Some(MapHolds::Logits),
            Some(_) => Some(MapHolds::Scores),
        };
        let usual = if holds == MapHolds::Logits { 0.0 } else { 0.5 };
        let threshold = settings.threshold.unwrap_or(usual);
        // A score that was stored as the threshold is not above it.
        let is_narrow = data_type == DataType::F32 && maps.scaling[0] == UNSCALED;
        let mut ignore = settings.ignore.clone();
        ignore.sort_unstable();
        Ok(Self {
            holds,
            is_out_of_range: AtomicBool::new(false),
            otherwise: otherwise.filter(|_| settings.holds.is_none()),
            threshold: if is_narrow { f64::from(threshold as f32) } else { threshold },
            ignore,
            data_type,
            scaling: maps.scaling.clone(),
        })
    }

    pub(super) fn has_confidence(&self) -> bool {
        matches!(self.holds, MapHolds::Probabilities | MapHolds::Logits)
    }

    /// What the map holds, if reading it has shown that `holds` is wrong.
    pub(super) fn corrected(&self) -> Option<MapHolds> {
        self.otherwise.filter(|_| self.is_out_of_range.load(Relaxed))
    }

    /// Appends the runs of the pixels `row` of a tile, which start at the column `left`.
    pub(super) fn add_runs(
        &self,
        (values, states): (&[u8], &[u8]),
        (row, left): (Range<usize>, u32),
        buffers: &mut RowBuffers,
        runs: &mut Vec<Run>,
    ) -> Result<()> {
        let (pixels, states) = (states.len(), &states[row.clone()]);
        let mut add = |class: Option<i64>, end: usize, confidence| {
            let class = class.filter(|class| self.ignore.binary_search(class).is_err());
            runs.push(Run { class: class.unwrap_or(NO_CLASS), end: left + end as u32, confidence });
        };
        for_type!(self.data_type, T => {
            let values = cast_slice::<_, T>(values);
            if self.holds == MapHolds::Classes {
                let values = &values[row];
                return for_runs(values, states, &mut buffers.ends, |run| {
                    let value = (states[run.start] == VALID).then(|| values[run.start].to_f64());
                    add(value.map(|value| self.class_of(value)).transpose()?, run.end, 0.0);
                    Ok(())
                });
            }
            let bands = values.chunks_exact(pixels).map(|band| &band[row.clone()]);
            self.pick_winners(bands, states, buffers)?;
        });
        let RowBuffers { ends, winners, confidence, .. } = buffers;
        for_runs(winners, states, ends, |run| {
            let class = (states[run.start] == VALID).then(|| winners[run.start].into());
            let sum: f64 = confidence[run.clone()].iter().map(|&it| f64::from(it)).sum();
            add(class, run.end, sum as f32);
            Ok(())
        })
    }

    fn class_of(&self, stored: f64) -> Result<i64> {
        let [scale, offset] = self.scaling[0];
        let value = stored * scale + offset;
        let class = value as i64;
        if class as f64 != value || value.abs() >= MAX_CLASS {
            bail!(
                Data,
                "has the value {value}, but a class is a whole number below 2^53; if it holds \
                 scores, set `threshold`"
            );
        }
        Ok(class)
    }

    /// Finds the class of each pixel of a row, and its probability.
    fn pick_winners<'a, T: Value>(
        &self,
        bands: impl Iterator<Item = &'a [T]> + Clone,
        states: &[u8],
        buffers: &mut RowBuffers,
    ) -> Result<()> {
        let RowBuffers { best, winners, confidence, .. } = buffers;
        refill(best, states.len(), f64::NEG_INFINITY);
        refill(winners, states.len(), 0);
        refill(confidence, states.len(), 0.0);
        let bands = bands.zip(&self.scaling).map(|(band, &[scale, offset])| {
            band.iter().map(move |value| value.to_f64() * scale + offset)
        });
        let mut is_beyond = false;
        vectorised(
            #[inline(always)]
            || {
                for (class, scores) in (0..).zip(bands.clone()) {
                    let pixels = best.iter_mut().zip(winners.iter_mut()).zip(scores).zip(states);
                    for (((best, winner), score), &state) in pixels {
                        is_beyond |= (state == VALID) & ((score - 0.5).abs() > 0.5 + OVERSHOOT);
                        (*winner, *best) =
                            if score > *best { (class, score) } else { (*winner, *best) };
                    }
                }
            },
        );
        let is_binary = self.scaling.len() == 1;
        if is_binary {
            winners
                .iter_mut()
                .zip(&*best)
                .for_each(|(it, &best)| *it = (best > self.threshold).into());
        }
        let pixels = confidence.iter_mut().zip(best.iter().zip(&*winners));
        match self.holds {
            MapHolds::Probabilities if is_beyond => {
                self.is_out_of_range.store(true, Relaxed);
                bail!(
                    Config,
                    "has scores that are not from 0 to 1; set `threshold`, which is 0 for logits, \
                     or say what it holds with `holds`"
                )
            }
            MapHolds::Probabilities => pixels.for_each(|(out, (&best, &winner))| {
                let own = if is_binary && winner == 0 { 1.0 - best } else { best };
                *out = own.clamp(0.0, 1.0) as f32;
            }),
            MapHolds::Logits if is_binary => pixels.for_each(|(out, (&best, &winner))| {
                *out = 1.0 / (1.0 + (if winner == 0 { best } else { -best } as f32).exp());
            }),
            MapHolds::Logits => {
                for scores in bands {
                    for ((sum, &best), score) in confidence.iter_mut().zip(&*best).zip(scores) {
                        *sum += if score == best { 1.0 } else { ((score - best) as f32).exp() };
                    }
                }
                confidence.iter_mut().for_each(|sum| *sum = sum.recip());
            }
            _ => {}
        }
        Ok(())
    }
}

fn refill<T: Copy>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.clear();
    buffer.resize(len, value);
}

/// Calls `each` for the stretches that are valid and have one value, or are not valid.
fn for_runs<T: Copy + PartialEq>(
    values: &[T],
    states: &[u8],
    ends: &mut Vec<u8>,
    mut each: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    refill(ends, values.len().next_multiple_of(64), 0);
    vectorised(
        #[inline(always)]
        || {
            let pairs = values.iter().zip(&values[1..]).zip(states.iter().zip(&states[1..]));
            for (end, ((a, b), (own, next))) in ends.iter_mut().zip(pairs) {
                *end = u8::from((own != next) | ((*own == VALID) & (a != b)));
            }
        },
    );
    ends[values.len() - 1] = 1;
    let mut start = 0;
    for (group, flags) in ends.as_chunks::<64>().0.iter().enumerate() {
        // The product gathers the lowest bits of eight bytes in its top byte.
        let packed =
            |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut bits = flags.as_chunks().0.iter().rev().fold(0, |bits, it| bits << 8 | packed(it));
        while bits != 0 {
            let end = 64 * group + bits.trailing_zeros() as usize + 1;
            each(start..end)?;
            (start, bits) = (end, bits & (bits - 1));
        }
    }
    Ok(())
}
