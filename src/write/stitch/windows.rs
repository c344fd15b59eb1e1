//! Tells which window of a grid a sample is, and puts its arrays back as they were read.

use std::array::from_fn;
use std::collections::HashMap;

use ndarray::{Array4, ArrayView, ArrayView4, Axis, Dimension, s};
use smallvec::SmallVec;

use super::plan::OutputPlan;
use crate::error::{Result, bail, error};
use crate::geometry::{Index, Window, X, Y, Z};
use crate::loader::{Meta, Orientation};
use crate::sampler::{Sampler, Tiling};
use crate::write::blocks::with_four_axes;

/// The windows of a grid sampler, numbered in reading order.
pub(super) struct Windows {
    pub sampler: Sampler,
    placements_by_source: HashMap<String, SmallVec<[usize; 1]>>,
}

impl Windows {
    pub(super) fn new(sampler: &Sampler) -> Result<Self> {
        if sampler.tiling().is_none() {
            bail!(Config, "random windows do not cover a map; stitch those of a grid sampler");
        }
        let dataset = sampler.dataset();
        let mut placements_by_source = HashMap::<_, SmallVec<_>>::new();
        for (number, placement) in dataset.placements().iter().enumerate() {
            let source = dataset.asset(placement).address().to_string();
            placements_by_source.entry(source).or_default().push(number);
        }
        Ok(Self { sampler: sampler.clone(), placements_by_source })
    }

    fn tiling(&self) -> &Tiling {
        self.sampler.tiling().expect("`new` takes only a grid")
    }

    pub(super) fn of_scene(&self, scene: usize) -> std::ops::Range<u64> {
        self.tiling().numbers(&self.sampler.dataset().scenes()[scene].placements)
    }

    pub(super) fn count_on(&self, map: &OutputPlan) -> u64 {
        let ranges = map.scenes.iter().map(|(scene, _)| self.of_scene(*scene));
        ranges.map(|numbers| numbers.end - numbers.start).sum()
    }

    /// The pixels of a map that each of its windows is to fill.
    pub(super) fn on_map(&self, map: &OutputPlan) -> impl Iterator<Item = Result<Window>> {
        map.scenes.iter().flat_map(move |&(scene, offset)| {
            self.of_scene(scene).map(move |number| Ok(self.get(number)?.1.shifted(offset)))
        })
    }

    /// A window's scene, and the pixels there that it is to fill.
    pub(super) fn get(&self, number: u64) -> Result<(usize, Window)> {
        let space = self.sampler.space();
        let position = self.tiling().get(number);
        Ok((space.placement(position.placement).scene as usize, space.anchor(position)?))
    }

    /// The sides of the widest window that any layer has around one.
    pub(super) fn widest(&self, number: u64) -> Result<Index> {
        let windows = self.sampler.space().windows(self.tiling().get(number).placement)?;
        Ok(windows.hull().hull(&windows.window).shape())
    }

    /// If a window is padded, flags that are 0 on its padding.
    pub(super) fn ground(&self, number: u64) -> Result<Option<Array4<u8>>> {
        let Some(ground) = self.tiling().ground(number)? else { return Ok(None) };
        let (_, anchor) = self.get(number)?;
        let mut flags = Array4::zeros((1, anchor.len(Z), anchor.len(Y), anchor.len(X)));
        for part in ground.windows().map(|part| part.relative_to(anchor.start)) {
            let [z, y, x] =
                [Z, Y, X].map(|axis| part.start[axis] as usize..part.end[axis] as usize);
            flags.slice_mut(s![.., z, y, x]).fill(1);
        }
        Ok(Some(flags))
    }

    /// It goes by the sample's place, as its index depends on the order and on the scenes loaded.
    pub(super) fn number_of(&self, meta: &Meta) -> Result<u64> {
        let dataset = self.sampler.dataset();
        for &number in self.placements_by_source.get(&meta.source).into_iter().flatten() {
            let placement = &dataset.placements()[number];
            if dataset.scene(placement).time.map(|time| time.to_string()) != meta.time
                || (meta.row.is_some() && meta.row != dataset.asset(placement).row)
            {
                continue;
            }
            let relative = self.sampler.space().windows(number)?.window;
            let position = from_fn(|axis| {
                meta.origin[axis]
                    .saturating_add(placement.window.start[axis] - relative.start[axis])
            });
            let found = self.tiling().number(number, position);
            if let Some(found) =
                found.filter(|_| relative.shape().map(|side| side as usize) == meta.shape)
            {
                return Ok(found);
            }
        }
        bail!(
            Config,
            "sample {} of {} is no window of the stitcher's grid; load it from the same sampler",
            meta.index,
            meta.source
        )
    }
}

/// One sample of a batch's array as band, z, y and x, without any margin around `anchor`. Only
/// as much as the `widest` layer has can be a margin.
pub(super) fn restored<'a, T, D: Dimension>(
    name: &str,
    batch: ArrayView<'a, T, D>,
    (sample, orientation): (usize, Orientation),
    (anchor, widest, has_depth): (&Window, Index, bool),
) -> Result<ArrayView4<'a, T>> {
    let given = batch.shape().to_vec();
    let wrong = || {
        let sides = &anchor.shape()[usize::from(!has_depth)..];
        error!(
            Config,
            "{name} have the shape {given:?}; give samples, then any bands, then the window's \
             {sides:?}"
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
        let side = anchor.len(axis);
        if view.is_empty() || len < side || (len - side) % 2 != 0 {
            return Err(wrong());
        }
        if len as i64 > widest[axis] {
            bail!(
                Config,
                "{name} have the shape {given:?}, but no layer's window is larger than {:?}; if \
                 the model upsamples, set the dataset's `resolution` to that of its outputs, and \
                 if it adds a margin, cut that off",
                &widest[usize::from(!has_depth)..]
            );
        }
        view.slice_axis_inplace(Axis(axis + 1), ((len - side) / 2..(len + side) / 2).into());
    }
    Ok(view)
}
