//! The plan of a whole sample: every layer, at one position.

use super::Mosaic;
use crate::dataset::{Dataset, SampleWindows, Stack, View};
use crate::error::Result;
use crate::geometry::{Index, Region, Window};
use crate::runtime::Random;

pub(crate) struct SampleReads {
    pub position: Index,
    pub windows: SampleWindows,
    /// All that is read: layer by layer, and date by date in a stack. Only raster layers have any.
    pub mosaics: Vec<Mosaic>,
    /// What padded windows reach of other parts' ground, and so must not show.
    pub forbidden: Region,
}

impl SampleReads {
    /// A stack takes dates at random if there is a generator, and evenly spread if not, among
    /// those that are fit: `is_fit` gets the sample's windows, a stack and one of its dates.
    pub(crate) fn new(
        dataset: &Dataset,
        windows: SampleWindows,
        position: Index,
        mut random: Option<&mut Random>,
        mut is_fit: impl FnMut(&SampleWindows, &Stack, usize) -> Result<bool>,
    ) -> Result<Self> {
        let mut mosaics = Vec::with_capacity(windows.layers.len());
        let layers = dataset.layers().iter().enumerate();
        for (number, _) in layers.filter(|(_, it)| !it.assets().is_empty() && !it.is_stack()) {
            let (view, window) = windows.layer(dataset, number, position);
            mosaics.push(Mosaic::of_layer(view, number, &window)?);
        }
        for layers in dataset.stacks() {
            let stack = dataset.stack_at(&windows, layers, position)?;
            let is_fit = |date| is_fit(&windows, &stack, date);
            let depth = dataset.stack_depth(layers);
            let chosen = choose(depth, stack.len(), random.as_deref_mut(), is_fit)?;
            for (place, &layer) in layers.iter().enumerate() {
                let (view, window) = windows.layer(dataset, layer, position);
                for date in spread(dataset.stack_depth(&[layer]), &chosen) {
                    let assets = stack.on(date).nth(place).map_or(&[][..], |(_, assets)| assets);
                    mosaics.push(Mosaic::new(view, layer, &window, assets)?);
                }
            }
        }
        mosaics.sort_by_key(|mosaic| mosaic.layer);
        let hull = windows.hull().shifted(position);
        let is_padded = !windows.guarded.contains(&windows.hull());
        let allowed = if is_padded { dataset.allowed(&windows, &hull)? } else { None };
        let forbidden = allowed.map(|allowed| Region::from(hull).without(&allowed));
        Ok(Self { position, windows, mosaics, forbidden: forbidden.unwrap_or_default() })
    }

    /// A layer's grid and files, and its window there.
    pub(crate) fn layer<'a>(&'a self, dataset: &'a Dataset, layer: usize) -> (View<'a>, Window) {
        self.windows.layer(dataset, layer, self.position)
    }

    pub(crate) fn anchor(&self) -> Window {
        self.windows.anchor.shifted(self.position)
    }

    /// The smallest window around all layers'.
    pub(crate) fn hull(&self) -> Window {
        self.windows.hull().shifted(self.position)
    }

    /// The mosaic for each date that is read of a layer.
    pub(crate) fn mosaics_of(&self, layer: usize) -> impl Iterator<Item = &Mosaic> {
        self.mosaics.iter().filter(move |mosaic| mosaic.layer == layer)
    }
}

/// `count` of those in `0..among` that are fit, ascending. The sampler saw that there are enough.
fn choose(
    count: usize,
    among: usize,
    random: Option<&mut Random>,
    mut is_fit: impl FnMut(usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    let mut all = Vec::from_iter(0..among);
    let mut fit = Vec::new();
    let enough = random.map_or(among, |random| {
        random.shuffle(&mut all);
        count
    });
    for date in all {
        if fit.len() < enough && is_fit(date)? {
            fit.push(date);
        }
    }
    fit.sort_unstable();
    Ok(spread(count, &fit).collect())
}

/// `count` of the dates, evenly spread.
fn spread(count: usize, dates: &[usize]) -> impl Iterator<Item = usize> {
    (0..count)
        .filter_map(move |step| dates.get((2 * step + 1) * dates.len() / (2 * count)).copied())
}
