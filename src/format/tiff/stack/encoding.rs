//! Reads a window of a stack from its pages.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arrangement::ABSENT;
use crate::error::Result;
use crate::format::array::{ArrayDescription, Axes};
use crate::format::{
    Decoder, Description, Encoding, Extent, Header, Metadata, Pixels, Raster, Request, fallback,
    pieces, product, split_buffers,
};
use crate::geometry::{Window, X, Y, Z};
use crate::storage::{FileVersion, Storage};

/// The pages in a block, along an axis of the image that runs across them.
const PAGES_ACROSS: u64 = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StackEncoding {
    /// The letter and length of each axis: those across pages, then samples, rows and columns.
    pub(super) axes: Vec<(char, u64)>,
    /// The layout of the page that takes the most memory to decode.
    pub(super) page: Header,
    /// That of each page, or none if `page` holds them all, one below the other.
    pub(super) pages: Vec<Arc<dyn Encoding>>,
}

impl StackEncoding {
    /// The array that it stores.
    pub(super) fn array(&self) -> Result<ArrayDescription> {
        let outer = self.axes.len() - 3;
        let chunk = |dim: usize, (letter, side): (char, u64)| match dim.checked_sub(outer) {
            None if "yx".contains(letter) => side.min(PAGES_ACROSS),
            None => 1,
            Some(0) => side,
            Some(axis) => side.min(self.page.block[axis] as u64),
        };
        let dims = || self.axes.iter().copied().enumerate().filter(|(_, axis)| axis.0 != ABSENT);
        let (letters, shape): (String, Vec<u64>) = dims().map(|dim| dim.1).unzip();
        let axes = Axes::choose(Some(&letters), &[], shape.len(), false)?;
        let chunk = dims().map(|(dim, axis)| chunk(dim, axis)).collect();
        let array = ArrayDescription::new(axes, shape, chunk, self.page.data_type);
        Ok(ArrayDescription { is_direct: self.page.is_direct, ..array })
    }

    /// Whether bands are read one by one: not where they are the rows or columns of a page.
    fn picks_bands(&self) -> bool {
        self.axes.iter().rev().take(2).all(|axis| axis.0 != 'c')
    }

    /// For each axis, the places that the request needs.
    fn places(&self, request: Request<'_>) -> Vec<Vec<usize>> {
        let (header, window) = (&request.raster.header, request.window);
        let [step, slice] = header.step_of(window.start[Z]).map(|at| at as usize);
        let range = |axis: usize| window.start[axis] as usize..window.end[axis] as usize;
        let places = |&(letter, side): &(char, u64)| match letter {
            'c' if self.picks_bands() => request.bands.to_vec(),
            't' if header.is_volume => vec![step],
            't' => range(Z).collect(),
            'z' => (slice..slice + window.len(Z)).collect(),
            'y' => range(Y).collect(),
            'x' => range(X).collect(),
            _ => (0..side as usize).collect(),
        };
        self.axes.iter().map(places).collect()
    }

    /// Visits the part of each page that is needed, in the order of `places`.
    fn for_each_page(
        &self,
        request: Request<'_>,
        places: &[Vec<usize>],
        mut visit: impl FnMut(Request<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some((outer, [samples, rows, columns])) = places.split_last_chunk() else {
            return Ok(());
        };
        let Raster { address, version, .. } = request.raster;
        let mut raster = Raster::new(address.clone(), version.clone(), self.page.clone());
        let start = [0, rows[0] as i64, columns[0] as i64];
        let part = Window::new(start, [1, rows.len() as i64, columns.len() as i64]);
        for mut turn in 0..outer.iter().map(Vec::len).product() {
            let (mut number, mut stride) = (0, 1);
            for (places, axis) in outer.iter().zip(&self.axes).rev() {
                number += places[turn % places.len()] * stride;
                (turn, stride) = (turn / places.len(), stride * axis.1 as usize);
            }
            let mut window = part;
            match self.pages.get(number) {
                Some(page) => raster.header.encoding = page.clone(),
                None => window = part.shifted([0, number as i64 * self.rows(), 0]),
            }
            visit(Request { raster: &raster, window: &window, bands: samples, ..request })?;
        }
        Ok(())
    }

    fn rows(&self) -> i64 {
        self.axes[self.axes.len() - 2].1 as i64
    }
}

impl Encoding for StackEncoding {
    fn name(&self) -> &'static str {
        "stack"
    }

