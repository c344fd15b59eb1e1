//! The positions that windows of one size can take in a dataset.

use std::array::from_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::deformations::Deformations;
use super::places::Places;
use crate::dataset::{Dataset, DateAxis, Placement, SampleShape, SampleWindows};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Deformation, Grid, Index, Projection, Size, Window, X, Y, Z};

/// The windows of one size that a dataset or a part can give.
///
/// It is the only maker of a [`Position`], so no sampler can show ground outside its part.
#[derive(Clone, Debug)]
pub struct SampleSpace {
    pub(crate) dataset: Dataset,
    pub(crate) shape: SampleShape,
    pub(crate) deformations: Option<Deformations>,
    /// How many times each sample is read, each with its own random choices.
    pub(crate) views: usize,
    /// For each layer.
    pub(crate) dates: Arc<[DateAxis]>,
    pub(crate) places: Option<Arc<Places>>,
    id: u64,
}

/// Where a sample lies in a [`SampleSpace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub(crate) placement: usize,
    /// The first pixel of the anchor, on the grid of the placement's scene.
    pub(crate) start: Index,
    /// The seed of its deformations, if it has any.
    pub(super) deformation: Option<u64>,
    /// Its row in a list of places.
    pub(super) place: Option<u32>,
    pub(super) space: u64,
}

impl SampleSpace {
    /// Windows of `size` pixels, in each layer that has no size of its own.
    pub fn new(dataset: &Dataset, size: impl Into<Size>) -> Result<Self> {
        let space = Self::undated(dataset, size.into())?;
        Ok(Self { dates: dataset.date_axes()?.into(), ..space })
    }

