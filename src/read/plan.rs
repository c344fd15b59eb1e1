//! Which files fill a window of one layer, and how.

use std::sync::Arc;

use smallvec::SmallVec;

use super::places::ToSource;
use super::warp::{self, Tile};
use crate::dataset::{Asset, BandGroup, Kind, Opened, Resampling, Source, Translation, View};
use crate::error::Result;
use crate::geometry::{Affine, Copies, Grid, Region, Window, X, Y, aligned_copies, repeated};
use crate::storage::Address;

/// The side of the pixel that stands for a point, in those of its scene.
const POINT_SIZE: f64 = 1e-3;

/// A window of a raster layer at one date.
pub(crate) struct Mosaic {
    pub layer: usize,
    pub window: Window,
    /// From the scene's grid to that of `window`.
    pub to_source: ToSource,
    /// From the top down.
    pub(super) assets: Vec<AssetRead>,
    /// Whether every value is sure to be written.
    pub(super) is_full: bool,
    /// Whether reading it takes the states of its pixels, even if the caller does not.
    pub(super) needs_states: bool,
    /// For overlapping masks that belong to one image each, the mosaic of those images.
    pub(super) images: Option<Box<Mosaic>>,
    /// Whether a pixel that one of its files covers can be invalid.
    pub(super) may_be_invalid: bool,
    /// The bands of the top file; volumes may have fewer than their layer.
    pub bands: usize,
}

/// One asset's share of a mosaic.
pub(super) struct AssetRead {
    pub part: Window,
    pub is_overlapped: bool,
    /// Whether it is needed only where the assets above it turn out to be invalid.
    is_hidden: bool,
    pub sources: SmallVec<[SourceRead; 1]>,
    pub quality: Option<Box<SourceRead>>,
    /// The asset of the first image layer that it is, or whose own mask it is.
    pub image: Option<u32>,
}

pub(super) struct SourceRead {
    pub opened: Arc<Opened>,
    pub step: u32,
    pub route: Route,
}

pub(super) enum Route {
    /// The pixels that the file has, each with what to subtract for its own.
    Aligned(Copies),
    Warped {
        method: Resampling,
        tiles: Vec<Tile>,
        /// The columns after which the file repeats, if it goes round the Earth.
        turn: Option<i64>,
    },
}

impl SourceRead {
    /// `size` is that of a value once it is read.
    fn new(
        source: &Source,
        grid: &Grid,
        part: &Window,
        method: Resampling,
        size: usize,
    ) -> Result<Self> {
        let opened = source.opened().clone();
        let own = source.read_grid();
        let extent = Window::of_shape(opened.values.raster.header.shape);
        let route = match aligned_copies(&own, &extent, grid, part) {
            Some(copies) if !copies.is_empty() => Route::Aligned(copies),
            _ => {
                let max_pixels = warp::source_pixels(opened.values.bands.len() * size);
                let tiles = warp::tiles(grid, part, &own, &extent, method, max_pixels)
                    .map_err(|error| error.at(source.address()))?;
                Route::Warped { method, tiles, turn: own.goes_round(&extent) }
            }
        };
        Ok(Self { opened, step: source.step, route })
    }

    pub(super) fn fills(&self, part: &Window) -> bool {
        let Route::Aligned(copies) = &self.route else { return false };
        copies.iter().map(|(_, held)| held.volume()).sum::<usize>() == part.volume()
    }

    /// Whether its invalid pixels have to be found, given whether the caller wants to know them.
    pub(super) fn needs_states(&self, are_wanted: bool) -> bool {
        are_wanted
            || matches!(self.route, Route::Warped { method, .. } if method != Resampling::Nearest)
    }

    fn for_each_read(&self, states_are_wanted: bool, visit: &mut impl FnMut(&BandGroup, &Window)) {
        let groups = if self.needs_states(states_are_wanted) { 2 } else { 1 };
        let mut read = |window: &Window| {
            self.opened.band_groups().take(groups).for_each(|band_group| {
                visit(band_group, &band_group.raster.header.at_step(self.step, window))
            })
        };
        match &self.route {
            Route::Aligned(copies) => {
                copies.iter().for_each(|(shift, held)| read(&held.relative_to(*shift)))
            }
            Route::Warped { tiles, turn, .. } => tiles
                .iter()
                .flat_map(|tile| repeated(&self.extent(), *turn, &tile.source))
                .for_each(|(shift, held)| read(&held.relative_to(shift))),
        }
    }

    pub(super) fn extent(&self) -> Window {
        Window::of_shape(self.opened.values.raster.header.shape)
    }
}

impl Mosaic {
    /// Plans a window of all that a layer shows.
    pub(crate) fn of_layer(view: View, layer: usize, window: &Window) -> Result<Self> {
        Self::new(view, layer, window, &view.assets(layer, window)?)
    }

    pub(crate) fn new(
        view: View,
        layer: usize,
        window: &Window,
        assets: &[&Asset],
    ) -> Result<Self> {
        Self::resampled_by(view.dataset.layers()[layer].resampling, view, layer, window, assets)
    }

    /// Whether a point would not get the pixel under it from each of its files.
    pub(crate) fn misses_points(&self, view: View) -> bool {
        let asked = view.dataset.layers()[self.layer].options.resampling;
        let mut sources = self.assets.iter().flat_map(|asset| &asset.sources);
        asked.is_none_or(|method| method == Resampling::Nearest)
            && sources.any(|source| matches!(source.route, Route::Warped { .. }))
    }

