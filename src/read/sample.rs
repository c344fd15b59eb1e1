//! The plan of a whole sample: every layer, at one position.

use std::borrow::Cow;

use super::steps::{Chooser, Step, Visit};
use super::{Mosaic, ToSource};
use crate::dataset::{Asset, Dataset, Rescale, SampleWindows, View};
use crate::error::Result;
use crate::geometry::{Deformation, Grid, Index, Region, Window};

pub(crate) struct SampleReads {
    pub position: Index,
    pub windows: SampleWindows,
    /// Layer by layer. Only raster layers have any.
    steps: Vec<Step>,
    /// One for each date that is read, unless the caller reads them its own way.
    pub mosaics: Vec<Mosaic>,
    /// What padded windows reach of other parts' ground, and so must not show.
    pub forbidden: Region,
    pub deformed: Option<Box<Deformed>>,
    /// The upright windows that a deformed sample reads.
    footprints: Option<Box<SampleWindows>>,
    rescaled: Vec<Rescaled>,
}

/// How a layer is rotated, scaled or bent.
pub(crate) struct Deformed {
    pub deformation: Deformation,
    /// That of the sample's own pixels, but for their displacement.
    grid: Grid,
}

/// A layer that keeps its own resolution.
struct Rescaled {
    layer: usize,
    rescale: Rescale,
    grid: Grid,
    /// The placement's file on that grid.
    extent: Window,
    deformed: Option<Deformed>,
}

impl Deformed {
    fn new(deformation: Deformation, upright: &Grid) -> Self {
        let affine = upright.affine.after(&deformation.affine());
        Self { deformation, grid: Grid { affine, ..upright.clone() } }
    }
}

impl SampleReads {
    /// A deformation comes with its footprints. Given `visit`, no mosaics are planned.
    pub(crate) fn new(
        dataset: &Dataset,
        (delivered, position): (SampleWindows, Index),
        deformation: Option<(Deformation, SampleWindows)>,
        mut chooser: Chooser,
        visit: Option<&mut Visit>,
    ) -> Result<Self> {
        let scene = dataset.grid(&delivered.placement);
        let (deformation, footprints) = deformation.unzip();
        let deformation = deformation.map(|deformation| deformation.shifted(position));
        let natives =
            dataset.layers().iter().enumerate().filter_map(|(at, it)| Some((at, it.native?)));
        let rescaled = natives.map(|(layer, native)| {
            let rescale = Rescale::new(&native, &delivered.layers[layer].shifted(position));
            let (grid, extent) =
                (rescale.grid(scene), rescale.touching(&delivered.placement.window));
            let deformed = deformation.map(|it| Deformed::new(rescale.deformation(&it), &grid));
            Rescaled { layer, rescale, grid, extent, deformed }
        });
        let mut reads = Self {
            position,
            steps: Vec::new(),
            mosaics: Vec::new(),
            forbidden: Region::default(),
            deformed: deformation.map(|deformation| Box::new(Deformed::new(deformation, scene))),
            footprints: footprints.map(Box::new),
            rescaled: rescaled.collect(),
            windows: delivered,
        };
        let windows = reads.footprints.as_deref().unwrap_or(&reads.windows);
        let hull = windows.hull().shifted(position);
        let is_padded = !windows.guarded.contains(&windows.hull());
        let allowed = if is_padded { dataset.allowed(windows, &hull)? } else { None };
        reads.forbidden = allowed.map(|it| Region::from(hull).without(&it)).unwrap_or_default();

        let mut mosaics =
            Vec::with_capacity(if visit.is_some() { 0 } else { windows.layers.len() });
        let plan = &mut |view: View, layer, assets: &[&Asset]| {
            mosaics.push(reads.mosaic(view, layer, assets)?);
            Ok(())
        };
        let steps = match visit {
            Some(visit) => chooser.steps(dataset, (windows, position), visit)?,
            None => chooser.steps(dataset, (windows, position), plan)?,
        };
        Ok(Self { steps, mosaics, ..reads })
    }

