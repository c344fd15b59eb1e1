//! Turns down windows with too few valid pixels.

use std::sync::Arc;

use super::Place;
use crate::dataset::{Asset, Dataset, Placement, SampleShape};
use crate::error::{Result, bail};
use crate::geometry::{Region, Window};
use crate::read::{Mosaic, Reader, VALID, stack_dates};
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

    /// Whether enough of the anchor is valid, and on enough dates of each stack. Of a padded
    /// window, only its `ground` can be.
    pub(super) fn passes(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        reader: &mut Reader,
        place: Place,
        ground: Option<&Region>,
    ) -> Result<bool> {
        if !self.has_enough(dataset, shape, reader, place, ground)? {
            return Ok(false);
        }
        let placement = &dataset.placements()[place.placement];
        for &layer in self.measure.layers() {
            let Some(mut lacking) = dataset.layers()[layer].options.dates else { continue };
            let sample_windows = dataset.sample_windows(placement, shape)?;
            let anchor = sample_windows.anchor.shifted(place.position);
            for assets in stack_dates(dataset, placement, &sample_windows, layer, place.position)? {
                if lacking > 0
                    && self.passes_date(
                        dataset,
                        reader,
                        layer,
                        placement,
                        (&anchor, ground),
                        &assets,
                    )?
                {
                    lacking -= 1;
                }
            }
            if lacking > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the files of one date of a stack have enough valid pixels in the anchor.
    pub(crate) fn passes_date(
        &self,
        dataset: &Dataset,
        reader: &mut Reader,
        layer: usize,
        placement: &Placement,
        (anchor, ground): (&Window, Option<&Region>),
        assets: &[&Asset],
    ) -> Result<bool> {
        if !self.measure.layers().contains(&layer) {
            return Ok(true);
        }
        let mut valid = 0;
        for part in anchor.tiles(reading_tile(dataset)?).map(|tile| tile.intersection(anchor)) {
            let mosaic = Mosaic::new(dataset, layer, placement, &part, assets)?;
            valid += count_valid(reader.mosaic(dataset, &mosaic)?.1, &part, ground);
        }
        Ok(valid >= self.needed(anchor))
    }

    fn needed(&self, anchor: &Window) -> u64 {
        (self.share * anchor.volume() as f64 - 1e-9).ceil() as u64
    }

    /// A stack counts as its mosaic here. Pixels are read only where the survey cannot tell.
    fn has_enough(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        reader: &mut Reader,
        place: Place,
        ground: Option<&Region>,
    ) -> Result<bool> {
        let placement = &dataset.placements()[place.placement];
        let sample_windows = dataset.sample_windows(placement, shape)?;
        let anchor = sample_windows.anchor.shifted(place.position);
        let all = anchor.volume() as u64;
        let mut certain = [0; 2];
        let needed = self.needed(&anchor);
        if let Some(ground) = ground {
            certain[0] = all - ground.volume();
        } else if sample_windows.is_solo == dataset.is_separate() {
            // The survey saw a mosaic, which is not what a whole file shows alone.
            let near = if placement.ground.contains(&anchor)
                && dataset.scene(placement).placements.len() == 1
            {
                vec![(place.placement, placement)]
            } else {
                dataset.placements_near(&dataset.scene(placement).grid, &anchor)?
            };
            for (number, other) in
                near.into_iter().filter(|(_, other)| other.scene == placement.scene)
            {
                let own = self.tally.certain(number, other, &anchor);
                certain = [certain[0] + own[0], certain[1] + own[1]];
            }
        }
        if certain[1] >= needed || all - certain[0] < needed {
            return Ok(certain[1] >= needed);
        }

        let mut valid = 0;
        for part in anchor.tiles(reading_tile(dataset)?).map(|tile| tile.intersection(&anchor)) {
            let mut worst = vec![VALID; part.volume()];
            for &layer in self.measure.layers() {
                let (_, states) = match dataset.layers()[layer].labels() {
                    Some(_) => reader.window(dataset, layer, placement, &part)?,
                    None => reader.mosaic(
                        dataset,
                        &Mosaic::of_layer(
                            dataset,
                            layer,
                            placement,
                            &part,
                            sample_windows.is_solo,
                        )?,
                    )?,
                };
                worst.iter_mut().zip(states).for_each(|(worst, &state)| *worst = state.min(*worst));
            }
            valid += count_valid(&worst, &part, ground);
        }
        Ok(valid >= needed)
    }
}

/// How many of a window's pixels are valid, and on `ground` if there is one.
fn count_valid(states: &[u8], window: &Window, ground: Option<&Region>) -> u64 {
    let count = |states: &[u8]| states.iter().filter(|&&state| state == VALID).count() as u64;
    let Some(ground) = ground.map(|ground| ground.clipped(window)) else { return count(states) };
    ground.windows().flat_map(|part| window.spans(&part)).map(|span| count(&states[span])).sum()
}
