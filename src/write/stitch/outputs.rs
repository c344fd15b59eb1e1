//! Puts a model's outputs for a sample back as the window was read, and checks their values.

use ndarray::{ArrayView, ArrayView4, ArrayViewD, Axis, Dimension, Zip};

use super::StitchOptions;
use crate::error::{Result, bail, error};
use crate::format::Element;
use crate::geometry::Index;
use crate::loader::Orientation;
use crate::runtime::vectorised;
use crate::write::blocks::with_four_axes;

/// If the outputs are one number or one vector for each sample, that of `sample` as one pixel.
pub(super) fn vector<T>(batch: ArrayViewD<'_, T>, sample: usize) -> Option<ArrayView4<'_, T>> {
    let mut view = Some(batch).filter(|it| it.ndim() <= 2 && !it.is_empty())?;
    view.index_axis_inplace(Axis(0), sample);
    while view.ndim() < 4 {
        view.insert_axis_inplace(Axis(view.ndim()));
    }
    view.into_dimensionality().ok()
}

/// Fails if a valid pixel has a value that the map could not hold. Where the input may be NaN
/// without a flag that says so, the outputs may be too.
pub(super) fn check<T: Element>(
    values: &ArrayView4<'_, T>,
    valid: Option<ArrayView4<'_, u8>>,
    options: &StitchOptions,
    may_be_nan: bool,
) -> Result<()> {
    let refuses_nan = !(options.allow_nan || may_be_nan);
    // Rounding brings a little more back into the range.
    let most = options.int8.map_or(f32::INFINITY, |range| range as f32 * 1.003);
    let is_bad = |value: T| {
        !T::TYPE.is_integer() & ((refuses_nan & value.is_nan()) | (value.to_f32().abs() > most))
    };
    let has_any = vectorised(
        #[inline(always)]
        || values.fold(false, |any, &value| any | is_bad(value)),
    );
    if !has_any {
        return Ok(());
    }
    let mut bad = Vec::new();
    match valid {
        Some(valid) => Zip::from(values).and_broadcast(valid).for_each(|&value, &flag| {
            bad.extend((flag != 0 && is_bad(value)).then(|| value.to_f32().abs()));
        }),
        None => bad.extend(values.iter().filter(|it| is_bad(**it)).map(|it| it.to_f32().abs())),
    }
    if bad.iter().any(|value| value.is_nan()) {
        bail!(
            Data,
            "the outputs hold NaN where the input is valid; mend the model, or set `allow_nan` to \
             give those pixels no value"
        );
    }
    match bad.into_iter().reduce(f32::max) {
        None => Ok(()),
        Some(largest) => bail!(
            Data,
            "the outputs reach {largest}, beyond the range of `int8`; set it higher than any does"
        ),
    }
}

/// One sample of a batch's array as band, z, y and x, without any margin around `sides`. Only
/// as much as the `widest` layer has can be a margin.
pub(super) fn restored<'a, T, D: Dimension>(
    name: &str,
    batch: ArrayView<'a, T, D>,
    (sample, orientation): (usize, Orientation),
    (sides, widest, has_depth): (Index, Index, bool),
) -> Result<ArrayView4<'a, T>> {
    let given = batch.shape().to_vec();
    let wrong = || {
        let sides = &sides[usize::from(!has_depth)..];
        error!(
            Config,
            "{name} have the shape {given:?}; give samples, then any bands, then the window's \
             {sides:?}, or set `output_scale` if the model changes the resolution"
        )
    };
    let batch = batch.into_dyn();
    if sample >= given.first().copied().unwrap_or(0) || given.len() > 4 + usize::from(has_depth) {
        return Err(wrong());
    }
    let mut view =
        with_four_axes(batch.index_axis_move(Axis(0), sample), has_depth).ok_or_else(wrong)?;
    if orientation.transposed {
        view.swap_axes(2, 3);
    }
    for axis in (0..3).filter(|&axis| orientation.flipped[axis]) {
        view.invert_axis(Axis(axis + 1));
    }
    for axis in 0..3 {
        let len = view.len_of(Axis(axis + 1));
        let side = sides[axis] as usize;
        if view.is_empty() || len < side || !(len - side).is_multiple_of(2) {
            return Err(wrong());
        }
        if len as i64 > widest[axis] {
            bail!(
                Config,
                "{name} have the shape {given:?}, but no layer's window is larger than {:?}; if \
                 the model upsamples, set `output_scale`, and \
                 if it adds a margin, cut that off",
                &widest[usize::from(!has_depth)..]
            );
        }
        view.slice_axis_inplace(Axis(axis + 1), ((len - side) / 2..(len + side) / 2).into());
    }
    Ok(view)
}
