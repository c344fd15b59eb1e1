//! The plan of a whole sample: every layer, at one position.

use super::{Mosaic, ToSource};
use crate::dataset::{Asset, Dataset, SampleWindows, Stack, View};
use crate::error::Result;
use crate::geometry::{Deformation, Grid, Index, Region, Window};
use crate::runtime::Random;

pub(crate) struct SampleReads {
    pub position: Index,
    pub windows: SampleWindows,
    /// All that is read: layer by layer, and date by date in a stack. Only raster layers have any.
    pub mosaics: Vec<Mosaic>,
    /// What padded windows reach of other parts' ground, and so must not show.
    pub forbidden: Region,
    pub deformed: Option<Box<Deformed>>,
}

/// What a rotated, scaled or bent sample has beside that.
pub(crate) struct Deformed {
    pub deformation: Deformation,
    /// The upright windows that are read.
    pub footprints: SampleWindows,
    /// That of the sample's own pixels, but for their displacement.
    grid: Grid,
}

impl SampleReads {
    /// A stack takes dates at random if there is a generator, and evenly spread if not, among
    /// those that are fit: `is_fit` gets the sample's windows, a stack and one of its dates. A
    /// deformation comes with its footprints.
    pub(crate) fn new(
        dataset: &Dataset,
        (delivered, position): (SampleWindows, Index),
        deformation: Option<(Deformation, SampleWindows)>,
        mut random: Option<&mut Random>,
        mut is_fit: impl FnMut(&SampleWindows, &Stack, usize) -> Result<bool>,
    ) -> Result<Self> {
        let deformed = deformation.map(|(deformation, footprints)| {
            let (deformation, scene) =
                (deformation.shifted(position), dataset.grid(&delivered.placement));
            let grid = Grid { affine: scene.affine.after(&deformation.affine()), ..scene.clone() };
            Box::new(Deformed { deformation, footprints, grid })
        });
        let windows = deformed.as_ref().map_or(&delivered, |deformed| &deformed.footprints);
        let hull = windows.hull().shifted(position);
        let is_padded = !windows.guarded.contains(&windows.hull());
        let allowed = if is_padded { dataset.allowed(windows, &hull)? } else { None };
        let forbidden = allowed.map(|it| Region::from(hull).without(&it)).unwrap_or_default();
        let plan = |view: View, layer, window: &Window, assets: &[&Asset]| {
            // What is forbidden is blanked on the scene's grid.
            let own = deformed.as_ref().filter(|_| forbidden.is_empty()).map(|deformed| {
                ToSource::own_grid(view.grid, window, assets, deformed.deformation.has_depth)
            });
            let Some((grid, to_source, window)) = own.transpose()?.flatten() else {
                return Mosaic::new(view, layer, window, assets);
            };
            let view = View { grid: &grid, extent: &window, ..view };
            Ok(Mosaic { to_source, ..Mosaic::new(view, layer, &window, assets)? })
        };
        let mut mosaics = Vec::with_capacity(windows.layers.len());
        let layers = dataset.layers().iter().enumerate();
        for (number, _) in layers.filter(|(_, it)| !it.assets().is_empty() && !it.is_stack()) {
            let (view, window) = windows.layer(dataset, number, position);
            mosaics.push(plan(view, number, &window, &view.assets(number, &window)?)?);
        }
        for layers in dataset.stacks() {
            let stack = dataset.stack_at(windows, layers, position)?;
            let is_fit = |date| is_fit(windows, &stack, date);
            let depth = dataset.stack_depth(layers);
            let chosen = choose(depth, stack.len(), random.as_deref_mut(), is_fit)?;
            for (place, &layer) in layers.iter().enumerate() {
                let (view, window) = windows.layer(dataset, layer, position);
                for date in spread(dataset.stack_depth(&[layer]), &chosen) {
                    let assets = stack.on(date).nth(place).map_or(&[][..], |(_, assets)| assets);
                    mosaics.push(plan(view, layer, &window, assets)?);
                }
            }
        }
        mosaics.sort_by_key(|mosaic| mosaic.layer);
        Ok(Self { position, windows: delivered, mosaics, forbidden, deformed })
    }

    /// The grid on which a layer is delivered, its files, and its window there.
    pub(crate) fn layer<'a>(&'a self, dataset: &'a Dataset, layer: usize) -> (View<'a>, Window) {
        let (view, window) = self.windows.layer(dataset, layer, self.position);
        let Some(Deformed { deformation, grid, .. }) = self.deformed.as_deref() else {
            return (view, window);
        };
        (View { grid, deformation: Some(deformation), ..view }, window)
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
