//! Which window of a grid a sample is, and which others show the same ground.

use std::collections::BTreeSet;

use super::detection::pixels;
use crate::dataset::Placement;
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Projection, Region, Window};
use crate::loader::Meta;
use crate::sampler::{Sampler, Tiling};
use crate::write::sources::Sources;

/// The windows of a grid sampler, numbered in reading order.
pub(super) struct Windows {
    pub sampler: Sampler,
    sources: Sources,
}

/// Where a window lies.
pub(super) struct Place {
    pub placement: usize,
    pub scene: usize,
    pub window: Window,
    /// Its pixels that are not padding.
    pub ground: Region,
}

impl Windows {
    pub(super) fn new(sampler: &Sampler) -> Result<Self> {
        let (dataset, shape) = (sampler.dataset(), sampler.shape());
        if sampler.tiling().is_none() {
            bail!(Config, "only a grid's windows cover the ground; stitch those of a grid sampler");
        }
        if dataset.is_volume() {
            bail!(
                Config,
                "a layer of objects has no z axis; stitch the masks of a volume as a map"
            );
        }
        if shape.layers[dataset.primary_number()] != shape.size {
            bail!(
                Config,
                "layer `{}` has a size of its own, but boxes are in the pixels of the sampler's \
                 window; remove that size",
                dataset.primary().name
            );
        }
        Ok(Self { sampler: sampler.clone(), sources: Sources::new(dataset) })
    }

    fn tiling(&self) -> &Tiling {
        self.sampler.tiling().expect("`new` takes only a grid")
    }

    pub(super) fn number_of(&self, meta: &Meta) -> Result<u64> {
        if let Some(number) = self.sources.window_of(&self.sampler, meta)? {
            return Ok(number);
        }
        bail!(Config, "is not in the stitcher's grid; load it from the same sampler")
    }

    pub(super) fn place(&self, number: u64) -> Result<Place> {
        let (space, position) = (self.sampler.space(), self.tiling().get(number));
        Ok(Place {
            placement: position.placement,
            scene: space.placement(position.placement).scene as usize,
            window: space.windows(position.placement)?.window.shifted(position.start),
            ground: self.tiling().ground(number)?.unwrap_or(space.anchor(position)?.into()),
        })
    }

    /// The windows that overlap or touch one and show the same objects, in any scene.
    pub(super) fn around(&self, place: &Place) -> Result<BTreeSet<u64>> {
        let dataset = self.sampler.dataset();
        let own = &dataset.placements()[place.placement];
        let is_alike = |other: &Placement| dataset.showing(other) == dataset.showing(own);
        let reach = Bounds::of_window(&place.window).grown(0.5);
        // A window of another scene may reach this far beyond its files.
        let [_, height, width] = place.window.shape();
        let near = place.window.grown([0, height, width]);
        let others = dataset.placements_near(dataset.grid(own), &near)?;
        let mut searched = BTreeSet::new();
        let mut found = BTreeSet::new();
        for (number, other) in [(place.placement, own)].into_iter().chain(others) {
            let group = (other.scene, self.sampler.shape().follows_files().then_some(number));
            if !is_alike(other) || !searched.insert(group) {
                continue;
            }
            let reach = match other.scene == own.scene {
                true => Some(reach),
                false => Projection::new(dataset.grid(own), dataset.grid(other))
                    .near(Bounds::of_window(&other.window).centre())
                    .bounds(&reach)?,
            };
            if let Some(reach) = reach {
                found.extend(self.tiling().numbers_meeting(number, &pixels(reach))?);
            }
        }
        let placement_of = |number| &dataset.placements()[self.tiling().get(number).placement];
        found.retain(|&number| is_alike(placement_of(number)));
        Ok(found)
    }
}
