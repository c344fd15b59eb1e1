//! The plan of a whole sample: every layer, at one position.

use super::Mosaic;
use crate::dataset::{Asset, Dataset, Placement, SampleShape, SampleWindows};
use crate::error::{Result, bail};
use crate::geometry::{Index, Region, Window};
use crate::runtime::Random;

pub(crate) struct Patch {
    pub placement: Placement,
    pub position: Index,
    pub sample_windows: SampleWindows,
    /// Layer by layer, and date by date in a stack. Only raster layers have any.
    pub mosaics: Vec<Mosaic>,
    /// What padded windows reach of other parts' ground, and so must not show.
    pub forbidden: Region,
}

impl Patch {
    /// A stack takes dates at random if there is a generator, and evenly spread if not, among
    /// those that are fit: `is_fit` gets the layer, the anchor, and the files of one date.
    pub(crate) fn new(
        dataset: &Dataset,
        shape: &SampleShape,
        placement: &Placement,
        position: Index,
        mut random: Option<&mut Random>,
        mut is_fit: impl FnMut(usize, &Window, &[&Asset]) -> Result<bool>,
    ) -> Result<Self> {
        let sample_windows = dataset.sample_windows(placement, shape)?;
        let mut mosaics = Vec::with_capacity(sample_windows.layers.len());
        for (number, layer) in
            dataset.layers().iter().enumerate().filter(|(_, layer)| !layer.assets().is_empty())
        {
            let window = sample_windows.layers[number].shifted(position);
            let Some(count) = layer.options.dates else {
                mosaics.push(Mosaic::of_layer(
                    dataset,
                    number,
                    placement,
                    &window,
                    sample_windows.is_solo,
                )?);
                continue;
            };
            let dates = stack_dates(dataset, placement, &sample_windows, number, position)?;
            let anchor = sample_windows.anchor.shifted(position);
            let is_fit = |date: usize| is_fit(number, &anchor, &dates[date]);
            for chosen in choose(count, dates.len(), random.as_deref_mut(), is_fit)? {
                mosaics.push(Mosaic::new(dataset, number, placement, &window, &dates[chosen])?);
            }
        }
        let hull = sample_windows.hull().shifted(position);
        let allowed = if sample_windows.guarded.contains(&sample_windows.hull()) {
            None
        } else {
            dataset.allowed(placement, &sample_windows, &hull)?
        };
        let forbidden =
            allowed.map_or_else(Region::default, |allowed| Region::from(hull).without(&allowed));
        Ok(Self { placement: *placement, position, sample_windows, mosaics, forbidden })
    }

    /// A layer's window on the scene's grid.
    pub(crate) fn window(&self, layer: usize) -> Window {
        self.sample_windows.layers[layer].shifted(self.position)
    }

    pub(crate) fn anchor(&self) -> Window {
        self.sample_windows.anchor.shifted(self.position)
    }

    pub(crate) fn mosaics_of(&self, layer: usize) -> impl Iterator<Item = &Mosaic> {
        self.mosaics.iter().filter(move |mosaic| mosaic.layer == layer)
    }
}

/// The files of each date that a stack can take at a position, in order of time.
pub(crate) fn stack_dates<'a>(
    dataset: &'a Dataset,
    placement: &Placement,
    sample_windows: &SampleWindows,
    layer: usize,
    position: Index,
) -> Result<Vec<Vec<&'a Asset>>> {
    let count = dataset.layers()[layer].options.dates.unwrap_or(1);
    let assets = dataset.visible(
        layer,
        placement,
        &sample_windows.layers[layer].shifted(position),
        sample_windows.is_solo,
    )?;
    let dates = dataset.cover_by_date(
        placement,
        &assets,
        &sample_windows.required[layer].shifted(position),
    )?;
    // Borders in another CRS can differ by a pixel from when the position was chosen.
    let mut volumes: Vec<u64> = dates.iter().map(|(_, cover)| cover.volume()).collect();
    volumes.sort_unstable();
    let Some(&least) = volumes.iter().rev().nth(count - 1) else {
        bail!(
            Data,
            "{}: has fewer than {count} dates there; lower `dates`",
            dataset.asset(placement).address()
        );
    };
    let covering = dates.into_iter().filter(|(_, cover)| cover.volume() >= least);
    Ok(covering
        .map(|(time, _)| assets.iter().copied().filter(|asset| asset.time == time).collect())
        .collect())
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
