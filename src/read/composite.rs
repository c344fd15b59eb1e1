//! Makes one image of several dates.

use bytemuck::{cast_slice, cast_slice_mut};

use super::canvas::{EMPTY, VALID};
use crate::dataset::Composite;
use crate::error::Result;
use crate::format::{DataType, Value};
use crate::runtime::{Scratch, vectorised};

/// The pixels whose dates are sorted side by side.
const RUN: usize = 128;

/// The dates of one step, as they are read.
#[derive(Clone, Copy)]
pub(crate) struct Dates<'a> {
    pub count: usize,
    pub pixels: usize,
    pub data_type: DataType,
    /// The scale and offset of each band.
    pub scaling: &'a [[f64; 2]],
}

/// One thread's room for the dates of a composite.
#[derive(Default)]
pub(crate) struct Compositor {
    values: Scratch,
    states: Scratch,
    sums: Scratch,
}

/// `for_real!(data_type, T => expression)`, for the types that have an order.
macro_rules! for_real {
    ($data_type:expr, $T:ident => $body:expr) => {
        for_real!(@ $data_type, $T, $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32,
            U64 u64, I64 i64, F32 f32, F64 f64)
    };
    (@ $data_type:expr, $T:ident, $body:expr; $($variant:ident $type:ty),+) => {
        match $data_type {
            $(DataType::$variant => {
                type $T = $type;
                $body
            })+
            DataType::C64 | DataType::C128 => unreachable!("opening refuses complex values"),
        }
    };
}

impl Compositor {
    /// Its memory for a step of so many dates, pixels and bands, with values of `size` bytes.
    pub(crate) fn bytes(method: Composite, [dates, pixels, bands, size]: [usize; 4]) -> usize {
        let date = pixels.saturating_mul(bands * size + 1);
        match method {
            Composite::Median => date.saturating_mul(dates).saturating_add(dates * RUN * size),
            Composite::Mean => date.saturating_add(pixels.saturating_mul(8 * (bands + 1))),
            Composite::LeastCloudy => date.saturating_add(pixels.saturating_mul(4)),
            Composite::Max => date,
        }
    }

    /// Fills `values` and `states`, where `read` fills those of each date in order of time. A median
    /// or a mean is in floats, with NaN where no date is valid.
    pub(crate) fn make(
        &mut self,
        method: Composite,
        dates: Dates,
        mut read: impl FnMut(usize, &mut [u8], &mut [u8]) -> Result<()>,
        (values, states): (&mut [u8], &mut [u8]),
    ) -> Result<()> {
        let Dates { count, pixels, data_type, scaling } = dates;
        let (bands, size) = (scaling.len(), data_type.size());
        let held = if method == Composite::Median { count } else { 1 };
        let all = self.values.bytes(held * pixels * bands * size)?;
        let all_states = self.states.bytes(held * pixels)?;
        let sums = self.sums.bytes(match method {
            Composite::Median => count * RUN * size,
            Composite::Mean => pixels * 8 * (bands + 1),
            Composite::LeastCloudy => pixels * 4,
            Composite::Max => 0,
        })?;
        sums.fill(0);
        states.fill(EMPTY);
        for date in 0..count {
            let own = &mut all[date % held * pixels * bands * size..][..pixels * bands * size];
            let own_states = &mut all_states[date % held * pixels..][..pixels];
            read(date, own, own_states)?;
            let date = (&*own, &*own_states);
            vectorised(
                #[inline(always)]
                || match method {
                    Composite::Median => {}
                    Composite::Mean => {
                        for_real!(data_type, T => add::<T>(date, cast_slice_mut(sums)))
                    }
                    Composite::Max => {
                        for_real!(data_type, T => keep_greater::<T>(date, scaling, values, states))
                    }
                    Composite::LeastCloudy => {
                        keep_clearer(date, size, cast_slice_mut(sums), values)
                    }
                },
            );
            states.iter_mut().zip(date.1).for_each(|(best, &own)| *best = own.max(*best));
        }
        let is_wide = values.len() == pixels * bands * 8;
        vectorised(
            #[inline(always)]
            || match (method, is_wide) {
                (Composite::Median, false) => for_real!(data_type, T => {
                    median::<T, f32>((cast_slice(all), all_states), pixels, cast_slice_mut(sums), cast_slice_mut(values))
                }),
                (Composite::Median, true) => for_real!(data_type, T => {
                    median::<T, f64>((cast_slice(all), all_states), pixels, cast_slice_mut(sums), cast_slice_mut(values))
                }),
                (Composite::Mean, false) => {
                    divide::<f32>(cast_slice(sums), pixels, cast_slice_mut(values))
                }
                (Composite::Mean, true) => {
                    divide::<f64>(cast_slice(sums), pixels, cast_slice_mut(values))
                }
                _ => {}
            },
        );
        Ok(())
    }
}

/// `sums` has the count of each pixel, and then its sum in each band.
#[inline(always)]
fn add<T: Value>((values, states): (&[u8], &[u8]), sums: &mut [f64]) {
    let (counts, sums) = sums.split_at_mut(states.len());
    counts.iter_mut().zip(states).for_each(|(count, &state)| *count += f64::from(state == VALID));
    let bands = cast_slice::<_, T>(values).chunks_exact(states.len());
    for (sums, values) in sums.chunks_exact_mut(states.len()).zip(bands) {
        for ((sum, value), &state) in sums.iter_mut().zip(values).zip(states) {
            *sum += if state == VALID { value.to_f64() } else { 0.0 };
        }
    }
}

