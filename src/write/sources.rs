//! Finds the window of a grid that a sample is, by the file and the place that its `meta` names.

use std::array::from_fn;
use std::collections::HashMap;

use smallvec::SmallVec;

use crate::dataset::Dataset;
use crate::error::Result;
use crate::loader::Meta;
use crate::sampler::Sampler;

/// The placements of each file of a dataset.
pub(super) struct Sources(HashMap<String, SmallVec<[usize; 1]>>);

impl Sources {
    pub(super) fn new(dataset: &Dataset) -> Self {
        let mut placements = HashMap::<_, SmallVec<_>>::new();
        for (number, placement) in dataset.placements().iter().enumerate() {
            let source = dataset.asset(placement).address().to_string();
            placements.entry(source).or_default().push(number);
        }
        Self(placements)
    }

    /// It goes by the sample's place, as its index depends on the order and on the scenes loaded.
    pub(super) fn window_of(&self, sampler: &Sampler, meta: &Meta) -> Result<Option<u64>> {
        let dataset = sampler.dataset();
        for &number in self.0.get(&meta.source).into_iter().flatten() {
            let placement = &dataset.placements()[number];
            if dataset.scene(placement).time.map(|time| time.to_string()) != meta.time
                || (meta.row.is_some() && meta.row != dataset.asset(placement).row)
            {
                continue;
            }
            let relative = sampler.space().windows(number)?.window;
            let position = from_fn(|axis| {
                meta.origin[axis]
                    .saturating_add(placement.window.start[axis] - relative.start[axis])
            });
            let found = sampler.tiling().and_then(|tiling| tiling.number(number, position));
            if found.is_some() && relative.shape().map(|side| side as usize) == meta.shape {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