    /// The caller is to fill in `dates`.
    pub(super) fn undated(dataset: &Dataset, size: Size) -> Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (shape, dates) = (SampleShape::new(dataset, &size, false)?, Arc::default());
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            dataset: dataset.clone(),
            shape,
            deformations: None,
            views: 1,
            dates,
            places: None,
            id,
        })
    }

    /// The path and the shape, as z, y and x, of each file of the first image layer.
    pub fn files(&self) -> impl Iterator<Item = (String, [i64; 3])> {
        let placements = self.dataset.placements().iter();
        placements.map(|it| (self.dataset.asset(it).address().to_string(), it.window.shape()))
    }

    /// The window that starts at a pixel of one of the [`files`](Self::files), if it has data in
    /// every layer and lies inside the part. `origin` is z, y and x.
    pub fn at(&self, file: usize, origin: [i64; 3]) -> Result<Option<Position>> {
        let Some(placement) = self.dataset.placements().get(file) else {
            bail!(Config, "there is no file {file}; number them from 0, as `files` gives them");
        };
        let windows = self.windows(file)?;
        let corner = placement.window.relative_to(windows.window.start).start;
        let start = from_fn(|axis| corner[axis] + origin[axis].clamp(-1 << 40, 1 << 40));
        let fitting = self.dataset.positions(&windows, &Window::new(start, [1; 3]))?;
        Ok((!fitting.is_empty()).then(|| self.position(file, start)))
    }

    /// The windows that are centred on a point and fit: one for each date, or for each
    /// separate file. The point is x and y, or longitude and latitude, in a CRS such as
    /// `"EPSG:4326"`. In a volume they start at the first slice.
    pub fn centred_on(&self, point: [f64; 2], crs: &str) -> Result<Vec<Position>> {
        if self.dataset.scenes()[0].grid.crs.is_none() || !point.iter().all(|at| at.is_finite()) {
            bail!(Data, "{point:?} is no place on georeferenced data; give pixels to `at`");
        }
        let plane = Grid::of_crs(Some(crs.parse()?));
        let mut found = indexmap::IndexSet::new();
        let near = self.dataset.repeats_around(&plane, &Bounds { min: point, max: point })?;
        let mut near = Vec::from_iter(near.into_iter().flatten().map(|&number| number as usize));
        near.sort_by_key(|&number| (self.placement(number).asset, number));
        for number in near {
            let placement = self.placement(number);
            let mut pixel = [point];
            let projection = Projection::new(&plane, self.dataset.grid(placement));
            projection.near(Bounds::of_window(&placement.window).centre()).apply(&mut pixel)?;
            let sides = self.windows(number)?.anchor.shape();
            let first = |at: f64, axis: usize| (at - (sides[axis] - 1) as f64 / 2.0).floor() as i64;
            let start = [placement.window.start[Z], first(pixel[0][1], Y), first(pixel[0][0], X)];
            if pixel[0].iter().all(|at| at.abs() < 1e12) {
                found.extend(self.owned(number, start)?);
            }
        }
        Ok(Vec::from_iter(found))
    }

    /// The caller has made sure that a window fits there.
    pub(crate) fn position(&self, placement: usize, start: Index) -> Position {
        Position { placement, start, deformation: None, place: None, space: self.id }
    }

    pub(super) fn has(&self, position: &Position) -> bool {
        position.space == self.id
    }

    pub(crate) fn placement(&self, number: usize) -> &Placement {
        &self.dataset.placements()[number]
    }

    pub(crate) fn windows(&self, placement: usize) -> Result<SampleWindows> {
        self.dataset.sample_windows(self.placement(placement), &self.shape)
    }

    /// The same, with the size and the date of the sample's place.
    pub(crate) fn windows_at(&self, position: Position) -> Result<SampleWindows> {
        let Some((places, row)) = self.place(position) else {
            return self.windows(position.placement);
        };
        let resized = places.sizes.get(row).map(|&size| self.shape.resized(size));
        let placement = self.placement(position.placement);
        let mut windows =
            self.dataset.sample_windows(placement, resized.as_ref().unwrap_or(&self.shape))?;
        windows.keep_to(places.times.get(row).copied().flatten());
        windows.point = self.point(position);
        Ok(windows)
    }

    /// Where in its pixel a sample lies, if it is a point of a list.
    pub(crate) fn point(&self, position: Position) -> Option<[f32; 2]> {
        self.place(position).and_then(|(places, row)| places.points.get(row).copied())
    }

    /// The list that a sample's place is in, and its row there.
    pub(crate) fn place(&self, position: Position) -> Option<(&Places, usize)> {
        Some((self.places.as_deref()?, position.place? as usize))
    }

    /// The nearest position at which layers that keep their resolution need no resampling.
    pub(super) fn in_step(&self, position: Position) -> Result<Position> {
        if self.dataset.layers().iter().any(|layer| layer.native.is_some()) {
            for start in
                self.dataset.starts_in_step(&self.windows(position.placement)?, position.start)?
            {
                if let Some(found) = self.owned(position.placement, start)? {
                    return Ok(found);
                }
            }
        }
        Ok(position)
    }

    /// How one view of a sample is deformed, as if it were at position 0.
    pub(crate) fn deformation(
        &self,
        windows: &SampleWindows,
        position: Position,
        view: usize,
    ) -> Option<Deformation> {
        Some(self.deformations.as_ref()?.draw(
            &self.dataset,
            windows,
            (position.deformation?, view),
        ))
    }

    /// The same for all its views.
    pub(super) fn deformations_of(
        &self,
        windows: &SampleWindows,
        position: Position,
    ) -> Vec<Deformation> {
        (0..self.views).filter_map(|view| self.deformation(windows, position, view)).collect()
    }

    /// The pixels of a sample's anchor.
    pub(crate) fn anchor(&self, position: Position) -> Result<Window> {
        Ok(self.windows(position.placement)?.anchor.shifted(position.start))
    }

    /// The placements of the same scene as `placement` whose files may meet a window there.
    pub(super) fn near(&self, placement: usize, window: &Window) -> Result<Vec<usize>> {
        let own = self.placement(placement);
        let scene = &self.dataset.scene(own).placements;
        if scene.len() == 1 {
            return Ok(vec![placement]);
        }
        let sets = self.dataset.repeats_near(self.dataset.grid(own), window)?.into_iter();
        let in_scene = sets.flat_map(|set| {
            let [start, end] =
                [scene.start, scene.end].map(|at| set.partition_point(|&it| (it as usize) < at));
            &set[start..end]
        });
        Ok(in_scene.map(|&number| number as usize).collect())
    }

    /// The position at `start` in a placement's scene, on the file that offers it, if any does.
    pub(super) fn owned(&self, placement: usize, start: Index) -> Result<Option<Position>> {
        let pixel = Window::new(start, [1; 3]);
        for other in self.near(placement, &pixel)? {
            if self.placement(other).window.contains(&pixel)
                && !self.dataset.own_positions(&self.windows(other)?, &pixel)?.is_empty()
            {
                return Ok(Some(self.position(other, start)));
            }
        }
        Ok(None)
    }
}
