//! Tells which window of a grid a sample is, and where that lies on its map.

use std::collections::HashMap;
use std::sync::Arc;

use ndarray::{Array4, s};

use super::plan::OutputPlan;
use crate::error::{Result, bail};
use crate::geometry::{Index, Window, X, Y, Z};
use crate::loader::Meta;
use crate::sampler::{Lattice, Sampler, Tiling};
use crate::write::sources::Sources;

/// The windows of a grid sampler, numbered in reading order.
pub(super) struct Windows {
    pub sampler: Sampler,
    sources: Arc<Sources>,
}

impl Windows {
    pub(super) fn new(sampler: &Sampler) -> Result<Self> {
        if sampler.tiling().is_none() {
            bail!(Config, "random windows do not cover a map; stitch those of a grid sampler");
        }
        Ok(Self { sampler: sampler.clone(), sources: Arc::new(Sources::new(sampler.dataset())) })
    }

    pub(super) fn tiling(&self) -> &Tiling {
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
            let frame = move |number| Ok(map.frame(&self.get(number)?.1.shifted(offset)));
            self.of_scene(scene).map(frame)
        })
    }

    /// Far fewer boxes with the same pixels, if all windows are on this map.
    pub(super) fn spans_on(&self, map: &OutputPlan) -> impl Iterator<Item = Result<Window>> {
        let frame = frames_on(map);
        self.tiling().spans().map(move |span| span.map(|(scene, span)| frame(scene, &span)))
    }

    /// Those that reach into some pixels of such a map.
    pub(super) fn meeting(&self, map: &OutputPlan, area: &Window) -> Result<Self> {
        let frame = frames_on(map);
        let meets = |scene, window: &Window| !frame(scene, window).intersection(area).is_empty();
        self.with(self.tiling().meeting(meets)?)
    }

    /// The grid laid again, so that each window starts on a whole pixel of its map.
    pub(super) fn in_step_with(&self, maps: &[OutputPlan], step: Index) -> Result<Self> {
        let offsets = HashMap::<_, _>::from_iter(maps.iter().flat_map(|map| map.scenes.clone()));
        let origin = |scene| offsets.get(&scene).map_or([0; 3], |offset| offset.map(|it| -it));
        let laid = self.tiling().on_lattice(|scene| Lattice { origin: origin(scene), step })?;
        self.with(laid.of_scenes(|scene| offsets.contains_key(&scene)).measured()?)
    }

    fn with(&self, tiling: Tiling) -> Result<Self> {
        let Some(sampler) = self.sampler.with_tiling(tiling)? else {
            bail!(Config, "no window starts on a whole pixel of the map; set the sampler's `pad`");
        };
        Ok(Self { sampler, sources: self.sources.clone() })
    }

    /// The sides of each layer's window, and those of the sampler's.
    pub(super) fn sizes(&self) -> Vec<Index> {
        let shape = self.sampler.shape();
        [&shape.layers[..], &[shape.size]].concat()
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

    pub(super) fn number_of(&self, meta: &Meta) -> Result<u64> {
        if let Some(number) = self.sources.window_of(&self.sampler, meta)? {
            return Ok(number);
        }
        bail!(
            Config,
            "sample {} of {} is no window of the stitcher's grid; load it from the same sampler, \
             or with an output_scale from the stitcher's own",
            meta.index,
            meta.source
        )
    }
}

/// From a scene and a window on it to the pixels of the map.
fn frames_on(map: &OutputPlan) -> impl Fn(usize, &Window) -> Window {
    let offsets = HashMap::<_, _>::from_iter(map.scenes.iter().copied());
    move |scene, window| map.frame(&window.shifted(offsets[&scene]))
}
