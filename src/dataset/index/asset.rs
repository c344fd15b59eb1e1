//! One acquisition of a raster layer, and the files that hold its bands.

use std::sync::Arc;

use crate::error::Result;
use crate::format::{Meaning, Number, Raster, StatedBand};
use crate::geometry::{Depth, Grid, Index, Region, Window, footprint};
use crate::parse::period::Period;
use crate::storage::{Address, FileVersion};

#[derive(Clone)]
pub(crate) struct Asset {
    /// In the order of their bands.
    pub sources: Box<[Source]>,
    pub quality: Option<Box<Source>>,
    /// The source whose grid is the asset's.
    pub(in crate::dataset) finest: usize,
    pub time: Option<Period>,
    /// When it was taken, if `time` is the day. Scenes of one day are one mosaic.
    pub hour: Option<u8>,
    /// Assets of different rows never meet. A row is one of the manifest's, or a file that has no
    /// place on Earth together with its partners.
    pub row: Option<u32>,
    /// The image that has the same name, as the first asset of its file in the first image layer.
    pub namesake: Option<u32>,
}

/// A file, and what is known of it before it is opened.
#[derive(Clone)]
pub(in crate::dataset) struct Listed {
    pub address: Address,
    pub version: Option<FileVersion>,
    /// The bands to take from it, as the user spelt them; none means all.
    pub bands: Vec<String>,
    /// The grid and shape that a catalogue gives. They serve only where the file has no place.
    pub location: Option<(Grid, Index)>,
    /// What a preset or a catalogue says of its bands.
    pub stated: Vec<StatedBand>,
}

/// Bands of one file.
#[derive(Clone)]
pub(crate) struct Source {
    pub(in crate::dataset) address: Address,
    pub grid: Grid,
    /// The nanometres in the unit named for a grid without a CRS, which is then in nanometres.
    pub grid_unit: Option<f64>,
    pub shape: Index,
    /// Its place on the file's time axis, or 0.
    pub step: u32,
    /// Whether the file or the user said where it lies, be it only in a space of its own.
    pub is_placed: bool,
    pub(in crate::dataset) opened: Arc<Opened>,
}

/// Bands that are decoded and cached together.
pub(crate) struct BandGroup {
    pub raster: Raster,
    /// From 0.
    pub bands: Vec<usize>,
}

/// What marks a source's invalid pixels with zeros, beside nodata.
pub(crate) enum Marker {
    /// One of the bands that are read anyway.
    Band(usize),
    BandGroup(Box<BandGroup>),
}

pub(crate) struct Opened {
    pub values: BandGroup,
    pub marker: Option<Marker>,
    pub nodata: Option<Number>,
    /// The scale and offset of each band that is read.
    pub scaling: Vec<[f64; 2]>,
    /// The pixels of the overview that is read, in those of the file.
    pub(in crate::dataset) overview: Option<Box<Grid>>,
}

impl Listed {
    pub(in crate::dataset) fn new(address: Address, version: Option<FileVersion>) -> Self {
        Self { address, version, bands: Vec::new(), location: None, stated: Vec::new() }
    }
}

impl Source {
    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn opened(&self) -> &Arc<Opened> {
        &self.opened
    }

    /// The grid of the pixels that are read.
    pub(crate) fn read_grid(&self) -> Grid {
        let Some(overview) = &self.opened().overview else { return self.grid.clone() };
        let Grid { affine, crs, depth } = &self.grid;
        let depth = Depth {
            origin: depth.apply(overview.depth.origin),
            step: depth.step * overview.depth.step,
        };
        Grid { affine: affine.after(&overview.affine), crs: crs.clone(), depth }
    }
}

impl Asset {
    pub(crate) fn main(&self) -> &Source {
        &self.sources[self.finest]
    }

    pub(crate) fn address(&self) -> &Address {
        self.main().address()
    }

    pub(crate) fn grid(&self) -> &Grid {
        &self.main().grid
    }

    pub(crate) fn bands(&self) -> usize {
        self.sources.iter().map(|source| source.opened().values.bands.len()).sum()
    }

    /// The name of each band that is read, or else its colour; none unless all have one.
    pub(in crate::dataset) fn band_names(&self) -> Vec<String> {
        let lists = [self.texts(|it| &it.band_names), self.texts(|it| &it.band_colours)];
        lists.into_iter().find(|names| !names.iter().any(String::is_empty)).unwrap_or_default()
    }

    /// The unit of each band that is read, or empty text.
    pub(crate) fn band_units(&self) -> Vec<String> {
        self.texts(|meaning| &meaning.units)
    }

    /// The central wavelength of each band that is read, in micrometres.
    pub(crate) fn wavelengths(&self) -> impl Iterator<Item = Option<f32>> {
        let groups = self.sources.iter().map(|source| &source.opened.values);
        groups.flat_map(|BandGroup { raster, bands }| {
            bands.iter().map(|&band| *raster.header.meaning.wavelengths.get(band)?)
        })
    }

    fn texts(&self, list: fn(&Meaning) -> &[String]) -> Vec<String> {
        let groups = self.sources.iter().map(|source| &source.opened.values);
        let texts = groups.flat_map(|BandGroup { raster, bands }| {
            bands.iter().map(|&band| list(&raster.header.meaning).get(band).cloned())
        });
        texts.map(Option::unwrap_or_default).collect()
    }

    pub(crate) fn extent(&self) -> Window {
        Window::of_shape(self.main().shape)
    }

    /// Whether it has the name of an image of the first image layer.
    pub(crate) fn belongs_to(&self, image: &Self) -> bool {
        self.namesake.is_some() && self.namesake == image.namesake
    }

    /// Whether both cover the same ground with the same pixels.
    pub(in crate::dataset) fn has_pixels_of(&self, other: &Self) -> bool {
        self.main().shape == other.main().shape && self.grid() == other.grid()
    }

    pub(crate) fn all_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().chain(self.quality.as_deref())
    }

    pub(in crate::dataset) fn all_sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        self.sources.iter_mut().chain(self.quality.as_deref_mut())
    }

    /// The pixels of `within`, on `grid`, whose centres it covers.
    pub(crate) fn footprint(&self, grid: &Grid, within: &Window) -> Result<Region> {
        footprint(self.grid(), &self.extent(), grid, within)
    }
}
