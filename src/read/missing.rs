//! Finds the pixels whose stored numbers say that they are missing.

use smallvec::SmallVec;

use super::canvas::{INVALID, Stored};
use crate::dataset::{BandGroup, Opened};
use crate::format::{Number, UNSCALED, Value, for_type};
use crate::geometry::{Window, X};
use crate::runtime::vectorised;

#[derive(Default)]
struct Rule<'a> {
    /// For each band.
    nodata: SmallVec<[Option<Number>; 4]>,
    /// Whether nodata counts only in all bands at once.
    needs_all: bool,
    /// These count in any band, as NaN does.
    others: &'a [Number],
    valid_range: [Option<Number>; 2],
}

/// Marks the missing pixels of `part`, in `states` over `window`.
pub(super) fn mark_missing(
    (states, window): (&mut [u8], &Window),
    part: &Window,
    opened: &Opened,
    stored: Stored,
) {
    let BandGroup { raster, bands } = &opened.values;
    let meaning = &raster.header.meaning;
    let nodata: SmallVec<_> = (0..bands.len()).map(|band| opened.band_nodata(band)).collect();
    // A real pixel of a picture can be black or saturated in one band. A product that states its
    // packing or its units keeps its fill value for what is missing.
    let needs_all = matches!(nodata[0], Some(Number::Float(0.0 | 255.0)))
        && nodata.iter().all(|own| *own == nodata[0])
        && opened.scaling.iter().all(|scaling| *scaling == UNSCALED)
        && meaning.units.iter().all(String::is_empty);
    let rule =
        Rule { nodata, needs_all, others: &meaning.missing, valid_range: meaning.valid_range };
    if !stored.data_type.is_integer() || rule.has_numbers() {
        rule.mark(states, window, part, stored);
    }
    if !meaning.missing_colour.is_empty()
        && (0..raster.header.bands).all(|band| bands.contains(&band))
    {
        mark_missing_colour((states, window), part, &opened.values, stored);
    }
}

/// The same for the file's missing colour alone. The group has all of the file's bands.
pub(super) fn mark_missing_colour(
    (states, window): (&mut [u8], &Window),
    part: &Window,
    BandGroup { raster, bands }: &BandGroup,
    stored: Stored,
) {
    let colour = &raster.header.meaning.missing_colour;
    if !colour.is_empty() && colour.iter().all(|&level| stored.data_type.holds(level)) {
        let nodata = bands.iter().map(|&band| Some(colour[band])).collect();
        Rule { nodata, needs_all: true, ..Rule::default() }.mark(states, window, part, stored);
    }
}

impl Rule<'_> {
    fn has_numbers(&self) -> bool {
        self.nodata.iter().chain(&self.valid_range).any(Option::is_some) || !self.others.is_empty()
    }

    fn mark(&self, states: &mut [u8], window: &Window, part: &Window, stored: Stored) {
        for_type!(stored.data_type, T => vectorised(
            #[inline(always)]
            || self.mark_as::<T>(states, window, part, stored)
        ));
    }

    #[inline(always)]
    fn mark_as<T: Value>(&self, states: &mut [u8], window: &Window, part: &Window, stored: Stored) {
        let own = |number: &Number| stored.data_type.holds(*number).then(|| number.to::<T>());
        let nodata: SmallVec<[_; 4]> = self.nodata.iter().map(|it| own(it.as_ref()?)).collect();
        let others: SmallVec<[T; 2]> = self.others.iter().filter_map(own).collect();
        // A bound is rounded as the file's floats are, so that it is itself valid.
        let bound = |side: usize, open: f64| {
            let bound = self.valid_range[side];
            bound.map_or(open, |bound| own(&bound).map_or(bound.to_f64(), T::to_f64))
        };
        let range = bound(0, f64::NEG_INFINITY)..=bound(1, f64::INFINITY);
        let values = bytemuck::cast_slice::<_, T>(stored.values);
        let mut flags = vec![0u8; part.len(X)];
        for (to, from) in window.spans(part).zip(stored.window.spans(part)) {
            // Bit 0: some band is nodata. Bit 1: some band is not. Bit 2: some band is otherwise
            // missing.
            flags.fill(0);
            for (plane, nodata) in values.chunks_exact(stored.window.volume()).zip(&nodata) {
                let row = &plane[from.clone()];
                let (nodata, has_nodata) = (nodata.unwrap_or_default(), nodata.is_some());
                for (flag, &value) in flags.iter_mut().zip(row) {
                    *flag |= if has_nodata & (value == nodata) { 1 } else { 2 }
                        | u8::from(value.is_nan()) << 2;
                }
                for &other in &others {
                    for (flag, &value) in flags.iter_mut().zip(row) {
                        *flag |= u8::from(value == other) << 2;
                    }
                }
                if self.valid_range != [None; 2] {
                    for (flag, value) in flags.iter_mut().zip(row) {
                        *flag |= u8::from(!range.contains(&value.to_f64())) << 2;
                    }
                }
            }
            for (state, &flag) in states[to].iter_mut().zip(&flags) {
                let is_valid = (flag == 2) | (self.needs_all & (flag == 3));
                *state = (*state).min(INVALID + u8::from(is_valid));
            }
        }
    }
}
