//! A part of a window on its way into a block.

use ndarray::{ArrayView, ArrayView4, ArrayViewMut, Axis, Dimension, s};

use crate::error::Result;
use crate::format::Element;
use crate::geometry::{Window, X, Y, Z};
use crate::runtime::Scratch;

/// The mask's value for a valid pixel.
pub(crate) const VALID: u8 = 255;

#[derive(Clone, Copy)]
pub(crate) struct Fragment<'a> {
    /// The pixels of `held`, one band after another.
    pub values: &'a [u8],
    /// A byte for each pixel of `held`, 0 where it is invalid.
    pub valid: Option<&'a [u8]>,
    pub bands: usize,
    pub held: Window,
    /// The pixels that are meant.
    pub part: Window,
    /// The window that it was cut from.
    pub frame: Window,
}

impl<'a> Fragment<'a> {
    pub(crate) fn whole(
        window: Window,
        bands: usize,
        values: &'a [u8],
        valid: Option<&'a [u8]>,
    ) -> Self {
        Self { values, valid, bands, held: window, part: window, frame: window }
    }

    pub(crate) fn cut(self, to: &Window) -> Self {
        Self { part: self.part.intersection(to), ..self }
    }

    /// The bytes in a value.
    pub(crate) fn size(&self) -> usize {
        self.values.len() / self.bands / self.held.volume()
    }

    /// Copies it into arrays that hold `window`. `valid` is empty if there is no mask to fill.
    pub(crate) fn copy_to(&self, window: &Window, values: &mut [u8], valid: &mut [u8]) {
        let size = self.size();
        let spans = || self.held.spans(&self.part).zip(window.spans(&self.part));
        let planes = self.values.chunks_exact(self.held.volume() * size);
        for (plane, out) in planes.zip(values.chunks_exact_mut(window.volume() * size)) {
            if self.held == *window && self.part == *window {
                out.copy_from_slice(plane);
                continue;
            }
            for (from, to) in spans() {
                out[to.start * size..to.end * size]
                    .copy_from_slice(&plane[from.start * size..from.end * size]);
            }
        }
        if !valid.is_empty() {
            for (from, to) in spans() {
                match self.valid {
                    Some(flags) => valid[to].copy_from_slice(&flags[from]),
                    None => valid[to].fill(VALID),
                }
            }
        }
    }
}

/// A caller's array as band, z, y and x, or `None` if it has too many or too few axes.
pub(crate) fn with_four_axes<T, D: Dimension>(
    view: ArrayView<'_, T, D>,
    is_volume: bool,
) -> Option<ArrayView4<'_, T>> {
    let mut view = view.into_dyn();
    if view.ndim() == 2 + usize::from(is_volume) {
        view.insert_axis_inplace(Axis(0));
    }
    if !is_volume && view.ndim() == 3 {
        view.insert_axis_inplace(Axis(1));
    }
    view.into_dimensionality()
        .ok()
        .filter(|view: &ArrayView4<'_, T>| is_volume || view.dim().1 == 1)
}

/// Cuts fragments from a caller's arrays, and copies them if those are not in C order.
#[derive(Default)]
pub(crate) struct Slicer {
    values: Scratch,
    valid: Scratch,
}

impl Slicer {
    /// The `part` of arrays that hold `frame`.
    pub(crate) fn cut<'a, T: Element>(
        &'a mut self,
        frame: Window,
        values: &ArrayView4<'a, T>,
        valid: Option<&ArrayView4<'a, u8>>,
        part: Window,
    ) -> Result<Fragment<'a>> {
        let bands = values.dim().0;
        if let (Some(values), flags @ (None | Some(Some(_)))) =
            (values.to_slice(), valid.map(ArrayView4::to_slice))
        {
            let values = bytemuck::cast_slice(values);
            return Ok(Fragment::whole(frame, bands, values, flags.flatten()).cut(&part));
        }
        let within = part.relative_to(frame.start);
        let values = bytemuck::cast_slice(packed(values, &within, &mut self.values)?);
        let valid = valid.map(|valid| packed(valid, &within, &mut self.valid)).transpose()?;
        Ok(Fragment { frame, ..Fragment::whole(part, bands, values, valid) })
    }
}

fn packed<'a, T: Element>(
    view: &ArrayView4<'_, T>,
    part: &Window,
    scratch: &'a mut Scratch,
) -> Result<&'a [T]> {
    let [z, y, x] = [Z, Y, X].map(|axis| part.start[axis] as usize..part.end[axis] as usize);
    let view = view.slice(s![.., z, y, x]);
    let out = scratch.values(view.len())?;
    if let Ok(mut out) = ArrayViewMut::from_shape(view.dim(), &mut *out) {
        out.assign(&view);
    }
    Ok(out)
}
