//! How a TIFF chip states which pixels are missing: by nodata, or else by a mask.

use super::bands::Bands;
use super::chip::Chip;
use crate::format::{Number, Value, for_type};

/// The chip's values, with one nodata value in place of all that its files call missing.
pub(super) fn with_one_nodata(chip: &Chip, bands: &mut Bands, count: usize) -> Vec<u64> {
    let data_type = chip.tensor.data_type();
    let marks = || bands.each.iter().filter_map(|band| band.marks.as_ref());
    bands.nodata = bands.nodata.or_else(|| marks().find_map(|marks| marks.example(data_type)));
    // Words keep the values aligned.
    let mut words = vec![0u64; chip.bytes.len().div_ceil(8)];
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..chip.bytes.len()];
    bytes.copy_from_slice(chip.bytes);
    for (plane, band) in bytes.chunks_exact_mut(chip.bytes.len() / count).zip(&bands.each) {
        let marks = band.marks.as_ref().filter(|marks| !marks.are_only(bands.nodata));
        if let Some((marks, nodata)) = marks.zip(bands.nodata) {
            marks.replace(data_type, plane, nodata);
        }
    }
    words
}

/// The chip's mask, if nodata does not mark all that `valid` calls missing.
///
/// A file has one mask, and a stack has flags for each date. So a stack gets nodata in `words`, or
/// if it has none, a mask of the pixels that every date has.
pub(super) fn mask(chip: &Chip, bands: &Bands, valid: &[u8], words: &mut [u64]) -> Option<Vec<u8>> {
    if !valid.contains(&0) {
        return None;
    }
    let pixels: usize = chip.shape().iter().rev().take(2).product();
    let dates = valid.len() / pixels;
    let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(words)[..chip.bytes.len()];
    let mut mask = vec![u8::MAX; pixels];
    let mut is_needed = false;
    for_type!(chip.tensor.data_type(), T => {
        let [nodata, no_label] = [bands.nodata, bands.no_label].map(|it| it.map(Number::to::<T>));
        let is_nodata = |value: &T| nodata.is_some_and(|it| it == *value || (it.is_nan() && value.is_nan()));
        let each_date = bytes.chunks_exact_mut(chip.bytes.len() / dates);
        for (values, valid) in each_date.zip(valid.chunks_exact(pixels)) {
            let values = bytemuck::cast_slice_mut::<_, T>(values);
            for at in (0..pixels).filter(|&at| valid[at] == 0) {
                let own = || values[at..].iter().step_by(pixels);
                let is_marked = own().any(is_nodata);
                // Nodata may have been remapped to a class.
                if !is_marked && no_label.is_some_and(|it| !own().any(|value| *value == it)) {
                    continue;
                }
                mask[at] = 0;
                match nodata {
                    _ if is_marked => {}
                    Some(nodata) if dates > 1 => {
                        values[at..].iter_mut().step_by(pixels).for_each(|value| *value = nodata);
                    }
                    _ => is_needed = true,
                }
            }
        }
    });
    is_needed.then_some(mask)
}