#[inline(always)]
fn divide<F: Value>(sums: &[f64], pixels: usize, out: &mut [F]) {
    let (counts, sums) = sums.split_at(pixels);
    for (out, sums) in out.chunks_exact_mut(pixels).zip(sums.chunks_exact(pixels)) {
        for ((out, sum), count) in out.iter_mut().zip(sums).zip(counts) {
            *out = F::from_f64(sum / count);
        }
    }
}

#[inline(always)]
fn keep_greater<T: Value + PartialOrd>(
    (values, states): (&[u8], &[u8]),
    scaling: &[[f64; 2]],
    out: &mut [u8],
    best: &[u8],
) {
    let bands = cast_slice::<_, T>(values).chunks_exact(states.len()).zip(scaling);
    for (out, (values, [scale, _])) in
        cast_slice_mut::<_, T>(out).chunks_exact_mut(states.len()).zip(bands)
    {
        for ((out, &value), (&state, &best)) in
            out.iter_mut().zip(values).zip(states.iter().zip(best))
        {
            let is_greater = (value > *out) != (*scale < 0.0);
            let replaces = (state > best) | (best == EMPTY) | ((state == VALID) & is_greater);
            *out = if replaces { value } else { *out };
        }
    }
}

/// `ranks` has the rank of the date that each pixel is from: the valid pixels of that date, and
/// one more if the pixel is among them. Of two equal dates the later wins.
#[inline(always)]
fn keep_clearer((values, states): (&[u8], &[u8]), size: usize, ranks: &mut [u32], out: &mut [u8]) {
    let valid = states.iter().filter(|&&state| state == VALID).count().min(u32::MAX as usize - 2);
    let rank = |state: u8| if state == VALID { 2 + valid as u32 } else { state.into() };
    let mut start = 0;
    while start < states.len() {
        let wins = |at: usize| rank(states[at]) >= ranks[at];
        let end = (start..states.len()).find(|&at| wins(at) != wins(start)).unwrap_or(states.len());
        if wins(start) {
            let bands = values.chunks_exact(states.len() * size);
            for (out, values) in out.chunks_exact_mut(states.len() * size).zip(bands) {
                out[start * size..end * size].copy_from_slice(&values[start * size..end * size]);
            }
            (start..end).for_each(|at| ranks[at] = rank(states[at]));
        }
        start = end;
    }
}

/// Sorts the dates of many pixels at once, with invalid values last. `rows` has room for a run of
/// each date.
#[inline(always)]
fn median<T: Value + PartialOrd, F: Value>(
    (values, states): (&[T], &[u8]),
    pixels: usize,
    rows: &mut [T],
    out: &mut [F],
) {
    let (dates, last) = (states.len() / pixels, T::from_f64(f64::INFINITY));
    let (rows, pairs) = (rows.as_chunks_mut::<RUN>().0, sorting_network(dates));
    for start in (0..pixels).step_by(RUN) {
        let len = RUN.min(pixels - start);
        let states = |date: usize| &states[date * pixels + start..][..len];
        let mut counts = [0u32; RUN];
        for date in 0..dates {
            counts
                .iter_mut()
                .zip(states(date))
                .for_each(|(it, &own)| *it += u32::from(own == VALID));
        }
        for first in (start..out.len()).step_by(pixels) {
            for (date, row) in rows.iter_mut().enumerate() {
                let own = values[date * out.len() + first..].iter().zip(states(date));
                for (slot, (&value, &state)) in row.iter_mut().zip(own) {
                    *slot = if state == VALID { value } else { last };
                }
            }
            for &(low, high) in &pairs {
                let (before, after) = rows.split_at_mut(high);
                for (a, b) in before[low][..len].iter_mut().zip(&mut after[0][..len]) {
                    (*a, *b) = if *b < *a { (*b, *a) } else { (*a, *b) };
                }
            }
            for (at, (out, &count)) in out[first..][..len].iter_mut().zip(&counts).enumerate() {
                let middle = |place: u32| rows[place as usize / 2][at].to_f64();
                *out = F::from_f64(if count == 0 {
                    f64::NAN
                } else {
                    middle(count - 1) / 2.0 + middle(count) / 2.0
                });
            }
        }
    }
}

/// The places to compare and swap, in turn, to sort so many values: Batcher's merge exchange.
fn sorting_network(count: usize) -> Vec<(usize, usize)> {
    let top = count.next_power_of_two() / 2;
    let halved =
        |from: usize| std::iter::successors(Some(from), |it| Some(it / 2)).take_while(|it| *it > 0);
    let mut pairs = Vec::new();
    for bit in halved(top) {
        let merges = halved(top).take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, set) in [(bit, 0)].into_iter().chain(merges) {
            let lows = (0..count - distance).filter(|low| low & bit == set);
            pairs.extend(lows.map(|low| (low, low + distance)));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::sorting_network;

    /// A network that sorts all rows of zeros and ones sorts everything.
    #[test]
    fn the_network_sorts_any_count() {
        for count in 0..=13 {
            let pairs = sorting_network(count);
            for bits in 0..1u32 << count {
                let mut row = Vec::from_iter((0..count).map(|at| bits >> at & 1));
                for &(low, high) in &pairs {
                    (row[low], row[high]) = (row[low].min(row[high]), row[low].max(row[high]));
                }
                assert!(row.is_sorted(), "{count} values");
            }
        }
    }
}
