//! Picks the pixels of a view from those of its scene.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::points::{Tie, Transformer};
use crate::error::Result;
use crate::format::{
    DataType, Decoder, Description, Encoding, Header, Metadata, Number, Pixels, Raster, Request,
    pieces, product, split_buffers,
};
use crate::geometry::{Grid, Index, Point, Window, X, Y};
use crate::runtime::Digest;
use crate::storage::{FileVersion, Storage};

/// The most points of a spline, whose fit takes time in their cube.
pub(super) const MAX_TIES: usize = 512;
/// The spline is exact at the corners of squares of this side, and interpolated inside them.
const SQUARE: usize = 16;
/// About the most that a block of all bands takes.
const BLOCK_BYTES: usize = 4 << 20;
/// The most pixels of the scene that are held at once, for each of a block.
const SOURCE_PIXELS: usize = 2;
const SPLINE_BYTES: usize = 128 << 10;
/// The column and row of a pixel outside the scene.
const NOWHERE: [i32; 2] = [-1; 2];

#[derive(Clone)]
pub(super) struct View {
    /// From the scene's pixels to its own.
    pub ties: Arc<[Tie]>,
    pub grid: Grid,
    pub shape: Index,
}

impl View {
    /// The header of this view of a scene.
    pub(super) fn of(&self, scene: Header) -> Header {
        let array = |scene: Header, is_coverage, (bands, data_type): (usize, DataType)| {
            let scene = Header { mask: None, overviews: Vec::new(), ..scene };
            // Larger blocks waste less of the scene's own, which are decoded for each.
            let mut side = if scene.is_direct || is_coverage { 256 } else { 1024 };
            while side > 64 && product([side, side, bands, data_type.size()]) > BLOCK_BYTES {
                side /= 2;
            }
            let block = [1, self.shape[Y].min(side as i64), self.shape[X].min(side as i64)];
            let encoding = WarpEncoding { ties: self.ties.clone(), scene, is_coverage };
            Header::new(self.shape, bands, data_type, block, Arc::new(encoding))
        };
        let own_mask = scene.mask.as_deref();
        let mask = array(own_mask.unwrap_or(&scene).clone(), own_mask.is_none(), (1, DataType::U8));
        let Header { block, encoding, .. } =
            array(scene.clone(), false, (scene.bands, scene.data_type));
        let grid = Some(self.grid.clone());
        let mask = Some(Box::new(Header { grid: grid.clone(), ..mask }));
        let (shape, overviews) = (self.shape, Vec::new());
        Header {
            shape,
            grid,
            shares_plane: true,
            mask,
            overviews,
            block,
            is_direct: false,
            encoding,
            ..scene
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WarpEncoding {
    ties: Arc<[Tie]>,
    scene: Header,
    /// Whether it is a mask that only tells where the scene is.
    is_coverage: bool,
}

impl Header {
    fn warp(&self) -> Option<&WarpEncoding> {
        let encoding: &dyn Any = &*self.encoding;
        encoding.downcast_ref()
    }

    /// Whether its pixels are those of a view, and not the file's own.
    pub(crate) fn is_warped(&self) -> bool {
        self.warp().is_some()
    }

    /// Whether it is a mask that only tells where a warped scene is, as its alpha band does too.
    pub(crate) fn is_coverage(&self) -> bool {
        self.warp().is_some_and(|warp| warp.is_coverage)
    }

    /// Itself in the same view as `partner`, if that is warped, and this has its scene's shape.
    pub(crate) fn warped_like(&self, partner: &Self) -> Option<Self> {
        let warp = partner.warp().filter(|warp| warp.scene.shape == self.shape)?;
        let grid = partner.grid.clone().filter(|_| !self.is_volume && self.steps.is_none())?;
        Some(View { ties: warp.ties.clone(), grid, shape: partner.shape }.of(self.clone()))
    }
}

impl WarpEncoding {
    /// Fills `places` with the scene's column and row for each pixel of the block.
    fn locate(&self, request: Request<'_>, places: &mut [[i32; 2]]) -> Result<()> {
        let Request { raster, storage, window, .. } = request;
        let mut digest = Digest::new();
        digest.add_bytes(bytemuck::cast_slice(&self.ties));
        let key = FileVersion { tag: Some(digest.finish().into()), ..FileVersion::default() };
        let fit =
            || Transformer::spline(&self.ties).ok_or_else(|| request.damaged("no spline fits"));
        let spline = storage.checkout(&raster.address, Some(&key), SPLINE_BYTES, fit)?;

        let [down, across] = [Y, X].map(|axis| window.len(axis).div_ceil(SQUARE) + 1);
        let centre =
            |axis: usize, node: usize| (window.start[axis] as usize + node * SQUARE) as f64 + 0.5;
        let nodes = (0..down * across).map(|at| [centre(X, at % across), centre(Y, at / across)]);
        let nodes = spline.apply(&Vec::from_iter(nodes), true, 0.0);
        let mix = |a: Point, b: Point, step: usize| {
            [0, 1].map(|axis| a[axis] + (b[axis] - a[axis]) * (step as f64 / SQUARE as f64))
        };
        let [width, height] = [X, Y].map(|axis| self.scene.shape[axis] as f64);
        for (y, row) in places.chunks_exact_mut(window.len(X)).enumerate() {
            let above = &nodes[y / SQUARE * across..];
            let edge = |at: usize| mix(above[at], above[at + across], y % SQUARE);
            for (square, places) in row.chunks_mut(SQUARE).enumerate() {
                let (left, right) = (edge(square), edge(square + 1));
                for (x, place) in places.iter_mut().enumerate() {
                    let [column, row] = mix(left, right, x);
                    let is_inside = (0.0..width).contains(&column) && (0.0..height).contains(&row);
                    *place = if is_inside { [column as i32, row as i32] } else { NOWHERE };
                }
            }
        }
        Ok(())
    }

    fn buffers(&self, header: &Header, pixels: usize, bands: usize) -> [usize; 3] {
        let out = product([pixels, bands, header.data_type.size()]);
        let held = if self.is_coverage { 0 } else { SOURCE_PIXELS };
        [out, product([pixels, size_of::<[i32; 2]>()]), out * held]
    }

    fn scene(&self, raster: &Raster) -> Raster {
        Raster::new(raster.address.clone(), raster.version.clone(), self.scene.clone())
    }
}

impl Encoding for WarpEncoding {
    fn name(&self) -> &'static str {
        "warp"
    }

    fn codec(&self) -> &str {
        self.scene.encoding.codec()
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        let scene = &self.scene;
        let values =
            if self.is_coverage { (1, DataType::U8) } else { (scene.bands, scene.data_type) };
        let version = FileVersion { len, ..FileVersion::default() };
        (3..=MAX_TIES).contains(&self.ties.len())
            && (header.bands, header.data_type) == values
            && [header, scene].iter().all(|it| !it.is_volume && it.steps.is_none())
            && !header.is_direct
            && Description { version, header: scene.clone() }.is_sound()
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let Request { raster, window, bands, .. } = request;
        let (header, size) = (&raster.header, raster.header.data_type.size());
        let lengths = self.buffers(header, window.volume(), bands.len());
        let [out, places, held] = split_buffers(&mut decoder.scratch, lengths)?;
        let places: &mut [[i32; 2]] = bytemuck::cast_slice_mut(places);
        self.locate(request, places)?;
        if self.is_coverage {
            let values = places.iter().cycle().map(|place| if *place == NOWHERE { 0 } else { 255 });
            out.iter_mut().zip(values).for_each(|(out, value)| *out = value);
            return Ok(Pixels::planar(out, window, size));
        }
        for (&band, plane) in bands.iter().zip(out.chunks_exact_mut(places.len() * size)) {
            let nodata = self.scene.nodata_of(&[band]).filter(|_| self.scene.alpha != Some(band));
            header.data_type.fill(plane, nodata.unwrap_or(Number::from(0.0)));
        }
        let scene = self.scene(raster);
        let inner = decoder.inner.get_or_insert_default();
        let mut parts = vec![*window];
        while let Some(part) = parts.pop() {
            let inside = || window.spans(&part).flatten().filter(|&at| places[at] != NOWHERE);
            let pixel =
                |at: usize| Window::new([0, places[at][1].into(), places[at][0].into()], [1; 3]);
            let Some(source) = inside().map(pixel).reduce(|a, b| a.hull(&b)) else { continue };
            let Some(held) = held.get_mut(..product([source.volume(), bands.len(), size])) else {
                parts.extend(part.halves());
                continue;
            };
            Request { raster: &scene, window: &source, ..request }.copy_planes(inner, held)?;
            let planes = held.chunks_exact(source.volume() * size);
            for (from, to) in planes.zip(out.chunks_exact_mut(places.len() * size)) {
                let moves = inside().map(|at| (source.offset(pixel(at).start), at));
                match size {
                    1 => pick::<1>(from, to, moves),
                    2 => pick::<2>(from, to, moves),
                    4 => pick::<4>(from, to, moves),
                    8 => pick::<8>(from, to, moves),
                    _ => pick::<16>(from, to, moves),
                }
            }
        }
        Ok(Pixels::planar(out, window, size))
    }

    fn decode_bytes(&self, header: &Header, _: usize, bands: &[usize]) -> usize {
        self.buffers(header, header.block_pixels(), bands.len()).iter().sum()
    }

    fn metadata(&self, storage: &Storage, raster: &Raster) -> Result<Metadata> {
        self.scene.encoding.metadata(storage, &self.scene(raster))
    }

    fn handle_bytes(&self) -> usize {
        let bands = Vec::from_iter(0..self.scene.bands);
        // Fitting a spline takes a matrix of its points.
        let fit = 2 * self.ties.len().pow(2) * size_of::<f64>() + SPLINE_BYTES;
        pieces::decode_bytes(&self.scene, &bands) + self.scene.encoding.handle_bytes() + fit
    }
}

/// Copies values of `N` bytes, each from one place to another.
fn pick<const N: usize>(from: &[u8], to: &mut [u8], moves: impl Iterator<Item = (usize, usize)>) {
    let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
    moves.for_each(|(source, target)| to[target] = from[source]);
}