    fn mosaic(&self, at_date: View, layer: usize, assets: &[&Asset]) -> Result<Mosaic> {
        let (View { grid, extent, .. }, window) = self.upright(at_date.dataset, layer);
        let view = View { grid, extent, ..at_date };
        // What is forbidden is blanked on the upright grid.
        let deformed = self.deformed_of(layer).filter(|_| self.forbidden.is_empty());
        let own =
            deformed.map(|it| ToSource::own_grid(grid, &window, assets, it.deformation.has_depth));
        let Some((grid, to_source, window)) = own.transpose()?.flatten() else {
            let mosaic = Mosaic::new(view, layer, &window, assets)?;
            return match self.windows.point.filter(|_| mosaic.misses_points(view)) {
                Some(point) => Mosaic::at_point(view, layer, (&window, point), assets),
                None => Ok(mosaic),
            };
        };
        let view = View { grid: &grid, extent: &window, ..view };
        Ok(Mosaic { to_source, ..Mosaic::new(view, layer, &window, assets)? })
    }

    fn rescaled(&self, layer: usize) -> Option<&Rescaled> {
        self.rescaled.iter().find(|own| own.layer == layer)
    }

    /// From the scene's pixels to a layer's, if it keeps its own resolution.
    pub(crate) fn rescale(&self, layer: usize) -> Option<&Rescale> {
        self.rescaled(layer).map(|own| &own.rescale)
    }

    /// The pixels of a layer that meet a region of the scene.
    pub(crate) fn touching<'r>(&self, layer: usize, region: &'r Region) -> Cow<'r, Region> {
        self.rescale(layer)
            .map_or(Cow::Borrowed(region), |it| Cow::Owned(it.touching_region(region)))
    }

    /// Its deformation in a layer's pixels.
    pub(crate) fn deformed_of(&self, layer: usize) -> Option<&Deformed> {
        self.rescaled(layer).map_or(self.deformed.as_deref(), |own| own.deformed.as_ref())
    }

    /// The grid on which a layer is read before any deformation, and its window there.
    pub(crate) fn upright<'a>(&'a self, dataset: &'a Dataset, layer: usize) -> (View<'a>, Window) {
        let windows = self.footprints.as_deref().unwrap_or(&self.windows);
        let (view, window) = windows.layer(dataset, layer, self.position);
        let Some(Rescaled { rescale, grid, extent, deformed, .. }) = self.rescaled(layer) else {
            return (view, window);
        };
        let footprint = deformed.as_ref().map(|it| it.deformation.footprint(&rescale.window));
        (View { grid, extent, ..view }, footprint.unwrap_or(rescale.window))
    }

    /// The grid on which a layer is delivered, its files, and its window there.
    pub(crate) fn layer<'a>(&'a self, dataset: &'a Dataset, layer: usize) -> (View<'a>, Window) {
        let (mut view, mut window) = self.windows.layer(dataset, layer, self.position);
        if let Some(Rescaled { rescale, grid, extent, .. }) = self.rescaled(layer) {
            (view.grid, view.extent, window) = (grid, extent, rescale.window);
        }
        if let Some(Deformed { deformation, grid }) = self.deformed_of(layer) {
            (view.grid, view.deformation) = (grid, Some(deformation));
        }
        (view, window)
    }

    pub(crate) fn anchor(&self) -> Window {
        self.windows.anchor.shifted(self.position)
    }

    /// The smallest window around all layers'.
    pub(crate) fn hull(&self) -> Window {
        self.windows.hull().shifted(self.position)
    }

    /// One for each place along a raster layer's date axis.
    pub(crate) fn steps_of(&self, layer: usize) -> &[Step] {
        let [start, end] =
            [layer, layer + 1].map(|at| self.steps.partition_point(|it| it.layer < at));
        &self.steps[start..end]
    }

    /// Those of a step's dates.
    pub(crate) fn mosaics_of(&self, step: &Step) -> &[Mosaic] {
        self.mosaics.get(step.reads.clone()).unwrap_or_default()
    }

    /// About how much memory its steps hold.
    pub(crate) fn step_bytes(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
    }
}
