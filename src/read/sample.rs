//! The plan of a whole sample: every layer, at one position.

use super::Mosaic;
use crate::dataset::{Asset, Dataset, SampleWindows, View};
use crate::error::{Result, bail};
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
    /// those that are fit: `is_fit` gets the sample's windows, the layer and one date's files.
    pub(crate) fn new(
        dataset: &Dataset,
        windows: SampleWindows,
        position: Index,
        mut random: Option<&mut Random>,
        mut is_fit: impl FnMut(&SampleWindows, usize, &[&Asset]) -> Result<bool>,
    ) -> Result<Self> {
        let mut mosaics = Vec::with_capacity(windows.layers.len());
        let layers = dataset.layers().iter().enumerate();
        for (number, layer) in layers.filter(|(_, layer)| !layer.assets().is_empty()) {
            let (view, window) = windows.layer(dataset, number, position);
            let Some(count) = layer.dates.read else {
                mosaics.push(Mosaic::of_layer(view, number, &window)?);
                continue;
            };
            let dates = stack_dates(dataset, &windows, number, position)?;
            let is_fit = |date: usize| is_fit(&windows, number, &dates[date]);
            for chosen in choose(count, dates.len(), random.as_deref_mut(), is_fit)? {
                mosaics.push(Mosaic::new(view, number, &window, &dates[chosen])?);
            }
        }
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

/// The files of each date that a stack can read at a position, in order of time.
pub(crate) fn stack_dates<'a>(
    dataset: &'a Dataset,
    windows: &'a SampleWindows,
    layer: usize,
    position: Index,
) -> Result<Vec<Vec<&'a Asset>>> {
    let count = dataset.layers()[layer].dates.read.unwrap_or(1);
    let (view, window) = windows.layer(dataset, layer, position);
    let dates = view.by_date(layer, &window, &windows.required[layer].shifted(position))?;
    // Borders in another CRS can differ by a pixel from when the position was chosen.
    let mut volumes: Vec<u64> = dates.iter().map(|(_, cover)| cover.volume()).collect();
    volumes.sort_unstable();
    let Some(&least) = volumes.iter().rev().nth(count - 1) else {
        let file = dataset.asset(view.placement).address();
        bail!(Data, "{file}: has fewer than {count} dates there; lower `dates`");
    };
    Ok(dates.into_iter().filter(|(_, cover)| cover.volume() >= least).map(|date| date.0).collect())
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
    Ok((0..count)
        .filter_map(|step| fit.get((2 * step + 1) * fit.len() / (2 * count)).copied())
        .collect())
}
