//! Turns down windows with too few valid pixels.

use std::sync::Arc;

use super::{Position, SampleSpace};
use crate::dataset::{Dataset, SampleWindows, Stack};
use crate::error::{Result, bail};
use crate::geometry::{Deformation, Region, Window};
use crate::read::{Mosaic, Reader, VALID};
use crate::survey::{Measure, Tally, reading_tile};

#[derive(Clone)]
pub(crate) struct Filter {
    pub share: f64,
    pub measure: Measure,
    tally: Arc<Tally>,
}

impl Filter {
    pub(super) fn new(dataset: &Dataset, share: f64, layers: &[String]) -> Result<Option<Self>> {
        if !(0.0..=1.0).contains(&share) {
            bail!(Config, "min_valid is {share}; give a share from 0 to 1");
        }
        let measure = Measure::valid(dataset, layers)?;
        (share > 0.0)
            .then(|| Ok(Self { share, tally: Tally::of(dataset, &measure)?, measure }))
            .transpose()
    }

    /// One for the footprint of a deformed anchor. It allows as many invalid pixels there as the
    /// anchor could show, wherever they lie.
    pub(crate) fn over_footprint(&self, deformation: &Deformation, anchor: &Window) -> Self {
        let invalid = (1.0 - self.share) * anchor.volume() as f64 * deformation.pixels_in_one();
        Self {
            share: 1.0 - invalid / deformation.footprint(anchor).volume() as f64,
            ..self.clone()
        }
    }

    /// Whether enough of the anchor is valid, and on enough dates of each stack. Of a padded
    /// window, only its `ground` can be.
    pub(super) fn passes(
        &self,
        space: &SampleSpace,
        reader: &mut Reader,
        (position, windows): (Position, &SampleWindows),
        ground: Option<&Region>,
    ) -> Result<bool> {
        let dataset = &space.dataset;
        let anchor = windows.anchor.shifted(position.start);
        let needed = self.needed(&anchor);
        let [invalid, mut valid] = match ground {
            Some(ground) => [anchor.volume() as u64 - ground.volume(), 0],
            None => self.surveyed(space, position.placement, windows, &anchor)?,
        };
        // Pixels are read only where the survey cannot tell. A stack counts as its mosaic here.
        if valid < needed && anchor.volume() as u64 - invalid >= needed {
            valid = 0;
            for part in tiles(dataset, &anchor)? {
                let worst =
                    reader.worst_states(windows.view(dataset), self.measure.layers(), &part)?;
                valid += count_valid(&worst, &part, ground);
            }
        }
        if valid < needed {
            return Ok(false);
        }
        let is_measured = |layer: &usize| self.measure.layers().contains(layer);
        for group in dataset.stacks().iter().filter(|it| it.layers.iter().any(is_measured)) {
            for stack in dataset.stacks_at((windows, position.start), group, usize::MAX) {
                let stack = stack?;
                let mut lacking = stack.needed();
                for date in 0..stack.len() {
                    if lacking > 0 && self.passes_date(reader, (&stack, date), &anchor, ground)? {
                        lacking -= 1;
                    }
                }
                if lacking > 0 {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether the files of one date of a stack have enough valid pixels in the anchor.
    pub(crate) fn passes_date(
        &self,
        reader: &mut Reader,
        (stack, date): (&Stack, usize),
        anchor: &Window,
        ground: Option<&Region>,
    ) -> Result<bool> {
        let view = stack.view;
        for (layer, assets) in stack.on(date).filter(|it| self.measure.layers().contains(&it.0)) {
            let mut valid = 0;
            for part in tiles(view.dataset, anchor)? {
                let mosaic = Mosaic::new(view, layer, &part, assets)?;
                valid += count_valid(reader.mosaic(view.dataset, &mosaic)?.1, &part, ground);
            }
            if valid < self.needed(anchor) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn needed(&self, anchor: &Window) -> u64 {
        (self.share * anchor.volume() as f64 - 1e-9).ceil() as u64
    }

    /// How many pixels of an anchor the survey knows to be invalid, and to be valid.
    fn surveyed(
        &self,
        space: &SampleSpace,
        placement: usize,
        windows: &SampleWindows,
        anchor: &Window,
    ) -> Result<[u64; 2]> {
        // The survey saw a mosaic, which is not what a whole file shows alone.
        if windows.is_solo != space.dataset.is_separate() {
            return Ok([0; 2]);
        }
        let is_alone = space.dataset.scene(&windows.placement).placements.len() == 1
            && windows.placement.ground.contains(anchor);
        let near = if is_alone { vec![placement] } else { space.near(placement, anchor)? };
        let each = near.into_iter().map(|it| self.tally.certain(it, space.placement(it), anchor));
        Ok(each.fold([0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]))
    }
}

/// The parts of an anchor that are read at a time.
fn tiles(dataset: &Dataset, anchor: &Window) -> Result<impl Iterator<Item = Window>> {
    Ok(anchor.tiles(reading_tile(dataset)?).map(|tile| tile.intersection(anchor)))
}

/// How many of a window's pixels are valid, and on `ground` if there is one.
fn count_valid(states: &[u8], window: &Window, ground: Option<&Region>) -> u64 {
    let count = |states: &[u8]| states.iter().filter(|&&state| state == VALID).count() as u64;
    let Some(ground) = ground.map(|ground| ground.clipped(window)) else { return count(states) };
    ground.windows().flat_map(|part| window.spans(&part)).map(|span| count(&states[span])).sum()
}