    fn codec(&self) -> &str {
        self.page.encoding.codec()
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        let Some((outer, inner)) = self.axes.split_last_chunk::<3>() else { return false };
        let count = product(outer.iter().map(|axis| axis.1 as usize));
        let [samples, rows, columns] = inner.map(|axis| axis.1 as usize);
        let rows = if self.pages.is_empty() { product([rows, count]) } else { rows };
        let version = FileVersion { len, ..FileVersion::default() };
        let is_own = |array: ArrayDescription| {
            let ArrayDescription { axes, shape, chunk, .. } = array;
            (header.shape, header.block) == (axes.spatial_sides(&shape), axes.block(&chunk))
                && header.bands as i64 == axes.side('c', &shape)
                && i64::from(header.step_count()) == axes.side('t', &shape)
                && header.is_volume == axes.find('z').is_some()
        };
        Description { version, header: self.page.clone() }.is_sound()
            && (self.page.bands, self.page.shape) == (samples, [1, rows as i64, columns as i64])
            && (self.page.data_type, self.page.is_direct) == (header.data_type, header.is_direct)
            && [0, count].contains(&self.pages.len())
            && self.pages.iter().all(|page| page.fits(&self.page, len))
            && self.axes.iter().all(|&(letter, side)| {
                side == 1 && letter == ABSENT || side > 0 && "tczyx".contains(letter)
            })
            && self.array().is_ok_and(is_own)
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let size = self.page.data_type.size();
        let places = self.places(request);
        let values = |dims: &[Vec<usize>]| product(dims.iter().map(Vec::len));
        let [out] = split_buffers(&mut decoder.scratch, [values(&places) * size])?;
        let inner = decoder.inner.get_or_insert_default();
        let mut parts = out.chunks_exact_mut(values(&places[places.len() - 3..]) * size);
        self.for_each_page(request, &places, |page| {
            page.copy_planes(inner, parts.next().unwrap_or_default())
        })?;
        let stride = |letter| {
            let dim = self.axes.iter().position(|axis| axis.0 == letter);
            dim.map_or(0, |dim| values(&places[dim + 1..]))
        };
        let depth = if request.raster.header.is_volume { 'z' } else { 't' };
        let first = |(index, &band)| stride('c') * if self.picks_bands() { index } else { band };
        Ok(Pixels {
            bytes: out,
            window: *request.window,
            size,
            strides: [depth, 'y', 'x'].map(stride),
            bands: request.bands.iter().enumerate().map(first).collect(),
        })
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        self.for_each_page(request, &self.places(request), |page| {
            page.pieces().try_for_each(|piece| {
                page.raster.extents(page.storage, &piece, page.bands).map(|it| extents.extend(it))
            })
        })?;
        Ok(extents)
    }

    fn decode_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize {
        let pixels = if header.is_direct { pixels } else { header.block_pixels() };
        let bands = if self.picks_bands() { bands.len() } else { header.bands };
        product([pixels, bands, header.data_type.size()])
    }

    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        let mut metadata = fallback::metadata(storage, raster)?;
        // It describes this file's pages, and would be wrong in any other.
        metadata.attributes.shift_remove("TIFFTAG_IMAGEDESCRIPTION");
        Ok(metadata)
    }

    fn handle_bytes(&self) -> usize {
        let samples = Vec::from_iter(0..self.page.bands);
        pieces::decode_bytes(&self.page, &samples) + self.page.encoding.handle_bytes()
    }
}
