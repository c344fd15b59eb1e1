//! Which files fill a window of one layer, and how.

use std::sync::Arc;

use smallvec::SmallVec;

use super::warp::{self, Tile};
use crate::dataset::{Asset, BandGroup, Dataset, Marker, Opened, Resampling, Source, View};
use crate::error::Result;
use crate::format::UNSCALED;
use crate::geometry::{Copies, Grid, Region, Window, aligned_copies, repeated};
use crate::parse::period::Period;

/// A window of a raster layer at one date.
pub(crate) struct Mosaic {
    pub layer: usize,
    pub window: Window,
    /// From the top down.
    pub(super) assets: Vec<AssetRead>,
    /// Whether every value is sure to be written.
    pub(super) is_full: bool,
    pub time: Option<Period>,
    /// The scale and offset of each band of the top file, if it has any.
    scaling: Vec<[f64; 2]>,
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
    /// The factor and the term that bring each band to the top file's scale and offset, if those
    /// are not its own.
    pub rescaling: Box<[[f64; 2]]>,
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
        let marker = match &self.opened.marker {
            Some(Marker::BandGroup(band_group)) if self.needs_states(states_are_wanted) => {
                Some(&**band_group)
            }
            _ => None,
        };
        let mut read = |window: &Window| {
            [&self.opened.values].into_iter().chain(marker).for_each(|band_group| {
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

/// The scale and offset of each band, if the asset has any.
fn scaling_of(asset: &Asset) -> Vec<[f64; 2]> {
    let each = asset.sources.iter().flat_map(|source| &source.opened().scaling);
    let all = Vec::from_iter(each.copied());
    if all.iter().all(|scaling| *scaling == UNSCALED) { Vec::new() } else { all }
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
        let View { dataset, grid, .. } = view;
        let format = dataset.formats()?[layer];
        let method = dataset.layers()[layer].resampling;
        let mut mosaic = Self {
            layer,
            window: *window,
            assets: Vec::new(),
            is_full: true,
            time: None,
            scaling: Vec::new(),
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
            if mosaic.assets.is_empty() {
                (mosaic.time, mosaic.bands) = (asset.time, asset.bands());
                mosaic.scaling = scaling_of(asset);
            }
            if asset.bands() != mosaic.bands {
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
                rescaling: mosaic.rescaling(dataset, asset),
            });
        }
        mosaic.is_full &= covered.volume() == window.volume() as u64;
        Ok(mosaic)
    }

    /// One window may show products that store the same reflectance as different numbers.
    fn rescaling(&self, dataset: &Dataset, asset: &Asset) -> Box<[[f64; 2]]> {
        if self.assets.is_empty() || !dataset.layers()[self.layer].options.offset.is_empty() {
            return Box::default();
        }
        let own = scaling_of(asset);
        let pairs = own.iter().zip(&self.scaling).filter(|_| own != self.scaling);
        pairs.map(|(own, top)| [own[0] / top[0], (own[1] - top[1]) / top[0]]).collect()
    }

    /// The scale and offset of a band: the layer's, or else those of the top file.
    pub(crate) fn scaling(&self, dataset: &Dataset, band: usize) -> [f64; 2] {
        let options = &dataset.layers()[self.layer].options;
        let [scale, offset] = self.scaling.get(band).copied().unwrap_or([1.0, 0.0]);
        [(&options.scale, scale), (&options.offset, offset)]
            .map(|(given, own)| given.get(band).or(given.first()).copied().unwrap_or(own))
    }

    pub(super) fn has_overlaps(&self) -> bool {
        self.assets.iter().any(|asset| asset.is_overlapped)
    }

    /// Calls `visit` with each window of each file that reading it is sure to need.
    pub(super) fn for_each_read(
        &self,
        states_are_wanted: bool,
        visit: &mut impl FnMut(&BandGroup, &Window),
    ) {
        let are_wanted = states_are_wanted || self.has_overlaps();
        for asset in self.assets.iter().filter(|asset| !asset.is_hidden) {
            let quality = asset.quality.as_deref().filter(|_| are_wanted);
            let reads = asset.sources.iter().chain(quality);
            reads.for_each(|read| read.for_each_read(are_wanted, visit));
        }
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
    }
}