    /// Plans a window of one pixel that takes each file's value at a point in it.
    pub(crate) fn at_point(
        view: View,
        layer: usize,
        (window, point): (&Window, [f32; 2]),
        assets: &[&Asset],
    ) -> Result<Self> {
        let corner = [window.start[X] as f64, window.start[Y] as f64];
        let to_point = Affine::translation([0, 1].map(|at| corner[at] + f64::from(point[at])))
            .after(&Affine::scaling([POINT_SIZE; 2]))
            .after(&Affine::translation(corner.map(|at| -at - 0.5)));
        let grid = &Grid { affine: view.grid.affine.after(&to_point), ..view.grid.clone() };
        Self::resampled_by(Resampling::Nearest, View { grid, ..view }, layer, window, assets)
    }

    fn resampled_by(
        method: Resampling,
        view: View,
        layer: usize,
        window: &Window,
        assets: &[&Asset],
    ) -> Result<Self> {
        let View { dataset, grid, .. } = view;
        let format = dataset.formats()?[layer];
        let open = &dataset.layers()[layer];
        let mut mosaic = Self {
            layer,
            window: *window,
            to_source: ToSource::SAME,
            assets: Vec::with_capacity(assets.len().min(4)),
            is_full: true,
            needs_states: format.translation != Translation::None,
            images: None,
            may_be_invalid: format.may_be_invalid,
            bands: format.bands,
        };
        let mut covered = Region::default();
        for asset in assets {
            let footprint = view.footprint(asset, window)?;
            if footprint.is_empty() {
                continue;
            }
            let part = footprint.hull();
            let sources = asset.sources.iter().map(|source| {
                SourceRead::new(source, grid, &part, method, format.data_type.size())
            });
            let sources: SmallVec<[SourceRead; 1]> = sources.collect::<Result<_>>()?;
            let quality = asset.quality.as_ref().map(|source| {
                SourceRead::new(source, grid, &part, Resampling::Nearest, size_of::<u64>())
                    .map(Box::new)
            });
            let bands = format.bands_from(asset.bands());
            if mosaic.assets.is_empty() {
                mosaic.bands = bands;
            }
            if bands != mosaic.bands {
                continue;
            }
            mosaic.is_full &= sources.iter().all(|source| source.fills(&part));
            let is_overlapped =
                mosaic.assets.iter().any(|above| !above.part.intersection(&part).is_empty());
            let is_hidden = is_overlapped && footprint.without(&covered).is_empty();
            covered = covered.union(&footprint);
            mosaic.assets.push(AssetRead {
                part,
                is_overlapped,
                is_hidden,
                sources,
                quality: quality.transpose()?,
                image: asset.namesake,
            });
            mosaic.needs_states |= is_overlapped;
        }
        mosaic.is_full &= covered.volume() == window.volume() as u64;
        if open.kind == Kind::Mask
            && !dataset.primary().is_stack()
            && mosaic.assets.iter().any(|asset| asset.is_overlapped)
            && mosaic.assets.iter().any(|asset| asset.image.is_some())
        {
            mosaic.images = Some(Box::new(Self::of_layer(view, dataset.primary_number(), window)?));
        }
        Ok(mosaic)
    }

    /// Whether all its pixels are sure to be valid.
    pub(crate) fn is_all_valid(&self) -> bool {
        self.is_full && !self.may_be_invalid
    }

    /// Whether reading is the only way to tell where one of its assets is valid.
    pub(super) fn must_read(&self, asset: &AssetRead) -> bool {
        self.may_be_invalid || !asset.sources.iter().all(|source| source.fills(&asset.part))
    }

    /// The addresses of its files, from the top down.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Address> {
        let sources = self.assets.iter().flat_map(|asset| &asset.sources);
        sources.map(|source| &source.opened.values.raster.address)
    }

    /// Calls `visit` with each window of each file that reading it is sure to need.
    pub(super) fn for_each_read(
        &self,
        states_are_wanted: bool,
        visit: &mut impl FnMut(&BandGroup, &Window),
    ) {
        let are_wanted = states_are_wanted || self.needs_states;
        let mut read = |asset: &AssetRead| {
            let quality = asset.quality.as_deref().filter(|_| are_wanted);
            let reads = asset.sources.iter().chain(quality);
            reads.for_each(|read| read.for_each_read(are_wanted, visit));
        };
        self.assets.iter().filter(|asset| !asset.is_hidden).for_each(&mut read);
        if let Some(images) = &self.images {
            let shown = images.assets.iter().filter(|asset| !asset.is_hidden);
            shown.filter(|asset| images.must_read(asset)).for_each(read);
        }
    }

    /// About how much memory the plan for one asset of so many files holds.
    pub(crate) fn usual_bytes(files: usize) -> usize {
        size_of::<Self>() + size_of::<AssetRead>() + files * size_of::<SourceRead>()
    }

    /// About how much memory the plan holds.
    pub(super) fn bytes(&self) -> usize {
        let fetch = |fetch: &SourceRead| match &fetch.route {
            Route::Aligned(_) => size_of::<SourceRead>(),
            Route::Warped { tiles, .. } => {
                size_of::<SourceRead>() + tiles.capacity() * size_of::<Tile>()
            }
        };
        let fetches = self
            .assets
            .iter()
            .flat_map(|asset| asset.sources.iter().chain(asset.quality.as_deref()));
        size_of::<Self>()
            + self.assets.capacity() * size_of::<AssetRead>()
            + fetches.map(fetch).sum::<usize>()
            + self.images.as_ref().map_or(0, |images| images.bytes())
    }
}
